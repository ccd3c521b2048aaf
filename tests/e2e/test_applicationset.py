"""ApplicationSet, with the Application plugin running beside it."""

import json
from collections.abc import Iterator

import pytest

from application_sets import REFRESH, Argo, example, infos, listing, show
from applications import ARGO
from testbed import (
    EXAMPLES,
    ROOT,
    Json,
    consistently,
    eventually,
    load,
    manifest,
    rule,
    unique,
)
from testbed.argo import argo_secret, cluster_secret
from testbed.certificates import Authority
from testbed.git import HttpGitServer, Submodule, files_in, gitmodules
from testbed.host import READY_TIMEOUT

RESOURCES_FINALIZER = "resources-finalizer.argocd.argoproj.io"


def is_synced(application: Json) -> bool:
    return application["status"]["sync"]["status"] == "Synced" and "operation" not in application


@pytest.fixture(scope="module")
def argo(testbed, cluster, registry, tmp_path_factory) -> Iterator[Argo]:
    namespace, unserved = cluster.namespace(), cluster.namespace()
    with HttpGitServer(tmp_path_factory.mktemp("git")) as server:
        deploy = server.repository("deploy")
        plain = json.dumps(manifest("v1", "ConfigMap", "settings"))
        deploy.commit({"plain/a.json": plain, "other/a.json": plain})
        deploy.commit(files_in(EXAMPLES / "deploy-repo"))
        host = testbed.host(
            example(registry, "application", namespace),
            example(registry, "applicationset", namespace, unserved),
        )
        yield Argo(cluster.api, namespace, unserved, deploy, host)


def test_the_example_deploys_to_two_clusters_and_one_environment_can_be_removed(
    argo, api, testbed, cluster
):
    dev, prod = testbed.new_cluster(controllers=True), testbed.remote
    [shop] = load(EXAMPLES / "applicationset.yaml")
    shop["spec"]["template"]["spec"]["source"]["repoURL"] = argo.deploy.url
    elements = shop["spec"]["generators"][0]["list"]["elements"]
    for element, destination in zip(elements, [dev, prod], strict=True):
        element["url"] = destination.operator.server
        api.apply(cluster_secret(element["env"], argo.namespace, destination.operator))

    def apply() -> None:
        cluster.kubectl("apply", "-n", argo.namespace, "-f", "-", stdin=json.dumps(shop))

    def objects(where, namespace: str) -> dict[str, str]:
        kinds = [("apps/v1", "Deployment"), ("v1", "Service"), ("networking.k8s.io/v1", "Ingress")]
        found = [(kind[1], each) for kind in kinds for each in where.api.list(*kind, namespace)]
        return {
            f"{kind}/{each['metadata']['name']}": each["metadata"]["uid"] for kind, each in found
        }

    apply()
    for name in ["dev-shop", "prod-shop"]:
        application = manifest(ARGO, "Application", name, argo.namespace)
        api.wait(application, is_synced, READY_TIMEOUT)
    in_dev, in_prod = objects(dev, "dev-shop"), objects(prod, "prod-shop")
    assert len(in_dev) == 3
    assert [name.replace("/dev-", "/prod-") for name in in_dev] == list(in_prod)
    assert all("/dev-" in name for name in in_dev)
    assert not objects(dev, "prod-shop") and not objects(prod, "dev-shop")

    mark = prod.audit.mark()
    del elements[0]
    apply()
    api.wait_gone(manifest(ARGO, "Application", "dev-shop", argo.namespace))
    assert objects(dev, "dev-shop") == {}
    assert objects(prod, "prod-shop") == in_prod
    assert prod.audit.writes(mark) == []
    live = api.wait(
        manifest(ARGO, "ApplicationSet", "shop", argo.namespace),
        lambda live: live["status"]["resourcesCount"] == 1,
    )
    [resource] = live["status"]["resources"]
    assert (resource["name"], resource["status"]) == ("prod-shop", "Synced")


def test_the_sample_deploys_each_overlay_and_preserved_resources_outlive_it(argo, api):
    [sample] = load(ROOT / "registry-examples" / "applicationset" / "applicationset.yaml")
    sample["metadata"]["namespace"] = argo.namespace
    spec = sample["spec"]
    spec["generators"][0]["git"]["repoURL"] = argo.deploy.url
    spec["template"]["spec"]["source"]["repoURL"] = argo.deploy.url
    api.apply(sample)
    application = manifest(ARGO, "Application", "shop-prod", argo.namespace)
    api.wait(application, is_synced, READY_TIMEOUT)
    [deployment] = api.list("apps/v1", "Deployment", "shop-prod")

    api.patch(sample, {"spec": {"syncPolicy": {"preserveResourcesOnDeletion": True}}})
    api.wait(
        application, lambda live: RESOURCES_FINALIZER not in live["metadata"].get("finalizers", [])
    )
    api.delete(sample)
    api.wait_gone(application)
    [left] = api.list("apps/v1", "Deployment", "shop-prod")
    assert left["metadata"]["uid"] == deployment["metadata"]["uid"]
    assert "deletionTimestamp" not in left["metadata"]


def test_one_change_can_preserve_resources_and_drop_their_application(argo, api, namespace):
    appset = argo.new_set(listing("a"))
    template = appset["spec"]["template"]["spec"]
    template["source"]["path"] = "shop/base"
    template["destination"]["namespace"] = namespace
    template["syncPolicy"] = {"automated": {}}
    api.apply(appset)
    api.wait(argo.wait_for(appset, "a")["a"], is_synced, READY_TIMEOUT)
    [deployment] = api.list("apps/v1", "Deployment", namespace)

    policy = {"preserveResourcesOnDeletion": True}
    api.patch(appset, {"spec": {"generators": [listing()], "syncPolicy": policy}})
    argo.wait_for(appset)
    [left] = api.list("apps/v1", "Deployment", namespace)
    assert left["metadata"]["uid"] == deployment["metadata"]["uid"]
    assert "deletionTimestamp" not in left["metadata"]


def test_a_set_outside_the_served_namespaces_says_so(argo, api):
    appset = argo.new_set(listing("a"))
    appset["metadata"]["namespace"] = argo.unserved
    api.apply(appset)
    argo.wait_for_error(appset, "NamespaceNotServed", f"this one is in {argo.unserved}")
    assert argo.applications(appset) == {}


def test_a_cluster_secret_brings_its_application_and_takes_it_away(argo, api, cluster):
    fleet = unique("fleet")
    selected = {"selector": {"matchLabels": {"fleet": fleet}}, "values": {"at": "{{.server}}"}}
    shown = '{{.values.at}}[{{index .metadata.labels "absent"}}]'
    info = [{"name": "shown", "value": "{{range .clusters}}" + shown + "{{end}}."}]
    flat = {"flatList": True, "template": {"spec": {"info": info}}}
    name = '{{.nameNormalized | default "all"}}'
    generators = [{"clusters": selected}, {"clusters": selected | flat}]
    appset = argo.new_set(*generators, name=name, goTemplate=True)
    show(appset, shown)
    api.apply(appset)
    argo.wait_for(appset, "all")

    secret = api.apply(cluster_secret("edge", argo.namespace, cluster.operator, fleet=fleet))
    edge = f"{cluster.operator.server}[]"
    assert infos(argo.wait_for(appset, "all", "edge")) == {"all": f"{edge}.", "edge": edge}
    api.delete(secret)
    assert infos(argo.wait_for(appset, "all")) == {"all": "."}


def test_a_new_folder_brings_its_application_and_a_git_outage_changes_nothing(argo, api, tmp_path):
    authority = Authority(tmp_path)
    trusted = {"127.0.0.1": authority.certificate.read_text()}
    api.apply(manifest("v1", "ConfigMap", "argocd-tls-certs-cm", argo.namespace, data=trusted))
    tls = authority.issue().server_context()
    with HttpGitServer(tmp_path, users={"robot": "folder-password"}, tls=tls) as server:
        repository = server.repository()
        repository.commit({"apps/a/x": "", "apps/old/x": ""})
        login = {"url": repository.url, "username": "robot", "password": "folder-password"}
        api.apply(argo_secret("repository", "folders", argo.namespace, **login))
        folders = [{"path": "apps/*"}, {"path": "apps/old", "exclude": True}]
        git = {"repoURL": repository.url, "directories": folders, "requeueAfterSeconds": 1}
        fixed = {"list": {"elements": [{"path.basename": "fixed"}]}}
        appset = argo.new_set({"git": git}, fixed, name="{{path.basename}}")
        api.apply(appset)
        argo.wait_for(appset, "a", "fixed")
        repository.commit({"apps/b/x": ""})
        argo.wait_for(appset, "a", "b", "fixed")

        before = argo.identities(appset)
        server.stop()
        api.patch(appset, REFRESH)
        argo.wait_for_error(appset, "ApplicationGenerationFromParamsError", repository.url)
        fixed["list"]["elements"] = [{"path.basename": "other"}]
        show(appset, "{{path.basename}}")
        api.apply(appset)
        consistently(lambda: argo.identities(appset) == before, what="the Applications stay")

        repository.commit({"apps/a": None})
        server.start()
        assert infos(argo.wait_for(appset, "b", "other")) == {"b": "b", "other": "other"}
        assert "application-set-refresh" not in json.dumps(api.refresh(appset)["metadata"])


def test_folders_in_a_submodule_count_and_stay_while_it_cannot_be_read(argo, api, tmp_path):
    with HttpGitServer(tmp_path) as server:
        team, repository = server.repository("team"), server.repository()
        pinned = Submodule(team.commit({"b/x": ""}))
        repository.commit({"own/a/x": "", "team": pinned, **gitmodules({"team": "../team.git"})})
        git = {"repoURL": repository.url, "directories": [{"path": "*/*"}]}
        appset = api.apply(argo.new_set({"git": git}, name="{{path.basename}}"))
        argo.wait_for(appset, "a", "b")
        repository.commit({"team": Submodule("1" * 40)})
        api.patch(appset, REFRESH)
        argo.wait_for_error(appset, "ApplicationGenerationFromParamsError", "has no commit")
        assert set(argo.applications(appset)) == {"a", "b"}
        off = {"applicationsetcontroller.enable.git.submodule": "false"}
        name = "argocd-cmd-params-cm"
        flags = api.apply(manifest("v1", "ConfigMap", name, argo.namespace, data=off))
        argo.wait_for(appset, "a")
        api.delete(appset)
        api.delete(flags)


def test_cluster_secrets_that_cannot_be_listed_change_nothing(
    argo, api, testbed, cluster, registry, namespace
):
    appset = argo.new_set({"clusters": {"selector": {"matchLabels": {"fleet": "all"}}}})
    appset["metadata"]["namespace"] = namespace
    api.apply(cluster_secret("first", namespace, cluster.operator, fleet="all"))
    mapping = example(registry, "applicationset", namespace)
    host = testbed.host(mapping)
    api.apply(appset)
    argo.wait_for(appset, "first")
    host.stop()

    before = argo.identities(appset)
    api.apply(cluster_secret("second", namespace, cluster.operator, fleet="all"))
    account = cluster.account(namespace)
    kinds = [rule("argoproj.io", "*"), rule("apiextensions.k8s.io", "*"), rule("", "events")]
    kinds.append(rule("", "configmaps"))
    cluster.grant(account, [kind | {"verbs": ["*"]} for kind in kinds])
    testbed.host(mapping, access=account)
    argo.wait_for_error(appset, "ApplicationGenerationFromParamsError", "ecret")
    assert argo.identities(appset) == before

    cluster.grant(account, [rule("", "secrets", verbs=["get", "list", "watch"])])
    argo.wait_for(appset, "first", "second")


def test_go_templates_work_through_files_a_matrix_a_merge_and_a_patch(argo, api, tmp_path):
    with HttpGitServer(tmp_path) as server:
        repository = server.repository()
        teams = {
            "teams/Red_Team/t.yaml": "size: {cpu: 1, memory: 2}\nenvs: [{env: dev}, {env: prod}]",
            "teams/blue/t.yaml": "size: {cpu: 1, memory: 1}\nenvs: [{env: dev}, {env: lab}]",
        }
        repository.commit(teams)
        files = {"git": {"repoURL": repository.url, "files": [{"path": "teams/*.yaml"}]}}
        envs = {"list": {"elementsYaml": "{{.envs | toJson}}"}}
        not_lab = {"matchExpressions": [{"key": "env", "operator": "NotIn", "values": ["lab"]}]}
        matrix = {"matrix": {"generators": [files, envs]}, "selector": not_lab}
        base = {"list": {"elements": [{"env": "qa", "path": {"basename": "solo"}}]}}
        override = {"list": {"elements": [{"env": "qa", "size": {"cpu": 3, "memory": 3}}]}}
        own = {"spec": {"source": {"path": "other"}}}
        merge = {"merge": {"mergeKeys": ["env"], "generators": [base, override], "template": own}}
        patch = '{{if eq .env "prod"}}spec: {revisionHistoryLimit: {{mul .size.memory 2}} }{{end}}'
        appset = argo.new_set(
            matrix,
            merge,
            name="{{.path.basename | normalize}}-{{.env}}",
            goTemplate=True,
            goTemplateOptions=["missingkey=error"],
            templatePatch=patch,
        )
        show(appset, "{{.env | upper}} {{add .size.cpu .size.memory}}")
        api.apply(appset)
        made = argo.wait_for(appset, "red-team-dev", "red-team-prod", "blue-dev", "solo-qa")

    expected = {"red-team-dev": "DEV 3", "red-team-prod": "PROD 3", "blue-dev": "DEV 2"}
    assert infos(made) == expected | {"solo-qa": "QA 6"}
    limits = {name: each["spec"].get("revisionHistoryLimit") for name, each in made.items()}
    assert {name: limit for name, limit in limits.items() if limit} == {"red-team-prod": 4}
    assert made["solo-qa"]["spec"]["source"]["path"] == "other"
    assert made["blue-dev"]["spec"]["source"]["path"] == "plain"


def test_bad_input_gives_a_condition_with_the_cause_and_deletes_nothing(argo, api):
    good = argo.new_set(listing("a", "b"), name="{{.name}}", goTemplate=True)
    api.apply(good)
    argo.wait_for(good, "a", "b")
    before = argo.identities(good)

    def named(name: str) -> Json:
        return {"template": {"metadata": {"name": name}}}

    strict = {"goTemplateOptions": ["missingkey=error"]}
    wrong_type = {"template": {"spec": {"revisionHistoryLimit": "many"}}}
    table = [
        (named("{{.name"), "RenderTemplateParamsError", "unclosed action"),
        (named("{{.nmae}}") | strict, "RenderTemplateParamsError", 'no entry for key "nmae"'),
        (named("{{.nmae}}"), "ApplicationValidationError", '"<no value>" cannot name'),
        ({"generators": [listing("a", "a")]}, "ApplicationValidationError", "duplicate name"),
        (wrong_type, "UpdateApplicationError", "revisionHistoryLimit"),
        ({"strategy": {"type": "RollingSync"}}, "InvalidSpec", "RollingSync"),
        (
            {"generators": [listing("a"), {"scmProvider": {"gitea": {}}}]},
            "ApplicationGenerationFromParamsError",
            "scmProvider: gitea is not supported",
        ),
    ]
    for change, reason, text in table:
        api.patch(good, {"spec": change})
        argo.wait_for_error(good, reason, text)
        api.patch(good, [{"op": "replace", "path": "/spec", "value": good["spec"]}])
        argo.wait_for(good, "a", "b")
        assert argo.identities(good) == before, change


def test_two_sets_cannot_take_one_application_from_each_other(argo, api):
    first = argo.new_set(listing("a"))
    api.apply(first)
    argo.wait_for(first, "a")
    before = argo.identities(first)
    second = argo.new_set(listing("a"))
    second["spec"]["template"]["metadata"] = first["spec"]["template"]["metadata"]
    api.apply(second)
    argo.wait_for_error(second, "CreateApplicationError", first["metadata"]["name"])
    api.delete(second)
    api.wait_gone(second)
    assert argo.identities(first) == before


def test_edits_by_hand_are_undone_except_where_the_set_keeps_them(argo, api):
    ignored = {
        "jsonPointers": ["/spec/revisionHistoryLimit"],
        "jqPathExpressions": ['.spec.info[] | select(.name == "shown").value'],
    }
    appset = argo.new_set(
        listing("a"), preservedFields={"labels": ["team"]}, ignoreApplicationDifferences=[ignored]
    )
    show(appset, "template")
    template = appset["spec"]["template"]
    template["metadata"]["labels"] = {"team": "template", "tier": "template"}
    template["spec"]["revisionHistoryLimit"] = 3
    api.apply(appset)
    application = argo.wait_for(appset, "a")["a"]

    kept = {"revisionHistoryLimit": None, "info": [{"name": "shown", "value": "hand"}]}
    undone = {"source": {"path": "other", "targetRevision": "main"}}
    labels = {"team": "hand", "tier": "hand", "extra": "hand"}
    api.patch(application, {"metadata": {"labels": labels}, "spec": kept | undone})

    def repaired(live: Json) -> bool:
        same_source = live["spec"]["source"] == template["spec"]["source"]
        return same_source and "extra" not in live["metadata"]["labels"]

    live = api.wait(application, repaired)
    assert [live["metadata"]["labels"][key] for key in ("team", "tier")] == ["hand", "template"]
    assert live["spec"]["info"] == kept["info"]
    assert "revisionHistoryLimit" not in live["spec"]


def test_a_restart_writes_nothing(argo, api):
    appset = argo.new_set(listing("a"))
    api.apply(appset)
    api.wait(appset, lambda live: live["status"]["resources"][0]["status"] == "OutOfSync")
    argo.host.restart()
    parent = f"{argo.namespace}/{appset['metadata']['name']}"
    argo.host.wait_log("reconciled", parent=parent)
    consistently(lambda: not argo.host.logs("write", parent=parent), what="nothing is written")


def test_a_create_only_set_changes_nothing_and_with_the_finalizer_leaves_its_applications(
    argo, api
):
    appset = argo.new_set(listing("a", "b"), syncPolicy={"applicationsSync": "create-only"})
    appset["metadata"]["finalizers"] = [RESOURCES_FINALIZER]
    show(appset, "old")
    api.apply(appset)
    argo.wait_for(appset, "a", "b")

    appset["spec"]["generators"] = [listing("b", "c")]
    show(appset, "new")
    api.apply(appset)
    made = argo.wait_for(appset, "a", "b", "c")
    assert infos(made) == {"a": "old", "b": "old", "c": "new"}
    api.delete(made["b"])
    eventually(lambda: infos(argo.applications(appset))["b"] == "new", what="b is made again")

    api.delete(appset)
    api.wait_gone(appset)
    left = argo.applications(appset)
    assert set(left) == {"a", "b", "c"}
    for application in left.values():
        assert not {"ownerReferences", "deletionTimestamp"} & set(application["metadata"])


def test_a_set_from_argo_cd_takes_over_its_applications_in_place(argo, api):
    appset = argo.new_set(listing("kept"), syncPolicy={"preserveResourcesOnDeletion": True})
    own = appset["metadata"]["name"]
    # Paused, so that what Argo CD left behind is complete before wasmop looks.
    appset["metadata"]["annotations"] = {"wasmop.dev/paused": "true"}
    uid = api.apply(appset)["metadata"]["uid"]
    owner = {"apiVersion": ARGO, "kind": "ApplicationSet", "name": own, "uid": uid}
    resources = []
    for name in [f"{own}-kept", f"{own}-dropped"]:
        spec = appset["spec"]["template"]["spec"] | {"revisionHistoryLimit": 3}
        application = manifest(ARGO, "Application", name, argo.namespace, spec=spec)
        application["metadata"]["ownerReferences"] = [owner | {"controller": True}]
        application["metadata"]["finalizers"] = [RESOURCES_FINALIZER]
        api.create(application)
        kind = {"group": "argoproj.io", "version": "v1alpha1", "kind": "Application"}
        resources.append(kind | {"namespace": argo.namespace, "name": name})
    api.patch(appset, {"status": {"resources": resources}}, subresource="status")
    before = argo.applications(appset)["kept"]

    api.patch(appset, {"metadata": {"annotations": None}})
    argo.wait_for(appset, "kept")

    def follows_the_template(live: Json) -> bool:
        finalized = RESOURCES_FINALIZER in live["metadata"].get("finalizers", [])
        return live["spec"] == appset["spec"]["template"]["spec"] and not finalized

    after = api.wait(before, follows_the_template)
    assert after["metadata"]["uid"] == before["metadata"]["uid"]
    assert [each["uid"] for each in after["metadata"]["ownerReferences"]] == [uid]


def test_a_set_prunes_with_no_grant_for_the_controllers_flags(
    argo, api, testbed, registry, namespace, name
):
    mapping = example(registry, "applicationset", namespace)
    mapping["metadata"]["name"] = name
    for grant in mapping["spec"]["permissions"]["read"]:
        if "resourceNames" in grant:
            grant["resourceNames"].remove("argocd-cmd-params-cm")
    narrow = Argo(api, namespace, namespace, argo.deploy, testbed.host(mapping))
    # With no finalizer, an Application goes although nothing serves it in this namespace.
    policy = {"preserveResourcesOnDeletion": True}
    appset = api.create(narrow.new_set(listing("a", "b"), syncPolicy=policy))
    narrow.wait_for(appset, "a", "b")
    api.patch(appset, {"spec": {"generators": [listing("a")]}})
    narrow.wait_for(appset, "a")
    eventually(lambda: "SettingsNotFollowed" in [each["reason"] for each in api.events(appset)])

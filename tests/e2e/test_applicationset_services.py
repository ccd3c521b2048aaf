"""The generators that ask a service, and clusterDecisionResource."""

from collections.abc import Iterator
from dataclasses import dataclass

import pytest

from application_sets import REFRESH, Argo, example, infos, listing, show
from testbed import Api, Json, consistently, eventually, manifest, rule, unique
from testbed.argo import argo_secret
from testbed.certificates import Authority
from testbed.forges import Answer, Asked, GeneratorPlugin, GitHub, GitLab, Project, Pull, sha_of
from testbed.git import HttpGitServer
from testbed.github_app import APP_ID, INSTALLATION, private_key

TOKEN = "token-that-no-message-may-show"
FAILED = "ApplicationGenerationFromParamsError"
DECISIONS = "decisions.appset.test"


@dataclass
class Services:
    github: GitHub
    gitlab: GitLab
    plugin: GeneratorPlugin
    ungranted: GitHub
    # These two have certificates of a private CA. Only the second has the grant `insecure`.
    private: GitLab
    lab: GitLab


@pytest.fixture(scope="module")
def authority(tmp_path_factory) -> Authority:
    return Authority(tmp_path_factory.mktemp("ca"))


@pytest.fixture(scope="module")
def running(authority) -> Iterator[Services]:
    def images(given: Json) -> list[Json]:
        return [{"image": {"tag": f"{given['branch']}-7"}}]

    with (
        GitHub(TOKEN) as github,
        GitLab(TOKEN) as gitlab,
        GeneratorPlugin(TOKEN, images) as plugin,
        GitHub() as ungranted,
        GitLab(TOKEN, authority.issue()) as private,
        GitLab(TOKEN, authority.issue()) as lab,
    ):
        yield Services(github, gitlab, plugin, ungranted, private, lab)


@pytest.fixture
def services(running, argo, api) -> Iterator[Services]:
    yield running
    for appset in api.list("argoproj.io/v1alpha1", "ApplicationSet", argo.namespace):
        api.delete(appset)
        api.wait_gone(appset)
    for service in vars(running).values():
        service.asked.clear()
        service.intercept = lambda _: None
    running.github.projects.clear()
    running.gitlab.projects.clear()


@pytest.fixture(scope="module")
def argo(testbed, cluster, registry, running, tmp_path_factory) -> Iterator[Argo]:
    namespace = cluster.namespace()
    sets = example(registry, "applicationset", namespace)
    grants = sets["spec"]["permissions"]
    grants["http"] = [f"{it.url}/*" for it in vars(running).values() if it != running.ungranted]
    grants["insecure"] = [f"{running.lab.url}/*"]
    grants["read"] += [rule(DECISIONS, "placements"), rule("", "configmaps")]
    define_placements(cluster.api)
    cluster.api.apply(manifest("v1", "Secret", "forge", namespace, stringData={"token": TOKEN}))
    with HttpGitServer(tmp_path_factory.mktemp("git")) as server:
        deploy = server.repository("deploy")
        deploy.commit({"plain/README.md": ""})
        host = testbed.host(example(registry, "application", namespace), sets)
        yield Argo(cluster.api, namespace, namespace, deploy, host)


def define_placements(api: Api) -> None:
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": DECISIONS,
        "scope": "Namespaced",
        "names": {"kind": "Placement", "plural": "placements"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    api.apply(
        manifest(
            "apiextensions.k8s.io/v1",
            "CustomResourceDefinition",
            f"placements.{DECISIONS}",
            spec=spec,
        )
    )


def access(service: GitHub | GitLab) -> Json:
    return {"api": service.url, "tokenRef": {"secretName": "forge", "key": "token"}}


def pulls_of(github: GitHub, **more) -> Json:
    return {"pullRequest": {"github": {"owner": "acme", "repo": "shop", **access(github)}, **more}}


def test_previews_follow_pull_requests_and_only_a_poll_asks(argo, api, services):
    github = services.github
    pulls = {number: Pull(f"Fix/No_{number}") for number in range(1, 7)}
    github.projects["shop"] = Project(pulls=pulls)
    appset = argo.new_set(pulls_of(github), name="{{number}}")
    show(appset, "{{branch_slug}} {{head_short_sha}} {{author}}")
    api.apply(appset)
    applications = argo.wait_for(appset, *"123456")
    assert infos(applications)["2"] == f"fix-no-2 {sha_of('Fix/No_2')[:8]} ada"
    api.patch(applications["1"], {"metadata": {"labels": {"by": "hand"}}})
    api.wait(applications["1"], lambda live: "by" not in live["metadata"]["labels"])
    api.wait(appset, lambda live: all(it["status"] for it in live["status"]["resources"]))
    assert [asked.query["page"] for asked in github.asked] == ["1", "2", "3"]

    # Closing 6 between two pages moves 4 up to the page that has been read.
    def close_one(asked: Asked) -> None:
        if asked.query["page"] == "2":
            pulls[6].is_open = False

    before = argo.identities(appset)
    github.intercept = close_one
    api.patch(appset, REFRESH)
    eventually(lambda: len(github.asked) == 3 * 3, "a second reading")
    api.wait(
        appset,
        lambda live: (
            REFRESH["metadata"]["annotations"].keys().isdisjoint(live["metadata"]["annotations"])
        ),
    )
    assert argo.identities(appset) == before

    github.intercept = lambda asked: Answer({}, 502) if asked.query["page"] == "2" else None
    api.patch(appset, {"spec": {"generators": [pulls_of(github, requeueAfterSeconds=1)]}})
    argo.wait_for_error(appset, FAILED, "/repos/acme/shop/pulls: 502")
    assert argo.identities(appset) == before
    github.intercept = lambda _: None
    argo.wait_for(appset, *"12345")
    pulls.clear()
    argo.wait_for(appset)


def test_a_token_reaches_no_other_server_and_no_message(argo, api, services):
    github, other = services.github, services.ungranted
    github.projects["shop"] = Project(pulls={1: Pull("a"), 2: Pull("b"), 3: Pull("c")})
    argo.wait_for_error(api.apply(argo.new_set(pulls_of(other))), FAILED, "permissions.http")

    def link_away(asked: Asked) -> Answer:
        answer = github.answer(asked)
        answer.headers["Link"] = answer.headers["Link"].replace(github.url, other.url)
        return answer

    github.intercept = link_away
    appset = api.apply(argo.new_set(pulls_of(github), name="{{number}}"))
    argo.wait_for(appset, *"123")
    gitlab = f"{services.gitlab.url}/api/v4/projects"
    table = [
        (Answer({}, 302, {"Location": other.url}), "permissions.http"),
        (Answer({}, 302, {"Location": gitlab}), "401 Unauthorized"),
        (Answer({"message": f"{TOKEN} has expired"}, 401), "401: *** has expired"),
    ]
    for attempt, (answer, text) in enumerate(table):
        github.intercept = lambda _, answer=answer: answer  # type: ignore[misc]
        api.patch(
            appset, {"spec": {"generators": [pulls_of(github, values={"try": str(attempt)})]}}
        )
        argo.wait_for_error(appset, FAILED, text)
    assert not other.asked
    assert TOKEN not in str(services.gitlab.asked) + argo.host.output()
    assert set(argo.applications(appset)) == set("123")


@pytest.mark.parametrize("provider", ["github", "gitlab"])
def test_repositories_and_branches_are_found_through_filters(argo, api, services, provider):
    forge = getattr(services, provider)
    deployable = ["deploy/kustomization.yaml"]
    forge.projects |= {
        "web": Project(
            {"main": deployable, "feature/A": deployable, "docs": []}, topics=("a", "b")
        ),
        "old": Project({"main": deployable}, topics=("a",), archived=True),
        "off": Project({"main": [*deployable, "disabled"]}, topics=("a",)),
        "untagged": Project({"main": deployable}),
        "empty": Project(topics=("a",)),
    }
    own = (
        {"organization": "acme", "excludeArchivedRepos": True}
        if provider == "github"
        else {"group": "acme"}
    )
    filters = [{"labelMatch": "^a$", "pathsExist": ["deploy/"], "pathsDoNotExist": ["disabled"]}]
    generator = {provider: own | access(forge), "filters": filters, "cloneProtocol": "https"}
    appset = argo.new_set({"scmProvider": generator}, name="{{repository}}-{{branchNormalized}}")
    show(appset, "{{organization}} {{url}} {{labels}} {{sha}}")
    api.apply(appset)
    kept = ["old-main"] if provider == "gitlab" else []
    shown = infos(argo.wait_for(appset, "web-main", *kept))
    assert shown["web-main"] == f"acme {forge.url}/acme/web.git a,b {sha_of('main')}"

    archived = (
        {"excludeArchivedRepos": False} if provider == "github" else {"includeArchivedRepos": True}
    )
    generator[provider] |= {"allBranches": True, **archived}
    api.apply(appset)
    argo.wait_for(appset, "web-main", "web-feature-a", "old-main")

    forge.projects.clear()
    api.patch(appset, REFRESH)
    argo.wait_for_error(appset, "DeletionHeld", "scmProvider came to find nothing")
    assert len(argo.applications(appset)) == 3


def test_merge_requests_feed_a_plugin_in_a_matrix_of_go_templates(
    testbed, cluster, argo, api, services
):
    gitlab, plugin = services.gitlab, services.plugin
    pulls = {1: Pull("a", ("preview", "x")), 2: Pull("b{{", ("preview",)), 3: Pull("c")}
    gitlab.projects["shop"] = Project(pulls=pulls | {4: Pull("d", ("preview",), is_open=False)})
    settings = {"baseUrl": plugin.url, "token": "$forge:token", "requestTimeout": "60"}
    api.apply(manifest("v1", "ConfigMap", "images", argo.namespace, data=settings))
    project = {"project": "acme/shop", "labels": ["preview"], "pullRequestState": "opened"}
    requests = {"pullRequest": {"gitlab": project | access(gitlab)}}
    images = {
        "configMapRef": {"name": "images"},
        "input": {"parameters": {"branch": "{{.branch}}"}},
        "values": {"row": "{{.branch}}", "own": "{{.image.tag}}"},
    }
    matrix = {"matrix": {"generators": [requests, {"plugin": images}]}}
    more = {"list": {"elements": [{"number": "2", "title": "Merged"}]}}
    merge = {"merge": {"mergeKeys": ["number"], "generators": [matrix, more]}}
    appset = argo.new_set(
        merge, name="{{.number}}", goTemplate=True, goTemplateOptions=["missingkey=error"]
    )
    show(
        appset,
        "{{.title}} {{.labels}} {{.values.row}} {{.values.own}} "
        "{{.generator.input.parameters.branch}}",
    )
    api.apply(appset)
    shown = infos(argo.wait_for(appset, "1", "2"))
    assert shown == {"1": "Work on a [preview x] a a-7 a", "2": "Merged [preview] b{{ b{{-7 b{{"}
    assert [asked.body["applicationSetName"] for asked in plugin.asked] == [
        appset["metadata"]["name"]
    ] * 2

    diff = testbed.wasmop(
        "diff", "applicationset", "--config", argo.host.config, access=cluster.admin, check=False
    )
    assert "send no POST" in diff.stdout + diff.stderr

    plugin.intercept = lambda _: Answer({})
    api.patch(appset, REFRESH)
    argo.wait_for_error(appset, FAILED, "missing field `output`")
    consistently(lambda: len(plugin.asked) == 3, "no request before the retry is due", seconds=1)
    assert set(argo.applications(appset)) == {"1", "2"}


def test_a_private_ca_is_trusted_and_a_check_is_waived_only_under_a_grant(
    argo, api, services, authority
):
    def applied(gitlab: GitLab, **more) -> Json:
        gitlab.projects["shop"] = Project(pulls={1: Pull("a")})
        generator = {"pullRequest": {"gitlab": {"project": "1", **access(gitlab), **more}}}
        appset: Json = api.apply(argo.new_set(generator, name="{{number}}"))
        return appset

    data = {"good": authority.certificate.read_text(), "bad": "not PEM"}
    api.apply(manifest("v1", "ConfigMap", "ca", argo.namespace, data=data))
    good, bad = ({"configMapName": "ca", "key": key} for key in data)
    argo.wait_for(applied(services.private, caRef=good), "1")
    argo.wait_for(applied(services.lab, insecure=True), "1")
    services.lab.intercept = lambda _: Answer({}, 302, {"Location": f"{services.private.url}/"})
    argo.wait_for_error(applied(services.lab, insecure=True), FAILED, "certificate")
    argo.wait_for_error(applied(services.private), FAILED, "certificate")
    argo.wait_for_error(applied(services.private, caRef=bad), FAILED, "no PEM certificate")
    argo.wait_for_error(applied(services.private, insecure=True), FAILED, "permissions.insecure")
    assert len(services.private.asked) == 1


def test_a_github_app_logs_in_on_its_own_server_alone(argo, api, services):
    github = services.github
    github.projects["shop"] = Project(pulls={1: Pull("a")})
    exchange = f"/api/v3/app/installations/{INSTALLATION}/access_tokens"
    issued = Answer({"token": TOKEN, "expires_at": "2100-01-01T00:00:00Z"}, 201)
    github.intercept = lambda asked: issued if asked.path == exchange else None
    app = {
        "url": f"{github.url}/acme",
        "githubAppID": APP_ID,
        "githubAppInstallationID": INSTALLATION,
        "githubAppPrivateKey": private_key(),
        "githubAppEnterpriseBaseUrl": f"{github.url}/api/v3",
    }
    api.apply(argo_secret("repo-creds", "app", argo.namespace, **app))
    own = {"owner": "acme", "repo": "shop", "appSecretName": "app"}
    appset = api.apply(argo.new_set({"pullRequest": {"github": own}}, name="{{number}}"))
    argo.wait_for(appset, "1")
    elsewhere = {"pullRequest": {"github": own | {"api": services.gitlab.url}}}
    api.patch(appset, {"spec": {"generators": [elsewhere]}})
    argo.wait_for_error(appset, FAILED, "only to its API server")
    assert not services.gitlab.asked


def test_a_decision_is_followed_at_once_and_one_without_status_deletes_nothing(argo, api):
    status = {"clusters": [{"cluster": "in-cluster", "zone": "a"}, {"cluster": "unknown"}]}
    placement = api.apply(
        manifest(f"{DECISIONS}/v1", "Placement", unique("p"), argo.namespace, status=status)
    )
    settings = {"apiVersion": f"{DECISIONS}/v1", "kind": "placements", "matchKey": "cluster"}
    api.apply(manifest("v1", "ConfigMap", "placements", argo.namespace, data=settings))
    decisions = {"configMapRef": "placements", "name": placement["metadata"]["name"]}
    appset = argo.new_set({"clusterDecisionResource": decisions}, listing("other"))
    show(appset, "{{zone}} {{server}}")
    api.apply(appset)
    shown = infos(argo.wait_for(appset, "in-cluster", "other"))
    assert shown["in-cluster"] == "a https://kubernetes.default.svc"
    before = argo.identities(appset)
    api.patch(placement, {"status": None})
    argo.wait_for_error(appset, FAILED, "has no list status.clusters yet")
    assert argo.identities(appset) == before

"""Application: the example, destinations, projects, deletion and moving from Argo CD."""

import copy

import pytest

from applications import (
    ARGO,
    AUTOMATED,
    CASCADE,
    REFRESH,
    TRACKING,
    config_map,
    deployment,
    job,
    serve,
)
from testbed import EXAMPLES, consistently, dig, load, manifest, unique
from testbed.argo import cluster_secret
from testbed.git import files_in


def test_the_example_syncs_follows_a_commit_heals_prunes_and_rolls_back(argo, api, cluster):
    namespace = unique("dev-shop")
    [example] = load(EXAMPLES / "application.yaml")
    del example["spec"]["source"]["repoURL"]
    example["spec"]["destination"]["namespace"] = namespace
    app = argo.app(namespace, **example["spec"])
    first = app.repository.commit(files_in(EXAMPLES / "deploy-repo"))
    shop = manifest("apps/v1", "Deployment", "dev-shop", namespace)
    service = manifest("v1", "Service", "dev-shop", namespace)

    def image():
        return dig(api.refresh(shop), "spec", "template", "spec", "containers", 0, "image")

    status = app.create().wait(revision=first)
    assert image() == "registry.example.com/nginx:1.4.0"
    mark = api.refresh(shop)["metadata"]["annotations"][TRACKING]
    assert mark == f"{app.name}:apps/Deployment:{namespace}/dev-shop"
    assert {each["kind"]: each["status"] for each in status["resources"]} == dict.fromkeys(
        ["Service", "Deployment", "Ingress"], "Synced"
    )
    assert status["sourceType"] == "Kustomize"
    assert status["summary"] == {
        "images": [image()],
        "externalURLs": ["http://dev.shop.example.com/"],
    }
    table = cluster.kubectl("get", "app", app.name, "-n", argo.control_plane, "-o", "wide").stdout
    assert table.split()[-5:] == [app.name, "Synced", "Healthy", first, "default"]

    overlay = "shop/overlays/dev/kustomization.yaml"
    newer = (EXAMPLES / "deploy-repo" / overlay).read_text().replace("1.4.0", "1.5.0")
    app.wait(revision=app.push(files={overlay: newer}))
    assert image() == "registry.example.com/nginx:1.5.0"

    api.patch(shop, {"spec": {"replicas": 7}})
    api.wait(shop, lambda live: live["spec"]["replicas"] == 2)
    app.wait()

    base = {"shop/base/kustomization.yaml": "resources: [deployment.yaml, ingress.yaml]"}
    status = app.wait(revision=app.push(files=base))
    api.wait_gone(service)
    assert [entry["id"] for entry in status["history"]] == [0, 1, 2]

    refused = app.act("rollback", "id=0", check=False)
    assert refused.returncode == 1
    assert "automated.enabled to false" in refused.stderr
    app.patch({"spec": {"syncPolicy": {"automated": {"enabled": False}}}})
    app.act("rollback", "id=0")
    status = app.wait("OutOfSync")
    assert (image(), status["history"][-1]["revision"]) == (
        "registry.example.com/nginx:1.4.0",
        first,
    )
    assert api.refresh(service)
    reasons = {event["reason"] for event in api.events(app.subject)}
    assert reasons == {"OperationStarted", "OperationCompleted"}


def test_a_sync_writes_the_application_four_times_and_a_restart_writes_nothing(
    argo, cluster, namespace
):
    start = cluster.audit.mark()
    app = argo.app(namespace, deployment("web"), config_map("a"), syncPolicy=AUTOMATED).create()
    app.wait()
    assert len(cluster.audit.writes(start, resource="applications", name=app.name)) <= 4

    argo.host.stop()
    start = cluster.audit.mark()
    argo.host.start()
    argo.host.wait_log("reconciled", parent=f"{argo.control_plane}/{app.name}")
    assert cluster.audit.writes(start, name=app.name) == []
    assert cluster.audit.writes(start, namespace=namespace) == []


def test_a_manual_application_waits_for_an_operation_or_an_action(argo, namespace):
    app = argo.app(namespace, config_map("a"), config_map("b")).create()
    app.wait("OutOfSync", "Missing", None)
    app.act("sync", "dryRun=true")
    app.wait("OutOfSync", "Missing")
    app.patch({"operation": {"sync": {}, "initiatedBy": {"username": "ann"}}})
    assert app.wait()["history"][0]["initiatedBy"] == {"username": "ann"}

    commit = app.repository.commit({"app/b.yaml": None})
    app.act("refresh")
    app.wait("OutOfSync", revision=commit)
    app.act("sync", "prune=true")
    app.wait()
    assert app.live(config_map("b")) is None


@pytest.mark.parametrize("by", ["name", "server"])
def test_another_cluster_is_reached_through_its_secret(argo, api, testbed, by):
    remote, namespace = testbed.remote, unique("far")
    secret = cluster_secret(unique("prod"), argo.control_plane, remote.operator)
    destination = {by: secret["stringData"][by], "namespace": namespace}
    policy = AUTOMATED | {"syncOptions": ["CreateNamespace=true"]}
    app = argo.app(namespace, config_map("a"), destination=destination, syncPolicy=policy)
    app.subject["metadata"]["finalizers"] = [f"{CASCADE}/background"]
    app.create().wait_condition("InvalidSpecError", "no cluster has", "add a Secret")

    api.apply(secret)
    app.wait()
    there = app.deployed(config_map("a"))
    remote.api.patch(there, {"data": {"key": "by hand"}})
    remote.api.wait(there, lambda live: live["data"] == {"key": "1"})
    assert api.find("v1", "Namespace", namespace) is None

    api.delete(app.subject)
    api.wait_gone(app.subject)
    assert remote.api.list("v1", "ConfigMap", namespace) == []
    api.delete(secret)


def test_an_application_whose_cluster_was_unregistered_goes_and_deletes_nothing(argo, api, testbed):
    remote, name = testbed.remote, unique("prod")
    secret = api.apply(cluster_secret(name, argo.control_plane, remote.operator))
    namespace = remote.namespace()
    destination = {"name": name, "namespace": namespace}
    app = argo.app(namespace, config_map("a"), destination=destination, syncPolicy=AUTOMATED)
    app.subject["metadata"]["finalizers"] = [CASCADE]
    app.create().wait()
    api.delete(secret)
    app.wait_condition("InvalidSpecError", "no cluster has")
    api.delete(app.subject)
    api.wait_gone(app.subject)
    assert "deletionTimestamp" not in remote.api.refresh(app.deployed(config_map("a")))["metadata"]


def test_an_outage_of_the_destination_gives_a_condition_and_passes(argo, api, testbed):
    remote, name = testbed.remote, unique("prod")
    secret = api.apply(cluster_secret(name, argo.control_plane, remote.operator))
    namespace = remote.namespace()
    destination = {"name": name, "namespace": namespace}
    app = argo.app(namespace, config_map("a"), destination=destination, syncPolicy=AUTOMATED)
    app.create().wait()
    remote.stop_api_server()
    try:
        app.refresh()
        app.wait_condition("ComparisonError", remote.operator.server)
        commit = app.push(config_map("b"))
        consistently(
            lambda: REFRESH in api.refresh(app.subject)["metadata"]["annotations"], seconds=1
        )
    finally:
        remote.restart_api_server()
    app.wait(revision=commit)
    assert len(remote.api.list("v1", "ConfigMap", namespace)) == 2
    api.delete(app.subject)
    api.delete(secret)


def test_the_finalizer_cascades_and_without_it_the_objects_stay(argo, api, namespace):
    spared = config_map("spared", sync_options="Delete=false")
    app = argo.app(namespace, deployment("web"), spared, syncPolicy=AUTOMATED).create()
    app.wait()
    before = app.live(deployment("web"))["metadata"]
    assert "ownerReferences" not in before
    api.delete(app.subject)
    api.wait_gone(app.subject)

    app.subject["metadata"]["finalizers"] = [CASCADE]
    app.create().wait(phase=None)
    assert app.live(deployment("web"))["metadata"]["uid"] == before["uid"]
    api.delete(app.subject)
    api.wait_gone(app.subject)
    assert app.live(deployment("web")) is None
    assert app.live(spared)


def test_delete_hooks_run_before_and_after_the_objects_go(argo, api, cluster, namespace):
    hooks = [job("backup", hook="PreDelete"), config_map("farewell", hook="PostDelete")]
    app = argo.app(namespace, config_map("a"), *hooks, syncPolicy=AUTOMATED)
    app.subject["metadata"]["finalizers"] = [CASCADE]
    app.create().wait()
    start = cluster.audit.mark()
    api.delete(app.subject)
    api.wait_gone(app.subject)
    writes = cluster.audit.writes(start, namespace=namespace)
    assert [(write.verb, write.name) for write in writes][:3] == [
        ("patch", "backup"),
        ("delete", "a"),
        ("patch", "farewell"),
    ]
    assert [app.live(hook) for hook in hooks] == [None, None]


def test_argo_cds_objects_are_adopted_in_place_and_its_leftovers_pruned(
    argo, api, cluster, namespace
):
    web, old = deployment("web"), config_map("old")
    app = argo.app(namespace, web)
    for each, kind in [(web, "apps/Deployment"), (old, "/ConfigMap")]:
        theirs = copy.deepcopy(each)
        mark = f"{app.name}:{kind}:{namespace}/{each['metadata']['name']}"
        theirs["metadata"] |= {"namespace": namespace, "annotations": {TRACKING: mark}}
        path = api.path(each["apiVersion"], each["kind"], namespace=namespace)
        api.request("POST", path, theirs, fieldManager="argocd-controller")
    cluster.kubectl("rollout", "restart", "deployment/web", "-n", namespace)
    cluster.kubectl("rollout", "status", "deployment/web", "-n", namespace)
    api.wait(app.deployed(web), lambda _: len(api.list("v1", "Pod", namespace)) == 1)
    before = app.live(web)
    pods = [pod["metadata"]["uid"] for pod in api.list("v1", "Pod", namespace)]
    listed = {"version": "v1", "kind": "ConfigMap", "namespace": namespace, "name": "old"}
    app.subject["status"] = {"resources": [listed]}

    status = app.create().wait("OutOfSync", "Healthy", None)
    assert [each["name"] for each in status["resources"] if "requiresPruning" in each] == ["old"]
    api.wait(app.deployed(web), lambda live: "wasmop.dev/child" in live["metadata"]["annotations"])
    app.act("sync", "prune=true")
    app.wait()
    after = app.live(web)
    assert (after["metadata"]["uid"], after["spec"]) == (before["metadata"]["uid"], before["spec"])
    assert after["metadata"]["annotations"][TRACKING] == before["metadata"]["annotations"][TRACKING]
    assert [pod["metadata"]["uid"] for pod in api.list("v1", "Pod", namespace)] == pods
    assert app.live(old) is None


def test_a_field_that_argo_cd_applied_server_side_goes_when_a_commit_drops_it(argo, api, namespace):
    wide = config_map("a") | {"data": {"key": "1", "extra": "2"}}
    app = argo.app(namespace, wide, syncPolicy=AUTOMATED)
    marks = {
        "namespace": namespace,
        "annotations": {TRACKING: f"{app.name}:/ConfigMap:{namespace}/a"},
    }
    theirs = api.apply(wide | {"metadata": {"name": "a", **marks}}, manager="argocd-controller")
    app.create()
    api.wait(theirs, lambda live: "wasmop.dev/child" in live["metadata"]["annotations"])
    app.push(config_map("a"))
    api.wait(theirs, lambda live: live["data"] == {"key": "1"})


def test_an_object_of_another_application_moves_only_when_handed_over(argo, api, namespace):
    first = argo.app(namespace, config_map("a", "first"), syncPolicy=AUTOMATED).create()
    first.wait()
    second = argo.app(namespace, config_map("a", "second"), syncPolicy=AUTOMATED).create()
    second.wait_condition("SharedResourceWarning", first.name)
    second.wait_condition("SyncError", f"ConfigMap {namespace}/a")
    before = first.live(config_map("a"))
    assert before["data"] == {"key": "first"}

    first.patch({"spec": {"syncPolicy": {"automated": {"prune": False}}}})
    first.wait(revision=first.push(files={"app/a.yaml": None}))
    second.wait(revision=second.push(files={"README.md": "Try again."}))
    after = second.live(config_map("a"))
    assert (after["metadata"]["uid"], after["data"]) == (
        before["metadata"]["uid"],
        {"key": "second"},
    )


def test_an_application_of_applications_syncs_its_own(argo, api, namespace):
    inner = argo.app(namespace, config_map("a"), syncPolicy=AUTOMATED)
    inner.subject["metadata"]["finalizers"] = [CASCADE]
    outer = argo.app(argo.control_plane, inner.subject, syncPolicy=AUTOMATED)
    outer.subject["metadata"]["finalizers"] = [CASCADE]
    outer.create().wait()
    inner.wait()
    assert len(outer.wait()["history"]) == 1
    api.delete(outer.subject)
    api.wait_gone(outer.subject)
    assert inner.live(config_map("a")) is None


def test_a_project_is_enforced_and_a_change_to_it_takes_effect(argo, api, namespace):
    name, secret = unique("team"), manifest("v1", "Secret", "s", stringData={"a": "b"})
    policy = {"automated": {}, "retry": {"limit": -1, "backoff": {"duration": "1s", "factor": 1}}}
    app = argo.app(namespace, config_map("a"), secret, project=name, syncPolicy=policy).create()
    app.wait_condition("InvalidSpecError", "no AppProject", name)
    project = api.apply(manifest(ARGO, "AppProject", name, argo.control_plane, spec={}))

    def allow(**spec):
        api.patch(project, {"spec": spec})

    app.wait_condition("InvalidSpecError", "spec.destinations")
    allow(destinations=[{"name": "in-cluster", "namespace": namespace}])
    app.wait_condition("InvalidSpecError", "spec.sourceRepos")
    allow(sourceRepos=["*"], syncWindows=[{"kind": "deny"}])
    app.wait_condition("InvalidSpecError", "spec.syncWindows[0].schedule")
    allow(syncWindows=None, namespaceResourceBlacklist=[{"group": "", "kind": "Secret"}])
    app.wait_condition("SyncError", "namespaceResourceBlacklist")
    assert app.live(config_map("a")) is None
    allow(namespaceResourceBlacklist=None)
    app.wait()


def test_an_application_in_another_namespace_is_told_so(argo, cluster, namespace):
    app = argo.app(namespace, config_map("a"), syncPolicy=AUTOMATED)
    app.subject["metadata"]["namespace"] = cluster.namespace(f"{argo.control_plane}-other")
    app.create().wait_condition("InvalidSpecError", "are not served", argo.control_plane)
    consistently(lambda: app.live(config_map("a")) is None, seconds=0.5)


def test_observe_mode_reports_what_a_sync_would_write(testbed, api, namespace):
    with serve(testbed) as observer:
        [reconciler] = load(observer.host.config)
        since = observer.host.mark()
        observer.host.configure(reconciler | {"spec": reconciler["spec"] | {"mode": "observe"}})
        observer.host.wait_ready(since=since)
        app = observer.app(namespace, config_map("a"), config_map("b"), syncPolicy=AUTOMATED)
        marks = {
            "namespace": namespace,
            "annotations": {TRACKING: f"{app.name}:/ConfigMap:{namespace}/b"},
        }
        api.create(config_map("b") | {"metadata": {"name": "b", **marks}})
        app.create()
        observer.host.wait_log("would write", verb="adopt", object=f"ConfigMap {namespace}/b")
        observer.host.wait_log("would write", verb="create", object=f"ConfigMap {namespace}/a")
        assert "status" not in api.refresh(app.subject)
        assert app.live(config_map("a")) is None

        observer.host.configure(reconciler)
        app.wait()

"""Application: waves, hooks, retries, guards and ignored differences."""

import pytest

from applications import AUTOMATED, TRACKING, config_map, deployment, job
from testbed import consistently, dig, manifest

OUTCOME = "testbed.wasmop.dev/outcome"


def set_pods(api, namespace, outcome):
    for pod in api.list("v1", "Pod", namespace):
        subject = manifest("v1", "Pod", pod["metadata"]["name"], namespace)
        api.patch(subject, {"metadata": {"annotations": {OUTCOME: outcome}}})


def results(status):
    tasks = status["operationState"]["syncResult"]["resources"]
    return [(task["name"], task["syncPhase"], task["hookPhase"]) for task in tasks]


def test_phases_and_waves_go_in_order_and_a_restart_repeats_no_hook(argo, api, namespace):
    before = job("before", "task:run", hook="PreSync")
    database = deployment("database", "db:unready", sync_wave="-1")
    after = job("after", hook="PostSync", hook_delete_policy="HookSucceeded")
    app = argo.app(namespace, after, config_map("a"), database, before, syncPolicy=AUTOMATED)
    app.create().wait_message(f"completion of hook Job {namespace}/before")
    hook = api.wait(app.deployed(before), lambda live: live["status"]["ready"])
    argo.host.kill()
    argo.host.start()
    assert app.live(database) is None

    set_pods(api, namespace, "succeed")
    app.wait_message(f"healthy state of Deployment {namespace}/database")
    api.wait(app.deployed(database), lambda live: live["status"]["replicas"])
    assert app.live(config_map("a")) is None
    set_pods(api, namespace, "run")
    assert results(app.wait()) == [
        ("before", "PreSync", "Succeeded"),
        ("database", "Sync", "Succeeded"),
        ("a", "Sync", "Succeeded"),
        ("after", "PostSync", "Succeeded"),
    ]
    api.wait_gone(app.deployed(after))
    assert app.live(before)["metadata"]["uid"] == hook["metadata"]["uid"]

    app.wait(revision=app.push(job("before", hook="PreSync"), config_map("a", "2")))
    assert app.live(before)["metadata"]["uid"] != hook["metadata"]["uid"]


@pytest.mark.parametrize(("image", "phase"), [("task:1", "Succeeded"), ("task:fail", "Failed")])
def test_the_result_of_a_hook_that_deletes_itself_is_captured(argo, api, namespace, image, phase):
    hook = job("quick", image, hook="PreSync")
    hook["spec"]["ttlSecondsAfterFinished"] = 0
    alarm = config_map("alarm", hook="SyncFail")
    app = argo.app(namespace, hook, alarm, config_map("a"))
    app.subject["operation"] = {"sync": {}}
    assert results(app.create().wait(None, None, phase))[0] == ("quick", "PreSync", phase)
    api.wait_gone(app.deployed(hook))
    assert bool(app.live(config_map("a"))) == (phase == "Succeeded")
    assert bool(app.live(alarm)) == (phase == "Failed")


def test_an_invalid_object_stops_the_whole_sync_and_its_fix_runs_at_once(argo, namespace):
    bad = deployment("web")
    bad["spec"]["replicas"] = -1
    policy = AUTOMATED | {"retry": {"limit": 9, "backoff": {"duration": "1h", "maxDuration": "1h"}}}
    app = argo.app(namespace, config_map("a"), bad, syncPolicy=policy).create()
    app.wait_condition("SyncError", "spec.replicas", "Retrying attempt #1")
    assert app.live(config_map("a")) is None
    fix = app.push(deployment("web"))
    assert [entry["revision"] for entry in app.wait(revision=fix)["history"]] == [fix]


def test_an_unknown_kind_fails_unless_its_crd_is_in_the_same_sync(argo, namespace, group):
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    names = {"kind": "Widget", "plural": "widgets"}
    spec = {"group": group, "names": names, "scope": "Namespaced", "versions": [version]}
    crd = manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", f"widgets.{group}")
    widget = manifest(f"{group}/v1", "Widget", "w", size=1)
    app = argo.app(namespace, widget, syncPolicy=AUTOMATED).create()
    app.wait_condition("SyncError", "does not serve", "Widget")
    app.patch({"spec": {"syncPolicy": {"syncOptions": ["SkipDryRunOnMissingResource=true"]}}})
    app.wait_message(f"waiting for Widget {namespace}/w")
    app.patch({"spec": {"syncPolicy": {"syncOptions": None}}})
    app.wait(revision=app.push(crd | {"spec": spec}))
    assert app.live(widget)["size"] == 1


def test_an_immutable_field_fails_the_sync_unless_it_is_forced(argo, namespace):
    app = argo.app(namespace, job("task"), syncPolicy=AUTOMATED).create()
    app.wait()
    app.push(job("task", "task:2"))
    [error] = app.wait_condition("SyncError", "immutable")["conditions"]
    assert error["message"].count(f"Job {namespace}/task") == 1
    app.wait(revision=app.push(job("task", "task:2", sync_options="Force=true")))
    assert (
        dig(app.live(job("task")), "spec", "template", "spec", "containers", 0, "image") == "task:2"
    )


def test_a_copied_mark_does_not_defeat_the_guard_against_emptiness(argo, api, namespace):
    app = argo.app(namespace, config_map("a"), syncPolicy=AUTOMATED).create()
    app.wait()
    marks = app.live(config_map("a"))["metadata"]
    assert TRACKING in marks["annotations"]
    copied = {"labels": marks["labels"], "annotations": marks["annotations"]}
    twin = api.create(manifest("v1", "ConfigMap", "twin", namespace, metadata=copied))
    app.push(files={"app/a.yaml": None})
    app.wait_condition("SyncError", "allowEmpty")
    assert app.live(config_map("a"))

    app.patch({"spec": {"syncPolicy": {"automated": {"allowEmpty": True}}}})
    app.wait()
    assert app.live(config_map("a")) is None
    assert api.refresh(twin)


def test_without_prune_a_removed_file_starts_no_operation(argo, namespace):
    policy = {"automated": {"selfHeal": True}}
    app = argo.app(namespace, config_map("a"), config_map("b"), syncPolicy=policy).create()
    operation = app.wait()["operationState"]
    status = app.wait("OutOfSync", revision=app.push(files={"app/b.yaml": None}))
    assert status["operationState"] == operation
    consistently(lambda: app.status() == status, seconds=1)
    assert app.live(config_map("b"))


@pytest.mark.parametrize(
    "rule",
    [
        {"jsonPointers": ["/spec/replicas"]},
        {"jqPathExpressions": ['select(.metadata.name | startswith("w")) | .spec.replicas']},
        {"managedFieldsManagers": ["scaler"]},
    ],
    ids=lambda rule: next(iter(rule)),
)
def test_a_respected_replica_count_outlasts_a_new_image(argo, api, namespace, rule):
    app = argo.app(
        namespace,
        deployment("web"),
        ignoreDifferences=[{"group": "apps", "kind": "Deployment", **rule}],
        syncPolicy=AUTOMATED | {"syncOptions": ["RespectIgnoreDifferences=true"]},
    )
    app.create().wait()
    web = app.deployed(deployment("web"))
    api.patch(web, {"spec": {"replicas": 2}}, manager="scaler")
    api.wait(web, lambda live: live["status"]["availableReplicas"] == 2)
    status = app.wait(health=None, revision=app.push(deployment("web", "web:2")))
    assert status["summary"]["images"] == ["web:2"]
    assert api.refresh(web)["spec"]["replicas"] == 2
    assert "resources" not in status["operationState"]["operation"]["sync"]


def test_a_secret_may_hold_the_name_of_another_object(argo, namespace):
    secret = manifest("v1", "Secret", "login", stringData={"host": "shop-postgresql"})
    objects = [secret, config_map("shop-postgresql"), config_map("later", sync_wave="1")]
    status = argo.app(namespace, *objects, syncPolicy=AUTOMATED).create().wait()
    assert [name for name, *_ in results(status)] == ["login", "shop-postgresql", "later"]


def test_a_field_that_a_commit_drops_is_removed(argo, namespace):
    wide = config_map("a") | {"data": {"key": "1", "extra": "2"}}
    app = argo.app(namespace, wide, syncPolicy=AUTOMATED).create()
    app.wait()
    app.wait(revision=app.push(config_map("a")))
    assert app.live(wide)["data"] == {"key": "1"}


def test_applications_share_a_new_namespace_and_one_may_label_it(argo, api, name):
    policy = AUTOMATED | {"syncOptions": ["CreateNamespace=true"]}
    apps = [argo.app(name, config_map(each), syncPolicy=policy) for each in "abc"]
    for app in [app.create() for app in apps]:
        app.wait()
    apps[0].patch({"spec": {"syncPolicy": {"managedNamespaceMetadata": {"labels": {"a": "b"}}}}})
    api.wait(manifest("v1", "Namespace", name), lambda live: live["metadata"]["labels"]["a"] == "b")
    apps[0].wait()

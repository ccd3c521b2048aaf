"""Application: a sync leaves the cluster as Argo CD's would."""

import copy
import json

import pytest

from applications import AUTOMATED, TRACKING, config_map, deployment
from engine.manifests import claim, encoded
from testbed import manifest, unique

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
BOTH_WAYS = pytest.mark.parametrize(
    "options", [[], ["ServerSideApply=true"]], ids=["client", "server"]
)


def automated(argo, namespace, *objects, options=()):
    return argo.app(namespace, *objects, syncPolicy=AUTOMATED | {"syncOptions": list(options)})


def sync(app, *objects):
    app.wait(health=None, revision=app.push(*objects))


def web(**fields):
    subject = deployment("web")
    subject["spec"]["replicas"] = 0
    container(subject).update(fields)
    return subject


def container(subject):
    return subject["spec"]["template"]["spec"]["containers"][0]


def as_argo_cd(cluster, app, subject, *flags):
    """Argo CD syncs with kubectl's own code."""
    marked = copy.deepcopy(subject)
    group, name = subject["apiVersion"].rpartition("/")[0], subject["metadata"]["name"]
    mark = f"{app.name}:{group}/{subject['kind']}:{app.namespace}/{name}"
    marked["metadata"].setdefault("annotations", {})[TRACKING] = mark
    command = ["apply", "-n", app.namespace, "--field-manager=argocd-controller", "-f", "-"]
    cluster.kubectl(*command, *flags, stdin=json.dumps(marked))


def definition(group, **versions):
    """Each version has its fields of `spec`. The last is the only one that is served."""
    listed = []
    for name, fields in versions.items():
        spec = {"type": "object", "properties": {field: {"type": "string"} for field in fields}}
        schema = {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}}
        is_last = name == list(versions)[-1]
        listed.append({"name": name, "served": is_last, "storage": is_last, "schema": schema})
    names = {"kind": "Note", "plural": "notes"}
    spec = {"group": group, "scope": "Namespaced", "names": names, "versions": listed}
    return manifest(
        "apiextensions.k8s.io/v1", "CustomResourceDefinition", f"notes.{group}", spec=spec
    )


@BOTH_WAYS
def test_a_label_and_an_annotation_from_argo_cds_time_go_with_git(
    argo, cluster, api, namespace, options
):
    metadata = {"labels": {"team": "a"}, "annotations": {"role": "admin"}}
    account = manifest("v1", "ServiceAccount", "robot", metadata=metadata)
    app = automated(argo, namespace, account, options=options)
    as_argo_cd(cluster, app, account, *["--server-side" for _ in options])
    api.patch(app.deployed(account), {"metadata": {"labels": {"theirs": "1"}}})
    app.create().wait(phase=None)
    api.wait(app.deployed(account), lambda live: live["metadata"]["labels"]["wasmop.dev/bucket"])
    sync(app, manifest("v1", "ServiceAccount", "robot"))
    left = app.live(account)["metadata"]
    assert {"team", "role", "theirs"} & {*left["labels"], *left["annotations"]} == {"theirs"}


@pytest.mark.parametrize(
    "later", [[], [{"name": "X", "valueFrom": {"secretKeyRef": {"name": "s", "key": "x"}}}]]
)
def test_a_variable_that_was_set_by_hand_and_then_committed_follows_git(
    argo, cluster, namespace, later
):
    first = {"name": "A", "value": "1"}
    app = automated(argo, namespace, web(env=[first])).create()
    app.wait()
    cluster.kubectl("set", "env", "-n", namespace, "deployment/web", "X=1")
    sync(app, web(env=[first, {"name": "X", "value": "1"}], image="web:2"))
    sync(app, web(env=[first, *later]))
    assert container(app.live(web()))["env"] == [first, *later]


def test_a_commit_of_only_what_was_set_by_hand_is_remembered(argo, api, namespace):
    app = automated(argo, namespace, config_map("a")).create()
    app.wait()
    api.patch(app.live(config_map("a")), {"data": {"more": "1"}})
    sync(app, config_map("a") | {"data": {"key": "1", "more": "1"}})
    api.wait(
        app.deployed(config_map("a")),
        lambda live: "more" in live["metadata"]["annotations"][LAST_APPLIED],
    )
    sync(app, config_map("a"))
    assert app.live(config_map("a"))["data"] == {"key": "1"}


@BOTH_WAYS
def test_a_deployment_with_the_default_strategy_can_be_set_to_recreate(argo, namespace, options):
    subject = web()
    app = automated(argo, namespace, subject, options=options).create()
    app.wait()
    subject["spec"]["strategy"] = {"type": "Recreate"}
    sync(app, subject)
    assert app.live(subject)["spec"]["strategy"] == {"type": "Recreate"}


@BOTH_WAYS
def test_nulls_and_repeated_keys_sync_and_then_cost_no_writes(
    argo, cluster, api, namespace, group, options
):
    api.create(definition(group, v1=["text", "note"]))
    api.wait_for_kind(f"{group}/v1", "Note")
    note = manifest(f"{group}/v1", "Note", "note", spec={"text": "1", "note": None})
    env = [{"name": "X", "value": "1"}, {"name": "X", "value": "2"}]
    ports = [{"name": name, "containerPort": 80, "protocol": "TCP"} for name in ("a", "b")]
    app = automated(argo, namespace, note, web(env=env, ports=ports), options=options).create()
    app.wait()
    note["spec"]["text"] = "2"
    sync(app, note, web(env=env, ports=ports, image="web:2"))
    assert app.live(note)["spec"] == {"text": "2"}
    assert [container(app.live(web()))[field] for field in ("env", "ports")] == [env, ports]

    since = cluster.audit.mark()
    app.wait(revision=app.push(files={"README.md": "No change."}))
    assert cluster.audit.writes(since, namespace=namespace) == []
    sync(app, web(env=env[:1]))
    assert [container(app.live(web())).get(field) for field in ("env", "ports")] == [env[:1], None]


def test_a_misspelt_field_is_refused_even_beside_a_repeated_key(argo, namespace):
    env = [{"name": "X"}, {"name": "X"}]
    app = automated(argo, namespace, web(env=env, imagePulPolicy="Never")).create()
    app.wait_condition("SyncError", "imagePulPolicy")
    assert app.live(web()) is None


@BOTH_WAYS
def test_one_commit_moves_a_custom_object_to_a_new_version(argo, namespace, group, options):
    old = manifest(f"{group}/v1", "Note", "note", spec={"text": "1"})
    app = automated(argo, namespace, definition(group, v1=["text"]), old, options=options).create()
    app.wait()
    before = app.api.patch(app.live(old), {"metadata": {"labels": {"theirs": "1"}}})
    new = manifest(f"{group}/v2", "Note", "note", spec={"text": "1", "more": "2"})
    sync(app, definition(group, v1=["text"], v2=["text", "more"]), new)
    app.api.forget_kinds()
    after = app.live(new)
    assert (after["metadata"]["uid"], after["spec"]) == (before["metadata"]["uid"], new["spec"])
    assert not app.status()["operationState"].get("retryCount")


def test_replace_takes_off_a_key_that_was_added_by_hand_in_the_next_sync(argo, api, namespace):
    app = automated(argo, namespace, config_map("a"), options=["Replace=true"]).create()
    app.wait()
    before = api.patch(app.live(config_map("a")), {"data": {"more": "1"}})
    sync(app, config_map("b"))
    after = app.live(config_map("a"))
    assert (after["metadata"]["uid"], after["data"]) == (before["metadata"]["uid"], {"key": "1"})


@pytest.mark.parametrize("option", ["Replace=true", "ServerSideApply=true", "Validate=true"])
def test_ignored_keys_stay_when_the_manifest_has_none(argo, api, namespace, option):
    def secret(step, **fields):
        return manifest("v1", "Secret", "keys", metadata={"labels": {"step": step}}, **fields)

    policy = AUTOMATED | {"syncOptions": [option, "RespectIgnoreDifferences=true"]}
    rules = [{"kind": "Secret", "jsonPointers": ["/data"]}]
    first = secret("1", data={"placeholder": "MQ=="})
    app = argo.app(namespace, first, ignoreDifferences=rules, syncPolicy=policy).create()
    app.wait()
    before = api.patch(app.live(first), {"stringData": {"tls.key": "generated"}})
    for step in secret("2", data=first["data"]), secret("3"), secret("4"):
        sync(app, step)
        assert app.live(step)["data"] == before["data"]


@BOTH_WAYS
def test_a_port_that_was_renumbered_by_hand_is_repaired(argo, api, namespace, options):
    spec = {"type": "NodePort", "ports": [{"name": "http", "port": 80}]}
    service = manifest("v1", "Service", "web", spec=spec)
    app = automated(argo, namespace, service, options=options).create()
    app.wait()
    before = app.live(service)
    api.patch(before, [{"op": "replace", "path": "/spec/ports/0/port", "value": 81}])
    api.wait(before, lambda live: live["spec"] == before["spec"])
    app.wait()


@pytest.mark.parametrize("first", [0, 1], ids=["giver first", "receiver first"])
def test_one_commit_moves_a_claim_to_another_application(argo, api, namespace, first):
    data = claim("data", namespace)
    giver = automated(argo, namespace, config_map("a"), data)
    receiver = copy.copy(giver)
    receiver.name, receiver.subject = unique("app"), copy.deepcopy(giver.subject)
    receiver.subject["metadata"]["name"] = receiver.name
    receiver.subject["spec"]["source"] |= {"path": "other", "targetRevision": "main"}
    giver.repository.commit({"other/b.yaml": json.dumps(config_map("b"))})
    apps = [giver, receiver]
    for app in apps:
        app.create().wait(health=None)
    before = giver.live(data)["metadata"]["uid"]

    commit = giver.repository.commit({"app/data.yaml": None, "other/data.yaml": json.dumps(data)})
    for app in apps[first], apps[1 - first]:
        app.refresh()
        app.wait(None, None, None, commit)
    for app in apps:
        status = app.wait(health=None, revision=commit)
        assert not status.get("conditions") and not status["operationState"].get("retryCount")
    after = receiver.live(data)["metadata"]
    assert (after["uid"], after.get("deletionTimestamp")) == (before, None)
    assert after["annotations"][TRACKING].startswith(receiver.name)


def test_argo_cd_can_remove_a_field_that_was_added_under_wasmop(argo, cluster, api, namespace):
    app = automated(argo, namespace, config_map("a"))
    as_argo_cd(cluster, app, config_map("a"))
    app.create().wait(phase=None)
    sync(app, config_map("a") | {"data": {"key": "1", "more": "1"}})
    api.delete(app.subject)
    api.wait_gone(app.subject)
    as_argo_cd(cluster, app, config_map("a"))
    assert app.live(config_map("a"))["data"] == {"key": "1"}


def test_the_documented_command_gives_server_side_fields_back(argo, cluster, api, namespace):
    app = automated(argo, namespace, config_map("a"), options=["ServerSideApply=true"])
    as_argo_cd(cluster, app, config_map("a"), "--server-side")
    app.create().wait(phase=None)
    sync(app, config_map("a") | {"data": {"key": "1", "more": "1"}})
    api.delete(app.subject)
    api.wait_gone(app.subject)
    name = app.live(config_map("a"))["metadata"]["labels"]["wasmop.dev/reconciler"]
    selected = ["-n", namespace, "-l", f"wasmop.dev/reconciler={name}"]
    shown = cluster.kubectl("get", "configmaps", *selected, "--show-managed-fields", "-o", "json")
    renamed = shown.stdout.replace(f'"wasmop/{name}"', '"argocd-controller"')
    cluster.kubectl("replace", "-f", "-", stdin=renamed)
    as_argo_cd(cluster, app, config_map("a"), "--server-side")
    assert app.live(config_map("a"))["data"] == {"key": "1"}


def test_a_secret_keeps_the_keys_of_others_and_its_values_stay_out_of_the_annotation(
    argo, cluster, api, namespace
):
    secret = manifest("v1", "Secret", "keys", stringData={"old": "Xk29fLq8Zr41Tt"})
    app = automated(argo, namespace, secret)
    as_argo_cd(cluster, app, secret)
    api.patch(app.deployed(secret), {"stringData": {"theirs": "1"}})
    app.create().wait(phase=None)
    sync(app, manifest("v1", "Secret", "keys", stringData={"new": "Pq77mmAa90zzKk"}))
    assert json.loads(app.live(secret)["metadata"]["annotations"][LAST_APPLIED])["stringData"] == {
        "new": ""
    }
    assert set(app.live(secret)["data"]) == {"new", "theirs"}
    sync(app, manifest("v1", "Secret", "keys"))
    assert app.live(secret)["data"] == {"theirs": encoded("1")}
    shown = argo.host.output() + json.dumps([app.status(), api.events(app.subject)])
    for value in "Xk29fLq8Zr41Tt", "Pq77mmAa90zzKk":
        assert value not in shown and encoded(value) not in shown


@pytest.mark.parametrize("first", [{"stringData": {"a": "1"}}, {"data": {"a": encoded("1")}}])
def test_argo_cd_keeps_the_keys_of_others_when_it_takes_string_data_back(
    argo, cluster, api, namespace, first
):
    secret = manifest("v1", "Secret", "keys", stringData={"a": "1"})
    app = automated(argo, namespace, manifest("v1", "Secret", "keys", **first)).create()
    app.wait()
    api.patch(app.deployed(secret), {"stringData": {"theirs": "1"}})
    app.wait(revision=app.push(secret, files={"README.md": "A commit."}))
    api.wait(
        app.deployed(secret),
        lambda live: "stringData" in live["metadata"]["annotations"][LAST_APPLIED],
    )
    api.delete(app.subject)
    api.wait_gone(app.subject)
    as_argo_cd(cluster, app, secret)
    assert set(app.live(secret)["data"]) == {"a", "theirs"}


def test_a_secret_with_a_null_is_synced_after_one_sync(argo, namespace):
    secret = manifest("v1", "Secret", "keys", data={"a": encoded("1"), "empty": None})
    app = argo.app(namespace, secret, syncPolicy={"automated": {}}).create()
    app.wait()


def test_a_port_of_others_stays_beside_one_that_they_named(argo, api, namespace):
    service = manifest("v1", "Service", "web", spec={"ports": [{"port": 80}]})
    app = automated(argo, namespace, service).create()
    app.wait()
    ports = [{"port": 80, "name": "http"}, {"port": 9090, "name": "metrics"}]
    before = api.patch(app.deployed(service), {"spec": {"ports": ports}})
    service["metadata"]["labels"] = {"new": "1"}
    sync(app, service)
    assert app.live(service)["spec"] == before["spec"]


def test_getting_past_a_refused_apply_leaves_the_fields_of_others(argo, api, namespace):
    subject = web(env=[{"name": "X", "value": "1"}, {"name": "X", "value": "2"}])
    subject["spec"]["strategy"] = {"type": "RollingUpdate"}
    app = automated(argo, namespace, subject, options=["ServerSideApply=true"]).create()
    app.wait()
    careful = {"spec": {"strategy": {"rollingUpdate": {"maxUnavailable": 0}}}}
    before = api.patch(app.deployed(subject), careful)
    container(subject)["image"] = "web:2"
    sync(app, subject)
    assert app.live(subject)["spec"]["strategy"] == before["spec"]["strategy"]


def test_an_object_too_large_for_the_annotation_syncs_without_it(argo, namespace):
    large = {"key": "x" * (300 << 10)}
    app = automated(
        argo, namespace, config_map("a") | {"data": {"key": "1", "first": "1"}}
    ).create()
    app.wait()
    sync(app, config_map("a") | {"data": large | {"second": "1"}})
    assert LAST_APPLIED not in app.live(config_map("a"))["metadata"]["annotations"]
    sync(app, config_map("a") | {"data": large})
    assert list(app.live(config_map("a"))["data"]) == ["key"]


def test_a_child_from_before_the_annotation_was_kept_up_is_not_written(
    argo, cluster, api, namespace
):
    """Earlier releases wrote as `ServerSideApply=true` does, and left Argo CD's annotation."""
    scaled = web(env=[{"name": "OLD"}])
    app = automated(argo, namespace, scaled, options=["ServerSideApply=true"])
    as_argo_cd(cluster, app, scaled)
    app.create().wait(phase=None)
    sync(app, web())
    cluster.kubectl("set", "env", "-n", namespace, "deployment/web", "OLD=theirs")
    api.wait(
        app.deployed(scaled),
        lambda live: live["status"]["observedGeneration"] == live["metadata"]["generation"],
    )
    since = cluster.audit.mark()
    app.patch({"spec": {"syncPolicy": {"syncOptions": None}}})
    app.wait(revision=app.push(files={"README.md": "No change."}))
    assert cluster.audit.writes(since, namespace=namespace) == []

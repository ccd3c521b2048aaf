"""`wasmop diff`: what a new plugin would do to live parents, with nothing written."""

import base64
import json
import os
import pty
import subprocess
from contextlib import suppress

import pytest

from previews import config_file, leaks, marker, next_hello, secret
from testbed import DIST, eventually, manifest, plugin, reconciler, rule
from testbed.scripted import CONFIG_MAPS, Scripted, child, config_map, script

WIDE = {"manage": [rule("*", "*", namespaces=["*"], clusterScoped=True)]}


def diff(testbed, things, *flags, access=None, **spec):
    """Previews the scripted plugin under another spec, and checks that nothing is written."""
    audit, config = testbed.cluster.audit, config_file(testbed, things.reconciler, **spec)
    since, access = audit.mark(), access or testbed.cluster.operator
    command = ["diff", things.name, "--plugin", plugin("scripted"), *config, *flags]
    finished = testbed.wasmop(*command, access=access, check=False)
    assert audit.writes(since) == []
    return finished


def report(testbed, things, code=1, **spec):
    finished = diff(testbed, things, "-o", "json", **spec)
    assert finished.returncode == code, finished.stderr + finished.stdout
    return json.loads(finished.stdout)


def summary(found):
    return [(each["action"], each["object"]["name"], each["count"]) for each in found["changes"]]


def playing(*objects, **keys):
    return {"script": script(objects, **keys)}


def settled(testbed, group, namespace, config, names=("a",), **spec):
    """Parents that a host has brought to rest with the `config`'s script. It is then stopped."""
    things = Scripted(testbed, group, config=config, **spec).serve()
    api = testbed.cluster.api
    for name in names:
        api.create(manifest(things.api_version, things.kind, name, namespace))

    def all_ready():
        parents = api.list(things.api_version, things.kind, namespace)
        return all(each["status"]["conditions"][0]["status"] == "True" for each in parents)

    eventually(all_ready, "every parent to be ready", timeout=300)
    things.host.stop()
    return things


def test_a_dropped_child_is_listed_as_deletions_over_200_parents(testbed, api, group, namespace):
    kept, dropped = config_map("$NAME", owner="$NAMESPACE/$NAME"), config_map("$NAME-cache")
    # One is named like a word in its child's name, and one like its namespace.
    names = [f"p{number:03}" for number in range(198)] + ["cache", namespace]
    things = settled(testbed, group, namespace, playing(kept, dropped), names)

    same = diff(testbed, things)
    assert (same.returncode, same.stdout) == (0, "200 parents: 0 would change, 200 unchanged\n")

    since = testbed.cluster.audit.mark()
    kept["data"]["owner"] = "$NAME.$NAMESPACE"
    changed = diff(testbed, things, config=playing(kept))
    whose = f"(200 parents: {namespace}/cache, {namespace}/p000, {namespace}/p001, …)"
    assert changed.stdout.splitlines() == [
        f"delete ConfigMap {namespace}/$(name)-cache {whose}",
        "",
        f"update ConfigMap {namespace}/$(name) {whose}",
        "  /data/owner",
        f"    -{namespace}/$(name)",
        f"    +$(name).{namespace}",
        "",
        "200 parents: 200 would change, 0 unchanged",
    ]
    [said] = changed.stderr.splitlines()
    assert changed.returncode == 1 and said.startswith(f"previewed {plugin('scripted')} (sha256:")
    assert len(testbed.cluster.audit.writes(since, dry_run=True)) == 200
    assert len(api.list("v1", "ConfigMap", namespace, labels="wasmop.dev/reconciler")) == 400


def test_a_new_version_is_previewed_for_a_reconciler_in_the_cluster(
    testbed, cluster, api, group, name, namespace, tmp_path
):
    grants = {"manage": [rule("apps", "deployments"), rule("", "services")]}
    current, new = (testbed.registry.push(each) for each in [plugin("hello"), next_hello(tmp_path)])
    host = testbed.host()
    api.apply(reconciler(name, f"{group}/v1", "Hello", current, permissions=grants))
    for each, spec in {"a": {}, "b": {}, "own": {"image": "own:1"}, "paused": {}}.items():
        hello = api.apply(
            manifest(f"{group}/v1", "Hello", each, namespace, spec={"size": 0} | spec)
        )
        api.wait_condition(hello)
    api.patch(hello, {"metadata": {"annotations": {"wasmop.dev/paused": "true"}}})
    host.stop()

    # Hello asks for a grant that it is not given, and so does the new one: that is no news.
    testbed.wasmop("diff", name, "--plugin", current, access=cluster.admin)
    command = ["diff", name, "--plugin", new, "-o", "json"]
    found = json.loads(testbed.wasmop(*command, access=cluster.admin, check=False).stdout)
    [change] = found["changes"]
    [field] = change["fields"]
    assert change["parents"] == [f"{namespace}/a", f"{namespace}/b"]
    assert field["path"] == "/spec/template/spec/containers/0/image"
    assert (field["before"][-4:], field["after"][-4:]) == ("2.53", "2.99")
    counts = {"total": 4, "changed": 2, "unchanged": 1, "failed": 0, "unknown": 0, "skipped": 1}
    assert found["parents"] == counts

    unknown = testbed.wasmop("diff", "typo", "--plugin", new, access=cluster.admin, check=False)
    assert unknown.returncode == 2
    assert "no Reconciler typo" in unknown.stderr and name in unknown.stderr


def test_each_kind_of_change_is_told_apart_and_the_gravest_come_first(
    testbed, api, group, namespace
):
    def frozen(value):
        return child(config_map("frozen", key=value) | {"immutable": True}, recreate=True)

    before = [config_map(each) for each in ["dropped", "released", "kept", "changed"]]
    things = settled(testbed, group, namespace, playing(*before, frozen("1")), permissions=WIDE)
    for each in ["stray", "taken"]:
        api.create(config_map(each, namespace))
    after = playing(
        config_map("kept"),
        config_map("changed", key="new"),
        child(config_map("new"), wave=5),
        child(config_map("released"), "release"),
        child(config_map("stray", key="ours"), adopt=True),
        config_map("taken"),
        config_map("Invalid!"),
        frozen("2"),
        manifest("v1", "Namespace", f"{namespace}-new"),
        config_map("inside", f"{namespace}-new"),
        manifest(f"later.{group}/v1", "Widget", "unserved"),
        patch={"metadata": {"labels": {"seen": "yes"}}},
    )
    found = report(testbed, things, config=after)
    assert [(action, name) for action, name, _ in summary(found)] == [
        ("delete", "dropped"),
        ("recreate", "frozen"),
        ("fail", "a"),
        ("release", "released"),
        ("adopt", "stray"),
        ("update", "changed"),
        ("update", "a"),
        ("create", "new"),
        ("create", "inside"),
        ("create", f"{namespace}-new"),
        ("create", "unserved"),
    ]
    failure = found["changes"][2]["message"]
    assert "taken already exists" in failure and "RFC 1123" in failure
    assert found["changes"][4]["fields"] == [
        {"path": "/data", "before": None, "after": {"key": "ours"}}
    ]
    assert "not checked" in found["changes"][8]["message"]


def test_a_status_is_no_difference_but_worse_health_and_a_crash_are(testbed, group, namespace):
    old = playing(status={"at": "2026-01-01T00:00:00Z", "note": "old"})
    things = settled(testbed, group, namespace, old, ["a", "b"])
    later = {"at": "2026-02-02T00:00:00Z", "note": "old"}
    assert report(testbed, things, 0, config=playing(status=later))["changes"] == []
    noted = report(testbed, things, 0, config=playing(status=later | {"note": "$RANDOM"}))
    assert [(each["message"], each["count"]) for each in noted["changes"]] == [("status.note", 2)]

    unwell = playing(health={"state": "degraded", "message": "$NAME is ill"})
    [change] = report(testbed, things, config=unwell)["changes"]
    assert (change["action"], change["message"]) == ("degrade", "Degraded: $(name) is ill")
    crashing = report(testbed, things, config=playing(misbehave="trap"))
    assert (summary(crashing), crashing["parents"]["failed"]) == ([("fail", "$(name)", 2)], 2)


def test_crd_changes_and_newly_needed_permissions_are_shown(testbed, api, group, namespace):
    things = settled(testbed, group, namespace, playing())
    live = api.refresh(things.crd)
    crd = things.crd | {"spec": live["spec"]}
    crd["spec"]["names"]["shortNames"] = ["thg"]
    asks = {"manage": [rule("", "configmaps", "services")]}
    config = playing(manifest("v1", "Service", "s")) | {"crds": [crd], "permissions": asks}
    current = {"source": str(plugin("memcached"))}
    found = report(testbed, things, config=config, plugin=current)
    assert [field["path"] for field in found["crds"][0]["fields"]] == ["/spec/names/shortNames"]
    assert found["permissions"] == {"manage": [rule("", "services")]}
    assert "add to the Reconciler's spec.permissions.manage" in found["changes"][0]["message"]

    crd["spec"]["versions"][0]["name"] = "v2"
    text = diff(testbed, things, config=config | playing(), plugin=current).stdout
    assert text.startswith("fail CustomResourceDefinition") and "drops the stored version" in text
    assert "needs permissions" in text

    [new] = report(testbed, Scripted(testbed, group, kind="Novelty"))["crds"]
    assert (new["action"], new["object"]["name"]) == ("create", f"noveltys.{group}")


def test_only_get_and_head_requests_are_sent(testbed, group, namespace, service):
    things = settled(testbed, group, namespace, playing(), permissions={"http": [service.url]})
    methods = ["GET", "HEAD", "PUT"]
    reads = [{"http": {"method": each, "url": f"{service.url}/echo/a"}} for each in methods]
    [change] = report(testbed, things, config=playing(reads=reads, mustRead=True))["changes"]
    assert "PUT is refused" in change["message"]
    assert [method for method, _, _ in service.requests] == ["GET", "HEAD"]


def test_secret_values_are_masked_old_and_new_and_wherever_they_go(testbed, group, namespace):
    (old, was), (new, now) = marker(), marker()
    objects = [secret("login", password="$KEY", pin="4711"), config_map("dsn", url="u:$KEY@db")]
    grants = {"manage": [CONFIG_MAPS, rule("", "secrets")]}
    config = playing(*objects, variables=was)
    things = settled(testbed, group, namespace, config, permissions=grants)
    objects += [secret("second", password="$KEY", pin="4711"), config_map("bad", **{"$KEY!": ""})]
    config = playing(*objects, variables=now, log=["$KEY"])
    for flags in [[], ["-o", "json", "--log-level", "debug"]]:
        finished = diff(testbed, things, *flags, config=config)
        text = finished.stdout + finished.stderr
        assert all(part in text for part in ["/data/password", "/data/url", "[secret]", "Refused"])
        assert not leaks(old, text) and not leaks(new, text) and "NDcxMQ" not in text


def test_a_binary_value_and_a_password_cut_from_a_url_are_masked(testbed, api, group, namespace):
    binary, dsn = base64.b64encode(bytes(range(240, 256))).decode(), "db://app:sesame@host/x"
    api.create(secret("login", namespace, dsn=dsn) | {"data": {"key": binary}})
    grants = {"manage": [CONFIG_MAPS], "read": [rule("", "secrets")]}
    things = settled(testbed, group, namespace, playing(), permissions=grants)
    read = {"get": {"apiVersion": "v1", "kind": "Secret", "name": "login", "pointer": "/data/key"}}
    copy, cut = config_map("copy", key="$READ0", password="$CUT"), {"CUT": ["ses", "ame"]}
    config = playing(copy, reads=[read], quietReads=True, variables=cut)
    [change] = report(testbed, things, config=config)["changes"]
    assert change["manifest"]["data"] == {"key": '"[secret]"', "password": "[secret]"}


def test_a_service_account_is_impersonated_and_what_it_may_not_do_fails(
    testbed, cluster, group, namespace
):
    account, verbs = (
        cluster.account(namespace, "limited"),
        ["get", "list", "watch", "create", "patch"],
    )
    cluster.grant(account, [rule("", "configmaps", verbs=verbs)])
    spec = {
        "serviceAccount": {"namespace": namespace, "name": "limited"},
        "permissions": {"manage": [CONFIG_MAPS, rule("", "secrets")]},
    }
    things = settled(testbed, group, namespace, playing(config_map("a")), **spec)
    since = cluster.audit.mark()
    found = report(testbed, things, config=playing(config_map("a", key="new")))
    assert summary(found) == [("update", "a", 1)]
    assert [each.impersonated for each in cluster.audit.writes(since, dry_run=True)] == [
        account.user
    ]
    refused = report(testbed, things, config=playing(config_map("a"), secret("s")))
    assert refused["parents"]["failed"] == 1 and account.user in refused["changes"][0]["message"]


def test_children_on_another_cluster_are_previewed_there(testbed, api, group, namespace):
    remote = testbed.remote
    remote.namespace(namespace)
    api.create(secret("remote", namespace, kubeconfig=remote.operator.kubeconfig.read_text()))
    place = {"secret": {"name": "remote"}, "kubeconfig": {"key": "kubeconfig"}}
    grants = {"manage": [CONFIG_MAPS], "read": [rule("", "secrets")], "clusters": [remote.server]}

    def far(*names, **data):
        return playing(*(child(config_map(each, **data), cluster=place) for each in names))

    things = settled(testbed, group, namespace, far("old", "kept"), permissions=grants)
    since = remote.audit.mark()
    found = report(testbed, things, config=far("kept", "new", key="1"))
    assert summary(found) == [("delete", "old", 1), ("update", "kept", 1), ("create", "new", 1)]
    assert {each["object"]["cluster"].rstrip("/") for each in found["changes"]} == {remote.server}
    assert remote.audit.writes(since) == []


@pytest.fixture
def one_thing(testbed, group, namespace):
    return settled(testbed, group, namespace, playing(config_map("a")))


def test_what_the_caller_may_not_see_is_an_error_and_not_unchanged(
    testbed, cluster, group, namespace, one_thing
):
    caller, verbs = cluster.account(namespace), ["get", "list", "watch"]
    refused = diff(testbed, one_thing, access=caller)
    assert refused.returncode == 2 and "cannot list things" in refused.stderr

    cluster.grant(caller, [rule(group, "things", verbs=verbs)])

    def previewed():
        finished = diff(testbed, one_thing, access=caller, config=playing())
        return finished if finished.stdout else None

    partial = eventually(previewed, "the grant to take effect")
    assert partial.returncode == 2 and "incomplete" in partial.stderr
    assert all(
        f"unknown {kind}" in partial.stdout for kind in ["Thing", "CustomResourceDefinition"]
    )


def test_a_lost_final_newline_can_be_seen(testbed, group, namespace):
    things = settled(testbed, group, namespace, playing(config_map("a", file="x\ny\n")))
    shown = diff(testbed, things, config=playing(config_map("a", file="x\ny"))).stdout
    assert shown.splitlines()[1:4] == ["  /data/file", "    -|", "    +|-"]


def test_a_terminal_gets_a_progress_bar(testbed, cluster, one_thing):
    config = config_file(testbed, one_thing.reconciler)
    command = [DIST / "wasmop", "diff", one_thing.name, "--plugin", plugin("scripted"), *config]
    env = {
        "KUBECONFIG": cluster.admin.kubeconfig,
        "WASMOP_CACHE_DIR": testbed.cache,
        "TERM": "xterm",
    }
    screen, terminal = pty.openpty()
    subprocess.run(command, env=env, stdout=subprocess.DEVNULL, stderr=terminal, check=True)
    os.close(terminal)
    shown = b""
    with suppress(OSError), open(screen, "rb", buffering=0) as reader:
        while chunk := reader.read(4096):
            shown += chunk
    assert b"Previewing" in shown and b"0/1" in shown

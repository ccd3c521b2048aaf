"""Nothing changed, nothing written: counted in the API server's audit log."""

import pytest

from engine.manifests import deployment, get
from engine.observing import names, wait_data, wait_value
from testbed import eventually, manifest, plugin, rule
from testbed.scripted import Scripted, child, config_map, log_name

GRANTS = [rule("", "configmaps", "secrets", "services", namespaces=["test-*"]), rule("apps", "*")]


def summary(writes):
    return sorted(each.subresource or each.resource for each in writes)


@pytest.fixture
def converged(testbed, api, registry, name, group, namespace, elsewhere):
    """A cluster Reconciler and a parent that uses every part of a response."""
    things = Scripted(
        testbed,
        group,
        name=name,
        source=registry.push(plugin("scripted")),
        config={"finalizes": True},
        permissions={"manage": GRANTS, "read": GRANTS},
    )
    things.host = testbed.host()
    api.apply(things.reconciler)
    password = manifest("v1", "Secret", "password", stringData={"key": "$RANDOM"})
    objects = [
        config_map("settings", n="1"),
        config_map("far", elsewhere, n="1"),
        manifest("v1", "Secret", "token", stringData={"key": "fixed"}),
        manifest("v1", "Service", "web", spec={"type": "NodePort", "ports": [{"port": 80}]}),
        deployment("app", None, replicas=1),
        child(password, "create"),
        child(config_map("random", value="$RANDOM"), fingerprint="one", wave=1),
    ]
    parent = things.converge(
        namespace,
        objects=objects,
        reads=[get(config_map("input"))],
        status={"n": 1},
        patch={"metadata": {"labels": {"seen": "yes"}}},
    )
    wait_value(api, things.reconciler, "status", "parents", "ready", equals=1)
    return things, things.look(parent)


def test_nothing_is_written_when_idle_or_on_resync(converged, cluster, api):
    things, parent = converged
    api.patch(things.reconciler, {"spec": {"resync": "1s"}})
    api.wait_condition(things.reconciler)
    things.look(parent)
    logged, audited = things.host.mark(), cluster.audit.mark()
    eventually(lambda: things.calls(parent, logged) >= 3, "three resyncs")
    assert cluster.audit.writes(audited) == []
    assert cluster.audit.writes(audited, dry_run=True) == []


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_nothing_is_written_on_a_restart(converged, cluster, ending):
    things, parent = converged
    since = cluster.audit.mark()
    getattr(things.host, ending)()
    things.host.start()
    things.host.wait_log("reconciled", parent=log_name(parent))
    things.look(parent)
    assert things.host.stop() == 0
    assert cluster.audit.writes(since) == []


def test_only_what_drifted_during_the_downtime_is_written(
    converged, cluster, api, namespace, elsewhere
):
    things, parent = converged
    things.host.kill()
    settings, far = config_map("settings", namespace), config_map("far", elsewhere)
    token, app = manifest("v1", "Secret", "token", namespace), deployment("app", namespace)
    wanted = api.refresh(token)["data"]
    api.patch(settings, {"data": {"n": "edited"}})
    api.patch(token, {"stringData": {"key": "edited"}})
    api.patch(app, {"spec": {"replicas": 0}}, "scale")
    api.delete(far)

    since = cluster.audit.mark()
    things.host.start()
    wait_data(api, settings, n="1")
    wait_data(api, far, n="1")
    wait_data(api, token, **wanted)
    wait_value(api, app, "spec", "replicas", equals=1)
    things.look(parent)
    written = [each.name for each in cluster.audit.writes(since) if not each.subresource]
    assert sorted(written) == ["app", "far", "settings", "token"]


def test_a_new_hello_costs_three_writes_and_a_change_of_status_one(testbed):
    # With no controllers, the Deployment's status changes only when the test says so.
    cluster = testbed.remote
    api, namespace = cluster.api, cluster.namespace()
    permissions = {"manage": [rule("apps", "deployments"), rule("", "services")]}
    source = plugin("hello")
    with Scripted(testbed, None, "Hello", None, source, cluster, permissions=permissions) as hellos:
        host = hellos.serve().host
        since = cluster.audit.mark()
        hello = api.create(manifest(hellos.api_version, "Hello", "a", namespace, spec={"size": 1}))
        api.wait_condition(hello, "False", "Progressing")
        eventually(lambda: len(host.logs("reconciled")) >= 2, "the pass that follows a write")
        assert summary(cluster.audit.writes(since)) == ["deployments", "services", "status"]

        counts = dict.fromkeys(
            ["replicas", "updatedReplicas", "readyReplicas", "availableReplicas"], 1
        )
        api.patch(
            deployment("a", namespace), {"status": {"observedGeneration": 1, **counts}}, "status"
        )
        api.wait_condition(hello)
        assert host.stop() == 0
        assert summary(cluster.audit.writes(since)) == [
            "deployments",
            "services",
            "status",
            "status",
        ]
        assert cluster.audit.writes(since, dry_run=True) == []


def test_every_write_is_logged_with_its_parent_trigger_digest_and_paths(
    things, cluster, api, namespace, elsewhere
):
    logged, audited = things.host.mark(), cluster.audit.mark()
    settings = config_map("settings", namespace, same="1", changed="1")
    parent = things.converge(namespace, objects=[settings, config_map("far", elsewhere)])
    things.play(parent, objects=[config_map("settings", same="1", changed="private-value")])
    api.wait_condition(parent)
    things.look(parent)
    api.patch(settings, {"data": {"same": "edited"}})
    wait_data(api, settings, same="1", changed="private-value")
    things.look(parent)
    assert names(api, elsewhere) == set()

    lines = things.host.logs("write", logged)
    assert len(lines) == len([each for each in cluster.audit.writes(audited) if each.code < 300])
    digest = things.host.logs("reconciler ready")[0]["digest"]
    for line in lines:
        assert (line["parent"], line["digest"]) == (log_name(parent), digest)
        assert (line["reconciler"], bool(line["trigger"])) == (things.name, True)
    assert [line["verb"] for line in lines if line["object"] == f"ConfigMap {elsewhere}/far"] == [
        "create",
        "delete",
    ]
    edit, repair = things.host.logs("write", logged, verb="update")
    assert ("/data/changed" in edit["paths"], "/data/same" in edit["paths"]) == (True, False)
    assert ("/data/changed" in repair["paths"], "/data/same" in repair["paths"]) == (False, True)
    assert edit["trigger"] != repair["trigger"]
    assert "private-value" not in things.host.output()

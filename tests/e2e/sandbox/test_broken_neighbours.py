"""Reconcilers that cannot start say why, and hold up no other."""

from engine.manifests import crd
from engine.observing import wait_data
from testbed import plugin, rule
from testbed.scripted import Scripted, config_map


def test_a_healthy_reconciler_runs_beside_a_missing_artifact_and_a_forbidden_watch(
    testbed, cluster, api, registry, name, group, namespace
):
    source = registry.push(plugin("scripted"))
    missing = Scripted(testbed, group, "Missing", f"{name}-a", source.replace(":1.0.0", ":absent"))
    barred = Scripted(testbed, group, "Barred", f"{name}-b", source, config={"crd": False})
    healthy = Scripted(testbed, group, "Healthy", f"{name}-c", source)
    api.create(crd(group, "Barred"))
    account = cluster.account(namespace)
    allowed = [
        rule("wasmop.dev", "*"),
        rule("apiextensions.k8s.io", "*"),
        rule("events.k8s.io", "events"),
        rule("", "configmaps", "events"),
        rule(group, "healthys", "healthys/status", "missings"),
    ]
    cluster.grant(account, [{**each, "verbs": ["*"]} for each in allowed])
    testbed.host(access=account)
    for each in (missing, barred, healthy):
        api.apply(each.reconciler)

    assert (
        ":absent" in api.wait_condition(missing.reconciler, "False", "PluginUnavailable")["message"]
    )
    message = api.wait_condition(barred.reconciler, "False", "WatchFailed")["message"]
    assert "barreds" in message
    assert "forbidden" in message.lower()
    parent = healthy.converge(namespace, objects=[config_map("settings", n="1")])
    healthy.play(parent, objects=[config_map("settings", n="2")])
    wait_data(api, config_map("settings", namespace), n="2")
    api.patch(healthy.reconciler, {"spec": {"mode": "suspended"}})
    api.wait_condition(healthy.reconciler, reason="Suspended")

    cluster.grant(account, [rule(group, "barreds", "barreds/status", verbs=["*"])])
    barred.converge(namespace)
    registry.push(plugin("scripted"), missing.spec["plugin"]["source"].split("/", 3)[3])
    api.wait_condition(missing.reconciler)

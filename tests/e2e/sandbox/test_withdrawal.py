"""A withdrawn grant or a suspension takes effect whatever else is wrong with the Reconciler."""

import pytest

from engine.observing import names
from testbed.scripted import Scripted, config_map


@pytest.mark.parametrize(
    "withdrawal", [{"permissions": {}}, {"mode": "suspended"}], ids=["grant", "mode"]
)
@pytest.mark.parametrize("trouble", ["typo", "failing load"])
def test_a_withdrawal_does_not_wait_for_the_plugin_to_load(
    testbed, api, namespace, elsewhere, group, service, trouble, withdrawal
):
    things, sentinels = Scripted(testbed, group), Scripted(testbed, group, "Sentinel")
    host = things.serve(sentinels).host
    if trouble == "typo":
        things.spec["limits"] = {"memory": "a lot"}
    else:
        # The first pull fails, and the edit lands while the next one hangs.
        service.missing = True
        things.spec["plugin"]["source"] = f"oci://127.0.0.1:{service.port}/plugin:1"
        host.configure(things.reconciler, sentinels.reconciler)
        host.wait_log("reconciler not ready", reason="PluginUnavailable")
        service.missing = False
        service.wait_held()

    since = host.mark()
    things.spec |= withdrawal
    sentinels.spec["config"] = {"edited": True}
    host.configure(things.reconciler, sentinels.reconciler)
    host.wait_ready(sentinels.name, since=since)
    sentinels.look(sentinels.converge(elsewhere, "before"))

    parent = things.create(namespace, objects=[config_map("settings")])
    if "permissions" in withdrawal and trouble != "typo":
        api.wait_condition(parent, "False", "Forbidden")
    sentinels.look(sentinels.converge(elsewhere, "after", objects=[config_map("settings")]))
    assert names(api, namespace) == set()

"""Watches that lag, stall or expire."""

import json
import math

import pytest

from engine.manifests import ABSENT, get, listing, secret
from engine.observing import names, wait_data
from testbed import eventually, rule
from testbed.scripted import CONFIG_MAPS, Scripted, child, config_map, log_name


def test_calls_see_the_last_passes_writes_while_watch_events_are_late(
    testbed, cluster, api, namespace, group
):
    proxy = testbed.proxy()
    things = Scripted(testbed, group).serve(access=proxy.access)
    things.converge(namespace, "starts-the-watches", objects=[config_map("other")])
    proxy.delay_watches(math.inf, "configmaps")
    proxy.delay_watches(2, "things")
    since = cluster.audit.mark()
    objects = [config_map("applied"), child(config_map("once", value="$RANDOM"), "create")]
    parent = things.create(namespace, objects=objects, status={"n": 1}, echo=True, requeueMillis=50)
    eventually(lambda: things.calls(parent), "the first call")
    proxy.delay_watches(math.inf, "things")
    eventually(lambda: things.calls(parent) > 5, "more calls")
    proxy.restore()
    things.look(parent)

    messages = [line["message"] for line in things.host.logs(parent=log_name(parent))]
    prefix = "scripted echo "
    first, *later = [json.loads(m.removeprefix(prefix)) for m in messages if m.startswith(prefix)]
    assert (first["children"], first["effects"]) == ([], None)
    assert later[0]["effects"] == ["applied", "applied"]
    for given in later:
        assert sorted(given["children"]) == ["applied", "once"]
        assert given["status"]["n"] == 1
    writes = cluster.audit.writes(since, namespace=namespace, resource="configmaps")
    assert sorted(each.name for each in writes) == ["applied", "once"]
    assert len(cluster.audit.writes(since, namespace=namespace, subresource="status")) == 1


@pytest.mark.parametrize("fault", ["stalled", "expired"])
def test_the_host_catches_up_after_its_watches_fail(testbed, api, namespace, group, fault):
    proxy = testbed.proxy()
    permissions = {"manage": [CONFIG_MAPS], "read": [rule("", "secrets")]}
    things = Scripted(testbed, group, permissions=permissions)
    things.serve(access=proxy.access, flags=["--watch-timeout", "3s"] if fault == "stalled" else [])
    token = api.create(secret("token", namespace, key="value"))
    edited, lost, drifted = (
        things.converge(namespace, name, objects=[config_map(name, n="1")])
        for name in ("edited", "lost", "drifted")
    )
    reader = things.converge(namespace, "reader", reads=[get(token)])
    for resource in ("things", "configmaps", "secrets"):
        eventually(lambda resource=resource: proxy.watches(resource), f"a watch on {resource}")

    if fault == "stalled":
        proxy.stall_watches()
    else:
        proxy.delay_watches(math.inf)
    things.play(edited, objects=[config_map("edited", n="2")])
    api.delete(config_map("lost", namespace))
    api.patch(config_map("drifted", namespace), {"data": {"n": "edited"}})
    api.delete(token)
    if fault == "expired":
        proxy.expire_watches()
        proxy.restore()

    for parent, value in ((edited, "2"), (lost, "1"), (drifted, "1")):
        wait_data(api, config_map(parent["metadata"]["name"], namespace), n=value)
    api.wait(reader, lambda live: live["status"]["reads"] == [ABSENT])
    assert names(api, namespace) == {"edited", "lost", "drifted"}


def test_a_reader_that_shares_the_parents_watch_learns_of_the_hosts_own_writes(
    testbed, api, namespace, group
):
    proxy = testbed.proxy()
    things = Scripted(testbed, group, namespaces=[namespace])
    readers = Scripted(testbed, group, "Reader", permissions={"read": [rule(group, "things")]})
    things.serve(readers, access=proxy.access)
    settings = config_map("settings", namespace, n="1")
    things.look(things.converge(namespace, reads=[get(settings)]))
    reads = [listing("Thing", apiVersion=things.api_version)]
    reader = readers.look(readers.converge(namespace, "reader", reads=reads))

    # The Thing's new status reaches the cache by the write's answer, ahead of its event.
    proxy.delay_watches(1, "things")
    since = things.host.mark()
    api.create(settings)
    eventually(lambda: readers.calls(reader, since), "a call for the new status")

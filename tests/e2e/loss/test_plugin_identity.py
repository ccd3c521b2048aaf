"""Which plugin runs: never one for another kind, and never a digest that nobody asked for."""

import pytest

from engine.manifests import OPEN, crd, version
from engine.observing import names, revision, wait_value
from testbed import eventually, manifest, plugin, reconciler, rule
from testbed.fleet import Fleet
from testbed.scripted import Scripted


@pytest.fixture
def fleet(testbed, group, name, namespace):
    return Fleet(testbed, group, name, namespace)


@pytest.mark.parametrize("host_is", ["up", "down"])
def test_a_plugin_for_another_kind_is_refused_and_the_last_good_one_goes_on(
    testbed, api, group, name, namespace, host_is
):
    grants = {"manage": [rule("apps", "deployments"), rule("", "services")]}
    mapping = reconciler(name, f"{group}/v1", "Hello", plugin("hello"), permissions=grants)
    host = testbed.host(mapping)

    def converge(name):
        hello = manifest(f"{group}/v1", "Hello", name, namespace, spec={"size": 1})
        api.wait_condition(api.create(hello))

    converge("a")
    before = revision(api, crd(group, "Hello"))
    if host_is == "down":
        host.stop()
    since = host.mark() if host_is == "up" else 0
    mapping["spec"]["plugin"]["source"] = str(plugin("memcached"))
    host.configure(mapping)
    if host_is == "down":
        host.start(wait=False)
    refusal = host.wait_log("reconciler not ready", since, timeout=60)
    assert refusal["reason"] == "PluginInvalid"
    assert all(word in refusal["cause"] for word in ("Memcached", "Hello", "spec.for", "last good"))
    converge("b")
    assert names(api, namespace, "Service") == {"a", "b"}
    assert revision(api, crd(group, "Hello")) == before


def test_going_back_to_a_plugin_with_a_narrower_crd_runs_it_and_keeps_the_wider_crd(
    testbed, api, group, namespace
):
    def release(number, **fields):
        spec = {"type": "object", "properties": fields}
        crds = [crd(group, "Thing", version("v1", spec))]
        return {"crds": crds, "script": {"status": {"release": number}}}

    second = release(2, size=OPEN, colour={"type": "string"})
    things = Scripted(testbed, group, config=second).serve()
    parent = manifest(things.api_version, things.kind, "a", namespace, spec={"colour": "red"})
    wait_value(api, api.create(parent), "status", "release", equals=2)

    since = things.host.mark()
    things.spec["config"] = release(1, size=OPEN)
    things.host.configure(things.reconciler)
    things.host.wait_log("reconciler ready", since, timeout=30)
    assert wait_value(api, parent, "status", "release", equals=1)["spec"] == {"colour": "red"}


def test_a_tag_that_is_pushed_again_changes_nothing_until_the_spec_asks(fleet):
    host = fleet.replica()
    fleet.apply()
    first = fleet.wait("Serving")["digest"]
    fleet.publish(2, fleet.tag)
    host.stop()
    # Neither a new standby, nor a shard that has never seen the old digest, takes the new one.
    for shard in fleet.shards(2):
        assert shard.wait_log("reconciler ready", timeout=300)["digest"] == first
        assert {line["digest"] for line in shard.logs("prepared")} <= {first}

    fleet.apply(plugin={**fleet.things.spec["plugin"], "poll": "1h"})
    eventually(lambda: fleet.status()["digest"] != first, "the new digest")


def test_a_tool_keeps_its_digest_through_a_restart(testbed, registry, group, name, namespace):
    tag = f"{name}/tool:latest"
    tools = {"text": {"source": registry.push(plugin("gotemplate"), tag)}}
    things = Scripted(testbed, group, name=name, tools=tools).serve()
    arguments = {"jobs": [{"template": "fine", "parameters": [{}]}]}
    run = {"tool": {"name": "text", "arguments": arguments}}
    assert things.read(namespace, run) == [{"ok": '[["fine"]]'}]

    # Whatever is under the tag now is no tool at all.
    registry.push(plugin("scripted"), tag)
    things.host.restart()
    assert things.read(namespace, run) == [{"ok": '[["fine"]]'}]

"""A change of plugin is no licence to delete."""

import pytest

from engine.manifests import deployment, pod_spec, secret
from engine.observing import intact, uid
from loss.holding import run_remedy, wait_held
from testbed import condition, eventually, manifest, plugin, rule
from testbed.fleet import Fleet, version
from testbed.scripted import child, config_map, script

PARENTS = 20


@pytest.mark.parametrize("change", ["digest", "config"])
def test_deletions_that_only_a_new_plugin_causes_wait_for_approval(
    testbed, cluster, api, group, name, namespace, change
):
    fleet = Fleet(testbed, group, name, namespace, config=version("2", "main", "extra"))
    host = fleet.replica()
    fleet.apply()
    fleet.wait("Serving")
    fleet.populate(PARENTS)
    ours = [config_map("kept", mark="x"), config_map("edited", namespace, mark="x")]
    own = fleet.things.converge(namespace, "own", objects=ours)

    new = {"plugin": {"source": fleet.publish(1)}} if change == "digest" else {}
    fleet.apply(config=version("1", "main"), **new)
    eventually(lambda: len(fleet.marked("1")) == PARENTS, "the updates")
    assert "p0-extra" in wait_held(api, fleet.parent("p0"), "PluginChanged")
    host.restart()

    def awaited():
        ready = condition(api.refresh(fleet.reconciler))
        return f"delete {PARENTS} children" in ready["message"] and ready

    ready = eventually(awaited, "the request for approval")
    assert ready["reason"] == "AwaitingApproval"
    # Neither a user's edit nor a parent's deletion waits with them.
    fleet.things.host = host
    fleet.things.look(own)
    fleet.things.play(own, objects=ours[:1])
    api.wait_gone(ours[1])
    assert len(fleet.marks("extra")) == PARENTS

    run_remedy(cluster, ready["message"])
    eventually(lambda: not fleet.marks("extra"), "the prunes")
    fleet.wait("Serving")

    # That approval does not cover the next change.
    api.patch(fleet.reconciler, {"spec": {"config": version("1", "other")}})
    fleet.wait("AwaitingApproval")
    assert len(fleet.marks("main")) == PARENTS


def test_an_edit_prunes_at_once_although_the_plugin_changed_with_it(
    testbed, api, group, name, namespace
):
    extra, edited = config_map("extra", namespace), config_map("edited", namespace)
    fleet = Fleet(testbed, group, name, namespace, config={"also": [child(extra)]})
    fleet.replica()
    fleet.apply()
    parent = fleet.things.converge(namespace, objects=[config_map("main"), edited])
    api.patch(parent, {"metadata": {"annotations": {"wasmop.dev/paused": "true"}}})
    api.wait_condition(parent, "False", "Paused")
    fleet.things.play(parent, objects=[config_map("main")])
    fleet.apply(config={"also": []})
    fleet.wait("Serving")

    api.patch(parent, {"metadata": {"annotations": None}})
    api.wait_gone(edited)
    assert "edited" not in wait_held(api, parent, "PluginChanged")
    assert intact(api, extra)


def test_a_new_plugin_does_not_delete_a_stranger_either(testbed, api, group, name, namespace):
    stranger = api.create(config_map("stranger", namespace))
    fleet = Fleet(testbed, group, name, namespace)
    fleet.things.host = fleet.replica()
    fleet.apply()
    fleet.populate(1)
    fleet.apply(
        config=version("2") | {"also": [child(config_map("stranger"), "delete", adopt=True)]}
    )
    wait_held(api, fleet.parent("p0"), "PluginChanged")
    fleet.things.look(fleet.parent("p0"))
    assert intact(api, stranger)


def test_an_edit_made_while_the_host_was_down_prunes_at_once(testbed, api, group, name, namespace):
    fleet = Fleet(testbed, group, name, namespace)
    host = fleet.replica()
    fleet.apply()
    dropped = config_map("dropped", namespace)
    parent = fleet.things.converge(namespace, objects=[dropped])
    fleet.apply(plugin={"source": fleet.publish(2)})
    digest = eventually(lambda: fleet.wait("Serving")["digest"])
    eventually(
        lambda: fleet.status()["accepted"]["digest"] == digest, "the new plugin's acceptance"
    )
    eventually(lambda: fleet.status()["accepted"]["revision"])
    host.stop()
    fleet.things.play(parent)
    host.start()
    api.wait_gone(dropped)


def pods(image):
    pod = manifest("v1", "Pod", "$NAME", spec=pod_spec(image))
    replaced = {**child(pod), "deleteIfDiffers": "/spec/containers/0/image"}
    return {"script": script([replaced])}


def test_a_rollout_takes_deletions_through_its_steps_and_judges_what_follows(
    testbed, cluster, api, group, name, namespace
):
    rollout = {"steps": [25, 50], "pause": "1s", "onFailure": "rollback"}
    grants = {"manage": [rule("", "pods")]}
    fleet = Fleet(testbed, group, name, namespace, config=pods("app:1"), permissions=grants)
    fleet.replica()
    fleet.apply(rollout=rollout)
    parents = [api.create(fleet.parent(f"p{n}")) for n in range(4)]
    for parent in parents:
        api.wait_condition(parent)
    before = {each["metadata"]["uid"] for each in api.list("v1", "Pod", namespace)}

    fleet.apply(plugin={"source": fleet.publish(2)}, config=pods("app:fail"))
    waiting = fleet.wait("AwaitingApproval")["rollout"]
    assert all(intact(api, each) for each in api.list("v1", "Pod", namespace))
    fleet.apply(rollout={**rollout, "approved": waiting["digest"]})
    ended = eventually(lambda: {fleet.status()["rollout"]["phase"]} & {"Complete", "RolledBack"})
    assert ended == {"RolledBack"}

    def recovered():
        live = api.list("v1", "Pod", namespace)
        return [each["spec"]["containers"][0]["image"] for each in live] == ["app:1"] * 4 and live

    assert len(before & {each["metadata"]["uid"] for each in eventually(recovered)}) == 3


def change_script(fleet, api, before, after):
    """Gives a parent that the first script has served, and that is now under the second."""
    fleet.replica()
    fleet.apply(config={"script": script(before)})
    parent = api.create(fleet.parent("p"))
    api.wait_condition(parent)
    api.wait(fleet.reconciler, lambda live: live["status"]["accepted"]["revision"])
    fleet.apply(config={"script": script(after)})
    return parent


def test_a_new_plugin_does_not_recreate_a_child_in_a_later_wave(
    testbed, api, group, name, namespace
):
    def release(number):
        key = secret("key", namespace, k=f"value-{number}") | {"immutable": True}
        return [deployment("app", namespace, f"app:{number}"), child(key, wave=1, recreate=True)]

    grants = {"manage": [rule("", "secrets"), rule("apps", "deployments")]}
    fleet = Fleet(testbed, group, name, namespace, permissions=grants)
    parent = change_script(fleet, api, release(1), release(2))
    assert f"Secret {namespace}/key" in wait_held(api, parent, "PluginChanged")
    assert api.get("v1", "Secret", "key", namespace)["data"] == secret("", "", k="value-1")["data"]


def test_a_new_plugin_does_not_drop_a_key_of_a_secret(
    testbed, cluster, api, group, name, namespace
):
    both, one = secret("s", namespace, a="1", b="2"), secret("s", namespace, a="1")
    fleet = Fleet(testbed, group, name, namespace, permissions={"manage": [rule("", "secrets")]})
    message = wait_held(api, change_script(fleet, api, [both], [one]), "PluginChanged")
    assert api.refresh(both)["data"] == both["data"]
    run_remedy(cluster, message)
    api.wait(both, lambda live: live["data"] == one["data"])


def test_a_new_plugin_does_not_delete_a_stranger_for_a_parent_with_no_children(
    testbed, api, group, name, namespace
):
    stranger = api.create(config_map("stranger", namespace))
    doom = child(config_map("stranger"), "delete", adopt=True)
    parent = change_script(Fleet(testbed, group, name, namespace), api, [], [doom])
    wait_held(api, parent, "PluginChanged")
    assert uid(api, stranger) == stranger["metadata"]["uid"]


def test_a_polled_tool_that_moves_is_a_change_of_plugin(
    testbed, registry, api, group, name, namespace
):
    tag = f"{name}/tool:latest"
    tools = {"text": {"source": registry.push(plugin("gotemplate"), tag), "poll": "1s"}}
    fleet = Fleet(testbed, group, name, namespace, tools=tools)
    fleet.replica()
    fleet.apply()
    arguments = {"jobs": [{"template": '{{ print "wan" "ted" }}', "parameters": [{}]}]}
    rendered = config_map("rendered", namespace)
    parent = fleet.things.converge(
        namespace,
        reads=[{"tool": {"name": "text", "arguments": arguments}}],
        objects=[config_map("main"), child(rendered) | {"onlyIfRead": "wanted"}],
    )
    registry.push(plugin("kustomize"), tag)
    assert "rendered" in wait_held(api, parent, "PluginChanged")
    assert intact(api, rendered)

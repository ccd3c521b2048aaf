"""Requeues, events, parent patches and failures."""

from engine.manifests import OPEN, crd, fetch, get, version
from engine.observing import names, seconds, wait_event, wait_value
from testbed import condition, eventually, manifest
from testbed.api import NotFoundError
from testbed.scripted import Scripted, config_map, log_name


def test_a_requeue_calls_the_plugin_again_without_a_write(things, cluster, api, namespace):
    parent = things.converge(namespace, objects=[config_map("settings")], requeueMillis=100)
    logged, audited = things.host.mark(), cluster.audit.mark()
    eventually(lambda: things.calls(parent, logged) >= 5, "five more calls")
    assert cluster.audit.writes(audited, namespace=namespace) == []
    things.play(parent)


def test_the_longest_requeue_does_no_harm(things, namespace):
    parent = things.converge(namespace, requeueMillis=2**63 - 1)
    assert condition(things.look(parent))["status"] == "True"


def test_events_with_one_reason_each_keep_their_message(things, api, namespace):
    events = [{"reason": "Scaled", "message": f"to {size}"} for size in (2, 3)]
    parent = things.converge(namespace, events=events)
    eventually(lambda: {each["message"] for each in api.events(parent)} == {"to 2", "to 3"}, "both")


def test_events_are_recorded_once_and_success_alone_has_none(things, api, namespace):
    quiet = things.converge(namespace, "quiet", objects=[config_map("settings")])
    events = [
        {"reason": "Started", "message": "all is well"},
        {"reason": "Short", "message": "of disk", "warning": True},
    ]
    parent = things.converge(namespace, events=events)
    things.look(parent)
    things.play(parent, events=[*events, {"reason": "Last", "message": "of them"}])
    wait_event(api, parent, reason="Last")

    found = [(e["type"], e["reason"], e["message"], e.get("count", 1)) for e in api.events(parent)]
    assert sorted(found) == [
        ("Normal", "Last", "of them", 1),
        ("Normal", "Started", "all is well", 1),
        ("Warning", "Short", "of disk", 1),
    ]
    assert not any(each.get("series") for each in api.events(parent))
    assert api.events(quiet) == []


def test_a_patch_of_the_parent_is_written_once(things, cluster, api, namespace):
    since = cluster.audit.mark()
    patch = {"metadata": {"labels": {"seen": "yes"}}, "spec": {"defaulted": 7}}
    parent = things.create(namespace, patch=patch)
    live = wait_value(api, parent, "spec", "defaulted", equals=7)
    assert live["metadata"]["labels"] == {"seen": "yes"}
    api.wait_condition(parent)
    things.look(parent)
    assert len(cluster.audit.writes(since, namespace=namespace, subresource="")) == 1


def test_a_patch_never_overwrites_an_edit_made_during_the_call(things, api, namespace, service):
    held = [fetch(f"{service.url}/held/a")]
    parent = things.create(namespace, reads=held, patch={"spec": {"choice": "plugin"}})
    service.wait_held()
    api.patch(parent, {"spec": {"choice": "user", "script": {"patch": None}}})
    service.release()
    api.wait_condition(parent)
    assert api.refresh(parent)["spec"]["choice"] == "user"


def test_a_transient_failure_is_reported_and_retried(things, api, namespace):
    failure = {"message": "the backend is busy", "reason": "BackendBusy"}
    parent = things.create(
        namespace,
        fail=failure,
        status={"attempted": True},
        events=[{"reason": "Tried", "message": "once"}],
    )
    assert api.wait_condition(parent, "False", "BackendBusy")["message"] == failure["message"]
    live = api.refresh(parent)
    assert live["status"]["attempted"] is True
    assert not condition(live, "Stalled")
    wait_event(api, parent, type="Warning", **failure)
    wait_event(api, parent, type="Normal", reason="Tried")
    eventually(lambda: things.calls(parent) >= 3, "two retries")

    things.play(parent)
    api.wait_condition(parent)


def test_a_permanent_failure_waits_for_a_change_of_what_it_read(things, api, namespace):
    settings = config_map("settings", namespace, colour="red")
    failure = {"message": "no such colour", "permanent": True}
    parent = things.create(namespace, reads=[get(settings)], fail=failure)
    api.wait_condition(parent, "False", "PluginFailed")
    assert condition(api.refresh(parent), "Stalled")["status"] == "True"
    # This one's retries show that the first one's would have been due.
    clock = things.create(namespace, "clock", fail={"message": "again"})
    eventually(lambda: things.calls(clock) >= 3, "two retries")
    assert things.calls(parent) == 1

    api.create(settings)
    wait_value(api, parent, "status", "reads", equals=[{"ok": {"colour": "red"}}])
    things.play(parent)
    api.wait_condition(parent)
    assert condition(api.refresh(parent), "Stalled").get("status") != "True"


def test_failures_with_ever_new_text_still_back_off(things, api, namespace):
    parent = things.create(namespace, fail={"message": "request $RANDOM failed"})
    eventually(lambda: things.calls(parent) >= 4, "three retries")
    calls = things.host.logs("scripted call", parent=log_name(parent))
    # Due after 2 s. Load can only lengthen the gap.
    assert seconds(calls[3]) - seconds(calls[2]) > 1
    api.delete(parent)


def test_a_very_long_failure_message_is_still_reported(things, api, namespace):
    failure = {"message": "start " + "é" * 100_000, "permanent": True}
    parent = things.create(namespace, fail=failure)
    message = api.wait_condition(parent, "False", "PluginFailed")["message"]
    assert message.startswith("start é")
    assert len(message.encode()) <= 32768
    wait_event(api, parent, type="Warning", reason="PluginFailed")


def test_a_name_that_differs_on_every_call_does_not_fill_the_cluster(things, api, namespace):
    parent = things.create(namespace, objects=[config_map("run-$RANDOM")])
    api.wait(parent, lambda live: "every call" in condition(live).get("message", ""))
    things.look(parent)
    assert len(names(api, namespace)) < 20
    things.play(parent, objects=[config_map("steady")])
    eventually(lambda: names(api, namespace) == {"steady"}, "the prunes")


def test_a_patch_of_a_field_that_the_crd_lacks_is_not_repeated(testbed, cluster, namespace, group):
    strict = crd(group, "Thing", version(spec={"type": "object", "properties": {"script": OPEN}}))
    things = Scripted(testbed, group, config={"crds": [strict]}).serve()
    since = cluster.audit.mark()
    parent = things.create(namespace, patch={"spec": {"misspelt": 1}}, requeueMillis=50)
    eventually(lambda: things.calls(parent) >= 10, "ten calls")
    assert len(cluster.audit.writes(since, subresource="", resource="things")) <= 2
    assert "misspelt" in str(things.host.logs(level="WARN"))


def test_a_parent_that_can_be_read_but_not_written_is_retried_with_backoff(testbed):
    # With no namespace controller, a namespace whose finalizer is forced off leaves its objects.
    cluster = testbed.remote
    api, namespace = cluster.api, cluster.namespace()
    with Scripted(testbed, cluster=cluster) as things:
        things.serve().host.stop()
        parent, home = things.create(namespace), manifest("v1", "Namespace", namespace)
        api.delete(home)
        path = f"{api.path('v1', 'Namespace', namespace)}/finalize"
        api.request("PUT", path, {**api.refresh(home), "spec": {"finalizers": []}})

        def unwritable():
            try:
                return not api.patch(parent, {})
            except NotFoundError:
                return True

        eventually(unwritable, "the namespace to go")
        things.host.start()
        clock = things.create(cluster.namespace(), "clock", fail={"message": "again"})
        eventually(lambda: things.calls(clock) >= 3, "two retries")
        assert things.calls(parent) < 20
        things.host.wait_log("reconcile failed", parent=log_name(parent))

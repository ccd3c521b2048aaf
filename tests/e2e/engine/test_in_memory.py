"""The engine's rules for which a real API server would add nothing."""

import pytest

from engine.manifests import BLOCKER, crd, deployment, job
from engine.stories import Story
from testbed import condition, manifest
from testbed.scripted import child, config_map, script

READY = "True", "Healthy"
BLOCK, UNBLOCK = ({"metadata": {"finalizers": names}} for names in ([BLOCKER], None))


@pytest.fixture
def story(testbed, tmp_path):
    return Story(testbed, tmp_path)


def rolled_out(generation):
    counts = dict.fromkeys(["replicas", "updatedReplicas", "readyReplicas", "availableReplicas"], 1)
    return {"status": {"observedGeneration": generation, **counts}}


def conditions(*triples):
    return {"conditions": [{"type": t, "status": s, "reason": r} for t, s, r in triples]}


def health(state):
    return {each["name"]: each["health"] for each in state["status"]["children"]}


# Waves


def test_a_wave_waits_for_the_health_of_earlier_ones_and_names_what_blocks_it(story):
    server = deployment("server", None)
    objects = [child(config_map("last"), wave=5), server, child(config_map("first"), wave=-1)]
    blocked = story.start(objects=objects)
    assert blocked.ready == ("False", "Progressing")
    assert "server" in condition(blocked)["message"]
    assert blocked["writes"] == [
        "create ConfigMap default/first",
        "create Deployment default/server",
    ]

    done = story.patch(server, rolled_out(1))
    assert (done.ready, done["writes"]) == (READY, ["create ConfigMap default/last"])


def test_a_failed_job_stops_later_waves(story):
    migration = job("migration", None)
    story.start(objects=[migration, child(config_map("after"), wave=1)])
    failed = story.patch(migration, {"status": conditions(("Failed", "True", "Backoff"))})
    assert failed.ready == ("False", "Degraded")
    assert "migration" in condition(failed)["message"]
    assert story.step().names == {"migration"}


def test_a_blocked_wave_holds_back_changes_and_prunes_but_not_repairs(story):
    def objects(version):
        later = [config_map("steady", n="1"), config_map("changed", n=version)]
        return [deployment("server", None, f"app:{version}"), *(child(e, wave=1) for e in later)]

    server, steady, changed = deployment("server", None), *map(config_map, ["steady", "changed"])
    story.start(objects=[*objects("1"), config_map("dropped")])
    assert story.patch(server, rolled_out(1)).ready == READY
    assert story.play(objects=objects("2")).ready == ("False", "Progressing")

    blocked = story.patch(steady, {"data": {"n": "edited"}})
    assert blocked.live(steady)["data"] == blocked.live(changed)["data"] == {"n": "1"}
    assert "dropped" in blocked.names

    done = story.patch(server, rolled_out(2))
    assert done.live(changed)["data"] == {"n": "2"}
    assert "dropped" not in done.names


def test_later_waves_wait_until_a_deleted_child_is_gone(story):
    old = config_map("old")
    story.start(objects=[old])
    story.patch(old, BLOCK)
    waiting = story.play(objects=[child(old, "delete"), child(config_map("new"), wave=1)])
    assert waiting.deleting(old)
    assert waiting.names == {"old"}
    assert story.patch(old, UNBLOCK).names == {"new"}


@pytest.mark.parametrize("ending", ["dropped", "parent deleted"])
def test_an_earlier_wave_stays_until_the_later_one_is_gone(story, ending):
    early, late = config_map("early"), config_map("late")
    story.start(objects=[early, child(late, wave=1)])
    story.patch(late, BLOCK)
    waiting = story.play() if ending == "dropped" else story.delete_parent()
    if ending == "parent deleted":
        assert waiting.ready == ("False", "Deleting")
        assert "late" in condition(waiting)["message"]
    assert (waiting.deleting(early), waiting.deleting(late)) == (False, True)
    assert story.patch(late, UNBLOCK).names == set()


# Health


def test_custom_kinds_have_the_health_that_their_conditions_show(story):
    ready, unready = ("Ready", "True", "Done"), ("Ready", "False", "Working")
    outdated = {"type": "Ready", "status": "True", "observedGeneration": 0}
    cases = {
        "silent": ("", None),
        "ready": ("healthy", conditions(ready)),
        "unready": ("progressing", conditions(unready)),
        "stale": ("progressing", {**conditions(ready), "observedGeneration": 0}),
        "stale-condition": ("progressing", {"conditions": [outdated]}),
        "stalled": ("degraded", conditions(unready, ("Stalled", "True", "Broken"))),
    }
    widgets = [manifest("example.com/v1", "Widget", name, spec={}) for name in cases]
    story.start(given=[crd("example.com", "Widget")], objects=widgets, report=True)
    patches = [{"kind": "Widget", "name": name, "status": cases[name][1]} for name in cases]
    assert health(story.step(patch=patches)) == {name: cases[name][0] for name in cases}


def test_a_child_that_is_being_deleted_is_progressing(story):
    app = deployment("app", None)
    story.start(objects=[app], report=True)
    assert story.patch(app, BLOCK | rolled_out(1)).ready == READY
    going = story.delete(app)
    assert (health(going), going.ready) == ({"app": "progressing"}, ("False", "Progressing"))
    story.patch(app, UNBLOCK)
    assert story.patch(app, rolled_out(1)).ready == READY


def test_the_plugins_verdict_replaces_the_roll_up(story):
    objects = [deployment("server", None)]
    assert story.start(objects=objects, health={"state": "healthy", "message": ""}).ready == READY
    for state in ("Suspended", "Progressing", "Missing", "Degraded", "Unknown"):
        after = story.play(objects=objects, health={"state": state, "message": f"is {state}"})
        assert (after.ready, condition(after)["message"]) == (("False", state), f"is {state}")


# Options of an object


def test_a_dropped_child_can_be_left_and_taken_again(story):
    left = config_map("left", n="1")
    story.start(objects=[child(left, whenDropped="leave"), config_map("pruned")])
    dropped = story.play()
    assert (dropped.names, story.step().names) == ({"left"}, {"left"})
    taken = story.play(objects=[config_map("left", n="2")])
    assert taken.live(left)["data"] == {"n": "2"}
    assert taken["writes"] == ["update ConfigMap default/left"]


def test_live_values_stay_at_the_given_paths(story):
    def settings(version):
        wanted = config_map("settings", tuned="default", version=version)
        return child(wanted, keepLive=["/data/tuned"])

    live = config_map("settings")
    first = story.start(objects=[settings("1")])
    assert first.live(live)["data"] == {"tuned": "default", "version": "1"}
    story.patch(live, {"data": {"tuned": "by hand"}})
    second = story.play(objects=[settings("2")])
    assert second.live(live)["data"] == {"tuned": "by hand", "version": "2"}


def test_a_fingerprint_stands_for_content_that_differs_on_every_call(story):
    random = config_map("random", value="$RANDOM")
    first = story.start(objects=[child(random, fingerprint="one")])
    assert first["writes"] == ["create ConfigMap default/random"]
    assert "writes" not in story.step()
    second = story.play(objects=[child(random, fingerprint="two")])
    assert second.live(random)["data"] != first.live(random)["data"]


# Failures and Events


@pytest.mark.parametrize(
    ("trouble", "reason"),
    [
        ({"misbehave": "trap"}, "PluginCrashed"),
        ({"fail": {"message": "for now"}}, "PluginFailed"),
        ({"fail": {"message": "for good", "permanent": True}}, "PluginFailed"),
    ],
    ids=["trap", "transient", "permanent"],
)
def test_a_failed_call_writes_and_prunes_nothing(story, trouble, reason):
    story.start(objects=[config_map("old")], status={"kept": 1})
    assert story.play(objects=[config_map("new")], **trouble).ready == ("False", reason)
    later = story.step()
    assert (later["status"]["kept"], later.names) == (1, {"old"})


def test_a_trap_is_reported_with_the_plugins_last_words(story):
    crashed = story.start(misbehave="trap")
    assert crashed.ready == ("False", "PluginCrashed")
    assert "the script asked for a trap" in condition(crashed)["message"]


# The parent's status


def test_fields_that_the_plugin_stops_returning_leave_the_status(story):
    story.start(status={"old": 1, "both": {"a": 1}})
    status = story.play(status={"both": {"b": 2}})["status"]
    del status["conditions"]
    assert status == {"both": {"b": 2}, "observedGeneration": 2}


def test_the_plugins_own_conditions_sit_beside_ready_until_it_drops_them(story):
    own = {"type": "Backed", "status": "True", "reason": "Done"}
    first = story.start(status={"conditions": [own]})
    assert (first.ready, condition(first, "Backed")) == (READY, own)
    second = story.play(status={"conditions": []})
    assert (second.ready, condition(second, "Backed")) == (READY, {})


def test_no_status_is_written_where_nobody_is_the_writer(story):
    story.start({"statusWriter": "nobody"}, objects=[config_map("settings")], status={"n": 1})
    later = story.step()
    assert (later.names, "status" in later) == ({"settings"}, False)


# Finalizing

FINALIZES = {"finalizes": True}


def test_finalize_may_run_a_job_and_children_stay_until_it_is_done(story):
    data, backup = config_map("data"), job("backup", None)
    pending = script([backup], done=False, status={"phase": "backing up"})
    first = story.start(FINALIZES, objects=[data], finalize=pending)
    assert "finalize.wasmop.dev/scripted" in first["finalizers"]

    story.delete_parent()
    complete = {"succeeded": 1, **conditions(("Complete", "True", "Done"))}
    waiting = story.patch(backup, {"status": complete})
    assert waiting["status"]["phase"] == "backing up"
    assert not waiting.deleting(data)

    done = story.play(finalize={"done": True})
    assert (done["parentGone"], done.names) == (True, set())


def test_a_failing_finalize_holds_the_parent_and_its_children(story):
    far = config_map("far", "elsewhere")
    story.start(FINALIZES, objects=[far], finalize={"fail": {"message": "cannot let go"}})
    held = story.delete_parent()
    assert held.ready == ("False", "PluginFailed")
    assert "cannot let go" in condition(held)["message"]
    assert not story.step().deleting(far)

    done = story.play()
    assert (done["parentGone"], done.names) == (True, set())


def test_a_plugin_may_name_its_finalizer(story):
    first = story.start({**FINALIZES, "options": {"finalizer": "example.com/original"}})
    assert "example.com/original" in first["finalizers"]
    assert not any(each.startswith("finalize.") for each in first["finalizers"])
    assert story.delete_parent()["parentGone"]


def test_a_plugin_may_finalize_only_the_parents_whose_users_ask(story):
    config = {"options": {"userFinalizers": ["example.com/cascade"]}}
    pending = {"done": False, "status": {"finalizing": True}}
    assert "finalizers" not in story.start(config, finalize=pending)

    story.start(config, {"finalizers": ["example.com/cascade"]}, finalize=pending)
    assert story.delete_parent()["status"]["finalizing"] is True
    assert story.play()["parentGone"]


def test_a_finalizer_goes_when_no_child_needs_it(story):
    first = story.start(objects=[config_map("far", "elsewhere")])
    assert first["finalizers"] == ["cleanup.wasmop.dev/scripted"]
    second = story.play(objects=[config_map("near")])
    assert (second.names, "finalizers" in second) == ({"near"}, False)

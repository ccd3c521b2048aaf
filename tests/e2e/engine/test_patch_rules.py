"""The rules of `patch`, `optional` and `readyWhen`, on the cluster in memory."""

import json

import pytest

from engine.manifests import deployment, secret
from engine.stories import Story
from testbed import condition, manifest, plugin
from testbed.scripted import child, config_map, script

READY = "True", "Healthy"
THEIRS = config_map("theirs", own="1", shared="1", taken="1")


@pytest.fixture
def story(testbed, tmp_path):
    return Story(testbed, tmp_path)


def patch(subject, **options):
    return child(subject, patch=True, **options)


def fields_of(subject, **fields):
    return manifest(subject["apiVersion"], subject["kind"], subject["metadata"]["name"], **fields)


def message(state):
    return condition(state)["message"]


def test_withdrawing_gives_back_the_object_as_it_was(story):
    patched = story.start(
        given=[THEIRS], objects=[patch(config_map("theirs", shared="1", taken="2", new="2"))]
    )
    assert patched.ready == READY
    assert patched.live(THEIRS)["data"] == {"own": "1", "shared": "1", "taken": "2", "new": "2"}

    fewer = story.play(objects=[patch(config_map("theirs", shared="3", new="3"))])
    assert fewer.live(THEIRS)["data"] == {"own": "1", "shared": "3", "taken": "1", "new": "3"}
    assert "writes" not in story.step()

    gone = story.delete_parent()
    assert gone["parentGone"]
    assert gone.live(THEIRS)["data"] == THEIRS["data"]


def test_render_tells_a_patch_from_a_whole_object(testbed):
    objects = [patch(config_map("theirs", new="2")), config_map("ours")]
    parent = manifest("example.com/v1", "Scripted", "a", spec={"script": script(objects)})
    flags = ["-f", "-", "--plugin", plugin("scripted")]
    said = testbed.wasmop("render", *flags, stdin=json.dumps(parent)).stderr
    assert "theirs is a patch" in said and "ours is" not in said


def test_a_missing_target_is_awaited_and_never_created(story):
    waiting = story.start(objects=[patch(config_map("theirs", new="2"))])
    assert (waiting.names, waiting.ready) == (set(), ("False", "Progressing"))
    assert "ConfigMap default/theirs does not exist" in message(waiting)
    assert story.step(apply=[THEIRS]).live(THEIRS)["data"]["new"] == "2"
    assert story.delete(THEIRS).names == set()


def test_drift_is_repaired_and_does_not_outlive_the_patch(story):
    story.start(given=[THEIRS], objects=[patch(config_map("theirs", new="2"))])
    assert story.patch(THEIRS, {"data": {"new": "edited"}}).live(THEIRS)["data"]["new"] == "2"
    dropped = story.play(objects=[])
    assert dropped.live(THEIRS)["data"] == THEIRS["data"]
    assert "finalizers" not in dropped


def test_a_shorter_atomic_list_is_a_change(story):
    def arguments(*args):
        containers = [{"name": "main", "args": list(args)}]
        return [patch(fields_of(web, spec={"template": {"spec": {"containers": containers}}}))]

    def container(state):
        return state.live(web)["spec"]["template"]["spec"]["containers"][0]

    web = deployment("web", None)
    story.start(given=[web], objects=arguments("a", "b"))
    assert container(story.play(objects=arguments("a")))["args"] == ["a"]
    assert container(story.play(objects=[])) == {"name": "main", "image": "app:1"}


def test_fields_that_are_to_be_left_stay(story):
    ours = patch(config_map("theirs", taken="2", new="2"), whenDropped="leave")
    story.start(given=[THEIRS], objects=[ours])
    left = story.play(objects=[])
    assert left.live(THEIRS)["data"] == THEIRS["data"] | ours["manifest"]["data"]
    assert "finalizers" not in left


def test_a_secrets_key_is_not_overwritten(story):
    theirs = secret("theirs", None, password="hunter2")
    refused = story.start(given=[theirs], objects=[patch(secret("theirs", None, password="ours"))])
    assert refused.ready == ("False", "Refused")
    assert "data.password" in message(refused)
    assert "writes" not in refused


def test_one_object_is_patched_through_status_and_scale_too(story):
    web = deployment("web", None, replicas=2)
    gate = {"type": "Gate", "status": "True"}
    objects = [
        patch(fields_of(web, metadata={"labels": {"a": "b"}})),
        patch(fields_of(web, status={"conditions": [gate]}), subresource="status"),
        patch(fields_of(web, spec={"replicas": 5}), subresource="scale"),
    ]
    live = story.start(given=[web], objects=objects).live(web)
    assert (live["spec"]["replicas"], live["status"]) == (5, {"conditions": [gate]})
    live = story.play(objects=[]).live(web)
    assert live["spec"]["replicas"] == 5
    assert not live["metadata"].get("labels")
    assert not live.get("status", {}).get("conditions")


def test_a_plugin_patches_its_own_parent_with_no_finalizer(story):
    own = manifest("example.com/v1", "Thing", "a", metadata={"labels": {"a": "b"}})
    patched = story.start(objects=[patch(own)])
    assert patched["parentPatch"] == {"metadata": {"labels": {"a": "b"}}}
    assert "finalizers" not in patched
    assert story.play(objects=[])["parentPatch"] == {"metadata": {"labels": None}}


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        (child(THEIRS, "delete", patch=True), "deletes nothing"),
        (patch(THEIRS, adopt=True), "options.adopt"),
        (child(THEIRS, subresource="status"), "needs options.patch"),
        (patch(deployment("web", None), subresource="scale"), "only spec.replicas"),
        (patch(deployment("web", None) | {"status": {"replicas": 1}}), "subresource: status"),
        (patch(fields_of(THEIRS, metadata={"ownerReferences": [{"uid": "1"}]})), "ownerReferences"),
        (child(THEIRS, readyWhen="self.status ==="), "options.readyWhen: it is not valid CEL"),
    ],
)
def test_a_result_that_misuses_an_option_is_refused_whole(story, entry, words):
    refused = story.start(objects=[config_map("first"), entry])
    assert (refused.ready, refused.names) == (("False", "InvalidResult"), set())
    assert words in message(refused)


def test_a_refusal_holds_pruning_and_says_of_what_unless_it_is_optional(story):
    story.start(given=[THEIRS], objects=[config_map("revoked"), config_map("doomed")])
    held = story.play(objects=[config_map("theirs"), child(config_map("doomed"), "delete")])
    assert held.names == {"revoked"}
    assert "`patch`" in message(held)
    assert (
        "waits for ConfigMap default/theirs, so not deleting ConfigMap default/revoked"
        in message(held)
    )

    later = child(config_map("later"), wave=1)
    missing = patch(config_map("missing", a="b"), optional=True)
    pruned = story.play(objects=[child(config_map("theirs"), optional=True), missing, later])
    assert pruned.names == {"later"}
    assert pruned.ready == ("False", "Refused")
    assert "default/theirs already exists" in message(pruned)


def test_a_wave_waits_for_an_optional_object_that_was_not_refused(story):
    objects = [child(deployment("web", None), optional=True), child(config_map("later"), wave=1)]
    assert story.start(objects=objects).names == {"web"}


@pytest.mark.parametrize("is_patched", [False, True])
def test_a_wave_waits_until_an_expression_holds(story, is_patched):
    database = manifest("db.example.com/v1", "Database", "db", spec={"size": 1})
    first = child(database, patch=is_patched, readyWhen="self.status.phase == 'Up'")
    objects = [first, child(config_map("later"), wave=1)]
    waiting = story.start(given=[database] * is_patched, objects=objects, report=True)
    assert waiting.names == {"db"}
    assert "self.status.phase == 'Up'" in message(waiting)
    assert story.patch(database, {"status": {"phase": "Down"}}).names == {"db"}
    up = story.patch(database, {"status": {"phase": "Up"}})
    assert (up.names, up.ready) == ({"db", "later"}, READY)

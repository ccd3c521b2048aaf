"""What the host does with an object in each mode."""

import pytest

from engine.manifests import deployment, encoded, secret
from engine.observing import intact, marks, names, revision, uid, wait_data, wait_value
from testbed import condition, manifest
from testbed.scripted import child, config_map


def test_an_applied_object_is_created_updated_and_pruned(things, api, namespace):
    kept, dropped = config_map("kept", namespace, old="1"), config_map("dropped")
    parent = things.converge(namespace, objects=[kept, dropped])
    assert names(api, namespace) == {"kept", "dropped"}
    metadata = api.refresh(kept)["metadata"]
    assert [owner["uid"] for owner in metadata["ownerReferences"]] == [parent["metadata"]["uid"]]
    managers = [(each["manager"], each["operation"]) for each in metadata["managedFields"]]
    assert managers == [(f"wasmop/{things.name}", "Apply")]
    assert "finalizers" not in parent["metadata"]

    things.play(parent, objects=[config_map("kept", new="2")])
    assert wait_data(api, kept, new="2")["metadata"]["uid"] == metadata["uid"]
    api.wait_gone(config_map("dropped", namespace))

    api.delete(parent)
    api.wait_gone(kept)


def test_a_child_with_no_generation_is_restored_after_each_edit(things, api, namespace):
    settings = config_map("settings", namespace, colour="red")
    things.converge(namespace, objects=[settings])
    for edit in ({"colour": "blue"}, {"colour": "blue"}, {"colour": None}):
        api.patch(settings, {"data": edit})
        wait_data(api, settings, colour="red")


def test_a_deleted_child_is_made_again(things, api, namespace):
    settings = config_map("settings", namespace, colour="red")
    things.converge(namespace, objects=[settings])
    api.delete(settings)
    wait_data(api, settings, colour="red")


def test_a_child_that_loses_its_labels_gets_them_back(things, api, namespace):
    settings = config_map("settings", namespace, colour="red")
    things.converge(namespace, objects=[settings])
    before = api.refresh(settings)
    api.patch(settings, {"metadata": {"labels": None}})
    after = api.wait(settings, lambda live: marks(live)["labels"] == marks(before)["labels"])
    assert after["metadata"]["uid"] == before["metadata"]["uid"]


def test_what_others_add_to_a_child_is_no_drift(things, api, namespace):
    settings = config_map("settings", namespace, colour="red")
    parent = things.converge(namespace, objects=[settings])
    added = api.patch(settings, {"metadata": {"labels": {"team": "a"}}, "data": {"size": "9"}})
    things.look(parent)
    assert revision(api, settings) == added["metadata"]["resourceVersion"]

    things.play(parent, objects=[config_map("settings", colour="blue")])
    wait_data(api, settings, colour="blue", size="9")


def test_edits_of_a_secret_that_leave_its_managers_alone_are_repaired(things, api, namespace):
    token = manifest("v1", "Secret", "token", namespace, stringData={"key": "wanted"})
    things.converge(namespace, objects=[token])
    for edit in ({"data": {"key": encoded("edited")}}, {"stringData": {"key": "edited"}}):
        api.patch(token, edit)
        wait_data(api, token, key=encoded("wanted"))


def test_reordered_variables_are_put_back(things, api, namespace):
    env = [{"name": "A", "value": "1"}, {"name": "B", "value": "$(A)"}]
    app = deployment("app", namespace, replicas=0)
    app["spec"]["template"]["spec"]["containers"][0]["env"] = env
    things.converge(namespace, objects=[app])
    path = ("spec", "template", "spec", "containers", 0, "env")
    pointer = "/" + "/".join(map(str, path))
    api.patch(app, [{"op": "replace", "path": pointer, "value": env[::-1]}])
    wait_value(api, app, *path, equals=env)


def test_a_created_object_is_never_updated(things, api, namespace):
    password = config_map("password", namespace, value="$RANDOM")
    parent = things.converge(namespace, objects=[child(password, "create")])
    first = revision(api, password)
    things.look(parent)
    assert revision(api, password) == first

    api.patch(password, {"data": {"value": "by hand"}})
    assert condition(things.look(parent))["status"] == "True"
    assert api.refresh(password)["data"] == {"value": "by hand"}


def test_a_lost_created_object_is_reported_and_remade_only_on_request(things, api, namespace):
    password = config_map("password", namespace, value="$RANDOM")
    parent = things.converge(namespace, objects=[child(password, "create")])
    api.delete(password)
    message = api.wait_condition(parent, "False", "Refused")["message"]
    annotation = f"created.wasmop.dev/{things.name}"
    assert "password" in message
    assert annotation in message
    things.look(parent)
    assert not intact(api, password)

    api.patch(parent, {"metadata": {"annotations": {annotation: None}}})
    api.wait_condition(parent)
    assert intact(api, password)


def test_a_kept_child_is_neither_written_nor_pruned_nor_made(things, api, namespace):
    settings = config_map("settings", namespace, colour="red")
    parent = things.converge(namespace, objects=[settings])
    kept = [child(config_map(name, colour="green"), "keep") for name in ("settings", "absent")]
    things.play(parent, objects=kept)
    things.look(parent)
    api.patch(settings, {"data": {"colour": "blue"}})
    things.look(parent)
    assert api.refresh(settings)["data"] == {"colour": "blue"}
    assert names(api, namespace) == {"settings"}

    things.play(parent)
    api.wait_gone(settings)


def test_delete_removes_one_child_when_nothing_is_pruned(things, api, namespace):
    doomed = config_map("doomed", namespace)
    parent = things.converge(namespace, objects=[doomed, config_map("unlisted")])
    things.play(parent, objects=[child(doomed, "delete")], prune=False)
    api.wait_gone(doomed)
    assert condition(things.look(parent))["status"] == "True"
    assert names(api, namespace) == {"unlisted"}


def test_a_released_child_keeps_its_content_and_outlives_the_parent(things, api, namespace):
    freed, owned = config_map("freed", namespace, colour="red"), config_map("owned", namespace)
    parent = things.converge(namespace, objects=[freed, owned])
    before = uid(api, freed)
    things.play(parent, objects=[child(config_map("freed"), "release"), owned])
    live = api.wait(freed, lambda live: not live["metadata"].get("ownerReferences"))
    assert marks(live) == {"labels": {}, "annotations": {}}

    things.play(parent, objects=[owned])
    things.look(parent)
    api.delete(parent)
    api.wait_gone(owned)
    assert (uid(api, freed), api.refresh(freed)["data"]) == (before, {"colour": "red"})


def test_the_plugin_is_told_what_the_last_pass_did(things, api, namespace):
    api.create(secret("taken", namespace))
    objects = [config_map("fine"), secret("taken", None), child(config_map("later"), wave=1)]
    parent = things.create(namespace, objects=objects, report=True)
    outcomes = api.wait(parent, lambda live: live["status"]["lastPass"])["status"]["lastPass"]
    effects = {each["name"]: each["effect"] for each in outcomes}
    assert effects == {"fine": "unchanged", "taken": "refused", "later": "waiting"}
    assert all(each["message"] for each in outcomes if each["name"] != "fine")


@pytest.mark.parametrize(
    ("bad", "named"),
    [
        ({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {}}, "name"),
        ({"apiVersion": "v1", "metadata": {"name": "kindless"}}, "kind"),
        (child(["not", "an", "object"]), "object"),
        (config_map("fine", again="yes"), "fine"),
        (child(config_map("pointer"), keepLive=["data.colour"]), "data.colour"),
    ],
    ids=["no name", "no kind", "no object", "twice", "bad pointer"],
)
def test_a_malformed_result_is_refused_whole(things, api, namespace, bad, named):
    parent = things.converge(namespace, objects=[config_map("old")])
    things.play(parent, objects=[config_map("fine"), bad])
    assert named in api.wait_condition(parent, "False", "InvalidResult")["message"]
    assert names(api, namespace) == {"old"}

"""Waves order creation by health, and deletion in reverse."""

import pytest

from engine.manifests import BLOCKER, deployment, job
from engine.observing import deleting, intact, names, wait_data
from testbed import condition
from testbed.scripted import child, config_map


def test_a_wave_waits_for_the_health_of_earlier_ones_and_names_what_blocks_it(
    things, cluster, api, namespace
):
    def objects(image):
        return [
            child(config_map("last"), wave=5),
            deployment("server", namespace, image),
            child(config_map("first"), wave=-1),
        ]

    since = cluster.audit.mark()
    parent = things.create(namespace, objects=objects("app:unready"))
    api.wait(deployment("server", namespace))
    ready = condition(things.look(parent))
    assert (ready["status"], ready["reason"]) == ("False", "Progressing")
    assert "server" in ready["message"]
    assert names(api, namespace) == {"first"}

    things.play(parent, objects=objects("app:2"))
    api.wait_condition(parent)
    created = cluster.audit.writes(since, namespace=namespace, code=201)
    assert [each.name for each in created if each.resource != "controllerrevisions"] == [
        "first",
        "server",
        "last",
    ]


def test_a_failed_job_stops_later_waves(things, api, namespace):
    objects = [job("migration", namespace, "app:fail"), child(config_map("after"), wave=1)]
    parent = things.create(namespace, objects=objects)
    assert "migration" in api.wait_condition(parent, "False", "Degraded")["message"]
    things.look(parent)
    assert names(api, namespace) == set()


def test_a_blocked_wave_holds_back_changes_and_prunes_but_not_repairs(things, api, namespace):
    def objects(image, version):
        later = [config_map("steady", n="1"), config_map("changed", n=version)]
        return [deployment("server", namespace, image), *(child(each, wave=1) for each in later)]

    parent = things.converge(namespace, objects=[*objects("app:1", "1"), config_map("dropped")])
    things.play(parent, objects=objects("app:unready", "2"))
    api.wait_condition(parent, "False", "Progressing")

    steady, changed = config_map("steady", namespace), config_map("changed", namespace)
    api.patch(steady, {"data": {"n": "edited"}})
    wait_data(api, steady, n="1")
    things.look(parent)
    assert api.refresh(changed)["data"] == {"n": "1"}
    assert "dropped" in names(api, namespace)

    things.play(parent, objects=objects("app:2", "2"))
    wait_data(api, changed, n="2")
    api.wait_gone(config_map("dropped", namespace))


def test_later_waves_wait_until_a_deleted_child_is_gone(things, api, namespace):
    old = config_map("old", namespace)
    parent = things.converge(namespace, objects=[old])
    api.patch(old, {"metadata": {"finalizers": [BLOCKER]}})
    things.play(parent, objects=[child(old, "delete"), child(config_map("new"), wave=1)])
    api.wait(old, deleting)
    things.look(parent)
    assert names(api, namespace) == {"old"}

    api.patch(old, {"metadata": {"finalizers": None}})
    api.wait(config_map("new", namespace))


@pytest.mark.parametrize("ending", ["dropped", "parent deleted"])
def test_an_earlier_wave_stays_until_the_later_one_is_gone(things, api, namespace, ending):
    early, late = config_map("early", namespace), config_map("late", namespace)
    parent = things.converge(namespace, objects=[early, child(late, wave=1)])
    api.patch(late, {"metadata": {"finalizers": [BLOCKER]}})

    if ending == "dropped":
        things.play(parent)
        api.wait(late, deleting)
        things.look(parent)
    else:
        api.delete(parent)
        api.wait(late, deleting)
        assert "late" in api.wait_condition(parent, "False", "Deleting")["message"]
    assert intact(api, early)

    api.patch(late, {"metadata": {"finalizers": None}})
    api.wait_gone(early)

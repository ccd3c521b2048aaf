"""`wasmop action` asks a plugin for something through the parent, under the user's own RBAC."""

import json

import pytest

from engine.observing import revision
from testbed import eventually, rule
from testbed.scripted import Scripted

ARGUMENTS = [
    {"name": "size", "type": "integer", "required": True},
    {"name": "force", "type": "boolean"},
    {"name": "note"},
]
CONFIG = {"options": {"actions": [{"name": "resize", "arguments": ARGUMENTS}, {"name": "ping"}]}}


@pytest.fixture(scope="module")
def things(testbed):
    with Scripted(testbed, kind="Actor", config=CONFIG) as things:
        yield things.serve()


@pytest.fixture
def act(testbed, cluster, namespace):
    def act(*words, access=cluster.admin, target="actor/a"):
        return testbed.wasmop("action", target, *words, "-n", namespace, access=access, check=False)

    return act


def test_an_action_arrives_with_typed_arguments_and_is_consumed_once(things, api, namespace, act):
    parent = things.converge(namespace, report=True)
    finished = act("resize", "size=3", "force=true", "note=a=b, 7")
    assert finished.returncode == 0, finished.stderr
    arguments = {"size": 3, "force": True, "note": "a=b, 7"}
    assert things.look(parent)["status"]["action"] == {"name": "resize", "arguments": arguments}

    api.patch(parent, {"status": {"action": None}}, "status")
    things.host.restart()
    assert things.look(parent)["status"].get("action") is None
    assert act("ping").returncode == 0
    assert things.look(parent)["status"]["action"]["name"] == "ping"


@pytest.mark.parametrize(
    "keys",
    [
        {"refuseAction": "turn it off first"},
        {"fail": {"message": "turn it off first", "permanent": True}},
    ],
    ids=["refusal", "failure"],
)
def test_the_plugins_refusal_reaches_the_user(things, namespace, act, keys):
    things.look(things.create(namespace, **keys))
    finished = act("ping")
    assert (finished.returncode, finished.stdout) == (1, "")
    assert "turn it off first" in finished.stderr


def test_a_request_that_was_not_declared_is_refused_and_never_reaches_the_plugin(
    things, namespace, act
):
    parent = things.converge(namespace, report=True)
    for words, named in [
        (["explode"], "resize"),
        (["resize"], "size"),
        (["resize", "size=big"], "integer"),
        (["resize", "size=1", "colour=red"], "colour"),
        (["resize", "size"], "size"),
    ]:
        finished = act(*words)
        assert finished.returncode != 0
        assert named in finished.stderr
    assert things.look(parent)["status"].get("action") is None
    assert "absent" in act("ping", target="actor/absent").stderr


def test_an_action_needs_the_right_to_patch_the_parent_and_no_other(
    things, cluster, api, namespace, act
):
    parent, account = things.converge(namespace, report=True), cluster.account(namespace)
    cluster.grant(
        account, [rule(things.group, "actors", verbs=["get", "list", "watch"])], namespace
    )
    finished = act("ping", access=account)
    assert finished.returncode != 0
    assert "forbidden" in finished.stderr.lower()
    assert revision(api, parent) == parent["metadata"]["resourceVersion"]

    cluster.grant(account, [rule(things.group, "actors", verbs=["patch"])], namespace)
    eventually(lambda: act("ping", access=account).returncode == 0, "the grant to take effect")
    assert things.look(parent)["status"]["action"]["name"] == "ping"


def test_an_action_waits_for_a_host_that_is_down(testbed, things, cluster, api, namespace):
    parent = things.converge(namespace, report=True)
    things.host.stop()
    env = {"KUBECONFIG": cluster.admin.kubeconfig}
    asking = testbed.spawn("wasmop", "action", "actor/a", "ping", "-n", namespace, env=env)
    try:
        api.wait(parent, lambda live: "ping" in json.dumps(live["metadata"].get("annotations")))
        assert asking.running
    finally:
        things.host.start()
    assert asking.wait() == 0
    assert things.look(parent)["status"]["action"]["name"] == "ping"

"""A value from a Secret that a plugin read or returned appears in no log, Event or condition."""

import base64
import json
import secrets

import pytest

from engine.manifests import encoded, get, listing, secret
from engine.observing import wait_event
from testbed import manifest, rule
from testbed.scripted import Scripted, child, log_name

GRANTS = [rule("", "configmaps", "secrets")]


@pytest.fixture(scope="module")
def things(testbed):
    with Scripted(testbed, permissions={"manage": GRANTS, "read": GRANTS}) as things:
        yield things.serve()


@pytest.fixture
def marker():
    return f"marker-{secrets.token_hex(8)}"


BLURT = "said $PLAIN and $ENCODED"
BLURTING = {"log": [BLURT], "events": [{"reason": "Blurted", "message": BLURT}]}
FAILING = {**BLURTING, "fail": {"message": BLURT}}


def spelled(marker):
    """The marker in pieces, since text that the parent itself holds is no secret."""
    return {"PLAIN": list(marker), "ENCODED": list(encoded(marker))}


def token(**fields):
    return manifest("v1", "Secret", "token", **(fields or {"stringData": {"key": "$PLAIN"}}))


def assert_kept_secret(things, api, parent, marker):
    __tracebackhide__ = True
    told = json.dumps([api.refresh(parent)["status"], api.events(parent)]) + things.host.output()
    assert marker not in told
    assert encoded(marker).rstrip("=") not in told


@pytest.mark.parametrize("read", ["get", "list"])
def test_a_secret_that_was_read_is_masked(things, api, namespace, marker, read):
    stored = api.create(secret("token", namespace, key=marker))
    reads = [get(stored) if read == "get" else listing("Secret")]
    parent = things.create(namespace, reads=reads, variables=spelled(marker), **FAILING)
    assert api.wait_condition(parent, "False")["message"].startswith("said ")
    wait_event(api, parent, reason="Blurted")
    wait_event(api, parent, reason="PluginFailed")
    lines = things.host.logs(parent=log_name(parent))
    assert any(line["message"].startswith("said ") for line in lines)
    assert_kept_secret(things, api, parent, marker)


def test_a_secret_that_is_a_child_is_masked_in_later_calls(things, api, namespace):
    password = manifest("v1", "Secret", "password", namespace, stringData={"key": "$RANDOM"})
    parent = things.converge(namespace, objects=[child(password, "create")])
    marker = base64.b64decode(api.refresh(password)["data"]["key"]).decode()
    things.play(parent, variables=spelled(marker), **FAILING)
    wait_event(api, parent, reason="PluginFailed")
    assert_kept_secret(things, api, parent, marker)


def test_a_secret_is_masked_in_the_call_that_first_returns_it(things, api, namespace, marker):
    health = {"state": "degraded", "message": BLURT}
    parent = things.create(
        namespace, objects=[token()], health=health, variables=spelled(marker), **BLURTING
    )
    api.wait_condition(parent, "False", "Degraded")
    wait_event(api, parent, reason="Blurted")
    assert_kept_secret(things, api, parent, marker)


@pytest.mark.parametrize("refused", ["another object", "the secret"])
def test_a_refusal_by_the_api_server_does_not_quote_a_secret(
    things, api, namespace, marker, refused
):
    # The API server quotes an invalid label, and a value that is not text.
    labelled = manifest("v1", "ConfigMap", "bad", metadata={"labels": {"key": "$PLAIN!"}})
    objects = {
        "another object": [token(data={"key": "$ENCODED"}), labelled],
        "the secret": [token(data={"key": ["$PLAIN"]})],
    }[refused]
    parent = things.create(namespace, objects=objects, variables=spelled(marker))
    api.wait_condition(parent, "False")
    wait_event(api, parent, type="Warning")
    assert_kept_secret(things, api, parent, marker)


def test_a_change_of_a_secret_is_logged_by_path_alone(things, api, namespace, marker):
    parent = things.converge(namespace, objects=[token()], variables=spelled(f"{marker}1"))
    things.play(parent, objects=[token()], variables=spelled(f"{marker}2"))
    line = things.host.wait_log("write", verb="update", object=f"Secret {namespace}/token")
    assert "/data/key" in line["paths"]
    for value in (f"{marker}1", f"{marker}2"):
        assert_kept_secret(things, api, parent, value)

"""A status is stored as the API server would store it, and hides only what is secret."""

from engine.manifests import OPEN, crd, version
from testbed import manifest, rule
from testbed.scripted import Scripted

TEXT = {"type": "string"}
NULLABLE = {**TEXT, "nullable": True}


def record(**properties):
    return {"type": "object", "properties": properties}


def listing(items, **more):
    return {"type": "array", "items": items, **more}


# Each field's schema, and what the plugin gives for it.
FIELDS = {
    "embedded": (
        {**record(spec=record(size=TEXT)), "x-kubernetes-embedded-resource": True},
        {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": "a", "labels": {}, "unknown": 1},
            "spec": {"size": "1", "unknown": 1},
        },
    ),
    "instances": (
        listing({"type": "object"}, **{"x-kubernetes-preserve-unknown-fields": True}),
        [{"id": "i-123", "tags": {"a": "b"}}],
    ),
    "rows": (
        listing(record(kept=NULLABLE, dropped=TEXT, filled={**TEXT, "default": "x"})),
        [{"kept": None, "dropped": None, "filled": None, "unknown": 1}, {}],
    ),
    "holes": (listing(NULLABLE), ["a", None]),
    "filledHoles": (listing({**TEXT, "default": "x"}), ["a", None]),
    "free": (OPEN, {"list": [1, None, {"a": None}], "none": None}),
    "map": ({"type": "object", "additionalProperties": NULLABLE}, {"a": None, "b": "b"}),
    "anyMap": ({"type": "object", "additionalProperties": True}, {"a": {"b": 1}, "c": 2}),
    "cleared": ({**NULLABLE, "default": "x"}, None),
}


def test_a_status_is_what_the_api_server_stores_and_is_written_once(
    testbed, cluster, api, group, namespace
):
    ours = {"conditions": listing(OPEN), "observedGeneration": {"type": "integer"}}
    schema = record(**ours, **{name: schema for name, (schema, _) in FIELDS.items()})
    things = Scripted(
        testbed, group, config={"crds": [crd(group, "Thing", version(status=schema))]}
    )
    things.serve()
    given = {name: value for name, (_, value) in FIELDS.items()}

    def stored(live):
        return {name: value for name, value in live["status"].items() if name not in ours}

    def as_the_server_would(parent):
        path = api.path(things.api_version, things.kind, "a", namespace)
        body = {**api.refresh(parent), "status": given}
        return stored(api.request("PUT", f"{path}/status", body, dryRun="All"))

    parent = things.look(things.converge(namespace, status=given))
    assert stored(parent) == as_the_server_would(parent)
    assert parent["status"]["instances"] == given["instances"]
    assert parent["status"]["rows"][0] == {"kept": None, "filled": "x"}
    since = cluster.audit.mark()
    things.look(parent)
    assert cluster.audit.writes(since, namespace=namespace) == []

    given["map"] = {"b": None, "c": None}
    things.play(parent, status=given)
    api.wait_condition(parent)
    assert stored(things.look(parent)) == as_the_server_would(parent)


def test_an_address_from_a_secret_stays_in_the_status_and_its_password_does_not(
    testbed, api, group, namespace
):
    host, password = "orders-1.db.example.com", "Xk29fLq8Zr41Tt"
    things = Scripted(testbed, group, permissions={"manage": [rule("", "secrets")]}).serve()
    login = {"host": "$HOST", "password": "$WORD", "uri": "postgres://app:$WORD@$HOST/orders"}
    parent = things.converge(
        namespace,
        objects=[manifest("v1", "Secret", "login", stringData=login)],
        status={"endpoint": "$HOST:5432", "leak": "$WORD"},
        # In pieces, since text that the parent itself holds is no secret.
        variables={"HOST": list(host), "WORD": list(password)},
    )
    status = things.look(parent)["status"]
    assert (status["endpoint"], status["leak"]) == (f"{host}:5432", "[secret]")

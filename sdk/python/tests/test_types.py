"""From the author's types to a CRD, and from JSON to those types."""

from dataclasses import dataclass, field, make_dataclass
from datetime import UTC, datetime
from enum import Enum
from typing import Annotated, Any, Literal

import pytest
from wasmop import Column, Crd, Failure, Field, Json, Parent, Plugin, Response, Rule, Scale
from wasmop._shapes import encode
from wasmop.testing import Call

INTEGER = {"type": "integer", "format": "int64"}
TEXT = {"type": "string"}
ANYTHING = {"x-kubernetes-preserve-unknown-fields": True}


class Colour(Enum):
    RED = "red"
    BLUE = "blue"


@dataclass
class Port:
    port_number: Annotated[int, Field("Where.", minimum=1, maximum=65535)]
    host_ip: Annotated[str, Field(name="hostIP")] | None = None


@dataclass
class Node:
    branches: "list[Node]" = field(default_factory=list)


def echoing(spec: Any, **options: Any) -> Plugin[Any, Any]:
    def reconcile(parent: Parent[Any, Any], _: object) -> Response[Any]:
        return Response(status=parent.spec)

    return Plugin("a.io/v1", "Policy", reconcile, spec=spec, status=spec, **options)


def holding(hint: object) -> Plugin[Any, Any]:
    return echoing(make_dataclass("Spec", [("value", hint)]))


def root_of(plugin: Plugin[Any, Any]) -> Any:
    return plugin.describe().crds[0]["spec"]["versions"][0]["schema"]["openAPIV3Schema"]


@pytest.mark.parametrize(
    ("hint", "schema", "given", "read"),
    [
        (str, TEXT, "żółć 🎈", "żółć 🎈"),
        (int, INTEGER, 2**63 - 1, 2**63 - 1),
        (float, {"type": "number"}, 1.5, 1.5),
        (bool, {"type": "boolean"}, False, False),
        (
            datetime,
            TEXT | {"format": "date-time"},
            "2030-01-31T00:00:00Z",
            datetime(2030, 1, 31, tzinfo=UTC),
        ),
        (Literal["a", "b"], TEXT | {"enum": ["a", "b"]}, "b", "b"),
        (Colour, TEXT | {"enum": ["red", "blue"]}, "red", Colour.RED),
        (int | str, {"x-kubernetes-int-or-string": True}, "50%", "50%"),
        (list[int], {"type": "array", "items": INTEGER}, [1], [1]),
        (
            dict[str, str],
            {"type": "object", "additionalProperties": TEXT},
            {"a_b": "c"},
            {"a_b": "c"},
        ),
        (Json, {"type": "object", **ANYTHING}, {"a": [None]}, {"a": [None]}),
        (Any, ANYTHING, 0, 0),
        (Annotated[str, Field(schema={"pattern": "^a"})], TEXT | {"pattern": "^a"}, "a", "a"),
    ],
)
def test_a_type_has_its_schema_and_survives_the_round_trip(
    hint: object, schema: Json, given: object, read: object
) -> None:
    plugin = holding(hint)
    assert root_of(plugin)["properties"]["spec"]["properties"]["value"] == schema
    spec: Any = Call(plugin, {"spec": {"value": given}}).reconcile().status
    assert spec.value == read
    assert encode(spec) == {"value": given}


def test_fields_are_in_camel_case_unless_named() -> None:
    port = INTEGER | {"description": "Where.", "minimum": 1, "maximum": 65535}
    root = root_of(echoing(Port))
    assert root["required"] == ["spec"]
    assert root["properties"]["spec"] == {
        "type": "object",
        "required": ["portNumber"],
        "properties": {"portNumber": port, "hostIP": TEXT},
    }
    given = {"portNumber": 1, "hostIP": "::1", "unknown": 1}
    assert Call(echoing(Port), {"spec": given}).reconcile().status == Port(1, "::1")
    assert encode(Port(1)) == {"portNumber": 1}


def test_the_status_requires_nothing_and_has_room_for_the_hosts_fields() -> None:
    status = root_of(echoing(Port))["properties"]["status"]
    assert "required" not in status
    assert {"portNumber", "conditions", "observedGeneration"} <= status["properties"].keys()
    own = root_of(echoing(Port, status_writer="plugin"))["properties"]["status"]
    assert "conditions" not in own["properties"]


def test_a_recursive_type_is_open_in_the_schema_and_typed_when_read() -> None:
    spec = root_of(echoing(Node))["properties"]["spec"]
    assert spec["default"] == {}
    assert spec["properties"]["branches"] == {"type": "array", "items": ANYTHING, "default": []}
    read = Call(echoing(Node), {"spec": {"branches": [{"branches": [{}]}]}}).reconcile().status
    assert read == Node([Node([Node()])])


@pytest.mark.parametrize(
    ("hint", "given", "message"),
    [
        (int, "3", "spec.value: expected an integer"),
        (int, True, "spec.value: expected an integer"),
        (int, None, "spec.value: is required"),
        (Colour, "green", "spec.value: expected one of red, blue"),
        (datetime, "soon", "spec.value: expected a time such as 2030-01-31T12:00:00Z"),
        (
            list[Port],
            [{"portNumber": 1}, {"portNumber": 0}],
            "spec.value[1].portNumber: expected at least 1",
        ),
        (
            dict[str, Port],
            {"a": {"portNumber": 65536}},
            "spec.value.a.portNumber: expected at most 65535",
        ),
        (Port, [], "spec.value: expected an object"),
    ],
)
def test_a_spec_that_does_not_fit_fails_for_good_and_names_the_field(
    hint: object, given: object, message: str
) -> None:
    with pytest.raises(Failure) as raised:
        Call(holding(hint), {"spec": {"value": given}}).reconcile()
    failure = raised.value
    assert (failure.message, failure.permanent, failure.reason) == (message, True, "InvalidSpec")


@pytest.mark.parametrize("hint", [set[str], dict[int, str], str | float, bytes])
def test_a_type_with_no_form_in_a_crd_is_refused_when_the_plugin_is_made(hint: object) -> None:
    with pytest.raises(TypeError, match="has no form in a CRD"):
        holding(hint)


def test_a_config_with_an_unknown_field_is_refused_by_name() -> None:
    with pytest.raises(Failure, match=r"config\.port: unknown field; use portNumber, hostIP"):
        echoing(dict, config=Port).describe(config={"port": 1})


@pytest.mark.parametrize(
    ("kind", "plural"), [("Policy", "policies"), ("Gateway", "gateways"), ("Patch", "patches")]
)
def test_the_crd_follows_the_reconcilers_kind(kind: str, plural: str) -> None:
    description = echoing(dict).describe(("b.io/v2", kind))
    assert description.crds[0]["metadata"]["name"] == f"{plural}.b.io"
    assert description.crds[0]["spec"]["versions"][0]["name"] == "v2"
    assert description.options["for"] == {"apiVersion": "b.io/v2", "kind": kind}


def test_the_crd_has_the_names_columns_and_scale_it_was_given() -> None:
    columns = [Column("Size", "integer", ".spec.size")]
    crd = Crd(
        plural="rules", cluster_scoped=True, columns=columns, scale=Scale(".spec.a", ".status.b")
    )
    spec = echoing(dict, crd=crd).describe().crds[0]["spec"]
    [version] = spec["versions"]
    assert (spec["names"]["plural"], spec["scope"]) == ("rules", "Cluster")
    assert [each["name"] for each in version["additionalPrinterColumns"]] == [
        "Size",
        "Status",
        "Age",
    ]
    assert version["subresources"]["scale"] == {
        "specReplicasPath": ".spec.a",
        "statusReplicasPath": ".status.b",
    }


def test_a_plugin_for_an_existing_kind_brings_no_crd_and_writes_no_status() -> None:
    description = echoing(
        dict, crd=None, reads=[Rule("", "secrets", resource_names=["a"])]
    ).describe()
    assert (description.crds, description.status_writer) == ([], "nobody")
    assert description.permissions["read"] == [
        {"apiGroups": [""], "resources": ["secrets"], "resourceNames": ["a"]}
    ]

from dataclasses import dataclass, replace
from typing import Any

import pytest
from wasmop import (
    Context,
    Conversion,
    Description,
    Failure,
    Json,
    Parent,
    Plugin,
    Response,
    Review,
    Rule,
    User,
    Verdict,
    Version,
    Webhook,
)
from wasmop.testing import Call


@dataclass
class Port:
    name: str
    number: int | None = None


@dataclass
class Spec:
    size: int
    tier: str | None = None
    ports: list[Port] | None = None


@dataclass
class OldSpec:
    replicas: int


@dataclass
class Status:
    ready: int


@dataclass
class OldStatus:
    up: int


type Pool = Parent[Spec, Status]


def default(review: Review[Pool], _: Context) -> None:
    spec = review.object.spec
    spec.tier = spec.tier or "small"
    if spec.ports:
        spec.ports = [Port("proxy"), replace(spec.ports[1], number=80)]
        review.object.labels["ports"] = "yes"


def never_shrink(review: Review[Pool], _: Context) -> Verdict | None:
    if review.old and review.old.spec.size > review.object.spec.size:
        return Verdict(refusal="too small", warnings=[f"{review.user.username} {review.dry_run}"])
    return None


def label(review: Review[Json], context: Context) -> None:
    settings = context.get("v1", "ConfigMap", "settings") or {}
    review.object["metadata"]["labels"] = settings["data"]


PLAIN = Plugin("a.io/v1", "Pool", lambda *_: Response(), spec=Spec, status=Status)
PLUGIN = replace(
    PLAIN,
    mutate=default,
    validate=never_shrink,
    webhooks=[
        Webhook(validate=lambda *_: Verdict(refusal="it stays"), operations=["DELETE"]),
        Webhook(kind=("v1", "Pod"), mutate=label),
    ],
    admits=[Rule("", "pods")],
    versions=[
        Version(
            "v1alpha1",
            spec=Conversion(OldSpec, lambda old: Spec(old.replicas), lambda own: OldSpec(own.size)),
            status=Conversion(
                OldStatus, lambda old: Status(old.up), lambda own: OldStatus(own.ready)
            ),
            stored=True,
        )
    ],
)


def pool(version: str = "v1", **spec: object) -> Json:
    return {
        "apiVersion": f"b.io/{version}",
        "kind": "Pool",
        "metadata": {"name": "a"},
        "spec": spec,
    }


def test_a_plugin_without_webhooks_declares_none() -> None:
    description = PLAIN.describe()
    assert (list(description.options), list(description.permissions)) == (
        ["for"],
        ["manage", "read"],
    )


def test_webhooks_and_versions_are_declared_for_the_kind_being_served() -> None:
    description = PLUGIN.describe(("b.io/v2", "Pool"))
    assert description.options["admission"] == {
        "mutate": True,
        "validate": True,
        "kinds": [{"apiVersion": "b.io/v2", "kind": "Pool"}, {"apiVersion": "v1", "kind": "Pod"}],
        "operations": ["CREATE", "UPDATE", "DELETE"],
    }
    assert description.options["converts"]
    assert description.permissions["admit"] == [{"apiGroups": [""], "resources": ["pods"]}]
    own, old = description.crds[0]["spec"]["versions"]
    assert (own["name"], own["storage"], old["storage"]) == ("v2", False, True)
    assert old["schema"]["openAPIV3Schema"]["properties"]["spec"]["required"] == ["replicas"]
    with pytest.raises(Failure, match="v1alpha1 is declared twice"):
        PLUGIN.describe(("b.io/v1alpha1", "Pool"))


def test_defaulting_keeps_unknown_fields_and_adds_no_nulls() -> None:
    verdict = Call(PLUGIN, pool(size=1, unknown={"a": None})).mutate()
    assert verdict.object == pool(size=1, tier="small", unknown={"a": None})
    assert Call(PLUGIN, pool(size=1, tier="big")).mutate().object is None


def test_items_keep_their_unknown_fields_when_others_come_and_go() -> None:
    given = pool(size=1, ports=[{"name": "debug", "tls": False}, {"name": "web", "tls": True}])
    changed = Call(PLUGIN, given).mutate().object or {}
    assert changed["spec"]["ports"] == [
        {"name": "proxy"},
        {"name": "web", "tls": True, "number": 80},
    ]
    assert changed["metadata"] == {"name": "a", "labels": {"ports": "yes"}}


def test_another_kind_comes_as_a_dict_and_its_webhook_may_read() -> None:
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": "own"}}
    metadata = {"name": "settings", "namespace": "own"}
    settings = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"a": "b"}}
    verdict = Call(PLUGIN, pod, readable=[settings]).mutate()
    assert verdict.object == pod | {"metadata": {"namespace": "own", "labels": {"a": "b"}}}
    assert Call(PLUGIN, pod).validate().refusal is None


def test_validation_sees_the_request_and_only_its_own_operations() -> None:
    shrunk = Call(PLUGIN, pool(size=1), old=pool(size=2), user=User("ada"), dry_run=True)
    assert shrunk.validate() == Verdict(refusal="too small", warnings=["ada True"])
    assert Call(PLUGIN, pool(size=1), old=pool(size="two")).validate().refusal is None
    assert Call(PLUGIN, pool(size=1), deleting=True).validate().refusal == "it stays"
    assert Call(PLUGIN, pool(size="one")).validate().refusal == "spec.size: expected an integer"


@pytest.mark.parametrize("wrong", [False, "no", Verdict(warnings="one")])
def test_a_wrong_answer_is_not_taken_for_consent(wrong: Any) -> None:
    with pytest.raises(TypeError):
        Call(replace(PLAIN, validate=lambda *_: wrong), pool(size=1)).validate()


def test_conversion_goes_both_ways_and_takes_parts_of_objects() -> None:
    old = pool("v1alpha1", replicas=2) | {"status": {"up": 1, "conditions": []}}
    own = Call(PLUGIN, old).convert("b.io/v1")
    assert own == pool(size=2) | {"status": {"ready": 1, "conditions": []}}
    assert Call(PLUGIN, own).convert("b.io/v1alpha1") == old
    assert Call(PLUGIN, pool("v1alpha1")).convert("b.io/v1") == pool(size=0)


def test_packed_files_are_read_when_describing_and_in_a_call() -> None:
    def amend(description: Description, _: object) -> None:
        description.options["tools"] = [description.packed.read("tool").decode()]

    def reconcile(_: Pool, context: Context) -> Response[Status]:
        return Response(status=Status(len(context.packed.entries())))

    plugin = replace(PLAIN, reconcile=reconcile, amend=amend)
    call = Call(plugin, pool(size=1), packed={"tool": "helm", "b": ""})
    assert call.describe().options["tools"] == ["helm"]
    assert call.reconcile().status == Status(2)

"""A plugin's functions, and what it says of itself."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Generic, Literal, TypeVar

from ._context import Context
from ._crd import Crd, manifest, root_schema
from ._failure import Failure
from ._response import Finalization, Json, Response
from ._shapes import decode, encode, shape_of

type StatusWriter = Literal["host", "plugin", "nobody"]

# Said outright, because checkers differ in what they infer for a frozen dataclass.
Spec_co = TypeVar("Spec_co", covariant=True)
Status_co = TypeVar("Status_co", covariant=True)


@dataclass(frozen=True, kw_only=True)
class Parent(Generic[Spec_co, Status_co]):  # noqa: UP046
    """The object being reconciled."""

    name: str
    namespace: str
    """Empty if it is cluster-scoped."""
    labels: dict[str, str]
    annotations: dict[str, str]
    spec: Spec_co
    """A spec that does not fit this type is a permanent failure that names the field."""
    status: Status_co | None
    """None if there is no status yet, or it does not fit this type."""
    json: Json
    """The whole object."""


@dataclass(frozen=True)
class Rule:
    """A resource to manage or read, by API group and plural, in the parent's namespace."""

    group: str
    resource: str
    _: KW_ONLY
    namespaces: Sequence[str] = ()
    """Globs for further namespaces."""
    resource_names: Sequence[str] = ()
    """Only objects of these names."""
    cluster_scoped: bool = False
    """Also cluster-scoped objects."""


@dataclass(frozen=True)
class DeclaredArgument:
    """An argument of an action. The host checks it before the plugin sees it."""

    name: str
    description: str = ""
    _: KW_ONLY
    type: Literal["string", "integer", "boolean"] = "string"
    required: bool = False


@dataclass(frozen=True)
class DeclaredAction:
    """Something that a user can ask of a parent, with `wasmop action`."""

    name: str
    description: str = ""
    arguments: Sequence[DeclaredArgument] = ()


@dataclass(kw_only=True)
class Description:
    """What the host learns when it loads a plugin."""

    crds: list[Json]
    """CustomResourceDefinitions, all in the parent's API group."""
    permissions: Json
    """What it asks for, shaped like a Reconciler's `permissions`."""
    finalizes: bool
    status_writer: StatusWriter
    options: Json
    """`DescriptionOptions` of `wit/options.schema.json`. `for` is the kind being served."""


@dataclass(frozen=True)
class Plugin[Spec, Status]:
    """A plugin for this kind. A Reconciler may map it under any API group and version."""

    api_version: str
    kind: str
    reconcile: Callable[[Parent[Spec, Status], Context], Response[Status]]
    _: KW_ONLY
    spec: type[Spec]
    """A dataclass, or `dict` for anything."""
    status: type[Status]
    """A dataclass, or `dict` for anything."""
    config: type = dict
    """A `config` that does not fit this type is refused when the plugin is loaded."""
    crd: Crd | None = field(default_factory=Crd)
    """None for a kind that exists already."""
    manages: Sequence[Rule] = ()
    """What it asks to return."""
    reads: Sequence[Rule] = ()
    """What it asks to look up."""
    status_writer: StatusWriter | None = None
    """By default `host`, or `nobody` if there is no `crd`."""
    finalize: Callable[[Parent[Spec, Status], Context], Finalization[Status]] | None = None
    """Called in place of `reconcile` while a parent is being deleted, until it is done."""
    actions: Sequence[DeclaredAction] = ()
    amend: Callable[[Description, Any], None] | None = None
    """Changes the description, given the `config` as its type: further CRDs, permissions."""

    def __post_init__(self) -> None:
        # An unusable type fails the build, and no call pays for looking at the types.
        shapes: list[Any] = [self.spec, self.status, self.config]
        for shape in shapes:
            shape_of(shape)

    def describe(
        self, target: tuple[str, str] | None = None, config: Json | None = None
    ) -> Description:
        """What the plugin says when mapped to this `apiVersion` and `kind`, or to its own."""
        typed_config = decode(self.config, config or {}, "config", exact=True)
        api_version, kind = target or (self.api_version, self.kind)
        writer = self.status_writer or ("host" if self.crd else "nobody")
        crds = []
        if self.crd:
            shapes: list[Any] = [self.spec, self.status]
            spec, status = (shape_of(shape).schema for shape in shapes)
            schema = root_schema(spec, status, writer == "host")
            crds.append(encode(manifest(self.crd, api_version, kind, schema, writer == "host")))
        options: Json = {"for": {"apiVersion": api_version, "kind": kind}}
        if self.actions:
            options["actions"] = encode(self.actions)
        description = Description(
            crds=crds,
            permissions={"manage": _grants(self.manages), "read": _grants(self.reads)},
            finalizes=self.finalize is not None,
            status_writer=writer,
            options=options,
        )
        if self.amend:
            self.amend(description, typed_config)
        return description


def call_reconcile[Status](
    plugin: Plugin[Any, Status], parent: Json, context: Context
) -> Response[Status]:
    return _returned(Response, plugin.reconcile(_parse(plugin, parent), context), "reconcile")


def call_finalize[Status](
    plugin: Plugin[Any, Status], parent: Json, context: Context
) -> Finalization[Status]:
    if plugin.finalize is None:
        return Finalization(done=True)
    return _returned(Finalization, plugin.finalize(_parse(plugin, parent), context), "finalize")


def _returned[T](wanted: type, result: T, function: str) -> T:
    if not isinstance(result, wanted):
        raise TypeError(f"{function} must return a {wanted.__name__}, not {type(result).__name__}")
    return result


def _grants(rules: Sequence[Rule]) -> list[Json]:
    grants = []
    for rule in rules:
        grant = {
            "apiGroups": [rule.group],
            "resources": [rule.resource],
            "namespaces": rule.namespaces,
            "resourceNames": rule.resource_names,
            "clusterScoped": rule.cluster_scoped,
        }
        grants.append(encode({key: value for key, value in grant.items() if value}))
    return grants


def _parse(plugin: Plugin[Any, Any], parent: Json) -> Parent[Any, Any]:
    try:
        spec = decode(plugin.spec, parent.get("spec") or {}, "spec")
    except Failure as failure:
        failure.reason = failure.reason or "InvalidSpec"
        raise
    try:
        status = decode(plugin.status, parent.get("status"), "status")
    except Failure:
        status = None
    metadata = parent.get("metadata", {})
    return Parent(
        name=metadata.get("name", ""),
        namespace=metadata.get("namespace", ""),
        labels=metadata.get("labels") or {},
        annotations=metadata.get("annotations") or {},
        spec=spec,
        status=status,
        json=parent,
    )

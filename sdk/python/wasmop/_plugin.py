"""A plugin's functions, and what it says of itself."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from typing import Any, Literal

from ._admission import Admit, Review, Step, TypedWebhook, Verdict, Webhook, answer, declaration
from ._context import Context
from ._crd import Crd, manifest, root_schema
from ._fake import FakeTree
from ._host import Tree
from ._parent import Parent, parse_parent
from ._response import Finalization, Json, Response
from ._shapes import decode, encode, shape_of
from ._version import Version, add_version, convert

type StatusWriter = Literal["host", "plugin", "nobody"]


@dataclass(frozen=True)
class Rule:
    """A resource to ask for, by API group and plural, in the parent's namespace."""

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
    packed: Tree = field(default_factory=lambda: FakeTree({}), compare=False)
    """The files that are packed with the plugin."""
    warnings: list[str] = field(default_factory=list)
    """Logged when the plugin is loaded."""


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
    patches: Sequence[Rule] = ()
    """What it asks to set fields of, in objects that others own."""
    admits: Sequence[Rule] = ()
    """The other kinds that it asks to see in its `webhooks`."""
    tools: Sequence[str] = ()
    """The names of the tools that it runs."""
    status_writer: StatusWriter | None = None
    """By default `host`, or `nobody` if there is no `crd`."""
    finalize: Callable[[Parent[Spec, Status], Context], Finalization[Status]] | None = None
    """Called in place of `reconcile` while a parent is being deleted, until it is done."""
    actions: Sequence[DeclaredAction] = ()
    mutate: Admit[Parent[Spec, Status]] | None = None
    """Fills in defaults, by changing `review.object`, when a parent is created or updated."""
    validate: Admit[Parent[Spec, Status]] | None = None
    """May refuse the creation or update of a parent."""
    webhooks: Sequence[Webhook] = ()
    """For other kinds, and for deletions. Those that match a request run in order."""
    versions: Sequence[Version] = ()
    """Further versions of its kind."""
    convert: Callable[[Json, str, Context], Json] | None = None
    """Converts whole objects to an `apiVersion`, for a CRD whose versions come from `amend`."""
    amend: Callable[[Description, Any], None] | None = None
    """Changes the description, given the `config` as its type: further CRDs, permissions."""

    def __post_init__(self) -> None:
        # An unusable type fails the build, and no call pays for looking at the types.
        shapes: list[Any] = [self.spec, self.status, self.config]
        for shape in shapes:
            shape_of(shape)

    def describe(
        self,
        target: tuple[str, str] | None = None,
        config: Json | None = None,
        packed: Tree | None = None,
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
            for version in self.versions:
                add_version(crds[0]["spec"]["versions"], version, _types(self), writer == "host")
        permissions = {"manage": _grants(self.manages), "read": _grants(self.reads)}
        for grant, rules in (("patch", self.patches), ("admit", self.admits)):
            if rules:
                permissions[grant] = _grants(rules)
        options: Json = {"for": {"apiVersion": api_version, "kind": kind}}
        if self.actions:
            options["actions"] = encode(self.actions)
        if self.tools:
            options["tools"] = list(self.tools)
        if webhooks := _webhooks(self):
            options["admission"] = declaration(webhooks, (api_version, kind))
        if self.versions or self.convert:
            options["converts"] = True
        description = Description(
            crds=crds,
            permissions=permissions,
            finalizes=self.finalize is not None,
            status_writer=writer,
            options=options,
            packed=packed or FakeTree({}),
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


def call_admission(
    plugin: Plugin[Any, Any], step: Step, review: Review[Json], context: Context
) -> Verdict:
    own = plugin.api_version, plugin.kind
    return answer(_webhooks(plugin), own, partial(_parse, plugin), step, review, context)


def call_convert(plugin: Plugin[Any, Any], given: Json, api_version: str, context: Context) -> Json:
    if plugin.convert:
        return _returned(dict, plugin.convert(given, api_version, context), "convert")
    return convert(plugin.versions, _types(plugin), given, api_version)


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
    return parse_parent(plugin.spec, plugin.status, parent)


def _webhooks(plugin: Plugin[Any, Any]) -> list[Webhook]:
    own = TypedWebhook(mutate=plugin.mutate, validate=plugin.validate)
    return [each for each in (own, *plugin.webhooks) if each.mutate or each.validate]


def _types(plugin: Plugin[Any, Any]) -> dict[str, Any]:
    return {"spec": plugin.spec, "status": plugin.status}

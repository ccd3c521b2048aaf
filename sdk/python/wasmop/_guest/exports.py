"""The exports, which turn whatever a plugin raises into a failure."""

import io
import random
import sys
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from componentize_py_types import Err
from wit_world import exports
from wit_world.exports import reconciler
from wit_world.imports import wasmop_plugin_types as types

from .._context import Action, Child, Context, Outcome
from .._failure import Failure
from .._plugin import Plugin, call_finalize, call_reconcile
from .._response import Json, Response
from .._traceback import explain
from .imports import Imports
from .values import (
    case,
    from_json,
    lift_cluster,
    lift_health,
    lower_events,
    lower_health,
    lower_object,
    optional_json,
    printable,
    to_json,
    word,
)

# componentize-py mounts the first folder of the Python path, the project, here.
PROJECT = "/0/"

for _stream in (sys.stdout, sys.stderr):
    if isinstance(_stream, io.TextIOWrapper):
        _stream.reconfigure(encoding="utf-8", errors="backslashreplace", write_through=True)


def export(plugin: Plugin[Any, Any], name: str, version: str) -> type[exports.Reconciler]:
    if not isinstance(plugin, Plugin):
        raise TypeError("plugin.py must set `plugin = Plugin(...)`")

    class Reconciler(exports.Reconciler):
        def describe(self, target: types.Kind | None, config: str) -> reconciler.Description:
            return guarded_with_text(lambda: _describe(plugin, name, version, target, config))

        def reconcile(self, request: reconciler.Request) -> reconciler.Response:
            return _guarded(lambda: _response(call_reconcile(plugin, *_lift(request))))

        def finalize(self, request: reconciler.Request) -> reconciler.Finalization:
            def run() -> reconciler.Finalization:
                step = call_finalize(plugin, *_lift(request))
                return reconciler.Finalization(_response(step.response), bool(step.done))

            return _guarded(run)

    return Reconciler


def guarded_with_text[T](call: Callable[[], T]) -> T:
    """For an export whose error is a string."""
    try:
        return _guarded(call)
    except Err as failed:
        raise Err(failed.value.message) from None


def _guarded[T](call: Callable[[], T]) -> T:
    # The snapshot holds the generator's state from the build. This takes a seed from the host.
    random.seed()
    try:
        try:
            return call()
        except Failure as failure:
            # Its status may fail to be written too.
            lowered = _failure(failure)
    except BaseException as error:
        lowered = _failure(Failure(explain(error, PROJECT)))
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
    raise Err(lowered)


def _describe(
    plugin: Plugin[Any, Any], name: str, version: str, target: types.Kind | None, config: str
) -> reconciler.Description:
    host, kind = Imports(), (target.api_version, target.kind) if target else None
    said = plugin.describe(kind, from_json(config), host.packed())
    for warning in said.warnings:
        host.log("warn", warning, {})
    return reconciler.Description(
        name=name,
        version=version,
        crds=[to_json(crd) for crd in said.crds],
        permissions=to_json(said.permissions),
        finalizes=bool(said.finalizes),
        status_writer=case(reconciler.StatusWriter, said.status_writer),
        options=to_json(said.options),
    )


def _lift(request: reconciler.Request) -> tuple[Json, Context]:
    # A str takes up to four bytes a character, so each text is let go once it is parsed.
    parent, request.parent = from_json(request.parent), ""
    options = from_json(request.options)
    action = options.get("action")
    return parent, Context(
        Imports(),
        from_json(request.config),
        children=[_child(child) for child in request.children],
        last_pass=None if request.last_pass is None else list(map(_outcome, request.last_pass)),
        action=action
        and Action(
            action["name"],
            action.get("arguments", {}),
            id=action["id"],
            user=action.get("user", ""),
        ),
        unobserved=options.get("unobserved"),
        orphaning=options.get("orphaning", False),
        previewing=options.get("previewing", False),
        memo=options.get("memo"),
    )


def _child(child: reconciler.Child) -> Child:
    live, child.object = from_json(child.object), ""
    options = from_json(child.options)
    health = lift_health(child.health)
    wave, adopting = options.get("wave", 0), options.get("adopting", False)
    return Child(live, health=health, cluster=lift_cluster(options), wave=wave, adopting=adopting)


def _outcome(outcome: reconciler.Outcome) -> Outcome:
    return Outcome(
        api_version=outcome.name.kind.api_version,
        kind=outcome.name.kind.kind,
        name=outcome.name.name,
        namespace=outcome.name.namespace,
        cluster=lift_cluster(from_json(outcome.options)),
        effect=word(outcome.effect),
        message=outcome.message,
    )


def _response(response: Response[Any]) -> reconciler.Response:
    delay = response.requeue_after
    millis = None if delay is None else max(0, delay // timedelta(milliseconds=1))
    options = {"prune": None if response.prune else False, "refuseAction": response.refuse_action}
    options |= _given(
        memo=response.memo, sequential=response.sequential or None, proposal=response.proposal
    )
    return reconciler.Response(
        objects=[lower_object(each) for each in response.objects],
        status=optional_json(response.status),
        health=lower_health(response.health),
        events=lower_events(response.events),
        requeue_after_millis=millis,
        parent_patch=optional_json(response.parent_patch),
        options=to_json(options),
    )


def _given(**options: Any) -> Json:
    """A host refuses the key of an option that is newer than it, even with no value."""
    return {key: value for key, value in options.items() if value is not None}


def _failure(failure: Failure) -> reconciler.Failure:
    return reconciler.Failure(
        message=printable(failure.message),
        permanent=bool(failure.permanent),
        status=optional_json(failure.status),
        events=lower_events(failure.events),
        options=to_json({"reason": failure.reason} | _given(memo=failure.memo)),
    )

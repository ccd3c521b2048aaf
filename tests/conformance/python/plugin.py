"""The conformance plugin: Hello, or the probe that `spec.probe` names."""

from typing import Any

from wasmop import (
    Column,
    Context,
    Crd,
    DeclaredAction,
    DeclaredArgument,
    Event,
    Failure,
    Finalization,
    Plugin,
    Response,
    Rule,
    Scale,
)

import hello
import webhooks
from probes import PROBES, Probed, Spec, Status


def reconcile(parent: Probed, context: Context) -> Response[Any]:
    if probe := parent.spec.probe:
        if probe not in PROBES:
            raise Failure(f"there is no probe {probe}", permanent=True)
        return PROBES[probe](parent, context)
    response = hello.reconcile(parent, context)
    if context.action:
        who = context.action.arguments["who"]
        if who == "nobody":
            response.refuse_action = "nobody is not here"
        else:
            response.events.append(Event("Greeted", f"Hello, {who}"))
    return response


def finalize(parent: Probed, context: Context) -> Finalization[Status]:
    if (why := parent.annotations.get("hold")) is not None:
        return Finalization(done=False, response=Response(events=[Event("Held", why)]))
    return Finalization(done=True)


plugin = Plugin(
    "mygroup.example.com/v1",
    "Hello",
    reconcile,
    spec=Spec,
    status=Status,
    config=hello.Config,
    crd=Crd(
        scale=Scale(".spec.size", ".status.replicas", ".status.selector"),
        columns=[
            Column("Size", "integer", ".spec.size"),
            Column("Ready", "integer", ".status.readyReplicas"),
        ],
    ),
    manages=[Rule("apps", "deployments"), Rule("", "services"), Rule("", "configmaps")],
    reads=[Rule("apps", "deployments")],
    patches=[Rule("apps", "deployments")],
    admits=[Rule("", "serviceaccounts")],
    mutate=webhooks.mutate,
    validate=webhooks.validate,
    webhooks=webhooks.OTHERS,
    versions=[webhooks.V1ALPHA1],
    amend=webhooks.amend,
    finalize=finalize,
    actions=[DeclaredAction("greet", "Say hello", [DeclaredArgument("who", required=True)])],
)

"""Each probe exercises a part of the interface, and most report what they saw in a ConfigMap."""

import json
import random
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from wasmop import (
    Cluster,
    Context,
    Event,
    Failure,
    Health,
    HostError,
    HttpRequest,
    Json,
    Object,
    Parent,
    Response,
    SecretName,
    SecretValue,
    Source,
    ToolError,
    Tree,
)

import hello

REMOTE = Cluster(SecretName("remote"), kubeconfig=SecretValue("kubeconfig"))


@dataclass
class Spec(hello.Spec):
    probe: str | None
    text: str | None
    padding: str | None
    url: str | None
    big: int | None


@dataclass
class Status(hello.Status):
    big: int | None = None


type Probed = Parent[Spec, Status]


def config_map(name: str, **fields: object) -> Json:
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, **fields}


def report(parent: Probed, **facts: object) -> Json:
    return config_map(parent.name, data={"report": json.dumps(facts, ensure_ascii=False)})


def attempt(read: Callable[[], object]) -> object:
    try:
        return read()
    except HostError as error:
        return {"error": error.kind}


def echo(parent: Probed, context: Context) -> Response[Status]:
    spec = parent.spec
    context.log("info", spec.text or "", probe="echo")
    print("printed", spec.text or "")
    big = (spec.big or 0) + 1
    seen = report(
        parent,
        text=spec.text,
        paddingBytes=len((spec.padding or "").encode()),
        big=big,
        untypedBig=parent.json["spec"].get("big"),
    )
    return Response([seen], status=Status(big=big))


def chance(parent: Probed, context: Context) -> Response[Status]:
    seen = report(
        parent,
        now=round(context.now().timestamp() * 1000),
        random=context.random_bytes(16).hex(),
        nativeNow=time.time_ns() // 1_000_000,
        nativeRandom=random.random(),
    )
    return Response([Object(seen, fingerprint="chance")])


def reads(parent: Probed, context: Context) -> Response[Status]:
    def data(kind: str, name: str, **where: Any) -> object:
        return attempt(lambda: (context.get("v1", kind, name, **where) or {}).get("data"))

    def names() -> object:
        return [each["metadata"]["name"] for each in context.list("v1", "ConfigMap", "probe=yes")]

    def discover() -> object:
        found = context.discover()
        plurals = {(each.api_version, each.kind): each.plural for each in found.kinds}
        return {"version": found.version, "plural": plurals.get(("apps/v1", "Deployment"))}

    def compare() -> object:
        found = context.compare(config_map("wanted", data={"text": "changed"}))
        return {"exists": found.exists, "changed": found.changed}

    seen = report(
        parent,
        get=data("ConfigMap", "wanted"),
        absent=data("ConfigMap", "absent"),
        denied=data("Secret", "denied"),
        list=attempt(names),
        remote=data("ConfigMap", "wanted", namespace="default", cluster=REMOTE),
        discover=attempt(discover),
        compare=attempt(compare),
        podLog=attempt(lambda: context.pod_log("pod", container="main", tail_lines=1)),
    )
    return Response([seen])


def sources(parent: Probed, context: Context) -> Response[Status]:
    source = Source("git", parent.spec.url or "", poll_seconds=0)
    resolved = context.resolve(source, "main")
    tree = context.open(source, resolved)
    mounts: dict[str, Tree | bytes] = {
        "/source": tree,
        "/source/work/kustomization.yaml": b"resources: [../base]\n",
    }

    def kustomize(path: str) -> object:
        try:
            return {"output": context.run_tool("kustomize", mounts, {"path": path}).decode()}
        except ToolError as error:
            return {"needs": error.needs} if error.needs else {"failed": error.message}

    seen = report(
        parent,
        resolved=resolved,
        entries=attempt(lambda: [[each.path, each.kind] for each in tree.entries(recursive=True)]),
        read=attempt(lambda: tree.read("base/greeting.txt").decode()),
        missing=attempt(lambda: tree.read("absent.txt").decode()),
        tool=attempt(lambda: kustomize("/source/work")),
        toolFailed=attempt(lambda: kustomize("/absent")),
    )
    return Response([seen])


def http(parent: Probed, context: Context) -> Response[Status]:
    def post() -> object:
        url, body = parent.spec.url or "", (parent.spec.text or "").encode()
        answer = context.http(HttpRequest("POST", url, headers={"x-probe": "yes"}, body=body))
        header = answer.headers.get("x-answer")
        return {"status": answer.status, "header": header, "body": answer.body.decode()}

    return Response([report(parent, http=attempt(post))])


def modes(parent: Probed, context: Context) -> Response[Status]:
    name, data = parent.name, {"text": parent.spec.text}
    objects = [
        Object(
            config_map(f"{name}-apply", data=data),
            wave=1,
            adopt=True,
            recreate=True,
            hold=True,
            when_dropped="leave",
            when_parent_deleted="delete",
            keep_live=["/data/kept"],
            remove=["/data/removed"],
            propagation="foreground",
        ),
        Object(config_map(f"{name}-create", data=data), mode="create"),
        Object(config_map(f"{name}-keep"), mode="keep"),
        Object(config_map(f"{name}-delete"), mode="delete"),
        Object(config_map(f"{name}-release"), mode="release"),
    ]
    if parent.spec.url is not None:
        remote = config_map(f"{name}-remote", data=data)
        remote["metadata"]["namespace"] = "default"
        objects.append(Object(remote, cluster=REMOTE))
    return Response(objects)


def response(parent: Probed, context: Context) -> Response[Status]:
    text = parent.spec.text or ""
    return Response(
        [config_map(parent.name)],
        health=Health("degraded", text),
        events=[Event("Probed", text), Event("Warned", text, warning=True)],
        requeue_after=timedelta(hours=1),
        parent_patch={"metadata": {"labels": {"probed": "yes"}}},
        prune=False,
    )


def request(parent: Probed, context: Context) -> Response[Status]:
    name = f"{parent.name}-child"
    children = (
        {"name": name, "wave": each.wave, "health": each.health and each.health.state}
        for each in context.children
        if each.object["metadata"]["name"] == name
    )
    effects = (each.effect for each in context.last_pass or [] if each.name == name)
    seen = report(parent, child=next(children, None), lastPass=next(effects, None))
    return Response([Object(config_map(name), wave=-1), seen])


def others(parent: Probed, context: Context) -> Response[Status]:
    web: Json = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}}
    web["spec"] = {"replicas": parent.spec.size}
    facts = {
        "optional": attempt(lambda: context.get_if_granted("v1", "Secret", "denied")),
        "packed": attempt(lambda: context.packed.read("tool").decode()),
    }
    seen = config_map(parent.name, data={"report": json.dumps(facts, separators=(",", ":"))})
    scale = Object(web, patch=True, subresource="scale", optional=True)
    return Response([Object(seen, ready_when="has(self.data.report)"), scale])


def memo(parent: Probed, context: Context) -> Response[Status]:
    if context.memo is None:
        raise Failure("there is no memo", memo=parent.spec.text)
    return Response([report(parent, memo=context.memo)], memo=context.memo, sequential=True)


def permanent(parent: Probed, context: Context) -> Response[Status]:
    text, status = parent.spec.text or "", Status(big=parent.spec.big)
    events = [Event("Warned", text, warning=True)]
    raise Failure(text, permanent=True, reason="Probed", status=status, events=events)


def transient(parent: Probed, context: Context) -> Response[Status]:
    raise Failure(parent.spec.text or "")


def panic(parent: Probed, context: Context) -> Response[Status]:
    raise ValueError(parent.spec.text)  # the panic probe


PROBES = {
    probe.__name__: probe
    for probe in (
        echo,
        chance,
        reads,
        sources,
        http,
        modes,
        response,
        request,
        others,
        memo,
        permanent,
        transient,
        panic,
    )
}

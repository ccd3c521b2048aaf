"""Hello: a web server behind a NodePort Service."""

from dataclasses import dataclass
from typing import Annotated, Any

from wasmop import Context, Field, Json, Object, Parent, Response

IMAGE = "registry.k8s.io/e2e-test-images/agnhost:2.53"


@dataclass
class Spec:
    size: Annotated[int, Field("How many Pods to run.", minimum=0, maximum=2**31 - 1)]
    image: Annotated[str | None, Field("An image that answers on port 8395.")]
    node_port: Annotated[
        int | None, Field("Left to the cluster if not given.", minimum=1, maximum=65535)
    ]


@dataclass
class Status:
    replicas: int | None = None
    ready_replicas: int | None = None
    selector: str | None = None


@dataclass
class Config:
    image: str | None = None
    adopt: bool = False
    webhooks: bool = False


def reconcile(hello: Parent[Spec, Any], context: Context) -> Response[Status]:
    config, name = context.config(Config), hello.name
    live = context.child("apps/v1", "Deployment", name)
    if not live and config.adopt:
        live = context.get("apps/v1", "Deployment", name)
    labels = {"app.kubernetes.io/instance": name, "app.kubernetes.io/name": "echoservice"}
    # A selector cannot change, so a Deployment that exists keeps its own.
    labels = (live or {}).get("spec", {}).get("selector", {}).get("matchLabels", labels)
    container: Json = {"name": "echoservice", "image": hello.spec.image or config.image}
    if not container["image"]:
        container |= {"image": IMAGE, "args": ["netexec", "--http-port=8395"]}
    port = {"protocol": "TCP", "port": 8375, "targetPort": 8395}
    if hello.spec.node_port:
        port["nodePort"] = hello.spec.node_port
    service: Json = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}}
    service["spec"] = {"type": "NodePort", "selector": labels, "ports": [port]}
    deployment: Json = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}}
    deployment["spec"] = {
        "replicas": hello.spec.size,
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": {"containers": [container]}},
    }
    counts = (live or {}).get("status", {})
    selector = ",".join(map("=".join, sorted(labels.items())))
    return Response(
        [Object(each, adopt=config.adopt) for each in (service, deployment)],
        status=Status(counts.get("replicas", 0), counts.get("readyReplicas", 0), selector),
    )

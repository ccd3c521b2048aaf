"""The job that every side does: its parents, and what must come of each."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from bench.harness.floor import Floor, Waves
from testbed import Api, Json, manifest

GROUP = "mygroup.example.com"
NAMESPACE = "default"
IMAGE = "registry.k8s.io/e2e-test-images/agnhost:2.53"
WRITES_EACH = ("patch services 201", "patch deployments 201", "patch hellos/status 200")


def parents(count: int, group: str = GROUP, kind: str = "Hello") -> list[Json]:
    prefix = f"{kind.lower()}-{group.partition('.')[0]}"
    names = (f"{prefix}-{number:05}" for number in range(count))
    return [manifest(f"{group}/v1", kind, name, NAMESPACE, spec={"size": 1}) for name in names]


def children(hello: Json) -> list[Json]:
    """Without the labels and annotations by which an operator knows its own."""
    name, labels = hello["metadata"]["name"], _pod_labels(hello)
    owner = {
        **{field: hello[field] for field in ("apiVersion", "kind")},
        **{"name": name, "uid": hello["metadata"]["uid"]},
        **{"controller": True, "blockOwnerDeletion": True},
    }
    port = {"protocol": "TCP", "port": 8375, "targetPort": 8395}
    container = {"name": "echoservice", "image": IMAGE, "args": ["netexec", "--http-port=8395"]}
    service = {"type": "NodePort", "selector": labels, "ports": [port]}
    deployment = {
        "replicas": hello["spec"]["size"],
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": {"containers": [container]}},
    }
    metadata = {"ownerReferences": [owner]}
    return [
        manifest("v1", "Service", name, NAMESPACE, metadata=metadata, spec=service),
        manifest("apps/v1", "Deployment", name, NAMESPACE, metadata=metadata, spec=deployment),
    ]


def status(hello: Json, **in_condition: str) -> Json:
    """No Pod runs, so no Hello becomes ready."""
    name, generation = hello["metadata"]["name"], hello["metadata"]["generation"]
    available = f"0 of {hello['spec']['size']} replicas are available"
    ready = {
        "type": "Ready",
        "status": "False",
        "reason": "Progressing",
        "message": f"Deployment {NAMESPACE}/{name}: {available}",
        "observedGeneration": generation,
    }
    return {
        "observedGeneration": generation,
        "replicas": 0,
        "readyReplicas": 0,
        "selector": ",".join(f"{key}={value}" for key, value in _pod_labels(hello).items()),
        "conditions": [ready | in_condition],
    }


def bare_writes(floor: Floor, hello: Json) -> Waves:
    written = status(hello, lastTransitionTime=hello["metadata"]["creationTimestamp"])
    return [
        [floor.apply(child) for child in children(hello)],
        [floor.patch(hello, {"status": written}, "status")],
    ]


def verify_writes(sent: Counter[tuple[str, str]], count: int) -> None:
    """Fail unless each Hello got its three writes. Any others are printed."""
    names = (parent["metadata"]["name"] for parent in parents(count))
    wanted = Counter((sort, name) for name in names for sort in WRITES_EACH)
    missing, surplus = (
        dict(Counter(sort for sort, _ in difference.elements()))
        for difference in (wanted - sent, sent - wanted)
    )
    assert not missing, f"the audit log lacks {missing}, and has {surplus} besides"
    if surplus:
        print(f"Writes beyond the job's: {surplus}")


def verify(api: Api, count: int, groups: Iterable[str] = (GROUP,)) -> None:
    """Fail unless there are that many Hellos, each with its children and its status."""
    hellos = [hello for group in groups for hello in api.list(f"{group}/v1", "Hello")]
    assert len(hellos) == count, f"there are {len(hellos)} Hellos, not {count}"
    live = {
        (child["kind"], child["metadata"]["name"]): child
        for child in api.list("v1", "Service") + api.list("apps/v1", "Deployment")
    }
    for hello in hellos:
        name = hello["metadata"]["name"]
        pairs = [(child, live.get((child["kind"], name))) for child in children(hello)]
        for wanted, found in [*pairs, (status(hello), hello.get("status"))]:
            assert _includes(found, wanted), f"Hello {name}: wanted {wanted}, found {found}"


def _pod_labels(hello: Json) -> dict[str, str]:
    name = hello["metadata"]["name"]
    return {"app.kubernetes.io/instance": name, "app.kubernetes.io/name": "echoservice"}


def _includes(found: Any, wanted: Any) -> bool:
    match found, wanted:
        case dict(), dict():
            return all(_includes(found.get(key), value) for key, value in wanted.items())
        case list(), list():
            return len(found) == len(wanted) and all(map(_includes, found, wanted))
    return bool(found == wanted)

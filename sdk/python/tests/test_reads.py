"""The fake answers the shared table of reads as the host does."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pytest
from wasmop import (
    Child,
    Cluster,
    Context,
    Health,
    HostError,
    HttpRequest,
    HttpResponse,
    Json,
    Object,
    Plugin,
    Response,
    SecretName,
    SecretValue,
    Source,
)
from wasmop.testing import Call, Revision

TABLE = json.loads((Path(__file__).parents[3] / "tests/conformance/reads.json").read_bytes())
SOURCE = Source("git", "https://example.com/a.git")


def cluster_of(options: Json) -> Cluster | None:
    if not (given := options.get("cluster")):
        return None
    return Cluster(SecretName(**given["secret"]), kubeconfig=SecretValue(**given["kubeconfig"]))


def at(value: Any, pointer: str) -> Any:
    for step in pointer.split("/")[1:]:
        value = value[int(step)] if isinstance(value, list) else (value or {}).get(step)
    return value


def ask(row: Json, context: Context) -> Any:
    options = row.get("options", {})
    kind = row.get("apiVersion", "v1"), row.get("kind", "Service")
    where: Json = {"namespace": row.get("namespace"), "cluster": cluster_of(options)}
    tree = context.open(SOURCE, "c0ffee")
    match row["ask"]:
        case "get":
            managed_fields = options.get("managedFields", False)
            found = context.get(*kind, row["name"], managed_fields=managed_fields, **where)
            return at(found, row["pointer"])
        case "list":
            listed = context.list(*kind, row.get("selector", ""), **where)
            return [each["metadata"]["name"] for each in listed]
        case "compare":
            kept = options.get("keepLive", [])
            compared = context.compare(
                Object(row["manifest"], cluster=where["cluster"], keep_live=kept)
            )
            if row.get("health"):
                return compared.health and compared.health.state
            return {"exists": compared.exists, "changed": compared.changed}
        case "podLog":
            return context.pod_log(row["pod"], tail_lines=options.get("tailLines"), **where)
        case "entries":
            entries = tree.entries(row["path"], recursive=row.get("recursive", False))
            return [asdict(entry) for entry in entries]
        case "file":
            return tree.read(row["path"]).decode()
        case "tool":
            return context.run_tool(row["name"], {row["mount"]: tree}, {}).decode()
        case "http":
            return context.http(HttpRequest("GET", row["url"])).headers.get(row["header"])
    pytest.fail(f"there is no read called {row['ask']}")


@pytest.mark.parametrize("row", TABLE["reads"], ids=json.dumps)
def test_a_read_gets_the_hosts_answer(row: Json) -> None:
    def reconcile(_: object, context: Context) -> Response[Any]:
        try:
            return Response(status={"answer": ask(row, context)})
        except HostError as error:
            return Response(status={"answer": {"error": error.kind}})

    parent = TABLE["parent"]
    if row.get("clusterScopedParent"):
        parent = parent | {"metadata": {"name": parent["metadata"]["name"]}}
    call = Call(
        Plugin("example.com/v1", "Thing", reconcile, spec=dict, status=dict),
        parent,
        children=[
            Child(
                each["object"],
                health=Health(each["health"]) if "health" in each else None,
                cluster=cluster_of(each),
            )
            for each in TABLE["children"]
        ],
        readable=TABLE["readable"],
        pod_logs=TABLE["podLogs"],
        sources=[Revision(SOURCE.url, "main", "c0ffee", TABLE["files"])],
        tools={"kustomize": lambda *_: b""},
        http=lambda _: HttpResponse(200, headers=TABLE["responseHeaders"]),
    )
    assert call.reconcile().status == {"answer": row["answer"]}

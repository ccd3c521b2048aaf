"""A record at a DNS provider, which goes when its parent does."""

from dataclasses import dataclass
from datetime import timedelta

from wasmop import Context, Failure, Finalization, HttpRequest, Json, Parent, Plugin, Response


@dataclass
class Spec:
    address: str


@dataclass
class Config:
    api: str = "https://dns.example.com"


def send(method: str, record: Parent[Spec, Json], context: Context, body: str = "") -> None:
    url = f"{context.config(Config).api}/records/{record.name}.{record.namespace}"
    status = context.http(HttpRequest(method, url, body=body.encode())).status
    if status >= 300 and (method, status) != ("DELETE", 404):
        raise Failure(f"the provider answered {status}", permanent=status == 400, reason="Refused")


def reconcile(record: Parent[Spec, Json], context: Context) -> Response[Json]:
    send("PUT", record, context, record.spec.address)
    return Response(requeue_after=timedelta(hours=1))


def finalize(record: Parent[Spec, Json], context: Context) -> Finalization[Json]:
    send("DELETE", record, context)
    return Finalization(done=True)


plugin = Plugin(
    "example.com/v1", "Record", reconcile, spec=Spec, status=dict, config=Config, finalize=finalize
)

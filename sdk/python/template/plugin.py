from dataclasses import dataclass
from typing import Annotated

from wasmop import Context, Field, Parent, Plugin, Response, Rule


@dataclass
class Spec:
    message: Annotated[str, Field("What to say.")] = "Hello"
    replicas: Annotated[int, Field("How many ConfigMaps say it.", minimum=0, maximum=100)] = 1


@dataclass
class Status:
    config_maps: Annotated[int, Field("How many ConfigMaps there should be.")]


def reconcile(parent: Parent[Spec, Status], context: Context) -> Response[Status]:
    """Returns all that a Greeting should have. The host creates, repairs and prunes."""
    config_maps = [
        {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": f"{parent.name}-{index}"},
            "data": {"message": parent.spec.message},
        }
        for index in range(parent.spec.replicas)
    ]
    return Response(config_maps, status=Status(config_maps=len(config_maps)))


plugin = Plugin(
    "example.com/v1",
    "Greeting",
    reconcile,
    spec=Spec,
    status=Status,
    manages=[Rule("", "configmaps")],
)

from typing import Any

from wasmop import Context, Parent, Plugin, Response, Rule


def reconcile(parent: Parent[Any, Any], context: Context) -> Response[Any]:
    """Returns all that an annotated Deployment should have. The host creates, repairs and prunes."""
    message = parent.annotations.get("example.com/message")
    if message is None:
        return Response([])
    config_map = {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": f"{parent.name}-message"},
        "data": {"message": message},
    }
    return Response([config_map])


plugin = Plugin(
    "apps/v1",
    "Deployment",
    reconcile,
    spec=dict,
    status=dict,
    crd=None,
    manages=[Rule("", "configmaps")],
)

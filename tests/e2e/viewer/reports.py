"""Reports such as a host with `--config` leaves, which here need no host."""

import json

from testbed import manifest

DIGEST = "sha256:" + "5a" * 32


def report(name, namespace, target, permissions=None, **status):
    ready = {"type": "Ready", "status": "True", "reason": "Serving", "message": ""}
    content = {
        "metadata": {"name": name},
        "spec": {"for": target, "permissions": permissions},
        "status": {"digest": DIGEST, "conditions": [ready], **status},
    }
    fields = {
        "metadata": {"labels": {"wasmop.dev/report": name}},
        "data": {"reconciler.json": json.dumps(content)},
    }
    return manifest("v1", "ConfigMap", f"wasmop-report-{name}", namespace, **fields)


def labelled(kind, **labels):
    """The `for` of a built-in kind."""
    return {"apiVersion": "v1", "kind": kind, "selector": {"matchLabels": labels}}

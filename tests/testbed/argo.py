"""Argo CD's Secrets, as its users write them."""

import base64
import json

from testbed.access import Access
from testbed.objects import Json, manifest


def argo_secret(secret_type: str, name: str, namespace: str, /, **data: str) -> Json:
    secret = manifest("v1", "Secret", name, namespace, stringData=data)
    secret["metadata"]["labels"] = {"argocd.argoproj.io/secret-type": secret_type}
    return secret


def cluster_secret(name: str, namespace: str, access: Access, **labels: str) -> Json:
    """Registers the cluster of `access` under `name`."""
    tls = {"caData": base64.b64encode(access.ca.read_bytes()).decode()}
    config = json.dumps({"bearerToken": access.token, "tlsClientConfig": tls})
    secret = argo_secret("cluster", name, namespace, name=name, server=access.server, config=config)
    secret["metadata"]["labels"] |= labels
    return secret

"""Deletions that are held back, and the APIs whose silence causes some of them."""

import re
import shlex
from contextlib import contextmanager

from testbed import condition, eventually, manifest, rule, unique

ANYWHERE = rule("", "configmaps", "secrets", namespaces=["test-*"])


def wait_held(api, subject, reason):
    """The message of the `DeletionHeld` condition, once it has this reason."""
    __tracebackhide__ = True
    live = api.wait(subject, lambda live: condition(live, "DeletionHeld")["reason"] == reason)
    return condition(live, "DeletionHeld")["message"]


def run_remedy(cluster, message):
    """Runs the kubectl command that a message gives."""
    cluster.kubectl(*shlex.split(re.search(r"`kubectl (.*?)`", message)[1]))


@contextmanager
def silent_api(cluster, group):
    """An APIService whose Service does not exist, so the API server never connects to anything."""
    spec = {"group": group, "version": "v1", "groupPriorityMinimum": 1000, "versionPriority": 100}
    spec |= {"service": {"namespace": "default", "name": unique("absent")}}
    spec |= {"insecureSkipTLSVerify": True}
    service = manifest("apiregistration.k8s.io/v1", "APIService", f"v1.{group}", spec=spec)
    api = cluster.api
    live = api.find(service["apiVersion"], "APIService", f"v1.{group}")
    if live:
        # Otherwise the API server would put back the one that it made for the CRD.
        automatic = {"kube-aggregator.kubernetes.io/automanaged": None}
        api.patch(service, {"metadata": {"labels": automatic}, "spec": spec})
    else:
        api.create(service)

    def is_stale():
        accept = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"
        groups = api.request("GET", "/apis", accept=accept)["items"]
        [found] = [each for each in groups if each["metadata"]["name"] == group] or [None]
        return found and found["versions"][0]["freshness"] == "Stale"

    try:
        eventually(is_stale, f"{group} going stale")
        yield
    finally:
        api.delete(service)

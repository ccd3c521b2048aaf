"""Deletions that are held back, and the APIs whose silence causes some of them."""

import re
import shlex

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


def set_answering(api, group, answers):
    """Makes the API of a CRD's group fail as an aggregated one does, or work again.

    The Service that it then names does not exist, so the API server connects to nothing.
    """
    registration = api.wait(manifest("apiregistration.k8s.io/v1", "APIService", f"v1.{group}"))
    if answers and registration["spec"].get("service"):
        # The API server makes it anew for the CRD.
        api.delete(registration)
    elif not answers:
        # With this label, the API server would undo the change.
        labels = {"kube-aggregator.kubernetes.io/automanaged": None}
        service = {"namespace": "default", "name": unique("absent")}
        change = {"service": service, "insecureSkipTLSVerify": True}
        api.patch(registration, {"metadata": {"labels": labels}, "spec": change})

    def has_changed():
        accept = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"
        groups = api.request("GET", "/apis", accept=accept)["items"]
        versions = [each["versions"][0] for each in groups if each["metadata"]["name"] == group]
        return versions[0]["freshness"] == ("Current" if answers else "Stale")

    eventually(has_changed, f"the discovery of {group}")

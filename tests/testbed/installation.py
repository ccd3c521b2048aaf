"""What `wasmop install` prints, applied to a cluster, and a host that runs as its Pod would."""

import json
from dataclasses import replace

from testbed.access import Access
from testbed.bed import Testbed
from testbed.cluster import Cluster
from testbed.host import Host
from testbed.objects import Json, unique

IMAGE = "registry.example.com/wasmop:1"


class Installation:
    """In a namespace of its own. It serves the Reconcilers that `add` labels for it."""

    def __init__(self, testbed: Testbed, cluster: Cluster, name: str = "wasmop") -> None:
        self._testbed = testbed
        self._cluster = cluster
        self.name = name
        self.namespace = unique("system")

    @property
    def selector(self) -> str:
        return f"wasmop.dev/installation={self.namespace}.{self.name}"

    def print(self, *flags: str, stdin: str = "") -> str:
        names = ["--name", self.name, "--namespace", self.namespace, "--reconcilers", self.selector]
        return self._testbed.wasmop("install", *names, *flags, stdin=stdin).stdout

    def apply(self, *flags: str, image: str = IMAGE) -> None:
        self._cluster.kubectl("apply", "-f", "-", stdin=self.print("--image", image, *flags))
        self._cluster.api.wait_for_kind("wasmop.dev/v1alpha1", "Reconciler")

    def add(self, reconciler: Json, *flags: str) -> None:
        """Apply one more Reconciler with its rights."""
        config = json.dumps(reconciler)
        printed = self.print("--only-reconcilers", "--config", "-", *flags, stdin=config)
        self._cluster.kubectl("apply", "-f", "-", stdin=printed)

    def pod(self) -> Json:
        """The spec of the first shard's Pods."""
        deployment = self._cluster.api.get("apps/v1", "Deployment", self.name, self.namespace)
        spec: Json = deployment["spec"]["template"]["spec"]
        return spec

    def access(self) -> Access:
        api, name = self._cluster.api, self.pod()["serviceAccountName"]
        path = api.path("v1", "ServiceAccount", name, self.namespace)
        token = api.request("POST", f"{path}/token", {"spec": {}})["status"]["token"]
        user = f"system:serviceaccount:{self.namespace}:{name}"
        return replace(self._cluster.admin, user=user, token=token)

    def arguments(self) -> tuple[list[str], dict[str, int]]:
        """The container's `args` with its ports moved to loopback, and those ports by name."""
        [container] = self.pod()["containers"]
        arguments, ports = container["args"], {}
        for port in container["ports"]:
            ports[port["name"]] = moved = self._testbed.workspace.port()
            old, new = f"=:{port['containerPort']}", f"=127.0.0.1:{moved}"
            arguments = [each.replace(old, new) for each in arguments]
        return arguments, ports

    def host(self, *overrides: str) -> Host:
        """A host with the Pod's account, namespace and flags, and the testbed's cache.

        Each of `overrides` is `--FLAG=VALUE`.
        """
        replaced = {"--cache-dir", *(flag.partition("=")[0] for flag in overrides)}
        (_, *flags), _ = self.arguments()
        flags = [flag for flag in flags if flag.partition("=")[0] not in replaced]
        access = self.access().within(self.namespace)
        return self._testbed.host(access=access, flags=[*flags, *overrides])

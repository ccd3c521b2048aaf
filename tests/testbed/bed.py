"""The testbed's entry point."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Self

from testbed.access import Access
from testbed.cluster import Cluster
from testbed.host import Host
from testbed.objects import Json
from testbed.proxy import Proxy
from testbed.registry import Registry
from testbed.workspace import Argument, Environment, Finished, Process, Workspace


class Testbed:
    """Starts things on demand, and stops them when the scope they were started in ends."""

    __test__ = False

    def __init__(self) -> None:
        self.workspace = Workspace()
        cache = os.environ.get("WASMOP_TEST_CACHE")
        self.cache = Path(cache).resolve() if cache else self.workspace.directory("cache")
        self.hosts: list[Host] = []
        self._outermost = self._scope = ExitStack()
        self._outermost.callback(self.workspace.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._outermost.close()

    @contextmanager
    def scope(self) -> Iterator[None]:
        outer = self._scope
        try:
            with ExitStack() as self._scope:
                yield
        finally:
            self._scope = outer

    @cached_property
    def cluster(self) -> Cluster:
        """The shared cluster, with controllers and a node."""
        cluster = Cluster(self.workspace, controllers=True)
        self._outermost.callback(cluster.close)
        return cluster

    @cached_property
    def remote(self) -> Cluster:
        """A shared second cluster, with no controllers."""
        cluster = Cluster(self.workspace, controllers=False)
        self._outermost.callback(cluster.close)
        return cluster

    @cached_property
    def registry(self) -> Registry:
        """The shared registry."""
        return Registry(self.workspace)

    def new_cluster(self, controllers: bool = False) -> Cluster:
        cluster = Cluster(self.workspace, controllers)
        self._scope.callback(cluster.close)
        return cluster

    def new_registry(self) -> Registry:
        registry = Registry(self.workspace)
        self._scope.callback(registry.close)
        return registry

    def proxy(self, cluster: Cluster | None = None) -> Proxy:
        cluster = cluster or self.cluster
        proxy = Proxy(cluster.operator, cluster.authority.issue())
        self._scope.callback(proxy.close)
        return proxy

    def spawn(
        self, *command: Argument, env: Environment | None = None, cwd: Path | None = None
    ) -> Process:
        """Start any program in the background."""
        process = self.workspace.spawn(*command, env=env, cwd=cwd)
        self._scope.callback(process.kill)
        return process

    def host(
        self,
        *reconcilers: Json,
        access: Access | None = None,
        flags: Sequence[Argument] = (),
        cache: Path | None = None,
        env: Environment | None = None,
        wait: bool = True,
    ) -> Host:
        """Start `wasmop run`. With `wait`, return once the given Reconcilers are ready."""
        __tracebackhide__ = True
        access = access or self.cluster.operator
        host = Host(self.workspace, access, cache or self.cache, reconcilers, flags, env)
        self.hosts.append(host)
        self._scope.callback(self.hosts.remove, host)
        self._scope.callback(host.kill)
        if wait:
            host.wait_ready()
        return host

    def wasmop(
        self,
        *arguments: Argument,
        access: Access | None = None,
        check: bool = True,
        stdin: str = "",
        env: Environment | None = None,
        cwd: Path | None = None,
    ) -> Finished:
        """Run a `wasmop` command. It sees a cluster only through `access`."""
        __tracebackhide__ = True
        defaults = {"WASMOP_CACHE_DIR": self.cache}
        if access:
            defaults["KUBECONFIG"] = access.kubeconfig
        env = {**defaults, **(env or {})}
        return self.workspace.run("wasmop", *arguments, check=check, stdin=stdin, env=env, cwd=cwd)

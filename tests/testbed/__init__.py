"""A real Kubernetes control plane and registry on loopback, for tests, benchmarks and the demo."""

from testbed.access import Access
from testbed.api import Api, ApiError
from testbed.audit import Request
from testbed.bed import Testbed
from testbed.cluster import Cluster
from testbed.host import Host
from testbed.objects import Json, condition, dig, load, manifest, reconciler, rule, unique
from testbed.paths import DIST, EXAMPLES, ROOT, plugin
from testbed.proxy import Proxy
from testbed.registry import Registry
from testbed.waiting import consistently, eventually
from testbed.workspace import Process, Workspace

__all__ = [
    "DIST",
    "EXAMPLES",
    "ROOT",
    "Access",
    "Api",
    "ApiError",
    "Cluster",
    "Host",
    "Json",
    "Process",
    "Proxy",
    "Registry",
    "Request",
    "Testbed",
    "Workspace",
    "condition",
    "consistently",
    "dig",
    "eventually",
    "load",
    "manifest",
    "plugin",
    "reconciler",
    "rule",
    "unique",
]

"""kube-controller-manager, with the controllers that workloads and deletion need."""

from testbed.access import Access
from testbed.objects import condition
from testbed.workspace import Process, Workspace

CONTROLLERS = [
    "garbage-collector",
    "namespace",
    "deployment",
    "replicaset",
    "statefulset",
    "daemonset",
    "job",
    "ttl-after-finished",
    "persistentvolumeclaim-protection",
    "clusterrole-aggregation",
]
CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"


class Controllers:
    def __init__(self, workspace: Workspace, access: Access) -> None:
        self._workspace = workspace
        self._access = access
        self._known_kinds: set[str] = set()
        self.process = self._spawn()

    def restart(self) -> None:
        self.process.kill()
        self.process = self._spawn()

    def learn_kinds(self, plural: str = "") -> None:
        """Have the garbage collector watch every custom kind, or the one named `plural.group`.

        By itself it looks for new kinds every 30 s, and no flag changes that. A restart is quicker.
        """
        if self._served_kinds(plural) - self._known_kinds:
            self.restart()

    def _served_kinds(self, plural: str = "") -> set[str]:
        selector = f"metadata.name={plural}" if plural else ""
        crds = self._access.api.request("GET", CRDS, fieldSelector=selector)["items"]
        served = [crd for crd in crds if condition(crd, "Established").get("status") == "True"]
        return {crd["metadata"]["uid"] for crd in served}

    def _spawn(self) -> Process:
        self._known_kinds = self._served_kinds()
        return self._workspace.spawn(
            "kube-controller-manager",
            f"--kubeconfig={self._access.kubeconfig}",
            f"--controllers={','.join(f'{name}-controller' for name in CONTROLLERS)}",
            "--leader-elect=false",
            "--secure-port=0",
            "--kube-api-qps=500",
            "--kube-api-burst=1000",
            env={"GOGC": "300"},
        )

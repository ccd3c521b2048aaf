"""The real kube-scheduler, for the Pods that name it. The simulated node takes the others."""

import json

from testbed.bed import Testbed
from testbed.node import SCHEDULER


def start_scheduler(testbed: Testbed) -> None:
    config = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "clientConnection": {"kubeconfig": str(testbed.cluster.admin.kubeconfig)},
        "leaderElection": {"leaderElect": False},
        "profiles": [{"schedulerName": SCHEDULER}],
    }
    path = testbed.workspace.directory("scheduler") / "config.json"
    path.write_text(json.dumps(config))
    testbed.spawn("kube-scheduler", f"--config={path}", "--secure-port=0")

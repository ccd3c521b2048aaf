"""Memcached: a second operator in the same process"""

from demo_scenes.stage import Stage
from testbed import EXAMPLES, load

SAMPLE = EXAMPLES / "memcached.yaml"


def play(stage: Stage) -> None:
    [memcached] = load(SAMPLE)

    stage.say("Another Reconciler adds another kind, with no restart.")
    stage.install("memcached")
    stage.kubectl("apply", "-f", SAMPLE)
    stage.api.wait_condition(memcached)
    stage.kubectl("get", "memcacheds,deployments")

    stage.say("It scales like a built-in workload.")
    stage.kubectl("scale", f"memcached/{memcached['metadata']['name']}", "--replicas=5")
    stage.api.wait(memcached, lambda live: live["status"]["readyReplicas"] == 5)
    stage.kubectl("get", "memcacheds,deployments")

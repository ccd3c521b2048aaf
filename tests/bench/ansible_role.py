"""The CPU for one reconcile of the tutorial's role, through wasmop and through ansible-playbook."""

import resource
import statistics
from pathlib import Path

from bench.harness import results, table
from bench.harness.flags import flag_parser, positive
from bench.harness.metrics import Metrics
from bench.harness.results import Limit, Row
from bench.harness.usage import Usage
from bench.hello.operators import Wasmop
from testbed import ROOT, Cluster, Testbed, eventually
from testbed.ansible import PLAYBOOK, Project, succeeded

PROJECT = ROOT / "tests/e2e/ansible_operator/memcached"
# What each round does to every parent, and the size that it gives them.
ROUNDS = {"new": 1, "edited": 2}


def sizes(cluster: Cluster, namespace: str) -> list[int]:
    deployments = cluster.api.list("apps/v1", "Deployment", namespace)
    return [each["spec"]["replicas"] for each in deployments]


def through_wasmop(
    cluster: Cluster, project: Project, wasmop: Wasmop, namespace: str, size: int, count: int
) -> float:
    """Milliseconds for each parent: all of its passes, writes and watch events."""
    usage = Usage(wasmop.process.pid)
    for index in range(count):
        parent = cluster.api.apply(project.parent(f"cache-{index}", namespace, {"size": size}))
    eventually(lambda: sizes(cluster, namespace) == [size] * count, "each Deployment")
    wasmop.wait_quiet()
    used = usage.cpu_milliseconds()
    assert all(map(succeeded, cluster.api.list(parent["apiVersion"], parent["kind"], namespace)))
    return used / count


def through_ansible(
    cluster: Cluster, project: Project, namespace: str, size: int, count: int
) -> float:
    """Milliseconds for each parent, of ansible-playbook and the processes that it starts."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    for index in range(count):
        project.play(cluster, project.parent(f"cache-{index}", namespace, {"size": size}))
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    assert sizes(cluster, namespace) == [size] * count
    return (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime) * 1000 / count


def main() -> None:
    parser = flag_parser(__doc__)
    flag = parser.add_argument
    flag("--size", type=positive, default=100, help="parents for wasmop")
    flag("--plays", type=positive, default=100, help="parents for ansible-playbook")
    flag("--repeats", type=positive, default=3, help="for wasmop")
    flag("--playbook", type=Path, default=PLAYBOOK, help="the ansible-playbook to run")
    flags = parser.parse_args()
    ours: dict[str, list[float]] = {name: [] for name in ROUNDS}
    with Testbed() as testbed:
        cluster = testbed.new_cluster()
        project = Project(testbed, PROJECT, flags.playbook)
        wasmop = Wasmop(testbed, flags.wasmop, [project.reconciler()])
        metrics = Metrics(testbed)
        wasmop.start(cluster, metrics.flag)
        wasmop.wait_ready()
        wasmop.wait_quiet()
        for _ in range(flags.repeats):
            namespace = cluster.namespace()
            for name, size in ROUNDS.items():
                used = through_wasmop(cluster, project, wasmop, namespace, size, flags.size)
                ours[name].append(used)
        calls = metrics.total("plugin_cpu_seconds_count")
        call = metrics.total("plugin_cpu_seconds_sum") * 1000 / calls
        calls /= flags.repeats * len(ROUNDS) * flags.size
        wasmop.stop()
        # This run is not counted, since it fills Ansible's cache of the API's kinds.
        through_ansible(cluster, project, cluster.namespace(), 1, 1)
        namespace = cluster.namespace()
        theirs = {
            name: through_ansible(cluster, project, namespace, size, flags.plays)
            for name, size in ROUNDS.items()
        }
    rows = []
    for index, name in enumerate(ROUNDS):
        measure = f"CPU of an Ansible role for each {name} parent"
        share = [statistics.median(ours[name]) / theirs[name]]
        note = table.quantity(theirs[name], "ms")
        rows += [
            Row(f"ansible-{index}-cpu", measure, "ms", ours[name], limits=[Limit(10)]),
            Row(
                f"ansible-{index}-share",
                "That, over ansible-playbook's",
                "x",
                share,
                limits=[Limit(0.01)],
                note=note,
            ),
        ]
    results.save(*rows)
    print(table.markdown(rows))
    print(f"\nA reconcile took {calls:.2g} plugin calls, each of {call:.2g} ms.")


if __name__ == "__main__":
    main()

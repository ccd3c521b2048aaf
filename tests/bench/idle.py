"""The CPU time and the wake-ups of a host that has many Reconcilers and nothing to do."""

import re
import time
from pathlib import Path

from testbed import Testbed, plugin, unique
from testbed.host import Host
from testbed.scripted import Scripted

RECONCILERS = 100
# Long enough for the one look at its rights that follows a Reconciler's start.
SETTLING_SECONDS = 12
SECONDS = 20


def counters(host: Host) -> tuple[float, int]:
    """Seconds on a CPU, and how often a thread has gone to sleep."""
    threads = list(Path(f"/proc/{host.process.pid}/task").iterdir())
    nanoseconds = sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads)
    statuses = "".join((thread / "status").read_text() for thread in threads)
    sleeps = re.findall(r"^voluntary_ctxt_switches:\s*(\d+)", statuses, re.MULTILINE)
    return nanoseconds / 1e9, sum(map(int, sleeps))


def main() -> None:
    with Testbed() as testbed:
        api, group = testbed.cluster.api, f"{unique('g')}.example.com"
        source = testbed.registry.push(plugin("scripted"))
        host = testbed.host(wait=False)
        names = []
        for index in range(RECONCILERS):
            things = Scripted(testbed, group, source=source, namespaces=[f"team-{index}"])
            api.apply(things.reconciler)
            names.append(things.name)
            if index == 0:
                # It installs the CRD.
                host.wait_ready(things.name)
        host.wait_ready(*names)
        time.sleep(SETTLING_SECONDS)
        cpu_before, wakes_before = counters(host)
        time.sleep(SECONDS)
        cpu, wakes = counters(host)
        print(
            f"{RECONCILERS} idle Reconcilers: {(cpu - cpu_before) / SECONDS:.2%} of a core, "
            f"{(wakes - wakes_before) / SECONDS:.0f} wake-ups a second"
        )


if __name__ == "__main__":
    main()

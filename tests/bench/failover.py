"""How long a standby takes to serve a new parent after its leader is stopped or killed."""

import statistics
import time

from testbed import Testbed, unique
from testbed.fleet import Fleet

ROUNDS = 3
TARGETS = {"SIGTERM": 3.0, "SIGKILL": 20.0}


def main() -> None:
    with Testbed() as testbed:
        group = f"{unique('g')}.example.com"
        fleet = Fleet(testbed, group, unique("r"), testbed.cluster.namespace())
        leader = fleet.replica("--leader-elect")
        leader.wait_log("leading")
        fleet.apply()
        fleet.wait("Serving")
        fleet.populate(100)
        for how, target in TARGETS.items():
            seconds = []
            for _ in range(ROUNDS):
                standby = fleet.replica("--leader-elect")
                standby.wait_log("prepared")
                began = time.monotonic()
                if how == "SIGTERM":
                    leader.stop()
                else:
                    leader.kill()
                fleet.populate(1, unique("after"))
                seconds.append(time.monotonic() - began)
                leader = standby
            median, worst = statistics.median(seconds), max(seconds)
            print(f"{how}: median {median:.1f} s, worst {worst:.1f} s (target {target:.0f} s)")


if __name__ == "__main__":
    main()

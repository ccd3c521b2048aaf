"""The host's CPU time for one admission call of a Rust plugin, as the API server makes it."""

import statistics

from bench.harness.metrics import Metrics
from bench.harness.usage import Usage
from testbed import Testbed, eventually
from testbed.scripted import Scripted, config_map

TARGET_MILLISECONDS = 2
REQUESTS = 500
REPEATS = 3


def main() -> None:
    with Testbed() as testbed:
        api, port, metrics = testbed.cluster.api, testbed.workspace.port(), Metrics(testbed)
        admission = {"mutate": {"patch": {"spec": {"colour": "red"}}}, "validate": {}}
        things = Scripted(testbed, config={"admission": admission})
        flags = [
            "--webhook-addr",
            f"127.0.0.1:{port}",
            "--webhook-url",
            f"https://127.0.0.1:{port}",
        ]
        host = things.serve(flags=[*flags, metrics.flag, "--log-level", "info"]).host
        parent = things.manifest("default", objects=[config_map(f"c{n}", a="b") for n in range(5)])
        path = api.path(things.api_version, things.kind, None, "default")

        def is_defaulted() -> bool:
            # A dry run leads to no pass, so all of the time is the webhooks'.
            return "colour" in api.request("POST", path, parent, dryRun="All")["spec"]

        eventually(is_defaulted, "the webhook being called")
        figures = []
        for _ in range(REPEATS):
            before = metrics.total("webhook_requests_total")
            usage = Usage(host.process.pid)
            assert all(is_defaulted() for _ in range(REQUESTS))
            used = usage.cpu_milliseconds()
            figures.append(used / (metrics.total("webhook_requests_total") - before))
        print(
            f"One admission call: {statistics.median(figures):.2f} ms of host CPU, with TLS "
            f"(median of {REPEATS}; the target is under {TARGET_MILLISECONDS} ms)"
        )


if __name__ == "__main__":
    main()

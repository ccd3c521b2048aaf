"""From a change being sent until a watch shows the Deployment as it should be."""

import json
import statistics
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

from bench.harness.results import Limit, Row, Side
from bench.hello import job
from bench.hello.samples import Samples
from testbed import Api, Json, manifest

# Of each sort. Each goes to another parent, which bounds them in a small run.
CHANGES = 200
# Percentiles need two changes of each sort.
LEAST_PARENTS = 4
# Lets the status write that follows a change pass before the next change.
GAP_SECONDS = 0.025
MEASURES = {"edit": "Edit to child updated", "drift": "Drift to repaired"}


def measure(api: Api, side: Side, size: int, samples: Samples) -> None:
    untouched = iter(job.parents(size))
    with _deployment_changes(api) as changes:

        def milliseconds(subject: Json, spec: Json, replicas: int) -> float:
            time.sleep(GAP_SECONDS)
            wanted, began = (subject["metadata"]["name"], replicas), time.perf_counter()
            api.patch(subject, {"spec": spec})
            assert wanted in changes, "the watch of Deployments ended"
            return (time.perf_counter() - began) * 1000

        edits, drifts = [], []
        for _ in range(min(CHANGES, size // 2)):
            edits.append(milliseconds(next(untouched), {"size": 2}, replicas=2))
            name = next(untouched)["metadata"]["name"]
            child = manifest("apps/v1", "Deployment", name, job.NAMESPACE)
            drifts.append(milliseconds(child, {"replicas": 7}, replicas=1))
        samples.add(side, **_percentiles("edit", edits), **_percentiles("drift", drifts))


def rows(samples: Samples, size: int) -> list[Row]:
    return [
        samples.row(
            f"{sort}_{percentile}",
            f"{sort}-{percentile}",
            f"{words} among {size:,} parents, {percentile}",
            "ms",
            Limit(1.1, "peer"),
        )
        for sort, words in MEASURES.items()
        for percentile in ("p50", "p99")
    ]


def _percentiles(sort: str, times: Sequence[float]) -> dict[str, float]:
    cuts = statistics.quantiles(times, n=100, method="inclusive")
    return {f"{sort}_p50": cuts[49], f"{sort}_p99": cuts[98]}


@contextmanager
def _deployment_changes(api: Api) -> Iterator[Iterator[tuple[str, int]]]:
    """The name and replicas of each Deployment that changes from now on."""
    path = api.path("apps/v1", "Deployment")
    version = api.request("GET", path, limit="1")["metadata"]["resourceVersion"]
    with closing(api.connect()) as connection:
        connection.request("GET", f"{path}?watch=1&resourceVersion={version}", headers=api.headers)
        changed = (json.loads(line)["object"] for line in connection.getresponse())
        yield ((each["metadata"]["name"], each["spec"]["replicas"]) for each in changed)

"""One Hello call in a fresh instance, in each language, against one apply's round trip."""

import statistics
from pathlib import Path

from bench.harness import results, table
from bench.harness.flags import flag_parser, positive
from bench.harness.floor import Floor
from bench.harness.metrics import Metrics
from bench.harness.results import Limit, Row
from bench.harness.usage import Usage
from bench.hello.job import GROUP
from bench.hello.operators import Wasmop, hello_reconciler
from bench.hello.samples import Samples
from testbed import Cluster, Json, Testbed, eventually, manifest, plugin, unique

LANGUAGES = {"rust": "Rust", "go": "Go", "python": "Python", "typescript": "TypeScript"}
LIMITS = {"rust": [Limit(1 / 20, "floor")]}
SIZE = 2


class Hellos:
    """Converged parents, served by one language's conformance plugin."""

    def __init__(
        self, testbed: Testbed, cluster: Cluster, program: Path, language: str, count: int
    ) -> None:
        self._cluster = cluster
        self._floor = Floor(testbed, cluster.operator)
        self._metrics = Metrics(testbed)
        self._namespace = cluster.namespace()
        group, source = f"{language}.{GROUP}", plugin(f"conformance-{language}")
        self.wasmop = Wasmop(testbed, program, [hello_reconciler(language, group, source)])
        self.wasmop.start(cluster, self._metrics.flag)
        self.wasmop.wait_ready()
        self._parents = [
            manifest(f"{group}/v1", "Hello", f"hello-{index}", self._namespace, spec={"size": SIZE})
            for index in range(count)
        ]
        self._floor.send([[self._floor.create(parent)]] for parent in self._parents)
        eventually(lambda: len(self._deployments()) == count, "a Deployment for each Hello")
        self.wasmop.wait_quiet()
        assert {each["spec"]["replicas"] for each in self._deployments()} == {SIZE}
        assert len(cluster.api.list("v1", "Service", self._namespace)) == count

    def call_each(self) -> dict[str, float]:
        """Milliseconds of CPU for a call, and for the whole of a pass that writes nothing."""
        total, since = self._metrics.total, self._cluster.audit.mark()
        calls, seconds = total("plugin_cpu_seconds_count"), total("plugin_cpu_seconds_sum")
        usage = Usage(self.wasmop.process.pid)
        edit = {"metadata": {"annotations": {"example.com/edit": unique("edit")}}}
        self._floor.send(([[self._floor.patch(each, edit)]] for each in self._parents), 1)
        self.wasmop.wait_quiet()
        used = usage.cpu_milliseconds()
        calls = total("plugin_cpu_seconds_count") - calls
        seconds = total("plugin_cpu_seconds_sum") - seconds
        assert calls >= len(self._parents), f"{calls:g} calls for {len(self._parents)} edits"
        assert not total("reconcile_errors_total"), self.wasmop.process.output()[-4000:]
        assert not self._cluster.audit.writes(since), "a call gave a different result"
        return {"call": seconds / calls * 1000, "whole": used / calls}

    def apply_each(self) -> float:
        """The median milliseconds for applying a new Deployment like a Hello's, one at a time."""
        namespace = self._cluster.namespace()
        copies = [
            manifest(
                "apps/v1", "Deployment", each["metadata"]["name"], namespace, spec=each["spec"]
            )
            for each in self._deployments()
        ]
        timing = self._floor.send(([[self._floor.apply(each)]] for each in copies), 1)
        return statistics.median(timing.each) * 1000

    def _deployments(self) -> list[Json]:
        return self._cluster.api.list("apps/v1", "Deployment", self._namespace)


def measure(hellos: Hellos, language: str, repeats: int) -> Row:
    samples = Samples(language)
    for _ in range(repeats):
        samples.add("wasmop", **hellos.call_each())
        samples.add("floor", call=hellos.apply_each())
    whole = table.quantity(statistics.median(samples.of("wasmop", "whole")), "ms")
    return Row(
        f"languages-{list(LANGUAGES).index(language)}-{language}",
        f"One Hello call in {LANGUAGES[language]}, beside one apply",
        "ms",
        wasmop=samples.of("wasmop", "call"),
        floor=samples.of("floor", "call"),
        limits=LIMITS.get(language, []),
        note=f"{whole} with the pass around it",
    )


def main() -> None:
    parser = flag_parser(__doc__)
    flag = parser.add_argument
    flag("--languages", nargs="+", choices=LANGUAGES, default=list(LANGUAGES), help="which to run")
    flag("--size", type=positive, default=100, help="parents, and so calls in a repeat")
    flag("--repeats", type=positive, default=5, help="in each language")
    flags = parser.parse_args()
    rows = []
    with Testbed() as testbed:
        cluster = testbed.new_cluster()
        for language in flags.languages:
            hellos = Hellos(testbed, cluster, flags.wasmop, language, flags.size)
            rows.append(measure(hellos, language, flags.repeats))
            hellos.wasmop.stop()
    results.save(*rows)
    print(f"\n{table.markdown(rows)}")


if __name__ == "__main__":
    main()

"""One commit that changes many Applications, over ten Kustomize overlays of one repository."""

import time
from collections import Counter
from pathlib import Path

from bench.gitops.replay import Replay, Witness
from bench.gitops.shops import (
    ARGO,
    CONTROL_PLANE,
    OVERLAYS,
    Shop,
    commit_image,
    commit_overlays,
    image_of,
)
from bench.harness import results, table
from bench.harness.flags import flag_parser, positive
from bench.harness.floor import Floor
from bench.harness.memory import Memory
from bench.harness.results import Limit, Row
from bench.harness.usage import Usage
from bench.hello.operators import TIMEOUT, Wasmop
from bench.hello.samples import Samples
from bench.hello.writes import Writes
from testbed import Json, Testbed, dig
from testbed.git import HttpGitServer

REFRESH = {"metadata": {"annotations": {"argocd.argoproj.io/refresh": "normal"}}}


class Estate:
    """A control plane on which wasmop has synced every Application once."""

    def __init__(self, testbed: Testbed, git: HttpGitServer, program: Path, size: int) -> None:
        self._git = git
        self._cluster = cluster = testbed.new_cluster()
        self._floor = floor = Floor(testbed, cluster.operator)
        self._shops = [Shop(index) for index in range(size)]
        self._repository = git.repository("deploy")
        commit_overlays(self._repository)
        cluster.namespace(CONTROL_PLANE)
        floor.send([[floor.create(shop.namespace())]] for shop in self._shops)

        example = testbed.registry.publish_example("application")
        # No poll finds a commit before the refresh that starts the clock.
        example["spec"]["config"]["pollSeconds"] = int(TIMEOUT)
        self.wasmop = Wasmop(testbed, program, [example])
        self.wasmop.start(cluster)
        self.wasmop.wait_ready()
        self._applications = [shop.application(self._repository) for shop in self._shops]
        commit = commit_image(self._repository, "shop:0")
        floor.send([[floor.create(application)]] for application in self._applications)
        self._wait_synced(commit, "shop:0")
        self._first_peak = Memory.of(self.wasmop.process.pid).peak
        self._witness = Witness(cluster.api, floor, self._shops[-1], self._applications[-1])

    def release(self, image: str, samples: Samples) -> Replay:
        """Commit a new image, and have the first Application notice it as after a webhook."""
        audit, commit = self._cluster.audit, commit_image(self._repository, image)
        since, fetches, writes = audit.mark(), len(self._git.fetches), Writes(self._cluster)
        usage, began = Usage(self.wasmop.process.pid), time.time()
        self._cluster.api.patch(self._applications[0], REFRESH)
        self._wait_synced(commit, image)

        sent = audit.writes(since)
        to_each = Counter(write.name for write in sent if write.resource == "applications")
        samples.add(
            "wasmop",
            seconds=max(writes.times()) - began,
            fetches=len(self._git.fetches) - fetches,
            most_writes=max(to_each.values()),
            memory=max(self._first_peak, usage.peak_mebibytes()),
            cpu_seconds=usage.cpu_milliseconds() / 1000,
            writes=len(sent),
            dry_runs=len(audit.writes(since, dry_run=True)),
        )
        replay = self._witness.last_sync(commit, image)
        assert replay.requests * len(self._shops) <= len(sent), (
            "the floor would write more than wasmop"
        )
        return replay

    def replay(self, replay: Replay, samples: Samples) -> None:
        timing = self._floor.send(map(replay.to, self._shops))
        samples.add("floor", seconds=timing.seconds, writes=timing.requests)

    def _wait_synced(self, commit: str, image: str) -> None:
        api = self._cluster.api

        def is_synced(application: Json) -> bool:
            sync, state = (
                dig(application, "status", part) or {} for part in ("sync", "operationState")
            )
            found = sync.get("status"), sync.get("revision"), state.get("phase")
            return found == ("Synced", commit, "Succeeded") and "operation" not in application

        # A list of them all would take the API server's time from wasmop.
        for application in (self._applications[0], self._applications[-1]):
            api.wait(application, is_synced, TIMEOUT)
        self.wasmop.wait_quiet()
        listed = api.list(ARGO, "Application", CONTROL_PLANE)
        behind = [each["metadata"]["name"] for each in listed if not is_synced(each)]
        assert not behind, f"wasmop came to rest before it had synced {behind[:5]}"
        images = Counter(map(image_of, api.list("apps/v1", "Deployment")))
        assert images == {image: len(self._shops)}, images


def rows(samples: Samples, size: int) -> list[Row]:
    job = f"{size:,} Applications over {OVERLAYS} overlays, from a commit to all synced"
    return [
        samples.row("seconds", "applications-1-time", job, "s", Limit(1.5, "floor")),
        samples.row("fetches", "applications-2-fetches", "Fetches for that", "", Limit(1)),
        samples.row(
            "most_writes", "applications-3-writes", "Most writes to one Application", "", Limit(4)
        ),
        samples.row("memory", "applications-4-memory", "Peak memory for that", "MiB", Limit(300)),
    ]


def main() -> None:
    parser = flag_parser(__doc__)
    parser.add_argument("--size", type=positive, default=1000, help="Applications")
    parser.add_argument("--repeats", type=positive, default=3, help="commits")
    flags = parser.parse_args()
    samples = Samples(f"{flags.size} Applications")
    with Testbed() as testbed, HttpGitServer(testbed.workspace.directory("git")) as git:
        estate = Estate(testbed, git, flags.wasmop, flags.size)
        replays = [estate.release(f"shop:{index + 1}", samples) for index in range(flags.repeats)]
        estate.wasmop.stop()
        for replay in replays:
            estate.replay(replay, samples)
    measured = rows(samples, flags.size)
    results.save(*measured)
    print(f"\n{table.markdown(measured)}")


if __name__ == "__main__":
    main()

"""The time from a git host's webhook to an Application that has synced the commit."""

import json
import statistics
import time

from testbed import Json, Testbed, dig, manifest, pushes
from testbed.git import HttpGitServer, Repository

ROUNDS = 10
LOOK_EVERY = 0.01
# The host lists a repository at most once a second for pushes, and a real one is rarely so busy.
BETWEEN_ROUNDS = 1.5


def commit(repository: Repository, number: int) -> str:
    settings = manifest("v1", "ConfigMap", "settings", data={"round": str(number)})
    return repository.commit({"app/settings.json": json.dumps(settings)})


def has_synced(application: Json, revision: str) -> bool:
    state = dig(application, "status", "operationState") or {}
    return (state.get("phase"), dig(state, "syncResult", "revision")) == ("Succeeded", revision)


def main() -> None:
    with Testbed() as testbed, HttpGitServer(testbed.workspace.directory("git")) as git:
        api, port, repository = testbed.cluster.api, testbed.workspace.port(), git.repository()
        namespace = testbed.cluster.namespace("argocd")
        example = testbed.registry.publish_example("application")
        secret = {"WASMOP_PUSH_SECRET": pushes.SECRET}
        testbed.host(example, flags=[f"--push-addr=127.0.0.1:{port}"], env=secret)
        spec = {
            "project": "default",
            "source": {"repoURL": repository.url, "path": "app"},
            "destination": {"name": "in-cluster", "namespace": testbed.cluster.namespace()},
            "syncPolicy": {"automated": {}},
        }
        first = commit(repository, 0)
        app = api.apply(manifest("argoproj.io/v1alpha1", "Application", "a", namespace, spec=spec))
        api.wait(app, lambda live: has_synced(live, first))
        seconds = []
        for number in range(1, ROUNDS + 1):
            time.sleep(BETWEEN_ROUNDS)
            revision, began = commit(repository, number), time.monotonic()
            assert pushes.from_github(port, repository.url) == 200
            while not has_synced(api.refresh(app), revision):
                time.sleep(LOOK_EVERY)
            seconds.append(time.monotonic() - began)
        print(
            f"push to synced: median {statistics.median(seconds):.2f} s, worst {max(seconds):.2f} s"
        )


if __name__ == "__main__":
    main()

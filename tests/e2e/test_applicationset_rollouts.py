"""RollingSync and reverse deletion, with the Application plugin doing the syncs."""

import json
from collections.abc import Iterator
from dataclasses import dataclass

import pytest

from application_sets import Argo, example
from applications import REFRESH
from testbed import Json, condition, consistently, dig, eventually, manifest, unique
from testbed.git import HttpGitServer, Repository

ENVIRONMENTS = {"dev": "dev", "prod-a": "prod", "prod-b": "prod", "lab": "none"}
OUTCOME = "testbed.wasmop.dev/outcome"
HOLD = "test.wasmop.dev/hold"


@pytest.fixture(scope="module")
def git(tmp_path_factory) -> Iterator[HttpGitServer]:
    with HttpGitServer(tmp_path_factory.mktemp("git")) as server:
        yield server


@pytest.fixture(scope="module")
def argo(testbed, cluster, registry, git) -> Argo:
    namespace = cluster.namespace()
    host = testbed.host(
        *(example(registry, it, namespace) for it in ("application", "applicationset"))
    )
    return Argo(cluster.api, namespace, namespace, git.repository("unused"), host)


@dataclass
class Rolling:
    """A set with the steps dev and prod. Each Application is a Pod in `namespace`."""

    argo: Argo
    repository: Repository
    namespace: str
    appset: Json

    def commit(self, version: str, unready: tuple[str, ...] = ()) -> str:
        files = {}
        for name in ENVIRONMENTS:
            pod = manifest("v1", "Pod", name, spec={"containers": [{"name": "a", "image": "a"}]})
            outcome = "unready" if name in unready else "run"
            pod["metadata"]["annotations"] = {"version": version, OUTCOME: outcome}
            files[f"{name}/pod.json"] = json.dumps(pod)
        return self.repository.commit(files)

    def refresh(self, *names: str) -> None:
        for name in names:
            change = {"metadata": {"annotations": {REFRESH: "normal"}}}
            self.argo.api.patch(self.argo.applications(self.appset)[name], change)

    def versions(self) -> dict[str, str]:
        pods = [pod["metadata"] for pod in self.argo.api.list("v1", "Pod", self.namespace)]
        return {pod["name"]: pod["annotations"]["version"] for pod in pods}

    def wait(self, revision: str, *stages: str) -> Json:
        """For the stages of dev, prod-a and prod-b."""

        def reached(live: Json) -> bool:
            stored = [it for it in live["status"]["applicationStatus"] if it["step"] != "-1"]
            found = [(it["status"], it["targetRevisions"]) for it in stored]
            return found == [(stage, [revision]) for stage in stages]

        self.argo.api.wait(self.appset, reached)
        return self.argo.api.refresh(self.appset)


@pytest.fixture
def rolling(argo, git, namespace) -> Rolling:
    repository = git.repository(unique("deploy"))
    elements = [{"name": name, "env": env} for name, env in ENVIRONMENTS.items()]
    steps: list[Json] = [
        {"matchExpressions": [{"key": "env", "operator": "In", "values": [env]}]}
        for env in ("dev", "prod")
    ]
    steps[1]["maxUpdate"] = "50%"
    strategy = {"type": "RollingSync", "deletionOrder": "Reverse", "rollingSync": {"steps": steps}}
    appset = argo.new_set({"list": {"elements": elements}}, strategy=strategy)
    template = appset["spec"]["template"]
    template["metadata"]["labels"] = {"env": "{{env}}"}
    template["spec"]["source"] = {"repoURL": repository.url, "path": "{{name}}"}
    template["spec"]["destination"]["namespace"] = namespace
    template["spec"]["syncPolicy"] = {"automated": {"prune": True}, "retry": {"limit": 0}}
    return Rolling(argo, repository, namespace, appset)


def test_steps_sync_in_order_through_a_restart_and_a_new_commit(argo, api, cluster, rolling):
    first = rolling.commit("1", unready=("dev",))
    api.apply(rolling.appset)
    live = rolling.wait(first, "Progressing", "Waiting", "Waiting")
    assert condition(live, "RolloutProgressing")["message"].endswith("step 1")
    eventually(lambda: rolling.versions() == {"dev": "1"}, "the first step alone")
    argo.host.kill()
    argo.host.start()

    second = rolling.commit("2", unready=("prod-a",))
    rolling.refresh(*ENVIRONMENTS)
    rolling.wait(second, "Healthy", "Progressing", "Waiting")
    eventually(lambda: rolling.versions() == {"dev": "2", "prod-a": "2"}, "one of two")

    # The last to be synced is the first to hear of it.
    third = rolling.commit("3", unready=("dev",))
    rolling.refresh("prod-b", "prod-a", "dev")
    rolling.wait(third, "Progressing", "Waiting", "Waiting")
    eventually(lambda: rolling.versions() == {"dev": "3", "prod-a": "2"}, "a new start")

    fourth = rolling.commit("4")
    rolling.refresh(*ENVIRONMENTS)
    live = rolling.wait(fourth, "Healthy", "Healthy", "Healthy")
    assert rolling.versions() == {"dev": "4", "prod-a": "4", "prod-b": "4"}
    assert condition(live, "RolloutProgressing")["status"] == "False"
    applications = argo.applications(rolling.appset)
    history = {
        name: [it["revision"] for it in dig(each, "status", "history") or []]
        for name, each in applications.items()
    }
    assert history == {
        "dev": [first, second, third, fourth],
        "prod-a": [second, fourth],
        "prod-b": [fourth],
        "lab": [],
    }
    assert applications["lab"]["spec"]["syncPolicy"]["automated"]["enabled"] is False


def test_a_failed_hook_stops_the_rollout_and_a_new_spec_starts_it_again(argo, api, rolling):
    container = {"name": "a", "image": "smoke:fail"}
    hook = manifest(
        "v1", "Pod", "smoke", spec={"restartPolicy": "Never", "containers": [container]}
    )
    hook["metadata"]["annotations"] = {"argocd.argoproj.io/hook": "PostSync", "version": "hook"}
    rolling.repository.commit({"dev/smoke.json": json.dumps(hook)})
    revision = rolling.commit("1")
    api.apply(rolling.appset)
    dev = eventually(lambda: argo.applications(rolling.appset)["dev"])
    api.wait(dev, lambda live: live["status"]["operationState"]["phase"] == "Failed")
    consistently(lambda: "prod-a" not in rolling.versions(), "the second step waits", seconds=1)
    rolling.wait(revision, "Progressing", "Waiting", "Waiting")

    source = {"directory": {"exclude": "smoke.json"}}
    api.patch(rolling.appset, {"spec": {"template": {"spec": {"source": source}}}})
    eventually(lambda: "prod-a" in rolling.versions(), "the second step begins")


def test_a_fix_replaces_a_sync_of_several_sources_that_waits_for_ever(argo, api, rolling):
    later = manifest("v1", "ConfigMap", "later")
    later["metadata"]["annotations"] = {"argocd.argoproj.io/sync-wave": "1"}
    rolling.repository.commit({"later/a.json": json.dumps(later)})
    rolling.commit("1", unready=("dev",))
    spec = rolling.appset["spec"]["template"]["spec"]
    source = spec.pop("source")
    spec["sources"] = [source, source | {"path": "later"}]
    rolling.appset["spec"]["generators"] = [{"list": {"elements": [{"name": "dev", "env": "dev"}]}}]
    api.apply(rolling.appset)
    eventually(lambda: rolling.versions() == {"dev": "1"}, "the first wave")
    fix = rolling.commit("2")
    rolling.refresh("dev")
    dev = argo.applications(rolling.appset)["dev"]
    api.wait(dev, lambda live: [it["revisions"] for it in live["status"]["history"]] == [[fix] * 2])


@pytest.mark.parametrize("how", ["Background", "Foreground"])
def test_the_last_step_is_deleted_first(argo, api, rolling, how):
    rolling.commit("1", unready=("dev",))
    api.apply(rolling.appset)
    api.patch(argo.wait_for(rolling.appset, *ENVIRONMENTS)["prod-b"], {"operation": {"sync": {}}})
    eventually(lambda: set(rolling.versions()) == {"dev", "prod-b"}, "a Pod in each step")
    pod = api.get("v1", "Pod", "prod-b", rolling.namespace)
    api.patch(pod, {"metadata": {"finalizers": [HOLD]}})
    api.delete(rolling.appset, propagation=how)

    def going() -> dict[str, bool]:
        return {name: it[2] is not None for name, it in argo.identities(rolling.appset).items()}

    waiting = {"dev": False, "lab": False, "prod-b": True}
    eventually(lambda: going() == waiting, "only the second step is deleted")
    consistently(lambda: going() == waiting, "the first step waits", seconds=0.5)
    api.patch(pod, {"metadata": {"finalizers": None}})
    eventually(lambda: not going() and not rolling.versions(), "all are deleted")
    api.wait_gone(rolling.appset)

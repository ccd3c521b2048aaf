"""A host that serves Applications, and a repository and namespace for each test."""

import copy
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from testbed import Api, Host, Json, Testbed, dig, manifest, unique
from testbed.git import HttpGitServer, Repository
from testbed.host import READY_TIMEOUT

ARGO = "argoproj.io/v1alpha1"
CASCADE = "resources-finalizer.argocd.argoproj.io"
REFRESH = "argocd.argoproj.io/refresh"
TRACKING = "argocd.argoproj.io/tracking-id"
AUTOMATED = {"automated": {"prune": True, "selfHeal": True}}


@dataclass
class Argo:
    testbed: Testbed
    host: Host
    git: HttpGitServer
    control_plane: str

    def configure(self, name: str, data: Json) -> None:
        """Sets one of Argo CD's ConfigMaps."""
        settings = manifest("v1", "ConfigMap", name, self.control_plane, data=data)
        self.testbed.cluster.api.apply(settings)

    def app(self, namespace: str, *objects: Json, **spec) -> "App":
        """An Application, not yet created, for a new repository that holds `objects`."""
        name = unique("app")
        repository = self.git.repository(name)
        spec = {
            "project": "default",
            "destination": {"server": "https://kubernetes.default.svc", "namespace": namespace},
            **spec,
            "source": {"repoURL": repository.url, "path": "app", **spec.get("source", {})},
        }
        subject = manifest(ARGO, "Application", name, self.control_plane, spec=spec)
        repository.commit({"app/README.md": "", **_files(objects)})
        return App(self.testbed, self.testbed.cluster.api, subject, repository, name, namespace)


@dataclass
class App:
    testbed: Testbed
    api: Api
    subject: Json
    repository: Repository
    name: str
    namespace: str

    def create(self) -> "App":
        self.api.create(self.subject)
        return self

    def patch(self, change: Json) -> None:
        self.api.patch(self.subject, change)

    def push(self, *objects: Json, files=None) -> str:
        """Commits, and asks for a refresh as a webhook would."""
        commit = self.repository.commit(_files(objects) | (files or {}))
        self.refresh()
        return commit

    def refresh(self) -> None:
        self.patch({"metadata": {"annotations": {REFRESH: "normal"}}})

    def act(self, *words: str, check=True):
        place = self.subject["metadata"]["namespace"]
        command = ["action", f"application/{self.name}", *words, "-n", place]
        return self.testbed.wasmop(*command, access=self.testbed.cluster.admin, check=check)

    def status(self) -> Json:
        return self.api.refresh(self.subject)["status"]

    def wait(self, sync="Synced", health="Healthy", phase="Succeeded", revision=None) -> Json:
        """Waits for that status, as long as a tool takes to compile. None matches anything."""
        __tracebackhide__ = True
        wanted = {
            ("sync", "status"): sync,
            ("sync", "revision"): revision,
            ("health", "status"): health,
            ("operationState", "phase"): phase,
        }

        def holds(live: Json) -> bool:
            is_over = phase == "Running" or "operation" not in live
            found = all(value in (None, dig(live["status"], *at)) for at, value in wanted.items())
            return is_over and found

        return self.api.wait(self.subject, holds, READY_TIMEOUT)["status"]

    def wait_condition(self, type: str, *parts: str) -> Json:
        __tracebackhide__ = True

        def holds(live: Json) -> bool:
            found = [each for each in live["status"]["conditions"] if each["type"] == type]
            return any(all(part in each["message"] for part in parts) for each in found)

        return self.api.wait(self.subject, holds, READY_TIMEOUT)["status"]

    def wait_message(self, text: str) -> None:
        __tracebackhide__ = True
        self.api.wait(
            self.subject, lambda live: text in live["status"]["operationState"]["message"]
        )

    def deployed(self, subject: Json) -> Json:
        """Names an object of the repository as it is on the cluster."""
        name = subject["metadata"]["name"]
        return manifest(subject["apiVersion"], subject["kind"], name, self.namespace)

    def live(self, subject: Json) -> Json | None:
        name = subject["metadata"]["name"]
        return self.api.find(subject["apiVersion"], subject["kind"], name, self.namespace)


@contextmanager
def serve(testbed: Testbed, flags=(), named_parents=None, **config) -> Iterator[Argo]:
    """The example Reconciler, with a control-plane namespace of its own."""
    control_plane = testbed.cluster.namespace()
    example = testbed.registry.publish_example("application")
    example["metadata"]["name"] = unique("application")
    example["spec"]["config"] = {"controlPlaneNamespace": control_plane, **config}
    example["spec"]["for"]["namespaces"] = [control_plane, f"{control_plane}-*"]
    if named_parents:
        example["spec"]["metrics"]["parents"] = named_parents
    with HttpGitServer(testbed.workspace.directory("git")) as git:
        yield Argo(testbed, testbed.host(example, flags=flags), git, control_plane)


def config_map(name: str, value: str = "1", **annotations: str) -> Json:
    return manifest("v1", "ConfigMap", name, metadata=_argo(annotations), data={"key": value})


def deployment(name: str, image: str = "web:1", **annotations: str) -> Json:
    pod = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [_container(image)]}}
    spec = {"replicas": 1, "selector": {"matchLabels": {"app": name}}, "template": pod}
    return manifest("apps/v1", "Deployment", name, metadata=_argo(annotations), spec=spec)


def job(name: str, image: str = "task:1", **annotations: str) -> Json:
    pod = {"spec": {"restartPolicy": "Never", "containers": [_container(image)]}}
    spec = {"backoffLimit": 0, "template": pod}
    return manifest("batch/v1", "Job", name, metadata=_argo(annotations), spec=spec)


def _container(image: str) -> Json:
    return {"name": "main", "image": image}


def _argo(annotations: dict[str, str]) -> Json:
    """`sync_wave` stands for `argocd.argoproj.io/sync-wave`."""
    named = {f"argocd.argoproj.io/{k.replace('_', '-')}": v for k, v in annotations.items()}
    return {"annotations": named}


def _files(objects) -> dict[str, str]:
    return {f"app/{each['metadata']['name']}.yaml": json.dumps(each) for each in objects}


def synced_by_argo_cd(app, subject):
    theirs = copy.deepcopy(subject)
    group, name = subject["apiVersion"].rpartition("/")[0], subject["metadata"]["name"]
    mark = f"{app.name}:{group}/{subject['kind']}:{app.namespace}/{name}"
    theirs["metadata"] |= {"namespace": app.namespace, "annotations": {TRACKING: mark}}
    return app.api.apply(theirs, manager="argocd-controller")

"""A host that serves Stacks, and a repository for each test."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from testbed import Api, Host, Json, Testbed, eventually, manifest, unique
from testbed.git import HttpGitServer, Repository
from testbed.node import LOG, OUTCOME

FINALIZER = "finalizer.stack.pulumi.com"
REQUEST = "pulumi.com/reconciliation-request"
RESTRICTED = {"pod-security.kubernetes.io/enforce": "restricted"}
PASSPHRASE = "correct-horse-battery-1"
# An unoptimised Pulumi on a loaded machine.
RUN_TIMEOUT = 300


NO_GIT = {"projectRepo": "", "branch": ""}


def program(outputs: Json, **fields) -> dict[str, str]:
    """A Pulumi YAML project that needs no provider."""
    project = {"name": "shop", "runtime": "yaml", "outputs": outputs, **fields}
    return {"Pulumi.yaml": json.dumps(project)}


def secret_ref(name: str, key: str) -> Json:
    return {"type": "Secret", "secret": {"name": name, "key": key}}


def literal(value: str) -> Json:
    return {"type": "Literal", "literal": {"value": value}}


def simulated(outcome: str = "succeed", log: str = "[wasmop/1] outputs {}\n") -> Json:
    """A `workspaceTemplate` whose Pods run nothing."""
    return {"spec": {"podTemplate": {"metadata": {"annotations": {OUTCOME: outcome, LOG: log}}}}}


@dataclass
class Stack:
    testbed: Testbed
    api: Api
    subject: Json
    repository: Repository
    namespace: str

    def create(self) -> "Stack":
        self.subject = self.api.create(self.subject)
        return self

    def patch(self, **spec) -> None:
        self.api.patch(self.subject, {"spec": spec})

    def act(self, *words: str, check=True):
        group = self.subject["apiVersion"].partition("/")[0]
        target = f"stacks.{group}/{self.subject['metadata']['name']}"
        command = ["action", target, *words, "-n", self.namespace]
        return self.testbed.wasmop(*command, access=self.testbed.cluster.admin, check=check)

    def wait(self, reason: str = "ProcessingCompleted", saying: str = "", commit=None) -> Json:
        """The status, once a true condition of the current generation has that reason and text."""
        __tracebackhide__ = True

        def holds(live: Json) -> bool:
            status = live["status"]
            [shown] = [each for each in status["conditions"] if each["status"] == "True"]
            return (
                status["observedGeneration"] == live["metadata"]["generation"]
                and shown["reason"] == reason
                and saying in shown["message"]
                and (commit is None or status["lastUpdate"]["lastAttemptedCommit"] == commit)
            )

        return self.api.wait(self.subject, holds, RUN_TIMEOUT)["status"]

    def wait_event(self, reason: str) -> list[Json]:
        def found() -> list[Json]:
            return [each for each in self.api.events(self.subject) if each["reason"] == reason]

        return eventually(found, f"the Event {reason}")

    def _labelled(self, api_version: str, kind: str) -> list[Json]:
        selector = f"stack.wasmop.dev/name={self.subject['metadata']['name']}"
        return self.api.list(api_version, kind, self.namespace, labels=selector)

    def jobs(self) -> list[Json]:
        return self._labelled("batch/v1", "Job")

    def running_pods(self) -> list[Json]:
        return [pod for pod in self._labelled("v1", "Pod") if pod["status"]["phase"] == "Running"]

    def finish_simulated_run(self) -> None:
        [pod] = eventually(self.running_pods, "a running Pod")
        self.api.patch(pod, {"metadata": {"annotations": {OUTCOME: "succeed"}}})
        self.api.wait(pod, lambda live: live["status"]["phase"] == "Succeeded")

    @property
    def backend(self):
        """The folder of the `file://` backend."""
        return self.testbed.cluster.node.claim(self.namespace, "state") / "pulumi/.pulumi"

    def resources(self, project: str = "shop") -> list[str]:
        """The types in Pulumi's own state."""
        state = json.loads((self.backend / f"stacks/{project}/dev.json").read_text())
        return [each["type"] for each in state["checkpoint"]["latest"].get("resources", [])]

    def locks(self) -> list:
        return list(self.backend.glob("locks/**/*.json"))


@dataclass
class Operator:
    testbed: Testbed
    host: Host
    git: HttpGitServer
    api_version: str

    def stack(self, namespace: str, files=None, name="web", **spec) -> Stack:
        """A Stack, not yet created, for a new repository. Its Pods are only simulated."""
        repository = self.git.repository(unique("infra"))
        repository.commit(files or program({}))
        usual = {"stack": "dev", "projectRepo": repository.url, "branch": "main"}
        spec = {**usual, "workspaceTemplate": simulated(), **spec}
        subject = manifest(self.api_version, "Stack", name, namespace, spec=spec)
        return Stack(self.testbed, self.testbed.cluster.api, subject, repository, namespace)

    def real_stack(self, namespace: str, files, pod: Json | None = None, **spec) -> Stack:
        """One whose Pods run the Pulumi CLI, with its state in a volume."""
        secret = manifest("v1", "Secret", "state", namespace, stringData={"key": PASSPHRASE})
        self.testbed.cluster.api.apply(secret)
        mounts = [{"name": "state", "mountPath": "/state"}]
        pod = {
            "volumes": [{"name": "state", "persistentVolumeClaim": {"claimName": "state"}}],
            "containers": [{"name": "pulumi", "volumeMounts": mounts}],
            **(pod or {}),
        }
        passphrase = {"PULUMI_CONFIG_PASSPHRASE": secret_ref("state", "key")}
        spec = {
            "backend": "file:///state/pulumi",
            "workspaceTemplate": {
                "spec": {"image": "pulumi:execute", "podTemplate": {"spec": pod}}
            },
            **spec,
            "envRefs": passphrase | spec.get("envRefs", {}),
        }
        return self.stack(namespace, files, **spec)


@contextmanager
def serve(testbed: Testbed, group: str = "", only_own_server=False, **config) -> Iterator[Operator]:
    """The example Reconciler, by default in an API group of its own."""
    group = group or f"{unique('pulumi')}.example.com"
    example = testbed.registry.publish_example("stack")
    example["metadata"]["name"] = unique("stack")
    spec = example["spec"]
    spec["for"]["apiVersion"] = f"{group}/v1"
    spec["config"] |= {"minimumResyncSeconds": 1, **config}
    for rule in spec["permissions"]["read"]:
        if rule["apiGroups"] == ["pulumi.com"]:
            rule["apiGroups"] = [group]
    with HttpGitServer(testbed.workspace.directory("git")) as git:
        if only_own_server:
            spec["permissions"]["sources"] = [f"{git.url}/*"]
        yield Operator(testbed, testbed.host(example), git, f"{group}/v1")

"""A host that serves ApplicationSets, and ways to wait for them."""

from dataclasses import dataclass

from applications import ARGO
from testbed import (
    Api,
    Host,
    Json,
    condition,
    dig,
    manifest,
    unique,
)
from testbed.git import Repository
from testbed.host import READY_TIMEOUT
from testbed.waiting import TIMEOUT

REFRESH = {"metadata": {"annotations": {"argocd.argoproj.io/application-set-refresh": "true"}}}


def listing(*names: str) -> Json:
    return {"list": {"elements": [{"name": name} for name in names]}}


def infos(applications: dict[str, Json]) -> dict[str, str]:
    return {name: each["spec"]["info"][0]["value"] for name, each in applications.items()}


def show(appset: Json, text: str) -> None:
    appset["spec"]["template"]["spec"]["info"] = [{"name": "shown", "value": text}]


def example(registry, name: str, control_plane: str, *also: str) -> Json:
    """A bundled plugin's example Reconciler, moved from `argocd` to another namespace."""
    mapping = registry.publish_example(name)
    mapping["spec"]["for"]["namespaces"] = [control_plane, *also]
    mapping["spec"]["config"] = {"controlPlaneNamespace": control_plane}
    if "http" in mapping["spec"]["permissions"]:
        mapping["spec"]["permissions"]["http"] = []
    return mapping


@dataclass
class Argo:
    """A control-plane namespace, a host that serves it, and the example's repository."""

    api: Api
    namespace: str
    unserved: str
    deploy: Repository
    host: Host

    def new_set(self, *generators: Json, name: str = "{{name}}", **spec) -> Json:
        """A set whose Applications are named after it and `name`, and are never synced."""
        own = unique("set")
        application = {
            "project": "default",
            "source": {"repoURL": self.deploy.url, "path": "plain"},
            "destination": {"name": "in-cluster", "namespace": own},
        }
        template = {"metadata": {"name": f"{own}-{name}"}, "spec": application}
        spec = {"generators": list(generators), "template": template, **spec}
        return manifest(ARGO, "ApplicationSet", own, self.namespace, spec=spec)

    def applications(self, appset: Json) -> dict[str, Json]:
        """By the part of the name that follows the set's."""
        prefix = appset["metadata"]["name"] + "-"
        found = self.api.list(ARGO, "Application", appset["metadata"]["namespace"])
        names = {each["metadata"]["name"]: each for each in found}
        return {key.removeprefix(prefix): names[key] for key in names if key.startswith(prefix)}

    def wait_for(self, appset: Json, *names: str) -> dict[str, Json]:
        """Waits until the set is up to date with exactly these Applications."""

        def settled(live: Json) -> bool:
            return (
                condition(live, "ResourcesUpToDate")["status"] == "True"
                and live["status"]["resourcesCount"] == len(names)
                and set(self.applications(appset)) == set(names)
            )

        # The first Go template waits for the tool to be compiled.
        timeout = READY_TIMEOUT if appset["spec"].get("goTemplate") else TIMEOUT
        self.api.wait(appset, settled, timeout)
        return self.applications(appset)

    def wait_for_error(self, appset: Json, reason: str, text: str) -> None:
        def reported(live: Json) -> bool:
            error = condition(live, "ErrorOccurred")
            return error["reason"] == reason and text in error["message"]

        self.api.wait(appset, reported)

    def identities(self, appset: Json) -> dict[str, tuple]:
        """What changes if an Application is made again, updated or deleted."""
        return {
            name: (
                each["metadata"]["uid"],
                each["spec"],
                dig(each, "metadata", "deletionTimestamp"),
            )
            for name, each in self.applications(appset).items()
        }

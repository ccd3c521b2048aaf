"""Applications that deploy overlays of the example shop, each to a namespace of its own."""

import json
from dataclasses import dataclass

from testbed import EXAMPLES, Json, load, manifest
from testbed.git import Repository, files_in

BASE = EXAMPLES / "deploy-repo" / "shop" / "base"
ARGO = "argoproj.io/v1alpha1"
CONTROL_PLANE = "argocd"
OVERLAYS = 10


@dataclass(frozen=True)
class Shop:
    index: int

    @property
    def name(self) -> str:
        """Of the Application and of its destination."""
        return f"app-{self.index:06}"

    @property
    def overlay(self) -> str:
        return f"overlay-{self.index % OVERLAYS}"

    def namespace(self) -> Json:
        return manifest("v1", "Namespace", self.name)

    def application(self, repository: Repository) -> Json:
        spec = {
            "project": "default",
            "source": {"repoURL": repository.url, "path": self.overlay},
            "destination": {"server": "https://kubernetes.default.svc", "namespace": self.name},
            "syncPolicy": {"automated": {"prune": True, "selfHeal": True}},
        }
        return manifest(ARGO, "Application", self.name, CONTROL_PLANE, spec=spec)

    def deployment(self, image: str) -> Json:
        """As its overlay renders it."""
        metadata = {"name": f"{self.overlay}-shop", "namespace": self.name}
        return {**_deployment(image), "metadata": metadata}


def commit_overlays(repository: Repository) -> None:
    files: dict[str, str | bytes] = {**files_in(BASE, "base")}
    for overlay in (Shop(index).overlay for index in range(OVERLAYS)):
        host = {"op": "replace", "path": "/spec/rules/0/host", "value": f"{overlay}.example.com"}
        patch = {"target": {"kind": "Ingress"}, "patch": json.dumps([host])}
        kustomization = {"resources": ["../base"], "namePrefix": f"{overlay}-", "patches": [patch]}
        files[f"{overlay}/kustomization.yaml"] = json.dumps(kustomization)
    repository.commit(files)


def commit_image(repository: Repository, image: str) -> str:
    """Changes the Deployment of every overlay."""
    return repository.commit({"base/deployment.yaml": json.dumps(_deployment(image))})


def image_of(deployment: Json) -> str:
    return str(_container(deployment)["image"])


def _deployment(image: str) -> Json:
    [deployment] = load(BASE / "deployment.yaml")
    _container(deployment)["image"] = image
    return deployment


def _container(deployment: Json) -> Json:
    container: Json = deployment["spec"]["template"]["spec"]["containers"][0]
    return container

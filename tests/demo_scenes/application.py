"""Application: Argo CD's resource, from git through Kustomize"""

import json

from demo_scenes.stage import Stage
from testbed import EXAMPLES, Json, dig, load, manifest
from testbed.git import HttpGitServer, files_in
from testbed.host import READY_TIMEOUT

SAMPLE = EXAMPLES / "application.yaml"
OVERLAY = "shop/overlays/dev/kustomization.yaml"
COLUMNS = "KIND:kind,NAME:metadata.name,REPLICAS:spec.replicas,IMAGE:..containers[0].image"


def play(stage: Stage) -> None:
    api = stage.api
    server = HttpGitServer(stage.testbed.workspace.directory("git"))
    server.start()
    repository = server.repository("deploy")
    files = files_in(EXAMPLES / "deploy-repo")
    first = repository.commit(files)
    [shop] = load(SAMPLE)
    shop["spec"]["source"]["repoURL"] = repository.url
    deployment = manifest("apps/v1", "Deployment", "dev-shop", "dev-shop")

    def act(*words: str, check: bool = True) -> None:
        command = ["action", "application/shop", *words, "-n", "argocd"]
        stage.command("wasmop", *command)
        finished = stage.testbed.wasmop(*command, access=stage.cluster.admin, check=check)
        stage.show(finished.stdout + finished.stderr)

    def show(sync: str, revision: str) -> None:
        api.wait(
            shop, lambda live: _state(live) == [sync, "Healthy", revision, None], READY_TIMEOUT
        )
        stage.kubectl("get", "applications", "-n", "argocd", "-o", "wide")
        kinds = "deployments,services,ingresses"
        stage.kubectl("get", kinds, "-n", "dev-shop", "-o", f"custom-columns={COLUMNS}")

    stage.say("Publish the plugin, with Kustomize and Helm as its tools.")
    stage.install("application")
    api.apply(manifest("v1", "Namespace", "argocd"))

    stage.say("Apply an Application. Its dev overlay is fetched from git, built and synced.")
    stage.apply(shop, SAMPLE)
    stage.say("Kustomize is compiled on its first use, which can take a minute.")
    show("Synced", first)

    stage.say(
        "Push a commit with a new image and no Service. Refresh, to skip the wait for a poll."
    )
    base = {"shop/base/kustomization.yaml": "resources: [deployment.yaml, ingress.yaml]\n"}
    second = repository.commit({OVERLAY: files[OVERLAY].replace(b"1.4.0", b"1.5.0"), **base})
    act("refresh")
    show("Synced", second)

    stage.say("Scale the Deployment by hand. It is healed.")
    stage.kubectl("scale", "deployment/dev-shop", "--replicas=5", "-n", "dev-shop")
    api.wait(deployment, lambda live: live["spec"]["replicas"] == 2)
    show("Synced", second)

    stage.say("A rollback is refused while automation would undo it. Turn that off and roll back.")
    act("rollback", "id=0", check=False)
    manual = json.dumps({"spec": {"syncPolicy": {"automated": {"enabled": False}}}})
    stage.kubectl("patch", "application/shop", "-n", "argocd", "--type=merge", "-p", manual)
    act("rollback", "id=0")
    show("OutOfSync", second)

    stage.say("With the resources finalizer, deleting the Application deletes its objects.")
    cascade = json.dumps({"metadata": {"finalizers": ["resources-finalizer.argocd.argoproj.io"]}})
    stage.kubectl("patch", "application/shop", "-n", "argocd", "--type=merge", "-p", cascade)
    stage.kubectl("delete", "application/shop", "-n", "argocd")
    stage.kubectl("get", "deployments,services,ingresses", "-n", "dev-shop")


def _state(application: Json) -> list[object]:
    status = application["status"]
    found = [dig(status, part, "status") for part in ("sync", "health")]
    return [*found, dig(status, "sync", "revision"), application.get("operation")]

"""ApplicationSet: one template, two environments, two clusters"""

import json

from demo_scenes.stage import Stage
from testbed import EXAMPLES, Json, dig, load, manifest
from testbed.argo import cluster_secret
from testbed.git import HttpGitServer, files_in

SAMPLE = EXAMPLES / "applicationset.yaml"
ARGO = "argoproj.io/v1alpha1"


def play(stage: Stage) -> None:
    api, testbed = stage.api, stage.testbed

    stage.say("Publish the plugin. The Application plugin syncs the Applications that it makes.")
    if not api.find("wasmop.dev/v1alpha1", "Reconciler", "application"):
        stage.install("application")
    stage.install("applicationset")
    api.apply(manifest("v1", "Namespace", "argocd"))

    stage.say("Start a second control plane for prod, and register it with a cluster Secret.")
    prod = testbed.new_cluster(controllers=True)
    api.apply(cluster_secret("prod", "argocd", prod.operator))
    stage.kubectl("get", "secrets", "-n", "argocd", "-l", "argocd.argoproj.io/secret-type=cluster")

    server = HttpGitServer(testbed.workspace.directory("git"))
    server.start()
    repository = server.repository("deploy")
    repository.commit(files_in(EXAMPLES / "deploy-repo"))
    [shop] = load(SAMPLE)
    shop["metadata"]["namespace"] = "argocd"
    shop["spec"]["template"]["spec"]["source"]["repoURL"] = repository.url
    dev_element, prod_element = shop["spec"]["generators"][0]["list"]["elements"]
    dev_element["url"], prod_element["url"] = "https://kubernetes.default.svc", prod.admin.server

    def show() -> None:
        stage.kubectl("get", "applicationsets,applications", "-n", "argocd")
        stage.kubectl("get", "deployments,services", "-n", "dev-shop")
        arguments = ["get", "deployments,services", "-n", "prod-shop"]
        stage.command("kubectl", "--kubeconfig", "prod.kubeconfig", *arguments)
        stage.show(prod.kubectl(*arguments).stdout)

    stage.say("Apply a set that lists dev (this cluster) and prod. Each gets its own overlay.")
    stage.apply(shop, SAMPLE)
    for name in ("dev-shop", "prod-shop"):
        api.wait(manifest(ARGO, "Application", name, "argocd"), _is_deployed)
    show()

    stage.say("Remove dev from the list. Its Application and its objects go, and prod stays.")
    removal = json.dumps([{"op": "remove", "path": "/spec/generators/0/list/elements/0"}])
    stage.kubectl("patch", "applicationset/shop", "-n", "argocd", "--type=json", "-p", removal)
    api.wait(shop, lambda live: live["status"]["resourcesCount"] == 1)
    show()


def _is_deployed(application: Json) -> bool:
    states = [dig(application, "status", part, "status") for part in ("sync", "health")]
    return states == ["Synced", "Healthy"]

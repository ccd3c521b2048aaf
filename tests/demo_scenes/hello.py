"""Hello: a plugin from a registry becomes an operator"""

from demo_scenes.stage import Stage
from testbed import EXAMPLES, load, manifest

SAMPLE = EXAMPLES / "hello.yaml"


def play(stage: Stage) -> None:
    api = stage.api
    [hello] = load(SAMPLE)
    name, namespace = hello["metadata"]["name"], hello["metadata"]["namespace"]
    deployment = manifest("apps/v1", "Deployment", name, namespace)
    service = manifest("v1", "Service", name, namespace)

    stage.say("Publish the plugin, and map the kind Hello to it. wasmop installs the CRD.")
    stage.install("hello")

    stage.say("Create a Hello. Its Deployment and Service appear.")
    stage.kubectl("create", "namespace", namespace)
    stage.kubectl("apply", "-f", SAMPLE)
    api.wait_condition(hello)
    stage.kubectl("get", "hellos,deployments,services", "-n", namespace)

    stage.say("Change the Deployment's image by hand and delete the Service. Both are repaired.")
    wanted = api.refresh(deployment)["spec"]["template"]
    stage.kubectl("set", "image", f"deployment/{name}", "echoservice=by-hand", "-n", namespace)
    stage.kubectl("delete", "service", name, "-n", namespace)
    api.wait(deployment, lambda live: live["spec"]["template"] == wanted)
    api.wait(service)
    columns = "KIND:kind,NAME:metadata.name,IMAGE:spec.template.spec.containers[0].image"
    stage.kubectl("get", "deployments,services", "-n", namespace, "-o", f"custom-columns={columns}")

    stage.say("Delete the Hello. Its children go with it.")
    stage.kubectl("delete", "-f", SAMPLE)
    api.wait_gone(deployment)
    api.wait_gone(service)
    stage.kubectl("get", "hellos,deployments,services", "-n", namespace)

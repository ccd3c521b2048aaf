"""Hello and Memcached take over what the operators they replace left in a cluster."""

import pytest

from testbed import condition, eventually, manifest

CRD = "apiextensions.k8s.io/v1", "CustomResourceDefinition"
HELLO = "mygroup.example.com/v1", "Hello"
MEMCACHED = "cache.huachiting/v1alpha1", "Memcached"
ANYTHING = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
HELLO_IMAGE = "repo.iris.tools/test/echoproject:4"
MEMCACHED_CONTAINER = {
    "name": "memcached",
    "image": "docker.io/memcached:1.4.36-alpine",
    "command": ["memcached", "-m=64", "-o", "modern", "-v"],
    "ports": [{"containerPort": 11211}],
}
ANSIBLE_CONDITION = {
    "type": "Running",
    "status": "True",
    "reason": "Successful",
    "message": "Awaiting next reconciliation",
    "lastTransitionTime": "2026-01-01T00:00:00Z",
    "ansibleResult": {"ok": 1, "changed": 0, "skipped": 0, "failures": 0},
}


def original_crd(api_version, kind, spec, status):
    group, version = api_version.split("/")
    schema = {"type": "object", "properties": {"spec": spec, "status": status}}
    served = {
        "name": version,
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": schema},
        "subresources": {"status": {}},
    }
    names = {"kind": kind, "plural": f"{kind.lower()}s"}
    spec = {"group": group, "scope": "Namespaced", "names": names, "versions": [served]}
    return manifest(*CRD, f"{names['plural']}.{group}", spec=spec)


@pytest.fixture(scope="module")
def cluster(testbed):
    """A cluster of its own, since the originals' CRDs take the fixed names."""
    cluster = testbed.new_cluster(controllers=True)
    size = {"size": {"type": "integer", "format": "int32"}}
    hello_spec = {"type": "object", "properties": size, "required": ["size"]}
    cluster.api.create(original_crd(*HELLO, hello_spec, {"type": "object"}))
    cluster.api.create(original_crd(*MEMCACHED, ANYTHING, ANYTHING))
    return cluster


@pytest.fixture
def api(cluster):
    return cluster.api


@pytest.fixture
def take_over(testbed, cluster, registry, namespace):
    """Maps a kind in the test's namespace with its example Reconciler."""
    mappings = []

    def start(name, **config):
        mapping = registry.publish_example(name)
        mapping["spec"]["for"]["namespaces"] = [namespace]
        mapping["spec"]["config"] = config
        mappings.append(cluster.api.apply(mapping))
        host.wait_ready(name)
        return mapping

    host = testbed.host(access=cluster.operator)
    yield start
    for mapping in mappings:
        cluster.api.delete(mapping)
        cluster.api.wait_gone(mapping)


def create_child(api, parent, api_version, kind, name, spec):
    """As the originals do it: a POST, an owner reference and no labels."""
    owner = {key: parent[key] for key in ("apiVersion", "kind")}
    owner |= {key: parent["metadata"][key] for key in ("name", "uid")}
    metadata = {"ownerReferences": [{**owner, "controller": True, "blockOwnerDeletion": True}]}
    namespace = parent["metadata"]["namespace"]
    return api.create(manifest(api_version, kind, name, namespace, metadata=metadata, spec=spec))


def create_deployment(api, parent, name, container):
    labels = {"app": container["name"]}
    template = {"metadata": {"labels": labels}, "spec": {"containers": [container]}}
    spec = {"replicas": 2, "selector": {"matchLabels": labels}, "template": template}
    deployment = create_child(api, parent, "apps/v1", "Deployment", name, spec)
    return api.wait(deployment, lambda live: live["status"]["readyReplicas"] == 2)


def original_hello(api, namespace, node_port):
    hello = api.create(manifest(*HELLO, "a", namespace, spec={"size": 2}))
    port = {"protocol": "TCP", "port": 8375, "targetPort": 8395, "nodePort": node_port}
    spec = {"type": "NodePort", "selector": {"app": "echoservice"}, "ports": [port]}
    service = create_child(api, hello, "v1", "Service", "a", spec)
    deployment = create_deployment(api, hello, "a", {"name": "echoservice", "image": HELLO_IMAGE})
    return hello, service, deployment


def assert_adopted_in_place(api, child):
    live = api.wait(child, lambda live: "wasmop.dev/reconciler" in live["metadata"]["labels"])
    assert live["metadata"]["uid"] == child["metadata"]["uid"]
    assert live["spec"] == child["spec"]


def test_hello_keeps_the_live_selector_node_port_and_pods(api, namespace, take_over):
    hello, service, deployment = original_hello(api, namespace, 31321)
    pods = api.list("v1", "Pod", namespace)
    crd = api.get(*CRD, "hellos.mygroup.example.com")

    mapping = take_over("hello", adopt=True, image=HELLO_IMAGE)
    assert_adopted_in_place(api, service)
    assert_adopted_in_place(api, deployment)
    assert api.list("v1", "Pod", namespace) == pods

    lacking = api.wait_condition(mapping, "False", type="CrdComplete")["message"]
    for field in ("nodePort", "conditions", "scale"):
        assert field in lacking
    assert condition(api.refresh(mapping))["status"] == "True"
    assert api.refresh(crd)["spec"] == crd["spec"]

    api.patch(hello, {"spec": {"size": 3}})
    api.wait(deployment, lambda live: live["status"]["readyReplicas"] == 3)
    assert api.refresh(deployment)["spec"]["template"] == deployment["spec"]["template"]
    assert api.refresh(service)["spec"] == service["spec"]

    api.delete(hello)
    api.wait_gone(service)
    api.wait_gone(deployment)


def test_a_new_hello_beside_an_adopted_one_gets_its_own_selector(api, namespace, take_over):
    _, service, _ = original_hello(api, namespace, 1101)
    take_over("hello", adopt=True, image=HELLO_IMAGE)
    assert_adopted_in_place(api, service)

    api.create(manifest(*HELLO, "b", namespace, spec={"size": 1}))
    api.wait(
        manifest("apps/v1", "Deployment", "b", namespace), lambda d: d["status"]["readyReplicas"]
    )
    new = api.wait(manifest("v1", "Service", "b", namespace))
    for each, count in [(service, 2), (new, 1)]:
        selector = ",".join(f"{key}={value}" for key, value in each["spec"]["selector"].items())
        assert len(api.list("v1", "Pod", namespace, labels=selector)) == count


def test_memcached_keeps_its_pods_and_the_originals_conditions(api, namespace, take_over):
    memcached = api.create(manifest(*MEMCACHED, "a", namespace, spec={"size": 2}))
    api.patch(
        memcached, {"status": {"conditions": [ANSIBLE_CONDITION]}}, "status", "ansible-operator"
    )
    deployment = create_deployment(api, memcached, "a-memcached", MEMCACHED_CONTAINER)
    pods = api.list("v1", "Pod", namespace)

    mapping = take_over("memcached", adopt=True, image=MEMCACHED_CONTAINER["image"])
    assert_adopted_in_place(api, deployment)
    api.wait_condition(memcached, reason="Healthy")
    assert api.list("v1", "Pod", namespace) == pods
    live = api.refresh(memcached)
    assert live["status"]["readyReplicas"] == 2
    assert condition(live, "Running") == ANSIBLE_CONDITION
    assert "scale" in api.wait_condition(mapping, "False", type="CrdComplete")["message"]

    api.patch(deployment, {"spec": {"replicas": 1}})
    api.wait(deployment, lambda live: live["spec"]["replicas"] == 2)


def test_without_adoption_the_originals_children_are_left_alone(api, namespace, take_over):
    hello, service, deployment = original_hello(api, namespace, 1102)
    take_over("hello")

    # The original CRD has no room for a condition, so the Event is all that the user sees.
    warning = eventually(lambda: api.events(hello), "an Event")[0]
    assert (warning["type"], warning["reason"]) == ("Warning", "Refused")
    assert "adopt" in warning["message"]
    assert api.refresh(service) == service
    assert api.refresh(deployment) == deployment


@pytest.mark.parametrize("size", [-1, "3"])
def test_a_bad_size_that_the_original_crd_admits_is_reported(api, namespace, take_over, size):
    take_over("memcached")
    memcached = api.create(manifest(*MEMCACHED, "a", namespace, spec={"size": 2}))
    api.wait_condition(memcached)

    api.patch(memcached, {"spec": {"size": size}})
    assert "spec.size" in api.wait_condition(memcached, "False")["message"]
    eventually(lambda: any("spec.size" in event["message"] for event in api.events(memcached)))
    api.wait_condition(api.create(manifest(*MEMCACHED, "b", namespace, spec={"size": 1})))
    assert api.get("apps/v1", "Deployment", "a-memcached", namespace)["spec"]["replicas"] == 2

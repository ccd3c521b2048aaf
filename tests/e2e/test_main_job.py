"""From a plugin file to running children: push, map, create, scale, drift, prune, delete."""

import json

import pytest
import yaml

from loss.holding import run_remedy
from testbed import (
    EXAMPLES,
    ROOT,
    dig,
    eventually,
    load,
    manifest,
    plugin,
    reconciler,
    rule,
)

GRANTS = {"manage": [rule("apps", "deployments"), rule("", "services")]}


def container(deployment):
    [only] = deployment["spec"]["template"]["spec"]["containers"]
    return only


def ready_replicas(count):
    return lambda live: live["status"]["readyReplicas"] == count


def table_row(cluster, *arguments):
    """The one row of `kubectl get`, by column. Cells start where their headings do."""
    head, row = cluster.kubectl("get", *arguments).stdout.splitlines()
    starts = [i for i, letter in enumerate(head) if letter != " " and not head[:i][-2:].strip()]
    spans = zip(starts, [*starts[1:], None], strict=True)
    return {head[start:end].strip(): row[start:end].strip() for start, end in spans}


def assert_shows_size_and_ready_replicas(cluster, count, *arguments):
    row = table_row(cluster, *arguments)
    assert row["SIZE"] == str(count)
    assert [cell for column, cell in row.items() if column != "SIZE"].count(str(count)) == 1, row


def test_the_examples_go_from_push_to_delete(testbed, registry):
    # The examples' names are fixed, so they get a cluster of their own.
    cluster = testbed.new_cluster(controllers=True)
    api = cluster.api
    host = testbed.host(access=cluster.operator)

    # Push and map.
    api.wait_for_kind("wasmop.dev/v1alpha1", "Reconciler")
    mappings = {name: registry.publish_example(name) for name in ("hello", "memcached")}
    cluster.kubectl("apply", "-f", "-", stdin=yaml.safe_dump_all(mappings.values()))
    host.wait_ready("hello", "memcached")
    for mapping in mappings.values():
        api.wait_condition(mapping, reason="Serving")
        api.wait_for_kind(mapping["spec"]["for"]["apiVersion"], mapping["spec"]["for"]["kind"])
        assert api.refresh(mapping)["status"]["digest"].startswith("sha256:")

    # Create.
    cluster.namespace("jh")
    cluster.kubectl("apply", "-f", EXAMPLES / "hello.yaml", "-f", EXAMPLES / "memcached.yaml")
    cluster.kubectl("wait", "--for=condition=Ready", "--timeout=90s", "-f", EXAMPLES / "hello.yaml")
    hello = api.wait(load(EXAMPLES / "hello.yaml")[0], ready_replicas(3))
    memcached = api.wait(load(EXAMPLES / "memcached.yaml")[0], ready_replicas(3))
    deployment = api.get("apps/v1", "Deployment", "hello-sample", "jh")
    service = api.get("v1", "Service", "hello-sample", "jh")
    cache = api.get("apps/v1", "Deployment", "memcached-sample-memcached", "default")
    for child, parent in [(deployment, hello), (service, hello), (cache, memcached)]:
        [owner] = child["metadata"]["ownerReferences"]
        assert (owner["uid"], owner["controller"]) == (parent["metadata"]["uid"], True)
    assert "wasmop/hello" in [entry["manager"] for entry in service["metadata"]["managedFields"]]
    assert_shows_size_and_ready_replicas(cluster, 3, "hellos", "-n", "jh")
    assert_shows_size_and_ready_replicas(cluster, 3, "memcacheds")
    counts = {"total": 1, "ready": 1, "failed": 0}
    api.wait(mappings["hello"], lambda live: live["status"]["parents"] == counts)

    # Scale.
    cluster.kubectl("scale", "hello/hello-sample", "-n", "jh", "--replicas=4")
    cluster.kubectl("scale", "memcached/memcached-sample", "--replicas=1")
    api.wait(hello, ready_replicas(4))
    api.wait(memcached, ready_replicas(1))
    scale = api.request(
        "GET", api.path(hello["apiVersion"], "Hello", "hello-sample", "jh") + "/scale"
    )
    assert scale["status"]["replicas"] == 4
    assert len(api.list("v1", "Pod", "jh", labels=scale["status"]["selector"])) == 4

    # Drift.
    image = container(deployment)["image"]
    cluster.kubectl("scale", "deployment/hello-sample", "-n", "jh", "--replicas=1")
    api.wait(deployment, lambda live: live["spec"]["replicas"] == 4)
    cluster.kubectl("set", "image", "deployment/hello-sample", "-n", "jh", "echoservice=by-hand")
    api.wait(deployment, lambda live: container(live)["image"] == image)
    api.delete(service)
    assert api.wait(service)["metadata"]["uid"] != service["metadata"]["uid"]

    # Prune: the plugin's next version keeps the Deployment and returns no Service.
    kept = manifest("apps/v1", "Deployment", "$NAME")
    crd = api.get(
        "apiextensions.k8s.io/v1", "CustomResourceDefinition", "hellos.mygroup.example.com"
    )
    config = {"crd": False, "script": {"objects": [{"manifest": kept, "mode": "keep"}]}}
    config["options"] = {"for": {"apiVersion": "mygroup.example.com/v1", "kind": "Hello"}}
    change = {"plugin": {"source": registry.push(plugin("scripted"))}, "config": config}
    api.patch(mappings["hello"], {"spec": change})
    run_remedy(
        cluster, api.wait_condition(mappings["hello"], "False", "AwaitingApproval")["message"]
    )
    api.wait_gone(service)
    assert api.refresh(deployment)["metadata"]["uid"] == deployment["metadata"]["uid"]
    assert api.refresh(crd)["spec"] == crd["spec"]

    # Delete.
    cluster.kubectl("delete", "-f", EXAMPLES / "hello.yaml", "-f", EXAMPLES / "memcached.yaml")
    api.wait_gone(deployment)
    api.wait_gone(cache)
    eventually(lambda: not api.list("v1", "Pod"), "the Pods to go")
    assert host.stop() == 0


def test_hellos_have_their_own_selectors_ports_and_images(testbed, api, namespace, group, name):
    kind = f"{group}/v1", "Hello"
    config = {"image": "from-config"}
    testbed.host(reconciler(name, *kind, plugin("hello"), permissions=GRANTS, config=config))
    specs = {"a": {"size": 1}, "b": {"size": 2, "image": "from-spec", "nodePort": 1100}}
    hellos = [api.apply(manifest(*kind, each, namespace, spec=specs[each])) for each in specs]
    for hello in hellos:
        api.wait_condition(hello, reason="Healthy")

    deployments = api.list("apps/v1", "Deployment", namespace)
    assert [container(each)["image"] for each in deployments] == ["from-config", "from-spec"]
    services = api.list("v1", "Service", namespace)
    for service, spec in zip(services, specs.values(), strict=True):
        [port] = service["spec"]["ports"]
        assert (service["spec"]["type"], port["port"], port["targetPort"]) == (
            "NodePort",
            8375,
            8395,
        )
        selector = ",".join(f"{key}={value}" for key, value in service["spec"]["selector"].items())
        assert len(api.list("v1", "Pod", namespace, labels=selector)) == spec["size"]
    assert services[1]["spec"]["ports"][0]["nodePort"] == 1100


def test_memcached_runs_under_any_group_with_the_originals_defaults(
    testbed, api, namespace, group, name
):
    kind = f"{group}/v1alpha1", "Memcached"
    testbed.host(reconciler(name, *kind, plugin("memcached"), permissions=GRANTS))
    memcached = api.apply(manifest(*kind, "a", namespace, spec={}))
    bare = api.apply(manifest(*kind, "bare", namespace))
    for parent in (memcached, bare):
        api.wait(parent, ready_replicas(1))

    deployment = api.get("apps/v1", "Deployment", "a-memcached", namespace)
    assert container(deployment)["name"] == "memcached"
    assert container(deployment)["command"] == ["memcached", "-m=64", "-o", "modern", "-v"]
    assert container(deployment)["ports"][0]["containerPort"] == 11211
    assert api.list("v1", "Service", namespace) == []

    api.patch(memcached, {"spec": {"image": "memcached:unready"}})
    api.wait(deployment, lambda live: container(live)["image"] == "memcached:unready")
    api.wait_condition(memcached, "False", "Progressing")


def test_a_config_directory_needs_nothing_installed(testbed, registry, tmp_path):
    cluster = testbed.new_cluster()
    for name in ("hello", "memcached"):
        (tmp_path / f"{name}.yaml").write_text(yaml.safe_dump(registry.publish_example(name)))
    host = testbed.host(access=cluster.operator, flags=["--config", tmp_path])
    host.wait_ready("hello", "memcached")

    for name in ("hello", "memcached"):
        samples = (ROOT / "registry-examples" / name).glob("*.yaml")
        [sample] = [load(path)[0] for path in samples if path.name != "reconciler.yaml"]
        cluster.namespace(sample["metadata"].get("namespace", "default"))
        cluster.api.wait_condition(cluster.api.apply(sample), "False", "Progressing")
    assert len(cluster.api.list("apps/v1", "Deployment")) == 2
    crds = cluster.api.list("apiextensions.k8s.io/v1", "CustomResourceDefinition")
    assert {crd["spec"]["names"]["kind"] for crd in crds} == {"Hello", "Memcached"}


def test_json_logs_name_each_write_and_its_cause(testbed, api, namespace, group, name):
    kind = f"{group}/v1", "Hello"
    host = testbed.host(reconciler(name, *kind, plugin("hello"), permissions=GRANTS))
    hello = api.apply(manifest(*kind, "a", namespace, spec={"size": 1}))
    api.wait_condition(hello)
    api.patch(hello, {"spec": {"size": 2}})

    write = host.wait_log("write", verb="update", object=f"Deployment {namespace}/a")
    assert (write["reconciler"], write["parent"]) == (name, f"{namespace}/a")
    assert write["digest"] == host.wait_log("reconciler ready")["digest"]
    assert write["trigger"]
    assert "replicas" in str(write["paths"])
    assert host.stop() == 0
    for line in host.output().splitlines():
        assert {"timestamp", "level", "message"} <= json.loads(line).keys()


def test_text_logs_are_plain_lines_outside_a_terminal(testbed, api, namespace, group, name):
    kind = f"{group}/v1", "Hello"
    mapping = reconciler(name, *kind, plugin("hello"), permissions=GRANTS)
    host = testbed.host(mapping, flags=["--log-format", "text", "--log-level", "info"], wait=False)
    api.wait_condition(api.apply(manifest(*kind, "a", namespace, spec={"size": 1})))
    assert host.stop() == 0

    lines = host.output().splitlines()
    assert any("reconciler ready" in line and name in line for line in lines)
    assert any("create" in line and f"Service {namespace}/a" in line for line in lines)
    assert not any(line.startswith("{") or "\x1b" in line or "DEBUG" in line for line in lines)


def render(testbed, *arguments, **options):
    printed = testbed.wasmop("render", *arguments, **options).stdout
    return {each["kind"]: each for each in yaml.safe_load_all(printed) if each}


def test_render_prints_the_children_without_a_cluster(testbed, registry):
    rendered = render(testbed, "--plugin", plugin("hello"), "-f", EXAMPLES / "hello.yaml")
    assert rendered.keys() == {"Deployment", "Service"}
    assert rendered["Deployment"]["spec"]["replicas"] == 3
    for child in rendered.values():
        assert (child["metadata"]["namespace"], child["metadata"]["name"]) == ("jh", "hello-sample")
    assert dig(rendered["Service"], "spec", "ports", 0, "nodePort") is None

    sample = (EXAMPLES / "hello.yaml").read_text()
    reference = registry.push(plugin("hello"))
    assert render(testbed, "--plugin", reference, "-f", "-", stdin=sample) == rendered


def test_render_takes_the_plugin_and_its_config_from_a_reconciler(testbed, registry, tmp_path):
    mapping = registry.publish_example("memcached")
    mapping["spec"]["config"] = {"image": "from-config"}
    config = tmp_path / "reconciler.yaml"
    config.write_text(yaml.safe_dump(mapping))
    rendered = render(testbed, "--config", config, "-f", EXAMPLES / "memcached.yaml")
    assert rendered["Deployment"]["metadata"]["name"] == "memcached-sample-memcached"
    assert container(rendered["Deployment"])["image"] == "from-config"


SAVED_FORMS = {
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "comments and empty documents": lambda text: f"---\n# A note\n---\n{text}---\n",
    "anchors": lambda text: text.replace("name: hello-sample", "<<: {name: &name hello-sample}"),
    "json": lambda text: json.dumps(yaml.safe_load(text), indent="\t"),
    "list": lambda text: yaml.safe_dump(
        {"apiVersion": "v1", "kind": "List", "items": [yaml.safe_load(text)]}
    ),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_render_reads_files_as_people_save_them(testbed, tmp_path, form):
    saved = tmp_path / "hello.yaml"
    saved.write_bytes(SAVED_FORMS[form]((EXAMPLES / "hello.yaml").read_text()).encode())
    clean = render(testbed, "--plugin", plugin("hello"), "-f", EXAMPLES / "hello.yaml")
    assert render(testbed, "--plugin", plugin("hello"), "-f", saved) == clean

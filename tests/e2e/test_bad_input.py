"""Bad input is named where the user looks, and harms nothing else."""

import re

import pytest
import yaml

from testbed import EXAMPLES, condition, eventually, manifest, plugin, reconciler, rule

GRANTS = {"manage": [rule("apps", "deployments"), rule("", "services", "configmaps")]}
HELLO = "mygroup.example.com/v1", "Hello"

# The content, and what the message must match.
BAD_FILES = {
    "text": (b"apiVersion: v1\n", r"not a (WebAssembly |Wasm )?component"),
    "empty": (b"", r"not a (WebAssembly |Wasm )?component"),
    "core module": (b"\0asm\x01\0\0\0", r"core (WebAssembly |Wasm )?module"),
}
EMPTY_COMPONENT = b"\0asm\x0d\0\x01\0"


def refusal(finished):
    # A panic exits with 101.
    assert finished.returncode in (1, 2), finished.stderr
    assert finished.stdout == ""
    return finished.stderr


def render(testbed, source, parent=EXAMPLES / "hello.yaml"):
    return testbed.wasmop("render", "--plugin", source, "-f", parent, check=False)


def assert_reported(api, subject, reason, cause):
    """The condition names the cause, and so does a warning."""
    message = api.wait_condition(subject, "False", reason)["message"]
    assert re.search(cause, message), message

    def warned():
        warnings = [each for each in api.events(subject) if each["type"] == "Warning"]
        return any(
            re.search(cause, each["message"]) for each in warnings if each["reason"] == reason
        )

    eventually(warned, f"a {reason} warning")


@pytest.mark.parametrize("kind", BAD_FILES)
def test_commands_refuse_a_file_that_is_no_component(testbed, registry, tmp_path, kind):
    content, cause = BAD_FILES[kind]
    file = tmp_path / "bad.wasm"
    file.write_bytes(content)
    for finished in [
        testbed.wasmop("push", file, f"{registry.address}/bad:1", check=False),
        testbed.wasmop("inspect", file, check=False),
        render(testbed, file),
    ]:
        assert "bad.wasm" in refusal(finished)
        assert re.search(cause, finished.stderr), finished.stderr


def test_render_refuses_a_component_of_another_world(testbed, tmp_path):
    file = tmp_path / "other.wasm"
    file.write_bytes(EMPTY_COMPONENT)
    assert "wasmop:plugin" in refusal(render(testbed, file))


def test_commands_name_a_missing_tag(testbed, registry, tmp_path):
    missing = registry.push(plugin("hello")).replace(":1.0.0", ":9.9.9")
    for finished in [
        testbed.wasmop("pull", missing, "-o", tmp_path / "out.wasm", check=False),
        testbed.wasmop("inspect", missing, check=False),
        render(testbed, missing),
    ]:
        assert "9.9.9" in refusal(finished)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("size", [-1, "3"])
def test_render_names_a_bad_size(testbed, tmp_path, size):
    parent = tmp_path / "hello.yaml"
    parent.write_text(yaml.safe_dump(manifest(*HELLO, "a", spec={"size": size})))
    assert "spec.size" in refusal(render(testbed, plugin("hello"), parent))


def test_render_names_the_file_and_line_of_broken_yaml(testbed, tmp_path):
    parent = tmp_path / "broken.yaml"
    parent.write_text("kind: Hello\nspec:\n  size: 3\n size: 4\n")
    message = refusal(render(testbed, plugin("hello"), parent))
    assert "broken.yaml" in message
    assert re.search(r"line 4|:4:", message), message


def test_run_names_a_mistyped_key_in_its_config(testbed, group, name):
    mapping = reconciler(name, f"{group}/v1", "Hello", plugin("hello"), permisions=GRANTS)
    host = testbed.host(mapping, wait=False)
    assert host.process.wait() != 0
    for word in (host.config.name, "permisions", "permissions"):
        assert word in host.output()


def test_a_mistyped_key_in_the_cluster_is_never_dropped_silently(
    testbed, cluster, api, registry, group, name
):
    testbed.host()
    source = registry.push(plugin("hello"))
    mapping = reconciler(name, f"{group}/v1", "Hello", source, permisions=GRANTS)
    api.wait_for_kind(mapping["apiVersion"], mapping["kind"])
    applied = cluster.kubectl("apply", "-f", "-", stdin=yaml.safe_dump(mapping), check=False)
    if applied.returncode:
        assert "permisions" in applied.stderr
    else:
        assert_reported(api, mapping, "InvalidSpec", "permisions")


def test_reconcilers_with_bad_plugins_say_why_while_another_serves(
    testbed, api, registry, namespace, group, name, tmp_path
):
    def map_kind(suffix, source):
        kind = f"{suffix}.{group}/v1", "Hello"
        return api.apply(reconciler(f"{name}-{suffix}", *kind, source, permissions=GRANTS))

    def publish(suffix, content):
        # oras, because `wasmop push` refuses these.
        (tmp_path / "layer.wasm").write_bytes(content)
        (tmp_path / "config.json").write_text('{"architecture": "wasm", "os": "wasip2"}')
        reference = f"{registry.address}/{name}/{suffix}:1"
        files = (
            "--config=config.json:application/vnd.wasm.config.v0+json",
            "layer.wasm:application/wasm",
        )
        testbed.workspace.run("oras", "push", "--plain-http", reference, *files, cwd=tmp_path)
        return f"oci://{reference}"

    testbed.host()
    good = registry.push(plugin("hello"))
    text, no_component = BAD_FILES["text"]
    cases = [
        (map_kind("tag", good.replace(":1.0.0", ":9.9.9")), "PluginUnavailable", r"9\.9\.9"),
        (map_kind("text", publish("text", text)), "PluginInvalid", no_component),
        (map_kind("world", publish("world", EMPTY_COMPONENT)), "PluginInvalid", "wasmop:plugin"),
    ]
    map_kind("good", good)

    for mapping, reason, cause in cases:
        assert_reported(api, mapping, reason, cause)
    hello = manifest(f"good.{group}/v1", "Hello", "a", namespace, spec={"size": 1})
    api.wait_condition(api.apply(hello))


@pytest.mark.parametrize("kind", ["Hello", "Memcached"])
def test_the_api_server_refuses_a_bad_size(testbed, cluster, api, namespace, group, name, kind):
    served = f"{group}/v1", kind
    testbed.host(reconciler(name, *served, plugin(kind.lower()), permissions=GRANTS))
    api.wait_for_kind(*served)
    for size, cause in [(-1, "greater than or equal to 0"), ("3", "integer")]:
        text = yaml.safe_dump(manifest(*served, "a", namespace, spec={"size": size}))
        message = refusal(cluster.kubectl("apply", "-f", "-", stdin=text, check=False))
        assert "spec.size" in message
        assert cause in message


CHILD = {"manifest": manifest("v1", "ConfigMap", "$NAME", data={"state": "first"})}
NAMELESS = {"manifest": {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {}}}
# The script, the reason, and what the message must match.
FAULTS = {
    "traps": ({"misbehave": "trap"}, "PluginCrashed", "trap|panic"),
    "loops": ({"misbehave": "spin"}, "LimitExceeded", r"limits\.time"),
    "nameless": ({"objects": [NAMELESS]}, "InvalidResult", "ConfigMap.*name|name.*ConfigMap"),
}


def test_a_failing_plugin_is_reported_and_loses_no_child(testbed, api, namespace, group, name):
    kind = f"{group}/v1", "Widget"
    spec = {"permissions": GRANTS, "config": {"crd": True}, "limits": {"time": "1s"}}
    host = testbed.host(reconciler(name, *kind, plugin("scripted"), **spec))

    def run(parent, script):
        return api.apply(manifest(*kind, parent, namespace, spec={"script": script}))

    for parent in [run(fault, {"objects": [CHILD]}) for fault in FAULTS]:
        api.wait_condition(parent)
    children = api.list("v1", "ConfigMap", namespace)
    assert len(children) == len(FAULTS)

    for fault, (script, reason, cause) in FAULTS.items():
        assert_reported(api, run(fault, script), reason, cause)
        host.wait_log("reconcile failed", parent=f"{namespace}/{fault}")
    api.wait_condition(run("bystander", {"objects": [CHILD]}))
    assert [api.refresh(child) for child in children] == children

    for fault in FAULTS:
        mended = run(fault, {"objects": [CHILD]})
        api.wait_condition(mended)
        assert condition(api.refresh(mended), "Stalled").get("status") != "True"


@pytest.mark.parametrize("fault", FAULTS)
def test_render_reports_a_failing_plugin(testbed, tmp_path, fault):
    script, _, cause = FAULTS[fault]
    kind = "example.com/v1", "Widget"
    mapping = reconciler("a", *kind, plugin("scripted"), permissions=GRANTS, limits={"time": "1s"})
    config = tmp_path / "reconciler.yaml"
    config.write_text(yaml.safe_dump(mapping))
    parent = yaml.safe_dump(manifest(*kind, "a", "default", spec={"script": script}))
    finished = testbed.wasmop("render", "--config", config, "-f", "-", stdin=parent, check=False)
    assert re.search(cause, refusal(finished)), finished.stderr


@pytest.mark.parametrize(
    ("command", "remedy"),
    [
        ("record hello/a -o json", "./json"),
        ("build -o yaml", "./yaml"),
        ("pull oci://127.0.0.1:1/a:1 -o -", "name a file"),
    ],
)
def test_an_output_file_is_never_named_after_a_format(testbed, tmp_path, command, remedy):
    assert remedy in testbed.wasmop(*command.split(), check=False, cwd=tmp_path).stderr

"""sdk/c: a plugin with no SDK, on the real control plane."""

from testbed import condition, manifest, plugin, reconciler, rule

KIND = "c.example.com/v1", "Note"


def test_a_plugin_in_c_keeps_a_config_map(testbed, api, name, namespace):
    grants = {"manage": [rule("", "configmaps")]}
    host = testbed.host(
        reconciler(name, *KIND, plugin("c-note"), namespaces=[namespace], permissions=grants)
    )
    # Longer than the module's first memory, and full of what its JSON scanner must pass over.
    text = 'é😀 "name": {[,\\' * 20_000
    note = manifest(*KIND, "a", namespace, spec={"text": text})
    note["metadata"]["annotations"] = {"name": '"},"spec":'}
    note = api.apply(note)
    api.wait_condition(note)
    assert api.get("v1", "ConfigMap", "a", namespace)["data"] == {"text": text}
    host.wait_log("writing a note")

    api.patch(note, {"spec": None})
    api.wait_condition(note, "False")
    assert "spec.text is missing" in condition(api.refresh(note))["message"]

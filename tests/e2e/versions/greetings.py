"""The bundled `greeting`, and a stand-in for a release of it that had only v1alpha1."""

import json

import yaml

from testbed import manifest, plugin, reconciler
from testbed.scripted import CONFIG_MAPS, config_map, script

GRANTS = {"manage": [CONFIG_MAPS]}


def current(name, group, source=None):
    source = source or plugin("greeting")
    return reconciler(name, f"{group}/v1", "Greeting", source, permissions=GRANTS)


def first_release(testbed, name, group, source=None):
    """It greets Ada, whoever its parent is."""
    config = json.dumps(current(name, group))
    printed = testbed.wasmop("inspect", plugin("greeting"), "--crds", "--config", "-", stdin=config)
    [crd] = yaml.safe_load_all(printed.stdout)
    [old] = [each for each in crd["spec"]["versions"] if each["name"] == "v1alpha1"]
    crd["spec"]["versions"] = [{**old, "storage": True}]
    greet = script([config_map("$NAME", message="Hello, Ada Lovelace!")])
    spec = {"permissions": GRANTS, "config": {"crds": [crd], "script": greet}}
    return reconciler(name, f"{group}/v1alpha1", "Greeting", source or plugin("scripted"), **spec)


def greeting(group, version, name, namespace=None, /, **spec):
    return manifest(f"{group}/{version}", "Greeting", name, namespace, spec=spec)


def webhook_flags(testbed):
    address = f"127.0.0.1:{testbed.workspace.port()}"
    return [f"--webhook-addr={address}", f"--webhook-url=https://{address}"]

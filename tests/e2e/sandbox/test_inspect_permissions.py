"""`wasmop inspect` shows what a plugin asks for, and prints a Reconciler that runs."""

import json

import pytest
import yaml

from testbed import manifest, plugin
from testbed.scripted import Scripted

ASKED = {"secrets", "services", "statefulsets", "jobs", "cronjobs"}


def resources(permissions):
    return {resource for each in permissions["manage"] for resource in each["resources"]}


def test_inspect_shows_what_a_plugin_asks_for_in_every_format(testbed):
    text = testbed.wasmop("inspect", plugin("database")).stdout
    assert all(word in text for word in ["database", "Database", *ASKED])
    as_json = json.loads(testbed.wasmop("inspect", plugin("database"), "-o", "json").stdout)
    assert resources(as_json["permissions"]) == ASKED
    as_yaml = yaml.safe_load(testbed.wasmop("inspect", plugin("database"), "-o", "yaml").stdout)
    assert as_yaml == as_json


@pytest.mark.parametrize("example", ["namespace-defaults", "dns-record"])
def test_every_example_can_be_inspected_with_no_config(testbed, example):
    served = yaml.safe_load(testbed.wasmop("inspect", plugin(example), "--reconciler").stdout)
    assert served["metadata"]["name"] == example


@pytest.mark.parametrize("source", ["file", "registry"])
def test_the_printed_reconciler_runs(testbed, cluster, api, registry, namespace, tmp_path, source):
    reference = plugin("database") if source == "file" else registry.push(plugin("database"))
    printed = testbed.wasmop("inspect", reference, "--reconciler").stdout
    served = yaml.safe_load(printed)
    assert resources(served["spec"]["permissions"]) == ASKED

    with Scripted(testbed, "example.com", "Database") as databases, testbed.scope():
        if source == "file":
            (tmp_path / "reconciler.yaml").write_text(printed)
            host = testbed.host(flags=["--config", tmp_path / "reconciler.yaml"])
        else:
            host = testbed.host()
            api.wait_for_kind(served["apiVersion"], served["kind"])
            cluster.kubectl("apply", "-f", "-", stdin=printed)
        try:
            host.wait_ready(served["metadata"]["name"])
            spec = {
                "image": "db:1",
                "migration": "",
                "backupSchedule": "@daily",
                "backupCommand": [],
            }
            database = manifest(databases.api_version, "Database", "db", namespace, spec=spec)
            api.wait_condition(api.create(database))
        finally:
            if source == "registry":
                api.delete(served)
                api.wait_gone(served)

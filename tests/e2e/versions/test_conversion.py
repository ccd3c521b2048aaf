"""A kind gains a version, migrates, and outlives the Reconciler that converted it."""

import base64
import json
import re
import shlex
import ssl
import urllib.request

import pytest
import yaml

from engine.manifests import OPEN, crd, version
from engine.observing import wait_value
from testbed import condition, dig, eventually, manifest, plugin, rule, unique
from testbed.api import ApiError
from testbed.installation import Installation
from testbed.scripted import CRD, Scripted
from versions.greetings import current, first_release, greeting, webhook_flags

NOTES = "wasmop.dev/conversion"


def versions(live):
    return [each["name"] for each in live["spec"]["versions"]]


def client_config(live):
    return live["spec"]["conversion"]["webhook"]["clientConfig"]


def wait_stored(api, definition, only):
    wait_value(api, definition, "status", "storedVersions", equals=[only])


def test_a_greeting_from_its_first_version_to_its_removal(
    testbed, cluster, api, namespace, group, name, tmp_path
):
    old_source = testbed.registry.push(plugin("scripted"), f"{name}:1")
    new_source = testbed.registry.push(plugin("greeting"), f"{name}:2")
    old, new = first_release(testbed, name, group, old_source), current(name, group, new_source)
    definition = manifest(*CRD, f"greetings.{group}")
    installation = Installation(testbed, cluster, unique("wasmop"))
    installation.apply("--webhooks")
    installation.add(old, "--webhooks")
    host = installation.host(*webhook_flags(testbed))
    host.wait_ready(name)

    def spec(version, name):
        return api.get(f"{group}/{version}", "Greeting", name, namespace)["spec"]

    ada = api.apply(greeting(group, "v1alpha1", "ada", namespace, name="Ada  Lovelace"), "first")
    api.wait_condition(ada)
    child = api.get("v1", "ConfigMap", "ada", namespace)

    # What the new plugin would do, before the cluster has its version.
    flags = [name, "--plugin", plugin("greeting"), "-o", "json"]
    report = json.loads(testbed.wasmop("diff", *flags, access=cluster.admin, check=False).stdout)
    assert report["parents"]["total"] == 1
    assert report["parents"]["failed"] == 0
    assert [change["action"] for change in report["crds"]] == ["update"]
    recording = tmp_path / "ada.yaml"
    flags = [f"greetings.{group}/ada", "-n", namespace, "-o", recording]
    testbed.wasmop("record", *flags, access=cluster.admin)
    flags = [recording, "--plugin", plugin("greeting"), "-o", "json"]
    replayed = testbed.wasmop("replay", *flags, check=False)
    assert "Hello, Ada Lovelace!" in replayed.stdout

    # The upgrade is found by a host that starts cold, with every object stored in the old version.
    host.stop()
    installation.add(new, "--webhooks")
    host.start(wait=False)
    api.wait_condition(new, "False", "Migrating", "StorageMigrated")
    assert spec("v1", "ada") == {"first": "Ada", "last": "Lovelace"}
    assert spec("v1alpha1", "ada") == {"name": "Ada  Lovelace"}

    api.apply(greeting(group, "v1alpha1", "cher", namespace, name="Cher"))
    assert spec("v1", "cher") == {"first": "Cher", "language": "en"}
    for empty in [{"version": "v1", "first": ""}, {"version": "v1alpha1", "name": " "}]:
        with pytest.raises(ApiError, match=r"spec\.first is empty"):
            api.apply(greeting(group, empty.pop("version"), "nobody", namespace, **empty))

    dutch = {"first": "Jo Anne", "last": "van der Berg", "language": "nl"}
    api.wait_condition(api.apply(greeting(group, "v1", "jo", namespace, **dutch), "new-client"))
    jo = api.get(f"{group}/v1alpha1", "Greeting", "jo", namespace)
    jo["metadata"]["labels"] = {"edited": "yes"}
    cluster.kubectl("replace", "-f", "-", stdin=json.dumps(jo))
    assert spec("v1", "jo") == dutch
    api.apply(greeting(group, "v1alpha1", "jo", namespace, name="Jo Meer"), "old-client")
    assert spec("v1", "jo") == {"first": "Jo", "last": "Meer", "language": "nl"}
    message = manifest("v1", "ConfigMap", "jo", namespace)
    wait_value(api, message, "data", "message", equals="Hallo, Jo Meer!")

    wait_stored(api, definition, "v1")
    api.wait(new, lambda live: not condition(live, "StorageMigrated"))
    assert api.wait_condition(new)["reason"] == "Serving"
    assert not condition(api.refresh(new), "RightsComplete")

    # `for` goes back with a refused plugin. The last good one goes on, also after a restart.
    installation.add(old, "--webhooks")
    api.wait_condition(old, "False", "PluginInvalid")
    host.stop()
    host.start(wait=False)
    host.wait_log("reconciler not ready", reason="PluginInvalid")
    api.wait_condition(
        api.apply(greeting(group, "v1alpha1", "grace", namespace, name="Grace Hopper"))
    )
    assert spec("v1", "grace")["last"] == "Hopper"

    api.delete(old)
    api.wait_gone(old)
    host.stop()
    live = api.refresh(definition)
    assert (versions(live), live["spec"]["conversion"]) == (["v1"], {"strategy": "None"})
    assert spec("v1", "ada") == {"first": "Ada", "last": "Lovelace"}
    api.apply(greeting(group, "v1", "jo", namespace, first="Jo", last="Berg"), "new-client")

    host.start(wait=False)
    installation.add(new, "--webhooks")
    api.wait_condition(new)
    assert eventually(lambda: spec("v1alpha1", "ada")) == {"name": "Ada  Lovelace"}
    now = api.refresh(child)
    assert (now["metadata"]["uid"], now["data"]) == (child["metadata"]["uid"], child["data"])

    # `kubectl delete -f` takes the rights first. The CRD is released once they are back.
    flags = ["--only-reconcilers", "--webhooks", "--config", "-"]
    *rights, _ = yaml.safe_load_all(installation.print(*flags, stdin=json.dumps(new)))
    for each in [*rights, new]:
        api.delete(each)
    host.wait_log("its CRD cannot be released")
    assert spec("v1alpha1", "ada") == {"name": "Ada  Lovelace"}
    # Its right to say so comes back before those that the release takes.
    own_status = rule("wasmop.dev", "reconcilers/status", verbs=["patch"], resourceNames=[name])
    cluster.grant(installation.access(), [own_status])
    api.wait_condition(new, "False", "ConversionNeeded")
    for each in rights:
        api.apply(each)
    api.wait_gone(new)
    assert versions(api.refresh(definition)) == ["v1"]


def review(url, ca_bundle, objects, api_version):
    request = {"uid": "u", "desiredAPIVersion": api_version, "objects": objects}
    context = ssl.create_default_context(cadata=base64.b64decode(ca_bundle).decode())
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    body = json.dumps({"request": request}).encode()
    with urllib.request.urlopen(url, body, context=context) as answer:
        return json.load(answer)["response"]


def test_a_standby_converts_long_lists_and_a_migration_waits_for_every_object(
    testbed, cluster, api, namespace, group
):
    def config(storage):
        own = version("v1", storage=storage == "v1")
        status = {"type": "object", "properties": {"phase": {"type": "string"}}}
        other = version("v2", status=status, storage=storage == "v2")
        renamed = {"v2": {"rename": {"size": "replicas"}}}
        return {"crds": [crd(group, "Thing", own, other)], "versions": renamed}

    things = Scripted(testbed, group, config=config("v2"))
    election = ["--leader-elect", "--lease", unique("lease")]
    things.serve(flags=[*election, *webhook_flags(testbed)])
    flags = webhook_flags(testbed)
    standby = testbed.host(things.reconciler, flags=[*election, *flags], wait=False)

    # The storage version lacks most of the status, which the host writes in the hub.
    parent = things.converge(namespace, status={"phase": "Done", "detail": 7})
    assert parent["status"]["detail"] == 7
    stored = api.get(f"{group}/v2", "Thing", "a", namespace)
    assert (stored["status"], NOTES in stored["metadata"]["annotations"]) == (
        {"phase": "Done"},
        True,
    )
    since = cluster.audit.mark()
    things.look(parent)
    assert cluster.audit.writes(since, resource=things.plural) == []

    standby.wait_log("serving a new certificate")
    webhook = client_config(api.refresh(things.crd))
    url = re.sub("^https://[^/]+", flags[-1].partition("=")[2], webhook["url"])
    many = [manifest(f"{group}/v1", "Thing", f"t{n}", "n", spec={"size": n}) for n in range(2000)]
    answer = review(url, webhook["caBundle"], many, f"{group}/v2")
    assert [each["spec"] for each in answer["convertedObjects"]] == [
        {"replicas": n} for n in range(2000)
    ]
    standby.stop()

    # Whoever changes the CA is overruled.
    api.patch(
        things.crd, {"spec": {"conversion": {"webhook": {"clientConfig": {"caBundle": None}}}}}
    )
    api.wait(things.crd, lambda live: client_config(live) == webhook)

    broken = {"annotations": {"test.wasmop.dev/convert": json.dumps({"fail": "not this one"})}}
    api.create(manifest(f"{group}/v2", "Thing", "b", namespace, metadata=broken))
    things.spec["config"] = config("v1")
    things.host.configure(things.reconciler)
    failure = things.host.wait_log("the CRD cannot be kept up to date")["cause"]
    assert f"Thing {namespace}/b cannot be converted from v2 to v1: not this one" in failure
    assert api.refresh(things.crd)["status"]["storedVersions"] == ["v2", "v1"]

    things.spec["config"] = {}
    things.host.configure(things.reconciler)
    refusal = things.host.wait_log("reconciler not ready", reason="CrdRefused")
    assert "drops the stored version v2" in refusal["cause"]
    assert api.get(f"{group}/v2", "Thing", "a", namespace)["status"] == {"phase": "Done"}


def test_a_host_with_no_webhooks_serves_only_the_hub(testbed, api, namespace, group):
    things = Scripted(testbed, group, config={"versions": {"v2": {"storage": True}}})
    things.serve(wait=False).host.wait_log("reconciler not ready", reason="WebhooksNotServed")
    things.converge(namespace)
    assert versions(api.refresh(things.crd)) == ["v1"]


def test_a_crd_from_inspect_gets_the_webhook_and_loses_it_with_its_reconciler(
    testbed, cluster, api, group
):
    given = api.create(crd(group, "Thing", version("v1", storage=False), version("v2")))
    config = {"versions": {"v2": {"rename": {"size": "replicas"}, "storage": True}}}
    things = Scripted(testbed, group, config={**config, "finalizes": False})
    things.serve(flags=webhook_flags(testbed))
    namespace = cluster.namespace()
    api.wait_condition(
        api.create(manifest(f"{group}/v1", "Thing", "a", namespace, spec={"size": 1}))
    )
    things.host.configure()
    things.host.wait_log("reconciler removed")
    things.host.stop()
    assert versions(api.refresh(given)) == ["v2"]
    assert api.get(f"{group}/v2", "Thing", "a", namespace)["spec"] == {"replicas": 1}
    api.delete(manifest("v1", "Namespace", namespace))
    eventually(lambda: not api.list(f"{group}/v2", "Thing", namespace), "an empty namespace")


def test_the_refusal_of_a_renamed_field_gives_a_command_that_works(
    testbed, cluster, api, namespace, group
):
    def having(field):
        spec = {"type": "object", "properties": {"script": OPEN, field: {"type": "integer"}}}
        return {"crds": [crd(group, "Thing", version("v1", spec))]}

    things = Scripted(testbed, group, config=having("size")).serve()
    parent = things.converge(namespace)
    things.spec["config"] = having("replicas")
    things.host.configure(things.reconciler)
    cause = things.host.wait_log("reconciler not ready", reason="CrdRefused")["cause"]
    [(inspect, apply)] = re.findall(r"`wasmop (.*) \| kubectl (.*?)`", cause)

    since = things.host.mark()
    inspect = inspect.replace("reconciler.yaml", str(things.host.config))
    cluster.kubectl(*shlex.split(apply), stdin=testbed.wasmop(*shlex.split(inspect)).stdout)
    things.host.wait_ready(since=since)
    eventually(lambda: dig(api.patch(parent, {"spec": {"replicas": 2}}), "spec", "replicas") == 2)


def test_an_apply_works_after_the_removal_of_a_reconciler_for_one_namespace(
    testbed, cluster, api, namespace, group, name
):
    narrow = current(name, group, testbed.registry.push(plugin("greeting")))
    narrow["spec"]["for"]["namespaces"] = [namespace]
    installation = Installation(testbed, cluster, unique("wasmop"))
    installation.apply("--webhooks")
    installation.add(narrow, "--webhooks")
    installation.host(*webhook_flags(testbed))
    api.wait_condition(narrow)
    api.apply(greeting(group, "v1alpha1", "ada", namespace, name="Ada Lovelace"), "old-client")
    api.delete(narrow)
    api.wait_gone(narrow)
    eventually(lambda: api.find(f"{group}/v1alpha1", "Greeting", "ada", namespace) is None)
    api.apply(greeting(group, "v1", "ada", namespace, first="Augusta"), "new-client")

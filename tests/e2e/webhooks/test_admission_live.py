"""Admission on the real API server."""

import base64
import json
import socket
import ssl
from http.client import HTTPSConnection

import pytest

from engine.manifests import get
from previews import config_file, leaks, record, secret
from testbed import condition, consistently, eventually, manifest, plugin, rule, unique
from testbed.api import ApiError
from testbed.fleet import Fleet, fetch, version
from testbed.installation import Installation
from testbed.scripted import CONFIG_MAPS, Scripted, config_map, script
from webhooks.admitting import (
    DEFAULTS,
    attempt,
    configurations,
    is_refused,
    serving,
    thing,
    told,
    unwelcome,
    wait_enforced,
)

ADMISSION = {"mutate": DEFAULTS, "validate": {}}


def test_a_standby_admits_under_the_printed_rights_and_the_reconciler_takes_its_webhooks_along(
    testbed, cluster, api, group, name, namespace, elsewhere, service
):
    fleet = Fleet(
        testbed, group, name, namespace, namespaces=[namespace], config={"admission": ADMISSION}
    )
    things = fleet.things
    things.spec["permissions"]["http"] = [service.url]
    installation = Installation(testbed, cluster)
    installation.apply("--webhooks")
    installation.add(things.reconciler, "--webhooks")
    ours = api.get("v1", "Service", "wasmop-webhooks", installation.namespace)["spec"]
    pods = api.get("apps/v1", "Deployment", "wasmop", installation.namespace)["spec"]["template"]
    assert ours["selector"].items() <= pods["metadata"]["labels"].items()
    assert ours["ports"][0]["targetPort"] in installation.arguments()[1]

    # The API server is given the standby's address, so the leader answers nothing.
    port, figures = testbed.workspace.port(), testbed.workspace.port()
    url = f"--webhook-url=https://127.0.0.1:{port}"
    leader = installation.host(url)
    leader.wait_ready(name)
    probes = [f"--{flag}-addr=127.0.0.1:{figures}" for flag in ("health", "metrics")]
    standby = installation.host(url, f"--webhook-addr=127.0.0.1:{port}", *probes)
    standby.process.wait_for_port(figures)
    eventually(lambda: fetch(figures, "/readyz")[0] == 200, "the standby being ready")
    one = thing(things, "a", namespace)
    wait_enforced(api, one)
    assert attempt(api, unwelcome(thing(things, "a", elsewhere)))[0] == 201

    # The plugin's patch of its parent is a pass's write that comes back through the webhook.
    parent = things.converge(namespace, patch={"metadata": {"labels": {"seen": "yes"}}})
    assert parent["spec"]["colour"] == "red" and parent["metadata"]["labels"] == {"seen": "yes"}
    edit = told(parent, validate={"echo": True}) | {"spec": {"size": 2}}
    del edit["metadata"]["resourceVersion"]
    said = cluster.kubectl("replace", "--dry-run=server", "-f", "-", stdin=json.dumps(edit)).stderr
    assert json.loads(said.split("Warning: validate ")[1]) == {
        "operation": "UPDATE",
        "object": {"size": 2, "colour": "red"},
        "old": parent["spec"],
        "user": cluster.admin.user,
        "dryRun": True,
    }

    # It sees what was stored a moment ago, within its grants, and changes nothing.
    settings = api.create(config_map("settings", namespace, colour="blue"))
    since = cluster.audit.mark()
    reads = [
        get(settings, pointer="/data/colour"),
        get(secret("s", namespace)),
        {"http": {"method": "POST", "url": service.url}},
        {"compare": {"manifest": settings}},
    ]
    blue, denied, posted, compared, _ = attempt(
        api, told(thing(things, "b", namespace), validate={"reads": reads})
    )[1].split("\n", 4)
    assert "blue" in blue and "may not read" in denied and "error" in posted and "error" in compared
    assert [each.verb for each in cluster.audit.requests(since, name="settings")] == ["list"]

    for broken, cause in [
        ({"misbehave": "trap"}, "asked for a trap"),
        ({"misbehave": "grow"}, "limits.memory"),
    ]:
        code, text = attempt(api, told(one, mutate=broken))
        assert code == 500 and cause in text
    counted = fetch(figures, "/metrics")[1]
    assert (
        f'wasmop_webhook_requests_total{{outcome="failed",reconciler="{name}",webhook="mutate"}} 2'
        in counted
    )
    assert not leader.logs("scripted mutate")

    # Drift is repaired, and the next leader finds nothing to write.
    mutating, validating = configurations(api, name)
    api.patch(
        mutating,
        [{"op": "add", "path": "/webhooks/0/objectSelector", "value": {"matchLabels": {"a": "b"}}}],
    )
    api.delete(validating)
    wanted = [each["webhooks"] for each in (mutating, validating)]
    eventually(lambda: [each["webhooks"] for each in configurations(api, name)] == wanted, "repair")
    since = cluster.audit.mark()
    leader.stop()
    standby.wait_ready(name)
    assert cluster.audit.writes(since, group="admissionregistration.k8s.io") == []
    assert cluster.audit.writes(since, resource="secrets") == []

    # Not even a finalizer that the host has yet to take off keeps them.
    standby.kill()
    api.patch(things.reconciler, {"metadata": {"finalizers": ["wasmop.dev/release-parents"]}})
    api.delete(things.reconciler, propagation="Foreground")
    eventually(lambda: not configurations(api, name), "the garbage collector removing them")
    api.patch(things.reconciler, {"metadata": {"finalizers": None}})


def test_a_dead_host_or_a_broken_plugin_blocks_only_real_changes_of_the_served_kind(
    testbed, cluster, api, group, name, namespace, elsewhere
):
    home, port = cluster.namespace(), testbed.workspace.port()
    grants = {
        "manage": [CONFIG_MAPS],
        "admit": [rule("", "configmaps", "secrets", namespaces=[namespace, home])],
    }
    things = Scripted(testbed, group, name=name, permissions=grants, config={"finalizes": True})
    things.spec["for"]["selector"] = {
        "matchExpressions": [{"key": "exempt", "operator": "DoesNotExist"}]
    }
    access = cluster.operator.within(home)
    host = things.serve(access=access, flags=serving(port)).host
    held = {"metadata": {"finalizers": ["example.com/a", "example.com/b"]}}
    old = api.create(unwelcome(thing(things, "old", namespace, **held)))
    api.wait_condition(old)
    host.stop()
    unseen = api.create(
        unwelcome(thing(things, "unseen", namespace, spec={"script": script([config_map("far")])}))
    )

    kinds = [{"apiVersion": things.api_version, "kind": "Thing"}]
    kinds += [{"apiVersion": "v1", "kind": kind} for kind in ("ConfigMap", "Secret", "Service")]
    kinds += [{"apiVersion": "coordination.k8s.io/v1", "kind": "Lease"}]
    things.spec["config"]["admission"] = {"validate": {}, "kinds": kinds}
    host.configure(things.reconciler)
    host.start(wait=False)
    cause = host.wait_log("reconciler not ready", reason="AdmissionIncomplete")["cause"]
    assert "spec.permissions.admit" in cause and "resources: [services]" in cause
    assert "no plugin may admit coordination.k8s.io/v1 Lease" in cause
    new, settings = thing(things, "new", namespace), config_map("settings", namespace)
    wait_enforced(api, new)
    assert is_refused(api, settings)
    for exempt in (home, elsewhere):
        assert attempt(api, unwelcome(config_map("settings", exempt)))[0] == 201
    code, text = attempt(api, told(settings, validate={"misbehave": "trap"}))
    assert code == 201 and "failed to validate" in text

    # What was stored before the validator came is still served.
    api.wait_condition(unseen)
    assert f"finalize.wasmop.dev/{name}" in api.refresh(unseen)["metadata"]["finalizers"]
    things.look(unseen)
    with pytest.raises(ApiError, match="not this one"):
        api.patch(unseen, {"spec": {"size": 2}})

    value = unique("Xq7") + unique("Zk9")
    loud = told(
        secret("s", namespace, key=value, pin="4711"),
        validate={"log": [f"{value} 4711"], "fail": f"{value} 4711"},
    )
    assert "[secret] 4711" in attempt(api, loud)[1]
    host.wait_log("a review failed", object=f"Secret {namespace}/s")
    assert not leaks(value, host.output()) and " 4711" not in host.output()

    host.kill()
    code, text = attempt(api, new)
    assert code == 500 and "failed calling webhook" in text
    with pytest.raises(ApiError, match="failed calling webhook"):
        api.patch(old, {"metadata": {"labels": {"a": "b"}}})
    assert (
        attempt(api, thing(things, "new", namespace, metadata={"labels": {"exempt": "yes"}}))[0]
        == 201
    )
    assert attempt(api, unwelcome(settings))[0] == 201
    api.patch(old, {"metadata": {"annotations": {"wasmop.dev/paused": "true"}}})
    api.delete(old)
    api.patch(old, {"metadata": {"finalizers": ["example.com/b"]}})
    api.patch(old, {"metadata": {"finalizers": None}, "spec": {"size": 2}})
    api.wait_gone(old)

    # It leaves the file while the host is down.
    host.configure()
    host.start()
    eventually(lambda: not configurations(api, name), "their removal")


def test_a_served_built_in_kind_never_blocks_the_hosts_namespace(
    testbed, cluster, api, name, namespace
):
    home, port = cluster.namespace(), testbed.workspace.port()
    config = {"crd": False, "statusWriter": "nobody", "admission": {"validate": {}}}
    things = Scripted(
        testbed, name=name, kind="Pod", config=config, namespaces=[f"{namespace}*", home]
    )
    things.spec["for"] |= {"apiVersion": "v1", "selector": {"matchLabels": {"of": name}}}
    things.spec["for"]["annotations"] = {"example.com/check": "y*"}
    things.serve(access=cluster.operator.within(home), flags=serving(port))

    def pod(where, check="yes"):
        metadata = {"labels": {"of": name}, "annotations": {"example.com/check": check}}
        spec = {"containers": [{"name": "a", "image": "a"}]}
        return manifest("v1", "Pod", "a", where, metadata=metadata, spec=spec)

    wait_enforced(api, pod(namespace))
    things.host.kill()
    assert [attempt(api, pod(where))[0] for where in (namespace, home, "default")] == [
        500,
        201,
        201,
    ]
    assert attempt(api, pod(namespace, "no"))[0] == 201


def test_grants_by_name_hold_for_deletions_and_namespaces_and_spare_the_hosts_own_objects(
    testbed, api, group, name
):
    report, port = f"wasmop-report-{name}", testbed.workspace.port()
    admit = [
        rule("", "configmaps", resourceNames=[name, report]),
        rule("", "namespaces", clusterScoped=True, namespaces=[f"{name}-*"]),
    ]
    kinds = [{"apiVersion": "v1", "kind": kind} for kind in ("ConfigMap", "Namespace")]
    admission = {
        "validate": {"refuse": "not this one"},
        "kinds": kinds,
        "operations": ["CREATE", "DELETE"],
    }
    kept = api.create(
        manifest("v1", "ConfigMap", name, "default", metadata={"labels": {"of": name}})
    )
    things = Scripted(
        testbed, group, name=name, permissions={"admit": admit}, config={"admission": admission}
    )
    things.serve(flags=serving(port))
    wait_enforced(api, manifest("v1", "Namespace", f"{name}-a"))
    assert attempt(api, manifest("v1", "Namespace", name))[0] == 201
    assert attempt(api, config_map(f"{name}-other", "default"))[0] == 201
    with pytest.raises(ApiError, match="not this one"):
        api.request(
            "DELETE", api.path("v1", "ConfigMap", None, "default"), labelSelector=f"of={name}"
        )
    api.request("DELETE", api.path("v1", "ConfigMap", report, "default"), dryRun="All")
    things.host.kill()
    api.delete(kept)


def test_without_a_url_the_certificate_is_for_the_service(testbed, api, group, name):
    port = testbed.workspace.port()
    things = Scripted(testbed, group, name=name, config={"admission": {"mutate": {}}})
    things.serve(flags=serving(port)[:2])
    [configuration] = configurations(api, name)
    client = configuration["webhooks"][0]["clientConfig"]
    path = f"/mutate/{name}"
    assert client["service"] == {
        "namespace": "default",
        "name": "wasmop-webhooks",
        "port": 443,
        "path": path,
    }
    context = ssl.create_default_context(cadata=base64.b64decode(client["caBundle"]).decode())
    with socket.create_connection(("127.0.0.1", port)) as plain:
        context.wrap_socket(plain, server_hostname="wasmop-webhooks.default.svc").close()


def test_only_an_active_reconciler_admits_and_only_with_its_last_good_plugin(
    testbed, api, group, name, namespace
):
    def saying(word):
        return version("1") | {"admission": {"validate": {"warn": [f"from {word}"]}}}

    fleet = Fleet(testbed, group, name, namespace, config=saying("first"))
    one, port = thing(fleet.things, "a", namespace), testbed.workspace.port()
    without = fleet.replica()
    without.wait_log("started")
    fleet.apply()
    fleet.wait("WebhooksNotServed")
    assert "--webhook-addr" in condition(api.refresh(fleet.reconciler))["message"]
    without.stop()

    # The second shard answers.
    fleet.replica("--shard", "0/2", *serving(port)[2:], "--webhook-addr", "127.0.0.1:0")
    second = fleet.replica("--shard", "1/2", *serving(port))
    fleet.wait("Serving")
    wait_enforced(api, one)
    fleet.populate(4)
    rollout = {"steps": [50], "pause": "1h"}
    fleet.apply(plugin={"source": fleet.publish(2)}, config=saying("second"), rollout=rollout)
    fleet.wait("RollingOut")
    second.wait_log("reconciler ready", reason="RollingOut")
    assert "from first" in attempt(api, one)[1]
    fleet.apply(rollout={"attempt": 0})
    eventually(lambda: "from second" in attempt(api, one)[1], "the new plugin answering")

    for mode in ("suspended", "active", "observe"):
        fleet.apply(mode=mode)
        eventually(lambda mode=mode: len(configurations(api, name)) == (mode == "active"), mode)


def test_no_request_fails_while_the_certificate_is_replaced(testbed, api, group, name, namespace):
    port = testbed.workspace.port()
    things = Scripted(testbed, group, name=name, config={"admission": {"validate": {}}})
    flags = ["--lease", name, "--webhook-certificate-lifetime", "12s", *serving(port)]
    things.serve(flags=flags)
    one, served = thing(things, "a", namespace), set()
    wait_enforced(api, one)

    def trusting():
        [configuration] = configurations(api, name)
        bundle = base64.b64decode(configuration["webhooks"][0]["clientConfig"]["caBundle"])
        return ssl.create_default_context(cadata=bundle.decode())

    def post(body, path=f"/validate/{name}", **headers):
        connection = HTTPSConnection("127.0.0.1", port, context=trusting())
        connection.request("POST", path, body, headers)
        return connection.getresponse().status

    assert post(b"[" * 1000) == post(b"{}") == 400
    assert post(None, **{"Content-Length": str(1 << 30)}) == 413
    review = {"request": {"uid": "1", "object": one}}
    assert post(json.dumps(review), "/validate/nobody") == 503

    def is_replaced():
        # The API server keeps its connection, so a new one is tried too. A failure ends the wait.
        if not is_refused(api, one):
            pytest.fail("a request failed")
        try:
            with trusting().wrap_socket(
                socket.create_connection(("127.0.0.1", port)), server_hostname="127.0.0.1"
            ) as tls:
                served.add(tls.getpeercert()["issuer"])
        except OSError as error:
            pytest.fail(f"a handshake failed: {error}")
        return len(served) > 1

    eventually(is_replaced, "a certificate of another authority")
    stored = api.get("v1", "Secret", f"{name}-webhooks", "default")
    api.delete(stored)
    consistently(is_replaced, "requests passing without the Secret", seconds=1)
    assert api.wait(stored)["metadata"]["uid"] != stored["metadata"]["uid"]


def test_diff_shows_what_a_plugin_would_default_or_refuse(
    testbed, cluster, api, group, name, namespace
):
    things = Scripted(testbed, group, name=name).serve()
    for parent in (thing(things, "good", namespace), unwelcome(thing(things, "bad", namespace))):
        api.wait_condition(api.create(parent))
    candidate = config_file(testbed, things.reconciler, config={"admission": ADMISSION})
    finished = testbed.wasmop(
        "diff", name, "-o", "json", *candidate, access=cluster.operator, check=False
    )
    report = json.loads(finished.stdout)
    refused, defaulted = report["changes"]
    assert (refused["action"], refused["message"]) == ("refuse", "not this one")
    assert refused["parents"] == [f"{namespace}/bad"]
    assert (defaulted["action"], defaulted["count"]) == ("default", 2)
    assert defaulted["fields"] == [{"path": "/spec/colour", "before": None, "after": "red"}]
    assert (finished.returncode, report["parents"]["failed"], report["parents"]["changed"]) == (
        1,
        1,
        1,
    )

    path = testbed.workspace.directory("recording") / "good.yaml"
    admitting = things.reconciler | {"spec": things.spec | {"config": {"admission": ADMISSION}}}
    record(testbed, thing(things, "good", namespace), admitting, path)
    testbed.wasmop("replay", path, "--plugin", plugin("scripted"))

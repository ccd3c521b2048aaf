"""A server that does not answer holds up only the parents that need it."""

import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from engine.manifests import fetch, get, secret
from sandbox.service import Service
from source_reads import file, resolve
from testbed import condition, eventually, rule
from testbed.git import HttpGitServer
from testbed.scripted import CONFIG_MAPS, Scripted, child, config_map

MANY = 200
LIMITS = {"httpTime": "10m", "wait": "10m"}
PERMISSIONS = {
    "manage": [CONFIG_MAPS],
    "read": [rule("", "configmaps", "secrets")],
    "http": ["http://127.0.0.1:*/*"],
    "sources": ["*"],
    "insecure": ["*"],
    "clusters": ["https://127.0.0.1:*"],
}


@pytest.fixture
def silent():
    """The address of a server that takes connections and never says a word."""
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        yield f"127.0.0.1:{listener.getsockname()[1]}"


@pytest.fixture
def things(testbed, group):
    return Scripted(testbed, group, permissions=PERMISSIONS, limits=LIMITS)


def create_many(things, namespace, script, count=MANY):
    with ThreadPoolExecutor(4) as pool:
        return list(
            pool.map(lambda n: things.create(namespace, f"p{n}", **script(n)), range(count))
        )


def finished(things, api, namespace):
    """The parents of which a pass has ended."""
    parents = api.list(things.api_version, things.kind, namespace)
    return {parent["metadata"]["name"] for parent in parents if condition(parent)}


def test_eight_reconcilers_that_wait_for_http_hold_up_no_other(
    testbed, things, namespace, group, service
):
    slow = [
        Scripted(testbed, group, f"Slow{letter}", permissions=PERMISSIONS, limits=LIMITS)
        for letter in "abcdefgh"
    ]
    things.serve(*slow)
    for each in slow:
        create_many(each, namespace, lambda _: {"reads": [fetch(f"{service.url}/held/a")]}, 8)
    service.wait_held(64)
    things.converge(namespace, objects=[config_map("settings")])
    assert service.held == 64


def test_parents_that_wait_for_http_hold_up_no_sibling_and_are_all_served_in_the_end(
    things, api, namespace, service
):
    things.serve()
    create_many(things, namespace, lambda _: {"reads": [fetch(f"{service.url}/held/$NAME")]})
    service.wait_held(8)
    with Service() as healthy:
        things.converge(namespace, "healthy", reads=[fetch(f"{healthy.url}/echo")])
    assert finished(things, api, namespace) == {"healthy"}

    service.release()
    eventually(lambda: len(finished(things, api, namespace)) == MANY + 1, "every parent")
    assert (service.most_held, len(service.requests)) == (8, MANY)


def test_parents_that_each_wait_for_a_server_of_their_own_hold_up_no_sibling(
    things, api, namespace
):
    things.serve()
    with ExitStack() as stack:
        listeners = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(MANY)
        ]
        urls = [f"http://127.0.0.1:{each.getsockname()[1]}/" for each in listeners]
        create_many(things, namespace, lambda n: {"reads": [fetch(urls[n])]})
        things.converge(namespace, "healthy")
        assert finished(things, api, namespace) == {"healthy"}


def test_parents_that_go_to_and_fro_between_two_slow_servers_are_all_served(things, api, namespace):
    class Slow(Service):
        def _wait(self):
            time.sleep(0.3)

    things.serve()
    with Slow() as one, Slow() as other:
        reads = [fetch(f"{each.url}/held/$NAME") for each in (one, other, one, other)]
        for parent in create_many(things, namespace, lambda _: {"reads": reads}, 60):
            api.wait_condition(parent)
    put_off = [line["name"] for line in things.host.logs("put off")]
    assert put_off
    assert max(map(put_off.count, put_off)) <= 2


def test_an_edit_frees_a_parent_from_the_line_for_a_slow_server(things, api, namespace, service):
    things.serve()
    held = {"reads": [fetch(f"{service.url}/held/$NAME")]}
    create_many(things, namespace, lambda _: held, 8)
    service.wait_held(8)
    parent = things.create(namespace, "last", **held)
    things.host.wait_log("put off")
    api.wait_condition(things.play(parent))
    assert service.held == 8


def test_a_call_that_has_sent_a_change_is_not_begun_again(things, api, namespace, service):
    things.serve()
    with Service() as other:
        post = {"http": {"method": "POST", "url": f"{other.url}/echo"}}
        reads = [post, fetch(f"{service.url}/held/$NAME")]
        create_many(things, namespace, lambda _: {"reads": reads}, 12)
        service.wait_held(12)
        assert len(other.requests) == 12


@pytest.mark.parametrize("asked", ["git refs", "git commit", "chart", "oci"])
def test_a_silent_source_holds_up_no_parent_on_another_server(
    things, api, namespace, silent, tmp_path, asked
):
    def script(n):
        read = {
            "git refs": resolve(f"http://{silent}/{n}.git"),
            "git commit": file(f"http://{silent}/{n}.git", "a" * 40),
            "chart": resolve(f"http://{silent}/{n}", kind="chart", chart="web"),
            "oci": resolve(f"oci://{silent}/r{n}", kind="oci", insecure=True),
        }[asked]
        return {"reads": [read]}

    things.serve()
    with HttpGitServer(tmp_path) as server:
        repository = server.repository("healthy")
        repository.commit({"f": "text"})
        create_many(things, namespace, script)
        healthy = things.converge(namespace, "healthy", reads=[file(repository.url)])
    assert healthy["status"]["reads"] == [{"ok": "text"}]
    assert finished(things, api, namespace) == {"healthy"}


@pytest.mark.parametrize("use", ["read", "child"])
def test_a_cluster_that_hangs_holds_up_no_parent_elsewhere(
    testbed, things, api, namespace, hanging_cluster, use
):
    config = {
        "clusters": [{"name": "it", "cluster": {"server": hanging_cluster.url}}],
        "contexts": [{"name": "it", "context": {"cluster": "it"}}],
    }
    api.create(secret("remote", namespace, kubeconfig=json.dumps(config)))
    cluster = {"secret": {"name": "remote"}, "kubeconfig": {"key": "kubeconfig"}}
    far = config_map("$NAME", namespace)
    script = {
        "read": {"reads": [get(far, options={"cluster": cluster})]},
        "child": {"objects": [child(far, cluster=cluster)]},
    }[use]
    things.spec["permissions"] = {**PERMISSIONS, "clusters": [hanging_cluster.url]}
    things.serve()
    create_many(things, namespace, lambda _: script)
    hanging_cluster.wait_held()
    things.converge(namespace, "healthy", objects=[config_map("settings")])
    assert finished(things, api, namespace) == {"healthy"}


@pytest.fixture
def hanging_cluster():
    """It answers for its version, so it does not count as down, and holds its discovery."""

    class Hanging(Service):
        def _answer(self, client):
            if client.path != "/version":
                self._wait()
            client.answer(200, b"{}")

    with Hanging() as service:
        yield service

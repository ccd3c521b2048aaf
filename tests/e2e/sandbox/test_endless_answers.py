"""What another cluster sends is limited, however it is asked."""

import gzip
import json
import threading
from urllib.parse import parse_qs, urlsplit

import pytest

from engine.manifests import get, secret
from testbed import eventually, rule
from testbed.scripted import CONFIG_MAPS, Scripted, child, config_map
from testbed.serving import Handler, Server

MIB = 1 << 20
REMOTE = {"secret": {"name": "remote"}, "kubeconfig": {"key": "kubeconfig"}}
READ = get(config_map("settings"), options={"cluster": REMOTE})
LOG = {"podLog": {"pod": "web", "options": {"cluster": REMOTE}}}
CONFIG_MAP_RESOURCE = {
    "resource": "configmaps",
    "responseKind": {"group": "", "version": "v1", "kind": "ConfigMap"},
    "scope": "Namespaced",
    "verbs": ["get", "list", "watch", "create", "patch", "delete"],
}
CORE = {"metadata": {}, "versions": [{"version": "v1", "resources": [CONFIG_MAP_RESOURCE]}]}


class FaultyCluster(Handler):
    """An API server with no objects. `fault` names the one thing that it does wrong."""

    fault = ""

    def do_GET(self):
        self.body()
        url = urlsplit(self.path)
        asked = self.asked(url.path, parse_qs(url.query))
        if self.fault == asked:
            self.stream(200)
        elif self.fault == f"error for {asked}":
            self.stream(500)
        elif self.fault == f"compressed {asked}":
            self.stream(200, gzip.compress(b" " * MIB) * 64, "gzip")
        elif self.fault == f"slow {asked}":
            self.stream(200, b"x", pause=0.1)
        elif asked == "watch":
            self.stream(200, b"", pause=0.1)
        elif asked == "object":
            self.answer(404, b"")
        else:
            self.answer(200, json.dumps(self.document(asked, url.path)).encode())

    do_PATCH = do_POST = do_GET

    def asked(self, path, query):
        if self.command != "GET":
            return "write"
        if path in ("/version", "/api", "/apis"):
            return "discovery"
        if path.endswith("/configmaps"):
            return "watch" if "watch" in query else "list"
        return "log" if path.endswith("/log") else "object"

    def document(self, asked, path):
        if asked == "discovery":
            return {"kind": "APIGroupDiscoveryList", "items": [CORE] if path == "/api" else []}
        more = {"continue": "more"} if self.fault == "pages" else {}
        return {"metadata": {"resourceVersion": "1", **more}, "items": []}

    def stream(self, status, chunk=b"x" * MIB, encoding="identity", pause=0):
        self.send_response(status)
        self.send_header("Content-Encoding", encoding)
        self.send_header("Connection", "close")
        self.end_headers()
        # It is endless only to a host that keeps its limits. Another must not fill the machine.
        for _ in range(600):
            if self.server.closing.wait(pause):
                break
            self.wfile.write(chunk)
        self.close_connection = True


@pytest.fixture(scope="module")
def things(testbed):
    permissions = {
        "manage": [CONFIG_MAPS],
        "read": [rule("", "configmaps", "secrets", "pods/log")],
        "clusters": ["http://127.0.0.1:*"],
    }
    with Scripted(testbed, permissions=permissions) as things:
        yield things.serve()


@pytest.fixture
def fail_with(api, namespace):
    """Starts the faulty cluster, and gives a function that sets its fault."""
    handler = type("Route", (FaultyCluster,), {})
    server = Server(handler)
    server.closing = threading.Event()
    config = {
        "clusters": [{"name": "it", "cluster": {"server": server.url}}],
        "contexts": [{"name": "it", "context": {"cluster": "it"}}],
    }
    api.create(secret("remote", namespace, kubeconfig=json.dumps(config)))
    yield lambda fault: setattr(handler, "fault", fault)
    server.closing.set()
    server.close()


@pytest.mark.parametrize(
    ("fault", "read", "refusal"),
    [
        ("discovery", READ, "sent an answer of more than 32 MiB"),
        ("compressed discovery", READ, "sent an answer of more than 32 MiB"),
        ("error for discovery", READ, "sent an error of more than 1 MiB"),
        ("list", READ, "sent a page of a list of more than 256 MiB"),
        ("error for list", READ, "sent an error of more than 1 MiB"),
        ("pages", READ, "sent a list of more than 2000 pages"),
        ("error for log", LOG, "sent an error of more than 1 MiB"),
        ("slow log", LOG, "took more than the limit of 30s"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 24 else "",
)
def test_a_read_fails_at_the_limit(things, api, namespace, fail_with, fault, read, refusal):
    fail_with(fault)
    parent = things.create(namespace, reads=[read], mustRead=True)
    assert refusal in api.wait_condition(parent, "False")["message"]
    api.delete(parent)


def test_a_watch_fails_at_an_endless_event(things, api, namespace, fail_with):
    fail_with("watch")
    since = things.host.mark()
    parent = things.create(namespace, reads=[READ])

    def refused():
        errors = [line["error"] for line in things.host.logs("watch failed", since)]
        return any("sent a watch event of more than 32 MiB" in error for error in errors)

    eventually(refused, "the refusal")
    api.delete(parent)


def test_a_write_fails_at_an_endless_answer(things, api, namespace, fail_with):
    fail_with("write")
    parent = things.create(namespace, objects=[child(config_map("settings"), cluster=REMOTE)])
    assert "sent an answer of more than 32 MiB" in api.wait_condition(parent, "False")["message"]


def test_an_endless_log_is_cut(things, api, namespace, fail_with):
    fail_with("log")
    parent = things.converge(namespace, reads=[LOG], mustRead=True, quietReads=True)
    api.delete(parent)

"""The Go SDK's side of the ABI under strain. tests/conformance covers ordinary use."""

import hashlib
import json
import re

import pytest

from testbed import manifest, plugin, reconciler, rule
from testbed.paths import ROOT
from testbed.serving import Handler, Server

MIB = 1 << 20


@pytest.fixture
def render(testbed, tmp_path):
    """Runs a job of tests/plugins/go-stress, and gives its result or its error."""

    def run(job, *readable, http=(), **spec):
        maps = [rule("", "configmaps")]
        settings = reconciler(
            "stress",
            "example.com/v1",
            "Stress",
            plugin("go-stress"),
            permissions={"manage": maps, "read": maps, "http": list(http)},
            limits={"time": "2m"},
        )
        (tmp_path / "reconciler.json").write_text(json.dumps(settings))
        parent = manifest("example.com/v1", "Stress", "a", "default", spec={"job": job, **spec})
        objects = {"apiVersion": "v1", "kind": "List", "items": [parent, *readable]}
        ran = testbed.wasmop(
            *("render", "--config", tmp_path / "reconciler.json", "-f", "-", "-o", "json"),
            stdin=json.dumps(objects, ensure_ascii=False),
            check=False,
        )
        if ran.returncode:
            return ran.stderr
        return json.loads(ran.stdout)["items"][0]["data"]["result"]

    return run


def text_of(size):
    return "0123456é€😀" * (size // 16)


def digest(text):
    return hashlib.sha256(text.encode()).hexdigest()


def test_megabytes_come_back_whole_within_the_default_memory(render):
    text = text_of(5 * MIB)
    assert digest(render("echo", text=text)) == digest(text)
    text = text_of(12 * MIB)
    assert render("digest", text=text) == digest(text)


def test_goroutines_read_objects_of_every_size_without_keeping_their_memory(render):
    sizes = [0, 40 << 10, 128 << 10, 256 << 10, MIB, 16, 2 * MIB]
    texts = [f"{index}{text_of(size)}" for index, size in enumerate(sizes)]
    maps = [
        manifest("v1", "ConfigMap", f"c{index}", "default", data={"text": text})
        for index, text in enumerate(texts)
    ]
    # Together the answers are larger than the plugin's memory.
    rounds = 24
    lines = render("read", *maps, times=len(texts) * rounds).splitlines()
    assert lines == [digest(text) for text in texts] * rounds


class Echo(Handler):
    def do_GET(self):
        self.answer(200, self.path.encode())


def test_more_requests_than_an_instance_has_resources_are_answered_or_refused(render):
    server = Server(Echo)
    try:
        granted = [f"{server.url}/echo"]
        answered = render("fetch", text=granted[0], times=300, http=granted)
        refused = render("fetch", text=f"{server.url}/other", times=300, http=granted)
    finally:
        server.close()
    assert answered.splitlines() == [f"/echo?{index}" for index in range(300)]
    assert refused.count("the URL is not in permissions.http") == 300


def test_a_request_that_fails_gives_the_hosts_cause(render, testbed):
    closed = f"http://127.0.0.1:{testbed.workspace.port()}/"
    assert "refused" in render("fetch", text=closed, times=1, http=[closed]).lower()
    assert "starts with http://" in render("fetch", text="ftp://127.0.0.1/", times=1)


def test_text_that_is_not_utf8_is_replaced_instead_of_trapping(render):
    printed = render("malformed")
    assert "logged \ufffd" in printed
    assert "failed \ufffd" in printed


def test_a_panic_in_a_library_names_the_plugins_line_too(render):
    source = (ROOT / "tests/plugins/go-stress/main.go").read_text()
    line = source[: source.index("the library panic")].count("\n") + 1
    site = rf"strings/strings.go:\d+, called from \S+/main.go:{line}"
    assert re.search(f"panic at {site}: strings: negative", render("library", times=1))


def test_a_panic_in_another_goroutine_keeps_its_message_and_line(render):
    printed = render("goroutine")
    assert re.search(r"error: .*panic: in a goroutine.*main.go:\d+", printed, re.DOTALL)


def test_the_code_in_the_docs_is_from_tested_files():
    folders = [
        "sdk/go/template",
        "sdk/go/examples/dnsrecord",
        "sdk/go/examples/greeting",
        "tests/conformance/go",
        "sdk/c",
    ]
    files = [path for folder in folders for path in (ROOT / folder).glob("*.*") if path.is_file()]
    sources = [path.read_text().split() for path in files if path.suffix in (".go", ".c")]
    for page in ("go.md", "other-languages.md"):
        blocks = re.findall(r"```(?:go|c)\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
        assert blocks
        for block in blocks:
            assert any(" ".join(block.split()) in " ".join(words) for words in sources), block

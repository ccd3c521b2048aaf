"""Artifacts that other tools understand, and the disk cache that keeps them."""

import hashlib
import json
import shutil
import sys

import pytest

from testbed import EXAMPLES, plugin, unique
from testbed.distribution import next_version
from testbed.scripted import Scripted, config_map

ON_A_TERMINAL = "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))"
WASM_CONFIG = "--config=config.json:application/vnd.wasm.config.v0+json"
ORAS_PUSHES = {
    "the Wasm layout": [WASM_CONFIG, "hello.wasm:application/wasm"],
    "the older Wasm type": ["hello.wasm:application/vnd.wasm.content.layer.v1+wasm"],
    "no media types": ["hello.wasm"],
    "beside another file": ["config.json", "hello.wasm"],
    "another file name": ["hello"],
}


def oras(testbed, *arguments, cwd=None):
    return testbed.workspace.run("oras", *arguments, "--plain-http", cwd=cwd).stdout


def digest_of(content):
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def files_in(cache):
    return [path for path in cache.rglob("*") if path.is_file()]


def entries(cache, magic):
    return [path for path in files_in(cache) if path.read_bytes().startswith(magic)]


def test_oras_pulls_what_wasmop_pushes(testbed, distribution, tmp_path):
    wasm = plugin("hello").read_bytes()
    reference, digest = distribution.push(plugin("hello"))
    oras(testbed, "pull", reference, cwd=tmp_path)
    assert (tmp_path / "plugin.wasm").read_bytes() == wasm
    assert oras(testbed, "resolve", reference).strip() == digest

    manifest = json.loads(oras(testbed, "manifest", "fetch", reference))
    assert manifest["config"]["mediaType"] == "application/vnd.wasm.config.v0+json"
    assert [layer["mediaType"] for layer in manifest["layers"]] == ["application/wasm"]
    config = json.loads(oras(testbed, "manifest", "fetch-config", reference))
    assert (config["architecture"], config["os"]) == ("wasm", "wasip2")
    assert config["layerDigests"] == [digest_of(wasm)]
    assert config["component"]["exports"]
    assert any(name.startswith("wasmop:plugin/") for name in config["component"]["imports"])


@pytest.mark.parametrize("form", ORAS_PUSHES)
def test_wasmop_runs_what_oras_pushes(testbed, distribution, tmp_path, form):
    for name in ("hello.wasm", "hello"):
        shutil.copy(plugin("hello"), tmp_path / name)
    (tmp_path / "config.json").write_text('{"architecture": "wasm", "os": "wasip2"}')
    reference = f"{distribution.address}/{unique('oras')}:1"
    oras(testbed, "push", reference, *ORAS_PUSHES[form], cwd=tmp_path)

    testbed.wasmop("pull", reference, "-o", tmp_path / "pulled.wasm")
    assert (tmp_path / "pulled.wasm").read_bytes() == plugin("hello").read_bytes()
    arguments = "--plugin", f"oci://{reference}", "-f", EXAMPLES / "hello.yaml"
    assert "kind: Deployment" in testbed.wasmop("render", *arguments).stdout


def test_pull_writes_nothing_for_an_artifact_that_is_not_wasm(testbed, distribution, tmp_path):
    (tmp_path / "notes.txt").write_text("no code here")
    reference = f"{distribution.address}/{unique('oras')}:1"
    oras(testbed, "push", reference, "notes.txt", cwd=tmp_path)
    pulled = testbed.wasmop("pull", reference, "-o", tmp_path / "out.wasm", check=False)
    assert pulled.returncode == 1
    assert "not a Wasm artifact" in pulled.stderr
    assert not (tmp_path / "out.wasm").exists()


def test_a_file_has_one_digest_and_is_uploaded_once(testbed, distribution, front, tmp_path):
    reference, digest = distribution.push(plugin("hello"))
    renamed = shutil.copy(plugin("hello"), tmp_path / "renamed.wasm")
    assert distribution.push(renamed)[1] == digest

    again = front.reference(reference).replace(":1.0.0", ":again")
    assert testbed.wasmop("push", renamed, again).stdout.endswith(f"{again}@{digest}\n")
    assert front.statuses("uploads") == []


def test_a_digest_pin_holds_when_the_tag_moves(testbed, distribution, tmp_path):
    name = f"{unique('pinned')}:1"
    reference, digest = distribution.push(plugin("hello"), name)
    newer = next_version(plugin("hello"), tmp_path)
    distribution.push(newer, name)
    for source, expected in [
        (reference, newer),
        (f"{reference}@{digest}", plugin("hello")),
        (f"{reference.removesuffix(':1')}@{digest}", plugin("hello")),
    ]:
        testbed.wasmop("pull", source, "-o", tmp_path / "out.wasm")
        assert (tmp_path / "out.wasm").read_bytes() == expected.read_bytes()

    pushed = testbed.wasmop("push", newer, f"{reference}@{digest}", check=False)
    assert pushed.returncode == 1
    assert "push to a tag" in pushed.stderr


def test_content_altered_on_the_way_is_neither_written_nor_cached(
    testbed, distribution, front, tmp_path
):
    def alter(method, path):
        if "/blobs/" in path:
            answer = front.forward(method, path, {})
            answer.body = answer.body[:-1] + bytes([answer.body[-1] ^ 1])
            return answer

    front.intercept = alter
    source = front.reference(distribution.push(plugin("hello"))[0])
    env = {"WASMOP_CACHE_DIR": tmp_path}
    pulled = testbed.wasmop("pull", source, "-o", tmp_path / "out.wasm", env=env, check=False)
    assert pulled.returncode == 1
    assert "does not match its digest" in pulled.stderr
    assert entries(tmp_path, b"\0asm") == []


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_is_shown_only_on_a_terminal(testbed, distribution, tmp_path, terminal):
    reference = f"{distribution.address}/{unique('progress')}:1"
    wrapper = [sys.executable, "-c", ON_A_TERMINAL] if terminal else []
    env = {"TERM": "xterm", "WASMOP_CACHE_DIR": tmp_path}
    for command in [("push", plugin("hello"), reference), ("pull", reference, "-o", "out.wasm")]:
        finished = testbed.workspace.run(*wrapper, "wasmop", *command, env=env, cwd=tmp_path)
        if terminal:
            assert f"{command[0].title()}ing" in finished.stdout
            assert "iB" in finished.stdout
        else:
            assert finished.stderr == ""
            assert len(finished.stdout.splitlines()) == 1


def overwrite_the_middle(content):
    third = len(content) // 3
    return content[:third] + b"\xcc" * third + content[2 * third :]


def cut_in_half(content):
    return content[: len(content) // 2]


def test_whole_cache_entries_are_reused_and_damaged_ones_rebuilt(
    testbed, api, distribution, front, group, namespace, tmp_path
):
    source = f"oci://{front.reference(distribution.push(plugin('scripted'))[0])}"
    things = Scripted(testbed, group, source=source).serve(cache=tmp_path)
    [blob], [compiled] = entries(tmp_path, b"\0asm"), entries(tmp_path, b"\x7fELF")
    written = compiled.stat().st_mtime_ns
    things.host.restart()
    assert front.statuses("/blobs/") == [200]
    assert compiled.stat().st_mtime_ns == written

    intact = {path: path.read_bytes() for path in (blob, compiled)}
    for name, damage in {"overwritten": overwrite_the_middle, "cut": cut_in_half}.items():
        things.host.stop()
        for path, content in intact.items():
            path.write_bytes(damage(content))
        things.host.start()
        things.converge(namespace, name, objects=[config_map(name)])
        assert api.find("v1", "ConfigMap", name, namespace)
        assert all(path.read_bytes() == content for path, content in intact.items())
        assert len(things.host.logs("discarding a damaged cache entry")) == 2
    assert front.statuses("/blobs/") == [200] * 3


def test_the_cache_keeps_to_its_size_while_evicted_plugins_keep_running(
    testbed, distribution, group, namespace, tmp_path
):
    def version(kind):
        reference, _ = distribution.push(next_version(plugin("scripted"), tmp_path, kind.lower()))
        return Scripted(testbed, group, kind, source=f"oci://{reference}")

    cache, first, second = tmp_path / "cache", version("First"), version("Second")
    first.serve(cache=cache).host.stop()
    [evicted] = entries(cache, b"\x7fELF")
    room_for_one = sum(path.stat().st_size for path in files_in(cache)) // 1024 + 64

    host = first.serve(cache=cache, flags=["--cache-size", f"{room_for_one}Ki"]).host
    host.configure(first.reconciler, second.reconciler)
    host.wait_ready(second.name)
    assert sum(path.stat().st_size for path in files_in(cache)) <= room_for_one * 1024
    assert not evicted.exists()
    for things in (first, second):
        things.converge(namespace)

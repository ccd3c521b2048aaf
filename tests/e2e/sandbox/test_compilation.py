"""Plugins are compiled in a child process, one at a time, and its failure stays its own."""

import os
import secrets
import signal
from contextlib import suppress
from pathlib import Path

import pytest

from testbed import eventually, plugin
from testbed.scripted import Scripted


@pytest.fixture
def unseen(tmp_path):
    """Makes a small plugin that no cache holds, by adding a custom section."""

    def unseen():
        name = secrets.token_hex(8).encode()
        path = tmp_path / f"{name.decode()}.wasm"
        section = bytes([0, len(name) + 1, len(name)]) + name
        path.write_bytes(plugin("database").read_bytes() + section)
        return path

    return unseen


def compilers(host):
    """The ids of the host's own children that are compiling."""
    found = []
    for listing in Path(f"/proc/{host.process.pid}/task").glob("*/children"):
        with suppress(FileNotFoundError, ProcessLookupError):
            for pid in listing.read_text().split():
                if b"\0compile\0" in Path(f"/proc/{pid}/cmdline").read_bytes():
                    found.append(int(pid))
    return found


def test_a_compiler_that_dies_affects_only_its_plugin(testbed, namespace, group, unseen):
    things = Scripted(testbed, group).serve()
    host, unlucky = things.host, Scripted(testbed, group, "Unlucky", source=unseen())
    host.configure(things.reconciler, unlucky.reconciler)
    [pid] = eventually(lambda: compilers(host), "the compiler")
    os.kill(pid, signal.SIGSTOP)
    things.converge(namespace, "while-compiling")
    os.kill(pid, signal.SIGKILL)
    assert "compil" in host.wait_log("reconciler not ready", reconciler=unlucky.name)["cause"]
    things.converge(namespace, "afterwards")

    # The death was not the plugin's fault, so it is tried again.
    host.wait_ready(unlucky.name)


def test_a_compilation_past_the_time_limit_is_ended(testbed, namespace, group, unseen):
    things = Scripted(testbed, group).serve()
    things.host.stop()
    slow = Scripted(testbed, group, "Slow", source=unseen())
    host = things.serve(slow, flags=["--compile-timeout", "20ms"], wait=False).host
    assert (
        "--compile-timeout" in host.wait_log("reconciler not ready", reconciler=slow.name)["cause"]
    )
    eventually(lambda: not compilers(host), "the compiler to end")
    things.converge(namespace)


def test_plugins_compile_one_at_a_time_and_only_once(testbed, group, unseen):
    first, second = unseen(), unseen()
    sources = {"First": first, "Second": second, "Twin": first}
    served = [Scripted(testbed, group, kind, source=path) for kind, path in sources.items()]
    host = Scripted.serve(*served, wait=False).host
    seen = set()

    def all_ready():
        running = compilers(host)
        if len(running) > 1:
            pytest.fail(f"{len(running)} compilers ran at once")
        seen.update(running)
        return len(host.logs("reconciler ready")) == len(served)

    eventually(all_ready, "all three", timeout=300)
    host.stop()
    host.start(wait=False)
    eventually(all_ready, "all three again")
    assert 1 <= len(seen) <= 2


def test_the_disk_cache_stays_within_its_size(testbed, group, unseen, tmp_path):
    cache = tmp_path / "cache"

    def size():
        return sum(path.stat().st_size for path in cache.rglob("*") if path.is_file())

    things = Scripted(testbed, group, source=unseen()).serve(cache=cache)
    things.host.stop()
    limit = size() * 3 // 2
    host = things.serve(cache=cache, flags=["--cache-size", str(limit)]).host
    since = host.mark()
    things.spec["plugin"]["source"] = str(unseen())
    host.configure(things.reconciler)
    host.wait_ready(since=since)
    eventually(lambda: size() <= limit, "the cache to shrink")

"""A moved tag or a rewritten file replaces the running plugin."""

import shutil

import pytest

from testbed import plugin, unique
from testbed.scripted import Scripted, config_map, log_name


@pytest.fixture
def reworked(tmp_path):
    """The scripted plugin with one log line changed, so that its calls can be told apart."""
    path = tmp_path / "reworked.wasm"
    path.write_bytes(plugin("scripted").read_bytes().replace(b"scripted call", b"reworked call"))
    return path


def test_a_moved_tag_is_followed_only_with_poll(testbed, registry, namespace, group, reworked):
    tag = f"{unique('plugins')}/scripted:latest"
    source = registry.push(plugin("scripted"), tag)
    polling = Scripted(testbed, group, "Polling", plugin={"source": source, "poll": "1s"})
    fixed = Scripted(testbed, group, "Fixed", source=source)
    host = polling.serve(fixed).host
    follower = polling.converge(namespace, "follower")
    stayer = fixed.converge(namespace, "stayer")

    since = host.mark()
    registry.push(reworked, tag)
    host.wait_log("reworked call", parent=log_name(follower))
    ready = host.wait_log("reconciler ready", since, reconciler=polling.name)
    assert ready["digest"] != host.logs("reconciler ready", reconciler=polling.name)[0]["digest"]
    fixed.look(stayer)
    assert not host.logs("reworked call", parent=log_name(stayer))


def test_a_rewritten_file_is_loaded_and_a_half_written_one_is_not(
    testbed, cluster, namespace, group, reworked, tmp_path
):
    path = tmp_path / "plugin.wasm"
    shutil.copy(plugin("scripted"), path)
    things = Scripted(testbed, group, source=path).serve()
    parent = things.converge(namespace, objects=[config_map("settings")])
    since = cluster.audit.mark()

    path.write_bytes(reworked.read_bytes()[:100_000])
    assert (
        "last good" in things.host.wait_log("reconciler not ready", reason="PluginInvalid")["cause"]
    )
    things.look(parent)

    logged = things.host.mark()
    shutil.copy(reworked, path)
    things.host.wait_log("reworked call", logged, parent=log_name(parent))
    things.look(parent)
    assert cluster.audit.writes(since, namespace=namespace) == []

"""Instances reuse the pool's memory, and the host works where it can have no pool."""

from testbed import EXAMPLES, plugin
from testbed.scripted import Scripted


def test_no_call_sees_what_an_earlier_one_left_in_memory(testbed, namespace, group):
    things = Scripted(testbed, group).serve()
    for name in "abcde":
        parent = things.converge(namespace, name, misbehave="remember")
        assert parent["status"]["counters"] == [0, 7]


def test_a_plugin_runs_with_too_little_address_space_for_the_pool(testbed):
    script = f'ulimit -v {64 << 20} && exec wasmop render --plugin "$@"'
    sample, env = EXAMPLES / "hello.yaml", {"WASMOP_CACHE_DIR": testbed.cache}
    run = testbed.workspace.run(
        "bash", "-c", script, "bash", plugin("hello"), "-f", sample, env=env
    )
    assert "kind: Deployment" in run.stdout

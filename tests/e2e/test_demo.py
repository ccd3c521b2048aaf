"""`make demo` plays to its end, and can be kept running."""

import os
import re
import signal
import sys
from pathlib import Path

import pytest

from testbed import ROOT


@pytest.mark.timeout(1200)
def test_the_demo_plays_every_scene_and_keeps_a_cluster_until_interrupted(testbed, tmp_path):
    env = {"WASMOP_TEST_CACHE": testbed.cache, "TMPDIR": tmp_path}
    demo = testbed.spawn(sys.executable, ROOT / "tests" / "demo.py", "--keep", env=env)
    demo.wait_until(lambda: "The registry is at" in demo.output(), "its end", timeout=1100)
    assert re.search(r"hello-sample +3 +3 +Healthy", demo.output())
    assert "Goodbye, world]" in demo.output()
    assert re.search(r"http://127.0.0.1:\d+/#token=\w+", demo.output())

    kubeconfig = Path(re.search(r"export KUBECONFIG=(\S+)", demo.output())[1])
    listed = testbed.workspace.run("kubectl", "get", "memcacheds", env={"KUBECONFIG": kubeconfig})
    assert "memcached-sample" in listed.stdout

    assert demo.stop(signal.SIGINT) == 0
    assert os.listdir(tmp_path) == []

"""Runs `diff`, `record` and `replay`, as test_diff.py and test_recordings.py do."""

import base64
import copy
import json

from testbed import manifest, plugin, unique


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def secret(name, namespace=None, **values):
    return manifest("v1", "Secret", name, namespace, stringData=values)


def marker():
    """A secret value, and the script's `variables` that make it `$KEY` without holding it."""
    text = unique("Xq7") + unique("Zk9")
    return text, {"KEY": [text[:4], text[4:8], text[8:]]}


def leaks(value, text):
    """Whether the text holds the value, plain or at any offset in base64."""
    inner = [encoded(" " * offset + value)[4:-4] for offset in range(3)]
    return any(form in text for form in [value, *inner])


def config_file(testbed, reconciler, **spec):
    """The flag for a file that holds the Reconciler, with some of its spec replaced."""
    changed = copy.deepcopy(reconciler)
    changed["spec"] |= spec
    path = testbed.workspace.directory(unique("config")) / "reconciler.json"
    path.write_text(json.dumps(changed))
    return ["--config", path]


def next_hello(folder):
    """A second version of Hello, whose default image has another tag."""
    path = folder / "hello-2.wasm"
    path.write_bytes(plugin("hello").read_bytes().replace(b"agnhost:2.53", b"agnhost:2.99"))
    return path


def record(testbed, parent, served, path, *flags, cluster=None, check=True):
    """Records a parent under the Reconciler `served`, and checks that nothing is written."""
    metadata, cluster = parent["metadata"], cluster or testbed.cluster
    command = [
        "record",
        f"{parent['kind']}.{parent['apiVersion'].split('/')[0]}/{metadata['name']}",
    ]
    command += ["-n", metadata["namespace"], "-o", path, *config_file(testbed, served), *flags]
    since = cluster.audit.mark()
    finished = testbed.wasmop(*command, access=cluster.operator, check=check)
    assert cluster.audit.writes(since) == []
    return finished


def replay(testbed, path, component, *flags):
    """With no kubeconfig."""
    return testbed.wasmop("replay", path, "--plugin", component, *flags, check=False)


def assert_exact(testbed, path, component):
    __tracebackhide__ = True
    finished = replay(testbed, path, component)
    assert (finished.returncode, finished.stdout) == (0, ""), finished.stderr
    assert "inexact" not in finished.stderr

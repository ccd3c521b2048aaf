"""The tutorials in docs/, followed block by block.

An `sh` block is run line by line, a `text` block is part of what the last line printed, and a
`diff` block is an edit of the file that it names.
"""

import re
from functools import partial

import pytest

from projects import Author
from testbed import ROOT, eventually


class Reader:
    def __init__(self, testbed, folder):
        self.author = Author(testbed)
        self.testbed = testbed
        self.folder = folder
        # Its own, since the tutorial installs wasmop.
        self.cluster = testbed.new_cluster()
        self.author.environment["KUBECONFIG"] = self.cluster.admin.kubeconfig
        self.host = None

    def type(self, line, expected=""):
        command, _, remark = (part.strip() for part in line.partition(" # "))
        if command.startswith("cd "):
            self.folder /= command.removeprefix("cd ")
        elif command.startswith("wasmop run"):
            words, environment = command.split()[1:], self.author.environment
            self.host = self.testbed.spawn(
                self.author.wasmop, *words, env=environment, cwd=self.folder
            )
        elif command.startswith("kubectl"):
            # A person is slower than the host.
            eventually(partial(self.run, command, expected), command, timeout=300)
        else:
            self.run(command, expected, int(remark == "fails"))

    def run(self, command, expected, status=0):
        done = self.author.shell(command, self.folder, check=False)
        printed = done.stdout + done.stderr
        assert done.returncode == status, f"{command}\n{printed}"
        for line in expected.splitlines():
            assert " ".join(line.split()) in " ".join(printed.split()), f"{command}\n{printed}"
        return True

    def edit(self, diff):
        header, *lines = diff.splitlines()
        path = self.folder / header.removeprefix("--- ")
        before, after = ("".join(f"{x[1:]}\n" for x in lines if x[0] != sign) for sign in "+-")
        assert path.read_text().count(before) == 1, diff
        path.write_text(path.read_text().replace(before, after))


@pytest.mark.parametrize("file", ["tutorial.md", "tutorial-yaml.md"])
def test_the_tutorial_works_and_a_rebuild_takes_effect_by_itself(testbed, registry, tmp_path, file):
    page = (ROOT / "docs" / file).read_text()
    page = page.replace("registry.example.com", registry.address)
    blocks = re.findall(r"^```(\w+)\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    reader = Reader(testbed, tmp_path)
    for (kind, text), (next_kind, next_text) in zip(blocks, [*blocks[1:], ("", "")], strict=True):
        if kind == "sh":
            *lines, last = text.splitlines()
            for line in lines:
                reader.type(line)
            reader.type(last, next_text if next_kind == "text" else "")
        elif kind == "diff":
            reader.edit(text)

    assert reader.host.running
    api = reader.cluster.api
    assert api.get("v1", "ConfigMap", "sample-0", "default")["data"] == {"message": "HELLO"}
    [installed] = api.list("wasmop.dev/v1alpha1", "Reconciler")
    assert installed["spec"]["plugin"]["source"].startswith(f"oci://{registry.address}/")

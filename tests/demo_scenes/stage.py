"""What a scene narrates with: a cluster, a registry and one running wasmop."""

import shlex
import sys
import textwrap
from pathlib import Path

import yaml

from testbed import ROOT, Json, Testbed
from testbed.host import READY_TIMEOUT
from testbed.workspace import Argument

BOLD, CYAN = 1, 36


class Stage:
    def __init__(self, testbed: Testbed) -> None:
        self.title("Setting up")
        self.say("Starting etcd, kube-apiserver, kube-controller-manager and an OCI registry.")
        self.say("The node is simulated: Pods turn ready, but no container runs.")
        self.testbed = testbed
        self.cluster = testbed.cluster
        self.api = self.cluster.api
        self.command("wasmop", "run", "&")
        self.host = testbed.host(flags=["--log-format", "text", "--log-level", "info"])

    def title(self, text: str) -> None:
        print(_styled(f"\n== {text} ==", BOLD), flush=True)

    def say(self, text: str) -> None:
        print(f"\n{textwrap.fill(text, 100)}", flush=True)

    def command(self, *words: Argument) -> None:
        """Show a command line, without running it."""
        print(_styled(f"  $ {' '.join(map(_as_typed, words))}", CYAN), flush=True)

    def show(self, text: str) -> None:
        if text.strip():
            print(textwrap.indent(text.rstrip(), "    "), flush=True)

    def kubectl(self, *arguments: Argument, stdin: str = "") -> None:
        self.command("kubectl", *arguments)
        finished = self.cluster.kubectl(*arguments, stdin=stdin)
        self.show(finished.stdout + finished.stderr)

    def wasmop(self, *arguments: Argument) -> None:
        self.command("wasmop", *arguments)
        finished = self.testbed.wasmop(*arguments, access=self.cluster.admin)
        self.show(finished.stdout + finished.stderr)

    def apply(self, subject: Json, file: Path) -> None:
        """Apply `subject`, which is `file` with its URLs changed to the testbed's."""
        self.command("kubectl", "apply", "-f", file)
        self.show(self.cluster.kubectl("apply", "-f", "-", stdin=yaml.safe_dump(subject)).stdout)

    def install(self, name: str) -> None:
        """Publish a bundled plugin with its tools, and map its kind with the example Reconciler."""
        example = self.testbed.registry.publish_example(name)
        spec = example["spec"]
        self.command("wasmop", "push", f"dist/plugins/{name}.wasm", spec["plugin"]["source"])
        for tool, artifact in spec.get("tools", {}).items():
            self.command("wasmop", "push", f"dist/tools/{tool}.wasm", artifact["source"])
        self.api.wait_for_kind(example["apiVersion"], example["kind"])
        self.apply(example, ROOT / "registry-examples" / name / "reconciler.yaml")
        self.api.wait_condition(example, timeout=READY_TIMEOUT)
        self.api.wait_for_kind(spec["for"]["apiVersion"], spec["for"]["kind"])


def _as_typed(word: Argument) -> str:
    if isinstance(word, Path) and word.is_relative_to(ROOT):
        word = word.relative_to(ROOT)
    return "&" if word == "&" else shlex.quote(str(word))


def _styled(text: str, code: int) -> str:
    return f"\033[{code}m{text}\033[0m" if sys.stdout.isatty() else text

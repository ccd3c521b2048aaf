"""An OCI registry on loopback, without TLS or passwords."""

from pathlib import Path

from testbed.objects import Json, load, unique
from testbed.paths import ROOT, plugin
from testbed.workspace import Process, Workspace


class Registry:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._port = workspace.port()
        self.address = f"127.0.0.1:{self._port}"
        self.process = self._start()

    def push(self, file: Path, name: str | None = None) -> str:
        """Publish with `wasmop push` as `repository:tag`, or under a new name. Returns the URL."""
        reference = f"oci://{self.address}/{name or f'{unique("plugins")}/{file.stem}:1.0.0'}"
        self._workspace.run("wasmop", "push", file, reference)
        return reference

    def publish_example(self, name: str) -> Json:
        """The Reconciler in registry-examples/, with its plugin and tools published here."""
        [example] = load(ROOT / "registry-examples" / name / "reconciler.yaml")
        spec = example["spec"]
        for each, artifact in {name: spec["plugin"], **spec.get("tools", {})}.items():
            repository_and_tag = artifact["source"].removeprefix("oci://").partition("/")[2]
            artifact["source"] = self.push(plugin(each), repository_and_tag)
        return example

    def restart(self) -> None:
        """Start again on the same port, empty."""
        self.process.kill()
        self.process = self._start()

    def close(self) -> None:
        self.process.kill()

    def _start(self) -> Process:
        process = self._workspace.spawn("crane", "registry", "serve", "--address", self.address)
        process.wait_for_port(self._port)
        return process

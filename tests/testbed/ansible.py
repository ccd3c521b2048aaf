"""An operator-sdk project of one watch with a role, for real Ansible and for wasmop."""

import json
import re
from pathlib import Path
from typing import Any

import yaml

from testbed import DIST, Cluster, Json, Testbed, condition, load, manifest

PLAYBOOK = DIST / "ansible" / "bin" / "ansible-playbook"


class Project:
    def __init__(self, testbed: Testbed, folder: Path, playbook: Path = PLAYBOOK) -> None:
        if not playbook.exists():
            raise FileNotFoundError(f"{playbook} is missing: run `make compare-ansible`")
        self._testbed, self._folder, self._playbook = testbed, folder.resolve(), playbook
        self._watch = yaml.safe_load((folder / "watches.yaml").read_text())[0]

    def reconciler(self) -> Json:
        """Builds the project, and gives the Reconciler that it asks for."""
        built = self._testbed.workspace.directory("built") / "operator.wasm"
        self._testbed.wasmop("build", self._folder, "-o", built)
        printed: Json = yaml.safe_load(
            self._testbed.wasmop("inspect", built, "--reconciler").stdout
        )
        return printed

    def samples(self) -> list[Json]:
        """The specs in config/samples, and an empty one."""
        files = sorted(self._folder.glob("config/samples/*.yaml"))
        return [{}, *(each["spec"] for file in files for each in load(file) if "spec" in each)]

    def parent(self, name: str, namespace: str, spec: Json) -> Json:
        api_version = f"{self._watch['group']}/{self._watch['version']}"
        return manifest(api_version, self._watch["kind"], name, namespace, spec=spec)

    def play(self, cluster: Cluster, parent: Json) -> None:
        """Runs the role with ansible-playbook and the variables that operator-sdk gives."""
        whole = f"_{self._watch['group']}_{self._watch['kind']}".replace(".", "_").lower()
        meta = {key: parent["metadata"][key] for key in ("name", "namespace")}
        variables = _snake_case(parent["spec"]) | self._watch.get("vars", {})
        variables |= {"ansible_operator_meta": meta, whole: parent, f"{whole}_spec": parent["spec"]}
        play = {"hosts": "localhost", "gather_facts": False, "roles": [self._watch["role"]]}
        folder = self._testbed.workspace.directory("play")
        (folder / "play.json").write_text(json.dumps([play]))
        environment = {
            "ANSIBLE_ROLES_PATH": str(self._folder / "roles"),
            "KUBECONFIG": str(cluster.admin.kubeconfig),
            "LC_ALL": "C.UTF-8",
        }
        extra = f"--extra-vars={json.dumps(variables)}"
        self._testbed.workspace.run(self._playbook, folder / "play.json", extra, env=environment)


def succeeded(parent: Json) -> bool:
    return condition(parent, "Successful").get("status") == "True"


def _snake_case(value: Any) -> Any:
    if isinstance(value, dict):
        return {re.sub("(?=[A-Z])", "_", key).lower(): _snake_case(v) for key, v in value.items()}
    return [_snake_case(item) for item in value] if isinstance(value, list) else value

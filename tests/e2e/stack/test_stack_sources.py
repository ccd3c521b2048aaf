"""Stack: programs from elsewhere than git, previews and init containers, with the real CLI."""

import json
import os
import shutil
from contextlib import closing

import pytest

from stack.flux import FLUX, SourceController, flux_crd
from stack.stacks import NO_GIT, PASSPHRASE, RESTRICTED, RUN_TIMEOUT, literal, program, serve
from testbed import ROOT, eventually, manifest
from testbed.git import HttpGitServer, Submodule
from testbed.serving import Handler, Server

TYPESCRIPT = ROOT / "tests/pulumi/typescript"


@pytest.fixture(scope="module")
def operator(testbed):
    with serve(testbed, only_own_server=True) as operator:
        yield operator


@pytest.fixture
def namespace(cluster):
    return cluster.namespace(labels=RESTRICTED)


def init_container(script: str):
    share = {"name": "share", "mountPath": "/share"}
    container = {"name": "prepare", "image": "shell", "command": ["sh", "-ec", script]}
    return {"initContainers": [container | {"workingDir": "/share", "volumeMounts": [share]}]}


class Transit(Handler):
    """Vault's API for encryption, which only marks what it is given."""

    def do_PUT(self):
        given = json.loads(self.body())
        if "plaintext" in given:
            data = {"ciphertext": f"vault:v1:{given['plaintext']}"}
        else:
            data = {"plaintext": given["ciphertext"].removeprefix("vault:v1:")}
        self.answer(200, json.dumps({"data": data}).encode(), "application/json")


@pytest.fixture
def vault():
    """The variables that log in to it."""
    with closing(Server(Transit)) as server:
        yield {"VAULT_SERVER_URL": literal(server.url), "VAULT_SERVER_TOKEN": literal("a-token")}


def test_a_flux_artifact_is_deployed_once_its_digest_matches(operator, api, namespace):
    reference = {"apiVersion": f"{FLUX}/v1", "kind": "GitRepository", "name": "infra"}
    stack = operator.real_stack(
        namespace, None, **NO_GIT, fluxSource={"sourceRef": reference, "dir": "shop/"}
    )
    project = (
        "\ufeffname: 'shop'\r\n# Ours\r\nruntime:\r\n  name: yaml\r\noutputs:\r\n  name: one\r\n"
    )
    with SourceController() as flux:
        stale = flux.publish("main@sha1:1", {})
        artifact = flux.publish("main@sha1:2", {"shop/Pulumi.yaml": project})
        api.apply(flux_crd())
        source = manifest(f"{FLUX}/v1", "GitRepository", "infra", namespace)
        source = api.apply(source | {"status": {"artifact": stale}})
        stack.create().wait("RetryingAfterFailure", f"but Flux gave {stale['digest']}")

        api.patch(source, {"status": {"artifact": artifact}})
        status = stack.wait(commit="main@sha1:2")
    assert status["outputs"] == {"name": "one"}
    assert status["projectInfo"] == {"name": "shop", "runtime": "yaml"}


def test_a_local_typescript_program_gets_its_passphrase_from_an_init_container_and_destroys_itself(
    operator, api, namespace, tmp_path
):
    """The CLI and the SDK are real, and the language host is a stand-in."""
    note, folder = tmp_path / "note", tmp_path / "program"
    shutil.copytree(TYPESCRIPT / "program", folder)
    lines = f'# From the vault\n\nexport PULUMI_CONFIG_PASSPHRASE="{PASSPHRASE}" # quoted'
    stack = operator.real_stack(
        namespace,
        None,
        init_container(f"test -f workspace/Pulumi.yaml; echo '{lines}' >>\"$PULUMI_ENV\""),
        **NO_GIT,
        config={"note": {"path": str(note), "text": "one"}},
        destroyOnFinalize=True,
        runProgram=True,
    )
    path = os.pathsep.join([str(TYPESCRIPT / "bin"), os.environ["PATH"]])
    stack.subject["spec"]["envRefs"] = {"PATH": literal(path)}
    stack.subject["spec"]["workspaceTemplate"]["spec"]["local"] = {"dir": str(folder)}
    assert stack.create().wait()["outputs"] == {"path": str(note)}
    assert note.read_text() == "one"

    stack.patch(prerequisites=[{"name": "absent"}])
    stack.wait("PrerequisiteNotSatisfied")
    api.delete(stack.subject)
    api.wait_gone(stack.subject, RUN_TIMEOUT)
    assert not note.exists()


def test_only_granted_submodules_are_cloned_and_init_containers_see_them(
    operator, namespace, tmp_path
):
    def modules(**urls: str) -> str:
        return "".join(
            f'[submodule "{at}"]\npath = {at}\nurl = {url}\n' for at, url in urls.items()
        )

    with HttpGitServer(tmp_path) as elsewhere:
        other = elsewhere.repository()
        inner, library = (operator.git.repository(f"{namespace}-{name}") for name in "ab")
        nested = {
            ".gitmodules": modules(inner=f"../{inner.url.rpartition('/')[2]}", other=other.url)
            + modules(skipped=f"{other.url}\nupdate = none"),
            "skipped": Submodule(other.commit({"skipped.txt": ""})),
            "inner": Submodule(inner.commit({"granted.txt": ""})),
            "other": Submodule(other.commit({"refused.txt": ""})),
        }
        files = program({}) | {
            ".gitmodules": modules(**{"vendor/a b": library.url, "vendor": other.url, "gone": "x"}),
            "vendor/a b": Submodule(library.commit(nested)),
        }
        pod = init_container("echo found: $(find workspace/ -name '*.txt').; exit 3")
        stack = operator.real_stack(namespace, files, pod, resyncFrequencySeconds=1).create()
        found = "the init container prepare failed\nfound: workspace/vendor/a b/inner/granted.txt."
        stack.wait("RetryingAfterFailure", found)
        assert "vendor/a b/other" in stack.wait_event("StackSubmoduleSkipped")[0]["message"]

        # Without its files, the program might delete what they describe.
        stack.repository.commit({".gitmodules": modules(**{"vendor/a b": other.url})})
        stack.wait("SourceUnavailable", "vendor/a b")
        assert not elsewhere.requests


def test_a_submodule_that_cannot_be_read_stalls_a_stack_unless_it_was_deployed_without_it(
    operator, api, namespace
):
    lost = f'[submodule "lost"]\npath = lost\nurl = {operator.git.url}/lost.git\n'
    files = program({}) | {".gitmodules": lost, "lost": Submodule("1" * 40)}
    stack = operator.stack(namespace, files).create()
    stack.wait("SourceUnavailable", "`update = none`")

    inherited = operator.stack(namespace, files, name="inherited")
    inherited.subject["metadata"]["annotations"] = {"wasmop.dev/paused": "true"}
    last = {"state": "succeeded", "lastSuccessfulCommit": "2" * 40}
    api.patch(inherited.create().subject, {"status": {"lastUpdate": last}}, subresource="status")
    api.patch(inherited.subject, {"metadata": {"annotations": None}})
    inherited.wait_event("StackSubmoduleSkipped")
    inherited.wait()
    inherited.act("run")
    eventually(lambda: len(inherited.jobs()) == 2, "a second run")


def test_a_program_is_deployed_with_a_key_service_previewed_and_destroyed_once_it_is_gone(
    operator, api, namespace, vault
):
    api.apply(manifest("v1", "ConfigMap", "shop", namespace, data={"zones": '["a", "b"]\n'}))
    stack = operator.real_stack(
        namespace,
        None,
        **NO_GIT,
        programRef={"name": "shop"},
        configRef={"zones": {"name": "shop", "key": "zones", "json": True}},
        secretsProvider="hashivault://shop",
        secrets={"key": "only-in-the-vault"},
        destroyOnFinalize=True,
    )
    # There is no passphrase, so each fresh checkout must find the key service again.
    stack.subject["spec"]["envRefs"] = vault
    stack.create().wait("SourceUnavailable", "the Program shop does not exist")
    text = "$(HOME) é \x7f\x85\u2028\n: #"
    sections = {
        "configuration": {"zones": {"type": "List<String>"}, "key": {"type": "String"}},
        "outputs": {"the zones, in order": "${zones}", "text": text, "key": "${key}"},
    }
    shop = api.create(
        manifest(operator.api_version, "Program", "shop", namespace, program=sections)
    )
    outputs = {"the zones, in order": ["a", "b"], "text": text, "key": "[secret]"}
    assert stack.wait(commit="1")["outputs"] == outputs

    def state():
        return {file: file.read_bytes() for file in stack.backend.rglob("*") if file.is_file()}

    before = state()
    assert b"hashivault://shop" in before[stack.backend / "stacks/shop/dev.json"]
    api.patch(api.get("v1", "ConfigMap", "shop", namespace), {"data": {"zones": '["c"]'}})
    stack.patch(preview=True, refresh=True, expectNoRefreshChanges=True)
    status = stack.wait()
    assert status["lastUpdate"]["type"] == "preview"
    assert "1 unchanged" in status["lastUpdate"]["message"]
    assert status["outputs"] == outputs and state() == before

    api.delete(shop)
    stack.patch(preview=False)
    stack.wait("SourceUnavailable")
    api.delete(stack.subject, "Foreground")
    api.wait_gone(stack.subject, RUN_TIMEOUT)
    assert stack.resources() == []

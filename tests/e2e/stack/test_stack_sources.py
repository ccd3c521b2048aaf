"""Stack: programs from elsewhere than git, previews and init containers, with the real CLI."""

import hashlib
import io
import shutil
import tarfile

import pytest

from stack.stacks import NO_GIT, PASSPHRASE, RESTRICTED, RUN_TIMEOUT, literal, program, serve
from testbed import manifest
from testbed.git import HttpGitServer, Submodule
from testbed.web import Response, WebServer

FLUX = "source.toolkit.fluxcd.io"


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


class SourceController(WebServer):
    """Serves one artifact, and describes it as Flux does."""

    def publish(self, revision: str, files: dict[str, str]):
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w:gz") as archive:
            for path, text in files.items():
                entry = tarfile.TarInfo(path)
                entry.size = len(text.encode())
                archive.addfile(entry, io.BytesIO(text.encode()))
        self.archive = packed.getvalue()
        digest = f"sha256:{hashlib.sha256(self.archive).hexdigest()}"
        return {"url": f"{self.url}/infra.tar.gz", "revision": revision, "digest": digest}

    def respond(self, request):
        return Response(body=self.archive)


def flux_crd():
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    names = {"kind": "GitRepository", "plural": "gitrepositories"}
    spec = {"group": FLUX, "scope": "Namespaced", "names": names, "versions": [version]}
    kind = "apiextensions.k8s.io/v1", "CustomResourceDefinition"
    return manifest(*kind, f"gitrepositories.{FLUX}", spec=spec)


def test_a_program_is_deployed_a_change_is_previewed_and_it_is_destroyed_once_the_program_is_gone(
    operator, api, namespace
):
    api.apply(manifest("v1", "ConfigMap", "shop", namespace, data={"zones": '["a", "b"]\n'}))
    stack = operator.real_stack(
        namespace,
        None,
        **NO_GIT,
        programRef={"name": "shop"},
        configRef={"zones": {"name": "shop", "key": "zones", "json": True}},
        destroyOnFinalize=True,
    ).create()
    stack.wait("SourceUnavailable", "the Program shop does not exist")
    sections = {
        "configuration": {"zones": {"type": "List<String>"}},
        "outputs": {"the zones, in order": "${zones}", "text": "$(HOME) é"},
    }
    shop = api.apply(manifest(operator.api_version, "Program", "shop", namespace, program=sections))
    outputs = {"the zones, in order": ["a", "b"], "text": "$(HOME) é"}
    assert stack.wait(commit="1")["outputs"] == outputs

    def state():
        return {file: file.read_bytes() for file in stack.backend.rglob("*") if file.is_file()}

    before = state()
    api.patch(api.get("v1", "ConfigMap", "shop", namespace), {"data": {"zones": '["c"]'}})
    stack.patch(preview=True, refresh=True, expectNoRefreshChanges=True)
    status = stack.wait()
    assert status["lastUpdate"]["type"] == "preview"
    assert "1 unchanged" in status["lastUpdate"]["message"]
    assert status["outputs"] == outputs and state() == before

    api.delete(shop)
    stack.patch(preview=False)
    stack.wait("SourceUnavailable")
    api.delete(stack.subject)
    api.wait_gone(stack.subject, RUN_TIMEOUT)
    assert stack.resources() == []


def test_a_flux_artifact_is_deployed_only_if_its_digest_matches(operator, api, namespace):
    reference = {"apiVersion": f"{FLUX}/v1", "kind": "GitRepository", "name": "infra"}
    stack = operator.real_stack(
        namespace, None, **NO_GIT, fluxSource={"sourceRef": reference, "dir": "shop/"}
    )
    project = (
        "\ufeffname: 'shop'\r\n# Ours\r\nruntime:\r\n  name: yaml\r\noutputs:\r\n  name: one\r\n"
    )
    with SourceController() as flux:
        artifact = flux.publish("main@sha1:1", {"shop/Pulumi.yaml": project})
        flux.publish("", {"shop/Pulumi.yaml": project.replace("one", "two")})
        api.apply(flux_crd())
        source = manifest(f"{FLUX}/v1", "GitRepository", "infra", namespace)
        source = api.apply(source | {"status": {"artifact": artifact}})
        flux.stop()
        stack.create().wait("RetryingAfterFailure", "NetworkPolicies")
        flux.start()
        stack.act("run")
        stack.wait("RetryingAfterFailure", f"but Flux gave {artifact['digest']}")

        artifact = flux.publish("main@sha1:2", {"shop/Pulumi.yaml": project})
        api.patch(source, {"status": {"artifact": artifact}})
        status = stack.wait(commit="main@sha1:2")
    assert status["outputs"] == {"name": "one"}
    assert status["projectInfo"] == {"name": "shop", "runtime": "yaml"}


def test_an_init_container_gives_a_local_program_its_passphrase(operator, api, namespace, tmp_path):
    (tmp_path / "Pulumi.yaml").write_text(program({"a": {"fn::secret": "b"}})["Pulumi.yaml"])
    lines = f'# From the vault\n\nexport PULUMI_CONFIG_PASSPHRASE="{PASSPHRASE}" # quoted'
    pod = init_container(f"test -f workspace/Pulumi.yaml; echo '{lines}' >>\"$PULUMI_ENV\"")
    stack = operator.real_stack(namespace, None, pod, **NO_GIT, destroyOnFinalize=True)
    stack.subject["spec"]["envRefs"] = {}
    stack.subject["spec"]["workspaceTemplate"]["spec"]["local"] = {"dir": str(tmp_path)}
    assert stack.create().wait()["outputs"] == {"a": "[secret]"}
    (tmp_path / "Pulumi.yaml").unlink()
    api.delete(stack.subject)
    api.wait_gone(stack.subject, RUN_TIMEOUT)
    assert stack.resources() == []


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
            ".gitmodules": modules(inner=f"../{inner.url.rpartition('/')[2]}", other=other.url),
            "inner": Submodule(inner.commit({"granted.txt": ""})),
            "other": Submodule(other.commit({"refused.txt": ""})),
        }
        files = program({}) | {
            ".gitmodules": modules(**{"vendor/a b": library.url, "vendor": other.url, "gone": "x"}),
            "vendor/a b": Submodule(library.commit(nested)),
        }
        pod = init_container("echo found: $(find workspace/ -name '*.txt').; exit 3")
        stack = operator.real_stack(namespace, files, pod).create()
        found = "the init container prepare failed\nfound: workspace/vendor/a b/inner/granted.txt."
        stack.wait("RetryingAfterFailure", found)
        assert "vendor/a b/other" in stack.wait_event("StackSubmoduleSkipped")[0]["message"]
        assert not elsewhere.requests


def test_an_image_with_an_old_cli_or_without_a_program_says_so(operator, namespace, tmp_path):
    for name in ["bash", "mktemp", "mkdir", "sed", "sort"]:
        (tmp_path / name).symlink_to(shutil.which(name))
    (tmp_path / "pulumi").write_text("#!/bin/sh\necho v3.201.0\n")
    (tmp_path / "pulumi").chmod(0o755)
    stack = operator.real_stack(
        namespace, None, envRefs={"PATH": literal(str(tmp_path))}, config={"zones": ["a"]}
    ).create()
    stack.wait("PulumiVersionTooLow", "Pulumi 3.201.0, and structured configuration needs 3.202.0")
    stack.patch(config=None)
    stack.wait("RetryingAfterFailure", "the image has no git")

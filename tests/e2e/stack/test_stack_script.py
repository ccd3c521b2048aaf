"""Stack: what the Job's script refuses. It runs by itself, with a stand-in for the CLI."""

import os
import shutil

import pytest

from stack.flux import SourceController
from testbed import ROOT

SCRIPT = ROOT / "plugins/stack/src/job/run.sh"
PROJECT = "name: shop\nruntime: yaml\n"
LIMIT = "FLUX_MAX_UNTAR_SIZE_BYTES"


@pytest.fixture
def script(testbed, tmp_path):
    """Gives the log of a run that fails, and nothing for one that succeeds."""
    cli = tmp_path / "pulumi"
    cli.write_text('#!/bin/sh\necho "${VERSION-v3.245.0}"\n')
    cli.chmod(0o755)

    def run(*arguments: str, **variables: str) -> str:
        env = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "HOME": str(tmp_path), **variables}
        command = [shutil.which("bash"), "-p", SCRIPT, "stack=dev", *arguments]
        finished = testbed.workspace.run(*command, env=env, cwd=tmp_path, check=False)
        return finished.stdout if finished.returncode else ""

    return run


def test_an_artifact_is_unpacked_only_if_it_is_the_one_named_small_and_stays_in_its_folder(
    script, tmp_path
):
    def fetch(artifact, **variables: str) -> str:
        given = [f"artifact={artifact['url']}", f"digest={artifact['digest']}"]
        return script("operation=fetch", *given, **variables)

    with SourceController() as flux:
        older = flux.publish("1", {"large": ""})
        artifact = flux.publish("2", {"large": "x" * 50_000})
        assert f"but Flux gave {older['digest']}" in fetch(older)
        for limit in ["10", "50000"]:
            assert f"it is over {limit} bytes" in fetch(artifact, **{LIMIT: limit})
        assert "must be a number" in fetch(artifact, **{LIMIT: "100Mi"})
        assert not list(tmp_path.rglob("large"))
        assert not fetch(artifact, **{LIMIT: "-1"})
        assert (tmp_path / "workspace/large").exists()

        for files in [{"../../outside": ""}, {"link": tmp_path, "link/outside": ""}]:
            assert "failed download" in fetch(flux.publish("3", files))
        fetch(flux.publish("4", {f"{tmp_path}/outside": ""}))
        assert not (tmp_path / "outside").exists()
        flux.stop()
        assert "NetworkPolicies" in fetch(artifact)


@pytest.mark.parametrize(
    ("file", "is_refused"),
    [
        (PROJECT + "backend:\n  url: 'file://~'\n", True),
        ('{"name": "shop",\n "backend": {\n  "url": "file://."}}', True),
        (PROJECT + "# backend:\n#   url: file://~\n", False),
        (PROJECT + "backend: {url: 's3://state'} # not file://~\n", False),
        ('{"name": "shop", "variables": {"url": "file://a"}}', False),
    ],
)
def test_a_project_that_only_the_pod_sees_cannot_keep_its_state_there(
    script, tmp_path, file, is_refused
):
    (tmp_path / "Pulumi.yaml").write_text(file)
    log = script("operation=up", f"local={tmp_path}", "report-project=true")
    assert "has a file:// backend" in log if is_refused else not log


@pytest.mark.parametrize(
    ("file", "backend", "is_refused"),
    [
        (PROJECT, "", False),
        (PROJECT + "backend:\r\n  url: s3://state\r\n", "s3://state", False),
        (PROJECT + "backend:\n  url: s3://state\n", "", True),
        (PROJECT + "backend:\n  url: s3://state-2\n", "s3://state", True),
        ("name: other\n# name: shop\nruntime: yaml\n", "", True),
    ],
)
def test_a_program_destroys_only_the_project_and_backend_that_were_deployed(
    script, tmp_path, file, backend, is_refused
):
    (tmp_path / "Pulumi.yaml").write_text(file)
    deployed = ["deployed-project=shop", f"deployed-backend={backend}"]
    log = script("operation=destroy", f"local={tmp_path}", "report-project=true", *deployed)
    assert "another project or backend" in log if is_refused else not log


@pytest.mark.parametrize(
    ("argument", "least"),
    [
        ("create=true", 113),
        ("secrets-provider=awskms://a", 134),
        ("option=--run-program=true", 160),
        ("config-json={}", 202),
    ],
)
def test_a_cli_that_is_too_old_does_nothing(script, argument, least):
    arguments = ["operation=up", f"program={PROJECT}", argument]
    assert f"needs 3.{least}.0" in script(*arguments, VERSION=f"v3.{least - 1}.9")
    assert not script(*arguments, VERSION=f"v3.{least}.0")


def test_a_program_that_the_image_lacks_is_named(script, tmp_path):
    for name in ["mktemp", "mkdir", "sed", "sort"]:
        (tmp_path / name).symlink_to(shutil.which(name))
    log = script("operation=up", "repository=http://127.0.0.1/a", PATH=str(tmp_path))
    assert "the image has no git" in log

"""Stack: the Job's own command, with the real Pulumi CLI on a file:// backend."""

import json
import os
from contextlib import suppress

import pytest

from stack.stacks import (
    FINALIZER,
    PASSPHRASE,
    RESTRICTED,
    RUN_TIMEOUT,
    literal,
    program,
    secret_ref,
    serve,
)
from testbed import consistently, eventually, manifest
from testbed.container import OFFLINE
from testbed.git import HttpGitServer, SshGitServer

STACK = "pulumi:pulumi:Stack"


@pytest.fixture(scope="module")
def sshd(testbed):
    with SshGitServer(testbed.workspace.directory("sshd")) as server:
        yield server


@pytest.fixture(scope="module")
def operator(testbed, sshd):
    with serve(testbed, knownHosts=sshd.known_hosts) as operator:
        yield operator


@pytest.fixture
def namespace(cluster):
    return cluster.namespace(labels=RESTRICTED)


class Gate:
    """A pipe that a program reads, which holds an update for as long as the test wants."""

    def __init__(self, path):
        os.mkfifo(path)
        self.path = path
        self.files = program({"gate": {"fn::readFile": str(path)}})

    def wait_for_reader(self):
        def opened():
            with suppress(OSError):
                return os.fdopen(os.open(self.path, os.O_WRONLY | os.O_NONBLOCK), "w")

        return eventually(opened, "the program to reach the gate", RUN_TIMEOUT)


def test_up_a_new_commit_a_failure_its_fix_and_destroy_without_the_repository(
    operator, api, cluster, namespace
):
    secret = {"fn::secret": "hidden"}
    outputs = {"version": 1, "long": "é" * 20_000, "password": secret, "login": {"key": secret}}
    stack = operator.real_stack(
        namespace, program(outputs), destroyOnFinalize=True, refresh=True, resyncFrequencySeconds=1
    )
    status = stack.create().wait()
    assert status["outputs"] == outputs | {"password": "[secret]", "login": "[secret]"}
    assert stack.resources() == [STACK]

    second = stack.repository.commit(program({"version": 2}))
    assert stack.wait(commit=second)["outputs"] == {"version": 2}

    broken = stack.repository.commit(program({"version": "${missing}"}))
    status = stack.wait("RetryingAfterFailure", '"missing"', commit=broken)
    assert status["lastUpdate"]["state"] == "failed"
    assert status["lastUpdate"]["lastSuccessfulCommit"] == second
    assert status["outputs"] == {"version": 2}
    assert '"missing"' in stack.wait_event("StackUpdateFailure")[0]["message"]

    fixed = stack.repository.commit(program({"version": 3}))
    assert stack.wait(commit=fixed)["outputs"] == {"version": 3}
    eventually(lambda: len(stack.jobs()) == 3, "old Jobs to go")
    plural = f"stacks.{operator.api_version.partition('/')[0]}"
    described = cluster.kubectl("describe", plural, "web", "-n", namespace).stdout
    assert all(part in described for part in [fixed, "StackUpdateDetected", "StackCreated"])

    stack.repository.path.rename(stack.repository.path.with_suffix(".gone"))
    api.delete(stack.subject)
    api.wait_gone(stack.subject, RUN_TIMEOUT)
    assert stack.resources() == []
    assert not stack.jobs()


def test_configuration_arrives_as_written_and_secrets_stay_out_of_sight(
    operator, api, namespace, tmp_path
):
    marker = tmp_path / "interpreted"
    text = f"--help $(touch {marker}) `touch {marker}` $(PULUMI_CONFIG_PASSPHRASE) $$ '\"\n=;"
    key = "-first line 7f3a9c0b21\nsecond line\n"
    api.apply(manifest("v1", "Secret", "keys", namespace, stringData={"key": key}))
    declared = {
        "text": {"type": "string"},
        "size": {"type": "integer"},
        "zones": {"type": "array", "items": {"type": "string"}},
        "key": {"type": "string", "secret": True},
        "inline": {"type": "string", "secret": True},
        "checkedIn": {"type": "string"},
    }
    outputs = {name: f"${{{name}}}" for name in declared}
    files = {f"-a b/{name}": each for name, each in program(outputs, config=declared).items()}
    files["-a b/Pulumi.dev.yaml"] = "config: {shop:checkedIn: kept, shop:size: 1}"
    stack = operator.real_stack(
        namespace,
        files,
        repoDir="-a b",
        shallow=True,
        refresh=True,
        expectNoRefreshChanges=True,
        targets=["urn:pulumi:dev::shop::**"],
        targetDependents=True,
        secretsProvider="passphrase",
        config={"text": text, "size": 3, "zones": ["a", "b"]},
        secretsRef={"key": secret_ref("keys", "key"), "inline": literal("in-the-spec-42")},
        envRefs={"BASH_ENV": literal(f"$(touch {marker})")},
    ).create()

    hidden = {"key": "[secret]", "inline": "[secret]"}
    plain = {"text": text, "size": 3, "zones": ["a", "b"], "checkedIn": "kept"}
    assert stack.wait()["outputs"] == plain | hidden
    assert not marker.exists()
    shown = json.dumps(stack.jobs()) + operator.host.output()
    assert not any(value in shown for value in ["7f3a9c0b21", "in-the-spec-42", PASSPHRASE])
    eventually(lambda: len(api.list("v1", "Secret", namespace)) == 2, "the run's Secret to go")

    env = {
        "PULUMI_BACKEND_URL": f"file://{stack.backend.parent}",
        "PULUMI_CONFIG_PASSPHRASE": PASSPHRASE,
        "PULUMI_HOME": tmp_path / "home",
        **OFFLINE,
    }
    command = ["stack", "output", "--json", "--show-secrets", "--stack=organization/shop/dev"]
    revealed = json.loads(operator.testbed.workspace.run("pulumi", *command, env=env).stdout)
    assert (revealed["key"], revealed["inline"]) == (key, "in-the-spec-42")


def test_a_run_outlives_the_host_a_newer_commit_and_the_stacks_deletion(
    operator, api, namespace, tmp_path
):
    gate = Gate(tmp_path / "gate")
    stack = operator.real_stack(
        namespace, gate.files, destroyOnFinalize=True, runProgram=True, resyncFrequencySeconds=1
    ).create()
    with gate.wait_for_reader():
        [pod] = eventually(stack.running_pods)
        operator.host.kill()
        stack.repository.commit(program({}))
        operator.host.start()
        api.delete(stack.subject)
        stack.wait("StackProcessing", "is deploying")
        consistently(lambda: stack.running_pods() == [pod] and len(stack.jobs()) == 1)
    api.wait_gone(stack.subject, RUN_TIMEOUT)

    assert [event.get("count", 1) for event in stack.wait_event("StackCreated")] == [1]
    history = sorted(stack.backend.glob("history/shop/dev/*.history.json"))
    updates = [json.loads(file.read_text()) for file in history]
    assert [(each["kind"], each["result"]) for each in updates] == [
        ("update", "succeeded"),
        ("destroy", "succeeded"),
    ]


def test_cancel_releases_the_lock_and_one_that_a_kill_leaves_holds_up_destroy_until_cleared(
    operator, api, cluster, namespace, tmp_path
):
    gate = Gate(tmp_path / "gate")
    stack = operator.real_stack(namespace, gate.files, destroyOnFinalize=True).create()
    with gate.wait_for_reader():
        [pod] = eventually(stack.running_pods)
        assert stack.locks()
        stack.act("cancel")
        log = ["logs", pod["metadata"]["name"], "-n", namespace]
        eventually(
            lambda: (
                not stack.running_pods()
                or "cancelling" in cluster.kubectl(*log, check=False).stdout
            )
        )
    stack.wait("UpdateFailed", "was cancelled")
    assert not stack.locks() and not stack.running_pods()

    stack.act("run")
    with gate.wait_for_reader():
        api.delete(stack.subject)
        [pod] = eventually(stack.running_pods)
        cluster.node.kill(pod)
    status = stack.wait("RetryingAfterFailure", "the stack is currently locked by")
    assert status["lastUpdate"]["type"] == "destroy"
    assert "unlock=true" in stack.wait_event("StackUpdateConflictDetected")[0]["message"]
    assert FINALIZER in api.refresh(stack.subject)["metadata"]["finalizers"]

    eventually(lambda: stack.act("run", "unlock=true", check=False).returncode == 0)
    api.wait_gone(stack.subject, RUN_TIMEOUT)
    assert stack.resources() == []


@pytest.mark.parametrize("way", ["token", "basic", "ssh"])
def test_the_host_and_the_job_both_log_in_to_git(operator, api, namespace, sshd, tmp_path, way):
    users = {"x-access-token": "a-token", "some one": "p@ss $word"}
    # Such an old server sends no commit but a branch's last.
    with HttpGitServer(tmp_path, users=users, protocol=0 if way == "basic" else 2) as http:
        repository = (sshd if way == "ssh" else http).repository("private")
        commit = repository.commit(program({}))
        repository.commit({"README.md": "later"})
        keys = {"token": "a-token\n", "user": "some one", "password": "p@ss $word"}
        keys["key"] = sshd.authorize("ed25519", keys["password"], "-a", "1")
        api.apply(manifest("v1", "Secret", "git", namespace, stringData=keys))
        token, user, password, key = (secret_ref("git", name) for name in keys)
        auth = {
            "token": {"accessToken": token},
            "basic": {"basicAuth": {"userName": user, "password": password}},
            "ssh": {"sshAuth": {"sshPrivateKey": key, "password": password}},
        }[way]
        # Without a stack the run ends soon after the checkout.
        stack = operator.real_stack(
            namespace,
            None,
            projectRepo=repository.url,
            branch="",
            commit=commit,
            gitAuth=auth,
            useLocalStackOnly=True,
        ).create()
        stack.wait("RetryingAfterFailure", "no stack named", commit=commit)
        api.delete(stack.subject)
        api.wait_gone(stack.subject, RUN_TIMEOUT)


def test_an_annotated_tag_over_ssh_with_the_older_fields_and_configuration_in_a_folder(
    operator, api, namespace, sshd
):
    outputs = {"kept": "${checkedIn}", "role": "${aws:assumeRole}"}
    files = program(outputs, config={"checkedIn": {"type": "string"}}, stackConfigDir="stacks")
    repository = sshd.repository("tagged")
    commit = repository.commit(files | {"stacks/Pulumi.dev.yaml": "config: {shop:checkedIn: kept}"})
    repository.tag("v1.0.0", annotated=True)
    repository.commit({"Pulumi.yaml": None})
    # As `|-` in a manifest leaves it.
    key = sshd.authorize("rsa", "", "-m", "PEM", "-b", "2048").rstrip()
    api.apply(manifest("v1", "Secret", "git", namespace, stringData={"sshPrivateKey": key}))
    variables = {"PULUMI_CONFIG_PASSPHRASE": PASSPHRASE}
    api.apply(manifest("v1", "Secret", "variables", namespace, stringData=variables))
    stack = operator.real_stack(
        namespace,
        None,
        projectRepo=repository.url,
        branch="v1.0.0",
        gitAuthSecret="git",
        envSecrets=["variables"],
        config={"aws:assumeRole": {"roleArn": "arn:aws:iam::1:role/a"}, ".hidden[0": ""},
    )
    stack.subject["spec"]["envRefs"] = {}
    status = stack.create().wait(commit=commit)
    assert status["outputs"] == {"kept": "kept", "role": {"roleArn": "arn:aws:iam::1:role/a"}}

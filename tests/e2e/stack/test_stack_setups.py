"""Stack: the ways in which people keep keys, configuration and logins, with the real CLI."""

import json
from contextlib import closing

import pytest

from stack.stacks import PASSPHRASE, RESTRICTED, RUN_TIMEOUT, literal, program, serve
from testbed import manifest
from testbed.git import SshGitServer
from testbed.serving import Handler, Server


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


class Transit(Handler):
    """Vault's API for encryption, which only marks what it is given."""

    def do_PUT(self):
        given = json.loads(self.body())
        if "plaintext" in given:
            data = {"ciphertext": f"vault:v1:{given['plaintext']}"}
        else:
            data = {"plaintext": given["ciphertext"].removeprefix("vault:v1:")}
        self.answer(200, json.dumps({"data": data}).encode(), "application/json")


def test_a_key_service_encrypts_in_each_fresh_checkout_and_a_foreground_deletion_destroys(
    operator, api, namespace
):
    with closing(Server(Transit)) as vault:
        stack = operator.real_stack(
            namespace,
            program({"key": "${key}"}, config={"key": {"type": "string", "secret": True}}),
            secretsProvider="hashivault://shop",
            secrets={"key": "only-in-the-vault"},
            preview=True,
            destroyOnFinalize=True,
        )
        login = {"VAULT_SERVER_URL": literal(vault.url), "VAULT_SERVER_TOKEN": literal("a-token")}
        stack.subject["spec"]["envRefs"] = login
        assert stack.create().wait()["lastUpdate"]["message"].endswith("1 to create")
        stack.patch(preview=False)
        assert stack.wait()["outputs"] == {"key": "[secret]"}
        assert "hashivault://shop" in (stack.backend / "stacks/shop/dev.json").read_text()

        api.delete(stack.subject, "Foreground")
        api.wait_gone(stack.subject, RUN_TIMEOUT)
    assert stack.resources() == []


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

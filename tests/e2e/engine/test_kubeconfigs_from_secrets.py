"""Whoever writes a Secret must not get to run a command, or read a file, on the host."""

import json

import pytest

from engine.manifests import secret
from engine.observing import names
from testbed import rule
from testbed.scripted import CONFIG_MAPS, Scripted, child, config_map

EXEC_VERSION = "client.authentication.k8s.io/v1"
PERMISSIONS = {
    "manage": [CONFIG_MAPS],
    "read": [rule("", "secrets")],
    "clusters": ["https://127.0.0.1:*"],
}


@pytest.fixture(scope="module")
def login(testbed):
    """A credential helper that works, and notes its runs in the file named by its last argument."""
    status = {"token": testbed.remote.operator.token}
    answer = json.dumps({"apiVersion": EXEC_VERSION, "kind": "ExecCredential", "status": status})
    path = testbed.workspace.directory("login") / "login"
    path.write_text(f"""#!/bin/sh\necho "ran $PROFILE" >> "$2"\necho '{answer}'\n""")
    path.chmod(0o755)
    return path


@pytest.fixture(scope="module")
def strict(testbed):
    with Scripted(testbed, permissions=PERMISSIONS) as things:
        yield things.serve()


@pytest.fixture(scope="module")
def lenient(testbed, login):
    flags = ["--allow-exec", f"{login} get-token", "--allow-exec-env", "PROFILE"]
    with Scripted(testbed, permissions=PERMISSIONS) as things:
        yield things.serve(flags=flags)


@pytest.fixture
def connect(testbed, api, namespace):
    """Makes a parent with a remote child, from a kubeconfig with this user and these settings."""
    remote = testbed.remote
    remote.namespace(namespace)

    def connect(things, user=None, cluster=None, separate=None):
        config = json.loads(remote.operator.kubeconfig.read_text())
        config["users"][0]["user"] = user or config["users"][0]["user"]
        config["clusters"][0]["cluster"] = cluster or config["clusters"][0]["cluster"]
        values = {"kubeconfig": json.dumps(config)}
        if separate:
            values = {"exec": json.dumps(separate), "ca": remote.operator.ca.read_text()}
        api.create(secret("remote", namespace, server=remote.server, **values))
        place = {"secret": {"name": "remote"}, **{key: {"key": key} for key in values}}
        place |= {"server": remote.server} if separate else {}
        return things.create(namespace, objects=[child(config_map("far"), cluster=place)])

    return connect


def command(program, *arguments, **fields):
    arguments = list(map(str, arguments))
    return {"apiVersion": EXEC_VERSION, "command": str(program), "args": arguments, **fields}


@pytest.mark.parametrize("form", ["kubeconfig", "separate"])
def test_no_command_runs_by_default(strict, connect, api, login, tmp_path, form):
    wish = command(login, "get-token", tmp_path / "runs")
    parent = connect(
        strict, **({"separate": wish} if form == "separate" else {"user": {"exec": wish}})
    )
    assert "--allow-exec" in api.wait_condition(parent, "False")["message"]
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize("form", ["kubeconfig", "separate"])
def test_a_command_that_the_hosts_flags_allow_runs(lenient, connect, api, login, tmp_path, form):
    env = {"PROFILE": "prod"} if form == "separate" else [{"name": "PROFILE", "value": "prod"}]
    wish = command(login, "get-token", tmp_path / "runs", env=env)
    parent = connect(
        lenient, **({"separate": wish} if form == "separate" else {"user": {"exec": wish}})
    )
    api.wait_condition(parent)
    assert set((tmp_path / "runs").read_text().splitlines()) == {"ran prod"}


@pytest.mark.parametrize("change", ["argument", "longer argument", "namesake", "variable"])
def test_only_the_allowed_command_arguments_and_variables_run(
    lenient, connect, api, login, tmp_path, change
):
    runs, namesake = tmp_path / "runs", tmp_path / login.name
    namesake.write_text(login.read_text())
    namesake.chmod(0o755)
    wish = {
        "argument": command(login, "other", runs),
        "longer argument": command(login, "get-token-and-more", runs),
        "namesake": command(namesake, "get-token", runs),
        "variable": command(login, "get-token", runs, env=[{"name": "OTHER", "value": "1"}]),
    }[change]
    parent = connect(lenient, user={"exec": wish})
    assert "--allow-exec" in api.wait_condition(parent, "False")["message"]
    assert not runs.exists()


@pytest.mark.parametrize(
    "field",
    ["tokenFile", "client-certificate", "certificate-authority", "auth-provider", "proxy-url"],
)
def test_a_kubeconfig_cannot_name_a_local_file_a_provider_or_a_proxy(
    testbed, lenient, connect, api, namespace, login, service, tmp_path, field
):
    remote, token, runs = testbed.remote, tmp_path / "token", tmp_path / "runs"
    token.write_text(remote.operator.token)
    pair = remote.authority.issue("somebody", "system:masters")
    provider = {"cmd-path": str(login), "cmd-args": f"get-token {runs}"}
    server = {"server": remote.server}
    settings = {
        "tokenFile": {"user": {field: str(token)}},
        "client-certificate": {"user": {field: str(pair.certificate), "client-key": str(pair.key)}},
        "certificate-authority": {"cluster": {**server, field: str(remote.operator.ca)}},
        "auth-provider": {"user": {field: {"name": "gcp", "config": provider}}},
        "proxy-url": {"cluster": {**server, field: service.url, "insecure-skip-tls-verify": True}},
    }[field]
    parent = connect(lenient, **settings)
    assert field in api.wait_condition(parent, "False")["message"]
    assert names(remote.api, namespace) == set()
    assert not runs.exists()
    assert service.requests == []

"""Registries as people have them: private, rate-limited, and sometimes down."""

import base64
import json
import os
import socket
import time

import pytest

from testbed import condition, plugin, unique
from testbed.distribution import USER, Answer, Distribution, Front, next_version
from testbed.scripted import Scripted, config_map


@pytest.fixture(scope="module")
def public(testbed):
    with Distribution(testbed.workspace) as registry:
        yield registry


@pytest.fixture(scope="module")
def basic(testbed):
    with Distribution(testbed.workspace, "basic") as registry:
        yield registry


@pytest.fixture(scope="module")
def token(testbed):
    with Distribution(testbed.workspace, "token") as registry:
        yield registry


@pytest.fixture(params=["basic", "token"])
def private(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def pull(testbed, tmp_path):
    """Pulls the Hello plugin. Gives None if that worked, and otherwise the message."""

    def run(reference, *flags, env=None):
        file = tmp_path / unique("pulled")
        finished = testbed.wasmop("pull", reference, "-o", file, *flags, env=env, check=False)
        if finished.returncode:
            assert (finished.returncode, finished.stdout, file.exists()) == (1, "", False)
            return finished.stderr
        assert file.read_bytes() == plugin("hello").read_bytes()

    return run


def with_helper(registry, directory, script, config):
    helper = directory / "docker-credential-test"
    helper.write_text(
        f'#!/bin/sh\n[ "$1 $(cat)" = "get {registry.address}" ] || exit 9\n{script}\n'
    )
    helper.chmod(0o755)
    return {**registry.docker_env(config), "PATH": f"{directory}:{os.environ['PATH']}"}


def test_a_private_registry_serves_only_those_who_log_in(testbed, private, pull):
    reference, _ = private.push(plugin("hello"))
    assert pull(reference, *private.flags, env=private.docker_env()) is None

    # The file is in the cache now, which must not matter.
    assert f"docker login {private.address}" in pull(reference, *private.flags)
    wrong = {"auths": {private.address: {"username": USER, "password": "wrong-password"}}}
    message = pull(reference, *private.flags, env=private.docker_env(wrong))
    assert "denied" in message
    assert "wrong-password" not in message
    pushed = testbed.wasmop("push", plugin("hello"), reference, *private.flags, check=False)
    assert "denied" in pushed.stderr


def test_the_login_that_oras_saves_is_used(testbed, private, pull):
    reference, _ = private.push(plugin("hello"))
    env = private.docker_env({"auths": {"other.example.com": {"auth": "YTpi"}}})
    tls = "--ca-file", private.ca, "--plain-http=false"
    login = "oras", "login", *tls, "--username", USER, "--password-stdin", private.address
    testbed.workspace.run(*login, stdin=private.password, env=env)
    assert pull(reference, *private.flags, env=env) is None
    assert "hello" in testbed.wasmop("inspect", reference, *private.flags, env=env).stdout


def test_anonymous_tokens_refresh_tokens_and_ready_made_tokens_work(token, pull):
    assert pull(token.push(plugin("hello"), "public/hello:1")[0], *token.flags) is None
    reference, _ = token.push(plugin("hello"), "closed/hello:1")
    for entry in [
        {"identitytoken": token.refresh_token},
        {"registrytoken": token.token(["repository:closed/hello:pull"])},
    ]:
        env = token.docker_env({"auths": {token.address: entry}})
        assert pull(reference, *token.flags, env=env) is None


def test_a_credential_helper_supplies_the_login(basic, pull, tmp_path):
    reference, _ = basic.push(plugin("hello"))
    script = f"echo '{json.dumps({'Username': USER, 'Secret': basic.password})}'"
    for config in [
        {"credHelpers": {basic.address: "test"}, "credsStore": "absent"},
        {"credsStore": "test", "auths": {basic.address: {}}},
    ]:
        assert (
            pull(reference, *basic.flags, env=with_helper(basic, tmp_path, script, config)) is None
        )


def test_a_helper_with_no_login_is_no_obstacle_but_a_broken_one_is_named(public, pull, tmp_path):
    reference, _ = public.push(plugin("hello"))

    def ask(script, helper="test"):
        return pull(reference, env=with_helper(public, tmp_path, script, {"credsStore": helper}))

    assert ask("echo credentials not found in native keychain; exit 1") is None
    assert "docker-credential-absent" in ask("", "absent")
    message = ask("echo hunter2; echo the keychain is locked >&2; exit 1")
    assert "the keychain is locked" in message
    assert "hunter2" not in message


def test_a_broken_docker_config_is_named(public, pull, tmp_path):
    (tmp_path / "config.json").write_text('{\n"auths": {,}}')
    message = pull(f"{public.address}/hello:1", env={"DOCKER_CONFIG": tmp_path})
    assert f"{tmp_path}/config.json: line 2" in message


def test_each_tls_mistake_names_the_flag_that_mends_it(public, basic, token, pull, tmp_path):
    plain, secure = public.push(plugin("hello"))[0], basic.push(plugin("hello"))[0]
    assert "expects TLS" in pull(secure)
    assert "--registry-ca" in pull(secure, *token.flags, env=basic.docker_env())
    assert pull(secure, *token.flags, *basic.flags, env=basic.docker_env()) is None
    assert f"--plain-http {public.address}" in pull(plain, *basic.flags)
    assert pull(plain, *basic.flags, "--plain-http", public.address) is None

    (tmp_path / "empty.pem").touch()
    for name in ("empty.pem", "absent.pem"):
        assert name in pull(secure, "--registry-ca", tmp_path / name)


def test_a_machine_with_no_system_roots_can_pull(basic, pull, tmp_path):
    (tmp_path / "none.pem").touch()
    env = {**basic.docker_env(), "SSL_CERT_FILE": tmp_path / "none.pem", "SSL_CERT_DIR": tmp_path}
    assert pull(basic.push(plugin("hello"))[0], *basic.flags, env=env) is None


def test_a_rate_limit_is_waited_out_without_asking_again(public, pull):
    # Longer than all of the client's own backoff together.
    seconds, started = 3, {}

    def limit(method, path):
        if time.monotonic() < started.setdefault("at", time.monotonic()) + seconds:
            return Answer(429, {"Retry-After": str(seconds)})

    with Front(public.address) as front:
        front.intercept = limit
        assert pull(front.reference(public.push(plugin("hello"))[0])) is None
        assert front.statuses() == [429, 200, 200]


def test_a_push_survives_a_refusal_of_each_kind_of_request(testbed, public, pull):
    faults = {"HEAD": [429], "POST": [503], "PUT": [429, None, 502, None, 429]}

    def falter(method, path):
        if faults[method] and (status := faults[method].pop(0)):
            return Answer(status)

    name = f"{unique('flaky')}:1"
    with Front(public.address) as front:
        front.intercept = falter
        testbed.wasmop("push", plugin("hello"), f"{front.address}/{name}")
    assert not any(faults.values())
    assert pull(f"{public.address}/{name}") is None


def test_a_registry_that_never_answers_is_given_up_on(pull):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        assert "did not answer in time" in pull(f"127.0.0.1:{silent.getsockname()[1]}/hello:1")


def test_a_pull_secret_is_read_again_after_its_password_is_rotated(
    testbed, api, private, group, name, namespace, tmp_path
):
    tag = f"{name}:1"
    reference, first = private.push(plugin("scripted"), tag)
    things = Scripted(testbed, group, name=name, source=f"oci://{reference}")
    things.spec["plugin"] |= {"pullSecret": {"namespace": namespace, "name": "login"}, "poll": "1s"}
    host = testbed.host(flags=private.flags)
    mapping = api.apply(things.reconciler)
    assert "login" in api.wait_condition(mapping, "False", "PluginUnavailable")["message"]
    api.apply(private.pull_secret("login", namespace))
    api.wait(mapping, lambda live: live["status"]["digest"] == first)

    passwords = [private.password]
    private.rotate_password()
    passwords.append(private.password)
    _, second = private.push(next_version(plugin("scripted"), tmp_path), tag)
    refused = api.wait(mapping, lambda live: "denied" in condition(live)["message"])
    assert refused["status"]["digest"] == first
    things.converge(namespace)

    api.apply(private.pull_secret("login", namespace))
    api.wait(mapping, lambda live: live["status"]["digest"] == second)
    api.wait_condition(mapping)
    shown = host.output() + json.dumps([refused, api.events(mapping)])
    for password in passwords:
        assert password not in shown
        assert base64.b64encode(f"{USER}:{password}".encode()).decode() not in shown


def test_one_reconciler_s_login_does_not_serve_another(testbed, api, basic, group, namespace):
    source = f"oci://{basic.push(plugin('scripted'))[0]}"
    api.apply(basic.pull_secret("login", namespace))
    entitled, other = (Scripted(testbed, group, kind, source=source) for kind in ("One", "Other"))
    entitled.spec["plugin"]["pullSecret"] = {"namespace": namespace, "name": "login"}
    # The operator uses no Docker config either.
    host = entitled.serve(flags=basic.flags, env=basic.docker_env()).host
    host.configure(entitled.reconciler, other.reconciler)
    assert "pullSecret" in host.wait_log("reconciler not ready", reconciler=other.name)["cause"]


def test_a_host_restarted_while_the_registry_is_down_serves_from_its_cache(
    testbed, api, group, namespace
):
    with Distribution(testbed.workspace) as registry:
        reference, digest = registry.push(plugin("scripted"))
        cached = Scripted(testbed, group, "Cached", source=f"oci://{reference}")
        unseen_reference, _ = registry.push(plugin("scripted"))
        unseen = Scripted(testbed, group, "Unseen", source=f"oci://{unseen_reference}")
        host = cached.serve().host
        host.kill()
        registry.stop()

        host.configure(cached.reconciler, unseen.reconciler)
        host.start(wait=False)
        host.wait_log("reconciler ready", reconciler=cached.name, digest=digest)
        cached.converge(namespace, objects=[config_map("made")])
        assert api.find("v1", "ConfigMap", "made", namespace)
        failure = host.wait_log("reconciler not ready", reconciler=unseen.name)
        assert failure["reason"] == "PluginUnavailable"
        assert f"{registry.address} is unavailable" in failure["cause"]

        registry.start()
        host.wait_ready(unseen.name)


def test_the_cache_does_not_stand_in_for_a_registry_that_says_no(testbed, public, group):
    with Front(public.address) as front:
        source = f"oci://{front.reference(public.push(plugin('scripted'))[0])}"
        host = Scripted(testbed, group, source=source).serve().host
        for status, cause in [(403, "denied"), (404, "not found")]:
            host.kill()
            front.intercept = lambda method, path, status=status: Answer(status)
            host.start(wait=False)
            assert cause in host.wait_log("reconciler not ready")["cause"]
            assert not host.logs("reconciler ready")


def test_allow_registry_keeps_plugins_and_tools_to_the_named_places(
    testbed, public, group, namespace
):
    allowed, _ = public.push(plugin("scripted"), "approved/scripted:1")
    sibling, _ = public.push(plugin("scripted"), "approved-not/scripted:1")
    with Front(public.address) as elsewhere:
        foreign = f"oci://{elsewhere.reference(allowed)}"
        good = Scripted(testbed, group, source=f"oci://{allowed}", tools={"t": {"source": foreign}})
        refused = [
            Scripted(testbed, group, "Sibling", source=f"oci://{sibling}"),
            Scripted(testbed, group, "Foreign", source=foreign),
        ]
        flags = ["--allow-registry", f"{public.address}/approved/*"]
        host = good.serve(*refused, flags=flags, wait=False).host
        for each in (good, *refused):
            failure = host.wait_log("reconciler not ready", reconciler=each.name)
            assert "--allow-registry" in failure["cause"]
        [answer] = good.read(namespace, {"tool": {"name": "t", "arguments": {}}})
        assert "--allow-registry" in answer["error"]["message"]
        assert elsewhere.statuses() == []

"""Submodules, GitHub Apps and proxies: where a request goes, and with whose credentials."""

import json

import pytest

from engine.manifests import secret
from source_reads import Refusal, check, credentials, entries, file, resolve
from testbed import eventually, rule, unique
from testbed.certificates import Authority
from testbed.charts import archive
from testbed.distribution import USER, Distribution
from testbed.forward_proxy import PASSWORD, ForwardProxy
from testbed.git import HttpGitServer, Link, SshGitServer, Submodule, gitmodules
from testbed.github_app import APP_ID, INSTALLATION, GitHubAppServer, private_key
from testbed.scripted import CONFIG_MAPS, Scripted, child, config_map


@pytest.fixture(scope="module")
def kind(testbed):
    loopback = ["*://127.0.0.1:*"]
    permissions = {"manage": [CONFIG_MAPS], "read": [rule("", "secrets")]}
    permissions |= {"sources": loopback, "http": loopback, "clusters": loopback}
    with Scripted(testbed, permissions=permissions) as kind:
        yield kind.serve()


@pytest.fixture
def github(tmp_path):
    with GitHubAppServer(tmp_path / "github") as server:
        yield server


@pytest.fixture
def proxy():
    with ForwardProxy() as proxy:
        yield proxy


def repository(server, name="repo", files=None):
    repo = server.repository(name)
    return repo, Submodule(repo.commit({"f": name, **(files or {})}))


def ungranted(url):
    return url.replace("127.0.0.1", "localhost")


def as_app(api, namespace, github, key=None, **app):
    stored = credentials(api, namespace, key=key or private_key())["secret"]
    app = {"id": APP_ID, "privateKey": {"key": "key"}, "apiUrl": github.api_url, **app}
    return {"secret": stored, "githubApp": app}


def through(api, namespace, url, **more):
    return {**credentials(api, namespace, url=url), **more}


def test_submodules_log_in_only_on_their_sources_server(kind, api, namespace, tmp_path):
    users = {"ann": "a password"}
    with (
        HttpGitServer(tmp_path / "own", users=users) as own,
        HttpGitServer(tmp_path / "public") as public,
        HttpGitServer(tmp_path / "private", users=users) as private,
    ):
        _, inner = repository(own, "org/inner")
        lib, pinned = repository(
            own, "org/lib", {"in": inner, **gitmodules({"in": "../inner.git"})}
        )
        lib.commit({"f": "later than the commit that is pinned"})
        (free, at_free), (locked, at_locked) = repository(public), repository(private)
        urls = {"a/lib": "../lib.git", "free": free.url, "locked": locked.url}
        urls |= {"denied": ungranted(free.url), "lost": lib.url}
        commits = {"a/lib": pinned, "free": at_free, "locked": at_locked, "denied": at_free}
        commits |= {"lost": Submodule("1" * 40), "link": Link("a/lib/in/f")}
        app, _ = repository(own, "org/app", commits | gitmodules(urls))
        login = credentials(api, namespace, username="ann", password="a password")
        options = {"credentials": login, "submodules": True}
        listing = [{"path": "f", "kind": "file"}]
        check(
            kind,
            namespace,
            (file(app.url, path="a/lib/f", **options), "org/lib"),
            (file(app.url, path="link", **options), "org/inner"),
            (entries(app.url, path="free", **options), listing),
            (entries(app.url, path="locked", **options), Refusal("unavailable", "go only to")),
            (
                entries(app.url, path="denied", **options),
                Refusal("denied", '"denied"', "localhost"),
            ),
            (file(app.url, path="lost/f", **options), Refusal("unavailable", "no commit")),
            (file(app.url, path="free/f", credentials=login), Refusal("invalid", "submodule")),
        )
        assert len(public.fetches) == 1
        assert not any(
            "Authorization" in each.headers for each in public.requests + private.requests
        )


def test_ssh_takes_its_key_and_its_proxy_to_a_submodule(kind, api, namespace, tmp_path, proxy):
    with SshGitServer(tmp_path) as server:
        _, lib = repository(server, "lib")
        app, _ = repository(server, "app", {"lib": lib, **gitmodules({"lib": "../lib.git"})})
        login = credentials(api, namespace, sshPrivateKey=server.authorize())

        def read(url):
            options = {"credentials": login, "knownHosts": server.known_hosts, "submodules": True}
            return file(app.url, path="lib/f", proxy=through(api, namespace, url), **options)

        check(
            kind,
            namespace,
            (read(proxy.url("socks5")), "lib"),
            (read(proxy.url()), "lib"),
            (read(proxy.url("socks5", "wrong")), Refusal("unavailable", "through the proxy")),
        )
        assert proxy.ports == [server.port] * 6


def test_a_sources_proxy_is_granted_used_and_kept_secret(kind, api, namespace, tmp_path, proxy):
    authority = Authority(tmp_path)
    tls = authority.issue("server").server_context()
    with HttpGitServer(tmp_path / "a") as plain, HttpGitServer(tmp_path / "b", tls=tls) as secure:
        (one, _), (two, _) = repository(plain), repository(secure)
        trust = credentials(api, namespace, ca=authority.certificate.read_text())

        def read(repo, url, **more):
            return file(repo.url, proxy=through(api, namespace, url, **more), credentials=trust)

        check(kind, namespace, (read(one, proxy.url(), noProxy="x.test, 127.0.0.0/8"), "repo"))
        assert proxy.ports == []
        answers = check(
            kind,
            namespace,
            (read(one, proxy.url()), "repo"),
            (read(two, proxy.url()), "repo"),
            (read(two, proxy.url(password="wrong")), Refusal("unavailable", proxy.address)),
            (read(one, ungranted(proxy.url())), Refusal("denied", ungranted(proxy.address))),
            (read(one, proxy.url("ftp")), Refusal("invalid", "scheme")),
        )
        assert proxy.ports.count(secure.port) == len(secure.requests) > 0
        assert plain.port in proxy.ports
        assert PASSWORD[:5] not in json.dumps(answers) + kind.host.output()


def test_a_proxy_may_speak_tls_and_stand_before_a_registry(
    testbed, kind, api, namespace, tmp_path, proxy
):
    authority = Authority(tmp_path)
    tls = authority.issue("server").server_context()
    with (
        HttpGitServer(tmp_path / "a") as plain,
        HttpGitServer(tmp_path / "b", tls=tls) as secure,
        Distribution(testbed.workspace, "token") as registry,
        ForwardProxy(tls) as tls_proxy,
    ):
        (one, _), (two, _) = repository(plain), repository(secure)
        (tmp_path / "layer").write_bytes(archive({"f": "layer"}))
        artifact = f"{registry.address}/public/manifests"
        push = ["oras", "push", "--ca-file", registry.ca, "-u", USER, "-p", registry.password]
        layer = "layer:application/vnd.oci.image.layer.v1.tar+gzip"
        testbed.workspace.run(*push, f"{artifact}:latest", layer, cwd=tmp_path)
        both = authority.certificate.read_text() + registry.ca.read_text()
        trust = credentials(api, namespace, ca=both)
        by_tls = through(api, namespace, tls_proxy.url("https"))
        by_http = through(api, namespace, proxy.url())
        check(
            kind,
            namespace,
            (file(one.url, proxy=by_tls, credentials=trust), "repo"),
            (file(two.url, proxy=by_tls, credentials=trust), "repo"),
            (file(one.url, proxy=by_tls), Refusal("unavailable", "certificate")),
            (file(f"oci://{artifact}", kind="oci", proxy=by_http, credentials=trust), "layer"),
            (file(f"oci://{artifact}", kind="oci", proxy=by_tls, credentials=trust), "layer"),
        )
        registry_port = int(registry.address.rpartition(":")[2])
        assert registry_port in proxy.ports
        assert {plain.port, secure.port, registry_port} <= set(tls_proxy.ports)


@pytest.fixture
def cluster_tls_proxy(testbed):
    with ForwardProxy(testbed.remote.authority.issue("proxy").server_context()) as proxy:
        yield proxy


def test_a_cluster_is_reached_through_its_proxy(
    testbed, kind, api, namespace, proxy, cluster_tls_proxy
):
    remote = testbed.remote
    remote.namespace(namespace)
    urls = {"http": proxy.url(), "socks": proxy.url("socks5"), "denied": ungranted(proxy.url())}
    urls["https"] = cluster_tls_proxy.url("https")
    api.create(secret("far", namespace, kubeconfig=remote.operator.kubeconfig.read_text(), **urls))

    def parent(key):
        cluster = {"secret": {"name": "far"}, "kubeconfig": {"key": "kubeconfig"}}
        there = child(config_map(key), cluster=cluster | {"proxy": {"key": key}})
        return kind.create(namespace, key, objects=[there])

    refusal = api.wait_condition(parent("denied"), "False")["message"]
    assert "permissions.clusters" in refusal and ungranted(proxy.address) in refusal
    for key, used in {"http": proxy, "socks": proxy, "https": cluster_tls_proxy}.items():
        before, made = len(used.ports), parent(key)
        api.wait_condition(made)
        assert remote.api.find("v1", "ConfigMap", key, namespace) and len(used.ports) > before
        api.delete(made)
        api.wait_gone(made)
    assert PASSWORD[:5] not in refusal + kind.host.output()


def test_a_github_app_shares_its_token_between_git_and_http(kind, api, namespace, github, tmp_path):
    repo, _ = repository(github, "example/app")
    other, _ = repository(github, "nobody/app")
    known = as_app(api, namespace, github, installationId=INSTALLATION)

    def request(url):
        headers = {"wasmop-options": json.dumps({"credentials": known})}
        return {"http": {"method": "GET", "url": url, "headers": headers}}

    check(
        kind,
        namespace,
        *(
            (file(each.url, credentials=known), name)
            for each, name in [(repo, "example/app"), (other, "nobody/app")]
        ),
    )
    with HttpGitServer(tmp_path / "elsewhere") as elsewhere:
        echo, astray = kind.read(
            namespace, request(f"{github.api_url}/echo"), request(elsewhere.url)
        )
        assert "goes only to its API server" in astray["error"]["message"]
        assert elsewhere.requests == []
    [token] = github.tokens
    assert "Bearer [secret]" in echo["ok"]["body"] and "wasmop-options" not in echo["ok"]["body"]
    assert token not in kind.host.output()

    for read in [
        request(f"{github.api_url}/echo"),
        resolve(repo.url, credentials=known, refresh=True),
    ]:
        github.tokens = dict.fromkeys(github.tokens, 0)
        [answer] = kind.read(namespace, read)
        assert "ok" in answer and any(github.tokens.values())

    def read(url=repo.url, **app):
        return file(url, credentials=as_app(api, namespace, github, **app))

    check(
        kind,
        namespace,
        (read(key=private_key(pkcs8=True).replace("\n", "\r\n")), "example/app"),
        (read(other.url), Refusal("unavailable", 'not installed for "nobody"')),
        (read(installationId="1"), Refusal("unavailable", "404", "installation ID")),
        (read(id="1"), Refusal("unavailable", "401", "the app's ID")),
        (read(key=unique("no key")), Refusal("invalid", "RSA key")),
        (read(apiUrl=ungranted(github.api_url)), Refusal("denied", "localhost", "/app/")),
    )


def test_a_token_is_renewed_before_it_ends(kind, api, namespace, github):
    github.lifetime = 4
    repo, _ = repository(github, "example/app")
    read = resolve(repo.url, credentials=as_app(api, namespace, github), pollSeconds=1)
    parent = kind.converge(namespace, reads=[read])
    eventually(lambda: len(github.tokens) > 1, "a second token")
    assert github.refused == 0
    api.delete(parent)

"""Git sources against real servers: revisions, trees, credentials, grants, sharing and polling."""

import hashlib
import os
import ssl

import pytest

from source_reads import Refusal, check, credentials, entries, file, resolve, serve
from testbed import consistently, eventually
from testbed.certificates import Authority
from testbed.git import DaemonGitServer, HttpGitServer, Link, SshGitServer, Submodule
from testbed.web import Response

SERVERS = {
    "http": (HttpGitServer, {}),
    "http version 0": (HttpGitServer, {"protocol": 0}),
    "git": (DaemonGitServer, {}),
    "ssh": (SshGitServer, {}),
    "ssh version 0": (SshGitServer, {"protocol": 0}),
}


@pytest.fixture(scope="module")
def kind(testbed):
    with serve(testbed) as kind:
        yield kind


@pytest.fixture
def server(tmp_path):
    with HttpGitServer(tmp_path / "git") as server:
        yield server


@pytest.fixture
def repo(server):
    return with_content(server)


def with_content(server, name="repo"):
    repo = server.repository(name)
    repo.commit({"f": "one"})
    return repo


def wait_for_answer(api, parent, expected):
    def answered(live):
        [answer] = live["status"]["reads"]
        return answer.get("error", answer.get("ok")) == expected

    api.wait(parent, answered)


@pytest.mark.parametrize("transport", SERVERS)
def test_every_transport_serves_tips_and_older_commits(kind, api, namespace, tmp_path, transport):
    make, settings = SERVERS[transport]
    with make(tmp_path, **settings) as server:
        options = {}
        if make is SshGitServer:
            login = credentials(api, namespace, sshPrivateKey=server.authorize())
            options = {"credentials": login, "knownHosts": server.known_hosts}
        repo, empty = server.repository(), server.repository("empty")
        old = repo.commit({"f": "old"})
        tagged = repo.commit({"f": "tagged"})
        repo.tag("v1", annotated=True)
        repo.commit({"f": "new", "more than a window": os.urandom(3 << 20)})
        check(
            kind,
            namespace,
            (file(repo.url, **options), "new"),
            (file(repo.url, "v1", **options), "tagged"),
            (file(repo.url, old, **options), "old"),
            (resolve(repo.url, old[:7], **options), old),
            (resolve(repo.url, tagged[:9].upper(), **options), tagged),
            (file(repo.url, "f" * 40, **options), Refusal("not-found", "no commit")),
            (file(empty.url, **options), Refusal("not-found", '"HEAD"')),
            (file(repo.url + "x", **options), Refusal("not-found", "repo.gitx was not found")),
        )


def test_revisions_resolve_in_the_documented_order(kind, namespace, repo):
    at = {}
    for tag in ["v1.2.0", "v1.10.0", "v1.11.0-rc.1", "v2.0.0", "web/1.3.0", "both"]:
        at[tag] = repo.commit({"f": tag})
        repo.tag(tag, annotated=tag == "v1.10.0")
    for branch in ["both", "1.2", "1.x", "3.x", "deadbeef", "team/topic", "main"]:
        at[f"branch {branch}"] = repo.commit({"f": branch}, branch=branch)
    repo.git("update-ref", "refs/pull/7/head", at["v1.2.0"])
    expected = {
        "": "branch main",
        "HEAD": "branch main",
        "team/topic": "branch team/topic",
        "both": "branch both",
        "refs/tags/both": "both",
        "refs/pull/7/head": "v1.2.0",
        "v1.10.0": "v1.10.0",
        "1.x": "v1.10.0",
        ">=1.0.0-0 <2": "v1.11.0-rc.1",
        "~1.2 || 0.x": "v1.2.0",
        "*": "v2.0.0",
        "1.2": "branch 1.2",
        "3.x": "branch 3.x",
        "deadbeef": "branch deadbeef",
    }
    check(
        kind,
        namespace,
        *((resolve(repo.url, revision), at[name]) for revision, name in expected.items()),
        (resolve(repo.url, "1.x", tagPrefix="web/"), at["web/1.3.0"]),
        (resolve(repo.url, "1.2.0"), Refusal("not-found", 'no branch, tag or commit "1.2.0"')),
        (resolve(repo.url, "topic"), Refusal("not-found", '"topic"')),
        (resolve(repo.url, "^4"), Refusal("not-found", "no tag in the range")),
    )


def test_links_are_followed_only_inside_the_tree(kind, namespace, repo, tmp_path):
    (tmp_path / "outside").write_text("of the host")
    repo.commit(
        {
            "app/größe.yaml": "size",
            "app/up": Link("../f"),
            "app/out": Link(str(tmp_path / "outside")),
            "app/gone": Link("nothing"),
            "app/self": Link("."),
            "vendor": Submodule("1" * 40),
        }
    )
    listing = {
        "gone": "broken-link",
        "größe.yaml": "file",
        "out": "outside-link",
        "self": "directory",
        "up": "file",
    }
    check(
        kind,
        namespace,
        (entries(repo.url, path="app"), [{"path": p, "kind": k} for p, k in listing.items()]),
        (file(repo.url, path="./app/self/up"), "one"),
        (file(repo.url, path="app/out"), Refusal("invalid", '"app/out" leaves the source')),
        (file(repo.url, path="app/../../f"), Refusal("invalid", "leaves the source")),
        (file(repo.url, path="app/none"), Refusal("not-found", '"app/none"')),
        (entries(repo.url, path="vendor"), Refusal("invalid", "submodule")),
    )


def test_a_local_repository_is_refused_whatever_the_grant(kind, namespace, repo):
    urls = [str(repo.path), f"file://{repo.path}"]
    check(kind, namespace, *((file(url), Refusal("invalid", "local path")) for url in urls))


def test_a_private_repository_is_never_shared_with_other_credentials(
    kind, api, namespace, tmp_path
):
    users = {"ada": "pass:wörd", "x-access-token": "personal-token"}
    with HttpGitServer(tmp_path, users=users, token="bearer-token") as server:
        repo = server.repository()
        commit = repo.commit({"f": "private"})

        def read(**values):
            return file(repo.url, commit, credentials=credentials(api, namespace, **values))

        def in_url(login):
            return file(repo.url.replace("//", f"//{login}@"), commit)

        refused = Refusal("unavailable", "refused the credentials")
        answers = check(
            kind,
            namespace,
            (read(username="ada", password="pass:wörd"), "private"),
            (read(token="bearer-token\n"), "private"),
            (read(token="personal-token"), "private"),
            (in_url("ada:pass%3Aw%C3%B6rd"), "private"),
            (file(repo.url, commit), Refusal("unavailable", "requires authentication")),
            (read(username="ada", password="mistaken"), refused),
            (in_url("ada:mistaken"), refused),
        )
    assert "mistaken" not in str(answers) + kind.host.output()


def test_https_checks_the_server_and_shows_a_client_certificate(kind, api, namespace, tmp_path):
    authority = Authority(tmp_path)
    tls, client = authority.issue().server_context(), authority.issue("client")
    tls.verify_mode = ssl.CERT_REQUIRED
    tls.load_verify_locations(authority.certificate)
    ca = {"ca": authority.certificate.read_text()}
    pair = {
        "clientCertificate": client.certificate.read_text(),
        "clientKey": client.key.read_text(),
    }
    with HttpGitServer(tmp_path, tls=tls) as server, HttpGitServer(tmp_path, tls=tls) as other:
        repo = with_content(server)
        other.redirects = {"/moved.git": repo.url, "/plain.git": repo.url.replace("https", "http")}

        def read(url=repo.url, insecure=False, **values):
            return file(url, insecure=insecure, credentials=credentials(api, namespace, **values))

        check(
            kind,
            namespace,
            (read(**ca, **pair), "one"),
            (read(**pair, insecure=True), "one"),
            (read(**pair), Refusal("unavailable", "cannot trust the certificate")),
            (read(**ca), Refusal("unavailable", "cannot reach")),
            (read(ca="text"), Refusal("invalid", "no PEM certificate")),
            (read(f"{other.url}/moved.git", **ca, **pair), Refusal("unavailable", server.url)),
            (read(f"{other.url}/plain.git", **ca, **pair), Refusal("invalid", "without HTTPS")),
        )


def test_ssh_checks_host_keys_and_takes_the_usual_key_formats(
    testbed, kind, api, namespace, tmp_path
):
    with SshGitServer(tmp_path / "a") as server:
        repo, key = with_content(server, "it's a $repo"), server.authorize()
        known = server.known_hosts
        (tmp_path / "hashed").write_text(known)
        testbed.workspace.run("ssh-keygen", "-H", "-f", tmp_path / "hashed")
        stranger = testbed.workspace.directory("key") / "key"
        testbed.workspace.run("ssh-keygen", "-t", "ed25519", "-N", "", "-f", stranger)
        changed = f"{known.split()[0]} {stranger.with_suffix('.pub').read_text()}"
        locked = server.authorize("ed25519", "open sesame", "-a", "1")

        def read(key=key, known=known, insecure=False, **more):
            login = credentials(api, namespace, sshPrivateKey=key, **more)
            return file(repo.url, credentials=login, knownHosts=known, insecure=insecure)

        check(
            kind,
            namespace,
            (read(known=(tmp_path / "hashed").read_text()), "one"),
            (read(known=known.splitlines()[1]), "one"),
            (read(known="", insecure=True), "one"),
            (read(known=""), Refusal("unavailable", "SHA256:", f"ssh-keyscan -p {server.port}")),
            (read(known=changed), Refusal("unavailable", "differs from")),
            (read(key.replace("\n", "\r\n")), "one"),
            (read(server.authorize("rsa", "", "-b", "2048", "-m", "PEM")), "one"),
            (read(server.authorize("ecdsa")), "one"),
            (read(locked, sshPassphrase="open sesame"), "one"),
            (read(locked), Refusal("invalid", "needs a passphrase")),
            (read(locked, sshPassphrase="other"), Refusal("invalid", "passphrase is wrong")),
            (read("", password=server.PASSWORD), "one"),
            (read("", password="other"), Refusal("unavailable", "refused the credentials")),
            (read("text"), Refusal("invalid", "SSH private key")),
            (read(stranger.read_text()), Refusal("unavailable", "refused the credentials")),
            (file(repo.url, knownHosts=known), Refusal("unavailable", "requires authentication")),
        )


def test_a_redirect_needs_a_grant_also_from_the_cache_and_carries_no_credentials(
    testbed, api, namespace, server, tmp_path
):
    repo = server.repository()
    commit = repo.commit({"f": "moved"})
    with HttpGitServer(tmp_path / "old", users={"ada": "password"}) as old:
        old.redirects["/old.git"] = repo.url
        login = credentials(api, namespace, username="ada", password="password")
        reads = [file(f"{old.url}/old.git", at, credentials=login) for at in ["main", commit]]
        refused = [(read, Refusal("denied", f"leads to {repo.url}")) for read in reads]

        with serve(testbed, [f"{old.url}/*"]) as narrow:
            check(narrow, namespace, *refused, (file(repo.url), Refusal("denied", repo.url)))
            assert server.requests == []

            with serve(testbed, [f"{old.url}/*", repo.url]) as wide:
                check(wide, namespace, *((read, "moved") for read in reads))
            assert [request.headers["Authorization"] for request in server.requests] == [None] * 4

            narrow.host.restart()
            old.stop()
            check(narrow, namespace, refused[1])


def test_many_parents_cost_one_listing_and_one_shallow_fetch(kind, api, namespace, server, repo):
    reads = [[file(repo.url, at)] for at in ["main", "HEAD", "refs/heads/main"] * 10]
    parents = [kind.create(namespace, f"p{n}", reads=each) for n, each in enumerate(reads)]
    for parent in parents:
        wait_for_answer(api, parent, "one")
    assert server.connections == 2
    [fetch] = server.fetches
    assert b"deepen 1" in fetch.body

    # One parent's refresh is news to all.
    repo.commit({"f": "two"})
    check(kind, namespace, (file(repo.url, refresh=True), "two"))
    for parent in parents:
        wait_for_answer(api, parent, "two")
    assert len(server.fetches) == 2


def test_a_poll_follows_commits_and_outages_and_ends_with_its_parent(
    kind, api, namespace, server, repo
):
    parent = kind.look(kind.converge(namespace, reads=[file(repo.url, pollSeconds=1)]))
    calls, polls = kind.calls(parent), server.connections
    repo.commit({"f": "elsewhere"}, branch="other")
    eventually(lambda: server.connections >= polls + 2, "two polls")
    assert kind.calls(parent) == calls

    repo.commit({"f": "two"})
    wait_for_answer(api, parent, "two")
    server.stop()
    wait_for_answer(api, parent, Refusal("unavailable", f"cannot reach {repo.url}"))
    repo.commit({"f": "three"})
    server.start()
    wait_for_answer(api, parent, "three")

    api.delete(parent)
    api.wait_gone(parent)

    def quiet():
        polls = server.connections
        consistently(lambda: server.connections == polls, "no poll", seconds=2.5)
        return True

    eventually(quiet, "the end of the poll")


def test_a_pinned_commit_that_could_not_be_fetched_is_tried_again(kind, api, namespace, server):
    repo = server.repository()
    commit = repo.commit({"f": "pinned"})
    server.stop()
    parent = kind.create(namespace, reads=[file(repo.url, commit, pollSeconds=1)])
    wait_for_answer(api, parent, Refusal("unavailable", "cannot reach"))
    server.start()
    wait_for_answer(api, parent, "pinned")


def test_the_disk_cache_outlasts_a_restart_and_keeps_to_its_bound(
    testbed, namespace, server, repo, tmp_path
):
    cache = tmp_path / "cache"
    with serve(testbed, cache=cache, flags=["--cache-size", "16Mi"]) as kind:
        commits = [repo.commit({"f": str(n), "big": bytes([n]) * (5 << 20)}) for n in range(5)]
        check(kind, namespace, *((file(repo.url, at), str(n)) for n, at in enumerate(commits)))
        stored = [path.stat().st_size for path in (cache / "sources").rglob("*")]
        assert 5 << 20 < sum(stored) <= 16 << 20

        server.stop()
        kind.host.restart()
        check(
            kind,
            namespace,
            (file(repo.url, commits[-1]), "4"),
            (file(repo.url, commits[0]), Refusal("unavailable", "cannot reach")),
        )


def last_byte_of_pack(body):
    """Progress lines share the stream with the pack, at places that depend on timing."""
    start, last = 0, None
    while start < len(body):
        end = start + max(4, int(body[start : start + 4], 16))
        if end > start + 5 and body[start + 4] == 1:
            last = end - 1
        start = end
    return last


class FaultyServer(HttpGitServer):
    """Spoils its answers as the repository's name says."""

    def respond(self, request):
        fault, _, rest = request.path[1:].partition("/")
        request.path = f"/repo.git/{rest}"
        response = super().respond(request)
        body, is_pack = response.body, b"want " in request.body
        match fault:
            case "page":
                return Response(200, b"<html>Sign in</html>", {"Content-Type": "text/html"})
            case "busy":
                return Response(503)
            case "noise":
                response.body = hashlib.sha512(body).digest()
            case "cut" if is_pack:
                response.body = body[:-40]
            case "flipped" if is_pack:
                at = last_byte_of_pack(body)
                response.body = body[:at] + bytes([body[at] ^ 1]) + body[at + 1 :]
            case "huge" if is_pack:
                response.headers["Content-Length"] = str(1 << 30)
        return response


def test_a_faulty_server_gives_a_cause(kind, namespace, tmp_path):
    with FaultyServer(tmp_path) as server:
        with_content(server)
        server.redirects["/loop"] = "/loop"
        faults = {
            "page": Refusal("unavailable", "smart HTTP"),
            "busy": Refusal("unavailable", "503"),
            "noise": Refusal("unavailable", "unusable answer"),
            "cut": Refusal("unavailable", "cut short"),
            "flipped": Refusal("unavailable", "unusable answer"),
            "huge": Refusal("invalid", "limit of 512 MiB"),
            "loop": Refusal("invalid", "too many times"),
            "none": "one",
        }
        check(kind, namespace, *((file(f"{server.url}/{f}"), e) for f, e in faults.items()))

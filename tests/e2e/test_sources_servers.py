"""Servers that are set up otherwise than most: own certificates, few algorithms, rate limits."""

import json
import ssl

import pytest

from source_reads import Refusal, check, credentials, file, resolve
from testbed import rule
from testbed.charts import ChartRepository, package
from testbed.git import HttpGitServer, SshGitServer
from testbed.scripted import Scripted
from testbed.web import Response, WebServer

# The 2048-bit prime of RFC 3526.
GROUP_14 = (
    "FFFFFFFFFFFFFFFFC90FDAA22168C234C4C6628B80DC1CD129024E088A67CC74020BBEA63B139B22514A0879"
    "8E3404DDEF9519B3CD3A431B302B0A6DF25F14374FE1356D6D51C245E485B576625E7EC6F44C42E9A637ED6B"
    "0BFF5CB6F406B7EDEE386BFB5A899FA5AE9F24117C4B1FE649286651ECE45B3DC2007CB8A163BF0598DA4836"
    "1C55D39A69163FA8FD24CF5F83655D23DCA3AD961C62F356208552BB9ED529077096966D670C354E4ABC9804"
    "F1746C08CA18217C32905E462E36CE3BE39E772C180E86039B2783A2EC07A28FB5C55DF06F4C52C9DE2BCBF6"
    "955817183995497CEA956AE515D2261898FA051015728E5A8AACAA68FFFFFFFFFFFFFFFF"
)


class Stub(WebServer):
    def __init__(self, response, **options):
        super().__init__(**options)
        self.response = response

    def respond(self, request):
        return self.response


@pytest.fixture(scope="module")
def kind(testbed):
    loopback = ["*://127.0.0.1:*"]
    permissions = {"read": [rule("", "secrets")]}
    permissions |= {"sources": loopback, "http": loopback, "insecure": loopback}
    with Scripted(testbed, permissions=permissions) as kind:
        yield kind.serve()


def of_each_kind(server, **options):
    registry = f"oci://127.0.0.1:{server.port}/app"
    return [
        resolve(f"{server.url}/repo.git", **options),
        resolve(server.url, "", "chart", chart="web", **options),
        resolve(f"{server.url}/file", singleFile=True, **options),
        resolve(registry, "", "oci", **options),
        resolve(registry, "", "chart", chart="web", **options),
    ]


@pytest.mark.parametrize("name", ["IP:127.0.0.1", "DNS:other.test"])
def test_a_self_signed_certificate_is_its_own_authority_for_its_name(
    testbed, kind, api, namespace, tmp_path, name
):
    certificate, key = tmp_path / "tls.crt", tmp_path / "tls.key"
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=own"]
    command += ["-addext", f"subjectAltName={name}", "-out", certificate, "-keyout", key]
    testbed.workspace.run(*command)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    ca = certificate.read_text()
    with Stub(Response(404), tls=tls) as server:
        headers = {"wasmop-options": json.dumps({"ca": ca})}
        request = {"http": {"method": "GET", "url": server.url, "headers": headers}}
        reads = of_each_kind(server, credentials=credentials(api, namespace, ca=ca))
        *answers, answer = kind.read(namespace, *reads, request)
    if name.startswith("IP"):
        assert answers == [{"error": Refusal("not-found", "404")}] * len(reads)
        assert answer["ok"]["status"] == 404
    else:
        assert answers == [{"error": Refusal("unavailable", "not valid for name")}] * len(reads)
        assert "error" in answer and server.requests == []


@pytest.mark.parametrize("exchange", ["ecdh-sha2-nistp384", "diffie-hellman-group-exchange-sha256"])
def test_ssh_takes_nist_curves_and_groups_of_2048_bits(kind, api, namespace, tmp_path, exchange):
    (tmp_path / "moduli").write_text(f"20200101000000 2 6 100 2047 2 {GROUP_14}\n")
    settings = [f"KexAlgorithms {exchange}", f"ModuliFile {tmp_path}/moduli"]
    with SshGitServer(tmp_path, settings=settings) as server:
        repo = server.repository()
        commit = repo.commit({"f": "one"})
        login = credentials(api, namespace, sshPrivateKey=server.authorize())
        read = resolve(repo.url, credentials=login, knownHosts=server.known_hosts)
        check(kind, namespace, (read, commit))


def test_a_chart_is_read_though_its_index_has_a_stale_digest(kind, namespace):
    with ChartRepository() as charts:
        charts.add("web", "1.0.0", {"f": "first"})
        charts.files["/charts/web-1.0.0.tgz"] = package("web", "1.0.0", {"f": "again"})
        check(kind, namespace, (file(charts.url, kind="chart", chart="web"), "again"))
    assert "does not have the digest that its index states" in kind.host.output()


@pytest.mark.parametrize("status", [403, 429])
def test_a_server_that_asks_to_wait_is_not_asked_even_by_a_refresh(kind, namespace, status):
    with Stub(Response(status, headers={"Retry-After": "600"})) as server:
        reads = of_each_kind(server, refresh=True)[: 3 if status == 403 else None]
        answers = kind.read(namespace, *reads, *reads, file(f"{server.url}/repo.git", "1" * 40))
    assert len(server.requests) == len(reads)
    assert answers == [{"error": Refusal("unavailable", "asks to wait", "600 s")}] * len(answers)


def test_a_refused_password_is_not_sent_again_until_a_refresh(kind, api, namespace, tmp_path):
    with HttpGitServer(tmp_path, users={"ada": "old"}) as server:
        repo = server.repository()
        commit = repo.commit({"f": "one"})
        login = credentials(api, namespace, username="ada", password="new")
        reads = [file(repo.url, at, credentials=login) for at in ["", commit, "1" * 40]]
        check(kind, namespace, *((read, Refusal("unavailable", "refused")) for read in reads))
        assert len(server.requests) == 1
        server.users["ada"] = "new"
        check(kind, namespace, (resolve(repo.url, credentials=login, refresh=True), commit))

"""A plugin cannot waive TLS by itself, and a recording holds no digest of a secret."""

import hashlib
import json
import ssl
import zlib
from dataclasses import replace

import pytest

from applications import serve
from engine.manifests import get, secret
from engine.observing import names
from previews import assert_exact, marker, record
from source_reads import Refusal, check, credentials, file
from testbed import plugin, rule
from testbed.certificates import Authority
from testbed.git import HttpGitServer
from testbed.scripted import Scripted, child, config_map

BOTH = [rule("", "configmaps", "secrets")]


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path)


@pytest.fixture
def server(authority, tmp_path):
    """A git server with a private CA."""
    pair, tls = authority.issue(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pair.certificate, pair.key)
    with HttpGitServer(tmp_path / "git", tls=tls) as server:
        yield server


def test_waiving_a_sources_tls_takes_a_grant_or_a_secret_that_says_so(
    testbed, api, group, namespace, authority, server
):
    ca = authority.certificate.read_text()
    plain, granted = server.repository("plain"), server.repository("granted")
    for repository in (plain, granted):
        repository.commit({"f": "one"})
    grants = {"read": BOTH, "sources": ["*"]}
    things = Scripted(testbed, group, permissions=grants).serve()
    silent = credentials(api, namespace, username="somebody")
    api.create(secret("says-so", namespace, insecure="true"))
    of_another = api.create(secret("other", namespace, insecure="true", url="https://a.test"))
    certificates = api.create(config_map("certificates", namespace, server=ca))
    refused = Refusal("denied", "spec.permissions.insecure", plain.url)
    check(
        things,
        namespace,
        (file(plain.url, insecure=True), refused),
        (file(plain.url, insecure=True, credentials=silent), refused),
        (file(plain.url, ca=ca), refused),
        (get(of_another, pointer="/kind"), "Secret"),
        (file(plain.url, insecure=True), refused),
        (file(plain.url, insecure=True, credentials={"secret": {"name": "says-so"}}), "one"),
        (get(certificates, pointer="/kind"), "ConfigMap"),
        (file(plain.url, ca=ca), "one"),
    )

    since = things.host.mark()
    grants["insecure"] = [granted.url]
    things.host.configure(things.reconciler)
    things.host.wait_ready(since=since)
    check(
        things,
        namespace,
        (file(granted.url, insecure=True), "one"),
        (file(granted.url, ca=ca), "one"),
        (file(plain.url, insecure=True), refused),
    )


def test_argo_cds_own_ways_to_trust_a_server_need_no_grant(
    testbed, api, namespace, authority, server
):
    with serve(testbed) as argo:
        by_secret, by_ca = (replace(argo, git=server).app(namespace) for _ in range(2))
        login = secret("lab", argo.control_plane, url=by_secret.repository.url, insecure="true")
        login["metadata"]["labels"] = {"argocd.argoproj.io/secret-type": "repository"}
        api.create(login)
        by_secret.create().wait(phase=None)
        by_ca.create().wait_condition("ComparisonError", "cannot trust the certificate")
        authorities = {"127.0.0.1": authority.certificate.read_text()}
        api.create(config_map("argocd-tls-certs-cm", argo.control_plane, **authorities))
        by_ca.wait(phase=None)


def test_waiving_a_clusters_tls_takes_a_secret_that_says_so(testbed, api, group, namespace):
    remote = testbed.remote
    remote.namespace(namespace)
    things = Scripted(testbed, group, permissions={"manage": BOTH, "read": BOTH, "clusters": ["*"]})
    things.serve()
    login = {"server": remote.server, "token": remote.operator.token}
    api.apply(secret("login", namespace, **login))
    place = {"server": remote.server, "secret": {"name": "login"}, "token": {"key": "token"}}

    renamed = {**place, "serverName": "a.test"}
    [answer] = things.read(namespace, get(config_map("far"), options={"cluster": renamed}))
    assert answer["error"] == Refusal("denied", "spec.permissions.insecure")
    far = child(config_map("far"), cluster={**place, "insecure": True})
    parent = things.create(namespace, objects=[far])
    message = api.wait_condition(parent, "False", "Forbidden")["message"]
    assert f"Secret {namespace}/login" in message and "spec.permissions.insecure" in message
    assert names(remote.api, namespace) == set()

    api.apply(secret("login", namespace, **login, config=json.dumps({"tls": {"insecure": True}})))
    api.wait_condition(parent)
    assert names(remote.api, namespace) == {"far"}


def test_a_digest_that_a_tool_made_of_a_secret_is_not_recorded(
    testbed, api, group, namespace, tmp_path
):
    (read, variables), (in_git, _) = marker(), marker()
    api.create(secret("login", namespace, password=read))
    tools = {each: {"source": str(plugin(each))} for each in ("gotemplate", "helm", "kustomize")}
    grants = {"manage": BOTH, "read": BOTH, "sources": ["*"]}
    things = Scripted(testbed, group, permissions=grants, tools=tools).serve()
    image = f"app@sha256:{hashlib.sha256(b'image').hexdigest()}"
    chart = f"""
kind: Secret
apiVersion: v1
metadata: {{name: a}}
stringData: {{password: "{{{{ .Values.password }}}}"}}
---
kind: ConfigMap
apiVersion: v1
metadata: {{name: a}}
data:
  image: {image}
  whole: "{{{{ .Values.password | sha256sum }}}}"
  short: "{{{{ .Values.password | sha1sum | trunc 16 }}}}"
"""
    generator = {"secretGenerator": [{"name": "made", "literals": [f"password={in_git}"]}]}
    with HttpGitServer(tmp_path / "git") as git:
        repository = git.repository("r")
        repository.commit(
            {
                "chart/Chart.yaml": "{apiVersion: v2, name: a, version: 1.0.0}",
                "chart/values.yaml": f"password: {in_git}",
                "chart/templates/all.yaml": chart,
                "base/kustomization.yaml": json.dumps(generator),
            }
        )
        source = {"kind": "git", "url": repository.url, "revision": ""}
        job = {"template": "sum {{ .word | adler32sum }}", "parameters": [{"word": "$KEY"}]}
        runs = [
            {"name": "gotemplate", "arguments": {"jobs": [job]}},
            {
                "name": "helm",
                "source": source,
                "arguments": {"path": "/src/chart", "releaseName": "a"},
            },
            {"name": "kustomize", "source": source, "arguments": {"path": "/src/base"}},
        ]
        parent = things.converge(
            namespace,
            reads=[
                *({"tool": run} for run in runs[1:]),
                get(secret("login", namespace)),
                {"tool": runs[0]},
            ],
            mustRead=True,
            quietReads=True,
            variables=variables,
            objects=[config_map("rendered", helm="$READ0", kustomize="$READ1", text="$READ3")],
        )
        things.host.stop()
        record(testbed, parent, things.reconciler, tmp_path / "a.recording.yaml")

    live = json.dumps(api.refresh(config_map("rendered", namespace)))
    text = (tmp_path / "a.recording.yaml").read_text()
    for digest in [
        str(zlib.adler32(read.encode())),
        hashlib.sha256(in_git.encode()).hexdigest(),
        hashlib.sha1(in_git.encode()).hexdigest()[:16],
        live.split("made-")[1][:10],
    ]:
        assert digest in live
        assert digest not in text
    assert image in text
    assert_exact(testbed, tmp_path / "a.recording.yaml", plugin("scripted"))

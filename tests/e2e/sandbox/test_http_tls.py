"""An `httpTls` grant gives requests a CA and a client certificate, which the plugin never sees."""

import base64
import json
import ssl
from contextlib import closing
from http import HTTPStatus
from urllib.parse import quote, unquote

from engine.manifests import fetch
from engine.observing import wait_value
from testbed import condition, dig, manifest, plugin, unique
from testbed.certificates import Authority
from testbed.installation import Installation
from testbed.scripted import Scripted
from testbed.serving import Handler, Server


class WhoAreYou(Handler):
    """Answers with the name in the client's certificate, or redirects."""

    def do_GET(self):
        if self.path.startswith("/to/"):
            self.send_response(HTTPStatus.FOUND)
            self.send_header("Location", unquote(self.path.removeprefix("/to/")))
            self.send_header("Content-Length", "0")
            self.end_headers()
            return
        certificate = self.connection.getpeercert()
        name = certificate["subject"][0][0][1] if certificate else "nobody"
        self.answer(HTTPStatus.OK, name.encode())


def asking_for_certificates(authority):
    server = Server(WhoAreYou, tls=authority.issue())
    server.socket.context.load_verify_locations(authority.certificate)
    server.socket.context.verify_mode = ssl.CERT_OPTIONAL
    return closing(server)


def secret(name, namespace, ca=None, certificate=None, key=None):
    files = {"ca.crt": ca, "tls.crt": certificate, "tls.key": key}
    # As an editor on Windows would save them.
    texts = {k: "\ufeff" + v.read_text().replace("\n", "\r\n") for k, v in files.items() if v}
    data = {k: base64.b64encode(text.encode()).decode() for k, text in texts.items()}
    return manifest("v1", "Secret", name, namespace, data=data)


def test_requests_take_their_certificates_from_a_secret(
    testbed, cluster, api, namespace, group, name, tmp_path
):
    authority = Authority(tmp_path)
    ca, first, second = authority.certificate, authority.issue("first"), authority.issue("second")
    with asking_for_certificates(authority) as ours, asking_for_certificates(authority) as other:
        grants = [
            {"url": ours.url, "secret": {"namespace": namespace, "name": "client"}},
            {"url": other.url, "secret": {"namespace": namespace, "name": "ca"}},
        ]
        source = testbed.registry.push(plugin("scripted"))
        things = Scripted(testbed, group, name=name, source=source, permissions={"httpTls": grants})
        installation = Installation(testbed, cluster, unique("wasmop"))
        installation.apply()
        installation.add(things.reconciler)
        things.host = installation.host()
        things.host.wait_ready(name)
        api.apply(secret("ca", namespace, ca))
        urls = [ours.url, f"{ours.url}/to/{quote(other.url, safe='')}"]
        parent = things.create(namespace, reads=[fetch(url) for url in urls], mustRead=True)

        def wait_failure(text):
            api.wait(parent, lambda live: text in condition(live).get("message", ""))

        wait_failure(f"Secret {namespace}/client, which spec.permissions.httpTls names, does not")
        for complaint, files in [
            ("has neither ca.crt nor", []),
            ("no PEM certificate in ca.crt", [first.key]),
            ("no tls.key", [ca, first.certificate]),
            ("no unencrypted PEM key", [ca, first.certificate, first.certificate]),
            ("not that of tls.crt", [ca, first.certificate, second.key]),
            ("invalid peer certificate", [Authority(tmp_path).certificate]),
        ]:
            api.apply(secret("client", namespace, *files))
            wait_failure(complaint)

        for expected, pair in [("first", first), ("second", second)]:
            api.apply(secret("client", namespace, ca, pair.certificate, pair.key))
            wait_value(api, parent, "status", "reads", 0, "ok", "body", equals=expected)
        assert dig(api.refresh(parent), "status", "reads", 1, "ok", "body") == "nobody"

        read = {"apiVersion": "v1", "kind": "Secret", "name": "client"}
        [answer] = things.read(namespace, {"get": read})
        assert "may not read Secret client" in answer["error"]["message"]
        assert second.key.read_text().splitlines()[1] not in things.host.output()


def test_a_url_with_no_tls_is_refused_in_the_grant(testbed, group):
    grant = {"url": "*", "secret": {"namespace": "a", "name": "b"}}
    things = Scripted(testbed, group, permissions={"httpTls": [grant]})
    config = json.dumps(things.reconciler)
    run = testbed.wasmop(
        "install", "--only-reconcilers", "--config", "-", stdin=config, check=False
    )
    assert "httpTls[0].url: `*` must start with https://" in run.stderr

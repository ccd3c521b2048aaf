"""CNCF Distribution with TLS and logins, and a front that makes a registry misbehave."""

import base64
import json
import re
import secrets
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from http.client import HTTPConnection
from pathlib import Path
from typing import Literal, Self
from urllib.parse import parse_qs, urlsplit

import bcrypt
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, utils

from testbed.certificates import Authority, KeyPair
from testbed.objects import Json, manifest, unique
from testbed.serving import Handler, Server
from testbed.workspace import Argument, Workspace

USER = "publisher"
SERVICE = "testbed"


class Distribution:
    """A registry whose content outlasts `stop` and `start`. Use it in a `with` block.

    With `auth`, it has TLS from a private CA and one user. Under "token", anybody may pull from
    the repositories in `public/`.
    """

    def __init__(self, workspace: Workspace, auth: Literal["basic", "token"] | None = None) -> None:
        self._workspace = workspace
        self._directory = workspace.directory("distribution")
        self._port = workspace.port()
        self._closing = ExitStack()
        self.address = f"127.0.0.1:{self._port}"
        self.refresh_token = secrets.token_hex(8)
        self.flags: list[Argument] = []
        self.rotate_password()
        config: Json = {
            "version": "0.1",
            "storage": {"filesystem": {"rootdirectory": str(self._directory / "content")}},
            "http": {"addr": self.address, "secret": "testbed", "relativeurls": True},
        }
        if auth:
            authority = Authority(self._directory)
            self.ca, self._keys = authority.certificate, authority.issue()
            self.flags = ["--registry-ca", self.ca]
            certificate, key = str(self._keys.certificate), str(self._keys.key)
            config["http"]["tls"] = {"certificate": certificate, "key": key}
            config["auth"] = self._basic_auth() if auth == "basic" else self._token_auth()
        (self._directory / "config.yaml").write_text(json.dumps(config))
        self.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._closing.close()

    def start(self) -> None:
        self.process = self._workspace.spawn("distribution", self._directory / "config.yaml")
        self.process.wait_for_port(self._port)

    def stop(self) -> None:
        self.process.kill()

    def rotate_password(self) -> None:
        self.password = secrets.token_hex(8)
        hashed = bcrypt.hashpw(self.password.encode(), bcrypt.gensalt(4)).decode()
        draft = self._directory / "htpasswd.draft"
        draft.write_text(f"{USER}:{hashed}\n")
        draft.replace(self._directory / "htpasswd")

    def login(self) -> Json:
        """A Docker config with the present password."""
        return {"auths": {self.address: {"auth": _base64(f"{USER}:{self.password}".encode())}}}

    def docker_env(self, config: Json | None = None) -> dict[str, Argument]:
        """The environment of a user who has this Docker config, or else has logged in."""
        directory = self._workspace.directory("docker")
        (directory / "config.json").write_text(json.dumps(config or self.login()))
        return {"DOCKER_CONFIG": directory}

    def pull_secret(self, name: str, namespace: str) -> Json:
        data = {".dockerconfigjson": _base64(json.dumps(self.login()).encode())}
        kind = "kubernetes.io/dockerconfigjson"
        return manifest("v1", "Secret", name, namespace, type=kind, data=data)

    def push(self, file: Path, name: str | None = None) -> tuple[str, str]:
        """Publish as `repository:tag`, or under a new name. Returns the reference and digest."""
        reference = f"{self.address}/{name or f'{unique("plugins")}/{file.stem}:1.0.0'}"
        command: list[Argument] = ["wasmop", "push", *self.flags, file, reference]
        pushed = self._workspace.run(*command, env=self.docker_env())
        return reference, pushed.stdout.strip().rpartition("@")[2]

    def token(self, scopes: list[str], known: bool = True) -> str:
        """A JWT for what the user, or else a stranger, may have of `repository:NAME:ACTIONS`."""
        access = []
        for scope in " ".join(scopes).split():
            kind, name, actions = scope.split(":")
            if known or name.startswith("public/"):
                granted = actions.split(",") if known else ["pull"]
                access.append({"type": kind, "name": name, "actions": granted})
        claims = {"iss": SERVICE, "aud": SERVICE, "sub": USER if known else "", "access": access}
        return _jwt({**claims, "exp": int(time.time()) + 3600}, self._keys)

    def _basic_auth(self) -> Json:
        return {"htpasswd": {"realm": SERVICE, "path": str(self._directory / "htpasswd")}}

    def _token_auth(self) -> Json:
        registry = self

        class Tokens(Handler):
            def do_GET(self) -> None:
                given = self.headers.get("Authorization")
                right = f"Basic {registry.login()['auths'][registry.address]['auth']}"
                scopes = parse_qs(urlsplit(self.path).query).get("scope", [])
                self.grant(given in (None, right), "token", registry.token(scopes, bool(given)))

            def do_POST(self) -> None:
                form = parse_qs(self.body().decode())
                right = form.get("refresh_token") == [registry.refresh_token]
                self.grant(right, "access_token", registry.token(form.get("scope", [])))

            def grant(self, allowed: bool, key: str, token: str) -> None:
                body = json.dumps({key: token} if allowed else {}).encode()
                self.answer(200 if allowed else 401, body, "application/json")

        server = self._closing.enter_context(closing(Server(Tokens, self._keys)))
        names = {"issuer": SERVICE, "service": SERVICE}
        return {"token": {"realm": f"{server.url}/token", "rootcertbundle": str(self.ca), **names}}


@dataclass
class Answer:
    status: int
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes = b""


class Front:
    """Passes requests on to a plain HTTP registry. Use it in a `with` block.

    `intercept(method, path)` may answer in the registry's place.
    """

    def __init__(self, upstream: str) -> None:
        self._upstream = upstream
        self._log: list[tuple[str, int]] = []
        self.intercept: Callable[[str, str], Answer | None] = lambda method, path: None
        front = self

        class Relay(Handler):
            def relay(self) -> None:
                method, path, body = self.command, self.path, self.body()
                answer = front.intercept(method, path)
                answer = answer or front.forward(method, path, dict(self.headers), body)
                front._log.append((f"{method} {path}", answer.status))
                self.send_response_only(answer.status)
                for name, value in {"Content-Length": len(answer.body), **answer.headers}.items():
                    if name != "Transfer-Encoding":
                        self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(answer.body)

            do_GET = do_HEAD = do_POST = do_PUT = relay

        self._server = Server(Relay)
        self.address = f"127.0.0.1:{self._server.server_port}"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._server.close()

    def reference(self, upstream_reference: str) -> str:
        """The same artifact, reached through the front."""
        return upstream_reference.replace(self._upstream, self.address)

    def statuses(self, pattern: str = "") -> list[int]:
        """What was answered to the requests whose `METHOD PATH` matches."""
        return [status for request, status in self._log if re.search(pattern, request)]

    def forward(self, method: str, path: str, headers: dict[str, str], body: bytes = b"") -> Answer:
        with closing(HTTPConnection(self._upstream)) as connection:
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            return Answer(response.status, dict(response.getheaders()), response.read())


def next_version(component: Path, directory: Path, label: str = "2") -> Path:
    """A copy that behaves the same but has another digest, through a short custom section."""
    section = bytes([len(label)]) + label.encode()
    copy = directory / f"{component.stem}-{label}.wasm"
    copy.write_bytes(component.read_bytes() + bytes([0, len(section)]) + section)
    return copy


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _jwt(claims: Json, keys: KeyPair) -> str:
    def encode(data: bytes) -> bytes:
        return base64.urlsafe_b64encode(data).rstrip(b"=")

    certificate = x509.load_pem_x509_certificate(keys.certificate.read_bytes())
    chain = [_base64(certificate.public_bytes(serialization.Encoding.DER))]
    header = {"typ": "JWT", "alg": "ES256", "x5c": chain}
    signed = b".".join(encode(json.dumps(part).encode()) for part in (header, claims))
    key = serialization.load_pem_private_key(keys.key.read_bytes(), None)
    assert isinstance(key, ec.EllipticCurvePrivateKey)
    r, s = utils.decode_dss_signature(key.sign(signed, ec.ECDSA(hashes.SHA256())))
    return (signed + b"." + encode(r.to_bytes(32) + s.to_bytes(32))).decode()

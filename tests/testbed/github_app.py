"""A GitHub Enterprise server as a GitHub App meets it: the token API, and git under its tokens."""

import base64
import json
import re
import secrets
import time
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import parse_qs

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from testbed.git import HttpGitServer
from testbed.web import Request, Response

APP_ID = "4242"
INSTALLATION = "7007007"
OWNER = "Example"
_KEY = rsa.generate_private_key(65537, 2048)


def private_key(pkcs8: bool = False) -> str:
    forms = serialization.PrivateFormat
    form = forms.PKCS8 if pkcs8 else forms.TraditionalOpenSSL
    pem = _KEY.private_bytes(serialization.Encoding.PEM, form, serialization.NoEncryption())
    return pem.decode()


class GitHubAppServer(HttpGitServer):
    """`OWNER`'s installation is on the second page. `api_url`/echo quotes a request's headers."""

    def __init__(self, directory: Path) -> None:
        super().__init__(directory)
        self.api_url = f"{self.url}/api/v3"
        self.lifetime = 3600.0
        # Each token that was issued, and when it ends. Set that to 0 to revoke one.
        self.tokens: dict[str, float] = {}
        self.refused = 0

    def respond(self, request: Request) -> Response:
        scheme, _, login = request.headers.get("Authorization", "").partition(" ")
        if request.path.startswith("/api/v3/app/"):
            if scheme != "Bearer" or not _is_the_apps(login):
                return _json(401, {"message": "A JSON web token could not be decoded"})
            return self._as_app(request)
        is_api = request.path.startswith("/api/")
        if not is_api:
            pair = base64.b64decode(login).decode() if scheme == "Basic" else ""
            login = pair.removeprefix("x-access-token:")
        if self.tokens.get(login, 0) < time.time():
            self.refused += 1
            return _json(401, {"message": "Bad credentials"})
        return _json(200, dict(request.headers)) if is_api else super().respond(request)

    def _as_app(self, request: Request) -> Response:
        path, _, query = request.path.removeprefix("/api/v3/app/").partition("?")
        if (request.method, path) == ("GET", "installations"):
            if parse_qs(query).get("page") == ["2"]:
                return _json(200, [{"id": int(INSTALLATION), "account": {"login": OWNER}}])
            link = f'<{self.api_url}/app/installations?per_page=100&page=2>; rel="next"'
            return _json(200, [{"id": 1, "account": {"login": "other"}}], Link=link)
        if (request.method, path) != ("POST", f"installations/{INSTALLATION}/access_tokens"):
            return _json(404, {"message": "Not Found"})
        if "Content-Length" not in request.headers:
            return Response(411)
        token, end = f"ghs_{secrets.token_hex(18)}", int(time.time() + self.lifetime)
        self.tokens[token] = end
        expires_at = datetime.fromtimestamp(end, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        return _json(201, {"token": token, "expires_at": expires_at})


def _is_the_apps(jwt: str) -> bool:
    if not re.fullmatch(r"[\w-]+\.[\w-]+\.[\w-]+", jwt):
        return False
    head, body, signature = (base64.urlsafe_b64decode(part + "==") for part in jwt.split("."))
    signed = jwt.rpartition(".")[0].encode()
    try:
        _KEY.public_key().verify(signature, signed, padding.PKCS1v15(), hashes.SHA256())
    except InvalidSignature:
        return False
    claims, now = json.loads(body), time.time()
    is_current: bool = claims["iat"] <= now < claims["exp"] <= now + 600
    return is_current and json.loads(head)["alg"] == "RS256" and str(claims["iss"]) == APP_ID


def _json(status: int, body: object, **headers: str) -> Response:
    return Response(status, json.dumps(body).encode(), headers)

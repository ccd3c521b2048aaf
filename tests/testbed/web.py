"""A loopback HTTP(S) server that checks credentials, records requests and can be restarted."""

import base64
import socket
import ssl
import threading
from dataclasses import dataclass, field
from email.message import Message
from http.server import ThreadingHTTPServer
from typing import Self

from testbed.serving import Handler


@dataclass
class Request:
    method: str
    path: str
    headers: Message
    body: bytes


@dataclass
class Response:
    status: int = 200
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)


class WebServer:
    """Subclasses supply `respond`. With no `users` and no `token`, anybody may read."""

    def __init__(
        self,
        *,
        users: dict[str, str] | None = None,
        token: str | None = None,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        self.users = users or {}
        self.token = token
        self.requests: list[Request] = []
        # Path prefix -> the URL that replaces it in a redirect.
        self.redirects: dict[str, str] = {}
        # Bound but not listening, this keeps the port from others during an outage.
        self._reservation = socket.socket()
        self._reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._reservation.bind(("127.0.0.1", 0))
        self.port: int = self._reservation.getsockname()[1]
        self._tls = tls
        self._server: ThreadingHTTPServer | None = None

    @property
    def url(self) -> str:
        return f"{'https' if self._tls else 'http'}://127.0.0.1:{self.port}"

    def respond(self, request: Request) -> Response:
        raise NotImplementedError

    def start(self) -> None:
        """Listens, after a `stop` on the same port as before."""
        answer = self._answer

        class Answering(Handler):
            # One request a connection, so that none outlives `stop`.
            protocol_version = "HTTP/1.0"

            def serve(self) -> None:
                response = answer(Request(self.command, self.path, self.headers, self.body()))
                self.send_response(response.status)
                for name, value in response.headers.items():
                    self.send_header(name, value)
                if "Content-Length" not in response.headers:
                    self.send_header("Content-Length", str(len(response.body)))
                self.end_headers()
                self.wfile.write(response.body)

            do_GET = do_POST = serve

        server = ThreadingHTTPServer(("127.0.0.1", self.port), Answering)
        server.socket.listen(128)
        if self._tls:
            server.socket = self._tls.wrap_socket(
                server.socket, server_side=True, do_handshake_on_connect=False
            )
        self._server = server
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()

    def stop(self) -> None:
        """Refuses connections until `start`."""
        if self._server:
            self._server.shutdown()
            self._server.server_close()
            self._server = None

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._reservation.close()

    def _answer(self, request: Request) -> Response:
        self.requests.append(request)
        accepted = [
            "Basic " + base64.b64encode(f"{name}:{password}".encode()).decode()
            for name, password in self.users.items()
        ]
        if self.token:
            accepted.append(f"Bearer {self.token}")
        if accepted and request.headers.get("Authorization") not in accepted:
            return Response(401, headers={"WWW-Authenticate": 'Basic realm="testbed"'})
        for prefix, target in self.redirects.items():
            if request.path.startswith(prefix):
                return Response(302, headers={"Location": target + request.path[len(prefix) :]})
        return self.respond(request)

"""A faulty network in front of an API server."""

import json
import queue
import socket
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from http import HTTPStatus
from http.client import HTTPException, HTTPResponse
from urllib.parse import parse_qs, urlsplit

from testbed.access import Access
from testbed.api import closed_by_peer
from testbed.certificates import KeyPair
from testbed.serving import Handler, Server

TICK = 0.05
GONE = {
    "type": "ERROR",
    "object": {
        "apiVersion": "v1",
        "kind": "Status",
        "metadata": {},
        "status": "Failure",
        "reason": "Expired",
        "message": "too old resource version",
        "code": 410,
    },
}


@dataclass(eq=False)
class _Watch:
    resource: str
    stalled: bool = False
    expired: bool = False
    # Each line with its time of arrival. An empty line is the end.
    lines: queue.SimpleQueue[tuple[float, bytes]] = field(default_factory=queue.SimpleQueue)

    def fill(self, response: HTTPResponse) -> None:
        with suppress(OSError, HTTPException):
            for line in response:
                self.lines.put((time.monotonic(), line))
        self.lines.put((time.monotonic(), b""))


class Proxy:
    """Use `access` in place of the cluster's. A `resource` is a plural; none means all."""

    def __init__(self, upstream: Access, tls: KeyPair) -> None:
        self._upstream = upstream.api
        self._watches: set[_Watch] = set()
        self._delays: dict[str, float] = {}
        self._expired_tokens: set[str] = set()
        self._black_hole = False
        self._closed = False
        proxy = self

        class Forward(Handler):
            def do_GET(self) -> None:
                proxy._forward(self)

            do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

        self._server = Server(Forward, tls)
        self.access = replace(upstream, server=self._server.url)

    def watches(self, resource: str = "") -> int:
        """How many watches are open and not stalled."""
        return len([watch for watch in self._matching(resource) if not watch.stalled])

    def delay_watches(self, seconds: float, resource: str = "") -> None:
        """Deliver events late. `math.inf` holds them until `restore`."""
        self._delays[resource] = seconds

    def stall_watches(self, resource: str = "") -> None:
        """Silence the open watches for good, without closing them. New ones work."""
        for watch in self._at_least_one(resource):
            watch.stalled = True

    def expire_watches(self, resource: str = "") -> None:
        """End the open watches with 410 Gone, dropping the events not yet delivered."""
        for watch in self._at_least_one(resource):
            watch.expired = True

    def expire_token(self, token: str) -> None:
        """Answer 401 to it from now on. As with an API server, its open watches go on."""
        self._expired_tokens.add(f"Bearer {token}")

    def black_hole(self) -> None:
        """Accept requests but pass on and answer none, until `restore` drops them."""
        self._black_hole = True

    def restore(self) -> None:
        """End the delays and the black hole."""
        self._delays = {}
        self._black_hole = False

    def close(self) -> None:
        self._closed = True
        self._server.close()

    def _matching(self, resource: str) -> list[_Watch]:
        return [watch for watch in self._watches.copy() if resource in ("", watch.resource)]

    def _at_least_one(self, resource: str) -> list[_Watch]:
        watches = self._matching(resource)
        assert watches, f"no watch on {resource or 'anything'} is open"
        return watches

    def _connected(self, client: Handler) -> bool:
        return not self._closed and not closed_by_peer(client.connection)

    def _forward(self, client: Handler) -> None:
        body = client.body()
        if self._black_hole or self._closed:
            while self._black_hole and self._connected(client):
                time.sleep(TICK)
            client.close_connection = True
            return
        if client.headers.get("Authorization") in self._expired_tokens:
            client.answer(HTTPStatus.UNAUTHORIZED, b"Unauthorized")
            return
        url = urlsplit(client.path)
        headers = {k: v for k, v in client.headers.items() if k.lower() != "accept-encoding"}
        upstream = self._upstream.connect(timeout=None)
        upstream.request(client.command, client.path, body, headers)
        stream = upstream.sock
        response = upstream.getresponse()
        if "watch" in parse_qs(url.query) and response.status == HTTPStatus.OK:
            self._relay(client, _Watch(url.path.rpartition("/")[2]), response, stream)
        else:
            client.answer(
                response.status, response.read(), response.headers.get("Content-Type", "")
            )
        upstream.close()

    def _relay(
        self, client: Handler, watch: _Watch, response: HTTPResponse, stream: socket.socket
    ) -> None:
        reader = threading.Thread(target=watch.fill, args=(response,), daemon=True)
        reader.start()
        self._watches.add(watch)
        try:
            client.send_response(HTTPStatus.OK)
            client.send_header("Content-Type", "application/json")
            client.send_header("Transfer-Encoding", "chunked")
            client.end_headers()
            while line := self._next_line(client, watch):
                _write_chunk(client, line)
            if watch.expired:
                _write_chunk(client, json.dumps(GONE).encode() + b"\n")
            _write_chunk(client, b"")
        finally:
            self._watches.discard(watch)
            with suppress(OSError):
                # Not SSLSocket.shutdown, which takes the TLS state from under the reader.
                socket.socket.shutdown(stream, socket.SHUT_RDWR)
            reader.join()

    def _next_line(self, client: Handler, watch: _Watch) -> bytes:
        """The next event once it is due, or nothing at the watch's end."""
        pending = None
        while not watch.expired and self._connected(client):
            if pending is None:
                with suppress(queue.Empty):
                    pending = watch.lines.get(timeout=TICK)
                continue
            arrived, line = pending
            delay = max(self._delays.get(key, 0) for key in ("", watch.resource))
            if time.monotonic() >= arrived + delay and not watch.stalled and not self._black_hole:
                return line
            time.sleep(TICK)
        return b""


def _write_chunk(client: Handler, data: bytes) -> None:
    client.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))

"""A loopback service for plugins to call. A held request also pauses a call at a known point."""

import threading
import time
from contextlib import suppress
from http import HTTPStatus
from urllib.parse import unquote

from testbed import eventually
from testbed.serving import Handler, Server


class Service:
    """The first segment of a path chooses the behaviour; see `_answer`."""

    def __init__(self):
        self.requests = []
        self.records = {}
        self.broken = False
        self.missing = False
        self.held = 0
        self.most_held = 0
        self._lock = threading.Lock()
        self._released = threading.Event()
        service = self

        class Route(Handler):
            def do_GET(self):
                with suppress(OSError):
                    service._answer(self)

            do_HEAD = do_PUT = do_POST = do_DELETE = do_CONNECT = do_GET

        self._server = Server(Route)
        self.url = self._server.url
        self.port = self._server.server_port

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.release()
        self._server.close()

    @property
    def paths(self):
        return [path for _, path, _ in self.requests]

    def wait_held(self, count=1):
        eventually(lambda: self.held >= count, f"{count} held requests")

    def hold(self):
        self._released.clear()

    def release(self):
        self._released.set()

    def _answer(self, client):
        body = client.body()
        self.requests.append((client.command, client.path, client.headers))
        match client.path.split("/", 2):
            case _ if self.broken:
                client.answer(HTTPStatus.SERVICE_UNAVAILABLE, b"")
            case _ if self.missing:
                client.answer(HTTPStatus.NOT_FOUND, b"")
            case ["", "records", name]:
                self._record(client, name, body)
            # "v2" makes it a registry that hangs.
            case ["", "held" | "v2", _]:
                self._wait()
                client.answer(HTTPStatus.OK, b"released")
            case ["", "redirect", target]:
                client.send_response(HTTPStatus.FOUND)
                client.send_header("Location", unquote(target) or client.path)
                client.send_header("Content-Length", "0")
                client.end_headers()
            case ["", "bytes", count]:
                client.answer(HTTPStatus.OK, b"x" * int(count))
            case ["", "endless", pace]:
                self._stream(client, slowly=pace == "slowly")
            case _:
                client.answer(HTTPStatus.OK, b"echo " + body)

    def _record(self, client, name, body):
        if client.command == "PUT":
            self.records[name] = body.decode()
        record = self.records.pop if client.command == "DELETE" else self.records.get
        found = record(name, None)
        client.answer(HTTPStatus.OK if found else HTTPStatus.NOT_FOUND, (found or "").encode())

    def _wait(self):
        with self._lock:
            self.held += 1
            self.most_held = max(self.most_held, self.held)
        self._released.wait()
        # A steady pace, so that a queue of calls takes long enough to have an order.
        time.sleep(0.01)
        with self._lock:
            self.held -= 1

    def _stream(self, client, slowly):
        client.send_response(HTTPStatus.OK)
        client.send_header("Connection", "close")
        client.end_headers()
        while not self._released.wait(0.1 if slowly else 0):
            client.wfile.write(b"x" if slowly else b"x" * 65536)

"""A proxy that asks for a login, and speaks HTTP and SOCKS5 on one port."""

import base64
import contextlib
import select
import socket
import socketserver
import ssl
import threading
from typing import Self
from urllib.parse import quote, urlsplit

USER = "proxy-user"
PASSWORD = "Pr0xy/pass@word"


class ForwardProxy(socketserver.ThreadingTCPServer):
    """It connects only to 127.0.0.1, and notes each port in `ports`."""

    daemon_threads = True

    def __init__(self, tls: ssl.SSLContext | None = None) -> None:
        super().__init__(("127.0.0.1", 0), _Client)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.ports: list[int] = []

    def url(self, scheme: str = "http", password: str = PASSWORD) -> str:
        return f"{scheme}://{USER}:{quote(password, safe='')}@{self.address}"

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


class _Client(socketserver.StreamRequestHandler):
    server: ForwardProxy
    rbufsize = 0

    def handle(self) -> None:
        with contextlib.suppress(OSError):
            first = self.rfile.read(1)
            if first == b"\x05":
                self._socks()
            elif first:
                self._http(first + self.rfile.readline())

    def _counted(self) -> bytes:
        return self.rfile.read(self.rfile.read(1)[0])

    def _socks(self) -> None:
        self._counted()
        self.wfile.write(b"\x05\x02")
        self.rfile.read(1)
        if (self._counted().decode(), self._counted().decode()) != (USER, PASSWORD):
            self.wfile.write(b"\x01\x01")
            return
        self.wfile.write(b"\x01\x00")
        is_name = self.rfile.read(4)[3] == 3
        host = self._counted().decode() if is_name else socket.inet_ntoa(self.rfile.read(4))
        port = int.from_bytes(self.rfile.read(2))
        self._relay(host, port, to_client=b"\x05\x00\x00\x01" + bytes(6))

    def _http(self, line: bytes) -> None:
        method, target, version = line.decode().split()
        headers = list(iter(lambda: self.rfile.readline().strip(), b""))
        logins = [each for each in headers if each.lower().startswith(b"proxy-authorization:")]
        expected = base64.b64encode(f"{USER}:{PASSWORD}".encode())
        if not any(each.endswith(b"Basic " + expected) for each in logins):
            self.wfile.write(b"HTTP/1.1 407 Login Required\r\nContent-Length: 0\r\n\r\n")
            return
        url = urlsplit(f"//{target}" if method == "CONNECT" else target)
        host, port = url.hostname or "", url.port or 80
        if method == "CONNECT":
            self._relay(host, port, to_client=b"HTTP/1.1 200 OK\r\n\r\n")
            return
        start = f"{method} {target.removeprefix(f'http://{url.netloc}')} {version}".encode()
        kept = [each for each in headers if each not in logins]
        self._relay(host, port, to_server=b"\r\n".join([start, *kept, b"", b""]))

    def _relay(self, host: str, port: int, to_client: bytes = b"", to_server: bytes = b"") -> None:
        if host != "127.0.0.1":
            return
        self.server.ports.append(port)
        with socket.create_connection((host, port)) as server:
            self.connection.sendall(to_client)
            server.sendall(to_server)
            other = {server: self.connection, self.connection: server}
            while True:
                # `select` does not see what TLS has decrypted already.
                held = isinstance(self.connection, ssl.SSLSocket) and self.connection.pending()
                for ready in [self.connection] if held else select.select(list(other), [], [])[0]:
                    if not (data := ready.recv(1 << 16)):
                        return
                    other[ready].sendall(data)

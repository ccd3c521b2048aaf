"""An HTTP chart repository: an index.yaml and the archives that it names."""

import gzip
import hashlib
import io
import ssl
import tarfile
from collections.abc import Mapping

import yaml

from testbed.git import Link
from testbed.web import Request, Response, WebServer

type Files = Mapping[str, str | bytes | Link]


def archive(files: Files, *, compress: bool = True) -> bytes:
    """A tar archive with exactly these member names."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for path, content in files.items():
            member = tarfile.TarInfo(path)
            if isinstance(content, Link):
                member.type, member.linkname = tarfile.SYMTYPE, content.target
                tar.addfile(member)
            else:
                data = content.encode() if isinstance(content, str) else content
                member.size = len(data)
                tar.addfile(member, io.BytesIO(data))
    return gzip.compress(packed.getvalue(), 1, mtime=0) if compress else packed.getvalue()


def package(name: str, version: str, files: Files | None = None) -> bytes:
    """A chart laid out as `helm package` does it. Chart.yaml is made up unless `files` has one."""
    chart = yaml.safe_dump({"apiVersion": "v2", "name": name, "version": version})
    members = {"Chart.yaml": chart, **(files or {})}
    return archive({f"{name}/{path}": content for path, content in members.items()})


class ChartRepository(WebServer):
    """Serves `files` by path, and an index of `entries` unless `files` has one."""

    def __init__(
        self,
        *,
        users: dict[str, str] | None = None,
        token: str | None = None,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        super().__init__(users=users, token=token, tls=tls)
        self.entries: dict[str, list[dict[str, object]]] = {}
        self.files: dict[str, bytes] = {}

    def add(
        self, name: str, version: str, files: Files | None = None, *, url: str | None = None
    ) -> bytes:
        """Publishes a chart and returns its archive. `url` makes the index point elsewhere."""
        data = package(name, version, files)
        path = f"charts/{name}-{version}.tgz"
        self.files[f"/{path}"] = data
        entry: dict[str, object] = {
            "apiVersion": "v2",
            "name": name,
            "version": version,
            "digest": hashlib.sha256(data).hexdigest(),
            "urls": [url or path],
        }
        others = [old for old in self.entries.get(name, []) if old["version"] != version]
        self.entries[name] = [entry, *others]
        return data

    def respond(self, request: Request) -> Response:
        body = self.files.get(request.path)
        if body is None and request.path == "/index.yaml":
            body = yaml.safe_dump({"apiVersion": "v1", "entries": self.entries}).encode()
        if body is None:
            return Response(404)
        tag = f'"{hashlib.sha256(body).hexdigest()}"'
        if request.headers.get("If-None-Match") == tag:
            return Response(304)
        return Response(200, body, {"ETag": tag})

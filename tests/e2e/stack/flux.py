"""As much of Flux as a Stack sees."""

import hashlib
import io
import tarfile
from pathlib import PurePath

from testbed import Json, manifest
from testbed.web import Response, WebServer

FLUX = "source.toolkit.fluxcd.io"


class SourceController(WebServer):
    """Serves one artifact, and describes it as Flux does."""

    def publish(self, revision: str, files: dict[str, str | PurePath]) -> Json:
        """A path as a file's content makes it a symbolic link."""
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w:gz") as archive:
            for path, content in files.items():
                entry = tarfile.TarInfo(path)
                if isinstance(content, PurePath):
                    entry.type, entry.linkname = tarfile.SYMTYPE, str(content)
                else:
                    entry.size = len(content.encode())
                archive.addfile(entry, io.BytesIO(str(content).encode()))
        self.archive = packed.getvalue()
        digest = f"sha256:{hashlib.sha256(self.archive).hexdigest()}"
        return {"url": f"{self.url}/infra.tar.gz", "revision": revision, "digest": digest}

    def respond(self, request):
        return Response(body=self.archive)


def flux_crd() -> Json:
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    names = {"kind": "GitRepository", "plural": "gitrepositories"}
    spec = {"group": FLUX, "scope": "Namespaced", "names": names, "versions": [version]}
    kind = "apiextensions.k8s.io/v1", "CustomResourceDefinition"
    return manifest(*kind, f"gitrepositories.{FLUX}", spec=spec)

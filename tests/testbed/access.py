"""One user's way to one API server."""

import base64
import json
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from testbed.api import Api
from testbed.objects import unique


@dataclass(frozen=True)
class Access:
    server: str
    ca: Path
    user: str
    token: str
    namespace: str = "default"

    def within(self, namespace: str) -> "Access":
        """The same user, whose kubeconfig makes this the namespace of a host."""
        return replace(self, namespace=namespace)

    @cached_property
    def api(self) -> Api:
        return Api(self.server, self.ca, self.token)

    @cached_property
    def kubeconfig(self) -> Path:
        """A file that refers to no other, so its text also works in a Secret."""
        ca = base64.b64encode(self.ca.read_bytes()).decode()
        cluster = {"server": self.server, "certificate-authority-data": ca}
        context = {"cluster": "testbed", "user": self.user, "namespace": self.namespace}
        content = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "testbed", "cluster": cluster}],
            "users": [{"name": self.user, "user": {"token": self.token}}],
            "contexts": [{"name": "testbed", "context": context}],
            "current-context": "testbed",
        }
        path = self.ca.with_name(unique("kubeconfig"))
        path.write_text(json.dumps(content))
        return path

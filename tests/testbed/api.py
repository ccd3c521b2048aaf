"""A small JSON client for the Kubernetes API, with one kept-alive connection a thread."""

import json
import select
import socket
import ssl
import threading
from collections.abc import Callable, Sequence
from http import HTTPStatus
from http.client import HTTPSConnection
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

from testbed.objects import Json, condition, dig
from testbed.waiting import TIMEOUT, eventually

type Objects = list[Json]


class ApiError(Exception):
    def __init__(self, code: int, message: str) -> None:
        super().__init__(f"{code}: {message}")
        self.code = code


class NotFoundError(ApiError, LookupError):
    """A LookupError, so that `eventually` waits for the object or its kind."""


class _Connection(HTTPSConnection):
    def __del__(self) -> None:
        self.close()


class Api:
    def __init__(self, server: str, ca: Path, token: str) -> None:
        self.before_delete: Callable[[str], None] = lambda _path: None
        self._address = urlsplit(server).netloc
        self._tls = ssl.create_default_context(cafile=ca)
        self.headers = {"Authorization": f"Bearer {token}", "User-Agent": "testbed"}
        self._local = threading.local()
        self._resources: dict[tuple[str, str], Json] = {}

    def get(self, api_version: str, kind: str, name: str, namespace: str | None = None) -> Json:
        return self.request("GET", self.path(api_version, kind, name, namespace))

    def find(
        self, api_version: str, kind: str, name: str, namespace: str | None = None
    ) -> Json | None:
        """Like `get`, but None if the object or its kind is absent."""
        try:
            return self.get(api_version, kind, name, namespace)
        except NotFoundError:
            return None

    def refresh(self, subject: Json) -> Json:
        """The object as it is now."""
        return self.get(*identity(subject))

    def list(
        self,
        api_version: str,
        kind: str,
        namespace: str | None = None,
        labels: str = "",
        fields: str = "",
    ) -> Objects:
        """The objects in one namespace or in all, filtered by selectors."""
        path = self.path(api_version, kind, None, namespace)
        items = self.request("GET", path, labelSelector=labels, fieldSelector=fields)["items"]
        return [{"apiVersion": api_version, "kind": kind, **item} for item in items]

    def create(self, subject: Json) -> Json:
        """Create the object, first waiting until its kind is served."""
        namespace = subject["metadata"].get("namespace", "default")
        self.wait_for_kind(subject["apiVersion"], subject["kind"])
        path = self.path(subject["apiVersion"], subject["kind"], None, namespace)
        return self.request("POST", path, subject)

    def apply(self, subject: Json, manager: str = "testbed") -> Json:
        """Forced server-side apply, first waiting until the kind is served."""
        self.wait_for_kind(subject["apiVersion"], subject["kind"])
        path = self.path(*identity(subject))
        media_type = "application/apply-patch+yaml"
        return self.request("PATCH", path, subject, media_type, fieldManager=manager, force="true")

    def patch(
        self,
        subject: Json,
        change: Json | Sequence[Json],
        subresource: str = "",
        manager: str = "testbed",
    ) -> Json:
        """A merge patch, or a JSON patch if `change` is a list."""
        path = f"{self.path(*identity(subject))}/{subresource}".rstrip("/")
        style = "merge" if isinstance(change, dict) else "json"
        media_type = f"application/{style}-patch+json"
        return self.request("PATCH", path, change, media_type, fieldManager=manager)

    def delete(self, subject: Json, propagation: str = "Background") -> None:
        """Ask for deletion, without waiting for it."""
        path = self.path(*identity(subject))
        self.before_delete(path)
        self.request("DELETE", path, propagationPolicy=propagation)

    def events(self, subject: Json) -> Objects:
        """The Events about an object, in their core/v1 form."""
        _, kind, name, namespace = identity(subject)
        about = f"involvedObject.kind={kind},involvedObject.name={name}"
        return self.list("v1", "Event", namespace, fields=about)

    def wait(
        self, subject: Json, holds: Callable[[Json], object] = bool, timeout: float = TIMEOUT
    ) -> Json:
        """Wait until the object exists and `holds` is true of it."""
        __tracebackhide__ = True

        def probe() -> Json:
            live = self.refresh(subject)
            if not holds(live):
                live["metadata"].pop("managedFields", None)
                raise AssertionError(json.dumps(live))
            return live

        return eventually(probe, _describe(subject), timeout)

    def wait_condition(
        self,
        subject: Json,
        status: str = "True",
        reason: str | None = None,
        type: str = "Ready",
        timeout: float = TIMEOUT,
    ) -> Json:
        """Wait for a condition about the object's current generation, and return the condition."""
        __tracebackhide__ = True

        def holds(live: Json) -> bool:
            found = condition(live, type)
            observed = found.get("observedGeneration", dig(live, "status", "observedGeneration"))
            return (
                found.get("status") == status
                and reason in (None, found.get("reason"))
                and observed in (None, live["metadata"].get("generation", observed))
            )

        return condition(self.wait(subject, holds, timeout), type)

    def wait_gone(self, subject: Json, timeout: float = TIMEOUT) -> None:
        __tracebackhide__ = True
        what = f"{_describe(subject)} to go"
        eventually(lambda: self.find(*identity(subject)) is None, what, timeout)

    def wait_for_kind(self, api_version: str, kind: str) -> None:
        eventually(lambda: self.path(api_version, kind), f"{api_version} {kind} to be served")

    def forget_kinds(self) -> None:
        """Discover kinds anew, after a CRD was deleted."""
        self._resources = {}

    def path(
        self, api_version: str, kind: str, name: str | None = None, namespace: str | None = None
    ) -> str:
        """The URL path of an object or, without a name, of a collection."""
        path = f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"
        known = self._resources
        if (api_version, kind) not in known:
            for resource in self.request("GET", path)["resources"]:
                if "/" not in resource["name"]:
                    known[api_version, resource["kind"]] = resource
        if (api_version, kind) not in known:
            raise NotFoundError(HTTPStatus.NOT_FOUND, f"{api_version} has no kind {kind}")
        resource = known[api_version, kind]
        if resource["namespaced"] and (namespace or name):
            path += f"/namespaces/{namespace or 'default'}"
        return f"{path}/{resource['name']}/{name or ''}".rstrip("/")

    def request(
        self,
        method: str,
        path: str,
        body: Any = None,
        media_type: str = "application/json",
        accept: str = "*/*",
        **query: str,
    ) -> Json:
        """Any request. An answer that is not JSON comes back as {"text": ...}."""
        __tracebackhide__ = True
        connection = self._kept_connection()
        try:
            connection.request(
                method,
                f"{path}?{urlencode(query)}" if query else path,
                None if body is None else json.dumps(body, ensure_ascii=False).encode(),
                {**self.headers, "Content-Type": media_type, "Accept": accept},
            )
            response = connection.getresponse()
            text = response.read().decode()
        except BaseException:
            connection.close()
            raise
        is_json = response.headers.get_content_type() == "application/json"
        answer: Json = json.loads(text) if is_json else {"text": text}
        if response.status >= HTTPStatus.BAD_REQUEST:
            error = NotFoundError if response.status == HTTPStatus.NOT_FOUND else ApiError
            raise error(response.status, f"{method} {path}: {answer.get('message', text)}")
        return answer

    def connect(self, timeout: float | None = TIMEOUT) -> HTTPSConnection:
        """A connection of the caller's own, as a watch needs."""
        return _Connection(self._address, context=self._tls, timeout=timeout)

    def _kept_connection(self) -> HTTPSConnection:
        if not hasattr(self._local, "connection"):
            self._local.connection = self.connect()
        connection: HTTPSConnection = self._local.connection
        if connection.sock and closed_by_peer(connection.sock):
            connection.close()
        return connection


def closed_by_peer(connection: socket.socket) -> bool:
    poll = select.poll()
    poll.register(connection, select.POLLRDHUP)
    return bool(poll.poll(0))


def identity(subject: Json) -> tuple[str, str, str, str | None]:
    metadata = subject["metadata"]
    return subject["apiVersion"], subject["kind"], metadata["name"], metadata.get("namespace")


def _describe(subject: Json) -> str:
    _, kind, name, namespace = identity(subject)
    return f"{kind} {namespace}/{name}" if namespace else f"{kind} {name}"

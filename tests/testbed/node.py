"""Stands in for the kubelet, storage and load balancers. It runs a Pod only when told to."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from datetime import UTC, datetime
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path
from urllib.parse import parse_qs, parse_qsl, urlsplit

from testbed.api import Api, ApiError
from testbed.certificates import KeyPair
from testbed.container import Container
from testbed.objects import Json, dig, manifest
from testbed.played import PlayedPod
from testbed.serving import Handler, Server
from testbed.workspace import Workspace

OUTCOME = "testbed.wasmop.dev/outcome"
LOG = "testbed.wasmop.dev/log"
NAME = "simulated"
SCHEDULER = "real"
IMAGE_TAGS = ("fail", "unready", "run", "execute", "play")
# From the range reserved for documentation.
ADDRESS = {"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}}


class Node:
    def __init__(self, api: Api, tls: KeyPair, workspace: Workspace) -> None:
        self._api = api
        self._workspace = workspace
        self._claims = workspace.directory("claims")
        self._containers: dict[str, Container] = {}
        self._played: dict[str, PlayedPod] = {}
        self._closed = threading.Event()
        self._logs = Server(_log_handler(api, self._containers, self._played), tls)
        status = {
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": self._logs.server_port}},
        }
        api.create(manifest("v1", "Node", NAME, status=status))
        for watched in [
            ("v1", "Pod", self._run_pod),
            ("v1", "PersistentVolumeClaim", self._bind_claim),
            ("v1", "Service", self._give_address),
            ("networking.k8s.io/v1", "Ingress", self._give_address),
        ]:
            threading.Thread(target=self._follow, args=watched, daemon=True).start()

    def close(self) -> None:
        self._closed.set()
        for played in self._played.values():
            played.end_logs()
        self._logs.close()

    def play(self, pod: Json) -> PlayedPod:
        """The controls of a Pod whose outcome is `play`."""
        bound = self._api.wait(pod, lambda live: live["spec"]["nodeName"])
        return self._played.setdefault(bound["metadata"]["uid"], PlayedPod(self._api, bound))

    def claim(self, namespace: str, name: str) -> Path:
        """The folder that stands for a PersistentVolumeClaim."""
        return self._claims / namespace / name

    def kill(self, pod: Json) -> None:
        """End the processes of an executed Pod with no warning."""
        self._containers[pod["metadata"]["uid"]].kill()

    def _follow(self, api_version: str, kind: str, handle: Callable[[Json], None]) -> None:
        while not self._closed.wait(0.2):
            # A new watch starts with every object, so it repeats whatever failed.
            with (
                suppress(OSError, HTTPException, ApiError, json.JSONDecodeError),
                closing(self._api.connect(timeout=None)) as connection,
            ):
                path = f"{self._api.path(api_version, kind)}?watch=true&resourceVersion=0"
                connection.request("GET", path, headers=self._api.headers)
                for event in map(json.loads, connection.getresponse()):
                    if event.get("type") in ("ADDED", "MODIFIED"):
                        self._handle(handle, event["object"])

    def _handle(self, handle: Callable[[Json], None], subject: Json) -> None:
        try:
            handle(subject)
        except ApiError as error:
            # Either means that a newer event is on its way.
            if error.code not in (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT):
                raise

    def _run_pod(self, pod: Json) -> None:
        metadata = pod["metadata"]
        path = self._api.path("v1", "Pod", metadata["name"], metadata["namespace"])
        container = self._containers.get(metadata["uid"])
        has_ended = pod["status"]["phase"] in ("Succeeded", "Failed")
        executes = _outcome(pod) == "execute"
        plays = _outcome(pod) == "play"
        is_bound = bool(pod["spec"].get("nodeName"))
        if pod["spec"]["schedulerName"] == SCHEDULER and not is_bound:
            return
        if "deletionTimestamp" in metadata:
            if played := self._played.get(metadata["uid"]):
                played.end_logs()
            if container and not has_ended:
                container.stop(metadata.get("deletionGracePeriodSeconds", 0))
            elif metadata.get("deletionGracePeriodSeconds"):
                same = {"uid": metadata["uid"]}
                self._api.request("DELETE", path, {"gracePeriodSeconds": 0, "preconditions": same})
        elif (executes or plays or _annotation(pod, LOG)) and not is_bound:
            # Only logs need a bound Pod, and binding costs two more writes.
            binding = manifest("v1", "Binding", metadata["name"], target={"name": NAME})
            self._api.request("POST", f"{path}/binding", binding)
        elif executes:
            if not container and not has_ended:
                claims = self._claims / metadata["namespace"]
                container = Container(self._api, self._workspace, claims, pod)
                self._containers[metadata["uid"]] = container
                threading.Thread(target=self._attend, args=(pod, container), daemon=True).start()
        elif not has_ended and not plays:
            status = _pod_status(pod, _outcome(pod))
            if _summary(status) != _summary(pod["status"]):
                self._write_status(pod, status)

    def _attend(self, pod: Json, container: Container) -> None:
        with suppress(OSError, HTTPException, ApiError):
            self._api.patch(pod, {"status": _pod_status(pod, "run")}, "status", "node")
        code = container.wait()
        status = _pod_status(pod, "fail" if code else "succeed")
        status["containerStatuses"][0]["state"]["terminated"]["exitCode"] = code
        [main] = status["containerStatuses"]
        status["initContainerStatuses"] = [
            main | {"name": name, "state": {"terminated": {"exitCode": exit_code}}}
            for name, exit_code in container.exit_codes.items()
            if name != main["name"]
        ]
        if main["name"] not in container.exit_codes:
            main["state"] = {"waiting": {"reason": "PodInitializing"}}
        with suppress(OSError, HTTPException, ApiError):
            self._api.patch(pod, {"status": status}, "status", "node")

    def _bind_claim(self, claim: Json) -> None:
        if claim["status"]["phase"] == "Pending" and _annotation(claim, OUTCOME) != "unready":
            capacity = claim["spec"]["resources"]["requests"]
            self._write_status(claim, {"phase": "Bound", "capacity": capacity})

    def _give_address(self, subject: Json) -> None:
        wants = subject["kind"] == "Ingress" or subject["spec"]["type"] == "LoadBalancer"
        has = dig(subject, "status", "loadBalancer", "ingress")
        if wants and not has and _annotation(subject, OUTCOME) != "unready":
            self._write_status(subject, ADDRESS)

    def _write_status(self, subject: Json, status: Json) -> None:
        version = {"resourceVersion": subject["metadata"]["resourceVersion"]}
        self._api.patch(subject, {"metadata": version, "status": status}, "status", "node")


def _annotation(subject: Json, key: str) -> str:
    return dig(subject, "metadata", "annotations", key) or ""


def _outcome(pod: Json) -> str:
    tags = [container["image"].rpartition(":")[2] for container in pod["spec"]["containers"]]
    usual = "run" if pod["spec"]["restartPolicy"] == "Always" else "succeed"
    return _annotation(pod, OUTCOME) or next((tag for tag in tags if tag in IMAGE_TAGS), usual)


def _pod_status(pod: Json, outcome: str) -> Json:
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    times = {"startedAt": now, "finishedAt": now}
    state: Json
    match outcome:
        case "succeed":
            phase, state = (
                "Succeeded",
                {"terminated": {"exitCode": 0, "reason": "Completed", **times}},
            )
        case "fail" if pod["spec"]["restartPolicy"] == "Always":
            phase, state = "Running", {"waiting": {"reason": "CrashLoopBackOff"}}
        case "fail":
            phase, state = "Failed", {"terminated": {"exitCode": 1, "reason": "Error", **times}}
        case _:
            phase, state = "Running", {"running": {"startedAt": now}}
    ready = outcome == "run"
    common = {"ready": ready, "restartCount": 0, "imageID": "", "state": state}
    return {
        "phase": phase,
        "startTime": pod["status"].get("startTime", now),
        "conditions": [{"type": "Ready", "status": str(ready), "lastTransitionTime": now}],
        "containerStatuses": [
            {"name": container["name"], "image": container["image"], **common}
            for container in pod["spec"]["containers"]
        ],
    }


def _summary(status: Json) -> object:
    containers = status.get("containerStatuses", [])
    return status["phase"], [(each["ready"], list(each["state"])) for each in containers]


def _log_handler(
    api: Api, containers: dict[str, Container], played: dict[str, PlayedPod]
) -> type[Handler]:
    class Logs(Handler):
        def do_GET(self) -> None:
            url = urlsplit(self.path)
            _, _, namespace, name, part = url.path.split("/")
            pod = api.get("v1", "Pod", name, namespace)
            if source := played.get(pod["metadata"]["uid"]):
                self._stream(source.log(part, dict(parse_qsl(url.query))))
                return
            container = containers.get(pod["metadata"]["uid"])
            log = (container.log(part) if container else _annotation(pod, LOG)).encode()
            query = parse_qs(url.query)
            for count in query.get("tailLines", []):
                log = b"".join(log.splitlines(keepends=True)[::-1][: int(count)][::-1])
            for count in query.get("limitBytes", []):
                log = log[: int(count)]
            self.answer(HTTPStatus.OK, log)

        def _stream(self, chunks: Iterator[bytes] | None) -> None:
            if chunks is None:
                self.answer(HTTPStatus.BAD_REQUEST, b"the container has had no such run")
                return
            self.send_response(HTTPStatus.OK)
            self.send_header("Connection", "close")
            self.end_headers()
            for chunk in chunks:
                self.wfile.write(chunk)

    return Logs

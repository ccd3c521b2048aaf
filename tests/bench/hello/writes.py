"""A side's writes, from the audit log. Unlike a watch, following it costs the server nothing."""

import json
import time
from collections import Counter
from datetime import datetime

from bench.hello.operators import TIMEOUT, Operator
from testbed import Cluster, Json
from testbed.audit import WRITE_VERBS, Request

STATUS = b'"subresource":"status"'
STALL_SECONDS = 120


class Writes:
    """Those from now on, refused ones and dry runs included."""

    def __init__(self, cluster: Cluster) -> None:
        self._audit = cluster.audit
        self._start = self._counted_to = self._audit.mark()
        self._statuses = 0
        self._moved_at = time.monotonic()

    def wait_converged(self, parents: int, *operators: Operator) -> None:
        """Wait until there are as many status writes as parents, and the operators are idle."""
        self._moved_at = time.monotonic()
        for operator in operators:
            operator.process.wait_until(
                lambda: self._has_statuses(parents), f"{parents} statuses", TIMEOUT
            )
            operator.wait_quiet()

    def times(self) -> list[float]:
        """When each was answered, by the wall clock."""
        stamps = (event["stageTimestamp"] for event in self._events())
        return [datetime.fromisoformat(stamp).timestamp() for stamp in stamps]

    def tally(self) -> Counter[tuple[str, str]]:
        """How often each sort of write, such as `patch services 201`, went to each name."""
        requests = map(Request.parse, self._events())
        return Counter((_sort(request), request.name) for request in requests)

    def _events(self) -> list[Json]:
        self._audit.mark()
        events = map(json.loads, self._lines(self._start).splitlines())
        return [event for event in events if event["verb"] in WRITE_VERBS]

    def _has_statuses(self, count: int) -> bool:
        lines = self._lines(self._counted_to)
        self._counted_to += len(lines)
        if new := lines.count(STATUS):
            self._statuses, self._moved_at = self._statuses + new, time.monotonic()
        if self._statuses < count and time.monotonic() - self._moved_at > STALL_SECONDS:
            raise TimeoutError(f"{self._statuses} of {count} statuses, then {STALL_SECONDS} s idle")
        return self._statuses >= count

    def _lines(self, start: int) -> bytes:
        with self._audit.log.open("rb") as log:
            log.seek(start)
            text = log.read()
        return text[: text.rfind(b"\n") + 1]


def _sort(request: Request) -> str:
    target = f"{request.resource}/{request.subresource}".rstrip("/")
    return f"{request.verb} {target} {request.code}{' as a dry run' if request.dry_run else ''}"

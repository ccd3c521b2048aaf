"""wasmop's open watches, as the API server counts them."""

import json

from testbed import Cluster


class Watches:
    """The audit log has a line where a watch starts, and another where it ends."""

    def __init__(self, cluster: Cluster) -> None:
        self._audit = cluster.audit
        self._read_to = 0
        self._open: set[str] = set()

    def count(self) -> int:
        end = self._audit.mark()
        with self._audit.log.open("rb") as log:
            log.seek(self._read_to)
            lines = log.read(end - self._read_to).splitlines()
        self._read_to = end
        for event in (json.loads(line) for line in lines if b'"userAgent":"wasmop/' in line):
            if event["stage"] == "ResponseStarted":
                self._open.add(event["auditID"])
            else:
                self._open.discard(event["auditID"])
        return len(self._open)

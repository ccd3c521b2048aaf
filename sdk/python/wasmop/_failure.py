"""The ways in which a call fails."""

from collections.abc import Iterable
from typing import Literal

from ._response import Event

type ErrorKind = Literal["denied", "not-found", "invalid", "unavailable"]


class Failure(Exception):
    """Fails the call. The host reports it on the parent, and writes and prunes no child.

    It is retried with backoff, unless it is `permanent`: then it waits for the parent, or something
    that the call read, to change. `reason` is that of the condition and the Event, in
    UpperCamelCase. `status` is written all the same, and `memo` is kept for the next call.
    """

    def __init__(
        self,
        message: str,
        *,
        permanent: bool = False,
        reason: str | None = None,
        status: object = None,
        events: Iterable[Event] = (),
        memo: str | None = None,
    ) -> None:
        super().__init__(message)
        self.message = message
        self.permanent = permanent
        self.reason = reason
        self.status = status
        self.events = list(events)
        self.memo = memo


class HostError(Failure):
    """The host could not answer a read, a fetch or a request. The message names the remedy."""

    def __init__(self, kind: ErrorKind, message: str) -> None:
        reason = "Forbidden" if kind == "denied" else None
        super().__init__(message, permanent=kind == "invalid", reason=reason)
        self.kind = kind


class ToolError(Failure):
    """A tool rejected its input, or `needs` further sources to be mounted."""

    def __init__(self, message: str, *, needs: Iterable[str] = ()) -> None:
        super().__init__(message, permanent=True)
        self.needs = list(needs)

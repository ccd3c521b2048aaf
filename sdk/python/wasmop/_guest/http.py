"""One whole request and response over `wasi:http`."""

from urllib.parse import quote, urlsplit

from componentize_py_types import Err, Ok
from wit_world.imports import outgoing_handler, streams
from wit_world.imports import wasi_http_types as types

from .._failure import ErrorKind, HostError
from .._host import HttpRequest, HttpResponse
from .values import text

# The most that `blocking-write-and-flush` takes.
WRITE_CHUNK = 4096
READ_CHUNK = 1 << 16
URL_SYNTAX = "%/?:@!$&'()*+,;=[]"


def send(request: HttpRequest) -> HttpResponse:
    # The URL stays out of messages, because it may hold a token.
    def error(kind: ErrorKind, cause: str) -> HostError:
        return HostError(kind, f"{request.method} request: {cause}")

    content = bytes(memoryview(request.body))
    try:
        outgoing = _head(request)
    except (Err, ValueError):
        cause = "the method, a header or the URL, which must be http:// or https://, is malformed"
        raise error("invalid", cause) from None
    try:
        return _exchange(outgoing, content)
    except Err as failed:
        match failed.value:
            case types.ErrorCode_HttpRequestDenied():
                raise error("denied", "the URL is not in permissions.http") from None
            case types.ErrorCode_InternalError(str(cause)):
                raise error("unavailable", cause) from None
            case None | streams.StreamError_LastOperationFailed():
                raise error("unavailable", "the connection broke") from None
            case code:
                raise error("unavailable", type(code).__name__.partition("_")[2]) from None


def _head(request: HttpRequest) -> types.OutgoingRequest:
    url = urlsplit(request.url)
    if url.scheme not in ("http", "https"):
        raise ValueError(url.scheme)
    headers = [(text(name), text(value).encode()) for name, value in request.headers.items()]
    outgoing = types.OutgoingRequest(types.Fields.from_list(headers))
    outgoing.set_method(types.Method_Other(text(request.method)))
    outgoing.set_scheme(types.Scheme_Https() if url.scheme == "https" else types.Scheme_Http())
    outgoing.set_authority(text(url.netloc))
    target = (url.path or "/") + (f"?{url.query}" if url.query else "")
    outgoing.set_path_with_query(quote(target, safe=URL_SYNTAX))
    return outgoing


def _exchange(outgoing: types.OutgoingRequest, content: bytes) -> HttpResponse:
    body = outgoing.body()
    with outgoing_handler.handle(outgoing, None) as pending:
        sent = _write(body, content)
        with pending.subscribe() as ready:
            ready.block()
        answer = pending.get()
        # A request that was refused also fails to send, and the refusal says more.
        if isinstance(answer, Ok) and isinstance(answer.value, Err):
            raise answer.value
        if not (sent and isinstance(answer, Ok) and isinstance(answer.value, Ok)):
            raise Err(None)
        with answer.value.value as response:
            return HttpResponse(response.status(), headers=_headers(response), body=_read(response))


def _write(body: types.OutgoingBody, content: bytes) -> bool:
    try:
        with body.write() as stream:
            for start in range(0, len(content), WRITE_CHUNK):
                stream.blocking_write_and_flush(content[start : start + WRITE_CHUNK])
        types.OutgoingBody.finish(body, None)
    except Err:
        return False
    return True


def _headers(response: types.IncomingResponse) -> dict[str, str]:
    values: dict[str, list[str]] = {}
    with response.headers() as fields:
        for name, value in fields.entries():
            values.setdefault(name.lower(), []).append(value.decode(errors="replace"))
    return {name: ", ".join(each) for name, each in values.items()}


def _read(response: types.IncomingResponse) -> bytes:
    chunks = []
    with response.consume() as body, body.stream() as stream:
        while True:
            try:
                chunks.append(stream.blocking_read(READ_CHUNK))
            except Err as end:
                if isinstance(end.value, streams.StreamError_Closed):
                    return b"".join(chunks)
                raise

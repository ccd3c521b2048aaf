"""The code in docs/python.md is the template's and the example's, and the example works."""

import re
from pathlib import Path

import greeting
import pytest
from dns_record import plugin
from wasmop import Failure, HttpRequest, HttpResponse
from wasmop.testing import Call

SDK = Path(__file__).parents[1]
RECORD = {"metadata": {"name": "a", "namespace": "b"}, "spec": {"address": "192.0.2.1"}}
URL = "https://dns.example.com/records/a.b"


def test_each_block_of_python_comes_from_a_tested_file() -> None:
    page = (SDK / "../../docs/python.md").read_text()
    files = [path.read_text() for path in [*SDK.glob("template/*.py"), *SDK.glob("examples/*.py")]]
    blocks = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    assert blocks
    assert [block for block in blocks if not any(block in file for file in files)] == []


def test_a_record_is_put_and_then_deleted() -> None:
    seen = []

    def provider(request: HttpRequest) -> HttpResponse:
        seen.append(request)
        return HttpResponse(200 if request.method == "PUT" else 404)

    call = Call(plugin, RECORD, http=provider)
    assert call.reconcile().requeue_after
    assert call.finalize().done
    assert seen == [HttpRequest("PUT", URL, body=b"192.0.2.1"), HttpRequest("DELETE", URL)]


def test_a_refused_record_fails_for_good() -> None:
    with pytest.raises(Failure, match="answered 400") as raised:
        Call(plugin, RECORD, http=lambda _: HttpResponse(400)).reconcile()
    assert raised.value.permanent


def test_an_old_greeting_is_converted_defaulted_and_checked() -> None:
    old = {"apiVersion": "example.com/v1alpha1", "spec": {"name": "Ada Lovelace"}}
    own = Call(greeting.plugin, old).convert("example.com/v1")
    defaulted = Call(greeting.plugin, own).mutate().object or {}
    assert defaulted["spec"] == {"first": "Ada", "last": "Lovelace", "language": "en"}
    assert Call(greeting.plugin, defaulted).convert("example.com/v1alpha1") == old
    assert Call(greeting.plugin, {"spec": {"first": ""}}).validate().refusal

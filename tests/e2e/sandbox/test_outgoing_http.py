"""wasi:http reaches the granted URLs and no others, within caps on time and size.

Every URL here, however it is parsed, leads to one of the two servers that these tests start.
"""

from urllib.parse import quote

import pytest

from engine.manifests import fetch
from engine.observing import intact, wait_value
from sandbox.service import Service
from testbed import condition, manifest, plugin, reconciler, unique
from testbed.scripted import Scripted


@pytest.fixture(scope="module")
def granted():
    with Service() as service:
        yield service


@pytest.fixture(scope="module")
def permissions(granted):
    urls = [f"{granted.url}/{path}/*" for path in ("echo", "redirect", "bytes", "endless", "held")]
    return {"http": [*urls, "http://127.0.0.1:*/open/*"]}


@pytest.fixture(scope="module")
def things(testbed, permissions):
    with Scripted(testbed, permissions=permissions, limits={"httpSize": "64Ki"}) as things:
        yield things.serve()


def redirect(service, target):
    return f"{service.url}/redirect/{quote(target, safe='')}"


def outcome(things, api, namespace, url):
    """Why a request failed, whether the plugin was told or was stopped."""
    parent = things.create(namespace, unique("p"), reads=[fetch(url)], mustRead=True)
    ready = condition(api.wait(parent, condition))
    api.delete(parent)
    assert ready["status"] == "False"
    return ready["message"]


def test_a_record_is_created_updated_and_removed_before_its_parent(
    testbed, api, name, group, namespace, service
):
    kind = f"{group}/v1", "DnsRecord"
    spec = {
        "config": {"endpoint": service.url},
        "permissions": {"http": [f"{service.url}/records/*"]},
    }
    testbed.host(reconciler(name, *kind, plugin("dns-record"), **spec))
    record = api.create(manifest(*kind, "web", namespace, spec={"address": "first"}))
    api.wait_condition(record)
    assert service.records == {f"web.{namespace}": "first"}
    api.patch(record, {"spec": {"address": "second"}})
    wait_value(api, record, "status", "published", equals="second")
    assert service.records == {f"web.{namespace}": "second"}

    service.broken = True
    api.delete(record)
    assert "503" in api.wait_condition(record, "False", "PluginFailed")["message"]
    assert not intact(api, record)
    service.broken = False
    api.wait_gone(record)
    assert service.records == {}


def test_a_request_carries_its_method_headers_and_body(things, granted, namespace):
    request = fetch(f"{granted.url}/echo/a?b=c%20d", "POST", headers={"x-note": "hi"}, body="text")
    assert things.read(namespace, request) == [{"ok": {"status": 200, "body": "echo text"}}]
    method, path, headers = granted.requests[-1]
    assert (method, path, headers["x-note"]) == ("POST", "/echo/a?b=c%20d", "hi")


def test_urls_that_only_look_granted_are_refused(things, granted, service, namespace):
    ours, theirs = f"127.0.0.1:{granted.port}", f"127.0.0.1:{service.port}"
    urls = [
        f"http://{theirs}/echo/a",
        f"http://{ours}@{theirs}/echo/a",
        f"http://{theirs}/{ours}/echo/a",
        f"http://{theirs}/?http://{ours}/echo/a",
        f"http://{theirs}/private/open/a",
        f"http://{theirs}/private?/open/a",
        f"https://{ours}/echo/a",
        f"http://{ours}/echo-private/a",
        f"http://{ours}/private?/echo/a",
        f"http://{ours}/echo/../private",
        f"http://{ours}/echo/%2e%2E/private",
        f"http://{ours}/echo/..\\private",
    ]
    before = len(granted.requests)
    answers = things.read(namespace, *map(fetch, urls))
    for url, answer in zip(urls, answers, strict=True):
        assert answer.get("error", {}).get("kind") in ("denied", "invalid"), (url, answer)
    assert (granted.paths[before:], service.paths) == ([], [])


def test_a_host_header_cannot_choose_another_site(things, granted, service, namespace):
    other = f"127.0.0.1:{service.port}"
    things.read(namespace, fetch(f"{granted.url}/echo/a", headers={"host": other}))
    assert other not in [headers["host"] for _, _, headers in granted.requests]


def test_a_redirect_is_followed_only_to_a_granted_url(things, granted, service, namespace):
    relative, absolute, outside, beside, endless = things.read(
        namespace,
        fetch(redirect(granted, "/echo/a")),
        fetch(redirect(granted, f"{service.url}/open/a"), headers={"authorization": "Bearer t"}),
        fetch(redirect(granted, redirect(granted, f"{service.url}/private"))),
        fetch(redirect(granted, "/private")),
        fetch(redirect(granted, "")),
    )
    assert relative == absolute == {"ok": {"status": 200, "body": "echo "}}
    assert outside["error"]["kind"] == beside["error"]["kind"] == "denied"
    assert "redirect" in endless["error"]["message"].lower()
    assert "/private" not in granted.paths
    [(_, path, headers)] = service.requests
    assert (path, headers["authorization"]) == ("/open/a", None)


def test_a_body_may_reach_the_size_cap_but_not_pass_it(things, granted, api, namespace):
    [answer] = things.read(namespace, fetch(f"{granted.url}/bytes/65536"))
    assert len(answer["ok"]["body"]) == 65536
    for path in ("bytes/65537", "endless/quickly"):
        assert "limits.httpSize" in outcome(things, api, namespace, f"{granted.url}/{path}")


@pytest.mark.parametrize("path", ["held/silent", "endless/slowly"])
def test_a_server_that_is_silent_or_slow_is_given_up(
    testbed, permissions, granted, api, namespace, group, path
):
    things = Scripted(testbed, group, permissions=permissions, limits={"httpTime": "1s"}).serve()
    assert "limits.httpTime" in outcome(things, api, namespace, f"{granted.url}/{path}")

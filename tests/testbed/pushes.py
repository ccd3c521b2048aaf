"""Tells a host of a push, as GitHub and GitLab do. Each function gives the status."""

import hmac
import json
from http.client import HTTPConnection

SECRET = "a secret that is long enough"


def from_github(port: int, git_url: str, secret: str = SECRET) -> int:
    repository = {"html_url": git_url.removesuffix(".git"), "default_branch": "main"}
    push = {"ref": "refs/heads/main", "after": "f" * 40, "repository": repository}
    body = json.dumps(push).encode()
    signature = "sha256=" + hmac.new(secret.encode(), body, "sha256").hexdigest()
    return post(port, body, {"X-GitHub-Event": "push", "X-Hub-Signature-256": signature})


def tag_from_gitlab(port: int, git_url: str, secret: str = SECRET) -> int:
    push = {"object_kind": "tag_push", "project": {"web_url": git_url.removesuffix(".git")}}
    headers = {"X-Gitlab-Event": "Tag Push Hook", "X-Gitlab-Token": secret}
    return post(port, json.dumps(push).encode(), headers)


def post(port: int, body: bytes, headers: dict[str, str]) -> int:
    connection = HTTPConnection("127.0.0.1", port, timeout=30)
    try:
        connection.request("POST", "/api/webhook", body, headers)
        return connection.getresponse().status
    finally:
        connection.close()

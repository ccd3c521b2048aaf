"""GitHub, GitLab and an ApplicationSet's generator plugin, as their documents describe them."""

import hashlib
import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Self
from urllib.parse import parse_qsl, unquote, urlsplit

from testbed.certificates import KeyPair
from testbed.objects import Json
from testbed.serving import Handler, Server


@dataclass
class Asked:
    path: str
    query: dict[str, str]
    headers: dict[str, str]
    body: Any


@dataclass
class Answer:
    body: Any
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)


@dataclass
class Pull:
    branch: str
    labels: tuple[str, ...] = ()
    is_open: bool = True


@dataclass
class Project:
    """A repository. `branches` has the paths in each, and the first is the default."""

    branches: dict[str, list[str]] = field(default_factory=dict)
    pulls: dict[int, Pull] = field(default_factory=dict)
    topics: tuple[str, ...] = ()
    archived: bool = False

    def has(self, branch: str, path: str) -> bool:
        return any(f"{each}/".startswith(f"{path}/") for each in self.branches[branch])


NOT_FOUND = Answer({"message": "Not Found"}, 404)


def sha_of(branch: str) -> str:
    return hashlib.sha1(branch.encode()).hexdigest()


class Service:
    """Notes each request in `asked`. `intercept` may answer in its place."""

    def __init__(self, token: str | None = None, tls: KeyPair | None = None) -> None:
        self.token = token
        self.asked: list[Asked] = []
        self.intercept: Callable[[Asked], Answer | None] = lambda _: None
        service = self

        class Serve(Handler):
            def do_GET(self) -> None:
                url = urlsplit(self.path)
                headers = {key.lower(): value for key, value in self.headers.items()}
                body = json.loads(self.body() or "null")
                asked = Asked(url.path, dict(parse_qsl(url.query)), headers, body)
                service.asked.append(asked)
                answer = service.intercept(asked) or service.answer(asked)
                content = json.dumps(answer.body).encode()
                self.send_response(answer.status)
                for key, value in {"Content-Length": str(len(content)), **answer.headers}.items():
                    self.send_header(key, value)
                self.end_headers()
                self.wfile.write(content)

            def do_POST(self) -> None:
                self.do_GET()

        self._server = Server(Serve, tls)
        self.url = self._server.url

    def answer(self, asked: Asked) -> Answer:
        raise NotImplementedError

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._server.close()


class GeneratorPlugin(Service):
    """`generate` makes the sets of parameters from the input's."""

    def __init__(self, token: str, generate: Callable[[Json], list[Json]]) -> None:
        super().__init__(token)
        self.generate = generate

    def answer(self, asked: Asked) -> Answer:
        if asked.headers.get("authorization") != f"Bearer {self.token}":
            return Answer({}, 403)
        if asked.path != "/api/v1/getparams.execute":
            return NOT_FOUND
        return Answer({"output": {"parameters": self.generate(asked.body["input"]["parameters"])}})


class Forge(Service):
    """Serves the `projects` of any owner. A page has at most `page_size` items."""

    def __init__(self, token: str | None = None, tls: KeyPair | None = None) -> None:
        super().__init__(token, tls)
        self.projects: dict[str, Project] = {}
        self.page_size = 2

    def page(self, asked: Asked, items: list[Json]) -> tuple[Answer, int, int]:
        """The answer with its `Link` header, its number, and that of the last page."""
        size = min(int(asked.query.get("per_page", 20)), self.page_size)
        number, last = int(asked.query.get("page", 1)), max(1, -(-len(items) // size))
        links = {"prev": number - 1, "first": 1} if number > 1 else {}
        links |= {"next": number + 1, "last": last} if number < last else {}
        url = f"{self.url}{asked.path}?per_page={size}"
        link = ", ".join(f'<{url}&page={page}>; rel="{rel}"' for rel, page in links.items())
        body = items[(number - 1) * size : number * size]
        return Answer(body, headers={"Link": link} if link else {}), number, last


class GitHub(Forge):
    """GitHub Enterprise Server, whose API is under /api/v3."""

    def answer(self, asked: Asked) -> Answer:
        if "user-agent" not in asked.headers:
            return Answer({"message": "Please make sure your request has a User-Agent"}, 403)
        if self.token and asked.headers.get("authorization") != f"Bearer {self.token}":
            return Answer({"message": "Bad credentials"}, 401)
        if found := re.fullmatch("/api/v3/orgs/([^/]+)/repos", asked.path):
            listed = [self._repository(found[1], *each) for each in enumerate(self.projects)]
            return self.page(asked, listed)[0]
        found = re.fullmatch("/api/v3/repos/[^/]+/([^/]+)/([a-z]+)/?(.*)", unquote(asked.path))
        if not found or found[1] not in self.projects:
            return NOT_FOUND
        project = self.projects[found[1]]
        branches = {
            name: {"name": name, "commit": {"sha": sha_of(name)}} for name in project.branches
        }
        match found[2], found[3]:
            case "pulls", "":
                newest_first = sorted(project.pulls.items(), reverse=True)
                return self.page(asked, [self._pull(*it) for it in newest_first if it[1].is_open])[
                    0
                ]
            case "branches", "":
                return self.page(asked, list(branches.values()))[0]
            case "branches", name if name in branches:
                return Answer(branches[name])
            case "contents", path if project.has(asked.query["ref"], path):
                return Answer({"path": path})
        return NOT_FOUND

    def _repository(self, owner: str, index: int, name: str) -> Json:
        project = self.projects[name]
        return {
            "id": 100_000_000 + index,
            "name": name,
            "owner": {"login": owner},
            "ssh_url": f"git@127.0.0.1:{owner}/{name}.git",
            "clone_url": f"{self.url}/{owner}/{name}.git",
            "default_branch": next(iter(project.branches), "main"),
            "topics": project.topics,
            "archived": project.archived,
        }

    def _pull(self, number: int, pull: Pull) -> Json:
        return {
            "number": number,
            "title": f"Work on {pull.branch}",
            "head": {"ref": pull.branch, "sha": sha_of(pull.branch)},
            "base": {"ref": "main", "sha": sha_of("main")},
            "user": {"login": "ada"},
            "labels": [{"name": name} for name in pull.labels],
        }


class GitLab(Forge):
    def answer(self, asked: Asked) -> Answer:
        if self.token and asked.headers.get("private-token") != self.token:
            return Answer({"message": "401 Unauthorized"}, 401)
        match [unquote(part) for part in asked.path.split("/")[1:]]:
            case ["api", "v4", "groups", group, "projects"]:
                listed = [self._project(group, *each) for each in enumerate(self.projects, 1)]
                if archived := asked.query.get("archived"):
                    listed = [each for each in listed if each["archived"] == (archived == "true")]
                if topic := asked.query.get("topic"):
                    listed = [each for each in listed if topic in each["topics"]]
                return self._list(asked, listed)
            case ["api", "v4", "projects", key, *rest]:
                for number, (name, project) in enumerate(self.projects.items(), 1):
                    if key == str(number) or key.endswith(f"/{name}"):
                        return self._of_project(asked, project, rest)
        return NOT_FOUND

    def _of_project(self, asked: Asked, project: Project, path: list[str]) -> Answer:
        branches = {
            name: {"name": name, "commit": {"id": sha_of(name)}} for name in project.branches
        }
        match path:
            case ["merge_requests"]:
                labels = {label for label in asked.query.get("labels", "").split(",") if label}
                listed = [self._merge_request(*each) for each in sorted(project.pulls.items())]
                listed = [each for each in reversed(listed) if labels <= set(each["labels"])]
                state = asked.query.get("state")
                return self._list(asked, [it for it in listed if state in (None, it["state"])])
            case ["repository", "branches"]:
                return self._list(asked, list(branches.values()))
            case ["repository", "branches", name] if name in branches:
                return Answer(branches[name])
            case ["repository", "files", file] if file in project.branches[asked.query["ref"]]:
                return Answer({"file_path": file})
            case ["repository", "tree"] if project.has(asked.query["ref"], asked.query["path"]):
                return Answer([{"type": "blob"}])
        return NOT_FOUND

    def _list(self, asked: Asked, items: list[Json]) -> Answer:
        answer, number, last = self.page(asked, items)
        answer.headers |= {
            "X-Page": str(number),
            "X-Next-Page": str(number + 1) if number < last else "",
            "X-Total": str(len(items)),
            "X-Total-Pages": str(last),
        }
        return answer

    def _project(self, group: str, number: int, name: str) -> Json:
        project = self.projects[name]
        return {
            "id": number,
            "path": name,
            "namespace": {"full_path": group},
            "ssh_url_to_repo": f"git@127.0.0.1:{group}/{name}.git",
            "http_url_to_repo": f"{self.url}/{group}/{name}.git",
            "default_branch": next(iter(project.branches), None),
            "topics": project.topics,
            "archived": project.archived,
        }

    def _merge_request(self, number: int, pull: Pull) -> Json:
        return {
            "iid": number,
            "title": f"Work on {pull.branch}",
            "state": "opened" if pull.is_open else "closed",
            "source_branch": pull.branch,
            "target_branch": "main",
            "sha": sha_of(pull.branch),
            "author": {"username": "ada"},
            "labels": pull.labels,
        }

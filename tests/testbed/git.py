"""Real git servers on loopback: smart HTTP(S), `git daemon` and OpenSSH.

with HttpGitServer(tmp_path) as server:
    repo = server.repository("deploy")
    commit = repo.commit({"app/config.yaml": "...", "old.yaml": None})
    ...  # give repo.url to wasmop; server.stop() and server.start() make an outage
"""

import os
import ssl
import subprocess
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import bcrypt

from testbed.paths import SEARCH_PATH
from testbed.web import Request, Response, WebServer
from testbed.workspace import Process, Workspace

# Nobody's git configuration changes what a test sees.
ENVIRONMENT = {
    "PATH": SEARCH_PATH,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_COMMITTER_NAME": "Test",
    "GIT_COMMITTER_EMAIL": "test@example.com",
}


@dataclass(frozen=True)
class Link:
    """A symbolic link, as a value in `Repository.commit`."""

    target: str


@dataclass(frozen=True)
class Submodule:
    """A submodule at a commit, as a value in `Repository.commit`."""

    commit: str


type Content = str | bytes | Link | Submodule | None


def files_in(directory: Path, under: str = "") -> dict[str, bytes]:
    """The files of a directory, in the form that `Repository.commit` takes."""
    return {
        str(Path(under) / path.relative_to(directory)): path.read_bytes()
        for path in sorted(directory.rglob("*"))
        if path.is_file()
    }


def gitmodules(urls: Mapping[str, str]) -> dict[str, Content]:
    """The file that gives each submodule's path its URL."""
    section = '[submodule "{0}"]\n\tpath = {0}\n\turl = {1}\n'
    return {".gitmodules": "".join(section.format(*pair) for pair in urls.items())}


class Repository:
    """A bare repository whose HEAD is `main`. A change is served as soon as the method returns."""

    def __init__(self, path: Path, url: str) -> None:
        self.path = path
        self.url = url
        path.mkdir(parents=True)
        self.git("init", "--bare", "--template=", "--initial-branch=main")

    def git(self, *arguments: str, stdin: bytes = b"") -> str:
        done = subprocess.run(
            ["git", "--git-dir", str(self.path), *arguments],
            input=stdin,
            env=ENVIRONMENT,
            stdout=subprocess.PIPE,
            check=True,
        )
        return done.stdout.decode().strip()

    def commit(
        self, files: Mapping[str, Content], *, branch: str = "main", message: str = "Change files"
    ) -> str:
        """Writes files over the branch's last commit (a new branch starts from `main`).

        None deletes a file or folder. Returns the new commit.
        """
        script = [
            f"commit refs/heads/{branch}\nmark :1\n".encode(),
            f"committer Test <test@example.com> {int(time.time())} +0000\n".encode(),
            _data(message),
        ]
        if parent := self._tip(branch) or self._tip("main"):
            script.append(f"from {parent}\n".encode())
        script += [_change(path, content) for path, content in files.items()]
        script.append(b"\nget-mark :1\n")
        return self.git("fast-import", "--quiet", stdin=b"".join(script))

    def tag(self, name: str, at: str = "main", *, annotated: bool = False) -> None:
        """Makes or moves a tag."""
        self.git("tag", "--force", *(["--message", name] if annotated else []), name, at)

    def _tip(self, branch: str) -> str:
        return self.git("for-each-ref", "--format=%(objectname)", f"refs/heads/{branch}")


def _data(content: str | bytes) -> bytes:
    data = content.encode() if isinstance(content, str) else content
    return b"data %d\n%s\n" % (len(data), data)


def _change(path: str, content: Content) -> bytes:
    match content:
        case None:
            return f"D {path}\n".encode()
        case Link(target):
            return f"M 120000 inline {path}\n".encode() + _data(target)
        case Submodule(commit):
            return f"M 160000 {commit} {path}\n".encode()
        case _:
            return f"M 100644 inline {path}\n".encode() + _data(content)


class HttpGitServer(WebServer):
    """`git http-backend`. With `protocol=0` it behaves as a server from before git 2.18."""

    def __init__(
        self,
        directory: Path,
        *,
        users: dict[str, str] | None = None,
        token: str | None = None,
        tls: ssl.SSLContext | None = None,
        protocol: int = 2,
    ) -> None:
        super().__init__(users=users, token=token, tls=tls)
        self.directory = directory
        self.protocol = protocol

    def repository(self, name: str = "repo") -> Repository:
        return Repository(self.directory / f"{name}.git", f"{self.url}/{name}.git")

    @property
    def connections(self) -> int:
        """How many conversations began. A listing is one, and so is a fetch."""
        return sum("/info/refs" in request.path for request in self.requests)

    @property
    def fetches(self) -> list[Request]:
        """The requests for a pack."""
        return [request for request in self.requests if b"want " in request.body]

    def respond(self, request: Request) -> Response:
        path, _, query = request.path.partition("?")
        done = subprocess.run(
            ["git", "http-backend"],
            input=request.body,
            capture_output=True,
            check=False,
            env=ENVIRONMENT
            | {
                "GIT_PROJECT_ROOT": str(self.directory),
                "GIT_HTTP_EXPORT_ALL": "1",
                "GIT_PROTOCOL": request.headers.get("Git-Protocol", "") if self.protocol else "",
                "REQUEST_METHOD": request.method,
                "PATH_INFO": path,
                "QUERY_STRING": query,
                "HTTP_CONTENT_ENCODING": request.headers.get("Content-Encoding", ""),
                "CONTENT_TYPE": request.headers.get("Content-Type", ""),
            },
        )
        head, _, body = done.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return Response(int(headers.pop("Status", "200").split()[0]), body, headers)


class _Daemon:
    """A server program on a loopback port that it keeps across restarts."""

    def __init__(self, directory: Path) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        self.directory = directory
        self._workspace = Workspace()
        self._process: Process | None = None
        self.port = self._workspace.port()

    def _spawn(self) -> Process:
        raise NotImplementedError

    def start(self) -> None:
        self._process = self._spawn()
        self._process.wait_for_port(self.port)

    def stop(self) -> None:
        if self._process:
            self._process.stop()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._workspace.close()


class DaemonGitServer(_Daemon):
    """`git daemon`, for git:// URLs."""

    def repository(self, name: str = "repo") -> Repository:
        return Repository(self.directory / f"{name}.git", f"git://127.0.0.1:{self.port}/{name}.git")

    def _spawn(self) -> Process:
        # Run through `git`, the daemon would be a grandchild.
        programs = self._workspace.run("git", "--exec-path").stdout.strip()
        options = ["--export-all", "--reuseaddr", "--listen=127.0.0.1", f"--port={self.port}"]
        options.append(f"--base-path={self.directory}")
        return self._workspace.spawn(f"{programs}/git-daemon", *options, env=ENVIRONMENT)


# sshd serves only accounts of the system and, as root, needs system directories. Preloaded, this
# shows it one ordinary account, `git`, and that it runs as that account.
_ACCOUNT = """
#include <pwd.h>
#include <string.h>
static struct passwd account = {"git", PASSWORD_HASH, 4242, 4242, "", "/", "/bin/sh"};
struct passwd *getpwnam(const char *name) { return strcmp(name, "git") ? 0 : &account; }
struct passwd *getpwuid(uid_t uid) { return &account; }
uid_t getuid(void) { return account.pw_uid; }
uid_t geteuid(void) { return account.pw_uid; }
"""


class SshGitServer(_Daemon):
    """OpenSSH's sshd with the user `git`, who logs in with `PASSWORD` or a key from `authorize`.

    With `protocol=0` it ignores the client's wish for version 2, as a stock sshd does.
    """

    PASSWORD = "ssh-password"
    HOST_KEY_TYPES = ("ed25519", "ecdsa")

    def __init__(
        self, directory: Path, *, protocol: int = 2, settings: list[str] | None = None
    ) -> None:
        super().__init__(directory)
        self._settings = settings or []
        self.protocol = protocol
        self._keys = 0
        self._host_keys = [self._keygen(kind) for kind in self.HOST_KEY_TYPES]
        self._account = directory / "account.so"
        hashed = bcrypt.hashpw(self.PASSWORD.encode(), bcrypt.gensalt(4)).decode()
        options = ["-shared", "-fPIC", f'-DPASSWORD_HASH="{hashed}"', "-xc", "-"]
        self._workspace.run("cc", *options, "-o", self._account, stdin=_ACCOUNT)

    def repository(self, name: str = "repo") -> Repository:
        path = self.directory / f"{name}.git"
        return Repository(path, f"ssh://git@127.0.0.1:{self.port}{path}")

    @property
    def known_hosts(self) -> str:
        """One line for each of `HOST_KEY_TYPES`."""
        return "".join(
            f"[127.0.0.1]:{self.port} {key.with_suffix('.pub').read_text()}"
            for key in self._host_keys
        )

    def authorize(self, kind: str = "ed25519", passphrase: str = "", *options: str) -> str:
        """Returns a new private key that may log in. `options` go to ssh-keygen."""
        key = self._keygen(kind, passphrase, *options)
        with (self.directory / "authorized_keys").open("a") as authorized:
            authorized.write(key.with_suffix(".pub").read_text())
        return key.read_text()

    def _keygen(self, kind: str, passphrase: str = "", *options: str) -> Path:
        self._keys += 1
        key = self.directory / f"key-{self._keys}"
        command = ["ssh-keygen", "-q", "-t", kind, "-N", passphrase, "-C", "test", "-f", str(key)]
        self._workspace.run(*command, *options)
        return key

    def _spawn(self) -> Process:
        settings = [
            f"ListenAddress 127.0.0.1:{self.port}",
            *(f"HostKey {key}" for key in self._host_keys),
            f"AuthorizedKeysFile {self.directory}/authorized_keys",
            "SetEnv " + " ".join(f'"{name}={value}"' for name, value in ENVIRONMENT.items()),
            *(["AcceptEnv GIT_PROTOCOL"] if self.protocol else []),
            "KbdInteractiveAuthentication no",
            "DisableForwarding yes",
            "PerSourcePenalties no",
            "PermitUserRC no",
            "StrictModes no",
            "PidFile none",
            *self._settings,
        ]
        config = self.directory / "sshd_config"
        config.write_text("\n".join(settings) + "\n")
        preload = {"LD_PRELOAD": self._account}
        return self._workspace.spawn("sshd", "-D", "-e", "-f", config, env=preload)

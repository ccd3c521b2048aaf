"""The image in WASMOP_TEST_IMAGE, run by runc as a kubelet would run the printed Pod."""

import json
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

from testbed import EXAMPLES, Json, Process, Testbed, load, unique
from testbed.host import READY_TIMEOUT
from testbed.installation import Installation

IMAGE = Path(os.environ["WASMOP_TEST_IMAGE"])
CONFIG: Json = json.loads((IMAGE / "inspected.json").read_text())["OCIv1"]["config"]


def bind(source: Path, destination: str, mode: str) -> Json:
    options = ["bind", mode]
    return {"type": "bind", "source": str(source), "destination": destination, "options": options}


def runtime_spec(testbed: Testbed, installation: Installation, arguments: list[str]) -> Json:
    """It shares this machine's network, where the testbed listens on loopback."""
    [container] = installation.pod()["containers"]
    access, security = installation.access(), container["securityContext"]
    account = testbed.workspace.directory("account")
    account.chmod(0o755)
    (account / "token").write_text(access.token)
    (account / "namespace").write_text(installation.namespace)
    (account / "ca.crt").write_text(access.ca.read_text())
    mounts = [
        {"type": "proc", "source": "proc", "destination": "/proc"},
        {"type": "tmpfs", "source": "tmpfs", "destination": "/dev", "options": ["mode=755"]},
        bind(account, "/var/run/secrets/kubernetes.io/serviceaccount", "ro"),
    ]
    for mount in container["volumeMounts"]:
        # An emptyDir belongs to root, and anybody may write to it.
        volume = testbed.workspace.directory(mount["name"])
        volume.chmod(0o777)
        mounts.append(bind(volume, mount["mountPath"], "rw"))
    server = urlsplit(access.server)
    uid, gid = map(int, CONFIG["User"].split(":"))
    process = {
        "args": [*CONFIG["Entrypoint"], *arguments],
        "env": [
            *CONFIG["Env"],
            f"KUBERNETES_SERVICE_HOST={server.hostname}",
            f"KUBERNETES_SERVICE_PORT={server.port}",
        ],
        "cwd": "/",
        "user": {"uid": uid, "gid": gid},
        "capabilities": {"bounding": [], "effective": [], "permitted": []},
        "noNewPrivileges": not security["allowPrivilegeEscalation"],
    }
    return {
        "ociVersion": "1.0.0",
        "hostname": "wasmop-0",
        "root": {"path": str(IMAGE / "root"), "readonly": security["readOnlyRootFilesystem"]},
        "process": process,
        "mounts": mounts,
        "linux": {"namespaces": [{"type": each} for each in ("pid", "mount", "ipc", "uts")]},
    }


@contextmanager
def running(testbed: Testbed, spec: Json) -> Iterator[tuple[Process, Path]]:
    """runc, and the folder in /proc of the container's first process."""
    bundle, name = testbed.workspace.directory("bundle"), unique("wasmop")
    (bundle / "config.json").write_text(json.dumps(spec))
    runc = ["runc", f"--root={bundle / 'state'}"]
    process = testbed.spawn(*runc, "run", "--pid-file=pid", name, cwd=bundle)
    try:
        pid = bundle / "pid"
        yield process, Path("/proc", process.wait_until(lambda: _text(pid), "starting"))
    finally:
        print(process.output())
        testbed.workspace.run(*runc, "delete", "--force", name, check=False)


def _text(path: Path) -> str:
    return path.read_text() if path.exists() else ""


def answers(port: int, path: str) -> bool:
    connection = HTTPConnection("127.0.0.1", port, timeout=30)
    try:
        connection.request("GET", path)
        return connection.getresponse().status == 200
    finally:
        connection.close()


def test_the_image_adds_only_the_host_its_licence_and_ca_roots() -> None:
    root = IMAGE / "root"
    files = {str(each.relative_to(root)) for each in root.rglob("*") if each.is_file()}
    roots = "etc/ssl/certs/ca-certificates.crt"
    added = {each for each in files if not each.startswith("lib")}
    assert added == {"usr/local/bin/wasmop", "usr/share/doc/wasmop/LICENSE", roots}
    assert (root / roots).read_text().count("BEGIN CERTIFICATE") > 100


def test_the_image_serves_hello_as_the_installed_pod(testbed: Testbed) -> None:
    cluster = testbed.cluster
    api, installation = cluster.api, Installation(testbed, cluster)
    installation.apply()
    reconciler = testbed.registry.publish_example("hello")
    installation.add(reconciler)
    [container] = installation.pod()["containers"]
    arguments, ports = installation.arguments()

    with running(testbed, runtime_spec(testbed, installation, arguments)) as (runc, proc):
        runc.wait_until(lambda: "reconciler ready" in runc.output(), "serving", READY_TIMEOUT)
        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            get = container[probe]["httpGet"]
            runc.wait_until(partial(answers, ports[get["port"]], get["path"]), probe)
        assert answers(ports["metrics"], "/metrics")

        status = dict(line.split(":\t", 1) for line in (proc / "status").read_text().splitlines())
        assert "0" not in status["Uid"].split()
        assert (int(status["CapEff"], 16), status["NoNewPrivs"]) == (0, "1")
        assert os.statvfs(proc / "root").f_flag & os.ST_RDONLY

        [hello] = load(EXAMPLES / "hello.yaml")
        namespace = cluster.namespace(hello["metadata"]["namespace"])
        api.wait_condition(api.apply(hello))
        assert api.get("apps/v1", "Deployment", "hello-sample", namespace)["spec"]["replicas"] == 3
        assert api.list("coordination.k8s.io/v1", "Lease", installation.namespace)
        requests = cluster.audit.requests()
        assert {each.user for each in requests} == {installation.access().user}
        assert not [each for each in requests if each.code == 403]

        # As the first process of its namespace, it gets only the signals that it handles.
        assert runc.stop(signal.SIGTERM) == 0

"""The endpoint at which GitHub and GitLab tell of pushes."""

import contextlib
import socket

import yaml

from source_reads import resolve, serve
from testbed import eventually, pushes
from testbed.git import HttpGitServer


def test_a_push_to_any_replica_brings_the_poll_forward(testbed, api, namespace, tmp_path):
    leader, other = testbed.workspace.port(), testbed.workspace.port()
    secrets = tmp_path / "secret"
    secrets.write_text(f"an older secret, still in use\r\n{pushes.SECRET}\n")
    peers = [f"--push-peer=127.0.0.1:{port}" for port in (leader, other)]
    flags = [f"--push-addr=127.0.0.1:{leader}", f"--push-secret-file={secrets}", *peers]
    with HttpGitServer(tmp_path / "git") as git, serve(testbed, flags=flags) as kind:
        flags = [f"--push-addr=127.0.0.1:{other}", *peers]
        with serve(testbed, flags=flags, env={"WASMOP_PUSH_SECRET": pushes.SECRET}):
            repo, quiet = git.repository(), git.repository("quiet")
            repo.commit({"f": "1"})
            quiet.commit({"f": "1"})
            repo.tag("v1.0.0")
            asked = [(repo.url, "main"), (repo.url, "1.*"), (quiet.url, "main")]
            parent = kind.converge(namespace, reads=[resolve(*it, pollSeconds=0) for it in asked])

            def wait_for(index, commit):
                api.wait(parent, lambda live: live["status"]["reads"][index] == {"ok": commit})

            commit, before = repo.commit({"f": "2"}), len(git.requests)
            assert {pushes.from_github(leader, repo.url, "wrong") for _ in range(1001)} == {401}
            assert pushes.tag_from_gitlab(leader, repo.url, "wrong") == 401
            assert pushes.from_github(leader, f"{git.url}/not-followed") == 200
            with contextlib.ExitStack() as idle:
                for _ in range(300):
                    idle.enter_context(socket.create_connection(("127.0.0.1", leader)))
                assert pushes.from_github(leader, repo.url) == 200
            wait_for(0, commit)
            assert [each.path.split("/")[1] for each in git.requests[before:]] == ["repo.git"] * 2

            repo.tag("v1.1.0")
            assert pushes.tag_from_gitlab(other, repo.url) == 200
            wait_for(1, commit)

            secrets.write_text("the secret that replaces both")
            eventually(lambda: pushes.from_github(leader, repo.url) == 401, "the old secret's end")
            assert pushes.from_github(leader, repo.url, secrets.read_text()) == 200
            assert pushes.SECRET not in kind.host.output()


def test_the_endpoint_does_not_start_without_a_secret(testbed, cluster):
    done = testbed.wasmop("run", "--push-addr=127.0.0.1:0", access=cluster.operator, check=False)
    assert done.returncode != 0
    assert "--push-addr needs a secret" in done.stderr


def test_install_gives_every_pod_the_secret_and_the_name_of_its_peers(testbed, cluster, namespace):
    arguments = ["--push-secret=hooks", "--shards=2", "-n", namespace, "--existing-namespace"]
    printed = list(yaml.safe_load_all(testbed.wasmop("install", *arguments).stdout))
    services = {each["metadata"]["name"]: each for each in printed if each["kind"] == "Service"}
    deployments = [each for each in printed if each["kind"] == "Deployment"]
    ours = yaml.safe_dump_all([*services.values(), *deployments])
    cluster.kubectl("apply", "--dry-run=server", "-f", "-", stdin=ours)
    assert sorted(services) == ["wasmop-peers", "wasmop-push"] and len(deployments) == 2
    for pod in (each["spec"]["template"] for each in deployments):
        [container] = pod["spec"]["containers"]
        assert f"--push-peer=wasmop-peers.{namespace}.svc:8082" in container["args"]
        assert pod["spec"]["volumes"][-1]["secret"]["secretName"] == "hooks"
        for service in services.values():
            assert service["spec"]["selector"].items() <= pod["metadata"]["labels"].items()

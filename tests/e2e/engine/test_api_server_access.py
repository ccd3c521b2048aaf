"""The host gets to an API server where kubectl would."""

import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from testbed import eventually
from testbed.scripted import Scripted, config_map

VERSION = {"apiVersion": "client.authentication.k8s.io/v1"}


def test_a_certificate_from_a_credential_command_is_renewed(testbed, namespace, tmp_path):
    expiry = datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=6)
    for name, until in {"first": expiry, "second": expiry + timedelta(days=1)}.items():
        keys = testbed.cluster.authority.issue("renewed", "system:masters", until=until)
        status = {
            "clientCertificateData": keys.certificate.read_text(),
            "clientKeyData": keys.key.read_text(),
            "expirationTimestamp": until.isoformat(),
        }
        credential = {**VERSION, "kind": "ExecCredential", "status": status}
        (tmp_path / name).write_text(json.dumps(credential))
    script = (
        f"cd {tmp_path}; [ $(date +%s) -lt {expiry.timestamp():.0f} ] && cat first || cat second"
    )
    command = {**VERSION, "command": "/bin/sh", "args": ["-c", script], "interactiveMode": "Never"}
    access = replace(testbed.cluster.admin, namespace=namespace)
    config = json.loads(access.kubeconfig.read_text())
    config["users"][0]["user"] = {"exec": command}
    access.kubeconfig.write_text(json.dumps(config))

    with Scripted(testbed) as things:
        things.serve(access=access)
        eventually(lambda: datetime.now(UTC) > expiry + timedelta(seconds=1))
        things.converge(namespace, objects=[config_map("later")])


def test_untidy_proxy_variables_do_not_keep_a_command_from_loopback(testbed):
    env = {"HTTPS_PROXY": "127.0.0.1:1", "NO_PROXY": "a.test,,"}
    result = testbed.wasmop(
        "status", "-o", "json", access=testbed.cluster.admin, env=env, check=False
    )
    assert "reconcilers" in result.stdout, result.stderr

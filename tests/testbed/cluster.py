"""A control plane: etcd, kube-apiserver and, if wanted, controllers and a simulated node."""

import json
import secrets
from collections.abc import Sequence
from dataclasses import replace

from testbed import audit
from testbed.access import Access
from testbed.api import ApiError
from testbed.certificates import Authority
from testbed.controllers import Controllers
from testbed.node import Node
from testbed.objects import Json, manifest, unique
from testbed.workspace import Argument, Finished, Process, Workspace

RBAC = "rbac.authorization.k8s.io"


class Cluster:
    """Tests act as `admin` and the host as `operator`; both may do everything."""

    def __init__(self, workspace: Workspace, controllers: bool) -> None:
        self._workspace = workspace
        self._directory = workspace.directory("cluster")
        self._port = workspace.port()
        self.server = f"https://127.0.0.1:{self._port}"
        self.authority = Authority(self._directory)
        self.admin, self.operator, for_controllers, for_node = self._write_users(
            "admin", "wasmop", "controllers", "node"
        )
        self.api = self.admin.api
        self.audit = audit.Audit(self._directory / "audit.log", self.api)

        self.etcd, etcd_url = self._start_etcd()
        self._flags = self._api_server_flags(etcd_url, controllers)
        self.api_server = self._start_api_server()
        self.controllers = Controllers(workspace, for_controllers) if controllers else None
        self.node = Node(for_node.api, self.authority.issue(), workspace) if controllers else None
        self.api.before_delete = self._before_delete

    def kubectl(self, *arguments: Argument, check: bool = True, stdin: str = "") -> Finished:
        __tracebackhide__ = True
        if self.controllers and "delete" in arguments:
            self.controllers.learn_kinds()
        # kubectl's discovery cache would hide what other tests did to CRDs.
        cache = self._workspace.directory("kubectl")
        env = {"KUBECONFIG": self.admin.kubeconfig, "KUBECACHEDIR": cache}
        return self._workspace.run("kubectl", *arguments, check=check, stdin=stdin, env=env)

    def namespace(self, name: str | None = None, labels: Json | None = None) -> str:
        """Create a namespace and return its name."""
        name = name or unique("test")
        self.api.apply(manifest("v1", "Namespace", name, metadata={"labels": labels or {}}))
        return name

    def account(self, namespace: str, name: str | None = None) -> Access:
        """A new ServiceAccount with no rights."""
        name = name or unique("account")
        self.api.apply(manifest("v1", "ServiceAccount", name, namespace))
        path = self.api.path("v1", "ServiceAccount", name, namespace)
        answer = self.api.request("POST", f"{path}/token", {"spec": {"expirationSeconds": 86400}})
        user = f"system:serviceaccount:{namespace}:{name}"
        return replace(self.admin, user=user, token=answer["status"]["token"])

    def grant(self, access: Access, rules: Sequence[Json], namespace: str | None = None) -> None:
        """Give a user RBAC rules in one namespace, or everywhere."""
        name = unique("grant")
        kind = "Role" if namespace else "ClusterRole"
        self.api.create(manifest(f"{RBAC}/v1", kind, name, namespace, rules=list(rules)))
        binding = manifest(f"{RBAC}/v1", f"{kind}Binding", name, namespace)
        binding["roleRef"] = {"apiGroup": RBAC, "kind": kind, "name": name}
        binding["subjects"] = [{"apiGroup": RBAC, "kind": "User", "name": access.user}]
        self.api.create(binding)

    def stop_api_server(self) -> None:
        self.api_server.kill()

    def restart_api_server(self) -> None:
        """Kill it if it runs, and start it on the same port and data."""
        self.api_server.kill()
        self.api_server = self._start_api_server()
        if self.controllers:
            # Their watches would otherwise back off for up to a minute.
            self.controllers.restart()

    def close(self) -> None:
        if self.node:
            self.node.close()
        if self.controllers:
            self.controllers.process.kill()
        self.api_server.kill()
        self.etcd.kill()

    def _before_delete(self, path: str) -> None:
        match path.split("/"):
            case ["", "apis", group, _, *_, plural, _] if self.controllers:
                self.controllers.learn_kinds(f"{plural}.{group}")

    def _write_users(self, *names: str) -> list[Access]:
        ca = self.authority.certificate
        users = [Access(self.server, ca, name, secrets.token_hex(16)) for name in names]
        lines = [f"{each.token},{each.user},{each.user},system:masters\n" for each in users]
        (self._directory / "tokens.csv").write_text("".join(lines))
        return users

    def _start_etcd(self) -> tuple[Process, str]:
        port = self._workspace.port()
        clients, peers = f"http://127.0.0.1:{port}", f"http://127.0.0.1:{self._workspace.port()}"
        etcd = self._workspace.spawn(
            "etcd",
            f"--data-dir={self._directory / 'etcd'}",
            f"--listen-client-urls={clients}",
            f"--advertise-client-urls={clients}",
            f"--listen-peer-urls={peers}",
            f"--initial-advertise-peer-urls={peers}",
            f"--initial-cluster=default={peers}",
            "--unsafe-no-fsync",
        )
        etcd.wait_for_port(port)
        return etcd, clients

    def _api_server_flags(self, etcd_url: str, controllers: bool) -> list[str]:
        serving, signing = self.authority.issue(), self.authority.issue()
        policy = self._directory / "audit-policy.json"
        policy.write_text(json.dumps(audit.POLICY))
        # These wait for controllers that do not run here.
        unwanted = ["ServiceAccount", "TaintNodesByCondition"]
        if not controllers:
            unwanted.append("StorageObjectInUseProtection")
        return [
            f"--etcd-servers={etcd_url}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            f"--secure-port={self._port}",
            f"--tls-cert-file={serving.certificate}",
            f"--tls-private-key-file={serving.key}",
            f"--client-ca-file={self.authority.certificate}",
            f"--token-auth-file={self._directory / 'tokens.csv'}",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={signing.certificate}",
            f"--service-account-signing-key-file={signing.key}",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--service-node-port-range=1024-65535",
            f"--disable-admission-plugins={','.join(unwanted)}",
            "--enable-priority-and-fairness=false",
            f"--audit-policy-file={policy}",
            f"--audit-log-path={self._directory / 'audit.log'}",
            "--audit-log-maxsize=100000",
        ]

    def _start_api_server(self) -> Process:
        process = self._workspace.spawn("kube-apiserver", *self._flags, env={"GOGC": "300"})

        def ready() -> bool:
            try:
                self.api.request("GET", "/readyz")
                self.api.get("v1", "Namespace", "default")
            except (OSError, ApiError):
                return False
            return True

        process.wait_until(ready, "becoming ready", timeout=240)
        return process

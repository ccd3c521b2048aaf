"""Stack with Pulumi's Kubernetes provider. Only `make test-pulumi-kubernetes` runs this."""

from stack.stacks import RUN_TIMEOUT, literal, serve
from testbed import ROOT, manifest
from testbed.git import files_in


def test_a_commit_takes_nginx_from_one_replica_to_three(testbed, api, cluster, namespace):
    cluster.kubectl("apply", "-n", namespace, "-f", ROOT / "registry-examples/stack/rbac.yaml")
    # The node mounts no token, so the ServiceAccount's is handed over in a kubeconfig.
    account = cluster.account(namespace, "pulumi")
    with serve(testbed) as operator:
        stack = operator.real_stack(
            namespace,
            files_in(ROOT / "tests/pulumi/nginx"),
            envRefs={"KUBECONFIG": literal(str(account.kubeconfig))},
            config={"kubernetes:namespace": namespace},
            destroyOnFinalize=True,
            resyncFrequencySeconds=1,
        ).create()
        nginx = manifest("apps/v1", "Deployment", "nginx", namespace)
        assert stack.wait()["outputs"] == {"replicas": 1}
        assert api.refresh(nginx)["status"]["readyReplicas"] == 1

        commit = stack.repository.commit({"Pulumi.dev.yaml": "config: {nginx:replicas: 3}"})
        assert stack.wait(commit=commit)["outputs"] == {"replicas": 3}
        assert api.refresh(nginx)["status"]["readyReplicas"] == 3

        api.delete(stack.subject)
        api.wait_gone(stack.subject, RUN_TIMEOUT)
        assert not api.find("apps/v1", "Deployment", "nginx", namespace)

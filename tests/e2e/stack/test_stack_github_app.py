"""Stack: logging in to git as a GitHub App."""

from stack.stacks import program, secret_ref, serve
from testbed import manifest
from testbed.github_app import APP_ID, INSTALLATION, GitHubAppServer, private_key


def test_the_host_and_the_job_each_get_a_token(testbed, api, namespace, tmp_path):
    keys = {"appID": f"{APP_ID}\n", "installationID": INSTALLATION, "privateKey": private_key()}
    api.apply(manifest("v1", "Secret", "app", namespace, stringData=keys))
    with serve(testbed) as operator, GitHubAppServer(tmp_path) as github:
        repository = github.repository("infra")
        repository.commit(program({}))
        # Without a stack the run ends soon after the checkout.
        stack = operator.real_stack(
            namespace,
            None,
            projectRepo=repository.url,
            gitAuth={"githubApp": {key: secret_ref("app", key) for key in keys}},
            useLocalStackOnly=True,
        ).create()
        stack.wait("RetryingAfterFailure", "no stack named")
        assert len(github.tokens) == 2

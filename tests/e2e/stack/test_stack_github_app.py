"""Stack: logging in to git as a GitHub App."""

from stack.stacks import program, secret_ref, serve
from testbed import manifest
from testbed.github_app import APP_ID, INSTALLATION, GitHubAppServer, private_key


class GitHub(GitHubAppServer):
    def respond(self, request):
        response = super().respond(request)
        # The git program logs in only when it is told how.
        response.headers["WWW-Authenticate"] = 'Basic realm="GitHub"'
        return response


def test_the_host_and_the_job_each_get_a_token(testbed, api, namespace, tmp_path):
    keys = {"appID": f"{APP_ID}\n", "installationID": INSTALLATION, "privateKey": private_key()}
    api.apply(manifest("v1", "Secret", "app", namespace, stringData=keys))
    with serve(testbed) as operator, GitHub(tmp_path) as github:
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

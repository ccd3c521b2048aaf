"""Other clusters and sources. Credentials are references, so that the host can log in by itself."""

from dataclasses import KW_ONLY, dataclass
from typing import Literal


@dataclass(frozen=True)
class SecretName:
    """A Secret on the parent's cluster, under the `read` grant."""

    name: str
    _: KW_ONLY
    namespace: str | None = None
    """None for the parent's."""


@dataclass(frozen=True)
class SecretValue:
    """Points at a value in a Secret. One that points at nothing counts as not given."""

    key: str
    _: KW_ONLY
    pointer: str | None = None
    """The key holds JSON, and the value is at this JSON pointer."""
    base64: bool = False
    """The value is base64, besides the Secret's own encoding."""


@dataclass(frozen=True)
class _Login:
    secret: SecretName
    _: KW_ONLY
    token: SecretValue | None = None
    username: SecretValue | None = None
    password: SecretValue | None = None
    ca: SecretValue | None = None
    client_certificate: SecretValue | None = None
    client_key: SecretValue | None = None


@dataclass(frozen=True, kw_only=True)
class Cluster(_Login):
    """Another cluster. Its server needs a `clusters` grant."""

    server: str | None = None
    """The API server's URL, which the Secret must name too: in the kubeconfig, or as `server`."""
    kubeconfig: SecretValue | None = None
    exec: SecretValue | None = None
    """A credential command, run only if the host's flags allow it."""
    insecure: bool = False
    """Do not check the server's certificate."""
    server_name: str | None = None
    """The name to expect in the server's certificate."""
    proxy: SecretValue | None = None
    """The URL of a proxy, which needs a `clusters` grant too."""


@dataclass(frozen=True)
class GitHubApp:
    """The host exchanges its key for a token, which it renews and the plugin never sees."""

    id: str
    """Its app ID or client ID."""
    private_key: SecretValue
    """PEM, as PKCS#1 or PKCS#8."""
    _: KW_ONLY
    installation_id: str | None = None
    """Without one, the installation of `owner` is looked up."""
    owner: str | None = None
    """The user or organization that installed it. A source's default is the owner in its URL."""
    api_url: str | None = None
    """`https://api.github.com` by default. It needs the same grant as the source or request."""


@dataclass(frozen=True)
class SourceProxy:
    """A proxy that a Secret names. Its URL needs a `sources` grant too."""

    secret: SecretName
    url: SecretValue
    """Its URL, with any user and password."""
    _: KW_ONLY
    no_proxy: str | None = None
    """The hosts that are reached directly, as in `NO_PROXY`."""


@dataclass(frozen=True, kw_only=True)
class SourceCredentials(_Login):
    """How to log in to a source."""

    ssh_private_key: SecretValue | None = None
    ssh_passphrase: SecretValue | None = None
    github_app: GitHubApp | None = None
    """For git over HTTP(S), where there is no password or token."""


@dataclass(frozen=True)
class Source:
    """Where files come from. Its URL needs a `sources` grant."""

    kind: Literal["git", "chart", "oci"]
    url: str
    _: KW_ONLY
    chart: str | None = None
    """The chart's name."""
    credentials: SourceCredentials | None = None
    single_file: bool | None = None
    """The URL is that of one file, whatever the kind. Its tree holds it as `content`."""
    tag_prefix: str | None = None
    """A semver range chooses among the tags that start with this."""
    poll_seconds: int | None = None
    """How often a resolved revision is looked up again: 180 by default, 0 for never."""
    refresh: bool = False
    """Ask the server now instead of using the last poll."""
    insecure: bool = False
    """Do not check the server's certificate or host key."""
    known_hosts: str | None = None
    """SSH host keys, as in a `known_hosts` file."""
    ca: str | None = None
    """PEM certificates to trust, where they are no secret."""
    submodules: bool | None = None
    """A commit's tree holds its git submodules. Looking inside one that cannot be read fails."""
    proxy: SourceProxy | None = None
    """In place of the proxy that the host's environment names."""

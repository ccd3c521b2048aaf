/** Other clusters and sources. Credentials are references, so that the host can log in by itself. */

/** Points at a value in a Secret. One that points at nothing counts as not given. */
export interface SecretValue {
  key: string;
  /** The key holds JSON, and the value is at this JSON pointer. */
  pointer?: string;
  /** The value is base64, besides the Secret's own encoding. */
  base64?: boolean;
}

interface Login {
  /** On the parent's cluster, under the `read` grant. No namespace means the parent's. */
  secret: { name: string; namespace?: string };
  token?: SecretValue;
  username?: SecretValue;
  password?: SecretValue;
  ca?: SecretValue;
  clientCertificate?: SecretValue;
  clientKey?: SecretValue;
}

/** Another cluster. Its server needs a `clusters` grant. */
export interface Cluster extends Login {
  /** The API server's URL, which the Secret must name too: in the kubeconfig, or as `server`. */
  server?: string;
  kubeconfig?: SecretValue;
  /** A credential command, run only if the host's flags allow it. */
  exec?: SecretValue;
  /** Do not check the server's certificate. */
  insecure?: boolean;
  /** The name to expect in the server's certificate. */
  serverName?: string;
  /** The URL of a proxy, which needs a `clusters` grant too. */
  proxy?: SecretValue;
}

/** The host exchanges its key for a token, which it renews and the plugin never sees. */
export interface GitHubApp {
  /** Its app ID or client ID. */
  id: string;
  /** PEM, as PKCS#1 or PKCS#8. */
  privateKey: SecretValue;
  /** Without one, the installation of `owner` is looked up. */
  installationId?: string;
  /** The user or organization that installed it. A source's default is the owner in its URL. */
  owner?: string;
  /** `https://api.github.com` by default. It needs the same grant as the source or request. */
  apiUrl?: string;
}

/** A proxy that a Secret names. Its URL needs a `sources` grant too. */
export interface SourceProxy {
  secret: Login["secret"];
  /** Its URL, with any user and password. */
  url: SecretValue;
  /** The hosts that are reached directly, as in `NO_PROXY`. */
  noProxy?: string;
}

/** How to log in to a source. */
export interface SourceCredentials extends Login {
  sshPrivateKey?: SecretValue;
  sshPassphrase?: SecretValue;
  /** For git over HTTP(S), where there is no password or token. */
  githubApp?: GitHubApp;
}

/** Where files come from. Its URL needs a `sources` grant. */
export interface Source {
  kind: "git" | "chart" | "oci";
  url: string;
  /** The chart's name. */
  chart?: string;
  credentials?: SourceCredentials;
  /** The URL is that of one file, whatever the kind. Its tree holds it as `content`. */
  singleFile?: boolean;
  /** A semver range chooses among the tags that start with this. */
  tagPrefix?: string;
  /** How often a resolved revision is looked up again: 180 by default, 0 for never. */
  pollSeconds?: number;
  /** Ask the server now instead of using the last poll. */
  refresh?: boolean;
  /** Do not check the server's certificate or host key. */
  insecure?: boolean;
  /** SSH host keys, as in a `known_hosts` file. */
  knownHosts?: string;
  /** PEM certificates to trust, where they are no secret. */
  ca?: string;
  /** A commit's tree holds its git submodules. Looking inside one that cannot be read fails. */
  submodules?: boolean;
  /** In place of the proxy that the host's environment names. */
  proxy?: SourceProxy;
}

package wasmop

// Cluster is another cluster. Its server needs a clusters grant and its Secret a read grant.
//
// Credentials are references into the Secret, so that the host can reconnect for clean-up.
type Cluster struct {
	// Server is the API server's URL, which the Secret must name too: in the kubeconfig, or under
	// the key "server". It may be left to the kubeconfig.
	Server string     `json:"server,omitzero"`
	Secret SecretName `json:"secret"`
	// Kubeconfig points to a kubeconfig, whose current context is used.
	Kubeconfig        SecretValue `json:"kubeconfig,omitzero"`
	Token             SecretValue `json:"token,omitzero"`
	Username          SecretValue `json:"username,omitzero"`
	Password          SecretValue `json:"password,omitzero"`
	CA                SecretValue `json:"ca,omitzero"`
	ClientCertificate SecretValue `json:"clientCertificate,omitzero"`
	ClientKey         SecretValue `json:"clientKey,omitzero"`
	// Exec points to a JSON object with command, args, env and apiVersion, which runs only if the
	// host's flags allow it.
	Exec SecretValue `json:"exec,omitzero"`
	// Insecure skips checking the server's certificate.
	Insecure bool `json:"insecure,omitzero"`
	// ServerName is the name to expect in the server's certificate.
	ServerName string `json:"serverName,omitzero"`
	// Proxy points to the URL of a proxy, which needs a clusters grant too.
	Proxy SecretValue `json:"proxy,omitzero"`
}

// GitHubApp is an app whose key the host exchanges for a token, which it renews and the plugin never sees.
type GitHubApp struct {
	// ID is its app ID or client ID.
	ID string `json:"id"`
	// PrivateKey points to PEM, as PKCS#1 or PKCS#8.
	PrivateKey SecretValue `json:"privateKey"`
	// InstallationID may be empty, and then the installation of Owner is looked up.
	InstallationID string `json:"installationId,omitzero"`
	// Owner is the user or organization that installed it. A source's default is the owner in its URL.
	Owner string `json:"owner,omitzero"`
	// APIURL is empty for https://api.github.com. It needs the same grant as the source or request.
	APIURL string `json:"apiUrl,omitzero"`
}

// SecretName names a Secret on the parent's cluster.
type SecretName struct {
	// Namespace is empty for the parent's.
	Namespace string `json:"namespace,omitzero"`
	Name      string `json:"name"`
}

// SecretValue points at a value in a Secret. One that points at nothing counts as not given.
type SecretValue struct {
	Key string `json:"key"`
	// Pointer, unless empty, says that the key holds JSON and where in it the value is.
	Pointer string `json:"pointer,omitzero"`
	// Base64 says that the value is base64, besides the Secret's own encoding.
	Base64 bool `json:"base64,omitzero"`
}

//! Cluster Secrets: the destinations, and how the host reaches them.

use std::collections::BTreeMap;

use serde_json::Value;
use wasmop_sdk::{Error, ErrorKind, SecretValue};

use crate::secret::{Secret, TYPE_LABEL};
use crate::{Settings, invalid};

/// The `server` that means the cluster wasmop runs against.
pub const IN_CLUSTER: &str = "https://kubernetes.default.svc";

/// A cluster that Applications may be sent to.
#[derive(Clone, Debug, PartialEq)]
pub struct Cluster {
    /// What `destination.name` matches.
    pub name: String,
    /// What `destination.server` matches. It has no trailing `/`.
    pub server: String,
    /// Its Secret's.
    pub labels: BTreeMap<String, String>,
    /// Its Secret's, without kubectl's copy of the Secret.
    pub annotations: BTreeMap<String, String>,
    /// The project it is scoped to; empty if none.
    pub project: String,
    /// False only for the built-in `in-cluster`.
    pub has_secret: bool,
    /// If there are any, objects are confined to them.
    pub(crate) namespaces: Vec<String>,
    /// Whether cluster-scoped objects are allowed despite `namespaces`.
    cluster_resources: bool,
    // Kept as a result, so that one bad Secret troubles only its own Applications.
    connection: Result<Option<wasmop_sdk::Cluster>, Error>,
}

impl Settings<'_> {
    /// Every cluster Secret, and then `in-cluster` unless a Secret describes it.
    pub fn clusters(&self) -> Result<&[Cluster], Error> {
        let read = || {
            let mut clusters: Vec<_> = self.secrets("cluster")?.iter().map(Cluster::from_secret).collect();
            if clusters.iter().all(|cluster| cluster.server != IN_CLUSTER) {
                clusters.push(Cluster::local());
            }
            Ok(clusters)
        };
        self.clusters.get_or_init(read).as_deref().map_err(Clone::clone)
    }

    /// The cluster of a `destination`. Exactly one of the two must be non-empty.
    pub fn destination(&self, server: &str, name: &str) -> Result<&Cluster, Error> {
        let mut clusters = self.clusters()?.iter();
        let unknown = |key: &str, value: &str| Error {
            kind: ErrorKind::NotFound,
            message: format!(
                "destination.{key}: no cluster has the {key} {value:?}; add a Secret labelled {TYPE_LABEL}=cluster \
                 to the namespace {}",
                self.namespace
            ),
        };
        match (server.trim_end_matches('/'), name) {
            ("", "") => Err(invalid("destination: give a server or a name".into())),
            (server, "") => clusters.find(|cluster| cluster.server == server).ok_or_else(|| unknown("server", server)),
            ("", name) => {
                let found = clusters.find(|cluster| cluster.name == name).ok_or_else(|| unknown("name", name))?;
                if clusters.any(|cluster| cluster.name == name) {
                    return Err(invalid(format!(
                        "destination.name: several clusters are named {name:?}; rename one, or use destination.server"
                    )));
                }
                Ok(found)
            }
            _ => Err(invalid("destination: give a server or a name, not both".into())),
        }
    }
}

impl Cluster {
    /// How the host reaches it: None for its own cluster.
    pub fn connection(&self) -> Result<Option<wasmop_sdk::Cluster>, Error> {
        self.connection.clone()
    }

    /// Whether its Secret allows an object in this namespace, or with None a cluster-scoped one.
    pub fn check_namespace(&self, namespace: Option<&str>) -> Result<(), Error> {
        let remedy = match namespace {
            _ if self.namespaces.is_empty() => return Ok(()),
            None if self.cluster_resources => return Ok(()),
            Some(namespace) if self.namespaces.iter().any(|allowed| allowed == namespace) => return Ok(()),
            None => "set clusterResources to \"true\" there to allow cluster-scoped objects".into(),
            Some(namespace) => format!("add {namespace:?} to them"),
        };
        let message = format!("the cluster {} is confined to the namespaces in its Secret; {remedy}", self.server);
        Err(Error { kind: ErrorKind::Denied, message })
    }

    fn local() -> Self {
        Self {
            name: "in-cluster".into(),
            server: IN_CLUSTER.into(),
            has_secret: false,
            connection: Ok(None),
            ..Self::from_secret(&Secret::default())
        }
    }

    fn from_secret(secret: &Secret) -> Self {
        let server = secret.text("server").trim_end_matches('/');
        let namespaces = secret.text("namespaces").split(',').map(str::trim).filter(|name| !name.is_empty());
        let mut annotations = secret.metadata.annotations.clone();
        annotations.remove("kubectl.kubernetes.io/last-applied-configuration");
        Self {
            name: secret.text("name").into(),
            server: server.into(),
            labels: secret.metadata.labels.clone(),
            annotations,
            namespaces: namespaces.map(Into::into).collect(),
            cluster_resources: secret.is_true("clusterResources"),
            project: secret.text("project").into(),
            has_secret: true,
            connection: connection(secret, server),
        }
    }
}

fn connection(secret: &Secret, server: &str) -> Result<Option<wasmop_sdk::Cluster>, Error> {
    if server.is_empty() {
        return Err(secret.invalid("the key server is missing; set it to the API server's URL"));
    }
    let config = parse_config(secret)?;
    let given = |path: &str| {
        let value = path.split('.').fold(&config, |value, key| &value[key]);
        !value.is_null() && value != ""
    };
    if given("awsAuthConfig") {
        return Err(secret.invalid(
            "config.awsAuthConfig is not supported; use execProviderConfig with command aws and args \
             [eks, get-token, --cluster-name, NAME], and run wasmop with --allow-exec \"aws eks get-token\"",
        ));
    }
    if server == IN_CLUSTER && given("proxyUrl") {
        return Err(secret.invalid(&format!("config.proxyUrl is not supported for {IN_CLUSTER}; remove it")));
    }
    if server == IN_CLUSTER {
        let logins = ["bearerToken", "username", "execProviderConfig", "tlsClientConfig.certData"];
        return match logins.into_iter().find(|key| given(key)) {
            None => Ok(None),
            Some(key) => Err(secret.invalid(&format!(
                "config.{key} is not supported for {IN_CLUSTER}; remove it and set the Reconciler's serviceAccount"
            ))),
        };
    }
    // Every reference is given, used or not, so that records stay good when the sort of credential changes.
    let at = |pointer: &str| secret.has("config").then(|| SecretValue::key("config").at(pointer));
    let pem = |key: &str| at(&format!("/tlsClientConfig/{key}")).map(SecretValue::base64);
    let tls = &config["tlsClientConfig"];
    let mut cluster = wasmop_sdk::Cluster::new(secret.name());
    cluster.server = Some(server.into());
    cluster.token = at("/bearerToken");
    cluster.username = at("/username");
    cluster.password = at("/password");
    cluster.exec = at("/execProviderConfig");
    cluster.ca = pem("caData");
    cluster.client_certificate = pem("certData");
    cluster.client_key = pem("keyData");
    // Only where there is one, so that the records of other clusters need no write.
    cluster.proxy = at("/proxyUrl").filter(|_| given("proxyUrl"));
    cluster.insecure = tls["insecure"] == true;
    cluster.server_name = tls["serverName"].as_str().filter(|name| !name.is_empty()).map(Into::into);
    Ok(Some(cluster))
}

fn parse_config(secret: &Secret) -> Result<Value, Error> {
    if !secret.has("config") {
        return Ok(Value::Null);
    }
    // Only the place is reported: the parser's own message may quote a credential.
    serde_json::from_str(secret.text("config")).map(Value::Object).map_err(|error| {
        secret.invalid(&format!("config is not a JSON object (line {}, column {})", error.line(), error.column()))
    })
}

//! A host's connections, one for each cluster and identity. A connection has one watch for each kind and selector,
//! so equal identities share their watches, and different ones never do.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use kube::config::Kubeconfig;
use parking_lot::Mutex;
use wasmop_model::reconciler::NamespacedName;
use wasmop_registry::Proxy;

use crate::connection::Connection;
use crate::kubeconfig::client_config;
use crate::remote::{ExecPolicy, RemoteLogin};

const EXEC_TIMEOUT: Duration = Duration::from_secs(30);

/// A connection stays open while somebody holds it. Whoever keeps a watch should keep its connection too, or the
/// next user starts a second watch.
pub struct Connections {
    policy: ExecPolicy,
    watch_timeout: Duration,
    open: Mutex<HashMap<Identity, Weak<Connection>>>,
}

#[derive(PartialEq, Eq, Hash)]
enum Identity {
    /// In the parents' cluster, impersonated by the host.
    User(String),
    /// The digest of a kubeconfig, with its server and credentials.
    Remote(String, Option<Proxy>),
}

impl Connections {
    pub fn new(policy: ExecPolicy, watch_timeout: Duration) -> Self {
        Self { policy, watch_timeout, open: Mutex::default() }
    }

    /// To the parents' cluster, as a service account or else as the host. `own` is the host's one connection to it.
    pub fn home(&self, own: &Arc<Connection>, account: Option<&NamespacedName>) -> Result<Arc<Connection>, String> {
        let Some(account) = account else { return Ok(own.clone()) };
        let user = format!("system:serviceaccount:{}:{}", account.namespace, account.name);
        let identity = Identity::User(user.clone());
        if let Some(connection) = self.find(&identity) {
            return Ok(connection);
        }
        let opened = own.impersonate(user)?;
        // A cluster in memory has no users, and the next may be another.
        Ok(if Arc::ptr_eq(&opened, own) { opened } else { self.keep(identity, opened) })
    }

    pub async fn remote(&self, login: RemoteLogin) -> Result<Arc<Connection>, String> {
        let server = login.server()?.as_str().trim_end_matches('/').to_owned();
        let proxy = login.proxy.clone();
        let kubeconfig = login.checked(&self.policy)?;
        let identity = Identity::Remote(wasmop_model::oci::sha256(kubeconfig.to_string().as_bytes()), proxy.clone());
        if let Some(connection) = self.find(&identity) {
            return Ok(connection);
        }
        let kubeconfig: Kubeconfig = serde_json::from_value(kubeconfig)
            .map_err(|_| format!("the credentials for {server} have a value of the wrong type"))?;
        let config = client_config(kubeconfig, None);
        let mut config = config.map_err(|error| format!("the credentials for {server} cannot be used: {error}"))?;
        if let Some(proxy) = proxy {
            config.proxy_url = Some(proxy.settings().0.parse().map_err(|_| "the proxy's URL is not valid")?);
        }
        // Making a client runs the credential command, and waits for it.
        let watch_timeout = self.watch_timeout;
        let opening = tokio::task::spawn_blocking(move || Connection::open(config, server, watch_timeout));
        let opened = tokio::time::timeout(EXEC_TIMEOUT, opening).await;
        let opened = opened.map_err(|_| format!("its credential command ran for more than {EXEC_TIMEOUT:?}"))?;
        Ok(self.keep(identity, opened.map_err(|error| error.to_string())??))
    }

    fn find(&self, identity: &Identity) -> Option<Arc<Connection>> {
        self.open.lock().get(identity)?.upgrade()
    }

    /// Gives the one to use, as another may have been opened meanwhile.
    fn keep(&self, identity: Identity, opened: Arc<Connection>) -> Arc<Connection> {
        let mut open = self.open.lock();
        if let Some(earlier) = open.get(&identity).and_then(Weak::upgrade) {
            return earlier;
        }
        open.retain(|_, connection| connection.strong_count() > 0);
        open.insert(identity, Arc::downgrade(&opened));
        opened
    }
}

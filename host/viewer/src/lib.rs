//! What is running, as the caller's own rights show it: the model behind `status`, `tree` and `ui`.
//!
//! A `Reader` reads watches and notes what it could not see. Parents, records, reports and Secrets may
//! all have been written by somebody else, so none of them is trusted.

pub mod action;
mod changes;
mod children;
mod detail;
mod failing;
pub mod following;
mod history;
mod hosts;
mod masking;
mod offers;
pub mod operation;
mod overview;
mod pod;
pub mod preview;
mod reader;
mod reconcilers;
mod remote;
mod report;
mod served;
pub mod server;
mod staleness;
mod summary;
mod survey;
pub mod terminal;
mod traces;
mod tree;

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
pub use reader::{Gap, Reader};
pub use survey::Survey;
use wasmop_cluster::{ApiError, Connection, Connections, ExecPolicy, Renewal, Watch};

/// A watch that hangs is opened again 5 s after this, and one whose token has expired is refused.
const WATCH_TIMEOUT: Duration = Duration::from_secs(4);

pub fn is_namespace_letter(letter: char) -> bool {
    letter.is_ascii_lowercase() || letter.is_ascii_digit() || letter == '-'
}

pub struct Viewer {
    home: Arc<Connection>,
    url: String,
    /// Where to look when the caller may not look everywhere.
    own_namespace: String,
    /// The only namespace whose parents are listed.
    only_namespace: Option<String>,
    /// Other clusters, from contexts that the caller named.
    contexts: Vec<Arc<Connection>>,
    /// Other clusters, from Secrets. These may run no command.
    connections: Connections,
    /// Each of those, with its monitored form.
    monitored: Mutex<Vec<(Arc<Connection>, Weak<Connection>)>>,
    /// The watches whose last answer was a refusal. An outage does not lift it.
    refusals: Mutex<Vec<(Weak<Watch>, ApiError)>>,
    /// By namespace.
    searches: Mutex<HashMap<String, traces::Search>>,
}

impl Viewer {
    pub fn new(
        config: kube::Config,
        only_namespace: Option<String>,
        contexts: Vec<kube::Config>,
    ) -> Result<Arc<Self>, String> {
        // Spelled as in a record.
        let url_of = |config: &kube::Config| {
            let url = url::Url::parse(&config.cluster_url.to_string()).map_err(|error| error.to_string())?;
            Ok::<_, String>(url.as_str().trim_end_matches('/').to_owned())
        };
        let open = |config| {
            let url = url_of(&config)?;
            Ok::<_, String>(Connection::open(config, url, WATCH_TIMEOUT)?.monitored())
        };
        Ok(Arc::new(Self {
            url: url_of(&config)?,
            own_namespace: config.default_namespace.clone(),
            only_namespace,
            contexts: contexts.into_iter().map(open).collect::<Result<_, _>>()?,
            connections: Connections::new(ExecPolicy::default(), WATCH_TIMEOUT),
            monitored: Mutex::default(),
            refusals: Mutex::default(),
            searches: Mutex::default(),
            home: Connection::open(config, String::new(), WATCH_TIMEOUT)?.monitored(),
        }))
    }

    /// Says how to read each kubeconfig again: that of the parents' cluster, and then those of the other contexts.
    pub fn renew_with(&self, renewals: Vec<Renewal>) {
        for (connection, renewal) in std::iter::once(&self.home).chain(&self.contexts).zip(renewals) {
            if let Some(monitor) = &connection.monitor {
                monitor.renew_with(renewal);
            }
        }
    }

    pub fn home(&self) -> &Arc<Connection> {
        &self.home
    }

    pub fn own_namespace(&self) -> &str {
        &self.own_namespace
    }
}

//! Reaching the other clusters that a parent's record names.
//!
//! The record and its Secret may be anybody's. The caller's own credentials are used only for the
//! server of a context that the caller named. A Secret's go only to the server that the Secret
//! names, under the Reconciler's grants, and never by way of a command, file or proxy.

use std::sync::Arc;

use serde_json::Value;
use wasmop_cluster::{Address, Connection};
use wasmop_engine::effects::{Secret, login};
use wasmop_model::children::record::RecordedCluster;
use wasmop_model::names::is_valid_name;
use wasmop_model::reconciler::{Access, UrlUse};
use wasmop_model::{Kind, ObjectId, Resource};

use crate::children::records;
use crate::masking::masked;
use crate::reader::Reason;
use crate::served::{Served, serving};
use crate::{Gap, Reader};

const MAX_CLUSTERS: usize = 50;
const REMEDY: &str = "to use a context of your own for that cluster, pass --also-context NAME";

impl Reader {
    /// `served` is the Reconciler whose record it is, if the caller can see that.
    pub(crate) async fn connect(
        &mut self,
        parent: &Value,
        served: Option<&Served>,
        recorded: &RecordedCluster,
    ) -> Option<Arc<Connection>> {
        let viewer = self.viewer.clone();
        if recorded.server.is_empty() {
            return Some(viewer.home.clone());
        }
        if let Some(own) = viewer.contexts.iter().find(|own| own.server == recorded.server) {
            return Some(own.clone());
        }
        self.subscriptions.polls = true;
        match self.by_secret(parent, served, recorded).await {
            Ok(connection) => {
                let connection = self.monitored(connection);
                self.depend_on(&connection);
                Some(connection)
            }
            Err((reason, cause)) => {
                let what = format!("the objects on {}", recorded.server);
                self.note(Gap { reason, what, cause: format!("{cause}; {REMEDY}"), since: None });
                None
            }
        }
    }

    /// Shared by all readers, as its watches are.
    fn monitored(&self, plain: Arc<Connection>) -> Arc<Connection> {
        let mut known = self.viewer.monitored.lock();
        known.retain(|(_, monitored)| monitored.strong_count() > 0);
        let earlier = known.iter().find(|(other, _)| Arc::ptr_eq(other, &plain));
        if let Some(monitored) = earlier.and_then(|(_, monitored)| monitored.upgrade()) {
            return monitored;
        }
        let monitored = plain.monitored();
        known.push((plain, Arc::downgrade(&monitored)));
        monitored
    }

    async fn by_secret(
        &mut self,
        parent: &Value,
        served: Option<&Served>,
        recorded: &RecordedCluster,
    ) -> Result<Arc<Connection>, (Reason, String)> {
        let unusable = |cause: &str| (Reason::Unavailable, cause.to_owned());
        let cluster = recorded.cluster.as_ref().ok_or_else(|| unusable("the record names no credentials"))?;
        let served = served.filter(|served| !served.is_hidden);
        let grants =
            &served.ok_or_else(|| unusable("the Reconciler that grants it cannot be seen"))?.declared.permissions;
        if self.subscriptions.connections.len() > MAX_CLUSTERS {
            return Err(unusable(&format!("the parent has more than {MAX_CLUSTERS} clusters")));
        }
        if cluster.insecure || cluster.server_name.is_some() && cluster.ca.is_none() {
            return Err(unusable("the record waives the check of the server's certificate"));
        }
        let (parent, secrets) = (ObjectId::of(parent), Resource::guess(&Kind::new("v1", "Secret")));
        let own_namespace = parent.own_namespace();
        let namespace = cluster.secret.namespace.as_deref().or(own_namespace).unwrap_or_default();
        let name = format!("{namespace}/{}", cluster.secret.name);
        let access = Access { resource: &secrets, namespace, name: Some(&cluster.secret.name), own_namespace };
        let named = is_valid_name(namespace) && is_valid_name(&cluster.secret.name);
        if !named || grants.check_read(access).is_err() {
            return Err(unusable(&format!("the Reconciler does not grant Secret {name}")));
        }
        let home = self.viewer.home.clone();
        let object = match self.poll(&home, Address::new(&secrets, namespace, &cluster.secret.name)).await {
            Ok(Some(object)) => object,
            Ok(None) => return Err(unusable(&format!("Secret {name}, which holds the credentials, does not exist"))),
            Err(error) if error.code() == 403 => return Err((Reason::Forbidden, error.to_string())),
            Err(error) => return Err(unusable(&error.to_string())),
        };
        let login = login(cluster, &Secret { name, object }).map_err(|error| unusable(&error.message))?;
        let server = login.server().map_err(|cause| unusable(&cause))?;
        if server.as_str().trim_end_matches('/') != recorded.server {
            return Err(unusable("the credentials are for another server"));
        }
        grants.check_url(UrlUse::Clusters, &server).map_err(|_| unusable("the Reconciler does not grant it"))?;
        if login.proxy.as_ref().is_some_and(|proxy| grants.check_url(UrlUse::Clusters, &proxy.address()).is_err()) {
            return Err(unusable("the Reconciler does not grant its proxy"));
        }
        self.viewer.connections.remote(login).await.map_err(|cause| {
            // The rest tells of a flag of `run`, which a viewer has not got.
            unusable(cause.split("; to allow that").next().unwrap_or_default())
        })
    }

    /// The cluster of one of a parent's children.
    pub(crate) async fn cluster_of(&mut self, parent: &ObjectId, server: &str) -> Option<Arc<Connection>> {
        let home = self.viewer.home.clone();
        if server.is_empty() {
            return Some(home);
        }
        let gaps = self.gaps.len();
        let all = self.reconcilers().await;
        self.forget_refusals_since(gaps);
        let parent = masked(&*self.get(&home, parent).await?);
        let serving = serving(&all, &parent);
        for (reconciler, record) in records(&parent) {
            let served = serving.iter().copied().find(|served| served.name == reconciler);
            let recorded =
                record.ok().and_then(|record| record.places.into_iter().find(|place| place.server == server));
            if let Some(recorded) = recorded {
                return self.connect(&parent, served, &recorded).await;
            }
        }
        None
    }
}

//! Reads from a cluster, under the `read` grant.

use std::sync::Arc;
use std::time::Duration;

use futures::TryStreamExt;
use wasmop_cluster::{Address, Connection, Filter, Listener};
use wasmop_model::interface::options::{LogOptions, ReadOptions};
use wasmop_model::interface::{Discovery, Error, ErrorKind, ServedKind};
use wasmop_model::message::not_served;
use wasmop_model::names::is_valid_name;
use wasmop_model::{Catalog, Kind, Object, Resource};

use super::World;

const WATCHES_BY_NAME: usize = 16;
const POD_LOG_BYTES: usize = 1 << 20;
const POD_LOG_TIME: Duration = Duration::from_secs(30);

impl World {
    pub async fn get(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
        name: &str,
        options: ReadOptions,
    ) -> Result<Option<Arc<Object>>, Error> {
        let connection = self.connect(options.cluster.as_ref()).await?;
        let found = self.get_from(&connection, kind, namespace, name, options.managed_fields).await;
        match found {
            // The server's refusal is no choice of whoever wrote the Reconciler, so it stays a failure.
            Err(error) if options.optional && error.kind == ErrorKind::Denied => {
                let resource = self.served(&connection, kind).await?;
                let access = self.access(&resource, self.namespace_for(&resource, namespace)?, Some(name));
                let is_granted = self.capabilities.permissions.check_read(access).is_ok();
                Err(if is_granted { Error::unavailable(error.message) } else { error })
            }
            found => found,
        }
    }

    pub(super) async fn get_from(
        &self,
        connection: &Connection,
        kind: &Kind,
        namespace: Option<&str>,
        name: &str,
        managed_fields: bool,
    ) -> Result<Option<Arc<Object>>, Error> {
        if !is_valid_name(name) || namespace == Some("*") {
            return Err(Error::invalid(format!("`{name:.80}` in one namespace does not name a {}", kind.kind)));
        }
        let filter = Filter { name: Some(name.into()), managed_fields, ..Filter::default() };
        Ok(self.read(connection, kind, namespace, filter).await?.pop())
    }

    pub async fn list(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
        selector: &str,
        options: ReadOptions,
    ) -> Result<Vec<Arc<Object>>, Error> {
        let connection = self.connect(options.cluster.as_ref()).await?;
        self.read(
            &connection,
            kind,
            namespace,
            Filter { labels: selector.into(), managed_fields: options.managed_fields, ..Filter::default() },
        )
        .await
    }

    async fn read(
        &self,
        connection: &Connection,
        kind: &Kind,
        namespace: Option<&str>,
        mut filter: Filter,
    ) -> Result<Vec<Arc<Object>>, Error> {
        let resource = self.served(connection, kind).await?;
        let namespace = self.namespace_for(&resource, namespace)?;
        self.capabilities
            .permissions
            .check_read(self.access(&resource, namespace, filter.name.as_deref()))
            .map_err(Error::denied)?;
        if namespace != "*" {
            filter.namespace = namespace.into();
        }
        if let Some(found) = self.read_among_many(connection, &resource, &filter).await {
            self.note_settings(connection, kind, &found);
            return Ok(found);
        }
        self.count_watch(connection, &resource, &filter)?;
        let selector = filter.labels.clone();
        let objects = self.watched(connection, &resource, filter).await.map_err(|error| match error.kind {
            ErrorKind::Invalid if !selector.is_empty() => {
                Error::invalid(format!("the label selector `{selector:.200}`: {}", error.message))
            }
            _ => error,
        })?;
        self.note_settings(connection, kind, &objects);
        if kind.is_secret() {
            objects.iter().for_each(|secret| self.secrets.lock().learn(&secret.value()));
        }
        Ok(objects)
    }

    pub(super) async fn watched(
        &self,
        connection: &Connection,
        resource: &Arc<Resource>,
        filter: Filter,
    ) -> Result<Vec<Arc<Object>>, Error> {
        if !resource.watchable {
            return Err(Error::invalid(format!("{} cannot be watched, so a plugin cannot read it", resource.kind)));
        }
        if self.call.lock().uncached {
            return Ok(connection.snapshot(resource, &filter).await?);
        }
        let watch = connection.watch(resource, filter);
        self.dependencies.hold(watch.clone());
        watch.synced(Some(&self.dependencies.listener)).await?;
        // Listening starts before reading, so that no change falls between the two.
        watch.listen(&self.dependencies.listener);
        Ok(watch.all())
    }

    pub(crate) async fn catalog(&self, connection: &Connection) -> Result<Arc<Catalog>, Error> {
        Ok(connection.discovery.watched_catalog(&self.dependencies.listener).await?)
    }

    pub(crate) async fn resource(&self, connection: &Connection, kind: &Kind) -> Result<Option<Arc<Resource>>, Error> {
        Ok(connection.discovery.resource(kind, Some(&self.dependencies.listener)).await?)
    }

    fn count_watch(&self, connection: &Connection, resource: &Resource, filter: &Filter) -> Result<(), Error> {
        let (watches, limit) = (&mut self.call.lock().watches, self.capabilities.limits.watches);
        watches.insert((connection.server.clone(), resource.kind.clone(), filter.clone()));
        if watches.len() > limit as usize {
            return Err(Error::denied(format!(
                "the plugin read more than {limit} different things; raise limits.watches in the Reconciler"
            )));
        }
        Ok(())
    }

    /// Once a call has asked for many names of one kind in one namespace, one watch of them all is
    /// cheaper than a watch each. Never for Secrets, which must not be cached unless they were read.
    async fn read_among_many(
        &self,
        connection: &Connection,
        resource: &Arc<Resource>,
        filter: &Filter,
    ) -> Option<Vec<Arc<Object>>> {
        let name = filter.name.as_ref().filter(|_| !self.call.lock().uncached)?;
        let whole = Filter { name: None, ..filter.clone() };
        let key = (connection.server.clone(), resource.kind.clone(), whole.clone());
        let count = {
            let mut call = self.call.lock();
            let names = call.names_read.entry(key).or_default();
            names.insert(name.clone());
            names.len()
        };
        if count <= WATCHES_BY_NAME || resource.kind.is_secret() {
            return None;
        }
        self.capabilities.permissions.check_read(self.access(resource, &filter.namespace, None)).ok()?;
        let watch = connection.watch(resource, whole);
        self.dependencies.hold(watch.clone());
        watch.synced(None).await.ok()?;
        let (wake, wanted) = (self.dependencies.listener.clone(), name.clone());
        let listener: Listener = Arc::new(move |change| {
            if change.new.or(change.old).is_some_and(|object| *object.name == wanted) {
                wake(change);
            }
        });
        watch.listen(&listener);
        self.dependencies.hold(Arc::new(listener));
        Some(watch.get(&filter.namespace, name).into_iter().collect())
    }

    pub(super) async fn served(&self, connection: &Connection, kind: &Kind) -> Result<Arc<Resource>, Error> {
        match self.resource(connection, kind).await? {
            Some(resource) => Ok(resource),
            None if self.catalog(connection).await?.is_unanswered(kind.group()) => {
                Err(Error::unavailable(format!("the API {} does not answer", kind.group())))
            }
            None => Err(Error::not_found(not_served(kind, "the kind or the apiVersion"))),
        }
    }

    fn namespace_for<'a>(&'a self, resource: &Resource, asked: Option<&'a str>) -> Result<&'a str, Error> {
        let plain = |namespace: &str| {
            namespace.len() <= 63 && namespace.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '-')
        };
        match asked.filter(|asked| !asked.is_empty()).or(self.parent.own_namespace()) {
            _ if !resource.namespaced => Ok(""),
            Some(namespace) if namespace == "*" || plain(namespace) => Ok(namespace),
            Some(other) => Err(Error::invalid(format!("`{other:.80}` is not the name of a namespace"))),
            None => {
                Err(Error::invalid(format!("reading {} needs a namespace, since the parent has none", resource.plural)))
            }
        }
    }

    pub async fn discover(&self, options: ReadOptions) -> Result<Discovery, Error> {
        let connection = self.connect(options.cluster.as_ref()).await?;
        let catalog = self.catalog(&connection).await?;
        let kinds = catalog.last_known().map(|resource| ServedKind {
            kind: resource.kind.clone().into(),
            plural: resource.plural.clone(),
            namespaced: resource.namespaced,
        });
        let (mut kinds, unknown): (Vec<_>, Vec<_>) = (kinds.collect(), catalog.unknown().collect());
        if options.partial {
            let entry =
                |name| ServedKind { kind: Kind::new(name, "").into(), plural: String::new(), namespaced: false };
            kinds.extend(unknown.into_iter().map(entry));
        } else if !unknown.is_empty() {
            let cause = format!("the API {} does not answer, so its kinds are unknown", unknown.join(", "));
            self.call.lock().unseen.partial_discovery = Some(cause);
        }
        Ok(Discovery { version: catalog.version.clone(), kinds })
    }

    pub async fn pod_log(&self, namespace: Option<&str>, pod: &str, options: LogOptions) -> Result<String, Error> {
        let pods = Resource::guess(&Kind::new("v1", "Pod"));
        let logs = Resource { plural: "pods/log".into(), ..pods.clone() };
        let namespace = self.namespace_for(&pods, namespace)?;
        self.capabilities.permissions.check_read(self.access(&logs, namespace, Some(pod))).map_err(Error::denied)?;
        let connection = self.connect(options.cluster.as_ref()).await?;
        if let Some(stand_ins) = &self.stand_ins {
            return stand_ins.pod_log(namespace, pod, &options);
        }
        if !is_valid_name(pod) {
            return Err(Error::not_found(format!("Pod {pod:.80} has no log")));
        }
        let lines = options.tail_lines.unwrap_or(1000).to_string();
        let query = [
            ("tailLines", &*lines),
            ("limitBytes", &*POD_LOG_BYTES.to_string()),
            ("container", options.container.as_deref().unwrap_or_default()),
        ];
        let reading = async {
            let mut chunks = connection.cluster.pod_log(Address::new(&pods, namespace, pod), &query).await?;
            let mut text = Vec::new();
            // The server may not heed `limitBytes`.
            while text.len() < POD_LOG_BYTES
                && let Some(chunk) = chunks.try_next().await.map_err(Error::unavailable)?
            {
                text.extend_from_slice(&chunk);
            }
            text.truncate(POD_LOG_BYTES);
            Ok(String::from_utf8_lossy(&text).into())
        };
        let late = |_| Error::unavailable(format!("the log of Pod {pod} took more than the limit of {POD_LOG_TIME:?}"));
        tokio::time::timeout(POD_LOG_TIME, reading).await.map_err(late)?
    }
}

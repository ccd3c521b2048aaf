//! A cluster to read from: a live one, or objects from files.

use std::sync::Arc;

use wasmop_cluster::{ApiError, Connection, Filter};
use wasmop_model::interface::Error;
use wasmop_model::{Catalog, Kind, Object, Resource};

use super::{Dependencies, Fixture};

#[derive(Clone)]
pub enum View {
    Live(Arc<Connection>),
    Fixture { server: String, objects: Arc<Fixture> },
}

impl View {
    /// Empty for the parent's own cluster.
    pub fn server(&self) -> &str {
        match self {
            Self::Live(connection) => &connection.server,
            Self::Fixture { server, .. } => server,
        }
    }

    pub fn live(&self) -> Option<&Arc<Connection>> {
        match self {
            Self::Live(connection) => Some(connection),
            Self::Fixture { .. } => None,
        }
    }

    pub async fn catalog(&self, dependencies: &Dependencies) -> Result<Arc<Catalog>, ApiError> {
        match self {
            Self::Live(connection) => connection.discovery.watched_catalog(&dependencies.listener).await,
            Self::Fixture { objects, .. } => Ok(Arc::new(objects.catalog())),
        }
    }

    pub async fn resource(&self, kind: &Kind, dependencies: &Dependencies) -> Result<Option<Arc<Resource>>, ApiError> {
        match self {
            Self::Live(connection) => connection.discovery.resource(kind, Some(&dependencies.listener)).await,
            Self::Fixture { objects, .. } => Ok(Some(Arc::new(objects.resource(kind)))),
        }
    }

    pub async fn objects(
        &self,
        resource: &Arc<Resource>,
        filter: Filter,
        dependencies: &Dependencies,
    ) -> Result<Vec<Arc<Object>>, Error> {
        let connection = match self {
            Self::Live(connection) => connection,
            Self::Fixture { objects, .. } => return objects.select(resource, &filter),
        };
        if !resource.watchable {
            return Err(Error::invalid(format!("{} cannot be watched, so a plugin cannot read it", resource.kind)));
        }
        let watch = connection.watch(resource, filter);
        dependencies.hold(watch.clone());
        watch.synced(Some(&dependencies.listener)).await?;
        // Listening starts before reading, so that no change falls between the two.
        watch.listen(&dependencies.listener);
        Ok(watch.all())
    }
}

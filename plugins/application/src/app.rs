//! One Application, with its settings and its destination looked up.

use std::collections::BTreeMap;

use argo_settings::names::REFRESH;
use argo_settings::{Project, Settings};
use serde_json::Value;
use wasmop_sdk::{Child, Cluster, Context, Effect, Error, ErrorKind, Fate, Mode, Object, Outcome, Reader};

use crate::api::{self, Spec, Target};
use crate::config::Config;
use crate::health::Assessor;
use crate::options::SyncOptions;
use crate::resource::{Key, Resource, group_of};
use crate::tracking::Tracking;
use crate::trouble::Trouble;

pub struct App<'a> {
    pub context: &'a Context,
    pub config: &'a Config,
    pub settings: Settings<'a>,
    /// The whole Application.
    pub object: &'a Value,
    pub spec: Spec,
    pub tracking: Tracking,
    pub cluster: argo_settings::Cluster,
    /// The children on the destination.
    pub children: BTreeMap<Key, &'a Child>,
    /// The children on earlier destinations.
    pub strays: Vec<&'a Child>,
    /// What the last pass did on the destination.
    pub outcomes: BTreeMap<Key, &'a Outcome>,
    pub assessor: Assessor<'a>,
    connection: Option<Cluster>,
    // Deleting an Application's objects does not need its project.
    project: Result<Project, Trouble>,
}

/// Why an Application cannot be looked at.
pub enum Unusable {
    /// It is outside the served namespaces, or its cluster is not registered.
    Nowhere(Trouble),
    Broken(Trouble),
}

impl<'a> App<'a> {
    pub fn open(context: &'a Context, config: &'a Config) -> Result<Self, Unusable> {
        let object = context.parent_json();
        let Key { namespace, name, .. } = object.key();
        if let Some(trouble) = &config.trouble {
            return Err(Unusable::Broken(trouble.clone()));
        }
        if !config.served().contains(&namespace) {
            return Err(Unusable::Nowhere(Trouble::spec(format!(
                "Applications in the namespace {namespace} are not served; move it to {}, or add {namespace} to the \
                 Reconciler's config.namespaces",
                config.served().patterns().join(" or ")
            ))));
        }
        let spec: Spec = api::parse("spec", &object["spec"]).map_err(|why| Unusable::Broken(Trouble::spec(why)))?;
        let settings = Settings::new(context, &config.control_plane_namespace);
        settings.clusters().map_err(|error| Unusable::Broken(error.into()))?;
        let cluster = settings.destination(&spec.destination.server, &spec.destination.name);
        let cluster = cluster.map_err(|error| Unusable::Nowhere(invalid(error)))?.clone();
        let connection = cluster.connection().map_err(|error| Unusable::Broken(invalid(error)))?;
        if let Some(why) = context.unobserved() {
            return Err(Unusable::Broken(Trouble { transient: true, ..Trouble::content(why) }));
        }
        let project = settings.project_under(spec.project(), &config.inherited.global_projects).map_err(|error| {
            match error.kind {
                ErrorKind::NotFound | ErrorKind::Invalid => invalid(error),
                ErrorKind::Denied | ErrorKind::Unavailable => error.into(),
            }
        });
        let tracking = Tracking {
            method: config.tracking_method,
            label: config.instance_label_key.clone(),
            instance: if namespace == config.control_plane_namespace { name } else { format!("{namespace}_{name}") },
            namespace: spec.destination.namespace.clone(),
            installation: config.inherited.installation_id.clone(),
        };
        let (here, strays): (Vec<_>, _) = context
            .children()
            .iter()
            .filter(|child| !child.adopting)
            .partition(|child| server_of(&child.cluster) == server_of(&connection));
        let children = here.into_iter().map(|child| (child.object.key(), child)).collect();
        let outcomes = context.last_pass().unwrap_or_default().iter();
        let outcomes = outcomes.filter(|outcome| server_of(&outcome.cluster) == server_of(&connection));
        let outcomes = outcomes.map(|outcome| (key_of(outcome), outcome)).collect();
        Ok(Self {
            context,
            config,
            settings,
            object,
            spec,
            tracking,
            cluster,
            children,
            strays,
            outcomes,
            assessor: Assessor::new(context, config),
            connection,
            project,
        })
    }

    /// Whether all that the spec asks for is supported, and permitted by the project.
    pub fn admit(&self) -> Result<(), Trouble> {
        self.spec.check().and_then(|()| self.options().check()).map_err(Trouble::spec)?;
        if let Some(refusal) = &self.config.inherited.refusal {
            return Err(Trouble::spec(refusal));
        }
        if self.cluster.server == argo_settings::IN_CLUSTER {
            self.config.inherited.require("cluster.inClusterEnabled").map_err(Trouble::spec)?;
        }
        let project = self.project()?;
        project.check_supported().map_err(invalid)?;
        project.check_application_namespace(self.object.text("/metadata/namespace")).map_err(invalid)?;
        project.check_destination(&self.cluster, &self.spec.destination.namespace).map_err(invalid)
    }

    /// Checked at each render, since an operation may bring sources of its own.
    pub fn admit_sources(&self, target: &Target) -> Result<(), Trouble> {
        target.check().map_err(Trouble::spec)?;
        for (index, source) in target.all_sources().iter().enumerate() {
            self.config.check_source(source, &target.field(index)).map_err(Trouble::spec)?;
        }
        target.all_sources().iter().try_for_each(|source| self.admit_repository(&source.repo_url))
    }

    pub fn admit_repository(&self, url: &str) -> Result<(), Trouble> {
        self.project()?.check_repository(url).map_err(invalid)
    }

    /// Why the project or the cluster's Secret does not permit an object.
    pub fn forbids(&self, key: &Key) -> Option<String> {
        let namespace = Some(&*key.namespace).filter(|namespace| !namespace.is_empty());
        let check = |project: &Project| {
            project.check_kind(&key.group, &key.kind, &key.name, namespace.is_some())?;
            namespace.into_iter().try_for_each(|namespace| project.check_destination(&self.cluster, namespace))?;
            self.cluster.check_namespace(namespace)
        };
        self.project().and_then(|project| check(project).map_err(invalid)).err().map(|trouble| trouble.message)
    }

    /// Whether an object is of a kind that is not managed.
    pub fn excludes(&self, key: &Key) -> bool {
        self.config.inherited.exclusions.covers(key, &self.cluster.server)
    }

    pub fn options(&self) -> SyncOptions<'_> {
        SyncOptions::new(&self.spec.sync_policy.sync_options)
    }

    pub fn wants_refresh(&self) -> bool {
        self.object["metadata"]["annotations"].get(REFRESH).is_some()
            || self.context.action().is_some_and(|action| action.name == "refresh")
    }

    pub fn destination(&self) -> Reader<'_> {
        self.context.cluster().on(self.connection.as_ref())
    }

    /// Why the host did not write an object in the last pass.
    pub fn refusal(&self, key: &Key) -> Option<&'a str> {
        // In a result that it refuses whole, the host takes a custom kind to be namespaced.
        let guessed = || Key { namespace: self.object.text("/metadata/namespace").into(), ..key.clone() };
        let outcome =
            self.outcomes.get(key).or_else(|| key.namespace.is_empty().then(|| self.outcomes.get(&guessed()))?);
        outcome.filter(|outcome| outcome.effect == Effect::Refused).map(|outcome| &*outcome.message)
    }

    /// An object on the destination. Only this plugin deletes it, and only by name.
    pub fn object(&self, mode: Mode, manifest: Value) -> Object {
        let mut object = Object::new(mode, Value::Null).adopt(mode != Mode::Release);
        object.manifest = manifest;
        object.options.cluster.clone_from(&self.connection);
        object.when_dropped(Fate::Leave).when_parent_deleted(Fate::Leave)
    }

    pub fn project(&self) -> Result<&Project, Trouble> {
        self.project.as_ref().map_err(Clone::clone)
    }
}

impl From<Unusable> for Trouble {
    fn from((Unusable::Nowhere(trouble) | Unusable::Broken(trouble)): Unusable) -> Self {
        trouble
    }
}

fn key_of(outcome: &Outcome) -> Key {
    let Outcome { api_version, kind, namespace, name, .. } = outcome;
    let namespace = namespace.clone().unwrap_or_default();
    Key { group: group_of(api_version).into(), kind: kind.clone(), namespace, name: name.clone() }
}

fn server_of(cluster: &Option<Cluster>) -> Option<&str> {
    cluster.as_ref()?.server.as_deref().map(|server| server.trim_end_matches('/'))
}

fn invalid(error: Error) -> Trouble {
    Trouble::spec(error.message)
}

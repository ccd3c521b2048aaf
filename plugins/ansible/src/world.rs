//! All that a run can reach, which is also what its templates can.

use std::cell::RefCell;
use std::time::Duration;

use serde_json::{Value, json};
use watches::Environment;

use crate::cluster::{Cluster, Query, Stop};
use crate::objects::group_of;
use crate::project::{Project, folder_of};

pub struct World {
    pub project: std::rc::Rc<Project>,
    pub cluster: RefCell<Cluster>,
    /// The Reconciler's `config.env`.
    configured: Environment,
    environment: std::cell::OnceCell<Environment>,
}

impl World {
    pub fn new(project: std::rc::Rc<Project>, cluster: Cluster, configured: Environment) -> Self {
        Self { project, cluster: cluster.into(), configured, environment: std::cell::OnceCell::new() }
    }

    pub fn environment(&self) -> &Environment {
        self.environment.get_or_init(|| watches::environment(&*self.project.files, &self.configured))
    }

    pub fn version(&self) -> Result<Value, Stop> {
        let version = self.cluster.borrow_mut().discovery()?.version.clone();
        let mut numbers = version.trim_start_matches('v').split('.');
        Ok(json!({"kubernetes": {"gitVersion": version, "major": numbers.next(), "minor": numbers.next()}}))
    }
}

fn message(stop: Stop) -> String {
    match stop {
        Stop::Failed(message) => message,
        Stop::Halted => "the lookup needs a later pass".into(),
    }
}

impl jinja::Host for World {
    fn read(&self, path: &str) -> Option<Vec<u8>> {
        self.project.files.read(path)
    }

    fn list(&self, folder: &str) -> Vec<String> {
        let direct = self.project.files.list(folder).into_iter().filter(|path| folder_of(path) == folder);
        direct.map(|path| path.rsplit('/').next().unwrap_or_default().to_owned()).collect()
    }

    fn objects(&self, query: &jinja::Query) -> Result<Vec<Value>, String> {
        let jinja::Query { api_version, kind, namespace, name, label_selector, field_selector } = query.clone();
        let [namespace, name, labels, fields] =
            [namespace, name, label_selector, field_selector].map(Option::unwrap_or_default);
        let query = Query { api_version, kind, namespace, name, labels, fields };
        let found = self.cluster.borrow_mut().read(&query).map_err(message)?;
        found.ok_or_else(|| format!("the cluster does not serve {} {}", query.api_version, query.kind))
    }

    fn cluster_info(&self, topic: &str) -> Result<Value, String> {
        if topic == "version" {
            return self.version().map_err(message);
        }
        let mut cluster = self.cluster.borrow_mut();
        let kinds = &cluster.discovery().map_err(message)?.kinds;
        let groups: std::collections::BTreeSet<_> = kinds.iter().map(|served| group_of(&served.api_version)).collect();
        Ok(groups.into_iter().filter(|group| !group.is_empty()).collect())
    }

    fn env(&self, name: &str) -> Option<String> {
        self.environment().get(name).cloned()
    }

    fn now(&self) -> Duration {
        Duration::from_millis(self.cluster.borrow().journal.clock())
    }

    fn random(&self) -> u64 {
        self.cluster.borrow_mut().journal.random()
    }
}

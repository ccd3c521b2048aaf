#[cfg(feature = "k8s-openapi")]
use k8s_openapi::Resource;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::host::Query;
use crate::{Cluster, Context, Error, ErrorKind, Health, Object};

/// Reads from one cluster. Whatever is read, found or not, is watched.
#[derive(Clone, Copy)]
pub struct Reader<'a> {
    context: &'a Context,
    cluster: Option<&'a Cluster>,
    namespace: Option<&'a str>,
    managed_fields: bool,
}

/// What applying an object would do.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Comparison {
    /// Whether there is an object of that name.
    pub exists: bool,
    /// JSON pointers to the fields that would change.
    pub changed: Vec<String>,
    /// Of the object as it is now.
    pub health: Option<Health>,
}

/// What a cluster is and serves.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Discovery {
    /// Such as `v1.34.3`.
    pub version: String,
    /// Every version of every kind.
    pub kinds: Vec<ServedKind>,
}

/// A kind that a cluster serves.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub struct ServedKind {
    pub api_version: String,
    pub kind: String,
    pub plural: String,
    pub namespaced: bool,
}

/// Which part of a Pod's log to read.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PodLogOptions {
    /// Needed if the Pod has several.
    pub container: Option<String>,
    /// How many of the last lines; 1,000 by default.
    pub tail_lines: Option<u32>,
}

impl Context {
    /// Reads from the parent's cluster and namespace, under the `read` grant.
    pub fn cluster(&self) -> Reader<'_> {
        Reader { context: self, cluster: None, namespace: None, managed_fields: false }
    }

    /// Would applying this change anything?
    pub fn compare(&self, object: &Object) -> Result<Comparison, Error> {
        self.host.compare(object)
    }
}

impl<'a> Reader<'a> {
    /// Reads from another cluster, or with None from the parent's.
    pub fn on(self, cluster: impl Into<Option<&'a Cluster>>) -> Self {
        Self { cluster: cluster.into(), ..self }
    }

    /// Reads from another namespace. A list may use `*` for all.
    pub fn namespace(self, namespace: &'a str) -> Self {
        Self { namespace: Some(namespace), ..self }
    }

    /// Keeps `managedFields` in what is read.
    pub fn with_managed_fields(self) -> Self {
        Self { managed_fields: true, ..self }
    }

    /// One object of a k8s-openapi type.
    #[cfg(feature = "k8s-openapi")]
    pub fn get<Kind: Resource + DeserializeOwned>(self, name: &str) -> Result<Option<Kind>, Error> {
        self.get_kind(Kind::API_VERSION, Kind::KIND, name)
    }

    /// One object of any kind, as any type that fits it.
    pub fn get_kind<T: DeserializeOwned>(self, api_version: &str, kind: &str, name: &str) -> Result<Option<T>, Error> {
        let found = self.context.host.get(self.query(api_version, kind), name)?;
        found.map(|text| parse(kind, &text)).transpose()
    }

    /// As [`get_kind`](Self::get_kind), for an object that the plugin can do without. The error is `Denied`
    /// only if no `read` grant covers it, and the host then holds no deletion back.
    pub fn get_if_granted<T: DeserializeOwned>(
        self,
        api_version: &str,
        kind: &str,
        name: &str,
    ) -> Result<Option<T>, Error> {
        let mut query = self.query(api_version, kind);
        query.options["optional"] = true.into();
        self.context.host.get(query, name)?.map(|text| parse(kind, &text)).transpose()
    }

    /// The objects of a k8s-openapi type that match a label selector such as `app=web`.
    #[cfg(feature = "k8s-openapi")]
    pub fn list<Kind: Resource + DeserializeOwned>(self, selector: &str) -> Result<Vec<Kind>, Error> {
        self.list_kind(Kind::API_VERSION, Kind::KIND, selector)
    }

    /// The objects of any kind that match a label selector.
    pub fn list_kind<T: DeserializeOwned>(
        self,
        api_version: &str,
        kind: &str,
        selector: &str,
    ) -> Result<Vec<T>, Error> {
        let found = self.context.host.list(self.query(api_version, kind), selector)?;
        found.iter().map(|text| parse(kind, text)).collect()
    }

    /// The cluster's version and kinds.
    pub fn discover(self) -> Result<Discovery, Error> {
        self.context.host.discover(self.options())
    }

    /// As [`discover`](Self::discover), with an entry whose `kind` is empty for each API whose kinds
    /// are unknown. The plugin must then itself keep the children that may rest on those.
    pub fn discover_partial(self) -> Result<Discovery, Error> {
        let mut options = self.options();
        options["partial"] = true.into();
        self.context.host.discover(options)
    }

    /// The end of a Pod's log, under a `read` grant for `pods/log`. It is not watched.
    pub fn pod_log(self, pod: &str, part: &PodLogOptions) -> Result<String, Error> {
        let mut options = json!(part);
        options["cluster"] = json!(self.cluster);
        self.context.host.pod_log(self.namespace, pod, options)
    }

    fn options(self) -> Value {
        json!({"cluster": self.cluster, "managedFields": self.managed_fields})
    }

    fn query(self, api_version: &'a str, kind: &'a str) -> Query<'a> {
        Query { api_version, kind, namespace: self.namespace, options: self.options() }
    }
}

fn parse<T: DeserializeOwned>(kind: &str, text: &str) -> Result<T, Error> {
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(text)).map_err(|error| Error {
        kind: ErrorKind::Invalid,
        message: format!("a {kind} does not fit the plugin's type: {error}"),
    })
}

//! The `options` fields of the interface. `wit/options.schema.json` is made from these types.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::operations::{ArgumentRole, Confirmation, DeclaredHistory, DeclaredOperation, OperationEffect};
use super::proposal::Proposal;
use crate::json::is_default;
use crate::label_selector::LabelSelector;
use crate::{Kind, json};

/// Reads options that a plugin sent.
pub fn parse<Options: DeserializeOwned + Default>(text: &str) -> Result<Options, String> {
    if matches!(text, "" | "{}") {
        return Ok(Options::default());
    }
    json::typed("options", &json::parse(text).map_err(|error| format!("options: {error}"))?)
}

/// Of a `description`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct DescriptionOptions {
    /// The kind that the plugin is meant for.
    #[serde(rename = "for", skip_serializing_if = "Option::is_none")]
    pub target: Option<Kind>,
    /// Every kind that the plugin can serve, if there are several or one has a selector. Each takes a Reconciler.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub serves: Vec<Served>,
    /// The names of the tools that it runs.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<String>,
    /// The finalizer that the host adds if the plugin finalizes, in place of `finalize.wasmop.dev/RECONCILER`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finalizer: Option<String>,
    /// Finalizers that users add themselves. A deleted parent that has one is finalized, and then they are removed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub user_finalizers: Vec<String>,
    /// What `wasmop action` may ask for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub actions: Vec<DeclaredAction>,
    /// Where a viewer finds the parent's state.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub view: Option<View>,
    /// The requests that the plugin sees before they are stored. It must export `wasmop:webhooks/admission`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub admission: Option<Admission>,
    /// Its CRD has several versions, and `for` is the one that it reconciles. It must export `wasmop:webhooks/conversion`.
    #[serde(skip_serializing_if = "is_default")]
    pub converts: bool,
}

/// Which of a plugin's admission functions are called, and for what.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Admission {
    pub mutate: bool,
    pub validate: bool,
    /// By default the kind of `for`. Any other needs the grant `permissions.admit`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub kinds: Vec<Kind>,
    /// By default `CREATE` and `UPDATE`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub operations: Vec<Operation>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum Operation {
    Create,
    Update,
    Delete,
}

/// A kind that a plugin can serve, as in a Reconciler's `for`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Served {
    pub api_version: String,
    pub kind: String,
    /// Only parents with these labels.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selector: Option<LabelSelector>,
    /// Only parents with these annotations. The values are globs.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
}

/// Something that a user can ask of a parent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DeclaredAction {
    pub name: String,
    #[serde(default)]
    pub description: String,
    #[serde(default)]
    pub arguments: Vec<DeclaredArgument>,
    /// A JSON pointer or CEL expression over the parent. A viewer offers the action only while it holds.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub when: String,
    /// What it does to an operation of `view.operations`, which `--wait` then follows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub operation: Option<OperationEffect>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub confirm: Option<Confirmation>,
}

/// An argument of an action.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DeclaredArgument {
    pub name: String,
    #[serde(default)]
    pub description: String,
    #[serde(default, rename = "type")]
    pub value_type: ArgumentType,
    #[serde(default)]
    pub required: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub choices: Option<Choices>,
    /// What it means, so that a confirmation can fill it in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub role: Option<ArgumentRole>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ArgumentType {
    #[default]
    String,
    Integer,
    Boolean,
}

/// Where a viewer finds the values that an argument can take.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Choices {
    /// A JSON pointer to a list in the parent.
    pub list: String,
    /// A JSON pointer to the value, in an item.
    pub value: String,
    /// A JSON pointer to what is shown for it, in an item.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
}

/// JSON pointers into the parent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct View {
    /// To the name of a health state, such as `Healthy`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub health: Option<String>,
    /// To a word for whether it matches its source.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sync: Option<String>,
    /// Where it tells of operations, the latest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub operations: Vec<DeclaredOperation>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub history: Option<DeclaredHistory>,
}

/// Of a `request`.
#[derive(Default, Serialize, JsonSchema)]
pub struct RequestOptions {
    /// What a user is waiting for. The host withdraws it once the call has returned or failed for good.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action: Option<Action>,
    /// Why some children could not be observed and are not in the request. No object will be
    /// written, HTTP is limited to GET and HEAD, and only a `plugin` status writer's status is kept.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unobserved: Option<String>,
    /// The parent was deleted with `--cascade=orphan`, so the children that it had then are to stay.
    #[serde(default, skip_serializing_if = "is_default")]
    pub orphaning: bool,
    /// The call is for `wasmop diff` or `mode: observe`. Nothing will be written, so a plugin that works in steps
    /// may return the objects of all of them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub previewing: bool,
    /// The `memo` of the last call. A restart or a change of plugin forgets it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memo: Option<String>,
}

/// A request for a declared action.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Action {
    /// Differs for each request. A call may see one again if the answer of the last could not be stored.
    pub id: String,
    pub name: String,
    /// Declared arguments, of their declared types.
    #[serde(default)]
    pub arguments: Map<String, Value>,
    /// The Kubernetes user who asks, by the request's own word. Whoever may patch the parent can write any name.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub user: String,
}

/// Of a `child` and an `outcome`.
#[derive(Serialize, JsonSchema)]
pub struct ChildOptions {
    /// Absent for the parent's cluster.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<Cluster>,
    pub wave: i32,
    /// It is no child yet. The plugin has asked to adopt it, and nothing has been written to it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub adopting: bool,
}

/// Of a `response`.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct ResponseOptions {
    /// False keeps every child that is not listed.
    pub prune: Option<bool>,
    /// Why the pending action was not taken.
    pub refuse_action: Option<String>,
    /// Text for the next call, which the host keeps in memory and shows to nobody else.
    pub memo: Option<String>,
    /// An object is written only if all those before it were.
    pub sequential: bool,
    /// What the plugin would do if it were asked. Viewers are shown it as the parent's pending changes.
    pub proposal: Option<Proposal>,
}

/// Of a `failure`.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct FailureOptions {
    /// The reason of the condition and the Event, in UpperCamelCase. `PluginFailed` by default.
    pub reason: Option<String>,
    /// As of a response.
    pub memo: Option<String>,
}

/// Of an `object`.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct ObjectOptions {
    /// Absent for the parent's cluster.
    pub cluster: Option<Cluster>,
    /// A change waits until all lower waves are applied and healthy. Deletion goes in reverse.
    pub wave: i32,
    /// Take over an object of this name that has no controller and no living parent.
    pub adopt: bool,
    /// With `adopt`: the field managers of the tool that is replaced. Their fields go unless the manifest has them.
    pub replaces: Vec<String>,
    /// With `delete` and `adopt`: delete it even if it has a controller, as a Deployment's Pod does.
    pub ignore_controller: bool,
    /// Delete it and make it again when an immutable field changes. A kind that holds data also needs `whenDropped: delete`.
    pub recreate: bool,
    /// Hold it with a finalizer until one call has seen it being deleted.
    pub hold: bool,
    /// By default Namespaces, CRDs, claims, volumes, their snapshots and Secrets in `create` mode are left, and the rest deleted.
    pub when_dropped: Option<Fate>,
    /// The same default as `whenDropped`.
    pub when_parent_deleted: Option<Fate>,
    /// JSON pointers to fields whose live values stay, once the object exists.
    pub keep_live: Vec<String>,
    /// JSON pointers to fields to take off the live object, in this order, whoever set them.
    pub remove: Vec<String>,
    /// Compared in place of the content, for manifests that differ on every call.
    pub fingerprint: Option<String>,
    /// What becomes of its own dependents when the host deletes it.
    pub propagation: Propagation,
    /// Which kubectl command's result an update gives.
    pub apply_as: ApplyAs,
    /// Set only these fields of an object that someone else owns. It is never created or deleted.
    pub patch: bool,
    /// With `patch`: the subresource through which the fields are set.
    pub subresource: Option<Subresource>,
    /// Its refusal is reported, and holds up no wave and no pruning.
    pub optional: bool,
    /// A CEL expression over the live object, `self`. The object is healthy when it is true.
    pub ready_when: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Subresource {
    Status,
    Scale,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ApplyAs {
    /// `kubectl apply --server-side`: a dropped field stays if somebody else has set it too.
    #[default]
    ServerSide,
    /// `kubectl apply`: a dropped field goes, whoever has set it. The last-applied annotation is read and kept up.
    ClientSide,
    /// `kubectl replace`: every field that the manifest lacks goes.
    Replace,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Fate {
    Delete,
    Leave,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Propagation {
    #[default]
    Background,
    Foreground,
    Orphan,
}

/// Of `get`, `list` and `discover`.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct ReadOptions {
    /// Absent for the parent's cluster.
    pub cluster: Option<Cluster>,
    /// Keep `metadata.managedFields`.
    pub managed_fields: bool,
    /// For `discover`: list each API whose kinds are unknown as an entry with an empty kind. The plugin then
    /// judges what may rest on it, and the host holds no deletion back for it.
    pub partial: bool,
    /// For `get`: the plugin can do without the object. The read is then `denied` only if no `read` grant covers it, and
    /// the host holds no deletion back for that.
    pub optional: bool,
}

/// Of `pod-log`.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct LogOptions {
    /// Absent for the parent's cluster.
    pub cluster: Option<Cluster>,
    /// Needed if the Pod has several.
    pub container: Option<String>,
    /// How many of the last lines; 1,000 by default.
    pub tail_lines: Option<u32>,
}

/// Another cluster. Its server needs a `clusters` grant.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Cluster {
    /// The API server's URL, which the Secret must name too: in the kubeconfig, or under the key
    /// `server`. It may be left to the kubeconfig.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server: Option<String>,
    pub secret: SecretName,
    /// A kubeconfig, whose current context is used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kubeconfig: Option<SecretValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token: Option<SecretValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub username: Option<SecretValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub password: Option<SecretValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ca: Option<SecretValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_certificate: Option<SecretValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_key: Option<SecretValue>,
    /// A JSON object with `command`, `args`, `env` and `apiVersion`, run only under `--allow-exec`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exec: Option<SecretValue>,
    /// Do not check the server's certificate. The Secret must say so too, unless the Reconciler grants `insecure`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub insecure: bool,
    /// The name to expect in the server's certificate.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server_name: Option<String>,
    /// The URL of a proxy, which needs a `clusters` grant too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proxy: Option<SecretValue>,
}

/// A Secret on the parent's cluster, under the `read` grant.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SecretName {
    /// Absent for the parent's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    pub name: String,
}

/// Points at a value in the Secret. One that points at nothing counts as not given.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SecretValue {
    pub key: String,
    /// The key holds JSON, and the value is at this JSON pointer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pointer: Option<String>,
    /// The value is base64, besides the Secret's own encoding.
    #[serde(default, skip_serializing_if = "is_default")]
    pub base64: bool,
}

impl SecretValue {
    pub fn key(key: &str) -> Self {
        Self { key: key.into(), pointer: None, base64: false }
    }
}

/// Of a `source`.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct SourceOptions {
    /// The chart's name.
    pub chart: Option<String>,
    /// The URL is that of one file, whatever the kind. Its tree holds it as `content`.
    pub single_file: bool,
    /// A semver range chooses among the tags that start with this.
    pub tag_prefix: Option<String>,
    /// How often a resolved revision is looked up again: 180 by default, 0 for never.
    pub poll_seconds: Option<u32>,
    /// Ask the server now instead of using the last poll.
    pub refresh: bool,
    /// Do not check the server's certificate or host key. A Secret must say so too, unless the Reconciler grants `insecure`.
    pub insecure: bool,
    /// SSH host keys, as in a `known_hosts` file.
    pub known_hosts: Option<String>,
    /// PEM certificates to trust, from a ConfigMap or Secret that the call has read, unless the Reconciler grants `insecure`.
    pub ca: Option<String>,
    pub credentials: Option<SourceCredentials>,
    /// A commit's tree holds its git submodules. One that cannot be read is listed as a `submodule`, and looking inside it
    /// fails with the cause.
    pub submodules: bool,
    /// In place of the proxy that the host's environment names.
    pub proxy: Option<SourceProxy>,
}

/// A proxy that a Secret names. Its URL needs a `sources` grant too.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SourceProxy {
    pub secret: SecretName,
    /// Its URL, with any user and password.
    pub url: SecretValue,
    /// The hosts that are reached directly, as in `NO_PROXY`.
    pub no_proxy: Option<String>,
}

/// A GitHub App. The host exchanges its key for a token, which it renews and the plugin never sees.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct GitHubApp {
    /// Its app ID or client ID.
    pub id: String,
    /// PEM, as PKCS#1 or PKCS#8.
    pub private_key: SecretValue,
    /// Without one, the installation of `owner` is looked up.
    pub installation_id: Option<String>,
    /// The user or organization that installed it. A source's default is the owner in its URL.
    pub owner: Option<String>,
    /// `https://api.github.com` by default. It needs the same grant as the source or request.
    pub api_url: Option<String>,
}

/// Of an HTTP request, in its header `wasmop-options`, which is not sent.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct HttpOptions {
    pub credentials: Option<HttpCredentials>,
    /// PEM certificates to trust for this server, under the rule for a source's `ca`.
    pub ca: Option<String>,
    /// Skips the check of this server's certificate, under the rule for a source's `insecure`.
    pub insecure: bool,
}

/// How the host logs in for a request.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct HttpCredentials {
    pub secret: SecretName,
    /// The request must go to its API server.
    pub github_app: GitHubApp,
}

/// How to log in to a source.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SourceCredentials {
    pub secret: SecretName,
    pub username: Option<SecretValue>,
    pub password: Option<SecretValue>,
    pub token: Option<SecretValue>,
    pub ssh_private_key: Option<SecretValue>,
    pub ssh_passphrase: Option<SecretValue>,
    pub ca: Option<SecretValue>,
    pub client_certificate: Option<SecretValue>,
    pub client_key: Option<SecretValue>,
    /// For git over HTTP(S), where there is no password or token.
    pub github_app: Option<GitHubApp>,
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_unknown_key_is_refused_by_name() {
        let error = parse::<ObjectOptions>(r#"{"wavee": 1}"#).unwrap_err();
        assert!(error.contains("unknown field `wavee`"), "{error}");
    }

    #[test]
    fn the_published_schema_is_that_of_these_types() {
        let mut generator = schemars::SchemaGenerator::default();
        generator
            .subschema_for::<(DescriptionOptions, RequestOptions, ChildOptions, ResponseOptions, FailureOptions)>();
        generator.subschema_for::<(ObjectOptions, ReadOptions, LogOptions, SourceOptions, HttpOptions)>();
        let schema =
            json!({"$schema": "https://json-schema.org/draft/2020-12/schema", "$defs": generator.definitions()});
        let (path, text) =
            (concat!(env!("CARGO_MANIFEST_DIR"), "/../../wit/options.schema.json"), format!("{schema:#}\n"));
        if std::env::var_os("UPDATE_SCHEMA").is_some() {
            std::fs::write(path, &text).unwrap();
        }
        assert!(std::fs::read_to_string(path).unwrap() == text, "run this test with UPDATE_SCHEMA=1");
    }
}

use std::rc::Rc;
use std::time::{Duration, SystemTime};

#[cfg(feature = "k8s-openapi")]
use k8s_openapi::Resource;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use crate::children::Children;
use crate::failure::typed;
use crate::host::Host;
use crate::{Child, Cluster, Effect, Level, Result};

/// What a call was given, and its way to everything outside the sandbox.
#[derive(Clone)]
pub struct Context {
    pub(crate) parent: Value,
    pub(crate) config: Value,
    pub(crate) children: Rc<Children>,
    pub(crate) last_pass: Option<Vec<Outcome>>,
    pub(crate) action: Option<Action>,
    pub(crate) unobserved: Option<String>,
    pub(crate) orphaning: bool,
    pub(crate) previewing: bool,
    pub(crate) memo: Option<String>,
    pub(crate) host: Rc<dyn Host>,
}

/// What the last pass did about one object.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Outcome {
    pub api_version: String,
    pub kind: String,
    pub namespace: Option<String>,
    pub name: String,
    /// None for the parent's cluster.
    pub cluster: Option<Cluster>,
    pub effect: Effect,
    /// Why it is waiting or was refused.
    pub message: String,
}

/// What a user asked for with `wasmop action`. The host withdraws it once a call has returned.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[non_exhaustive]
pub struct Action {
    /// Differs for each request. After a crash of the host, a call may see the same one again.
    pub id: String,
    /// One of the declared actions.
    pub name: String,
    /// Declared arguments, of their declared types.
    #[serde(default)]
    pub arguments: serde_json::Map<String, Value>,
    /// The Kubernetes user who asks, or empty. Whoever may patch the parent can write any name, so it grants nothing.
    #[serde(default)]
    pub user: String,
}

impl Context {
    /// A webhook has no children, and its object stands for the parent.
    pub(crate) fn of_webhook(object: Value, config: Value, host: Rc<dyn Host>) -> Self {
        Self {
            parent: object,
            config,
            children: Rc::default(),
            last_pass: None,
            action: None,
            unobserved: None,
            orphaning: false,
            previewing: false,
            memo: None,
            host,
        }
    }

    /// The whole parent, or in a webhook the whole object.
    pub fn parent_json(&self) -> &Value {
        &self.parent
    }

    /// The Reconciler's `config`.
    pub fn config<Config: DeserializeOwned>(&self) -> Result<Config> {
        typed("config", &self.config)
    }

    /// Every child that exists, wherever it is.
    pub fn children(&self) -> &[Child] {
        self.children.all()
    }

    /// Why some children are missing from [`children`](Self::children), such as an unreachable
    /// cluster. The host will write no object; a plugin that writes its own status can say so there.
    pub fn unobserved(&self) -> Option<&str> {
        self.unobserved.as_deref()
    }

    /// Whether the parent was deleted with `--cascade=orphan`, so that its children are to stay.
    pub fn orphaning(&self) -> bool {
        self.orphaning
    }

    /// Whether the host says that this call is a preview. Nothing will be written and no call follows,
    /// so a plugin that works in steps should return the objects of all its steps.
    pub fn previewing(&self) -> bool {
        self.previewing
    }

    /// The [`memo`](crate::Response::memo) of the last call. A restart or a change of plugin forgets it.
    pub fn memo(&self) -> Option<&str> {
        self.memo.as_deref()
    }

    /// The first child of this type and name.
    #[cfg(feature = "k8s-openapi")]
    pub fn child<Kind: Resource + DeserializeOwned>(&self, name: &str) -> Result<Option<Kind>> {
        self.child_of_kind(Kind::API_VERSION, Kind::KIND, name)
    }

    /// The first child of this kind and name, as any type that fits it. Only the type's own fields
    /// are built, which is cheaper than [`children`](Self::children).
    pub fn child_of_kind<T: DeserializeOwned>(&self, api_version: &str, kind: &str, name: &str) -> Result<Option<T>> {
        self.children.find(api_version, kind, name)
    }

    /// What the last pass did to each object; None in the first call after the host starts.
    pub fn last_pass(&self) -> Option<&[Outcome]> {
        self.last_pass.as_deref()
    }

    /// The action that a user is waiting for.
    pub fn action(&self) -> Option<&Action> {
        self.action.as_ref()
    }

    /// Writes a line to the host's log.
    pub fn log(&self, level: Level, message: &str, fields: &[(&str, &str)]) {
        self.host.log(level, message, fields);
    }

    /// When the call began. `SystemTime::now` does not work in a plugin.
    pub fn now(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_millis(self.host.now_millis())
    }

    /// Secure random bytes, at most 1 MiB of them.
    pub fn random_bytes(&self, count: u32) -> Vec<u8> {
        self.host.random_bytes(count)
    }

    /// Secure random letters and digits, such as a password.
    pub fn random_text(&self, length: u32) -> String {
        // 32 symbols divide 256, so none is more likely than another.
        const SYMBOLS: &[u8; 32] = b"abcdefghijkmnpqrstuvwxyz23456789";
        self.random_bytes(length).iter().map(|byte| char::from(SYMBOLS[usize::from(byte % 32)])).collect()
    }
}

//! Admission: which requests a plugin sees, what it may answer, and the webhook configurations that bring them.

mod bookkeeping;
mod configuration;
mod scope;
#[cfg(test)]
mod tests;

pub use configuration::{Installation, configuration_name, webhooks};
pub use scope::{Scope, declared_kinds};
use serde_json::{Value, json};

use crate::interface::options::{Admission, Operation};
use crate::interface::{Review, Verdict};
use crate::masking::Secrets;
use crate::{Kind, ObjectId, Resource, json, marks, message};

pub const GROUP: &str = "admissionregistration.k8s.io";
const MAX_WARNINGS: usize = 32;
const MAX_MESSAGE_BYTES: usize = 4000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Phase {
    Mutate,
    Validate,
}

/// A write that the API server has been asked for.
#[derive(Clone)]
pub struct Request {
    pub operation: Operation,
    pub resource: Resource,
    /// Null for a deletion. Neither object has `managedFields`.
    pub object: Value,
    /// Null for a creation.
    pub old: Value,
    /// An `authentication.k8s.io` UserInfo.
    pub user: Value,
    pub dry_run: bool,
}

/// A plugin's verdict, checked and with secrets masked. By default it allows the request as it is.
#[derive(Default)]
pub struct Decision {
    /// The whole object, if the plugin has changed it.
    pub object: Option<Value>,
    pub refusal: Option<String>,
    pub warnings: Vec<String>,
    /// Those that the call saw, for whoever shows the object.
    pub secrets: Secrets,
}

impl Phase {
    pub const ALL: [Self; 2] = [Self::Mutate, Self::Validate];

    /// Of the plugin's export.
    pub fn name(self) -> &'static str {
        match self {
            Self::Mutate => "mutate",
            Self::Validate => "validate",
        }
    }

    pub fn configurations(self) -> Resource {
        let kind = match self {
            Self::Mutate => "MutatingWebhookConfiguration",
            Self::Validate => "ValidatingWebhookConfiguration",
        };
        Resource::guess(&Kind::new(&format!("{GROUP}/v1"), kind))
    }

    /// For which the plugin is called in this phase. A deletion has no object to change.
    pub fn operations(self, declared: &Admission) -> Vec<Operation> {
        let is_declared = |operation: &Operation| match &declared.operations[..] {
            [] => *operation != Operation::Delete,
            listed => listed.contains(operation),
        };
        let possible: &[_] = match self {
            Self::Mutate if declared.mutate => &[Operation::Create, Operation::Update],
            Self::Validate if declared.validate => &[Operation::Create, Operation::Update, Operation::Delete],
            _ => &[],
        };
        possible.iter().copied().filter(is_declared).collect()
    }
}

impl Request {
    /// The operation follows from which of the objects is null.
    pub fn new(resource: Resource, mut old: Value, mut object: Value, user: Value) -> Self {
        let operation = match (&old, &object) {
            (Value::Null, _) => Operation::Create,
            (_, Value::Null) => Operation::Delete,
            _ => Operation::Update,
        };
        for object in [&mut old, &mut object] {
            json::remove(object, "/metadata/managedFields");
        }
        Self { operation, resource, object, old, user, dry_run: false }
    }

    /// The object that it is about.
    pub fn subject(&self) -> &Value {
        if self.object.is_null() { &self.old } else { &self.object }
    }

    pub fn id(&self) -> ObjectId {
        ObjectId::of(self.subject())
    }

    /// Whether no plugin may stand in its way.
    pub fn is_bookkeeping(&self) -> bool {
        self.operation == Operation::Update && bookkeeping::is_all_that_changes(&self.old, &self.object)
    }

    pub fn review(&self, config: &str) -> Review {
        let text = |object: &Value| (!object.is_null()).then(|| json::to_text(object));
        Review {
            operation: json::text(&json!(self.operation)).into(),
            object: text(&self.object),
            old_object: text(&self.old),
            user: json::to_text(&self.user),
            dry_run: self.dry_run,
            config: config.into(),
            options: String::new(),
        }
    }
}

impl Decision {
    /// The error says how the plugin is broken.
    pub fn of(verdict: Verdict, phase: Phase, request: &Request, secrets: Secrets) -> Result<Self, String> {
        if !matches!(&*verdict.options, "" | "{}") {
            return Err("its verdict has options, and this wasmop knows none; upgrade wasmop".into());
        }
        let shown = |text: &String| message::shortened(&message::printable(&secrets.mask(text)), MAX_MESSAGE_BYTES);
        // The API server drops a warning that is more than one line.
        let warnings = verdict.warnings.iter().take(MAX_WARNINGS).map(|text| shown(text).replace(['\n', '\t'], " "));
        let object = match &verdict.object {
            Some(_) if verdict.refusal.is_some() => None,
            Some(_) if phase == Phase::Validate => return Err("`validate` returned an object; use `mutate`".into()),
            Some(text) => Some(changed_object(text, &request.object)?).filter(|object| *object != request.object),
            None => None,
        };
        let (refusal, warnings) = (verdict.refusal.as_ref().map(shown), warnings.collect());
        Ok(Self { object, refusal, warnings, secrets })
    }
}

fn changed_object(text: &str, before: &Value) -> Result<Value, String> {
    let mut after = json::parse(text).map_err(|error| format!("the object that it returned: {error}"))?;
    json::remove(&mut after, "/metadata/managedFields");
    for pointer in ["/apiVersion", "/kind", "/metadata/namespace", "/metadata/name", "/metadata/uid"] {
        let [old, new] = [before, &after].map(|object| object.pointer(pointer).map_or("", json::text));
        if old != new {
            let field = pointer[1..].replace('/', ".");
            return Err(format!("it changed {field}; return the whole object that it was given, with its changes"));
        }
    }
    if reserved_marks(before) != reserved_marks(&after) {
        return Err("it changed a label, annotation or finalizer that is wasmop's own; keep those as they are".into());
    }
    Ok(after)
}

fn reserved_marks(object: &Value) -> Vec<(&str, &Value)> {
    let metadata = &object["metadata"];
    let entries = json::fields(&metadata["labels"]).chain(json::fields(&metadata["annotations"]));
    let finalizers = json::items(&metadata["finalizers"]).iter().map(|name| (json::text(name), name));
    let all = entries.map(|(key, value)| (key.as_str(), value)).chain(finalizers);
    all.filter(|(key, _)| marks::is_reserved(key)).collect()
}

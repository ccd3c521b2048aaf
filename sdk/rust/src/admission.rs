//! Defaulting and validating objects before they are stored.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{Context, Result, edits};

/// What a request would do to its object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Operation {
    Create,
    Update,
    Delete,
}

/// Who made a request.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct User {
    pub username: String,
    pub uid: String,
    pub groups: Vec<String>,
    pub extra: BTreeMap<String, Vec<String>>,
}

/// A request that the API server has not carried out yet. `T` is a [`Parent`](crate::Parent), a
/// type of `k8s-openapi`, or any type with the fields that you need.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Review<T = Value> {
    /// What the request does.
    pub operation: Operation,
    /// The object as it would be stored, or the one being deleted. One that does not fit `T` is
    /// refused, with the field that is wrong.
    pub object: T,
    /// In an update, the object as it is stored now. None if that does not fit `T`, so that it can be mended.
    pub old: Option<T>,
    /// Who is asking.
    pub user: User,
    /// Nothing will be stored, whatever the verdict.
    pub dry_run: bool,
}

/// The answer to a [`Review`]. A [`Failure`](crate::Failure) is no answer: it says that the plugin is broken.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Verdict {
    /// Why the request is denied.
    pub refusal: Option<String>,
    /// Shown to the user either way.
    pub warnings: Vec<String>,
    /// The whole object, if a mutating webhook changed it. The SDK fills it in.
    pub object: Option<Value>,
}

impl Verdict {
    /// Lets the request through.
    pub fn allow() -> Self {
        Self::default()
    }

    /// Denies the request. Name the field and the remedy.
    pub fn refuse(message: impl Into<String>) -> Self {
        Self { refusal: Some(message.into()), ..Self::default() }
    }

    /// Adds a warning, which kubectl prints.
    pub fn warn(mut self, message: impl Into<String>) -> Self {
        self.warnings.push(message.into());
        self
    }
}

type Function = Box<dyn Fn(&Review, &Context) -> Result<Verdict>>;

/// A function that sees requests: by default those that create or update the plugin's own kind.
pub struct Webhook {
    mutates: bool,
    kind: Option<(&'static str, &'static str)>,
    operations: Vec<Operation>,
    function: Function,
}

impl Webhook {
    /// The function may change `review.object`. Only what it changes is written: fields that `T`
    /// lacks stay, and a `None` adds no null.
    pub fn mutate<T: Serialize + DeserializeOwned + 'static>(
        mutate: fn(&mut Review<T>, &Context) -> Result<Verdict>,
    ) -> Self {
        let erased = move |raw: &Review, context: &Context| {
            let mut review = match raw.typed::<T>() {
                Ok(review) => review,
                Err(misfit) => return Ok(Verdict::refuse(misfit)),
            };
            let before = serde_json::to_value(&review.object)?;
            let verdict = mutate(&mut review, context)?;
            let after = serde_json::to_value(&review.object)?;
            let changed = before != after && raw.operation != Operation::Delete;
            Ok(Verdict { object: changed.then(|| edits::carry_over(&raw.object, &before, &after)), ..verdict })
        };
        Self::new(true, Box::new(erased))
    }

    /// The function sees the object after every default has been filled in.
    pub fn validate<T: DeserializeOwned + 'static>(validate: fn(&Review<T>, &Context) -> Result<Verdict>) -> Self {
        let erased = move |raw: &Review, context: &Context| match raw.typed::<T>() {
            Ok(review) => Ok(Verdict { object: None, ..validate(&review, context)? }),
            Err(misfit) => Ok(Verdict::refuse(misfit)),
        };
        Self::new(false, Box::new(erased))
    }

    fn new(mutates: bool, function: Function) -> Self {
        Self { mutates, kind: None, operations: vec![Operation::Create, Operation::Update], function }
    }

    /// For this kind in place of the plugin's own. Ask for the grant with [`Plugin::admits`](crate::Plugin::admits).
    pub fn kind(self, api_version: &'static str, kind: &'static str) -> Self {
        Self { kind: Some((api_version, kind)), ..self }
    }

    /// For these operations in place of `Create` and `Update`.
    pub fn operations(self, operations: &[Operation]) -> Self {
        Self { operations: operations.to_vec(), ..self }
    }
}

impl Review {
    fn typed<T: DeserializeOwned>(&self) -> Result<Review<T>, String> {
        Ok(Review {
            operation: self.operation,
            object: serde_path_to_error::deserialize(&self.object).map_err(|error| error.to_string())?,
            old: self.old.as_ref().and_then(|old| T::deserialize(old).ok()),
            user: self.user.clone(),
            dry_run: self.dry_run,
        })
    }
}

/// The key `admission` of a description. `own` is the kind being served.
pub(crate) fn declaration(webhooks: &[Webhook], own: (&str, &str)) -> Value {
    let (mut kinds, mut operations) = (Vec::new(), Vec::new());
    for webhook in webhooks {
        let (api_version, kind) = webhook.kind.unwrap_or(own);
        let kind = json!({"apiVersion": api_version, "kind": kind});
        if !kinds.contains(&kind) {
            kinds.push(kind);
        }
    }
    for operation in [Operation::Create, Operation::Update, Operation::Delete] {
        if webhooks.iter().any(|webhook| webhook.operations.contains(&operation)) {
            operations.push(operation);
        }
    }
    let any = |mutates| webhooks.iter().any(|webhook| webhook.mutates == mutates);
    let mut declaration = json!({"mutate": any(true), "validate": any(false), "operations": operations});
    if webhooks.iter().any(|webhook| webhook.kind.is_some()) {
        declaration["kinds"] = kinds.into();
    }
    declaration
}

/// Runs the webhooks that match, in order, until one refuses.
pub(crate) fn answer(
    webhooks: &[Webhook],
    own: (&str, &str),
    mutating: bool,
    mut review: Review,
    context: &Context,
) -> Result<Verdict> {
    let text = |key: &str| context.parent[key].as_str().unwrap_or_default();
    let kind = (text("apiVersion"), text("kind"));
    // A Reconciler may map the plugin to any kind, so its own is whichever no webhook names.
    let is_own = kind == own || webhooks.iter().all(|webhook| webhook.kind != Some(kind));
    let mut answer = Verdict::allow();
    for webhook in webhooks {
        let matches = webhook.kind.map_or(is_own, |named| named == kind);
        if !matches || webhook.mutates != mutating || !webhook.operations.contains(&review.operation) {
            continue;
        }
        let verdict = (webhook.function)(&review, context)?;
        answer.warnings.extend(verdict.warnings);
        if verdict.refusal.is_some() {
            return Ok(Verdict { refusal: verdict.refusal, object: None, ..answer });
        }
        if let Some(changed) = verdict.object {
            review.object = changed.clone();
            answer.object = Some(changed);
        }
    }
    Ok(answer)
}

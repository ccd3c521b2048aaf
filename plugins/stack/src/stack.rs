//! The Stack of this call, and its surroundings.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use wasmop_sdk::{Context, Error, Failure, Result};

use crate::config::Config;

pub const REQUEST: &str = "pulumi.com/reconciliation-request";

pub struct Stack<'a> {
    pub context: &'a Context,
    pub config: Config,
    pub object: &'a Value,
    /// The value of [`REQUEST`], once this call is over.
    pub request: String,
    /// In whole seconds, like every time in a status.
    pub now: Timestamp,
}

impl<'a> Stack<'a> {
    pub fn new(context: &'a Context) -> Result<Self> {
        // A Job that cannot be seen would be taken for lost.
        context.unobserved().map_or(Ok(()), |why| Err(Failure::transient(why)))?;
        let object = context.parent_json();
        let now = Timestamp::try_from(context.now()).and_then(|now| Timestamp::from_second(now.as_second()));
        Ok(Self {
            context,
            config: context.config()?,
            object,
            request: request(object).into(),
            now: now.map_err(|error| Failure::transient(error.to_string()))?,
        })
    }

    pub fn name(&self) -> &'a str {
        text(&self.object["metadata"]["name"])
    }

    pub fn namespace(&self) -> &'a str {
        text(&self.object["metadata"]["namespace"])
    }

    pub fn is_deleted(&self) -> bool {
        !self.object["metadata"]["deletionTimestamp"].is_null()
    }

    pub fn children(&self, kind: &'a str) -> impl Iterator<Item = &'a Value> + use<'a> {
        self.context.children().iter().map(|child| &child.object).filter(move |object| object["kind"] == kind)
    }

    pub fn child(&self, kind: &'a str, name: &str) -> Option<&'a Value> {
        self.children(kind).find(|child| child["metadata"]["name"] == name)
    }

    /// The Stacks that have this label.
    pub fn labelled(&self, namespace: &str, label: &str) -> Result<Vec<Value>, Error> {
        self.context.cluster().namespace(namespace).list_kind(text(&self.object["apiVersion"]), "Stack", label)
    }
}

pub fn request(stack: &Value) -> &str {
    text(&stack["metadata"]["annotations"][REQUEST])
}

pub fn generation(stack: &Value) -> i64 {
    stack["metadata"]["generation"].as_i64().unwrap_or(1)
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The condition of this type, if it is true.
pub fn true_condition<'a>(object: &'a Value, name: &str) -> Option<&'a Value> {
    items(&object["status"]["conditions"]).iter().find(|each| each["type"] == name && each["status"] == "True")
}

pub fn after(time: Timestamp, seconds: impl Into<i64>) -> Timestamp {
    time.checked_add(SignedDuration::from_secs(seconds.into())).unwrap_or(Timestamp::MAX)
}

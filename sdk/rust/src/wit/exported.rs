//! Turns the host's calls into calls of a `Plugin`, and the results back.

use std::rc::Rc;

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::json;

use super::exports::wasmop::plugin::reconciler as wit;
use super::imported::Imports;
use super::wasmop::plugin::{log, types};
use crate::children::{ChildOptions, Children};
use crate::{Action, Context, Description, Failure, Outcome, Plugin, Response};

pub trait Definition {
    fn plugin() -> Plugin;
}

impl<T: Definition> wit::Guest for T {
    fn describe(target: Option<types::Kind>, config: String) -> Result<wit::Description, String> {
        report_panics();
        let config = parse(&config).map_err(|failure| failure.message)?;
        let target = target.as_ref().map(|kind| (&*kind.api_version, &*kind.kind));
        let description = T::plugin().describe(target, &config).map_err(|failure| failure.message)?;
        for warning in &description.warnings {
            log::write(log::Level::Warn, warning, &[]);
        }
        Ok(description.into())
    }

    fn reconcile(request: wit::Request) -> Result<wit::Response, wit::Failure> {
        report_panics();
        Ok(T::plugin().call_reconcile(context(request)?)?.into())
    }

    fn finalize(request: wit::Request) -> Result<wit::Finalization, wit::Failure> {
        report_panics();
        let step = T::plugin().call_finalize(context(request)?)?;
        Ok(wit::Finalization { response: step.response.into(), done: step.done })
    }
}

#[derive(Deserialize)]
struct RequestOptions {
    action: Option<Action>,
    unobserved: Option<String>,
    #[serde(default)]
    orphaning: bool,
    #[serde(default)]
    previewing: bool,
    memo: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ResponseOptions {
    prune: bool,
    refuse_action: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    memo: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    sequential: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    proposal: Option<crate::Proposal>,
}

/// The host puts the last error line into the message of a trap.
pub(super) fn report_panics() {
    std::panic::set_hook(Box::new(|panic| log::write(log::Level::Error, &panic.to_string(), &[])));
}

pub(super) fn parse<T: DeserializeOwned>(text: &str) -> crate::Result<T> {
    Ok(serde_json::from_str(if text.is_empty() { "{}" } else { text })?)
}

/// Faster than a `Value`'s own `to_string`, which goes through `fmt`.
pub(super) fn text(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("JSON values and the SDK's options are valid JSON")
}

/// It is never dropped: the instance ends with the call.
fn context(request: wit::Request) -> crate::Result<&'static Context> {
    let mut children = Children::default();
    for child in request.children {
        children.push(child.object, child.health, parse(&child.options)?);
    }
    let outcome = |outcome: wit::Outcome| {
        Ok(Outcome {
            api_version: outcome.name.kind.api_version,
            kind: outcome.name.kind.kind,
            namespace: outcome.name.namespace,
            name: outcome.name.name,
            cluster: parse::<ChildOptions>(&outcome.options)?.cluster,
            effect: outcome.effect,
            message: outcome.message,
        })
    };
    let last_pass = request.last_pass.map(|pass| pass.into_iter().map(outcome).collect::<crate::Result<_>>());
    let RequestOptions { action, unobserved, orphaning, previewing, memo } = parse(&request.options)?;
    Ok(Box::leak(Box::new(Context {
        parent: parse(&request.parent)?,
        config: parse(&request.config)?,
        children: children.into(),
        last_pass: last_pass.transpose()?,
        action,
        unobserved,
        orphaning,
        previewing,
        memo,
        host: Rc::new(Imports),
    })))
}

impl From<Description> for wit::Description {
    fn from(description: Description) -> Self {
        Self {
            name: description.name,
            version: description.version,
            crds: description.crds.iter().map(text).collect(),
            permissions: text(&description.permissions),
            finalizes: description.finalizes,
            status_writer: description.status_writer,
            options: text(&description.options),
        }
    }
}

impl From<Response> for wit::Response {
    fn from(response: Response) -> Self {
        Self {
            objects: response.objects.iter().map(Into::into).collect(),
            status: response.status.as_ref().map(text),
            health: response.health,
            events: response.events,
            requeue_after_millis: response.requeue_after.map(|after| after.as_millis().try_into().unwrap_or(u64::MAX)),
            parent_patch: response.parent_patch.as_ref().map(text),
            options: text(&ResponseOptions {
                prune: response.prune,
                refuse_action: response.refuse_action,
                memo: response.memo,
                sequential: response.sequential,
                proposal: response.proposal,
            }),
        }
    }
}

impl From<&crate::Object> for types::Object {
    fn from(object: &crate::Object) -> Self {
        Self { manifest: text(&object.manifest), mode: object.mode, options: text(&object.options) }
    }
}

impl From<Failure> for wit::Failure {
    fn from(failure: Failure) -> Self {
        let mut options = json!({"reason": failure.reason});
        if let Some(memo) = failure.memo {
            options["memo"] = json!(memo);
        }
        Self {
            message: failure.message,
            permanent: failure.permanent,
            status: failure.status.as_deref().map(text),
            events: failure.events,
            options: text(&options),
        }
    }
}

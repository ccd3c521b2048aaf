//! Turns the host's calls into calls of a `Plugin`, and the results back.

use serde_json::{Value, json};

use super::exports::wasmop::plugin::reconciler as wit;
use super::imported::Imports;
use super::wasmop::plugin::{log, types};
use crate::{Child, Context, Description, Failure, Outcome, Plugin, Response};

pub trait Definition {
    fn plugin() -> Plugin;
}

impl<T: Definition> wit::Guest for T {
    fn describe(target: Option<types::Kind>, config: String) -> Result<wit::Description, String> {
        report_panics();
        let config = parse(&config).map_err(|failure| failure.message)?;
        let target = target.as_ref().map(|kind| (&*kind.api_version, &*kind.kind));
        T::plugin().describe(target, &config).map(Into::into).map_err(|failure| failure.message)
    }

    fn reconcile(request: wit::Request) -> Result<wit::Response, wit::Failure> {
        report_panics();
        Ok(T::plugin().call_reconcile(&context(request)?)?.into())
    }

    fn finalize(request: wit::Request) -> Result<wit::Finalization, wit::Failure> {
        report_panics();
        let step = T::plugin().call_finalize(&context(request)?)?;
        Ok(wit::Finalization { response: step.response.into(), done: step.done })
    }
}

/// The host puts the last error line into the message of a trap.
fn report_panics() {
    std::panic::set_hook(Box::new(|panic| log::write(log::Level::Error, &panic.to_string(), &[])));
}

fn parse(text: &str) -> crate::Result<Value> {
    if text.is_empty() { Ok(json!({})) } else { Ok(serde_json::from_str(text)?) }
}

fn context(request: wit::Request) -> crate::Result<Context> {
    let children = request.children.into_iter().map(|child| {
        let options = parse(&child.options)?;
        Ok(Child {
            object: parse(&child.object)?,
            health: child.health,
            cluster: serde_json::from_value(options["cluster"].clone())?,
            wave: serde_json::from_value::<Option<_>>(options["wave"].clone())?.unwrap_or(0),
        })
    });
    let outcome = |outcome: wit::Outcome| {
        Ok(Outcome {
            api_version: outcome.name.kind.api_version,
            kind: outcome.name.kind.kind,
            namespace: outcome.name.namespace,
            name: outcome.name.name,
            cluster: serde_json::from_value(parse(&outcome.options)?["cluster"].take())?,
            effect: outcome.effect,
            message: outcome.message,
        })
    };
    let last_pass = request.last_pass.map(|pass| pass.into_iter().map(outcome).collect::<crate::Result<_>>());
    let mut options = parse(&request.options)?;
    Ok(Context {
        parent: parse(&request.parent)?,
        config: parse(&request.config)?,
        children: children.collect::<crate::Result<_>>()?,
        last_pass: last_pass.transpose()?,
        action: serde_json::from_value(options["action"].take())?,
        unobserved: options["unobserved"].as_str().map(Into::into),
        host: Box::new(Imports),
    })
}

impl From<Description> for wit::Description {
    fn from(description: Description) -> Self {
        Self {
            name: description.name,
            version: description.version,
            crds: description.crds.iter().map(Value::to_string).collect(),
            permissions: description.permissions.to_string(),
            finalizes: description.finalizes,
            status_writer: description.status_writer,
            options: description.options.to_string(),
        }
    }
}

impl From<Response> for wit::Response {
    fn from(response: Response) -> Self {
        Self {
            objects: response.objects.iter().map(Into::into).collect(),
            status: response.status.map(|status| status.to_string()),
            health: response.health,
            events: response.events,
            requeue_after_millis: response.requeue_after.map(|after| after.as_millis().try_into().unwrap_or(u64::MAX)),
            parent_patch: response.parent_patch.map(|patch| patch.to_string()),
            options: json!({"prune": response.prune, "refuseAction": response.refuse_action}).to_string(),
        }
    }
}

impl From<&crate::Object> for types::Object {
    fn from(object: &crate::Object) -> Self {
        Self { manifest: object.manifest.to_string(), mode: object.mode, options: json!(object.options).to_string() }
    }
}

impl From<Failure> for wit::Failure {
    fn from(failure: Failure) -> Self {
        Self {
            message: failure.message,
            permanent: failure.permanent,
            status: failure.status.map(|status| status.to_string()),
            events: failure.events,
            options: json!({"reason": failure.reason}).to_string(),
        }
    }
}

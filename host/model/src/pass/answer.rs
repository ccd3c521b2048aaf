//! A plugin's result, parsed within its limits.

use std::time::Duration;

use serde_json::Value;

use super::verdict::{Reason, State, Verdict, reason_or};
use crate::children::{Draft, DraftError, Family};
use crate::interface::options::{self, Cluster, FailureOptions, ObjectOptions, ResponseOptions};
use crate::interface::{self, Event, Failure, Health, HealthState, ObjectName, Response};
use crate::masking::Secrets;
use crate::reconciler::Limits;
use crate::{Kind, Resource, json};

const MAX_EVENTS: usize = 20;
/// How much of the host's memory a result may take once parsed, for each byte of `limits.resultSize`.
const PARSED_PER_RESULT_BYTE: usize = 8;

/// What a call came to. A failure has no objects, but may have a status and events.
#[derive(Clone, Default)]
pub struct Answer {
    pub failure: Option<Verdict>,
    /// Of the objects, each with its cluster if that is not the parent's. Also in a result that is refused whole.
    pub names: Vec<(ObjectName, Option<Cluster>)>,
    pub drafts: Vec<Draft>,
    pub status: Option<Value>,
    pub health: Option<Health>,
    pub events: Vec<Event>,
    pub requeue: Option<Duration>,
    pub patch: Option<Value>,
    pub options: ResponseOptions,
    pub done: bool,
    /// The ID of the action that the call has answered.
    pub action: Option<String>,
    /// A read of the call's that got no answer.
    pub failed_read: Option<String>,
    /// The APIs that were missing from the call's discovery.
    pub partial_discovery: Option<String>,
}

impl Answer {
    /// Also learns the secrets among the objects. `done` is whether finalizing is.
    pub fn of_response(
        response: &Response,
        done: bool,
        family: &Family,
        limits: &Limits,
        secrets: &mut Secrets,
    ) -> Self {
        succeeded(response, done, family, limits, secrets).unwrap_or_else(|refusal| {
            let objects = response.objects.iter().take(limits.objects as usize);
            let names = objects.map(|object| {
                let options: ObjectOptions = options::parse(&object.options).unwrap_or_default();
                (name_of(&json::parse(&object.manifest).unwrap_or_default(), family), options.cluster)
            });
            // With its memo, the plugin can tell which of its steps was refused.
            let options = options::parse(&response.options).unwrap_or_default();
            Self { names: names.collect(), options, ..refusal.into() }
        })
    }

    pub fn of_failure(failure: Failure) -> Self {
        failed(failure).unwrap_or_else(Into::into)
    }

    /// Whether the children that it does not list are to go.
    pub fn prunes(&self) -> bool {
        self.options.prune != Some(false)
    }

    /// No objects, with a reason to come back, is how a plugin says that it cannot tell yet.
    pub fn waits(&self) -> bool {
        let is_unwell = self.health.as_ref().is_some_and(|health| health.state != HealthState::Healthy);
        self.names.is_empty() && (self.requeue.is_some() || is_unwell)
    }
}

impl From<Verdict> for Answer {
    fn from(failure: Verdict) -> Self {
        Self { failure: Some(failure), ..Self::default() }
    }
}

fn object_field(field: &str, text: Option<&String>) -> Result<Option<Value>, Verdict> {
    match text.map(|text| json::parse(text)).transpose() {
        Ok(value) if value.as_ref().is_none_or(Value::is_object) => Ok(value),
        Ok(_) => Err(Verdict::invalid(format!("the plugin's {field} must be a JSON object"))),
        Err(error @ json::ParseError::Malformed(_)) => Err(Verdict::invalid(format!("the plugin's {field}: {error}"))),
        Err(error) => Err(Verdict::exceeded(format!("the plugin's {field}: {error}"))),
    }
}

fn events(events: &[Event]) -> Result<Vec<Event>, Verdict> {
    let within = events.len() <= MAX_EVENTS;
    within.then(|| events.to_vec()).ok_or_else(|| {
        Verdict::exceeded(format!("the plugin returned {} events, more than the limit of {MAX_EVENTS}", events.len()))
    })
}

fn succeeded(
    response: &Response,
    done: bool,
    family: &Family,
    limits: &Limits,
    secrets: &mut Secrets,
) -> Result<Answer, Verdict> {
    let drafts = drafts(&response.objects, limits, secrets)?;
    Ok(Answer {
        names: drafts.iter().map(|draft| (name_of(&draft.manifest, family), draft.options.cluster.clone())).collect(),
        drafts,
        status: object_field("status", response.status.as_ref())?,
        patch: object_field("parent patch", response.parent_patch.as_ref())?,
        options: options::parse(&response.options)
            .map_err(|cause| Verdict::invalid(format!("the plugin's response: {cause}")))?,
        health: response.health.clone(),
        events: events(&response.events)?,
        requeue: response.requeue_after_millis.map(Duration::from_millis),
        done,
        ..Answer::default()
    })
}

fn failed(failure: Failure) -> Result<Answer, Verdict> {
    let options: FailureOptions =
        options::parse(&failure.options).map_err(|cause| Verdict::invalid(format!("the plugin's failure: {cause}")))?;
    let state = if failure.permanent { State::Stalled } else { State::Failed };
    Ok(Answer {
        status: object_field("status", failure.status.as_ref())?,
        events: events(&failure.events)?,
        failure: Some(Verdict::new(
            state,
            Reason::Plugin(reason_or(options.reason.as_deref().unwrap_or_default(), Reason::PLUGIN_FAILED).into()),
            failure.message,
        )),
        options: ResponseOptions { memo: options.memo, ..ResponseOptions::default() },
        ..Answer::default()
    })
}

/// As much of a name as an object has, however wrong the rest of it is.
fn name_of(manifest: &Value, family: &Family) -> ObjectName {
    let (metadata, kind) = (&manifest["metadata"], Kind::of(manifest));
    let own = family.parent.own_namespace().filter(|_| Resource::guess(&kind).namespaced);
    ObjectName {
        kind: kind.into(),
        namespace: metadata["namespace"].as_str().or(own).map(Into::into),
        name: json::text(&metadata["name"]).into(),
    }
}

/// Parses the objects, and learns the secrets among them even if one of the others is wrong.
fn drafts(objects: &[interface::Object], limits: &Limits, secrets: &mut Secrets) -> Result<Vec<Draft>, Verdict> {
    let limit = limits.objects;
    if objects.len() > limit as usize {
        return Err(Verdict::exceeded(format!(
            "the plugin returned {} objects, more than {limit}; raise limits.objects in the Reconciler",
            objects.len()
        )));
    }
    let allowed = limits.result_size.bytes().saturating_mul(PARSED_PER_RESULT_BYTE);
    if objects
        .iter()
        .flat_map(|object| [&object.manifest, &object.options])
        .map(|text| json::measure(text).parsed_bytes)
        .sum::<usize>()
        > allowed
    {
        let message = "the plugin's objects have too many maps and values; raise limits.resultSize in the Reconciler";
        return Err(Verdict::exceeded(message.into()));
    }
    let drafts: Vec<_> = objects.iter().map(Draft::parse).collect();
    for (object, draft) in objects.iter().zip(&drafts) {
        match draft {
            Ok(draft) if draft.kind.is_secret() => secrets.learn(&draft.manifest),
            Ok(_) => {}
            Err(_) => secrets.learn(&json::parse(&object.manifest).unwrap_or_default()),
        }
        if let Ok(draft) = draft {
            secrets.spare(draft.name());
        }
    }
    let refuse = |(index, draft): (usize, Result<Draft, DraftError>)| {
        draft.map_err(|error| {
            let message = format!("object {} of the plugin's result: {error}", index + 1);
            if matches!(error, DraftError::TooLarge(_)) {
                Verdict::exceeded(message)
            } else {
                Verdict::invalid(message)
            }
        })
    };
    drafts.into_iter().enumerate().map(refuse).collect()
}

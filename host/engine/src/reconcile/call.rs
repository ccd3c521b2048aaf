//! One call of a plugin, with its result checked and its secrets masked. The operator and the
//! offline commands both come through here.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::verdict::{Outlook, Verdict, reason_or};
use wasmop_model::children::Draft;
use wasmop_model::children::Family;
use wasmop_model::Kind;
use wasmop_model::Resource;
use crate::effects::Refusal;
use crate::effects::Unseen;
use crate::effects::World;
use wasmop_model::interface::options;
use wasmop_model::interface::options::FailureOptions;
use wasmop_model::interface::options::ResponseOptions;
use wasmop_model::interface::Event;
use wasmop_model::interface::Failure;
use wasmop_model::interface::Health;
use wasmop_model::interface::HealthState;
use wasmop_model::interface::ObjectName;
use wasmop_model::interface::Request;
use wasmop_model::interface::Response;
use wasmop_model::json;
use wasmop_sandbox::Called;
use wasmop_sandbox::Plugin;
use wasmop_sandbox::Stopped;

/// Parsing more than this would hold up the async runtime.
const LARGE_RESULT: usize = 256 << 10;
const MAX_EVENTS: usize = 20;

/// What a call came to. A failure has no objects, but may have a status and events.
#[derive(Default)]
pub struct Answer {
    pub failure: Option<Verdict>,
    /// Of the objects, also in a result that is refused whole.
    pub names: Vec<ObjectName>,
    pub drafts: Vec<Draft>,
    pub status: Option<Value>,
    pub health: Option<Health>,
    pub events: Vec<Event>,
    pub requeue: Option<Duration>,
    pub patch: Option<Value>,
    pub options: ResponseOptions,
    pub done: bool,
    pub unseen: Unseen,
    /// The guest's own time, without its imports.
    pub cpu: Duration,
    /// In bytes.
    pub peak_memory: usize,
}

impl Answer {
    /// No objects, with a reason to come back, is how a plugin says that it cannot tell yet.
    pub fn waits(&self) -> bool {
        let is_unwell = self.health.as_ref().is_some_and(|health| health.state != HealthState::Healthy);
        self.names.is_empty() && (self.requeue.is_some() || is_unwell)
    }
}

pub async fn ask(
    plugin: &Plugin,
    world: &Arc<World>,
    family: &Arc<Family>,
    request: Request,
    read_only: bool,
) -> Answer {
    {
        let mut secrets = world.secrets.lock();
        secrets.spare(&request.config);
        if family.parent_kind.is_secret() {
            secrets.learn(&serde_json::from_str(&request.parent).unwrap_or_default());
        } else {
            secrets.spare(&request.parent);
        }
        for (key, child) in &family.children {
            secrets.learn(&child.value);
            secrets.spare(&key.id.short());
        }
    }
    world.prepare_call(family.clone(), read_only);
    if let Some(tape) = &world.tape {
        // Only a pass's last call counts.
        tape.take();
        tape.note_request(&request, family.deleting);
    }
    let called = plugin.call(world.environment(), request, family.deleting).await;
    world.tape.as_ref().inspect(|tape| tape.note_result(&called));
    let objects = called.result.iter().flatten().flat_map(|(response, _)| &response.objects);
    if objects.map(|object| object.manifest.len()).sum::<usize>() > LARGE_RESULT {
        tokio::task::block_in_place(|| read_answer(called, world, family))
    } else {
        read_answer(called, world, family)
    }
}

fn read_answer(called: Called, world: &World, family: &Family) -> Answer {
    let (http_refusal, unseen) = world.finish_call();
    let mut answer = match called.result {
        Ok(Ok((response, done))) => succeeded(world, family, &response, done).unwrap_or_else(|refusal| Answer {
            failure: Some(refusal.into()),
            names: response
                .objects
                .iter()
                .take(world.reach.limits.objects as usize)
                .map(|object| name_of(&json::parse(&object.manifest).unwrap_or_default(), family))
                .collect(),
            ..Answer::default()
        }),
        Ok(Err(failure)) => {
            failed(failure).unwrap_or_else(|refusal| Answer { failure: Some(refusal.into()), ..Answer::default() })
        }
        Err(stopped) => Answer { failure: Some(stopped.into()), ..Answer::default() },
    };

    let secrets = world.secrets.lock();
    let parent = family.parent.short();
    if !world.quiet || tracing::enabled!(tracing::Level::DEBUG) {
        called
            .transcript
            .flush(Some(&family.reconciler), Some(&parent), world.log_rate.as_deref(), |text| secrets.mask(text));
    }
    answer.status.iter_mut().for_each(|status| secrets.mask_status(status));
    match (&mut answer.failure, http_refusal) {
        (Some(failure), Some(refusal)) => failure.message = format!("{}: {refusal}", failure.message),
        (None, Some(refusal)) => tracing::warn!(
            reconciler = family.reconciler,
            parent,
            cause = secrets.mask(&refusal),
            "a request was refused"
        ),
        _ => {}
    }
    answer.failure.iter_mut().for_each(|failure| failure.message = secrets.mask(&failure.message));
    Answer { cpu: called.usage.cpu, peak_memory: called.usage.peak_memory, unseen, ..answer }
}

impl From<Stopped> for Verdict {
    fn from(stopped: Stopped) -> Self {
        Self::new(Outlook::Failed, stopped.reason(), format!("the plugin was stopped: {stopped}"))
    }
}

fn object_field(field: &str, text: Option<&String>) -> Result<Option<Value>, Refusal> {
    match text.map(|text| json::parse(text)).transpose() {
        Ok(value) if value.as_ref().is_none_or(Value::is_object) => Ok(value),
        Ok(_) => Err(Refusal::invalid(format!("the plugin's {field} must be a JSON object"))),
        Err(error @ json::ParseError::Malformed(_)) => Err(Refusal::invalid(format!("the plugin's {field}: {error}"))),
        Err(error) => Err(Refusal::exceeded(format!("the plugin's {field}: {error}"))),
    }
}

fn events(events: &[Event]) -> Result<Vec<Event>, Refusal> {
    let within = events.len() <= MAX_EVENTS;
    within.then(|| events.to_vec()).ok_or_else(|| {
        Refusal::exceeded(format!("the plugin returned {} events, more than the limit of {MAX_EVENTS}", events.len()))
    })
}

fn succeeded(world: &World, family: &Family, response: &Response, done: bool) -> Result<Answer, Refusal> {
    let drafts = world.drafts(&response.objects)?;
    Ok(Answer {
        names: drafts.iter().map(|draft| name_of(&draft.manifest, family)).collect(),
        drafts,
        status: object_field("status", response.status.as_ref())?,
        patch: object_field("parent patch", response.parent_patch.as_ref())?,
        options: options::parse(&response.options)
            .map_err(|cause| Refusal::invalid(format!("the plugin's response: {cause}")))?,
        health: response.health.clone(),
        events: events(&response.events)?,
        requeue: response.requeue_after_millis.map(Duration::from_millis),
        done,
        ..Answer::default()
    })
}

fn failed(failure: Failure) -> Result<Answer, Refusal> {
    let options: FailureOptions =
        options::parse(&failure.options).map_err(|cause| Refusal::invalid(format!("the plugin's failure: {cause}")))?;
    let outlook = if failure.permanent { Outlook::Stalled } else { Outlook::Failed };
    Ok(Answer {
        status: object_field("status", failure.status.as_ref())?,
        events: events(&failure.events)?,
        failure: Some(Verdict::new(
            outlook,
            reason_or(options.reason.as_deref().unwrap_or_default(), "PluginFailed"),
            failure.message,
        )),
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

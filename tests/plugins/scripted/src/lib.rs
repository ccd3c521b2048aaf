//! Does what its parent's `spec.script` says, so that one plugin can play any part in a test.
//! README.md in this crate lists the keys.

mod describe;
mod misbehave;
mod read;
mod webhooks;

use std::time::Duration;

use wasmop_sdk::prelude::*;
use wasmop_sdk::{Effect, Event, HealthState, Level, Mode, Operation, Webhook};

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// `ErrorKind::NotFound` as `not-found`.
fn wit_name(variant: impl std::fmt::Debug) -> String {
    let name = format!("{variant:?}");
    let words = name.rsplit("::").next().unwrap_or_default().chars();
    let dashed: String = words
        .flat_map(|letter| [letter.is_uppercase().then_some('-'), Some(letter.to_ascii_lowercase())])
        .flatten()
        .collect();
    dashed.trim_start_matches('-').into()
}

fn substitute(value: &mut Value, variable: &str, replacement: &str) {
    match value {
        Value::String(text) if text.contains(variable) => *text = text.replace(variable, replacement),
        Value::Array(items) => items.iter_mut().for_each(|item| substitute(item, variable, replacement)),
        Value::Object(fields) => fields.values_mut().for_each(|field| substitute(field, variable, replacement)),
        _ => {}
    }
}

fn script(parent: &Parent, context: &Context) -> Result<Value> {
    let config = context.config::<Value>()?;
    let mut script = parent.spec.get("script").unwrap_or(&config["script"]).clone();
    if let Some(objects) = script.get_mut("objects").and_then(Value::as_array_mut) {
        objects.extend_from_slice(items(&config["also"]));
    }
    substitute(&mut script, "$NAMESPACE", parent.namespace());
    substitute(&mut script, "$NAME", parent.name());
    substitute(&mut script, "$RANDOM", &context.random_text(12));
    for (name, parts) in script["variables"].as_object().cloned().unwrap_or_default() {
        substitute(&mut script, &format!("${name}"), &items(&parts).iter().map(text).collect::<String>());
    }
    for (name, source) in script["reuse"].as_object().cloned().unwrap_or_default() {
        let live = child_named(context, &source["name"]).and_then(|child| child.pointer(text(&source["pointer"])));
        substitute(&mut script, &format!("${name}"), text(live.unwrap_or(&source["otherwise"])));
    }
    Ok(script)
}

fn child_named<'a>(context: &'a Context, name: &Value) -> Option<&'a Value> {
    context.children().iter().map(|child| &child.object).find(|child| child["metadata"]["name"] == *name)
}

/// The objects of a script, with `onlyIfRead` and `deleteIfDiffers` taken into account.
fn objects(script: &Value, answers: &[Value], context: &Context) -> Result<Vec<Object>> {
    let read = json!(answers).to_string();
    let mut objects = Vec::new();
    for entry in items(&script["objects"]).iter().filter(|entry| read.contains(text(&entry["onlyIfRead"]))) {
        let mut object = object(entry)?;
        if let Some(pointer) = entry["deleteIfDiffers"].as_str()
            && let Some(live) = child_named(context, &object.manifest["metadata"]["name"])
            && live.pointer(pointer) != object.manifest.pointer(pointer)
        {
            object.mode = Mode::Delete;
        }
        objects.push(object);
    }
    Ok(objects)
}

fn object(entry: &Value) -> Result<Object> {
    let modes = [Mode::Create, Mode::Keep, Mode::Delete, Mode::Release];
    let mode = modes.into_iter().find(|mode| wit_name(mode) == text(&entry["mode"])).unwrap_or(Mode::Apply);
    let mut object = Object::new(mode, &entry["manifest"]);
    object.options = Option::deserialize(&entry["options"])?.unwrap_or_default();
    Ok(object)
}

fn health(verdict: &Value) -> Option<Health> {
    use HealthState::{Degraded, Healthy, Missing, Progressing, Suspended, Unknown};
    let states = [Healthy, Suspended, Progressing, Missing, Degraded, Unknown];
    let state = states.into_iter().find(|state| wit_name(state).eq_ignore_ascii_case(text(&verdict["state"])))?;
    Some(Health::new(state, text(&verdict["message"])))
}

fn report(status: &mut Value, context: &Context) {
    let children = context.children().iter().map(|child| {
        let metadata = &child.object["metadata"];
        let health = child.health.as_ref().map_or_else(String::new, |health| wit_name(health.state));
        json!({"kind": child.object["kind"], "name": metadata["name"], "health": health, "deleting": metadata.get("deletionTimestamp").is_some()})
    });
    status["children"] = children.collect();
    if let Some(outcomes) = context.last_pass() {
        let outcomes = outcomes.iter().map(|outcome| {
            let effect = if outcome.effect == Effect::Applied { Effect::Unchanged } else { outcome.effect };
            json!({"kind": outcome.kind, "name": outcome.name, "effect": wit_name(effect), "message": outcome.message})
        });
        status["lastPass"] = outcomes.collect();
    }
    let kept = &context.parent_json()["status"];
    if status["lastPass"].is_null() {
        status["lastPass"] = kept["lastPass"].clone();
    }
    status["action"] = context
        .action()
        .map_or_else(|| kept["action"].clone(), |action| json!({"name": action.name, "arguments": action.arguments}));
}

/// Lets a test tell from the host's log which call saw what.
fn announce(script: &Value, context: &Context) {
    let parent = context.parent_json();
    context.log(Level::Info, "scripted call", &[]);
    if let Some(token) = parent["metadata"]["annotations"]["wasmop.dev/reconcile-now"].as_str() {
        context.log(Level::Info, &format!("scripted sees {token}"), &[]);
    }
    if script["echo"] == true {
        let children: Vec<_> = context.children().iter().map(|child| &child.object["metadata"]["name"]).collect();
        let effects: Option<Vec<_>> =
            context.last_pass().map(|pass| pass.iter().map(|step| wit_name(step.effect)).collect());
        let ending =
            context.children().iter().filter(|child| child.object["metadata"]["deletionTimestamp"].is_string()).count();
        let given = json!({"status": parent["status"], "children": children, "ending": ending, "effects": effects});
        context.log(Level::Info, &format!("scripted echo {given}"), &[]);
    }
}

/// Does the script's reads, puts their answers in it, and writes its log lines.
fn answers(script: &mut Value, context: &Context) -> Result<Vec<Value>> {
    let mut answers = Vec::new();
    for read in items(&script["reads"]) {
        answers.push(match read::perform(read, context)? {
            Ok(answer) => json!({"ok": answer}),
            Err(error) if script["mustRead"] == true => return Err(error.into()),
            Err(error) => json!({"error": {"kind": wit_name(error.kind), "message": error.message}}),
        });
    }
    for (index, answer) in answers.iter().enumerate().rev() {
        substitute(script, &format!("$READ{index}"), &answer["ok"].to_string());
    }
    items(&script["log"]).iter().for_each(|line| context.log(Level::Info, text(line), &[]));
    Ok(answers)
}

fn play(mut script: Value, context: &Context) -> Result<Response> {
    announce(&script, context);
    let answers = answers(&mut script, context)?;
    let objects = objects(&script, &answers, context)?;
    let mut status = script["status"].clone();
    if !answers.is_empty() && script["quietReads"] != true {
        status["reads"] = answers.into();
    }
    if script["report"] == true {
        report(&mut status, context);
    }
    let event = |event: &Value| Event {
        warning: event["warning"] == true,
        ..Event::normal(text(&event["reason"]), text(&event["message"]))
    };
    let events = items(&script["events"]).iter().map(event).collect();
    if let Some(fail) = script.get("fail") {
        let mut failure = Failure::transient(text(&fail["message"]));
        failure.permanent = fail["permanent"] == true;
        failure.reason = fail["reason"].as_str().map(Into::into);
        failure.status = (!status.is_null()).then(|| Box::new(status));
        failure.events = events;
        return Err(failure);
    }

    let mut response = Response::new().status(status);
    response.objects = objects;
    response.health = health(&script["health"]);
    response.events = events;
    response.requeue_after = script["requeueMillis"].as_u64().map(Duration::from_millis);
    response.parent_patch = script.get("patch").cloned();
    response.prune = script["prune"] != false;
    response.refuse_action = script["refuseAction"].as_str().map(Into::into);
    Ok(misbehave::perform(text(&script["misbehave"]), response, context))
}

fn reconcile(parent: &Parent, context: &Context) -> Result<Response> {
    play(script(parent, context)?, context)
}

fn finalize(parent: &Parent, context: &Context) -> Result<Finalization> {
    let script = script(parent, context)?.get("finalize").cloned().unwrap_or_default();
    let step = if script["done"] == false { Finalization::pending } else { Finalization::done_after };
    play(script, context).map(step)
}

// This would not compile if the SDK chose an allocator.
#[global_allocator]
static ALLOCATOR: std::alloc::System = std::alloc::System;

const OPERATIONS: &[Operation] = &[Operation::Create, Operation::Update, Operation::Delete];

wasmop_sdk::plugin!(
    Plugin::for_existing("test.wasmop.dev/v1", "Scripted", reconcile)
        .finalize(finalize)
        .webhook(Webhook::mutate(webhooks::mutate).operations(OPERATIONS))
        .webhook(Webhook::validate(webhooks::validate).operations(OPERATIONS))
        .convert(webhooks::convert)
        .amend(webhooks::describe)
        .amend(describe::from_config)
);

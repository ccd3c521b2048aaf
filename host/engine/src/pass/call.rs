//! One call of a plugin, from the snapshot to its answer with secrets masked.

use std::sync::Arc;

use serde_json::json;
use wasmop_cluster::Connection;
use wasmop_model::children::{Cascade, Draft, Family};
use wasmop_model::interface::options::{Action, ChildOptions, RequestOptions};
use wasmop_model::interface::{self, Error, Mode, Request};
use wasmop_model::pass::check::Located;
use wasmop_model::pass::{Answer, History, Parent, Reason, Snapshot, Verdict};
use wasmop_sandbox::{Called, Plugin, Stopped};

use super::context::Context;
use crate::effects::World;
use crate::metrics;
use crate::setup::Described;

/// Parsing more than this would hold up the async runtime.
const LARGE_RESULT: usize = 256 << 10;

pub fn request(
    context: &Context,
    config: &str,
    parent: &Parent,
    snapshot: &Snapshot,
    history: &History,
    action: Option<Action>,
    memo: Option<String>,
) -> Request {
    let children = snapshot.family.children.iter().map(|(key, child)| (key, child, false));
    let adoptees = snapshot.adoptees.iter().map(|(key, adoptee)| (key, &adoptee.child, true));
    let children = children.chain(adoptees).map(|(key, child, adopting)| {
        let cluster = snapshot.place_of(key).and_then(|place| place.cluster.clone());
        interface::Child {
            object: child.object.json(),
            health: child.health.clone(),
            options: json!(ChildOptions { cluster, wave: child.mark.wave, adopting }).to_string(),
        }
    });
    let options = RequestOptions {
        action,
        memo,
        unobserved: snapshot.unobserved.as_ref().map(|cause| cause.message.clone()),
        orphaning: history.cascade == Some(Cascade::Orphan),
        // A recording is to show the call that the operator would make.
        previewing: context.world.previewing || context.policy.preview && context.world.tape.is_none(),
    };
    Request {
        parent: parent.object.json(),
        config: config.into(),
        children: children.collect(),
        last_pass: history.last_pass.clone(),
        options: json!(options).to_string(),
    }
}

/// `read_only` keeps its HTTP requests from changing anything.
pub async fn call(
    context: &Context<'_>,
    plugin: &Described,
    snapshot: &Snapshot,
    request: Request,
    read_only: bool,
) -> Answer {
    for adoptee in snapshot.adoptees.values() {
        context.world.secrets.lock().learn(&adoptee.child.value);
    }
    let read_only = read_only || snapshot.unobserved.is_some();
    let asking = ask(&plugin.loaded.component, &context.world, &snapshot.family, request, read_only);
    context.world.turn.call(&context.setup.turns, asking).await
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
    if let Some(tape) = &world.tape {
        tape.note_result(&called, &mut world.secrets.lock());
    }
    metrics::count_call(&family.reconciler, called.usage.cpu, called.usage.peak_memory);
    let objects = called.result.iter().flatten().flat_map(|(response, _)| &response.objects);
    if objects.map(|object| object.manifest.len()).sum::<usize>() > LARGE_RESULT {
        tokio::task::block_in_place(|| read_answer(called, world, family))
    } else {
        read_answer(called, world, family)
    }
}

fn read_answer(called: Called, world: &World, family: &Family) -> Answer {
    let (http_refusal, unseen) = world.finish_call();
    let mut secrets = world.secrets.lock();
    let mut answer = match called.result {
        Ok(Ok((response, done))) => {
            Answer::of_response(&response, done, family, &world.capabilities.limits, &mut secrets)
        }
        Ok(Err(failure)) => Answer::of_failure(failure),
        Err(stopped) => {
            let reason =
                if matches!(stopped, Stopped::Exceeded(_)) { Reason::LimitExceeded } else { Reason::PluginCrashed };
            Verdict::failed(reason, format!("the plugin was stopped: {stopped}")).into()
        }
    };
    let parent = family.parent.short();
    let is_hidden = world.tape.as_ref().is_some_and(|tape| tape.is_loose());
    if !is_hidden && (!world.quiet || tracing::enabled!(tracing::Level::DEBUG)) {
        called
            .transcript
            .flush(Some(&family.reconciler), Some(&parent), world.log_rate.as_deref(), |text| secrets.mask(text));
    }
    if let Some(status) = &mut answer.status {
        secrets.mask_status(status);
    }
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
    if let Some(failure) = &mut answer.failure {
        failure.message = secrets.mask(&failure.message);
    }
    Answer { failed_read: unseen.failed_read, partial_discovery: unseen.partial_discovery, ..answer }
}

/// Asks each object's cluster about its kind, for the check.
pub async fn locate(world: &World, drafts: Vec<Draft>) -> Result<Vec<Located>, Error> {
    let (mut located, mut connections) = (Vec::new(), Vec::<(_, Arc<Connection>)>::new());
    for mut draft in drafts {
        let connection = match connections.iter().find(|(cluster, _)| *cluster == draft.options.cluster) {
            Some((_, connection)) => connection.clone(),
            None => {
                let connection = world.connect(draft.options.cluster.as_ref()).await?;
                connections.push((draft.options.cluster.clone(), connection.clone()));
                connection
            }
        };
        let mut resource = world.resource(&connection, &draft.kind).await?;
        // An object that is only named is the same object in any version of its kind.
        if resource.is_none() && !matches!(draft.mode, Mode::Apply | Mode::Create) {
            resource = world.catalog(&connection).await?.preferred(draft.kind.group(), &draft.kind.kind);
            if let Some(other) = &resource {
                draft.kind = other.kind.clone();
            }
        }
        located.push(Located { draft, server: connection.server.clone(), resource });
    }
    Ok(located)
}

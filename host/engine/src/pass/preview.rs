//! Finding what a pass has left undone and what its plugin proposes, and storing that on the parent for viewers.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::json;
use wasmop_cluster::{Address, ApiError, Written};
use wasmop_model::children::ChildKey;
use wasmop_model::interface::{HealthState, StatusWriter};
use wasmop_model::message::shortened;
use wasmop_model::pass::unmade::{self, Leftover, Unmade};
use wasmop_model::pass::{Answer, History, Parent, Reason, Report, Snapshot, Trigger, Verdict};
use wasmop_model::preview::{self, Body, Change, Keyholder, Preview, Sealed};
use wasmop_model::{Kind, PreviewNote, Resource, Write, marks};

use super::context::Context;
use super::execute::Executor;
use super::proposal;

const CAUSE_BYTES: usize = 1000;
const REVISION_BYTES: usize = 500;

/// What a pass that had a plan came to.
pub struct Finding<'a> {
    pub snapshot: &'a Snapshot,
    pub answer: &'a Answer,
    pub leftovers: Vec<Leftover<'a>>,
    pub verdict: Option<&'a Verdict>,
}

#[derive(Default)]
pub struct Found {
    /// Sealed, unless the cluster is a dry run.
    pub preview: Preview,
    /// Of all that it was made from. None if it may come out differently the next time.
    basis: Option<u64>,
}

/// None if the one on the parent still holds.
pub async fn find(executor: &Executor<'_>, mut finding: Finding<'_>, history: &History) -> Option<Found> {
    let (context, parent) = (executor.context, &executor.parent);
    let is_stuck = finding
        .verdict
        .is_some_and(|verdict| matches!(verdict.reason, Reason::Refused | Reason::Health(HealthState::Degraded)));
    finding.leftovers.retain(|leftover| leftover.is_lasting(is_stuck));
    let (family, proposed) = (&finding.snapshot.family, finding.answer.options.proposal.as_ref());
    let mut unmade = executor.unmade();
    if proposed.is_none() && finding.leftovers.is_empty() && unmade.is_empty() {
        return Some(Found::default());
    }
    let basis = finding.basis(parent, history);
    // An object that is no child has no part in the basis, but the plugin has read it.
    if history.preview == Some((basis, stored_hash(context, parent))) && !context.policy.triggers.has(Trigger::Read) {
        return None;
    }
    unmade.extend(finding.leftovers.iter().filter_map(|leftover| leftover.unmade(family, &history.held)));
    let mut found = Found { preview: Preview::default(), basis: Some(basis) };
    let mut record = finding.snapshot.record.clone();
    if let Some(proposed) = proposed {
        found.preview.revision.clone_from(&proposed.revision);
        found.preview.unknown.clone_from(&proposed.unknown);
        match Box::pin(proposal::try_out(context, parent, proposed)).await {
            Ok(tried) => {
                found.basis = found.basis.filter(|_| tried.is_final);
                unmade.extend(tried.unmade);
                record = tried.record.unwrap_or(record);
            }
            Err(cause) => (found.preview.unknown, found.basis) = (Some(cause.message), None),
        }
    }
    found.preview.clusters = record.places.into_iter().filter(|place| !place.server.is_empty()).collect();
    Box::pin(found.complete(context, parent, finding.snapshot, unmade)).await;
    Some(found)
}

/// For a pass that failed before it had a plan. Where the host writes the status, that says so.
pub fn of_failure(context: &Context, parent: &Parent, report: &Report) -> Option<Found> {
    let failure = report.verdict.as_ref().filter(|verdict| verdict.is_failure() && !report.again)?;
    if failure.reason == Reason::ClusterUnavailable && !context.world.has_called() {
        return None;
    }
    let needs_saying = context.policy.status_writer() == StatusWriter::Plugin
        || context.policy.status_writer() == StatusWriter::Nobody && stored_hash(context, parent).is_some();
    let unknown = needs_saying.then(|| format!("its last pass failed with {}", failure.reason.name()));
    let unknown = unknown.map(|cause| context.world.secrets.lock().mask(&cause));
    Some(Found { preview: Preview { unknown, ..Preview::default() }, basis: None })
}

/// A preview is no reason for a pass to fail, so a refusal is only logged.
pub async fn store(executor: &mut Executor<'_>, found: Found, history: &mut History) {
    let (context, parent) = (executor.context, &executor.parent);
    let (reconciler, parents) = (context.policy.reconciler, &context.parents);
    let encoded = |preview| preview::encode(preview, preview::room(&parent.object, reconciler));
    let text = Some(found.preview).filter(|preview| !preview.is_empty()).map(encoded);
    history.preview = None;
    if text.as_ref().map(|text| PreviewNote::new(reconciler, text).hash) != stored_hash(context, parent) {
        if executor.check_not_cancelled().is_err() {
            return;
        }
        let patch = json!({"metadata": {"annotations": {marks::preview_annotation(reconciler): text}}});
        let write = Write::Merge(patch).at_version_of(&parent.value);
        match parents.connection.write(parents.address(&parent.id), &context.policy.manager(), &write).await {
            Ok(Written::Object(answer)) => {
                let (object, value) = parents.watch.read(&answer);
                parents.watch.show(&object);
                executor.journal().wrote("preview", &parent.id, &[]);
                (executor.parent.object, executor.parent.value) = (object, value);
            }
            Ok(_) => return,
            // The change that came between brings another pass.
            Err(error) if matches!(error.code(), 404 | 409) => return,
            Err(error) => {
                tracing::warn!(reconciler, parent = parent.id.short(), %error, "the preview cannot be stored");
                return;
            }
        }
    }
    history.preview = found.basis.map(|basis| (basis, stored_hash(context, &executor.parent)));
}

fn stored_hash(context: &Context, parent: &Parent) -> Option<u64> {
    parent.object.previews.iter().find(|note| *note.reconciler == *context.policy.reconciler).map(|note| note.hash)
}

impl Finding<'_> {
    /// A child's status is no part of it, so a Pod that comes and goes costs no dry run.
    fn basis(&self, parent: &Parent, history: &History) -> u64 {
        let mut hasher = DefaultHasher::new();
        (parent.object.content, &self.answer.options.proposal).hash(&mut hasher);
        for (key, child) in &self.snapshot.family.children {
            (key, child.object.content).hash(&mut hasher);
        }
        for Leftover { key, wanted, child, result } in &self.leftovers {
            let states = (wanted.map(|wanted| &wanted.hash), child.map(|child| child.object.content));
            (key, states, format!("{result:?}")).hash(&mut hasher);
        }
        for notice in &history.held {
            notice.message.hash(&mut hasher);
        }
        hasher.finish()
    }
}

impl Found {
    async fn complete(&mut self, context: &Context<'_>, parent: &Parent, snapshot: &Snapshot, unmade: Vec<Unmade>) {
        let (preview, secrets) = (&mut self.preview, context.world.secrets.lock().clone());
        preview.spec = preview::spec_hash(&parent.value);
        preview.revision = preview.revision.take().map(|text| shortened(&secrets.mask(&text), REVISION_BYTES));
        preview.unknown = preview.unknown.take().map(|text| shortened(&secrets.mask(&text), CAUSE_BYTES));
        let mut sealer = Sealer { context, parent, snapshot, namespaces: HashMap::new() };
        for (mut change, uid) in unmade::changes(unmade, secrets, context.policy.preview) {
            if !context.policy.preview && (matches!(change.body, Body::Plain(_)) || change.refusal.is_some()) {
                let holders = match uid {
                    Some(uid) => vec![Keyholder { id: Some(change.key().id), uid }],
                    None => sealer.keyholders_of_new(&change, preview).await,
                };
                let unsealable = || Body::Absent("the host may not get its Namespace, to tell who may see it".into());
                for body in change.refusal.iter_mut().chain([&mut change.body]) {
                    if let Body::Plain(text) = body {
                        *body = Sealed::new(text, &holders).map_or_else(unsealable, Body::Sealed);
                    }
                }
            }
            preview.changes.push(change);
        }
        preview.clusters.retain(|place| preview.changes.iter().any(|change| change.server == place.server));
        let has_failed = |found: &Result<_, ApiError>| found.as_ref().is_err_and(|error| error.code() != 403);
        self.basis = self.basis.filter(|_| !sealer.namespaces.values().any(has_failed));
    }
}

struct Sealer<'a> {
    context: &'a Context<'a>,
    parent: &'a Parent,
    snapshot: &'a Snapshot,
    /// Their UIDs, as far as they were asked for.
    namespaces: HashMap<ChildKey, Result<Option<String>, ApiError>>,
}

impl Sealer<'_> {
    /// The nearest evidence of a right to read an object that does not exist yet. Where nothing exists around it, that
    /// is the parent.
    async fn keyholders_of_new(&mut self, change: &Change, preview: &Preview) -> Vec<Keyholder> {
        let (mut holders, are_alike) = unmade::siblings(change, &self.snapshot.family);
        let parent = Keyholder { id: None, uid: self.parent.object.uid.to_string() };
        if are_alike || change.namespace.is_empty() && !holders.is_empty() {
            return holders;
        }
        if change.namespace.is_empty() || change.server.is_empty() && change.namespace == self.parent.id.namespace {
            return vec![parent];
        }
        let key = ChildKey::new(&change.server, Kind::new("v1", "Namespace").object("", &change.namespace));
        if !self.namespaces.contains_key(&key) {
            let found = self.uid_of_namespace(&key, preview).await;
            self.namespaces.insert(key.clone(), found);
        }
        match &self.namespaces[&key] {
            Ok(Some(uid)) => holders.push(Keyholder { id: Some(key.id.clone()), uid: uid.clone() }),
            Ok(None) => holders.push(parent),
            Err(_) => {}
        }
        holders
    }

    async fn uid_of_namespace(&self, key: &ChildKey, preview: &Preview) -> Result<Option<String>, ApiError> {
        let cluster = preview.clusters.iter().find(|place| place.server == key.server);
        let connection = self.context.world.connect(cluster.and_then(|place| place.cluster.as_ref())).await;
        let connection = connection.map_err(|error| ApiError::answered(503, error.message))?;
        if connection.server != key.server {
            return Err(ApiError::answered(403, "its cluster is not recorded"));
        }
        let resource = Resource::guess(&Kind::new("v1", "Namespace"));
        let found = connection.get(Address::new(&resource, "", &key.id.name)).await?;
        Ok(found.as_ref().and_then(|namespace| namespace.pointer("/metadata/uid")?.as_str()).map(Into::into))
    }
}

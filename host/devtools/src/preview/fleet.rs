//! One plugin against every parent of a Reconciler.

use std::sync::Arc;

use anyhow::Context;
use futures::{StreamExt, stream};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;
use wasmop_cluster::Watch;
use wasmop_engine::{Standalone, WebhookPlugin, watch_parents};
use wasmop_model::reconciler::Permissions;
use wasmop_model::{Object, ObjectId, marks};

use super::change::{self, Action, Change};
use super::groups::{Group, Grouping};
use super::{Candidate, admission, crds, permissions};

#[derive(Serialize)]
pub struct Report {
    version: u32,
    pub reconciler: String,
    plugin: Tried,
    pub parents: Counts,
    pub changes: Vec<Group>,
    pub crds: Vec<Change>,
    /// To add to the Reconciler's.
    pub permissions: Permissions,
}

#[derive(Serialize)]
struct Tried {
    source: String,
    digest: String,
    name: String,
    version: String,
}

/// Each parent is under one of those after `total`.
#[derive(Default, Serialize)]
pub struct Counts {
    pub total: usize,
    pub changed: usize,
    pub unchanged: usize,
    pub failed: usize,
    /// A cluster did not answer or refused to, so nothing is known of them.
    pub unknown: usize,
    /// Paused, or being deleted.
    pub skipped: usize,
}

impl Report {
    pub fn is_complete(&self) -> bool {
        self.parents.unknown == 0 && self.crds.iter().all(|change| change.action != Action::Unknown)
    }

    pub fn has_differences(&self) -> bool {
        self.parents.changed + self.parents.failed > 0
            || !self.crds.is_empty()
            || self.permissions != Permissions::default()
    }
}

pub async fn preview(candidate: &Candidate, concurrency: usize) -> anyhow::Result<Report> {
    let (plugin, kind) = (&candidate.plugin, candidate.spec.target.kind());
    let mut report = Report {
        version: 1,
        reconciler: candidate.name.clone(),
        plugin: Tried {
            source: candidate.source.clone(),
            digest: plugin.loaded.digest.clone(),
            name: plugin.name.clone(),
            version: plugin.version.clone(),
        },
        parents: Counts::default(),
        changes: Vec::new(),
        crds: crds::changes(candidate).await,
        permissions: permissions::newly_needed(candidate).await,
    };
    let catalog = candidate.runtime.connection.discovery.catalog().await?;
    let has_no_parents_yet = catalog.preferred(kind.group(), &kind.kind).is_none() && plugin.crd_of(&kind).is_some();
    if !has_no_parents_yet {
        report.changes = preview_parents(candidate, concurrency, &mut report.parents).await?;
    }
    Ok(report)
}

async fn preview_parents(candidate: &Candidate, concurrency: usize, counts: &mut Counts) -> anyhow::Result<Vec<Group>> {
    let setup = candidate.setup().await?;
    let mut parents: Vec<(Arc<Watch>, Arc<Object>)> = Vec::new();
    for watch in watch_parents(&candidate.runtime.connection, &setup.resource, &setup).values() {
        watch.synced(None).await.with_context(|| format!("cannot list {}", setup.resource.plural))?;
        for parent in watch.all() {
            let value = parent.value();
            if !candidate.spec.target.selects(&value) {
                continue;
            }
            counts.total += 1;
            if parent.deleting || value["metadata"]["annotations"][marks::PAUSED] == "true" {
                counts.skipped += 1;
            } else {
                parents.push((watch.clone(), candidate.in_hub(parent).await?));
            }
        }
    }

    let style = ProgressStyle::with_template("Previewing {wide_bar} {pos}/{len}")?;
    let bar = ProgressBar::new(parents.len() as u64).with_style(style).with_finish(ProgressFinish::AndClear);
    bar.tick();
    let engine = Arc::new(Standalone::new(setup.clone()));
    let (spec, tools) = (setup.spec.clone(), Some(&setup.capabilities.tools));
    let webhooks =
        Arc::new(WebhookPlugin::new(&candidate.runtime, &setup.name, spec, candidate.plugin.clone(), tools)?);
    let start = |(watch, parent): (Arc<Watch>, Arc<Object>)| {
        let (engine, plugin, connection) =
            (engine.clone(), candidate.plugin.clone(), candidate.runtime.connection.clone());
        let webhooks = webhooks.clone();
        tokio::spawn(async move {
            let (finished, memory) = engine.preview(&connection, &watch, &parent, |world| world.quiet = true).await;
            let value = parent.value();
            let mut changes = change::of_parent(&value, &plugin, &finished, &memory.history)?;
            changes.extend(admission::changes(&webhooks, watch.resource(), &value).await);
            anyhow::Ok((ObjectId::of(&value), parent.uid.clone(), changes, finished.world))
        })
    };
    let mut passes = stream::iter(parents).map(start).buffer_unordered(concurrency);
    let mut grouping = Grouping::default();
    // The next parent is likely to read the same, so the last one's watches stay open.
    let mut _last_world;
    while let Some(ended) = passes.next().await {
        let (parent, uid, changes, world) = ended??;
        _last_world = world;
        let has = |action| changes.iter().any(|change| change.action == action);
        *match changes.iter().all(|change| change.action == Action::Status) {
            true => &mut counts.unchanged,
            false if has(Action::Unknown) => &mut counts.unknown,
            false if has(Action::Fail) || has(Action::Refuse) => &mut counts.failed,
            false => &mut counts.changed,
        } += 1;
        grouping.add(parent, &uid, changes);
        bar.inc(1);
    }
    Ok(grouping.finish())
}

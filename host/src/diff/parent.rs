//! `wasmop diff KIND/NAME`: what the host has stored for one parent, or else what its plugin says now.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, bail};
use serde_json::json;
use tokio::time::{Instant, timeout_at};
use wasmop_engine::Standalone;
use wasmop_model::ObjectId;
use wasmop_model::pass::Reason;
use wasmop_viewer::preview::{self, Preview};
use wasmop_viewer::{Reader, terminal};

use crate::output::{self, Format};
use crate::parent_flags::{NamedParent, ParentFlags};
use crate::preview_flags::PreviewFlags;
use crate::view_flags::ViewFlags;

/// For a host that is about to catch up, as just after an edit.
const PATIENCE: Duration = Duration::from_secs(2);

pub struct Request {
    pub parent: ParentFlags,
    pub view: ViewFlags,
    pub preview: PreviewFlags,
    pub is_live: bool,
    pub reconciler: Option<String>,
    pub plugin: Option<String>,
    pub output: Option<Format>,
}

pub async fn run(request: Request) -> anyhow::Result<ExitCode> {
    let parent = request.parent.parse()?;
    let live = run_plugin(&parent, request.preview, request.reconciler.as_deref(), request.plugin.as_deref());
    let (id, preview) = if request.is_live {
        live.await?
    } else {
        let (id, stored) = stored(&parent, &request.view).await?;
        match &stored.stale {
            None => (id, stored),
            Some(cause) => {
                eprintln!(
                    "what the host has stored may be out of date, as {}; running the plugin",
                    terminal::harmless(cause)
                );
                live.await.unwrap_or_else(|error| {
                    eprintln!("the plugin cannot be run here: {}", terminal::harmless(&format!("{error:#}")));
                    (id, stored)
                })
            }
        }
    };
    output::even_if_unread(match request.output {
        Some(format) => format.print(&json!({"version": 1, "parent": id.path(), "preview": preview})),
        None if preview.stale.is_some() => output::print(&preview::text(&preview)),
        None => output::print(&format!("{}{id}: {}\n", preview::text(&preview), preview::totals(&preview))),
    })?;
    if let Some(cause) = &preview.stale {
        bail!("cannot tell all that would change for {id}: {}", terminal::harmless(cause));
    }
    if preview.unverified {
        eprintln!("warning: you may not see whether a host is running, so this is only what one last stored");
    }
    Ok(u8::from(preview.has_changes()).into())
}

async fn stored(parent: &NamedParent<'_>, view: &ViewFlags) -> anyhow::Result<(ObjectId, Preview)> {
    let viewer = view.viewer(None)?;
    let (_, id) = parent.locate(viewer.home(), viewer.own_namespace()).await?;
    let (mut reader, deadline) = (Reader::new(viewer), Instant::now() + PATIENCE);
    loop {
        let mut tree = reader.tree(&id).await;
        match (&tree.nodes[..], tree.gaps.first()) {
            ([], Some(gap)) => bail!("{}", terminal::harmless(&gap.to_string())),
            ([], None) => bail!("{id} does not exist"),
            _ => {}
        }
        if tree.preview.stale.is_none() && tree.preview.digest.is_empty() && reader.is_just_edited(&id).await {
            tree.preview.stale = Some("it was edited a moment ago, and the host has written nothing since".into());
        }
        if tree.preview.stale.is_none() || timeout_at(deadline, reader.renew()).await.is_err() {
            return Ok((id, tree.preview));
        }
    }
}

async fn run_plugin(
    parent: &NamedParent<'_>,
    flags: PreviewFlags,
    reconciler: Option<&str>,
    plugin: Option<&str>,
) -> anyhow::Result<(ObjectId, Preview)> {
    let subject = flags.for_parent(parent, reconciler, plugin).await?;
    let mut engine = Standalone::new(subject.setup.clone());
    engine.finds_preview = true;
    let connection = &subject.candidate.runtime.connection;
    let (finished, _) = engine.preview(connection, &subject.watch, &subject.parent, |world| world.quiet = true).await;
    let failure = finished.verdict.as_ref().filter(|verdict| verdict.is_failure());
    let cause = failure.map(|failure| terminal::harmless(&format!("{}: {}", failure.reason.name(), failure.message)));
    let is_explained = failure.is_none_or(|failure| failure.reason == Reason::Refused);
    let found = finished.preview.filter(|_| is_explained && finished.verdict.is_some());
    let mut preview = Preview::default();
    preview.add(found.with_context(|| cause.unwrap_or("it is being deleted, or its children keep changing".into()))?);
    eprintln!("previewed {}; nothing was written", subject.candidate);
    Ok((subject.id, preview))
}

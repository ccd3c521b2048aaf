//! When a parent goes, stops matching, or loses its Reconciler.

use std::sync::Arc;

use super::outcomes::{Carried, judge};
use super::pass::{Ending, Pass};
use super::sites::Observation;
use super::verdict::{Outlook, Stop, Verdict};
use wasmop_model::children::record::Created;
use wasmop_model::children::Cascade;
use wasmop_model::children::Child;
use wasmop_model::children::Circumstances;
use wasmop_model::children::Pruning;
use wasmop_model::children::plan;
use wasmop_model::marks;
use wasmop_model::interface::Event;
use wasmop_model::interface::StatusWriter;
use wasmop_model::json;

impl Pass<'_> {
    pub async fn finalize(&mut self) -> Ending {
        let (cleanup, due) = (marks::cleanup_finalizer(&self.setup.name), self.plugin_finalizers());
        if due.is_empty() && !self.parent.has_finalizer(&cleanup) {
            return Ok(None);
        }
        let mut seen = self.observe().await?;
        let cascade = self.cascade(&seen.family).await?;
        match self.setup.plugin.clone() {
            Some(_) if due.is_empty() => {}
            Some(plugin) => {
                let round = self.round(&plugin, &mut seen).await?;
                if !round.done {
                    return Ok(round.verdict.map(deleting));
                }
                if plugin.status_writer == StatusWriter::Host {
                    self.write_status(None).await?;
                }
                self.status = None;
                due.iter().for_each(|name| marks::set_finalizer(&mut self.parent.draft, name, false));
                self.save_finalizers().await?;
                self.again = true;
                return Ok(None);
            }
            // Any other finalizer could be the plugin's, and it may still need the children.
            None => {
                let names = json::items(&self.parent.stored["metadata"]["finalizers"]).iter().map(json::text);
                if let Some(other) = names.into_iter().find(|name| {
                    !name.starts_with("cleanup.wasmop.dev/") && !matches!(*name, "orphan" | "foregroundDeletion")
                }) {
                    let cause = format!(
                        "the finalizer {other} may need the plugin, which cannot be loaded; see the Reconciler {}",
                        self.setup.name
                    );
                    return Err(Stop::Failed(Verdict::new(Outlook::Stalled, "PluginUnavailable", cause)));
                }
            }
        }
        self.clean_up(&seen, cascade != Cascade::Orphan).await
    }

    /// For a parent that is no longer served. That is no deletion, unless the Reconciler says so.
    pub async fn let_go(&mut self, retired: bool) -> Ending {
        self.warn_of_finalizers(retired).await?;
        if !self.parent.has_finalizer(&marks::cleanup_finalizer(&self.setup.name)) {
            return Ok(None);
        }
        let prunes = !retired && self.setup.spec.target.prune_unselected;
        let mut seen = match self.observe().await {
            Ok(seen) => seen,
            Err(stop) if prunes => return Err(stop),
            Err(_) => return self.release_parent().await,
        };
        let cascade = if self.parent.object.deleting { Some(self.cascade(&seen.family).await?) } else { None };
        // With their owner references back, the children go when the parent does, unless foreground deletion
        // would take them before the plugin has finalized.
        let is_too_early = self.parent.has_finalizer("foregroundDeletion") && !self.plugin_finalizers().is_empty();
        if !prunes && cascade == Some(Cascade::Delete) && !is_too_early {
            Arc::make_mut(&mut seen.family).deleting = false;
        }
        self.clean_up(&seen, prunes && cascade != Some(Cascade::Orphan)).await
    }

    /// A plugin's finalizer stands for something outside the cluster, so it stays until a user decides.
    async fn warn_of_finalizers(&mut self, retired: bool) -> Result<(), Stop> {
        let (name, finalizers) = (&self.setup.name, self.plugin_finalizers().join(", "));
        if finalizers.is_empty() {
            return Ok(());
        }
        let (reason, cause, remedy) = match retired {
            true => ("ReconcilerRemoved", "was removed", "restore the Reconciler"),
            false => ("NotSelected", "no longer selects this object", "have it selected again"),
        };
        let message = format!(
            "the Reconciler {name} {cause}, so nothing will finalize this object; {remedy}, \
             or remove the finalizer {finalizers} by hand to skip the plugin's clean-up"
        );
        // Another Reconciler may have taken the status over.
        let written = self.parent.object.patched_fields(&self.journal.manager);
        let is_our_status = written.iter().any(|fields| fields["f:status"].get("f:conditions").is_some());
        if is_our_status && self.setup.status_writer() == StatusWriter::Host {
            self.write_status(Some(&Verdict::new(Outlook::Unready, reason, &message))).await?;
        }
        self.events.push(Event { warning: true, reason: reason.into(), message });
        Ok(())
    }

    /// Deletes the children, highest wave first, or else hands them back to the garbage collector.
    /// Then it takes the host's finalizer off the parent.
    async fn clean_up(&mut self, seen: &Observation, delete: bool) -> Ending {
        if delete {
            seen.unobserved.clone().map_or(Ok(()), Err)?;
        }
        let evidence = self.evidence(&seen.family);
        let circumstances = Circumstances {
            pruning: if delete { Pruning::ParentDeleted } else { Pruning::None },
            created: &Created::read(&self.parent.stored, &self.setup.name).unwrap_or_default(),
            past: &self.memory.past,
            evidence: &evidence,
            unserved: &[],
            preview: self.journal.observing,
        };
        let steps = plan(&[], &seen.family, &circumstances);
        let done = self.take_steps(&steps, seen, &evidence).await?;
        if delete && done.iter().any(|done| done.carried != Carried::Left) {
            self.release_holds(seen, |child| child.object.deleting).await?;
            return Ok(judge(&done, None).filter(|verdict| verdict.is_failure() || !self.again).map(deleting));
        }
        if done.iter().any(|done| matches!(done.carried, Carried::Applied | Carried::Outdated)) {
            return Ok(None);
        }
        if self.release_holds(seen, |_| true).await? { self.release_parent().await } else { Ok(None) }
    }

    async fn release_parent(&mut self) -> Ending {
        marks::set_finalizer(&mut self.parent.draft, &marks::cleanup_finalizer(&self.setup.name), false);
        if self.setup.spec.target.prune_unselected && !self.parent.object.deleting {
            Created::default().write(&mut self.parent.draft, &self.setup.name);
        }
        self.save_finalizers().await?;
        self.again = false;
        Ok(None)
    }

    /// Lets go of held children that the call has seen being deleted, once its status is written.
    pub async fn release_held(&mut self, seen: &Observation) -> Result<(), Stop> {
        let is_ending = |child: &Child| child.object.deleting && child.is_held();
        if !seen.family.children.values().any(is_ending) {
            return Ok(());
        }
        if self.setup.status_writer() == StatusWriter::Host {
            self.write_status(None).await?;
        }
        self.release_holds(seen, is_ending).await.map(drop)
    }
}

fn deleting(verdict: Verdict) -> Verdict {
    match verdict.outlook {
        Outlook::Ready if verdict.message.is_empty() => {
            Verdict::new(Outlook::Unready, "Deleting", "the plugin is finalizing")
        }
        Outlook::Ready | Outlook::Unready => Verdict::new(Outlook::Unready, "Deleting", verdict.message),
        Outlook::Failed | Outlook::Stalled => verdict,
    }
}

//! When a parent goes, stops matching, or loses its Reconciler.

use super::outcomes::{Carried, judge};
use super::pass::{Ending, Pass};
use super::sites::Observation;
use super::verdict::{Outlook, Stop, Verdict};
use crate::children::record::Created;
use crate::children::{Child, Circumstances, Pruning, plan};
use crate::cluster::marks;
use crate::interface::{Event, StatusWriter};
use crate::json;

impl Pass<'_> {
    /// The finalizers on the parent that its plugin answers for.
    fn plugin_finalizers(&self, with_the_users: bool) -> Vec<String> {
        let options = self.setup.plugin.as_ref().map(|plugin| &plugin.options);
        let users = options.into_iter().filter(|_| with_the_users).flat_map(|options| &options.user_finalizers);
        let declared = options.and_then(|options| options.finalizer.as_ref()).into_iter().chain(users).cloned();
        declared
            .chain([marks::plugin_finalizer(&self.setup.name)])
            .filter(|name| self.parent.has_finalizer(name))
            .collect()
    }

    pub async fn finalize(&mut self) -> Ending {
        let (cleanup, due) = (marks::cleanup_finalizer(&self.setup.name), self.plugin_finalizers(true));
        if due.is_empty() && !self.parent.has_finalizer(&cleanup) {
            return Ok(None);
        }
        let mut seen = self.observe().await?;
        self.memory.orphaned |= seen.family.shows_orphaning();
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
                self.parent.save(&mut self.journal).await?;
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
        self.clean_up(&seen, !self.memory.orphaned, &[cleanup]).await
    }

    /// For a parent that is no longer served. That is no deletion, unless the Reconciler says so.
    pub async fn let_go(&mut self, retired: bool) -> Ending {
        let mut ours = self.plugin_finalizers(retired);
        if retired && !ours.is_empty() {
            let (name, finalizers) = (&self.setup.name, std::mem::take(&mut ours).join(", "));
            let message = format!(
                "the Reconciler {name} was removed, so nothing will finalize this object; restore the Reconciler, \
                 or remove the finalizer {finalizers} by hand to skip the plugin's clean-up"
            );
            self.events.push(Event { warning: true, reason: "ReconcilerRemoved".into(), message });
        }
        ours.extend(Some(marks::cleanup_finalizer(&self.setup.name)).filter(|name| self.parent.has_finalizer(name)));
        if ours.is_empty() {
            return Ok(None);
        }
        let prune = !retired && self.setup.spec.target.prune_unselected;
        match self.observe().await {
            Ok(seen) => self.clean_up(&seen, prune, &ours).await,
            Err(stop) if prune => Err(stop),
            Err(_) => self.remove_finalizers(&ours).await,
        }
    }

    /// Deletes the children, highest wave first, and then takes the finalizers off the parent.
    async fn clean_up(&mut self, seen: &Observation, delete: bool, finalizers: &[String]) -> Ending {
        if delete {
            seen.unobserved.clone().map_or(Ok(()), Err)?;
            let circumstances = Circumstances {
                pruning: Pruning::ParentDeleted,
                created: &Created::default(),
                past: &self.memory.past,
                unserved: None,
                preview: self.journal.observing,
            };
            let steps = plan(&[], &seen.family, &circumstances);
            let done = self.take_steps(&steps, seen).await?;
            if done.iter().any(|done| !matches!(done.carried, Carried::Left)) {
                self.release_holds(seen, |child| child.object.deleting).await?;
                return Ok(judge(&done, None).filter(|verdict| verdict.is_failure() || !self.again).map(deleting));
            }
        }
        if self.release_holds(seen, |_| true).await? { self.remove_finalizers(finalizers).await } else { Ok(None) }
    }

    async fn remove_finalizers(&mut self, finalizers: &[String]) -> Ending {
        finalizers.iter().for_each(|name| marks::set_finalizer(&mut self.parent.draft, name, false));
        if self.setup.spec.target.prune_unselected && !self.parent.object.deleting {
            Created::default().write(&mut self.parent.draft, &self.setup.name);
        }
        self.parent.save(&mut self.journal).await?;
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

//! Writing a pass's verdict to the parent's status and Events.

use super::held::Notice;
use super::pass::{Ending, Pass};
use super::status;
use super::verdict::{Stop, Verdict};
use wasmop_model::children::Hold;
use wasmop_model::schema;
use wasmop_model::interface::Event;
use wasmop_model::interface::StatusWriter;
use wasmop_model::message::shortened;
use serde_json::Value;

const CONDITION_BYTES: usize = 4000;
const STATUS_ATTEMPTS: usize = 3;

impl Pass<'_> {
    /// Writes the status and the Events. Gives the verdict as it was reported.
    pub async fn report(&mut self, verdict: Option<Verdict>, selected: bool) -> Ending {
        let mut verdict = verdict.map(|verdict| self.presentable(verdict));
        if selected && self.setup.status_writer() == StatusWriter::Host {
            match self.write_status(verdict.as_ref()).await {
                // The plugin's own fields may be what the server refuses.
                Err(Stop::Failed(refusal)) if self.status.take().is_some() => {
                    verdict = Some(self.presentable(refusal));
                    self.write_status(verdict.as_ref()).await?;
                }
                // The failure says more than the failure to report it.
                Err(Stop::Failed(_)) if verdict.as_ref().is_some_and(Verdict::is_failure) => {}
                written => written?,
            }
        }
        let mut events = std::mem::take(&mut self.events);
        let failure = verdict.as_ref().filter(|verdict| verdict.is_failure() || verdict.reason == "Disputed");
        events.extend(failure.map(|failure| Event {
            warning: true,
            reason: failure.reason.clone(),
            message: failure.message.clone(),
        }));
        let is_last_chance = self.parent.object.deleting && !self.memory.held.is_empty();
        if verdict.is_some() || !events.is_empty() || is_last_chance {
            events.extend(self.memory.held.iter().map(Notice::event));
            self.send_events(&events).await;
        }
        Ok(verdict)
    }

    pub fn presentable(&self, verdict: Verdict) -> Verdict {
        Verdict {
            reason: self.mask(&verdict.reason),
            message: shortened(&self.mask(&verdict.message), CONDITION_BYTES),
            ..verdict
        }
    }

    /// Unlike other writes this one is tried again on a changed parent, since the plugin's status
    /// may be the only trace of something that it did outside the cluster.
    pub async fn write_status(&mut self, verdict: Option<&Verdict>) -> Result<(), Stop> {
        if self.status.is_none() && verdict.is_none() {
            return Ok(());
        }
        let mut attempts = 0;
        loop {
            attempts += 1;
            self.parent.discard_draft();
            let mut status = self.parent.stored["status"].clone();
            let mut condition_types = self.memory.conditions.clone();
            if let Some(given) = &self.status {
                let written = self.parent.object.patched_fields(&self.journal.manager);
                status::set_plugin_fields(&mut status, given.clone(), &written, &mut condition_types);
            }
            if let Some(verdict) = verdict {
                status::set_verdict(&mut status, verdict, &self.memory.held, self.generation);
            }
            self.set_status(status);
            match self.parent.save(&mut self.journal).await.map_err(Stop::from) {
                Err(stale @ Stop::Stale(_)) if attempts < STATUS_ATTEMPTS => {
                    let was = &self.parent.object;
                    let fresh = self
                        .parent
                        .fetch_again()
                        .await?
                        .filter(|now| now.object.uid == was.uid && now.object.version != was.version);
                    let fresh = fresh.ok_or(stale)?;
                    // The next pass would take this edit for our own write, and not start afresh.
                    if fresh.object.content != was.content {
                        self.memory.note_content(fresh.object.content);
                    }
                    (self.parent, self.again) = (fresh, true);
                }
                saved => return saved.map(|()| self.memory.conditions = condition_types),
            }
        }
    }

    /// Puts a status into the draft as the server will store it, so that it is not written again and again.
    pub fn set_status(&mut self, status: Value) {
        let mut holder = serde_json::json!({"status": status});
        self.setup.schema.as_ref().inspect(|root| schema::conform(&mut holder, root));
        self.parent.draft["status"] = holder["status"].take();
        self.parent.keeps_nulls = self.setup.schema.is_some();
    }

    pub fn note_what_is_unknown(&mut self, verdict: Option<&Verdict>) {
        if let Some(failure) = verdict.filter(|verdict| verdict.is_failure()) {
            self.journal.note_unknown(&format!("the pass fails: {}", failure.message));
        }
        for notice in &self.memory.held {
            if let Hold::Unseen(what) = &notice.hold {
                self.journal.note_unknown(&format!("deletions are held back: {what}"));
            }
        }
    }
}

//! Making the writes of a report: the parent's notes, its status, its finalizers and its Events.

use wasmop_model::interface::StatusWriter;
use wasmop_model::pass::{History, ParentEdit, Reason, Report, StatusUpdate, StepResult, Stop, Task, Verdict};

use super::context::stop_for;
use super::execute::Executor;

const STATUS_ATTEMPTS: usize = 3;

/// What is to be said of a pass that ended early.
pub async fn report_of(stop: Stop, executor: &Executor<'_>) -> Report {
    match stop {
        Stop::Interrupted => Report::again(),
        Stop::Conflict(_) if has_parent_moved(executor).await => Report::again(),
        Stop::Conflict(verdict) | Stop::Failed(verdict) => verdict.into(),
    }
}

/// Gives the report as it was published. A write that fails replaces its verdict.
pub async fn publish(mut report: Report, task: Task, executor: &mut Executor<'_>, history: &mut History) -> Report {
    let mut publisher = Publisher { executor, history, task };
    if let Some(edit) = report.edit.take()
        && let Err(stop) = publisher.edit(&mut report, edit).await
    {
        // The status is still written, as it may be the only trace of what the plugin did outside the cluster.
        publisher.note_failure(&mut report, stop).await;
    }
    if let Err(stop) = publisher.write_verdict(&mut report).await {
        publisher.note_failure(&mut report, stop).await;
        return report;
    }
    if let Err(stop) = publisher.let_go(&mut report).await {
        publisher.note_failure(&mut report, stop).await;
        publisher.write_verdict(&mut report).await.ok();
    }
    publisher.send_events(&mut report).await;
    report
}

/// Asks the server, and so brings the cache up to date.
async fn has_parent_moved(executor: &Executor<'_>) -> bool {
    let now = executor.context.parents.fetch_parent(&executor.parent.id).await;
    now.is_ok_and(|now| now.is_none_or(|now| now.object.version != executor.parent.object.version))
}

struct Publisher<'a, 'e> {
    executor: &'a mut Executor<'e>,
    history: &'a mut History,
    task: Task,
}

impl Publisher<'_, '_> {
    async fn note_failure(&mut self, report: &mut Report, stop: Stop) {
        let Report { verdict, again, .. } = report_of(stop, self.executor).await;
        if let Some(verdict) = verdict {
            report.verdict = Some(verdict.presentable(&self.executor.context.world.secrets.lock()));
        }
        report.again |= again;
        report.unheld.clear();
        report.release = None;
    }

    async fn edit(&mut self, report: &mut Report, edit: ParentEdit) -> Result<(), Stop> {
        report.again |= self.history.note_edit(self.executor.edit_parent(edit).await?);
        Ok(())
    }

    async fn write_verdict(&mut self, report: &mut Report) -> Result<(), Stop> {
        let context = self.executor.context;
        report.verdict = report.verdict.take().map(|verdict| verdict.presentable(&context.world.secrets.lock()));
        if context.policy.status_writer() != StatusWriter::Host {
            return Ok(());
        }
        match self.write_status(report).await {
            // The plugin's own fields may be what the server refuses.
            Err(Stop::Failed(refusal)) if report.status.take().is_some() => {
                self.note_failure(report, Stop::Failed(refusal)).await;
                self.write_status(report).await
            }
            // The failure says more than the failure to report it.
            Err(Stop::Failed(_)) if report.verdict.as_ref().is_some_and(Verdict::is_failure) => Ok(()),
            written => written,
        }
    }

    /// Unlike other writes this one is tried again on a changed parent.
    async fn write_status(&mut self, report: &mut Report) -> Result<(), Stop> {
        let context = self.executor.context;
        let verdict = if self.task.owns_status() { &report.verdict } else { &report.farewell };
        let update = StatusUpdate {
            fields: report.status.as_ref(),
            verdict: verdict.as_ref(),
            generation: self.executor.generation,
        };
        let mut attempts = 0;
        while let Some((edit, condition_types)) = update.edit(&self.executor.parent, context.policy, self.history) {
            attempts += 1;
            let conflict = match self.executor.edit_parent(edit).await {
                Err(conflict @ Stop::Conflict(_)) if attempts < STATUS_ATTEMPTS => conflict,
                written => {
                    written?;
                    self.history.conditions = condition_types;
                    break;
                }
            };
            let was = &self.executor.parent.object;
            let fresh = context.parents.fetch_parent(&self.executor.parent.id).await.map_err(stop_for)?;
            let fresh =
                fresh.filter(|now| now.object.uid == was.uid && now.object.version != was.version).ok_or(conflict)?;
            // The next pass would take this edit for our own write, and not start afresh.
            if fresh.object.content != was.content {
                self.history.note_content(fresh.object.content);
            }
            self.executor.parent = fresh;
            report.again = true;
        }
        Ok(())
    }

    /// Takes finalizers off children, and then off the parent.
    async fn let_go(&mut self, report: &mut Report) -> Result<(), Stop> {
        for (key, write) in std::mem::take(&mut report.unheld) {
            match self.executor.write_child(&key, &write).await?.result {
                StepResult::Refused(why) | StepResult::Unavailable(why) => {
                    return Err(Verdict::failed(Reason::Refused, why).into());
                }
                StepResult::Outdated => {
                    report.again = true;
                    return Ok(());
                }
                _ => {}
            }
        }
        let Some(release) = report.release.take() else { return Ok(()) };
        let edit =
            ParentEdit::releasing(&release, &self.executor.parent, self.executor.context.policy, self.history.cascade);
        self.edit(report, edit).await
    }

    async fn send_events(&mut self, report: &mut Report) {
        let Executor { context, parent, .. } = &*self.executor;
        if self.executor.check_not_cancelled().is_err() {
            return;
        }
        let events = report.events_to_send(parent, self.history, &context.world.secrets.lock());
        for event in events {
            match context.parents.connection.send_event(&parent.value, &context.policy.manager(), &event).await {
                Ok(true) => self.executor.journal().wrote("event", &format!("Event {}", event.reason), &[]),
                Ok(false) => {}
                Err(error) => {
                    tracing::warn!(reconciler = context.policy.reconciler, parent = parent.id.short(), %error, "an Event could not be sent");
                }
            }
        }
    }
}

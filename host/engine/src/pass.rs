//! One pass over one parent. Each stage takes values and gives values: those in `wasmop_model::pass` decide, and
//! those in this folder read, call and write.

mod call;
mod context;
mod earlier_plugins;
mod execute;
mod journal;
mod look_up;
mod memory;
mod observe;
mod publish;
mod recovery;

use std::sync::Arc;

pub use call::{ask, locate};
pub use context::{ChildWatches, Context, Watched};
use execute::Executor;
pub use journal::{Journal, Withheld};
pub use memory::Memory;
pub use observe::watch_children;
use wasmop_model::children::{Evidence, Step};
use wasmop_model::interface::options::Action;
use wasmop_model::masking::Secrets;
use wasmop_model::pass::{
    Answer, CleanUp, Decision, Desired, History, Inputs, Parent, Plan, Reason, Report, Snapshot, Stop, Task, Verdict,
    check, review,
};

use crate::setup::Described;

/// Each but the first follows a result that led to objects which the plugin had not seen.
const CALLS: usize = 4;

pub struct Finished {
    pub report: Report,
    /// As the pass left it.
    pub parent: Parent,
    /// The writes that a dry run did not make.
    pub withheld: Vec<Withheld>,
    /// Of the last call, if there was one.
    pub result: Option<CallResult>,
}

pub struct CallResult {
    pub answer: Answer,
    /// None if the call failed, or its result did not pass the check.
    pub desired: Option<Desired>,
}

struct Pass<'a> {
    context: &'a Context<'a>,
    executor: Executor<'a>,
    memory: &'a mut Memory,
    result: Option<CallResult>,
}

/// What came of calling the plugin.
enum Called {
    Checked(Answer, Desired),
    /// There is nothing to plan, and this says why.
    Unusable(Report),
}

pub async fn run(context: &Context<'_>, task: Task, parent: Parent, memory: &mut Memory) -> Finished {
    let mut pass = Pass { context, executor: Executor::new(context, parent), memory, result: None };
    let mut report = match pass.start(task).await {
        Ok(report) => report,
        Err(stop) => publish::report_of(stop, &pass.executor).await,
    };
    if matches!(task, Task::Deselect | Task::Retire) {
        CleanUp::warn_of_finalizers(&mut report, task, &pass.executor.parent, context.policy);
    }
    let report = publish::publish(report, task, &mut pass.executor, &mut pass.memory.history).await;
    pass.memory.keep_watching(&context.world);
    let (parent, withheld) = pass.executor.finish();
    Finished { report, parent, withheld, result: pass.result }
}

impl Pass<'_> {
    /// The pipeline: call, check, plan, execute, report.
    async fn reconcile(&mut self, plugin: &Described, snapshot: &mut Snapshot) -> Result<Report, Stop> {
        let (edit, action) = self.inputs(snapshot).edit_before_call();
        self.executor.edit_parent(edit).await?;
        let (answer, desired) = match self.call_and_check(plugin, snapshot, action).await? {
            Called::Checked(answer, desired) => (answer, desired),
            Called::Unusable(report) => return Ok(report),
        };
        let (context, snapshot) = (self.context, &*snapshot);
        let mut report = Report::of_answer(&answer, context.policy.status_writer());

        let evidence = self.evidence(snapshot, &answer, &desired).await;
        let (plan, refusal) = self.plan(snapshot, &answer, &desired, &evidence).await;
        self.executor.withhold_unserved(&desired);
        let outcome = self.executor.execute(plan).await?;

        let inputs = Inputs { parent: &self.executor.parent, snapshot, policy: context.policy };
        let history = &mut self.memory.history;
        report.again = history.note_edit(outcome.edited);
        let done = report.note_steps(inputs, outcome.taken, history);
        match outcome.stop.or(refusal.map(Stop::Failed)) {
            None => {
                report.conclude(inputs, (&answer, &desired), &evidence, done, history, &context.world.secrets.lock())
            }
            Some(Stop::Failed(verdict)) => report.verdict = Some(verdict),
            Some(stop) => return Err(stop),
        }
        earlier_plugins::note(&mut self.memory.earlier_plugins, report.claims.take(), context);
        self.result = Some(CallResult { answer, desired: Some(desired) });
        Ok(report)
    }

    async fn start(&mut self, task: Task) -> Result<Report, Stop> {
        let (context, parent) = (self.context, &self.executor.parent);
        context.check_parents_are_watched().await?;
        let (is_held, awaits_plugin) =
            (CleanUp::is_due(parent, context.policy), || CleanUp::awaits_plugin(parent, context.policy));
        match (task, &context.setup.plugin) {
            (Task::Paused | Task::PausedUnwatched, _) => Ok(Report::paused(task == Task::Paused)),
            (Task::Reconcile, Some(plugin)) => self.serve(plugin).await,
            (Task::Finalize, Some(plugin)) if awaits_plugin() => self.serve(plugin).await,
            (Task::Finalize, None) if awaits_plugin() => self.clean_up(task).await,
            (Task::Finalize | Task::Deselect | Task::Retire, _) if is_held => self.clean_up(task).await,
            _ => Ok(Report::default()),
        }
    }

    async fn serve(&mut self, plugin: &Described) -> Result<Report, Stop> {
        let mut snapshot = observe::observe(self.context, &self.executor.parent, self.memory).await?;
        observe::witness(self.context, &self.executor.parent, &mut snapshot, &mut self.memory.history).await?;
        let mut report = match self.reconcile(plugin, &mut snapshot).await {
            Err(Stop::Failed(verdict)) => verdict.into(),
            report => report?,
        };
        if report.suspects.is_none()
            && review::has_nothing_at_stake(&snapshot, &self.memory.history, self.context.policy)
        {
            report.suspects = Some(Vec::new());
        }
        Ok(report)
    }

    /// The same pipeline with no call, as nothing is wanted any more.
    async fn clean_up(&mut self, task: Task) -> Result<Report, Stop> {
        let (context, parent) = (self.context, &self.executor.parent);
        let mut snapshot = match observe::observe(context, parent, self.memory).await {
            Ok(snapshot) => snapshot,
            Err(cause) if CleanUp::prunes(task, context.policy) => return Err(cause.into()),
            // The children stay in any case.
            Err(_) => {
                return Ok(Report { release: Some(CleanUp::release(parent, context.policy)), ..Report::default() });
            }
        };
        let history = &mut self.memory.history;
        if parent.object.deleting {
            observe::witness(context, parent, &mut snapshot, history).await?;
        }
        let inputs = Inputs { parent, snapshot: &snapshot, policy: context.policy };
        let clean_up = CleanUp::choose(task, inputs, history.cascade)?;
        if clean_up == CleanUp::LeaveToCollector {
            Arc::make_mut(&mut snapshot.family).deleting = false;
        }
        let snapshot = &snapshot;
        let inputs = Inputs { parent, snapshot, policy: context.policy };
        let (steps, evidence) = clean_up.steps(inputs, snapshot, history);
        let children = look_up::decide_all(context, snapshot, steps, &evidence, history).await;
        let plan = Plan { parent: inputs.edit_record(), children };

        let outcome = self.executor.execute(plan).await?;

        let inputs = Inputs { parent: &self.executor.parent, snapshot, policy: context.policy };
        let mut report = Report::default();
        let done = report.note_steps(inputs, outcome.taken, history);
        if let Some(stop) = outcome.stop {
            return Err(stop);
        }
        clean_up.conclude(&mut report, inputs, done, history, &context.world.secrets.lock());
        Ok(report)
    }

    /// A result counts only if the plugin has seen every object that it bears on, so this may take several calls.
    async fn call_and_check(
        &mut self,
        plugin: &Described,
        snapshot: &mut Snapshot,
        action: Option<Action>,
    ) -> Result<Called, Stop> {
        let context = self.context;
        for _ in 0..CALLS {
            let (parent, history) = (&self.executor.parent, &self.memory.history);
            let request = call::request(context, &context.setup.config, parent, snapshot, history, action.clone());
            let mut answer = call::call(context, plugin, snapshot, request, context.policy.preview).await;
            answer.action = action.as_ref().map(|action| action.id.clone());
            self.executor.check_still_wanted(false)?;
            context.check_tools_are_the_same()?;
            if let Some(failure) = answer.failure.clone() {
                return Ok(self.unusable(snapshot, answer, |inputs, answer, history, secrets| {
                    Report::of_failure(inputs, failure, answer, history, secrets)
                }));
            }
            let mut desired = match self.check(&mut answer, snapshot).await {
                Ok(desired) => desired,
                Err(cause) if cause.reason == Reason::ClusterUnavailable => {
                    return Ok(self.blind(snapshot, answer, cause));
                }
                Err(refusal) => {
                    return Ok(self.unusable(snapshot, answer, |_, answer, history, _| {
                        Report::of_refusal(refusal, answer, history)
                    }));
                }
            };
            snapshot.carry_over_adoptions(&mut desired.wanted);
            match observe::extend(context, &self.executor.parent, snapshot, &desired, &self.memory.history).await {
                Ok(true) => {}
                Ok(false) => {
                    let orders_deletion = self.inputs(snapshot).orders_deletion(&desired.wanted);
                    Arc::make_mut(&mut snapshot.family).orders_deletion = orders_deletion;
                    return Ok(Called::Checked(answer, desired));
                }
                Err(cause) => return Ok(self.blind(snapshot, answer, cause)),
            }
        }
        Ok(Called::Unusable(Report { edit: Some(self.inputs(snapshot).edit_record()), ..Report::again() }))
    }

    async fn check(&self, answer: &mut Answer, snapshot: &Snapshot) -> Result<Desired, Verdict> {
        check::parent_changes(answer, &self.executor.parent, self.context.policy)?;
        let objects = locate(&self.context.world, std::mem::take(&mut answer.drafts)).await?;
        check::objects(objects, &snapshot.family, &self.context.policy.spec.permissions)
    }

    async fn evidence(&self, snapshot: &Snapshot, answer: &Answer, desired: &Desired) -> Evidence {
        let inputs = self.inputs(snapshot);
        let mut evidence = inputs.evidence(answer, &self.memory.history);
        earlier_plugins::ask(self.context, inputs, self.memory, desired, inputs.prunes(answer), &mut evidence).await;
        evidence
    }

    /// Also gives why no child may be written, if that is so.
    async fn plan<'s>(
        &mut self,
        snapshot: &'s Snapshot,
        answer: &Answer,
        desired: &'s Desired,
        evidence: &Evidence,
    ) -> (Plan<'s>, Option<Verdict>) {
        let (context, history) = (self.context, &mut self.memory.history);
        let inputs = Inputs { parent: &self.executor.parent, snapshot, policy: context.policy };
        let spare_namespace = &context.parents.connection.own_namespace;
        let edit =
            inputs.edit_before_children(desired, answer, history, &context.world.secrets.lock(), spare_namespace);
        let (children, refusal): (Vec<(Step, Decision)>, _) =
            match inputs.steps(snapshot, desired, answer, evidence, history) {
                Ok(steps) => (look_up::decide_all(context, snapshot, steps, evidence, history).await, None),
                Err(refusal) => (Vec::new(), Some(refusal)),
            };
        (Plan { parent: edit, children }, refusal)
    }

    fn inputs<'s>(&'s self, snapshot: &'s Snapshot) -> Inputs<'s> {
        Inputs { parent: &self.executor.parent, snapshot, policy: self.context.policy }
    }

    fn blind(&mut self, snapshot: &Snapshot, answer: Answer, cause: Verdict) -> Called {
        self.unusable(snapshot, answer, |inputs, answer, history, secrets| {
            Report::of_blind_spot(inputs, cause, answer, history, secrets)
        })
    }

    fn unusable(
        &mut self,
        snapshot: &Snapshot,
        answer: Answer,
        report: impl FnOnce(Inputs, Answer, &mut History, &Secrets) -> Report,
    ) -> Called {
        self.result = Some(CallResult { answer: answer.clone(), desired: None });
        let inputs = Inputs { parent: &self.executor.parent, snapshot, policy: self.context.policy };
        Called::Unusable(report(inputs, answer, &mut self.memory.history, &self.context.world.secrets.lock()))
    }
}

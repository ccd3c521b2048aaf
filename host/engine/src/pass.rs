//! One pass over one parent. Each stage takes values and gives values: those in `wasmop_model::pass` decide, and
//! those in this folder read, call and write.

mod call;
mod check;
mod context;
mod earlier_plugins;
mod execute;
mod journal;
mod look_up;
mod memory;
mod observe;
mod preview;
mod proposal;
mod publish;
mod recovery;
mod targets;

use std::sync::Arc;

use wasmop_model::pass::{
    Answer, CleanUp, Desired, Inputs, Outcome, Parent, Plan, Report, Reporter, Snapshot, StepResult, Stop, Task, Verb,
};
use wasmop_model::preview::Preview;

use crate::setup::Described;
pub use call::ask;
pub use context::{CallResult, ChildWatches, Context, Watched};
use execute::Executor;
pub use journal::{Journal, Withheld};
pub use look_up::result_of_error;
pub use memory::Memory;
pub use observe::watch_children;
use preview::{Finding, Found};

pub struct Ended {
    pub report: Report,
    /// As the pass left it.
    pub parent: Parent,
    /// The writes that a dry run did not make.
    pub withheld: Vec<Withheld>,
    /// Of the last call, if there was one.
    pub result: Option<CallResult>,
    /// Of a dry run that was to find one.
    pub preview: Option<Preview>,
}

struct Pass<'a> {
    context: &'a Context<'a>,
    executor: Executor<'a>,
    memory: &'a mut Memory,
    result: Option<CallResult>,
    found: Option<Found>,
    has_planned: bool,
}

pub async fn run(context: &Context<'_>, task: Task, parent: Parent, memory: &mut Memory) -> Ended {
    let mut pass = Pass {
        context,
        executor: Executor::new(context, parent),
        memory,
        result: None,
        found: None,
        has_planned: false,
    };
    let mut report = match pass.start(task).await {
        Ok(report) => report,
        Err(stop) => publish::report_of(stop, &pass.executor).await,
    };
    if matches!(task, Task::Deselect | Task::Retire) {
        CleanUp::warn_of_finalizers(&mut report, task, &pass.executor.parent, context.policy);
    }
    let report = publish::publish(report, task, &mut pass.executor, &mut pass.memory.history).await;
    let preview = if context.finds_preview { pass.finish_preview(task, &report).await } else { None };
    pass.memory.keep_watching(&context.world);
    let (parent, withheld) = pass.executor.finish();
    Ended { report, parent, withheld, result: pass.result, preview }
}

impl Pass<'_> {
    async fn reconcile(&mut self, plugin: &Described) -> Result<Report, Stop> {
        let context = self.context;
        let mut snapshot = observe::observe(context, &self.executor.parent, self.memory).await?;
        observe::witness(context, &self.executor.parent, &mut snapshot, &mut self.memory.history).await?;
        let (edit, action) = self.inputs(&snapshot).edit_before_call();
        self.executor.edit_parent(edit).await?;

        let (answer, desired) =
            check::call_and_check(&mut self.executor, plugin, &mut snapshot, &self.memory.history, action).await?;
        let desired = match desired {
            Ok(desired) => desired,
            Err(setback) => {
                self.result = Some(CallResult { answer: answer.clone(), desired: None });
                return Ok(self.report(&snapshot, |reporter| reporter.of_setback(setback, answer)));
            }
        };

        let plan = self.plan(&snapshot, &answer, &desired).await;
        let mut outcome = self.executor.execute(plan).await?;
        self.explain_taken_names(&snapshot, &mut outcome).await;
        self.executor.withhold_unserved(&desired);

        let (leftovers, is_whole) = (outcome.leftovers(), outcome.stop.is_none());
        let mut report = self.report(&snapshot, |reporter| reporter.of_outcome(&answer, &desired, outcome))?;
        self.has_planned = is_whole;
        // A pass that another follows at once shows only a moment.
        let is_settled = !report.again && report.verdict.is_some() || context.policy.preview;
        if context.finds_preview && is_whole && is_settled {
            let finding = Finding { snapshot: &snapshot, answer: &answer, leftovers, verdict: report.verdict.as_ref() };
            self.found = preview::find(&self.executor, finding, &self.memory.history).await;
        }
        earlier_plugins::note(&mut self.memory.earlier_plugins, report.claims.take(), context);
        self.result = Some(CallResult { answer, desired: Some(desired) });
        Ok(report)
    }

    /// Stores the preview, or gives it if the cluster is a dry run.
    async fn finish_preview(&mut self, task: Task, report: &Report) -> Option<Preview> {
        let found = match task {
            _ if self.context.policy.preview => return self.found.take().map(|found| found.preview),
            Task::Reconcile if self.has_planned => self.found.take(),
            Task::Reconcile => preview::of_failure(self.context, &self.executor.parent, report),
            Task::Deselect | Task::Retire => Some(Found::default()),
            Task::Finalize | Task::Paused | Task::PausedUnwatched | Task::Suspended => None,
        };
        Box::pin(preview::store(&mut self.executor, found?, &mut self.memory.history)).await;
        None
    }

    /// The same pipeline with no call, as nothing is wanted any more.
    async fn clean_up(&mut self, task: Task) -> Result<Report, Stop> {
        let (context, parent) = (self.context, &self.executor.parent);
        let mut snapshot = match observe::observe(context, parent, self.memory).await {
            Ok(snapshot) => snapshot,
            Err(cause) if CleanUp::must_see_all(task, parent, context.policy) => return Err(cause.into()),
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
        let (steps, evidence) = clean_up.steps(task, inputs, snapshot, history);
        let children = look_up::decide_all(context, snapshot, steps, &evidence, history).await;
        let plan = Plan { parent: inputs.edit_record(), children, sequential: false, refusal: None, evidence };
        let outcome = self.executor.execute(plan).await?;
        self.report(snapshot, |reporter| reporter.of_clean_up(clean_up, outcome))
    }

    async fn start(&mut self, task: Task) -> Result<Report, Stop> {
        let (context, parent) = (self.context, &self.executor.parent);
        context.check_parents_are_watched().await?;
        let (is_held, awaits_plugin) =
            (CleanUp::is_due(parent, context.policy), || CleanUp::awaits_plugin(parent, context.policy));
        match (task, &context.setup.plugin) {
            (Task::Paused | Task::PausedUnwatched, _) => Ok(Report::paused(task == Task::Paused)),
            (Task::Reconcile, Some(plugin)) => self.reconcile(plugin).await,
            (Task::Finalize, Some(plugin)) if awaits_plugin() => self.reconcile(plugin).await,
            (Task::Finalize, None) if awaits_plugin() => self.clean_up(task).await,
            (Task::Finalize | Task::Deselect | Task::Retire, _) if is_held => self.clean_up(task).await,
            _ => Ok(Report::default()),
        }
    }

    async fn plan<'s>(&mut self, snapshot: &'s Snapshot, answer: &Answer, desired: &'s Desired) -> Plan<'s> {
        let context = self.context;
        let inputs = Inputs { parent: &self.executor.parent, snapshot, policy: context.policy };
        let mut evidence = inputs.evidence(answer, &self.memory.history);
        earlier_plugins::ask(context, inputs, self.memory, desired, inputs.prunes(answer), &mut evidence).await;

        let (history, spare_namespace) = (&mut self.memory.history, &context.parents.connection.own_namespace);
        let parent =
            inputs.edit_before_children(desired, answer, history, &context.world.secrets.lock(), spare_namespace);
        let (children, refusal) = match inputs.steps(snapshot, desired, answer, &evidence, history) {
            Ok(steps) => (look_up::decide_all(context, snapshot, steps, &evidence, history).await, None),
            Err(refusal) => (Vec::new(), Some(refusal)),
        };
        Plan { parent, children, sequential: answer.options.sequential, refusal, evidence }
    }

    /// A new child's name is not looked up until it turns out to be taken. The planner then says what that means. The
    /// plugin has not seen that object, so this leads to no write.
    async fn explain_taken_names(&mut self, snapshot: &Snapshot, outcome: &mut Outcome<'_>) {
        for (step, decision, executed) in &mut outcome.taken {
            if executed.result == StepResult::Outdated && decision.verb() == Some(Verb::Create) {
                let history = &mut self.memory.history;
                history.found_a_name_taken = true;
                *decision = look_up::decide(self.context, snapshot, step, &outcome.evidence, history).await;
                if decision.verb().is_none()
                    && let Ok(explained) = self.executor.take(step, decision).await
                {
                    *executed = explained;
                }
            }
        }
    }

    fn report<T>(&mut self, snapshot: &Snapshot, write: impl FnOnce(Reporter) -> T) -> T {
        let inputs = Inputs { parent: &self.executor.parent, snapshot, policy: self.context.policy };
        write(Reporter { inputs, history: &mut self.memory.history, secrets: &self.context.world.secrets.lock() })
    }

    fn inputs<'s>(&'s self, snapshot: &'s Snapshot) -> Inputs<'s> {
        Inputs { parent: &self.executor.parent, snapshot, policy: self.context.policy }
    }
}

//! Following a run: is it over, and how did it end?

mod log;

use jiff::Timestamp;
use serde_json::{Map, Value};
use wasmop_sdk::{Effect, Error, ErrorKind, PodLogOptions};

use crate::job::needs;
use crate::project::Project;
use crate::record::{Operation, Run};
use crate::source::git::is_refused_login;
use crate::spec::{CONTAINER, FETCH};
use crate::stack::{Stack, after, items, text, true_condition};
use crate::target::Target;
use crate::trouble::Trouble;
use log::Log;

const LOG_LINES: u32 = 200;
/// Where only the start of a step is looked for, which may be far back.
const SEARCHED_LINES: u32 = 5000;
/// After a Job's end, how long its Pod may take to be seen, and its log to be served.
const POD_PATIENCE_SECONDS: u32 = 10;
const LOG_PATIENCE_SECONDS: u32 = 120;
const LOCK_MESSAGES: [&str; 2] = ["the stack is currently locked by", "[409] Conflict"];

pub enum Progress {
    /// The Job is yet to be made, or the host is yet to say that it was lost.
    NoJob,
    Going(String),
    /// It is over, but its log is not to be had yet.
    Unread(String),
    Ended(Ending),
}

pub struct Ending {
    pub result: Result<Success, Fault>,
    pub permalink: Option<String>,
}

pub enum Success {
    /// With the outputs, or why there are none.
    Updated(Result<Map<String, Value>, String>),
    /// With what an update would change.
    Previewed(Option<String>),
    Destroyed,
}

pub struct Fault {
    pub kind: FaultKind,
    pub message: String,
    pub reach: Reach,
}

/// How far a failed run got.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    BeforeUpdate,
    Update,
    Unknown,
}

#[derive(Clone, Copy, PartialEq)]
pub enum FaultKind {
    GitAuthentication,
    Initialization,
    StackNotFound,
    Configuration,
    Locked,
    Outdated,
    Update,
}

impl Ending {
    pub fn failed(kind: FaultKind, message: String) -> Self {
        let reach = if kind == FaultKind::Update { Reach::Unknown } else { Reach::BeforeUpdate };
        Self { result: Err(Fault { kind, message, reach }), permalink: None }
    }
}

pub fn observe(stack: &Stack, run: &mut Run) -> Result<Progress, Trouble> {
    let job = stack.child("Job", &run.name);
    let pods: Vec<Value> = stack.context.cluster().list_kind("v1", "Pod", &format!("job-name={}", run.name))?;
    let is_overdue = |job| true_condition(job, "Failed").is_some_and(|end| end["reason"] == "DeadlineExceeded");
    let is_cut_short = run.cancelled || job.is_none_or(is_overdue);
    if run.goal.operation == Operation::Up && !run.updating {
        let mut stopped = pods.iter().filter(|pod| is_cut_short || !pod["metadata"]["deletionTimestamp"].is_null());
        run.updating = stopped.any(|pod| has_begun_update(stack, pod));
    }
    let name = &run.name;
    // Whatever has become of the Job, Pulumi may be at work for as long as a Pod is.
    if let Some(pod) = pods.iter().find(|pod| !matches!(text(&pod["status"]["phase"]), "Succeeded" | "Failed")) {
        return Ok(Progress::Going(activity(run, pod)));
    }
    let Some(job) = job else { return Ok(without_job(stack, run)) };
    let Some(end) = true_condition(job, "Complete").or(true_condition(job, "Failed")) else {
        return Ok(Progress::Going(match &job["status"] {
            _ if run.cancelled => format!("the Job {name} is being cancelled"),
            status if pods.is_empty() && status.get("startTime").is_some() && status.get("active").is_none() => {
                format!(
                    "the Job {name} has no Pod; if that lasts, see its Events and check that the ServiceAccount {} exists. \
                     On OpenShift, set assignedUserIds in the Reconciler's config",
                    text(&job["spec"]["template"]["spec"]["serviceAccountName"])
                )
            }
            _ => at_work(run),
        }));
    };
    if run.cancelled && end["type"] == "Failed" {
        return Ok(Progress::Ended(cancelled(run)));
    }
    if end["reason"] == "DeadlineExceeded" {
        let seconds = &job["spec"]["activeDeadlineSeconds"];
        let message =
            format!("the Job {name} was stopped after {seconds} s; raise deadlineSeconds in the Reconciler's config");
        return Ok(Progress::Ended(Ending::failed(FaultKind::Update, message)));
    }
    let ended: Timestamp = text(&end["lastTransitionTime"]).parse().unwrap_or_default();
    let log = match read_log(stack, run, job, pods.first()) {
        Err((cause, patience)) if stack.now < after(ended, patience) => {
            return Ok(Progress::Unread(format!("the Job {name} has ended, but {cause}")));
        }
        log => log.map_err(|(cause, _)| cause),
    };
    if let Some(project) = log.as_ref().ok().and_then(Log::project) {
        note_project(stack, run, job, project);
    }
    let permalink = log.as_ref().ok().and_then(Log::permalink);
    let result = match run.goal.operation {
        _ if end["type"] == "Failed" => Err(fault(run, log, pods.first())),
        Operation::Up => Ok(Success::Updated(log.and_then(|log| log.outputs()))),
        Operation::Preview => Ok(Success::Previewed(log.ok().and_then(|log| log.changes()))),
        Operation::Destroy => Ok(Success::Destroyed),
    };
    Ok(Progress::Ended(Ending { result, permalink }))
}

/// For a source that only the Pod has seen.
fn note_project(stack: &Stack, run: &mut Run, job: &Value, project: Project) {
    // If a Secret has changed since the run began, the Job no longer tells which backend it used.
    if Target::of(stack, job).ok() == run.target {
        run.target = Target::of_project(stack, job, Some(project.clone())).ok();
    }
    run.project = Some(project);
}

pub fn at_work(run: &Run) -> String {
    match run.goal.operation {
        Operation::Up => format!("the Job {} is deploying {}", run.name, run.goal.revision()),
        Operation::Preview => format!("the Job {} is previewing {}", run.name, run.goal.revision()),
        Operation::Destroy => format!("the Job {} is destroying the stack's resources", run.name),
    }
}

pub fn gone(run: &Run) -> Ending {
    let message = format!("the Job {} is gone, so its result is not known", run.name);
    Ending::failed(FaultKind::Update, message)
}

fn cancelled(run: &Run) -> Ending {
    Ending::failed(FaultKind::Update, format!("the Job {} was cancelled", run.name))
}

fn activity(run: &Run, pod: &Value) -> String {
    let (name, status) = (text(&pod["metadata"]["name"]), &pod["status"]);
    if run.cancelled || !pod["metadata"]["deletionTimestamp"].is_null() {
        return format!("the Pod {name} is stopping");
    }
    let unscheduled =
        items(&status["conditions"]).iter().find(|it| it["type"] == "PodScheduled" && it["status"] == "False");
    let containers = items(&status["initContainerStatuses"]).iter().chain(items(&status["containerStatuses"]));
    let waiting = containers.map(|it| &it["state"]["waiting"]).find(|waiting| waiting.get("message").is_some());
    match unscheduled.or(waiting) {
        Some(cause) => format!(
            "the Pod {name} cannot start ({}: {}); the action `cancel` ends this run",
            text(&cause["reason"]),
            text(&cause["message"])
        ),
        None => at_work(run),
    }
}

fn without_job(stack: &Stack, run: &Run) -> Progress {
    let mut outcomes = stack.context.last_pass().into_iter().flatten();
    match outcomes.find(|outcome| outcome.name == run.name && outcome.effect == Effect::Refused) {
        _ if run.cancelled => Progress::Ended(cancelled(run)),
        Some(_) if run.updating => Progress::Ended(gone(run)),
        Some(refusal) => Progress::Ended(Ending::failed(FaultKind::Initialization, refusal.message.clone())),
        None => Progress::NoJob,
    }
}

fn has_begun_update(stack: &Stack, pod: &Value) -> bool {
    tail(stack, pod, SEARCHED_LINES).is_ok_and(|printed| Log { printed, lost_secret: None }.has_begun_update())
}

/// The status of the one that kept Pulumi from starting. A sidecar's exit code says nothing.
fn failed_init_container(pod: &Value) -> Option<&Value> {
    let mut sidecars = items(&pod["spec"]["initContainers"]).to_vec();
    sidecars.retain(|container| container["restartPolicy"] == "Always");
    items(&pod["status"]["initContainerStatuses"]).iter().find(|status| {
        status["state"]["terminated"]["exitCode"].as_i64().is_some_and(|code| code != 0)
            && sidecars.iter().all(|sidecar| sidecar["name"] != status["name"])
    })
}

fn tail(stack: &Stack, pod: &Value, lines: u32) -> Result<String, Error> {
    let mut part = PodLogOptions::default();
    let container = failed_init_container(pod).map_or(CONTAINER, |status| text(&status["name"]));
    (part.container, part.tail_lines) = (Some(container.into()), Some(lines));
    stack.context.cluster().pod_log(text(&pod["metadata"]["name"]), &part)
}

/// The error says why there is none, and for how many seconds it is worth asking again.
fn read_log(stack: &Stack, run: &Run, job: &Value, pod: Option<&Value>) -> Result<Log, (String, u32)> {
    let pod = pod.ok_or(("its Pod is gone".to_owned(), POD_PATIENCE_SECONDS))?;
    let lost_secret = needs::read_secrets(stack, &job["spec"]["template"]["spec"], &run.secrets)
        .map_err(|trouble| (format!("its Secrets cannot be read: {}", trouble.message()), LOG_PATIENCE_SECONDS))?;
    tail(stack, pod, LOG_LINES).map(|printed| Log { printed, lost_secret }).map_err(|error| {
        let patience = if error.kind == ErrorKind::Unavailable { LOG_PATIENCE_SECONDS } else { 0 };
        (format!("its log cannot be read: {}", error.message), patience)
    })
}

fn fault(run: &Run, log: Result<Log, String>, pod: Option<&Value>) -> Fault {
    let excerpt = log.as_ref().map_or_else(Clone::clone, Log::excerpt);
    let step = log.as_ref().ok().and_then(Log::failed_step);
    let init_container = pod.and_then(failed_init_container).map(|status| text(&status["name"]));
    let (kind, what) = match step {
        _ if let Some(name) = init_container.filter(|name| *name != FETCH || step.is_none()) => {
            (FaultKind::Initialization, format!("the init container {name} failed"))
        }
        _ if LOCK_MESSAGES.iter().any(|words| excerpt.contains(words)) => (
            FaultKind::Locked,
            "the stack is locked; if no other update is running, use the action `run` with unlock=true".into(),
        ),
        Some("checkout") if is_refused_login(&excerpt) => (FaultKind::GitAuthentication, "git could not log in".into()),
        Some("checkout") => (FaultKind::Initialization, "the checkout failed".into()),
        Some("download") => (FaultKind::Initialization, "the Flux artifact could not be fetched".into()),
        Some("start") => (FaultKind::Initialization, "the Pod cannot run Pulumi".into()),
        Some("version") => (FaultKind::Outdated, "the Pulumi CLI is too old".into()),
        Some("project") => (FaultKind::Initialization, "the project cannot be used".into()),
        Some("select") if excerpt.contains("no stack named") => {
            (FaultKind::StackNotFound, "the stack does not exist".into())
        }
        Some("select") => (FaultKind::Initialization, "pulumi stack select failed".into()),
        Some("install") => (FaultKind::Initialization, "pulumi install failed".into()),
        Some("config") => (FaultKind::Configuration, "pulumi config failed".into()),
        Some(step) => (FaultKind::Update, format!("pulumi {step:.20} failed")),
        None => (FaultKind::Update, "it ended unexpectedly".into()),
    };
    let reach = match (kind, step) {
        (FaultKind::Update, _) if log.as_ref().is_ok_and(Log::has_begun_update) => Reach::Update,
        (FaultKind::Update, None) => Reach::Unknown,
        _ => Reach::BeforeUpdate,
    };
    let cause = pod.and_then(termination).map(|cause| format!(" ({cause})")).unwrap_or_default();
    let quotation = log.as_ref().map_or_else(Clone::clone, Log::quotation);
    Fault { kind, reach, message: format!("Job {}: {what}{cause}\n{quotation}", run.name).trim_end().into() }
}

/// What Kubernetes knows beyond an exit code, such as OOMKilled or Evicted.
fn termination(pod: &Value) -> Option<String> {
    let container = failed_init_container(pod).unwrap_or(&pod["status"]["containerStatuses"][0]);
    let states = [&pod["status"], &container["state"]["terminated"]];
    let state = states.into_iter().find(|state| !matches!(text(&state["reason"]), "" | "Error"))?;
    Some(format!("{} {:.300}", text(&state["reason"]), text(&state["message"])).trim_end().into())
}

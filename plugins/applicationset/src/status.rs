//! The status, as Argo CD writes it. An idle call must give the same one again.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use wasmop_sdk::{Context, Effect, HealthState, Mode, Outcome};

use crate::existing::Existing;
use crate::plan::Plan;
use crate::problem::{Problem, Reason};
use crate::rollout::{Progress, Rollout};
use crate::{ApplicationSet, now};

const UP_TO_DATE: &str = "ApplicationSetUpToDate";
const GENERATED: &str = "Successfully generated parameters for all Applications";
const OWN_CONDITIONS: [&str; 3] = ["ErrorOccurred", "ParametersGenerated", "ResourcesUpToDate"];
const ROLLOUT_CONDITIONS: [&str; 2] = ["RolloutProgressing", "InvalidRolloutConfig"];
const MAX_MESSAGE: usize = 2000;

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    conditions: Vec<Condition>,
    /// How far each Application has come in a rolling sync.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub application_status: Vec<Progress>,
    /// The set's Applications.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    resources: Vec<Resource>,
    resources_count: Option<usize>,
    /// Of the set itself, not of its Applications.
    health: Option<Health>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Condition {
    r#type: String,
    status: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_transition_time: Option<String>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
struct Resource {
    #[serde(skip_serializing_if = "Option::is_none")]
    group: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    kind: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<String>,
    name: String,
    /// Its sync status.
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    health: Option<Health>,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
struct Health {
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<String>,
}

/// How the set stands.
enum State {
    UpToDate,
    /// This many Applications are yet to be created or deleted, perhaps for a reason of the host's.
    Changing(usize, Option<String>),
    Failed(Reason, String),
}

impl Status {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.resources.iter().map(|resource| resource.name.as_str())
    }

    pub fn failed(set: &ApplicationSet, existing: &Existing, problem: &Problem, context: &Context) -> Self {
        Self::new(set, existing, State::Failed(problem.reason, problem.message.clone()), context)
    }

    /// Also says whether it repeats a refusal from before a restart, which the next call can check.
    pub fn planned(set: &ApplicationSet, existing: &Existing, plan: &Plan, context: &Context) -> (Self, bool) {
        let remembered = set.status.as_ref().filter(|_| context.last_pass().is_none()).and_then(Self::refusal);
        let unconfirmed = remembered.is_some();
        let held = plan.held.clone().map(|message| State::Failed(Reason::Held, message));
        let state = held
            .or_else(|| summary(&plan.skipped).map(|message| State::Failed(Reason::Validation, message)))
            .or_else(|| refusal(existing, plan, context.last_pass()?))
            .or(remembered)
            .unwrap_or_else(|| progress(existing, plan, context.last_pass().unwrap_or_default()));
        let mut status = Self::new(set, existing, state, context);
        status.describe_rollout(plan.rollout.as_ref(), context);
        (status, unconfirmed)
    }

    fn describe_rollout(&mut self, rollout: Option<&Rollout>, context: &Context) {
        let is_about_it = |condition: &mut Condition| ROLLOUT_CONDITIONS.contains(&condition.r#type.as_str());
        let previous: Vec<_> = self.conditions.extract_if(.., is_about_it).collect();
        self.application_status = rollout.map(|rollout| rollout.progress.clone()).unwrap_or_default();
        let Some(Rollout { step, flaw, .. }) = rollout else { return };
        let progressing = match step {
            Some(step) => {
                (true, "ApplicationSetModified", format!("ApplicationSet is performing rollout of step {step}"))
            }
            None => (false, "ApplicationSetRolloutComplete", "ApplicationSet Rollout has completed".into()),
        };
        let invalid = match flaw {
            Some(flaw) => (true, "ApplicationSetInvalidRolloutConfig", flaw.clone()),
            None => (false, "ApplicationSetValidRolloutConfig", "Rolling Sync Configured correctly".into()),
        };
        if step.is_some() && self.verdict().state == HealthState::Healthy {
            self.health = Some(Health { status: Some("Progressing".into()), message: Some(progressing.2.clone()) });
        }
        let own = ROLLOUT_CONDITIONS.iter().zip([progressing, invalid]);
        self.conditions.extend(own.map(|(name, finding)| Condition::new(name, finding, &previous, context)));
    }

    /// The set's health, for the Reconciler's counts of ready parents.
    pub fn verdict(&self) -> wasmop_sdk::Health {
        let health = self.health.clone().unwrap_or_default();
        let state = match health.status.as_deref() {
            Some("Healthy") => HealthState::Healthy,
            Some("Progressing") => HealthState::Progressing,
            _ => HealthState::Degraded,
        };
        wasmop_sdk::Health::new(state, health.message.unwrap_or_default())
    }

    fn refusal(&self) -> Option<State> {
        let error = self.conditions.iter().find(|condition| condition.r#type == "ErrorOccurred")?;
        let mut reasons = [Reason::Create, Reason::Update, Reason::Delete].into_iter();
        Some(State::Failed(
            reasons.find(|reason| error.reason.as_deref() == Some(reason.name()))?,
            error.message.clone()?,
        ))
    }

    fn new(set: &ApplicationSet, existing: &Existing, state: State, context: &Context) -> Self {
        let none = Self::default();
        let previous = set.status.as_ref().unwrap_or(&none);
        let mut resources: Vec<_> = existing.children().map(|(name, live)| Resource::of(set, name, live)).collect();
        match existing.inherited() {
            Some(inherited) => resources.extend(inherited.iter().map(|(name, live)| Resource::of(set, name, live))),
            // This list is the only record of what Argo CD made, so a failure must not shorten it.
            None => {
                resources.extend(previous.resources.iter().filter(|old| existing.child(&old.name).is_none()).cloned())
            }
        }
        resources.sort_by(|left, right| left.name.cmp(&right.name));

        let (health, own) = state.describe();
        let message = own[2].2.clone();
        let own =
            OWN_CONDITIONS.iter().zip(own).map(|(name, it)| Condition::new(name, it, &previous.conditions, context));
        let foreign =
            previous.conditions.iter().filter(|condition| !OWN_CONDITIONS.contains(&condition.r#type.as_str()));
        Self {
            conditions: own.chain(foreign.cloned()).collect(),
            application_status: previous.application_status.clone(),
            resources_count: Some(resources.len()),
            resources,
            health: Some(Health { status: Some(health.into()), message: Some(message) }),
        }
    }
}

impl Condition {
    fn new(name: &str, (holds, reason, message): (bool, &str, String), previous: &[Self], context: &Context) -> Self {
        let status = if holds { "True" } else { "False" };
        let unchanged = previous.iter().find(|old| old.r#type == name && old.status == status);
        let since = unchanged.and_then(|old| old.last_transition_time.clone());
        Self {
            r#type: name.into(),
            status: status.into(),
            reason: Some(reason.into()),
            message: Some(message),
            last_transition_time: Some(since.unwrap_or_else(|| now(context).strftime("%FT%TZ").to_string())),
        }
    }
}

impl State {
    /// The health, and the truth, reason and message of each of `OWN_CONDITIONS`.
    fn describe(self) -> (&'static str, [(bool, &'static str, String); 3]) {
        let no_error = (false, UP_TO_DATE, GENERATED.to_owned());
        let generated = (true, "ParametersGenerated", GENERATED.to_owned());
        match self {
            Self::UpToDate => {
                let message = "All applications have been generated successfully".into();
                ("Healthy", [no_error, generated, (true, UP_TO_DATE, message)])
            }
            Self::Changing(count, why) => {
                let why = why.map(|why| format!("; {why}")).unwrap_or_default();
                let message = format!("Applications still to be created or deleted: {count}{why}");
                ("Progressing", [no_error, generated, (false, "ApplicationSetModified", message)])
            }
            Self::Failed(reason, mut message) => {
                message.truncate(message.floor_char_boundary(MAX_MESSAGE));
                let generated = match reason {
                    Reason::Validation | Reason::Create | Reason::Update | Reason::Delete | Reason::Held => generated,
                    _ => (false, "ErrorOccurred", message.clone()),
                };
                ("Degraded", [(true, reason.name(), message.clone()), generated, (false, reason.name(), message)])
            }
        }
    }
}

impl Resource {
    fn of(set: &ApplicationSet, name: &str, live: &Value) -> Self {
        Self {
            group: Some("argoproj.io".into()),
            version: Some("v1alpha1".into()),
            kind: Some("Application".into()),
            namespace: Some(set.namespace().into()),
            name: name.into(),
            status: live["status"]["sync"]["status"].as_str().map(Into::into),
            health: Health::deserialize(&live["status"]["health"]).ok(),
        }
    }
}

/// What the host could not write in the last pass, and is about to try again.
fn refusal(existing: &Existing, plan: &Plan, last_pass: &[Outcome]) -> Option<State> {
    let refused = last_pass.iter().filter(|outcome| outcome.effect == Effect::Refused).filter_map(|outcome| {
        let reason = match (plan.modes.get(&outcome.name), existing.child(&outcome.name)) {
            (Some(Mode::Apply), None) => Reason::Create,
            (Some(Mode::Apply), Some(_)) => Reason::Update,
            (None, Some(_)) if plan.prune => Reason::Delete,
            _ => return None,
        };
        Some((reason, format!("Application {}: {}", outcome.name, outcome.message)))
    });
    let (reasons, messages): (Vec<_>, Vec<_>) = refused.unzip();
    Some(State::Failed(*reasons.first()?, summary(&messages)?))
}

fn progress(existing: &Existing, plan: &Plan, last_pass: &[Outcome]) -> State {
    let absent = plan.modes.keys().filter(|name| existing.child(name).is_none());
    let surplus = existing.children().filter(|(name, _)| plan.prune && !plan.modes.contains_key(*name));
    let waiting =
        last_pass.iter().find(|outcome| outcome.effect == Effect::Waiting && !plan.modes.contains_key(&outcome.name));
    match absent.count() + surplus.count() {
        0 => State::UpToDate,
        count => State::Changing(count, waiting.map(|outcome| outcome.message.clone())),
    }
}

fn summary(messages: &[String]) -> Option<String> {
    let (first, rest) = messages.split_first()?;
    Some(if rest.is_empty() { first.clone() } else { format!("{first} (and {} more)", rest.len()) })
}

//! What became of the steps of a pass: told to the plugin, and summed up for the parent.

use std::sync::Arc;

use serde_json::json;

use super::verdict::{Reason, State, Verdict};
use crate::children::{Child, ChildKey, Hold};
use crate::interface::options::ChildOptions;
use crate::interface::{Effect, Health, HealthState, ObjectName, Outcome};
use crate::{Kind, Object, json, marks};

/// How many causes a condition spells out.
const SHOWN: usize = 3;

#[derive(Clone, Debug, PartialEq)]
pub enum StepResult {
    Unchanged,
    Applied,
    Deleted,
    Released,
    Left,
    /// The cache was behind, and has been put right.
    Outdated,
    /// It would be written, but the cluster is a dry run.
    Withheld,
    Held(HeldDeletion),
    Waiting(String),
    Disputed(String),
    Unavailable(String),
    Refused(String),
}

/// One child whose deletion is held back.
#[derive(Clone, Debug, PartialEq)]
pub struct HeldDeletion {
    pub hold: Hold,
    pub uid: Box<str>,
    /// The hash of what was last applied to it.
    pub applied: String,
    /// Not the child would go, but some of its fields.
    pub only_fields: bool,
    /// Filled in once all holds are known.
    pub message: String,
}

/// What the executor says of one step.
pub struct Executed {
    pub result: StepResult,
    /// The object as the server's answer showed it.
    pub latest: Option<(Arc<Object>, Option<Health>)>,
    pub has_written: bool,
    /// The write failed, but the server may have stored it all the same.
    pub is_uncertain: bool,
}

impl StepResult {
    pub fn is_refusal(&self) -> bool {
        matches!(self, Self::Refused(_) | Self::Held(HeldDeletion { hold: Hold::HoldsData, .. }))
    }

    pub fn is_carried_out(&self) -> bool {
        matches!(self, Self::Unchanged | Self::Applied | Self::Deleted | Self::Released | Self::Left | Self::Withheld)
    }
}

impl From<StepResult> for Executed {
    fn from(result: StepResult) -> Self {
        Self { result, latest: None, has_written: false, is_uncertain: false }
    }
}

impl HeldDeletion {
    pub fn new(hold: Hold, child: &Child) -> Self {
        let applied = json::text(&child.value["metadata"]["annotations"][marks::APPLIED]).into();
        Self { hold, uid: child.object.uid.clone(), applied, only_fields: false, message: String::new() }
    }
}

/// One object of a pass, and what became of it.
pub struct Done {
    pub key: ChildKey,
    pub kind: Kind,
    pub options: ChildOptions,
    pub result: StepResult,
    /// Whether the plugin named it.
    pub is_listed: bool,
    /// It is optional and cannot be written, so nothing waits for it.
    pub is_excused: bool,
    /// Of a child that is wanted.
    pub health: Option<Health>,
}

impl Done {
    /// Whether nothing is left to do for it.
    pub fn is_settled(&self) -> bool {
        match self.result {
            _ if self.is_excused => true,
            StepResult::Held(_) => !self.is_listed,
            StepResult::Unchanged | StepResult::Left => true,
            _ => false,
        }
    }

    pub fn outcome(self) -> Option<Outcome> {
        let (effect, message) = match self.result {
            StepResult::Left => return None,
            StepResult::Held(_) if !self.is_listed => return None,
            StepResult::Held(HeldDeletion { hold: Hold::HoldsData, message, .. }) => (Effect::Refused, message),
            StepResult::Held(HeldDeletion { message, .. }) => (Effect::Waiting, message),
            StepResult::Unchanged => (Effect::Unchanged, String::new()),
            StepResult::Applied | StepResult::Released => (Effect::Applied, String::new()),
            StepResult::Deleted => (Effect::Pruned, String::new()),
            StepResult::Outdated => (Effect::Waiting, "it changed meanwhile".into()),
            StepResult::Withheld => (Effect::Waiting, "the Reconciler only observes".into()),
            StepResult::Waiting(why) | StepResult::Disputed(why) | StepResult::Unavailable(why) => {
                (Effect::Waiting, why)
            }
            StepResult::Refused(why) => (Effect::Refused, why),
        };
        let namespace = Some(self.key.id.namespace).filter(|namespace| !namespace.is_empty());
        let name = ObjectName { kind: self.kind.into(), namespace, name: self.key.id.name };
        Some(Outcome { name, effect, message, options: json!(self.options).to_string() })
    }
}

/// There is no verdict while the cache has just been found behind. Whatever else it says, it names the children that
/// are no longer wanted and still wait to go.
pub fn judge(done: &[Done], plugins_verdict: Option<Health>) -> Option<Verdict> {
    let mut verdict = worst_news(done, plugins_verdict)?;
    let pruning = done.iter().find_map(|done| match &done.result {
        StepResult::Waiting(why) if !done.is_listed => Some(why),
        _ => None,
    });
    if let Some(why) = pruning.filter(|why| !verdict.message.contains(*why)) {
        verdict.message = format!("{}; {why}", verdict.message);
    }
    Some(verdict)
}

/// Refusals, outages and disputes, then health and what is still waiting.
fn worst_news(done: &[Done], plugins_verdict: Option<Health>) -> Option<Verdict> {
    let troubles = done.iter().filter_map(|done| match &done.result {
        StepResult::Refused(why) => Some((0, State::Failed, Reason::Refused, why.as_str())),
        StepResult::Held(HeldDeletion { hold: Hold::HoldsData, message, .. }) if done.is_listed => {
            Some((0, State::Failed, Reason::Refused, message))
        }
        StepResult::Unavailable(why) => Some((1, State::Failed, Reason::ClusterUnavailable, why)),
        StepResult::Disputed(why) => Some((2, State::NotReady, Reason::Disputed, why)),
        _ => None,
    });
    if let Some((rank, state, reason, _)) = troubles.clone().min_by_key(|trouble| trouble.0) {
        let mut causes: Vec<_> =
            troubles.filter(|trouble| trouble.0 == rank).map(|trouble| trouble.3.to_owned()).collect();
        if causes.len() > SHOWN {
            let more = causes.split_off(SHOWN).len();
            causes.push(format!("and {more} more"));
        }
        return Some(Verdict::new(state, reason, causes.join("; ")));
    }
    if done.iter().any(|done| done.result == StepResult::Outdated) {
        return None;
    }
    let health = plugins_verdict.unwrap_or_else(|| worst_health(done));
    let waiting = done.iter().find_map(|done| match &done.result {
        StepResult::Waiting(why) => Some(why),
        StepResult::Held(HeldDeletion { hold, message, .. }) if done.is_listed || *hold == Hold::CascadeUnknown => {
            Some(message)
        }
        _ => None,
    });
    Some(Verdict::of_health(match waiting {
        Some(why) if health.state == HealthState::Healthy => Health::new(HealthState::Progressing, why),
        Some(why) if why.contains(&health.message) => Health::new(health.state, why),
        Some(why) => Health::new(health.state, format!("{}; {why}", health.message)),
        None => health,
    }))
}

fn worst_health(done: &[Done]) -> Health {
    let named = done.iter().rev().filter_map(|done| Some((&done.key, done.health.as_ref()?)));
    match named.max_by_key(|(_, health)| health.state.severity()) {
        Some((key, health)) if health.state != HealthState::Healthy => {
            Health::new(health.state, format!("{key}: {}", health.message))
        }
        _ => Health::new(HealthState::Healthy, ""),
    }
}

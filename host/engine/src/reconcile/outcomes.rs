//! What became of the steps of a pass: told to the plugin, and summed up for the parent.

use serde_json::json;

use super::held::Held;
use super::pass::Pass;
use super::verdict::{Outlook, Verdict};
use wasmop_model::children::ChildKey;
use wasmop_model::children::Hold;
use wasmop_model::Kind;
use wasmop_model::interface::options::ChildOptions;
use wasmop_model::interface::Effect;
use wasmop_model::interface::Health;
use wasmop_model::interface::HealthState;
use wasmop_model::interface::ObjectName;
use wasmop_model::interface::Outcome;

/// How many causes a condition spells out.
const SHOWN: usize = 3;

#[derive(Debug, PartialEq)]
pub enum Carried {
    Unchanged,
    Applied,
    Deleted,
    Released,
    Left,
    /// The cache was behind, and has been put right.
    Outdated,
    /// It would be written, but the Reconciler only observes.
    Withheld,
    Held(Held),
    Waiting(String),
    Disputed(String),
    Unavailable(String),
    Refused(String),
}

pub struct Done {
    pub key: ChildKey,
    pub kind: Kind,
    pub options: ChildOptions,
    pub carried: Carried,
    /// Whether the plugin named it.
    pub is_listed: bool,
    /// Of a child that is wanted.
    pub health: Option<Health>,
}

impl Done {
    /// Whether nothing is left to do for it.
    pub fn is_settled(&self) -> bool {
        match self.carried {
            Carried::Held(_) => !self.is_listed,
            Carried::Unchanged | Carried::Left => true,
            _ => false,
        }
    }

    fn outcome(self) -> Option<Outcome> {
        let (effect, message) = match self.carried {
            Carried::Left => return None,
            Carried::Held(_) if !self.is_listed => return None,
            Carried::Held(Held { hold: Hold::HoldsData, message, .. }) => (Effect::Refused, message),
            Carried::Held(Held { message, .. }) => (Effect::Waiting, message),
            Carried::Unchanged => (Effect::Unchanged, String::new()),
            Carried::Applied | Carried::Released => (Effect::Applied, String::new()),
            Carried::Deleted => (Effect::Pruned, String::new()),
            Carried::Outdated => (Effect::Waiting, "it changed meanwhile".into()),
            Carried::Withheld => (Effect::Waiting, "the Reconciler only observes".into()),
            Carried::Waiting(why) | Carried::Disputed(why) | Carried::Unavailable(why) => (Effect::Waiting, why),
            Carried::Refused(why) => (Effect::Refused, why),
        };
        let namespace = Some(self.key.id.namespace).filter(|namespace| !namespace.is_empty());
        let name = ObjectName { kind: self.kind.into(), namespace, name: self.key.id.name };
        Some(Outcome { name, effect, message, options: json!(self.options).to_string() })
    }
}

impl Pass<'_> {
    pub fn note_outcomes(&mut self, done: Vec<Done>) {
        self.tell_plugin(done.into_iter().filter_map(Done::outcome).collect());
    }

    /// For a result of which nothing was carried out.
    pub fn note_same_outcome(&mut self, names: Vec<ObjectName>, effect: Effect, message: &str) {
        let outcome = |name| Outcome { name, effect, message: message.into(), options: String::new() };
        self.tell_plugin(names.into_iter().map(outcome).collect());
    }

    /// The plugin hears of what is waiting or refused at once, and then again only if that changes.
    fn tell_plugin(&mut self, mut outcomes: Vec<Outcome>) {
        fn unfinished(outcomes: &[Outcome]) -> impl Iterator<Item = (&ObjectName, Effect)> {
            let effects = outcomes.iter().map(|outcome| (&outcome.name, outcome.effect));
            effects.filter(|(_, effect)| matches!(effect, Effect::Waiting | Effect::Refused))
        }
        self.again |= unfinished(&outcomes).ne(unfinished(self.memory.last_pass.as_deref().unwrap_or_default()));
        outcomes.shrink_to_fit();
        self.memory.last_pass = Some(outcomes);
    }
}

/// The worst news first: refusals, outages and disputes, then health and what is still waiting.
/// There is no verdict while the cache has just been found behind.
pub fn judge(done: &[Done], plugins_verdict: Option<Health>) -> Option<Verdict> {
    let troubles = done.iter().filter_map(|done| match &done.carried {
        Carried::Refused(why) => Some((0, Outlook::Failed, "Refused", why.as_str())),
        Carried::Held(Held { hold: Hold::HoldsData, message, .. }) if done.is_listed => {
            Some((0, Outlook::Failed, "Refused", message))
        }
        Carried::Unavailable(why) => Some((1, Outlook::Failed, "ClusterUnavailable", why)),
        Carried::Disputed(why) => Some((2, Outlook::Unready, "Disputed", why)),
        _ => None,
    });
    if let Some((rank, outlook, reason, _)) = troubles.clone().min_by_key(|trouble| trouble.0) {
        let mut causes: Vec<_> =
            troubles.filter(|trouble| trouble.0 == rank).map(|trouble| trouble.3.to_owned()).collect();
        if causes.len() > SHOWN {
            let more = causes.split_off(SHOWN).len();
            causes.push(format!("and {more} more"));
        }
        return Some(Verdict::new(outlook, reason, causes.join("; ")));
    }
    if done.iter().any(|done| done.carried == Carried::Outdated) {
        return None;
    }
    let health = plugins_verdict.unwrap_or_else(|| worst_health(done));
    let waiting = done.iter().find_map(|done| match &done.carried {
        Carried::Waiting(why) => Some(why),
        Carried::Held(Held { hold, message, .. }) if done.is_listed || *hold == Hold::CascadeUnknown => Some(message),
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

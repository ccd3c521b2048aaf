//! A Pod that cannot run, or a parent that fails, shows in everything above it.

use wasmop_model::interface::HealthState;
use wasmop_model::interface::HealthState::{Degraded, Healthy, Missing, Progressing, Suspended, Unknown};
use wasmop_model::message::shortened;

use crate::summary::{MESSAGE_BYTES, Summary, is_custom};

/// A known failure says more than an unknown state.
const WORST_FIRST: [HealthState; 6] = [Degraded, Unknown, Missing, Progressing, Suspended, Healthy];

/// What fails below an object. Of several the least is shown, so that a tree and the overview name the same.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Cause {
    /// In `WORST_FIRST`.
    rank: usize,
    text: String,
}

fn rank(state: Option<HealthState>) -> usize {
    WORST_FIRST.iter().position(|each| Some(*each) == state).unwrap_or(WORST_FIRST.len())
}

impl Cause {
    pub fn of_pod(name: &str, failure: &str) -> Self {
        Self { rank: rank(Some(Degraded)), text: format!("Pod {name}: {failure}") }
    }

    /// None for a parent that is well, on its way or paused, and for any other object.
    pub fn of_parent(parent: &Summary) -> Option<Self> {
        let why = match (parent.health?, parent.message.as_str()) {
            (Degraded, "") => "it is Degraded",
            (Progressing | Suspended, _) | (_, "") => return None,
            (_, message) => message,
        };
        let text = format!("{} {}: {why}", parent.kind, parent.name);
        parent.has_own_tree().then_some(Self { rank: rank(parent.health), text })
    }

    /// What the parent says itself is kept, after the cause.
    pub fn show_in(&self, parent: &mut Summary) {
        self.worsen(parent);
        let text = shortened(&self.text, MESSAGE_BYTES);
        if parent.message.is_empty() {
            parent.message = text;
        } else if !parent.message.contains(&text) {
            parent.message = format!("{text}; {}", parent.message);
        }
    }

    fn worsen(&self, object: &mut Summary) {
        if self.rank < rank(object.health) {
            object.health = WORST_FIRST.get(self.rank).copied();
        }
    }
}

impl Summary {
    pub(crate) fn has_own_tree(&self) -> bool {
        !self.reconcilers.is_empty() && is_custom(self.id.split('/').next().unwrap_or_default())
    }
}

/// One object of a tree.
pub(crate) struct Row<'a> {
    pub summary: &'a mut Summary,
    pub depth: usize,
    pub is_stuck_pod: bool,
}

/// Takes the objects of a tree, each before what it owns.
pub(crate) fn pass_up<'a>(rows: impl DoubleEndedIterator<Item = Row<'a>>) {
    // By depth, the cause that waits for the next owner.
    let mut causes: Vec<Option<Cause>> = Vec::new();
    for Row { summary, depth, is_stuck_pod } in rows.rev() {
        causes.resize(depth + 2, None);
        let below = causes[depth + 1].take();
        match &below {
            Some(cause) if depth == 0 || summary.has_own_tree() => cause.show_in(summary),
            Some(cause) => {
                cause.worsen(summary);
                if summary.message.is_empty() {
                    summary.message = "a Pod below it is failing".into();
                }
            }
            None => {}
        }
        let own = match below {
            _ if is_stuck_pod => Some(Cause::of_pod(&summary.name, &summary.message)),
            _ if summary.has_own_tree() => Cause::of_parent(summary),
            below => below,
        };
        causes[depth] = causes[depth].take().into_iter().chain(own).min();
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// A set above parents that are in these states.
    fn set_above(members: &[(HealthState, &str)]) -> (Option<HealthState>, String) {
        let parent = |(at, &(state, message)): (usize, &(HealthState, &str))| {
            let object = json!({"apiVersion": "a.test/v1", "kind": "A", "metadata": {"name": at.to_string()}});
            let reconcilers = vec!["a".into()];
            Summary { health: Some(state), message: message.into(), reconcilers, ..Summary::of(&object, &[]) }
        };
        let mut all: Vec<_> = [(Healthy, "")].iter().chain(members).enumerate().map(parent).collect();
        pass_up(all.iter_mut().enumerate().map(|(at, summary)| Row { summary, depth: at.min(1), is_stuck_pod: false }));
        (all[0].health, all[0].message.clone())
    }

    #[test]
    fn a_set_takes_the_worst_failure_of_its_members_but_not_their_progress() {
        assert_eq!(set_above(&[(Progressing, "soon"), (Suspended, "paused")]), (Some(Healthy), String::new()));
        assert_eq!(set_above(&[(Unknown, "no source"), (Degraded, "down")]), (Some(Degraded), "A 2: down".into()));
        assert_eq!(set_above(&[(Unknown, "no source")]), (Some(Unknown), "A 1: no source".into()));
        assert_eq!(set_above(&[(Healthy, "SyncError")]), (Some(Healthy), "A 1: SyncError".into()));
    }
}

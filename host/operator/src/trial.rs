//! Judging one step of a rollout by this shard's parents.

use std::collections::HashSet;

use tokio::time::Instant;
use wasmop_engine::{Census, Examined, RolloutHealth};
use wasmop_model::reconciler::{Excused, Finding, Rollout, RolloutStatus, Span};

use crate::rollout::excusable;

/// A restart forgets it, which only makes the step's pause and timeout begin again.
#[derive(Default)]
pub struct Trial {
    finding: Finding,
    began: Option<Instant>,
    healthy_since: Option<Instant>,
}

impl Trial {
    pub fn judge(&mut self, rollout: &Rollout, state: &RolloutStatus, census: &Census) -> Finding {
        if !state.is_judged_by(&self.finding) {
            let finding = Finding {
                digest: state.digest.clone(),
                attempt: state.attempt,
                percent: state.percent,
                ..Finding::default()
            };
            *self = Self { finding, ..Self::default() };
        }
        match state.percent {
            0 if self.finding.passed => {}
            0 => self.note_health(census),
            _ => self.follow_step(rollout, state, census),
        }
        self.finding.clone()
    }

    /// What was wrong before is not the new digest's doing.
    fn note_health(&mut self, census: &Census) {
        if census.is_complete && census.parents.iter().all(|parent| parent.on_trial.is_none()) {
            let ranks = |wanted: fn(RolloutHealth) -> bool| {
                excusable(census.parents.iter().filter(|parent| wanted(parent.health)).map(|parent| parent.rank))
            };
            self.finding.excused = Excused {
                unready: ranks(|health| health == RolloutHealth::Unready),
                failing: ranks(|health| health > RolloutHealth::Unready),
            };
            let lowest =
                |wanted| census.parents.iter().filter(|parent| parent.health == wanted).map(|parent| parent.rank).min();
            self.finding.witness = lowest(RolloutHealth::Healthy).or(lowest(RolloutHealth::Unready));
            self.finding.passed = true;
        }
    }

    fn count_prunes(&mut self, moved: &[&Examined], census: &Census, cleared: u64) {
        let is_open = |parent: &Examined| u64::from(parent.rank) >= cleared;
        let known: Vec<_> =
            moved.iter().filter(|parent| is_open(parent)).filter_map(|parent| parent.held_prunes).collect();
        self.finding.prunes = known.iter().copied().fold(0, u32::saturating_add);
        let open = census.parents.iter().filter(|parent| is_open(parent)).count();
        self.finding.counted = known.len().try_into().unwrap_or(u32::MAX);
        self.finding.uncleared = open.try_into().ok();
        self.finding.is_blind = !moved.is_empty() && moved.iter().all(|parent| parent.held_prunes.is_none());
    }

    fn follow_step(&mut self, rollout: &Rollout, state: &RolloutStatus, census: &Census) {
        let [unready, failing] =
            [&state.excused.unready, &state.excused.failing].map(|ranks| ranks.iter().collect::<HashSet<_>>());
        let moved: Vec<_> = census.parents.iter().filter(|parent| u64::from(parent.rank) < state.cut).collect();
        let mut worse: Vec<&Examined> = moved.iter().copied().filter(|parent| parent.on_trial == Some(true)).collect();
        let is_complete = census.is_complete && worse.len() == moved.len();
        if is_complete {
            self.count_prunes(&worse, census, state.cleared);
        }
        // The step's health is that after its deletions, and its time runs from them.
        let awaits_deletions = worse.iter().any(|parent| parent.held_prunes.is_some_and(|held| held > 0));
        worse.retain(|parent| match parent.health {
            RolloutHealth::Healthy | RolloutHealth::Idle => false,
            RolloutHealth::Unready => !unready.contains(&parent.rank) && !failing.contains(&parent.rank),
            RolloutHealth::Retrying | RolloutHealth::Failing => !failing.contains(&parent.rank),
        });
        worse.sort_by_key(|parent| (std::cmp::Reverse(parent.health), parent.rank));

        let tolerated = moved.len() * usize::from(rollout.tolerate) / 100;
        self.finding.passed &= !awaits_deletions;
        if awaits_deletions && worse.len() <= tolerated {
            self.began = None;
        }
        let is_late = self.began.get_or_insert_with(Instant::now).elapsed() > rollout.timeout() && !self.finding.passed;
        let failure = match worse.get(tolerated) {
            Some(parent) if parent.health == RolloutHealth::Failing => Some(parent.account.clone()),
            Some(parent) if is_late => {
                Some(format!("not healthy within {}: {}", Span(rollout.timeout()), parent.account))
            }
            _ => None,
        };
        self.finding.failure = self.finding.failure.take().or(failure);
        let is_healthy = is_complete && !awaits_deletions && worse.len() <= tolerated;
        self.healthy_since = is_healthy.then(|| self.healthy_since.unwrap_or_else(Instant::now));
        self.finding.passed |=
            self.healthy_since.is_some_and(|since| census.parents.is_empty() || since.elapsed() >= rollout.pause());
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use serde_json::json;

    use super::RolloutHealth::{Failing, Healthy, Retrying, Unready};
    use super::*;

    /// Parent 0 was unready before, and parent 1 failing.
    fn judge(trial: &mut Trial, tolerate: u8, parents: [RolloutHealth; 4]) -> (bool, Option<String>) {
        let rollout = serde_json::from_value(json!({"steps": [50], "tolerate": tolerate})).unwrap();
        let excused = Excused { unready: vec![0], failing: vec![1] };
        let state = RolloutStatus { digest: "new".into(), percent: 50, cut: 4, excused, ..RolloutStatus::default() };
        let examined = |(rank, health)| Examined {
            rank,
            health,
            on_trial: Some(true),
            held_prunes: Some(0),
            account: format!("p{rank}"),
        };
        let census = Census { is_complete: true, parents: (0..).zip(parents).map(examined).collect() };
        let finding = trial.judge(&rollout, &state, &census);
        (finding.passed, finding.failure)
    }

    fn age(trial: &mut Trial, by: Duration) {
        for moment in trial.began.iter_mut().chain(&mut trial.healthy_since) {
            *moment -= by;
        }
    }

    #[test]
    fn only_getting_worse_fails_a_step() {
        let failure = |parents| judge(&mut Trial::default(), 0, parents).1;
        assert_eq!(failure([Unready, Failing, Healthy, Healthy]), None);
        assert_eq!(failure([Failing, Failing, Healthy, Healthy]), Some("p0".into()));
        assert_eq!(failure([Healthy, Healthy, Retrying, Unready]), None);
    }

    #[test]
    fn the_pause_begins_again_when_a_parent_falters() {
        let (mut trial, well) = (Trial::default(), [Unready, Failing, Healthy, Healthy]);
        let mut after = |seconds, parents| {
            age(&mut trial, Duration::from_secs(seconds));
            judge(&mut trial, 0, parents).0
        };
        let passed = [
            after(0, well),
            after(40, [Healthy, Healthy, Healthy, Unready]),
            after(0, well),
            after(40, well),
            after(21, well),
        ];
        assert_eq!(passed, [false, false, false, false, true]);
    }

    #[test]
    fn a_parent_that_never_gets_ready_fails_it_at_the_timeout_unless_tolerated() {
        for (tolerate, expected) in [(24, Some("not healthy within 600s: p3".into())), (25, None)] {
            let (mut trial, parents) = (Trial::default(), [Healthy, Healthy, Healthy, Unready]);
            judge(&mut trial, tolerate, parents);
            age(&mut trial, Duration::from_secs(601));
            assert_eq!(judge(&mut trial, tolerate, parents).1, expected);
        }
    }
}

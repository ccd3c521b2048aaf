//! Judging one step of a rollout by this shard's parents.

use std::collections::HashSet;

use tokio::time::Instant;
use wasmop_engine::{ParentHealth, ParentsHealth, RolloutHealth};
use wasmop_model::reconciler::{AnalysisResult, Excused, Rollout, RolloutStatus, Span};

use crate::rollout::excusable;

/// A restart forgets it, which only makes the step's pause and timeout begin again.
#[derive(Default)]
pub struct Analysis {
    result: AnalysisResult,
    began: Option<Instant>,
    healthy_since: Option<Instant>,
    deadline: Option<Instant>,
}

impl Analysis {
    pub fn judge(&mut self, rollout: &Rollout, state: &RolloutStatus, health: &ParentsHealth) -> AnalysisResult {
        if !state.is_judged_by(&self.result) {
            let result = AnalysisResult {
                digest: state.digest.clone(),
                attempt: state.attempt,
                percent: state.percent,
                ..AnalysisResult::default()
            };
            *self = Self { result, ..Self::default() };
        }
        match state.percent {
            0 if self.result.passed => {}
            0 => self.note_health(health),
            _ => self.follow_step(rollout, state, health),
        }
        self.result.clone()
    }

    /// When the step's pause or timeout ends, which changes the result with no pass.
    pub fn deadline(&self) -> Option<Instant> {
        self.deadline
    }

    /// What was wrong before is not the new digest's doing.
    fn note_health(&mut self, health: &ParentsHealth) {
        if health.is_complete && health.parents.iter().all(|parent| parent.on_trial.is_none()) {
            let ranks = |wanted: fn(RolloutHealth) -> bool| {
                excusable(health.parents.iter().filter(|parent| wanted(parent.health)).map(|parent| parent.rank))
            };
            self.result.excused = Excused {
                unready: ranks(|health| health == RolloutHealth::Unready),
                failing: ranks(|health| health > RolloutHealth::Unready),
            };
            let lowest =
                |wanted| health.parents.iter().filter(|parent| parent.health == wanted).map(|parent| parent.rank).min();
            self.result.witness = lowest(RolloutHealth::Healthy).or(lowest(RolloutHealth::Unready));
            self.result.passed = true;
        }
    }

    fn count_prunes(&mut self, moved: &[&ParentHealth], health: &ParentsHealth, cleared: u64) {
        let is_open = |parent: &ParentHealth| u64::from(parent.rank) >= cleared;
        let known: Vec<_> =
            moved.iter().filter(|parent| is_open(parent)).filter_map(|parent| parent.held_prunes).collect();
        self.result.prunes = known.iter().copied().fold(0, u32::saturating_add);
        let open = health.parents.iter().filter(|parent| is_open(parent)).count();
        self.result.counted = known.len().try_into().unwrap_or(u32::MAX);
        self.result.uncleared = open.try_into().ok();
        self.result.is_blind = !moved.is_empty() && moved.iter().all(|parent| parent.held_prunes.is_none());
    }

    fn follow_step(&mut self, rollout: &Rollout, state: &RolloutStatus, health: &ParentsHealth) {
        let [unready, failing] =
            [&state.excused.unready, &state.excused.failing].map(|ranks| ranks.iter().collect::<HashSet<_>>());
        let moved: Vec<_> = health.parents.iter().filter(|parent| u64::from(parent.rank) < state.cut).collect();
        let mut worse: Vec<&ParentHealth> =
            moved.iter().copied().filter(|parent| parent.on_trial == Some(true)).collect();
        let is_complete = health.is_complete && worse.len() == moved.len();
        if is_complete {
            self.count_prunes(&worse, health, state.cleared);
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
        self.result.passed &= !awaits_deletions;
        let now = Instant::now();
        let is_waiting = awaits_deletions && worse.len() <= tolerated;
        self.began = (!is_waiting).then(|| self.began.unwrap_or(now));
        let timeout_ends = self.began.and_then(|began| began.checked_add(rollout.timeout()));
        let is_late = timeout_ends.is_some_and(|end| end <= now) && !self.result.passed;
        let failure = match worse.get(tolerated) {
            Some(parent) if parent.health == RolloutHealth::Failing => Some(parent.account.clone()),
            Some(parent) if is_late => {
                Some(format!("not healthy within {}: {}", Span(rollout.timeout()), parent.account))
            }
            _ => None,
        };
        self.result.failure = self.result.failure.take().or(failure);
        let is_healthy = is_complete && !awaits_deletions && worse.len() <= tolerated;
        self.healthy_since = is_healthy.then(|| self.healthy_since.unwrap_or(now));
        let pause_ends = self.healthy_since.and_then(|since| since.checked_add(rollout.pause()));
        self.result.passed |= is_healthy && health.parents.is_empty() || pause_ends.is_some_and(|end| end <= now);
        self.deadline = [timeout_ends, pause_ends].into_iter().flatten().filter(|end| *end > now).min();
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use serde_json::json;

    use super::RolloutHealth::{Failing, Healthy, Retrying, Unready};
    use super::*;

    /// Parent 0 was unready before, and parent 1 failing.
    fn judge(analysis: &mut Analysis, tolerate: u8, parents: [RolloutHealth; 4]) -> (bool, Option<String>) {
        let rollout = serde_json::from_value(json!({"steps": [50], "tolerate": tolerate})).unwrap();
        let excused = Excused { unready: vec![0], failing: vec![1] };
        let state = RolloutStatus { digest: "new".into(), percent: 50, cut: 4, excused, ..RolloutStatus::default() };
        let parent_health = |(rank, health)| ParentHealth {
            rank,
            health,
            on_trial: Some(true),
            held_prunes: Some(0),
            account: format!("p{rank}"),
        };
        let health = ParentsHealth { is_complete: true, parents: (0..).zip(parents).map(parent_health).collect() };
        let result = analysis.judge(&rollout, &state, &health);
        (result.passed, result.failure)
    }

    fn age(analysis: &mut Analysis, by: Duration) {
        for moment in analysis.began.iter_mut().chain(&mut analysis.healthy_since) {
            *moment -= by;
        }
    }

    #[test]
    fn only_getting_worse_fails_a_step() {
        let failure = |parents| judge(&mut Analysis::default(), 0, parents).1;
        assert_eq!(failure([Unready, Failing, Healthy, Healthy]), None);
        assert_eq!(failure([Failing, Failing, Healthy, Healthy]), Some("p0".into()));
        assert_eq!(failure([Healthy, Healthy, Retrying, Unready]), None);
    }

    #[test]
    fn the_pause_begins_again_when_a_parent_falters() {
        let (mut analysis, well) = (Analysis::default(), [Unready, Failing, Healthy, Healthy]);
        let mut after = |seconds, parents| {
            age(&mut analysis, Duration::from_secs(seconds));
            judge(&mut analysis, 0, parents).0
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
    fn the_timeout_runs_from_the_deletions_however_long_they_waited_for_approval() {
        let rollout = serde_json::from_value(json!({"steps": [50]})).unwrap();
        let state = RolloutStatus { digest: "new".into(), percent: 50, cut: 4, ..RolloutStatus::default() };
        let only = |health, held| {
            let parent =
                ParentHealth { rank: 0, health, on_trial: Some(true), held_prunes: Some(held), account: String::new() };
            ParentsHealth { is_complete: true, parents: vec![parent] }
        };
        let mut analysis = Analysis::default();
        analysis.judge(&rollout, &state, &only(Healthy, 1));
        assert_eq!(analysis.deadline(), None);
        age(&mut analysis, Duration::from_secs(601));
        assert_eq!(analysis.judge(&rollout, &state, &only(Unready, 0)).failure, None);
        assert!(analysis.deadline() > Some(Instant::now() + Duration::from_secs(500)));
    }

    #[test]
    fn a_parent_that_never_gets_ready_fails_it_at_the_timeout_unless_tolerated() {
        for (tolerate, expected) in [(24, Some("not healthy within 600s: p3".into())), (25, None)] {
            let (mut analysis, parents) = (Analysis::default(), [Healthy, Healthy, Healthy, Unready]);
            judge(&mut analysis, tolerate, parents);
            age(&mut analysis, Duration::from_secs(601));
            assert_eq!(judge(&mut analysis, tolerate, parents).1, expected);
        }
    }
}

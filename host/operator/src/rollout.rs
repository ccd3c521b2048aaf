//! A rollout's next state, from what the shards find. The first shard alone decides it.

use wasmop_engine::{RANKS, Setup};
use wasmop_model::Shard;
use wasmop_model::reconciler::{
    AnalysisResult, Checkpoint, Excused, LastGood, OnFailure, Phase, ReconcilerMode, Rollout, RolloutStatus,
};

use crate::plugins::Serving;

/// Of each list. Parents past it are held to full health, which errs toward halting.
const MAX_EXCUSED: usize = 2000;

/// Brings the last good plugin and the rollout up to date.
pub fn decide(checkpoint: &mut Checkpoint, serving: &Serving, shard: Shard) {
    let stable = &serving.plugins.stable;
    let is_resting = stable.spec.mode != ReconcilerMode::Active;
    if let Some(good) = &mut checkpoint.last_good
        && (stable.plugin.is_some() || is_resting)
    {
        good.is_resting = is_resting;
    }
    if stable.plugin.is_none() || is_resting {
        return;
    }
    let Some(candidate) = serving.plugins.candidate.as_ref() else {
        checkpoint.rollout.take_if(|state| state.is_open() || state.digest != stable.digest());
        checkpoint.last_good = Some(last_good(stable));
        return;
    };
    let is_promoted = checkpoint.last_good.as_ref().is_some_and(|good| good.digest == candidate.digest());
    let Some(rollout) = candidate.spec.rollout.as_ref().filter(|_| candidate.plugin.is_some() && !is_promoted) else {
        return;
    };
    let next = match serving.plugins.rollout(checkpoint).filter(|state| state.is_open()) {
        None => begin(rollout, &candidate.spec.plugin.source, candidate.digest(), checkpoint.open_rollout()),
        Some(state) => {
            let result = |shard: Shard| checkpoint.shards.get(&shard.to_string())?.rollout.as_ref();
            let ranks = || if shard.is_whole() { serving.controller.ranks() } else { Vec::new() };
            let is_approved = candidate.spec.approved.as_deref() == Some(candidate.digest());
            advance(rollout, is_approved, state, &shard.siblings().map(result).collect::<Vec<_>>(), ranks)
        }
    };
    if !next.is_open() {
        checkpoint.last_good = Some(last_good(candidate));
    }
    checkpoint.rollout = Some(next);
}

fn last_good(setup: &Setup) -> LastGood {
    LastGood {
        source: setup.spec.plugin.source.clone(),
        digest: setup.digest().into(),
        kind: setup.spec.target.qualified_kind(),
        own_kind: setup.plugin.as_ref().map(|plugin| plugin.own_kind.clone()).unwrap_or_default(),
        config: Some(setup.config.clone()),
        is_resting: false,
    }
}

fn begin(rollout: &Rollout, source: &str, digest: &str, unfinished: Option<&RolloutStatus>) -> RolloutStatus {
    RolloutStatus {
        reached: unfinished.map_or(0, |earlier| earlier.reached),
        excused: unfinished.map(|earlier| earlier.excused.clone()).unwrap_or_default(),
        source: source.into(),
        digest: digest.into(),
        attempt: rollout.attempt,
        message: format!("noting the parents' health before any moves to {digest}"),
        ..RolloutStatus::default()
    }
}

/// `results` has an entry for each shard. `ranks` is of all the parents, sorted, where one process has them all.
fn advance(
    rollout: &Rollout,
    is_approved: bool,
    state: &RolloutStatus,
    results: &[Option<&AnalysisResult>],
    ranks: impl Fn() -> Vec<u32>,
) -> RolloutStatus {
    let current: Vec<_> = results.iter().flatten().filter(|result| state.is_judged_by(result)).collect();
    let mut next = state.clone();
    let (digest, rolls_back) = (&state.digest, rollout.on_failure == OnFailure::Rollback);
    match state.phase {
        Phase::Halted if rolls_back => return rolled_back(next),
        Phase::Halted | Phase::RolledBack | Phase::Complete => return next,
        Phase::Progressing | Phase::AwaitingApproval => {}
    }
    if let Some(failure) = current.iter().find_map(|result| result.failure.as_ref()) {
        next.phase = Phase::Halted;
        next.message = format!("{digest} failed at {}% of the parents: {failure}", state.percent);
        return if rolls_back { rolled_back(next) } else { next };
    }
    if current.len() < results.len() {
        return next;
    }
    let sum =
        |count: fn(&AnalysisResult) -> u32| current.iter().map(|result| count(result)).fold(0, u32::saturating_add);
    let held = sum(|result| result.prunes);
    if held > 0 && !is_approved && state.cleared < state.cut {
        if current.iter().any(|result| result.uncleared.is_none()) {
            return next;
        }
        // A parent that cannot say what it would lose, or has yet to move, is taken to lose as much as the average.
        let uncleared = sum(|result| result.uncleared.unwrap_or(0));
        let expected = (u64::from(held) * u64::from(uncleared)).div_ceil(sum(|result| result.counted).max(1).into());
        next.prunes = state.spent.saturating_add(expected.try_into().unwrap_or(u32::MAX));
        if next.prunes > rollout.prune_budget {
            let (prunes, budget) = (next.prunes, rollout.prune_budget);
            let cause = format!("the new digest would delete about {prunes} children, and pruneBudget is {budget}");
            return awaiting_approval(next, &cause);
        }
        next.cleared = state.cut;
        next.spent = state.spent.saturating_add(held);
    }
    if state.phase == Phase::AwaitingApproval {
        next.phase = Phase::Progressing;
        next.message = format!("{}% of the parents run {digest}", state.percent);
    }
    if current.iter().any(|result| !result.passed) {
        return next;
    }
    if state.percent == 0 {
        let gathered = |list: fn(&Excused) -> &Vec<u32>| {
            let was_reached = |rank: &&u32| u64::from(**rank) < state.reached;
            let found = current.iter().flat_map(|result| list(&result.excused)).filter(|rank| !was_reached(rank));
            excusable(list(&state.excused).iter().filter(was_reached).chain(found).copied())
        };
        next.excused = Excused { unready: gathered(|all| &all.unready), failing: gathered(|all| &all.failing) };
    }
    let is_blind = current.iter().any(|result| result.is_blind);
    if state.percent < 100 {
        let witness = current.iter().filter_map(|result| result.witness).min().map_or(0, |rank| u64::from(rank) + 1);
        next.percent = rollout.steps().iter().copied().find(|step| *step > state.percent).unwrap_or(100);
        next.cut = cut(next.percent, &ranks()).max(state.cut).max(witness);
        next.reached = next.cut.max(state.reached);
        next.message = format!("{}% of the parents run {digest}", next.percent);
    } else if !is_blind || is_approved {
        next.phase = Phase::Complete;
        next.excused = Excused::default();
        next.message = format!("all parents run {digest}");
    } else {
        return awaiting_approval(
            next,
            "what the new digest would delete is unknown, as the parents are paused or failing",
        );
    }
    next
}

fn awaiting_approval(state: RolloutStatus, cause: &str) -> RolloutStatus {
    RolloutStatus { phase: Phase::AwaitingApproval, message: cause.into(), ..state }
}

pub fn excusable(ranks: impl Iterator<Item = u32>) -> Vec<u32> {
    let mut ranks: Vec<_> = ranks.collect();
    ranks.sort_unstable();
    ranks.truncate(MAX_EXCUSED);
    ranks
}

fn rolled_back(state: RolloutStatus) -> RolloutStatus {
    let message = format!("{}; they are back on the previous digest", state.message);
    RolloutStatus { phase: Phase::RolledBack, cut: 0, prunes: 0, message, ..state }
}

/// Exactly that share, rounded up, if the ranks are known, and else that share of all possible ranks.
fn cut(percent: u8, ranks: &[u32]) -> u64 {
    let count = (ranks.len() * usize::from(percent)).div_ceil(100);
    match count.checked_sub(1).and_then(|last| ranks.get(last)) {
        Some(rank) if percent < 100 => u64::from(*rank) + 1,
        _ => RANKS * u64::from(percent) / 100,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn spec(mut fields: Value) -> Rollout {
        fields["steps"] = json!([10, 50]);
        serde_json::from_value(fields).unwrap()
    }

    fn passed(state: &RolloutStatus, prunes: u32) -> AnalysisResult {
        let (digest, percent) = (state.digest.clone(), state.percent);
        AnalysisResult {
            digest,
            percent,
            passed: prunes == 0,
            prunes,
            counted: 1,
            uncleared: Some(2),
            ..AnalysisResult::default()
        }
    }

    fn at(percent: u8) -> RolloutStatus {
        RolloutStatus { percent, cut: 7, ..begin(&spec(json!({})), "oci://r/p:2", "new", None) }
    }

    #[test]
    fn each_step_takes_its_share_rounded_up_and_the_last_takes_all() {
        let (rollout, ranks) = (spec(json!({})), [100, 200, 300]);
        let next =
            |state: &RolloutStatus| Some(advance(&rollout, false, state, &[Some(&passed(state, 0))], || ranks.into()));
        let states = std::iter::successors(Some(at(0)), next).skip(1).take(4);
        let seen: Vec<_> = states.map(|state| (state.percent, state.cut, state.phase == Phase::Complete)).collect();
        assert_eq!(seen, [(10, 101, false), (50, 201, false), (100, RANKS, false), (100, RANKS, true)]);
    }

    #[test]
    fn a_second_attempt_does_not_excuse_what_the_first_may_have_broken() {
        let excused = |unready: &[u32]| Excused { unready: unready.into(), failing: Vec::new() };
        let (rollout, first) =
            (spec(json!({})), RolloutStatus { reached: 100, excused: excused(&[10, 300]), ..at(10) });
        let second = begin(&rollout, "oci://r/p:3", "newer", Some(&first));
        let found = AnalysisResult { excused: excused(&[20, 200]), ..passed(&second, 0) };
        assert_eq!(advance(&rollout, false, &second, &[Some(&found)], Vec::new).excused, excused(&[10, 200]));
    }

    #[test]
    fn the_first_step_reaches_as_far_as_a_healthy_parent() {
        let found = [u32::MAX, u32::MAX - 9].map(|rank| AnalysisResult { witness: Some(rank), ..passed(&at(0), 0) });
        assert_eq!(advance(&spec(json!({})), false, &at(0), &found.each_ref().map(Some), Vec::new).cut, RANKS - 9);
    }

    #[test]
    fn a_count_that_is_unknown_does_not_stand_for_an_approval() {
        let blind = AnalysisResult { is_blind: true, ..passed(&at(100), 0) };
        let phase = |is_approved| advance(&spec(json!({})), is_approved, &at(100), &[Some(&blind)], Vec::new).phase;
        assert_eq!([phase(false), phase(true)], [Phase::AwaitingApproval, Phase::Complete]);
    }

    #[test]
    fn a_step_waits_for_a_shard_that_is_silent_or_speaks_of_another_step() {
        let (rollout, state) = (spec(json!({})), at(50));
        for other in [None, Some(&passed(&at(10), 0))] {
            assert_eq!(advance(&rollout, false, &state, &[Some(&passed(&state, 0)), other], Vec::new), state);
        }
    }

    #[test]
    fn one_shards_failure_halts_it_and_asking_later_rolls_it_back() {
        let failed = AnalysisResult { failure: Some("ns/a: broken".into()), ..passed(&at(10), 0) };
        let halted = advance(&spec(json!({})), false, &at(10), &[None, Some(&failed)], Vec::new);
        assert_eq!((halted.phase, halted.cut), (Phase::Halted, 7));
        let back = advance(&spec(json!({"onFailure": "rollback"})), false, &halted, &[None, None], Vec::new);
        assert_eq!((back.phase, back.cut), (Phase::RolledBack, 0));
        assert!(back.message.contains("ns/a: broken"), "{}", back.message);
    }

    #[test]
    fn a_steps_deletions_go_ahead_only_if_those_of_all_parents_and_shards_fit_the_budget() {
        let step = |budget: u32, state: &RolloutStatus| {
            let rollout = spec(json!({"pruneBudget": budget}));
            let next = advance(&rollout, false, state, &[Some(&passed(state, 2)); 2], Vec::new);
            (next.phase, next.percent, next.prunes, next.cleared, next.spent)
        };
        assert_eq!(step(7, &at(50)), (Phase::AwaitingApproval, 50, 8, 0, 0));
        assert_eq!(step(8, &at(50)), (Phase::Progressing, 50, 8, 7, 4));
        assert_eq!(step(8, &RolloutStatus { spent: 1, ..at(50) }), (Phase::AwaitingApproval, 50, 9, 0, 1));
        let [ready, counting] =
            [passed(&at(50), 2), AnalysisResult { uncleared: None, passed: false, ..passed(&at(50), 0) }];
        let rollout = spec(json!({"pruneBudget": 100}));
        assert_eq!(advance(&rollout, false, &at(50), &[Some(&ready), Some(&counting)], Vec::new), at(50));
    }
}

//! One status for a Reconciler, from what each of its shards says.

use std::collections::BTreeMap;

use wasmop_model::Shard;
use wasmop_model::pass::pending;
use wasmop_model::reconciler::{Failures, HeldDeletions, ParentCounts, ShardStatus};

pub type Shards = BTreeMap<String, ShardStatus>;

/// Takes out a shard's entry, and those of other counts whose parents it now has.
pub fn withdraw(shards: &mut Shards, shard: Shard) {
    shards.retain(|name, _| name.parse::<Shard>().is_ok_and(|other| !other.overlaps(shard)));
}

/// Every shard comes to the same sum, also while two counts run side by side, so none undoes another's write.
pub fn sum(shards: &Shards) -> ShardStatus {
    let reported = || shards.iter().filter_map(|(shard, status)| Some((shard.parse::<Shard>().ok()?, status)));
    let mut whole = match reported().min_by_key(|(_, status)| status.ready) {
        Some((shard, worst)) if !worst.ready && reported().any(|(_, other)| other.message != worst.message) => {
            ShardStatus { message: format!("shard {shard}: {}", worst.message), ..worst.clone() }
        }
        found => found.map(|(_, status)| status.clone()).unwrap_or_default(),
    };
    let finest = reported().map(|(shard, _)| shard).max_by_key(|shard| shard.siblings().count()).unwrap_or_default();
    let absent = finest.siblings().find(|sibling| reported().all(|(shard, _)| !shard.overlaps(*sibling)));
    if let Some(absent) = absent.filter(|_| whole.ready) {
        whole.ready = false;
        whole.reason = "ShardMissing".into();
        whole.message = format!("no process has served the shard {absent} yet");
    }
    whole.observed_generation = reported().map(|(_, status)| status.observed_generation).min().flatten();
    whole.parents = reported().filter_map(|(_, status)| status.parents).reduce(|sum, part| ParentCounts {
        total: sum.total.saturating_add(part.total),
        ready: sum.ready.saturating_add(part.ready),
        failed: sum.failed.saturating_add(part.failed),
    });
    let failures = || reported().filter_map(|(_, status)| status.failures.as_ref());
    let failed = failures().map(|failures| failures.count).fold(0, u32::saturating_add);
    let named: Vec<_> = failures().flat_map(Failures::named).collect();
    whole.failures = Failures::of(failed, named.iter());
    whole.held = reported().filter_map(|(_, status)| status.held.clone()).reduce(|sum, part| HeldDeletions {
        children: sum.children.saturating_add(part.children),
        awaiting_approval: sum.awaiting_approval.saturating_add(part.awaiting_approval),
        ..sum
    });
    let (pending, omitted) = pending::worst(reported().flat_map(|(_, status)| status.pending.iter().flatten()));
    let omitted = reported().filter_map(|(_, status)| status.pending_omitted).fold(omitted, u32::saturating_add);
    whole.pending = Some(pending).filter(|pending| !pending.is_empty());
    ShardStatus { pending_omitted: Some(omitted).filter(|omitted| *omitted > 0), ..whole }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shards(entries: &[(&str, &str)]) -> Shards {
        let status = |trouble: &str| ShardStatus {
            ready: trouble.is_empty(),
            message: trouble.into(),
            parents: Some(ParentCounts { total: 2, ready: 1, failed: 0 }),
            ..ShardStatus::default()
        };
        entries.iter().map(|(shard, trouble)| (shard.to_string(), status(trouble))).collect()
    }

    #[test]
    fn the_whole_is_ready_only_if_every_shard_is_there_and_ready() {
        let message = |entries| sum(&shards(entries)).message;
        assert_eq!(message(&[("0/2", ""), ("1/2", "")]), "");
        assert_eq!(message(&[("0/2", ""), ("1/2", "broken")]), "shard 1/2: broken");
        assert_eq!(message(&[("0/2", "broken"), ("1/2", "broken")]), "broken");
        assert_eq!(message(&[("0/2", ""), ("1/4", "")]), "no process has served the shard 3/4 yet");
    }

    #[test]
    fn a_shard_displaces_only_those_that_share_parents_with_it() {
        let mut all = shards(&[("0/4", ""), ("1/4", ""), ("0/3", "")]);
        withdraw(&mut all, "0/2".parse().unwrap());
        assert_eq!(all.keys().collect::<Vec<_>>(), ["1/4"]);
    }
}

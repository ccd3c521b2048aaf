//! What the Leases of other processes have reserved, and which of those processes still live.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;
use tokio::time::Instant;
use wasmop_model::host_lease::{HOST_LABEL, Reservation, Reserved, written_at};
use wasmop_model::json;

use crate::election::DURATION;
use crate::reservations::Answer;

/// By the API server's own clock. The margin is for API servers whose clocks differ.
const ABANDONED_AFTER: Duration = Duration::from_mins(2);
const ENDED_KEPT: usize = 8;

/// By namespace and name.
#[derive(Default)]
pub struct OtherHosts(BTreeMap<String, OtherHost>);

struct OtherHost {
    name: String,
    reserved: Reserved,
    version: Value,
    expiry: Instant,
    has_renewed: bool,
    has_ended: bool,
}

/// Of the Leases of processes that have ended, those to delete. The last few with no successor tell viewers since when.
pub fn spent(ended: Vec<Value>, ours: &Reserved) -> Vec<Value> {
    let is_succeeded = |lease: &Value| {
        let theirs = Reserved::of(lease);
        theirs.shard().overlaps(ours.shard())
            && theirs.held().any(|held| ours.reservations.iter().any(|own| own.excludes(held)))
    };
    let (mut spent, mut others): (Vec<_>, Vec<_>) = ended.into_iter().partition(is_succeeded);
    others.sort_by_key(written_at);
    others.truncate(others.len().saturating_sub(ENDED_KEPT));
    spent.extend(others);
    spent
}

impl OtherHosts {
    /// Takes in all of their Leases, and gives those whose process has just been found to have ended.
    pub fn note(&mut self, leases: Vec<Value>, now: Option<Timestamp>, is_dead: impl Fn(&str) -> bool) -> Vec<Value> {
        let (earlier, mut ended) = (std::mem::take(&mut self.0), Vec::new());
        for lease in leases {
            let metadata = &lease["metadata"];
            let path = format!("{}/{}", json::text(&metadata["namespace"]), json::text(&metadata["name"]));
            let known = earlier.get(&path);
            let unchanged = known.filter(|known| known.version == metadata["resourceVersion"]);
            let expiry = unchanged.map_or(Instant::now() + DURATION, |known| known.expiry);
            let age = now.zip(written_at(&lease)).and_then(|(now, then)| now.duration_since(then).try_into().ok());
            let reserved = Reserved::of(&lease);
            let has_stopped = reserved.reservations.is_empty();
            let host = OtherHost {
                name: json::text(&lease["spec"]["holderIdentity"]).into(),
                reserved,
                version: metadata["resourceVersion"].clone(),
                has_renewed: unchanged.map_or(known.is_some(), |known| known.has_renewed),
                has_ended: has_stopped
                    || expiry <= Instant::now()
                    || age.is_some_and(|age: Duration| age > ABANDONED_AFTER)
                    || is_dead(json::text(&metadata["labels"][HOST_LABEL])),
                expiry,
            };
            if host.has_ended && unchanged.is_none_or(|known| !known.has_ended) {
                ended.push(lease);
            }
            self.0.insert(path, host);
        }
        ended
    }

    /// Who has something that `wanted` excludes, if anyone does.
    pub fn refusal(&self, ours: &Reserved, wanted: &Reservation) -> Option<Answer> {
        let (lease, host) = self.0.iter().find(|(_, host)| {
            // The election has stopped it already, and waiting again would double the time of a failover.
            let is_predecessor = ours.election.is_some() && host.reserved.election == ours.election;
            !host.has_ended
                && !is_predecessor
                && host.reserved.shard().overlaps(ours.shard())
                && host.reserved.reservations.iter().any(|theirs| theirs.excludes(wanted))
        })?;
        let holder = format!("the host {} serves it, under the Lease {lease}", host.name);
        Some(Answer::Refused { holder, is_alive: host.has_renewed })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use wasmop_model::host_lease::RESERVED;

    use super::*;

    fn reserved(shard: &str, election: Option<&str>) -> Reserved {
        let reservations = vec![Reservation::of_status("a")];
        Reserved { v: 1, shard: shard.into(), election: election.map(Into::into), reservations, stopped: Vec::new() }
    }

    fn lease(version: u32, reserved: &Reserved) -> Vec<Value> {
        vec![json!({"metadata": {
            "name": "other",
            "resourceVersion": version,
            "annotations": {RESERVED: json!(reserved).to_string()},
            "managedFields": [{"time": "2026-01-01T12:00:00Z"}],
        }})]
    }

    /// None if it is free, and else whether its holder is known to live.
    fn holder_lives(hosts: &OtherHosts, ours: &Reserved) -> Option<bool> {
        let refusal = hosts.refusal(ours, &Reservation::of_status("a"));
        refusal.map(|refusal| matches!(refusal, Answer::Refused { is_alive: true, .. }))
    }

    #[test]
    fn another_shard_or_an_earlier_leader_of_the_same_election_is_not_in_the_way() {
        let mut hosts = OtherHosts::default();
        hosts.note(lease(1, &reserved("0/2", Some("ns/one"))), None, |_| false);
        let is_free = |shard, election| holder_lives(&hosts, &reserved(shard, election)).is_none();
        assert!(is_free("1/2", None) && is_free("0/2", Some("ns/one")));
        assert!(!is_free("0/1", None) && !is_free("0/2", Some("ns/two")));
    }

    #[test]
    fn an_ended_lease_is_deleted_by_its_successor_or_to_make_room() {
        let ended = |count| (0..count).flat_map(|version| lease(version, &reserved("0/2", None))).collect();
        let deleted = |count, shard| spent(ended(count), &reserved(shard, None)).len();
        assert_eq!([deleted(1, "0/1"), deleted(1, "1/2"), deleted(10, "1/2")], [1, 0, 2]);
    }

    #[test]
    fn a_lease_holds_until_it_has_stood_still_for_its_duration() {
        let (mut hosts, both) = (OtherHosts::default(), reserved("0/1", None));
        let mut after = |seconds, version| {
            hosts.0.values_mut().for_each(|host| host.expiry -= Duration::from_secs(seconds));
            let ended = hosts.note(lease(version, &both), None, |_| false).len();
            (holder_lives(&hosts, &both), ended)
        };
        let seen = [after(0, 1), after(14, 2), after(14, 2), after(2, 2), after(1, 2), after(0, 3)];
        assert_eq!(seen, [(Some(false), 0), (Some(true), 0), (Some(true), 0), (None, 1), (None, 0), (Some(true), 0)]);
    }

    #[test]
    fn a_lease_that_is_long_abandoned_or_whose_process_is_dead_is_not_waited_for() {
        for (now, is_dead, is_free) in [("12:01", false, false), ("12:03", false, true), ("11:00", true, true)] {
            let (mut hosts, both) = (OtherHosts::default(), reserved("0/1", None));
            hosts.note(lease(1, &both), format!("2026-01-01T{now}:00Z").parse().ok(), |_| is_dead);
            assert_eq!(holder_lives(&hosts, &both).is_none(), is_free, "{now}");
        }
    }
}

//! The kinds of the Gateway API, which report for each listener, parent or ancestor apart.

use serde_json::Value;
use wasmop_sdk::Health;
use wasmop_sdk::HealthState::{Degraded, Progressing};

use crate::health::conditions::{Conditions, healthy, outdated, unreported};
use crate::resource::items;

pub fn gateway(object: &Value) -> Health {
    let own = Conditions::of(object);
    let listeners = items(&object["status"]["listeners"]).map(Conditions::within);
    let reports: Vec<_> = [own].into_iter().chain(listeners).collect();
    match own.get("Programmed") {
        Some(programmed) if programmed.is_stale(object) => outdated(),
        Some(_) => trouble(&reports).unwrap_or_else(healthy),
        None => trouble(&reports).unwrap_or_else(unreported),
    }
}

/// A route or a policy. `list` is the field of its status that has an entry for each thing it is attached to.
pub fn attached(object: &Value, list: &str) -> Health {
    let reports = items(&object["status"][list]).map(Conditions::within);
    // The entry of a parent that a route has left may stay for good.
    let (stale, current): (Vec<_>, Vec<_>) =
        reports.partition(|report| report.all().any(|condition| condition.is_stale(object)));
    match trouble(&current) {
        Some(trouble) => trouble,
        None if !stale.is_empty() && (current.is_empty() || list == "ancestors") => outdated(),
        None if current.iter().any(|report| report.if_true("Accepted").is_some()) => healthy(),
        None => unreported(),
    }
}

fn trouble(reports: &[Conditions]) -> Option<Health> {
    let named = |names: [&'static str; 2]| {
        reports.iter().flat_map(move |report| names.into_iter().filter_map(|name| report.get(name)))
    };
    let refusal = named(["Accepted", "ResolvedRefs"]).find(|it| it.status() == "False" && it.reason() != "Pending");
    if let Some(refusal) = refusal {
        return Some(refusal.means(Degraded));
    }
    named(["Accepted", "Programmed"]).find(|it| it.status() != "True").map(|waiting| waiting.means(Progressing))
}

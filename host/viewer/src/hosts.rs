//! Which hosts live. A Reconciler's status outlasts its host, but the host's Lease stops being renewed.
//!
//! Only the API server's clock counts: it stamps each renewal, and each answer to the viewer.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use wasmop_cluster::{Connection, Filter, Watch};
use wasmop_model::host_lease::{HOST_LABEL, Reservation, Reserved, written_at};
use wasmop_model::{Kind, Shard, json};

use crate::Reader;
use crate::served::{Liveness, Served};

/// Three renewals.
const SILENCE: SignedDuration = SignedDuration::from_secs(6);

#[derive(Clone, PartialEq)]
pub(crate) struct Host {
    pub namespace: String,
    pub reserved: Reserved,
    /// None while it lives.
    last_seen: Option<Timestamp>,
}

impl Host {
    fn of(lease: &Value, now: Timestamp) -> Self {
        let reserved = Reserved::of(lease);
        let has_ended =
            |written: &Timestamp| reserved.reservations.is_empty() || now.duration_since(*written) > SILENCE;
        let last_seen = written_at(lease).filter(has_ended);
        Self { namespace: json::text(&lease["metadata"]["namespace"]).into(), reserved, last_seen }
    }

    fn has_had(&self, served: &Served) -> bool {
        let is_its_own = |reservation: &Reservation| match served.report_namespace() {
            Some(namespace) => reservation.is_of_parents() && namespace == self.namespace,
            None => served.is_hidden || !reservation.is_of_parents(),
        };
        self.reserved.held().any(|reservation| reservation.reconciler == served.name && is_its_own(reservation))
    }
}

fn read(home: &Connection, leases: &Watch) -> Vec<Host> {
    let contact = home.monitor.as_ref().map(|monitor| monitor.contact()).unwrap_or_default();
    // A renewal that could not be seen is not one that was missed.
    let now = contact.lost_at.filter(|_| leases.failure().is_some()).or(contact.answered_at);
    leases.all().iter().map(|lease| Host::of(&lease.value(), now.unwrap_or(Timestamp::UNIX_EPOCH))).collect()
}

/// Notes on a Reconciler what no living host serves of it.
pub(crate) fn judge(served: &mut Served, hosts: &[Host]) {
    let (living, ended): (Vec<_>, Vec<_>) =
        hosts.iter().filter(|host| host.has_had(served)).partition(|host| host.last_seen.is_none());
    if living.is_empty() && !served.is_leased && served.reason != "Pending" {
        return;
    }
    let finest = living.iter().map(|host| host.reserved.shard()).max_by_key(|shard| shard.siblings().count());
    let is_absent = |shard: &Shard| living.iter().all(|host| !host.reserved.shard().overlaps(*shard));
    let absent: Vec<_> = finest.unwrap_or_default().siblings().filter(is_absent).collect();
    if absent.is_empty() {
        served.host = Liveness::Running;
        return;
    }
    let predecessors = ended.iter().filter(|host| absent.iter().any(|shard| shard.overlaps(host.reserved.shard())));
    let since = predecessors.filter_map(|host| host.last_seen).max();
    let what = match living.is_empty() {
        true => "it".to_owned(),
        false => format!("the shard {}", absent.iter().map(Shard::to_string).collect::<Vec<_>>().join(" or ")),
    };
    let mut cause = match since {
        Some(since) => format!("no host has served {what} since {since}"),
        None => format!("no host serves {what}; start one"),
    };
    if let Some(report) = served.report.as_ref().filter(|_| living.is_empty()) {
        cause += &format!("; if it is gone for good, delete the ConfigMap {report}");
    }
    served.set_unserved(absent, cause, since);
}

impl Reader {
    /// Those in a namespace, or in all. None if their Leases cannot be seen.
    pub(crate) async fn hosts(&mut self, namespace: &str) -> Option<Vec<Host>> {
        let home = self.viewer.home.clone();
        let resource = self.resource(&home, &Kind::new("coordination.k8s.io/v1", "Lease")).await?;
        let filter = Filter {
            namespace: namespace.into(),
            labels: HOST_LABEL.into(),
            managed_fields: true,
            ..Filter::default()
        };
        // A renewal is no reason to read everything again.
        let leases: Arc<Watch> = self.begin_quietly(&home, &resource, filter)?;
        home.monitor.as_ref()?.first_contact().await;
        if self.settle(&leases).await.is_err_and(|error| error.code() == 403 || leases.all().is_empty()) {
            return None;
        }
        let hosts = read(&home, &leases);
        let shown = hosts.clone();
        self.subscriptions.renew_when(move || read(&home, &leases) != shown);
        Some(hosts)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use wasmop_model::host_lease::RESERVED;

    use super::*;

    /// By a host whose own clock is years out, as it is seen at 12:00:30.
    fn host(namespace: &str, shard: &str, list: &str, renewed: u8) -> Host {
        let reserved = json!({"shard": shard, list: [{"reconciler": "a"}, {"reconciler": "a", "for": {}}]});
        let metadata = json!({
            "namespace": namespace,
            "annotations": {RESERVED: reserved.to_string()},
            "managedFields": [{"time": format!("2026-01-01T12:00:{renewed:02}Z")}],
        });
        let lease = json!({"metadata": metadata, "spec": {"renewTime": "2031-01-01T00:00:00.000000Z"}});
        Host::of(&lease, "2026-01-01T12:00:30Z".parse().unwrap())
    }

    fn verdict(report: Option<&str>, hosts: &[Host]) -> String {
        let ready = json!({"type": "Ready", "status": "True", "reason": "Serving"});
        let object = json!({"metadata": {"name": "a"}, "status": {"conditions": [ready], "leased": true}});
        let mut served = Served::read(&object, report.map(Into::into));
        judge(&mut served, hosts);
        assert_eq!(served.ready, served.remarks.is_empty());
        served.remarks.concat()
    }

    #[test]
    fn a_host_has_ended_once_it_is_silent_or_says_that_it_has_stopped() {
        let (killed, since) = (host("x", "0/1", "reservations", 23), "no host has served it since 2026-01-01T12:00");
        assert_eq!(verdict(None, &[killed.clone(), host("y", "0/1", "reservations", 24)]), "");
        assert_eq!(verdict(None, &[killed.clone(), host("y", "0/1", "stopped", 29)]), format!("{since}:29Z"));
        assert_eq!(verdict(None, &[killed]), format!("{since}:23Z"));
    }

    #[test]
    fn a_host_that_keeps_no_lease_is_not_known_to_have_ended_whatever_an_earlier_one_left() {
        let ready = json!({"type": "Ready", "status": "True", "reason": "Serving"});
        let mut served = Served::read(&json!({"metadata": {"name": "a"}, "status": {"conditions": [ready]}}), None);
        judge(&mut served, &[host("x", "0/1", "stopped", 5)]);
        assert_eq!((served.host, served.reason.as_str()), (Liveness::Unknown, "Serving"));
    }

    #[test]
    fn each_shard_needs_a_host_and_a_report_one_in_its_own_namespace() {
        let shards = [host("x", "0/2", "reservations", 30), host("x", "1/2", "reservations", 5)];
        assert_eq!(verdict(None, &shards), "no host has served the shard 1/2 since 2026-01-01T12:00:05Z");
        let whole = [host("x", "0/1", "reservations", 30)];
        assert_eq!(verdict(Some("x/report"), &whole), "");
        assert!(verdict(Some("y/report"), &whole).ends_with("delete the ConfigMap y/report"));
    }
}

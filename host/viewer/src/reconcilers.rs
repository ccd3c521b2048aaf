//! Finding the Reconcilers: as objects, as the reports of hosts with `--config`, or else by the traces that they leave.

use std::collections::BTreeSet;

use wasmop_cluster::Filter;
use wasmop_model::reconciler::{API_VERSION, KIND, REPORT_KEY, REPORT_LABEL};
use wasmop_model::{Kind, json};

use crate::hosts::{Host, judge};
use crate::served::{Liveness, Served};
use crate::{Gap, Reader};

const ROLE: &str = "a ClusterRoleBinding to the role wasmop:view:… that `wasmop install` prints";
const NO_LEASE: &str = "it keeps no Lease, as it lacks the rights that its log names, or is of an earlier release";

impl Reader {
    pub(crate) async fn reconcilers(&mut self) -> Vec<Served> {
        let (home, gaps) = (self.viewer.home.clone(), self.gaps.len());
        let mut all = Vec::new();
        if let Some(resource) = self.resource(&home, &Kind::new(API_VERSION, KIND)).await {
            let objects = self.list(&home, &resource, Filter::default()).await;
            all.extend(objects.iter().map(|object| Served::read(&object.value(), None)));
        }
        let hides_objects = self.has_refusals_since(gaps);
        let hosts = self.hosts("").await;
        let gaps = self.gaps.len();
        all.extend(self.reports(hosts.as_deref().unwrap_or_default()).await);
        let hides_reports = self.has_refusals_since(gaps);
        self.forget_refusals_since(gaps);

        if hides_objects || hides_reports {
            add_reserved(&mut all, hosts.as_deref().unwrap_or_default());
            // Few callers may read every ConfigMap, and few clusters have both sorts.
            if all.is_empty() || hides_objects && hosts.is_none() {
                let mut traced = self.traced().await;
                traced.retain(|traced| all.iter().all(|known| known.name != traced.name));
                all.extend(traced);
            }
        }
        if hides_reports && all.iter().all(|served| served.is_hidden) {
            let cause = "that takes list and watch on configmaps in the namespace of the host with --config";
            self.note(Gap::forbidden("the Reconcilers that are served from files", cause));
        }
        for served in &mut all {
            let nearby = match served.report_namespace() {
                Some(namespace) if hosts.is_none() => self.hosts(namespace).await,
                _ => None,
            };
            match hosts.as_ref().or(nearby.as_ref()) {
                Some(hosts) => {
                    judge(served, hosts);
                    if served.host == Liveness::Unknown {
                        self.note(Gap::unavailable(
                            format!("whether the host of {} is running", served.name),
                            NO_LEASE,
                        ));
                    }
                }
                None if self.is_cut_off() => {}
                None => {
                    let cause = format!("that takes list and watch on leases in all namespaces, as by {ROLE}");
                    self.note(Gap::forbidden("whether the hosts are running", cause));
                }
            }
        }
        all
    }

    async fn reports(&mut self, hosts: &[Host]) -> Vec<Served> {
        let (home, mut reports) = (self.viewer.home.clone(), Vec::new());
        let Some(config_maps) = self.resource(&home, &Kind::new("v1", "ConfigMap")).await else { return reports };
        let mut namespaces: BTreeSet<_> = self.namespaces();
        namespaces.extend(hosts.iter().map(|host| host.namespace.clone()));
        let filter = Filter { labels: REPORT_LABEL.into(), ..Filter::default() };
        for map in self.list_everywhere(&config_maps, filter, namespaces).await {
            let place = format!("{}/{}", map.namespace, map.name);
            match json::parse(json::text(&map.value()["data"][REPORT_KEY])) {
                Ok(report) if report["metadata"]["name"].is_string() => {
                    reports.push(Served::read(&report, Some(place)));
                }
                _ => self.note(Gap::unavailable(
                    format!("the report in ConfigMap {place}"),
                    format!("its key {REPORT_KEY} holds no Reconciler; delete it"),
                )),
            }
        }
        reports
    }
}

/// A host's Lease names the parents of each Reconciler that it serves.
fn add_reserved(all: &mut Vec<Served>, hosts: &[Host]) {
    for host in hosts {
        for reservation in host.reserved.held() {
            if let Some(target) = &reservation.parents
                && all.iter().all(|known| known.name != reservation.reconciler)
            {
                let source = format!("the Lease of its host in {}", host.namespace);
                all.push(Served { is_leased: true, ..Served::hidden(&reservation.reconciler, target, &source) });
            }
        }
    }
}

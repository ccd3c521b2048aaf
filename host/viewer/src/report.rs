//! What `status` prints for programs. It is spelled out here, so that the page's model stays free to change.

use serde_json::{Value, json};
use wasmop_model::ObjectId;
use wasmop_model::interface::HealthState;

use crate::Gap;
use crate::overview::Overview;
use crate::served::Served;
use crate::summary::Summary;

const VERSION: u32 = 1;

impl Overview {
    pub fn report(&self) -> Value {
        let unseen =
            |gap: &Gap| json!({"reason": gap.reason, "what": gap.what, "message": gap.cause, "since": gap.since});
        let counted = |served: &Served| reconciler(served, self.counts(served));
        json!({
            "version": VERSION,
            "reconcilers": self.reconcilers.iter().map(counted).collect::<Value>(),
            "unhealthy": self.unhealthy().into_iter().map(parent).collect::<Value>(),
            "unseen": self.gaps.iter().map(unseen).collect::<Value>(),
        })
    }
}

fn reconciler(served: &Served, (total, unhealthy): (usize, usize)) -> Value {
    json!({
        "name": served.name,
        "report": served.report,
        "for": served.kind,
        "ready": served.ready,
        "reason": served.reason,
        "host": served.host,
        "since": served.since,
        "messages": served.remarks,
        "plugin": {"name": served.declared.name, "version": served.declared.version, "digest": served.digest},
        "rollout": served.rollout,
        "parents": {"total": total, "unhealthy": unhealthy},
    })
}

fn parent(summary: &Summary) -> Value {
    json!({
        "group": ObjectId::from_path(&summary.id).map(|id| id.group),
        "kind": summary.kind,
        "namespace": summary.namespace,
        "name": summary.name,
        "health": summary.health.map(HealthState::name),
        "sync": summary.sync,
        "stale": summary.stale,
        "message": summary.message,
        "reconcilers": summary.reconcilers,
    })
}

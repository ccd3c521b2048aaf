//! Crossplane's own kinds and those of its providers.

use serde_json::Value;
use wasmop_sdk::Health;
use wasmop_sdk::HealthState::{Degraded, Progressing, Suspended};

use crate::health::conditions::{Conditions, healthy, unreported};
use crate::resource::Resource;

pub fn of(object: &Value) -> Health {
    let conditions = Conditions::of(object);
    if let Some(unsynced) = conditions.if_false("Synced") {
        return unsynced.means(if unsynced.reason() == "ReconcilePaused" { Suspended } else { Degraded });
    }
    let failures = ["LastAsyncOperation", "Healthy", "RevisionHealthy", "RuntimeHealthy"];
    if let Some(failure) = failures.into_iter().find_map(|name| conditions.if_false(name)) {
        return failure.means(Degraded);
    }
    let awaited: &[&str] = match object.text("/kind") {
        "Provider" | "Configuration" | "Function" if object["spec"]["package"].is_string() => &["Installed", "Healthy"],
        "CompositeResourceDefinition" => &["Established"],
        _ if object["spec"].get("forProvider").is_some() || conditions.get("Ready").is_some() => &["Ready"],
        // Compositions, ProviderConfigs and the like only hold settings, and never get a condition.
        _ => &[],
    };
    match awaited.iter().find(|name| conditions.if_true(name).is_none()) {
        Some(name) => conditions.get(name).map_or_else(unreported, |waiting| waiting.means(Progressing)),
        None => healthy(),
    }
}

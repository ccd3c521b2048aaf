//! From an AdmissionReview to a plugin, and back.

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Path, State};
use axum::routing::post;
use axum::{Json, Router};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::StatusCode;
use serde_json::{Value, json};
use tokio::time::Instant;
use wasmop_engine::{WebhookPlugin, metrics};
use wasmop_model::admission::{Decision, Phase, Request};
use wasmop_model::{Kind, Resource, json};

use super::plugins::WebhookPlugins;

/// An object and its old form, each as large as the API server takes.
const MAX_REVIEW_BYTES: usize = 8 << 20;

pub fn routes() -> Router<WebhookPlugins> {
    let mut routes = Router::new();
    for phase in Phase::ALL {
        let handler = move |State(plugins), Path(reconciler), body| answer(phase, plugins, reconciler, body);
        routes = routes.route(&format!("/{}/{{reconciler}}", phase.name()), post(handler));
    }
    routes.layer(DefaultBodyLimit::max(MAX_REVIEW_BYTES))
}

/// An error leaves the request to the webhook's failure policy.
async fn answer(
    phase: Phase,
    plugins: WebhookPlugins,
    reconciler: String,
    body: Bytes,
) -> Result<Json<Value>, (StatusCode, String)> {
    let started = Instant::now();
    let (uid, request) = parse(&body).map_err(|cause| (StatusCode::BAD_REQUEST, cause))?;
    let mut response = json!({"allowed": true});
    // Its configurations are about to go.
    if !plugins.is_resting(&reconciler) {
        let unavailable = |cause| (StatusCode::SERVICE_UNAVAILABLE, format!("wasmop cannot load the plugin: {cause}"));
        let plugin = plugins.get(&reconciler).await.map_err(unavailable)?.stable;
        let outcome;
        (outcome, response) = match metrics::on_behalf_of(&reconciler, plugin.review(phase, &request, |_| {})).await {
            Ok(decision) => decided(decision, &request),
            Err(cause) => ("failed", failed(&plugin, phase, &request, &cause)),
        };
        metrics::count_webhook(&reconciler, phase.name(), outcome, started.elapsed());
    }
    response["uid"] = uid;
    Ok(Json(json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})))
}

/// Gives the request's UID with it. The error quotes nothing of the body, which may hold a Secret.
fn parse(body: &[u8]) -> Result<(Value, Request), String> {
    let mut review = json::parse(&String::from_utf8_lossy(body)).map_err(|error| format!("the review: {error}"))?;
    let mut take = |field: &str| json::remove(&mut review, &format!("/request/{field}")).unwrap_or_default();
    let (uid, object, old) = (take("uid"), take("object"), take("oldObject"));
    let subject = if object.is_null() { &old } else { &object };
    if !uid.is_string() || !subject["metadata"].is_object() {
        return Err("this is not an AdmissionReview with a request about an object".into());
    }
    let kind = Kind::of(subject);
    let resource = Resource {
        plural: json::text(&take("resource/resource")).into(),
        namespaced: !json::text(&take("namespace")).is_empty() && !kind.is_namespace(),
        ..Resource::guess(&kind)
    };
    Ok((uid, Request { dry_run: take("dryRun") == true, ..Request::new(resource, old, object, take("userInfo")) }))
}

/// With the outcome, for the metrics.
fn decided(Decision { object, refusal, warnings, .. }: Decision, request: &Request) -> (&'static str, Value) {
    match (refusal, object) {
        (Some(message), _) => {
            let status = json!({"code": 403, "reason": "Forbidden", "message": message});
            ("refused", json!({"allowed": false, "status": status, "warnings": warnings}))
        }
        (None, Some(object)) => {
            let patch = BASE64_STANDARD.encode(json!(json_patch::diff(&request.object, &object)).to_string());
            ("changed", json!({"allowed": true, "patchType": "JSONPatch", "patch": patch, "warnings": warnings}))
        }
        (None, None) => ("allowed", json!({"allowed": true, "warnings": warnings})),
    }
}

/// A broken plugin holds up its own kind, and no other.
fn failed(plugin: &WebhookPlugin, phase: Phase, request: &Request, cause: &str) -> Value {
    let (reconciler, kind) = (&plugin.name, &request.resource.kind);
    let logged = if kind.is_secret() { "only the user is told, since the object is a Secret" } else { cause };
    tracing::warn!(reconciler, webhook = phase.name(), object = %request.id(), cause = logged, "a review failed");
    let message = format!("the plugin of the Reconciler {reconciler} failed to {} it: {cause}", phase.name());
    match kind.same_kind(&plugin.spec.target.kind()) {
        true => json!({"allowed": false, "status": {"code": 500, "message": message}}),
        false => json!({"allowed": true, "warnings": [message.replace(['\n', '\t'], " ")]}),
    }
}

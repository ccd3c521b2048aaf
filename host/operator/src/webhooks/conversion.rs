//! From a ConversionReview to a plugin, and back.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Path, State};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use futures::{StreamExt, TryStreamExt, stream};
use http::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};
use tokio::time::{Instant, timeout};
use wasmop_engine::conversion::Converter;
use wasmop_engine::metrics;
use wasmop_model::conversion::WEBHOOK;
use wasmop_model::{Kind, json};

use super::plugins::WebhookPlugins;
use crate::webhook_endpoint::WebhookEndpoint;

const OBJECTS_AT_ONCE: usize = 4;
/// The leader may have put a plugin in the CRD a moment before this process has loaded it.
const CATCH_UP: Duration = Duration::from_secs(3);

/// Objects stay text except while they are converted, since a list may have thousands.
#[derive(Deserialize)]
struct Review {
    request: Request,
}

#[derive(Deserialize)]
struct Request {
    uid: String,
    #[serde(rename = "desiredAPIVersion")]
    api_version: String,
    objects: Vec<Box<RawValue>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Reviewed {
    api_version: &'static str,
    kind: &'static str,
    response: Answer,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Answer {
    uid: String,
    result: Value,
    converted_objects: Vec<Box<RawValue>>,
}

/// The server's own limit for all bodies is the only one.
pub fn routes(endpoint: Arc<WebhookEndpoint>) -> Router<WebhookPlugins> {
    let handler = move |State(plugins), Path(path), body| answer(plugins, endpoint.clone(), path, body);
    Router::new()
        .route(&format!("/{WEBHOOK}/{{reconciler}}/{{revision}}"), post(handler))
        .layer(DefaultBodyLimit::disable())
}

async fn answer(
    plugins: WebhookPlugins,
    endpoint: Arc<WebhookEndpoint>,
    (reconciler, revision): (String, String),
    body: Bytes,
) -> Response {
    let started = Instant::now();
    let Ok(Review { request: Request { uid, api_version, objects } }) = serde_json::from_slice(&body) else {
        return (StatusCode::BAD_REQUEST, "this is not a ConversionReview with a request").into_response();
    };
    let leaving = endpoint.leaving.lock().get(&reconciler).and_then(|converter| converter.upgrade());
    let converter = match leaving.filter(|converter| converter.revision == revision) {
        Some(converter) => Ok(converter),
        None => converter(&plugins, &reconciler, &revision).await,
    };
    let converted = match converter {
        Ok(converter) => {
            let converted = convert(converter, objects, Kind::new(&api_version, "").version()).await;
            let outcome = if converted.is_ok() { "converted" } else { "failed" };
            metrics::count_webhook(&reconciler, "convert", outcome, started.elapsed());
            if let Err(cause) = &converted {
                tracing::warn!(reconciler, cause, "a conversion failed");
            }
            converted
        }
        Err(cause) => Err(format!("wasmop has no plugin to convert with: {cause}")),
    };
    let (result, converted_objects) = match converted {
        Ok(objects) => (json!({"status": "Success"}), objects),
        Err(cause) => {
            (json!({"status": "Failure", "message": format!("Reconciler {reconciler}: {cause}")}), Vec::new())
        }
    };
    let response = Answer { uid, result, converted_objects };
    Json(Reviewed { api_version: "apiextensions.k8s.io/v1", kind: "ConversionReview", response }).into_response()
}

/// The revision that the CRD names. If that cannot be had, another keeps the objects readable, and loses nothing of them.
async fn converter(plugins: &WebhookPlugins, reconciler: &str, revision: &str) -> Result<Arc<Converter>, String> {
    let loaded = async || {
        let revisions = plugins.get(reconciler).await?;
        Ok::<Vec<_>, String>(
            [revisions.newest, revisions.stable].iter().filter_map(|held| held.converter.clone()).collect(),
        )
    };
    let exact = async {
        loop {
            let changed = plugins.changed();
            if let Some(found) = loaded().await?.into_iter().find(|converter| converter.revision == revision) {
                return Ok(found);
            }
            changed.await;
        }
    };
    match timeout(CATCH_UP, exact).await {
        Ok(found) => found,
        Err(_) => loaded().await?.into_iter().next().ok_or_else(|| "its plugin does not convert".into()),
    }
}

async fn convert(
    converter: Arc<Converter>,
    objects: Vec<Box<RawValue>>,
    version: &str,
) -> Result<Vec<Box<RawValue>>, String> {
    let converter = &converter;
    let convert_one = |text: Box<RawValue>| async move {
        let object = json::parse(text.get()).map_err(|error| format!("an object cannot be converted: {error}"))?;
        to_raw_value(&converter.convert(object, version).await?).map_err(|error| error.to_string())
    };
    stream::iter(objects).map(convert_one).buffered(OBJECTS_AT_ONCE).try_collect().await
}

//! What the page asks for. A live answer is one line of JSON for each change.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::extract::{Query, State};
use axum::response::{IntoResponse, Response};
use http::{StatusCode, header};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::sync::mpsc;
use wasmop_cluster::{Address, ApiError};
use wasmop_model::ObjectId;
use wasmop_model::names::is_label;
use wasmop_model::reconciler::Span;

use crate::overview::Overview;
use crate::reader::Reason;
use crate::{Reader, Survey, Viewer, action};

/// How long watches outlast their page, so that going back or reloading lists nothing again.
const LINGER: Duration = Duration::from_secs(30);
/// A space this often tells the page that this process lives, whatever a reading waits for.
const HEARTBEAT: Duration = Duration::from_secs(2);
const MAX_NAMESPACES: usize = 20;
const ACTION_TIMEOUT: Span = Span(Duration::from_mins(1));
/// The first answer hardly waits for the Pods. Their list brings the next.
const FIRST_SURVEY: Duration = Duration::from_millis(300);
const LATER_SURVEY: Duration = Duration::from_secs(2);
const LOG_LINES: u32 = 1000;

type Refusal = (StatusCode, String);

/// `group/Kind/namespace/name`.
#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Id(ObjectId);

impl TryFrom<String> for Id {
    type Error = &'static str;

    fn try_from(path: String) -> Result<Self, Self::Error> {
        ObjectId::from_path(&path).map(Self).ok_or("name an object as GROUP/KIND/NAMESPACE/NAME")
    }
}

#[derive(Deserialize)]
pub struct OverviewQuery {
    /// With commas between them.
    #[serde(default)]
    namespaces: String,
}

#[derive(Deserialize)]
pub struct TreeQuery {
    parent: Id,
}

/// An object in a parent's tree.
#[derive(Deserialize)]
pub struct ObjectQuery {
    parent: Id,
    object: Id,
    #[serde(default)]
    server: String,
}

#[derive(Deserialize)]
pub struct LogQuery {
    container: String,
    #[serde(default)]
    previous: bool,
    lines: Option<u32>,
    /// The time of the last line that the page has.
    since: Option<String>,
}

#[derive(Deserialize)]
pub struct ActionRequest {
    parent: Id,
    name: String,
    arguments: Map<String, Value>,
    seen: Option<String>,
}

enum Subject {
    /// As the page has it.
    Overview(Overview, Survey),
    Tree(TreeQuery),
    Object(ObjectQuery),
}

impl Subject {
    async fn read(&mut self, reader: &mut Reader) -> Value {
        match self {
            Self::Overview(last, survey) => {
                let mut now = reader.overview(last).await;
                if last.reconcilers.is_empty() {
                    reader.survey(&mut now, survey, FIRST_SURVEY).await;
                } else if let Some(gap) = reader.survey(&mut now, survey, LATER_SURVEY).await {
                    now.gaps.push(gap);
                }
                let news = now.since(last);
                *last = now;
                news
            }
            Self::Tree(query) => json!(reader.tree(&query.parent.0).await),
            Self::Object(place) => json!(reader.detail(&place.parent.0, &place.server, &place.object.0).await),
        }
    }

    fn follow(mut self, mut reader: Reader) -> Response {
        let (sender, mut receiver) = mpsc::channel(1);
        tokio::spawn(async move {
            let follow = async {
                let mut last = String::new();
                loop {
                    let line = format!("{}\n", self.read(&mut reader).await);
                    if line != last {
                        last.clone_from(&line);
                        sender.send(Ok::<_, Infallible>(line)).await.ok();
                    }
                    reader.renew().await;
                }
            };
            let heartbeat = async {
                while sender.send(Ok(" ".into())).await.is_ok() {
                    tokio::time::sleep(HEARTBEAT).await;
                }
            };
            tokio::select! { () = follow => {}, () = heartbeat => {}, () = sender.closed() => {} }
            tokio::time::sleep(LINGER).await;
        });
        let lines = futures::stream::poll_fn(move |context| receiver.poll_recv(context));
        ([(header::CONTENT_TYPE, "application/x-ndjson")], Body::from_stream(lines)).into_response()
    }
}

pub async fn about(State(viewer): State<Arc<Viewer>>) -> Json<Value> {
    Json(json!({"cluster": viewer.url, "namespace": viewer.only_namespace}))
}

pub async fn overview(State(viewer): State<Arc<Viewer>>, Query(query): Query<OverviewQuery>) -> Response {
    let mut reader = Reader::new(viewer);
    let named = query.namespaces.split(',').filter(|name| is_label(name));
    reader.chosen_namespaces = named.take(MAX_NAMESPACES).map(Into::into).collect();
    Subject::Overview(Overview::default(), Survey::default()).follow(reader)
}

pub async fn tree(State(viewer): State<Arc<Viewer>>, Query(query): Query<TreeQuery>) -> Response {
    Subject::Tree(query).follow(Reader::new(viewer))
}

pub async fn object(State(viewer): State<Arc<Viewer>>, Query(place): Query<ObjectQuery>) -> Response {
    Subject::Object(place).follow(Reader::new(viewer))
}

/// Why something was not found. Never 401, which to the page means its own session.
fn absent(reader: &Reader, id: &ObjectId) -> Refusal {
    match reader.gaps.last() {
        Some(gap) if gap.reason == Reason::Forbidden => (StatusCode::FORBIDDEN, gap.to_string()),
        Some(gap) => (StatusCode::BAD_GATEWAY, gap.to_string()),
        None => (StatusCode::NOT_FOUND, format!("{id} does not exist")),
    }
}

pub async fn logs(
    State(viewer): State<Arc<Viewer>>,
    Query(place): Query<ObjectQuery>,
    Query(log): Query<LogQuery>,
) -> Result<Response, Refusal> {
    let (mut reader, id) = (Reader::new(viewer), &place.object.0);
    if !id.group.is_empty() || id.kind != "Pod" {
        return Err((StatusCode::BAD_REQUEST, "only a Pod has logs".into()));
    }
    let connection = reader.cluster_of(&place.parent.0, &place.server).await.ok_or_else(|| absent(&reader, id))?;
    let pods = reader.resource_of(&connection, id).await.ok_or_else(|| absent(&reader, id))?;
    let mode = if log.previous { "previous" } else { "follow" };
    let lines = log.lines.unwrap_or(LOG_LINES).to_string();
    let mut query = vec![
        ("container", log.container.as_str()),
        ("tailLines", lines.as_str()),
        ("timestamps", "true"),
        (mode, "true"),
    ];
    query.extend(log.since.as_deref().map(|since| ("sinceTime", since)));
    let text = connection.cluster.pod_log(Address::new(&pods, &id.namespace, &id.name), &query).await;
    let text = text.map_err(|error: ApiError| {
        (if error.code() == 403 { StatusCode::FORBIDDEN } else { StatusCode::BAD_GATEWAY }, error.to_string())
    })?;
    Ok(([(header::CONTENT_TYPE, "text/plain; charset=utf-8")], Body::from_stream(text)).into_response())
}

pub async fn act(State(viewer): State<Arc<Viewer>>, Json(request): Json<ActionRequest>) -> Result<Response, Refusal> {
    let ActionRequest { parent: Id(id), name, arguments, seen } = request;
    let mut reader = Reader::new(viewer.clone());
    let resource = reader.resource_of(&viewer.home, &id).await.ok_or_else(|| absent(&reader, &id))?;
    // In a task, so that an unanswered request is withdrawn even if the page has gone.
    let asking = tokio::spawn(async move {
        let parent = Address::new(&resource, &id.namespace, &id.name);
        action::ask(&viewer.home, parent, action::Request { name, arguments, seen, waits: false }, ACTION_TIMEOUT).await
    });
    let answer = asking.await.map_err(|error| (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?;
    let accepted = answer.map_err(|error| (StatusCode::CONFLICT, format!("{error:#}")))?;
    Ok((StatusCode::NO_CONTENT, [("wasmop-request", accepted.id)]).into_response())
}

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
use wasmop_model::reconciler::Span;

use crate::look::Reason;
use crate::overview::Overview;
use crate::{Look, Viewer, action};

/// How long watches outlast their page, so that going back or reloading lists nothing again.
const LINGER: Duration = Duration::from_secs(30);
const ACTION_TIMEOUT: Span = Span(Duration::from_mins(1));
const LOG_LINES: &str = "1000";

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
pub struct Root {
    parent: Id,
}

/// An object in a parent's tree.
#[derive(Deserialize)]
pub struct Place {
    parent: Id,
    object: Id,
    #[serde(default)]
    server: String,
}

#[derive(Deserialize)]
pub struct Log {
    container: String,
    #[serde(default)]
    previous: bool,
}

#[derive(Deserialize)]
pub struct Wish {
    parent: Id,
    name: String,
    arguments: Map<String, Value>,
}

enum Subject {
    /// As the page has it.
    Overview(Overview),
    Tree(Root),
    Object(Place),
}

impl Subject {
    async fn read(&mut self, look: &mut Look) -> Value {
        match self {
            Self::Overview(last) => {
                let now = look.overview(last).await;
                let news = now.since(last);
                *last = now;
                news
            }
            Self::Tree(root) => json!(look.tree(&root.parent.0).await),
            Self::Object(place) => json!(look.detail(&place.parent.0, &place.server, &place.object.0).await),
        }
    }

    fn follow(mut self, viewer: Arc<Viewer>) -> Response {
        let (sender, mut receiver) = mpsc::channel(1);
        tokio::spawn(async move {
            let mut look = Look::new(viewer);
            let follow = async {
                let mut last = String::new();
                loop {
                    let line = format!("{}\n", self.read(&mut look).await);
                    if line != last {
                        last.clone_from(&line);
                        sender.send(Ok::<_, Infallible>(line)).await.ok();
                    }
                    look.renew().await;
                }
            };
            tokio::select! { () = follow => {}, () = sender.closed() => {} }
            tokio::time::sleep(LINGER).await;
        });
        let lines = futures::stream::poll_fn(move |context| receiver.poll_recv(context));
        ([(header::CONTENT_TYPE, "application/x-ndjson")], Body::from_stream(lines)).into_response()
    }
}

pub async fn about(State(viewer): State<Arc<Viewer>>) -> Json<Value> {
    Json(json!({"cluster": viewer.url, "namespace": viewer.only_namespace}))
}

pub async fn overview(State(viewer): State<Arc<Viewer>>) -> Response {
    Subject::Overview(Overview::default()).follow(viewer)
}

pub async fn tree(State(viewer): State<Arc<Viewer>>, Query(root): Query<Root>) -> Response {
    Subject::Tree(root).follow(viewer)
}

pub async fn object(State(viewer): State<Arc<Viewer>>, Query(place): Query<Place>) -> Response {
    Subject::Object(place).follow(viewer)
}

/// Why something was not found. Never 401, which to the page means its own session.
fn absent(look: &Look, id: &ObjectId) -> Refusal {
    match look.gaps.last() {
        Some(gap) if gap.reason == Reason::Forbidden => (StatusCode::FORBIDDEN, gap.to_string()),
        Some(gap) => (StatusCode::BAD_GATEWAY, gap.to_string()),
        None => (StatusCode::NOT_FOUND, format!("{id} does not exist")),
    }
}

pub async fn logs(
    State(viewer): State<Arc<Viewer>>,
    Query(place): Query<Place>,
    Query(log): Query<Log>,
) -> Result<Response, Refusal> {
    let (mut look, id) = (Look::new(viewer), &place.object.0);
    if !id.group.is_empty() || id.kind != "Pod" {
        return Err((StatusCode::BAD_REQUEST, "only a Pod has logs".into()));
    }
    let connection = look.cluster_of(&place.parent.0, &place.server).await.ok_or_else(|| absent(&look, id))?;
    let pods = look.resource_of(&connection, id).await.ok_or_else(|| absent(&look, id))?;
    let mode = if log.previous { "previous" } else { "follow" };
    let query = [("container", log.container.as_str()), ("tailLines", LOG_LINES), (mode, "true")];
    let text = connection.cluster.pod_log(Address::new(&pods, &id.namespace, &id.name), &query).await;
    let text = text.map_err(|error: ApiError| {
        (if error.code() == 403 { StatusCode::FORBIDDEN } else { StatusCode::BAD_GATEWAY }, error.to_string())
    })?;
    Ok(([(header::CONTENT_TYPE, "text/plain; charset=utf-8")], Body::from_stream(text)).into_response())
}

pub async fn act(State(viewer): State<Arc<Viewer>>, Json(wish): Json<Wish>) -> Result<StatusCode, Refusal> {
    let Wish { parent: Id(id), name, arguments } = wish;
    let mut look = Look::new(viewer.clone());
    let resource = look.resource_of(&viewer.home, &id).await.ok_or_else(|| absent(&look, &id))?;
    // In a task, so that an unanswered request is withdrawn even if the page has gone.
    let asking = tokio::spawn(async move {
        let parent = Address::new(&resource, &id.namespace, &id.name);
        action::ask(&viewer.home, parent, name, arguments, ACTION_TIMEOUT).await
    });
    let answer = asking.await.map_err(|error| (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?;
    answer.map(|()| StatusCode::NO_CONTENT).map_err(|error| (StatusCode::CONFLICT, format!("{error:#}")))
}

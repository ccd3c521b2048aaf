//! Asking a parent's plugin for an action, by patching the parent under the caller's own RBAC.

use std::time::Duration;

use anyhow::bail;
use serde_json::{Map, Value, json};
use wasmop_cluster::{Address, Connection};
use wasmop_model::action::{ActionResult, Follow, request_annotation};
use wasmop_model::interface::options::Action;
use wasmop_model::reconciler::Span;
use wasmop_model::{Kind, Resource, Write, json, marks};

use crate::terminal::harmless;

const POLL: Duration = Duration::from_millis(200);
/// How long the API server has to say who the caller is.
const REVIEW_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Request {
    pub name: String,
    pub arguments: Map<String, Value>,
    /// The digest of what a confirmation showed.
    pub seen: Option<String>,
    pub waits: bool,
}

pub struct Accepted {
    pub id: String,
    /// The parent on which the request was written.
    pub before: Value,
    /// The parent with the answer. None if it was being deleted, and has gone.
    pub after: Option<Value>,
    pub follow: Option<Follow>,
}

/// Empty if the API server does not say.
async fn user(connection: &Connection) -> String {
    let kind = Kind::new("authentication.k8s.io/v1", "SelfSubjectReview");
    let review = Write::Create(json!({"apiVersion": kind.api_version, "kind": kind.kind}));
    let reviews = Resource::guess(&kind);
    match tokio::time::timeout(REVIEW_TIMEOUT, connection.write(Address::new(&reviews, "", ""), "", &review)).await {
        Ok(Ok(answer)) => json::text(&answer.value().unwrap_or_default()["status"]["userInfo"]["username"]).into(),
        _ => String::new(),
    }
}

/// Returns once the plugin has accepted it. A request with no answer in time is withdrawn.
pub async fn ask(
    connection: &Connection,
    address: Address<'_>,
    Request { name, arguments, seen, waits }: Request,
    timeout: Span,
) -> anyhow::Result<Accepted> {
    let id = address.resource.kind.object(address.namespace, address.name);
    let action = Action { id: format!("{:016x}", fastrand::u64(..)), name, arguments, user: user(connection).await };
    let request = request_annotation(&action, seen.as_deref(), waits);
    let deadline = tokio::time::Instant::now() + timeout.0;
    let (mut sent, mut before) = (false, Value::Null);
    loop {
        let parent = match connection.get(address).await {
            Ok(Some(parent)) => parent,
            Ok(None) if sent && before["metadata"]["deletionTimestamp"].is_string() => {
                return Ok(Accepted { id: action.id, before, after: None, follow: None });
            }
            Ok(None) => bail!("{id} does not exist"),
            // The request stands, so its answer is worth waiting for.
            Err(_) if sent && tokio::time::Instant::now() < deadline => {
                tokio::time::sleep(POLL).await;
                continue;
            }
            Err(error) => return Err(error.into()),
        };
        let annotations = &parent["metadata"]["annotations"];
        let result = serde_json::from_str::<ActionResult>(json::text(&annotations[marks::ACTION_RESULT])).ok();
        let late = tokio::time::Instant::now() > deadline;
        let wanted = match (result.filter(|result| result.id == action.id), annotations[marks::ACTION].as_str()) {
            (Some(ActionResult { refused: Some(why), .. }), _) => {
                bail!("{id} refuses {}: {}", action.name, harmless(&why))
            }
            (Some(ActionResult { follow, .. }), _) => {
                return Ok(Accepted { id: action.id, before, after: Some(parent.clone()), follow });
            }
            (None, None) if !sent => Some(json!(request)),
            (None, Some(pending)) if pending == request => late.then_some(json!(null)),
            (None, _) if sent => bail!("the request was taken off {id} before its answer could be read"),
            (None, _) if late => {
                bail!("another action is pending on {id}; wait, or remove the annotation {}", marks::ACTION)
            }
            (None, _) => None,
        };
        if let Some(wanted) = wanted {
            let patch = json!({"metadata": {"resourceVersion": parent["metadata"]["resourceVersion"], "annotations": {marks::ACTION: wanted}}});
            match connection.write(address, "wasmop-action", &Write::Merge(patch)).await {
                Err(error) if error.code() == 409 => continue,
                Ok(_) if sent => bail!(
                    "{id} did not answer in {timeout}, so the request is withdrawn; see that it is not paused, and that its Reconciler is ready and active"
                ),
                Ok(_) => (sent, before) = (true, parent),
                Err(error) => return Err(error.into()),
            }
        }
        tokio::time::sleep(POLL).await;
    }
}

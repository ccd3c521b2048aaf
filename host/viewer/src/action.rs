//! Asking a parent's plugin for an action, by patching the parent under the caller's own RBAC.

use std::time::Duration;

use anyhow::{Context, bail};
use serde_json::{Map, Value, json};
use wasmop_cluster::{Address, Connection};
use wasmop_model::action::{ActionResult, request_annotation};
use wasmop_model::interface::options::Action;
use wasmop_model::reconciler::Span;
use wasmop_model::{Write, json, marks};

use crate::terminal::harmless;

const POLL: Duration = Duration::from_millis(200);

/// Returns once the plugin has accepted it. A request with no answer in time is withdrawn.
pub async fn ask(
    connection: &Connection,
    address: Address<'_>,
    name: String,
    arguments: Map<String, Value>,
    timeout: Span,
) -> anyhow::Result<()> {
    let id = address.resource.kind.object(address.namespace, address.name);
    let action = Action { id: format!("{:016x}", fastrand::u64(..)), name, arguments };
    let request = request_annotation(&action);
    let deadline = tokio::time::Instant::now() + timeout.0;
    let mut sent = false;
    loop {
        let parent = connection.get(address).await?.with_context(|| format!("{id} does not exist"))?;
        let annotations = &parent["metadata"]["annotations"];
        let result = serde_json::from_str::<ActionResult>(json::text(&annotations[marks::ACTION_RESULT])).ok();
        let late = tokio::time::Instant::now() > deadline;
        let wanted = match (result.filter(|result| result.id == action.id), annotations[marks::ACTION].as_str()) {
            (Some(ActionResult { refused: Some(why), .. }), _) => {
                bail!("{id} refuses {}: {}", action.name, harmless(&why))
            }
            (Some(_), _) => return Ok(()),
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
                answer => sent = answer.map(|_| true)?,
            }
        }
        tokio::time::sleep(POLL).await;
    }
}

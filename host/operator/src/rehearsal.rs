//! A Reconciler set up as the operator would serve it, with nothing installed or claimed.

use std::sync::Arc;

use crate::Host;
use crate::activation::Activation;
use crate::activation::Active;
use crate::activation::check_kind;
use crate::claims::Claims;
use crate::source::from_files;
use wasmop_model::reconciler::Reconciler;
use wasmop_model::reconciler::Spec;
use wasmop_engine::reconcile::Described;

/// `all` is every Reconciler that the operator would serve. The error says why it would refuse this one.
pub async fn rehearse(
    host: &Host,
    all: Vec<Reconciler>,
    name: &str,
    spec: &Arc<Spec>,
    plugin: Arc<Described>,
) -> Result<Active, String> {
    check_kind(&plugin, spec).map_err(|problem| problem.cause)?;
    let claims = Arc::new(Claims::default());
    claims.register(&from_files(all, &mut Vec::new()));
    let activation = Activation { host, claims: &claims, name, previous: None };
    let active = activation.assemble(spec, Some(plugin), Vec::new()).await;
    active.and_then(Active::checked).map_err(|problem| problem.cause)
}

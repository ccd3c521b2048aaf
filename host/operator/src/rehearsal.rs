//! A Reconciler set up as the operator would serve it, with nothing installed or claimed.

use std::sync::Arc;

use wasmop_engine::Described;
use wasmop_model::reconciler::{Reconciler, Spec};

use crate::Host;
use crate::activation::{Activation, Active, check_kind};
use crate::claims::Claims;
use crate::source::from_files;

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

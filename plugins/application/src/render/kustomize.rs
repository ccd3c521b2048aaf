//! A kustomization, built by the `kustomize` tool.

use super::tool::Run;
use super::{Checkout, Rendered};
use crate::trouble::Trouble;

pub fn render(checkout: &Checkout, rendered: &mut Rendered) -> Result<(), Trouble> {
    let mut options = checkout.source.kustomize.clone();
    // These reach only `helmCharts`, which the tool refuses by name.
    options.retain(|name, _| name != "kubeVersion" && name != "apiVersions");
    rendered.extend(Run::new("kustomize", checkout, &options)?.output(checkout)?);
    Ok(())
}

//! An operator made of a Helm chart: each parent is a release, and its spec is the values. See docs/helm.md.
//!
//! [`describe`] reads the packed project. [`reconcile`] renders the chart and takes the release through its phases,
//! which a [`record::Record`] in the status keeps between calls.

mod archive;
mod chart;
mod describe;
mod hooks;
mod key;
mod kinds;
mod objects;
mod predecessor;
mod project;
mod reconcile;
mod record;
mod release;
mod render;
mod status;
#[cfg(test)]
mod tests;
mod uninstall;

use wasmop_sdk::{DeclaredAction, Plugin, StatusWriter};

wasmop_sdk::plugin!(
    Plugin::for_existing("", "", reconcile::reconcile)
        .status_writer(StatusWriter::Host)
        .finalize(uninstall::uninstall)
        .action(DeclaredAction::new("retry", "Runs a failed hook again"))
        .amend(describe::describe)
);

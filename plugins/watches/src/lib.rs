//! Reads an operator-sdk project: its `watches.yaml`, its CRDs and its RBAC rules.
//!
//! A plugin starts from `Plugin::for_existing("", "", reconcile)`. In `describe` it calls [`load`], finds its
//! watch with [`described`], and hands the [`crd`] and the [`Grants`] to [`describe`]. In `reconcile` it
//! calls [`load`] and [`serving`]. An error is a sentence for the user that names the file.

mod conditions;
mod crds;
mod description;
mod environment;
mod files;
mod grants;
mod kinds;
mod schema;
#[cfg(test)]
mod tests;
mod watch;
pub mod yaml;

pub use conditions::Conditions;
pub use crds::crd;
pub use description::{describe, described};
pub use environment::{Environment, environment, expand};
pub use files::{Files, locate};
pub use grants::{Grants, Namespaces};
pub use watch::{Watch, load, parse_duration, serving};

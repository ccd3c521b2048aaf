//! Calling a plugin with no cluster, for `render` and for the golden cases of `test`.

mod admission;
mod built_in;
mod case;
mod outcome;
mod rewrite;
mod scene;
mod subject;
pub mod suite;

pub use case::Case;
pub use outcome::Severity;
pub use subject::Subject;

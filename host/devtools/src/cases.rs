//! `render` and `test`: the operator's own passes, on a cluster in memory that a case fills.

mod admission;
mod case;
mod changes;
mod clusters;
mod first_call;
mod only;
mod outcome;
mod rewrite;
pub mod samples;
mod scene;
mod simulation;
mod state;
mod steps;
mod subject;
pub mod suite;
mod versions;
mod waiting;
mod whole_answer;

pub use case::Case;
pub use first_call::first_call;
pub use outcome::Severity;
pub use subject::Subject;

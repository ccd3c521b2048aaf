//! Logic, and answers that no real registry gives on request. tests/e2e has the real ones.

mod cache;
mod credentials;
mod fake;
mod protocol;

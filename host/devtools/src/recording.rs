//! One call of a plugin in a file: its request, every effect and its result.

mod capture;
mod digests;
mod file;
mod replay;

pub use capture::capture;
pub use file::Recording;
pub use replay::check;

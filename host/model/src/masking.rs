//! Keeping the values of Secrets out of what wasmop writes and shows. [`Secrets`] learns them, and masks logs,
//! Events and statuses. A [`Redactor`] is its stricter view, for whole objects in recordings and diffs.

mod addresses;
mod parts;
mod redactor;
mod search;
mod secrets;
mod shown;

pub use redactor::{Redactor, Way};
pub use secrets::Secrets;
pub use shown::hide_values;

pub const MASK: &str = "[secret]";
/// Shorter values, such as `true` or a port, occur in innocent text too often.
pub const SHORTEST: usize = 6;
/// For one word of a longer value, and for fields of a status, which programs read.
const SHORTEST_ELSEWHERE: usize = 12;

//! Trying a plugin's conversion on one object, for `wasmop test`.

use serde_json::Value;
use wasmop_model::Kind;
use wasmop_model::conversion::content;

use super::{Converter, Hop, shown_metadata};

/// The content of an object at each stop, by the plugin's function alone.
pub struct RoundTrip {
    pub start: Value,
    pub there: Value,
    /// The host keeps what this lacks of `start`.
    pub back: Value,
    /// It is `there`, unless the two directions disagree.
    pub there_again: Value,
}

impl Converter {
    pub async fn round_trip(&self, object: &Value, through: &str) -> Result<RoundTrip, String> {
        let (kind, metadata, start) = (Kind::of(object), shown_metadata(object), content(object));
        let hop = Hop { converter: self, metadata: &metadata, from: kind.version(), to: through };
        let there = hop.forth(&start).await?;
        let back = hop.back(&there).await?;
        Ok(RoundTrip { there_again: hop.forth(&back).await?, start, there, back })
    }
}

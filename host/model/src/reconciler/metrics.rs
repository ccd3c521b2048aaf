//! What `/metrics` may show of a Reconciler.

use schemars::JsonSchema;
use serde::Deserialize;

const MOST_PARENTS: u32 = 10_000;

/// What /metrics shows beyond the totals.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MetricsSpec {
    /// How many parents get a series with their name, in each shard, unhealthy ones first. 0, and at most 10000.
    #[serde(default)]
    pub parents: u32,
}

impl MetricsSpec {
    pub(super) fn check(self) -> Result<(), String> {
        if self.parents > MOST_PARENTS {
            return Err(format!("parents: {} is over the limit of {MOST_PARENTS}; lower it", self.parents));
        }
        Ok(())
    }
}

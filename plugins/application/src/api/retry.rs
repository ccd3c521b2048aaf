//! How often, and how soon, a failed operation is tried again.

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};

use super::is_default;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Retry {
    /// Negative for no limit.
    #[serde(skip_serializing_if = "is_default")]
    pub limit: i64,
    #[serde(skip_serializing_if = "is_default")]
    pub backoff: Backoff,
    #[serde(skip_serializing_if = "is_default")]
    pub refresh: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Backoff {
    #[serde(skip_serializing_if = "is_default")]
    duration: String,
    #[serde(skip_serializing_if = "is_default")]
    factor: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    max_duration: String,
}

impl Retry {
    pub fn allows(&self, retries_so_far: u32) -> bool {
        self.limit < 0 || i64::from(retries_so_far) < self.limit
    }

    /// How long to wait after this many earlier retries.
    pub fn delay(&self, retries_so_far: u32) -> SignedDuration {
        let Backoff { duration, factor, max_duration } = &self.backoff;
        let first = parse_duration(duration).unwrap_or(SignedDuration::from_secs(5));
        let longest = parse_duration(max_duration).unwrap_or(SignedDuration::from_mins(3));
        let growth = factor.unwrap_or(2).saturating_pow(retries_so_far);
        first.saturating_mul(growth.try_into().unwrap_or(i32::MAX)).min(longest)
    }

    pub fn check(&self, field: &str) -> Result<(), String> {
        let durations = [("duration", &self.backoff.duration), ("maxDuration", &self.backoff.max_duration)];
        match durations.iter().find(|(_, text)| !text.is_empty() && parse_duration(text).is_none()) {
            Some((name, text)) => Err(format!("{field}.backoff.{name}: {text:?} is not a duration such as 5s or 2m")),
            None => Ok(()),
        }
    }
}

fn parse_duration(text: &str) -> Option<SignedDuration> {
    let duration = text.parse().map(SignedDuration::from_secs).ok().or_else(|| text.parse().ok());
    duration.filter(|duration| !duration.is_negative())
}

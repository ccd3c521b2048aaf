//! Rate limits, as GitHub, GitLab and HTTP's `Retry-After` state them.

use jiff::fmt::rfc2822::DateTimeParser;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use wasmop_sdk::HttpResponse;

use super::paging::header;

/// GitHub asks for at least this when it names no time.
const UNSTATED_WAIT: i64 = 60;
const LONGEST_BACKOFF: i64 = 60 * 60;
const LONGEST_WAIT: i64 = 24 * 60 * 60;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Limit {
    pub until: Timestamp,
    /// How often it has been met since the last whole answer.
    strikes: u32,
}

impl Limit {
    /// The limit that a response reports. Even a good one may say that it was the last.
    pub fn of(response: &HttpResponse, earlier: Option<Self>, now: Timestamp) -> Option<Self> {
        let is_refused = response.status >= 400;
        let retry_after = header(response, "retry-after").filter(|_| is_refused).and_then(|text| seconds(text, now));
        let stated = retry_after.max(reset(response, "x-ratelimit", now)).max(reset(response, "ratelimit", now));
        let mentions_it = || String::from_utf8_lossy(&response.body).to_lowercase().contains("rate limit");
        let least = match stated {
            Some(_) => 1,
            None if response.status == 429 || (response.status == 403 && mentions_it()) => UNSTATED_WAIT,
            None => return None,
        };
        let strikes = earlier.map_or(0, |earlier| earlier.strikes);
        let backoff = (least << strikes.min(12)).min(LONGEST_BACKOFF);
        let wait = SignedDuration::from_secs(stated.unwrap_or(0).clamp(backoff, LONGEST_WAIT));
        Some(Self { until: now.checked_add(wait).ok()?, strikes: strikes.saturating_add(1) })
    }

    pub fn holds(&self, now: Timestamp) -> bool {
        self.until > now
    }
}

/// The seconds until a quota that is used up is renewed.
fn reset(response: &HttpResponse, prefix: &str, now: Timestamp) -> Option<i64> {
    header(response, &format!("{prefix}-remaining")).filter(|remaining| *remaining == "0")?;
    Some(header(response, &format!("{prefix}-reset"))?.parse::<i64>().ok()?.saturating_sub(now.as_second()))
}

/// `Retry-After` is a count of seconds or a date.
fn seconds(text: &str, now: Timestamp) -> Option<i64> {
    let until_date = || Some(DateTimeParser::new().parse_timestamp(text).ok()?.as_second() - now.as_second());
    text.parse().ok().or_else(until_date)
}

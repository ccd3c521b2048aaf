//! The limit on runs at once, across Stacks whose calls run side by side.
//!
//! A Stack that sees room claims a slot with a label. Once a list of the labelled Stacks shows that
//! very version of it, the list also shows every earlier claim, and it starts if those and the runs
//! still leave room. The host stores the start only if the Stack is unchanged, so no two can each
//! take the other for later.

use jiff::Timestamp;
use serde_json::Value;

use crate::stack::{Stack, after, text, true_condition};
use crate::trouble::Trouble;

/// Its value is the Unix time at which it lapses, so that a paused Stack keeps no slot for good.
pub const LABEL: &str = "stack.wasmop.dev/slot";
/// The reason of `Reconciling` during a run.
pub const RUNNING: &str = "StackProcessing";
const CLAIM_SECONDS: u32 = 120;

pub enum Admission {
    Granted,
    ClaimedUntil(Timestamp),
    Full,
}

pub fn ask(stack: &Stack) -> Result<Admission, Trouble> {
    let limit = stack.config.max_concurrent_runs as usize;
    // No stored object has the version 1. That Stack is only being rendered, and has no rivals.
    let stored_version = version(stack.object).filter(|version| *version > 1);
    let Some(own_version) = stored_version.filter(|_| limit > 0) else { return Ok(Admission::Granted) };
    let lapse = |holder: &Value| {
        let seconds = text(&holder["metadata"]["labels"][LABEL]).parse().ok()?;
        Timestamp::from_second(seconds).ok().filter(|time| *time > stack.now)
    };
    let is_own = |holder: &Value| {
        holder["metadata"]["name"] == stack.name() && text(&holder["metadata"]["namespace"]) == stack.namespace()
    };
    let holders = stack.labelled("*", LABEL)?;
    let (own, others): (Vec<_>, Vec<_>) =
        holders.iter().filter(|each| lapse(each).is_some()).partition(|each| is_own(each));
    let is_ahead = |other: &Value| {
        version(other) < Some(own_version)
            || true_condition(other, "Reconciling").is_some_and(|it| it["reason"] == RUNNING)
    };
    let is_listed = own.iter().any(|own| version(own) == Some(own_version));
    let latest = after(stack.now, CLAIM_SECONDS);
    Ok(match lapse(stack.object) {
        None if others.len() >= limit => Admission::Full,
        None => Admission::ClaimedUntil(latest),
        Some(until) if !is_listed => Admission::ClaimedUntil(until.min(latest)),
        Some(_) if others.iter().filter(|other| is_ahead(other)).count() >= limit => Admission::Full,
        Some(_) => Admission::Granted,
    })
}

fn version(stack: &Value) -> Option<u64> {
    text(&stack["metadata"]["resourceVersion"]).parse().ok()
}

//! A project's sync windows: whether they hold a sync, and until when.

mod schedule;
mod window;

use jiff::{SignedDuration, Timestamp};

use crate::api::{ConditionType, Operation};
use crate::app::App;
use crate::reply::Reply;
use crate::resource::Resource;
use schedule::Period;
use window::Window;

/// Windows may follow each other for ever, so the search for an opening has to end.
const MOST_STEPS: usize = 5000;
const HORIZON: SignedDuration = SignedDuration::from_hours(366 * 24);
const MOST_NAMED: usize = 3;

/// Why a sync may not run now.
pub struct Hold {
    pub message: String,
    /// None if a window is wrong, which only a change of the project mends.
    look_again: Option<Timestamp>,
}

/// What a window may make an exception for.
#[derive(Clone, Copy)]
struct Claim {
    is_manual: bool,
    began_in_time: bool,
}

/// `started` is for an operation that has begun. Dry runs and previews change nothing, and are never held: a preview
/// that was held would pass for one with nothing to do.
pub fn hold(app: &App, operation: &Operation, started: Option<Timestamp>, now: Timestamp) -> Option<Hold> {
    if app.context.previewing() || operation.sync.as_ref().is_some_and(|sync| sync.dry_run) {
        return None;
    }
    let windows = match windows_of(app) {
        Ok(windows) => windows,
        Err(message) => return Some(Hold { message, look_again: None }),
    };
    let mut claim = Claim { is_manual: !operation.initiated_by.automated, began_in_time: false };
    claim.began_in_time = started.is_some_and(|time| holders(&windows, &periods(&windows, time), claim).is_empty());
    let holding = holders(&windows, &periods(&windows, now), claim);
    let first = holding.first()?;

    let opening = opening(&windows, claim, now);
    let until = opening.map_or("with no end in sight".into(), |time| format!("until {time}"));
    let cause = if first.denies { "by" } else { "outside" };
    let names: Vec<_> = holding.iter().take(MOST_NAMED).map(|window| &*window.name).collect();
    let more = if holding.len() > MOST_NAMED { " and others" } else { "" };
    let remedy = match holding.iter().all(|window| window.manual_sync) {
        true if started.is_some() => "a manual sync is allowed once this one is terminated",
        true => "a manual sync is allowed",
        false => "a manual sync needs manualSync: true there",
    };
    let message = format!("blocked by sync window {until}: held {cause} {}{more}; {remedy}", names.join(" and "));
    Some(Hold { message, look_again: Some(opening.unwrap_or_else(|searched_to| searched_to)) })
}

/// The operation that an action asks for, unless it would only wait.
pub fn unless_held(app: &App, operation: Option<Operation>, reply: &mut Reply) -> Option<Operation> {
    if let Some(hold) = hold(app, operation.as_ref()?, None, reply.now) {
        reply.refuse_action(hold.message);
        return None;
    }
    operation
}

/// A wrong window is reported before it holds anything.
pub fn check(app: &App, reply: &mut Reply) {
    if let Err(why) = windows_of(app) {
        reply.condition(ConditionType::InvalidSpecError, &why);
    }
}

impl Hold {
    pub fn report(&self, reply: &mut Reply) {
        if let Some(time) = self.look_again {
            reply.condition(ConditionType::SyncWindowWarning, &self.message);
            reply.call_again_at(time);
        }
    }
}

fn windows_of(app: &App) -> Result<Vec<Window>, String> {
    let mut windows = Vec::new();
    // Without its project, an Application is not admitted.
    for entry in app.project().into_iter().flat_map(|project| project.sync_windows()) {
        let window = Window::of(entry, app.object.text("/metadata/name"), &app.spec.destination);
        windows.extend(window.map_err(|why| format!("{why}; nothing is synced until this window is mended"))?);
    }
    Ok(windows)
}

fn periods(windows: &[Window], time: Timestamp) -> Vec<Period> {
    windows.iter().map(|window| window.schedule.at(time)).collect()
}

/// The active deny windows, or else the allow windows if none is active. An exception needs the consent of all.
fn holders<'a>(windows: &'a [Window], periods: &[Period], claim: Claim) -> Vec<&'a Window> {
    let active = || windows.iter().zip(periods).filter(|(_, period)| period.is_active).map(|(window, _)| window);
    let holding: Vec<_> = match active().next() {
        Some(_) => active().filter(|window| window.denies).collect(),
        None => windows.iter().filter(|window| !window.denies).collect(),
    };
    let is_excepted = claim.is_manual && holding.iter().all(|window| window.manual_sync)
        || claim.began_in_time && holding.iter().all(|window| window.sync_overrun);
    if is_excepted { Vec::new() } else { holding }
}

/// When nothing holds the sync any more, or else how far it was looked for.
fn opening(windows: &[Window], claim: Claim, now: Timestamp) -> Result<Timestamp, Timestamp> {
    let horizon = now.checked_add(HORIZON).unwrap_or(now);
    let (mut periods, mut time) = (periods(windows, now), now);
    for _ in 0..MOST_STEPS {
        time = periods.iter().map(|period| period.until).min().filter(|time| *time < horizon).ok_or(horizon)?;
        for (window, period) in windows.iter().zip(&mut periods).filter(|(_, period)| period.until <= time) {
            *period = window.schedule.at(time);
        }
        if holders(windows, &periods, claim).is_empty() {
            return Ok(time);
        }
    }
    Err(time)
}

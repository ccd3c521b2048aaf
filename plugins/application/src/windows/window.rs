//! One entry of a project's `syncWindows`.

use argo_settings::{Glob, SyncWindow};
use serde::Deserialize;

use super::schedule::Schedule;
use crate::api::{self, Destination};

pub struct Window {
    pub denies: bool,
    pub schedule: Schedule,
    pub manual_sync: bool,
    pub sync_overrun: bool,
    /// Where it is and what it says, for messages.
    pub name: String,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
struct Spec {
    kind: String,
    schedule: String,
    duration: String,
    time_zone: String,
    applications: Vec<Glob>,
    namespaces: Vec<Glob>,
    clusters: Vec<Glob>,
    and_operator: bool,
    manual_sync: bool,
    sync_overrun: bool,
    description: String,
}

impl Window {
    /// None if it is for other Applications. One that is wrong, and does not say whom it is for, is wrong for all.
    pub fn of(entry: &SyncWindow, application: &str, destination: &Destination) -> Result<Option<Self>, String> {
        let place = format!("AppProject {}: spec.syncWindows[{}]", entry.project, entry.index);
        let spec: Spec = api::parse(&place, &entry.fields)?;
        let selects = spec.selects(application, destination);
        if selects == Some(false) {
            return Ok(None);
        }
        let window = spec.window(entry).map_err(|why| format!("{place}.{why}"))?;
        Ok(selects.and(Some(window)))
    }
}

impl Spec {
    /// None if it has no selector.
    fn selects(&self, application: &str, destination: &Destination) -> Option<bool> {
        let any = |globs: &[Glob], texts: &[&str]| {
            (!globs.is_empty()).then(|| globs.iter().any(|glob| texts.iter().any(|text| glob.matches(text))))
        };
        let mut cluster = vec![&*destination.name, &*destination.server];
        cluster.retain(|text| !text.is_empty());
        let matches = [
            any(&self.applications, &[application]),
            any(&self.namespaces, &[&destination.namespace]),
            any(&self.clusters, &cluster),
        ];
        matches.into_iter().flatten().reduce(|one, other| if self.and_operator { one && other } else { one || other })
    }

    fn window(&self, SyncWindow { project, index, .. }: &SyncWindow) -> Result<Window, String> {
        let Self { kind, schedule, duration, time_zone, description, .. } = self;
        if kind != "allow" && kind != "deny" {
            return Err(format!("kind: {kind:?} is neither allow nor deny"));
        }
        let zone = if time_zone.is_empty() { String::new() } else { format!(" in {time_zone}") };
        let note = if description.is_empty() { String::new() } else { format!(", {description:?}") };
        Ok(Window {
            denies: kind == "deny",
            schedule: Schedule::new(schedule, duration, time_zone)?,
            manual_sync: self.manual_sync,
            sync_overrun: self.sync_overrun,
            name: format!(
                "syncWindows[{index}] of the project {project} ({kind} {schedule:?} for {duration}{zone}{note})"
            ),
        })
    }
}

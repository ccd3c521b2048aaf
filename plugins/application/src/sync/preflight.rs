//! What is checked before a sync writes anything.

use wasmop_sdk::ErrorKind;

use super::task::{Task, Work};
use crate::api::{SyncRequest, TaskResult};
use crate::app::App;
use crate::live::Lookup;
use crate::options::SyncOptions;
use crate::resource::{Key, Resource};
use crate::survey::{Survey, Verdict};
use crate::trouble::Trouble;

/// The tasks that are bound to fail.
pub fn check(app: &App, request: &SyncRequest, survey: &Survey, tasks: &[Task]) -> Result<Vec<TaskResult>, Trouble> {
    let mut failures = Vec::new();
    for task in tasks {
        let options = SyncOptions::new(&request.sync_options).of(&task.object.manifest);
        failures.extend(objection(app, options, survey, task)?.map(|why| task.failure(&why)));
    }
    Ok(failures)
}

fn objection(app: &App, options: SyncOptions, survey: &Survey, task: &Task) -> Result<Option<String>, Trouble> {
    if matches!(task.work, Work::Spare(_)) {
        return Ok(None);
    }
    if let Some(why) = app.forbids(&task.key) {
        return Ok(Some(why));
    }
    // A CRD in the same sync may bring the kind, or the fields that the object uses.
    let validate = !options.is("Validate", "false") && !brings_crd(survey, &task.key);
    Ok(match &task.live {
        _ if task.is_removal() => None,
        Lookup::Unserved if options.on("SkipDryRunOnMissingResource") || brings_crd(survey, &task.key) => None,
        Lookup::Unserved => Some(format!(
            "the destination does not serve {} {}; install its CRD, or set SkipDryRunOnMissingResource=true",
            task.object.manifest.text("/apiVersion"),
            task.key.kind
        )),
        Lookup::Absent => match app.context.compare(&task.object) {
            Err(error) if error.kind == ErrorKind::Invalid => Some(error.message).filter(|_| validate),
            Err(error) if error.kind == ErrorKind::Denied => Some(error.message),
            Err(error) if error.kind == ErrorKind::Unavailable => return Err(error.into()),
            _ => None,
        },
        Lookup::Found(live) => match app.tracking.rival(&live.object).filter(|_| options.on("FailOnSharedResource")) {
            Some(rival) => Some(format!("it is part of the Application {rival}, and FailOnSharedResource is set")),
            None if !validate || task.object.options.recreate => None,
            None => {
                survey.differing().find(|item| item.manifest.key == task.key).and_then(|item| match &item.verdict {
                    Verdict::Rejected(why) => Some(why.clone()),
                    _ => None,
                })
            }
        },
    })
}

fn brings_crd(survey: &Survey, key: &Key) -> bool {
    let manifests = survey.differing().map(|item| &item.manifest).chain(&survey.hooks);
    let mut crds = manifests.filter(|manifest| manifest.key.is_crd()).map(|manifest| &manifest.body);
    crds.any(|crd| key.is(crd.text("/spec/group"), crd.text("/spec/names/kind")))
}

//! What is checked before a sync writes anything.

use std::collections::{BTreeMap, BTreeSet};

use wasmop_sdk::ErrorKind;

use super::task::{Task, Work};
use crate::api::{SyncRequest, TaskResult};
use crate::app::App;
use crate::live::Lookup;
use crate::options::SyncOptions;
use crate::resource::{Key, Resource};
use crate::survey::{Survey, Verdict};
use crate::trouble::Trouble;

struct Preflight<'a> {
    app: &'a App<'a>,
    options: SyncOptions<'a>,
    verdicts: BTreeMap<&'a Key, &'a Verdict>,
    /// The groups and kinds whose CRDs this sync writes. They may bring a kind, or fields of it.
    coming: BTreeSet<(&'a str, &'a str)>,
    /// The namespaces that objects go to, but that neither exist nor are made by this sync.
    absent: BTreeSet<&'a str>,
}

/// The tasks that are bound to fail.
pub fn check(app: &App, request: &SyncRequest, survey: &Survey, tasks: &[Task]) -> Result<Vec<TaskResult>, Trouble> {
    let written = tasks.iter().filter(|task| matches!(task.work, Work::Apply { unchanged: false } | Work::Hook));
    let crds = written.filter(|task| task.key.is_crd()).map(|task| &task.object.manifest);
    let preflight = Preflight {
        app,
        options: SyncOptions::new(&request.sync_options),
        verdicts: survey.differing().map(|item| (&item.manifest.key, &item.verdict)).collect(),
        absent: absent_namespaces(app, tasks),
        coming: crds.map(|crd| (crd.text("/spec/group"), crd.text("/spec/names/kind"))).collect(),
    };
    let mut failures = Vec::new();
    for task in tasks.iter().filter(|task| !matches!(task.work, Work::Spare(_))) {
        failures.extend(preflight.objection(task)?.map(|why| task.failure(&why)));
    }
    Ok(failures)
}

/// A dry run cannot tell, and the sync would prune the old objects before it failed to make the new.
fn absent_namespaces<'a>(app: &App, tasks: &'a [Task]) -> BTreeSet<&'a str> {
    let written = || tasks.iter().filter(|task| !task.is_removal());
    let new = written().filter(|task| task.live.found().is_none() && !task.key.namespace.is_empty());
    let mut needed: BTreeSet<_> = new.map(|task| &*task.key.namespace).collect();
    needed.retain(|name| {
        let key = Key { kind: "Namespace".into(), name: (*name).into(), ..Key::default() };
        written().all(|task| task.key != key) && matches!(app.look_up("v1", &key), Ok(Lookup::Absent))
    });
    needed
}

impl Preflight<'_> {
    fn objection(&self, task: &Task) -> Result<Option<String>, Trouble> {
        let (app, key, options) = (self.app, &task.key, self.options.of(&task.object.manifest));
        if let Some(why) = app.forbids(key) {
            return Ok(Some(why));
        }
        let crd_is_coming = self.coming.contains(&(&key.group, &key.kind));
        let validate = !options.is("Validate", "false") && !crd_is_coming;
        Ok(match &task.live {
            _ if task.is_removal() => None,
            _ if self.absent.contains(&*key.namespace) && !options.is("Validate", "false") => {
                Some("its namespace does not exist; create it, or set CreateNamespace=true".into())
            }
            Lookup::Unserved if crd_is_coming || options.on("SkipDryRunOnMissingResource") => None,
            Lookup::Unserved => Some(format!(
                "the destination does not serve {} {}; install its CRD, or set SkipDryRunOnMissingResource=true",
                task.object.manifest.text("/apiVersion"),
                key.kind
            )),
            Lookup::Absent => match app.context.compare(&task.object) {
                Err(error) if error.kind == ErrorKind::Invalid => Some(error.message).filter(|_| validate),
                Err(error) if error.kind == ErrorKind::Denied => Some(error.message),
                Err(error) if error.kind == ErrorKind::Unavailable => return Err(error.into()),
                _ => None,
            },
            Lookup::Found(live) => match (app.tracking.rival(&live.object), self.verdicts.get(key)) {
                (Some(rival), _) if options.on("FailOnSharedResource") => {
                    Some(format!("it is part of the Application {rival}, and FailOnSharedResource is set"))
                }
                (_, Some(Verdict::Rejected(why))) if validate && !task.object.options.recreate => Some(why.clone()),
                _ => None,
            },
        })
    }
}

//! `RollingSync`: every Application is updated at once, but the set starts their syncs, step by step.
//! All that it knows is in the status, which the host stores before it writes an Application.

mod live;
mod progress;
mod strategy;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;
use wasmop_sdk::{Mode, Object};

pub use progress::Progress;
pub use strategy::Strategy;

use crate::existing::Existing;
use crate::render::Application;
use crate::validate::Validated;
use live::Live;
use progress::Stage;
use strategy::Step;

pub struct Rollout {
    pub progress: Vec<Progress>,
    /// The first step that is not done, counted from 1.
    pub step: Option<usize>,
    /// What is odd about the steps, without stopping them.
    pub flaw: Option<String>,
    /// When to look again although nothing changes.
    pub wait: Option<Duration>,
}

/// An Application that is generated and exists.
struct Member<'a> {
    wanted: &'a Application,
    live: Live<'a>,
    progress: Progress,
}

impl Rollout {
    /// Takes the rollout one move further, and adds the syncs that are due to `objects`.
    pub fn advance(
        steps: &[Step],
        generated: &[Validated],
        stored: &[Progress],
        existing: &Existing,
        objects: &mut BTreeMap<&str, Object>,
        now: Timestamp,
    ) -> Self {
        let stored: BTreeMap<_, _> = stored.iter().map(|it| (it.application.as_str(), it)).collect();
        let mut by_step = BTreeMap::<Option<usize>, Vec<Option<Member>>>::new();
        for wanted in generated.iter().map(|generated| &generated.application) {
            let (name, step) = (wanted.metadata.name.as_str(), selecting(steps, wanted).next());
            let member = existing.standing(name).map(|live| {
                let live = Live::new(live, objects.get(name), now);
                let mut progress = stored.get(name).copied().cloned().unwrap_or_default();
                progress.application = name.into();
                progress.step = step.map_or("-1".into(), |index| (index + 1).to_string());
                progress.follow(&live, now);
                Member { wanted, live, progress }
            });
            by_step.entry(step).or_default().push(member);
        }

        let (mut current, mut passed) = (None, Passed::default());
        for (index, step) in steps.iter().enumerate() {
            let members = by_step.entry(Some(index)).or_default();
            if members.iter().any(|member| member.as_ref().is_none_or(|it| it.progress.status != Stage::Healthy)) {
                take_turns(step, members, &passed, objects, now);
                current = Some(index + 1);
                break;
            }
            passed.add(members);
        }

        let is_settling = by_step.values().flatten().flatten().any(|member| member.live.is_settling);
        let wait = is_settling.then(|| live::SETTLING.unsigned_abs() / 2);
        let mut progress: Vec<_> = by_step.into_values().flatten().flatten().map(|member| member.progress).collect();
        progress.sort_by(|left, right| left.application.cmp(&right.application));
        Self { progress, step: current, flaw: flaw(steps, generated), wait }
    }
}

/// A sync is requested by one write and removed by the Application's controller. Until then, leaving it
/// out of the manifest would terminate it.
pub fn keep_operations(is_rolling: bool, existing: &Existing, objects: &mut BTreeMap<&str, Object>) {
    for (name, object) in objects.iter_mut().filter(|(_, object)| object.mode == Mode::Apply) {
        if let Some(live) = existing.standing(name)
            && object.manifest["operation"].is_null()
            && (live::has_our_operation(live) || (is_rolling && !live["operation"].is_null()))
        {
            object.options.keep_live.push("/operation".into());
        }
    }
}

/// The revisions at which the earlier steps are healthy, by the branch or range that they follow.
#[derive(Default)]
struct Passed(BTreeMap<String, BTreeSet<String>>);

impl Passed {
    fn add(&mut self, members: &[Option<Member>]) {
        for (followed, revision) in members.iter().flatten().flat_map(|member| member.live.followed()) {
            self.0.entry(followed).or_default().insert(revision);
        }
    }

    /// Each Application notices a commit by itself, and one of a later step may be the first.
    fn covers(&self, live: &Live) -> bool {
        live.followed()
            .iter()
            .all(|(followed, revision)| self.0.get(followed).into_iter().flatten().all(|it| it == revision))
    }
}

fn take_turns(
    step: &Step,
    members: &mut [Option<Member>],
    passed: &Passed,
    objects: &mut BTreeMap<&str, Object>,
    now: Timestamp,
) {
    let is_updating = |member: &Member| match member.progress.status {
        Stage::Pending | Stage::Progressing => true,
        // One that has heard of a newer commit may be broken by the last, and must not pass its turn on.
        Stage::Waiting => member.live.has_operation() || member.live.is_compared && !passed.covers(&member.live),
        Stage::Healthy => false,
    };
    let most = step.most_at_once(members.len());
    let mut updating = members.iter().flatten().filter(|member| is_updating(member)).count();
    for member in members.iter_mut().flatten().filter(|member| member.live.is_compared && passed.covers(&member.live)) {
        let others = updating - usize::from(is_updating(member));
        let Member { wanted, live, progress } = member;
        if progress.status == Stage::Waiting && others < most {
            progress.enter(Stage::Pending, now);
            updating = others + 1;
        }
        if progress.status == Stage::Pending
            && live.may_be_asked()
            && let Some(object) = objects.get_mut(wanted.metadata.name.as_str()).filter(|it| it.mode == Mode::Apply)
        {
            object.manifest["operation"] = live.operation(wanted.prunes, &progress.ticket(live));
        }
    }
}

/// The indexes of the steps that select it. It belongs to the first.
fn selecting(steps: &[Step], application: &Application) -> impl Iterator<Item = usize> {
    let labels = &application.metadata.labels;
    (0..steps.len()).filter(move |index| steps[*index].selects(|key| labels.get(key).map(String::as_str)))
}

fn flaw(steps: &[Step], generated: &[Validated]) -> Option<String> {
    let mut unused: BTreeSet<_> = (0..steps.len()).collect();
    for generated in generated {
        match selecting(steps, &generated.application).collect::<Vec<_>>()[..] {
            [first, second, ..] => {
                let (name, first, second) = (generated.name(), first + 1, second + 1);
                return Some(format!(
                    "Application {name} is selected by steps {first} and {second}, and goes in the first"
                ));
            }
            [only] => unused.remove(&only),
            [] => continue,
        };
    }
    unused.first().map(|index| format!("Step {} selects no Application", index + 1))
}

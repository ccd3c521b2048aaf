//! Finding cases, and checking one.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use serde_json::Value;
use wasmop_files::reconcilers;
use wasmop_model::message::printable;
use wasmop_model::{Kind, manifests};

use super::case::Case;
use super::first_call::first_call;
use super::outcome::Failure;
use super::subject::Subject;
use super::{only, rewrite, samples, steps};
use crate::authoring::bundled;
use crate::recording;
use crate::recording::Recording;

const FOLDER: &str = "cases";
pub const RECONCILER: &str = "reconciler.yaml";

/// The cases in one place.
pub struct Suite {
    pub files: Vec<PathBuf>,
    /// Empty unless the place is a project in YAML with no case.
    pub samples: Vec<PathBuf>,
    /// The Reconciler that is beside them, or one folder up.
    pub reconciler: Option<PathBuf>,
    /// The project in YAML that they are in.
    pub project: Option<PathBuf>,
}

impl Suite {
    pub fn find(path: &Path) -> anyhow::Result<Self> {
        std::fs::metadata(path).with_context(|| path.display().to_string())?;
        let place = Some(path.join(FOLDER)).filter(|inner| inner.is_dir()).unwrap_or(path.into());
        let mut files = reconcilers::list(&place)?;
        files.retain(|file| !file.ends_with(RECONCILER));
        files.iter_mut().for_each(|file| *file = file.strip_prefix(".").unwrap_or(file).into());
        let is_project = place == path && (path.join(RECONCILER).exists() || bundled::is_yaml_project(path));
        let holds_a_case = |file: &PathBuf| {
            wasmop_files::read_objects(file)
                .is_ok_and(|read| read.iter().any(|one| Case::is_one(one) || Recording::is_one(one)))
        };
        if is_project && !files.iter().any(holds_a_case) {
            files.clear();
        }
        let samples =
            if files.is_empty() && bundled::is_yaml_project(path) { samples::find(path)? } else { Vec::new() };
        ensure!(
            !files.is_empty() || !samples.is_empty(),
            "{}: there is no case; write one as {}",
            place.display(),
            if is_project { place.join(FOLDER) } else { place.clone() }.join("NAME.yaml").display()
        );

        let folder = if place.is_dir() { &place } else { place.parent().unwrap_or(&place) };
        Ok(Self { files, samples, reconciler: reconciler_near(folder), project: project_near(folder) })
    }
}

/// The Reconciler in a folder, or one folder up.
pub fn reconciler_near(folder: &Path) -> Option<PathBuf> {
    near(folder).into_iter().map(|folder| folder.join(RECONCILER)).find(|file| file.exists())
}

/// The folder, or the one above it, if that is a project in YAML.
fn project_near(folder: &Path) -> Option<PathBuf> {
    near(folder)
        .into_iter()
        .find(|folder| bundled::is_yaml_project(folder))
        .map(|folder| if folder.as_os_str().is_empty() { ".".into() } else { folder })
}

fn near(folder: &Path) -> [PathBuf; 2] {
    let above = folder.file_name().and(folder.parent()).map_or_else(|| folder.join(".."), Into::into);
    [folder.into(), above]
}

/// A file with one case or recording.
pub struct TestFile<'a> {
    path: &'a Path,
    text: String,
    document: Value,
}

/// How a call or a step compares with its `expect`.
struct Comparison<'a> {
    differences: String,
    failure: Option<&'a Failure>,
    /// None if there is no `expect`.
    expects_failure: Option<bool>,
    /// One of the plugin's admission, where the `expect` has none.
    new_refusal: Option<&'a String>,
    missed: &'a [String],
}

impl<'a> TestFile<'a> {
    pub fn read(path: &'a Path) -> anyhow::Result<Self> {
        let text = wasmop_files::read_text(path)?;
        let document = match <[_; 1]>::try_from(manifests::parse(&text).map_err(anyhow::Error::msg)?) {
            Ok([document]) => document,
            Err(all) if all.is_empty() => bail!("it is empty; write a case in it, or remove it"),
            Err(all) => bail!("it holds {} objects; give each case a file of its own", all.len()),
        };
        ensure!(
            Case::is_one(&document) || Recording::is_one(&document),
            "its kind is {}, and not a wasmop.dev Case or Recording; keep other files in a subfolder",
            Kind::of(&document)
        );
        Ok(Self { path, text, document })
    }

    /// The Reconciler that it names. A recording's is that of the cluster where it was made, so it only helps to
    /// choose among several.
    pub fn reconciler(&self, has_choice: bool) -> Option<&str> {
        self.document["reconciler"].as_str().filter(|_| has_choice || Case::is_one(&self.document))
    }

    /// None if the plugin does as the file expects, and otherwise how it differs. `update` then rewrites the file.
    pub async fn check(self, subject: &Subject, update: bool) -> anyhow::Result<Option<String>> {
        let Self { path, mut text, document } = self;
        if Recording::is_one(&document) {
            return recording::check(
                path,
                &subject.loaded.component,
                subject.services.clone(),
                &subject.toolbox,
                update,
            )
            .await;
        }
        let case = Case { checks_round_trips: true, ..Case::parse(document, path)? };
        let mut reports = Vec::new();
        if case.steps.is_empty() {
            let mut outcome = first_call(subject, &case).await?;
            let missed = std::mem::take(&mut outcome.missed);
            let outcome = only::narrow(outcome, &case.only)?;
            let comparison = Comparison {
                differences: outcome.differences(case.expect.as_ref().unwrap_or(&Default::default())),
                failure: outcome.failure.as_ref(),
                expects_failure: case.expect.as_ref().map(|expect| expect.failure.is_some()),
                new_refusal: outcome
                    .refusal
                    .as_ref()
                    .filter(|_| case.expect.as_ref().is_some_and(|expect| expect.refusal.is_none())),
                missed: &missed,
            };
            reports.extend(comparison.report("case", update)?);
            if update && !reports.is_empty() {
                text = rewrite::with_expectation(&text, None, &outcome)?;
            }
        } else {
            for (index, (step, mut state)) in case.steps.iter().zip(steps::run(subject, &case).await?).enumerate() {
                let missed = std::mem::take(&mut state.missed);
                let state = only::narrow(state, &case.only)?;
                let comparison = Comparison {
                    differences: state.differences(step.expect.as_ref().unwrap_or(&Default::default())),
                    failure: state.failure.as_ref(),
                    expects_failure: step.expect.as_ref().map(|expect| expect.failure.is_some()),
                    new_refusal: state
                        .refusal
                        .as_ref()
                        .filter(|_| step.expect.as_ref().is_some_and(|expect| expect.refusal.is_none())),
                    missed: &missed,
                };
                let Some(report) = comparison.report("step", update).with_context(|| step.title(index))? else {
                    continue;
                };
                let lines: String = report.lines().map(|line| format!("  {line}\n")).collect();
                reports.push(format!("{}:\n{lines}", printable(&step.title(index))));
                if update {
                    text = rewrite::with_expectation(&text, Some(index), &state)?;
                }
            }
        }
        if reports.is_empty() {
            return Ok(None);
        }
        if update {
            std::fs::write(path, text).context("it cannot be written")?;
        }
        Ok(Some(reports.concat()))
    }
}

impl Comparison<'_> {
    /// None if all is as expected. An update does not accept a failure in place of a success.
    fn report(self, noun: &str, update: bool) -> anyhow::Result<Option<String>> {
        let surprise = self.failure.filter(|_| self.expects_failure == Some(false));
        let surprise = surprise.map(|failure| format!("the plugin failed: {}: {}\n", failure.reason, failure.message));
        let surprise = surprise.or(self.new_refusal.map(|refusal| format!("the plugin refused it: {refusal}\n")));
        let mut report = surprise.as_deref().map_or(self.differences, printable);
        match self.expects_failure {
            Some(_) if report.is_empty() => return Ok(None),
            None if !update => report += &format!("note: the {noun} has no `expect`; --update writes it\n"),
            _ => {}
        }
        for missed in self.missed {
            report += &printable(&format!("note: {missed}\n"));
        }
        ensure!(!update || surprise.is_none(), "{report}if it should fail, remove its `expect` and update again");
        Ok(Some(report))
    }
}

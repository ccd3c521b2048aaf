//! Finding cases, and checking one.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use wasmop_files::reconcilers;
use wasmop_model::message::printable;
use wasmop_model::{Kind, manifests};

use super::{Case, Subject, rewrite};
use crate::recording;
use crate::recording::Recording;

const FOLDER: &str = "cases";
pub const RECONCILER: &str = "reconciler.yaml";

/// The cases in one place.
pub struct Suite {
    pub files: Vec<PathBuf>,
    /// The Reconciler that is beside them, or one folder up.
    pub reconciler: Option<PathBuf>,
}

impl Suite {
    pub fn find(path: &Path) -> anyhow::Result<Self> {
        std::fs::metadata(path).with_context(|| path.display().to_string())?;
        let place = Some(path.join(FOLDER)).filter(|inner| inner.is_dir()).unwrap_or(path.into());
        let mut files = reconcilers::list(&place)?;
        files.retain(|file| !file.ends_with(RECONCILER));
        files.iter_mut().for_each(|file| *file = file.strip_prefix(".").unwrap_or(file).into());
        let is_project = place == path && path.join(RECONCILER).exists();
        let holds_a_case = |file: &PathBuf| {
            wasmop_files::read_objects(file)
                .is_ok_and(|read| read.iter().any(|one| Case::is_one(one) || Recording::is_one(one)))
        };
        ensure!(
            if is_project { files.iter().any(holds_a_case) } else { !files.is_empty() },
            "{}: there is no case; write one as {}",
            place.display(),
            if is_project { place.join(FOLDER) } else { place.clone() }.join("NAME.yaml").display()
        );

        let folder = if place.is_dir() { &place } else { place.parent().unwrap_or(&place) };
        Ok(Self { files, reconciler: reconciler_near(folder) })
    }
}

/// The Reconciler in a folder, or one folder up.
pub fn reconciler_near(folder: &Path) -> Option<PathBuf> {
    let above = folder.file_name().and(folder.parent()).map_or_else(|| folder.join(".."), Into::into);
    [folder, &above].map(|folder| folder.join(RECONCILER)).into_iter().find(|file| file.exists())
}

/// None if the plugin answers as the file expects, and otherwise how it differs. `update` then rewrites the file.
pub async fn check(file: &Path, subject: &Subject, update: bool) -> anyhow::Result<Option<String>> {
    let text = wasmop_files::read_text(file)?;
    let document = match <[_; 1]>::try_from(manifests::parse(&text).map_err(anyhow::Error::msg)?) {
        Ok([document]) => document,
        Err(all) if all.is_empty() => bail!("it is empty; write a case in it, or remove it"),
        Err(all) => bail!("it holds {} objects; give each case a file of its own", all.len()),
    };
    if Recording::is_one(&document) {
        return recording::check(file, &subject.loaded.component, subject.services.clone(), update).await;
    }
    ensure!(
        Case::is_one(&document),
        "its kind is {}, and not a wasmop.dev Case or Recording; keep other files in a subfolder",
        Kind::of(&document)
    );
    let case = Case::parse(document, file)?;
    let outcome = subject.call(&case).await?;
    let surprise =
        outcome.failure.as_ref().filter(|_| case.expect.as_ref().is_some_and(|expect| expect.failure.is_none()));
    let mut report = match surprise {
        Some(failure) => printable(&format!("the plugin failed: {}: {}\n", failure.reason, failure.message)),
        None => outcome.differences(case.expect.as_ref().unwrap_or(&Default::default())),
    };
    match case.expect {
        Some(_) if report.is_empty() => return Ok(None),
        None if !update => report += "note: the case has no `expect`; --update writes it\n",
        _ => {}
    }
    for missed in case.seal.iter().flat_map(|seal| seal.stand_ins.missed.lock().clone()) {
        report += &printable(&format!("note: {missed}\n"));
    }
    if update {
        ensure!(surprise.is_none(), "{report}if it should fail, remove its `expect` and update again");
        std::fs::write(file, rewrite::with_expectation(&text, &outcome)?).context("it cannot be written")?;
    }
    Ok(Some(report))
}

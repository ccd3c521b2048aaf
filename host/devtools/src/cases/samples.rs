//! The sample parents of an operator-sdk project, which are tested while it has no case.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use serde_json::Value;
use wasmop_files::reconcilers;
use wasmop_model::{Kind, ObjectId};

use super::case::Case;
use super::first_call::first_call;
use super::subject::Subject;

/// In today's layout, and in that of operator-sdk before 1.0.
pub fn find(project: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let mut samples = Vec::new();
    for (folder, ending) in [("config/samples", ""), ("deploy/crds", "_cr")] {
        let folder = project.join(folder);
        if !folder.is_dir() {
            continue;
        }
        for file in reconcilers::list(&folder)? {
            let stem = file.file_stem().unwrap_or_default().to_string_lossy();
            if stem.ends_with(ending) && stem != "kustomization" {
                samples.push(file.strip_prefix(".").unwrap_or(&file).into());
            }
        }
    }
    Ok(samples)
}

/// Renders each parent among a file's objects, with the others there to be read. False if there is no parent.
pub async fn check(subject: &Subject, objects: &[Value]) -> anyhow::Result<bool> {
    let kinds = match subject.target() {
        Some(target) => vec![target],
        None => subject.own_kinds().await?,
    };
    let is_parent = |object: &Value| kinds.iter().any(|kind| kind.same_kind(&Kind::of(object)));
    let (parents, others): (Vec<_>, Vec<_>) = objects.iter().cloned().partition(is_parent);
    let has_parent = !parents.is_empty();
    for parent in parents {
        let id = ObjectId::of(&parent);
        let (parent_place, namespace) = ("the sample".into(), "default".into());
        let case = Case { parent, parent_place, namespace, objects: others.clone(), ..Case::default() };
        let outcome = first_call(subject, &case).await.with_context(|| id.to_string())?;
        if let Some(refusal) = outcome.refusal {
            bail!("{id} is refused: {refusal}");
        }
        if let Some(failure) = outcome.failure {
            bail!("{id}: {}", failure.message);
        }
    }
    Ok(has_parent)
}

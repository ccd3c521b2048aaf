//! The files of a chart and its dependencies, for `describe`, which cannot run the Helm tool.

use std::collections::BTreeMap;

use serde_json::Value;
use watches::Files;
use watches::yaml::{self, items};

use crate::archive;

/// Of archives within archives.
const MOST_DEPTH: usize = 4;

/// By path in the project. An archive counts as a folder, as in `charts/redis-1.0.0.tgz/Chart.yaml`.
#[derive(Default)]
pub struct Chart {
    pub files: BTreeMap<String, Vec<u8>>,
}

impl Chart {
    /// Fails if a dependency is missing. As in Helm, only those of the top chart are looked for.
    pub fn read(project: &dyn Files, folder: &str) -> Result<Self, String> {
        let mut chart = Self::default();
        chart.add_folder(project, folder)?;
        let held = chart.subcharts(folder)?;
        for file in ["Chart.yaml", "requirements.yaml"].map(|name| format!("{folder}{name}")) {
            for dependency in items(&chart.document(&file)?["dependencies"]) {
                let name = dependency["name"].as_str().unwrap_or_default();
                if held.iter().any(|other| other == name) {
                    continue;
                }
                let local = dependency["repository"].as_str().and_then(|url| url.strip_prefix("file://"));
                let Some(found) = local.and_then(|path| watches::locate(project, &format!("{folder}{path}"))) else {
                    return Err(format!(
                        "{file}: the dependency {name} is not in {folder}charts; run `helm dependency build ./{folder}`, \
                         and build again"
                    ));
                };
                chart.add_folder(project, &found)?;
            }
        }
        Ok(chart)
    }

    fn add_folder(&mut self, project: &dyn Files, folder: &str) -> Result<(), String> {
        for path in project.list(folder.trim_end_matches('/')) {
            let content = project.read(&path).unwrap_or_default();
            self.add(path, content, 0)?;
        }
        Ok(())
    }

    fn add(&mut self, path: String, content: Vec<u8>, depth: usize) -> Result<(), String> {
        if !path.ends_with(".tgz") || path.rsplit('/').nth(1) != Some("charts") {
            self.files.insert(path, content);
            return Ok(());
        }
        if depth == MOST_DEPTH {
            return Err(format!("{path}: archives are nested more than {MOST_DEPTH} deep; unpack it"));
        }
        let files = archive::unpack(&content)
            .map_err(|error| format!("{path} cannot be read: {error}; fetch it again with `helm dependency build`"))?;
        for (inner, content) in files {
            self.add(format!("{path}/{inner}"), content, depth + 1)?;
        }
        Ok(())
    }

    /// The names of the charts in `charts/`.
    fn subcharts(&self, folder: &str) -> Result<Vec<Value>, String> {
        let is_subchart = |path: &&String| {
            let below = path.strip_prefix(&format!("{folder}charts/")).and_then(|rest| rest.split_once('/'));
            below.is_some_and(|(_, file)| file == "Chart.yaml")
        };
        self.files.keys().filter(is_subchart).map(|path| Ok(self.document(path)?["name"].clone())).collect()
    }

    fn document(&self, path: &str) -> Result<Value, String> {
        let content = self.files.get(path).map_or(&[][..], Vec::as_slice);
        Ok(yaml::parse(path, content)?.pop().unwrap_or_default())
    }
}

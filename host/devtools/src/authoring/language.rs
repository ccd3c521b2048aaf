use std::collections::BTreeMap;
use std::path::Path;

use clap::ValueEnum;

use super::bundled::WATCHES;
use super::embedded::{self, File};

/// What a plugin can be written in, in the order in which a project is tried for them.
#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Language {
    Rust,
    Go,
    Python,
    #[value(name = "typescript")]
    TypeScript,
    Helm,
    Ansible,
}

struct Layout {
    /// Under `sdk/`.
    folder: &'static str,
    manifest: &'static str,
    source: &'static str,
    /// Lines for `.gitignore`.
    ignored: &'static str,
}

impl Language {
    fn layout(self) -> Layout {
        let (folder, manifest, source, ignored) = match self {
            Self::Rust => ("rust", "Cargo.toml", "src/lib.rs", "/target/\n"),
            Self::Go => ("go", "go.mod", "main.go", ""),
            Self::Python => ("python", "pyproject.toml", "plugin.py", "/.venv/\n__pycache__/\n.*_cache/\n"),
            Self::TypeScript => ("typescript", "package.json", "plugin.ts", "/node_modules/\n"),
            Self::Helm => ("helm", WATCHES, "chart/templates/configmaps.yaml", ""),
            Self::Ansible => ("ansible", WATCHES, "roles/main/tasks/main.yml", ""),
        };
        Layout { folder, manifest, source, ignored }
    }

    pub(super) fn of(project: &Path) -> Option<Self> {
        Self::value_variants().iter().copied().find(|language| project.join(language.manifest()).is_file())
    }

    /// The others are packed as they are.
    pub fn is_compiled(self) -> bool {
        self.manifest() != WATCHES
    }

    pub(super) fn manifest(self) -> &'static str {
        self.layout().manifest
    }

    /// The file of a new project that holds the plugin.
    pub fn source(self) -> &'static str {
        self.layout().source
    }

    pub(super) fn gitignore(self) -> String {
        format!("/.wasmop/\n/plugin.wasm\n{}", self.layout().ignored)
    }

    pub(super) fn sdk(self) -> impl Iterator<Item = File> {
        embedded::under(self.layout().folder).filter(|(path, _)| !path.starts_with("template/"))
    }

    /// By path. A later folder's file takes the place of an earlier one's.
    pub(super) fn template(self, is_decorator: bool) -> BTreeMap<&'static str, &'static [u8]> {
        let own = format!("{}/template", self.layout().folder);
        let mut folders = vec!["template".into(), own.clone()];
        if is_decorator {
            folders.extend(["decorator/template".into(), format!("decorator/{own}")]);
        }
        folders.iter().flat_map(|folder| embedded::under(folder)).collect()
    }
}

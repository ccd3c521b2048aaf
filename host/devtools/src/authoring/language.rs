use std::path::Path;

use clap::ValueEnum;

use super::embedded::{self, File};

/// The languages that have an SDK, in the order in which a project is tried for them.
#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Language {
    Rust,
    Go,
    Python,
    #[value(name = "typescript")]
    TypeScript,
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
        };
        Layout { folder, manifest, source, ignored }
    }

    pub(super) fn of(project: &Path) -> Option<Self> {
        Self::value_variants().iter().copied().find(|language| project.join(language.manifest()).is_file())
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

    pub(super) fn template(self) -> impl Iterator<Item = File> {
        let own = embedded::under(self.layout().folder);
        own.filter_map(|(path, content)| Some((path.strip_prefix("template/")?, content)))
            .chain(embedded::under("template"))
    }
}

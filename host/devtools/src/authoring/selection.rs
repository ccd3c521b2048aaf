//! Which files of a folder are packed. The artifact gets published, so what may be private stays out.

use std::path::Path;
use std::sync::LazyLock;

use regex::bytes::Regex;
use wildmatch::WildMatch;

const CLUTTER: [&str; 8] = [".git", ".wasmop", ".DS_Store", "__pycache__", ".*.sw?", "*~", ".venv", "node_modules"];
/// At the top of a project in YAML: what builds, tests and ships it.
const SCAFFOLDING: [&str; 16] = [
    "bin",
    "bundle",
    "cases",
    "dist",
    "docs",
    "hack",
    "molecule",
    "testbin",
    "venv",
    "*Dockerfile*",
    "Makefile",
    "PROJECT",
    "README*",
    "LICENSE*",
    "reconciler.yaml",
    "sample.yaml",
];
const CREDENTIALS: [&str; 16] = [
    "*.key",
    "*.p12",
    "*.pfx",
    "*.jks",
    "*.env",
    "*.tfstate",
    "*.tfvars",
    "id_rsa",
    "id_e*25519",
    "kubeconfig",
    "*.kubeconfig",
    "credentials",
    "credentials.json",
    "*vault?pass*",
    "token",
    "*.token",
];

/// A private key, a kubeconfig, a registry login, or a Secret.
static CREDENTIAL_TEXT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?m)PRIVATE KEY( BLOCK)?-----|^current-context:|"auths"\s*:|^kind: *["']?Secret\b"#)
        .expect("the pattern is a constant")
});

/// What is known of a folder on the way down.
#[derive(Clone, Default)]
pub struct Place {
    is_top_of_project: bool,
    is_role: bool,
    /// In a chart, role or playbook, any file may be read.
    is_content: bool,
    /// The outermost chart's path and its `.helmignore`. Helm reads no other.
    chart: Option<(String, Vec<String>)>,
}

impl Place {
    pub fn top(folder: &Path) -> Self {
        let is_top_of_project = super::bundled::is_yaml_project(folder);
        Self { is_top_of_project, is_content: false, ..Self::default().enter(folder, "") }
    }

    /// `path` is the folder's from the top.
    pub fn enter(&self, folder: &Path, path: &str) -> Self {
        let (is_chart, is_role) = (folder.join("Chart.yaml").is_file(), folder.join("tasks").is_dir());
        let is_named = self.is_top_of_project && ["roles", "playbooks", "collections", "templates"].contains(&path);
        Self {
            is_top_of_project: false,
            is_role,
            is_content: self.is_content || is_chart || is_role || is_named,
            chart: self.chart.clone().or_else(|| is_chart.then(|| (path.into(), helmignore(folder)))),
        }
    }

    pub fn leaves_out(&self, path: &str, is_folder: bool) -> bool {
        let name = file_name(path);
        let is_hidden_or_built = name.ends_with(".wasm") || (name.starts_with('.') && name != ".helmignore");
        matches_any(&CLUTTER, name)
            || (is_hidden_or_built && !self.is_content)
            || (self.is_top_of_project && matches_any(&SCAFFOLDING, name))
            || (self.is_role && name == "molecule")
            || self.chart.as_ref().is_some_and(|(chart, patterns)| {
                let inside = path[chart.len()..].trim_start_matches('/');
                let is_needed = self.is_top_of_project && [super::bundled::WATCHES, "config"].contains(&name);
                !is_needed && patterns.iter().any(|pattern| is_ignored(pattern, inside, is_folder))
            })
    }

    pub fn takes_for_credential(&self, path: &str, content: &[u8]) -> bool {
        let is_template = content.windows(2).any(|pair| pair == b"{{");
        !self.is_content
            && (matches_any(&CREDENTIALS, file_name(path)) || (!is_template && CREDENTIAL_TEXT.is_match(content)))
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn matches_any(globs: &[&str], name: &str) -> bool {
    globs.iter().any(|glob| WildMatch::new(glob).matches(name))
}

/// The patterns that can be followed here. Helm applies them all again when it loads the chart.
fn helmignore(chart: &Path) -> Vec<String> {
    let text = std::fs::read_to_string(chart.join(".helmignore")).unwrap_or_default();
    let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
    let is_plain = |line: &&str| !line.is_empty() && !line.starts_with(['#', '!']) && !line.contains(['[', '\\']);
    lines.filter(is_plain).map(Into::into).collect()
}

fn is_ignored(pattern: &str, path: &str, is_folder: bool) -> bool {
    let glob = pattern.trim_end_matches('/');
    let (globs, names) =
        if glob.contains('/') { (glob.trim_start_matches('/'), path) } else { (glob, file_name(path)) };
    (is_folder || glob == pattern)
        && globs.split('/').count() == names.split('/').count()
        && globs.split('/').zip(names.split('/')).all(|(glob, name)| WildMatch::new(glob).matches(name))
}

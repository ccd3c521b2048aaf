use std::path::Path;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::Error;

const LABEL: &str = "[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?";

/// What a template is called and serves. These are real values, so that a template is valid source.
static PLACEHOLDERS: LazyLock<Regex> = LazyLock::new(|| pattern(r"my-plugin|example\.com/v1|Greeting"));

/// What a new project is called and serves.
pub struct Names {
    project: String,
    group: String,
    kind: String,
}

impl Names {
    pub fn new(folder: &Path, group: &str, kind: &str) -> Result<Self, Error> {
        let whole = folder.canonicalize().or_else(|_| std::path::absolute(folder)).map_err(Error::at(folder))?;
        let name = whole.file_name().unwrap_or_default().to_string_lossy();
        let words: Vec<_> =
            name.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
        let project = words.join("-").to_ascii_lowercase();
        let require = |holds: bool, what, value: &str, rule| {
            holds.then_some(()).ok_or(Error::Name { what, value: value.into(), rule })
        };
        require(
            pattern("^[a-z].{0,62}$").is_match(&project),
            "the folder's name",
            &name,
            "fit to name the plugin: at most 63 characters, starting with a letter from a to z",
        )?;
        // A CRD's name is its plural and its group, in at most 253 characters.
        require(
            pattern(&format!(r"^{LABEL}(\.{LABEL})+$")).is_match(group) && group.len() + kind.len() <= 250,
            "--group",
            group,
            "a domain name in lower case, with no version, such as shop.example.com",
        )?;
        require(
            !pattern(r"(^|\.)(k8s|kubernetes)\.io$").is_match(group),
            "--group",
            group,
            "a domain of your own: Kubernetes keeps k8s.io and kubernetes.io for itself",
        )?;
        // The kind of its lists has four letters more, and at most 63.
        require(
            pattern("^[A-Z][A-Za-z0-9]{0,58}$").is_match(kind) && kind != "List",
            "--kind",
            kind,
            "at most 59 letters and digits in UpperCamelCase, such as WebSite, and not List",
        )?;
        Ok(Self { project, group: group.into(), kind: kind.into() })
    }

    /// In one pass, since a name may hold a placeholder.
    pub(super) fn fill(&self, template: &str) -> String {
        let name = |found: &Captures| match &found[0] {
            "my-plugin" => self.project.clone(),
            "Greeting" => self.kind.clone(),
            _ => format!("{}/v1", self.group),
        };
        PLACEHOLDERS.replace_all(template, name).into_owned()
    }
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the patterns are constants")
}

use std::path::Path;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use wasmop_model::{Kind, Resource};

use super::Error;

const LABEL: &str = "[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?";

/// What a template is called and serves. These are real values, so that a template is valid source.
static PLACEHOLDERS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"my-plugin|example\.com/v1|group: example\.com|Greeting|apps/v1|Deployment|namespace: default")
});

/// What a new project is called and serves.
pub struct Names {
    project: String,
    kind: Kind,
    is_built_in: bool,
}

impl Names {
    /// With no `group`, a kind that Kubernetes has is meant as that one.
    pub fn new(folder: &Path, group: Option<&str>, kind: &str) -> Result<Self, Error> {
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
        if let Some(found) = built_in(group, kind) {
            require(
                found.namespaced || found.kind.is_namespace(),
                "--kind",
                kind,
                "one whose objects are in a namespace, where the template puts a ConfigMap; start from Namespace and edit it",
            )?;
            return Ok(Self { project, kind: found.kind, is_built_in: true });
        }
        let group = group.unwrap_or("example.com");
        require(
            !wasmop_cluster::built_in_kinds().any(|known| is_in(&known.kind, group)),
            "--kind",
            kind,
            "one that Kubernetes has in this --group, as `kubectl api-resources` lists them",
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
        Ok(Self { project, kind: Kind::new(&format!("{group}/v1"), kind), is_built_in: false })
    }

    /// The kind, if it is Kubernetes' own. Its plugin is a decorator.
    pub fn built_in(&self) -> Option<&Kind> {
        self.is_built_in.then_some(&self.kind)
    }

    /// In one pass, since a name may hold a placeholder.
    pub(super) fn fill(&self, template: &str) -> String {
        let name = |found: &Captures| match &found[0] {
            "my-plugin" => self.project.clone(),
            "Greeting" | "Deployment" => self.kind.kind.clone(),
            "example.com/v1" | "apps/v1" => self.kind.api_version.clone(),
            "group: example.com" => format!("group: {}", self.kind.group()),
            // The children of a Namespace are in it.
            "namespace: default" if self.kind.is_namespace() => "namespace: sample".into(),
            other => other.into(),
        };
        PLACEHOLDERS.replace_all(template, name).into_owned()
    }
}

/// The table has each kind's preferred version first, and the core group before the others.
fn built_in(group: Option<&str>, kind: &str) -> Option<Resource> {
    let mut known = wasmop_cluster::built_in_kinds().filter(|known| known.watchable && known.kind.kind == kind);
    known.find(|known| group.is_none_or(|group| is_in(&known.kind, group)))
}

fn is_in(kind: &Kind, group: &str) -> bool {
    [kind.group(), &kind.api_version].contains(&group) || (group == "core" && kind.group().is_empty())
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the patterns are constants")
}

//! Finds the kinds that a chart may write or look up, by reading its templates as text. That covers every branch,
//! where a render would show only those of some values.

use watches::{Grants, Namespaces};

use crate::chart::Chart;

/// For kinds whose `apiVersion` is chosen by a template.
const GROUPS: [(&str, &str); 12] = [
    ("v1", "ConfigMap Endpoints Namespace PersistentVolumeClaim Pod Secret Service ServiceAccount"),
    ("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration ValidatingWebhookConfiguration"),
    ("apiextensions.k8s.io/v1", "CustomResourceDefinition"),
    ("apiregistration.k8s.io/v1", "APIService"),
    ("apps/v1", "DaemonSet Deployment ReplicaSet StatefulSet"),
    ("autoscaling/v2", "HorizontalPodAutoscaler"),
    ("batch/v1", "CronJob Job"),
    ("networking.k8s.io/v1", "Ingress IngressClass NetworkPolicy"),
    ("policy/v1", "PodDisruptionBudget PodSecurityPolicy"),
    ("rbac.authorization.k8s.io/v1", "ClusterRole ClusterRoleBinding Role RoleBinding"),
    ("scheduling.k8s.io/v1", "PriorityClass"),
    ("storage.k8s.io/v1", "CSIDriver StorageClass"),
];

struct Scan<'a> {
    grants: &'a mut Grants,
    /// The templates that may write or read a kind that their text does not name.
    unclear: Vec<&'a str>,
    warnings: Vec<String>,
}

/// Adds the grants, and gives warnings.
pub fn grant(chart: &Chart, grants: &mut Grants) -> Vec<String> {
    let mut scan = Scan { grants, unclear: Vec::new(), warnings: Vec::new() };
    for (path, content) in &chart.files {
        let is_in = |folder| path.split('/').rev().skip(1).any(|segment| segment == folder);
        if is_in("templates") {
            scan.template(path, String::from_utf8_lossy(content).trim_start_matches('\u{feff}'));
        } else if is_in("crds") {
            scan.grants.manage("apiextensions.k8s.io/v1", "CustomResourceDefinition", Namespaces::Own);
        }
    }
    if let Some(first) = scan.unclear.first() {
        scan.grants.add_role();
        scan.warnings.push(format!(
            "{first} does not spell out its kinds, so the permissions also cover config/rbac/role.yaml, if there is one; \
             remove from the Reconciler's permissions what the chart does not need, and add what is missing"
        ));
    }
    scan.warnings
}

impl<'a> Scan<'a> {
    fn template(&mut self, path: &'a str, text: &str) {
        let name = path.rsplit('/').next().unwrap_or_default();
        let is_manifest = !name.starts_with('_') && name != "NOTES.txt";
        let has_no_kind = values_of("kind:", text).next().is_none() && text.contains("{{");
        let mut is_clear = self.lookups(text) && !(is_manifest && has_no_kind);
        for document in text.split("\n---").filter(|document| !is_test(document)) {
            is_clear &= self.document(path, document);
        }
        if !is_clear {
            self.unclear.push(path);
        }
    }

    /// False if some kind cannot be told.
    fn document(&mut self, path: &str, text: &str) -> bool {
        let mut kinds: Vec<_> = values_of("kind:", text).collect();
        let mut is_clear = true;
        if kinds.iter().any(|kind| kind.contains("{{") || *kind == "List") {
            // Mostly the values choose between workloads. The template may name others.
            let named = text.lines().filter(|line| line.contains("kind"));
            kinds = named.flat_map(|line| line.split(|letter: char| !letter.is_ascii_alphanumeric())).collect();
            if values_of("apiVersion:", text).any(|version| version == "apps/v1") {
                kinds.extend(["DaemonSet", "Deployment", "StatefulSet"]);
            }
            kinds.retain(|kind| built_in(kind).is_some());
            is_clear = false;
        }
        let written: Vec<_> = values_of("apiVersion:", text).filter(|version| !version.contains("{{")).collect();
        let namespaces = namespaces(text);
        for kind in kinds {
            // A file of named templates has several objects with nothing between them.
            let is_ambiguous = written.is_empty() || written.iter().any(|version| *version != written[0]) || !is_clear;
            let versions = built_in(kind).filter(|_| is_ambiguous).map_or_else(|| written.clone(), |known| vec![known]);
            is_clear &= !versions.is_empty();
            for version in versions {
                self.grants.manage(version, kind, namespaces);
            }
            if matches!(namespaces, Namespaces::Any) {
                self.warnings.push(format!(
                    "{path}: the values choose the namespace of this {kind}, so the permissions allow it in every \
                     namespace; narrow that in the Reconciler if you can"
                ));
            }
        }
        is_clear
    }

    /// False if some kind cannot be told.
    fn lookups(&mut self, text: &str) -> bool {
        let mut is_clear = true;
        for (start, word) in text.match_indices("lookup ") {
            let before = &text[..start];
            if !before.trim_end().ends_with(['(', '=', '{', '-'])
                && !before.ends_with("if ")
                && !before.ends_with("with ")
            {
                continue;
            }
            let mut arguments = text[start + word.len()..].split_whitespace().map(quoted);
            match [(); 3].map(|()| arguments.next().flatten()) {
                [Some(version), Some(kind), None] => self.grants.read(version, kind, Namespaces::Own),
                [Some(version), Some(kind), Some("")] => self.grants.read(version, kind, Namespaces::Any),
                [Some(version), Some(kind), Some(name)] => self.grants.read(version, kind, Namespaces::Named(name)),
                _ => is_clear = false,
            }
        }
        is_clear
    }
}

fn quoted(word: &str) -> Option<&str> {
    Some(word.strip_prefix('"')?.split_once('"')?.0)
}

fn built_in(kind: &str) -> Option<&'static str> {
    GROUPS.iter().find(|(_, kinds)| kinds.split(' ').any(|name| name == kind)).map(|(version, _)| *version)
}

/// The values of a key in the lines that start with it.
fn values_of<'a>(key: &'a str, text: &'a str) -> impl Iterator<Item = &'a str> {
    let values = text.lines().filter_map(move |line| line.strip_prefix(key));
    values.map(|value| value.split(" #").next().unwrap_or_default().trim().trim_matches(['"', '\'']))
}

fn is_test(document: &str) -> bool {
    let mut hooks = document
        .lines()
        .filter_map(|line| line.replace(['"', '\''], "").trim().strip_prefix("helm.sh/hook:").map(str::to_owned));
    hooks.any(|events| events.trim().starts_with("test"))
}

/// Where `metadata.namespace` points. If the release's namespace is among the choices, the others are left to the user.
fn namespaces(document: &str) -> Namespaces<'_> {
    let Some((_, rest)) = document.split_once("\nmetadata:") else { return Namespaces::Own };
    let end = rest
        .match_indices('\n')
        .find(|(at, _)| rest[at + 1..].starts_with(|letter: char| letter.is_ascii_alphabetic()));
    let metadata = &rest[..end.map_or(rest.len(), |(at, _)| at)];
    match values_of("  namespace:", metadata).collect::<Vec<_>>()[..] {
        [name] if !name.is_empty() && !name.contains("{{") => Namespaces::Named(name),
        [chosen]
            if chosen.contains(".Values.")
                && !["Release.Namespace", "include", "template"].iter().any(|word| chosen.contains(word)) =>
        {
            // A line that is there only if the user asks for it is such a choice too.
            let is_optional = metadata
                .split("  namespace:")
                .next()
                .and_then(|before| before.lines().last())
                .is_some_and(|line| line.contains(" if "));
            if is_optional { Namespaces::Own } else { Namespaces::Any }
        }
        _ => Namespaces::Own,
    }
}

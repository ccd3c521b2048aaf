//! The kinds that tasks and templates name, and the grants that follow from them.

use std::collections::BTreeSet;

use jinja::{Value, entries, is_template};
use watches::{Grants, Namespaces, Watch};

use super::{Checker, Findings, Place};
use crate::arguments::as_list;
use crate::module::Kind;
use crate::objects::{group_of, is_built_in};
use crate::task::Task;

/// Ansible finds these under `api_version: v1`, which is its default.
const GROUPS: [(&str, &str); 4] = [
    ("apps", "deployment statefulset daemonset replicaset"),
    ("batch", "job cronjob"),
    ("networking.k8s.io", "ingress networkpolicy ingressclass"),
    ("rbac.authorization.k8s.io", "role rolebinding clusterrole clusterrolebinding"),
];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    Read,
    Logs,
    Patch,
    Status,
    Write,
}

/// Each text may be a template.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Use {
    pub access: Access,
    pub api_version: String,
    pub kind: String,
    pub namespace: String,
}

impl Checker<'_> {
    /// `files` are those that the task renders or reads.
    pub(super) fn note_kinds(&mut self, task: &Task, files: &[String], place: &Place) {
        let access = match (task.module.kind, task.written("state")) {
            (Kind::K8s, Some("patched")) | (Kind::K8sScale, _) => Access::Patch,
            (Kind::K8s, _) => Access::Write,
            (Kind::K8sInfo, _) => Access::Read,
            (Kind::K8sLog, _) => Access::Logs,
            (Kind::K8sStatus, _) => Access::Status,
            _ => return,
        };
        if access == Access::Status {
            let conditions =
                task.argument("conditions").cloned().or_else(|| task.argument("status")?.get_attr("conditions").ok());
            self.findings.sets_status = true;
            self.findings.sets_ready |=
                conditions.iter().flat_map(as_list).any(|condition| field(&condition, "type") == "Ready");
        }
        let written = |name: &str, default: &str| task.written(name).unwrap_or(default).to_owned();
        let is_list = access == Access::Read && task.argument("name").is_none();
        let named = Use {
            access,
            api_version: written("api_version", "v1"),
            kind: written("kind", if access == Access::Logs { "Pod" } else { "" }),
            namespace: written("namespace", if is_list { "*" } else { "" }),
        };
        let mut uses = Vec::new();
        for definition in task.argument("resource_definition").map(as_list).unwrap_or_default() {
            uses.extend(in_definition(&definition, &named));
        }
        let sources = task.written("src").map(|name| self.files(name, &place.folders("files"), task.node, place));
        for path in files.iter().chain(&sources.unwrap_or_default()) {
            uses.extend(in_text(&self.project.text(path).unwrap_or_default(), &named));
        }
        if uses.is_empty() {
            uses.push(named);
        }
        for found in uses {
            for kind in super::names::spelled_out(&found.kind, task.node) {
                if kind.is_empty()
                    || is_template(&kind)
                    || is_template(group_of(&found.api_version))
                    || found.api_version.starts_with('{')
                {
                    // Such a status is nearly always the parent's.
                    self.findings
                        .unknown_kinds
                        .extend((access != Access::Status).then(|| task.title(&place.file.path)));
                } else {
                    self.findings.uses.insert(Use { kind, ..found.clone() });
                }
            }
        }
    }
}

fn field(map: &Value, name: &str) -> String {
    let found = entries(map).into_iter().find(|(key, _)| key.as_str() == Some(name));
    found.and_then(|(_, value)| value.as_str().map(Into::into)).unwrap_or_default()
}

impl Use {
    /// With what a definition says in place of the task's arguments.
    fn with(&self, api_version: &str, kind: &str, namespace: &str) -> Self {
        let first = |own: &str, default: &str| if own.is_empty() { default } else { own }.to_owned();
        Self {
            access: self.access,
            api_version: first(api_version, &self.api_version),
            kind: first(kind, &self.kind),
            namespace: first(namespace, &self.namespace),
        }
    }
}

fn in_definition(definition: &Value, named: &Use) -> Vec<Use> {
    if let Some(text) = definition.as_str() {
        return in_text(text, named);
    }
    let part = |name| definition.get_attr(name).unwrap_or_default();
    let found = named.with(
        &field(definition, "apiVersion"),
        &field(definition, "kind"),
        &field(&part("metadata"), "namespace"),
    );
    match found.kind.strip_suffix("List").filter(|_| !part("items").is_undefined()) {
        Some(kind) => as_list(&part("items"))
            .iter()
            .flat_map(|item| in_definition(item, &Use { kind: kind.into(), ..found.clone() }))
            .collect(),
        None => vec![found],
    }
}

/// A template is no YAML until it is rendered, so this goes by the indentation of its lines.
fn in_text(text: &str, named: &Use) -> Vec<Use> {
    let mut lines = Vec::new();
    for line in text.trim_start_matches('\u{feff}').lines() {
        let content = line.trim_start_matches([' ', '-']);
        let (key, value) = content.split_once(':').unwrap_or_default();
        let value = value.split(" #").next().unwrap_or_default().trim().trim_end_matches(',').trim_matches(['"', '\'']);
        lines.push((
            line.len() - content.len(),
            if line.starts_with("---") { "---" } else { key.trim_matches('"') },
            value,
        ));
    }
    let mut uses = Vec::new();
    for document in lines.split(|(_, key, _)| *key == "---") {
        let is_kind = |(_, key, value): &&(usize, &str, &str)| *key == "kind" && !value.ends_with("List");
        let Some(depth) = document.iter().filter(is_kind).map(|(depth, ..)| *depth).min() else { continue };
        let values = |name: &str, depths: std::ops::RangeInclusive<usize>| -> Vec<&str> {
            document
                .iter()
                .filter(|(at, key, _)| *key == name && depths.contains(at))
                .map(|(.., value)| *value)
                .collect()
        };
        let (versions, kinds) = (values("apiVersion", depth..=depth), values("kind", depth..=depth));
        let namespaces = namespaces_in(document, depth);
        for (index, kind) in kinds.iter().enumerate() {
            let own = if versions.len() == kinds.len() { &versions[index..=index] } else { &versions[..] };
            for version in own.iter().chain(own.is_empty().then_some(&"")) {
                uses.extend(namespaces.iter().map(|namespace| named.with(version, kind, namespace)));
            }
        }
    }
    uses
}

fn namespaces_in<'a>(document: &[(usize, &str, &'a str)], depth: usize) -> Vec<&'a str> {
    let (mut namespaces, mut section) = (Vec::new(), "");
    for (at, key, value) in document {
        if *at == depth && !key.is_empty() && key.chars().all(char::is_alphabetic) {
            section = key;
        } else if section == "metadata" && *key == "namespace" {
            namespaces.push(*value);
        }
    }
    if namespaces.is_empty() { vec![""] } else { namespaces }
}

impl Findings {
    pub fn ask_for(&self, grants: &mut Grants, watch: &Watch) -> Vec<String> {
        for Use { access, api_version, kind, namespace } in &self.uses {
            let group = GROUPS
                .iter()
                .find(|(_, kinds)| api_version == "v1" && crate::task::is_among(kinds, &kind.to_lowercase()));
            let api_version = &group.map_or(api_version.clone(), |(group, _)| format!("{group}/v1"));
            let is_parents = *kind == watch.kind && group_of(api_version) == watch.group;
            if is_parents && *access == Access::Status && !is_built_in(api_version) {
                continue;
            }
            for namespaces in self.namespaces(namespace, &mut BTreeSet::new()) {
                grants.read(api_version, kind, namespaces);
                match access {
                    Access::Read => {}
                    Access::Logs => grants.read_logs(namespaces),
                    _ if is_parents && is_built_in(api_version) => grants.manage(api_version, kind, namespaces),
                    Access::Patch | Access::Status => grants.patch(api_version, kind, namespaces),
                    Access::Write => grants.manage(api_version, kind, namespaces),
                }
            }
        }
        if !self.unknown_kinds.is_empty() {
            grants.add_role();
        }
        // Only a run shows whether an object is somebody else's.
        grants.patch_what_is_managed();
        let remedy =
            "only a run shows its kind, so the grants are taken from config/rbac/role.yaml; add any that it lacks";
        self.unknown_kinds.iter().map(|task| format!("{task}: {remedy}")).collect()
    }

    /// Follows a variable to all its values. A spec may still override it, and is then refused by the grants.
    fn namespaces<'a>(&'a self, written: &'a str, followed: &mut BTreeSet<&'a str>) -> Vec<Namespaces<'a>> {
        let expression =
            written.trim().strip_prefix("{{").and_then(|rest| rest.strip_suffix("}}")).unwrap_or_default().trim();
        let expression =
            expression.strip_suffix("| quote").or(expression.strip_suffix("|quote")).unwrap_or(expression).trim();
        let is_own = ["meta.namespace", "metadata.namespace", "meta['namespace']", "meta[\"namespace\"]"]
            .iter()
            .any(|ending| expression.ends_with(ending) && !expression.contains(' '));
        match self.values.get(expression) {
            _ if written.is_empty() || is_own => vec![Namespaces::Own],
            _ if !is_template(written) => vec![Namespaces::Named(written)],
            Some(values) if followed.insert(expression) => {
                values.iter().flat_map(|value| self.namespaces(value, followed)).collect()
            }
            Some(_) => Vec::new(),
            None => vec![Namespaces::Any],
        }
    }
}

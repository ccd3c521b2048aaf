//! Checking templates, wherever they are.

use jinja::yaml::{Content, Node};
use jinja::{Report, entries};

use super::kinds::{Access, Use};
use super::{Checker, Place, names};
use crate::arguments::as_list;
use crate::module::Kind;
use crate::project::one_or_many;
use crate::task::Task;

const CONDITIONS: [&str; 4] = ["when", "until", "failed_when", "changed_when"];

impl Checker<'_> {
    /// Of a task, block, role entry or play.
    pub(super) fn keywords(&mut self, node: &Node, place: &Place) {
        self.conditions(CONDITIONS.iter().flat_map(|keyword| one_or_many(node.get(keyword))), place);
        self.variables(node.get("vars"), place);
        for value in ["module_defaults", "ignore_errors", "no_log"].iter().filter_map(|keyword| node.get(keyword)) {
            self.strings(value, node, place);
        }
    }

    fn conditions<'n>(&mut self, conditions: impl IntoIterator<Item = &'n Node>, place: &Place) {
        for condition in conditions {
            let report = jinja::check_condition(condition.as_str().unwrap_or_default());
            self.note(report, &place.file.path, Some(condition.line));
        }
    }

    pub(super) fn variable_file(&mut self, path: &str, place: &Place) {
        if self.is_new(path, "variables")
            && let Some(file) = self.loaded(self.project.load(path))
        {
            self.variables(Some(&file.root), &place.of(&file));
        }
    }

    pub(super) fn variables(&mut self, node: Option<&Node>, place: &Place) {
        self.loaded(place.file.variables(node));
        for (name, value) in one_or_many(node).iter().filter_map(Node::as_map).flatten() {
            self.variable(name.as_str().unwrap_or_default(), value, place);
        }
    }

    pub(super) fn variable(&mut self, name: &str, value: &Node, place: &Place) {
        self.findings.values.entry(name.into()).or_default().insert(value.to_value().to_string());
        self.strings(value, value, place);
    }

    /// Gives the paths of the template files that the task renders.
    pub(super) fn texts_of(&mut self, task: &Task, place: &Place) -> Vec<String> {
        let (node, mut templates) = (task.node, Vec::new());
        let given = [&task.module_name, "action", "local_action", "args"].into_iter().filter_map(|key| node.get(key));
        for given in given {
            templates.extend(self.strings(given, node, place));
            if task.module.kind == Kind::Assert {
                self.conditions(one_or_many(given.get("that")), place);
            }
        }
        if let Some((keyword, terms)) = task.loop_keyword() {
            templates.extend(self.strings(terms, node, place));
            let problem = keyword.strip_prefix("with_").and_then(|name| jinja::check_lookup(name).err());
            self.report(problem.map(|error| (terms.line, error.message)), &place.file.path);
        }
        for template in task.argument("template").map(as_list).unwrap_or_default() {
            let settings = entries(&template);
            let path =
                settings.iter().find(|(key, _)| key.as_str() == Some("path")).map_or(&template, |(_, path)| path);
            for path in self.files(&path.to_string(), &place.folders("templates"), node, place) {
                // With delimiters of its own, only a run can read it.
                if settings.len() <= 1 {
                    self.template_file(&path, place);
                }
                templates.push(path);
            }
        }
        templates
    }

    /// Checks every string in a value, and gives the paths of the template files that those look up.
    fn strings(&mut self, value: &Node, task: &Node, place: &Place) -> Vec<String> {
        match &value.content {
            Content::List(items) => items.iter().flat_map(|item| self.strings(item, task, place)).collect(),
            Content::Map(fields) => fields.iter().flat_map(|(_, field)| self.strings(field, task, place)).collect(),
            Content::Scalar(scalar) => {
                let Some(text) = scalar.as_str().filter(|_| !scalar.is_safe()) else { return Vec::new() };
                self.note(jinja::check(text), &place.file.path, Some(value.line));
                let mut paths = Vec::new();
                for name in looked_up(text, "template") {
                    paths.extend(self.files(&name, &place.folders("templates"), task, place));
                }
                for path in &paths {
                    self.template_file(path, place);
                }
                for name in looked_up(text, "file").iter().flat_map(|name| names::spelled_out(name, task)) {
                    paths.extend(names::files(self.project, &name, &place.folders("files")));
                }
                paths
            }
        }
    }

    fn template_file(&mut self, path: &str, place: &Place) {
        let Some(text) = self.is_new(path, "template").then(|| self.loaded(self.project.text(path))).flatten() else {
            return;
        };
        let mut folders = place.folders("templates");
        folders.push(crate::project::folder_of(path).into());
        for name in self.note(jinja::check_file(&text), path, None) {
            for path in names::files(self.project, &name, &folders) {
                self.template_file(&path, place);
            }
        }
    }

    /// `line` is that of a string in a YAML file. Gives the names of the templates that it uses.
    fn note(&mut self, report: Report, path: &str, line: Option<usize>) -> Vec<String> {
        self.report(report.problems.into_iter().map(|error| (line.or(error.line).unwrap_or(1), error.message)), path);
        for (api_version, kind) in report.kinds {
            self.findings.uses.insert(Use { access: Access::Read, api_version, kind, namespace: String::new() });
        }
        report.templates
    }
}

/// The first argument of each lookup of this name, with `{{ NAME }}` for each part that is not written out.
fn looked_up(text: &str, lookup: &str) -> Vec<String> {
    let mut names = Vec::new();
    for call in text.split('(').skip(1).map(str::trim_start) {
        let Some((name, rest)) = call.split_once(',') else { continue };
        if name.starts_with(['\'', '"']) && crate::module::short_name(name.trim().trim_matches(['\'', '"'])) == lookup {
            let argument = rest.split([',', ')']).next().unwrap_or_default();
            let part = |part: &str| match part.trim() {
                quoted if quoted.starts_with(['\'', '"']) && quoted.ends_with(['\'', '"']) => {
                    quoted.trim_matches(['\'', '"']).to_owned()
                }
                expression => format!("{{{{ {expression} }}}}"),
            };
            names.push(argument.split(['+', '~']).map(part).collect());
        }
    }
    names
}

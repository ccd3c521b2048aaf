//! What a name with a template in it may turn out to be.

use std::collections::BTreeSet;

use jinja::is_template;
use jinja::yaml::Node;
use wildmatch::WildMatch;

use crate::project::Project;

/// The name for each item of the task's loop, if those are written out.
pub fn spelled_out(name: &str, task: &Node) -> Vec<String> {
    let variable = task.get("loop_control").and_then(|control| control.get("loop_var")?.as_str()).unwrap_or("item");
    let marks = [format!("{{{{ {variable} }}}}"), format!("{{{{{variable}}}}}")];
    let items = ["loop", "with_items", "with_list"].iter().find_map(|keyword| task.get(keyword)?.as_list());
    let texts: Option<Vec<_>> = items.and_then(|items| items.iter().map(Node::as_str).collect());
    match texts.zip(marks.iter().find(|mark| name.contains(*mark))) {
        Some((texts, mark)) => texts.iter().map(|text| name.replace(mark, text)).collect(),
        None => vec![name.into()],
    }
}

/// The name with `*` for each template.
fn pattern(name: &str) -> String {
    let (mut pattern, mut rest) = (String::new(), name);
    while let Some((before, after)) = rest.split_once("{{") {
        pattern = format!("{pattern}{before}*");
        rest = after.split_once("}}").map_or("", |(_, rest)| rest);
    }
    if name.contains("{%") { "*".into() } else { pattern + rest }
}

/// Those in the first folder that has any.
pub fn files(project: &Project, name: &str, folders: &[String]) -> Vec<String> {
    if !is_template(name) {
        return Vec::from_iter(project.find(folders.iter().map(String::as_str), name));
    }
    let pattern = pattern(name);
    let within = |folder: &str, pattern: &str| {
        let folder = project.find([""], folder).unwrap_or_else(|| folder.into());
        let pattern = WildMatch::new(format!("{folder}/{pattern}").trim_start_matches('/'));
        project.files.list(&folder).into_iter().filter(|path| pattern.matches(path)).collect::<Vec<_>>()
    };
    // Such as `{{ role_path }}/tasks/a.yml`, where the template stands for a folder above.
    let anywhere = || {
        pattern
            .strip_prefix("*/")
            .filter(|rest| !rest.starts_with('*'))
            .map(|rest| within("", &format!("*{}", rest.replace("../", ""))))
    };
    let mut found = folders.iter().map(|folder| within(folder.trim_start_matches('/'), &pattern));
    found.find(|paths| !paths.is_empty()).or_else(anywhere).unwrap_or_default()
}

pub fn roles(project: &Project, name: &str, search_path: &[String]) -> Vec<String> {
    let paths = files(project, &format!("{name}/tasks/{{{{ file }}}}"), search_path);
    let folders: BTreeSet<_> =
        paths.iter().filter_map(|path| Some(path.rsplit_once("/tasks/")?.0.to_owned())).collect();
    folders.into_iter().collect()
}

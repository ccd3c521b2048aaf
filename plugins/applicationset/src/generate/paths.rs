//! Which folders or files of a repository a git generator's rules select.

use argo_settings::Glob;
use serde::{Deserialize, Serialize};
use serde_json::json;
use wasmop_sdk::{Entry, EntryKind, Error};

use crate::hold::Yields;
use crate::problem::Problem;

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PathRule {
    path: String,
    #[serde(default)]
    exclude: bool,
}

pub type Compile = fn(&str) -> Result<Glob, Error>;

/// Why the submodule at a path could not be read.
pub type Cause<'a> = &'a dyn Fn(&str) -> Option<Error>;

/// Go's path.Match: a run of stars is one star.
pub const FOLDER_GLOB: Compile = |pattern| Glob::segmented(&pattern.replace('*', "{*}"));
/// Git's pathspec: `*` crosses `/`, and a folder's name means all that it holds.
pub const FILE_GLOB: Compile = |pattern| match pattern.contains(['*', '?', '[']) {
    true => Glob::new(pattern),
    false => Glob::new(&format!("{}{{,/*}}", pattern.trim_end_matches('/'))),
};

pub fn folders<'a>(rules: &[PathRule], entries: &'a [Entry], cause: Cause) -> Result<Vec<&'a Entry>, Problem> {
    let visible = entries.iter().filter(|entry| !entry.path.split('/').any(|segment| segment.starts_with('.')));
    select(rules, FOLDER_GLOB, visible.collect(), cause, |kind| {
        matches!(kind, EntryKind::Directory | EntryKind::Submodule)
    })
}

pub fn files<'a>(rules: &[PathRule], entries: &'a [Entry], cause: Cause) -> Result<Vec<&'a Entry>, Problem> {
    // A link that is broken or leaves the tree fails when read. Skipping it would delete its Applications.
    select(rules, FILE_GLOB, entries.iter().collect(), cause, |kind| {
        !matches!(kind, EntryKind::Directory | EntryKind::Submodule)
    })
}

/// Notes for each rule that includes whether any of `found` is its.
pub fn note_yields(place: &str, rules: &[PathRule], compile: Compile, found: &[&Entry], yields: &mut Yields) {
    let excluded: Vec<_> = rules.iter().filter(|rule| rule.exclude).map(PathRule::pattern).collect();
    for (index, rule) in rules.iter().enumerate().filter(|(_, rule)| !rule.exclude) {
        let finds = compile(&rule.pattern()).is_ok_and(|glob| found.iter().any(|entry| glob.matches(&entry.path)));
        yields.note_subject(&format!("{place}[{index}]"), &json!([rule.pattern(), excluded]), !finds);
    }
}

/// A path is selected if a rule includes it and none excludes it, in any order.
fn select<'a>(
    rules: &[PathRule],
    compile: Compile,
    mut entries: Vec<&'a Entry>,
    cause: Cause,
    is_wanted: fn(&EntryKind) -> bool,
) -> Result<Vec<&'a Entry>, Problem> {
    let globs = |exclude: bool| {
        let invalid = |rule: &PathRule| Problem::generation(format!("the path {:?} is not a valid glob", rule.path));
        let rules = rules.iter().filter(|rule| rule.exclude == exclude);
        rules.map(|rule| compile(&rule.pattern()).map_err(|_| invalid(rule))).collect::<Result<Vec<_>, _>>()
    };
    let (included, excluded) = (globs(false)?, globs(true)?);
    let any = |globs: &[Glob], path: &str| globs.iter().any(|glob| glob.matches(path));

    // What a submodule holds is not known. Taking it for empty would delete Applications.
    for Entry { path, .. } in entries.iter().filter(|entry| entry.kind == EntryKind::Submodule) {
        if any(&excluded, path) || any(&excluded, &format!("{path}/")) {
            continue;
        }
        if let Some(rule) = rules.iter().find(|rule| !rule.exclude && rule.may_match_inside(path, compile)) {
            let unread = cause(path).map_or_else(|| Problem::generation("it is not read"), Problem::from);
            return Err(unread.at(format!(
                "the path {:?} could match inside the git submodule {path:?}, unless you exclude \"{path}/*\"",
                rule.path
            )));
        }
    }
    entries.retain(|entry| is_wanted(&entry.kind) && any(&included, &entry.path) && !any(&excluded, &entry.path));
    Ok(entries)
}

impl PathRule {
    fn pattern(&self) -> String {
        // Neither git nor Go knows {a,b}.
        self.path.trim_start_matches("./").replace('{', "\\{").replace('}', "\\}")
    }

    /// Whether the pattern, or a beginning of it, matches the folder's name and a slash.
    fn may_match_inside(&self, folder: &str, compile: Compile) -> bool {
        let (pattern, inside) = (self.pattern(), format!("{folder}/"));
        let matches = |pattern: &str| compile(pattern).is_ok_and(|glob| glob.matches(&inside));
        // A plain beginning is compared as text, since in a pathspec it would mean a whole folder.
        let mut beginnings = pattern.match_indices(['/', '*', '?', ']']).map(|(last, _)| &pattern[..=last]);
        matches(&pattern)
            || beginnings.any(|start| if start.contains(['*', '?', '[']) { matches(start) } else { start == inside })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A rule that starts with `!` excludes.
    fn selected(
        select: impl for<'a> Fn(&[PathRule], &'a [Entry], Cause) -> Result<Vec<&'a Entry>, Problem>,
        rules: &str,
    ) -> Result<String, String> {
        let entries = [
            ("apps", EntryKind::Directory),
            ("apps/a", EntryKind::Directory),
            ("apps/a/c.json", EntryKind::File),
            ("apps/a/dev", EntryKind::Directory),
            ("apps/vendor", EntryKind::Submodule),
        ];
        let entries = entries.map(|(path, kind)| Entry { path: path.into(), kind });
        let rule = |text: &str| PathRule { path: text.trim_start_matches('!').into(), exclude: text.starts_with('!') };
        let found = select(&rules.split(' ').map(rule).collect::<Vec<_>>(), &entries, &|_| None)
            .map_err(|problem| problem.message)?;
        Ok(found.iter().map(|entry| &*entry.path).collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn a_submodule_is_a_folder_and_never_a_file() {
        assert_eq!(selected(folders, "apps/*").unwrap(), "apps/a apps/vendor");
        assert_eq!(selected(folders, "apps/* apps/*/dev !apps/vendor/*").unwrap(), "apps/a apps/a/dev apps/vendor");
        assert_eq!(selected(files, "apps/vendo?").unwrap(), "");
        assert_eq!(selected(files, "apps !apps/vendor/*").unwrap(), "apps/a/c.json");
    }

    #[test]
    fn a_pattern_that_could_match_inside_a_submodule_fails_by_name() {
        let of_folders =
            ["apps/*/dev", "*/*/*", "apps/vendor/x/y", "apps/[u-w]endor/*"].map(|rules| selected(folders, rules));
        let of_files = ["*.json", "apps", "apps/vendor", "apps/*/c.json", "apps/vendor/c.json", "*.json !apps/a"];
        for result in of_folders.into_iter().chain(of_files.map(|rules| selected(files, rules))) {
            assert!(result.unwrap_err().contains("submodule \"apps/vendor\""));
        }
    }

    #[test]
    fn a_submodule_that_is_out_of_reach_or_excluded_is_passed_over() {
        for rules in ["apps/a/*", "apps/*/dev !apps/vendor", "apps/a/dev apps/vendors/*"] {
            assert_eq!(selected(folders, rules).unwrap(), "apps/a/dev");
        }
        for rules in ["apps/a/*.json", "apps/a/c.json", "apps/a", "*.json !apps/vendor"] {
            assert_eq!(selected(files, rules).unwrap(), "apps/a/c.json");
        }
    }
}

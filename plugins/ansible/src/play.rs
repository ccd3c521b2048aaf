//! What a play may have.

use jinja::yaml::Node;

use crate::module::short_name;
use crate::project::one_or_many;
use crate::task::{Problem, is_among, is_local, unsupported_keywords};

const KEYWORDS: &str = "hosts gather_facts gather_subset gather_timeout vars_files roles pre_tasks tasks post_tasks handlers \
    force_handlers serial strategy order max_fail_percentage";

/// The file that an `import_playbook` names.
pub fn imported(play: &Node) -> Option<&str> {
    play.as_map()?.iter().find(|(key, _)| key.as_str().is_some_and(is_import))?.1.as_str()
}

pub fn problems(play: &Node) -> Vec<Problem> {
    let mut problems = unsupported_keywords(play, |key| is_among(KEYWORDS, key) || is_import(key));
    let mut hosts = one_or_many(play.get("hosts")).iter().filter_map(Node::as_str).flat_map(|hosts| hosts.split(','));
    if imported(play).is_none() && !hosts.any(is_local) {
        problems.push((play.line, "a play needs `hosts: localhost`, since there is no other host".into()));
    }
    problems
}

fn is_import(key: &str) -> bool {
    short_name(key) == "import_playbook"
}

//! `ignoreDifferences`: gives a manifest the live values of the fields that do not count.

mod additions;
mod managers;

use argo_settings::{Glob, JqPath, pointer};
use serde_json::Value;

use crate::api::IgnoreRule;
use crate::resource::{Key, items};
use crate::trouble::Trouble;

/// Object keys and array indexes.
type Path = Vec<String>;

pub struct Rules<'a>(Vec<Rule<'a>>);

struct Rule<'a> {
    spec: &'a IgnoreRule,
    group: Glob,
    kind: Glob,
    queries: Vec<JqPath>,
    /// What is wrong with its paths.
    fault: Option<String>,
}

#[derive(Default)]
pub struct Ignored {
    /// The manifest with the live values, if any of them differ.
    pub manifest: Option<Value>,
    /// The same with the ignored fields that only the live object has, if there are any.
    pub completed: Option<Value>,
    /// JSON pointers to those fields.
    pub added: Vec<String>,
    /// JSON pointers into the live object.
    pointers: Vec<String>,
}

impl<'a> Rules<'a> {
    /// `general` are the rules for all Applications, each with where it is set.
    pub fn new(specs: &'a [IgnoreRule], general: &'a [(String, IgnoreRule)]) -> Result<Self, Trouble> {
        let mut rules = Vec::new();
        for (index, spec) in specs.iter().enumerate() {
            let rule = Rule::new(spec, &format!("spec.ignoreDifferences[{index}]"))?;
            if let Some(why) = rule.fault {
                return Err(Trouble::spec(why));
            }
            rules.push(rule);
        }
        for (place, spec) in general {
            rules.push(Rule::new(spec, place)?);
        }
        Ok(Self(rules))
    }

    /// A broken rule for all Applications stops only those with an object that it covers.
    pub fn check(&self, key: &Key) -> Result<(), Trouble> {
        match self.matching(key).find_map(|rule| rule.fault.as_ref()) {
            Some(why) => Err(Trouble::spec(why)),
            None => Ok(()),
        }
    }

    pub fn needs_managed_fields(&self, key: &Key) -> bool {
        self.matching(key).any(|rule| !rule.spec.managed_fields_managers.is_empty())
    }

    pub fn apply(&self, key: &Key, desired: &Value, live: &Value) -> Ignored {
        let paths = |object| self.matching(key).flat_map(move |rule| rule.paths(object, live));
        let mut differing: Vec<_> = paths(desired)
            .filter_map(|path| {
                let (wanted, actual) = (desired.pointer(&pointer::of(&path))?, counterpart(desired, live, &path));
                (Some(wanted) != actual && !names_the_object(&path)).then_some((path, actual))
            })
            .collect();
        // From the back, so that removing an array's item moves none that is still to come.
        differing.sort_by_key(|(path, _)| std::cmp::Reverse((path.len(), path.last().map(String::len), path.clone())));
        differing.dedup();
        let mut manifest = None;
        for (path, actual) in differing {
            set(manifest.get_or_insert_with(|| desired.clone()), &path, actual);
        }
        let in_live: Vec<_> = paths(live).collect();
        let pointers = in_live.iter().map(|path| pointer::of(path)).collect();
        let owned =
            self.matching(key).flat_map(|rule| managers::paths_and_items(&rule.spec.managed_fields_managers, live));
        let (mut completed, mut added) = (None, Vec::new());
        for path in owned.chain(in_live).filter(|path| additions::is_writable(path)) {
            let completed = completed.get_or_insert_with(|| manifest.as_ref().unwrap_or(desired).clone());
            if additions::add(completed, live, &path) {
                added.push(pointer::of(&path));
            }
        }
        Ignored { manifest, completed: completed.filter(|_| !added.is_empty()), added, pointers }
    }

    fn matching(&self, key: &Key) -> impl Iterator<Item = &Rule<'a>> {
        self.0.iter().filter(|Rule { spec, group, kind, .. }| {
            group.matches(&key.group)
                && kind.matches(&key.kind)
                && (spec.name.is_empty() || spec.name == key.name)
                && (spec.namespace.is_empty() || spec.namespace == key.namespace)
        })
    }
}

impl<'a> Rule<'a> {
    fn new(spec: &'a IgnoreRule, place: &str) -> Result<Self, Trouble> {
        let glob = |pattern| Glob::new(pattern).map_err(|error| Trouble::spec(error.message).about(place));
        let queries = match spec.json_pointers.iter().find(|pointer| !pointer.starts_with('/')) {
            Some(wrong) => Err(format!("{wrong:?} is not a JSON pointer such as /spec/replicas")),
            None => spec.jq_path_expressions.iter().map(|text| JqPath::new(text)).collect(),
        };
        let fault = queries.as_ref().err().map(|why| format!("{place}: {why}"));
        Ok(Self {
            spec,
            group: glob(&spec.group)?,
            kind: glob(&spec.kind)?,
            queries: queries.unwrap_or_default(),
            fault,
        })
    }

    fn paths(&self, object: &Value, live: &Value) -> Vec<Path> {
        let unescape = |segment: &str| segment.replace("~1", "/").replace("~0", "~");
        let pointed = self.spec.json_pointers.iter().map(|pointer| pointer.split('/').skip(1).map(unescape).collect());
        let queried = self.queries.iter().flat_map(|query| query.paths(object));
        pointed.chain(queried).chain(managers::paths(&self.spec.managed_fields_managers, live, object)).collect()
    }
}

impl Ignored {
    /// Whether a change at this JSON pointer does not count.
    pub fn covers(&self, changed: &str) -> bool {
        self.pointers.iter().any(|ignored| pointer::is_within(changed, ignored))
    }
}

/// JSON pointers to the fields that these managers own.
pub fn owned_by(is_chosen: impl Fn(&str) -> bool, live: &Value) -> Vec<String> {
    let names = items(&live["metadata"]["managedFields"]).filter_map(|entry| entry["manager"].as_str());
    let chosen: Vec<_> = names.filter(|name| is_chosen(name)).map(String::from).collect();
    managers::paths(&chosen, live, live).iter().map(|path| pointer::of(path)).collect()
}

fn names_the_object(path: &[String]) -> bool {
    matches!(pointer::of(path).as_str(), "" | "/metadata")
}

/// The live value for a path of the manifest. Items are matched by name, as a webhook may have added some.
fn counterpart<'a>(mut desired: &Value, mut live: &'a Value, path: &[String]) -> Option<&'a Value> {
    for (depth, segment) in path.iter().enumerate() {
        (desired, live) = match desired {
            Value::Array(wanted) => {
                let index: usize = segment.parse().ok()?;
                let item = wanted.get(index)?;
                let is_unique = |name: &&Value| wanted.iter().filter(|other| other["name"] == **name).count() == 1;
                let name_is_ignored = path[depth + 1..] == ["name"];
                match item.get("name").filter(|name| is_unique(name) && !name_is_ignored) {
                    Some(name) => (item, items(live).find(|other| other["name"] == *name)?),
                    None => (item, live.get(index)?),
                }
            }
            _ => (desired.get(segment)?, live.get(segment)?),
        };
    }
    Some(live)
}

fn set(manifest: &mut Value, path: &[String], value: Option<&Value>) {
    let Some((last, parents)) = path.split_last() else { return };
    match (value, manifest.pointer_mut(&pointer::of(if value.is_some() { path } else { parents }))) {
        (Some(value), Some(place)) => place.clone_from(value),
        (None, Some(Value::Object(fields))) => drop(fields.remove(last)),
        (None, Some(Value::Array(items))) => {
            if let Some(index) = last.parse().ok().filter(|index| *index < items.len()) {
                items.remove(index);
            }
        }
        _ => {}
    }
}

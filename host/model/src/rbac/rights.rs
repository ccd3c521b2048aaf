//! Sets of RBAC rights, and the rules that state them.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

/// A namespace, or None for the whole cluster.
pub type Scope = Option<String>;

/// What one access review asks about.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Right {
    pub scope: Scope,
    pub group: String,
    /// A plural, with `/` and a subresource if it is about one.
    pub resource: String,
    /// None for any.
    pub name: Option<String>,
    pub verb: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rights(BTreeSet<Right>);

impl FromIterator<Right> for Rights {
    fn from_iter<I: IntoIterator<Item = Right>>(rights: I) -> Self {
        Self(rights.into_iter().collect())
    }
}

impl Rights {
    /// With no names, on objects of any name.
    pub fn grant(&mut self, scopes: &[Scope], group: &str, resource: &str, names: &[String], verbs: &[&str]) {
        let names = if names.is_empty() { vec![None] } else { names.iter().cloned().map(Some).collect() };
        for scope in scopes {
            for name in &names {
                self.0.extend(verbs.iter().map(|verb| Right {
                    scope: scope.clone(),
                    group: group.into(),
                    resource: resource.into(),
                    name: name.clone(),
                    verb: (*verb).into(),
                }));
            }
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Right> {
        self.0.iter()
    }

    pub fn covers(&self, right: &Right) -> bool {
        self.0.contains(right) || self.has_wider(right)
    }

    pub fn allows_everywhere(&self, verb: &str, group: &str, resource: &str) -> bool {
        self.covers(&Right {
            scope: None,
            group: group.into(),
            resource: resource.into(),
            name: None,
            verb: verb.into(),
        })
    }

    fn has_wider(&self, right: &Right) -> bool {
        // Each bit widens one field.
        (1..32).any(|bits: u8| {
            let widened = |bit: u8, own: &String| if bits & bit == 0 { own.clone() } else { "*".into() };
            let wider = Right {
                scope: right.scope.clone().filter(|_| bits & 1 == 0),
                group: widened(2, &right.group),
                resource: widened(4, &right.resource),
                name: right.name.clone().filter(|_| bits & 8 == 0),
                verb: widened(16, &right.verb),
            };
            wider != *right && self.0.contains(&wider)
        })
    }

    /// The same rights, less those that a wider one implies.
    pub fn essential(&self) -> impl Iterator<Item = &Right> {
        self.iter().filter(|right| !self.has_wider(right))
    }

    /// The `rules` of a ClusterRole, and of a Role in each namespace.
    pub fn rules(&self) -> BTreeMap<Scope, Vec<Value>> {
        let verbs = gather(self.essential().map(|right| {
            let Right { scope, group, resource, name, verb } = right;
            ((scope, group, resource, name), verb)
        }));
        let names =
            gather(verbs.into_iter().map(|((scope, group, resource, name), verbs)| {
                ((scope, group, resource, verbs, name.is_some()), name)
            }));
        let resources = gather(
            names
                .into_iter()
                .map(|((scope, group, resource, verbs, _), names)| ((scope, group, verbs, names), resource)),
        );
        gather(resources.into_iter().map(|((scope, group, verbs, names), resources)| {
            let mut rule = json!({"apiGroups": [group], "resources": resources, "verbs": verbs});
            if names.iter().all(|name| name.is_some()) {
                rule["resourceNames"] = json!(names);
            }
            (scope.clone(), rule)
        }))
    }
}

fn gather<K: Ord, V>(pairs: impl Iterator<Item = (K, V)>) -> BTreeMap<K, Vec<V>> {
    let mut gathered = BTreeMap::<K, Vec<V>>::new();
    pairs.for_each(|(key, value)| gathered.entry(key).or_default().push(value));
    gathered
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::json;

    fn random_right(random: &mut fastrand::Rng) -> Right {
        let mut pick = |choices: [&str; 3]| choices[random.usize(..3)].to_owned();
        Right {
            scope: Some(pick(["", "a", "b"])).filter(|namespace| !namespace.is_empty()),
            group: pick(["", "apps", "*"]),
            resource: pick(["pods", "pods/log", "*"]),
            name: Some(pick(["", "x", "y"])).filter(|name| !name.is_empty()),
            verb: pick(["get", "patch", "delete"]),
        }
    }

    /// As the API server reads a rule.
    fn permits(scope: &Scope, rule: &Value, right: &Right) -> bool {
        let lists = |field: &str, own: &str| json::items(&rule[field]).iter().any(|each| each == own || each == "*");
        (scope.is_none() || *scope == right.scope)
            && lists("apiGroups", &right.group)
            && lists("resources", &right.resource)
            && lists("verbs", &right.verb)
            && (rule["resourceNames"].is_null() || right.name.as_ref().is_some_and(|name| lists("resourceNames", name)))
    }

    #[test]
    fn the_rules_permit_what_was_granted_and_nothing_else() {
        let mut random = fastrand::Rng::with_seed(1);
        for size in (0..30).cycle().take(90) {
            let rights: Rights = (0..size).map(|_| random_right(&mut random)).collect();
            let rules = rights.rules();
            for asked in (0..40).map(|_| random_right(&mut random)).chain(rights.iter().cloned()) {
                let permitted =
                    rules.iter().any(|(scope, rules)| rules.iter().any(|rule| permits(scope, rule, &asked)));
                assert_eq!(permitted, rights.covers(&asked), "{asked:?} under {rules:?}");
            }
        }
    }
}

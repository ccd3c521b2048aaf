//! What a plugin asks for that its Reconciler does not grant.

use serde_json::{Value, json};
use wasmop_model::reconciler::{Access, Permissions, UrlUse};
use wasmop_model::{Kind, Resource, json};

use super::Candidate;

/// Not what the current plugin asks for too, which somebody has chosen to withhold.
pub async fn newly_needed(candidate: &Candidate) -> Permissions {
    let lacking = beyond(&candidate.plugin.permissions, &candidate.spec.permissions);
    if lacking == Permissions::default() {
        return lacking;
    }
    match candidate.current_plugin().await {
        Ok(current) => beyond(&lacking, &current.permissions),
        Err(error) => {
            tracing::warn!(
                "the current plugin may ask for some of the same permissions, but cannot be loaded: {error:#}"
            );
            lacking
        }
    }
}

/// A rule for each resource of which `given` allows less than is asked.
fn beyond(asked: &Permissions, given: &Permissions) -> Permissions {
    let (asked, mut lacking) = (json!(asked), json!({}));
    let manage: fn(&Permissions, Access) -> Result<(), String> = Permissions::check_manage;
    for (verb, check) in [("manage", manage), ("patch", Permissions::check_patch), ("read", Permissions::check_read)] {
        let rules = json::items(&asked[verb]).iter().flat_map(one_for_each_resource);
        lacking[verb] = rules.filter(|rule| !covers(rule, |access| check(given, access).is_ok())).collect();
    }
    let is_admitted = |access: Access| {
        let resource = Resource { namespaced: !access.namespace.is_empty(), ..access.resource.clone() };
        given.rules_to_admit(&resource).is_ok()
    };
    let rules = json::items(&asked["admit"]).iter().flat_map(one_for_each_resource);
    lacking["admit"] = rules.filter(|rule| !covers(rule, is_admitted)).collect();
    let listed = json!(given);
    for (field, purpose) in [("sources", UrlUse::Sources), ("http", UrlUse::Http), ("clusters", UrlUse::Clusters)] {
        let is_given = |glob: &Value| {
            json::items(&listed[field]).iter().any(|listed| listed == glob || listed == "*")
                || json::text(glob).parse().is_ok_and(|url| given.check_url(purpose, &url).is_ok())
        };
        lacking[field] = json::items(&asked[field]).iter().filter(|glob| !is_given(glob)).cloned().collect();
    }
    serde_json::from_value(lacking).unwrap_or_default()
}

fn one_for_each_resource(rule: &Value) -> impl Iterator<Item = Value> {
    json::items(&rule["apiGroups"]).iter().flat_map(move |group| {
        json::items(&rule["resources"]).iter().map(move |resource| {
            let mut narrow = rule.clone();
            (narrow["apiGroups"], narrow["resources"]) = (json!([group]), json!([resource]));
            narrow
        })
    })
}

/// A glob or `*` that is asked for is taken as a name, which only a grant as wide matches.
fn covers(rule: &Value, allows: impl Fn(Access) -> bool) -> bool {
    const OWN: &str = "the parent's";
    let kind = Kind::new(&format!("{}/v1", json::text(&rule["apiGroups"][0])), "Any");
    let resource = Resource { plural: json::text(&rule["resources"][0]).into(), ..Resource::guess(&kind) };
    let cluster_scope = (rule["clusterScoped"] == true).then_some("");
    let mut namespaces = json::items(&rule["namespaces"]).iter().map(json::text).chain([OWN]).chain(cluster_scope);
    let listed = json::items(&rule["resourceNames"]);
    let names: Vec<_> = listed.iter().map(Value::as_str).chain(listed.is_empty().then_some(None)).collect();
    namespaces.all(|namespace| {
        names.iter().all(|&name| allows(Access { resource: &resource, namespace, name, own_namespace: Some(OWN) }))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lacking(asked: Value, given: Value) -> Value {
        json!(beyond(&serde_json::from_value(asked).unwrap(), &serde_json::from_value(given).unwrap()))
    }

    #[test]
    fn a_wider_grant_covers_what_is_asked_and_a_narrower_one_does_not() {
        let narrow = json!({"read": [{"apiGroups": [""], "resources": ["secrets"], "resourceNames": ["a"]}], "http": ["https://a.test/x/*"]});
        let wide = json!({"read": [{"apiGroups": ["*"], "resources": ["*"], "namespaces": ["t-*"]}], "http": ["https://a.test"]});
        assert_eq!(lacking(narrow.clone(), wide.clone()), json!({}));
        assert_eq!(lacking(wide.clone(), narrow), wide);
    }

    #[test]
    fn only_the_resources_that_lack_are_named() {
        let manage = |resources: &[&str]| json!({"manage": [{"apiGroups": [""], "resources": resources}]});
        assert_eq!(lacking(manage(&["pods", "services"]), manage(&["pods"])), manage(&["services"]));
    }
}

//! Asking the API server which of a Reconciler's rights the host lacks.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};
use wasmop_cluster::{Address, ApiError, Connection};
use wasmop_model::rbac::{CLUSTER, Choices, Needs, Right, Rights, Scope};
use wasmop_model::reconciler::Spec;
use wasmop_model::{Kind, Resource, Write, json};

const AT_ONCE: usize = 8;
/// So that the answer fits in a condition. The rest show once these have been granted.
const MAX_MISSING: usize = 100;
const MAX_TEXT: usize = 4000;
/// A review of rules needs a namespace. No Role can be in this one, so only what holds everywhere is listed.
const NO_NAMESPACE: &str = "no.namespace";

/// The rules that the host's own identity lacks for a Reconciler, as YAML to put under a role's `rules`.
///
/// What a `serviceAccount` lacks is left out: it is there to have less. With all rights in place
/// this takes one request, and one more for each namespace that has rights of its own.
pub async fn missing_rights(connection: &Connection, name: &str, spec: &Spec) -> Result<Option<String>, ApiError> {
    let kind = spec.target.kind();
    let served = connection.discovery.catalog().await?.exact(&kind);
    let parents = served.unwrap_or_else(|| Resource::guess(&kind).into());
    // `wasmop install` refuses such a spec too, so no rule could be offered.
    let Ok(needs) = Needs::of(name, spec, &parents, &connection.own_namespace, &Choices::default()) else {
        return Ok(None);
    };

    let mut held = BTreeMap::from([(None, listed_rights(connection, &None).await?)]);
    let mut doubtful: Vec<Right> = needs.host.essential().filter(|right| !held[&None].covers(right)).cloned().collect();
    let namespaces: BTreeSet<Scope> =
        doubtful.iter().map(|right| right.scope.clone()).filter(Option::is_some).collect();
    for scope in namespaces {
        held.insert(scope.clone(), listed_rights(connection, &scope).await?);
    }
    doubtful.retain(|right| !held[&right.scope].covers(right));

    // Only RBAC lists its rules. Another authorizer may still allow these.
    let reviews = stream::iter(doubtful).map(|right| unless_allowed(connection, right)).buffered(AT_ONCE);
    let missing: Vec<Right> =
        reviews.try_filter_map(|right| std::future::ready(Ok(right))).take(MAX_MISSING).try_collect().await?;
    Ok((!missing.is_empty()).then(|| as_text(&missing.into_iter().collect())))
}

async fn review(connection: &Connection, kind: &str, spec: Value) -> Result<Value, ApiError> {
    let resource = Resource::guess(&Kind::new("authorization.k8s.io/v1", kind));
    let body = json!({"apiVersion": resource.kind.api_version, "kind": kind, "spec": spec});
    Ok(connection.write(Address::new(&resource, "", ""), "", &Write::Create(body)).await?.value()?["status"].take())
}

/// What holds in a scope, stated as if it held everywhere.
async fn listed_rights(connection: &Connection, scope: &Scope) -> Result<Rights, ApiError> {
    let namespace = scope.as_deref().unwrap_or(NO_NAMESPACE);
    let status = review(connection, "SelfSubjectRulesReview", json!({"namespace": namespace})).await?;
    let mut rights = Rights::default();
    for rule in json::items(&status["resourceRules"]) {
        let texts = |field: &str| json::items(&rule[field]).iter().map(json::text);
        let (names, verbs): (Vec<String>, Vec<&str>) =
            (texts("resourceNames").map(Into::into).collect(), texts("verbs").collect());
        for group in texts("apiGroups") {
            for resource in texts("resources") {
                rights.grant(CLUSTER, group, resource, &names, &verbs);
            }
        }
    }
    Ok(rights)
}

async fn unless_allowed(connection: &Connection, right: Right) -> Result<Option<Right>, ApiError> {
    let (resource, subresource) = right.resource.split_once('/').unwrap_or((&right.resource, ""));
    let attributes = json!({
        "namespace": right.scope,
        "group": right.group,
        "resource": resource,
        "subresource": subresource,
        "name": right.name,
        "verb": right.verb,
    });
    let status = review(connection, "SelfSubjectAccessReview", json!({"resourceAttributes": attributes})).await?;
    Ok((status["allowed"] != true).then_some(right))
}

fn as_text(missing: &Rights) -> String {
    let mut lines = Vec::new();
    for (scope, rules) in missing.rules() {
        lines.push(
            scope.map_or("# In a ClusterRole:".into(), |namespace| format!("# In a Role in namespace {namespace}:")),
        );
        for rule in rules {
            let fields: Vec<_> = json::fields(&rule).map(|(key, list)| format!("{key}: {list}")).collect();
            lines.push(format!("- {{{}}}", fields.join(", ")));
        }
    }
    // Whole lines, since part of a rule cannot be pasted.
    let mut length = 0;
    lines.retain(|line| {
        length += line.len() + 1;
        length <= MAX_TEXT
    });
    lines.join("\n")
}

use std::collections::BTreeMap;

use wasmop_sdk::prelude::*;
use wasmop_sdk::{Description, Operation, Review, Rule, Tree, Verdict, Version, Webhook};

use crate::{Config, Hello, Spec};

#[derive(Serialize, Deserialize, JsonSchema)]
struct OldSpec {
    replicas: u32,
    text: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Labelled {
    metadata: Labels,
}

#[derive(Serialize, Deserialize)]
struct Labels {
    labels: Option<BTreeMap<String, String>>,
}

fn mutate(review: &mut Review<Hello>, _: &Context) -> Result<Verdict> {
    review.object.spec.text.get_or_insert("Grüße".into());
    Ok(Verdict::allow())
}

fn validate(review: &Review<Hello>, _: &Context) -> Result<Verdict> {
    let (size, old) = (review.object.spec.size, review.old.as_ref().map(|old| old.spec.size));
    if review.object.annotation("broken").is_some() {
        return Err(Failure::transient("the validator is broken"));
    }
    let verdict = if size > 10 { Verdict::refuse("spec.size is over 10") } else { Verdict::allow() };
    let seen = json!([review.operation, review.user.username, review.dry_run, old]);
    Ok(verdict.warn(seen.to_string()))
}

fn guard(review: &Review<Hello>, _: &Context) -> Result<Verdict> {
    Ok(review.object.annotation("keep").map_or_else(Verdict::allow, Verdict::refuse))
}

fn label(review: &mut Review<Labelled>, context: &Context) -> Result<Verdict> {
    if let Some(labels) = context.cluster().get_kind::<Value>("v1", "ConfigMap", "labels")? {
        review.object.metadata.labels = Option::deserialize(&labels["data"])?;
    }
    Ok(Verdict::allow())
}

fn amend(description: &mut Description, config: Config) -> Result<()> {
    if let Ok(tool) = Tree::packed().read("tool") {
        description.options["tools"] = json!([String::from_utf8_lossy(&tool)]);
        description.warnings.push("a tool is packed".into());
    }
    if !config.webhooks {
        for (part, keys) in
            [(&mut description.options, ["admission", "converts"]), (&mut description.permissions, ["admit", "patch"])]
        {
            part.as_object_mut().expect("an object").retain(|key, _| !keys.contains(&key.as_str()));
        }
        description.crds[0]["spec"]["versions"].as_array_mut().expect("a list").truncate(1);
    }
    Ok(())
}

pub fn add(plugin: Plugin) -> Plugin {
    let to_own = |old: OldSpec| Ok(Spec { size: old.replicas, text: old.text, ..Spec::default() });
    let from_own = |own: Spec| Ok(OldSpec { replicas: own.size, text: own.text });
    plugin
        .mutate(mutate)
        .validate(validate)
        .webhook(Webhook::validate(guard).operations(&[Operation::Delete]))
        .webhook(Webhook::mutate(label).kind("v1", "ServiceAccount"))
        .admits(Rule::new("", "serviceaccounts"))
        .patches("apps", "deployments")
        .version(Version::new("v1alpha1", to_own, from_own).deprecated("use v1"))
        .amend(amend)
}

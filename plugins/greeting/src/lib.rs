//! Greeting: a kind with two versions, a default and a check.

use wasmop_sdk::prelude::*;
use wasmop_sdk::{Review, Verdict, Version};

#[derive(Serialize, Deserialize, JsonSchema)]
struct Spec {
    first: String,
    last: Option<String>,
    /// `en`, `fr` or `nl`. Any other is greeted in English.
    language: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct SpecV1alpha1 {
    /// The first name, then the last.
    name: String,
}

fn from_v1alpha1(old: SpecV1alpha1) -> Result<Spec> {
    let mut words = old.name.split_whitespace();
    let first = words.next().unwrap_or_default().into();
    let last = words.collect::<Vec<_>>().join(" ");
    Ok(Spec { first, last: Some(last).filter(|last| !last.is_empty()), language: None })
}

// The host keeps what this loses: the language, and where a first name of two words ends.
fn to_v1alpha1(spec: Spec) -> Result<SpecV1alpha1> {
    Ok(SpecV1alpha1 { name: full_name(&spec) })
}

fn full_name(spec: &Spec) -> String {
    let words = [&spec.first].into_iter().chain(&spec.last).flat_map(|name| name.split_whitespace());
    words.collect::<Vec<_>>().join(" ")
}

fn set_defaults(review: &mut Review<Parent<Spec>>, _: &Context) -> Result<Verdict> {
    review.object.spec.language.get_or_insert("en".into());
    Ok(Verdict::allow())
}

fn validate(review: &Review<Parent<Spec>>, _: &Context) -> Result<Verdict> {
    if review.object.spec.first.trim().is_empty() {
        return Ok(Verdict::refuse("spec.first is empty; give a first name (in v1alpha1, spec.name)"));
    }
    Ok(Verdict::allow())
}

fn reconcile(greeting: &Parent<Spec>, _: &Context) -> Result<Response> {
    let hello = match greeting.spec.language.as_deref() {
        Some("fr") => "Bonjour",
        Some("nl") => "Hallo",
        _ => "Hello",
    };
    Ok(Response::new().with(Object::apply(json!({
        "apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": greeting.name()},
        "data": {"message": format!("{hello}, {}!", full_name(&greeting.spec))},
    }))))
}

wasmop_sdk::plugin!(
    Plugin::new("examples.wasmop.dev/v1", "Greeting", reconcile)
        .crd(|crd| crd)
        .version(Version::new("v1alpha1", from_v1alpha1, to_v1alpha1))
        .mutate(set_defaults)
        .validate(validate)
        .manages("", "configmaps")
);

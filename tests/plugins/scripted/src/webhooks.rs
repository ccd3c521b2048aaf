//! Admission and conversion, as the Reconciler's `config` and the object's annotations say.

use wasmop_sdk::prelude::*;
use wasmop_sdk::{Description, Level, Review, Verdict};

use crate::{answers, items, misbehave, substitute, text};

pub fn describe(description: &mut Description, config: Value) -> Result<()> {
    let Some(options) = description.options.as_object_mut() else { return Ok(()) };
    options.remove("admission");
    options.remove("converts");
    if let Some(mut admission) = config["admission"].as_object().cloned() {
        for step in ["mutate", "validate"] {
            admission.insert(step.into(), admission.contains_key(step).into());
        }
        options.insert("admission".into(), admission.into());
    }
    if config.get("versions").is_some() {
        options.insert("converts".into(), true.into());
    }
    Ok(())
}

/// Adds the versions of `config` to a CRD that has one.
pub fn add_versions(crd: &mut Value, config: &Value) {
    let Some(versions) = crd["spec"]["versions"].as_array_mut() else { return };
    for (name, script) in config["versions"].as_object().into_iter().flatten() {
        let mut version = versions[0].clone();
        version["name"] = json!(name);
        version["served"] = json!(script["served"] != false);
        version["storage"] = json!(script["storage"] == true);
        if script["storage"] == true {
            versions[0]["storage"] = json!(false);
        }
        versions.push(version);
    }
}

fn script(step: &str, otherwise: &Value, context: &Context) -> Result<Value> {
    context.log(Level::Info, &format!("scripted {step}"), &[]);
    let metadata = &context.parent_json()["metadata"];
    let mut script = match metadata["annotations"][format!("test.wasmop.dev/{step}")].as_str() {
        Some(annotation) => wasmop_sdk::serde_json::from_str(annotation)?,
        None => otherwise.clone(),
    };
    substitute(&mut script, "$NAMESPACE", text(&metadata["namespace"]));
    substitute(&mut script, "$NAME", text(&metadata["name"]));
    Ok(script)
}

/// What every step can do. It gives the answers of the reads.
fn play(script: &mut Value, context: &Context) -> Result<Vec<Value>> {
    let answers = answers(script, context)?;
    misbehave::perform(text(&script["misbehave"]), Response::new(), context);
    match script["fail"].as_str() {
        Some(message) => Err(Failure::transient(message)),
        None => Ok(answers),
    }
}

fn judge(step: &str, review: &Review, context: &Context) -> Result<(Verdict, Value)> {
    let mut script = script(step, &context.config::<Value>()?["admission"][step], context)?;
    let answers = play(&mut script, context)?;
    let mut verdict = script["refuse"].as_str().map_or_else(Verdict::allow, Verdict::refuse);
    verdict.warnings = items(&script["warn"]).iter().map(|warning| text(warning).into()).collect();
    if script["quietReads"] != true {
        verdict.warnings.extend(answers.iter().map(|answer| format!("read {answer}")));
    }
    if script["echo"] == true {
        let content = |object: &Value| object.get("data").unwrap_or(&object["spec"]).clone();
        let given = json!({
            "operation": review.operation,
            "object": content(&review.object),
            "old": review.old.as_ref().map(content),
            "user": review.user.username,
            "dryRun": review.dry_run,
        });
        verdict.warnings.push(format!("{step} {given}"));
    }
    Ok((verdict, script))
}

pub fn mutate(review: &mut Review, context: &Context) -> Result<Verdict> {
    let (verdict, script) = judge("mutate", review, context)?;
    if let Some(patch) = script.get("patch") {
        merge(&mut review.object, patch);
    }
    Ok(verdict)
}

pub fn validate(review: &Review, context: &Context) -> Result<Verdict> {
    Ok(judge("validate", review, context)?.0)
}

pub fn convert(mut object: Value, api_version: &str, context: &Context) -> Result<Value> {
    let config = context.config::<Value>()?;
    let mut script = script("convert", &config["convert"], context)?;
    play(&mut script, context)?;
    let version = |api_version: &str| &config["versions"][api_version.rsplit('/').next().unwrap_or_default()];
    let (from, to) = (version(text(&object["apiVersion"])), version(api_version));
    if let Some(spec) = object.get_mut("spec").and_then(Value::as_object_mut) {
        let renames = |version: &Value| version["rename"].as_object().cloned().unwrap_or_default().into_iter();
        let up = renames(from).map(|(own, other)| (text(&other).to_owned(), own));
        let down = renames(to).map(|(own, other)| (own, text(&other).to_owned()));
        for (old, new) in up.chain(down) {
            if let Some(value) = spec.remove(&old) {
                spec.insert(new, value);
            }
        }
        spec.retain(|key, _| !items(&to["drop"]).iter().any(|dropped| dropped == key));
    }
    object["apiVersion"] = json!(api_version);
    if let Some(patch) = script.get("patch") {
        merge(&mut object, patch);
    }
    Ok(object)
}

fn merge(target: &mut Value, patch: &Value) {
    match (target, patch) {
        (Value::Object(fields), Value::Object(changes)) => {
            for (key, change) in changes {
                if change.is_null() {
                    fields.remove(key);
                } else {
                    merge(fields.entry(key).or_insert(Value::Null), change);
                }
            }
        }
        (target, patch) => *target = patch.clone(),
    }
}

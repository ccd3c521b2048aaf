//! Turns the host's webhook calls into calls of a `Plugin`, and the results back.

use std::rc::Rc;

use serde_json::Value;

use super::exported::{Definition, parse, report_panics, text};
use super::exports::wasmop::webhooks::{admission, conversion};
use super::imported::Imports;
use crate::{Context, Failure, Operation, Plugin, Result, Review};

impl<T: Definition> admission::Guest for T {
    fn mutate(review: admission::Review) -> Result<admission::Verdict, String> {
        admit(&T::plugin(), true, &review).map_err(|failure| failure.message)
    }

    fn validate(review: admission::Review) -> Result<admission::Verdict, String> {
        admit(&T::plugin(), false, &review).map_err(|failure| failure.message)
    }
}

impl<T: Definition> conversion::Guest for T {
    fn convert(object: String, api_version: String, config: String) -> Result<String, String> {
        report_panics();
        let convert = || T::plugin().call_convert(&api_version, &context(parse(&object)?, &config)?);
        convert().map(|converted| text(&converted)).map_err(|failure| failure.message)
    }
}

fn context(object: Value, config: &str) -> Result<Context> {
    Ok(Context::of_webhook(object, parse(config)?, Rc::new(Imports)))
}

fn admit(plugin: &Plugin, mutating: bool, review: &admission::Review) -> Result<admission::Verdict> {
    report_panics();
    let (operation, object, old) = match (review.operation.as_str(), &review.object, &review.old_object) {
        ("CREATE", Some(object), _) => (Operation::Create, object, None),
        ("UPDATE", Some(object), old) => (Operation::Update, object, old.as_deref()),
        ("DELETE", _, Some(old)) => (Operation::Delete, old, None),
        (other, ..) => return Err(Failure::permanent(format!("a review of {other} has no object that the SDK knows"))),
    };
    let context = context(parse(object)?, &review.config)?;
    let review = Review {
        operation,
        object: context.parent.clone(),
        old: old.map(parse).transpose()?,
        user: parse(&review.user)?,
        dry_run: review.dry_run,
    };
    let verdict = plugin.call_admission(mutating, review, &context)?;
    Ok(admission::Verdict {
        object: verdict.object.as_ref().map(text),
        refusal: verdict.refusal,
        warnings: verdict.warnings,
        options: String::new(),
    })
}

//! The option `readyWhen`: a CEL expression over the live object that stands in for the health rule of its kind.
//!
//! It comes from a plugin and runs outside the sandbox, so nothing in it may build a large value or loop for long.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use kube_cel::cel::common::ast::{CallExpr, ComprehensionExpr, Expr, IdedExpr, operators};
use kube_cel::cel::{self, Context, ExecutionError};
use parking_lot::Mutex;
use serde_json::Value;

use crate::interface::{Health, HealthState};
use crate::message::shortened;

const MAX_BYTES: usize = 1024;
const MAX_DEPTH: u16 = 32;
const MAX_STEPS: u32 = 10_000;
/// For steps that are slow, as over a large object.
const MAX_TIME: Duration = Duration::from_secs(1);
const REMEMBERED: usize = 256;
const FUNCTIONS: &str = "size contains startsWith endsWith matches int uint double string timestamp duration";
/// Counts the steps of loops. No expression can spell it.
const STEP: &str = "@step";

/// Parsing takes far longer than evaluating.
static PARSED: LazyLock<Mutex<HashMap<String, Arc<IdedExpr>>>> = LazyLock::new(Mutex::default);

pub fn check(text: &str) -> Result<(), String> {
    parse(text).map(|_| ())
}

pub fn health(text: &str, object: &Value) -> Health {
    let degraded = |why: &str| Health::new(HealthState::Degraded, format!("readyWhen {why}"));
    let Ok(expression) = parse(text) else { return degraded("is not valid") };
    // An error may quote the object's values, so none is passed on.
    match catch_unwind(AssertUnwindSafe(|| evaluate(&expression, object))) {
        Ok((_, steps)) if steps > MAX_STEPS => {
            degraded(&format!("takes over {MAX_STEPS} steps or {MAX_TIME:?}; simplify it"))
        }
        Ok((Ok(cel::Value::Bool(true)), _)) => Health::new(HealthState::Healthy, ""),
        Ok((
            Ok(cel::Value::Bool(false)) | Err(ExecutionError::NoSuchKey(_) | ExecutionError::IndexOutOfBounds(_)),
            _,
        )) => Health::new(HealthState::Progressing, format!("waiting until {}", shortened(text, 200))),
        Ok((Ok(_), _)) => degraded("gives neither true nor false"),
        _ => degraded("does not fit the types of the object's fields"),
    }
}

fn evaluate(expression: &IdedExpr, object: &Value) -> (cel::ResolveResult, u32) {
    let (mut context, steps, began) = (Context::default(), Arc::new(AtomicU32::new(0)), Instant::now());
    let counter = steps.clone();
    context.add_function(STEP, move |goes_on: bool| {
        let cost = if began.elapsed() > MAX_TIME { MAX_STEPS } else { 1 };
        counter.fetch_add(cost, Ordering::Relaxed).saturating_add(cost) <= MAX_STEPS && goes_on
    });
    context.add_variable_from_value("self", to_cel(object));
    (context.resolve(expression), steps.load(Ordering::Relaxed))
}

/// Whole numbers are signed and a null field is absent, as in Kubernetes' own use of CEL.
fn to_cel(value: &Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(flag) => cel::Value::Bool(*flag),
        Value::Number(number) => {
            number.as_i64().map_or_else(|| cel::Value::Float(number.as_f64().unwrap_or_default()), cel::Value::Int)
        }
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => items.iter().map(to_cel).collect::<Vec<_>>().into(),
        Value::Object(fields) => {
            let present = fields.iter().filter(|(_, field)| !field.is_null());
            present.map(|(name, field)| (name.clone(), to_cel(field))).collect::<HashMap<_, _>>().into()
        }
    }
}

fn parse(text: &str) -> Result<Arc<IdedExpr>, String> {
    if let Some(known) = PARSED.lock().get(text) {
        return Ok(known.clone());
    }
    if text.len() > MAX_BYTES {
        return Err(format!("it is longer than the limit of {MAX_BYTES} bytes"));
    }
    let parser = || cel::parser::Parser::new().max_recursion_depth(MAX_DEPTH);
    let mut expression = match catch_unwind(|| parser().parse(text)) {
        Ok(Ok(expression)) => expression,
        Ok(Err(faults)) => {
            let first = faults
                .errors
                .first()
                .map(|fault| format!(" at column {}: {}", fault.pos.1, shortened(&fault.msg, 200)));
            return Err(format!("it is not valid CEL{}", first.unwrap_or_default()));
        }
        Err(_) => return Err("it is not valid CEL".into()),
    };
    bound(&mut expression, &["self"], MAX_DEPTH)?;
    let (expression, mut parsed) = (Arc::new(expression), PARSED.lock());
    if parsed.len() >= REMEMBERED {
        parsed.clear();
    }
    parsed.insert(text.into(), expression.clone());
    Ok(expression)
}

/// Refuses what has no bound, and has each loop count its steps.
fn bound(node: &mut IdedExpr, variables: &[&str], depth: u16) -> Result<(), String> {
    let depth = depth.checked_sub(1).ok_or_else(|| format!("it is nested deeper than the limit of {MAX_DEPTH}"))?;
    match &mut node.expr {
        Expr::Literal(_) => Ok(()),
        Expr::Ident(name) if variables.contains(&name.as_str()) => Ok(()),
        Expr::Ident(name) => Err(format!("`{name}` is not defined; the object is `self`, as in `self.status.ready`")),
        Expr::Select(select) => bound(&mut select.operand, variables, depth),
        Expr::List(list) => list.elements.iter_mut().try_for_each(|item| bound(item, variables, depth)),
        Expr::Call(CallExpr { func_name: name, target, args }) => {
            if name.starts_with(char::is_alphabetic) && !FUNCTIONS.split(' ').any(|known| known == name) {
                return Err(format!(
                    "it has no function `{name}`; it has has, all, exists, exists_one, filter, {}",
                    FUNCTIONS.replace(' ', ", ")
                ));
            }
            // A chain of `map`s could double a value with each.
            if name == operators::ADD
                && matches!(&args[..], [_, IdedExpr { expr: Expr::List(list), .. }] if list.elements.iter().any(|item| !matches!(item.expr, Expr::Ident(_))))
            {
                return Err("it may not build a list, as `map` does; use all, exists or filter".into());
            }
            target.as_deref_mut().into_iter().chain(args).try_for_each(|part| bound(part, variables, depth))
        }
        Expr::Comprehension(comprehension) => {
            let ComprehensionExpr { iter_range, iter_var, accu_var, loop_cond, loop_step, .. } = &mut **comprehension;
            bound(iter_range, variables, depth)?;
            bound(loop_step, &[variables, &[iter_var.as_str(), accu_var.as_str()]].concat(), depth)?;
            let counted = CallExpr { func_name: STEP.into(), target: None, args: vec![loop_cond.clone()] };
            loop_cond.expr = Expr::Call(counted);
            Ok(())
        }
        Expr::Map(_) | Expr::Struct(_) | Expr::Unspecified => Err("it may not build a map or a message".into()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use HealthState::{Degraded, Healthy, Progressing};

    #[test]
    fn true_is_healthy_and_false_or_a_missing_field_is_not_yet() {
        let status =
            json!({"n": 2, "phase": "Up", "gone": null, "conditions": [{"type": "A", "status": "True"}], "none": []});
        let object = json!({"metadata": {"generation": 2, "labels": {"a/b": "c"}}, "status": status});
        for (text, state) in [
            ("self.status.phase == 'Up' && self.status.n + 1 > self.metadata.generation", Healthy),
            ("self.status.conditions.exists(c, c.type == 'A' && c.status == 'True')", Healthy),
            ("self.status.conditions.filter(c, c.type == 'A').all(c, c.status == 'True')", Healthy),
            ("self.status.conditions.exists_one(c, c.type in ['A', 'B'])", Healthy),
            ("self.metadata.labels['a/b'].matches('^c$') && size(self.status.none) == 0", Healthy),
            ("self.status.absent == 1 || has(self.status.phase)", Healthy),
            ("self.status.phase == 'Down'", Progressing),
            ("self.spec.absent.ready", Progressing),
            ("has(self.spec.ready)", Progressing),
            ("self.status.gone.ready", Progressing),
            ("self.status.none[0].ready", Progressing),
            ("self.metadata.labels['x'] == 'y'", Progressing),
            ("self.status.conditions.exists(c, c.reason == 'Done')", Progressing),
            ("self.status.phase", Degraded),
            ("self.status.phase > 1", Degraded),
        ] {
            assert_eq!(check(text), Ok(()), "{text}");
            assert_eq!(health(text, &object).state, state, "{text}");
        }
    }

    #[test]
    fn what_does_not_parse_or_has_no_bound_is_refused() {
        for (text, word) in [
            ("self.status ==", "not valid CEL"),
            ("", "not valid CEL"),
            ("'é\\", "not valid CEL"),
            ("status.ready", "`status` is not defined"),
            ("lists.range(9).size() > 1", "no function `range`"),
            ("['a'].map(x, x + x).size() > 1", "may not build a list"),
            ("A{b: 1}", "may not build"),
            (&format!("{}true{}", "(".repeat(500), ")".repeat(500)), "not valid CEL"),
            (&format!("self{}", ".a".repeat(500)), "nested deeper"),
            (&"true && ".repeat(200), "longer"),
        ] {
            let refusal = check(text).unwrap_err();
            assert!(refusal.contains(word), "{text}: {refusal}");
        }
    }

    #[test]
    fn nested_loops_are_stopped() {
        let text = "self.l.all(a, self.l.all(b, self.l.all(c, self.l.all(d, a == d)))) || true";
        assert!(health(text, &json!({"l": vec![1; 500]})).message.contains("steps"));
    }
}

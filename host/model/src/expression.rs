//! CEL expressions over an object, `self`.
//!
//! They come from a plugin and run outside the sandbox, so nothing in them may build a large value or loop for long.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use kube_cel::cel::common::ast::{CallExpr, ComprehensionExpr, Expr, IdedExpr, operators};
use kube_cel::cel::{self, Context, ExecutionError};
use parking_lot::Mutex;
use serde_json::Value;

use crate::message::shortened;

const MAX_BYTES: usize = 1024;
const MAX_DEPTH: u16 = 32;
pub const MAX_STEPS: u32 = 10_000;
/// For steps that are slow, as over a large object.
pub const MAX_TIME: Duration = Duration::from_secs(1);
const REMEMBERED: usize = 256;
const FUNCTIONS: &str = "size contains startsWith endsWith matches int uint double string timestamp duration";
/// Counts the steps of loops. No expression can spell it.
const STEP: &str = "@step";

/// Parsing takes far longer than evaluating.
static PARSED: LazyLock<Mutex<HashMap<String, Arc<IdedExpr>>>> = LazyLock::new(Mutex::default);

/// An object on which expressions are evaluated. It is converted once, and only if one needs that.
pub struct Subject<'a> {
    object: &'a Value,
    converted: OnceCell<(Context<'static>, Arc<Mutex<Spent>>)>,
}

/// Why an expression has no value. An error may quote the object's values, so none is passed on.
#[derive(Debug, PartialEq)]
pub enum NoValue {
    Invalid,
    TooSlow,
    MissingField,
    WrongType,
}

struct Spent {
    began: Instant,
    steps: u32,
}

impl<'a> Subject<'a> {
    pub fn new(object: &'a Value) -> Self {
        Self { object, converted: OnceCell::new() }
    }

    pub fn evaluate(&self, text: &str) -> Result<Value, NoValue> {
        let expression = parse(text).map_err(|_| NoValue::Invalid)?;
        let (context, spent) = self.converted.get_or_init(|| convert(self.object));
        *spent.lock() = Spent { began: Instant::now(), steps: 0 };
        match catch_unwind(AssertUnwindSafe(|| context.resolve(&expression))) {
            _ if spent.lock().steps > MAX_STEPS => Err(NoValue::TooSlow),
            Ok(Ok(value)) => Ok(from_cel(&value)),
            Ok(Err(ExecutionError::NoSuchKey(_) | ExecutionError::IndexOutOfBounds(_))) => Err(NoValue::MissingField),
            _ => Err(NoValue::WrongType),
        }
    }

    /// What a JSON pointer or an expression gives. Null if that is nothing.
    pub fn value(&self, source: &str) -> Value {
        match source {
            "" => Value::Null,
            pointer if pointer.starts_with('/') => self.object.pointer(pointer).cloned().unwrap_or_default(),
            text => self.evaluate(text).unwrap_or_default(),
        }
    }

    /// Whether it gives anything but false.
    pub fn holds(&self, source: &str) -> bool {
        !matches!(self.value(source), Value::Null | Value::Bool(false))
    }
}

pub fn check(text: &str) -> Result<(), String> {
    parse(text).map(|_| ())
}

fn convert(object: &Value) -> (Context<'static>, Arc<Mutex<Spent>>) {
    let (mut context, spent) = (Context::default(), Arc::new(Mutex::new(Spent { began: Instant::now(), steps: 0 })));
    let counter = spent.clone();
    context.add_function(STEP, move |goes_on: bool| {
        let mut spent = counter.lock();
        let cost = if spent.began.elapsed() > MAX_TIME { MAX_STEPS } else { 1 };
        spent.steps = spent.steps.saturating_add(cost);
        spent.steps <= MAX_STEPS && goes_on
    });
    context.add_variable_from_value("self", to_cel(object));
    (context, spent)
}

fn from_cel(value: &cel::Value) -> Value {
    match value {
        cel::Value::Bool(flag) => (*flag).into(),
        cel::Value::Int(number) => (*number).into(),
        cel::Value::UInt(number) => (*number).into(),
        cel::Value::Float(number) => (*number).into(),
        cel::Value::String(text) => text.as_str().into(),
        cel::Value::List(items) => items.iter().map(from_cel).collect(),
        cel::Value::Map(fields) => fields.map.iter().map(|(name, field)| (name.to_string(), from_cel(field))).collect(),
        _ => Value::Null,
    }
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

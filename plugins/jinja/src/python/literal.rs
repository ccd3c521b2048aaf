//! Python's `literal_eval`, with which Ansible reads a list or a dict out of a template's text.

use std::fmt;
use std::iter::Peekable;
use std::sync::Arc;
use std::vec::IntoIter;

use minijinja::machinery::{Token, tokenize};
use minijinja::value::{Enumerator, Object, ObjectRepr, Value};

use crate::python::operators;
use crate::python::types::{MAX_DEPTH, Python, entries, tuple};

/// A list or dict that was read from text. Where text is wanted, it is that text again.
#[derive(Debug)]
pub(crate) struct Literal {
    value: Value,
    pub text: String,
}

impl Object for Literal {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        if self.value.is_map() { ObjectRepr::Map } else { ObjectRepr::Seq }
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.value.as_object()?.get_value(key)
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        if self.value.is_map() {
            Enumerator::Values(entries(&self.value).into_iter().map(|(key, _)| key).collect())
        } else {
            Enumerator::Seq(self.value.len().unwrap_or(0))
        }
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// The list, dict or boolean that a template's text spells.
pub(crate) fn convert(text: &str) -> Option<Value> {
    match text.trim_end_matches('\n') {
        "True" => Some(Value::from(true)),
        "False" => Some(Value::from(false)),
        _ if text.starts_with(['[', '{']) => {
            Some(Value::from_object(Literal { value: parse(text)?, text: text.to_owned() }))
        }
        _ => None,
    }
}

/// Nothing is evaluated: names, calls and operators make it `None`.
pub(crate) fn parse(text: &str) -> Option<Value> {
    if let Ok(value) = crate::json::parse(text) {
        return Some(value);
    }
    let mut tokens = tokenize(text, true, Default::default())
        .map(|token| token.ok().map(|(token, _)| token))
        .collect::<Option<Vec<_>>>()?
        .into_iter()
        .peekable();
    let value = read(&mut tokens, 0)?;
    tokens.next().is_none().then_some(value)
}

fn read(tokens: &mut Peekable<IntoIter<Token>>, depth: usize) -> Option<Value> {
    if depth > MAX_DEPTH {
        return None;
    }
    let open = match tokens.next()? {
        Token::Ident("True" | "true") => return Some(Value::from(true)),
        Token::Ident("False" | "false") => return Some(Value::from(false)),
        Token::Ident("None" | "null") => return Some(Value::from(())),
        Token::Str(text) => return Some(Value::from(text)),
        Token::String(text) => return Some(Value::from(&*text)),
        Token::Int(number) => return Some(Value::from(number)),
        Token::Float(number) => return Some(Value::from(number)),
        Token::Minus => return operators::apply(&Value::from(0), "-", &read(tokens, depth + 1)?).ok(),
        open @ (Token::BracketOpen | Token::BraceOpen | Token::ParenOpen) => open,
        _ => return None,
    };
    let is_close = |token: &Token| matches!(token, Token::BracketClose | Token::BraceClose | Token::ParenClose);
    let (mut keys, mut items) = (Vec::new(), Vec::new());
    while !is_close(tokens.peek()?) {
        if matches!(open, Token::BraceOpen) {
            keys.push(read(tokens, depth + 1)?);
            tokens.next_if(|token| matches!(token, Token::Colon))?;
        }
        items.push(read(tokens, depth + 1)?);
        if tokens.next_if(|token| matches!(token, Token::Comma)).is_none() {
            break;
        }
    }
    match (open, tokens.next()?) {
        (Token::BracketOpen, Token::BracketClose) => Some(Value::from(items)),
        (Token::ParenOpen, Token::ParenClose) => Some(tuple(items)),
        (Token::BraceOpen, Token::BraceClose) => Some(Value::from_pairs(keys.into_iter().zip(items))),
        _ => None,
    }
}

//! Conditions, which are expressions without braces that may yet have templates in them.
//!
//! Ansible pastes each template's result into the condition and evaluates the whole. Here, a result that any
//! data went into is pasted only as a literal.

use crate::error::{Result, fail};
use crate::python::literal;
use crate::python::print::{repr, to_text};
use crate::python::types::{Python, to_bool};
use crate::source::expression_length;
use crate::templar::Templar;

pub(crate) fn has_templates(text: &str) -> bool {
    (text.contains("{{") && text.contains("}}")) || (text.starts_with("{%") && text.contains("%}"))
}

pub(crate) fn evaluate(templar: &Templar, text: &str) -> Result<bool> {
    let text = text.trim();
    if text.is_empty() {
        return Ok(true);
    }
    let expression = if !has_templates(text) {
        text.to_owned()
    } else if text.starts_with("{%") || (text.starts_with("{{") && expression_length(text) == text.len()) {
        let (value, used_data) = templar.tracking(|| templar.string(text));
        let value = value?;
        match value.as_str().map(str::trim) {
            None | Some("") => return value.truth(),
            Some(text) if used_data => return to_bool(&value).map_or_else(|| as_literal(text)?.truth(), Ok),
            Some(text) => text.to_owned(),
        }
    } else {
        paste(templar, text)?
    };
    templar.bare(&expression)?.truth()
}

fn paste(templar: &Templar, mut text: &str) -> Result<String> {
    let (mut out, mut quote) = (String::new(), None);
    while let Some(c) = text.chars().next() {
        let mut length = c.len_utf8();
        if text.starts_with("{{") {
            length = expression_length(text);
            let (value, used_data) = templar.tracking(|| templar.string(&text[..length]));
            let value = value?;
            match value.as_str() {
                _ if quote.is_some() => {
                    out.push_str(&to_text(&value)?.replace('\\', "\\\\").replace('\'', "\\'").replace('"', "\\\""));
                }
                Some(text) if !used_data => out.push_str(text),
                // After a dot, a word can only be a key.
                Some(key) if out.ends_with('.') && key.chars().all(|c| c.is_alphanumeric() || c == '_') => {
                    out.push_str(key)
                }
                Some(text) => out.push_str(&repr(&as_literal(text)?)?),
                None => out.push_str(&repr(&value)?),
            }
        } else {
            match (quote, c) {
                (Some(_), '\\') => length += text[1..].chars().next().map_or(0, char::len_utf8),
                (Some(open), _) if c == open => quote = None,
                (None, '\'' | '"') => quote = Some(c),
                _ => {}
            }
            out.push_str(&text[..length]);
        }
        text = &text[length..];
    }
    Ok(out)
}

fn as_literal(text: &str) -> Result<minijinja::Value> {
    let Some(value) = literal::parse(text) else {
        fail!(
            "a template in this condition gave text that is data, which is never evaluated; write the condition without {{{{ }}}}"
        )
    };
    Ok(value)
}

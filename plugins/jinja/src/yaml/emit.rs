//! Writes YAML with PyYAML's layout, so that checksums and ConfigMaps stay as Ansible made them.

use minijinja::value::{Value, ValueKind};

use crate::error::{Result, fail};
use crate::json::key_text;
use crate::python::types::{MAX_DEPTH, Python, entries};
use crate::undefined;
use crate::yaml::scalar;

/// The arguments of `yaml.dump`.
pub(crate) struct Style {
    pub indent: usize,
    pub width: usize,
    /// `None` puts only the collections of scalars in brackets.
    pub flow: Option<bool>,
    /// The quote to put around every scalar.
    pub quote: Option<char>,
    pub sort_keys: bool,
    pub explicit_start: bool,
    pub explicit_end: bool,
}

struct Emitter<'a> {
    style: &'a Style,
    out: String,
    column: usize,
    /// Whether the line has nothing yet but indentation and dashes.
    at_indentation: bool,
    after_space: bool,
}

#[derive(Clone, Copy, Default)]
struct Place {
    /// The indentation of the enclosing collection.
    indent: Option<usize>,
    depth: usize,
    in_flow: bool,
    is_key: bool,
    in_map: bool,
}

impl Style {
    pub fn dump(&self, value: &Value) -> Result<String> {
        let mut emitter =
            Emitter { style: self, out: String::new(), column: 0, at_indentation: true, after_space: true };
        if self.explicit_start {
            emitter.indicator("---", true);
        }
        emitter.node(value, Place::default())?;
        emitter.new_line(0);
        Ok(emitter.out + if self.explicit_end { "...\n" } else { "" })
    }
}

impl Emitter<'_> {
    fn push(&mut self, c: char) {
        self.out.push(c);
        self.column = if c == '\n' { 0 } else { self.column + 1 };
        (self.at_indentation, self.after_space) = (c == '\n', c == '\n');
    }

    fn indicator(&mut self, text: &str, spaced: bool) {
        if spaced && !self.after_space {
            self.push(' ');
        }
        text.chars().for_each(|c| self.push(c));
    }

    fn new_line(&mut self, indent: usize) {
        if !self.at_indentation || self.column > indent || (self.column == indent && !self.after_space) {
            self.push('\n');
        }
        while self.column < indent {
            self.push(' ');
        }
        (self.at_indentation, self.after_space) = (true, true);
    }

    fn node(&mut self, value: &Value, place: Place) -> Result<()> {
        undefined::check(value)?;
        if place.depth > MAX_DEPTH {
            fail!("a value is nested more than {MAX_DEPTH} deep");
        }
        let mut members: Vec<_> = match value.kind() {
            ValueKind::Map => entries(value).into_iter().map(|(key, item)| (Some(key), item)).collect(),
            ValueKind::Seq | ValueKind::Iterable => value.items()?.into_iter().map(|item| (None, item)).collect(),
            _ => return self.scalar(value, place),
        };
        if self.style.sort_keys {
            members.sort_by(|a, b| a.0.cmp(&b.0));
        }
        let only_scalars = || members.iter().all(|(_, item)| !item.is_list() && !item.is_map());
        let in_flow = place.in_flow || members.is_empty() || self.style.flow.unwrap_or_else(only_scalars);
        let indent = match place.indent {
            None if in_flow => self.style.indent,
            None => 0,
            Some(indent) if !in_flow && place.in_map && value.is_list() => indent,
            Some(indent) => indent + self.style.indent,
        };
        let inner =
            Place { indent: Some(indent), depth: place.depth + 1, in_flow, is_key: false, in_map: value.is_map() };
        if in_flow {
            self.indicator(if value.is_map() { "{" } else { "[" }, true);
            self.after_space = true;
        }
        for (index, (key, item)) in members.iter().enumerate() {
            if in_flow && index > 0 {
                self.indicator(",", false);
            }
            if !in_flow || self.column > self.style.width {
                self.new_line(indent);
            }
            if let Some(key) = key {
                self.node(key, Place { is_key: true, ..inner })?;
                self.indicator(":", false);
            } else if !in_flow {
                self.indicator("-", true);
                self.at_indentation = true;
            }
            self.node(item, inner)?;
        }
        if in_flow {
            self.indicator(if value.is_map() { "}" } else { "]" }, false);
        }
        Ok(())
    }

    fn scalar(&mut self, value: &Value, place: Place) -> Result<()> {
        let mut text = key_text(value)?;
        if value.is_number() && !text.contains('.') {
            text = text.replace('e', ".0e").replace("inf", ".inf").replace("nan", ".nan");
        }
        let quote = match value.kind() {
            ValueKind::String | ValueKind::Undefined => quote_for(&text, place, self.style.quote),
            _ => None,
        };
        let indent = place.indent.unwrap_or(0) + self.style.indent;
        let mark = quote.map(String::from).unwrap_or_default();
        self.indicator(&mark, true);
        let chars: Vec<char> = text.chars().collect();
        for (index, &c) in chars.iter().enumerate() {
            let (previous, next) = (chars[..index].last().copied(), chars.get(index + 1).copied());
            let may_fold = c == ' '
                && !place.is_key
                && self.column > self.style.width
                && next.is_some()
                && previous.is_some_and(|c| c != ' ');
            match quote {
                Some('"') if may_fold => {
                    self.new_line(indent);
                    if next == Some(' ') {
                        self.push('\\');
                    }
                }
                Some('"') => self.indicator(&escaped(c), false),
                _ if may_fold && next != Some(' ') => self.new_line(indent),
                Some(_) if c == '\n' => {
                    self.indicator(if previous == Some('\n') { "\n" } else { "\n\n" }, false);
                    if next != Some('\n') {
                        self.new_line(indent);
                    }
                }
                Some(_) if c == '\'' => self.indicator("''", false),
                _ => self.push(c),
            }
        }
        self.indicator(&mark, false);
        Ok(())
    }
}

fn is_special(c: char) -> bool {
    (c.is_control() && c != '\n') || c > '\u{fffd}' || matches!(c, '\u{feff}' | '\u{2028}' | '\u{2029}')
}

fn escaped(c: char) -> String {
    match c {
        '\n' | '\t' | '\r' | '"' | '\\' => c.escape_default().to_string(),
        '\0' => "\\0".to_owned(),
        '\x1b' => "\\e".to_owned(),
        _ if !is_special(c) => c.to_string(),
        ..='\u{ff}' => format!("\\x{:02X}", c as u32),
        ..='\u{ffff}' => format!("\\u{:04X}", c as u32),
        _ => format!("\\U{:08X}", c as u32),
    }
}

fn quote_for(text: &str, place: Place, wanted: Option<char>) -> Option<char> {
    if text.contains(is_special)
        || text.contains(" \n")
        || text.contains("\n ")
        || (place.is_key && text.contains('\n'))
    {
        return Some('"');
    }
    let has_other_type = scalar::resolve(text).as_str().is_none() || matches!(text, "<<" | "=") || is_timestamp(text);
    let has_indicator = text.starts_with(|c| "#,[]{}&*!|>'\"%@` ".contains(c))
        || ["---", "...", "- ", "? "].iter().any(|start| text.starts_with(start))
        || matches!(text, "-" | "?")
        || text.ends_with([' ', ':'])
        || ["\n", ": ", " #"].iter().any(|part| text.contains(part))
        || (place.in_flow && text.contains([',', '?', '[', ']', '{', '}', ':']));
    wanted.or((has_other_type || has_indicator).then_some('\''))
}

fn is_timestamp(text: &str) -> bool {
    let shape = text.replace(|c: char| c.is_ascii_digit(), "0").replace(['T', 't'], " ").replace('+', "-");
    let zone = shape.strip_prefix("0000-00-00 00:00:00").map(|rest| rest.trim_start_matches(['.', '0']).trim_start());
    shape == "0000-00-00" || matches!(zone, Some("" | "Z" | "-0" | "-00" | "-0:00" | "-00:00"))
}

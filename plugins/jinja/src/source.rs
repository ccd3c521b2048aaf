//! A template's text, prepared as Ansible prepares it for Jinja.

use std::borrow::Cow;

use minijinja::Value;
use minijinja::machinery::{Token, tokenize};
use minijinja::syntax::SyntaxConfig;

use crate::error::{Error, Result, fail};
use crate::python::literal;

pub fn is_template(text: &str) -> bool {
    text.contains("{{") || text.contains("{%") || text.contains("{#") || text.starts_with("#jinja2:")
}

pub(crate) enum Origin<'a> {
    /// A string in a task or a variable.
    Value,
    File(&'a str),
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Default)]
pub(crate) struct Source {
    pub path: Option<String>,
    pub text: String,
    /// Whether the text is an expression without braces.
    pub bare: bool,
    /// 1 if a header was taken off.
    pub skipped_lines: usize,
    pub settings: Vec<(String, Value)>,
}

impl Source {
    pub fn new(text: &str, origin: Origin, settings: &[(String, Value)]) -> Result<Source> {
        let mut source = Source { settings: settings.to_vec(), ..Source::default() };
        let mut text = text.trim_start_matches('\u{feff}');
        if let Some(rest) = text.strip_prefix("#jinja2:") {
            let header;
            (header, text) = rest.split_once('\n').unwrap_or((rest, ""));
            source.skipped_lines = 1;
            for setting in header.split(',') {
                let parsed = setting
                    .split_once(':')
                    .and_then(|(key, value)| Some((key.trim().to_owned(), literal::parse(value)?)));
                source
                    .settings
                    .push(parsed.ok_or_else(|| Error::new("write the #jinja2: header as key: value pairs").at(1))?);
            }
        }
        source.text = text.replace("\r\n", "\n");
        match origin {
            Origin::File(path) => source.path = Some(path.to_owned()),
            Origin::Value if text.contains('\\') => source.text = double_backslashes(&source.text),
            Origin::Value => {}
        }
        Ok(source)
    }

    pub fn expression(text: &str) -> Source {
        Source { text: text.to_owned(), bare: true, ..Source::default() }
    }

    pub fn syntax(&self) -> Result<SyntaxConfig> {
        let mut builder = SyntaxConfig::builder();
        builder.trim_blocks(true);
        let mut delimiters = ["{%", "%}", "{{", "}}", "{#", "#}"].map(str::to_owned);
        for (key, value) in &self.settings {
            match key.as_str() {
                "trim_blocks" => _ = builder.trim_blocks(value.is_true()),
                "lstrip_blocks" => _ = builder.lstrip_blocks(value.is_true()),
                "keep_trailing_newline" => _ = builder.keep_trailing_newline(value.is_true()),
                "line_statement_prefix" => _ = builder.line_statement_prefix(value.to_string()),
                "line_comment_prefix" => _ = builder.line_comment_prefix(value.to_string()),
                "block_start_string" => delimiters[0] = value.to_string(),
                "block_end_string" => delimiters[1] = value.to_string(),
                "variable_start_string" => delimiters[2] = value.to_string(),
                "variable_end_string" => delimiters[3] = value.to_string(),
                "comment_start_string" => delimiters[4] = value.to_string(),
                "comment_end_string" => delimiters[5] = value.to_string(),
                _ => fail!("the template setting '{key}' is not supported"),
            }
        }
        let [a, b, c, d, e, f] = delimiters;
        Ok(builder.block_delimiters(a, b).variable_delimiters(c, d).comment_delimiters(e, f).build()?)
    }

    /// Jinja allows Python's colon in `{% if ready: %}`, and minijinja does not.
    pub fn without_colons(&self) -> Result<Cow<'_, str>> {
        let mut text = Cow::from(&self.text);
        if self.text.split(':').skip(1).any(|rest| rest.trim_start_matches([' ', '-', '+']).starts_with("%}")) {
            let tokens: Vec<_> = tokenize(&self.text, false, self.syntax()?).map_while(|token| token.ok()).collect();
            for pair in tokens.windows(2) {
                if let [(Token::Colon, colon), (Token::BlockEnd, _)] = pair {
                    text.to_mut().replace_range(colon.start_offset as usize..colon.end_offset as usize, " ");
                }
            }
        }
        Ok(text)
    }

    /// Ansible ends a result with at least as many newlines as its template has.
    pub fn restore_newlines(&self, mut text: String) -> String {
        let count = |text: &str| text.len() - text.trim_end_matches('\n').len();
        text.push_str(&"\n".repeat(count(&self.text).saturating_sub(count(&text))));
        text
    }
}

/// The length of the `{{ … }}` that the text starts with.
pub(crate) fn expression_length(text: &str) -> usize {
    let (mut quote, mut escaped, mut depth) = (None, false, 0);
    for (index, c) in text.char_indices().skip(2) {
        match (quote, c) {
            _ if escaped => escaped = false,
            (Some(_), '\\') => escaped = true,
            (Some(open), _) if c == open => quote = None,
            (None, '"' | '\'') => quote = Some(c),
            (None, '{') => depth += 1,
            (None, '}') if depth > 0 => depth -= 1,
            (None, '}') if text[index..].starts_with("}}") => return index + 2,
            _ => {}
        }
    }
    text.len()
}

/// YAML has already read the escapes in a value, so Ansible keeps Jinja from reading those within `{{ }}` again.
fn double_backslashes(mut text: &str) -> String {
    let mut out = String::new();
    while let Some(start) = text.find('{') {
        out.push_str(&text[..start]);
        text = &text[start..];
        let tag = text.strip_prefix("{%").map(|tag| tag.trim_start_matches(['-', '+', ' ']));
        let length = match tag {
            Some(tag) if tag.starts_with("raw") => text.find("endraw"),
            Some(_) => text.find("%}"),
            None => text.starts_with("{{").then(|| expression_length(text)),
        };
        let (part, rest) = text.split_at(length.unwrap_or(1));
        out.push_str(&if tag.is_none() { part.replace('\\', "\\\\") } else { part.to_owned() });
        text = rest;
    }
    out + text
}

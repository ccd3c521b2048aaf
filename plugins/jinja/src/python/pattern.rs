//! Python's regular expressions, translated into JavaScript's, which differ in little but spelling.

use minijinja::Value;
use regress::{Flags, Match, Regex};

use crate::error::{Error, Result, fail};
use crate::python::types::Python;

pub(crate) fn compile(pattern: &str, ignore_case: &Value, multiline: &Value) -> Result<Regex> {
    let mut flags = Flags { icase: ignore_case.is_true(), multiline: multiline.is_true(), ..Flags::default() };
    let (mut rest, mut verbose) = (pattern, false);
    while let Some((letters, after)) = rest.strip_prefix("(?").and_then(|rest| rest.split_once(')'))
        && letters.chars().all(|letter| "aimsux".contains(letter))
    {
        flags.icase |= letters.contains('i');
        flags.multiline |= letters.contains('m');
        flags.dot_all |= letters.contains('s');
        verbose |= letters.contains('x');
        rest = after;
    }
    // In Python, `$` also matches before a last newline, and only a newline stops `.`.
    let end = if flags.multiline { r"(?![^\n])" } else { r"(?=\n?$)" };
    let any = if flags.dot_all { "." } else { r"[^\n]" };
    let outside_class =
        [(r"\A", "(?<![^])"), (r"\Z", "(?![^])"), ("(?P<", "(?<"), ("{,", "{0,"), ("$", end), (".", any)];
    let (mut out, mut in_class) = (String::new(), false);
    while let Some(c) = rest.chars().next() {
        let mut length = c.len_utf8();
        if !in_class && let Some((python, script)) = outside_class.iter().find(|(python, _)| rest.starts_with(python)) {
            length = python.len();
            out.push_str(script);
        } else if !in_class && let Some((name, _)) = rest.strip_prefix("(?P=").and_then(|rest| rest.split_once(')')) {
            length = name.len() + 5;
            out.push_str(&format!(r"\k<{name}>"));
        } else if !in_class && let Some(open) = ["[]", "[^]"].iter().find(|open| rest.starts_with(**open)) {
            (length, in_class) = (open.len(), true);
            out.push_str(&open.replace(']', r"\]"));
        } else if !in_class && verbose && (c == '#' || c.is_whitespace()) {
            length = if c == '#' { rest.find('\n').unwrap_or(rest.len()) } else { length };
        } else {
            match c {
                '\\' => length += rest[1..].chars().next().map_or(0, char::len_utf8),
                '[' | ']' => in_class = c == '[',
                _ => {}
            }
            out.push_str(&rest[..length]);
        }
        rest = &rest[length..];
    }
    Regex::with_flags(&out, flags).map_err(|error| Error::new(format!("invalid regular expression: {error}")))
}

/// A group, by its number or its name. One that took no part in the match is `None`.
pub(crate) fn group<'a>(text: &'a str, found: &Match, name: &str) -> Result<Option<&'a str>> {
    let range = match name.parse::<usize>() {
        Ok(number) => found.groups().nth(number),
        Err(_) => found.named_groups().find(|(group, _)| *group == name).map(|(_, range)| range),
    };
    let Some(range) = range else { fail!("the pattern has no group {name}") };
    Ok(range.map(|range| &text[range]))
}

/// Fills in a replacement's `\1` and `\g<name>`.
pub(crate) fn expand(text: &str, found: &Match, replacement: &Value) -> Result<String> {
    let replacement = replacement.text_or("")?;
    let (mut out, mut rest) = (String::new(), replacement.as_str());
    while let Some((before, after)) = rest.split_once('\\') {
        out.push_str(before);
        let digits = after.bytes().take(2).take_while(u8::is_ascii_digit).count();
        let named = after.strip_prefix("g<").and_then(|after| after.split_once('>'));
        if let Some((name, after)) = named.or((digits > 0).then(|| after.split_at(digits))) {
            out.push_str(group(text, found, name)?.unwrap_or_default());
            rest = after;
            continue;
        }
        let mut chars = after.chars();
        match chars.next() {
            Some('n') => out.push('\n'),
            Some('t') => out.push('\t'),
            Some('r') => out.push('\r'),
            Some('\\') => out.push('\\'),
            Some(c) if !c.is_ascii_alphabetic() => out.extend(['\\', c]),
            _ => fail!("the replacement has a bad escape"),
        }
        rest = chars.as_str();
    }
    Ok(out + rest)
}

//! Filters of text. Each takes any value, as Python prints it.

use minijinja::{Value, filters as jinja};

use super::{Filter, built_in, plain};
use crate::arguments::Arguments;
use crate::error::{Result, fail};
use crate::python::types::{Python, bounded, entries, tuple};
use crate::python::{methods, operators, path, print};

pub(super) fn find(name: &str) -> Option<Filter> {
    Some(match name {
        "string" => |value, arguments| plain(value, arguments, str::to_owned),
        "safe" => |value, _| Ok(Value::from_safe_string(value.text()?)),
        "escape" | "e" | "forceescape" => |value, _| Ok(Value::from_safe_string(escape(&value.text()?))),
        "lower" => |value, arguments| plain(value, arguments, str::to_lowercase),
        "upper" => |value, arguments| plain(value, arguments, str::to_uppercase),
        "capitalize" => |value, arguments| plain(value, arguments, capitalize),
        "title" => |value, arguments| {
            plain(value, arguments, |text| {
                text.split_inclusive(|c: char| c.is_whitespace() || "-({[<".contains(c))
                    .map(capitalize)
                    .collect::<String>()
            })
        },
        "wordcount" => |value, arguments| {
            plain(value, arguments, |text| {
                text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty()).count()
            })
        },
        "trim" => |value, arguments| {
            let [chars] = arguments.bind(["chars"])?;
            built_in(Value::from_function(jinja::trim), &Value::from(value.text()?), Arguments::positional(vec![chars]))
        },
        "replace" => |value, arguments| {
            let [old, new, count] = arguments.bind(["old", "new", "count"])?;
            let count = count.as_usize().unwrap_or(usize::MAX);
            Ok(Value::from(value.text()?.replacen(&old.text()?, &new.text()?, count)))
        },
        "split" => |value, arguments| Ok(methods::string(&value.text()?, "split", arguments)?.unwrap_or_default()),
        "center" => |value, arguments| {
            let width = Arguments::positional(vec![arguments.bind(["width"])?[0].or(80)]);
            Ok(methods::string(&value.text()?, "center", width)?.unwrap_or_default())
        },
        "format" => |value, arguments| match arguments.keywords.is_empty() {
            true => operators::percent(&value.text()?, &arguments.positional),
            false => operators::percent(&value.text()?, &[methods::dict(arguments)?]),
        },
        "indent" => indent,
        "truncate" => truncate,
        "wordwrap" => wordwrap,
        "comment" => comment,
        "pprint" => |value, _| Ok(Value::from(print::repr(&with_sorted_keys(value)?)?)),
        "quote" => |value, _| {
            let text = value.text_or("")?;
            let is_word =
                !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "_@%+=:,./-".contains(c));
            Ok(Value::from(if is_word { text } else { format!("'{}'", text.replace('\'', r#"'"'"'"#)) }))
        },
        "basename" => |value, arguments| plain(value, arguments, |text| path::split(text).1.to_owned()),
        "dirname" => |value, arguments| plain(value, arguments, |text| path::split(text).0.to_owned()),
        "normpath" => |value, arguments| plain(value, arguments, path::normalize),
        "splitext" => |value, arguments| {
            plain(value, arguments, |text| tuple(<[_; 2]>::from(path::split_extension(text)).map(Value::from)))
        },
        "relpath" => |value, arguments| {
            Ok(Value::from(path::relative(&value.text()?, &arguments.bind(["start"])?[0].text_or("/")?)))
        },
        "path_join" => |value, _| {
            let parts = if value.is_list() { value.items()? } else { vec![value.clone()] };
            parts.iter().try_fold(String::new(), |base, part| Ok(path::join(&base, &part.text()?))).map(Value::from)
        },
        _ => return None,
    })
}

pub(crate) fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&#34;").replace('\'', "&#39;")
}

fn capitalize(text: &str) -> String {
    let mut chars = text.chars();
    chars.next().into_iter().flat_map(char::to_uppercase).collect::<String>() + &chars.as_str().to_lowercase()
}

pub(super) fn with_sorted_keys(value: &Value) -> Result<Value> {
    if value.is_map() {
        let mut pairs = entries(&value.map_values(with_sorted_keys)?);
        pairs.sort_by(|a, b| a.0.cmp(&b.0));
        return Ok(Value::from_pairs(pairs));
    }
    if value.is_list() && !value.is_tuple() {
        value.items()?.iter().map(with_sorted_keys).collect()
    } else {
        Ok(value.clone())
    }
}

fn indent(value: &Value, arguments: Arguments) -> Result<Value> {
    let [width, first, blank] = arguments.bind(["width", "first", "blank"])?;
    let indentation = match width.as_str() {
        Some(text) => text.to_owned(),
        None => " ".repeat(bounded(width.or(4).whole()?)?),
    };
    let text = value.text()? + "\n";
    let lines = text.lines().enumerate().map(|(index, line)| {
        let indented = if index == 0 { first.is_true() } else { blank.is_true() || !line.is_empty() };
        if indented { format!("{indentation}{line}") } else { line.to_owned() }
    });
    Ok(Value::from(lines.collect::<Vec<_>>().join("\n")))
}

fn truncate(value: &Value, arguments: Arguments) -> Result<Value> {
    let [length, kill_words, end, leeway] = arguments.bind(["length", "killwords", "end", "leeway"])?;
    let (text, end, length) = (value.text()?, end.text_or("...")?, bounded(length.or(255).whole()?)?);
    let Some(room) = length.checked_sub(end.chars().count()) else { fail!("the length is less than that of the end") };
    if text.chars().count() <= length + bounded(leeway.or(5).whole()?)? {
        return Ok(Value::from(text));
    }
    let kept: String = text.chars().take(room).collect();
    let whole_words = kept.rsplit_once(' ').filter(|_| !kill_words.is_true());
    Ok(Value::from(format!("{}{end}", whole_words.map_or(kept.as_str(), |(words, _)| words))))
}

fn wordwrap(value: &Value, arguments: Arguments) -> Result<Value> {
    let [width, break_long, separator, hyphens] =
        arguments.bind(["width", "break_long_words", "wrapstring", "break_on_hyphens"])?;
    let (width, hyphens) = (bounded(width.or(79).whole()?)?.max(1), hyphens.or(true).is_true());
    let mut lines = Vec::new();
    for paragraph in value.text()?.lines() {
        let mut line: Vec<char> = Vec::new();
        for word in paragraph.split_inclusive(|c| c == ' ' || (hyphens && c == '-')) {
            let length = word.trim_end().chars().count();
            let cut = length > width && break_long.or(true).is_true();
            if !cut && length > 0 && !line.is_empty() && line.len() + length > width {
                lines.push(String::from_iter(line.drain(..)));
            }
            line.extend(word.chars());
            while cut && line.len() - usize::from(word.ends_with(' ')) > width {
                lines.push(String::from_iter(line.drain(..width)));
            }
        }
        lines.push(String::from_iter(line));
    }
    Ok(Value::from(lines.iter().map(|line| line.trim_end()).collect::<Vec<_>>().join(&separator.text_or("\n")?)))
}

fn comment(value: &Value, arguments: Arguments) -> Result<Value> {
    let names = ["style", "decoration", "beginning", "end", "prefix", "prefix_count", "postfix", "postfix_count"];
    let [style, decoration, beginning, end, prefix, prefixes, postfix, postfixes] = arguments.bind(names)?;
    let (opening, mark, closing) = match style.text_or("plain")?.as_str() {
        "plain" => ("", "# ", ""),
        "erlang" => ("", "% ", ""),
        "c" => ("", "// ", ""),
        "cblock" => ("/*", " * ", " */"),
        "xml" => ("<!--", " - ", "-->"),
        _ => fail!("the style must be plain, erlang, c, cblock or xml"),
    };
    let mark = decoration.text_or(mark)?;
    let prefix = prefix.text_or(mark.trim_end())?;
    let mut lines = Vec::from_iter(Some(beginning.text_or(opening)?).filter(|line| !line.is_empty()));
    if !prefix.is_empty() {
        lines.extend(vec![prefix.trim_matches('\n').to_owned(); bounded(prefixes.or(1).whole()?)?]);
    }
    let commented = format!("{mark}{}", value.text()?.replace('\n', &format!("\n{mark}")));
    lines.push(commented.replace(&format!("{mark}\n"), &format!("{}\n", mark.trim_end())));
    lines.extend(vec![postfix.text_or(mark.trim_end())?; bounded(postfixes.or(1).whole()?)?]);
    lines.extend(Some(end.text_or(closing)?).filter(|line| !line.is_empty()));
    Ok(Value::from(lines.join("\n")))
}

//! Filters with regular expressions.

use minijinja::Value;

use super::Filter;
use crate::error::{Result, fail};
use crate::python::pattern::{compile, expand, group};
use crate::python::types::{Python, bounded, tuple};

pub(super) fn find(name: &str) -> Option<Filter> {
    Some(match name {
        "regex_replace" => |value, arguments| {
            let names = ["pattern", "replacement", "ignorecase", "multiline", "count", "mandatory_count"];
            let [pattern, replacement, ignore_case, multiline, count, mandatory] = arguments.bind(names)?;
            let (text, count, mandatory) = (value.text()?, bounded(count.or(0).whole()?)?, mandatory.or(0).whole()?);
            let (mut out, mut end, mut replaced) = (String::new(), 0, 0);
            let regex = compile(&pattern.text()?, &ignore_case, &multiline)?;
            for found in regex.find_iter(&text).take(if count == 0 { usize::MAX } else { count }) {
                out.extend([&text[end..found.start()], &expand(&text, &found, &replacement)?]);
                (end, replaced) = (found.end(), replaced + 1);
            }
            if mandatory != 0 && mandatory != replaced {
                fail!("the pattern should match {mandatory} times, but matches {replaced} times");
            }
            Ok(Value::from(out + &text[end..]))
        },
        "regex_search" => |value, mut arguments| {
            let (text, pattern) = (value.text()?, arguments.shift().unwrap_or_else(|| arguments.take("regex")).text()?);
            let regex = compile(&pattern, &arguments.take("ignorecase"), &arguments.take("multiline"))?;
            let groups = arguments.rest()?;
            let Some(found) = regex.find(&text) else { return Ok(Value::from(())) };
            if groups.is_empty() {
                return Ok(Value::from(&text[found.range()]));
            }
            let captured = |reference: &Value| -> Result<Value> {
                let reference = reference.text()?;
                let Some(name) = reference.strip_prefix('\\') else { fail!(r"name a group as \1 or \g<name>") };
                Ok(Value::from(group(&text, &found, name.trim_start_matches("g<").trim_end_matches('>'))?))
            };
            groups.iter().map(captured).collect()
        },
        "regex_findall" => |value, arguments| {
            let [pattern, multiline, ignore_case] = arguments.bind(["regex", "multiline", "ignorecase"])?;
            let (text, regex) = (value.text()?, compile(&pattern.text()?, &ignore_case, &multiline)?);
            let matches = regex.find_iter(&text).map(|found| {
                let groups: Vec<_> =
                    found.groups().map(|range| Value::from(range.map_or("", |range| &text[range]))).collect();
                match groups.as_slice() {
                    [only] | [_, only] => only.clone(),
                    _ => tuple(groups.into_iter().skip(1)),
                }
            });
            Ok(matches.collect())
        },
        "regex_escape" => |value, arguments| {
            let special = match arguments.bind(["re_type"])?[0].text_or("python")?.as_str() {
                "python" => "()[]{}?*+-|^$\\.&~# \t\n\r\x0b\x0c",
                "posix_basic" => "[].^$*\\",
                _ => fail!("re_type must be python or posix_basic"),
            };
            let text = value.text()?;
            Ok(Value::from(
                text.chars()
                    .flat_map(|c| special.contains(c).then_some('\\').into_iter().chain([c]))
                    .collect::<String>(),
            ))
        },
        _ => return None,
    })
}

//! Replacing a case's `expect` in its text, so that all else stays as its author wrote it.

use std::ops::Range;

use anyhow::Context;
use serde::Serialize;
use serde_json::json;
use serde_saphyr::granit_parser::{Event, Parser, StructureStyle};
use wasmop_model::manifests;

use super::case::KIND;

const KEY: &str = "expect";

/// A map or list in the text. Positions are in bytes.
#[derive(Clone, Default)]
struct Collection {
    is_map: bool,
    in_brackets: bool,
    /// Keys and values in turn, with the text of those that are scalars.
    nodes: Vec<(Range<usize>, String)>,
    /// The maps and lists among its nodes, by their index.
    inner: Vec<(usize, Collection)>,
    start: usize,
    /// Where the next thing starts, after any comments.
    limit: usize,
}

/// The expectation is of one step, or else of the whole case.
pub fn with_expectation(text: &str, step: Option<usize>, expectation: &impl Serialize) -> anyhow::Result<String> {
    let body = text.trim_start_matches('\u{feff}');
    let mut wanted = manifests::parse(text).map_err(anyhow::Error::msg)?;
    let pointer = step.map(|index| format!("/steps/{index}")).unwrap_or_default();
    for holder in wanted.iter_mut().filter_map(|case| case.pointer_mut(&pointer)?.as_object_mut()) {
        holder.insert(KEY.into(), json!(expectation));
    }
    let mut case = find_case(body)?.context("its `kind: Case` must be written out, not merged in")?;
    if let Some(index) = step {
        case = case.step(index).with_context(|| format!("steps[{index}] must be written out, and not be an alias"))?;
    }

    let as_yaml = manifests::to_yaml(&std::collections::BTreeMap::from([(KEY, expectation)]))?;
    let as_json = format!("\"{KEY}\": {}", serde_json::to_string_pretty(expectation)?);
    let on_one_line = format!("{KEY}: {}", json!(expectation));
    let forms = if case.in_brackets { vec![as_json] } else { vec![as_yaml, on_one_line] };
    // A block of text at the end of the expectation could swallow what follows it, so each form is read back.
    let mut results =
        forms.into_iter().map(|form| format!("{}{}", &text[..text.len() - body.len()], case.put(body, &form)));
    results
        .find(|result| manifests::parse(result).is_ok_and(|read| read == wanted))
        .context("`expect` cannot be replaced without changing the rest; move the anchors out of it")
}

/// The outermost map whose kind is Case.
fn find_case(text: &str) -> anyhow::Result<Option<Collection>> {
    let (mut open, mut found, mut written_end) = (Vec::<Collection>::new(), None, 0);
    for parsed in Parser::new_from_str(text) {
        let (event, span) = parsed?;
        let (start, end) =
            span.start.byte_offset().zip(span.end.byte_offset()).context("the parser gave no position")?;
        let trimmed_end = text.get(..end).map_or(end, |before| before.trim_end().len());
        let node = match event {
            Event::MappingStart { style, .. } | Event::SequenceStart { style, .. } => {
                let is_map = matches!(event, Event::MappingStart { .. });
                open.push(Collection {
                    is_map,
                    in_brackets: style == StructureStyle::Flow,
                    start,
                    ..Collection::default()
                });
                continue;
            }
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => {
                let Some(closed) = open.pop() else { continue };
                if closed.in_brackets {
                    written_end = start + 1;
                }
                let range = closed.start..written_end;
                if closed.entry("kind").is_some_and(|[_, (_, kind)]| kind == KIND) {
                    found = Some(Collection { limit: start, ..closed.clone() });
                }
                // A comment after a step is about the next.
                if let Some(holder) = open.last_mut() {
                    let limit =
                        text[written_end..].find(['\r', '\n']).map_or(text.len(), |length| written_end + length);
                    holder.inner.push((holder.nodes.len(), Collection { limit, ..closed }));
                }
                (range, String::new())
            }
            // An absent value has no text of its own.
            Event::Scalar { .. } if start == end => (start..written_end, String::new()),
            Event::Scalar { value, .. } => (start..trimmed_end, value.into()),
            Event::Alias { .. } => (start..trimmed_end, String::new()),
            _ => continue,
        };
        written_end = node.0.end;
        if let Some(holder) = open.last_mut() {
            holder.nodes.push(node);
        }
    }
    Ok(found)
}

impl Collection {
    fn entry(&self, key: &str) -> Option<&[(Range<usize>, String); 2]> {
        self.nodes.as_chunks().0.iter().find(|[(_, name), _]| self.is_map && name == key)
    }

    fn step(&self, index: usize) -> Option<Self> {
        let key = self.nodes.iter().step_by(2).position(|(_, name)| name == "steps")?;
        let (_, steps) = self.inner.iter().find(|(place, _)| *place == 2 * key + 1)?;
        steps.inner.iter().find(|(place, _)| *place == index).map(|(_, step)| step.clone())
    }

    /// The text with this `key: value` in place of the old one, or after the last.
    fn put(&self, text: &str, entry: &str) -> String {
        let line_end = |at: usize| text[at..].find(['\r', '\n']).map_or(text.len(), |length| at + length);
        let last_key = self.nodes.iter().step_by(2).next_back().map_or(self.start, |(range, _)| range.start);
        let margin = text[..last_key].rsplit(['\r', '\n']).next().unwrap_or_default();
        let margin: String = match self.in_brackets {
            // Within a block, the lines of a map in brackets must be indented.
            true if margin.trim_start().starts_with(['-', 's']) => " ".repeat(margin.find('{').unwrap_or(0) + 1),
            true => margin.chars().take_while(|letter| letter.is_whitespace()).collect(),
            false => " ".repeat(margin.chars().count()),
        };
        let newline = ["\r\n", "\r"].into_iter().find(|ending| text.contains(ending)).unwrap_or("\n");
        let indented = |line: &str| if line.is_empty() { newline.into() } else { format!("{newline}{margin}{line}") };
        let entry: String = entry.lines().map(indented).collect();
        let at = |position| position..position;
        let (range, entry) = match (self.entry(KEY), self.in_brackets) {
            (Some([(key, _), (value, _)]), true) => (key.start..value.end, entry.trim_start().into()),
            (Some([(key, _), (value, _)]), false) => (key.start..line_end(value.end), entry.trim_start().into()),
            (None, true) if self.nodes.is_empty() => (at(self.start + 1), entry.trim_start().into()),
            (None, true) => (at(self.nodes.last().map_or(0, |(range, _)| range.end)), format!(",{entry}")),
            (None, false) => (at(line_end(text[..self.limit].trim_end().len()).min(self.limit)), entry),
        };
        let rest = &text[range.end..];
        format!("{}{entry}{}", &text[..range.start], if rest.is_empty() { newline } else { rest })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    const HEAD: &str = "# Why.\napiVersion: v # é\nkind: Case\nparent: {kind: Case, expect: 1}\n";

    fn rewritten(text: &str) -> String {
        with_expectation(text, None, &json!({"done": true})).unwrap()
    }

    #[test]
    fn only_the_expectation_is_replaced() {
        let olds =
            ["expect:", "expect: {}", "expect: ~ # x", "expect:\n  a:\n  - b: |\n      c\n", "expect:\n  a: 1\n  b:"];
        for (old, tail) in
            olds.into_iter().flat_map(|old| ["", "# Kept.\nseed: 1\n", "---\n# End.\n"].map(|tail| (old, tail)))
        {
            let text = format!("{HEAD}{}\n{tail}", old.trim_end());
            let wanted = format!("{HEAD}expect:\n  done: true\n{tail}");
            assert_eq!(rewritten(&text), wanted);
            let from_windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
            assert_eq!(rewritten(&text.replace('\n', "\r")), wanted.replace('\n', "\r"));
            assert_eq!(rewritten(&from_windows(&text)), from_windows(&wanted));
        }
    }

    #[test]
    fn a_first_expectation_goes_after_the_last_comment() {
        let text = format!("{HEAD}config:\n  a: 1\n  # b: 2");
        for ending in ["", "\n"] {
            assert_eq!(rewritten(&format!("{text}{ending}")), format!("{text}\nexpect:\n  done: true\n"));
        }
    }

    #[test]
    fn json_stays_json_and_a_list_stays_a_list() {
        for ending in ["", ",\n\t\"expect\": {\"a\": [1]}"] {
            let text = rewritten(&format!("{{\n\t\"kind\": \"Case\",\n\t\"apiVersion\": \"v\"{ending}\n}}\n"));
            assert!(text.starts_with("{\n\t\"kind\": \"Case\",\n\t\"apiVersion\": \"v\",\n\t\"expect\""), "{text}");
            assert_eq!(serde_json::from_str::<Value>(&text).unwrap()["expect"], json!({"done": true}));
        }
        let list = "items:\n- apiVersion: v\n  kind: Case\nkind: List\n";
        assert_eq!(rewritten(list), list.replace("Case\n", "Case\n  expect:\n    done: true\n"));
    }

    #[test]
    fn a_step_gets_its_expectation_before_the_next_ones_comment() {
        let steps = |first: &str| format!("{HEAD}steps:\n- name: a # Why.\n{first}\n# Next.\n- {{name: b}}\n- {{}}\n");
        let put = |text: &str, step| with_expectation(text, Some(step), &json!({"done": true})).unwrap();
        for old in ["", "  expect: {a: 1}\n"] {
            assert_eq!(put(&steps(old), 0), steps("  expect:\n    done: true\n"));
        }
        for step in [1, 2] {
            let once = put(&steps(""), step);
            assert_eq!(manifests::parse(&once).unwrap()[0]["steps"][step]["expect"], json!({"done": true}));
            assert!(put(&once, step).contains("# Next."));
        }
    }

    #[test]
    fn an_anchor_that_is_used_elsewhere_is_not_dropped() {
        let error = with_expectation(&format!("{HEAD}expect: &a {{}}\nconfig: *a\n"), None, &json!({})).unwrap_err();
        assert!(error.to_string().contains("anchors"));
    }

    #[test]
    fn any_text_in_an_expectation_reads_back_the_same() {
        let pieces = [
            "\n", "\r", " ", "\t", "#", ":", "-", "'", "\"", "\\", "y", "no", "0", "7", "_", "e", ".", "x", "~", "é",
            "\u{85}", "<<",
        ];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..1000 {
            let text: String = (0..random.u8(..5)).filter_map(|_| random.choice(pieces)).collect();
            let expectation = json!({"a": [{&text: 1}], "b": text});
            let written = with_expectation(&format!("{HEAD}expect:\n\n  # Kept.\nseed: 1\n"), None, &expectation);
            let read = manifests::parse(&written.unwrap_or_else(|error| panic!("{text:?}: {error}"))).unwrap();
            assert_eq!(read[0]["expect"], expectation);
        }
    }
}

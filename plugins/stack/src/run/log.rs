//! The end of a run's log, with the lines that `run.sh` adds to it.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value};

use crate::project::Project;

const MARK: &str = "[wasmop/1] ";
const SECRET: &str = "[secret]";
/// The Stack must fit in etcd, with each output's name again in `managedFields`.
const LARGEST_OUTPUTS: usize = 256 << 10;
const DEEPEST_OUTPUTS: usize = 32;
const EXCERPT_LINES: usize = 20;
/// With its heading, it fits in an Event.
const EXCERPT_BYTES: usize = 800;

pub struct Log {
    pub printed: String,
    /// One whose values the run had, and the host can no longer mask.
    pub lost_secret: Option<String>,
}

impl Log {
    fn said(&self, word: &str) -> Option<&str> {
        self.printed.lines().rev().find_map(|line| line.strip_prefix(MARK)?.strip_prefix(word)?.strip_prefix(' '))
    }

    pub fn failed_step(&self) -> Option<&str> {
        self.said("failed")
    }

    pub fn has_begun_update(&self) -> bool {
        [self.said("step"), self.failed_step()].iter().any(|step| matches!(step, Some("up" | "outputs")))
    }

    pub fn permalink(&self) -> Option<String> {
        self.said("permalink").filter(|link| link.len() <= 2048).map(Into::into)
    }

    pub fn project(&self) -> Option<Project> {
        Project::parse(&BASE64_STANDARD.decode(self.said("project")?).ok()?)
    }

    /// A preview's own summary, such as `2 to create, 1 unchanged`.
    pub fn changes(&self) -> Option<String> {
        let (_, summary) = self.printed.rsplit_once("\nResources:\n")?;
        let lines = summary.lines().take_while(|line| line.starts_with(' '));
        let counts = lines.map(|line| line.trim_start_matches([' ', '+', '-', '~', '=']).trim_end());
        let counts: Vec<_> = counts.filter(|count| count.len() <= 80).take(10).collect();
        Some(counts.join(", ")).filter(|changes| !changes.is_empty())
    }

    pub fn outputs(&self) -> Result<Map<String, Value>, String> {
        let json = self
            .said("outputs")
            .ok_or_else(|| format!("its log has none\n{}", self.quotation()).trim_end().to_owned())?;
        if json.len() > LARGEST_OUTPUTS {
            return Err("they are over 256 KiB; export less".into());
        }
        let outputs: Map<_, _> =
            serde_json::from_str(json).map_err(|error| format!("they are not a JSON object: {error}"))?;
        if outputs.values().any(|value| depth(value) > DEEPEST_OUTPUTS) {
            return Err(format!("they are nested more than {DEEPEST_OUTPUTS} deep; export them as text"));
        }
        Ok(outputs
            .into_iter()
            .map(|(name, value)| (name, if has_secret(&value) { SECRET.into() } else { value }))
            .collect())
    }

    /// The excerpt, if it is safe to show.
    pub fn quotation(&self) -> String {
        match &self.lost_secret {
            Some(name) => format!("see the Job's log, which may hold values that the Secret {name} no longer has"),
            None => self.excerpt(),
        }
    }

    /// The end of what the last step printed: of an update, its diagnostics.
    pub fn excerpt(&self) -> String {
        let begins = |line: &str| {
            line == "Diagnostics:" || line.strip_prefix(MARK).is_some_and(|said| said.starts_with("step "))
        };
        let lines = self.printed.lines().rev().map(str::trim_end).take_while(|line| !begins(line));
        let mut lines: Vec<_> =
            lines.filter(|line| !line.is_empty() && !line.starts_with(MARK)).take(EXCERPT_LINES).collect();
        lines.reverse();
        let text = without_colours(&lines.join("\n"));
        if text.len() <= EXCERPT_BYTES {
            return text;
        }
        // Only between words, since the host cannot recognise half of a secret.
        let end = &text[text.ceil_char_boundary(text.len() - EXCERPT_BYTES)..];
        format!("… {}", end.split_once(char::is_whitespace).map_or("", |(_, words)| words))
    }
}

/// The YAML language host colours its errors whatever the CLI is told.
fn without_colours(text: &str) -> String {
    let mut pieces = text.split("\x1b[");
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let after_numbers = piece.trim_start_matches(|letter: char| letter.is_ascii_digit() || letter == ';');
        plain.push_str(after_numbers.strip_prefix('m').unwrap_or(piece));
    }
    plain
}

/// The CLI hides only the secret parts of an output. The original hides all of it.
fn has_secret(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(has_secret),
        Value::Object(fields) => fields.values().any(has_secret),
        _ => value == SECRET,
    }
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

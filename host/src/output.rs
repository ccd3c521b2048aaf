//! Results, on standard output.

use std::io::Write;
use std::path::PathBuf;

use serde_json::{Value, json};
use wasmop_model::manifests;

#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub enum Format {
    #[default]
    Yaml,
    Json,
}

/// For an `-o` that names a file, since other verbs take a format there.
pub fn file_or_dash(text: &str) -> Result<PathBuf, String> {
    match text {
        "json" | "yaml" => Err(format!("this takes a file, not a format; for a file of that name, write ./{text}")),
        _ => Ok(text.into()),
    }
}

pub fn file(text: &str) -> Result<PathBuf, String> {
    match text {
        "-" => Err("a component cannot go to standard output; name a file".into()),
        _ => file_or_dash(text),
    }
}

/// Unlike `print!`, it does not panic when the reader has gone.
pub fn print(text: &str) -> anyhow::Result<()> {
    Ok(std::io::stdout().write_all(text.as_bytes())?)
}

/// For a command whose exit code is a result too, also when the output goes to `head`.
pub fn even_if_unread(printed: anyhow::Result<()>) -> anyhow::Result<()> {
    let is_unread = |error: &std::io::Error| error.kind() == std::io::ErrorKind::BrokenPipe;
    printed.or_else(|error| if error.downcast_ref().is_some_and(is_unread) { Ok(()) } else { Err(error) })
}

impl Format {
    pub fn print(self, value: &Value) -> anyhow::Result<()> {
        print(&match self {
            Self::Yaml => manifests::to_yaml(value)?,
            Self::Json => format!("{value:#}\n"),
        })
    }

    /// As kubectl reads them: YAML documents, or a JSON `List`.
    pub fn print_objects(self, objects: &[Value]) -> anyhow::Result<()> {
        match self {
            Self::Yaml => print(&objects.iter().map(manifests::to_yaml).collect::<Result<Vec<_>, _>>()?.join("---\n")),
            Self::Json => self.print(&json!({"apiVersion": "v1", "kind": "List", "items": objects})),
        }
    }
}

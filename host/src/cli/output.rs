//! Results, on standard output.

use std::io::Write;

use serde_json::{Value, json};

use crate::manifests;

#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub enum Format {
    #[default]
    Yaml,
    Json,
}

/// Unlike `print!`, it does not panic when the reader has gone.
pub fn print(text: &str) -> anyhow::Result<()> {
    Ok(std::io::stdout().write_all(text.as_bytes())?)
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

//! A Program: Pulumi YAML that is written in an object of the cluster.

use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use wasmop_sdk::ErrorKind;

use crate::project::Project;
use crate::stack::{self, Stack, text};
use crate::trouble::Trouble;

/// With their descriptions.
pub const SECTIONS: [(&str, &str); 5] = [
    ("configuration", "The inputs, each with a type or a default."),
    ("resources", "The resources, each with a type, properties and options."),
    ("variables", "Values that other expressions can use."),
    ("outputs", "The stack's outputs."),
    ("packages", "Packages to install, each as SOURCE@VERSION."),
];
/// It travels in the Job, which must fit in etcd.
const LARGEST_FILE: usize = 512 << 10;

#[derive(Deserialize)]
pub struct ProgramRef {
    #[serde(default)]
    pub name: String,
}

pub struct Program {
    pub project: Project,
    /// Pulumi.yaml
    pub file: String,
    /// Its generation, as in the original.
    pub revision: String,
}

impl Program {
    pub fn of(stack: &Stack, name: &str) -> Result<Self, Trouble> {
        let object: Value = match stack.context.cluster().get_kind(text(&stack.object["apiVersion"]), "Program", name) {
            Ok(found) => found.ok_or_else(|| {
                Trouble::Source(format!("the Program {name} does not exist; create it in the Stack's namespace"))
            })?,
            Err(error) if error.kind == ErrorKind::Invalid => {
                return Err(Trouble::Spec(format!("spec.programRef.name: {}", error.message)));
            }
            Err(error) => return Err(error.into()),
        };
        let wrong = |problem: String| Err(Trouble::Source(format!("the Program {name} {problem}")));
        // Deploying nothing would delete every resource.
        let Some(sections) = object["program"].as_object() else {
            return wrong("has no field `program`; write its resources there".into());
        };
        if let Some(other) = sections.keys().find(|key| SECTIONS.iter().all(|(section, _)| section != key)) {
            let known = SECTIONS.map(|(section, _)| section).join(", ");
            return wrong(format!("has program.{other}, which is not supported; use {known}"));
        }
        let mut content = json!(sections);
        (content["name"], content["runtime"]) = (json!(name), json!("yaml"));
        // On many lines, because Pulumi quotes the line of an error.
        let file = as_yaml(&format!("{content:#}\n"));
        if file.len() > LARGEST_FILE {
            return wrong("is over 512 KiB as indented JSON; keep it in git instead".into());
        }
        let project = Project { name: name.into(), runtime: "yaml".into(), backend: None };
        Ok(Self { project, file, revision: stack::generation(&object).to_string() })
    }

    /// Tells it from another of the same name and generation.
    pub fn digest(&self) -> String {
        format!("{:.16x}", Sha256::digest(&self.file))
    }
}

/// JSON may hold these letters as they are. YAML refuses them, or takes them for the end of a line.
fn as_yaml(json: &str) -> String {
    let mut yaml = String::with_capacity(json.len());
    for letter in json.chars() {
        match letter {
            '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
                yaml.push_str(&format!("\\u{:04x}", u32::from(letter)));
            }
            _ => yaml.push(letter),
        }
    }
    yaml
}

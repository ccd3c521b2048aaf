//! The two template languages: plain `{{key}}` here, and Go's through the `gotemplate` tool.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use wasmop_sdk::{Context, Failure};

use crate::parameters::Parameters;
use crate::problem::Problem;
use crate::spec::Spec;

const TOOL: &str = "gotemplate";

pub struct Templates<'a> {
    context: &'a Context,
    /// None for plain templates.
    go_options: Option<&'a [String]>,
    /// Where Argo CD's parameters are Go maps of strings, in which `index` finds "" for an absent key.
    pub string_maps: BTreeSet<&'static str>,
}

impl<'a> Templates<'a> {
    pub fn new(spec: &'a Spec, context: &'a Context) -> Self {
        let go_options =
            (spec.go_template == Some(true)).then(|| spec.go_template_options.as_deref().unwrap_or_default());
        Self { context, go_options, string_maps: BTreeSet::new() }
    }

    pub fn is_go(&self) -> bool {
        self.go_options.is_some()
    }

    /// The template once for each set, with every string and key rendered. Errors begin with `place`.
    pub fn render(&self, place: &str, template: &Value, sets: &[Parameters]) -> Result<Vec<Value>, Problem> {
        self.render_with(self.go_options, place, template, sets)
    }

    /// Whether a Go template needs a parameter that the sets lack.
    pub fn needs_more(&self, template: &Value, sets: &[Parameters]) -> bool {
        self.is_go() && self.render_with(Some(&["missingkey=error".into()]), "values", template, sets).is_err()
    }

    fn render_with(
        &self,
        go_options: Option<&[String]>,
        place: &str,
        template: &Value,
        sets: &[Parameters],
    ) -> Result<Vec<Value>, Problem> {
        let Some(options) = go_options.filter(|_| template.to_string().contains("{{")) else {
            return Ok(sets.iter().map(|parameters| substitute_all(template, parameters)).collect());
        };
        let job = json!({"name": place, "template": template, "parameters": sets});
        let arguments = json!({"options": options, "stringMaps": self.string_maps, "jobs": [job]});
        let output = self.context.run_tool(TOOL, &[], arguments);
        let output = output.map_err(|error| Problem::from(error).at(format!("goTemplate needs the tool {TOOL}")))?;
        let output = output.map_err(|error| Problem::generation(Failure::from(error).message))?;
        match serde_json::from_slice::<[Vec<Value>; 1]>(&output) {
            Ok([results]) if results.len() == sets.len() => Ok(results),
            _ => Err(Problem::generation(format!(
                "the tool {TOOL} did not give one result for each set of parameters; check the Reconciler's tools"
            ))),
        }
    }
}

fn substitute_all(template: &Value, parameters: &Parameters) -> Value {
    match template {
        Value::String(text) => substitute(text, parameters).into(),
        Value::Array(items) => items.iter().map(|item| substitute_all(item, parameters)).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(key, value)| (substitute(key, parameters), substitute_all(value, parameters))).collect()
        }
        _ => template.clone(),
    }
}

/// One pass, so a value that holds `{{` stays text. An unknown key is left as written.
fn substitute(mut rest: &str, parameters: &Parameters) -> String {
    let mut text = String::new();
    while let Some((before, opened)) = rest.split_once("{{")
        && let Some((key, after)) = opened.split_once("}}")
    {
        match parameters.get(key.trim()).and_then(Value::as_str) {
            Some(value) => text.extend([before, value]),
            None => text.extend([before, "{{", key, "}}"]),
        }
        rest = after;
    }
    text + rest
}

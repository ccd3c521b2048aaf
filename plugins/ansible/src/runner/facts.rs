//! The modules that set variables.

use jiff::Timestamp;
use jinja::{Host, Templar, Value, entries, from_json, to_json};
use serde_json::{Value as Json, json};

use super::Runner;
use crate::arguments::Arguments;
use crate::cluster::Stop;
use crate::project::{is_yaml, variables_of};

/// The fields of `ansible_date_time`, each with its format.
const DATE_TIME: &str = "date=%F time=%T epoch=%s epoch_int=%s year=%Y month=%m day=%d hour=%H minute=%M second=%S \
    weekday=%A weekday_number=%w weeknumber=%W tz=UTC tz_offset=+0000 iso8601=%FT%TZ iso8601_micro=%FT%T.%6fZ \
    iso8601_basic=%Y%m%dT%H%M%S%6f iso8601_basic_short=%Y%m%dT%H%M%S";

impl Runner {
    pub(super) fn set_fact(&mut self, mut arguments: Arguments) -> Result<Json, Stop> {
        arguments.0.remove("cacheable");
        let mut facts = json!({});
        for (name, value) in arguments.0 {
            // As in the ansible-core of operator-sdk's image.
            let value = match value.as_str().filter(|text| text.len() <= 5).map(str::to_lowercase).as_deref() {
                Some("true" | "yes") => Value::from(true),
                Some("false" | "no") => Value::from(false),
                _ => value,
            };
            facts[&name] = to_json(&value)?;
            self.facts.data(name, value);
        }
        Ok(json!({"ansible_facts": facts}))
    }

    pub(super) fn include_vars(&mut self, arguments: &Arguments, templar: &Templar) -> Result<Json, Stop> {
        let project = &self.world.project;
        let paths = match arguments.required("dir") {
            Ok(name) => {
                let role = templar.variable("role_path")?.or(templar.variable("playbook_dir")?).unwrap_or_default();
                let home = role.to_string().replacen("/opt/ansible", "", 1);
                let folder = project.find([&*format!("{home}/vars"), &home], &name);
                let mut paths = project.files.list(&folder.ok_or_else(|| format!("the project has no folder {name}"))?);
                paths.retain(|path| is_yaml(path));
                paths
            }
            Err(_) => {
                let name = arguments.required("file")?;
                vec![templar.find("vars", &name).ok_or_else(|| format!("the project has no file {name}"))?]
            }
        };
        let files = paths.iter().map(|path| project.load(path)).collect::<Result<Vec<_>, _>>()?;
        let layer = variables_of(&files)?;
        match arguments.required("name") {
            Ok(name) => self
                .included
                .text(name, Value::from_pairs(files.iter().flat_map(|file| entries(&file.root.to_value())))),
            Err(_) => self.included.extend(&layer),
        }
        Ok(json!({"ansible_included_var_files": paths}))
    }

    /// The facts that need no machine.
    pub(super) fn gather_facts(&mut self) {
        let now = Timestamp::UNIX_EPOCH.checked_add(self.world.now()).unwrap_or_default();
        let formats = DATE_TIME.split_whitespace().filter_map(|field| field.split_once('='));
        let date_time: Json = formats.map(|(name, format)| (name, now.strftime(format).to_string())).collect();
        let facts = json!({"date_time": date_time, "env": self.world.environment()});
        self.base.data("ansible_date_time", from_json(&facts["date_time"]));
        self.base.data("ansible_env", from_json(&facts["env"]));
        self.base.data("ansible_facts", from_json(&facts));
    }
}

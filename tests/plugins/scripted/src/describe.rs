use wasmop_sdk::prelude::*;
use wasmop_sdk::{Crd, Description, StatusWriter};

use crate::{items, text, webhooks};

pub fn from_config(description: &mut Description, config: Value) -> Result<()> {
    if let Some(message) = config["describeError"].as_str() {
        return Err(Failure::permanent(message));
    }
    description.finalizes = config["finalizes"] == true;
    description.status_writer = match text(&config["statusWriter"]) {
        "plugin" => StatusWriter::Plugin,
        "nobody" => StatusWriter::Nobody,
        _ => StatusWriter::Host,
    };
    if config.get("crds").is_some() {
        description.crds = items(&config["crds"]).to_vec();
    } else if config["crd"] != false {
        description.crds = vec![lenient_crd(description, &config)];
        webhooks::add_versions(&mut description.crds[0], &config);
    }
    if let Some(permissions) = config.get("permissions") {
        description.permissions = permissions.clone();
    }
    for (key, value) in config["options"].as_object().into_iter().flatten() {
        description.options[key] = value.clone();
    }
    Ok(())
}

fn lenient_crd(description: &Description, config: &Value) -> Value {
    let target = &description.options["for"];
    let crd = Crd::of::<Value, Value>().plural(format!("{}s", text(&target["kind"]).to_lowercase()).leak());
    let crd = if config["scope"] == "Cluster" { crd.cluster_scoped() } else { crd };
    crd.manifest(text(&target["apiVersion"]), text(&target["kind"]), description.status_writer)
}

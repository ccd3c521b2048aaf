//! What the plugin asks of the `jsonnet` tool. The tool's own tests evaluate real programs.

use std::rc::Rc;

use serde_json::{Value, json};
use wasmop_sdk::Mount;

use super::settings::settings;
use super::world::{NOTHING, World, assert_has, automated, map, with};

fn world(directory: Value, output: impl Fn(&Value) -> Value + 'static) -> World {
    let spec = with(automated(json!({"prune": true})), json!({"source": {"directory": directory}}));
    let mut world = World::new(spec, &[map("a", "1")]);
    let run = move |_: &[Mount], arguments: &Value| Ok(output(arguments).to_string().into_bytes());
    world.tool = Some(("jsonnet", Rc::new(run)));
    world
}

#[test]
fn each_jsonnet_file_is_evaluated_beside_the_yaml_and_no_library_is() {
    let options = json!({"tlas": [{"name": "app", "value": "$ARGOCD_APP_NAME"}], "libs": ["vendor"]});
    let mut world = world(json!({"recurse": true, "jsonnet": options}), move |arguments| {
        assert_eq!((&arguments["path"], &arguments["file"]), (&json!("/src/app"), &json!("sub/main.jsonnet")));
        assert_eq!((&arguments["tlas"], &arguments["libs"]), (&options["tlas"], &options["libs"]));
        assert_eq!(arguments["variables"]["ARGOCD_APP_NAME"], "shop");
        json!([map("b", "1"), {"apiVersion": "v1", "kind": "List", "items": [map("c", "1")]}])
    });
    let skipped = "// +argocd:skip-file-rendering";
    world.write(&[("app/sub/main.jsonnet", ""), ("app/x.libsonnet", ""), ("app/x.jsonnet", skipped)]);
    assert_eq!(world.settle(), ["apply a", "apply b", "apply c"]);
}

#[test]
fn a_result_that_is_no_manifest_or_a_switched_off_jsonnet_stops_the_sync() {
    let mut world = world(json!({}), |_| json!([{"service": map("b", "1")}]));
    assert_eq!(world.write(&[("app/main.jsonnet", "")]).settle(), NOTHING);
    assert_has(
        world.condition("ComparisonError"),
        &["app/main.jsonnet: object 1: an object has no kind", "std.objectValues"],
    );
    world.strangers.push(settings("argocd-cm", json!({"jsonnet.enable": "false"})));
    assert_eq!(world.settle(), NOTHING);
    assert_has(world.condition("InvalidSpecError"), &["app/main.jsonnet", "jsonnet.enable is false"]);
}

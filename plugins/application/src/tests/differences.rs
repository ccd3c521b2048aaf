use serde_json::{Value, json};

use super::world::{NOTHING, World, assert_has, object, with};

fn deployment(image: &str) -> Value {
    let containers = json!([{"name": "web", "image": image, "ports": [{"containerPort": 80, "name": "http"}]}]);
    with(
        object("Deployment", "web", json!({})),
        json!({"spec": {"replicas": 2, "template": {"spec": {"containers": containers}}}}),
    )
}

fn ignoring(rule: Value, options: &[&str]) -> World {
    let rule = with(json!({"group": "apps", "kind": "Deployment"}), rule);
    let spec =
        json!({"ignoreDifferences": [rule], "syncPolicy": {"automated": {"selfHeal": true}, "syncOptions": options}});
    World::settled(spec, &[deployment("v1")])
}

fn scale(world: &mut World) -> Vec<String> {
    world.edit("web", json!({"spec": {"replicas": 5}})).settle()
}

#[test]
fn an_ignored_field_keeps_its_live_value_in_a_sync_only_if_respected() {
    for (options, replicas) in [(&["RespectIgnoreDifferences=true"][..], 5), (&[], 2)] {
        let mut world = ignoring(json!({"jsonPointers": ["/spec/replicas", "/not/there"]}), options);
        assert_eq!((scale(&mut world), world.state()[0]), (vec![], "Synced"));
        assert_eq!(world.commit(&[deployment("v2")]).settle(), ["apply web"]);
        assert_eq!(world.live("web")["spec"]["replicas"], replicas);
    }
}

#[test]
fn a_rule_holds_only_for_the_objects_that_it_names() {
    let rule = |selection| with(json!({"jsonPointers": ["/spec/replicas"]}), selection);
    for selection in [json!({"group": ""}), json!({"name": "other"}), json!({"namespace": "other"})] {
        assert_eq!(scale(&mut ignoring(rule(selection), &[])), ["apply web"]);
    }
    assert_eq!(scale(&mut ignoring(rule(json!({"group": "*", "kind": "Dep*", "name": "web"})), &[])), NOTHING);
}

#[test]
fn jq_paths_select_fields_and_items_are_matched_by_name() {
    let query = r#".spec.template.spec.containers[] | select(.name | test("^w")) | .image"#;
    let mut world =
        ignoring(json!({"jqPathExpressions": [query, ".absent[].field"]}), &["RespectIgnoreDifferences=true"]);
    let injected = json!([{"name": "proxy", "image": "proxy"}, {"name": "web", "image": "pinned"}]);
    world.edit("web", json!({"spec": {"template": {"spec": {"containers": injected}}}})).settle();
    assert_eq!(world.applied["web"].manifest["spec"]["template"]["spec"]["containers"][0]["image"], "pinned");
}

#[test]
fn the_fields_of_a_manager_are_ignored() {
    let port = json!({"f:ports": {r#"k:{"containerPort":80,"protocol":"TCP"}"#: {"f:name": {}}}});
    let fields = json!({"f:spec": {"f:replicas": {}, "f:template": {"f:spec": {"f:containers": {r#"k:{"name":"web"}"#: port}}}}});
    for (manager, expected) in [("scaler", vec![]), ("other", vec!["apply web"])] {
        let mut world = ignoring(json!({"managedFieldsManagers": ["scaler"]}), &[]);
        let live = &mut world.objects.get_mut("web").unwrap().object;
        live["metadata"]["managedFields"] = json!([{"manager": manager, "fieldsV1": fields}]);
        live["spec"]["template"]["spec"]["containers"][0]["ports"][0]["name"] = json!("renamed");
        assert_eq!(scale(&mut world), expected);
    }
}

#[test]
fn a_secrets_string_data_is_ignored_by_its_name_in_data() {
    let secret = with(object("Secret", "s", json!({})), json!({"stringData": {"password": "a"}}));
    let rule = json!({"kind": "Secret", "jsonPointers": ["/data/password"]});
    let mut world = World::settled(json!({"ignoreDifferences": [rule], "syncPolicy": {"automated": {}}}), &[secret]);
    assert_eq!(world.live("s")["data"], json!({"password": "YQ=="}));
    assert_eq!(world.applied["s"].manifest["stringData"], json!({"password": "a"}));
    world.edit("s", json!({"data": {"password": "Yg=="}})).settle();
    assert_eq!(world.state()[0], "Synced");
}

#[test]
fn a_broken_rule_is_named() {
    for rule in [json!({"jqPathExpressions": [".spec["]}), json!({"jsonPointers": ["spec.replicas"]})] {
        let world = ignoring(rule, &[]);
        assert_has(world.condition("InvalidSpecError"), &["spec.ignoreDifferences[0]", "such as"]);
        assert!(world.objects.is_empty());
    }
}

const REPLACING: [&str; 2] = ["Replace=true", "RespectIgnoreDifferences=true"];

#[test]
fn ignored_fields_that_only_the_live_object_has_outlast_a_replacement() {
    let fields = json!({"f:data": {".": {}, "f:key": {}}, "f:status": {"f:ready": {}}});
    let filled = json!({
        "data": {"key": "MQ=="}, "status": {"ready": true},
        "metadata": {"managedFields": [{"manager": "filler", "fieldsV1": fields}]},
    });
    for rule in [
        json!({"jsonPointers": ["/data"]}),
        json!({"jsonPointers": ["/data/key", "/data/absent"]}),
        json!({"jqPathExpressions": [".data[]"]}),
        json!({"managedFieldsManagers": ["filler"]}),
    ] {
        // A plain apply leaves the key alone, and must not come to own it.
        for (options, data) in [(&REPLACING[..], json!({"key": "MQ=="})), (&REPLACING[1..], Value::Null)] {
            let rules = [with(json!({"kind": "Secret"}), rule.clone())];
            let spec = json!({"ignoreDifferences": rules, "syncPolicy": {"automated": {}, "syncOptions": options}});
            let secret = |note| object("Secret", "s", json!({"a.test/note": note}));
            let mut world = World::settled(spec, &[secret("1")]);
            world.edit("s", filled.clone()).commit(&[secret("2")]).settle();
            let written = &world.applied["s"].manifest;
            assert_eq!((&written["data"], &written["status"]), (&data, &Value::Null), "{rule}");
        }
    }
}

#[test]
fn a_replacement_keeps_an_ignored_item_but_not_one_with_an_ignored_field() {
    let owned = json!({r#"k:{"name":"proxy"}"#: {".": {}, "f:name": {}, "f:image": {}}});
    let fields = json!({"f:spec": {"f:template": {"f:spec": {"f:containers": owned}}}});
    for (rule, names) in [
        (json!({"jqPathExpressions": [r#".spec.template.spec.containers[] | select(.name == "proxy")"#]}), "proxy web"),
        (json!({"managedFieldsManagers": ["injector"]}), "proxy web"),
        (json!({"jqPathExpressions": [".spec.template.spec.containers[].tty"]}), "web"),
    ] {
        let mut world = ignoring(rule, &REPLACING);
        let containers = json!([{"name": "proxy", "image": "proxy", "tty": true}, {"name": "web", "image": "v1"}]);
        world.edit("web", json!({"spec": {"template": {"spec": {"containers": containers}}}}));
        world.edit("web", json!({"metadata": {"managedFields": [{"manager": "injector", "fieldsV1": fields}]}}));
        world.commit(&[deployment("v2")]).settle();
        let written = world.applied["web"].manifest["spec"]["template"]["spec"]["containers"].as_array().unwrap();
        assert_eq!(written.iter().map(|item| item["name"].as_str().unwrap()).collect::<Vec<_>>().join(" "), names);
    }
}

#[test]
fn a_broken_rule_of_argocd_cm_stops_only_an_application_with_such_an_object() {
    let key = "resource.customizations.ignoreDifferences.apps_Deployment";
    for rule in ["jsonPointers: [spec/x]", "jqPathExpressions: ['.spec[']"] {
        let mut world = World::new(json!({"syncPolicy": {"automated": {}}}), &[object("Secret", "s", json!({}))]);
        world.strangers.push(super::settings::settings("argocd-cm", json!({key: rule})));
        assert_eq!(world.settle(), ["apply s"]);
        assert_eq!(world.commit(&[deployment("v1")]).settle(), NOTHING);
        assert_has(world.condition("InvalidSpecError"), &[key, "Deployment web/web", "such as"]);
    }
}

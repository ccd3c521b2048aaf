use serde_json::{Value, json};

use super::world::{URL, World, assert_has, automated, map, object, with};

fn rendered(source: Value, files: &[(&str, &str)]) -> World {
    let mut world = World::new(with(automated(json!({})), json!({"source": source})), &[]);
    world.write(files).settle();
    world
}

fn names(world: &World) -> Vec<&str> {
    world.objects.keys().map(String::as_str).collect()
}

#[test]
fn a_directory_is_filtered_by_recurse_include_and_exclude() {
    let texts = ["a", "b", "c", "d"].map(|name| map(name, "1").to_string());
    let files =
        [("app/a.yaml", &*texts[0]), ("app/b.json", &texts[1]), ("app/sub/c.yml", &texts[2]), ("app/d.txt", &texts[3])];
    for (directory, expected) in [
        (json!({"recurse": false, "jsonnet": {}}), vec!["a", "b"]),
        (json!({"recurse": true}), vec!["a", "b", "c"]),
        (json!({"recurse": true, "include": "*.{yaml,yml}"}), vec!["a", "c"]),
        (json!({"recurse": true, "include": "*.y*ml", "exclude": "sub/*"}), vec!["a"]),
        (json!({"include": "*.txt"}), vec![]),
        (json!({"disableExtensionFilter": true, "include": "{*.txt,*.json}"}), vec!["b", "d"]),
        (json!({"disableExtensionFilter": true}), vec!["a", "b", "d"]),
    ] {
        assert_eq!(names(&rendered(json!({"directory": directory, "path": "./app/"}), &files)), expected);
    }
}

#[test]
fn files_as_people_save_them_give_the_same_object() {
    let clean = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\ndata:\n  key: one\n";
    let expected = rendered(json!({}), &[("app/a.yaml", clean)]).live("a").clone();
    for text in [
        clean.replace('\n', "\r\n"),
        format!("\u{feff}{clean}"),
        format!("# title\n---\n---\n{clean}...\n---\n# nothing\n"),
        clean.replace("key: one", "key: first\n  key: one"),
        clean.replace("key: one", "<<: &shared {key: one}"),
        clean.replace("name: a", "name: a\n  labels:\n  creationTimestamp: null\n  uid: x\nstatus: {}"),
        json!({"apiVersion": "v1", "kind": "List", "items": [with(map("a", "one"), json!({"metadata": {"annotations": null}}))]})
            .to_string(),
    ] {
        assert_eq!(rendered(json!({}), &[("app/a.yaml", &text)]).live("a"), &expected, "{text}");
    }
}

#[test]
fn scalars_are_read_as_kubernetes_reads_them() {
    let text = "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\nspec: {mode: 0644, flag: yes, text: '0644', 80: port}";
    let spec = json!({"mode": 420, "flag": true, "text": "0644", "80": "port"});
    assert_eq!(rendered(json!({}), &[("app/a.yaml", text)]).live("a")["spec"], spec);
}

#[test]
fn files_that_are_no_manifests_are_passed_over() {
    let skipped = format!("# +argocd:skip-file-rendering\n{}", map("skipped", "1"));
    let files = [
        ("app/values.yaml", "replicas: 2"),
        ("app/package.json", "[1]"),
        ("app/empty.yaml", ""),
        ("app/s.yaml", &skipped),
    ];
    let world = rendered(json!({}), &files);
    assert_eq!((world.state()[0], world.app["status"].get("conditions"), names(&world)), ("Synced", None, vec![]));
}

#[test]
fn objects_get_the_destination_namespace_and_argo_cds_mark() {
    let elsewhere = with(object("Deployment", "b", json!({})), json!({"metadata": {"namespace": "other"}}));
    let global = with(object("Namespace", "c", json!({})), json!({"metadata": {"namespace": "wrong"}}));
    let objects = [map("a", "1"), elsewhere, global, object("CustomResourceDefinition", "d", json!({}))];
    let world = World::settled(automated(json!({})), &objects);
    let found = ["a", "b", "c", "d"].map(|name| {
        let metadata = &world.live(name)["metadata"];
        (metadata["namespace"].as_str(), metadata["annotations"]["argocd.argoproj.io/tracking-id"].as_str())
    });
    let expected = [
        (Some("web"), Some("shop:/ConfigMap:web/a")),
        (Some("other"), Some("shop:apps/Deployment:other/b")),
        (None, Some("shop:/Namespace:web/c")),
        (None, None),
    ];
    assert_eq!(found, expected);
}

#[test]
fn tracking_by_label_marks_and_prunes_by_the_label() {
    let mut world = World::new(automated(json!({"prune": true})), &[map("a", "1"), map("b", "1")]);
    world.config = json!({"trackingMethod": "label", "namespaces": ["team-*"]});
    world.patch(json!({"metadata": {"namespace": "team-a"}})).settle();
    assert_eq!(world.live("a")["metadata"]["labels"], json!({"app.kubernetes.io/instance": "team-a_shop"}));
    assert_eq!(world.commit(&[map("a", "1")]).settle(), ["delete b"]);
}

#[test]
fn several_sources_are_joined_and_the_last_of_a_repeated_object_wins() {
    let sources =
        json!([{"repoURL": URL, "path": "app"}, {"repoURL": URL, "path": "more"}, {"repoURL": URL, "ref": "x"}]);
    let mut world =
        World::new(with(automated(json!({})), json!({"sources": sources})), &[map("a", "1"), map("b", "1")]);
    world.write(&[("more/b.yaml", &map("b", "2").to_string()), ("root.yaml", &map("root", "1").to_string())]).settle();
    assert_eq!((names(&world), &world.live("b")["data"]["key"]), (vec!["a", "b"], &json!("2")));
    assert_has(world.condition("RepeatedResourceWarning"), &["ConfigMap web/b"]);
    assert_eq!(world.app["status"]["history"][0]["revisions"], json!(vec![world.head(); 3]));
    assert_eq!(world.app["status"]["sourceTypes"], json!(vec!["Directory"; 3]));
}

#[test]
fn an_unmanaged_kind_and_an_unknown_option_give_warnings() {
    let objects =
        [object("Endpoints", "e", json!({})), object("ConfigMap", "a", json!({"sync-options": "Prune=maybe"}))];
    let world = World::settled(automated(json!({})), &objects);
    assert_eq!(names(&world), ["a"]);
    assert_has(world.condition("ExcludedResourceWarning"), &["Endpoints web/e"]);
    assert_has(world.condition("UnknownSyncOptionWarning"), &["ConfigMap web/a", "Prune=maybe"]);
}

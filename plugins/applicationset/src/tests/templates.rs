use super::*;

fn only(generator: Value, more: Value) -> Value {
    call(&set(generator, more)).reconcile().unwrap().objects.remove(0).manifest
}

#[test]
fn plain_templates_trim_keys_and_leave_unknown_ones_as_written() {
    let list = json!({"list": {"elements": [{"name": "a", "odd": "{{name}}\"\n"}]}});
    let table = [
        ("{{name}}-{{ name }}", "a-a"),
        ("{{ other }} {{}} {{.name}}", "{{ other }} {{}} {{.name}}"),
        ("é{{name}} }} {{name", "éa }} {{name"),
        ("{{odd}}", "{{name}}\"\n"),
    ];
    for (text, expected) in table {
        assert_eq!(rendered(list.clone(), text, |call| call), [expected]);
    }
}

#[test]
fn keys_are_templated_and_the_namespace_is_always_the_sets() {
    let metadata =
        json!({"namespace": "elsewhere", "labels": {"is-{{name}}": "yes"}, "annotations": {"a": "{{name}}"}});
    let manifest = only(list(&["a"]), json!({"template": {"metadata": metadata}}));
    let expected =
        json!({"name": "a", "labels": {"is-a": "yes"}, "annotations": {"a": "a"}, "finalizers": [RESOURCES_FINALIZER]});
    assert_eq!(manifest["metadata"], expected);
}

#[test]
fn a_generators_template_beats_the_sets_where_it_is_not_empty() {
    let own =
        json!({"path": "own", "repoURL": "", "directory": {"recurse": false}, "helm": {"valuesObject": {"on": false}}});
    let main =
        json!({"path": "main", "repoURL": "r", "directory": {"recurse": true}, "helm": {"valuesObject": {"x": 1}}});
    let generator =
        json!({"list": {"elements": [{"name": "a"}], "template": {"metadata": {}, "spec": {"source": own}}}});
    let more = json!({"generators": [generator, list(&["b"])], "template": {"spec": {"source": main}}});
    let objects = call(&set(json!({}), more)).reconcile().unwrap().objects;
    let merged =
        json!({"path": "own", "repoURL": "r", "directory": {"recurse": true}, "helm": {"valuesObject": {"on": false}}});
    assert_eq!([0, 1].map(|index| &objects[index].manifest["spec"]["source"]), [&merged, &main]);
}

#[test]
fn a_key_without_a_value_is_absent_except_in_helm_values() {
    let mut set = set(list(&["a"]), json!({}));
    set["spec"]["template"]["spec"]["source"] = json!({"path": null, "helm": {"valuesObject": {"default": null}}});
    let manifest = call(&set).reconcile().unwrap().objects.remove(0).manifest;
    assert_eq!(manifest["spec"]["source"], json!({"helm": {"valuesObject": {"default": null}}}));
}

#[test]
fn the_resources_finalizer_is_added_unless_resources_are_preserved_or_the_template_has_its_own() {
    let finalizers = |more| only(list(&["a"]), more)["metadata"]["finalizers"].take();
    assert_eq!(finalizers(json!({})), json!([RESOURCES_FINALIZER]));
    assert_eq!(finalizers(json!({"syncPolicy": {"preserveResourcesOnDeletion": true}})), Value::Null);
    assert_eq!(finalizers(json!({"template": {"metadata": {"finalizers": ["a.io/b"]}}})), json!(["a.io/b"]));
}

#[test]
fn a_patch_is_merged_over_the_result_but_cannot_change_the_project() {
    let patch = "metadata: {finalizers: [a.io/b]}\nspec:\n  project: other\n  info: null\n  destination: {namespace: '{{name}}'}";
    let manifest = only(list(&["a"]), json!({"templatePatch": patch, "template": {"spec": {"info": []}}}));
    assert_eq!(
        manifest["spec"],
        json!({"project": "default", "destination": {"name": "in-cluster", "namespace": "a"}})
    );
    assert_eq!(manifest["metadata"]["finalizers"], json!(["a.io/b", RESOURCES_FINALIZER]));
    assert_eq!(only(list(&["a"]), json!({"templatePatch": "\n"}))["spec"], template()["spec"]);
}

#[test]
fn a_bad_template_fails_the_whole_set_and_names_the_field() {
    let table = [
        (json!({"template": {"metadata": {"labels": {"a": 1}}}}), "template.metadata.labels.a: invalid type"),
        (json!({"template": {"metadata": {"label": {}}}}), "template.metadata.label: unknown field"),
        (json!({"template": {"syncPolicy": {}}}), "template.syncPolicy: unknown field"),
        (json!({"templatePatch": "spec: ["}), "Application a: templatePatch: not YAML"),
        (json!({"templatePatch": "- a"}), "templatePatch: the result must be an object"),
        (json!({"templatePatch": "operation: {sync: {}}"}), "templatePatch.operation: unknown field"),
        (json!({"goTemplate": true}), "goTemplate needs the tool gotemplate"),
    ];
    for (more, text) in table {
        let failure = assert_fails(call(&set(list(&["a"]), more)), text);
        assert_eq!(failure.reason.as_deref(), Some("RenderTemplateParamsError"));
    }
}

#[test]
fn a_tool_that_gives_too_few_results_is_an_error_and_not_an_empty_set() {
    let call = call(&set(list(&["a"]), json!({"goTemplate": true}))).tool("gotemplate", |_, _| Ok(b"[[]]".to_vec()));
    assert_fails(call, "one result for each set");
}

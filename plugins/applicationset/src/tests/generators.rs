use super::*;

fn clusters(call: Call) -> Call {
    let cluster =
        |name, labels| secret("cluster", name, labels, &[("name", name), ("server", &format!("https://{name}"))]);
    call.readable(cluster("eu", json!({"tier": "prod"}))).readable(cluster("lab", json!({"tier": "dev"})))
}

fn elements(elements: Value) -> Value {
    json!({"list": {"elements": elements}})
}

#[test]
fn a_plain_list_takes_only_strings_and_a_go_list_any_json() {
    let list = elements(json!([{"name": "a", "values": {"size": 1}, "none": "x"}]));
    assert_fails(call(&set(list, json!({}))), "spec.generators[0].list.elements[0]: values.size is not a string");
    let any = json!([{"sizes": [1, 2], "none": null}]);
    assert_eq!(go_parameters(elements(any.clone()), |call| call), any);
}

#[test]
fn the_results_of_several_generators_are_joined() {
    let both = set(json!({}), json!({"generators": [list(&["a"]), {"list": list(&["b"])["list"], "clusters": {}}]}));
    let response = call(&both).reconcile().unwrap();
    assert_eq!(modes(&response), [("a", Mode::Apply), ("b", Mode::Apply), ("in-cluster", Mode::Apply)]);
}

#[test]
fn the_local_cluster_appears_only_without_a_selector() {
    assert_eq!(
        rendered(json!({"clusters": {}}), "{{server}}", clusters),
        ["https://eu", argo_settings::IN_CLUSTER, "https://lab"]
    );
    let selector = json!({"matchExpressions": [{"key": "tier", "operator": "NotIn", "values": ["dev"]}]});
    assert_eq!(rendered(json!({"clusters": {"selector": selector}}), "{{name}}", clusters), ["eu"]);
}

#[test]
fn a_cluster_gives_its_names_project_metadata_and_values() {
    let mut secret = secret(
        "cluster",
        "s",
        json!({"a/b": "c"}),
        &[("name", "_EU West"), ("server", "https://eu/"), ("project", "red")],
    );
    secret["metadata"]["annotations"] = json!({"note": "n"});
    let generator =
        json!({"clusters": {"selector": {"matchLabels": {"a/b": "c"}}, "values": {"v": "{{name}}/{{values.v}}"}}});
    let text = "{{server}} {{project}} {{metadata.labels.a/b}} {{metadata.annotations.note}} {{values.v}}";
    let set = set(generator, json!({"template": {"metadata": {"name": "{{nameNormalized}}"}, "spec": {"info": text}}}));
    let response = call(&set).readable(secret).reconcile().unwrap();
    assert_eq!(modes(&response), [("eu-west", Mode::Apply)]);
    assert_eq!(response.objects[0].manifest["spec"]["info"], "https://eu red c n _EU West/{{values.v}}");
}

#[test]
fn a_flat_list_is_one_set_that_holds_the_clusters() {
    let sets = go_parameters(json!({"clusters": {"flatList": true}}), clusters);
    assert_eq!(sets.as_array().unwrap().len(), 1);
    assert_eq!(sets[0]["clusters"][1]["metadata"]["labels"]["tier"], "dev");
}

#[test]
fn only_the_maps_that_argo_types_as_strings_are_string_maps() {
    assert_eq!(go_arguments(elements(json!([{"values": {"a": "b"}}])), |call| call)["stringMaps"], json!([]));
    let of_clusters = go_arguments(json!({"clusters": {"values": {"a": "b"}}}), |call| call);
    assert_eq!(of_clusters["stringMaps"], json!(["/metadata/annotations", "/metadata/labels", "/values"]));
}

#[test]
fn a_selector_filters_by_flattened_parameters() {
    let rows = json!([{"name": "a", "url": "https://a"}, {"name": "b", "url": "https://b", "values": {"x": "1"}}, {"name": "c"}]);
    let selected =
        |selector| rendered(json!({"list": {"elements": rows}, "selector": selector}), "{{name}}", |call| call);
    let expression =
        |key, operator, values| json!({"matchExpressions": [{"key": key, "operator": operator, "values": values}]});
    assert_eq!(selected(json!({"matchLabels": {"url": "https://a"}})), ["a"]);
    assert_eq!(selected(expression("values.x", "In", json!(["1", "2"]))), ["b"]);
    assert_eq!(selected(expression("url", "NotIn", json!(["https://a"]))), ["b", "c"]);
    assert_eq!(selected(expression("url", "Exists", json!([]))), ["a", "b"]);
    assert_eq!(selected(expression("url", "DoesNotExist", json!([]))), ["c"]);
    let nested = json!({"list": {"elements": [{"a": {"on": true}}, {"a": {"on": false}}]}, "selector": {"matchLabels": {"a.on": "true"}}});
    assert_eq!(go_parameters(nested, |call| call), json!([{"a": {"on": true}}]));
}

#[test]
fn a_matrix_templates_its_second_generator_with_each_row_of_the_first() {
    let tiers = elements(json!([{"want": "prod"}, {"want": "none"}, {"want": "dev"}]));
    let matrix =
        json!({"matrix": {"generators": [tiers, {"clusters": {"selector": {"matchLabels": {"tier": "{{want}}"}}}}]}});
    assert_eq!(rendered(matrix, "{{name}} {{want}}", clusters), ["eu prod", "lab dev"]);
}

#[test]
fn a_clash_in_a_matrix_is_an_error_when_plain_and_the_first_wins_in_go() {
    let matrix =
        |first, second| json!({"matrix": {"generators": [elements(json!([first])), elements(json!([second]))]}});
    assert_eq!(rendered(matrix(json!({"name": "a"}), json!({"name": "a", "x": "1"})), "{{x}}", |call| call), ["1"]);
    assert_fails(
        call(&set(matrix(json!({"name": "a"}), json!({"name": "b"})), json!({}))),
        "different values for name",
    );
    let deep = matrix(json!({"m": {"a": 1, "b": ""}}), json!({"m": {"b": 2, "c": 3}}));
    assert_eq!(go_parameters(deep, |call| call), json!([{"m": {"a": 1, "b": "", "c": 3}}]));
}

#[test]
fn a_matrix_has_every_pair_and_refuses_too_many() {
    let axis = |key: &str, count| elements((0..count).map(|index: usize| json!({key: index})).collect());
    let matrix = |rows, columns| json!({"matrix": {"generators": [axis("row", rows), axis("column", columns)]}});
    for (rows, columns) in [(1, 1), (1, 4), (3, 2), (5, 5)] {
        let pairs = (0..rows).flat_map(|row| (0..columns).map(move |column| json!({"row": row, "column": column})));
        assert_eq!(go_parameters(matrix(rows, columns), |call| call), pairs.collect::<Value>());
    }
    assert_fails(call(&set(matrix(101, 100), json!({"goTemplate": true}))), "more than 10000 sets");
}

#[test]
fn later_rows_of_a_merge_override_the_first_generators_and_add_none() {
    let base = json!({"clusters": {"values": {"size": "s"}}});
    let by_tier = json!({"clusters": {"selector": {"matchLabels": {"tier": "prod"}}, "values": {"size": "l"}}});
    let by_name = elements(json!([{"name": "lab", "values.size": "xs"}, {"name": "other", "values.size": "xl"}]));
    let merge = json!({"merge": {"mergeKeys": ["name"], "generators": [base, by_tier, by_name]}});
    assert_eq!(rendered(merge, "{{name}}={{values.size}}", clusters), ["eu=l", "in-cluster=s", "lab=xs"]);

    let rows = [json!([{"k": 1, "m": {"a": 1, "b": 1}}]), json!([{"k": 1, "m": {"b": false}}])].map(elements);
    let deep = json!({"merge": {"mergeKeys": ["k"], "generators": rows}});
    assert_eq!(go_parameters(deep, |call| call), json!([{"k": 1, "m": {"a": 1, "b": false}}]));
}

#[test]
fn a_matrix_nests_in_a_merge_with_its_selector() {
    let matrix = json!({"matrix": {"generators": [list(&["a", "b"]), elements(json!([{"x": "1"}]))]}, "selector": {"matchLabels": {"name": "b"}}});
    let merge =
        json!({"merge": {"mergeKeys": ["name"], "generators": [matrix, elements(json!([{"name": "b", "x": "2"}]))]}});
    assert_eq!(rendered(merge, "{{name}}{{x}}", |call| call), ["b2"]);
}

#[test]
fn a_wrong_or_unsupported_generator_is_named_with_its_place() {
    let pair = |second| json!({"matrix": {"generators": [list(&[]), second]}});
    let merge = |keys, generators| json!({"merge": {"mergeKeys": keys, "generators": generators}});
    let table = [
        (json!({"dns": {}}), "spec.generators[0]: the generator dns is not supported"),
        (json!({"scmProvider": {"gitea": {}}}), "spec.generators[0].scmProvider: gitea is not supported"),
        (json!({"scmProvider": {}}), "give either github or gitlab"),
        (json!({"scmProvider": {"github": {"organization": "a", "token": "b"}}}), "unknown field `token`"),
        (json!({"clusterDecisionResource": {"configMapRef": "a"}}), "give either name or labelSelector"),
        (
            pair(json!({"pullRequest": {"bitbucket": {}}})),
            "[0].matrix.generators[1].pullRequest: bitbucket is not supported",
        ),
        (json!({"clusters": null}), "give one of list, clusters"),
        (pair(json!({"list": {"elements": []}, "clusters": {}})), "generators[1]: give one of"),
        (json!({"list": {"elements": null}}), "give elements or elementsYaml"),
        (json!({"list": {"element": []}}), "spec.generators[0].list.element: unknown field"),
        (json!({"list": {"elements": ["a"]}}), "spec.generators[0].list.elements[0]: invalid type"),
        (json!({"list": {"elementsYaml": "a: b"}}), "elementsYaml: it must be a list"),
        (json!({"list": {"elementsYaml": "- a"}}), "elementsYaml: item 1 is not an object"),
        (json!({"git": {"repoURL": "x"}}), "give either directories or files"),
        (json!({"matrix": {"generators": [list(&["a"])]}}), "a matrix takes two, not 1"),
        (pair(pair(pair(list(&[])))), "nest only one level"),
        (merge(json!([]), json!([list(&[]), list(&[])])), "mergeKeys"),
        (merge(json!(["name"]), json!([list(&[])])), "two or more"),
        (
            merge(json!(["name"]), json!([list(&["a"]), list(&["b", "b"])])),
            r#"generators[1]: two rows have {"name":"b"}"#,
        ),
        (json!({"clusters": {"selector": {"matchExpressions": [{"key": "a", "operator": "In"}]}}}), "In needs values"),
        (
            json!({"clusters": {}, "selector": {"matchExpressions": [{"key": "a", "operator": "Is"}]}}),
            "unknown variant `Is`",
        ),
    ];
    for (generator, text) in table {
        assert!(assert_fails(call(&set(generator, json!({}))), text).permanent);
    }
}

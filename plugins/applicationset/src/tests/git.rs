use super::*;

const URL: &str = "https://git.example.com/deploy.git";

fn git(mut fields: Value) -> Value {
    fields["repoURL"] = json!(URL);
    json!({"git": fields})
}

fn holding(files: &[(&str, &str)]) -> impl Fn(Call) -> Call {
    move |call| call.source(URL, "HEAD", "c0ffee", files)
}

/// What `text` renders to for each set, in the order of `path`.
fn shown(generator: Value, text: &str, files: &[(&str, &str)]) -> Vec<String> {
    let more = json!({"template": {"metadata": {"name": "{{path.basenameNormalized}}"}, "spec": {"info": text}}});
    let objects = holding(files)(call(&set(generator, more))).reconcile().unwrap().objects;
    objects.iter().map(|object| object.manifest["spec"]["info"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_directory_glob_stays_in_one_segment_and_any_exclusion_wins() {
    let files =
        ["apps/a/x", "apps/b/deep/x", "apps/old/x", "apps/.hidden/x", "apps/file", "other/c/x"].map(|path| (path, ""));
    for glob in ["apps/*", "apps/**", "./apps/[a-z]*"] {
        let rules = json!([{"path": "apps/old", "exclude": true}, {"path": glob}, {"path": "apps/old"}]);
        assert_eq!(shown(git(json!({"directories": rules})), "{{path}}", &files), ["apps/a", "apps/b"]);
    }
    assert!(shown(git(json!({"directories": [{"path": "apps/{a,b}"}]})), "", &files).is_empty());
}

#[test]
fn a_directory_gives_its_path_in_both_forms() {
    let files = [("apps/My_App/x", "")];
    let generator = git(json!({"directories": [{"path": "*/*"}], "values": {"v": "<{{path[1]}}>"}}));
    assert_eq!(
        shown(generator, "{{path}} {{path.basename}} {{path[0]}} {{values.v}}", &files),
        ["apps/My_App My_App apps <My_App>"]
    );
    let path = json!({"path": "apps/My_App", "basename": "My_App", "basenameNormalized": "my-app", "segments": ["apps", "My_App"]});
    let go = |prefix| {
        go_parameters(git(json!({"directories": [{"path": "*/*"}], "pathParamPrefix": prefix})), holding(&files))
    };
    assert_eq!([go(""), go("app")], [json!([{"path": path}]), json!([{"app": {"path": path}}])]);
}

#[test]
fn a_prefix_lets_two_git_generators_share_a_matrix() {
    let side = |prefix: &str| git(json!({"directories": [{"path": format!("{prefix}/*")}], "pathParamPrefix": prefix}));
    let set = set(
        json!({"matrix": {"generators": [side("app"), side("env")]}}),
        json!({"template": {"metadata": {"name": "{{app.path.basename}}-{{env.path[1]}}"}}}),
    );
    let response =
        holding(&[("app/shop/x", ""), ("env/dev/x", ""), ("env/prod/x", "")])(call(&set)).reconcile().unwrap();
    assert_eq!(modes(&response), [("shop-dev", Mode::Apply), ("shop-prod", Mode::Apply)]);
}

#[test]
fn a_file_glob_crosses_folders_and_a_folders_name_means_all_in_it() {
    let files = ["envs/a/c.json", "envs/eu/b/c.json", "envs/old/c.json", "envs/older/c.json", "envs/d/e.txt"]
        .map(|path| (path, "{}"));
    let rules = json!([{"path": "envs/*.json"}, {"path": "envs/old", "exclude": true}]);
    assert_eq!(shown(git(json!({"files": rules})), "{{path}}", &files), ["envs/a", "envs/eu/b", "envs/older"]);
}

#[test]
fn a_plain_file_is_flattened_to_strings() {
    let files = [("a/My_Config.yaml", "m: {list: [x, 2], flag: true, account: 123456789012, none: null}")];
    let text =
        "{{m.list.0}} {{m.list.1}} {{m.flag}} {{m.account}} {{m.none}} {{path.filename}} {{path.filenameNormalized}}";
    let generator = git(json!({"files": [{"path": "*.yaml"}]}));
    assert_eq!(shown(generator, text, &files), ["x 2 true 123456789012 <nil> My_Config.yaml my-config.yaml"]);
}

#[test]
fn a_file_gives_one_set_for_an_object_or_nothing_and_one_for_each_item() {
    let files = [("1.yaml", "[{id: 1}, {id: 2}]"), ("2.yaml", "id: 3"), ("3.yaml", "# nothing\n"), ("4.yaml", "[]")];
    let sets = go_parameters(git(json!({"files": [{"path": "*"}]})), holding(&files));
    let found: Value = sets.as_array().unwrap().iter().map(|set| json!([set["id"], set["path"]["filename"]])).collect();
    assert_eq!(found, json!([[1, "1.yaml"], [2, "1.yaml"], [3, "2.yaml"], [null, "3.yaml"]]));
    assert_eq!(sets[0]["path"]["path"], ".");
}

#[test]
fn files_as_people_save_them_give_the_same_parameters() {
    let variants = [
        "a: {b: 1}\nc: {b: 1}\n",
        "\u{feff}a:\r\n  b: 1\r\nc:\r\n  b: 1\r\n",
        "# note\n---\n---\na: &x {b: 1} # why\nc:\n  <<: *x\n---\n",
        "\u{feff}{\n\t\"a\": {\"b\": 1},\r\n\t\"c\": {\"b\": 1}\n}",
    ];
    for text in variants {
        assert_eq!(
            shown(git(json!({"files": [{"path": "x/f"}]})), "{{a.b}}{{c.b}}", &[("x/f", text)]),
            ["11"],
            "{text:?}"
        );
    }
}

#[test]
fn a_bad_file_or_glob_is_named() {
    let failing =
        |glob, text| holding(&[("x/f", text)])(call(&set(git(json!({"files": [{"path": glob}]})), json!({}))));
    let failure = assert_fails(failing("*", "a: 1\nb: [\n"), "spec.generators[0].git: x/f: not YAML or JSON");
    assert!(failure.message.contains("line 2"), "{failure}");
    assert_fails(failing("*", "text"), "x/f: it must hold an object or a list of objects");
    assert_fails(failing("*", "a: 1\n---\na: 2"), "2 YAML documents");
    assert_fails(failing("[x", ""), "the path \"[x\" is not a valid glob");
}

#[test]
fn a_repository_that_fails_is_retried_and_stops_the_other_generators_too() {
    let set = set(json!({}), json!({"generators": [list(&["a"]), git(json!({"files": [{"path": "*"}]}))]}));
    assert!(!assert_fails(call(&set), "spec.generators[1].git: HEAD of https://git.example.com").permanent);
}

#[test]
fn a_set_elsewhere_reads_as_a_project_only_if_the_project_admits_it() {
    let mut set = set(git(json!({"files": [{"path": "*"}]})), json!({"template": {"spec": {"project": "red"}}}));
    set["metadata"]["namespace"] = json!("team");
    let red =
        json!({"apiVersion": API_VERSION, "kind": "AppProject", "metadata": {"name": "red", "namespace": "argocd"}});
    assert_fails(holding(&[])(call(&set)).config(json!({"namespaces": ["team"]})).readable(red), "sourceNamespaces");
}

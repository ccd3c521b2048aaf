use super::*;

const URL: &str = "https://git.test/deploy.git";

/// A set, and its Applications as the host would leave them.
struct World {
    set: Value,
    names: Vec<String>,
    folders: Vec<&'static str>,
    secrets: Vec<Value>,
}

fn folders(pattern: &str) -> Value {
    json!({"git": {"repoURL": URL, "directories": [{"path": pattern}], "template": {"metadata": {"name": "{{path.basename}}"}}}})
}

impl World {
    fn new(generators: Value, folders: &[&'static str]) -> Self {
        let set = set(Value::Null, json!({"generators": generators}));
        let mut world = Self { set, names: Vec::new(), folders: Vec::new(), secrets: Vec::new() };
        world.commit(folders);
        world
    }

    fn commit(&mut self, folders: &[&'static str]) -> String {
        self.folders = folders.into();
        self.settle()
    }

    fn edit(&mut self, patch: Value) -> String {
        json_patch::merge(&mut self.set, &patch);
        self.settle()
    }

    /// Gives the names of the Applications.
    fn settle(&mut self) -> String {
        let paths: Vec<_> = self.folders.iter().map(|folder| format!("{folder}/a.yaml")).collect();
        let files: Vec<_> = paths.iter().map(|path| (&**path, "")).collect();
        for _ in 0..3 {
            let call = self.names.iter().fold(call(&self.set), |call, name| call.child(child(name, json!({}))));
            let call = self.secrets.iter().fold(call, Call::readable);
            let call = call.source(URL, "v2", "decaf", &[("services/a/a.yaml", "")]);
            let response = call.source(URL, "HEAD", "c0ffee", &files).reconcile().unwrap();
            let staying = modes(&response).into_iter().filter(|(_, mode)| *mode != Mode::Delete);
            // The host takes an empty response of a set that is not healthy for a wish to wait.
            if !response.objects.is_empty() {
                self.names = staying.map(|(name, _)| name.to_owned()).collect();
            }
            response.parent_patch.iter().for_each(|patch| json_patch::merge(&mut self.set, patch));
            self.set["status"] = response.status.unwrap();
        }
        self.names.join(" ")
    }

    fn approval(&self) -> Value {
        let error = condition(&self.set["status"], "ErrorOccurred");
        assert_eq!(error["reason"], "DeletionHeld");
        let (key, value) = error["message"].as_str().unwrap().rsplit(' ').next().unwrap().split_once('=').unwrap();
        json!({"metadata": {"annotations": {key: value}}})
    }
}

#[test]
fn a_hold_ends_with_an_approval_that_counts_once() {
    let mut world = World::new(json!([folders("apps/*")]), &["apps/a", "apps/b"]);
    assert_eq!(world.commit(&["other/a"]), "a b");
    let approval = world.approval();
    assert_eq!(world.edit(approval), "");
    assert_eq!(world.commit(&["apps/a", "apps/b"]), "a b");
    assert_eq!(world.commit(&["other/a"]), "a b");
}

#[test]
fn a_hold_outlasts_a_new_folder_and_a_mistaken_edit_and_ends_with_a_good_one() {
    let mut world = World::new(json!([folders("apps/*")]), &["apps/a", "apps/b"]);
    world.commit(&["services/a"]);
    assert_eq!(world.commit(&["services/a", "apps/new"]), "a b new");
    assert_eq!(world.edit(json!({"spec": {"generators": [folders("typo/*")]}})), "a b");
    assert_eq!(world.edit(json!({"spec": {"generators": [folders("services/*")]}})), "a");
}

#[test]
fn an_edit_of_the_set_deletes_at_once() {
    for generator in [folders("none/*"), list(&[])] {
        let mut world = World::new(json!([folders("apps/*")]), &["apps/a"]);
        assert_eq!(world.edit(json!({"spec": {"generators": [generator]}})), "");
    }
}

#[test]
fn only_what_went_with_the_generator_is_held() {
    let generators = json!([folders("apps/*"), folders("jobs/*"), folders("never/*")]);
    let mut world = World::new(generators, &["apps/a", "apps/b", "apps/c", "jobs/j"]);
    assert_eq!(world.commit(&["apps/a", "apps/b", "jobs/j"]), "a b j");
    assert_eq!(world.commit(&["apps/a", "apps/b"]), "a b j");
    assert_eq!(world.commit(&["apps/a"]), "a j");
}

#[test]
fn one_row_of_a_matrix_that_falls_to_nothing_is_held() {
    let matrix = json!({"matrix": {"generators": [list(&["x", "y"]), folders("{{name}}/*")]}});
    let mut world = World::new(json!([matrix]), &["x/a", "y/a"]);
    assert_eq!(world.commit(&["x/a"]), "x y");
}

#[test]
fn the_last_cluster_is_held_if_it_loses_its_label_and_not_if_its_secret_is_deleted() {
    let cluster = |labels| secret("cluster", "a", labels, &[("name", "a"), ("server", "https://a.test")]);
    let selected = json!({"clusters": {"selector": {"matchLabels": {"shop": "yes"}}}});
    for generator in [selected.clone(), json!({"matrix": {"generators": [selected, folders("apps/*")]}})] {
        for (secrets, left) in [(vec![cluster(json!({}))], "a"), (vec![], "")] {
            let mut world = World::new(json!([generator]), &["apps/x"]);
            world.secrets = vec![cluster(json!({"shop": "yes"}))];
            assert_eq!(world.settle(), "a");
            world.secrets = secrets;
            assert_eq!(world.settle(), left);
        }
    }
}

#[test]
fn a_set_with_no_record_holds_too() {
    let mut world = World::new(json!([folders("apps/*")]), &["apps/a"]);
    world.folders.clear();
    assert_eq!(world.edit(json!({"metadata": {"annotations": null}})), "a");
}

#[test]
fn what_argo_cd_left_standing_is_held_unless_the_set_names_its_policy() {
    for (policy, left) in [(Value::Null, "a old"), (json!("sync"), "a")] {
        let mut set = set(list(&["a"]), json!({"syncPolicy": {"applicationsSync": policy}}));
        set["status"] = json!({"resources": [{"name": "old"}]});
        let old =
            application("old", json!({"metadata": {"ownerReferences": [{"uid": "set-uid", "controller": true}]}}));
        let takeover = call(&set).readable(old).reconcile().unwrap();
        takeover.parent_patch.iter().for_each(|patch| json_patch::merge(&mut set, patch));
        let mut world = World { set, names: vec!["a".into(), "old".into()], folders: Vec::new(), secrets: Vec::new() };
        assert_eq!(world.settle(), left);
        if policy.is_null() {
            let approval = world.approval();
            assert_eq!(world.edit(approval), "a");
        }
    }
}

#[test]
fn one_path_of_a_generator_that_falls_to_nothing_is_held_until_it_is_mended() {
    for (field, ending) in [("directories", ""), ("files", "/a.yaml")] {
        let listing = |first: &str| {
            let mut generator = folders("");
            generator["git"]["directories"] = json!([]);
            generator["git"][field] =
                json!([first, "infra", "never"].map(|folder| json!({"path": format!("{folder}/*{ending}")})));
            json!([generator])
        };
        let mut world = World::new(listing("apps"), &["apps/a", "apps/b", "infra/c", "infra/d"]);
        assert_eq!(world.commit(&["apps/a", "apps/b", "infra/c"]), "a b c");
        assert_eq!(world.commit(&["services/a", "infra/c"]), "a b c");
        assert!(world.set["status"].to_string().contains(&format!("git.{field}[0] came to find nothing")));
        assert_eq!(world.edit(json!({"spec": {"generators": listing("typo")}})), "a b c");
        assert_eq!(world.edit(json!({"spec": {"generators": listing("services")}})), "a c");
    }
}

fn at(revision: &str, mut generator: Value) -> Value {
    generator["git"]["revision"] = json!(revision);
    generator
}

#[test]
fn another_revision_that_lacks_the_folder_is_held() {
    let mut world = World::new(json!([folders("apps/*")]), &["apps/a", "apps/b"]);
    assert_eq!(world.edit(json!({"spec": {"generators": [at("v2", folders("apps/*"))]}})), "a b");
    assert_eq!(world.edit(json!({"spec": {"generators": [at("v2", folders("services/*"))]}})), "a");
}

#[test]
fn one_row_that_moves_to_such_a_revision_is_held_once() {
    let rows = |second: &str| {
        let rows = json!({"list": {"elements": [{"name": "x", "at": "HEAD"}, {"name": "y", "at": second}]}});
        let template = json!({"metadata": {"name": "{{name}}{{path.basename}}"}});
        json!([{"matrix": {"generators": [rows, at("{{at}}", folders("apps/*"))], "template": template}}])
    };
    let mut world = World::new(rows("HEAD"), &["apps/a", "apps/b"]);
    assert_eq!(world.edit(json!({"spec": {"generators": rows("v2")}})), "xa xb ya yb");
    let approval = world.approval();
    assert_eq!(world.edit(approval), "xa xb");
    assert_eq!(world.commit(&["apps/a"]), "xa");
}

#[test]
fn a_generator_that_never_found_anything_does_not_prolong_a_hold() {
    let mut world = World::new(json!([folders("apps/*"), folders("previews/*")]), &["apps/a", "apps/b"]);
    assert_eq!(world.commit(&["services/a"]), "a b");
    assert_eq!(world.edit(json!({"spec": {"generators": [folders("services/*"), folders("previews/*")]}})), "a");
}

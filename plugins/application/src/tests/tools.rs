use std::cell::RefCell;
use std::rc::Rc;

use serde_json::{Value, json};
use wasmop_sdk::{Mount, ToolError};

use super::settings::settings;
use super::world::{URL, World, assert_has, automated, map, object, with};

type Runs = Rc<RefCell<Vec<(Vec<String>, Value)>>>;

/// A world whose tool records its mounts and arguments, and answers as `answer` does for those mounts.
fn with_tool(
    name: &'static str,
    spec: Value,
    files: &[(&str, &str)],
    answer: impl Fn(&[String]) -> Result<Value, ToolError> + 'static,
) -> (World, Runs) {
    let (mut world, runs) = (World::new(with(automated(json!({})), spec), &[]), Runs::default());
    let record = Rc::clone(&runs);
    let run = move |mounts: &[Mount], arguments: &Value| {
        let paths: Vec<_> =
            mounts.iter().map(|(Mount::Tree { path, .. } | Mount::File { path, .. })| path.clone()).collect();
        record.borrow_mut().push((paths.clone(), arguments.clone()));
        let shaped =
            |output: Value| if name == "helm" && output.is_array() { json!({"objects": output}) } else { output };
        answer(&paths).map(|output| shaped(output).to_string().into_bytes())
    };
    world.tool = Some((name, Rc::new(run)));
    world.write(files).settle();
    (world, runs)
}

fn one_object(_: &[String]) -> Result<Value, ToolError> {
    Ok(json!([map("built", "1")]))
}

#[test]
fn recurse_on_a_kustomization_builds_it_and_warns() {
    let spec = json!({"source": {"directory": {"recurse": true}}});
    let (world, _) =
        with_tool("kustomize", spec, &[("app/kustomization.yaml", ""), ("app/Chart.yaml", "")], one_object);
    assert_eq!((world.state()[0], world.text("/sourceType"), world.objects.len()), ("Synced", "Kustomize", 1));
    assert_has(world.condition("KustomizationWarning"), &["\"app\"", "remove directory"]);
}

#[test]
fn override_files_change_options_but_not_the_place() {
    let files = [
        ("app/Kustomization", ""),
        ("app/.argocd-source.yaml", "path: other\nkustomize: {namePrefix: all-, nameSuffix: -all}"),
        ("app/.argocd-source-shop.yaml", "kustomize: {nameSuffix: -shop}"),
    ];
    let spec = json!({"source": {"kustomize": {"namePrefix": "spec-", "images": ["a:1"]}}});
    let (_, runs) = with_tool("kustomize", spec, &files, one_object);
    assert_eq!(
        runs.borrow()[0].1,
        json!({"path": "/src/app", "namePrefix": "all-", "nameSuffix": "-shop", "images": ["a:1"]})
    );
}

#[test]
fn variables_are_given_when_an_option_uses_one() {
    let spec = json!({"source": {"kustomize": {"images": ["a:$ARGOCD_APP_REVISION"]}}});
    let (world, runs) = with_tool("kustomize", spec, &[], one_object);
    let variables = &runs.borrow()[0].1["variables"];
    assert_eq!([&variables["ARGOCD_APP_REVISION"], &variables["KUBE_VERSION"]], [&world.head(), "1.34.3"]);
}

#[test]
fn what_a_tool_needs_is_fetched_for_a_bounded_number_of_rounds() {
    let need =
        |level: usize| json!({"kind": "git", "url": URL, "revision": "HEAD", "mount": format!("/needs/{level}")});
    for (depth, expected) in
        [(3, ""), (usize::MAX, "spec.source: kustomize: remote sources are nested more than 10 deep")]
    {
        let answer = move |mounts: &[String]| match mounts.len() {
            level if level < depth => Err(ToolError::Needs(vec![need(level).to_string()])),
            _ => one_object(mounts),
        };
        let (world, _) = with_tool("kustomize", json!({}), &[("app/kustomization.yml", "")], answer);
        assert_eq!(world.condition("ComparisonError"), expected);
    }
}

#[test]
fn helm_gets_the_destinations_facts_and_the_other_sources() {
    let helm =
        json!({"valueFiles": ["$values/prod.yaml"], "valuesObject": {"gone": null}, "values": "a: 1", "version": "v4"});
    let sources = json!([{"repoURL": URL, "path": "app", "helm": helm}, {"repoURL": URL, "ref": "values"}]);
    let (world, runs) = with_tool("helm", json!({"sources": sources}), &[], one_object);
    let (mounts, arguments) = &runs.borrow()[0];
    assert_eq!(
        (mounts, &arguments["refs"]),
        (&vec!["/src".into(), "/ref-values".into()], &json!({"values": "/ref-values"}))
    );
    let texts = ["releaseName", "namespace", "kubeVersion", "values"].map(|name| &arguments[name]);
    assert_eq!(texts, ["shop", "web", "v1.34.3", r#"{"gone":null}"#]);
    let versions = arguments["apiVersions"].as_array().unwrap();
    assert!(versions.contains(&json!("apps/v1")) && versions.contains(&json!("apps/v1/Deployment")));
    assert_eq!(world.state()[0], "Synced");
}

fn named(kind: &str, namespace: &str, name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": kind, "namespace": namespace, "name": name})
}

fn helm_gives(world: &mut World, output: impl Fn(&Value) -> Value + 'static) -> Vec<String> {
    world.tool =
        Some(("helm", Rc::new(move |_, arguments| Ok(output(&arguments["cluster"]).to_string().into_bytes()))));
    world.write(&[("app/Chart.yaml", "")]).settle()
}

#[test]
fn helms_questions_are_answered_with_the_applications_own_objects_apart() {
    let mut world = World::settled(automated(json!({})), &[map("own", "1")]);
    world.strangers.push(with(map("theirs", "1"), json!({"metadata": {"namespace": "web"}})));
    let questions = [("", "own", true), ("", "own", false), ("web", "theirs", false), ("", "", false)];
    let questions =
        questions.map(|(place, name, rendered)| with(named("ConfigMap", place, name), json!({"rendered": rendered})));
    helm_gives(&mut world, move |cluster| {
        if cluster["drawn"] != "earlier" {
            return json!({"questions": questions, "drawn": "earlier"});
        }
        let count = |answer: &Value| ["own", "others"].map(|part| answer[part].as_array().unwrap().len());
        let counts: Vec<_> = cluster["answers"].as_array().unwrap().iter().map(count).collect();
        json!({"objects": [map("own", &format!("{counts:?}"))]})
    });
    assert_eq!(world.live("own")["data"]["key"], "[[1, 0], [0, 0], [0, 1], [1, 1]]");
}

#[test]
fn lookups_that_never_end_are_refused() {
    let mut world = World::new(json!({}), &[]);
    helm_gives(&mut world, |_| json!({"questions": [with(named("Secret", "web", "a"), json!({"rendered": false}))]}));
    assert_has(world.condition("ComparisonError"), &["lookups", "10 deep"]);
}

#[test]
fn what_a_chart_omits_or_is_uncertain_of_is_neither_pruned_nor_changed() {
    let objects = ["omitted", "absent", "changed", "dropped", "plain"].map(|name| map(name, "1"));
    let mut world = World::settled(automated(json!({"prune": true})), &objects);
    let output = json!({
        "objects": [map("changed", "2"), map("new", "2"), map("plain", "2")],
        "omitted": [named("ConfigMap", "", "omitted")],
        "uncertain": (["absent", "changed", "new"].map(|name| named("ConfigMap", "web", name))),
    });
    assert_eq!(helm_gives(&mut world, move |_| output.clone()), ["delete dropped", "apply new", "apply plain"]);
    assert_eq!(world.state()[0], "Synced");
    assert_has(world.condition("HeldDeletionWarning"), &["ConfigMap web/absent", "does not answer"]);
    assert_eq!(world.delete(&["resources-finalizer.argocd.argoproj.io"]).len(), 5);
}

#[test]
fn a_secret_with_generated_values_is_never_deleted_to_be_made_again() {
    let hook = object("Secret", "hook", json!({"hook": "PreSync", "hook-delete-policy": "BeforeHookCreation"}));
    let forced = object("Secret", "forced", json!({"sync-options": "Force=true,Replace=true"}));
    let output =
        json!({"objects": [hook, forced], "generated": (["hook", "forced"].map(|name| named("Secret", "", name)))});
    let mut world = World::new(automated(json!({})), &[]);
    assert_eq!(helm_gives(&mut world, move |_| output.clone()), ["apply hook", "apply forced"]);
    assert_eq!((world.sync(json!({})), world.state()[2]), (vec![], "Succeeded"));
}

#[test]
fn helm_3_is_refused_until_the_config_names_a_tool_for_it() {
    let (mut world, _) = with_tool("helm", json!({"source": {"helm": {"version": "v3"}}}), &[], one_object);
    assert_has(world.condition("InvalidSpecError"), &["helm.version", "config.helm3Tool"]);
    world.config = json!({"helm3Tool": "helm"});
    assert_eq!(world.settle(), ["apply built"]);
}

#[test]
fn kustomize_gets_the_build_options_of_argocd_cm() {
    let (mut world, runs) = with_tool("kustomize", json!({}), &[("app/kustomization.yaml", "")], one_object);
    let options = |text| vec![settings("argocd-cm", json!({"kustomize.buildOptions": text}))];
    world.strangers = options("--enable-helm --load-restrictor LoadRestrictionsNone");
    world.settle();
    let arguments = runs.borrow().last().unwrap().1.clone();
    assert_eq!([&arguments["enableHelm"], &arguments["loadRestrictionsNone"]], [true, true]);
    assert_eq!(arguments["kubeVersion"], "v1.34.3");
    world.strangers = options("--reorder none");
    world.settle();
    assert_has(world.condition("InvalidSpecError"), &["kustomize.buildOptions", "--reorder"]);
    world.config = json!({"kustomizeBuildOptions": ""});
    world.settle();
    assert_eq!(world.state()[0], "Synced");
}

#[test]
fn a_plugins_name_stands_for_a_tool_and_its_arguments() {
    let plugin = json!({"name": "with-helm", "env": [{"name": "TAG", "value": "2"}]});
    let (mut world, runs) = with_tool("kustomize", json!({"source": {"plugin": plugin}}), &[], one_object);
    assert_has(world.condition("InvalidSpecError"), &["with-helm", "config.plugins"]);
    let arguments = json!({"enableHelm": true, "images": ["a:$ARGOCD_ENV_TAG"]});
    world.config = json!({"plugins": {"with-helm": {"tool": "kustomize", "arguments": arguments}}});
    assert_eq!((world.settle(), world.text("/sourceType")), (vec!["apply built".into()], "Plugin"));
    let given = &runs.borrow()[0].1;
    assert_eq!((&given["enableHelm"], &given["variables"]["ARGOCD_ENV_TAG"]), (&json!(true), &json!("2")));
}

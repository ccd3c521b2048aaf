use std::cell::{Cell, RefCell};
use std::rc::Rc;

use serde_json::{Value, json};
use wasmop_sdk::{Mount, ToolError};

use super::world::{URL, World, assert_has, automated, map, with};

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
        answer(&paths).map(|objects| objects.to_string().into_bytes())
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
        json!({"valueFiles": ["$values/prod.yaml"], "valuesObject": {"gone": null}, "values": "a: 1", "version": "v3"});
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

#[test]
fn only_random_objects_get_a_fingerprint_and_it_follows_the_inputs() {
    let fingerprints = |release: &str, first: u32| {
        let count = Cell::new(first);
        let answer = move |_: &[String]| {
            Ok(json!([map("fixed", "1"), map("random", &count.replace(count.get() + 1).to_string())]))
        };
        let (world, _) = with_tool("helm", json!({"source": {"helm": {"releaseName": release}}}), &[], answer);
        ["fixed", "random"].map(|name| world.applied[name].options.fingerprint.clone())
    };
    let [fixed, random] = fingerprints("a", 0);
    assert!(fixed.is_none() && random.is_some());
    assert_eq!(fingerprints("a", 1000)[1], random);
    assert_ne!(fingerprints("b", 0)[1], random);
}

#[test]
fn a_random_name_is_refused() {
    let answer = |mounts: &[String]| Ok(json!([map(&format!("a-{}", mounts.len()), "1")]));
    let (world, _) = with_tool("helm", json!({}), &[("app/Chart.yaml", "")], answer);
    assert_has(world.condition("ComparisonError"), &["ConfigMap", "new name"]);
}

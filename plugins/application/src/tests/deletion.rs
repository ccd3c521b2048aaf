use serde_json::json;
use wasmop_sdk::Propagation;

use super::world::{NOTHING, World, assert_has, automated, map, object};

const CASCADE: &str = "resources-finalizer.argocd.argoproj.io";

#[test]
fn the_finalizer_deletes_from_the_highest_wave_down_without_the_repository() {
    let objects = [
        map("low", "1"),
        object("ConfigMap", "high", json!({"sync-wave": "2"})),
        object("ConfigMap", "spared", json!({"sync-options": "Delete=false"})),
        object("ConfigMap", "kept", json!({"helm.sh/resource-policy": "keep"})),
        object("CustomResourceDefinition", "crd", json!({})),
    ];
    let mut world = World::settled(automated(json!({})), &objects);
    world.edit("high", json!({"metadata": {"finalizers": ["slow"]}})).commits.clear();
    assert_eq!((world.delete(&[CASCADE]), world.finalized), (vec!["delete high".into()], false));
    world.objects.remove("high");
    assert_eq!((world.settle(), world.finalized), (vec!["delete low".into()], true));
}

#[test]
fn the_finalizers_suffix_chooses_the_propagation() {
    for (suffix, expected) in [("", Propagation::Foreground), ("/background", Propagation::Background)] {
        let mut world = World::settled(automated(json!({})), &[map("a", "1")]);
        let metadata =
            json!({"finalizers": [format!("{CASCADE}{suffix}")], "deletionTimestamp": "2023-11-14T22:13:20Z"});
        world.patch(json!({"metadata": metadata})).call();
        assert_eq!(world.last_pass[0].0.options.propagation, Some(expected));
    }
}

#[test]
fn deletion_can_need_an_approval() {
    let spec = json!({"syncPolicy": {"automated": {}, "syncOptions": ["Delete=confirm"]}});
    let mut world = World::settled(spec, &[map("a", "1")]);
    assert_eq!((world.delete(&[CASCADE]), world.finalized), (vec![], false));
    world.patch(json!({"metadata": {"annotations": {"argocd.argoproj.io/deletion-approved": "2023-11-14T22:13:20Z"}}}));
    assert_eq!((world.settle(), world.finalized), (vec!["delete a".into()], true));
}

#[test]
fn with_an_unknown_destination_it_goes_and_deletes_nothing() {
    let mut world = World::settled(automated(json!({})), &[map("a", "1")]);
    world.patch(json!({"spec": {"destination": {"server": "https://gone.example.com"}}}));
    assert_eq!((world.delete(&[CASCADE]), world.finalized), (vec![], true));
}

#[test]
fn delete_hooks_bring_their_finalizers_and_run_around_the_deletion() {
    let objects = [
        map("a", "1"),
        object("Job", "pre", json!({"hook": "PreDelete"})),
        object("Job", "post", json!({"helm.sh/hook": "post-delete"})),
    ];
    let mut world = World::new(automated(json!({})), &objects);
    assert_eq!(world.settle(), ["apply a"]);
    let finalizers = ["pre-delete-finalizer.argocd.argoproj.io", "post-delete-finalizer.argocd.argoproj.io"];
    assert_eq!(world.app["metadata"]["finalizers"], json!(finalizers));
    assert_eq!(world.delete(&[CASCADE]), ["apply pre"]);
    assert_eq!(world.end("pre", "Failed").settle(), NOTHING);
    assert_has(world.condition("DeletionError"), &["Job web/pre"]);
    assert_eq!(world.pass_time(5).settle(), ["delete pre", "apply pre"]);
    assert_eq!(world.end("pre", "Complete").settle(), ["delete a", "apply post"]);
    assert_eq!(world.end("post", "Complete").settle(), ["delete post", "delete pre"]);
    assert!(world.finalized);
}

#[test]
fn a_hook_finalizer_alone_deletes_nothing_and_goes_with_its_hook() {
    let objects = [map("a", "1"), object("ConfigMap", "post", json!({"hook": "PostDelete"}))];
    let mut world = World::settled(automated(json!({})), &objects);
    world.commit(&objects[..1]).settle();
    assert_eq!(world.app["metadata"]["finalizers"], json!([]));
    world.commit(&objects).settle();
    assert_eq!((world.delete(&[]), world.finalized), (vec!["apply post".into()], true));
}

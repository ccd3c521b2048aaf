use serde_json::{Value, json};
use wasmop_sdk::{Fate, HealthState};

use super::world::{NOTHING, World, assert_has, automated, map, marked, object, with};

const CASCADE: &str = "resources-finalizer.argocd.argoproj.io";
const STORES: [&str; 4] = ["Namespace", "CustomResourceDefinition", "PersistentVolumeClaim", "PersistentVolume"];

fn remakes(subject: Value, request: Value) -> bool {
    let mut world = World::new(json!({}), &[subject]);
    world.sync(request.clone());
    let log = world.sync(request);
    assert_eq!(world.state()[2], "Succeeded");
    log.contains(&"delete a".into()) || world.applied["a"].options.recreate
}

fn in_shop(object: Value) -> Value {
    with(object, json!({"metadata": {"namespace": "shop"}}))
}

fn neighbour(name: &str, server: &str, status: Value) -> Value {
    json!({
        "apiVersion": crate::API_VERSION, "kind": "Application", "metadata": {"name": name, "namespace": "argocd"},
        "spec": {"destination": {"server": server, "namespace": "shop"}}, "status": status,
    })
}

#[test]
fn what_holds_data_is_made_anew_only_if_it_asks_for_that_itself() {
    let forced = json!({"syncOptions": ["Force=true", "Replace=true"]});
    for kind in STORES.into_iter().chain(["ConfigMap"]) {
        let is_plain = kind == "ConfigMap";
        let subject = |annotations| object(kind, "a", annotations);
        assert_eq!(remakes(subject(json!({"hook": "PreSync"})), json!({})), is_plain, "{kind}");
        assert_eq!(remakes(subject(json!({})), forced.clone()), is_plain, "{kind}");
        assert!(remakes(subject(json!({"sync-options": "Force=true,Replace=true"})), json!({})), "{kind}");
        assert!(remakes(subject(json!({"hook": "PreSync", "hook-delete-policy": "BeforeHookCreation"})), json!({})));
        let helms = json!({"helm.sh/hook": "pre-install", "helm.sh/hook-delete-policy": "before-hook-creation"});
        assert_eq!(remakes(subject(helms), json!({})), kind != "CustomResourceDefinition", "{kind}");
    }
}

#[test]
fn the_host_is_told_when_a_claim_asks_to_be_forced() {
    let claim = object("PersistentVolumeClaim", "a", json!({"sync-options": "Force=true"}));
    let options = &World::settled(automated(json!({})), &[claim]).applied["a"].options;
    assert_eq!((options.recreate, options.when_dropped), (true, Some(Fate::Delete)));
}

#[test]
fn ending_a_sync_does_not_delete_a_claim_that_is_a_pending_hook() {
    let mut world = World::new(json!({}), &[object("PersistentVolumeClaim", "a", json!({"hook": "PreSync"}))]);
    world.patch(json!({"operation": {"sync": {}}})).call();
    world.set_health("a", HealthState::Progressing).settle();
    assert_eq!((world.patch(json!({"operation": null})).settle(), world.state()[2]), (vec![], "Failed"));
}

#[test]
fn a_hook_does_not_delete_a_strangers_object_of_its_name() {
    let mut world = World::new(json!({}), &[object("Secret", "a", json!({"hook": "PreSync"}))]);
    world.strangers.push(with(object("Secret", "a", json!({})), json!({"metadata": {"namespace": "web"}})));
    assert_eq!(world.sync(json!({})), ["apply a"]);
}

#[test]
fn a_namespace_stays_for_an_object_that_stays_in_it() {
    for annotations in [
        json!({"helm.sh/resource-policy": "keep"}),
        json!({"sync-options": "Prune=false,Delete=false"}),
        json!({"sync-options": "Prune=confirm,Delete=confirm"}),
    ] {
        let objects =
            [map("a", "1"), object("Namespace", "shop", json!({})), in_shop(object("Secret", "b", annotations))];
        let mut world = World::settled(automated(json!({"prune": true})), &objects);
        assert_eq!(world.commit(&objects[..1]).settle(), NOTHING);
        let mut world = World::settled(automated(json!({})), &objects);
        assert_eq!(world.delete(&[CASCADE]), ["delete a"]);
    }
}

#[test]
fn a_namespace_is_pruned_once_no_other_application_of_its_cluster_uses_it() {
    let here = "https://kubernetes.default.svc";
    let uses = json!({"resources": [{"kind": "Secret", "namespace": "shop", "name": "b"}]});
    let ships = json!({"resources": [{"kind": "Namespace", "name": "shop"}]});
    for status in [uses.clone(), ships, json!({})] {
        let objects = [map("a", "1"), object("Namespace", "shop", json!({}))];
        let mut world = World::settled(automated(json!({"prune": true, "selfHeal": true})), &objects);
        world.strangers = vec![neighbour("far", "https://far.test", uses.clone()), neighbour("near", here, status)];
        assert_eq!((world.commit(&objects[..1]).settle(), world.state()[0]), (vec![], "Synced"));
        assert_has(world.condition("HeldDeletionWarning"), &["Application near", "kubectl delete namespace shop"]);
        world.strangers.pop();
        assert_eq!(world.settle(), ["delete shop"]);
    }
}

#[test]
fn another_applications_namespace_is_used_as_it_is() {
    let home = object("Namespace", "shop", json!({}));
    let theirs = with(marked("first", home.clone()), json!({"metadata": {"namespace": null}}));
    let mut world = World::new(automated(json!({})), &[home, in_shop(map("a", "1"))]);
    world.strangers = vec![theirs, neighbour("first", "https://kubernetes.default.svc", json!({}))];
    assert_eq!((world.settle(), world.state()), (vec!["apply a".into()], ["Synced", "Healthy", "Succeeded"]));
}

#[test]
fn only_an_object_with_the_applications_mark_replaces_argo_cd() {
    let mut world = World::new(automated(json!({})), &[map("a", "1"), map("b", "1")]);
    world.strangers =
        vec![marked("shop", map("a", "0")), with(map("b", "0"), json!({"metadata": {"namespace": "web"}}))];
    world.call();
    assert_eq!(["a", "b"].map(|name| world.applied[name].options.replaces.len()), [2, 0]);
}

#[test]
fn an_orphaning_deletion_deletes_nothing_and_runs_no_hook() {
    let objects = [map("a", "1"), object("Job", "pre", json!({"hook": "PreDelete"}))];
    let mut world = World::settled(automated(json!({})), &objects);
    world.orphaning = true;
    assert_eq!((world.delete(&[CASCADE]), world.finalized), (vec![], true));
}

#[test]
fn the_hosts_reason_for_holding_a_deletion_is_passed_on() {
    let mut world = World::settled(automated(json!({"prune": true})), &[map("a", "1"), map("b", "1")]);
    world.held = vec!["b"];
    world.commit(&[map("a", "1")]).settle();
    assert_eq!(world.text("/operationState/message"), "waiting for deletion of ConfigMap web/b: it is refused");
}

#[test]
fn a_namespace_stays_for_what_was_spared_or_orphaned_in_it() {
    let mark = |kind: &str| format!("gone:/{kind}:shop/b");
    let plain = |kind, annotations| in_shop(object(kind, "b", annotations));
    let owned = |object| with(object, json!({"metadata": {"ownerReferences": [{"name": "c"}]}}));
    let keep = json!({"helm.sh/resource-policy": "keep"});
    for (left, stays) in [
        (plain("PersistentVolumeClaim", keep.clone()), true),
        (owned(plain("PersistentVolumeClaim", keep.clone())), true),
        (plain("Secret", json!({"sync-options": "Delete=false"})), true),
        (plain("Secret", json!({"sync-options": "Prune=false"})), true),
        (plain("ConfigMap", json!({"tracking-id": mark("ConfigMap")})), true),
        (plain("ConfigMap", json!({})), false),
        (plain("Pod", json!({"tracking-id": mark("Pod"), "hook": "PreSync"})), false),
        (owned(plain("Pod", keep.clone())), false),
        (with(plain("Secret", keep), json!({"metadata": {"deletionTimestamp": "2023-11-14T22:13:20Z"}})), false),
    ] {
        let objects = [map("a", "1"), object("Namespace", "shop", json!({}))];
        let [mut pruned, mut deleted] = [(); 2].map(|()| World::settled(automated(json!({"prune": true})), &objects));
        (pruned.strangers, deleted.strangers) = (vec![left.clone()], vec![left.clone()]);
        assert_eq!(pruned.commit(&objects[..1]).settle().is_empty(), stays, "{left}");
        assert_eq!(pruned.condition("HeldDeletionWarning").contains("shop/b is in it"), stays, "{left}");
        assert_eq!(deleted.delete(&[CASCADE]).contains(&"delete shop".into()), !stays, "{left}");
        assert!(deleted.finalized);
    }
}

#[test]
fn a_namespace_stays_while_not_all_in_it_can_be_seen() {
    let objects = [map("a", "1"), object("Namespace", "shop", json!({}))];
    let mut world = World::settled(automated(json!({"prune": true})), &objects);
    world.silent_apis = vec!["data.test/v1"];
    assert_eq!(world.commit(&objects[..1]).settle(), NOTHING);
    assert_has(world.condition("HeldDeletionWarning"), &["data.test/v1 does not answer"]);
}

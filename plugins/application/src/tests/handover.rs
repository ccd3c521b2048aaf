use serde_json::{Value, json};

use super::world::{NOTHING, URL, World, assert_has, automated, map, object, with};
use crate::handover::repository;

const CLAIM: &str = "PersistentVolumeClaim";

fn giver(kind: &str, spec: Value) -> World {
    let mut world = World::new(spec, &[map("a", "1"), object(kind, "data", json!({}))]);
    world.sync(json!({}));
    world.commit(&[map("a", "1")]);
    world
}

/// An Application that has seen this commit, and has the claim in its sources if it `lists` it.
fn peer(source: Value, commit: usize, lists: bool) -> Value {
    let source = with(json!({"repoURL": URL, "path": "other"}), source);
    let sync = json!({"status": "Synced", "revision": format!("c0ffee{commit}"), "comparedTo": {"source": source}});
    let resources = if lists { json!([{"kind": CLAIM, "namespace": "web", "name": "data"}]) } else { json!([]) };
    json!({
        "apiVersion": crate::API_VERSION, "kind": "Application", "metadata": {"name": "store", "namespace": "argocd"},
        "spec": {"source": source, "destination": {"server": "https://kubernetes.default.svc"}},
        "status": {"sync": sync, "resources": resources},
    })
}

#[test]
fn a_claim_waits_for_a_receiver_however_that_spells_the_source() {
    for source in [
        json!({"targetRevision": "HEAD"}),
        json!({"targetRevision": "main"}),
        json!({"repoURL": "https://git.example.com/deploy"}),
        json!({"repoURL": "git@git.example.com:deploy.git"}),
    ] {
        let mut world = giver(CLAIM, automated(json!({"prune": true})));
        world.strangers = vec![peer(source.clone(), 1, false)];
        assert_eq!(world.settle(), NOTHING, "{source}");
        assert_has(world.text("/operationState/message"), &["waiting for the Application store", "web/data"]);
        world.strangers = vec![peer(source, 2, true)];
        assert_eq!(world.settle(), ["release data"]);
    }
}

#[test]
fn a_pinned_application_or_one_of_another_repository_is_not_waited_for() {
    for source in [json!({"targetRevision": "c0ffee1"}), json!({"repoURL": "https://git.example.com/other"})] {
        let mut world = giver(CLAIM, automated(json!({"prune": true})));
        world.strangers = vec![peer(source, 1, false)];
        assert_eq!(world.settle(), ["delete data"]);
    }
}

#[test]
fn a_sync_to_an_earlier_commit_waits_only_for_who_is_behind() {
    for (lists, done) in [(true, "release data"), (false, "delete data")] {
        let mut world = giver(CLAIM, json!({}));
        world.write(&[("README.md", "later")]).strangers = vec![peer(json!({}), 1, false)];
        assert_eq!(world.sync(json!({"revision": "c0ffee2", "prune": true})), NOTHING);
        world.strangers = vec![peer(json!({}), 3, lists)];
        assert_eq!((world.settle(), world.state()[2]), (vec![done.into()], "Succeeded"));
    }
}

#[test]
fn what_holds_data_waits_for_an_application_that_cannot_tell_and_says_so() {
    let paused = json!({"metadata": {"annotations": {"wasmop.dev/paused": "true"}}});
    for (commit, change, why) in [
        (1, paused, "store is paused"),
        (2, json!({"status": null}), "store has not rendered"),
        (2, json!({"status": {"sync": {"status": "Unknown"}}}), "store has not rendered"),
        (2, json!({"status": {"conditions": [{"type": "UnreadableFileWarning"}]}}), "store has not rendered"),
        (2, json!({"spec": {"source": {"path": "new"}}}), "store to see this revision"),
    ] {
        for kind in [CLAIM, "Namespace"] {
            let mut world = giver(kind, automated(json!({"prune": true})));
            world.strangers = vec![with(peer(json!({}), commit, false), change.clone())];
            assert_eq!(world.settle(), NOTHING, "{kind} {change}");
            assert_has(world.text("/operationState/message"), &[why]);
            world.strangers = vec![peer(json!({}), 2, false)];
            assert_eq!(world.settle(), ["delete data"]);
        }
    }
}

#[test]
fn deleting_an_application_leaves_a_claim_that_another_lists() {
    let mut world = giver(CLAIM, json!({}));
    world.strangers = vec![peer(json!({}), 2, true)];
    assert_eq!(world.delete(&["resources-finalizer.argocd.argoproj.io"]), ["delete a"]);
    assert!(world.finalized);
}

#[test]
fn a_repository_is_known_by_its_host_and_path() {
    for url in ["https://me@Git.test:443/a/b.git/", "ssh://git@git.test:2222/a/b", "git@git.test:a/b.git"] {
        assert_eq!(repository(url), "git.test/a/b");
    }
    assert_ne!(repository("http://git.test:3000/a/b"), repository("http://git.test:3001/a/b"));
}

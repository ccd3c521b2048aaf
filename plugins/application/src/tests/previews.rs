use serde_json::json;
use wasmop_sdk::{Mode, ProposedObject};

use super::world::{World, assert_has, automated, map, object, with};
use crate::resource::Resource;

#[test]
fn a_preview_has_every_update_and_prune_of_the_sync() {
    let hook = object("Job", "migrate", json!({"hook": "PreSync"}));
    let early = object("Secret", "early", json!({"sync-wave": "-1"}));
    let on_failure = object("Job", "alarm", json!({"hook": "SyncFail"}));
    for (first, options) in [(hook, json!([])), (early, json!([])), (map("new", "1"), json!(["PruneLast=true"]))] {
        let spec = with(automated(json!({"prune": true})), json!({"syncPolicy": {"syncOptions": options}}));
        let claim = object("PersistentVolumeClaim", "data", json!({}));
        let spared = object("Secret", "spared", json!({"sync-options": "Prune=false"}));
        let mut world = World::settled(spec, &[map("a", "1"), map("same", "1"), claim, spared]);
        world.commit(&[map("a", "2"), map("same", "1"), first.clone(), on_failure.clone()]);
        let objects = world.prepare().previewing().reconcile().unwrap().objects;
        let mut shown: Vec<_> = objects.iter().map(|it| (it.manifest.text("/metadata/name"), it.mode)).collect();
        shown.sort_by_key(|(name, _)| *name);
        assert_eq!(shown, [("a", Mode::Apply), ("data", Mode::Delete), (first.text("/metadata/name"), Mode::Apply)]);
        assert!(world.prepare().reconcile().unwrap().objects.iter().all(|object| object.mode != Mode::Delete));
    }
}

/// Each object as `CHANGE NAME`, with what is said of it.
fn proposed(world: &mut World) -> Option<Vec<(String, String)>> {
    let proposal = world.prepare().reconcile().unwrap().proposal?;
    let line = |it: ProposedObject| {
        let words = format!("{:?} {}", it.change, it.manifest.text("/metadata/name"));
        (words, it.held.or(it.note).unwrap_or_default())
    };
    Some(proposal.objects.into_iter().map(line).collect())
}

#[test]
fn a_manual_application_proposes_what_a_sync_would_do_and_nothing_once_it_is_synced() {
    let spared = object("Secret", "spared", json!({"sync-options": "Prune=false"}));
    let guarded = object("Secret", "guarded", json!({"sync-options": "Prune=confirm"}));
    let hook = with(object("Job", "", json!({"hook": "PreSync"})), json!({"metadata": {"generateName": "migrate-"}}));
    let mut world = World::new(json!({}), &[map("a", "1"), map("same", "1"), map("old", "1"), spared, guarded]);
    world.sync(json!({}));
    assert_eq!(proposed(&mut world), None);

    let on_failure = object("Job", "alarm", json!({"hook": "SyncFail"}));
    world.commit(&[map("a", "2"), map("same", "1"), map("new", "1"), hook, on_failure]).settle();
    let lines = proposed(&mut world).unwrap();
    let hook = format!("Create migrate-{:.7}-presync", world.head());
    let names: Vec<_> = lines.iter().map(|(words, _)| &**words).collect();
    assert_eq!(names, ["Apply a", "Apply new", "Delete old", "Delete guarded", "Keep spared", &hook]);
    for (at, remark) in [(3, "Prune=confirm"), (4, "Prune=false"), (5, "PreSync hook")] {
        assert_has(&lines[at].1, &[remark]);
    }
    assert_eq!(proposed(world.pass_time(60)), Some(lines));
}

#[test]
fn an_ignored_field_is_proposed_with_its_live_value() {
    let rule = json!({"kind": "ConfigMap", "jsonPointers": ["/data/free"]});
    let map = |value| with(map("a", value), json!({"data": {"free": "ours"}}));
    let mut world = World::new(json!({"ignoreDifferences": [rule]}), &[map("1")]);
    world.sync(json!({}));
    world.edit("a", json!({"data": {"free": "theirs"}})).commit(&[map("2")]).settle();
    let proposal = world.prepare().reconcile().unwrap().proposal.unwrap();
    assert_eq!(proposal.objects[0].manifest["data"], json!({"key": "2", "free": "theirs"}));
    assert_has(proposal.objects[0].note.as_ref().unwrap(), &["RespectIgnoreDifferences"]);
}

#[test]
fn an_automated_sync_proposes_nothing_until_it_is_stuck() {
    let mut world = World::settled(automated(json!({"prune": true, "selfHeal": true})), &[map("a", "1")]);
    world.commit(&[map("a", "2"), object("Job", "migrate", json!({"hook": "PreSync"}))]);
    for _ in 0..10 {
        assert_eq!(proposed(&mut world), None);
        world.call();
    }
    assert_eq!(proposed(world.pass_time(31)).unwrap()[0].0, "Apply a");
}

#[test]
fn an_application_that_cannot_be_compared_says_so_in_its_proposal() {
    let mut world = World::settled(json!({}), &[map("a", "1")]);
    world.write(&[("app/a.yaml", "kind: [")]).settle();
    let proposal = world.prepare().reconcile().unwrap().proposal.unwrap();
    assert_has(&proposal.unknown.unwrap(), &["cannot be read", "a.yaml"]);
    world.patch(json!({"spec": {"project": "absent"}})).settle();
    let proposal = world.prepare().reconcile().unwrap().proposal.unwrap();
    assert_has(&proposal.unknown.unwrap(), &["cannot be compared", "absent"]);
}

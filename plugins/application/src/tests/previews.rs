use serde_json::json;
use wasmop_sdk::Mode;

use super::world::{World, automated, map, object, with};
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

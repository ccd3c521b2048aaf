use std::sync::Arc;

use serde_json::json;

use super::*;
use crate::marks::Stamp;
use crate::{Object, ObjectId};

const CAUSES: [Cause; 4] =
    [Cause::Dropped, Cause::Asked { adopts: false }, Cause::Recreate(None), Cause::FieldsDropped];

fn child(kind: &str) -> Child {
    let metadata = json!({"name": "a", "uid": "u", "creationTimestamp": "2026-01-01T00:00:00Z"});
    let value = json!({"apiVersion": "v1", "kind": kind, "metadata": metadata});
    Child::unmarked(Arc::new(Object::new(&Kind::of(&value), value, false)))
}

fn key(child: &Child) -> ChildKey {
    ChildKey::new("", ObjectId::of(&child.value))
}

/// For each of `CAUSES`.
fn holds(evidence: &Evidence, child: &Child) -> [Option<Hold>; 4] {
    CAUSES.map(|cause| evidence.permits(cause, &key(child), child).err())
}

#[test]
fn with_nothing_in_doubt_everything_may_go() {
    assert_eq!(holds(&Evidence::default(), &child("ConfigMap")), [None, None, None, None]);
}

#[test]
fn what_the_plugin_was_told_of_holds_only_what_it_left_unsaid() {
    let waits = Evidence { waits: true, ..Evidence::default() };
    assert_eq!(holds(&waits, &child("ConfigMap")), [Some(Hold::PluginWaits), None, None, None]);
    let failed = Evidence { failed_read: Some("x".into()), ..Evidence::default() };
    assert_eq!(holds(&failed, &child("ConfigMap")), [Some(Hold::Unseen("x".into())), None, None, None]);
}

#[test]
fn partial_discovery_holds_all_until_it_is_approved() {
    let mut evidence = Evidence { partial_discovery: Some("x".into()), ..Evidence::default() };
    assert_eq!(holds(&evidence, &child("ConfigMap")), CAUSES.map(|_| Some(Hold::Unseen("x".into()))));
    evidence.approved.insert(("u".into(), Hold::PluginChanged));
    assert!(holds(&evidence, &child("ConfigMap")).iter().all(Option::is_some));
    evidence.approved.insert(("u".into(), Hold::Unseen("x".into())));
    assert_eq!(holds(&evidence, &child("ConfigMap")), [None, None, None, None]);
}

#[test]
fn a_new_plugin_deletes_only_what_it_wrote_or_has_been_seen_to_want() {
    let (old, held) = (child("ConfigMap"), Some(Hold::PluginChanged));
    let new = Child { stamp: Some(Stamp::new("p", "new", None)), ..old.clone() };
    let unreviewed = Evidence { suspects: Suspects::NotWrittenBy("new".into()), ..Evidence::default() };
    assert_eq!(holds(&unreviewed, &old), [held.clone(), held.clone(), held.clone(), None]);
    assert_eq!(holds(&unreviewed, &new), [None, None, None, None]);
    let reviewed = Evidence { suspects: Suspects::Only([key(&old).tag()].into()), ..Evidence::default() };
    assert_eq!(holds(&reviewed, &old)[0], held);
    assert_eq!(holds(&reviewed, &child("Service"))[0], None);
}

#[test]
fn data_is_recreated_only_with_an_explicit_fate() {
    for kind in ["Namespace", "PersistentVolumeClaim", "PersistentVolume"] {
        let permits = |fate| Evidence::default().permits(Cause::Recreate(fate), &key(&child(kind)), &child(kind));
        assert_eq!([permits(None), permits(Some(Fate::Delete))], [Err(Hold::HoldsData), Ok(())]);
    }
}

#[test]
fn an_earlier_parents_child_goes_only_if_the_plugin_would_adopt_it() {
    let (inherited, held) = (Child { inherited: true, ..child("ConfigMap") }, Some(Hold::EarlierParent));
    assert_eq!(holds(&Evidence::default(), &inherited), [held.clone(), held, None, None]);
    assert_eq!(Evidence::default().permits(Cause::Asked { adopts: true }, &key(&inherited), &inherited), Ok(()));
}

#[test]
fn the_cascade_decides_for_the_children_from_before_the_deletion() {
    let asked = |cascade, since: &str| {
        holds(&Evidence { cascade: Some((cascade, since.into())), waits: true, ..Evidence::default() }, &child("Pod"))
            [1]
        .clone()
    };
    assert_eq!(asked(Cascade::Delete, "2026-06-01T00:00:00Z"), None);
    assert_eq!(asked(Cascade::Orphan, "2026-01-01T00:00:00Z"), Some(Hold::Orphaned));
    assert_eq!(asked(Cascade::Unknown, "2026-06-01T00:00:00Z"), Some(Hold::CascadeUnknown));
    assert_eq!(asked(Cascade::Orphan, "2025-06-01T00:00:00Z"), None);
}

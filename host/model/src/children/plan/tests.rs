use std::sync::Arc;

use serde_json::{Value, json};

use super::*;
use crate::{Object, Resource, interface};

/// A cluster that does as it is told.
struct World {
    family: Family,
    past: HashMap<ChildTag, Past>,
    evidence: Evidence,
}

fn field_set(value: &Value) -> Value {
    json::fields(value).map(|(name, field)| (format!("f:{name}"), field_set(field))).collect()
}

impl World {
    fn new() -> Self {
        let parent =
            json!({"apiVersion": "a.test/v1", "kind": "A", "metadata": {"namespace": "ns", "name": "p", "uid": "u"}});
        Self { family: Family::new("r", &parent), past: HashMap::new(), evidence: Evidence::default() }
    }

    fn want(&self, name: &str, content: u8, mode: Mode, options: Value) -> Wanted {
        let manifest =
            json!({"apiVersion": "a.test/v1", "kind": "B", "metadata": {"name": name}, "spec": {"n": content}});
        let draft =
            Draft::parse(&interface::Object { manifest: manifest.to_string(), mode, options: options.to_string() })
                .unwrap();
        let resource = Arc::new(Resource::guess(&draft.kind));
        Wanted::new(draft, resource, "", &self.family).unwrap()
    }

    fn store(&mut self, wanted: &Wanted, edit: Value) {
        let mut value = wanted.for_create(&self.family);
        json_patch::merge(&mut value, &json!({"metadata": {"uid": wanted.key.id.name}}));
        let mut fields = field_set(&value);
        for name in ["uid", "resourceVersion"] {
            json::remove(&mut fields, &format!("/f:metadata/f:{name}"));
        }
        if edit.get("spec").is_some() {
            json::remove(&mut fields, "/f:spec");
        }
        json_patch::merge(&mut value, &edit);
        value["metadata"]["managedFields"] = json!([{"manager": "wasmop/r", "operation": "Apply", "fieldsV1": fields}]);
        let object = Arc::new(Object::new(&Kind::of(&value), value, false));
        let (key, child) = self.family.recognize("", object).unwrap();
        self.family.children.insert(key, child);
    }

    fn plan(&self, wanted: &[Wanted], pruning: Pruning) -> Vec<(ChildKey, Action)> {
        let circumstances = Circumstances {
            pruning,
            withdrawal: pruning,
            refused: &HashSet::new(),
            created: &Created::default(),
            past: &self.past,
            evidence: &self.evidence,
            unserved: &[],
            preview: false,
        };
        plan(wanted, &self.family, &circumstances).into_iter().map(|step| (step.key.clone(), step.action)).collect()
    }

    fn actions(&self, wanted: &[Wanted]) -> Vec<Action> {
        self.plan(wanted, Pruning::Dropped).into_iter().map(|(_, action)| action).collect()
    }
}

fn unready() -> Value {
    json!({"status": {"conditions": [{"type": "Ready", "status": "False", "message": "starting"}]}})
}

#[test]
fn a_stalled_wave_holds_back_changes_and_names_the_cause_but_drift_is_repaired() {
    let mut world = World::new();
    let [first, drifted, new] = [("first", 0), ("drifted", 1), ("new", 1)]
        .map(|(name, wave)| world.want(name, 1, Mode::Apply, json!({"wave": wave})));
    world.store(&first, unready());
    world.store(&drifted, json!({"spec": {"n": 9}}));
    let waiting = Action::Wait("wave 1 waits for B ns/first: starting".into());
    assert_eq!(world.actions(&[first, drifted, new]), [Action::Nothing, Action::Update, waiting]);
}

#[test]
fn a_created_child_is_never_updated() {
    let mut world = World::new();
    world.store(&world.want("password", 1, Mode::Create, json!({})), json!({}));
    assert_eq!(world.actions(&[world.want("password", 2, Mode::Create, json!({}))]), [Action::Nothing]);
}

#[test]
fn a_kept_live_value_or_a_fingerprint_hides_a_difference() {
    for options in [json!({"keepLive": ["/spec/n"]}), json!({"fingerprint": "same"})] {
        let mut world = World::new();
        world.store(&world.want("a", 1, Mode::Apply, options.clone()), json!({}));
        assert_eq!(world.actions(&[world.want("a", 2, Mode::Apply, options)]), [Action::Nothing]);
    }
}

#[test]
fn a_held_deletion_delays_no_other() {
    let mut world = World::new();
    let [suspect, dropped] =
        [("suspect", 1), ("dropped", 0)].map(|(name, wave)| world.want(name, 1, Mode::Apply, json!({"wave": wave})));
    world.store(&suspect, json!({}));
    world.store(&dropped, json!({}));
    world.evidence.suspects = crate::children::Suspects::Only([suspect.key.tag()].into());
    let expected = [Action::Hold(Hold::PluginChanged), Action::Delete];
    assert_eq!(world.actions(&[]), expected);
    assert_eq!(world.actions(&[world.want("suspect", 1, Mode::Delete, json!({}))]), expected);
}

#[test]
fn partial_discovery_holds_an_update_only_if_it_takes_a_field_away() {
    let mut world = World::new();
    world.store(&world.want("a", 1, Mode::Apply, json!({})), json!({}));
    world.evidence.partial_discovery = Some("x".into());
    let mut changed = world.want("a", 2, Mode::Apply, json!({}));
    assert_eq!(world.actions(&[changed.clone()]), [Action::Update]);
    json::remove(&mut changed.manifest, "/spec/n");
    assert_eq!(world.actions(&[changed]), [Action::Hold(Hold::Unseen("x".into()))]);
}

#[test]
fn a_namesake_links_only_the_orphans_that_it_names() {
    let mut world = World::new();
    for name in ["taken", "left"] {
        world.store(&world.want(name, 1, Mode::Apply, json!({})), json!({"metadata": {"ownerReferences": null}}));
    }
    world.family.uid = "namesake".into();
    let orphans = std::mem::take(&mut world.family.children).into_values();
    world.family.children = orphans.filter_map(|child| world.family.recognize("", child.object)).collect();
    let taken = world.want("taken", 1, Mode::Keep, json!({}));
    assert_eq!(world.actions(&[taken]), [Action::Relink, Action::Hold(Hold::EarlierParent)]);
    assert!(world.plan(&[], Pruning::ParentDeleted).iter().all(|(_, action)| *action == Action::Leave));
}

#[test]
fn any_start_converges_on_the_wanted_objects_and_nothing_is_deleted_out_of_turn() {
    for seed in 0..500 {
        let (mut random, mut world) = (fastrand::Rng::with_seed(seed), World::new());
        let mut wanted = Vec::new();
        for name in ["a", "b", "c", "d", "e", "f"] {
            let variant = |random: &mut fastrand::Rng, world: &World, mode| {
                let fate = if random.u8(..4) == 0 { "leave" } else { "delete" };
                world.want(name, random.u8(..2), mode, json!({"wave": random.i32(-1..2), "whenDropped": fate}))
            };
            if random.bool() {
                let edit = if random.bool() { json!({"spec": {"n": 9}}) } else { json!({}) };
                world.store(&variant(&mut random, &world, Mode::Apply), edit);
            }
            let modes = [Mode::Apply, Mode::Apply, Mode::Create, Mode::Keep, Mode::Delete, Mode::Release];
            wanted.extend(modes.get(random.usize(..9)).map(|mode| variant(&mut random, &world, *mode)));
        }
        let pruning = if random.u8(..4) == 0 { Pruning::None } else { Pruning::Dropped };
        let listed = |key: &ChildKey| wanted.iter().find(|wanted| wanted.key == *key);
        let stays = |key: &ChildKey, child: &Child| {
            listed(key).map_or(pruning == Pruning::None || child.mark.left_when_dropped, |wanted| {
                !matches!(wanted.mode, Mode::Delete | Mode::Release)
            })
        };
        let staying = world.family.children.iter().filter(|(key, child)| stays(key, child)).map(|(key, _)| key.clone());
        let expected: BTreeSet<_> = staying
            .chain(wanted.iter().filter(|wanted| wanted.makes_a_child()).map(|wanted| wanted.key.clone()))
            .collect();

        let is_idle = |(_, action): &(ChildKey, Action)| matches!(action, Action::Nothing | Action::Leave);
        for _ in 0..8 {
            let (steps, before) = (world.plan(&wanted, pruning), world.family.children.clone());
            for (key, action) in &steps {
                match (action, listed(key)) {
                    (Action::Create | Action::Update | Action::Remark, Some(wanted)) => world.store(wanted, json!({})),
                    (Action::Delete | Action::Release, listing) => {
                        assert!(!expected.contains(key), "seed {seed}: {key} must stay");
                        let later = before.iter().any(|(other, child)| {
                            listed(other).is_none() && !stays(other, child) && child.mark.wave > before[key].mark.wave
                        });
                        let others_done = steps.iter().filter(|(other, _)| listed(other).is_some()).all(is_idle);
                        assert!(listing.is_some() || others_done && !later, "seed {seed}: {key} goes too early");
                        world.family.children.remove(key);
                    }
                    _ => {}
                }
            }
        }
        assert!(world.plan(&wanted, pruning).iter().all(is_idle), "seed {seed} does not settle");
        assert_eq!(world.family.children.keys().cloned().collect::<BTreeSet<_>>(), expected, "seed {seed}");
        for wanted in wanted.iter().filter(|wanted| wanted.mode == Mode::Apply) {
            assert_eq!(world.family.children[&wanted.key].value["spec"], wanted.manifest["spec"], "seed {seed}");
        }
    }
}

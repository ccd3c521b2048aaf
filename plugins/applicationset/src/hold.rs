//! Holds back the deletions that follow when a generator falls to nothing. A renamed folder or a
//! changed label does that far more often than a wish to delete everything. The same goes for
//! what Argo CD's controller left standing, which it does under a `--policy` that no set shows.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::ApplicationSet;
use crate::hash::hash;

const RECORD: &str = "applicationset.wasmop.dev/generators";
const APPROVAL: &str = "applicationset.wasmop.dev/approve-deletion";
const VERSION: u32 = 1;
const MOST_NAMES_SHOWN: usize = 10;

/// What the generators that read the world gave in this call. Each is known by a hash of its
/// fields, so one that the user has edited is a new one. Its subjects count too, and outlast an edit of
/// anything else: a path in any revision or repository, and an organization or repository under any login.
#[derive(Default)]
pub struct Yields {
    yielding: BTreeSet<String>,
    empty: BTreeMap<String, Empty>,
}

struct Empty {
    /// In the spec.
    place: String,
    is_subject: bool,
    /// Several generators, or rows of a matrix, may have the same subject.
    count: u32,
}

/// It is an annotation, because Argo CD's CRD drops what it does not know from the status.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Record {
    v: u32,
    yielding: BTreeSet<String>,
    /// How often each of those also found nothing.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    gaps: BTreeMap<String, u32>,
    /// What else found nothing when the hold began.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    idle: BTreeSet<String>,
    /// The generators that fell to nothing, with their places, and the Applications held for that.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    fallen: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    held: BTreeSet<String>,
    /// Whether some of them are held since the move from Argo CD.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    inherited: bool,
}

pub struct Hold<'a> {
    set: &'a ApplicationSet,
    record: Record,
    is_needed: bool,
}

impl Yields {
    pub fn note(&mut self, place: &str, generator: &Value, is_empty: bool) {
        self.add(place, hash(generator), false, is_empty);
    }

    pub fn note_subject(&mut self, place: &str, subject: &Value, is_empty: bool) {
        self.add(place, hash(subject), true, is_empty);
    }

    fn add(&mut self, place: &str, id: String, is_subject: bool, is_empty: bool) {
        if is_empty {
            self.empty.entry(id).or_insert_with(|| Empty { place: place.into(), is_subject, count: 0 }).count += 1;
        } else {
            self.yielding.insert(id);
        }
    }
}

impl<'a> Hold<'a> {
    /// `dropped` are the Applications that would be deleted, and `leftovers` those of them that Argo CD spared.
    pub fn new(
        set: &'a ApplicationSet,
        yields: Yields,
        dropped: BTreeSet<String>,
        leftovers: BTreeSet<String>,
    ) -> Self {
        let Yields { yielding, empty } = yields;
        let stored = annotation(set, RECORD).and_then(|text| serde_json::from_str::<Record>(text).ok());
        let stored = stored.filter(|record| record.v == VERSION);
        // With no record, as after Argo CD, any generator may have been the source.
        let has_fallen = |(id, now): &(&String, &Empty)| {
            stored.as_ref().is_none_or(|record| {
                let is_new_gap = !yielding.contains(*id) || record.gaps.get(*id) < Some(&now.count);
                record.yielding.contains(*id) && is_new_gap
            })
        };
        let (subjects, whole): (Vec<_>, Vec<_>) = empty.iter().filter(has_fallen).partition(|(_, it)| it.is_subject);
        // A generator takes its subjects with it, and is then the one to mend.
        let newly_fallen = if whole.is_empty() { subjects } else { whole };

        let Record { mut fallen, mut idle, mut held, mut inherited, .. } = stored.unwrap_or_default();
        // An edit of the generator decides, unless it only leads to another that finds nothing.
        let is_decided =
            !inherited && empty.keys().all(|id| idle.contains(id)) && fallen.keys().all(|id| !yielding.contains(id));
        if is_decided || annotation(set, APPROVAL) == Some(&hash(&json!(held))) {
            held.clear();
        }
        held.retain(|name| dropped.contains(name));
        if !newly_fallen.is_empty() {
            if held.is_empty() {
                (fallen, idle) = (BTreeMap::new(), empty.keys().cloned().collect());
            }
            fallen.extend(newly_fallen.into_iter().map(|(id, it)| (id.clone(), it.place.clone())));
            idle.retain(|id| !fallen.contains_key(id));
            held = dropped;
        }
        inherited |= !leftovers.is_empty();
        held.extend(leftovers);
        if held.is_empty() {
            (fallen, idle, inherited) = Default::default();
        }
        let gaps =
            empty.iter().filter(|(id, _)| yielding.contains(*id)).map(|(id, it)| (id.clone(), it.count)).collect();
        let is_needed = !yielding.is_empty() || !empty.is_empty() || inherited;
        Self { set, record: Record { v: VERSION, yielding, gaps, idle, fallen, held, inherited }, is_needed }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.record.held.iter().map(String::as_str)
    }

    /// What is held, why, and the command that lets it go.
    pub fn message(&self) -> Option<String> {
        let Record { held, fallen, inherited, .. } = &self.record;
        let (cause, remedy) = match fallen.values().next() {
            Some(place) => (format!("{place} came to find nothing"), "Mend the generator or what it reads"),
            None if *inherited => (
                "Argo CD kept what this set no longer generates".into(),
                "To keep them, set spec.syncPolicy.applicationsSync to create-update",
            ),
            None => return None,
        };
        let mut names =
            self.names().take(MOST_NAMES_SHOWN).map(|name| format!("{name:.100}")).collect::<Vec<_>>().join(", ");
        if held.len() > MOST_NAMES_SHOWN {
            names += &format!(" and {} more", held.len() - MOST_NAMES_SHOWN);
        }
        Some(format!(
            "{cause}, so these Applications are not deleted: {names}. {remedy}. To delete them, run: \
             kubectl annotate --overwrite -n {} applicationset/{} {APPROVAL}={}",
            self.set.namespace(),
            self.set.name(),
            hash(&json!(held))
        ))
    }

    /// The changes to the set's annotations. An approval is used once.
    pub fn annotations(&self) -> Map<String, Value> {
        let record = self.is_needed.then(|| json!(self.record).to_string());
        let wanted = [(RECORD, record.as_deref()), (APPROVAL, None)].into_iter();
        wanted
            .filter(|(key, value)| annotation(self.set, key) != *value)
            .map(|(key, value)| (key.into(), json!(value)))
            .collect()
    }
}

fn annotation<'a>(set: &'a ApplicationSet, key: &str) -> Option<&'a str> {
    set.metadata.annotations.as_ref()?.get(key).map(String::as_str)
}

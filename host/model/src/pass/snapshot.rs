//! What a pass has observed of a parent's children, and what it could not see.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::verdict::Verdict;
use crate::children::record::Record;
use crate::children::{Child, ChildKey, Family, Wanted};
use crate::interface::Mode;
use crate::interface::options::Cluster;
use crate::{Kind, Resource, Via};

pub struct Snapshot {
    pub family: Arc<Family>,
    /// With the places that were recovered, and those that the plugin's result adds.
    pub record: Record,
    /// The places that were seen, each by a key with no name. The parent, where it is patched, is a place of its own.
    pub places: BTreeMap<ChildKey, Place>,
    /// Why some recorded place could not be seen.
    pub unobserved: Option<Verdict>,
    pub adoptees: BTreeMap<ChildKey, Adoptee>,
    /// The children in recorded places that the grants no longer cover.
    pub out_of_reach: Vec<ChildKey>,
    /// Such places that hold no child.
    pub vacated: Vec<ChildKey>,
    /// The parent notes a witness that somebody has deleted.
    pub has_lost_witness: bool,
}

/// One kind in one namespace of one cluster.
pub struct Place {
    pub resource: Arc<Resource>,
    pub cluster: Option<Cluster>,
}

/// An object that is no child yet, or one whose marks were taken off.
pub struct Adoptee {
    pub child: Child,
    /// As the plugin returned it before it had seen it.
    pub asked: Wanted,
}

impl Place {
    pub fn key(server: &str, kind: &Kind, namespace: &str) -> ChildKey {
        ChildKey::new(server, kind.object(namespace, ""))
    }

    pub fn key_of(child: &ChildKey) -> ChildKey {
        let mut place = child.clone();
        place.id.name.clear();
        place.patch = place.patch.and(Some(Via::Object));
        place
    }
}

impl Snapshot {
    /// With nothing observed yet.
    pub fn new(family: Family, record: Record) -> Self {
        Self {
            family: Arc::new(family),
            record,
            places: BTreeMap::new(),
            unobserved: None,
            adoptees: BTreeMap::new(),
            out_of_reach: Vec::new(),
            vacated: Vec::new(),
            has_lost_witness: false,
        }
    }

    pub fn place_of(&self, child: &ChildKey) -> Option<&Place> {
        self.places.get(child).or_else(|| self.places.get(&Place::key_of(child)))
    }

    /// The record less the places that were seen and hold nothing.
    pub fn shrunk_record(&self, wanted: &[Wanted]) -> Record {
        let made =
            wanted.iter().filter(|wanted| wanted.makes_a_child() || wanted.options.patch).map(|wanted| &wanted.key);
        let keys = self.family.at_stake().map(|(key, _)| key).chain(made);
        let in_use: BTreeSet<_> = keys.filter(|key| !self.family.is_parent(key)).map(Place::key_of).collect();
        let mut record = self.record.clone();
        record.retain(|place| {
            let was_seen = self.places.contains_key(place) || self.vacated.contains(place);
            !was_seen || in_use.contains(place)
        });
        record
    }

    /// The plugin now takes the adoptees for its children, so it may no longer ask to adopt them.
    pub fn carry_over_adoptions(&self, wanted: &mut [Wanted]) {
        for wanted in wanted {
            let Some(Adoptee { asked, .. }) = self.adoptees.get(&wanted.key) else { continue };
            if wanted.mode == Mode::Keep {
                // That mode sets our marks and nothing else.
                *wanted = Wanted { mode: Mode::Create, ..asked.clone() };
            } else if !wanted.options.adopt {
                wanted.options.adopt = asked.options.adopt;
                wanted.options.replaces.clone_from(&asked.options.replaces);
            }
        }
    }
}

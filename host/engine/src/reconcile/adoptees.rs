//! Showing a plugin the objects that it is about to take over, before anything is written to them.

use std::sync::Arc;

use super::outcomes::Carried;
use super::pass::Pass;
use super::sites::Observation;
use super::writer::{Halt, Writer};
use wasmop_model::children::Child;
use wasmop_model::children::Evidence;
use wasmop_model::children::Wanted;
use wasmop_cluster::ApiError;
use wasmop_model::Kind;
use wasmop_model::Object;
use crate::effects::Admitted;
use wasmop_model::interface::Mode;

/// An object that is no child yet, or one whose marks were taken off.
pub struct Adoptee {
    pub child: Child,
    /// As the plugin returned it before it had seen it.
    asked: Wanted,
}

impl Observation {
    /// The plugin now takes these for its children, so it may no longer ask to adopt them.
    pub fn carry_over_adoptions(&self, admitted: &mut Admitted) {
        for wanted in &mut admitted.wanted {
            let Some(Adoptee { asked, .. }) = self.adoptees.get(&wanted.key) else { continue };
            match wanted.mode {
                // That mode sets our marks and nothing else.
                Mode::Keep => *wanted = Wanted { mode: Mode::Create, ..asked.clone() },
                _ if wanted.options.adopt => {}
                _ => {
                    (wanted.options.adopt, wanted.options.replaces) =
                        (asked.options.adopt, asked.options.replaces.clone())
                }
            }
        }
    }
}

impl Pass<'_> {
    /// True if some turned up. Looking costs a request for each new child, so it waits until a name is found
    /// taken, other than for the kinds whose values a plugin is likely to copy into other children.
    pub async fn find_adoptees(&mut self, seen: &mut Observation, admitted: &Admitted) -> Result<bool, ApiError> {
        let looks_at_all = self.memory.found_a_name_taken || self.journal.observing;
        let mut found = Vec::new();
        for wanted in admitted.wanted.iter().filter(|wanted| wanted.makes_a_child()) {
            let (key, kind) = (&wanted.key, &wanted.resource.kind);
            let holds_values = kind.is_secret() || *kind == Kind::new("v1", "ConfigMap");
            let is_known = seen.family.children.contains_key(key) || seen.adoptees.contains_key(key);
            let is_worth_a_look = !is_known && (looks_at_all || wanted.options.adopt && holds_values);
            let Some(site) = seen.site(key).filter(|_| is_worth_a_look) else { continue };
            let writer = Writer { pass: self, seen, site, key, evidence: &Evidence::default(), latest: None };
            let live = match writer.fetch().await {
                Ok(Some(live)) => live,
                // The write will be refused too, and says more.
                Err(error) if error.code() != 403 => return Err(error),
                _ => continue,
            };
            match writer.check_takeover(wanted, &live).await {
                Ok(()) => {
                    let child = Child::unmarked(Arc::new(Object::new(kind, live, false)));
                    found.push((key.clone(), Adoptee { child, asked: wanted.clone() }));
                }
                Err(Halt::Api(error)) => return Err(error),
                Err(_) => {}
            }
        }
        let has_found = !found.is_empty();
        seen.adoptees.extend(found);
        Ok(has_found)
    }
}

impl Writer<'_, '_> {
    /// Ends the step unless the call saw the object as it is.
    pub fn require_seen(&mut self, live: &serde_json::Value) -> Result<(), Halt> {
        let content = Object::new(&self.site.watch.resource().kind, live.clone(), false).content;
        if self.seen.adoptees.get(self.key).is_some_and(|adoptee| adoptee.child.object.content == content) {
            return Ok(());
        }
        self.pass.memory.found_a_name_taken = true;
        Err(Halt::At(Carried::Outdated))
    }
}

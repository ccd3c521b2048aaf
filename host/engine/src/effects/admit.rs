//! Checking the objects of a result against the limits and the `manage` grant, all before any is written.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{View, World};
use wasmop_model::children::ChildKey;
use wasmop_model::children::Draft;
use wasmop_model::children::DraftError;
use wasmop_model::children::Family;
use wasmop_model::children::Wanted;
use wasmop_model::Kind;
use wasmop_model::Resource;
use wasmop_model::interface::options::Cluster;
use wasmop_model::interface;
use wasmop_model::interface::Error;
use wasmop_model::interface::ErrorKind;
use wasmop_model::interface::Mode;
use wasmop_model::json;
use wasmop_model::message;

/// How much of the host's memory a result may take once parsed, for each byte of `limits.resultSize`.
const PARSED_PER_RESULT_BYTE: usize = 8;

/// Why a result is refused whole.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    pub reason: &'static str,
    pub message: String,
}

#[derive(Default)]
pub struct Admitted {
    pub wanted: Vec<Wanted>,
    /// Objects of kinds that their cluster does not serve yet.
    pub unserved: Vec<(ChildKey, Draft)>,
    /// Every cluster that an object names, None being the parent's.
    pub clusters: Vec<(Option<Cluster>, View)>,
}

impl Refusal {
    pub fn invalid(message: String) -> Self {
        Self { reason: "InvalidResult", message }
    }

    /// Whether the result itself may be fine.
    pub fn is_about_a_cluster(&self) -> bool {
        self.reason == "ClusterUnavailable"
    }

    pub fn exceeded(message: String) -> Self {
        Self { reason: "LimitExceeded", message }
    }

    pub fn forbidden(message: String) -> Self {
        Self { reason: "Forbidden", message }
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let reason = if error.kind == ErrorKind::Denied { "Forbidden" } else { "ClusterUnavailable" };
        Self { reason, message: error.message }
    }
}

impl World {
    /// Parses the objects, and learns the secrets among them even if one of the others is wrong.
    pub fn drafts(&self, objects: &[interface::Object]) -> Result<Vec<Draft>, Refusal> {
        let limit = self.reach.limits.objects;
        if objects.len() > limit as usize {
            return Err(Refusal::exceeded(format!(
                "the plugin returned {} objects, more than {limit}; raise limits.objects in the Reconciler",
                objects.len()
            )));
        }
        let allowed = self.reach.limits.result_size.bytes().saturating_mul(PARSED_PER_RESULT_BYTE);
        if objects
            .iter()
            .flat_map(|object| [&object.manifest, &object.options])
            .map(|text| json::measure(text).parsed_bytes)
            .sum::<usize>()
            > allowed
        {
            let message =
                "the plugin's objects have too many maps and values; raise limits.resultSize in the Reconciler";
            return Err(Refusal::exceeded(message.into()));
        }
        let drafts: Vec<_> = objects.iter().map(Draft::parse).collect();
        let mut secrets = self.secrets.lock();
        for (object, draft) in objects.iter().zip(&drafts) {
            match draft {
                Ok(draft) if draft.kind.is_secret() => secrets.learn(&draft.manifest),
                Ok(_) => {}
                Err(_) => secrets.learn(&json::parse(&object.manifest).unwrap_or_default()),
            }
            draft.iter().for_each(|draft| secrets.spare(draft.name()));
        }
        let refuse = |(index, draft): (usize, Result<Draft, DraftError>)| {
            draft.map_err(|error| {
                let message = format!("object {} of the plugin's result: {error}", index + 1);
                if matches!(error, DraftError::TooLarge(_)) {
                    Refusal::exceeded(message)
                } else {
                    Refusal::invalid(message)
                }
            })
        };
        drafts.into_iter().enumerate().map(refuse).collect()
    }

    pub async fn admit(&self, drafts: Vec<Draft>, family: &Family) -> Result<Admitted, Refusal> {
        let mut admitted = Admitted::default();
        let mut seen = BTreeSet::new();
        for mut draft in drafts {
            let view = match admitted.clusters.iter().find(|(cluster, _)| *cluster == draft.options.cluster) {
                Some((_, view)) => view.clone(),
                None => {
                    let view = self.view(draft.options.cluster.as_ref()).await?;
                    admitted.clusters.push((draft.options.cluster.clone(), view.clone()));
                    view
                }
            };
            let Some(resource) = self.resource_for(&mut draft, &view).await? else {
                self.check_unserved(&draft.kind)?;
                let id = draft.kind.object(draft.namespace(family).unwrap_or_default(), draft.name());
                // There is nothing of such a kind to keep, delete or release.
                if matches!(draft.mode, Mode::Apply | Mode::Create) {
                    admitted.unserved.push((ChildKey { server: view.server().into(), id }, draft));
                }
                continue;
            };
            let wanted = Wanted::new(draft, resource, view.server(), family).map_err(Refusal::invalid)?;
            self.check_manage(&wanted).map_err(Refusal::forbidden)?;
            if !wanted.resource.watchable {
                return Err(Refusal::invalid(format!(
                    "{} cannot be watched, so it cannot be a child",
                    wanted.resource.kind
                )));
            }
            if !seen.insert(wanted.key.clone()) {
                return Err(Refusal::invalid(format!("the plugin returned {} twice", wanted.key)));
            }
            admitted.wanted.push(wanted);
        }
        Ok(admitted)
    }

    /// An object that is only named is the same object in any version of its kind.
    async fn resource_for(&self, draft: &mut Draft, view: &View) -> Result<Option<Arc<Resource>>, Error> {
        let exact = view.resource(&draft.kind, &self.dependencies).await?;
        if exact.is_some() || matches!(draft.mode, Mode::Apply | Mode::Create) {
            return Ok(exact);
        }
        let other = view.catalog(&self.dependencies).await?.preferred(draft.kind.group(), &draft.kind.kind);
        if let Some(other) = &other {
            draft.kind = other.kind.clone();
        }
        Ok(other)
    }

    pub(super) fn check_manage(&self, wanted: &Wanted) -> Result<(), String> {
        let id = &wanted.key.id;
        self.reach.permissions.check_manage(self.access(&wanted.resource, &id.namespace, Some(&id.name)))
    }

    /// The full check follows when the kind is served, and its plural and scope are known.
    fn check_unserved(&self, kind: &Kind) -> Result<(), Refusal> {
        if self.reach.permissions.may_manage_group(kind.group()) {
            return Ok(());
        }
        let guess = Resource::guess(kind);
        let access = self.access(&guess, self.parent.own_namespace().unwrap_or_default(), None);
        self.reach.permissions.check_manage(access).map_err(|cause| {
            Refusal::forbidden(if kind.group().contains('.') {
                format!("the cluster does not serve {kind}, and {cause}")
            } else {
                // No CRD can add it, so a grant would not help.
                message::not_served(kind, "the kind or the apiVersion")
            })
        })
    }
}

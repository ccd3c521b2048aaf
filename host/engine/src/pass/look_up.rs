//! Answering the planner's questions. Nothing here is stored on any cluster.

use serde_json::Value;
use wasmop_cluster::{Address, ApiError};
use wasmop_model::children::{Action, ChildKey, Evidence, Step};
use wasmop_model::marks::{self, Mark};
use wasmop_model::masking::Secrets;
use wasmop_model::message::shortened;
use wasmop_model::names::is_valid_name;
use wasmop_model::pass::{
    Adoptee, Decision, Desired, Facts, History, Operation, Planner, Question, Snapshot, StepResult, Trial,
};
use wasmop_model::{Kind, ObjectId, Via, json};

use super::context::{Context, Watched};

const REFUSAL_BYTES: usize = 700;

/// The questions about one object.
struct LookUp<'a> {
    context: &'a Context<'a>,
    key: &'a ChildKey,
}

pub async fn decide_all<'s>(
    context: &Context<'_>,
    snapshot: &Snapshot,
    steps: Vec<Step<'s>>,
    evidence: &Evidence,
    history: &History,
) -> Vec<(Step<'s>, Decision)> {
    let mut decided = Vec::with_capacity(steps.len());
    for step in steps {
        let decision = decide(context, snapshot, &step, evidence, history).await;
        decided.push((step, decision));
    }
    decided
}

pub async fn decide(
    context: &Context<'_>,
    snapshot: &Snapshot,
    step: &Step<'_>,
    evidence: &Evidence,
    history: &History,
) -> Decision {
    // The server's refusal may quote it.
    if let Some(target) = step.child.filter(|_| step.key.patch.is_some() && step.action != Action::Nothing) {
        context.world.secrets.lock().learn(&target.value);
    }
    let look_up = LookUp { context, key: step.key };
    match look_up.answering(snapshot, evidence, history, |planner| planner.decide(step)).await {
        Ok(decision) => decision,
        Err(error) => Box::pin(explain(context, step.key, step.child.is_some(), error)).await.into(),
    }
}

/// The objects that have the names of new children, and that the plugin could take over. Looking costs a request for
/// each, so it waits until a name is found taken, other than for kinds whose values a plugin is likely to copy.
pub async fn adoptees(
    context: &Context<'_>,
    snapshot: &Snapshot,
    desired: &Desired,
    history: &History,
) -> Result<Vec<(ChildKey, Adoptee)>, ApiError> {
    let looks_at_all = history.found_a_name_taken || context.policy.preview;
    let mut found = Vec::new();
    for wanted in desired.wanted.iter().filter(|wanted| wanted.makes_a_child()) {
        let (key, kind) = (&wanted.key, &wanted.resource.kind);
        let holds_values = kind.is_secret() || *kind == Kind::new("v1", "ConfigMap");
        let is_known = snapshot.family.children.contains_key(key) || snapshot.adoptees.contains_key(key);
        if is_known || !(looks_at_all || wanted.options.adopt && holds_values) {
            continue;
        }
        let look_up = LookUp { context, key };
        match look_up.answering(snapshot, &Evidence::default(), history, |planner| planner.adoptee(wanted)).await {
            Ok(Some(child)) => found.push((key.clone(), Adoptee { child, asked: wanted.clone() })),
            // If it is forbidden, the write will be too, and says more.
            Err(error) if error.code() != 403 => return Err(error),
            _ => {}
        }
    }
    Ok(found)
}

pub async fn has_tenant(
    context: &Context<'_>,
    place: &Watched,
    key: &ChildKey,
    live: &Value,
) -> Result<bool, ApiError> {
    Ok(LookUp { context, key }.tenant(place, live).await?.is_some())
}

/// What a failed request about a child comes to. If the object has changed or gone, the cache is to be put right.
pub async fn explain(context: &Context<'_>, key: &ChildKey, is_cached: bool, mut error: ApiError) -> Operation {
    if (error.code() == 409 || error.code() == 404 && is_cached)
        && let Some(place) = context.place_of(key)
    {
        match place.get(&key.id).await {
            Ok(live) if error.code() == 409 || live.is_none() => return Operation::Refresh(live),
            Err(second) if error.code() == 409 => error = second,
            _ => {}
        }
    }
    Operation::None(result_of_error(key, &error, &context.world.secrets.lock()))
}

pub fn result_of_error(key: &ChildKey, error: &ApiError, secrets: &Secrets) -> StepResult {
    let cause = format!("{key}: {}", shortened(&secrets.mask(&error.to_string()), REFUSAL_BYTES));
    match error.code() {
        0 | 429 | 502..=504 => StepResult::Unavailable(cause),
        404 if key.patch == Some(Via::Scale) => {
            StepResult::Refused(format!("{cause}; its kind has no scale subresource"))
        }
        _ if error.is_about_immutability() && key.patch.is_none() => StepResult::Refused(format!(
            "{cause}; undo the change, delete the object, or have the plugin set `recreate`"
        )),
        _ => StepResult::Refused(cause),
    }
}

impl LookUp<'_> {
    async fn answering<T>(
        &self,
        snapshot: &Snapshot,
        evidence: &Evidence,
        history: &History,
        decide: impl Fn(&Planner) -> Result<T, Question>,
    ) -> Result<T, ApiError> {
        let Self { context, key } = *self;
        let mut facts = Facts::default();
        loop {
            match decide(&Planner { key, facts: &facts, snapshot, evidence, history, policy: context.policy }) {
                Ok(decided) => return Ok(decided),
                // Boxed, as most steps ask nothing and would copy this large future for nothing.
                Err(question) => Box::pin(self.answer(question, &mut facts)).await?,
            }
        }
    }

    async fn answer(&self, question: Question, facts: &mut Facts) -> Result<(), ApiError> {
        let place =
            self.context.place_of(self.key).ok_or_else(|| ApiError::answered(503, "its place was not observed"))?;
        if self.context.world.cancel.is_cancelled() {
            return Err(ApiError::answered(503, "the pass is no longer wanted"));
        }
        let (address, manager) = (place.address(&self.key.id), self.context.policy.manager());
        match question {
            Question::Live => facts.live = Some(place.get(&self.key.id).await?),
            Question::OtherParent(live) => facts.other_parent = Some(self.living_parent(&place, &live).await?),
            Question::Tenant(live) => facts.tenant = Some(self.tenant(&place, &live).await?),
            Question::Trial(write) => {
                facts.trial = Some(match place.connection.try_out(address, &manager, &write).await {
                    Ok(after) => Trial::Accepted(after),
                    Err(error) if error.is_about_immutability() => Trial::Immutable,
                    Err(error) if error.code() == 422 => Trial::Invalid,
                    Err(error) => return Err(error),
                });
            }
            Question::PatchTrial(write) => {
                let result = match place.connection.try_out(address, &manager, &write).await {
                    Err(error) if error.code() == 422 => {
                        Err(result_of_error(self.key, &error, &self.context.world.secrets.lock()))
                    }
                    tried => Ok(tried?),
                };
                facts.patch_trials.push((write, result));
            }
            // The server validates an object before it finds that the name is taken.
            Question::Replacement(write) => match place.connection.try_out(address, "", &write).await {
                Err(error) if error.code() != 409 && !error.to_string().contains("already allocated") => {
                    return Err(error);
                }
                _ => facts.is_replacement_valid = true,
            },
        }
        Ok(())
    }

    /// The parent that an object's mark names, unless that parent is known to be gone.
    async fn living_parent(&self, place: &Watched, live: &Value) -> Result<Option<String>, ApiError> {
        let Some((mark, parent)) =
            Mark::of(live).and_then(|mark| ObjectId::from_path(&mark.parent).map(|parent| (mark, parent)))
        else {
            return Ok(None);
        };
        if parent == self.context.world.parent {
            // Under a Reconciler's earlier name, or from an earlier parent of this name.
            let other = json::text(&live["metadata"]["labels"][marks::RECONCILER_LABEL]);
            let is_rival = other != self.context.policy.reconciler && (self.context.setup.is_served)(other);
            return Ok(is_rival.then(|| format!("{parent} under the Reconciler {other}")));
        }
        let connection = match (&mark.origin, self.key.server.as_str()) {
            (Some(_), "") => return Ok(Some(format!("{parent} on another cluster"))),
            (None, server) if !server.is_empty() => &place.connection,
            _ => &self.context.parents.connection,
        };
        let catalog = connection.discovery.catalog().await?;
        let exists = match catalog.preferred(&parent.group, &parent.kind).filter(|_| is_valid_name(&parent.name)) {
            Some(resource) => {
                !matches!(connection.get(Address::new(&resource, &parent.namespace, &parent.name)).await, Ok(None))
            }
            None => catalog.is_unanswered(&parent.group),
        };
        Ok(exists.then(|| parent.to_string()))
    }

    /// A child of another living parent that would go with this Namespace or CRD.
    async fn tenant(&self, place: &Watched, live: &Value) -> Result<Option<String>, ApiError> {
        let (kind, connection) = (Kind::of(live), &place.connection);
        if !kind.is_namespace() && !kind.is_crd() {
            return Ok(None);
        }
        let (catalog, spec) = (connection.discovery.fresh_catalog().await?, &live["spec"]);
        let (kinds, namespace): (Vec<_>, _) = match kind.is_namespace() {
            true => (catalog.watchable_kinds().filter(|kind| kind.namespaced).cloned().collect(), &*self.key.id.name),
            false => (
                catalog.preferred(json::text(&spec["group"]), json::text(&spec["names"]["kind"])).into_iter().collect(),
                "",
            ),
        };
        let mut asked = vec![self.context.world.parent.path()];
        for object in connection.search(&kinds, namespace, marks::RECONCILER_LABEL).await? {
            let Some(mark) = Mark::of(&object).filter(|mark| !asked.contains(&mark.parent)) else { continue };
            // A parent that lives in the namespace goes with it, and is no bystander.
            let lives_there = ObjectId::from_path(&mark.parent).is_some_and(|parent| {
                kind.is_namespace() && mark.origin.is_none() && parent.own_namespace() == Some(namespace)
            });
            if lives_there || object["metadata"]["deletionTimestamp"].is_string() {
                continue;
            }
            if let Some(parent) = self.living_parent(place, &object).await? {
                return Ok(Some(format!("{}, a child of {parent}", ObjectId::of(&object))));
            }
            asked.push(mark.parent);
        }
        Ok(None)
    }
}

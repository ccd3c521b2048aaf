//! A plugin under test, with the Reconciler that it runs by.

use std::sync::Arc;

use anyhow::{Context, anyhow, ensure};
use serde_json::{Value, json};
use wasmop_engine::effects::{Capabilities, Dependencies, Fixture, Services, Toolbox, View, World};
use wasmop_engine::loader::Loaded;
use wasmop_engine::{Described, ask, locate};
use wasmop_model::children::Family;
use wasmop_model::message::printable;
use wasmop_model::pass::{Answer, Verdict, check};
use wasmop_model::reconciler::{Limits, Permissions, Spec};
use wasmop_model::{Kind, ObjectId, json};
use wasmop_sandbox::Plugin;

use super::outcome::Outcome;
use super::{Case, admission, built_in, scene};

pub struct Subject {
    /// Where the plugin came from, for errors.
    pub source: String,
    pub loaded: Loaded<Plugin>,
    pub reconciler: Option<(String, Arc<Spec>)>,
    pub tools: Toolbox,
    pub services: Arc<Services>,
}

impl Subject {
    fn spec(&self) -> Option<&Spec> {
        self.reconciler.as_ref().map(|(_, spec)| &**spec)
    }

    pub fn target(&self) -> Option<Kind> {
        self.spec().map(|spec| spec.target.kind())
    }

    pub fn limits(&self) -> Limits {
        self.spec().map_or(Limits::PLUGIN, Spec::limits)
    }

    pub fn config(&self) -> String {
        self.spec().map_or("{}".into(), Spec::config_json)
    }

    pub async fn describe(&self, target: Option<Kind>, config: String) -> anyhow::Result<Described> {
        let described = Described::new(self.loaded.clone(), target, config, self.limits()).await;
        described.map_err(|cause| anyhow!("{}: {cause}", self.source))
    }

    /// A failure of the plugin's is an outcome. An error is a fault of the case.
    pub async fn call(&self, case: &Case) -> anyhow::Result<Outcome> {
        let kind = Kind::of(&case.parent);
        let target = self.target().unwrap_or_else(|| kind.clone());
        ensure!(target.same_kind(&kind), "{}: it is a {kind}, but the Reconciler is for {target}", case.parent_place);
        let config = case.config.as_ref().map_or_else(|| self.config(), |config| json!(config).to_string());
        let plugin = self.describe(Some(target), config.clone()).await?;
        let reconciler = self.reconciler.as_ref().map_or(&plugin.name, |(name, _)| name);

        let stand_ins = case.seal.as_ref().map(|seal| seal.stand_ins.clone());
        let others = [&case.objects[..], &plugin.crds].concat();
        let fixture = |objects, namespace: &str| {
            Fixture::new(objects, namespace, stand_ins.clone()).map(Arc::new).map_err(anyhow::Error::msg)
        };
        let known = fixture(others.clone(), &case.namespace)?;
        let mut parent = scene::stored_parent(case, &known, &plugin, reconciler).context(case.parent_place.clone())?;
        let action = scene::action(case, &mut parent, &plugin)?;
        let mut family = Family::new(reconciler, &parent);
        let id = family.parent.clone();
        // Objects of a case that name no namespace are in the parent's.
        let namespace = id.own_namespace().filter(|_| case.seal.is_some()).unwrap_or(&case.namespace);
        let children =
            scene::observe(case, &self.world(case, &id, fixture(others.clone(), namespace)?)?, &mut family).await?;

        let stored = family.children.values().map(|child| child.value.clone()).chain([parent.clone()]).chain(others);
        let world = Arc::new(self.world(case, &id, fixture(stored.collect(), namespace)?)?);
        let request = scene::request(case, &parent, &known, config, children, action);
        let family = Arc::new(family);
        let mut answer = ask(&plugin.loaded.component, &world, &family, request, case.seal.is_none()).await;
        if let Some((status, crd)) = answer.status.as_ref().zip(known.crd_of(&kind)) {
            for field in admission::undeclared(json!({"status": status}), crd, kind.version()) {
                tracing::warn!("{id}: the plugin sets {field}, which the CRD lacks, so the API server would drop it");
            }
        }
        for draft in &answer.drafts {
            if let Some(remedy) = built_in::correction(&draft.kind) {
                let kind = printable(&draft.kind.to_string());
                tracing::warn!("{id}: the plugin returns a {kind}, which Kubernetes does not have; {remedy}");
            }
        }

        let admitted =
            match answer.patch.iter().try_for_each(|patch| check::parent_patch(&parent, patch, &plugin.finalizers())) {
                Ok(()) => match locate(&world, std::mem::take(&mut answer.drafts)).await {
                    Ok(objects) => check::objects(objects, &family, &world.capabilities.permissions),
                    Err(error) => Err(error.into()),
                },
                Err(cause) => Err(Verdict::invalid(cause)),
            };
        let (answer, wanted) = match admitted {
            Ok(admitted) => (answer, admitted.wanted),
            Err(refusal) => (Answer::from(refusal), Vec::new()),
        };
        let secrets = world.secrets.lock();
        let mut outcome = Outcome::new(answer, wanted, &family, &secrets);
        if let Some(stand_ins) = stand_ins {
            outcome.requests = std::mem::take(&mut stand_ins.sent.lock());
            let texts = outcome.requests.iter_mut().flat_map(|request| [&mut request.url, &mut request.body]);
            texts.chain(stand_ins.missed.lock().iter_mut()).for_each(|text| *text = secrets.mask(text));
        }
        Ok(outcome)
    }

    fn world(&self, case: &Case, parent: &ObjectId, objects: Arc<Fixture>) -> anyhow::Result<World> {
        let permissions = match self.spec() {
            Some(spec) => spec.permissions.clone(),
            None if case.seal.is_some() => any_grant()?,
            None => Permissions::any_object(),
        };
        let capabilities = Capabilities {
            services: self.services.clone(),
            permissions,
            tools: self.tools.clone(),
            home: View::Fixture { server: String::new(), objects },
            limits: self.limits(),
        };
        let mut world = World::new(Arc::new(capabilities), parent.clone(), Dependencies::new(Arc::new(|_| {})));
        if let Some(seal) = &case.seal {
            world.now = seal.time.into();
            world.seed.insert([0; 32])[..8].copy_from_slice(&seal.seed.to_le_bytes());
        }
        Ok(world)
    }
}

/// Harmless where only stand-ins answer.
fn any_grant() -> anyhow::Result<Permissions> {
    let mut grants = json!(Permissions::any_object());
    json::object_at(&mut grants, &[])
        .extend(["sources", "http", "clusters"].map(|key| (key.into(), Value::from(["*"]))));
    Ok(serde_json::from_value(grants)?)
}

//! A case's parent, served by the operator's own engine, one pass at a time.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Context;
use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::{Value, json};
use wasmop_cluster::{Filter, InMemory, Watch};
use wasmop_engine::conversion::Converter;
use wasmop_engine::effects::{Dependencies, StandIns, Traffic, World};
use wasmop_engine::{Described, Finished, Memory, Runtime, Standalone, WebhookPlugin};
use wasmop_model::message::printable;
use wasmop_model::names::is_label_value;
use wasmop_model::{Kind, ObjectId, marks};

use super::admission::Admission;
use super::case::Case;
use super::clusters::Clusters;
use super::scene;
use super::subject::Subject;
use super::versions::Versions;

pub struct Simulation {
    pub clusters: Arc<Clusters>,
    pub engine: Standalone,
    pub admission: Admission,
    pub plugin: Arc<Described>,
    pub parent: ObjectId,
    pub versions: Versions,
    /// For objects that name none.
    pub namespace: String,
    pub memory: Memory,
    /// None leaves the plugin the real randomness and network.
    pub stand_ins: Option<Arc<StandIns>>,
    /// Whether the next pass asks the plugin for the objects of all its steps.
    pub previewing: bool,
    seed: Option<u64>,
    watch: Arc<Watch>,
    passes: u64,
    warnings: HashSet<String>,
}

pub struct Pass {
    pub finished: Finished,
    /// Of each call, with secrets masked.
    pub traffic: Vec<Traffic>,
    /// Something that the plugin read has changed since.
    pub is_outdated: bool,
}

impl Simulation {
    /// `warnings` gets those of the plugin's admission, also if it refuses the parent.
    pub async fn start(subject: &Subject, case: &Case, warnings: Arc<Mutex<Vec<String>>>) -> anyhow::Result<Self> {
        let spec = Arc::new(subject.spec_for(case).await?);
        let mut plugin = Described::for_spec(subject.loaded.clone(), &spec).await?;
        let name = match &subject.reconciler {
            Some((name, _)) => {
                plugin.check_crds(&spec.target.kind())?;
                name.clone()
            }
            // It goes into a label.
            None if plugin.name.is_empty() || !is_label_value(&plugin.name) => "plugin".into(),
            None => plugin.name.clone(),
        };
        let now = case.seal.as_ref().map_or_else(Timestamp::now, |seal| seal.time);
        let clusters = Clusters::new(now, case.seal.is_none() || !case.steps.is_empty());
        let (store, connection) = (&clusters.home.store, &clusters.home.connection);

        scene::add_crds(case, &plugin, store);
        let written = scene::parent(case, &clusters, &plugin, &name).context(case.parent_place.clone())?;
        let versions =
            Versions { converter: Converter::new(&plugin, &spec, &subject.services), written: Kind::of(&written) };
        if case.checks_round_trips {
            versions.check_round_trips(&written, store).await.context(case.parent_place.clone())?;
        }
        let mut parent = versions.in_hub(written, store).await.context(case.parent_place.clone())?;
        if let Some(asked) = &case.action {
            marks::set_annotation(&mut parent, marks::ACTION, Some(scene::action_request(asked, 1)));
        }
        scene::check_action(&parent, &plugin)?;
        let id = ObjectId::of(&parent);
        // Objects of a case that name no namespace are in the parent's.
        let namespace = id.own_namespace().filter(|_| case.seal.is_some()).unwrap_or(&case.namespace).to_owned();
        for object in case.objects.iter().rev().filter(|object| !Kind::of(object).is_crd()) {
            store.insert(versions.in_hub(scene::placed(object.clone(), store, &namespace)?, store).await?);
        }

        plugin.declaration.crds.extend(assumed_crd(&spec.target.kind(), store));
        let plugin = Arc::new(plugin);
        let runtime = Runtime::new(connection.clone(), subject.loader.clone(), subject.services.clone());
        let admission = Admission {
            plugin: WebhookPlugin::new(&runtime, &name, spec.clone(), plugin.clone(), Some(&subject.toolbox))?,
            clusters: clusters.clone(),
            stand_ins: case.seal.as_ref().map(|seal| seal.stand_ins.clone()),
            seed: case.seal.as_ref().map(|seal| seed_of_pass(seal.seed, u64::MAX)),
            user: case.user.clone(),
            warnings,
        };
        if plugin.options.admission.is_some() {
            if !case.is_stored && !case.deleting {
                admission.create(&mut parent).await.context(case.parent_place.clone())?;
            }
            store.admit(&mut parent).with_context(|| format!("{}: {id} is invalid", case.parent_place))?;
        }
        store.insert(parent.clone());
        let setup = runtime.setup_with_tools(&name, &spec, Some(plugin.clone()), Some(&subject.toolbox)).await?;
        let mut world = World::new(setup.capabilities.clone(), id.clone(), Dependencies::new(Arc::new(|_| {})));
        clusters.route(&mut world);
        scene::add_children(case, &mut parent, &name, &clusters, &world).await?;
        store.insert(parent.clone());
        let filter = Filter { namespace: id.namespace.clone(), name: Some(id.name.clone()), ..Filter::default() };
        let watch = connection.watch(&setup.resource, filter);
        watch.synced(None).await?;

        let mut memory = Memory::default();
        memory.history.uid = wasmop_model::json::text(&parent["metadata"]["uid"]).into();
        memory.history.last_pass =
            case.last_pass.as_ref().map(|all| all.iter().map(|past| scene::past_outcome(past, &id, store)).collect());
        let mut engine = Standalone::new(setup);
        // The same for every build of the plugin, so that no case depends on it.
        engine.revision = wasmop_model::oci::sha256(b"").into();
        engine.heeds_selection = !case.steps.is_empty();
        let stand_ins = case.seal.as_ref().map(|seal| seal.stand_ins.clone());
        let seed = case.seal.as_ref().map(|seal| seal.seed);
        Ok(Self {
            clusters,
            engine,
            admission,
            plugin,
            parent: id,
            versions,
            namespace,
            memory,
            stand_ins,
            previewing: false,
            seed,
            watch,
            passes: 0,
            warnings: HashSet::new(),
        })
    }

    /// Null once it has gone.
    pub async fn live_parent(&self) -> Value {
        self.clusters.catch_up().await;
        self.watch.get(&self.parent.namespace, &self.parent.name).map_or(Value::Null, |parent| parent.value())
    }

    pub fn warn_once(&mut self, warning: &str) {
        if self.warnings.insert(warning.into()) {
            tracing::warn!("{}: {}", self.parent, printable(warning));
        }
    }

    /// None if the parent has gone. `quiet` keeps the plugin's log for the debug level.
    pub async fn pass(&mut self, quiet: bool) -> Option<Pass> {
        self.clusters.catch_up().await;
        let parent = self.watch.get(&self.parent.namespace, &self.parent.name)?;
        let is_outdated = Arc::new(AtomicBool::new(false));
        let flag = is_outdated.clone();
        let previewing = std::mem::take(&mut self.previewing);
        let prepare = |world: &mut World| {
            self.clusters.route(world);
            world.dependencies = Dependencies::new(Arc::new(move |_| flag.store(true, Ordering::Relaxed)));
            world.now = self.clusters.now().into();
            world.seed = self.seed.map(|seed| seed_of_pass(seed, self.passes));
            world.stand_ins = self.stand_ins.clone();
            world.read_only = self.stand_ins.is_none();
            world.quiet = quiet;
            world.previewing = previewing;
        };
        let connection = self.clusters.home.connection.clone();
        let finished = self.engine.pass(connection, &self.watch, parent, &mut self.memory, prepare).await;
        self.passes += 1;
        if let Some(desired) = finished.result.as_ref().and_then(|result| result.desired.as_ref()) {
            for wanted in desired.wanted.iter().filter(|wanted| wanted.makes_a_child() || wanted.sets_fields()) {
                for warning in self.clusters.at(&wanted.key.server).store.unchecked(&wanted.manifest) {
                    self.warn_once(&finished.world.secrets.lock().mask(&format!("{}: {warning}", wanted.key)));
                }
            }
        }

        let mut traffic = self.stand_ins.as_deref().map(StandIns::take_traffic).unwrap_or_default();
        for Traffic { sent, missed } in &mut traffic {
            for text in sent.iter_mut().flat_map(|request| [&mut request.url, &mut request.body]).chain(missed) {
                *text = finished.world.secrets.lock().mask(text);
            }
        }
        Some(Pass { finished, traffic, is_outdated: is_outdated.load(Ordering::Relaxed) })
    }
}

/// Each pass has fresh randomness, as under the operator.
fn seed_of_pass(seed: u64, pass: u64) -> [u8; 32] {
    let mut bytes = [0; 32];
    bytes[..8].copy_from_slice(&seed.to_le_bytes());
    bytes[8..16].copy_from_slice(&pass.to_le_bytes());
    bytes
}

/// A custom kind has a CRD on any real cluster. If nobody gives it, it is taken to allow any field.
fn assumed_crd(kind: &Kind, store: &InMemory) -> Option<Value> {
    if InMemory::is_built_in(kind) || store.crd_of(kind).is_some() {
        return None;
    }
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let names = json!({"kind": kind.kind, "plural": store.resource(kind).plural});
    Some(
        json!({"spec": {"group": kind.group(), "names": names, "versions": [{"name": kind.version(), "schema": schema}]}}),
    )
}

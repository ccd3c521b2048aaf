//! The health of an object: by a user's script, or else by a rule for its kind, or else as the host sees it.
//!
//! The rules are the plugin's and not the host's. They give Argo CD's verdicts, and some make a wave wait for an object
//! that has no status yet, which other plugins have not asked for.

mod conditions;
mod rules;
mod scripts;

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use argo_settings::{ARGOCD_CM, Settings};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};
use wasmop_sdk::{Context, ErrorKind, Health, HealthState, ToolError};

use crate::api::{ConditionType, HealthStatus};
use crate::config::Config;
use crate::reply::{Reply, shortened};
use crate::resource::{Key, Resource};
use crate::trouble::Trouble;
use scripts::{Script, Scripts};

const TOOL: &str = "lua";
/// How long the verdict of a script that reads the clock is taken to hold.
const CLOCK_INTERVAL: Duration = Duration::from_secs(60);
/// The host caches no run that it had to stop, so such a script is given up for the rest of the call.
const MOST_STOPS: usize = 5;

/// Assesses objects for one call, and remembers what it has to say about the scripts.
pub struct Assessor<'a> {
    context: &'a Context,
    config: &'a Config,
    scripts: OnceCell<Result<Scripts, Trouble>>,
    assessed: RefCell<BTreeMap<Key, Assessment>>,
    /// Why the host stopped each run, by the script's origin.
    stops: RefCell<BTreeMap<String, Vec<String>>>,
    warnings: RefCell<BTreeSet<String>>,
    may_recover: Cell<bool>,
    reads_clock: Cell<bool>,
}

#[derive(Clone)]
pub enum Assessment {
    /// None if the object has no notion of health.
    Scripted(Option<Health>),
    /// No script applies.
    Unscripted,
    /// A script applies, but the Reconciler has nothing to run it with.
    NoTool(String),
    /// The scripts or the tool cannot be had just now.
    Pending(String),
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Output {
    status: Option<HealthStatus>,
    message: String,
    needs_now: bool,
}

impl<'a> Assessor<'a> {
    pub fn new(context: &'a Context, config: &'a Config) -> Self {
        Self {
            context,
            config,
            scripts: OnceCell::new(),
            assessed: RefCell::default(),
            stops: RefCell::default(),
            warnings: RefCell::default(),
            may_recover: Cell::new(false),
            reads_clock: Cell::new(false),
        }
    }

    /// None for an object with no notion of health. `by_host` is what the host says of it.
    pub fn health(&self, object: &Value, by_host: Option<&Health>) -> Option<Health> {
        if object.is_being_deleted() {
            return Some(Health::new(HealthState::Progressing, "it is being deleted"));
        }
        let health = match self.assess(object) {
            Assessment::Scripted(health) => health,
            Assessment::Unscripted | Assessment::NoTool(_) => by_rule(object, by_host),
            Assessment::Pending(why) => Some(Health::new(HealthState::Unknown, why)),
        };
        health.map(|health| Health::new(health.state, shortened(&health.message)))
    }

    /// What the scripts say of an object.
    pub fn assess(&self, object: &Value) -> Assessment {
        let key = object.key();
        let script = self.scripts().and_then(|scripts| scripts.find(&key));
        match script {
            Ok(None) => Assessment::Unscripted,
            Ok(Some(script)) => {
                self.assessed.borrow_mut().entry(key).or_insert_with(|| self.run(&script, object)).clone()
            }
            Err(trouble) => self.pending(trouble),
        }
    }

    /// Adds the conditions, and asks for another call if an assessment may change by itself.
    pub fn report(&self, reply: &mut Reply) {
        for message in self.warnings.take() {
            let condition = ConditionType::HealthScriptWarning;
            reply.trouble(&Trouble { condition, message, transient: self.may_recover.get() });
        }
        if self.reads_clock.get() {
            reply.call_again(CLOCK_INTERVAL);
        }
    }

    fn scripts(&self) -> Result<&Scripts, Trouble> {
        let read = || {
            let settings = Settings::new(self.context, &self.config.control_plane_namespace);
            let mut scripts = Scripts::default();
            match settings.argocd_cm() {
                Ok(argocd_cm) => scripts.add_from(argocd_cm).map_err(|why| Trouble::content(why).about(ARGOCD_CM))?,
                Err(error) if error.kind == ErrorKind::Denied => {
                    self.warn(format!("any health scripts in {ARGOCD_CM} are not used: {}", error.message));
                }
                Err(error) => return Err(Trouble::from(error).about(ARGOCD_CM)),
            }
            if let Some(folder) = &self.config.health_scripts {
                scripts.add_folder(self.context, &settings, folder, self.config.poll_seconds)?;
            }
            Ok(scripts)
        };
        self.scripts.get_or_init(read).as_ref().map_err(Clone::clone)
    }

    fn run(&self, script: &Script, object: &Value) -> Assessment {
        let failed = |why: &str| {
            let why = format!("the health script {} failed: {why}", script.origin);
            Assessment::Scripted(Some(Health::new(HealthState::Unknown, why)))
        };
        if let Some(why) = self.stops.borrow().get(&script.origin).and_then(|stops| stops.get(MOST_STOPS - 1)) {
            return failed(why);
        }
        let mut arguments = json!({"script": script.text, "openLibs": script.open_libs, "object": object});
        loop {
            let output: Output = match self.context.run_tool(TOOL, &[], &arguments) {
                Ok(Ok(output)) => match serde_json::from_slice(&output) {
                    Ok(output) => output,
                    Err(error) => return failed(&error.to_string()),
                },
                Ok(Err(ToolError::Failed(why))) => return failed(&why),
                Ok(Err(ToolError::Needs(_))) => return failed("the tool asks for a source"),
                Err(error) if error.kind == ErrorKind::NotFound => {
                    let why = format!("the health script {} is not used: {}", script.origin, error.message);
                    self.warn(why.clone());
                    return Assessment::NoTool(why);
                }
                Err(error) if error.kind == ErrorKind::Invalid => {
                    self.stops.borrow_mut().entry(script.origin.clone()).or_default().push(error.message.clone());
                    return failed(&error.message);
                }
                Err(error) => return self.pending(error.into()),
            };
            // The time is given only on demand, as it spoils the host's cache of results.
            if !output.needs_now || arguments.get("now").is_some() {
                return Assessment::Scripted(output.status.map(|status| Health::new(status.into(), output.message)));
            }
            self.reads_clock.set(true);
            arguments["now"] = Timestamp::try_from(self.context.now()).unwrap_or_default().as_second().into();
        }
    }

    fn pending(&self, trouble: Trouble) -> Assessment {
        let why = format!("health cannot be assessed: {}", trouble.message);
        self.may_recover.set(self.may_recover.get() || trouble.transient);
        self.warn(why.clone());
        Assessment::Pending(why)
    }

    fn warn(&self, message: String) {
        self.warnings.borrow_mut().insert(message);
    }
}

/// The health of an object that no script assesses.
pub fn by_rule(object: &Value, by_host: Option<&Health>) -> Option<Health> {
    rules::of(object).or_else(|| by_host.cloned())
}

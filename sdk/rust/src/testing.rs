//! Runs a plugin natively, against a made-up world.

mod objects;
mod selector;
mod world;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::SystemTime;

use serde::Serialize;
use serde_json::{Value, json};

use crate::children::{ChildOptions, Children};
use crate::{
    Action, Child, Context, Discovery, Finalization, HttpRequest, HttpResponse, Mount, Operation, Outcome, Plugin,
    Response, Result, Review, ToolError, User, Verdict,
};
use objects::{Stored, cluster_name};
use world::{FakeWorld, Revision};

thread_local! {
    static PACKED: RefCell<Rc<FakeWorld>> = RefCell::default();
}

/// Sets the paths and contents that [`Tree::packed`](crate::Tree::packed) holds from now on, in this thread.
pub fn pack(files: &[(&str, &str)]) {
    let packed = files.iter().map(|&(path, text)| (path.to_owned(), text.to_owned())).collect();
    PACKED.set(Rc::new(FakeWorld { packed, ..FakeWorld::default() }));
}

#[cfg(not(target_arch = "wasm32"))]
pub(crate) fn packed_files() -> Rc<dyn crate::host::Host> {
    PACKED.with_borrow(Rc::clone)
}

/// One call of a plugin. Reads are answered as the host answers them, but grants are not checked.
pub struct Call {
    plugin: Plugin,
    parent: Value,
    config: Value,
    children: Children,
    last_pass: Option<Vec<Outcome>>,
    action: Option<Action>,
    unobserved: Option<String>,
    orphaning: bool,
    previewing: bool,
    memo: Option<String>,
    review: Review,
    world: FakeWorld,
}

impl Call {
    /// A call for this parent, with no children. With an `apiVersion` and a `kind`, the parent can be read.
    pub fn new(plugin: Plugin, parent: impl Serialize) -> Self {
        let parent = json!(parent);
        let own = if parent["kind"] == "Namespace" { "name" } else { "namespace" };
        let mut world = FakeWorld::default();
        world.objects.own_namespace = parent["metadata"][own].as_str().map(Into::into);
        Self {
            review: Review {
                operation: Operation::Create,
                object: parent.clone(),
                old: None,
                user: User::default(),
                dry_run: false,
            },
            plugin,
            parent,
            config: json!({}),
            children: Children::default(),
            last_pass: None,
            action: None,
            unobserved: None,
            orphaning: false,
            previewing: false,
            memo: None,
            world,
        }
    }

    /// Sets the Reconciler's `config`.
    pub fn config(self, config: Value) -> Self {
        Self { config, ..self }
    }

    /// Adds an existing child, which can also be read on its cluster.
    pub fn child(mut self, child: Child) -> Self {
        let cluster = Some(cluster_name(child.cluster.as_ref()));
        self.world.objects.stored.push(Stored { object: child.object.clone(), cluster, health: child.health.clone() });
        let options = ChildOptions { cluster: child.cluster, wave: child.wave, adopting: child.adopting };
        self.children.push(child.object.to_string(), child.health, options);
        self
    }

    /// Says why some children are missing, as [`Context::unobserved`] then does.
    pub fn unobserved(self, why: &str) -> Self {
        Self { unobserved: Some(why.into()), ..self }
    }

    /// Says that the parent was deleted with `--cascade=orphan`.
    pub fn orphaning(self) -> Self {
        Self { orphaning: true, ..self }
    }

    /// Says that the call is a preview.
    pub fn previewing(self) -> Self {
        Self { previewing: true, ..self }
    }

    /// Gives it the memo of an earlier call.
    pub fn memo(self, memo: Option<String>) -> Self {
        Self { memo, ..self }
    }

    /// Adds an object that can be read, on every cluster.
    pub fn readable(mut self, object: impl Serialize) -> Self {
        self.world.objects.stored.push(Stored { object: json!(object), cluster: None, health: None });
        self
    }

    /// Says what the last pass did to this object.
    pub fn outcome(mut self, object: &crate::Object, effect: crate::Effect, message: &str) -> Self {
        let text = |pointer| object.manifest.pointer(pointer).and_then(Value::as_str).map(str::to_owned);
        self.last_pass.get_or_insert_default().push(Outcome {
            api_version: text("/apiVersion").unwrap_or_default(),
            kind: text("/kind").unwrap_or_default(),
            namespace: text("/metadata/namespace"),
            name: text("/metadata/name").unwrap_or_default(),
            cluster: object.options.cluster.clone(),
            effect,
            message: message.into(),
        });
        self
    }

    /// Asks for an action, with a JSON object of arguments.
    pub fn action(self, name: &str, arguments: Value) -> Self {
        let arguments = arguments.as_object().cloned().unwrap_or_default();
        Self { action: Some(Action { id: "test".into(), name: name.into(), arguments, user: String::new() }), ..self }
    }

    /// Sets what discovery answers.
    pub fn discovery(mut self, discovery: Discovery) -> Self {
        self.world.discovery = discovery;
        self
    }

    /// Sets a Pod's log.
    pub fn pod_log(mut self, pod: &str, log: &str) -> Self {
        self.world.pod_logs.insert(pod.into(), log.into());
        self
    }

    /// Makes `revision` of a source resolve to `resolved`, which holds these paths and contents.
    pub fn source(mut self, url: &str, revision: &str, resolved: &str, files: &[(&str, &str)]) -> Self {
        let files: BTreeMap<_, _> = files.iter().map(|&(path, text)| (path.to_owned(), text.to_owned())).collect();
        self.world.revisions.push(Revision {
            url: url.into(),
            name: revision.into(),
            resolved: resolved.into(),
            files,
        });
        self
    }

    /// Stands in for a tool.
    pub fn tool(mut self, name: &str, run: impl Fn(&[Mount], &Value) -> Result<Vec<u8>, ToolError> + 'static) -> Self {
        self.world.tools.insert(name.into(), Box::new(run));
        self
    }

    /// Stands in for every HTTP server.
    pub fn http(mut self, serve: impl Fn(&HttpRequest) -> HttpResponse + 'static) -> Self {
        self.world.server = Some(Box::new(serve));
        self
    }

    /// Sets the time, which is otherwise the start of 1970.
    pub fn now(mut self, time: SystemTime) -> Self {
        let since_1970 = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        self.world.now_millis = since_1970.as_millis().try_into().unwrap_or(u64::MAX);
        self
    }

    /// Calls `reconcile`.
    pub fn reconcile(self) -> Result<Response> {
        self.run(Plugin::call_reconcile)
    }

    /// Calls `finalize`.
    pub fn finalize(self) -> Result<Finalization> {
        self.run(Plugin::call_finalize)
    }

    /// Makes the request of `mutate` or `validate` an update of this object. Otherwise it is a creation.
    pub fn updating(mut self, old: impl Serialize) -> Self {
        (self.review.operation, self.review.old) = (Operation::Update, Some(json!(old)));
        self
    }

    /// Makes the request a deletion.
    pub fn deleting(mut self) -> Self {
        (self.review.operation, self.review.old) = (Operation::Delete, None);
        self
    }

    /// Says who makes the request.
    pub fn user(mut self, username: &str, groups: &[&str]) -> Self {
        self.review.user.username = username.into();
        self.review.user.groups = groups.iter().map(|&group| group.into()).collect();
        self
    }

    /// Makes the request a dry run.
    pub fn dry_run(mut self) -> Self {
        self.review.dry_run = true;
        self
    }

    /// Calls the mutating webhooks, with the parent as the request's object.
    pub fn mutate(self) -> Result<Verdict> {
        self.admit(true)
    }

    /// Calls the validating webhooks, with the parent as the request's object.
    pub fn validate(self) -> Result<Verdict> {
        self.admit(false)
    }

    /// Converts the parent to this `apiVersion`.
    pub fn convert(self, api_version: &str) -> Result<Value> {
        self.plugin.call_convert(api_version, &Context::of_webhook(self.parent, self.config, Rc::new(self.world)))
    }

    fn admit(mut self, mutating: bool) -> Result<Verdict> {
        let deleted = (self.review.operation == Operation::Delete).then(|| self.parent.clone());
        if let Some(object) = deleted.or(self.review.old.clone()) {
            self.world.objects.stored.push(Stored { object, cluster: Some(cluster_name(None)), health: None });
        }
        let context = Context::of_webhook(self.parent, self.config, Rc::new(self.world));
        self.plugin.call_admission(mutating, self.review, &context)
    }

    fn run<T>(mut self, function: fn(&Plugin, &Context) -> T) -> T {
        let parent = Stored { object: self.parent.clone(), cluster: Some(cluster_name(None)), health: None };
        self.world.objects.stored.push(parent);
        let Self {
            plugin,
            parent,
            config,
            children,
            last_pass,
            action,
            unobserved,
            orphaning,
            previewing,
            memo,
            world,
            ..
        } = self;
        function(
            &plugin,
            &Context {
                parent,
                config,
                children: children.into(),
                last_pass,
                action,
                unobserved,
                orphaning,
                previewing,
                memo,
                host: Rc::new(world),
            },
        )
    }
}

//! Reading a parent's previews, and opening each diff with an object that the caller can read. Anybody who can write the
//! parent can write a preview, so what it may cost is limited.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::Instant;
use wasmop_cluster::{Address, Connection};
use wasmop_model::children::ChildKey;
use wasmop_model::children::record::RecordedCluster;
use wasmop_model::masking::{Secrets, Way};
use wasmop_model::preview::{self as stored, Body, Sealed, Verb, diff};
use wasmop_model::{Kind, Object, ObjectId, PreviewNote, Resource, Write, json, marks};

use crate::Reader;
use crate::changes::{Opened, Preview};
use crate::masking::masked;
use crate::served::Served;

/// After this, rights and live objects are looked at again.
const KEPT_FOR: Duration = Duration::from_secs(10);
const MAX_CHANGES: usize = 5000;
const MAX_REQUESTS: usize = 500;
const MAX_TEXT_BYTES: usize = 8 << 20;

/// Each error is why a diff is hidden.
struct Opener<'a> {
    reader: &'a mut Reader,
    parent: &'a Value,
    serving: &'a [&'a Served],
    objects: HashMap<ChildKey, Result<Arc<Object>, String>>,
    clusters: HashMap<String, Option<Arc<Connection>>>,
    /// By a key with no name.
    rights: HashMap<ChildKey, Result<(), String>>,
    requests: usize,
    text_bytes: usize,
}

impl Reader {
    pub(super) async fn open(&mut self, root: &Object, parent: &Value, serving: &[&Served]) -> Preview {
        let counts = |note: &&PreviewNote| serving.is_empty() || serving.iter().any(|it| *it.name == *note.reconciler);
        let notes: Vec<_> = root.previews.iter().filter(counts).cloned().collect();
        if notes.is_empty() {
            return Preview::default();
        }
        let holds = |last: &Opened| last.notes == notes && last.content == root.content && last.at.elapsed() < KEPT_FOR;
        let opened = match self.opened.take().filter(holds) {
            Some(opened) => opened,
            None => {
                let unread = |cause| Preview { stale: Some(cause), ..Preview::default() };
                let preview = Box::pin(self.read_previews(&notes, parent, serving)).await.unwrap_or_else(unread);
                Opened { notes, content: root.content, at: Instant::now(), preview }
            }
        };
        let preview = self.opened.insert(opened).preview.clone();
        self.subscriptions.polls |= preview.stale.is_some() || preview.changes.iter().any(|it| it.hidden.is_some());
        preview
    }

    async fn read_previews(
        &mut self,
        notes: &[PreviewNote],
        parent: &Value,
        serving: &[&Served],
    ) -> Result<Preview, String> {
        // No cache holds the annotations.
        let (home, id) = (self.viewer.home.clone(), ObjectId::of(parent));
        let resource = self.resource_of(&home, &id).await.ok_or("its kind is not served")?;
        let whole = home.get(Address::new(&resource, &id.namespace, &id.name)).await;
        let whole = whole.map_err(|error| format!("its preview cannot be read: {error}"))?.ok_or("it has gone")?;

        let children = self.children(parent, serving).await.into_iter();
        let by_key = |(connection, child): (Arc<Connection>, Arc<Object>)| {
            (ChildKey::new(&connection.server, ObjectId::of(&child.value())), Ok(child))
        };
        let (objects, clusters, rights) = (children.map(by_key).collect(), HashMap::new(), HashMap::new());
        let mut opener =
            Opener { reader: self, parent, serving, objects, clusters, rights, requests: 0, text_bytes: 0 };
        let mut preview = Preview::default();
        for note in notes {
            let key = marks::preview_annotation(&note.reconciler);
            let Some(text) = whole["metadata"]["annotations"][&key].as_str() else { continue };
            let mut found =
                stored::decode(text).map_err(|cause| format!("its annotation {key} cannot be read: {cause}"))?;
            let room = MAX_CHANGES.saturating_sub(preview.changes.len() + preview.kept.len());
            found.omitted = found.omitted.saturating_add(found.changes.len().saturating_sub(room));
            found.changes.truncate(room);
            let spec = stored::spec_hash(&whole);
            if found.spec != spec && found.spec.split(' ').next() == spec.split(' ').next() {
                found.unknown = Some("the host has not seen its latest edit".into());
            }
            for change in found.changes.iter_mut().filter(|change| change.verb != Verb::Keep) {
                let text = opener.text(change, &change.body, &note.reconciler, &found.clusters).await;
                change.body = text.map_or_else(Body::Absent, Body::Plain);
                if let Some(refusal) = change.refusal.take() {
                    let words = opener.text(change, &refusal, &note.reconciler, &found.clusters).await;
                    change.refusal = words.ok().map(Body::Plain);
                }
            }
            preview.add(found);
        }
        Ok(preview)
    }
}

impl Opener<'_> {
    async fn text(
        &mut self,
        change: &stored::Change,
        body: &Body,
        reconciler: &str,
        clusters: &[RecordedCluster],
    ) -> Result<String, String> {
        if self.text_bytes > MAX_TEXT_BYTES {
            return Err(format!("the diffs before it are longer than {} MiB", MAX_TEXT_BYTES >> 20));
        }
        let text = match body {
            Body::Plain(text) => text.clone(),
            Body::Absent(cause) => return Err(cause.clone()),
            Body::Live => {
                let connection = self.connect(&change.server, reconciler, clusters).await?;
                let live = masked(&*self.object(&connection, change.key().id).await?);
                diff::between(&live, &Value::Null, false, &Secrets::default().redactor(Way::Mask)).unwrap_or_default()
            }
            Body::Sealed(sealed) => {
                let connection = self.connect(&change.server, reconciler, clusters).await?;
                if change.verb == Verb::Create {
                    self.check_right(&connection, change).await?;
                }
                self.unseal(&connection, sealed).await?
            }
        };
        self.text_bytes += text.len();
        Ok(text)
    }

    async fn unseal(&mut self, connection: &Arc<Connection>, sealed: &Sealed) -> Result<String, String> {
        let mut cause = String::new();
        for lock in &sealed.locks {
            let uid = match lock.holder.as_deref().and_then(ObjectId::from_path) {
                Some(id) => self.object(connection, id).await.map(|object| object.uid.to_string()),
                None => Ok(json::text(&self.parent["metadata"]["uid"]).into()),
            };
            match uid.map(|uid| sealed.open(lock, &uid)) {
                Ok(Some(text)) => return Ok(text),
                Ok(None) => cause = "it was sealed for an object that has been replaced since".into(),
                Err(refusal) => cause = refusal,
            }
        }
        Err(cause)
    }

    async fn connect(
        &mut self,
        server: &str,
        reconciler: &str,
        clusters: &[RecordedCluster],
    ) -> Result<Arc<Connection>, String> {
        if server.is_empty() {
            return Ok(self.reader.viewer.home.clone());
        }
        if !self.clusters.contains_key(server)
            && let Some(recorded) = clusters.iter().find(|recorded| recorded.server == server)
        {
            let served = self.serving.iter().copied().find(|served| served.name == reconciler);
            let connection = self.reader.connect(self.parent, served, recorded).await;
            self.clusters.insert(server.into(), connection);
        }
        let unreached = || format!("you cannot reach {server}; to use a context of your own, pass --also-context NAME");
        self.clusters.get(server).cloned().flatten().ok_or_else(unreached)
    }

    async fn object(&mut self, connection: &Arc<Connection>, id: ObjectId) -> Result<Arc<Object>, String> {
        let key = ChildKey::new(&connection.server, id);
        if let Some(known) = self.objects.get(&key) {
            return known.clone();
        }
        let (id, resource) = (&key.id, self.resource(connection, &key.id).await?);
        let found = match connection.get(Address::new(&resource, &id.namespace, &id.name)).await {
            Ok(Some(object)) => Ok(Arc::new(Object::new(&resource.kind, object, false))),
            Ok(None) => Err(format!("{id} has gone")),
            Err(error) if error.code() == 403 => Err(format!("it takes the right to get {id}")),
            Err(error) => Err(format!("{id} cannot be read: {error}")),
        };
        self.objects.entry(key).or_insert(found).clone()
    }

    /// A new object has no readers yet, and its keyholder may be of another kind.
    async fn check_right(&mut self, connection: &Arc<Connection>, change: &stored::Change) -> Result<(), String> {
        let place = ChildKey::new(&connection.server, change.kind().object(&change.namespace, ""));
        if let Some(known) = self.rights.get(&place) {
            return known.clone();
        }
        self.count_request()?;
        let served = self.reader.resource_of(connection, &change.key().id).await;
        let plural = served.map_or_else(|| Resource::guess(&change.kind()).plural, |resource| resource.plural.clone());
        let asked = json!({"verb": "get", "group": place.id.group, "resource": plural, "namespace": change.namespace});
        let kind = Kind::new("authorization.k8s.io/v1", "SelfSubjectAccessReview");
        let review = json!({"apiVersion": kind.api_version, "kind": kind.kind, "spec": {"resourceAttributes": asked}});
        let answer = connection.write(Address::new(&Resource::guess(&kind), "", ""), "", &Write::Create(review)).await;
        let right = match answer.and_then(wasmop_cluster::Written::value) {
            Ok(review) if review["status"]["allowed"] == true => Ok(()),
            Ok(_) if change.namespace.is_empty() => Err(format!("it takes the right to get {plural}")),
            Ok(_) => Err(format!("it takes the right to get {plural} in {}", change.namespace)),
            Err(error) => Err(format!("your rights cannot be checked: {error}")),
        };
        self.rights.entry(place).or_insert(right).clone()
    }

    async fn resource(&mut self, connection: &Connection, id: &ObjectId) -> Result<Arc<Resource>, String> {
        self.count_request()?;
        self.reader.resource_of(connection, id).await.ok_or_else(|| format!("the cluster cannot have {id}"))
    }

    fn count_request(&mut self) -> Result<(), String> {
        self.requests += 1;
        match self.requests > MAX_REQUESTS {
            true => Err(format!("the diffs before it took more than {MAX_REQUESTS} requests")),
            false => Ok(()),
        }
    }
}

//! Finding kinds and objects.

use serde_json::Value;
use wasmop_sdk::{Discovery, Error, ErrorKind, PodLogOptions, ServedKind};

use super::{Cluster, Halt, Query, Seen, Stop, edited_status};
use crate::objects::{Id, digest, group_of, hash, home_of, text};

impl Cluster {
    /// The objects that match, once every earlier write has been made. None if the kind is not served.
    pub fn read(&mut self, query: &Query) -> Result<Option<Vec<Value>>, Stop> {
        let found = self.step(query, |cluster, _, _| {
            cluster.settle()?;
            Ok(cluster.look(query)?.into())
        })?;
        Ok(if let Value::Array(objects) = found { Some(objects) } else { None })
    }

    pub fn pod_log(&mut self, pod: &Id, part: &PodLogOptions) -> Result<Value, Stop> {
        self.step(pod, |cluster, _, _| {
            cluster.settle()?;
            let log = cluster.context.cluster().namespace(&pod.namespace).pod_log(&pod.name, part);
            Ok(cluster.answer(log)?.into())
        })
    }

    pub fn discovery(&mut self) -> Result<&Discovery, Stop> {
        if self.discovery.get().is_none() {
            let discovered = self.context.cluster().discover_partial();
            self.discovery = self.answer(discovered)?.into();
        }
        Ok(self.discovery.get_or_init(Discovery::default))
    }

    /// The query with its kind as the cluster spells it, and the namespace that it means. None if there is no such kind.
    pub fn locate(&mut self, query: &Query) -> Result<Option<Query>, Stop> {
        let Some(served) = self.served(query)? else { return Ok(None) };
        let namespace = match (query.namespace.as_str(), query.name.as_str()) {
            _ if !served.namespaced => "",
            ("", "") => "*",
            ("", _) => home_of(&self.journal.parent),
            (namespace, _) => namespace,
        };
        let namespace = namespace.to_owned();
        Ok(Some(Query { api_version: served.api_version, kind: served.kind, namespace, ..query.clone() }))
    }

    fn served(&mut self, query: &Query) -> Result<Option<ServedKind>, Stop> {
        let Query { api_version, kind, .. } = query;
        let as_written = |namespaced| {
            Some(ServedKind { api_version: api_version.clone(), kind: kind.clone(), plural: String::new(), namespaced })
        };
        if let Some(known) = self.family().find(|known| known["kind"] == *kind && known["apiVersion"] == *api_version) {
            return Ok(as_written(known["metadata"]["namespace"].is_string()));
        }
        let is_named = |served: &&ServedKind| served.kind.eq_ignore_ascii_case(kind) || served.plural == *kind;
        let named: Vec<_> = self.discovery()?.kinds.iter().filter(is_named).collect();
        // Ansible takes `v1` for the `v1` of whichever group has the kind.
        let of_any_group: Vec<_> =
            named.iter().filter(|served| served.api_version.rsplit('/').next() == Some(api_version)).collect();
        match (named.iter().find(|served| served.api_version == *api_version), &of_any_group[..]) {
            (Some(served), _) | (None, &[served]) => return Ok(Some((*served).clone())),
            _ => {}
        }
        // Discovery may be behind. A read makes the host look again.
        let namespace = if query.namespace.is_empty() { "default" } else { &query.namespace };
        match self.context.cluster().namespace(namespace).get_if_granted::<Value>(api_version, kind, "wasmop-probe") {
            Err(Error { kind: ErrorKind::NotFound, .. }) => Ok(None),
            _ => Ok(as_written(true)),
        }
    }

    /// Reads now, and notes what was seen.
    pub(super) fn look(&mut self, query: &Query) -> Result<Option<Vec<Value>>, Stop> {
        let Some(query) = self.locate(query)? else { return Ok(None) };
        let found = self.find(&query);
        let found = self.answer(found)?;
        self.note_seen(query, true, &found);
        Ok(Some(found))
    }

    pub(super) fn note_seen(&mut self, query: Query, is_read: bool, found: &[Value]) {
        let digest = Some(self.digest_of(found, is_read));
        self.journal.seen.retain(|seen| seen.query != query || seen.is_read != is_read);
        self.journal.seen.push(Seen { query, is_read, digest });
    }

    /// The digest of what the same read gives now. It also has the host watch that, and mask it if it is a Secret.
    pub fn see_again(&self, seen: &Seen) -> Option<u64> {
        let found = if seen.is_read { self.find(&seen.query) } else { self.find_if_granted(&seen.query) };
        Some(self.digest_of(&found.ok()?, seen.is_read))
    }

    fn digest_of(&self, found: &[Value], is_read: bool) -> u64 {
        let parents_uid = &self.journal.parent["metadata"]["uid"];
        let has_status = |object: &Value| is_read && object["metadata"]["uid"] != *parents_uid;
        let digests = found.iter().map(|object| (digest(object), has_status(object).then(|| &object["status"])));
        hash(digests.collect::<Vec<_>>())
    }

    pub(super) fn answer<T>(&mut self, answer: Result<T, Error>) -> Result<T, Stop> {
        match answer {
            Err(Error { kind: ErrorKind::Unavailable, message }) => self.stop(Halt::Outage(message)),
            answer => answer.map_err(|error| Stop::Failed(error.message)),
        }
    }

    fn family(&self) -> impl Iterator<Item = &Value> {
        self.context.children().iter().map(|child| &child.object).chain([self.context.parent_json()])
    }

    pub fn is_child(&self, id: &Id) -> bool {
        self.context.children().iter().any(|child| !child.adopting && id.is(&Id::of(&child.object)))
    }

    pub(super) fn is_parent(&self, id: &Id) -> bool {
        id.is(&Id::of(&self.journal.parent))
    }

    /// A write needs no `read` grant. If the name turns out to be taken, the host shows the object among the children.
    pub(super) fn find_if_granted(&self, query: &Query) -> Result<Vec<Value>, Error> {
        match self.find(query) {
            Err(Error { kind: ErrorKind::Denied, .. }) => Ok(self.with_own_writes(query, Vec::new())),
            found => found,
        }
    }

    pub(super) fn find(&self, query: &Query) -> Result<Vec<Value>, Error> {
        let Query { api_version, kind, namespace, name, labels, .. } = query;
        let reader = self.context.cluster().namespace(namespace);
        let read = match name.as_str() {
            "" => reader.list_kind(api_version, kind, labels)?,
            _ if self.family().any(|known| query.matches(known)) => Vec::new(),
            _ => reader.get_if_granted(api_version, kind, name).map(Vec::from_iter).or_else(|error| {
                let is_to_be_made = |staged: &super::Staged| group_of(&staged.id.api_version) == group_of(api_version);
                if self.is_preview && self.staged.iter().any(is_to_be_made) { Ok(Vec::new()) } else { Err(error) }
            })?,
        };
        Ok(self.with_own_writes(query, read))
    }

    /// The watch behind a read may lag behind the children, which always show the last pass's writes.
    fn with_own_writes(&self, query: &Query, mut found: Vec<Value>) -> Vec<Value> {
        let version = |object: &Value| text(&object["metadata"]["resourceVersion"]).parse::<u64>().unwrap_or_default();
        for known in
            self.family().filter(|known| known["kind"] == query.kind && known["apiVersion"] == query.api_version)
        {
            let id = Id::of(known);
            found.retain(|object| Id::of(object) != id || version(object) > version(known));
            if found.iter().all(|object| Id::of(object) != id) {
                found.push(known.clone());
            }
        }
        for staged in self.staged.iter().filter(|staged| staged.id.kind == query.kind) {
            found.retain(|object| !staged.id.is(&Id::of(object)));
            found.extend(staged.predicted.clone());
        }
        let is_gone = |metadata: &Value| {
            metadata["deletionTimestamp"].is_null() && self.journal.deleted.iter().any(|uid| metadata["uid"] == *uid)
        };
        found.retain(|object| query.matches(object) && !is_gone(&object["metadata"]));
        for parent in found.iter_mut().filter(|object| !self.status_edits.is_empty() && self.is_parent(&Id::of(object)))
        {
            parent["status"] = edited_status(parent, &self.status_edits);
        }
        found.sort_by_cached_key(|object| Id::of(object).to_string());
        found
    }
}

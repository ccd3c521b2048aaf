//! The writes of `tests/e2e/cases/writes.yaml`, held to what a real API server answers. `test_api_server.py` runs the
//! same writes on one.

use std::collections::HashMap;

use serde_json::{Value, json};
use wasmop_model::{Kind, ObjectId, Write, json};

use super::InMemory;
use crate::cluster::{Address, Cluster, Request};
use crate::error::ApiError;

const WRITES: &str = include_str!("../../../../tests/e2e/cases/writes.yaml");
const ANSWERS: &str = include_str!("../../../../tests/e2e/cases/answers.json");

struct Client {
    cluster: InMemory,
    /// The UIDs of the objects written so far, by `$NAME`.
    uids: HashMap<String, String>,
}

fn rows(section: &str) -> Vec<Value> {
    let options = serde_saphyr::options! { budget: serde_saphyr::budget! { enforce_alias_anchor_ratio: false } };
    let table: Value = serde_saphyr::from_str_with_options(WRITES, options).unwrap();
    json::items(&table[section]).to_vec()
}

fn summary(object: &Value, row: &Value) -> Value {
    let pointers = json::items(&row["show"]).iter().map(json::text);
    let mut shown: Value = pointers.map(|pointer| (pointer, json!(object.pointer(pointer)))).collect();
    if row["owners"] == true {
        let name = |entry: &Value| ["manager", "operation", "subresource"].map(|key| json::text(&entry[key])).join(" ");
        let entries = json::items(&object["metadata"]["managedFields"]).iter();
        shown["owners"] = entries.map(|entry| (name(entry).trim().to_owned(), entry["fieldsV1"].clone())).collect();
    }
    shown
}

impl Client {
    fn new() -> Self {
        Self { cluster: InMemory::new(jiff::Timestamp::UNIX_EPOCH, true), uids: HashMap::new() }
    }

    async fn answer(&mut self, row: &Value) -> Value {
        let text = self.uids.iter().fold(row.to_string(), |text, (name, uid)| text.replace(name, uid));
        match self.send(&serde_json::from_str(&text).unwrap()).await {
            Ok(answer) => answer,
            Err(error) if row["onlyCode"] == true => error.code().into(),
            Err(error) => format!("{}: {error}", error.code()).into(),
        }
    }

    async fn send(&mut self, row: &Value) -> Result<Value, ApiError> {
        let (kind, name) = (Kind::of(&row["of"]), json::text(&row["name"]));
        let resource = self.cluster.resource(&kind);
        let address = Address::new(&resource, if resource.namespaced { "default" } else { "" }, name);
        let whole = |fields: &Value| {
            let mut object = json!({"apiVersion": kind.api_version, "kind": kind.kind});
            json::object_at(&mut object, &[]).extend(fields.as_object().unwrap().clone());
            json::object_at(&mut object, &["metadata"]).insert("name".into(), name.into());
            object
        };
        let verb =
            ["apply", "create", "merge", "status", "delete", "list"].into_iter().find(|verb| row.get(verb).is_some());
        let write = match verb.map(|verb| (verb, &row[verb])) {
            Some(("apply", fields)) => Write::Apply(whole(fields)),
            Some(("create", fields)) => Write::Create(whole(fields)),
            Some(("merge", patch)) => Write::Merge(patch.clone()),
            Some(("status", status)) => Write::MergeStatus(json!({"status": status})),
            Some(("delete", options)) => {
                let propagation = serde_json::from_value(options["propagation"].clone()).unwrap_or_default();
                Write::Delete { uid: options["uid"].clone(), version: options["resourceVersion"].clone(), propagation }
            }
            Some((_, labels)) => {
                let found = self.cluster.list(address, json::text(labels)).await?;
                return Ok(found.iter().map(|object| ObjectId::of(object).name).collect());
            }
            None => {
                return Ok(self.cluster.get(address).await?.map_or("absent".into(), |object| summary(&object, row)));
            }
        };
        let (manager, dry_run) = (row["by"].as_str().unwrap_or("first"), row["dryRun"] == true);
        let object = self.cluster.write(Request { address, manager, write: &write, dry_run }).await?.value()?;
        if let Some(uid) = object["metadata"]["uid"].as_str() {
            self.uids.insert(format!("${name}$"), uid.into());
        }
        Ok(summary(&object, row))
    }
}

#[tokio::test]
async fn writes_are_answered_as_the_api_server_answers_them() {
    let (rows, answers) = (rows("writes"), serde_json::from_str::<Vec<Value>>(ANSWERS).unwrap());
    assert_eq!(rows.len(), answers.len(), "run `make api-server-tables`");
    let (mut client, mut disagreements) = (Client::new(), String::new());
    for (row, theirs) in rows.iter().zip(answers) {
        let ours = client.answer(row).await;
        if ours != theirs {
            disagreements += &format!("{row}\n  server: {theirs}\n  memory: {ours}\n");
        }
    }
    assert!(disagreements.is_empty(), "{disagreements}");
}

#[tokio::test]
async fn garbage_is_collected_as_the_real_collector_does_it() {
    let mut client = Client::new();
    for row in rows("garbage") {
        assert_eq!(&client.answer(&row).await, row.get("becomes").unwrap_or(&json!({})), "{row}");
    }
}

#[tokio::test]
async fn a_name_that_is_used_again_gets_another_uid_and_the_same_in_every_run() {
    let kind = json!({"apiVersion": "v1", "kind": "ConfigMap"});
    let create = json!({"of": kind, "name": "a", "apply": {}, "show": ["/metadata/uid"]});
    let mut client = Client::new();
    let first = client.answer(&create).await;
    client.answer(&json!({"of": kind, "name": "a", "delete": {}})).await;
    assert_ne!(client.answer(&create).await, first);
    assert_eq!(Client::new().answer(&create).await, first);
}

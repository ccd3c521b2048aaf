use async_trait::async_trait;

use super::*;

/// v1 is the hub. `old` has one `name`, and lacks `language`, `tls`, each port's `weight` and `status.detail`.
/// `new` lacks `old`'s `nickname`, as v1 does, and v1's `language`.
struct Names;

#[async_trait]
impl Function for Names {
    async fn call(&self, _: &ObjectId, object: String, api_version: String) -> Result<String, String> {
        let mut object: Value = serde_json::from_str(&object).unwrap();
        let is_old = object["apiVersion"] == "a.test/old";
        let spec = json::object_at(&mut object, &["spec"]);
        if is_old {
            let name = spec.remove("name").unwrap_or_default();
            let mut words: Vec<_> = json::text(&name).split_whitespace().collect();
            spec.insert("last".into(), words.pop().unwrap_or_default().into());
            spec.insert("first".into(), words.join(" ").into());
        } else if api_version == "a.test/old" {
            let mut part = |key| spec.remove(key).unwrap_or("".into()).as_str().map(str::to_owned).ok_or("no text");
            let name = format!("{} {}", part("first")?, part("last")?);
            spec.insert("name".into(), name.trim().into());
        }
        object["metadata"] = json!({"name": "stolen", "labels": {"added": "yes"}});
        Ok(object.to_string())
    }
}

fn converter(hub: &str) -> Converter {
    let any = json!({"x-kubernetes-preserve-unknown-fields": true});
    let fields =
        |names: &str| json!({"properties": names.split(' ').map(|name| (name, any.clone())).collect::<Value>()});
    let version = |name, spec, port, status| {
        let mut spec = fields(spec);
        spec["properties"]["ports"] = json!({"items": fields(port)});
        json!({"name": name, "schema": {"openAPIV3Schema": {"properties": {"spec": spec, "status": fields(status)}}}})
    };
    let crd = json!({"spec": {"versions": [
        version("old", "name nickname", "name port", "phase"),
        version("v1", "first last language tls", "name port weight", "phase detail"),
        version("new", "first last tls", "name port weight", "phase detail"),
    ]}});
    Converter::with(Box::new(Names), &crd, Kind::new(&format!("a.test/{hub}"), "Thing"))
}

fn thing(version: &str, spec: Value) -> Value {
    let metadata = json!({"name": "a", "labels": {"own": "yes"}, "managedFields": [{"manager": "m"}]});
    json!({"apiVersion": format!("a.test/{version}"), "kind": "Thing", "metadata": metadata, "spec": spec})
}

async fn to(version: &str, object: &Value) -> Value {
    converter("v1").convert(object.clone(), version).await.unwrap()
}

/// The v1 spec after this merge patch of the old one.
async fn edited_as_old(spec: Value, edit: Value) -> Value {
    let mut old = to("old", &thing("v1", spec)).await;
    old["spec"] = wasmop_model::Write::Merge(edit).applied_to(&old["spec"]);
    let mut hub = to("v1", &old).await;
    assert_eq!(to("old", &hub).await["spec"], old["spec"], "the edit reads back as it was written");
    hub["spec"].take()
}

#[tokio::test]
async fn with_no_loss_the_metadata_stays_as_it_is() {
    let old = thing("old", json!({"name": "Ada Lovelace"}));
    assert_eq!(to("v1", &old).await, thing("v1", json!({"first": "Ada", "last": "Lovelace"})));
}

#[tokio::test]
async fn any_journey_ends_with_the_object_that_it_began_with() {
    let mut full = thing("v1", json!({"first": "Jo", "last": "van der Berg", "language": "nl", "tls": {"on": true}}));
    full["status"] = json!({"phase": "Done", "detail": [1, 2]});
    let spaced = thing("old", json!({"name": " Ada  Lovelace ", "nickname": "A"}));
    let partial = thing("v1", json!({"ports": [{"port": 1, "weight": 1}, {"port": 1, "weight": 2}]}));
    for start in [full, spaced, partial, thing("old", json!({})), thing("new", json!({"first": "Cher"}))] {
        for journey in 0..81_usize {
            let mut object = start.clone();
            for leg in 0..4 {
                object = to(["old", "v1", "new"][journey / 3_usize.pow(leg) % 3], &object).await;
            }
            assert_eq!(to(Kind::of(&start).version(), &object).await, start, "journey {journey}");
        }
    }
}

#[tokio::test]
async fn an_edit_outdates_only_what_came_from_the_edited_field() {
    let spec = json!({"first": "Jo", "last": "van der Berg", "language": "nl"});
    for (edit, first, last) in [
        (json!({"nickname": "J"}), "Jo", "van der Berg"),
        (json!({"name": "Ada Lovelace"}), "Ada", "Lovelace"),
        // Half of the old split would give another name.
        (json!({"name": "Jo van der Meer"}), "Jo van der", "Meer"),
        (json!({"name": "Al Berg"}), "Al", "Berg"),
    ] {
        assert_eq!(edited_as_old(spec.clone(), edit).await, json!({"first": first, "last": last, "language": "nl"}));
    }
}

#[tokio::test]
async fn a_kept_value_follows_its_item_through_edits_of_the_list() {
    for (ports, edited, expected) in [
        (
            json!([{"name": "a", "port": 1, "weight": 10}, {"name": "b", "port": 2, "weight": 20}]),
            json!([{"port": 3}, {"name": "b", "port": 22}]),
            json!([{"port": 3}, {"name": "b", "port": 22, "weight": 20}]),
        ),
        (
            json!([{"port": 1, "weight": 10}, {"port": 2, "weight": 20}]),
            json!([{"port": 2}, {"port": 3}, {"port": 1}]),
            json!([{"port": 2, "weight": 20}, {"port": 3}, {"port": 1, "weight": 10}]),
        ),
    ] {
        let spec = edited_as_old(json!({"first": "A", "last": "B", "ports": ports}), json!({"ports": edited})).await;
        assert_eq!(spec["ports"], expected);
    }
}

#[tokio::test]
async fn a_later_hub_sees_what_was_kept_under_an_earlier_one() {
    let old = to("old", &thing("v1", json!({"first": "A", "last": "B", "tls": {"on": true}}))).await;
    assert_eq!(converter("new").convert(old, "new").await.unwrap()["spec"]["tls"], json!({"on": true}));
}

/// The first is the stored form of the first release that had it.
#[tokio::test]
async fn notes_restore_only_content_that_fits() {
    let note = |fields: &str| format!(r#"{{"v":1,"kept":{{"v1":{{"lacking":"old","fields":[{fields}]}}}}}}"#);
    let plain = thing("v1", json!({"first": "Ada", "last": "Lovelace"}));
    let mut speaking = plain.clone();
    speaking["spec"]["language"] = json!("fr");
    let first = json::short_hash(r#""Ada""#);
    for (text, expected) in [
        (note(r#"{"path":["spec","language"],"value":"fr"}"#), &speaking),
        (note(r#"{"path":["metadata"],"value":{"name":"b"}},{"path":[],"value":1}"#), &plain),
        (note(&format!(r#"{{"path":["spec","first"],"value":"Eve","instead":"{first}"}}"#)), &plain),
        (note(&format!(r#"{{"path":["spec","first"],"value":7,"instead":"{first}"}}"#)), &plain),
        ("{damaged".into(), &plain),
    ] {
        let mut old = thing("old", json!({"name": "Ada Lovelace"}));
        marks::set_annotation(&mut old, marks::CONVERSION, Some(text));
        assert_eq!(to("v1", &old).await, *expected);
    }
}

#[tokio::test]
async fn what_cannot_be_kept_or_converted_is_an_error_that_names_the_object() {
    for (spec, version, cause) in [
        (json!({"language": "x".repeat(ANNOTATION_BYTES)}), "old", "too large for the annotation"),
        (json!({"first": 1}), "old", "no text"),
        (json!({}), "v9", "no version v9"),
    ] {
        let error = converter("v1").convert(thing("v1", spec), version).await.unwrap_err();
        assert!(error.starts_with("Thing a cannot be converted from v1") && error.contains(cause), "{error}");
    }
}

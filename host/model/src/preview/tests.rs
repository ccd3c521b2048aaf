use serde_json::{Value, json};

use super::*;
use crate::masking::{Secrets, Way};
use crate::{Kind, Object, marks};

fn holder(name: &str) -> Keyholder {
    Keyholder { id: Some(Kind::new("v1", "ConfigMap").object("shop", name)), uid: format!("uid-of-{name}") }
}

fn change(verb: Verb, name: &str, text: &str) -> Change {
    Change {
        verb,
        api_version: "v1".into(),
        kind: "ConfigMap".into(),
        namespace: "shop".into(),
        name: name.into(),
        server: String::new(),
        held: None,
        refusal: None,
        note: None,
        body: Body::Sealed(Sealed::new(text, &[holder(name)]).unwrap()),
    }
}

fn noise(seed: u64, length: usize) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..length).map(|_| random.alphanumeric()).collect()
}

fn between(before: &Value, after: &Value) -> Option<String> {
    let mut secrets = Secrets::default();
    secrets.learn_within(&json!({"kind": "Secret", "stringData": {"a": "first-password", "b": "second-password"}}));
    diff::between(before, after, false, &secrets.redactor(Way::Mask))
}

#[test]
fn a_diff_opens_with_the_uid_of_any_keyholder_and_no_other() {
    for holders in [vec![holder("a")], vec![holder("a"), holder("b")]] {
        let sealed = Sealed::new("+text", &holders).unwrap();
        assert_eq!(Some(&sealed), Sealed::new("+text", &holders).as_ref());
        for (lock, holder) in sealed.locks.iter().zip(&holders) {
            assert_eq!(sealed.open(lock, &holder.uid).as_deref(), Some("+text"));
            assert_eq!(sealed.open(lock, "uid-of-c"), None);
        }
        assert!(!serde_json::to_string(&sealed).unwrap().contains("uid-of"));
    }
}

#[test]
fn the_largest_diffs_go_first_and_then_the_last_names() {
    let changes = vec![change(Verb::Update, "large", &noise(1, 9000)), change(Verb::Update, "small", "+a")];
    let preview = Preview { changes, ..Preview::default() };
    let (whole, cut) = (decode(&encode(preview.clone(), 50_000)).unwrap(), decode(&encode(preview, 3000)).unwrap());
    assert!(matches!([&cut.changes[0].body, &cut.changes[1].body], [Body::Absent(_), Body::Sealed(_)]));
    assert_eq!((&cut.digest, cut.omitted), (&whole.digest, 0));

    let changes: Vec<_> = (0..300).map(|seed| change(Verb::Create, &noise(seed, 40), "+a")).collect();
    let text = encode(Preview { changes: changes.clone(), ..Preview::default() }, 3000);
    let cut = decode(&text).unwrap();
    assert!(text.len() <= 3000 && cut.changes.len() > 30);
    assert_eq!((&cut.changes[0].name, cut.changes.len() + cut.omitted), (&changes[0].name, 300));
}

#[test]
fn other_annotations_and_previews_take_from_the_room() {
    let annotations =
        json!({"a": "x".repeat((100 << 10) - 1), marks::preview_annotation("other"): "y".repeat(50 << 10)});
    let parent = Object::new(&Kind::new("v1", "A"), json!({"metadata": {"annotations": annotations}}), false);
    assert_eq!([room(&parent, "mine"), room(&parent, "other")], [42 << 10, 92 << 10]);
}

#[test]
fn a_damaged_later_or_endless_annotation_is_refused() {
    use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
    let endless = BASE64_STANDARD_NO_PAD.encode(seal::deflate(&format!("{{}}{}", " ".repeat(5 << 20))));
    for text in ["", "1:", "1:é", "{}", &format!("1:{endless}")] {
        assert!(decode(text).unwrap_err().contains("damaged"));
    }
    assert!(decode("2:anything").unwrap_err().contains("later wasmop"));
}

#[test]
fn a_hunk_names_its_field_and_bookkeeping_is_no_difference() {
    let pod = |image: &str, version: &str| {
        let metadata = json!({"name": "a", "resourceVersion": version, "annotations": {marks::APPLIED: version}});
        let containers = json!([{"args": ["x"], "image": image}]);
        json!({"metadata": metadata, "spec": {"containers": containers}, "status": {"phase": version}})
    };
    assert_eq!(between(&pod("a", "1"), &pod("a", "2")), None);
    let text = between(&pod("a", "1"), &pod("b", "2")).unwrap();
    let changed: Vec<_> = text.lines().filter(|line| !line.starts_with(' ')).collect();
    assert!(changed[0].ends_with("@@ spec.containers"), "{text}");
    assert_eq!(changed[1..].iter().map(|line| line.replace(' ', "")).collect::<Vec<_>>(), ["-image:a", "+image:b"]);
}

#[test]
fn of_a_secret_only_the_keys_that_change_are_shown() {
    let secret = |data: Value, sum: &str| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"annotations": {"sum": sum}}, "data": data});
    let before = secret(json!({"same": "QQ==", "changed": "Qg==", "gone": "Qw=="}), "1f2e");
    let text = between(&before, &secret(json!({"same": "QQ==", "changed": "RA==", "new": "RQ=="}), "3d4c")).unwrap();
    assert!(!text.contains("==") && !text.contains("1f2e") && !text.contains("3d4c"), "{text}");
    let keys =
        |sign| text.lines().filter_map(|line| Some(line.strip_prefix(sign)?.split(':').next()?.trim())).collect();
    let (removed, added): (Vec<_>, Vec<_>) = (keys('-'), keys('+'));
    assert_eq!((removed, added), (vec!["changed", "gone", "sum"], vec!["changed", "new", "sum"]));
}

#[test]
fn a_secrets_value_is_masked_in_other_objects() {
    let map = |password: &str| json!({"kind": "ConfigMap", "data": {"url": format!("db://{password}")}});
    assert_eq!(between(&map("first-password"), &map("second-password")).as_deref(), Some(""));
    assert!(between(&Value::Null, &map("first-password")).unwrap().contains("db://[secret]"));
}

use serde_json::json;

use super::*;

fn encoded(text: &str) -> String {
    BASE64_STANDARD.encode(text)
}

fn redacted(value: &Value, way: Way) -> Value {
    let mut known = Secrets::default();
    known.learn_within(value);
    known.redactor(way).value(value)
}

fn secret(value: &str) -> Value {
    json!({"kind": "Secret", "data": {"key": encoded(value)}})
}

#[test]
fn every_form_of_a_value_becomes_the_same_form_of_its_stand_in() {
    let uses = |plain: &str, escaped: &str, in_url: &str| {
        let in_base64 = ["", "u:", "us:", "use:"].map(|user| format!("Basic {}", encoded(&format!("{user}{plain}"))));
        json!([
            secret(plain),
            format!("a {plain} b"),
            escaped,
            in_url,
            hex::encode(plain),
            encoded(&in_base64[1]),
            in_base64
        ])
    };
    let value = uses("hun\"ter/2", "hun\\\"ter/2", "hun%22ter%2F2");
    assert_eq!(redacted(&value, Way::Replace), uses("redacted0001", "redacted0001", "redacted0001"));
    let masked = redacted(&value, Way::Mask);
    assert_eq!((&masked[0]["data"]["key"], &masked[6][2]), (&json!("[secret]"), &json!("Basic [secret]")));
}

#[test]
fn a_short_value_goes_from_its_secret_and_from_nowhere_else() {
    let value = json!([secret("1234\n"), "port 1234"]);
    assert_eq!(redacted(&value, Way::Replace), json!([secret("redacted0001\n"), "port 1234"]));
}

#[test]
fn a_secret_in_a_file_is_found_and_the_file_keeps_its_form_if_it_can() {
    let file = |value: &str| json!(format!("# a comment\nkind: Secret\nstringData:\n  key: {value}\n"));
    assert_eq!(redacted(&file("hunter2hunter2"), Way::Replace), file("redacted0001"));
    for value in ["1234", ">-\n    first\n    second"] {
        assert_eq!(redacted(&file(value), Way::Replace), "kind: Secret\nstringData:\n  key: redacted0001\n");
    }
}

#[test]
fn json_in_a_secret_keeps_its_shape() {
    let value = secret(r#"{"tls": {"insecure": true}, "token": "abc", "pin": 1234}"#);
    assert_eq!(redacted(&value, Way::Replace), secret(r#"{"pin":0,"tls":{"insecure":true},"token":"redacted0001"}"#));
}

#[test]
fn names_and_the_parents_urls_stay_and_other_urls_go() {
    let mut secrets = Secrets::default();
    secrets.spare("https://git.test/team/shop.git");
    let values = ["postgres", "https://git.test/team", "https://hooks.test/T0123"];
    let mut known = secrets.clone();
    known.learn_within(&json!([values.map(secret), {"metadata": {"name": "postgres-0"}}]));
    let left = known.redactor(Way::Mask).value(&json!(values));
    assert_eq!(left, json!(["postgres", "https://git.test/team", "[secret]"]));
}

#[test]
fn credentials_in_headers_go_though_no_secret_holds_them() {
    let headers = json!(["authorization: Bearer abcdefgh", "set-cookie: id=0123456789", "accept: text/plain"]);
    assert_eq!(
        redacted(&headers, Way::Mask),
        json!(["authorization: Bearer [secret]", "set-cookie: [secret]", "accept: text/plain"])
    );
}

#[test]
fn any_value_at_any_place_in_base64_is_removed_and_can_be_restored() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..200 {
        let mut word = |lengths| -> String { (0..random.usize(lengths)).map(|_| random.char('!'..='~')).collect() };
        let (before, value, after) = (word(0..5), word(6..30), word(0..5));
        let mut known = Secrets::default();
        known.learn_within(&secret(&value));
        let text = encoded(&format!("{before}{value}{after}"));
        let replaced = known.redactor(Way::Replace).text(&text);
        assert_eq!(replaced, encoded(&format!("{before}redacted0001{after}")));
        assert_eq!(known.redactor(Way::Restore).text(&replaced), text);
    }
}

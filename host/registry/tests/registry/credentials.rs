use serde_json::{Value, json};
use wasmop_registry::{Credentials, Error};

pub fn basic(username: &str, password: &str) -> Credentials {
    Credentials::Basic { username: username.into(), password: password.into() }
}

fn login(config: &str, reference: &str) -> Result<Credentials, Error> {
    Credentials::from_docker_config(config.as_bytes(), &reference.parse().unwrap())
}

fn only(entry: Value) -> String {
    json!({ "auths": { "a.io": entry } }).to_string()
}

#[test]
fn every_form_of_entry_is_read() {
    for (entry, expected) in [
        (json!({ "auth": "bWU6YTpiYw==" }), basic("me", "a:bc")),
        (json!({ "auth": "bWU6YTpiYw" }), basic("me", "a:bc")),
        (json!({ "auth": "", "username": "me", "password": "p", "email": "e" }), basic("me", "p")),
        (json!({ "auth": "bWU6", "identitytoken": "t" }), basic("<token>", "t")),
        (json!({ "registrytoken": "t" }), Credentials::Bearer("t".into())),
    ] {
        assert!(login(&only(entry.clone()), "a.io/b").unwrap() == expected, "{entry}");
    }
}

#[test]
fn a_config_saved_on_windows_is_read() {
    let config = "\u{feff}{\r\n\"auths\": {\"a.io\": {\"auth\": \"bWU6cA==\"}}\r\n}\r\n";
    assert_eq!(login(config, "a.io/b").unwrap(), basic("me", "p"));
}

#[test]
fn the_most_specific_key_wins_and_no_login_goes_to_another_registry() {
    let keys = ["https://index.docker.io/v1/", "http://a.io:5000", "a.io", "a.io/team", "*.b.io", "x.b.io"];
    let auths: Value = keys.iter().map(|key| (*key, json!({ "username": key }))).collect();
    let config = json!({ "auths": auths }).to_string();
    for (reference, key) in [
        ("docker.io/me/p", "https://index.docker.io/v1/"),
        ("a.io:5000/p", "http://a.io:5000"),
        ("a.io/teams/p", "a.io"),
        ("a.io/team/p", "a.io/team"),
        ("y.b.io/p", "*.b.io"),
        ("x.b.io/p", "x.b.io"),
    ] {
        assert!(login(&config, reference).unwrap() == basic(key, ""), "{reference}");
    }
    for reference in ["a.io:1/p", "x.a.io/p", "a.io.c.io/p", "b.io/p", "x.y.b.io/p"] {
        let message = login(&config, reference).unwrap_err().to_string();
        assert!(message.contains("no login for"), "{reference}: {message}");
    }
}

#[test]
fn neither_errors_nor_debug_text_show_a_password() {
    for config in [only(json!("hunter2")), only(json!({ "auth": "hunter2" })), "hunter2".into()] {
        let message = login(&config, "a.io/b").unwrap_err().to_string();
        assert!(message.contains("pull Secret") && !message.contains("hunter2"), "{message}");
    }
    let shown = format!("{:?}", [basic("me", "hunter2"), Credentials::Bearer("hunter2".into())]);
    assert!(!shown.contains("hunter2"));
}

use serde_json::{Value, json};

use super::{three_way, two_way};

/// Merges three states of one field of `spec`.
fn merged(api_version: &str, kind: &str, field: &str, states: [Value; 3]) -> Value {
    let [last, manifest, live] =
        states.map(|state| json!({"apiVersion": api_version, "kind": kind, "spec": {field: state}}));
    three_way(&last, &manifest, &live)["spec"][field].take()
}

fn env(states: [Value; 3]) -> Value {
    merged("v1", "Pod", "containers", states.map(|env| json!([{"name": "c", "env": env}])))[0]["env"].take()
}

fn named(names: &str) -> Value {
    names.chars().map(|name| json!({"name": name})).collect()
}

#[test]
fn an_item_goes_only_if_the_last_manifest_had_it_and_the_others_keep_their_places() {
    assert_eq!(env([named("abc"), named("ndb"), named("xabycz")]), named("xyzndb"));
    assert_eq!(env([named("ab"), named("nab"), named("xaybz")]), named("nxaybz"));
}

#[test]
fn a_variable_may_be_listed_twice_and_then_once() {
    assert_eq!(env([named("a"), named("aba"), named("a")]), named("aba"));
    assert_eq!(env([named("aba"), named("ab"), named("aba")]), named("ab"));
}

#[test]
fn the_manifests_member_of_a_union_drives_out_the_others() {
    let from = json!([{"name": "a", "valueFrom": {"fieldRef": {}}}]);
    assert_eq!(env([json!([]), from.clone(), json!([{"name": "a", "value": "1"}])]), from);
    let rolling = json!({"type": "RollingUpdate", "rollingUpdate": {"maxSurge": "25%", "maxUnavailable": "25%"}});
    for (wanted, result) in [("Recreate", json!({"type": "Recreate"})), ("RollingUpdate", rolling.clone())] {
        assert_eq!(
            merged("apps/v1", "Deployment", "strategy", [json!({}), json!({"type": wanted}), rolling.clone()]),
            result
        );
    }
}

#[test]
fn a_port_that_was_renumbered_gives_way_and_one_number_may_have_two_protocols() {
    let ports = |states| merged("v1", "Service", "ports", states);
    let (web, other) = (json!({"name": "web", "port": 80}), json!({"name": "other", "port": 9}));
    assert_eq!(ports([json!([web]), json!([web]), json!([{"name": "web", "port": 81}, other])]), json!([web, other]));
    let (tcp, udp) = (json!({"name": "t", "port": 53}), json!({"name": "u", "port": 53, "protocol": "UDP"}));
    let stored = json!({"name": "t", "port": 53, "protocol": "TCP", "nodePort": 30053});
    assert_eq!(ports([json!([tcp]), json!([udp, tcp]), json!([stored])]), json!([udp, stored]));
}

#[test]
fn a_custom_kinds_lists_are_replaced_whole() {
    assert_eq!(merged("a.test/v1", "A", "containers", [named("a"), named("a"), named("ax")]), named("a"));
}

#[test]
fn a_null_removes_a_field_only_when_it_is_new() {
    let theirs = json!({"a": "1"});
    let standing = || [json!({"x": null}), json!({"x": null}), json!({"x": theirs})];
    assert_eq!(merged("a.test/v1", "A", "f", standing()), json!({"x": theirs}));
    assert_eq!(merged("v1", "Pod", "f", standing()), json!({"x": theirs}));
    assert_eq!(merged("v1", "Pod", "f", [json!({}), json!({"x": null}), json!({"x": theirs})]), json!({}));
}

#[test]
fn dropping_the_last_key_label_or_finalizer_leaves_those_of_others() {
    let secret = |names: &[&str]| {
        let map: Value = names.iter().map(|name| (*name, "")).collect();
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"labels": map, "finalizers": names}, "data": map})
    };
    let bare = json!({"apiVersion": "v1", "kind": "Secret"});
    assert_eq!(three_way(&secret(&["ours"]), &bare, &secret(&["ours", "theirs"])), secret(&["theirs"]));
}

#[test]
fn an_unnamed_port_drives_out_only_a_port_that_took_its_place() {
    let ports = |live: Value| merged("v1", "Service", "ports", [json!([{"port": 80}]), json!([{"port": 80}]), live]);
    let port = |name: &str, port: u16| json!({"name": name, "port": port});
    let both = json!([port("http", 80), port("metrics", 9090)]);
    assert_eq!(ports(both.clone()), both);
    assert_eq!(ports(json!([port("http", 81)])), json!([{"port": 80}]));
    assert_eq!(
        ports(json!([port("http", 81), port("metrics", 9090)])),
        json!([{"port": 80}, port("http", 81), port("metrics", 9090)])
    );
}

#[test]
fn a_two_way_merge_removes_only_what_cannot_stand_beside_the_manifest() {
    let spec = |wanted: &Value, live: &Value| {
        let [wanted, live] =
            [wanted, live].map(|spec| json!({"apiVersion": "apps/v1", "kind": "Deployment", "spec": spec}));
        two_way(&wanted, &live)["spec"].take()
    };
    let careful = json!({"strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": 0}}});
    let recreate = json!({"strategy": {"type": "Recreate"}});
    let untyped = json!({"strategy": {"rollingUpdate": {"maxSurge": 1}}});
    assert_eq!(spec(&json!({"strategy": {"type": "RollingUpdate"}}), &careful), careful);
    assert_eq!(spec(&recreate, &careful), recreate);
    assert_eq!(spec(&untyped, &recreate), untyped);
    let claim = json!({"volumes": [{"name": "a", "persistentVolumeClaim": {"claimName": "data"}}]});
    let empty = json!({"volumes": [{"name": "a", "emptyDir": {}}]});
    assert_eq!(spec(&json!({"volumes": [{"name": "a"}]}), &claim), claim);
    assert_eq!(spec(&empty, &claim), empty);
}

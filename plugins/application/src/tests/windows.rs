//! Sync windows. The world starts on Tuesday 2023-11-14 at 22:13:20 UTC.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use wasmop_sdk::HealthState;

use super::projects::in_project;
use super::world::{NOTHING, World, assert_has, map, object, with};

const START: i64 = 1_700_000_000;
const HELD: &str = "SyncWindowWarning";

fn window(kind: &str, schedule: &str, duration: &str, more: Value) -> Value {
    with(json!({"kind": kind, "schedule": schedule, "duration": duration, "applications": ["*"]}), more)
}

fn deny(more: Value) -> Value {
    window("deny", "0 22 * * *", "1h", more)
}

fn under(windows: &[Value]) -> World {
    in_project(json!({"syncWindows": windows}), &[map("a", "1")])
}

/// What an automated sync is told at that time.
fn verdict(windows: &[Value], time: &str) -> String {
    let mut world = under(windows);
    let synced = world.pass_time((time.parse::<Timestamp>().unwrap().as_second() - START) as u64).settle();
    assert_eq!((world.condition("InvalidSpecError"), synced.is_empty()), ("", !world.condition(HELD).is_empty()));
    let until = world.condition(HELD).trim_start_matches("blocked by sync window ").split(": ").next().unwrap();
    until.trim_start_matches("until ").into()
}

#[test]
fn a_held_application_says_until_when_writes_nothing_and_wakes_at_the_opening() {
    let mut world = under(&[deny(json!({"description": "CHG-7"}))]);
    assert_eq!((world.settle(), world.state()), (vec![], ["OutOfSync", "Missing", ""]));
    assert_has(world.condition(HELD), &["until 2023-11-14T23:00:00Z", "syncWindows[0] of the project team", "CHG-7"]);
    assert_eq!(world.requeue, Some(Duration::from_secs(2800)));
    let writes = world.app_writes;
    assert_eq!((world.pass_time(2799).settle(), world.app_writes), (vec![], writes));
    assert_eq!(world.pass_time(1).settle(), ["apply a"]);
    assert_eq!(world.condition(HELD), "");

    let writes = world.app_writes;
    world.pass_time(23 * 3600).settle();
    assert_eq!((world.app_writes, world.requeue), (writes, None), "with nothing to sync, a window is no news");
}

#[test]
fn deny_comes_before_allow_and_the_opening_is_the_first_time_that_both_permit() {
    let plain = |kind, schedule, duration| window(kind, schedule, duration, json!({}));
    let office = plain("allow", "0 9 * * MON-FRI", "8h");
    for (windows, time, until) in [
        (vec![office.clone()], "2023-11-15T09:00:00Z", ""),
        (vec![office.clone()], "2023-11-17T17:00:00Z", "2023-11-20T09:00:00Z"),
        (vec![office.clone(), plain("allow", "0 12 * * 6", "1h")], "2023-11-17T17:00:00Z", "2023-11-18T12:00:00Z"),
        (vec![office.clone(), plain("deny", "0 8 * * *", "1h30m")], "2023-11-15T07:00:00Z", "2023-11-15T09:30:00Z"),
        (vec![office, plain("deny", "0 16 * * *", "2h")], "2023-11-15T16:30:00Z", "2023-11-16T09:00:00Z"),
        (vec![plain("deny", "* * * * 6,0", "1m")], "2023-11-18T00:00:30Z", "2023-11-20T00:00:00Z"),
        (vec![plain("deny", "* * * * *", "1h")], "2023-11-18T00:00:00Z", "with no end in sight"),
        (vec![plain("deny", "0 0 * * *", "24h")], "2023-11-18T00:00:00Z", "with no end in sight"),
        (vec![plain("deny", "0 0 * * *", "2562047h")], "2023-11-18T00:00:00Z", "with no end in sight"),
        (vec![plain("allow", "0 0 29 2 ?", "1h")], "2023-11-18T00:00:00Z", "2024-02-29T00:00:00Z"),
        (vec![plain("allow", "5/20 * * * *", "1m")], "2023-11-18T00:06:00Z", "2023-11-18T00:25:00Z"),
        (vec![plain("allow", "0 8,20, * * *", "1h")], "2023-11-18T09:00:00Z", "2023-11-18T20:00:00Z"),
        // A day matches either field, unless one is a star.
        (vec![plain("allow", "0 0 1 * 1", "1h")], "2023-11-18T00:00:00Z", "2023-11-20T00:00:00Z"),
        (vec![plain("allow", "0 0 1 * */1", "1h")], "2023-11-18T00:00:00Z", "2023-12-01T00:00:00Z"),
        (vec![plain("allow", "CRON_TZ=Asia/Kolkata 0 9 * * *", "1h")], "2023-11-18T00:00:00Z", "2023-11-18T03:30:00Z"),
    ] {
        assert_eq!(verdict(&windows, time), until, "{windows:?} at {time}");
    }
}

#[test]
fn both_ends_follow_the_wall_clock_when_it_changes() {
    // In 2024 Amsterdam skipped 02:00 to 03:00 on 31 March, and repeated that hour on 27 October.
    for (kind, schedule, duration, time, until) in [
        ("deny", "0 22 * * *", "8h", "2024-03-30T21:00:00Z", "2024-03-31T04:00:00Z"),
        ("deny", "0 22 * * *", "8h", "2024-10-26T20:00:00Z", "2024-10-27T05:00:00Z"),
        ("allow", "0 9 * * *", "1h", "2024-03-30T12:00:00Z", "2024-03-31T07:00:00Z"),
        ("allow", "30 2 * * *", "1h", "2024-03-31T00:00:00Z", "2024-03-31T01:00:00Z"),
        ("allow", "15 2 * * *", "30m", "2024-03-31T00:00:00Z", "2024-04-01T00:15:00Z"),
        ("allow", "15 2 * * *", "30m", "2024-10-27T00:50:00Z", "2024-10-27T01:15:00Z"),
    ] {
        let windows = [window(kind, schedule, duration, json!({"timeZone": "Europe/Amsterdam"}))];
        assert_eq!(verdict(&windows, time), until, "{schedule} at {time}");
    }
}

#[test]
fn any_selector_selects_unless_all_must() {
    for (selectors, is_held) in [
        (json!({"applications": ["other", "sh*"]}), true),
        (json!({"applications": ["other"], "namespaces": ["web"]}), true),
        (json!({"applications": ["other"], "clusters": ["https://*.svc"]}), true),
        (json!({"applications": ["other"], "clusters": ["in-cluster"]}), false),
        (json!({"applications": null}), false),
        (json!({"andOperator": true, "namespaces": ["web"]}), true),
        (json!({"andOperator": true, "namespaces": ["web"], "clusters": ["prod"]}), false),
    ] {
        assert_eq!(under(&[deny(selectors.clone())]).settle().is_empty(), is_held, "{selectors}");
    }
}

#[test]
fn a_manual_sync_needs_every_holding_window_to_allow_it() {
    let manual = json!({"manualSync": true});
    let closed = |more| window("allow", "0 9 * * *", "1h", more);
    for (windows, is_allowed) in [
        (vec![deny(manual.clone())], true),
        (vec![deny(manual.clone()), deny(json!({}))], false),
        (vec![deny(manual.clone()), closed(json!({}))], true),
        (vec![closed(manual.clone())], true),
        (vec![closed(manual.clone()), closed(json!({}))], false),
    ] {
        let mut world = under(&windows);
        assert_eq!(world.settle(), NOTHING);
        assert_eq!(!world.act("sync", json!({})).is_empty(), is_allowed, "{windows:?}");
        assert_eq!(world.refusal.is_some_and(|why| why.contains("manualSync: true")), !is_allowed);
    }
}

#[test]
fn a_written_operation_waits_for_the_opening_and_a_dry_run_does_not() {
    let mut world = under(&[deny(json!({}))]);
    world.patch(json!({"spec": {"syncPolicy": null}}));
    assert_eq!((world.sync(json!({"dryRun": true})), world.state()[2]), (vec![], "Succeeded"));
    assert_eq!((world.sync(json!({})), world.state()[2]), (vec![], "Running"));
    assert_has(world.text("/operationState/message"), &["blocked by sync window until 2023-11-14T23:00:00Z"]);
    assert_eq!(world.pass_time(2800).settle(), ["apply a"]);
}

#[test]
fn a_sync_under_way_pauses_unless_the_window_lets_it_overrun() {
    for (kind, schedule) in [("deny", "0 23 * * *"), ("allow", "0 22 * * *")] {
        for overruns in [false, true] {
            let windows = [window(kind, schedule, "1h", json!({"syncOverrun": overruns}))];
            let waves = [object("Deployment", "db", json!({})), object("Secret", "later", json!({"sync-wave": "1"}))];
            let mut world = in_project(json!({"syncWindows": windows}), &waves);
            assert_eq!(world.settle(), ["apply db"]);
            let mut log = world.pass_time(3000).set_health("db", HealthState::Healthy).settle();
            assert_eq!(log.is_empty(), !overruns);
            log.extend(world.pass_time(23 * 3600).settle());
            assert_eq!((log, world.state()[2]), (vec!["apply later".into()], "Succeeded"));
        }
    }
}

#[test]
fn a_retry_that_a_window_held_gives_way_to_the_newest_commit() {
    let mut world = under(&[window("deny", "0 23 * * *", "1h", json!({}))]);
    world.refused = vec!["a"];
    world.settle();
    world.refused.clear();
    assert_eq!(world.pass_time(3000).settle(), NOTHING);
    assert_eq!(world.commit(&[map("b", "1")]).settle(), NOTHING);
    assert_eq!(world.pass_time(3600).settle(), ["apply b"]);
}

#[test]
fn a_wrong_window_holds_those_that_it_may_be_for_and_is_named() {
    for (mistake, cause) in [
        (json!({"kind": "Deny"}), ".kind: \"Deny\""),
        (json!({"schedule": "@daily"}), ".schedule: \"@daily\" needs the five fields"),
        (json!({"schedule": "0 25 * * *"}), ".schedule: \"0 25 * * *\" is not a cron schedule"),
        (json!({"schedule": "*/0 é * * *"}), ".schedule"),
        (json!({"schedule": "0 0 30 2 *"}), "never comes"),
        (json!({"duration": "1d"}), ".duration: \"1d\""),
        (json!({"duration": "-1h"}), ".duration"),
        (json!({"duration": 60}), ".duration: invalid type"),
        (json!({"timeZone": "Europe/Atlantis"}), ".timeZone: \"Europe/Atlantis\""),
        (json!({"applications": ["{a"]}), ".applications[0]"),
        (json!({"applications": ["other"], "namespace": ["web"]}), ".namespace: unknown field"),
    ] {
        let mut world =
            under(&[window("allow", "* * * * *", "1h", json!({})), window("deny", "0 3 * * *", "1h", mistake)]);
        assert_eq!((world.act("sync", json!({})), world.state()[0]), (vec![], "OutOfSync"), "{cause}");
        assert_has(world.condition("InvalidSpecError"), &["AppProject team: spec.syncWindows[1]", cause]);
        assert_eq!(world.refusal.as_deref(), Some(world.condition("InvalidSpecError")));
        world.strangers[0]["spec"]["syncWindows"][1] = deny(json!({"applications": ["other"], "duration": "1d"}));
        assert_eq!(world.settle(), ["apply a"]);
    }
}

#[test]
fn both_kinds_of_preview_show_what_a_window_holds_back() {
    let mut world = under(&[deny(json!({}))]);
    let names = |manifests: Vec<Value>| json!(manifests.iter().map(|it| &it["metadata"]["name"]).collect::<Vec<_>>());
    let previewed = world.prepare().previewing().reconcile().unwrap().objects;
    assert_eq!(names(previewed.into_iter().map(|it| it.manifest).collect()), json!(["a"]));
    assert_eq!(world.settle(), NOTHING);
    let proposed = world.prepare().reconcile().unwrap().proposal.unwrap().objects;
    assert_eq!(names(proposed.into_iter().map(|it| it.manifest).collect()), json!(["a"]));
}

#[test]
fn a_held_operation_can_be_terminated_and_does_not_run_at_the_opening() {
    let mut world = under(&[deny(json!({}))]);
    world.patch(json!({"spec": {"syncPolicy": null}})).sync(json!({}));
    assert_eq!((world.act("terminate", json!({})), world.state()[2]), (vec![], "Failed"));
    assert_has(world.condition("SyncError"), &["Failed sync attempt: Operation terminated"]);
    assert_eq!((world.pass_time(2800).settle(), world.condition(HELD)), (vec![], ""));
}

#[test]
fn an_approval_that_is_given_in_a_window_deletes_at_the_opening() {
    let guarded = object("Secret", "guarded", json!({"sync-options": "Prune=confirm"}));
    let windows = [window("deny", "0 23 * * *", "1h", json!({}))];
    let mut world = in_project(json!({"syncWindows": windows}), &[map("a", "1"), guarded]);
    world.patch(json!({"spec": {"syncPolicy": {"automated": {"prune": true}}}})).settle();
    assert_eq!(world.commit(&[map("a", "1")]).settle(), NOTHING);
    world.pass_time(3000).settle();
    assert_eq!((world.act("approve", json!({})), &world.refusal), (vec![], &None));
    assert_eq!(world.pass_time(3600).settle(), ["delete guarded"]);
}

#[test]
fn a_rolling_syncs_turn_is_no_manual_sync_and_its_message_says_what_must_end_first() {
    let mut world = under(&[deny(json!({"manualSync": true}))]);
    let turn = json!({"initiatedBy": {"username": "applicationset-controller", "automated": true}, "sync": {}});
    assert_eq!(world.patch(json!({"spec": {"syncPolicy": null}, "operation": turn})).settle(), NOTHING);
    assert_has(world.condition(HELD), &["a manual sync is allowed once this one is terminated"]);
    assert_eq!(world.pass_time(2800).settle(), ["apply a"]);
}

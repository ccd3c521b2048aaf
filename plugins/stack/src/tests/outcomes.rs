use serde_json::{Value, json};

use super::world::{World, reference, secret};
use crate::stack::text;

fn running() -> World {
    let mut world = World::new(json!({}));
    world.settle();
    world
}

#[test]
fn each_failure_has_the_originals_event() {
    for (step, printed, reason) in [
        ("checkout", "fatal: Authentication failed for 'https://git.test'", "StackGitAuthenticationFailure"),
        ("checkout", "fatal: early EOF", "StackInitializationFailure"),
        ("install", "npm error", "StackInitializationFailure"),
        ("select", "error: no stack named 'dev' found", "StackInitializationFailure"),
        ("config", "error: invalid key", "StackConfigInvalid"),
        ("up", "error: [409] Conflict: Another update is currently in progress.", "StackUpdateConflictDetected"),
        ("refresh", "error: no changes were expected", "StackUpdateFailure"),
    ] {
        let mut world = running();
        let event = world.fail(step, printed).events.pop().unwrap();
        assert_eq!((event.reason.as_str(), event.warning), (reason, true));
        assert!(event.message.ends_with(&format!("\n{printed}")), "{}", event.message);
        assert_eq!([text(&world.last_update()["message"]), world.message()], [&event.message; 2]);
    }
}

#[test]
fn a_long_error_is_cut_between_words_and_keeps_its_end() {
    let mut world = running();
    world.fail("up", &format!("progress\nDiagnostics:\n{}the cause", "pässword ".repeat(500)));
    let (_, excerpt) = world.message().split_once("\n… ").unwrap();
    assert!(excerpt.starts_with("pässword ") && excerpt.ends_with("the cause") && excerpt.len() <= 800);
}

#[test]
fn outputs_and_the_permalink_come_from_the_last_marked_lines() {
    let outputs = json!({"big": "x".repeat(200_000), "key": "[secret]", "list": [{"a": 1.5}]});
    let link = "https://app.pulumi.test/a/shop/dev/updates/7";
    let log = format!("[wasmop/1] outputs {{}}\r\n[wasmop/1] outputs {outputs}\r\n\n[wasmop/1] permalink {link}\n");
    let mut world = running();
    world.end("Complete", "", &log).settle();
    assert_eq!(world.stack["status"]["outputs"], outputs);
    assert_eq!(world.last_update()["permalink"], link);
}

#[test]
fn unusable_outputs_leave_the_success_and_the_old_outputs() {
    let deep = (0..40).fold(Value::Null, |inner, _| json!({"a": inner}));
    for (log, cause) in [
        ("error: could not decrypt".to_owned(), "could not decrypt"),
        ("[wasmop/1] outputs {\"a\": ".to_owned(), "not a JSON object"),
        (format!("[wasmop/1] outputs {}", json!({"a": "x".repeat(300_000)})), "over 256 KiB"),
        (format!("[wasmop/1] outputs {deep}"), "nested"),
    ] {
        let mut world = World::deployed(json!({}));
        world.push();
        assert_eq!(world.end("Complete", "", &log).settle().reason(), "ProcessingCompleted");
        assert_eq!(world.reasons().last(), Some(&"StackOutputRetrievalFailure"));
        assert!(text(&world.last_update()["message"]).contains(cause));
        assert_eq!(world.stack["status"]["outputs"], json!({"port": 80}));
    }
}

#[test]
fn a_pod_that_is_not_seen_is_awaited_only_briefly() {
    let mut world = running();
    world.end("Complete", "", "").pods.clear();
    assert_eq!((world.settle().requeue, world.reason()), (Some(3), "StackProcessing"));
    assert_eq!(world.wait(10).last_update()["state"], "succeeded");
}

#[test]
fn what_kubernetes_knows_of_a_run_is_shown() {
    let mut world = running();
    let waiting = json!({"waiting": {"reason": "ImagePullBackOff", "message": "no such image"}});
    world.pods[0]["status"] = json!({"phase": "Pending", "containerStatuses": [{"state": waiting}]});
    assert!(world.settle().message().contains("ImagePullBackOff: no such image"));

    world.pods[0]["status"]["containerStatuses"] = json!([{"state": {"terminated": {"reason": "OOMKilled"}}}]);
    assert!(
        world.end("Failed", "BackoffLimitExceeded", "creating").settle().message().contains("(OOMKilled)\ncreating")
    );

    assert!(world.wait(30).end("Failed", "DeadlineExceeded", "").settle().message().contains("stopped after 3600 s"));
}

#[test]
fn an_output_that_holds_a_secret_is_hidden_as_a_whole() {
    let mut world = running();
    let log = r#"[wasmop/1] outputs {"database": {"host": "a", "users": ["[secret]"]}, "ports": [80]}"#;
    world.end("Complete", "", log).settle();
    assert_eq!(world.stack["status"]["outputs"], json!({"database": "[secret]", "ports": [80]}));
}

#[test]
fn the_log_is_not_quoted_once_a_secret_of_the_run_is_gone() {
    for left in [vec![], vec![secret("cloud", json!({"renamed": ""}))]] {
        let mut world = World::new(json!({"envRefs": {"KEY": reference("cloud", "key")}}));
        world.others = vec![secret("cloud", json!({"key": ""}))];
        world.settle().others = left;
        world.fail("up", "error: [409] Conflict for hunter22");
        let shown = format!("{} {:?}", world.stack, world.events);
        assert!(!shown.contains("hunter22") && shown.contains("the Secret cloud no longer has"), "{shown}");
        assert!(world.reasons().contains(&"StackUpdateConflictDetected"));
    }
}

#[test]
fn an_error_is_shown_without_its_colours() {
    let mut world = running();
    world.fail("up", "\x1b[31mError\x1b[0m: no \x1b[1;4mrandom\x1b[0m");
    assert!(world.message().ends_with("\nError: no random"), "{}", world.message());
}

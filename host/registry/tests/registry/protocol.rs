use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};
use wasmop_registry::{Artifact, Cache, Credentials, Error, MAX_ARTIFACT_BYTES, Reference, Registry, Settings, sha256};

use crate::credentials::basic;
use crate::fake::{Fake, Request, reply};

const WASM: &[u8] = b"\0asm and so on";
const ANONYMOUS: &Credentials = &Credentials::Anonymous;
const ASK_FOR_PASSWORD: &str = "WWW-Authenticate: Basic realm=\"fake\"";

fn client() -> (Registry, TempDir) {
    let dir = tempdir().unwrap();
    (Registry::new(Settings::default(), Cache::open(dir.path(), 1 << 20).unwrap()), dir)
}

async fn pull(reference: &Reference, credentials: &Credentials) -> Result<Artifact, Error> {
    let (registry, _dir) = client();
    registry.pull(reference, credentials, &[], None).await
}

async fn refusal(answer: impl FnMut(&Request) -> Vec<u8> + Send + 'static) -> Error {
    pull(&Fake::start(answer).await.reference("a:1"), ANONYMOUS).await.unwrap_err()
}

fn layer(media_type: &str) -> Value {
    json!({ "mediaType": media_type, "digest": sha256(WASM), "size": WASM.len() })
}

fn manifest(layers: &[Value]) -> String {
    json!({ "schemaVersion": 2, "config": layer("config"), "layers": layers }).to_string()
}

fn honest(request: &Request) -> Vec<u8> {
    match request.path.contains("/blobs/") {
        true => reply(200, &[], WASM),
        false => reply(200, &[], manifest(&[layer("application/wasm")])),
    }
}

fn with_blob(blob: Vec<u8>) -> impl Fn(&Request) -> Vec<u8> {
    move |request| if request.path.contains("/blobs/") { blob.clone() } else { honest(request) }
}

fn with_password(answer: impl Fn(&Request) -> Vec<u8>) -> impl Fn(&Request) -> Vec<u8> {
    move |request| match request.authorization {
        Some(_) => answer(request),
        None => reply(401, &[ASK_FOR_PASSWORD], ""),
    }
}

#[track_caller]
fn assert_says(error: &Error, words: &str) {
    assert!(error.to_string().contains(words), "{error}");
}

#[tokio::test]
async fn content_that_does_not_match_its_digest_is_refused() {
    let pin = sha256(b"another manifest");
    let pinned = Fake::start(honest).await.reference("a:1").with_digest(&pin);
    let promise = format!("Docker-Content-Digest: {pin}");
    for error in [
        pull(&pinned, ANONYMOUS).await.unwrap_err(),
        refusal(move |_| reply(200, &[&promise], manifest(&[]))).await,
        refusal(with_blob(reply(200, &[], b"\0asm"))).await,
    ] {
        assert_says(&error, "does not match its digest");
        assert!(!error.is_outage());
    }
}

#[tokio::test]
async fn sizes_are_limited() {
    assert_says(&refusal(|_| reply(200, &[], vec![b' '; 5 << 20])).await, "limit of 4194304 bytes");
    assert_says(&refusal(with_blob(reply(200, &[], WASM.repeat(2)))).await, "longer than its manifest");
    let mut huge = layer("application/wasm");
    huge["size"] = (MAX_ARTIFACT_BYTES + 1).into();
    let fake = Fake::start(move |_| reply(200, &[], manifest(std::slice::from_ref(&huge)))).await;
    assert_says(&pull(&fake.reference("a:1"), ANONYMOUS).await.unwrap_err(), "limit of 268435456 bytes");
    assert_eq!(fake.count("/blobs/"), 0);
}

#[tokio::test]
async fn what_is_no_wasm_artifact_is_named_for_what_it_is() {
    let mut escaping = layer("application/wasm");
    escaping["digest"] = "../../other/blobs/x".into();
    for (body, cause) in [
        ("<html>".into(), "not an OCI manifest"),
        (json!({ "schemaVersion": 2, "manifests": [] }).to_string(), "is an index"),
        (manifest(&[]), "its layers are: none"),
        (manifest(&[layer("application/vnd.oci.image.layer.v1.tar+gzip")]), "tar+gzip"),
        (manifest(&[layer("application/wasm"), layer("application/wasm")]), "2 Wasm files"),
        (manifest(&[escaping]), "valid size or sha256 digest"),
    ] {
        assert_says(&refusal(move |_| reply(200, &[], &body)).await, cause);
    }
}

#[tokio::test]
async fn a_registry_s_own_words_are_shown_short_and_without_terminal_controls() {
    let message = format!("\u{1b}[2Jgone\n{}", "x".repeat(5000));
    let body = json!({ "errors": [{ "code": "NAME_UNKNOWN", "message": message }] }).to_string();
    let error = refusal(move |_| reply(404, &[], &body)).await;
    let shown = error.to_string();
    assert!(error.is_not_found() && shown.contains("gone"));
    assert!(shown.len() < 400 && !shown.contains(char::is_control), "{shown}");
}

#[tokio::test]
async fn a_download_that_breaks_off_is_tried_again() {
    let mut broken = Some(reply(200, &[&format!("Content-Length: {}", WASM.len())], &WASM[..4]));
    let fake = Fake::start(move |request| {
        broken.take_if(|_| request.path.contains("/blobs/")).unwrap_or_else(|| honest(request))
    })
    .await;
    assert_eq!(pull(&fake.reference("a:1"), ANONYMOUS).await.unwrap().wasm, WASM);
    assert_eq!(fake.count("/blobs/"), 2);
}

#[tokio::test]
async fn a_long_retry_after_is_an_outage_at_once() {
    for wait in ["3600", "Fri, 31 Dec 2100 23:59:59 GMT"] {
        let fake = Fake::start(move |_| reply(429, &[&format!("Retry-After: {wait}")], "")).await;
        let error = pull(&fake.reference("a:1"), ANONYMOUS).await.unwrap_err();
        assert_says(&error, "asks to wait");
        assert!(error.is_outage());
        assert_eq!(fake.requests().len(), 1);
    }
}

#[tokio::test]
async fn a_failing_token_service_is_an_outage_and_a_refusing_one_a_denial() {
    for (status, outage) in [(503, true), (401, false)] {
        let tokens = Fake::start(move |_| reply(status, &[], "")).await;
        let challenge = format!("WWW-Authenticate: Bearer realm=\"http://{}/token\"", tokens.address);
        let error = refusal(move |_| reply(401, &[&challenge], "")).await;
        assert_eq!((error.is_outage(), error.is_denied()), (outage, !outage), "{error}");
    }
}

#[tokio::test]
async fn a_token_that_expires_during_a_pull_is_renewed() {
    let mut issued = 0;
    let tokens = Fake::start(move |_| {
        issued += 1;
        reply(200, &[], json!({ "access_token": format!("t{issued}") }).to_string())
    })
    .await;
    let challenge = format!("WWW-Authenticate: Bearer realm=\"http://{}/token\"", tokens.address);
    let fake = Fake::start(move |request| {
        let current = if request.path.contains("/blobs/") { "Bearer t2" } else { "Bearer t1" };
        match request.authorization.as_deref() == Some(current) {
            true => honest(request),
            false => reply(401, &[&challenge], ""),
        }
    })
    .await;
    assert_eq!(pull(&fake.reference("a:1"), ANONYMOUS).await.unwrap().wasm, WASM);
}

#[tokio::test]
async fn a_token_is_asked_for_the_scopes_that_the_challenge_names() {
    let tokens = Fake::start(|_| reply(200, &[], r#"{"token": "t"}"#)).await;
    let scopes = "repository:a:metadata_read repository:a:pull";
    let challenge = format!("WWW-Authenticate: Bearer realm=\"http://{}/token\",scope=\"{scopes}\"", tokens.address);
    let fake = Fake::start(move |request| match request.authorization {
        Some(_) => reply(200, &[], r#"{"tags": ["1"]}"#),
        None => reply(401, &[&challenge], ""),
    })
    .await;
    let (registry, _dir) = client();
    assert_eq!(registry.tags(&fake.reference("a"), ANONYMOUS).await.unwrap(), ["1"]);
    let asked = tokens.requests()[0].path.replace("%3A", ":");
    assert_eq!(asked, "/token?scope=repository:a:pull&scope=repository:a:metadata_read");
}

#[tokio::test]
async fn a_refusal_shows_each_error_with_its_detail() {
    let errors = json!({ "errors": [
        { "code": "MANIFEST_INVALID", "message": "manifest invalid", "detail": { "message": "unknown config type" } },
        { "code": "DENIED", "detail": "the quota is used up" },
    ] });
    let error = refusal(move |_| reply(400, &[], errors.to_string())).await;
    assert_says(&error, r#"manifest invalid: {"message":"unknown config type"}; the quota is used up"#);

    let tokens = Fake::start(|_| reply(401, &[], r#"{"errors": [{"code": "DENIED", "message": "locked"}]}"#)).await;
    let challenge = format!("WWW-Authenticate: Bearer realm=\"http://{}/token\"", tokens.address);
    assert_says(&refusal(move |_| reply(401, &[&challenge], "")).await, "401 Unauthorized: locked");
}

#[tokio::test]
async fn credentials_do_not_follow_a_redirect_even_when_asked_for() {
    for (status, succeeds) in [(200, true), (401, false)] {
        let storage = Fake::start(move |_| reply(status, &[ASK_FOR_PASSWORD], WASM)).await;
        let location = format!("Location: http://{}/blob?signature=hunter2", storage.address);
        let fake = Fake::start(with_password(with_blob(reply(307, &[&location], "")))).await;
        let pulled = pull(&fake.reference("a:1"), &basic("me", "p")).await;
        assert_eq!(pulled.is_ok(), succeeds);
        assert!(!format!("{pulled:?}").contains("hunter2"));
        assert!(matches!(&storage.requests()[..], [Request { authorization: None, .. }]));
    }
}

#[tokio::test]
async fn credentials_do_not_follow_an_upload_to_another_host() {
    let storage = Fake::start(|_| reply(201, &[], "")).await;
    let location = format!("Location: http://{}/upload?state=1", storage.address);
    let fake = Fake::start(with_password(move |request| match request.method.as_str() {
        "HEAD" => reply(404, &[], ""),
        "POST" => reply(202, &[&location], ""),
        _ => reply(201, &[], ""),
    }))
    .await;
    let (registry, _dir) = client();
    registry.push(&fake.reference("a:1"), &basic("me", "p"), WASM.into(), vec![], vec![], None).await.unwrap();
    assert_eq!(storage.count("/upload?state=1&digest=sha256"), 2);
    assert!(storage.requests().iter().all(|request| request.authorization.is_none()));
}

#[tokio::test]
async fn a_cached_blob_serves_only_its_own_repository_and_only_callers_that_it_accepts() {
    let fake = Fake::start(with_password(honest)).await;
    let ((registry, _dir), me) = (client(), basic("me", "p"));
    for (name, downloads) in [("a:1", 1), ("a:2", 1), ("b:1", 2)] {
        registry.pull(&fake.reference(name), &me, &[], None).await.unwrap();
        assert_eq!(fake.count("/blobs/"), downloads);
    }
    assert!(registry.pull(&fake.reference("a:1"), ANONYMOUS, &[], None).await.unwrap_err().is_denied());
}

#[tokio::test]
async fn the_last_pull_is_remembered_for_its_reference_and_user() {
    let fake = Fake::start(honest).await;
    let ((registry, _dir), reference) = (client(), fake.reference("a:1"));
    let pulled = registry.pull(&reference, &basic("me", "old"), &[], None).await.unwrap();
    let requests = fake.requests().len();
    assert_eq!(registry.pull_cached(&reference, &basic("me", "new"), &[]).await, Some(pulled));
    assert_eq!(registry.pull_cached(&reference, &basic("you", "old"), &[]).await, None);
    assert_eq!(registry.pull_cached(&reference, ANONYMOUS, &[]).await, None);
    assert_eq!(registry.pull_cached(&fake.reference("a:2"), &basic("me", "old"), &[]).await, None);
    assert_eq!(fake.requests().len(), requests);
}

#[tokio::test]
async fn a_tag_is_resolved_with_head_or_else_by_hashing_its_manifest() {
    let (registry, _dir) = client();
    let digest = sha256(manifest(&[layer("application/wasm")]).as_bytes());
    let header = format!("Docker-Content-Digest: {digest}");
    for (fake, requests) in
        [(Fake::start(move |_| reply(200, &[&header], "")).await, 1), (Fake::start(honest).await, 2)]
    {
        assert_eq!(registry.resolve(&fake.reference("a:1"), ANONYMOUS).await.unwrap(), digest);
        assert_eq!((fake.requests()[0].method.as_str(), fake.requests().len()), ("HEAD", requests));
    }
}

#[tokio::test]
async fn tags_are_read_page_by_page_but_not_without_end() {
    const NEXT: &str = "Link: </v2/a/tags/list?last=2>; rel=\"next\"";
    let (registry, _dir) = client();
    let paged = Fake::start(|request| match request.path.ends_with("last=2") {
        false => reply(200, &[NEXT], r#"{"tags": ["1", "2"]}"#),
        true => reply(200, &[], r#"{"tags": ["3"]}"#),
    })
    .await;
    assert_eq!(registry.tags(&paged.reference("a"), ANONYMOUS).await.unwrap(), ["1", "2", "3"]);
    let endless = Fake::start(|_| reply(200, &[NEXT], r#"{"tags": null}"#)).await;
    assert_says(&registry.tags(&endless.reference("a"), ANONYMOUS).await.unwrap_err(), "1000 pages");
}

#[tokio::test]
async fn a_layer_is_chosen_by_type_within_the_caller_s_limit() {
    let ((registry, _dir), reference) = (client(), Fake::start(honest).await.reference("a:1"));
    let pull = |types, limit| registry.pull_layer(&reference, ANONYMOUS, types, limit);
    assert_eq!(pull(&["chart", "application/wasm"], 100).await.unwrap().1, WASM);
    assert_says(&pull(&["application/wasm"], 3).await.unwrap_err(), "limit of 3 bytes");
    assert_says(&pull(&["chart"], 100).await.unwrap_err(), "only: application/wasm");
}

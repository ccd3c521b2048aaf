//! Checking and reading what GitHub or GitLab sends. Of the payload, only the repository's web address is used.

use std::fmt;

use axum::body::HttpBody;
use axum::extract::Request;
use futures::StreamExt;
use http::{HeaderMap, StatusCode};
use ring::hmac::{self, HMAC_SHA256, Key};
use serde::de::{Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::Value;
use url::Url;

pub const GITHUB_EVENT: &str = "x-github-event";
pub const GITHUB_SIGNATURE: &str = "x-hub-signature-256";
const GITLAB_EVENT: &str = "x-gitlab-event";
const GITLAB_TOKEN: &str = "x-gitlab-token";
/// What a peer sends for [`Event::PushToAny`].
pub const ANY_REPOSITORY: &str = "*";
/// GitHub and GitLab send no more.
const MAX_BODY_BYTES: usize = 25 << 20;
/// A signature is known to be good only at the body's end, so this is what a stranger can make us hold.
const KEPT_BYTES: usize = 256 << 10;
const MAX_URL_BYTES: usize = 2048;

const UNAUTHORIZED: Refusal =
    (StatusCode::UNAUTHORIZED, "the signature or token is missing or wrong; check the webhook's secret\n");
const TOO_LARGE: Refusal = (StatusCode::PAYLOAD_TOO_LARGE, "the payload is over the limit of 25 MiB\n");
const MALFORMED: Refusal =
    (StatusCode::BAD_REQUEST, "the payload is not the JSON of a push, with its repository's address\n");

pub type Refusal = (StatusCode, &'static str);

#[derive(Debug, PartialEq)]
pub enum Event {
    Push(Url),
    /// Its payload was long, and the part that was kept names no repository.
    PushToAny,
    Other,
}

/// Gives the secret that the sender has proved, too.
pub async fn read(request: Request, secrets: &[Key]) -> Result<(Key, Event), Refusal> {
    let (head, body) = request.into_parts();
    let signature = text(&head.headers, GITHUB_SIGNATURE).strip_prefix("sha256=").and_then(|hex| hex::decode(hex).ok());
    let by_token = head.headers.get(GITLAB_TOKEN).and_then(|token| {
        let token = Key::new(HMAC_SHA256, token.as_bytes());
        secrets.iter().find(|secret| is_same(hmac::sign(secret, b"").as_ref(), hmac::sign(&token, b"").as_ref()))
    });
    if signature.is_none() && by_token.is_none() {
        return Err(UNAUTHORIZED);
    }
    if body.size_hint().lower() > MAX_BODY_BYTES as u64 {
        return Err(TOO_LARGE);
    }
    let mut signers: Vec<_> = secrets.iter().map(hmac::Context::with_key).collect();
    let (mut chunks, mut kept, mut length) = (body.into_data_stream(), Vec::new(), 0);
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk.map_err(|_| MALFORMED)?;
        length += chunk.len();
        if length > MAX_BODY_BYTES {
            return Err(TOO_LARGE);
        }
        for signer in &mut signers {
            signer.update(&chunk);
        }
        kept.extend_from_slice(&chunk[..chunk.len().min(KEPT_BYTES - kept.len())]);
    }
    let signed = |signer: hmac::Context| signature.as_ref().is_some_and(|given| is_same(signer.sign().as_ref(), given));
    let secret = by_token.or(signers.into_iter().position(signed).map(|index| &secrets[index])).ok_or(UNAUTHORIZED)?;
    Ok((secret.clone(), event(&head.headers, &kept, length > KEPT_BYTES)?))
}

/// In constant time, which ring offers only as the check of a signature.
fn is_same(one: &[u8], other: &[u8]) -> bool {
    let key = Key::new(HMAC_SHA256, b"");
    hmac::verify(&key, one, hmac::sign(&key, other).as_ref()).is_ok()
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

fn event(headers: &HeaderMap, body: &[u8], is_cut: bool) -> Result<Event, Refusal> {
    let (object, key, is_push) = match (text(headers, GITHUB_EVENT), text(headers, GITLAB_EVENT)) {
        ("push", _) => ("repository", "html_url", true),
        (_, "Push Hook" | "Tag Push Hook") => ("project", "web_url", true),
        // It tells of users and groups too.
        (_, "System Hook") => ("project", "web_url", false),
        _ => return Ok(Event::Other),
    };
    // GitHub's default content type is a form, with the JSON as one field.
    let in_form = url::form_urlencoded::parse(body).next().filter(|(name, _)| name == "payload");
    let json = in_form.as_ref().map_or(body, |(_, json)| json.as_bytes());
    let mut found = Value::Null;
    let parsed = serde_json::Deserializer::from_slice(json).deserialize_map(Member { name: object, found: &mut found });
    match found[key].as_str() {
        _ if parsed.is_err() && !is_cut => Err(MALFORMED),
        Some(ANY_REPOSITORY) => Ok(Event::PushToAny),
        Some(url) if url.len() <= MAX_URL_BYTES => Url::parse(url).map(Event::Push).map_err(|_| MALFORMED),
        None if is_cut => Ok(Event::PushToAny),
        None if !is_push => Ok(Event::Other),
        _ => Err(MALFORMED),
    }
}

/// Keeps one member of an object even if the text breaks off later, as in a long list of commits.
struct Member<'a> {
    name: &'a str,
    found: &'a mut Value,
}

impl<'de> Visitor<'de> for Member<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        while let Some(name) = members.next_key::<String>()? {
            if name == self.name {
                *self.found = members.next_value()?;
            } else {
                members.next_value::<IgnoredAny>()?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PUSH: &str =
        r#"{"repository": {"html_url": "https://git.test/a"}, "project": {"web_url": "https://git.test/b"}}"#;

    async fn deliver(headers: &[(&str, &str)], body: &str) -> Result<Event, u16> {
        let head = headers.iter().fold(Request::builder(), |head, (name, value)| head.header(*name, *value));
        let secrets = ["older", "It's a Secret to Everybody"].map(|secret| Key::new(HMAC_SHA256, secret.as_bytes()));
        let read = read(head.body(body.to_owned().into()).unwrap(), &secrets).await;
        read.map(|(_, event)| event).map_err(|(status, _)| status.as_u16())
    }

    async fn from_github(secret: &str, body: &str) -> Result<Event, u16> {
        let signature = hex::encode(hmac::sign(&Key::new(HMAC_SHA256, secret.as_bytes()), body.as_bytes()));
        deliver(&[(GITHUB_EVENT, "push"), (GITHUB_SIGNATURE, &format!("sha256={signature}"))], body).await
    }

    fn push(url: &str) -> Result<Event, u16> {
        Ok(Event::Push(url.parse().unwrap()))
    }

    #[tokio::test]
    async fn the_example_in_githubs_documentation_is_accepted() {
        let signature = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17";
        let headers = [(GITHUB_EVENT, "ping"), (GITHUB_SIGNATURE, signature)];
        assert_eq!(deliver(&headers, "Hello, World!").await, Ok(Event::Other));
        assert_eq!(deliver(&headers, "Hello, World?").await, Err(401));
    }

    #[tokio::test]
    async fn github_may_send_json_or_a_form_of_any_size_up_to_the_limit() {
        let form = url::form_urlencoded::Serializer::new(String::new()).append_pair("payload", PUSH).finish();
        assert_eq!(from_github("older", PUSH).await, push("https://git.test/a"));
        assert_eq!(from_github("older", &form).await, push("https://git.test/a"));
        assert_eq!(from_github("older", &" ".repeat(KEPT_BYTES + 1)).await, Ok(Event::PushToAny));
        assert_eq!(from_github("wrong", &" ".repeat(KEPT_BYTES + 1)).await, Err(401));
        assert_eq!(from_github("older", &" ".repeat(MAX_BODY_BYTES + 1)).await, Err(413));
        for body in ["", "{}", r#"{"repository": {"html_url": "a"}}"#, &"[".repeat(10_000)] {
            assert_eq!(from_github("older", body).await, Err(400));
        }
    }

    #[tokio::test]
    async fn a_push_of_many_files_concerns_only_its_own_repository() {
        let json =
            format!(r#"{}, "commits": [{}{{}}]}}"#, &PUSH[..PUSH.len() - 1], r#"{"added": ["é"]},"#.repeat(50_000));
        let form = url::form_urlencoded::Serializer::new(String::new()).append_pair("payload", &json).finish();
        assert_eq!(from_github("older", &json).await, push("https://git.test/a"));
        assert_eq!(from_github("older", &form).await, push("https://git.test/a"));
        let from_gitlab = [(GITLAB_EVENT, "Push Hook"), (GITLAB_TOKEN, "older")];
        assert_eq!(deliver(&from_gitlab, &json).await, push("https://git.test/b"));
    }

    #[tokio::test]
    async fn gitlab_sends_the_secret_itself() {
        for (event, token, expected) in [
            ("Push Hook", "older", push("https://git.test/b")),
            ("Tag Push Hook", "older", push("https://git.test/b")),
            ("Issue Hook", "older", Ok(Event::Other)),
            ("Push Hook", "olde", Err(401)),
            ("Push Hook", "", Err(401)),
        ] {
            assert_eq!(deliver(&[(GITLAB_EVENT, event), (GITLAB_TOKEN, token)], PUSH).await, expected);
        }
        assert_eq!(deliver(&[(GITLAB_EVENT, "Push Hook")], PUSH).await, Err(401));
    }
}

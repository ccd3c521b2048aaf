//! Asking an API server whether its answers can be believed, and what time it has.

use std::time::Duration;

use http_body_util::BodyExt;
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use kube::client::Body;
use tokio::time::timeout;

use super::client::{Client, login_failure, root_cause};
use super::resending::Probe;
use crate::error::ApiError;

const TIMEOUT: Duration = Duration::from_secs(5);
/// A request that is late runs on for this long. It may be waiting for a person to log in, and the next would ask again.
const LOGIN_TIMEOUT: Duration = Duration::from_mins(2);
/// While one of these fails, watches are silent, or the server denies rights and kinds that it has yet to load.
const VITAL_CHECKS: [&str; 3] = ["[-]etcd", "[-]informer-sync", "[-]poststarthook/"];

/// Anybody may read `/readyz`. Where a proxy refuses it, the refusal is a sign of life too.
pub async fn ping(client: &Client) -> Result<Timestamp, ApiError> {
    let mut request = http::Request::new(Body::empty());
    *request.uri_mut() = http::Uri::from_static("/readyz");
    request.extensions_mut().insert(Probe);
    let kube = client.kube.clone();
    let asking = async move {
        let (head, body) = kube.send(request).await?.into_parts();
        Ok::<_, kube::Error>((head, body.collect().await?.to_bytes()))
    };
    let Ok(Ok(Ok(answer))) = timeout(TIMEOUT, tokio::spawn(timeout(LOGIN_TIMEOUT, asking))).await else {
        return Err(client.unavailable(format!("no answer in {TIMEOUT:?}")));
    };
    let (head, body) = match answer {
        Ok(answer) => answer,
        Err(error) if login_failure(&error).is_some() => return Err(ApiError::answered(401, root_cause(&error))),
        Err(error) => return Err(client.explain(error)),
    };
    match (head.status.as_u16(), failed_check(&String::from_utf8_lossy(&body))) {
        (401, _) => Err(client.rejection()),
        (502..=504, _) => Err(client.unavailable(format!("its proxy answers {}", head.status))),
        (500, Some(check)) => Err(client.unavailable(format!("it is not ready, as its check {check} fails"))),
        _ => {
            let date = head.headers.get(http::header::DATE);
            let time = date.and_then(|date| DateTimeParser::new().parse_timestamp(date.as_bytes()).ok());
            Ok(time.unwrap_or_else(Timestamp::now))
        }
    }
}

fn failed_check(report: &str) -> Option<&str> {
    let line = report.lines().find(|line| VITAL_CHECKS.iter().any(|check| line.starts_with(check)))?;
    line.strip_prefix("[-]")?.split(' ').next()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_check_that_makes_answers_wrong_is_an_outage() {
        assert_eq!(failed_check("[+]ping ok\n[-]etcd failed: reason withheld\nreadyz check failed"), Some("etcd"));
        assert_eq!(failed_check("[+]etcd ok\n[-]kms-providers failed: reason withheld\n[-]shutdown failed"), None);
    }
}

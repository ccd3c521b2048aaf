//! Asking an API server whether its answers can be believed, and what time it has.

use std::time::Duration;

use http_body_util::BodyExt;
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use kube::client::Body;

use super::client::Client;
use crate::error::ApiError;

const TIMEOUT: Duration = Duration::from_secs(5);
/// While one of these fails, watches are silent, or the server denies rights and kinds that it has yet to load.
const VITAL_CHECKS: [&str; 3] = ["[-]etcd", "[-]informer-sync", "[-]poststarthook/"];

/// Anybody may read `/readyz`. Where a proxy refuses it, the refusal is a sign of life too.
pub async fn ping(client: &Client) -> Result<Timestamp, ApiError> {
    let mut request = http::Request::new(Body::empty());
    *request.uri_mut() = http::Uri::from_static("/readyz");
    let asking = async {
        let (head, body) = client.kube.send(request).await?.into_parts();
        Ok::<_, kube::Error>((head, body.collect().await?.to_bytes()))
    };
    let (head, body) = match tokio::time::timeout(TIMEOUT, asking).await {
        Ok(Ok(answer)) => answer,
        Ok(Err(error @ kube::Error::Auth(_))) => return Err(ApiError::answered(401, client.explain(error))),
        Ok(Err(error)) => return Err(client.explain(error)),
        Err(_) => return Err(client.unavailable(format!("no answer in {TIMEOUT:?}"))),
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

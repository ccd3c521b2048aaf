//! Logging in as a GitHub App: its key signs a JWT, which buys a token of one installation for an hour.

mod jwt;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use jiff::Timestamp;
use reqwest::header::{ACCEPT, CONTENT_LENGTH, LINK, USER_AGENT};
use reqwest::{Client, Method};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;
use url::Url;
use wasmop_model::interface::options;

use crate::error::{Error, excerpt, root_cause};
use crate::limits;

const GITHUB_API: &str = "https://api.github.com";
const AGENT: &str = concat!("wasmop/", env!("CARGO_PKG_VERSION"));
const LIFETIME: Duration = Duration::from_hours(1);
/// A fetch that begins with a token must be able to end with it.
const RENEW_BEFORE: Duration = limits::FETCH_TIME;
const ANSWER_BYTES: usize = 4 << 20;
const INSTALLATION_PAGES: usize = 100;

/// An app and the installation to act for. It has no `Debug`, so that its key cannot reach a message.
#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
pub struct GitHubApp {
    id: String,
    private_key: String,
    installation: Option<u64>,
    /// In lower case, and only without an installation.
    owner: Option<String>,
    /// It has no login or query.
    #[serde(serialize_with = "as_text")]
    pub api_url: Url,
}

/// The tokens of one host. Callers share one only if they hold the same key.
#[derive(Default)]
pub struct Tokens(Mutex<HashMap<GitHubApp, Arc<Login>>>);

/// Must succeed for each URL that a token comes from, also when it is cached.
type Visit<'a> = &'a (dyn Fn(&Url) -> Result<(), Error> + Sync);

#[derive(Default)]
struct Login {
    token: Mutex<Option<Token>>,
    /// Held during an exchange, so that there is one at a time. It keeps a failure, and until when that stands.
    exchange: tokio::sync::Mutex<Option<(Error, Instant)>>,
}

#[derive(Clone)]
struct Token {
    text: String,
    installation: u64,
    renew_at: Instant,
    expires_at: Instant,
}

struct Api<'a> {
    app: &'a GitHubApp,
    client: &'a Client,
    jwt: String,
}

#[derive(Deserialize)]
struct Issued {
    token: String,
    expires_at: Option<Timestamp>,
}

fn as_text<S: serde::Serializer>(url: &Url, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(url.as_str())
}

impl GitHubApp {
    /// The error quotes nothing.
    pub fn new(given: &options::GitHubApp, private_key: String) -> Result<Self, &'static str> {
        let text = |text: &Option<String>| Some(text.as_deref()?.trim().to_owned()).filter(|text| !text.is_empty());
        let id = given.id.trim();
        if !(1..=64).contains(&id.len()) || !id.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '.') {
            return Err("the GitHub App's ID is not valid; give the app ID or client ID from its settings");
        }
        let installation = text(&given.installation_id).map(|id| id.parse()).transpose();
        let installation = installation.map_err(|_| "the GitHub App's installation ID is not a number; correct it")?;
        let is_plain = |url: &Url| {
            let has_login = !url.username().is_empty() || url.password().is_some();
            matches!(url.scheme(), "http" | "https") && !has_login && url.query().is_none() && url.fragment().is_none()
        };
        let api_url = Url::parse(text(&given.api_url).as_deref().unwrap_or(GITHUB_API).trim_end_matches('/'));
        let api_url = api_url.ok().filter(is_plain);
        let api_url = api_url.ok_or("the GitHub App's API URL is not valid; write it as https://HOST/api/v3")?;
        let owner = text(&given.owner).filter(|_| installation.is_none()).map(|owner| owner.to_lowercase());
        Ok(Self { id: id.into(), private_key, installation, owner, api_url })
    }

    /// What a message may say of it.
    pub fn describe(&self) -> String {
        format!("{} {}", self.id, self.token_url(self.installation.unwrap_or_default()))
    }

    pub(crate) fn default_owner(&mut self, owner: &str) {
        if self.installation.is_none() && self.owner.is_none() {
            self.owner = Some(owner.to_lowercase());
        }
    }

    fn url(&self, path: &str) -> Url {
        let mut url = self.api_url.clone();
        url.set_path(&format!("{}/app/{path}", self.api_url.path().trim_end_matches('/')));
        url
    }

    fn token_url(&self, installation: u64) -> Url {
        self.url(&format!("installations/{installation}/access_tokens"))
    }
}

impl Tokens {
    /// A token with time left, which is not the one that a server has just `refused`. `client` must follow no redirect.
    pub async fn get(
        &self,
        app: &GitHubApp,
        client: &Client,
        visit: Visit<'_>,
        refused: Option<&str>,
    ) -> Result<String, Error> {
        visit(&app.installation.map_or_else(|| app.url("installations"), |id| app.token_url(id)))?;
        let login = self.login(app);
        let mut failure = login.exchange.lock().await;
        let started = Instant::now();
        let usable = login.token().filter(|token| started < token.expires_at && Some(&*token.text) != refused);
        if let Some(token) = &usable
            && app.installation.is_none()
        {
            visit(&app.token_url(token.installation))?;
        }
        if let Some(token) = usable.as_ref().filter(|token| started < token.renew_at) {
            return Ok(token.text.clone());
        }
        let error = match failure.as_ref().filter(|(_, until)| started < *until) {
            Some((error, _)) => error.clone(),
            None => match exchange(app, client, visit).await {
                Ok(token) => {
                    *login.token.lock().unwrap_or_else(PoisonError::into_inner) = Some(token.clone());
                    return Ok(token.text);
                }
                Err(error @ Error::Throttled { wait, .. }) => failure.insert((error, Instant::now() + wait)).0.clone(),
                // Any other is about this caller's grant, or takes no request to find.
                Err(error @ Error::GitHubApp { is_outage: true, .. }) => {
                    failure.insert((error, Instant::now() + limits::failure_reuse(started.elapsed()))).0.clone()
                }
                Err(error) => return Err(error),
            },
        };
        // An outage of the API stops nothing while the last token lasts.
        usable.map(|token| token.text).ok_or(error)
    }

    pub(crate) fn last(&self, app: &GitHubApp) -> Option<String> {
        Some(self.0.lock().unwrap_or_else(PoisonError::into_inner).get(app)?.token()?.text)
    }

    fn login(&self, app: &GitHubApp) -> Arc<Login> {
        let mut logins = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if !logins.contains_key(app) {
            let is_live = |login: &Login| login.token().is_some_and(|token| Instant::now() < token.expires_at);
            logins.retain(|_, login| Arc::strong_count(login) > 1 || is_live(login));
        }
        logins.entry(app.clone()).or_default().clone()
    }
}

impl Login {
    fn token(&self) -> Option<Token> {
        self.token.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

async fn exchange(app: &GitHubApp, client: &Client, visit: Visit<'_>) -> Result<Token, Error> {
    let jwt = jwt::sign(&app.id, &app.private_key, Timestamp::now());
    let api =
        Api { app, client, jwt: jwt.map_err(|cause| Error::GitHubApp { cause: cause.into(), is_outage: false })? };
    let installation = match app.installation {
        Some(installation) => installation,
        None => {
            let installation = api.find_installation().await?;
            visit(&app.token_url(installation))?;
            installation
        }
    };
    let (issued, _) = api.ask::<Issued>(Method::POST, app.token_url(installation)).await?;
    let left = |end| Duration::try_from(Timestamp::now().duration_until(end)).unwrap_or_default();
    let lifetime = issued.expires_at.map_or(LIFETIME, left).min(LIFETIME);
    let expires_at = Instant::now() + lifetime;
    Ok(Token { text: issued.token, installation, renew_at: expires_at - RENEW_BEFORE.min(lifetime / 2), expires_at })
}

impl Api<'_> {
    async fn find_installation(&self) -> Result<u64, Error> {
        let Some(owner) = &self.app.owner else {
            return Err(Error::GitHubApp { cause: "give it an installation ID or an owner".into(), is_outage: false });
        };
        for page in 1..=INSTALLATION_PAGES {
            let mut url = self.app.url("installations");
            url.set_query(Some(&format!("per_page=100&page={page}")));
            let (listed, has_more) = self.ask::<Vec<serde_json::Value>>(Method::GET, url).await?;
            let is_theirs = |login: &str| login.eq_ignore_ascii_case(owner);
            let found = listed.iter().find(|one| one["account"]["login"].as_str().is_some_and(is_theirs));
            if let Some(id) = found.and_then(|one| one["id"].as_u64()) {
                return Ok(id);
            }
            if !has_more {
                break;
            }
        }
        let cause =
            format!("it is not installed for {:?}; install it there, or give its installation ID", excerpt(owner));
        Err(Error::GitHubApp { cause, is_outage: true })
    }

    /// The answer, and whether it has a further page.
    async fn ask<T: DeserializeOwned>(&self, method: Method, url: Url) -> Result<(T, bool), Error> {
        let shown = &url[..url::Position::AfterPath];
        let failed = |problem: String| Error::GitHubApp { cause: format!("{shown} {problem}"), is_outage: true };
        let broken = |error: reqwest::Error| failed(format!("gave no answer ({})", root_cause(&error.without_url())));
        let request = self.client.request(method, url.clone()).bearer_auth(&self.jwt).timeout(limits::SILENCE_TIME);
        let request = request.header(ACCEPT, "application/vnd.github+json").header(USER_AGENT, AGENT);
        // Some proxies refuse a POST that does not state its length.
        let mut response = request.header(CONTENT_LENGTH, 0).send().await.map_err(broken)?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(broken)? {
            body.extend_from_slice(&chunk);
            if body.len() > ANSWER_BYTES {
                return Err(failed(format!("sent more than {} MiB; check the API URL", ANSWER_BYTES >> 20)));
            }
        }
        let status = response.status();
        if !status.is_success() {
            let wait = wasmop_registry::retry_after(response.headers());
            if !wait.is_zero() {
                return Err(Error::throttled(shown, status, wait));
            }
            let said: serde_json::Value = serde_json::from_slice(&body).unwrap_or_default();
            let said = excerpt(&said["message"].as_str().unwrap_or_default().replace(&self.jwt, "[secret]"));
            let remedy = match status.as_u16() {
                401 => "check the app's ID, its key and this host's clock",
                404 => "check the installation ID and the API URL",
                _ => "check the API URL, and that the app is not suspended",
            };
            return Err(failed(format!("answered {status} {said:?}; {remedy}")));
        }
        let links = response.headers().get_all(LINK);
        let has_more = links.iter().any(|link| link.to_str().is_ok_and(|link| link.contains("rel=\"next\"")));
        // The parser's own message could quote a token.
        let answer = serde_json::from_slice(&body);
        Ok((answer.map_err(|_| failed("did not answer as GitHub does; check the API URL".into()))?, has_more))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn app(mut given: Value) -> Result<GitHubApp, &'static str> {
        given["privateKey"] = json!({"key": "key"});
        GitHubApp::new(&serde_json::from_value(given).unwrap(), String::new())
    }

    #[test]
    fn tokens_come_from_github_unless_another_api_is_named() {
        let url = |api: Value| app(json!({"id": "7", "apiUrl": api})).unwrap().token_url(9).to_string();
        assert_eq!(url(Value::Null), "https://api.github.com/app/installations/9/access_tokens");
        assert_eq!(
            url(json!("https://git.test/api/v3/\n")),
            "https://git.test/api/v3/app/installations/9/access_tokens"
        );
    }

    #[test]
    fn what_is_malformed_is_named() {
        for (given, named) in [
            (json!({"id": ""}), "App's ID"),
            (json!({"id": "7", "installationId": "../9"}), "installation ID"),
            (json!({"id": "7", "apiUrl": "git.test"}), "API URL"),
            (json!({"id": "7", "apiUrl": "https://me:hush@git.test"}), "API URL"),
        ] {
            assert!(app(given).is_err_and(|cause| cause.contains(named)), "{named}");
        }
    }
}

//! Authenticated requests to one repository.
//!
//! These do not go through `oci_client::Client`, which cannot cap a manifest's size, hides
//! `Retry-After`, and reports a failing token service as a refused login.

use reqwest::header::{CONTENT_TYPE, WWW_AUTHENTICATE};
use reqwest::{Method, RequestBuilder, StatusCode};
use serde::Deserialize;
use url::Url;

use crate::credentials::IDENTITY_TOKEN_USER;
use crate::transfer::{Answer, Transfer};
use crate::{Credentials, Error, Reference, Settings, blocking};

/// What a token is asked for.
#[derive(Clone, Copy)]
pub(crate) enum Access {
    Pull,
    Push,
}

pub(crate) struct Session {
    client: reqwest::Client,
    settings: Settings,
    /// `ORIGIN/v2/REPOSITORY/`
    base: Url,
    registry: String,
    scope: String,
    credentials: Credentials,
    /// What the registry's last challenge was answered with.
    authorization: Credentials,
}

enum Challenge {
    Basic,
    Bearer(TokenService),
}

struct TokenService {
    realm: String,
    service: Option<String>,
    /// What this request needs, separated by spaces. Azure wants more than `pull` for a tag list.
    scopes: String,
}

#[derive(Deserialize)]
struct Token {
    token: Option<String>,
    access_token: Option<String>,
}

impl Session {
    pub async fn open(
        settings: &Settings,
        reference: &Reference,
        credentials: &Credentials,
        access: Access,
    ) -> Result<Self, Error> {
        let base = format!("{}/v2/{}/", settings.origin(reference), reference.repository());
        let actions = match access {
            Access::Pull => "pull",
            Access::Push => "pull,push",
        };
        let (settings, target) = (settings.clone(), reference.clone());
        Ok(Self {
            settings: settings.clone(),
            client: blocking(move || settings.client(&target)).await?,
            base: Url::parse(&base).map_err(|error| invalid(&reference.name(), error))?,
            registry: reference.registry().to_owned(),
            scope: format!("repository:{}:{actions}", reference.repository()),
            credentials: credentials.clone(),
            authorization: Credentials::Anonymous,
        })
    }

    /// Requests `target`, a URL or a path within the repository, logging in if the registry asks.
    /// Any answer but success is an error about `subject`.
    pub async fn send(
        &mut self,
        method: Method,
        target: &str,
        subject: &str,
        transfer: Transfer<'_>,
        prepare: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Answer, Error> {
        let url = self.base.join(target).map_err(|error| invalid(subject, error))?;
        self.check_target(&url, subject)?;
        let mut logged_in = false;
        loop {
            let request = || prepare(self.request(method.clone(), &url));
            let answer = transfer.run(&self.registry, subject, request).await?;
            if answer.status.is_success() {
                return Ok(answer);
            }
            let Some(challenge) = self.challenge(&answer).filter(|_| !logged_in) else {
                return Err(self.refusal(&answer, subject));
            };
            self.authorization = match (challenge, &self.credentials) {
                (Challenge::Basic, Credentials::Anonymous) => return Err(self.refusal(&answer, subject)),
                (Challenge::Basic, given) | (_, given @ Credentials::Bearer(_)) => given.clone(),
                (Challenge::Bearer(service), _) => Credentials::Bearer(self.fetch_token(&service, subject).await?),
            };
            logged_in = true;
        }
    }

    fn check_target(&self, url: &Url, subject: &str) -> Result<(), Error> {
        self.settings.check_target(self.base.as_str(), url).map_err(|cause| invalid(subject, cause))
    }

    fn request(&self, method: Method, url: &Url) -> RequestBuilder {
        let request = self.client.request(method, url.clone());
        // Upload locations and further pages may be anywhere; credentials stay with the registry.
        if url.origin() == self.base.origin() { authorize(request, &self.authorization) } else { request }
    }

    /// Only the registry may ask for a login, not a host that it redirects to.
    fn challenge(&self, answer: &Answer) -> Option<Challenge> {
        if answer.status != StatusCode::UNAUTHORIZED || answer.url.origin() != self.base.origin() {
            return None;
        }
        let headers = answer.headers.get_all(WWW_AUTHENTICATE).iter();
        let mut offers = headers.filter_map(|header| http_auth::parse_challenges(header.to_str().ok()?).ok()).flatten();
        offers.find_map(|offer| {
            let parameter = |name: &str| {
                let found = offer.params.iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
                found.map(|(_, value)| value.to_unescaped())
            };
            match offer.scheme.to_ascii_lowercase().as_str() {
                "basic" => Some(Challenge::Basic),
                "bearer" => Some(Challenge::Bearer(TokenService {
                    realm: parameter("realm")?,
                    service: parameter("service"),
                    scopes: parameter("scope").unwrap_or_default(),
                })),
                _ => None,
            }
        })
    }

    async fn fetch_token(&self, from: &TokenService, subject: &str) -> Result<String, Error> {
        let realm = from.realm.as_str();
        // One that cannot be parsed fails below, with no request.
        if let Ok(realm) = Url::parse(realm) {
            self.check_target(&realm, subject)?;
        }
        let mut scopes = vec![self.scope.as_str()];
        scopes.extend(from.scopes.split_whitespace().filter(|scope| *scope != self.scope));
        let service = from.service.as_deref().map(|service| ("service", service));
        let query: Vec<_> = scopes.iter().map(|scope| ("scope", *scope)).chain(service).collect();
        let request = || match &self.credentials {
            Credentials::Basic { username, password } if username == IDENTITY_TOKEN_USER => {
                let form = url::form_urlencoded::Serializer::new(String::new())
                    .append_pair("scope", &scopes.join(" "))
                    .extend_pairs(service)
                    .append_pair("grant_type", "refresh_token")
                    .append_pair("refresh_token", password)
                    .append_pair("client_id", "wasmop")
                    .finish();
                self.client.post(realm).header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(form)
            }
            credentials => authorize(self.client.get(realm).query(&query), credentials),
        };
        let answer = Transfer::Document.run(&self.registry, subject, request).await?;
        if !answer.status.is_success() {
            return Err(self.denial(subject, format!("the token service answered {}", answer.summary())));
        }
        let token = serde_json::from_slice::<Token>(&answer.body).ok();
        token
            .and_then(|both| both.token.into_iter().chain(both.access_token).find(|token| !token.is_empty()))
            .ok_or_else(|| invalid(subject, "its token service returned no token"))
    }

    fn refusal(&self, answer: &Answer, subject: &str) -> Error {
        // How Go's and nginx's TLS servers answer a plain request.
        let expects_tls = || self.base.scheme() == "http" && String::from_utf8_lossy(&answer.body).contains("HTTPS");
        let (subject, summary) = (subject.to_owned(), answer.summary());
        match answer.status {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => self.denial(&subject, summary),
            StatusCode::NOT_FOUND => Error::NotFound { subject, answer: summary },
            StatusCode::BAD_REQUEST if expects_tls() => Error::NeedsTls { registry: self.registry.clone() },
            _ => Error::Refused { subject, answer: summary },
        }
    }

    fn denial(&self, subject: &str, answer: String) -> Error {
        let (subject, registry) = (subject.to_owned(), self.registry.clone());
        match self.credentials {
            Credentials::Anonymous => Error::Anonymous { subject, registry, answer },
            _ => Error::Denied { subject, registry, answer },
        }
    }
}

fn authorize(request: RequestBuilder, credentials: &Credentials) -> RequestBuilder {
    match credentials {
        Credentials::Anonymous => request,
        Credentials::Basic { username, password } => request.basic_auth(username, Some(password)),
        Credentials::Bearer(token) => request.bearer_auth(token),
    }
}

pub(crate) fn invalid(subject: &str, cause: impl ToString) -> Error {
    Error::Protocol { subject: subject.to_owned(), cause: wasmop_model::message::quoted(&cause.to_string()) }
}

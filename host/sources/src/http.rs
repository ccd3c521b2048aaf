//! HTTP requests that ask the grant at each redirect and keep credentials to the source's origin.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use bytes::Bytes;
use reqwest::header::{HeaderMap, LOCATION};
use reqwest::redirect::Policy;
use reqwest::{Certificate, Client, Identity, RequestBuilder, Response, StatusCode};
use url::Url;
use wasmop_registry::{Authorities, Proxy, retry_after};

use crate::endpoint::{Endpoint, VisitedUrls, public};
use crate::error::root_cause;
use crate::{Error, GitHubApp, Tokens, limits};

/// Git hosts tell git clients from browsers by this prefix.
pub const AGENT: &str = concat!("git/wasmop-", env!("CARGO_PKG_VERSION"));
/// What GitHub asks for beside a token. Other hosts take any name.
const TOKEN_USER: &str = "x-access-token";
const KEPT_CLIENTS: usize = 64;

#[derive(Default)]
pub struct Clients {
    /// One for each way to connect: building one reads the system's certificates.
    built: Mutex<HashMap<Tls, Client>>,
    pub tokens: Tokens,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Tls {
    ca: Option<String>,
    identity: Option<String>,
    insecure: bool,
    /// Plain HTTP needs no certificates, and works on a system that has none.
    plain: bool,
    proxy: Option<Proxy>,
}

/// The requests made for one listing or fetch.
pub struct Session<'a> {
    clients: &'a Clients,
    endpoint: &'a Endpoint,
    visited_urls: &'a VisitedUrls,
    /// The server refused the token as a bearer token, as GitHub does.
    token_is_password: bool,
    /// A GitHub App's, once it has been needed.
    app_token: Option<String>,
}

impl Clients {
    async fn get(&self, tls: Tls, url: &Url) -> Result<Client, Error> {
        let lock = || self.built.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(client) = lock().get(&tls) {
            return Ok(client.clone());
        }
        let (settings, url) = (tls.clone(), url.clone());
        let client = tokio::task::spawn_blocking(move || settings.client(&url)).await??;
        let mut clients = lock();
        if clients.len() >= KEPT_CLIENTS {
            clients.clear();
        }
        clients.insert(tls, client.clone());
        Ok(client)
    }
}

impl Tls {
    fn client(&self, url: &Url) -> Result<Client, Error> {
        let unusable = |field, cause| Error::Credential { url: url.to_string(), field, cause };
        // An error means that a provider is installed already.
        #[allow(deprecated, reason = "the host has one TLS provider, and that is ring")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let mut builder = Client::builder()
            .user_agent(AGENT)
            .redirect(Policy::none())
            .dns_resolver(wasmop_registry::guard::Resolver)
            .connect_timeout(limits::CONNECT_TIME)
            .read_timeout(limits::SILENCE_TIME);
        if let Some(proxy) = &self.proxy {
            builder = builder.proxy(proxy.for_client());
        }
        if let Some(pem) = &self.identity {
            builder = builder.identity(
                Identity::from_pem(pem.as_bytes())
                    .map_err(|_| unusable("client certificate", "it takes a PEM certificate and a PEM key".into()))?,
            );
        }
        if self.plain {
            builder = builder.tls_certs_only([]);
        } else if self.insecure {
            builder = builder.tls_danger_accept_invalid_certs(true);
        } else if let Some(ca) = &self.ca {
            if Certificate::from_pem_bundle(ca.as_bytes()).unwrap_or_default().is_empty() {
                return Err(unusable("ca", "it holds no PEM certificate".into()));
            }
            let authorities = Authorities::from_pem(&[ca]).map_err(|cause| unusable("ca", cause))?;
            let secured = authorities.and_the_systems().secure(builder, self.identity.as_deref().map(str::as_bytes));
            builder = secured.map_err(|error| unusable("client certificate", root_cause(&error)))?;
        }
        builder.build().map_err(|error| match self.identity {
            Some(_) => unusable("client certificate", root_cause(&error)),
            None => Error::Certificate { url: url.to_string(), cause: root_cause(&error) },
        })
    }
}

impl<'a> Session<'a> {
    pub fn new(clients: &'a Clients, endpoint: &'a Endpoint, visited_urls: &'a VisitedUrls) -> Self {
        Self { clients, endpoint, visited_urls, token_is_password: false, app_token: None }
    }

    /// A GET, or a POST of `body`. The response is a success or "not modified".
    pub async fn send(&mut self, mut url: Url, headers: &HeaderMap, body: Option<Bytes>) -> Result<Response, Error> {
        let source = &self.endpoint.url;
        let refuse = |problem| Error::Redirect { url: source.to_string(), problem };
        let app = self.endpoint.credentials.github_app.as_ref();
        for _ in 0..=limits::REDIRECTS {
            let app = app.filter(|_| self.is_own(&url));
            if let Some(app) = app.filter(|_| self.app_token.is_none()) {
                self.log_in(app).await?;
            }
            let mut response = self.send_once(&url, headers, body.clone()).await?;
            // A token may be revoked before its time.
            if let Some(app) = app.filter(|_| response.status() == StatusCode::UNAUTHORIZED) {
                self.log_in(app).await?;
                response = self.send_once(&url, headers, body.clone()).await?;
            }
            if response.status() == StatusCode::UNAUTHORIZED && self.sends_bearer_token(&url) {
                self.token_is_password = true;
                response = self.send_once(&url, headers, body.clone()).await?;
            }
            let location = response.headers().get(LOCATION).filter(|_| response.status().is_redirection());
            let Some(location) = location else {
                return self.accept(response);
            };
            let target = location.to_str().ok().and_then(|location| url.join(location).ok());
            let target = target.ok_or_else(|| refuse("redirects to an invalid URL"))?;
            if target.scheme() != "https" && target.scheme() != url.scheme() {
                return Err(refuse("redirects to an address without HTTPS"));
            }
            self.visited_urls.visit(source, &name(&target))?;
            url = target;
        }
        Err(refuse("redirects too many times"))
    }

    /// Takes another token than the one that it has.
    async fn log_in(&mut self, app: &GitHubApp) -> Result<(), Error> {
        let client = self.client(&app.api_url).await?;
        let visit = |url: &Url| self.visited_urls.visit(&self.endpoint.url, url);
        let token = self.clients.tokens.get(app, &client, &visit, self.app_token.as_deref()).await?;
        self.app_token = Some(token);
        Ok(())
    }

    async fn client(&self, url: &Url) -> Result<Client, Error> {
        let credentials = &self.endpoint.credentials;
        let identity = [&credentials.client_certificate, &credentials.client_key];
        let identity: Vec<&str> = identity.into_iter().filter_map(Option::as_deref).collect();
        let tls = Tls {
            ca: credentials.ca.clone(),
            identity: (self.is_own(url) && !identity.is_empty()).then(|| identity.join("\n")),
            insecure: self.endpoint.insecure,
            plain: url.scheme() == "http" && self.proxy_for(url).is_none_or(|proxy| proxy.scheme() == "http"),
            proxy: self.endpoint.proxy.clone(),
        };
        self.clients.get(tls, &self.endpoint.url).await
    }

    async fn send_once(&self, url: &Url, headers: &HeaderMap, body: Option<Bytes>) -> Result<Response, Error> {
        let client = self.client(url).await?;
        let request = match body {
            Some(body) => client.post(url.clone()).body(body),
            None => client.get(url.clone()),
        };
        let request = request.headers(headers.clone());
        let request = if self.is_own(url) { self.authorize(request, url) } else { request };
        request.send().await.map_err(|error| match (failure(url, error), self.proxy_for(url)) {
            (Error::Unreachable { url, cause }, Some(proxy)) => {
                Error::Unreachable { url, cause: format!("through the proxy {proxy}: {cause}") }
            }
            (error, _) => error,
        })
    }

    fn proxy_for(&self, url: &Url) -> Option<Url> {
        self.endpoint.proxy.as_ref().filter(|proxy| proxy.serves(url)).map(Proxy::address)
    }

    fn is_own(&self, url: &Url) -> bool {
        url.origin() == self.endpoint.url.origin()
    }

    fn sends_bearer_token(&self, url: &Url) -> bool {
        self.is_own(url) && self.endpoint.credentials.token.is_some() && !self.token_is_password
    }

    fn authorize(&self, request: RequestBuilder, url: &Url) -> RequestBuilder {
        if let Some(token) = &self.app_token {
            return request.basic_auth(TOKEN_USER, Some(token));
        }
        let credentials = &self.endpoint.credentials;
        let user = credentials.username.as_deref();
        match (&credentials.token, credentials.password.as_ref().or(credentials.token.as_ref())) {
            (Some(token), _) if self.sends_bearer_token(url) => request.bearer_auth(token),
            (_, None) if user.is_none() => request,
            (_, password) => request.basic_auth(user.unwrap_or(TOKEN_USER), password),
        }
    }

    fn accept(&self, response: Response) -> Result<Response, Error> {
        let status = response.status();
        let (url, cause) = (name(response.url()).into(), format!("HTTP {status}"));
        let credentials = &self.endpoint.credentials;
        let sent = [&credentials.username, &credentials.password, &credentials.token, &self.app_token];
        let sent = self.is_own(response.url()) && sent.iter().any(|value| value.is_some());
        let wait = retry_after(response.headers());
        match status.as_u16() {
            200..=299 | 304 => Ok(response),
            // GitHub also limits rates with a 403.
            403 | 408 | 429 | 500.. if !wait.is_zero() => Err(Error::throttled(name(response.url()), status, wait)),
            401 | 403 if sent => Err(Error::RefusedCredentials { url }),
            401 | 403 => Err(Error::NeedsCredentials { url }),
            404 | 410 => Err(Error::NoRepository { url, cause }),
            _ => Err(Error::Unreachable { url, cause }),
        }
    }
}

/// A response's body, piece by piece, up to a limit.
pub struct Body {
    response: Response,
    limit: u64,
    announced: u64,
    received: u64,
}

impl Body {
    pub fn new(response: Response, limit: u64) -> Self {
        Self { announced: response.content_length().unwrap_or(0), response, limit, received: 0 }
    }

    pub async fn next(&mut self) -> Result<Option<Bytes>, Error> {
        if self.received.max(self.announced) > self.limit {
            return Err(Error::too_large(name(self.response.url()), self.limit, "for a download"));
        }
        let chunk = self.response.chunk().await.map_err(|error| failure(self.response.url(), error))?;
        self.received += chunk.as_ref().map_or(0, |chunk| chunk.len() as u64);
        Ok(chunk)
    }

    pub async fn all(mut self) -> Result<Vec<u8>, Error> {
        let mut all = Vec::new();
        while let Some(chunk) = self.next().await? {
            all.extend_from_slice(&chunk);
        }
        Ok(all)
    }
}

/// A request's URL as a user would write it, in a source or in a grant.
fn name(request: &Url) -> Url {
    let mut url = public(request);
    let repository = ["/info/refs", "/git-upload-pack"].iter().find_map(|end| request.path().strip_suffix(end));
    url.set_path(repository.unwrap_or(request.path()));
    url
}

fn failure(url: &Url, error: reqwest::Error) -> Error {
    let error = error.without_url();
    let (url, cause) = (name(url).into(), root_cause(&error));
    if error.is_builder() {
        Error::Credential { url, field: "token", cause }
    } else if cause.contains("invalid peer certificate") {
        Error::Certificate { url, cause }
    } else {
        Error::Unreachable { url, cause }
    }
}

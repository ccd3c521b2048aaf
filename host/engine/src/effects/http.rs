//! Outgoing HTTP, under the `http` grant, which every redirect must pass too.

mod clients;
mod login;

use std::sync::Arc;

use bytes::Bytes;
pub use clients::Clients;
use clients::Trust;
use http::{Method, Request, Response, StatusCode, header};
use url::Url;
use wasmop_cluster::{Filter, fence};
use wasmop_model::interface::Error;
use wasmop_model::interface::options::{HttpOptions, SourceOptions};
use wasmop_model::reconciler::{NamespacedName, UrlUse};
use wasmop_model::{Kind, Resource};
use wasmop_sandbox::HttpError;

use super::World;
use super::tape::forms::{self, HttpResponse};
use crate::turns::Server;

const MAX_REDIRECTS: usize = 10;

impl World {
    pub async fn http(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let limit = self.capabilities.limits.http_time;
        let too_slow =
            |_| HttpError::Failed(format!("no whole answer within {limit}; raise limits.httpTime in the Reconciler"));
        let question = self.question("http", || forms::http_request(&request));
        let host = request.uri().host().unwrap_or_default().to_owned();
        let send = async {
            let url = Url::parse(&request.uri().to_string())
                .map_err(|error| HttpError::Failed(format!("the URL is malformed: {error}")))?;
            let server = Server::of(&url);
            let following = async { tokio::time::timeout(limit.0, self.send(url, request)).await };
            self.turn.wait_for(server, following).await.map_err(too_slow)?.map(HttpResponse)
        };
        let answer = self.taped(question, send).await.map(|response| response.0);
        let cause = match &answer {
            Ok(response) if !is_refusal_to_answer(response.status()) => return answer,
            Ok(response) => format!("was answered with {}", response.status()),
            Err(HttpError::Denied) => "was denied".into(),
            Err(HttpError::Failed(_)) => "failed".into(),
        };
        self.note_failed_read(&Error::unavailable(format!("an HTTP request to {host} {cause}")));
        answer
    }

    async fn send(&self, url: Url, mut request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let HttpOptions { credentials, ca, insecure } = login::take_options(&mut request).map_err(HttpError::Failed)?;
        if insecure || ca.is_some() {
            self.check_request(request.method(), &url)?;
            let asked = SourceOptions { ca: ca.clone(), insecure, ..SourceOptions::default() };
            self.check_source_trust(&url, &asked, None).map_err(|refusal| HttpError::Failed(refusal.message))?;
            request.extensions_mut().insert(Trust { ca, insecure });
        }
        match credentials {
            Some(credentials) => self.follow_as_app(&credentials, url, request).await,
            None => self.follow(url, request).await,
        }
    }

    async fn follow(&self, mut url: Url, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let (http::request::Parts { mut method, mut headers, mut extensions, .. }, mut body) = request.into_parts();
        headers.remove(header::HOST);
        for _ in 0..=MAX_REDIRECTS {
            self.check_request(&method, &url)?;
            if let Some(stand_ins) = &self.stand_ins {
                return stand_ins.send(&method, &url, &body);
            }
            let client = self.client(&url, extensions.get()).await?;
            if !method.is_safe() {
                self.turn.note_change_sent();
            }
            let request = client.request(method.clone(), url.clone()).headers(headers.clone()).body(body.clone());
            let sent = fence::guard(request.send()).await.map_err(|closed| HttpError::Failed(closed.to_string()))?;
            let response = sent.map_err(failed)?;
            let location = response.headers().get(header::LOCATION).filter(|_| response.status().is_redirection());
            let Some(next) = location.and_then(|location| url.join(location.to_str().ok()?).ok()) else {
                return self.collect(response).await;
            };
            let keeps_method =
                matches!(response.status(), StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT);
            if !keeps_method && method != Method::HEAD {
                (method, body) = (Method::GET, Bytes::new());
                headers.remove(header::CONTENT_LENGTH);
            }
            // Any header may carry a credential, and trust was given to one server.
            if next.origin() != url.origin() {
                headers.clear();
                extensions.clear();
            }
            url = next;
        }
        Err(HttpError::Failed(format!("more than {MAX_REDIRECTS} redirects")))
    }

    fn check_request(&self, method: &Method, url: &Url) -> Result<(), HttpError> {
        let mut call = self.call.lock();
        let refusal = match self.capabilities.permissions.check_url(UrlUse::Http, url) {
            Ok(()) if call.read_only && ![Method::GET, Method::HEAD].contains(method) => {
                format!("{method} is refused while the call may change nothing")
            }
            Ok(()) => return Ok(()),
            Err(refusal) => refusal,
        };
        call.http_refusal = Some(refusal);
        Err(HttpError::Denied)
    }

    /// Chosen anew after each redirect, so that a client certificate goes only to the URLs of its grant.
    async fn client(&self, url: &Url, trust: Option<&Trust>) -> Result<reqwest::Client, HttpError> {
        let Some(name) = self.capabilities.permissions.tls_secret(url) else {
            let clients = &self.capabilities.services.http;
            return trust.map_or_else(|| clients.plain(), |trust| clients.trusting(trust)).map_err(HttpError::Failed);
        };
        let fault = match self.client_of_secret(name).await {
            Ok(client) => return Ok(client),
            Err(fault) => fault,
        };
        let NamespacedName { namespace, name } = name;
        self.call.lock().http_refusal =
            Some(format!("Secret {namespace}/{name}, which spec.permissions.httpTls names, {fault}"));
        Err(HttpError::Failed("the Reconciler's certificates for this URL cannot be used".into()))
    }

    /// The Secret is watched like any that a call reads, but the plugin needs no grant for it and is told nothing of it.
    async fn client_of_secret(&self, name: &NamespacedName) -> Result<reqwest::Client, String> {
        let secrets = Arc::new(Resource::guess(&Kind::new("v1", "Secret")));
        let filter = Filter { namespace: name.namespace.clone(), name: Some(name.name.clone()), ..Filter::default() };
        let found = self.watched(&self.capabilities.home, &secrets, filter).await;
        let secret = found.map_err(|error| format!("cannot be read: {}", error.message))?.pop();
        self.capabilities.services.http.of_secret(&*secret.ok_or("does not exist")?)
    }

    async fn collect(&self, mut response: reqwest::Response) -> Result<Response<Bytes>, HttpError> {
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(failed)? {
            if body.len() + chunk.len() > self.capabilities.limits.http_size.bytes() {
                return Err(HttpError::too_large("response", &self.capabilities.limits));
            }
            body.extend_from_slice(&chunk);
        }
        Ok(Response::from(response).map(|_: reqwest::Body| body.into()))
    }
}

fn is_refusal_to_answer(status: StatusCode) -> bool {
    status.is_server_error() || matches!(status.as_u16(), 401 | 403 | 408 | 429)
}

/// Without the URL, whose query may be secret.
fn failed(error: reqwest::Error) -> HttpError {
    HttpError::Failed(format!("{:#}", anyhow::Error::new(error.without_url())))
}

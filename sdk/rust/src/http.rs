use serde_json::{Map, Value, json};

use crate::{Context, Error, GitHubApp, SecretName};

/// A request to a URL of the Reconciler's `http` grant.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct HttpRequest {
    /// Such as `GET`.
    pub method: String,
    /// An `http://` or `https://` URL.
    pub url: String,
    /// Names and values.
    pub headers: Vec<(String, String)>,
    /// Empty for none.
    pub body: Vec<u8>,
}

/// A whole response, after redirects.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct HttpResponse {
    /// Such as 200.
    pub status: u16,
    /// Lower-case names, and values.
    pub headers: Vec<(String, String)>,
    /// At most the Reconciler's `limits.httpSize`.
    pub body: Vec<u8>,
}

impl HttpRequest {
    /// A request with no headers and no body.
    pub fn new(method: impl Into<String>, url: impl Into<String>) -> Self {
        Self { method: method.into(), url: url.into(), headers: Vec::new(), body: Vec::new() }
    }

    /// Adds a header.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Has the host log in as a GitHub App, whose key is in this Secret. The URL must be on the app's API server.
    pub fn github_app(self, secret: &SecretName, app: &GitHubApp) -> Self {
        self.option("credentials", json!({"secret": secret, "githubApp": app}))
    }

    /// Also trusts these PEM certificates. They must be in a ConfigMap or Secret that the call has read.
    pub fn ca(self, certificates: &str) -> Self {
        self.option("ca", json!(certificates))
    }

    /// Skips the check of the server's certificate, under the `insecure` grant.
    pub fn insecure(self) -> Self {
        self.option("insecure", json!(true))
    }

    fn option(mut self, key: &str, value: Value) -> Self {
        const HEADER: &str = "wasmop-options";
        let earlier = self.headers.extract_if(.., |(name, _)| name == HEADER).last();
        let mut options: Map<_, _> = earlier.and_then(|(_, text)| serde_json::from_str(&text).ok()).unwrap_or_default();
        options.insert(key.into(), value);
        self.header(HEADER, Value::Object(options).to_string())
    }

    /// Sets the body.
    pub fn body(self, body: impl Into<Vec<u8>>) -> Self {
        Self { body: body.into(), ..self }
    }
}

impl HttpResponse {
    /// A response with no headers, for tests.
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self { status, headers: Vec::new(), body: body.into() }
    }
}

impl Context {
    /// Sends a request. Any status is `Ok`. A call may be repeated, so requests must be safe to repeat.
    pub fn http(&self, request: &HttpRequest) -> Result<HttpResponse, Error> {
        self.host.http(request)
    }
}

//! Requests to one server. An answer is whole, or it is an error.

use std::cell::Cell;
use std::collections::BTreeSet;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use wasmop_sdk::{Context, ErrorKind, GitHubApp, HttpRequest, HttpResponse, SecretName};

use super::limit::Limit;
use super::paging::Page;
use crate::now;
use crate::problem::Problem;

const MAX_PAGES: usize = 200;
const SHIFTED: &str = "the list changed while it was read, or a part of it is missing";
const NO_POST: &str = "wasmop diff and mode: observe send no POST, so they cannot show this set";
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// It has no `Debug`, so that the token cannot reach a message.
#[derive(Default, Serialize)]
pub struct Endpoint {
    /// It ends in `/`.
    pub url: String,
    pub token: String,
    /// The header for the token, if it is not sent as a bearer token.
    pub token_header: Option<&'static str>,
    /// The host logs in as this, in place of the token.
    pub app: Option<(SecretName, GitHubApp)>,
    pub ca: Option<String>,
    pub insecure: bool,
}

pub struct Client<'a> {
    context: &'a Context,
    endpoint: &'a Endpoint,
    limit: Cell<Option<Limit>>,
    has_sent: Cell<bool>,
}

impl<'a> Client<'a> {
    pub(super) fn new(context: &'a Context, endpoint: &'a Endpoint, limit: Option<Limit>) -> Self {
        Self { context, endpoint, limit: limit.into(), has_sent: false.into() }
    }

    pub(super) fn has_sent(&self) -> bool {
        self.has_sent.get()
    }

    pub(super) fn into_limit(self) -> Option<Limit> {
        self.limit.get()
    }

    /// None if it is not found.
    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>, Problem> {
        self.send(path, None)?.map(|response| self.parse(path, &response)).transpose()
    }

    pub fn post<T: DeserializeOwned>(&self, path: &str, body: &Value) -> Result<T, Problem> {
        let response = self.send(path, Some(body))?.ok_or_else(|| self.not_found(path))?;
        self.parse(path, &response)
    }

    /// Every page of a list whose items `name` tells apart. None if it is not found.
    pub fn list<T: DeserializeOwned>(&self, path: &str, name: fn(&T) -> String) -> Result<Option<Vec<T>>, Problem> {
        let (mut items, mut total, mut last) = (Vec::new(), None, None);
        for number in 1..=MAX_PAGES {
            let separator = if path.contains('?') { '&' } else { '?' };
            let Some(response) = self.send(&format!("{path}{separator}per_page=100&page={number}"), None)? else {
                return if number == 1 { Ok(None) } else { Err(self.problem(path, SHIFTED)) };
            };
            let page = Page::of(&response, number).map_err(|cause| self.problem(path, cause))?;
            let found: Vec<T> = self.parse(path, &response)?;
            if number > 1 && (found.is_empty() || page.total != total) {
                return Err(self.problem(path, SHIFTED));
            }
            items.extend(found);
            (total, last) = (page.total, last.max(page.last));
            if !page.has_next {
                let count = items.iter().map(name).collect::<BTreeSet<_>>().len();
                let is_whole = count == items.len() && total.is_none_or(|total| total == count) && last <= Some(number);
                return if is_whole { Ok(Some(items)) } else { Err(self.problem(path, SHIFTED)) };
            }
        }
        Err(self.problem(path, &format!("the list has more than {MAX_PAGES} pages; narrow it")))
    }

    /// The items of a list that must exist, or `only` the one of that name. A 404 for one item may be about
    /// what holds the list, so the list decides.
    pub fn select<T: DeserializeOwned>(
        &self,
        path: &str,
        only: Option<&str>,
        name: fn(&T) -> String,
    ) -> Result<Vec<T>, Problem> {
        if let Some(only) = only
            && let Some(item) = self.get(&format!("{path}/{}", escape(only)))?
        {
            return Ok(vec![item]);
        }
        let mut items = self.list(path, name)?.ok_or_else(|| self.not_found(path))?;
        items.retain(|item| only.is_none_or(|only| name(item) == only));
        Ok(items)
    }

    pub fn not_found(&self, path: &str) -> Problem {
        self.problem(path, "404: not found; check the names and the address, and that the token may see it")
    }

    fn send(&self, path: &str, body: Option<&Value>) -> Result<Option<HttpResponse>, Problem> {
        // A server would take these as steps towards another resource.
        if without_query(path).split('/').any(|segment| matches!(segment, "." | "..")) {
            return Err(Problem::generation(format!("{path:.200}: a name may not be . or ..")));
        }
        self.check_limit()?;
        let response = self.context.http(&self.request(path, body));
        if response.as_ref().err().is_none_or(|error| error.kind == ErrorKind::Unavailable) {
            self.has_sent.set(true);
        }
        let response = response.map_err(|error| match error.kind {
            ErrorKind::Denied if body.is_some() && self.context.previewing() => self.problem(path, NO_POST),
            _ => self.problem(path, &error.message),
        })?;
        self.limit.set(Limit::of(&response, self.limit.get(), now(self.context)).or(self.limit.get()));
        match response.status {
            200 => Ok(Some(response)),
            404 if serde_json::from_slice(&response.body).is_ok_and(|body: Value| body.is_object()) => Ok(None),
            // A proxy whose server is down says this of everything.
            404 => Err(self.problem(path, "404, in an answer that is not from the API; check the address")),
            status => {
                self.check_limit()?;
                let body: Value = serde_json::from_slice(&response.body).unwrap_or_default();
                let cause = body["message"].as_str().or(body["error"].as_str()).unwrap_or("no cause is given");
                Err(self.problem(path, &format!("{status}: {cause}")))
            }
        }
    }

    fn request(&self, path: &str, body: Option<&Value>) -> HttpRequest {
        let Endpoint { url, token, token_header, app, ca, insecure } = self.endpoint;
        let request = match body {
            None => HttpRequest::new("GET", format!("{url}{path}")),
            Some(body) => HttpRequest::new("POST", format!("{url}{path}"))
                .header("content-type", "application/json")
                .header("content-length", body.to_string().len().to_string())
                .body(body.to_string()),
        };
        let mut request = request.header("accept", "application/json").header("user-agent", "wasmop-applicationset");
        if let Some((secret, app)) = app {
            request = request.github_app(secret, app);
        }
        if let Some(ca) = ca {
            request = request.ca(ca);
        }
        if *insecure {
            request = request.insecure();
        }
        match token_header {
            _ if token.is_empty() => request,
            Some(name) => request.header(*name, token),
            None => request.header("authorization", format!("Bearer {token}")),
        }
    }

    fn check_limit(&self) -> Result<(), Problem> {
        let Some(limit) = self.limit.get().filter(|limit| limit.holds(now(self.context))) else { return Ok(()) };
        let (url, until) = (&self.endpoint.url, limit.until.strftime("%FT%TZ"));
        Err(Problem::generation(format!("{url}: the rate limit is reached, so it is not asked before {until}"))
            .transient())
    }

    fn parse<T: DeserializeOwned>(&self, path: &str, response: &HttpResponse) -> Result<T, Problem> {
        let body = response.body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&response.body);
        serde_json::from_slice(body).map_err(|error| self.problem(path, &format!("unexpected answer: {error}")))
    }

    /// The cause may be the server's own words, which may quote the request.
    fn problem(&self, path: &str, cause: &str) -> Problem {
        let Endpoint { url, token, .. } = self.endpoint;
        let cause = if token.is_empty() { cause.into() } else { cause.replace(token, "***") };
        Problem::generation(format!("{url}{}: {cause:.500}", without_query(path))).transient()
    }
}

/// Text as one segment of a path, or as a value in a query.
pub(super) fn escape(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

fn without_query(path: &str) -> &str {
    path.split('?').next().unwrap_or_default()
}

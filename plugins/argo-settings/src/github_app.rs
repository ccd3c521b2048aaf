//! The keys of a repository Secret or credential template that describe a GitHub App.

use wasmop_sdk::{Error, ErrorKind, GitHubApp, SecretName, SecretValue};

use crate::Settings;
use crate::secret::Secret;

pub(crate) const PRIVATE_KEY: &str = "githubAppPrivateKey";

impl Settings<'_> {
    /// The GitHub App in the Secret of this name, as `HttpRequest::github_app` takes it. Set its `owner`, for a
    /// Secret that names no installation.
    pub fn github_app(&self, name: &str) -> Result<(SecretName, GitHubApp), Error> {
        let secret: Secret = self.reader.get_kind("v1", "Secret", name)?.ok_or_else(|| Error {
            kind: ErrorKind::NotFound,
            message: format!("Secret {}/{name}, which is to hold a GitHub App, does not exist", self.namespace),
        })?;
        Ok((secret.name(), app_in(&secret, None)?))
    }
}

/// As in Argo CD, what a repository's own Secret says of the app comes before what its template says.
pub(crate) fn app_in(secret: &Secret, repository: Option<&Secret>) -> Result<GitHubApp, Error> {
    let text = |key| {
        let mut texts = repository.into_iter().chain([secret]).map(|secret| secret.text(key));
        texts.find(|text| !matches!(*text, "" | "0")).map(String::from)
    };
    let Some(id) = text("githubAppID").filter(|_| secret.has(PRIVATE_KEY)) else {
        return Err(secret.invalid(&format!("a GitHub App needs the keys githubAppID and {PRIVATE_KEY}")));
    };
    let mut app = GitHubApp::new(id, SecretValue::key(PRIVATE_KEY));
    app.installation_id = text("githubAppInstallationID");
    app.api_url = text("githubAppEnterpriseBaseUrl");
    Ok(app)
}

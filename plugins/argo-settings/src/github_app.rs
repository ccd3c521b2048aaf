//! The keys of a repository Secret or credential template that describe a GitHub App.

use wasmop_sdk::{Error, ErrorKind, GitHubApp, SecretName, SecretValue};

use crate::Settings;
use crate::secret::Secret;

const ID: &str = "githubAppID";
pub(crate) const PRIVATE_KEY: &str = "githubAppPrivateKey";

impl Settings<'_> {
    /// The GitHub App in the Secret of this name, as `HttpRequest::github_app` takes it. Set its `owner`, for a
    /// Secret that names no installation.
    pub fn github_app(&self, name: &str) -> Result<(SecretName, GitHubApp), Error> {
        let secret: Secret = self.reader.get_kind("v1", "Secret", name)?.ok_or_else(|| Error {
            kind: ErrorKind::NotFound,
            message: format!("Secret {}/{name}, which is to hold a GitHub App, does not exist", self.namespace),
        })?;
        Ok((secret.name(), whole_app(&secret, &[&secret])?))
    }
}

/// The app that a repository logs in as, if it has no other login. `secrets` are its own Secret and then its template.
pub(crate) fn app_in(secrets: &[&Secret]) -> Result<Option<GitHubApp>, Error> {
    let with = |key| secrets.iter().find(|secret| secret.has(key));
    if ["password", "bearerToken", "sshPrivateKey"].into_iter().any(|key| with(key).is_some()) {
        return Ok(None);
    }
    let named = || secrets.iter().find(|secret| is_given(secret.text(ID)));
    with(PRIVATE_KEY).or_else(named).map(|secret| whole_app(secret, secrets)).transpose()
}

/// The key is in `holder`. As in Argo CD, each other value comes from the first Secret that has it.
fn whole_app(holder: &Secret, secrets: &[&Secret]) -> Result<GitHubApp, Error> {
    let text = |key| secrets.iter().map(|secret| secret.text(key)).find(|text| is_given(text)).map(String::from);
    let Some(id) = text(ID).filter(|_| holder.has(PRIVATE_KEY)) else {
        return Err(holder.invalid(&format!("the key {ID} and the key {PRIVATE_KEY} are both needed for a GitHub App")));
    };
    let mut app = GitHubApp::new(id, SecretValue::key(PRIVATE_KEY));
    app.installation_id = text("githubAppInstallationID");
    app.api_url = text("githubAppEnterpriseBaseUrl");
    Ok(app)
}

fn is_given(text: &str) -> bool {
    !matches!(text, "" | "0")
}

//! The git repository: how to log in, which commit is wanted, and which project it holds.

use base64::prelude::{BASE64_STANDARD, Engine};
use wasmop_sdk::{Error, ErrorKind, GitHubApp, SecretName, SecretValue, Source, SourceCredentials};

use super::submodules::Submodules;
use crate::job::needs;
use crate::project::Project;
use crate::spec::{Reference, Referent, SecretKey, Spec};
use crate::stack::{Stack, text};
use crate::trouble::Trouble;

const PROJECT_FILES: [&str; 3] = ["Pulumi.yaml", "Pulumi.yml", "Pulumi.json"];
/// What hosts and git call a refused login.
const REFUSALS: [&str; 6] = [
    "requires authentication",
    "refused the credentials",
    "Authentication failed",
    "could not read Username",
    "Permission denied (",
    "Host key verification failed",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Credential {
    SshKey,
    SshPassphrase,
    Token,
    Username,
    Password,
    AppId,
    AppInstallation,
    AppKey,
}

pub struct Repository {
    source: Source,
    /// Tried in order.
    revisions: Vec<String>,
    /// Relative to the root, with no `..`.
    pub folder: String,
    pub login: Vec<(Credential, SecretKey)>,
}

pub fn is_refused_login(message: &str) -> bool {
    REFUSALS.iter().any(|words| message.contains(words))
}

impl Repository {
    pub fn of(stack: &Stack, spec: &Spec) -> Result<Self, Trouble> {
        if spec.project_repo.is_empty() {
            return Err(Trouble::Spec("spec.projectRepo is missing; give the URL of a git repository".into()));
        }
        let folder = super::inner_folder("spec.repoDir", &spec.repo_dir)?;
        let (revisions, login) = (revisions(spec)?, login(stack, spec)?);
        let mut source = Source::git(&spec.project_repo);
        source.options.poll_seconds = Some(spec.resync_seconds(stack.config.minimum_resync_seconds));
        source.options.known_hosts.clone_from(&stack.config.known_hosts);
        source.options.submodules = stack.config.submodules;
        source.options.credentials = credentials(stack, spec, &login)?;
        Ok(Self { source, revisions, folder, login })
    }

    /// Where a GitHub App's key is exchanged for a token, if that is the login.
    pub fn github_api(&self) -> Option<&str> {
        self.source.options.credentials.as_ref()?.github_app.as_ref()?.api_url.as_deref()
    }

    /// With `fresh`, the server is asked even if the last poll was recent.
    pub fn commit(&self, stack: &Stack, fresh: bool) -> Result<String, Trouble> {
        let mut source = self.source.clone();
        source.options.refresh = fresh;
        let mut first_error = None;
        for revision in &self.revisions {
            match stack.context.resolve(&source, revision) {
                Ok(commit) => return Ok(commit),
                Err(error) if error.kind == ErrorKind::NotFound => first_error = first_error.or(Some(error.message)),
                Err(error) => return Err(unavailable(error)),
            }
        }
        Err(Trouble::Source(first_error.unwrap_or_default()))
    }

    /// None if the file cannot be understood. Pulumi will say why.
    pub fn project(&self, stack: &Stack, commit: &str) -> Result<Option<Project>, Trouble> {
        let tree = stack.context.open(&self.source, commit).map_err(unavailable)?;
        for file in PROJECT_FILES {
            match tree.read(format!("{}/{file}", self.folder).trim_start_matches('/')) {
                Ok(content) => return Ok(Project::parse(&content)),
                Err(error) if error.kind == ErrorKind::NotFound => {}
                Err(error) => return Err(unavailable(error)),
            }
        }
        Err(Trouble::Source(format!("commit {commit} has no Pulumi.yaml in /{}; correct spec.repoDir", self.folder)))
    }

    pub fn submodules(&self, stack: &Stack, commit: &str) -> Result<Submodules, Trouble> {
        if !self.source.options.submodules {
            return Ok(Submodules::default());
        }
        Submodules::of(&stack.context.open(&self.source, commit).map_err(unavailable)?)
    }
}

fn unavailable(error: Error) -> Trouble {
    if is_refused_login(&error.message) {
        Trouble::GitAuthentication(error.message)
    } else {
        Trouble::Source(error.message)
    }
}

fn revisions(spec: &Spec) -> Result<Vec<String>, Trouble> {
    let is_commit = |text: &str| (7..=40).contains(&text.len()) && text.chars().all(|digit| digit.is_ascii_hexdigit());
    let branch = spec.branch.strip_prefix("refs/remotes/origin/").unwrap_or(&spec.branch);
    let problem = match (branch, spec.commit.as_str()) {
        ("", "") => "spec.branch and spec.commit are both missing; give one",
        ("", commit) if is_commit(commit) => return Ok(vec![commit.to_lowercase()]),
        ("", _) => "spec.commit must be 7 to 40 hexadecimal digits; for a branch or tag use spec.branch",
        (full, "") if full == "HEAD" || full.starts_with("refs/") => return Ok(vec![full.into()]),
        // By itself, a name such as 1.x would be taken for a range of versions.
        (short, "") => return Ok(vec![format!("refs/heads/{short}"), format!("refs/tags/{short}")]),
        _ => "spec.branch and spec.commit are both set; keep one",
    };
    Err(Trouble::Spec(problem.into()))
}

fn login(stack: &Stack, spec: &Spec) -> Result<Vec<(Credential, SecretKey)>, Trouble> {
    if !spec.git_auth_secret.is_empty() {
        return login_by_convention(stack, &spec.git_auth_secret);
    }
    let auth = &spec.git_auth;
    auth.other.refuse("spec.gitAuth", &[])?;
    let mut given: Vec<(Credential, &str, &Reference)> = Vec::new();
    if let Some(ssh) = &auth.ssh_auth {
        given.push((Credential::SshKey, "sshAuth.sshPrivateKey", &ssh.ssh_private_key));
        given.extend(ssh.password.as_ref().map(|password| (Credential::SshPassphrase, "sshAuth.password", password)));
    } else if let Some(token) = &auth.access_token {
        given.push((Credential::Token, "accessToken", token));
    } else if let Some(app) = &auth.github_app {
        given.push((Credential::AppId, "githubApp.appID", &app.app_id));
        given.push((Credential::AppInstallation, "githubApp.installationID", &app.installation_id));
        given.push((Credential::AppKey, "githubApp.privateKey", &app.private_key));
    } else if let Some(basic) = &auth.basic_auth {
        given.push((Credential::Username, "basicAuth.userName", &basic.user_name));
        given.push((Credential::Password, "basicAuth.password", &basic.password));
    }
    let mut login: Vec<(Credential, SecretKey)> = Vec::new();
    for (credential, field, reference) in given {
        let field = format!("spec.gitAuth.{field}");
        let Referent::Secret(secret) = reference.referent(&field, stack.namespace())? else {
            return Err(Trouble::Spec(format!("{field} cannot be a Literal; put it in a Secret")));
        };
        if let Some((_, first)) = login.first().filter(|(_, first)| first.name != secret.name) {
            return Err(Trouble::Spec(format!("{field} names a second Secret; put it in {} too", first.name)));
        }
        needs::require(stack, &field, "Secret", &secret.name, Some(&secret.key))?;
        login.push((credential, secret.clone()));
    }
    Ok(login)
}

fn login_by_convention(stack: &Stack, name: &str) -> Result<Vec<(Credential, SecretKey)>, Trouble> {
    let secret = needs::require(stack, "spec.gitAuthSecret", "Secret", name, None)?;
    let ways: [&[_]; 4] = [
        &[(Credential::SshKey, "sshPrivateKey"), (Credential::SshPassphrase, "password")],
        &[(Credential::SshKey, "sshPrivateKey")],
        &[(Credential::Token, "accessToken")],
        &[(Credential::Username, "username"), (Credential::Password, "password")],
    ];
    let way = ways.into_iter().find(|way| way.iter().all(|(_, key)| needs::has_key(&secret, key))).ok_or_else(|| {
        Trouble::Spec(format!(
            "spec.gitAuthSecret: the Secret {name} needs the key sshPrivateKey, or accessToken, or username and password"
        ))
    })?;
    Ok(way.iter().map(|(credential, key)| (*credential, SecretKey::new(name, key))).collect())
}

fn credentials(
    stack: &Stack,
    spec: &Spec,
    login: &[(Credential, SecretKey)],
) -> Result<Option<SourceCredentials>, Trouble> {
    let Some((_, first)) = login.first() else { return Ok(None) };
    let mut credentials = SourceCredentials::new(SecretName { namespace: None, name: first.name.clone() });
    let mut app = GitHubApp::default();
    for (credential, secret) in login {
        let value = SecretValue::key(&secret.key);
        match credential {
            Credential::SshKey => credentials.ssh_private_key = Some(value),
            Credential::SshPassphrase => credentials.ssh_passphrase = Some(value),
            Credential::Token => credentials.token = Some(value),
            Credential::Username => credentials.username = Some(value),
            Credential::Password => credentials.password = Some(value),
            Credential::AppId => app.id = identifier(stack, secret)?,
            Credential::AppInstallation => app.installation_id = Some(identifier(stack, secret)?),
            Credential::AppKey => app.private_key = value,
        }
    }
    if !app.id.is_empty() {
        app.api_url = Some(github_api(&spec.project_repo)?);
        credentials.github_app = Some(app);
    }
    Ok(Some(credentials))
}

fn identifier(stack: &Stack, secret: &SecretKey) -> Result<String, Trouble> {
    let (field, SecretKey { name, key, .. }) = ("spec.gitAuth.githubApp", secret);
    let object = needs::require(stack, field, "Secret", name, Some(key))?;
    let value = BASE64_STANDARD.decode(text(&object["data"][key])).unwrap_or_default();
    let value = value.trim_ascii();
    if value.is_empty() || !value.iter().all(|letter| letter.is_ascii_alphanumeric() || *letter == b'.') {
        return Err(Trouble::Spec(format!("{field}: the key {key} of the Secret {name} is not an ID; correct it")));
    }
    Ok(String::from_utf8_lossy(value).into())
}

fn github_api(repository: &str) -> Result<String, Trouble> {
    let Some((scheme @ ("http" | "https"), rest)) = repository.split_once("://") else {
        return Err(Trouble::Spec("spec.gitAuth.githubApp needs an HTTPS URL in spec.projectRepo".into()));
    };
    let host = rest.split('/').next().and_then(|authority| authority.rsplit('@').next()).unwrap_or_default();
    if host == "github.com" || host.ends_with(".ghe.com") {
        Ok(format!("https://api.{host}"))
    } else {
        Ok(format!("{scheme}://{host}/api/v3"))
    }
}

#[cfg(test)]
mod tests {
    use super::github_api;

    #[test]
    fn an_apps_key_is_exchanged_at_the_repositorys_own_github() {
        assert_eq!(github_api("https://github.com/a/b").unwrap(), "https://api.github.com");
        assert_eq!(github_api("https://me@acme.ghe.com/a/b").unwrap(), "https://api.acme.ghe.com");
        assert_eq!(github_api("https://git.test:8443/a/b").unwrap(), "https://git.test:8443/api/v3");
        assert!(github_api("git@github.com:a/b").is_err());
    }
}

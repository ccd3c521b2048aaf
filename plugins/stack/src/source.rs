//! The git repository: how to log in, which commit is wanted, and which project it holds.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use wasmop_sdk::{Error, ErrorKind, SecretName, SecretValue, Source, SourceCredentials};

use crate::job::needs;
use crate::spec::{Reference, Referent, SecretKey, Spec};
use crate::stack::{Stack, text};
use crate::trouble::Trouble;

const PROJECT_FILES: [&str; 3] = ["Pulumi.yaml", "Pulumi.yml", "Pulumi.json"];
const LARGEST_PROJECT_FILE: usize = 1 << 20;
/// What hosts and git call a refused login.
const REFUSALS: [&str; 6] = [
    "requires authentication",
    "refused the credentials",
    "Authentication failed",
    "could not read Username",
    "Permission denied (",
    "Host key verification failed",
];

/// As much of Pulumi.yaml as `pulumi destroy` needs, in the same shape.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Project {
    pub name: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub runtime: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub backend: Option<Backend>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Backend {
    pub url: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Credential {
    SshKey,
    SshPassphrase,
    Token,
    Username,
    Password,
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
        let segments: Vec<_> = spec.repo_dir.split('/').filter(|segment| !matches!(*segment, "" | ".")).collect();
        if segments.contains(&"..") {
            return Err(Trouble::Spec("spec.repoDir holds `..`; write a folder inside the repository".into()));
        }
        let (revisions, login) = (revisions(spec)?, login(stack, spec)?);
        let mut source = Source::git(&spec.project_repo);
        source.options.poll_seconds = Some(spec.resync_seconds(stack.config.minimum_resync_seconds));
        source.options.known_hosts.clone_from(&stack.config.known_hosts);
        source.options.credentials = credentials(&login);
        Ok(Self { source, revisions, folder: segments.join("/"), login })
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
                Ok(content) => return Ok(parse_project(&content)),
                Err(error) if error.kind == ErrorKind::NotFound => {}
                Err(error) => return Err(unavailable(error)),
            }
        }
        Err(Trouble::Source(format!("commit {commit} has no Pulumi.yaml in /{}; correct spec.repoDir", self.folder)))
    }
}

fn unavailable(error: Error) -> Trouble {
    if is_refused_login(&error.message) {
        Trouble::GitAuthentication(error.message)
    } else {
        Trouble::Source(error.message)
    }
}

fn parse_project(content: &[u8]) -> Option<Project> {
    if content.len() > LARGEST_PROJECT_FILE {
        return None;
    }
    let file: Value = serde_saphyr::from_slice(content).ok()?;
    let runtime = file["runtime"].as_str().unwrap_or(text(&file["runtime"]["name"]));
    let backend = Backend::deserialize(&file["backend"]).ok();
    let project = Project { name: file["name"].as_str()?.into(), runtime: runtime.into(), backend };
    // It must fit in an annotation.
    serde_json::to_string(&project).is_ok_and(|json| json.len() <= 4096).then_some(project)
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

fn credentials(login: &[(Credential, SecretKey)]) -> Option<SourceCredentials> {
    let mut credentials = SourceCredentials::new(SecretName { namespace: None, name: login.first()?.1.name.clone() });
    for (credential, secret) in login {
        *match credential {
            Credential::SshKey => &mut credentials.ssh_private_key,
            Credential::SshPassphrase => &mut credentials.ssh_passphrase,
            Credential::Token => &mut credentials.token,
            Credential::Username => &mut credentials.username,
            Credential::Password => &mut credentials.password,
        } = Some(SecretValue::key(&secret.key));
    }
    Some(credentials)
}

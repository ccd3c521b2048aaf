use std::collections::BTreeMap;
use std::path::PathBuf;
use std::{env, fmt, fs, io};

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use docker_credential::{CredentialRetrievalError, DockerCredential};
use serde::Deserialize;
use wasmop_model::message::quoted;
use wasmop_model::oci::{DOCKER_HUB, canonical_registry};

use crate::without_bom;
use crate::{Error, Reference};

/// The user name under which Docker keeps an OAuth refresh token in place of a password.
pub(crate) const IDENTITY_TOKEN_USER: &str = "<token>";
/// The name under which `docker login` stores Docker Hub.
const DOCKER_HUB_LOGIN: &str = "https://index.docker.io/v1/";

/// What a caller shows to a registry.
#[derive(Clone, Default, PartialEq, Eq)]
pub enum Credentials {
    /// None. Registries that hand out anonymous tokens work.
    #[default]
    Anonymous,
    /// Sent to the registry or its token service, whichever the registry asks for.
    Basic {
        /// `<token>` makes the password an OAuth refresh token, as in Docker's credential helpers.
        username: String,
        /// A password or an access token.
        password: String,
    },
    /// A token that the registry takes as it is.
    Bearer(String),
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct DockerConfig {
    auths: Option<BTreeMap<String, Login>>,
    cred_helpers: Option<BTreeMap<String, String>>,
    creds_store: String,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Login {
    auth: String,
    username: String,
    password: String,
    identitytoken: String,
    registrytoken: String,
}

impl Credentials {
    /// The login for `reference` in a pull Secret's `.dockerconfigjson`. It is an error if there is
    /// none. Credential helpers that the text names are never run.
    pub fn from_docker_config(json: &[u8], reference: &Reference) -> Result<Self, Error> {
        let unusable = |cause| Error::DockerConfig { config: "the pull Secret".into(), cause };
        let login = DockerConfig::parse(json).and_then(|config| config.login(reference));
        login.map_err(unusable)?.ok_or_else(|| {
            let registry = reference.registry();
            unusable(format!(
                "it has no login for {registry}; create it with `kubectl create secret docker-registry --docker-server={registry}`"
            ))
        })
    }

    /// The login for `reference` in `$DOCKER_CONFIG/config.json` or `~/.docker/config.json`, or
    /// else `Anonymous`. It blocks while a credential helper runs.
    pub fn of_user(reference: &Reference) -> Result<Self, Error> {
        let Some(path) = docker_config_path() else {
            return Ok(Self::Anonymous);
        };
        let unusable = |cause| Error::DockerConfig { config: path.display().to_string(), cause };
        let config = match fs::read(&path) {
            Ok(json) => DockerConfig::parse(&json).map_err(unusable)?,
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Self::Anonymous),
            Err(error) => return Err(unusable(format!("{error}; make it readable, or set DOCKER_CONFIG"))),
        };
        if let Some(helper) = best_match(&config.cred_helpers, reference).filter(|name| !name.is_empty()) {
            return ask_helper(helper, reference);
        }
        match config.login(reference).map_err(unusable)? {
            Some(login) => Ok(login),
            None if config.creds_store.is_empty() => Ok(Self::Anonymous),
            None => ask_helper(&config.creds_store, reference),
        }
    }
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Anonymous => "Anonymous",
            Self::Basic { .. } => "Basic(..)",
            Self::Bearer(_) => "Bearer(..)",
        })
    }
}

impl DockerConfig {
    fn parse(json: &[u8]) -> Result<Self, String> {
        let json = without_bom(json);
        if json.trim_ascii().is_empty() {
            return Ok(Self::default());
        }
        // serde's own message may quote a password.
        serde_json::from_slice(json).map_err(|error| {
            format!(
                "line {}, column {} is not valid in a Docker config; it should be JSON like {{\"auths\": {{\"REGISTRY\": {{\"auth\": \"BASE64\"}}}}}}",
                error.line(),
                error.column()
            )
        })
    }

    fn login(&self, reference: &Reference) -> Result<Option<Credentials>, String> {
        let Some(login) = best_match(&self.auths, reference) else {
            return Ok(None);
        };
        Ok(if !login.registrytoken.is_empty() {
            Some(Credentials::Bearer(login.registrytoken.clone()))
        } else if !login.identitytoken.is_empty() {
            Some(basic(IDENTITY_TOKEN_USER, &login.identitytoken))
        } else if !login.auth.is_empty() {
            Some(decode_auth(&login.auth).ok_or_else(|| {
                let registry = reference.registry();
                format!("`auth` for {registry} is not the base64 of USER:PASSWORD; log in again")
            })?)
        } else if !login.username.is_empty() {
            Some(basic(&login.username, &login.password))
        } else {
            // `docker login` leaves an empty entry when a helper holds the password.
            None
        })
    }
}

fn basic(username: &str, password: &str) -> Credentials {
    Credentials::Basic { username: username.to_owned(), password: password.to_owned() }
}

fn decode_auth(auth: &str) -> Option<Credentials> {
    let bytes = STANDARD_NO_PAD.decode(auth.trim().trim_end_matches('=')).ok()?;
    let (username, password) = str::from_utf8(&bytes).ok()?.split_once(':')?;
    Some(basic(username, password))
}

/// Matches keys as the kubelet does: any scheme, `*` for a host label, and a path as a prefix of
/// the repository. The longest path wins, then an exact host.
fn best_match<'a, T>(entries: &'a Option<BTreeMap<String, T>>, reference: &Reference) -> Option<&'a T> {
    let rank = |key: &str| {
        let key = key.split_once("://").map_or(key, |(_, rest)| rest);
        let (host, path) = key.split_once('/').unwrap_or((key, ""));
        let host = canonical_registry(host);
        let mut path: Vec<&str> = path.split_terminator('/').collect();
        if matches!(path.first(), Some(&("v1" | "v2"))) {
            path.remove(0);
        }
        let repository: Vec<&str> = reference.repository().split('/').collect();
        (host_matches(&host, reference.registry()) && repository.starts_with(&path))
            .then(|| (path.len(), !host.contains('*')))
    };
    let ranked = entries.iter().flatten().filter_map(|(key, entry)| Some((rank(key)?, entry)));
    ranked.max_by_key(|(rank, _)| *rank).map(|(_, entry)| entry)
}

fn host_matches(pattern: &str, registry: &str) -> bool {
    let (pattern, registry) = (pattern.split('.'), registry.split('.'));
    pattern.clone().count() == registry.clone().count()
        && pattern.zip(registry).all(|(wanted, label)| wanted == label || (wanted == "*" && !label.contains(':')))
}

fn docker_config_path() -> Option<PathBuf> {
    let named = env::var_os("DOCKER_CONFIG").filter(|dir| !dir.is_empty()).map(PathBuf::from);
    let dir = named.or_else(|| Some(env::home_dir()?.join(".docker")))?;
    Some(dir.join("config.json"))
}

fn ask_helper(helper: &str, reference: &Reference) -> Result<Credentials, Error> {
    let server = match reference.registry() {
        DOCKER_HUB => DOCKER_HUB_LOGIN,
        registry => registry,
    };
    let config = serde_json::json!({ "credsStore": helper }).to_string();
    let cause = match docker_credential::get_credential_from_reader(config.as_bytes(), server) {
        Ok(DockerCredential::UsernamePassword(_, password)) if password.is_empty() => {
            return Ok(Credentials::Anonymous);
        }
        Ok(DockerCredential::UsernamePassword(user, password)) => return Ok(basic(&user, &password)),
        Ok(DockerCredential::IdentityToken(token)) => return Ok(basic(IDENTITY_TOKEN_USER, &token)),
        // The helper protocol fixes these words.
        Err(CredentialRetrievalError::HelperFailure { stdout, .. }) if stdout.contains("credentials not found") => {
            return Ok(Credentials::Anonymous);
        }
        // Standard output is where a helper writes passwords, so it is not shown.
        Err(CredentialRetrievalError::HelperFailure { stderr, .. }) => format!("it failed with {:?}", quoted(&stderr)),
        Err(CredentialRetrievalError::HelperCommunicationError) => "it is not on PATH or cannot be run".into(),
        Err(_) => "its answer is not JSON with Username and Secret".into(),
    };
    Err(Error::CredentialHelper { registry: reference.registry().to_owned(), helper: quoted(helper), cause })
}

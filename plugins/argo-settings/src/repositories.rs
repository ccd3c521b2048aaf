//! Repository Secrets and credential templates: from a `repoURL` to a source.

use wasmop_sdk::k8s_openapi::api::core::v1::ConfigMap;
use wasmop_sdk::{Error, ErrorKind, SecretValue, Source, SourceCredentials, SourceKind, SourceProxy};

use crate::Settings;
use crate::github_app::{self, app_in};
use crate::secret::{Secret, TYPE_LABEL};

/// The ConfigMaps that are read.
pub const CONFIG_MAPS: [&str; 2] = [KNOWN_HOSTS, CERTIFICATES];
const KNOWN_HOSTS: &str = "argocd-ssh-known-hosts-cm";
const CERTIFICATES: &str = "argocd-tls-certs-cm";
const CREDENTIAL_KEYS: [&str; 6] =
    ["username", "password", "bearerToken", "sshPrivateKey", "tlsClientCertData", github_app::PRIVATE_KEY];
const USE_A_TOKEN: &str = "use a password, bearerToken or sshPrivateKey";
const UNSUPPORTED: [(&str, &str); 5] = [
    ("gcpServiceAccountKey", USE_A_TOKEN),
    ("useAzureWorkloadIdentity", USE_A_TOKEN),
    ("azureServicePrincipalClientID", USE_A_TOKEN),
    ("enableLfs", "remove it and keep the manifests out of Git LFS"),
    ("insecureOCIForceHttp", "remove it and run wasmop with --plain-http HOST"),
];

impl Settings<'_> {
    /// The source for a `repoURL`, with the credentials that this project may use.
    ///
    /// With a `chart` it is a chart repository: OCI if the URL has no scheme, and the repository
    /// Secret of that `name` for `@name` or `alias:name`. With an empty `chart` it is an OCI
    /// artifact for `oci://`, and otherwise git. An empty `project` gets unscoped credentials only.
    pub fn source(&self, url: &str, chart: &str, project: &str) -> Result<Source, Error> {
        let mut source = self.locate(url.trim(), chart, project)?;
        let repository = self.repository(&source, project)?;
        // Spellings that compare as equal need not all work, and the Secret's is the one that was tried.
        if let Some(secret) = repository.filter(|_| source.kind == SourceKind::Git) {
            source.url = secret.text("url").into();
        }
        let template = match repository {
            Some(secret) if has_credentials(secret) => None,
            _ => self.credential_template(&source)?,
        };
        let secrets: Vec<_> = repository.into_iter().chain(&template).collect();
        for &secret in &secrets {
            refuse_unsupported(secret)?;
            source.options.insecure |= secret.is_true("insecure") || secret.is_true("insecureIgnoreHostKey");
            if has_credentials(secret) {
                source.options.credentials = Some(credentials(secret));
            }
        }
        source.options.proxy = proxy(&secrets);
        if source.kind == SourceKind::Git {
            source.options.submodules = true;
            let app = app_in(&secrets)?;
            if let Some(credentials) = &mut source.options.credentials {
                credentials.github_app = app;
            }
        }
        if let Some(host) = tls_host(&source.url) {
            source.options.ca = self.config_map_value(CERTIFICATES, host)?;
        } else if source.kind == SourceKind::Git && ssh_address(&source.url).is_some() {
            source.options.known_hosts = self.config_map_value(KNOWN_HOSTS, "ssh_known_hosts")?;
        }
        Ok(source)
    }

    fn config_map_value(&self, name: &str, key: &str) -> Result<Option<String>, Error> {
        Ok(self.reader.get::<ConfigMap>(name)?.and_then(|found| found.data?.remove(key)))
    }

    pub(crate) fn repositories(&self) -> Result<&[Secret], Error> {
        self.repositories.get_or_init(|| self.secrets("repository")).as_deref().map_err(Clone::clone)
    }

    /// The project's own repository Secrets, and then the unscoped ones.
    fn usable_by(&self, project: &str) -> Result<Vec<&Secret>, Error> {
        let all = self.repositories()?;
        let of = |project| all.iter().filter(move |secret| secret.text("project") == project);
        Ok(of(project).chain(of("")).collect())
    }

    fn locate(&self, url: &str, chart: &str, project: &str) -> Result<Source, Error> {
        if chart.is_empty() {
            return Ok(Source::new(if url.starts_with("oci://") { SourceKind::Oci } else { SourceKind::Git }, url));
        }
        let url = match url.strip_prefix('@').or_else(|| url.strip_prefix("alias:")) {
            None => url,
            Some(alias) => {
                let named = self.usable_by(project)?.into_iter().find(|secret| secret.text("name") == alias);
                named.map(|secret| secret.text("url")).ok_or_else(|| Error {
                    kind: ErrorKind::NotFound,
                    message: format!(
                        "no repository is named {alias:?}; add a Secret labelled {TYPE_LABEL}=repository with that \
                         name to the namespace {}",
                        self.namespace
                    ),
                })?
            }
        };
        Ok(Source::chart(if url.contains("://") { url.into() } else { format!("oci://{url}") }, chart))
    }

    fn repository(&self, source: &Source, project: &str) -> Result<Option<&Secret>, Error> {
        let (url, usable) = (normalize(&source.url), self.usable_by(project)?);
        let exact = usable.iter().find(|secret| normalize(secret.text("url")) == url);
        // One login covers everything beneath it in a registry.
        let above = || {
            let covers = |secret: &&&Secret| url.starts_with(&format!("{}/", normalize(secret.text("url"))));
            usable.iter().filter(|secret| source.url.starts_with("oci://") && secret.has("url")).find(covers)
        };
        Ok(exact.or_else(above).copied())
    }

    fn credential_template(&self, source: &Source) -> Result<Option<Secret>, Error> {
        let url = normalize(&source.url);
        let matching = self.secrets("repo-creds")?.into_iter().rev().filter_map(|secret| {
            let mut prefix = normalize(secret.text("url"));
            // A prefix that is only a host must not match a longer host's name.
            let only_a_host = !prefix.split_once("://").map_or(&*prefix, |(_, rest)| rest).contains('/');
            if only_a_host || secret.text("url").ends_with('/') {
                prefix.push('/');
            }
            (secret.has("url") && format!("{url}/").starts_with(&prefix)).then_some((prefix.len(), secret))
        });
        Ok(matching.max_by_key(|(length, _)| *length).map(|(_, secret)| secret))
    }
}

/// The form in which URLs are compared. Both spellings of an SSH or OCI address come out the same.
pub(crate) fn normalize(url: &str) -> String {
    let url = url.trim().to_lowercase();
    let url = url.trim_end_matches('/');
    let url = url.strip_suffix(".git").unwrap_or(url);
    ssh_address(url).unwrap_or_else(|| url.strip_prefix("oci://").unwrap_or(url).into())
}

/// `user@host/path`, from `ssh://user@host/path` or `user@host:path`.
fn ssh_address(url: &str) -> Option<String> {
    match url.split_once("://") {
        Some((scheme, address)) => scheme.eq_ignore_ascii_case("ssh").then(|| address.into()),
        None => url.contains('@').then(|| url.replacen(':', "/", 1).trim_end_matches('/').into()),
    }
}

/// Without the port, as the keys of `argocd-tls-certs-cm` are.
fn tls_host(url: &str) -> Option<&str> {
    let authority = url.strip_prefix("https://").or_else(|| url.strip_prefix("oci://"))?.split('/').next()?;
    authority.rsplit('@').next()?.split(':').next()
}

fn has_credentials(secret: &Secret) -> bool {
    CREDENTIAL_KEYS.iter().any(|key| secret.has(key))
}

fn refuse_unsupported(secret: &Secret) -> Result<(), Error> {
    let is_set = |key| !matches!(&*secret.text(key).to_lowercase(), "" | "false" | "0");
    match UNSUPPORTED.iter().find(|(key, _)| is_set(key)) {
        Some((key, remedy)) => Err(secret.invalid(&format!("the key {key} is not supported; {remedy}"))),
        None => Ok(()),
    }
}

/// Each of the two keys comes from the first Secret that has it.
fn proxy(secrets: &[&Secret]) -> Option<SourceProxy> {
    let with = |key| secrets.iter().find(|secret| secret.has(key));
    let mut proxy = SourceProxy::new(with("proxy")?.name(), SecretValue::key("proxy"));
    proxy.no_proxy = with("noProxy").map(|secret| secret.text("noProxy").into());
    Some(proxy)
}

fn credentials(secret: &Secret) -> SourceCredentials {
    let reference = |key| secret.has(key).then(|| SecretValue::key(key));
    let mut credentials = SourceCredentials::new(secret.name());
    credentials.username = reference("username");
    credentials.password = reference("password");
    credentials.token = reference("bearerToken");
    credentials.ssh_private_key = reference("sshPrivateKey");
    credentials.client_certificate = reference("tlsClientCertData");
    credentials.client_key = reference("tlsClientCertKey");
    credentials
}

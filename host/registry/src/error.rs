use std::path::PathBuf;
use std::time::Duration;

/// Why an operation failed. Its text is complete, names the remedy, and holds no credential.
#[derive(Debug, Clone, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
#[non_exhaustive]
pub enum Error {
    #[error(transparent)]
    Reference(#[from] wasmop_model::oci::InvalidReference),
    #[error("cannot push to {reference}: a digest follows from the content; push to a tag")]
    PushToDigest { reference: String },
    #[error("cannot use {config}: {cause}")]
    DockerConfig { config: String, cause: String },
    #[error(
        "cannot get the credentials for {registry} from docker-credential-{helper}: {cause}; repair the helper, or remove it from the Docker config file"
    )]
    CredentialHelper { registry: String, helper: String, cause: String },
    #[error("the registry CA is unusable: {cause}; give PEM text that starts with -----BEGIN CERTIFICATE-----")]
    Roots { cause: String },

    #[error("cannot use the cache directory {}: {cause}; choose a writable one with --cache-dir", path.display())]
    Cache { path: PathBuf, cause: String },
    #[error("an entry of {size} bytes does not fit in a disk cache of {limit} bytes; raise --cache-size")]
    CacheTooSmall { size: u64, limit: u64 },

    #[error("the registry {registry} is unavailable: {cause}; check its address, or try again later")]
    Unavailable { registry: String, cause: String },
    #[error("the registry {registry} is unavailable: {cause}, and it asks to wait {} s; try again later", wait.as_secs())]
    Throttled { registry: String, cause: String, wait: Duration },
    #[error(
        "the certificate of the registry {registry} is not accepted: {cause}; if it has a private CA, pass that with --registry-ca"
    )]
    Certificate { registry: String, cause: String },
    #[error("the registry {registry} does not speak TLS; allow plain HTTP with --plain-http {registry}")]
    NoTls { registry: String },
    #[error(
        "the registry {registry} expects TLS, but was reached over plain HTTP; pass its CA with --registry-ca and do not name it in --plain-http"
    )]
    NeedsTls { registry: String },
    #[error(
        "access to {subject} is denied ({answer}) and no credentials were given; check the name, then log in with `docker login {registry}` or, in a Reconciler, set pullSecret"
    )]
    Anonymous { subject: String, registry: String, answer: String },
    #[error(
        "access to {subject} is denied ({answer}); check that the credentials for {registry} are current and cover this repository"
    )]
    Denied { subject: String, registry: String, answer: String },
    #[error("{subject} is not found ({answer}); check the name and that it was pushed")]
    NotFound { subject: String, answer: String },
    #[error(
        "the registry refused the request for {subject} ({answer}); check that it is an OCI registry that takes such artifacts"
    )]
    Refused { subject: String, answer: String },
    #[error("the registry's answer for {subject} is invalid: {cause}; check that it is an OCI registry")]
    Protocol { subject: String, cause: String },
    #[error("{subject} is larger than the limit of {limit} bytes; publish a smaller one")]
    TooLarge { subject: String, limit: u64 },
    #[error(
        "{subject} does not match its digest: expected {expected}, received {actual}; the registry or a proxy holds damaged content, so push it again"
    )]
    Digest { subject: String, expected: String, actual: String },

    #[error("{reference} is an index of several manifests; name one of them by its digest")]
    Index { reference: String },
    #[error("{reference} is not a Wasm artifact: {cause}; publish one .wasm file with `wasmop push`")]
    NotWasm { reference: String, cause: String },
    #[error("{reference} has no layer of type {wanted}, only: {found}; check that it is the right artifact")]
    NoLayer { reference: String, wanted: String, found: String },

    #[error("{reference} is unsigned; sign it with `cosign sign --key`")]
    Unsigned { reference: String },
    #[error(
        "{reference} has no valid signature by any of the trusted public keys; sign it with one of them, or add the signer's key to verify.publicKeys"
    )]
    WrongKey { reference: String },
    #[error("the signature stored for {reference} was made for another digest; sign this one with `cosign sign --key`")]
    OtherDigest { reference: String },
    #[error("cannot fetch the signatures of {reference}: {cause}")]
    Signatures { reference: String, cause: Box<Error> },
}

impl Error {
    /// The registry cannot be reached, is failing or is limiting our rate: the same request may
    /// succeed later, and nothing is known about the artifact.
    pub fn is_outage(&self) -> bool {
        matches!(self.cause(), Self::Unavailable { .. } | Self::Throttled { .. })
    }

    /// The registry says that the repository, tag or digest does not exist.
    pub fn is_not_found(&self) -> bool {
        matches!(self, Self::NotFound { .. })
    }

    /// The registry refused the credentials, or wants some.
    pub fn is_denied(&self) -> bool {
        matches!(self.cause(), Self::Anonymous { .. } | Self::Denied { .. })
    }

    fn cause(&self) -> &Self {
        match self {
            Self::Signatures { cause, .. } => cause,
            other => other,
        }
    }
}

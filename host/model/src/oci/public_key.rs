use std::fmt;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{SignatureVerificationAlgorithm, SubjectPublicKeyInfoDer};
use webpki::RawPublicKeyEntity;

use super::digest::sha256;

/// What cosign signs with. It has hashed with both SHA-256 and SHA-384 under P-384 keys.
/// With Ed25519 keys it uses the pre-hashed variant, which ring lacks.
const ALGORITHMS: [&dyn SignatureVerificationAlgorithm; 4] = [
    webpki::ring::ECDSA_P256_SHA256,
    webpki::ring::ECDSA_P384_SHA256,
    webpki::ring::ECDSA_P384_SHA384,
    webpki::ring::RSA_PKCS1_2048_8192_SHA256,
];

/// A key whose cosign signatures are trusted.
#[derive(Clone, PartialEq, Eq)]
pub struct PublicKey(SubjectPublicKeyInfoDer<'static>);

#[derive(Debug, thiserror::Error)]
#[error("the public key {cause}; give the whole PEM text of cosign.pub (ECDSA P-256 or P-384, or RSA)")]
pub struct InvalidKey {
    cause: &'static str,
}

impl PublicKey {
    /// Reads one `PUBLIC KEY` block, as in `cosign.pub`.
    pub fn from_pem(pem: &str) -> Result<Self, InvalidKey> {
        let invalid = |cause| Err(InvalidKey { cause });
        if pem.contains("PRIVATE KEY") {
            return invalid("is a private key");
        }
        // A key pasted into YAML often keeps some indentation.
        let lines: Vec<&str> = pem.trim_start_matches('\u{feff}').lines().map(str::trim).collect();
        let pem = lines.join("\n");
        let mut blocks = SubjectPublicKeyInfoDer::pem_slice_iter(pem.as_bytes());
        let key = match (blocks.next(), blocks.next()) {
            (Some(Ok(der)), None) => Self(der),
            (Some(Ok(_)), Some(_)) => return invalid("holds several keys, which need an entry each"),
            _ => return invalid("is not a PEM block of type PUBLIC KEY"),
        };
        // Only an algorithm that fits the key gets as far as looking at the signature.
        let fits = |algorithm| key.check(algorithm, b"", b"") == Err(webpki::Error::InvalidSignatureForPublicKey);
        if !ALGORITHMS.into_iter().any(fits) {
            return invalid("is damaged or of an unsupported type");
        }
        Ok(key)
    }

    pub fn signed(&self, message: &[u8], signature: &[u8]) -> bool {
        ALGORITHMS.into_iter().any(|algorithm| self.check(algorithm, message, signature).is_ok())
    }

    pub fn fingerprint(&self) -> String {
        sha256(&self.0)
    }

    fn check(
        &self,
        algorithm: &dyn SignatureVerificationAlgorithm,
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), webpki::Error> {
        RawPublicKeyEntity::try_from(&self.0)?.verify_signature(algorithm, message, signature)
    }
}

impl fmt::Debug for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PublicKey({})", self.fingerprint())
    }
}

#[cfg(test)]
mod tests;

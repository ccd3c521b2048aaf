//! Key signatures as cosign stores them.
//!
//! cosign 2 puts simple-signing payloads at the tag `sha256-<hex>.sig`. cosign 3 makes a Sigstore
//! bundle a referrer of the artifact, listed by the referrers API or at the tag `sha256-<hex>`.
//! Where a signature is stored proves nothing: the signed text itself must name the digest.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use oci_client::manifest::{ImageIndexEntry, OciDescriptor, OciManifest};
use serde::Deserialize;
use serde_json::Value;

use crate::repository::Repository;
use crate::{Error, PublicKey, Reference};

const SIMPLE_SIGNING_TYPE: &str = "application/vnd.dev.cosign.simplesigning.v1+json";
const SIMPLE_SIGNING_CLAIM: &str = "cosign container image signature";
const SIGNATURE_ANNOTATION: &str = "dev.cosignproject.cosign/signature";
const BUNDLE_TYPE_PREFIX: &str = "application/vnd.dev.sigstore.bundle";
const EMPTY_TYPE: &str = "application/vnd.oci.empty.v1+json";
const IN_TOTO_TYPE: &str = "application/vnd.in-toto+json";
const SIGNATURE_PREDICATE: &str = "https://sigstore.dev/cosign/sign/v1";
const MAX_SIGNATURE_BYTES: u64 = 1 << 20;
/// For each form, and for the signatures within one bundle.
const MAX_SIGNATURES: usize = 100;
/// One failing endpoint does not hide a signature elsewhere; a second ends the search.
const MAX_OUTAGES: usize = 2;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Bundle {
    dsse_envelope: Envelope,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope {
    payload: String,
    payload_type: String,
    signatures: Vec<EnvelopeSignature>,
}

#[derive(Deserialize)]
struct EnvelopeSignature {
    sig: String,
}

/// A claim that some digests are approved, not yet checked against any key.
struct Claim {
    digests: Vec<String>,
    signed_text: Vec<u8>,
    signatures: Vec<Vec<u8>>,
}

/// The best evidence so far, worst first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Finding {
    Unsigned,
    WrongKey,
    OtherDigest,
}

struct Search<'a> {
    repository: &'a mut Repository,
    keys: &'a [PublicKey],
    digest: &'a str,
    finding: Finding,
    /// A place that could not be read may hold the valid signature.
    unread: Option<Error>,
    outages: usize,
}

/// The key among `keys` that signed the manifest `digest`.
pub(crate) async fn verify(
    repository: &mut Repository,
    reference: &Reference,
    digest: &str,
    keys: &[PublicKey],
) -> Result<PublicKey, Error> {
    let mut search = Search { repository, keys, digest, finding: Finding::Unsigned, unread: None, outages: 0 };
    if let Some(key) = search.bundles().await {
        return Ok(key);
    }
    if let Some(key) = search.simple_signatures().await {
        return Ok(key);
    }
    let reference = reference.with_digest(digest).to_string();
    Err(match (search.unread, search.finding) {
        (Some(cause), _) => Error::Signatures { reference, cause: Box::new(cause) },
        (None, Finding::Unsigned) => Error::Unsigned { reference },
        (None, Finding::WrongKey) => Error::WrongKey { reference },
        (None, Finding::OtherDigest) => Error::OtherDigest { reference },
    })
}

impl Search<'_> {
    async fn bundles(&mut self) -> Option<PublicKey> {
        let mut referrers = match self.repository.referrers(self.digest).await {
            Err(error) if error.is_outage() => self.note(Err(error)),
            // Registries without this API refuse it in every possible way.
            listed => listed.ok(),
        }
        .unwrap_or_default();
        if let Some(OciManifest::ImageIndex(index)) = self.manifest(&self.tag()).await {
            referrers.extend(index.manifests);
        }
        referrers.retain(may_be_bundle);
        referrers.truncate(MAX_SIGNATURES);
        for referrer in referrers {
            if let Some(OciManifest::Image(manifest)) = self.manifest(&referrer.digest).await
                && let Some(layer) =
                    manifest.layers.first().filter(|layer| layer.media_type.starts_with(BUNDLE_TYPE_PREFIX))
                && let Some(claim) = self.blob(layer).await.and_then(|bundle| Claim::of_bundle(&bundle))
                && let Some(key) = self.judge(&claim)
            {
                return Some(key);
            }
        }
        None
    }

    async fn simple_signatures(&mut self) -> Option<PublicKey> {
        let OciManifest::Image(mut manifest) = self.manifest(&format!("{}.sig", self.tag())).await? else {
            return None;
        };
        manifest.layers.retain(|layer| layer.media_type == SIMPLE_SIGNING_TYPE);
        // cosign appends, so the newest come last.
        for layer in manifest.layers.iter().rev().take(MAX_SIGNATURES) {
            if let Some(claim) = self.blob(layer).await.and_then(|payload| Claim::of_simple_signing(layer, payload))
                && let Some(key) = self.judge(&claim)
            {
                return Some(key);
            }
        }
        None
    }

    fn judge(&mut self, claim: &Claim) -> Option<PublicKey> {
        let signed =
            |key: &&PublicKey| claim.signatures.iter().any(|signature| key.signed(&claim.signed_text, signature));
        let finding = match self.keys.iter().find(signed) {
            Some(key) if claim.digests.iter().any(|digest| digest == self.digest) => return Some(key.clone()),
            Some(_) => Finding::OtherDigest,
            None => Finding::WrongKey,
        };
        self.finding = self.finding.max(finding);
        None
    }

    fn tag(&self) -> String {
        self.digest.replace(':', "-")
    }

    async fn manifest(&mut self, version: &str) -> Option<OciManifest> {
        if self.outages >= MAX_OUTAGES {
            return None;
        }
        let fetched = self.repository.manifest(version).await;
        self.note(fetched).map(|(_, manifest)| manifest)
    }

    async fn blob(&mut self, layer: &OciDescriptor) -> Option<Vec<u8>> {
        if self.outages >= MAX_OUTAGES {
            return None;
        }
        let fetched = self.repository.blob(layer, MAX_SIGNATURE_BYTES, &None).await;
        self.note(fetched)
    }

    fn note<T>(&mut self, fetched: Result<T, Error>) -> Option<T> {
        match fetched {
            Ok(value) => return Some(value),
            // Absent, or something that cosign did not write, such as a large attestation.
            Err(Error::NotFound { .. } | Error::TooLarge { .. } | Error::Reference { .. }) => {}
            Err(error) if error.is_outage() => {
                self.outages += 1;
                self.unread = Some(error);
            }
            Err(error) => self.unread = self.unread.take().or(Some(error)),
        }
        None
    }
}

impl Claim {
    fn of_simple_signing(layer: &OciDescriptor, payload: Vec<u8>) -> Option<Self> {
        let signature = STANDARD.decode(layer.annotations.as_ref()?.get(SIGNATURE_ANNOTATION)?).ok()?;
        let document: Value = serde_json::from_slice(&payload).ok()?;
        let critical = &document["critical"];
        let digest = critical["image"]["docker-manifest-digest"].as_str()?.to_owned();
        (critical["type"] == SIMPLE_SIGNING_CLAIM).then(|| Self {
            digests: vec![digest],
            signed_text: payload,
            signatures: vec![signature],
        })
    }

    fn of_bundle(bundle: &[u8]) -> Option<Self> {
        let envelope = serde_json::from_slice::<Bundle>(bundle).ok()?.dsse_envelope;
        let payload = STANDARD.decode(&envelope.payload).ok()?;
        let statement: Value = serde_json::from_slice(&payload).ok()?;
        // The same key may attest other things, such as a scan's findings. Those approve nothing.
        if envelope.payload_type != IN_TOTO_TYPE || statement["predicateType"] != SIGNATURE_PREDICATE {
            return None;
        }
        let subjects = statement["subject"].as_array()?.iter();
        let signatures = envelope.signatures.iter().take(MAX_SIGNATURES);
        // DSSE's pre-authentication encoding.
        let preamble = format!("DSSEv1 {} {IN_TOTO_TYPE} {} ", IN_TOTO_TYPE.len(), payload.len());
        Some(Self {
            digests: subjects
                .filter_map(|subject| Some(format!("sha256:{}", subject["digest"]["sha256"].as_str()?)))
                .collect(),
            signed_text: [preamble.as_bytes(), &payload].concat(),
            signatures: signatures.filter_map(|signature| STANDARD.decode(&signature.sig).ok()).collect(),
        })
    }
}

/// Some registries and clients list a referrer under its config's media type, or under none.
fn may_be_bundle(referrer: &ImageIndexEntry) -> bool {
    let kind = referrer.artifact_type.as_deref();
    kind.is_none_or(|kind| kind.starts_with(BUNDLE_TYPE_PREFIX) || kind == EMPTY_TYPE)
}

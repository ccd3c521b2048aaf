//! What a reference last stood for, kept in the cache so that a host can start during an outage.
//!
//! There is a record for each signer, so a pull that checks no signature can neither pass for one
//! that did nor displace it.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::layout::to_json;
use crate::{Artifact, Cache, Credentials, Error, PublicKey, Reference};

const ANY_SIGNER: &str = "any";

#[derive(Serialize, Deserialize)]
struct Record {
    pulled_at: SystemTime,
    digest: String,
    layer_digest: String,
}

/// The records of one reference and account. Its methods block.
pub(crate) struct LastPull {
    cache: Cache,
    reference: Reference,
    account: String,
}

impl LastPull {
    pub fn new(cache: &Cache, reference: &Reference, credentials: &Credentials) -> Self {
        // Not the password: it may have been rotated since, and nothing of it belongs on disk.
        let account = match credentials {
            Credentials::Anonymous => "anonymous".to_owned(),
            Credentials::Basic { username, .. } => format!("user {username:?}"),
            Credentials::Bearer(_) => "token".to_owned(),
        };
        Self { cache: cache.clone(), reference: reference.clone(), account }
    }

    pub fn save(&self, artifact: &Artifact, signer: Option<&PublicKey>) -> Result<(), Error> {
        let record = to_json(&Record {
            pulled_at: SystemTime::now().max(SystemTime::UNIX_EPOCH),
            digest: artifact.digest.clone(),
            layer_digest: artifact.layer_digest.clone(),
        });
        for signer in signer.map(PublicKey::fingerprint).into_iter().chain([ANY_SIGNER.to_owned()]) {
            self.cache.put(&self.key(&signer), &record)?;
        }
        Ok(())
    }

    pub fn load(&self, keys: &[PublicKey]) -> Option<Artifact> {
        let signers = match keys {
            [] => vec![ANY_SIGNER.to_owned()],
            keys => keys.iter().map(PublicKey::fingerprint).collect(),
        };
        let read = |signer: &String| serde_json::from_slice::<Record>(&self.cache.read(&self.key(signer))?).ok();
        let Record { digest, layer_digest, .. } =
            signers.iter().filter_map(read).max_by_key(|record| record.pulled_at)?;
        let wasm = self.cache.read(&blob_key(&self.reference, &layer_digest))?;
        Some(Artifact { digest, wasm, layer_digest })
    }

    fn key(&self, signer: &str) -> String {
        format!("last-pull/v1 {} {signer} {}", self.reference, self.account)
    }
}

/// Names the repository, or any registry could obtain another's private blob by listing its digest.
pub(crate) fn blob_key(reference: &Reference, digest: &str) -> String {
    format!("blob/v1 {} {digest}", reference.name())
}

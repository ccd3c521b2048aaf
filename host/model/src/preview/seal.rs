//! Keeping a diff from those who may read the parent but not the object. The key is an object's UID, which the API
//! server draws at random and gives to its readers.

use std::io::{Read, Write};

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use flate2::Compression;
use flate2::read::DeflateDecoder;
use flate2::write::DeflateEncoder;
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::hmac;
use serde::{Deserialize, Serialize};

use super::diff::MAX_BYTES;
use crate::{ObjectId, json};

/// An object whose readers may see a diff.
#[derive(Clone, Debug)]
pub struct Keyholder {
    /// On the cluster of the change. None is the parent.
    pub id: Option<ObjectId>,
    pub uid: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sealed {
    /// Any one of them opens it.
    pub locks: Vec<Lock>,
    text: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lock {
    /// The path of its keyholder. None is the parent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub holder: Option<String>,
    /// The secret that several keyholders share, sealed. The secret of a sole one is its UID.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    shared: Option<String>,
}

impl Sealed {
    /// The same input gives the same output, so a restart rewrites nothing. None without a keyholder.
    pub fn new(text: &str, holders: &[Keyholder]) -> Option<Self> {
        let secret = match holders {
            [] => return None,
            [only] => only.uid.clone(),
            several => json::short_hash(&several.iter().map(|holder| &*holder.uid).collect::<String>()),
        };
        let mut locks = Vec::new();
        for Keyholder { id, uid } in holders {
            let shared = if holders.len() > 1 { Some(seal(uid, secret.as_bytes())?) } else { None };
            locks.push(Lock { holder: id.as_ref().map(ObjectId::path), shared });
        }
        Some(Self { locks, text: seal(&secret, &deflate(text))? })
    }

    /// None unless the UID is that of the lock's keyholder.
    pub fn open(&self, lock: &Lock, uid: &str) -> Option<String> {
        let secret = match &lock.shared {
            Some(shared) => String::from_utf8(open(uid, shared)?).ok()?,
            None => uid.into(),
        };
        inflate(&open(&secret, &self.text)?, MAX_BYTES)
    }

    pub(super) fn size(&self) -> usize {
        self.text.len()
    }
}

fn derive(secret: &str, purpose: &[u8], data: &[u8]) -> hmac::Tag {
    hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()), &[purpose, data].concat())
}

fn key(secret: &str) -> Option<LessSafeKey> {
    let key = UnboundKey::new(&CHACHA20_POLY1305, derive(secret, b"wasmop preview key", b"").as_ref());
    key.ok().map(LessSafeKey::new)
}

/// The nonce is a keyed hash of the text, so it repeats only where the text does.
fn seal(secret: &str, plain: &[u8]) -> Option<String> {
    let nonce: [u8; NONCE_LEN] = *derive(secret, b"wasmop preview nonce", plain).as_ref().first_chunk()?;
    let mut sealed = plain.to_vec();
    key(secret)?.seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::empty(), &mut sealed).ok()?;
    Some(BASE64_STANDARD_NO_PAD.encode([&nonce[..], &sealed].concat()))
}

fn open(secret: &str, sealed: &str) -> Option<Vec<u8>> {
    let mut bytes = BASE64_STANDARD_NO_PAD.decode(sealed).ok()?;
    let (nonce, rest) = bytes.split_first_chunk_mut::<NONCE_LEN>()?;
    Some(key(secret)?.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::empty(), rest).ok()?.to_vec())
}

pub(super) fn deflate(text: &str) -> Vec<u8> {
    let mut encoder = DeflateEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(text.as_bytes()).and_then(|()| encoder.finish()).unwrap_or_default()
}

/// None if it is damaged, or longer than the limit.
pub(super) fn inflate(bytes: &[u8], limit: usize) -> Option<String> {
    let mut text = String::new();
    let length = DeflateDecoder::new(bytes).take(limit as u64 + 1).read_to_string(&mut text).ok()?;
    (length <= limit).then_some(text)
}

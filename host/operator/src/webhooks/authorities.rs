//! The certificate authorities that an installation's replicas share, and when one takes over from another.
//!
//! Halfway through an authority's life its successor joins the bundle. The successor signs only from halfway between
//! then and the expiry, long after every API server has come to trust it. All of that follows from the stored times, so
//! replicas need not agree on anything else.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair, KeyUsagePurpose,
};
use rustls::ServerConfig;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::PrivateKeyDer;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use wasmop_model::json;

const KEY: &str = "authorities.json";
const VERSION: u64 = 1;
/// An API server's clock may be behind ours.
const BACKDATING: u64 = 3600;
/// For how many seconds the authorities of a deleted Secret stay trusted.
const HANDOVER: u64 = 60;

/// Times are seconds since 1970.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Authority {
    created: u64,
    expires: u64,
    certificate: String,
    key: String,
}

/// The oldest first.
#[derive(Clone, Default, PartialEq)]
pub struct Authorities(Vec<Authority>);

impl Authority {
    fn new(now: u64, lifetime: u64) -> Result<Self, rcgen::Error> {
        let key = KeyPair::generate()?;
        let mut new =
            Self { created: now, expires: now + lifetime, certificate: String::new(), key: key.serialize_pem() };
        new.certificate = new.own_params().self_signed(&key)?.pem();
        Ok(new)
    }

    /// The settings of a server with a new key, which never leaves this process.
    pub fn server_config(&self, name: &str) -> anyhow::Result<Arc<ServerConfig>> {
        let mut params = self.valid_as_long(CertificateParams::new([name.into()])?, "wasmop webhooks");
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        params.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        let certificate = params.signed_by(&key, &Issuer::new(self.own_params(), KeyPair::from_pem(&self.key)?))?;
        let provider = CryptoProvider::get_default().context("the process has no TLS provider")?;
        let config = ServerConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![certificate.into()], PrivateKeyDer::Pkcs8(key.serialize_der().into()))?;
        Ok(Arc::new(config))
    }

    /// Its subject is made again for every signature, so the wording is part of the stored format.
    fn own_params(&self) -> CertificateParams {
        let mut params = self.valid_as_long(CertificateParams::default(), &format!("wasmop CA {}", self.created));
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        params
    }

    fn valid_as_long(&self, mut params: CertificateParams, subject: &str) -> CertificateParams {
        let date = |time| rcgen::date_time_ymd(1970, 1, 1) + Duration::from_secs(time);
        params.not_before = date(self.created.saturating_sub(BACKDATING));
        params.not_after = date(self.expires);
        params.distinguished_name.push(DnType::CommonName, subject);
        params
    }

    fn is_sound(&self) -> bool {
        self.created <= self.expires
            && self.expires <= u32::MAX.into()
            && self.certificate.starts_with("-----BEGIN CERTIFICATE-----")
            && KeyPair::from_pem(&self.key).is_ok()
    }

    fn renewal(&self) -> u64 {
        self.created.midpoint(self.expires)
    }

    fn handover_to(&self, successor: &Self) -> u64 {
        successor.created.midpoint(self.expires)
    }
}

impl Authorities {
    /// None from a Secret that is absent or damaged, which is then made anew.
    pub fn read(secret: &Value) -> anyhow::Result<Self> {
        let stored = BASE64_STANDARD.decode(json::text(&secret["data"][KEY])).unwrap_or_default();
        let stored: Value = serde_json::from_slice(&stored).unwrap_or_default();
        ensure!(
            stored["v"].as_u64().is_none_or(|version| version == VERSION),
            "a later wasmop wrote it; upgrade this one, or delete the Secret"
        );
        let all = Vec::<Authority>::deserialize(&stored["authorities"]).unwrap_or_default();
        Ok(Self(all.into_iter().filter(Authority::is_sound).collect()))
    }

    /// A Secret's `data`.
    pub fn data(&self) -> Value {
        let stored = json!({"v": VERSION, "authorities": self.0}).to_string();
        json!({KEY: BASE64_STANDARD.encode(stored), "ca.crt": BASE64_STANDARD.encode(self.bundle())})
    }

    /// What is to be stored now. `in_use` stands in for a Secret that was deleted, so that no request fails for that.
    pub fn renewed(&self, in_use: &Self, now: u64, lifetime: u64) -> anyhow::Result<Self> {
        let cut_short = |old: &Authority| Authority { expires: old.expires.min(now + HANDOVER), ..old.clone() };
        let is_lost = self.0.is_empty();
        let mut all = if is_lost { Vec::from_iter(in_use.signer(now).map(cut_short)) } else { self.0.clone() };
        all.retain(|authority| now < authority.expires);
        if is_lost || all.last().is_none_or(|newest| newest.renewal() <= now) {
            all.push(Authority::new(now, lifetime).context("no certificate can be made")?);
        }
        Ok(Self(all))
    }

    pub fn signer(&self, now: u64) -> Option<&Authority> {
        let still_signing = self.0.windows(2).find(|pair| now < pair[0].handover_to(&pair[1]));
        still_signing.map(|pair| &pair[0]).or(self.0.last())
    }

    pub fn bundle(&self) -> String {
        self.0.iter().map(|authority| &*authority.certificate).collect()
    }

    /// When `renewed` or `signer` next has another answer.
    pub fn next_change(&self, now: u64) -> Option<u64> {
        let own = self.0.iter().flat_map(|authority| [authority.renewal(), authority.expires]);
        own.chain(self.0.windows(2).map(|pair| pair[0].handover_to(&pair[1]))).filter(|time| *time > now).min()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIFETIME: u64 = 1000;

    fn first() -> Authorities {
        Authorities::default().renewed(&Authorities::default(), 0, LIFETIME).unwrap()
    }

    #[test]
    fn whoever_signs_has_long_been_trusted_and_stays_so() {
        let (mut now, mut stored, mut signers) = (0, first(), Vec::new());
        while now < 3 * LIFETIME {
            now = stored.next_change(now).unwrap();
            stored =
                Authorities::read(&json!({"data": stored.data()})).unwrap().renewed(&stored, now, LIFETIME).unwrap();
            let signer = stored.signer(now).unwrap();
            assert!(now >= signer.created + LIFETIME / 4 && now + LIFETIME / 4 < signer.expires, "at {now}");
            assert!(stored.0.len() <= 2);
            signers.push(signer.created);
        }
        signers.dedup();
        assert_eq!(signers, [0, 500, 1000, 1500, 2000, 2500]);
    }

    #[test]
    fn a_lost_or_damaged_secret_is_replaced_by_a_quick_handover() {
        let damaged = Authorities::read(&json!({"data": {KEY: "bm8="}})).unwrap();
        let (old, now) = (first(), 100);
        let new = damaged.renewed(&old, now, LIFETIME).unwrap();
        assert!(new.signer(now).unwrap().key == old.0[0].key && new.signer(now + HANDOVER / 2).unwrap().created == now);
        assert!(!new.renewed(&new, now + HANDOVER, LIFETIME).unwrap().bundle().contains(&old.bundle()));
    }

    #[test]
    fn after_a_long_outage_a_new_authority_signs_at_once() {
        let now = 2 * LIFETIME;
        assert_eq!(first().renewed(&Authorities::default(), now, LIFETIME).unwrap().signer(now).unwrap().created, now);
    }

    #[test]
    fn a_later_format_is_left_alone() {
        assert!(Authorities::read(&json!({"data": {KEY: BASE64_STANDARD.encode(r#"{"v":2}"#)}})).is_err());
    }
}

//! The JSON Web Token by which a GitHub App proves that it holds its key.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::Timestamp;
use ring::rand::SystemRandom;
use ring::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use serde_json::json;

const UNUSABLE_KEY: &str =
    "its private key is no unencrypted RSA key of 2048 to 4096 bits in PEM form; use the file that GitHub generates";

pub fn sign(app_id: &str, pem: &str, now: Timestamp) -> Result<String, &'static str> {
    let pem = pem.trim_start_matches('\u{feff}').lines().map(str::trim).collect::<Vec<_>>().join("\n");
    let key = match PrivateKeyDer::from_pem_slice(pem.as_bytes()) {
        Ok(PrivateKeyDer::Pkcs1(der)) => RsaKeyPair::from_der(der.secret_pkcs1_der()),
        Ok(PrivateKeyDer::Pkcs8(der)) => RsaKeyPair::from_pkcs8(der.secret_pkcs8_der()),
        _ => return Err(UNUSABLE_KEY),
    };
    let key = key.map_err(|_| UNUSABLE_KEY)?;
    // GitHub takes up to ten minutes by its own clock, which may differ from ours either way.
    let claims = json!({"iss": app_id, "iat": now.as_second() - 60, "exp": now.as_second() + 300});
    let parts = [json!({"alg": "RS256", "typ": "JWT"}), claims];
    let signed = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    let mut signature = vec![0; key.public().modulus_len()];
    key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), signed.as_bytes(), &mut signature).map_err(|_| UNUSABLE_KEY)?;
    Ok(format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)))
}

use crate::oci::PublicKey;

const P256: &str = "\
-----BEGIN PUBLIC KEY-----
MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEndbLwwCfSZQvwCJDXRgrr8fCZFQz
FEMKhPZLnpqoGXQ4px88pKryaR5faQRcaYd44YqMdzKW7tQoBtYmRcPH7g==
-----END PUBLIC KEY-----
";
const ED25519: &str = "\
-----BEGIN PUBLIC KEY-----
MCowBQYDK2VwAyEAMF/vYk+lVXkxLMo2dRVewf1Xqk0CC53BjJ0PyD2L4hU=
-----END PUBLIC KEY-----
";
const SECP256K1: &str = "\
-----BEGIN PUBLIC KEY-----
MFYwEAYHKoZIzj0CAQYFK4EEAAoDQgAEjGZle+uR9V7BI9kdrDu0siMWsBFdX+7j
TIPLBxFK0Fscfe1Reiyf6xvxA8we0basizpIe36oAnxA/ifckLO3MQ==
-----END PUBLIC KEY-----
";

#[test]
fn a_key_is_the_same_however_it_was_saved() {
    let key = PublicKey::from_pem(P256).unwrap();
    for saved in [
        P256.replace('\n', "\r\n"),
        format!("\u{feff}{P256}"),
        format!("\n# the release key\n{}", P256.trim()),
        P256.replace('\n', "\n    "),
    ] {
        assert_eq!(PublicKey::from_pem(&saved).unwrap(), key, "{saved:?}");
    }
}

#[test]
fn what_is_not_one_usable_public_key_is_refused_with_the_reason() {
    for (text, cause) in [
        (String::new(), "not a PEM block"),
        (P256.replace("PUBLIC KEY", "CERTIFICATE"), "not a PEM block"),
        (P256.replace("PUBLIC", "ENCRYPTED SIGSTORE PRIVATE"), "is a private key"),
        (P256.repeat(2), "several keys"),
        (P256.replace("MFkw", "AAAA"), "damaged"),
        (ED25519.into(), "unsupported"),
        (SECP256K1.into(), "unsupported"),
    ] {
        let message = PublicKey::from_pem(&text).unwrap_err().to_string();
        assert!(message.contains(cause), "{text}: {message}");
    }
}

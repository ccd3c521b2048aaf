//! TLS with certificates that a user gave as authorities.

use std::sync::Arc;

use reqwest::ClientBuilder;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

/// Accepts what its certificates have signed and, as Go and OpenSSL do, those certificates themselves. The server's
/// name and the dates are checked either way.
#[derive(Debug)]
pub struct Authorities {
    given: Vec<CertificateDer<'static>>,
    roots: RootCertStore,
    provider: Arc<CryptoProvider>,
}

impl Authorities {
    /// Trusts only what is in these PEM bundles. The error says what is wrong with one.
    pub fn from_pem(bundles: &[impl AsRef<[u8]>]) -> Result<Self, String> {
        let (mut given, mut roots) = (Vec::new(), RootCertStore::empty());
        for bundle in bundles {
            let before = given.len();
            for certificate in CertificateDer::pem_slice_iter(crate::without_bom(bundle.as_ref())) {
                let certificate = certificate.map_err(|_| "it is not valid PEM")?;
                roots.add(certificate.clone()).map_err(|error| error.to_string())?;
                given.push(certificate);
            }
            if given.len() == before {
                return Err("it holds no certificate".into());
            }
        }
        #[allow(deprecated, reason = "the host has one TLS provider, and that is ring")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        Ok(Self { given, roots, provider })
    }

    /// Reads the system's roots, so it blocks.
    pub fn and_the_systems(mut self) -> Self {
        self.roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        self
    }

    /// Replaces all of the builder's TLS settings. `identity` is a client's certificates and key, as PEM.
    pub fn secure(self, builder: ClientBuilder, identity: Option<&[u8]>) -> Result<ClientBuilder, Error> {
        let mut tls = self.config(identity)?;
        tls.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        Ok(builder.tls_backend_preconfigured(tls))
    }

    pub(crate) fn config(self, identity: Option<&[u8]>) -> Result<ClientConfig, Error> {
        let tls = ClientConfig::builder_with_provider(self.provider.clone()).with_safe_default_protocol_versions()?;
        let tls = tls.dangerous().with_custom_certificate_verifier(Arc::new(self));
        let Some(pem) = identity else {
            return Ok(tls.with_no_client_auth());
        };
        // The parser's own message could quote the key.
        let unreadable = |_| Error::General("it takes a PEM certificate and a PEM key".into());
        let chain = CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>().map_err(unreadable)?;
        tls.with_client_auth_cert(chain, PrivateKeyDer::from_pem_slice(pem).map_err(unreadable)?)
    }
}

impl ServerCertVerifier for Authorities {
    fn verify_server_cert(
        &self,
        presented: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let parsed = ParsedCertificate::try_from(presented)?;
        let is_given = self.given.iter().any(|given| given[..] == presented[..]);
        let intermediates = if is_given { &[][..] } else { intermediates };
        let algorithms = self.provider.signature_verification_algorithms.all;
        match verify_server_cert_signed_by_trust_anchor(&parsed, &self.roots, intermediates, now, algorithms) {
            Err(Error::InvalidCertificate(fault)) if is_given && lacks_only_an_issuer(&fault) => {}
            chain => chain?,
        }
        verify_server_name(&parsed, name)?;
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.provider.signature_verification_algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.provider.signature_verification_algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}

/// webpki finds these only after the dates have passed its check, which a test below holds it to.
fn lacks_only_an_issuer(fault: &CertificateError) -> bool {
    match fault {
        CertificateError::UnknownIssuer => true,
        // `openssl req -x509` marks what it makes as an authority. rustls has no variant for this.
        CertificateError::Other(other) => other.to_string().contains("CaUsedAsEndEntity"),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    // Both are for git.test, and valid from 2020 to 2030.
    /// Signed by itself, and marked as an authority.
    const SELF_SIGNED: &str = "-----BEGIN CERTIFICATE-----
MIIBMjCB2aADAgECAgEBMAoGCCqGSM49BAMCMA4xDDAKBgNVBAMMA293bjAeFw0y
MDAxMDEwMDAwMDBaFw0zMDAxMDEwMDAwMDBaMA4xDDAKBgNVBAMMA293bjBZMBMG
ByqGSM49AgEGCCqGSM49AwEHA0IABFDe/+8q8tyFX7y3qACE3nFPoDj3jTlR4lm9
48/zK9mcD38iMg9wiT6bWpZyqUB0Ol1J6OjJ+dHLhG4VLCTRlMujKDAmMBMGA1Ud
EQQMMAqCCGdpdC50ZXN0MA8GA1UdEwEB/wQFMAMBAf8wCgYIKoZIzj0EAwIDSAAw
RQIhANdE4hjoCJI9Q/HvwF/TVbGyzzXifh8q7KnayoNbRX96AiAymIZJl+TwwfdU
ibBttyEi551bR4uzheekeV5+f1POLA==
-----END CERTIFICATE-----
";
    /// Signed by an authority that is not here.
    const ISSUED: &str = "-----BEGIN CERTIFICATE-----
MIIBODCB36ADAgECAgEBMAoGCCqGSM49BAMCMBQxEjAQBgNVBAMMCWF1dGhvcml0
eTAeFw0yMDAxMDEwMDAwMDBaFw0zMDAxMDEwMDAwMDBaMBExDzANBgNVBAMMBmlz
c3VlZDBZMBMGByqGSM49AgEGCCqGSM49AwEHA0IABO55VFpiKY8CQ0BSk+jz4/BW
jpiK6d0Q4e8gv50cEdHSH+iSiy3yv6ufeAMoHztYjHHnMSgruutyaBLwWVjeiTuj
JTAjMBMGA1UdEQQMMAqCCGdpdC50ZXN0MAwGA1UdEwEB/wQCMAAwCgYIKoZIzj0E
AwIDSAAwRQIhAO2GBMjPaIaBn0LtxIwcPQJ+dj3RTNx8t2iq95Gxol99AiAZ4Ebu
wU2hlBLsoku5f5AndI+ETw2WVj2XXSefOiYdEg==
-----END CERTIFICATE-----
";

    fn verify(given: &str, presented: &str, name: &'static str, year: u64) -> Result<ServerCertVerified, Error> {
        let presented = CertificateDer::from_pem_slice(presented.as_bytes()).unwrap();
        let now = UnixTime::since_unix_epoch(Duration::from_secs((year - 1970) * 365 * 86_400));
        let name = ServerName::try_from(name).unwrap();
        Authorities::from_pem(&[given]).unwrap().verify_server_cert(&presented, &[], &name, &[], now)
    }

    #[test]
    fn a_servers_own_certificate_is_trusted_if_given_for_its_name_and_between_its_dates() {
        for (own, other) in [(SELF_SIGNED, ISSUED), (ISSUED, SELF_SIGNED)] {
            verify(own, own, "git.test", 2025).unwrap();
            verify(&format!("\u{feff}{other}{own}").replace('\n', "\r\n"), own, "git.test", 2025).unwrap();
            assert!(verify(other, own, "git.test", 2025).is_err());
            for (name, year, fault) in [
                ("other.test", 2025, "NotValidForName"),
                ("git.test", 2019, "NotValidYet"),
                ("git.test", 2031, "Expired"),
            ] {
                let error = verify(own, own, name, year).unwrap_err();
                assert!(format!("{error:?}").contains(fault), "{error:?}");
            }
        }
    }
}

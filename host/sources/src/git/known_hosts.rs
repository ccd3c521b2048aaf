//! Checks an SSH host key against the text of a known_hosts file.

use gix::glob::wildmatch;
use ring::hmac;
use russh::keys::ssh_key::known_hosts::{Entry, HostPatterns, Marker};
use russh::keys::{Algorithm, HashAlg, PublicKey};

use crate::Error;

pub const DEFAULT_PORT: u16 = 22;

/// What the file says about one host and port.
pub struct KnownHost {
    host: String,
    port: u16,
    trusted: Vec<PublicKey>,
    revoked: Vec<PublicKey>,
}

impl KnownHost {
    /// Skips the lines that it cannot read, as OpenSSH does.
    pub fn new(text: &str, host: &str, port: u16) -> Self {
        let mut known = Self { host: host.into(), port, trusted: Vec::new(), revoked: Vec::new() };
        let name = known.name();
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
        let entries = lines.filter(|line| !line.starts_with('#')).filter_map(|line| line.parse::<Entry>().ok());
        for entry in entries.filter(|entry| names(entry.host_patterns(), &name)) {
            match entry.marker() {
                None => known.trusted.push(entry.public_key().clone()),
                Some(Marker::Revoked) => known.revoked.push(entry.public_key().clone()),
                Some(Marker::CertAuthority) => {}
            }
        }
        known
    }

    /// Whether a key of this type is on file. A server has several, and must be asked for that one.
    pub fn has(&self, algorithm: &Algorithm) -> bool {
        let is_rsa = |algorithm: &Algorithm| matches!(algorithm, Algorithm::Rsa { .. });
        let mut on_file = self.trusted.iter().map(PublicKey::algorithm);
        on_file.any(|known| known == *algorithm || (is_rsa(&known) && is_rsa(algorithm)))
    }

    pub fn check(&self, key: &PublicKey) -> Result<(), Error> {
        let among = |keys: &[PublicKey]| keys.iter().any(|known| known.key_data() == key.key_data());
        let (host, fingerprint) = (self.name(), key.fingerprint(HashAlg::Sha256).to_string());
        if among(&self.revoked) {
            Err(Error::WrongHostKey { host, fingerprint, problem: "is revoked" })
        } else if among(&self.trusted) {
            Ok(())
        } else if self.trusted.is_empty() {
            let command = format!("ssh-keyscan -p {} {}", self.port, self.host);
            Err(Error::UnknownHostKey { host, fingerprint, command })
        } else {
            Err(Error::WrongHostKey { host, fingerprint, problem: "differs from the one" })
        }
    }

    fn name(&self) -> String {
        match self.port {
            DEFAULT_PORT => self.host.clone(),
            port => format!("[{}]:{port}", self.host),
        }
    }
}

fn names(patterns: &HostPatterns, name: &str) -> bool {
    match patterns {
        HostPatterns::HashedName { salt, hash } => {
            let key = hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, salt);
            hmac::verify(&key, name.as_bytes(), hash).is_ok()
        }
        HostPatterns::Patterns(patterns) => {
            // Only `*` and `?` are special: brackets set a host off from its port.
            let matches = |pattern: &str| {
                wildmatch(pattern.replace('[', "\\[").as_str().into(), name.into(), wildmatch::Mode::IGNORE_CASE)
            };
            let excluded = patterns.iter().filter_map(|pattern| pattern.strip_prefix('!')).any(matches);
            !excluded && patterns.iter().any(|pattern| matches(pattern))
        }
    }
}

#[cfg(test)]
mod tests {
    use russh::keys::ssh_key::public::{Ed25519PublicKey, KeyData};

    use super::*;

    #[test]
    fn a_key_is_trusted_only_for_the_hosts_and_ports_that_its_line_names() {
        let [key, other] = [1, 2].map(|byte| PublicKey::from(KeyData::Ed25519(Ed25519PublicKey([byte; 32]))));
        for (text, port, expected) in [
            ("git.example.com KEY", 22, "trusted"),
            ("\u{feff}a,GIT.example.com\tKEY a comment\r\n", 22, "trusted"),
            ("nonsense\n\ngit.example.com OTHER\n  *.example.com KEY", 22, "trusted"),
            ("[git.example.???]:2222 KEY", 2222, "trusted"),
            ("git.example.com KEY", 2222, "is not known"),
            ("[git.example.com]:2222 KEY", 22, "is not known"),
            ("*.example.com,!git.* KEY", 22, "is not known"),
            ("#a,git.example.com KEY", 22, "is not known"),
            ("@cert-authority * KEY", 22, "is not known"),
            ("git.example.com OTHER", 22, "differs"),
            ("git.example.com KEY\n@revoked * KEY", 22, "is revoked"),
        ] {
            let text = text.replace("KEY", &key.to_openssh().unwrap());
            let text = text.replace("OTHER", &other.to_openssh().unwrap());
            let verdict = KnownHost::new(&text, "git.example.com", port).check(&key);
            let verdict = verdict.map_or_else(|error| error.to_string(), |()| "trusted".into());
            assert!(verdict.contains(expected), "{text}: {verdict}");
        }
    }
}

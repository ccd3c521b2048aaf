//! Runs git-upload-pack on a server over SSH.

use std::sync::Arc;

use bytes::Bytes;
use russh::client::{self, GexParams, Handle, Msg};
use russh::keys::{self, HashAlg, PrivateKey, PrivateKeyWithHashAlg, PublicKeyOrCertificate};
use russh::{Channel, ChannelMsg, Disconnect, kex};
use tokio::time::timeout;

use super::known_hosts::{DEFAULT_PORT, KnownHost};
use super::wire::{self, FLUSH, Wire};
use crate::endpoint::Endpoint;
use crate::error::{excerpt, root_cause};
use crate::{Error, limits};

const DEFAULT_USER: &str = "git";
const KEPT_COMPLAINT_BYTES: usize = 1024;

/// Without a known host it accepts any key.
struct HostCheck(Option<KnownHost>);

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error(transparent)]
    Explained(#[from] Error),
    #[error(transparent)]
    Ssh(#[from] russh::Error),
}

impl client::Handler for HostCheck {
    type Error = Failure;

    async fn check_server_key(&mut self, presented: &PublicKeyOrCertificate) -> Result<bool, Failure> {
        match (&self.0, presented) {
            (None, _) => Ok(true),
            (Some(known), PublicKeyOrCertificate::PublicKey { key, .. }) => Ok(known.check(key).map(|()| true)?),
            (Some(_), PublicKeyOrCertificate::Certificate(_)) => Ok(false),
        }
    }
}

pub async fn carry(endpoint: &Endpoint, mut wire: Wire) -> Result<(), Error> {
    let carrying = async {
        let session = timeout(limits::SILENCE_TIME, log_in(endpoint)).await.map_err(|_| wire.silent())??;
        let mut channel = session.channel_open_session().await?;
        // A server that ignores this speaks version 0.
        channel.set_env(false, "GIT_PROTOCOL", "version=2").await?;
        let path = gix::quote::single(endpoint.path.as_str().into());
        channel.exec(true, format!("git-upload-pack {path}")).await?;
        let relayed = relay(endpoint, &mut channel, &mut wire).await;
        let _ = session.disconnect(Disconnect::ByApplication, "", "").await;
        relayed
    };
    carrying.await.map_err(|failure| match failure {
        Failure::Explained(error) => error,
        Failure::Ssh(error) => Error::Unreachable { url: endpoint.url.to_string(), cause: root_cause(&error) },
    })
}

async fn log_in(endpoint: &Endpoint) -> Result<Handle<HostCheck>, Failure> {
    let url = endpoint.url.to_string();
    let credentials = &endpoint.credentials;
    let key = private_key(endpoint).await?;
    let known = KnownHost::new(&endpoint.known_hosts, endpoint.host(), endpoint.url.port().unwrap_or(DEFAULT_PORT));
    let mut config = client::Config { inactivity_timeout: Some(2 * limits::SILENCE_TIME), ..Default::default() };
    // OpenSSH takes these, and russh by default does not. The curves go before the slower groups.
    config.gex = GexParams::new(2048, 8192, 8192)?;
    let exchanges = config.preferred.kex.to_mut();
    let groups = exchanges.iter().position(|name| *name == kex::DH_GEX_SHA256).unwrap_or(exchanges.len());
    exchanges.splice(groups..groups, [kex::ECDH_SHA2_NISTP256, kex::ECDH_SHA2_NISTP384, kex::ECDH_SHA2_NISTP521]);
    config.preferred.key.to_mut().sort_by_key(|algorithm| !known.has(algorithm));

    let stream = wire::connect(endpoint, DEFAULT_PORT).await?;
    let check = HostCheck((!endpoint.insecure).then_some(known));
    let mut session = client::connect_stream(Arc::new(config), stream, check).await?;

    let in_url = Some(crate::endpoint::decode(endpoint.url.username())).filter(|user| !user.is_empty());
    let user = in_url.as_deref().or(credentials.username.as_deref()).unwrap_or(DEFAULT_USER);
    let password = credentials.password.as_ref().or(credentials.token.as_ref());
    if key.is_none() && password.is_none() {
        return Err(Error::NeedsCredentials { url }.into());
    }
    if let Some(key) = key {
        let hash = match key.algorithm().is_rsa() {
            true => session.best_supported_rsa_hash().await?.unwrap_or(Some(HashAlg::Sha256)),
            false => None,
        };
        let key = PrivateKeyWithHashAlg::new(Arc::new(key), hash);
        if session.authenticate_publickey(user, key).await?.success() {
            return Ok(session);
        }
    }
    if let Some(password) = password
        && session.authenticate_password(user, password).await?.success()
    {
        return Ok(session);
    }
    Err(Error::RefusedCredentials { url }.into())
}

async fn private_key(endpoint: &Endpoint) -> Result<Option<PrivateKey>, Error> {
    let Some(text) = &endpoint.credentials.ssh_private_key else {
        return Ok(None);
    };
    let text = text.trim_start_matches('\u{feff}').lines().map(str::trim).collect::<Vec<_>>().join("\n");
    let passphrase = endpoint.credentials.ssh_passphrase.clone();
    let has_passphrase = passphrase.is_some();
    // Deriving a key from a passphrase is slow on purpose.
    let decoded = tokio::task::spawn_blocking(move || keys::decode_secret_key(&text, passphrase.as_deref()));
    decoded.await?.map(Some).map_err(|error| Error::Credential {
        url: endpoint.url.to_string(),
        field: "SSH private key",
        cause: match error {
            keys::Error::KeyIsEncrypted => "it needs a passphrase",
            _ if has_passphrase => "the passphrase is wrong, or it is no OpenSSH or PEM key",
            _ => "it is no OpenSSH or PEM key",
        }
        .into(),
    })
}

async fn relay(endpoint: &Endpoint, channel: &mut Channel<Msg>, wire: &mut Wire) -> Result<(), Failure> {
    let mut complaint = Vec::new();
    loop {
        tokio::select! {
            request = wire.requests.recv() => {
                let is_last = request.is_none();
                let sent = channel.data_bytes(request.unwrap_or(Bytes::from_static(FLUSH))).await;
                if is_last || sent.is_err() {
                    return Ok(());
                }
            }
            message = timeout(limits::SILENCE_TIME, channel.wait()) => match message.map_err(|_| wire.silent())? {
                Some(ChannelMsg::Data { data }) => _ = wire.feed(data).await?,
                Some(ChannelMsg::ExtendedData { data, .. }) if complaint.len() < KEPT_COMPLAINT_BYTES => {
                    complaint.extend_from_slice(&data);
                }
                Some(ChannelMsg::Close | ChannelMsg::Failure) | None => break,
                Some(_) => {}
            },
        }
    }
    if wire.received > 0 {
        return Ok(());
    }
    let cause = match excerpt(&String::from_utf8_lossy(&complaint)) {
        silence if silence.is_empty() => "the server did not run git-upload-pack".into(),
        complaint => complaint,
    };
    Err(Error::NoRepository { url: endpoint.url.to_string(), cause }.into())
}

//! A pipe between gix's blocking client and an asynchronous transport.

use std::io::{self, Read, Write};
use std::mem;

use bytes::{Buf, Bytes, BytesMut};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::mpsc;
use tokio::time::timeout;
use tower::ServiceExt;
use wasmop_registry::{Proxy, Route, guard};

use crate::endpoint::Endpoint;
use crate::error::root_cause;
use crate::{Error, limits};

/// Ends a list of lines and, in place of a request, the conversation.
pub const FLUSH: &[u8] = b"0000";
const DAEMON_PORT: u16 = 9418;

/// The transport's end. Dropping it is the end of the stream for the client.
pub struct Wire {
    url: String,
    /// What the client wrote, flush by flush. It closes when the client is done.
    pub requests: mpsc::UnboundedReceiver<Bytes>,
    replies: mpsc::Sender<Bytes>,
    pub limit: u64,
    pub received: u64,
}

pub struct Incoming {
    replies: mpsc::Receiver<Bytes>,
    unread: Bytes,
}

pub struct Outgoing {
    requests: mpsc::UnboundedSender<Bytes>,
    unsent: Vec<u8>,
}

pub fn new(url: String, limit: u64) -> (Wire, Incoming, Outgoing) {
    let (request_sender, requests) = mpsc::unbounded_channel();
    let (replies, reply_receiver) = mpsc::channel(16);
    (
        Wire { url, requests, replies, limit, received: 0 },
        Incoming { replies: reply_receiver, unread: Bytes::new() },
        Outgoing { requests: request_sender, unsent: Vec::new() },
    )
}

impl Wire {
    /// Hands the server's bytes to the client. False once it has stopped reading.
    pub async fn feed(&mut self, bytes: Bytes) -> Result<bool, Error> {
        self.received += bytes.len() as u64;
        if self.received > self.limit {
            return Err(Error::too_large(&self.url, self.limit, "for a download"));
        }
        Ok(self.replies.send(bytes).await.is_ok())
    }

    pub fn silent(&self) -> Error {
        Error::TimedOut { url: self.url.clone(), step: "answer", seconds: limits::SILENCE_TIME.as_secs() }
    }

    /// Carries a conversation with `git daemon`.
    pub async fn carry_tcp(mut self, endpoint: &Endpoint) -> Result<(), Error> {
        let mut stream = connect(endpoint, DAEMON_PORT).await?;
        let mut buffer = BytesMut::new();
        // The client reports a stream that ends early, with the server's last words if it had any.
        loop {
            buffer.reserve(1 << 16);
            tokio::select! {
                request = self.requests.recv() => {
                    let sent = stream.write_all(request.as_deref().unwrap_or(FLUSH)).await;
                    if request.is_none() || sent.is_err() {
                        return Ok(());
                    }
                }
                read = timeout(limits::SILENCE_TIME, stream.read_buf(&mut buffer)) => {
                    if read.map_err(|_| self.silent())?.unwrap_or(0) == 0 {
                        return Ok(());
                    }
                    self.feed(buffer.split().freeze()).await?;
                }
            }
        }
    }
}

pub async fn connect(endpoint: &Endpoint, default_port: u16) -> Result<TcpStream, Error> {
    let port = endpoint.url.port().unwrap_or(default_port);
    let open = async {
        match endpoint.proxy.as_ref().filter(|proxy| proxy.serves(&endpoint.url)) {
            Some(proxy) => tunnel(proxy, endpoint.url.host_str().unwrap_or_default(), port).await,
            None => TcpStream::connect(&guard::resolve(endpoint.host(), port).await?[..]).await,
        }
    };
    let connecting = async {
        let stream = timeout(limits::CONNECT_TIME, open).await??;
        stream.set_nodelay(true).map(|()| stream)
    };
    let unreachable = |error: io::Error| Error::Unreachable { url: endpoint.url.to_string(), cause: error.to_string() };
    connecting.await.map_err(unreachable)
}

async fn tunnel(proxy: &Proxy, host: &str, port: u16) -> io::Result<TcpStream> {
    let target = format!("https://{host}:{port}");
    let stream = match proxy.route(guard::connector()) {
        Route::Connect(tunnel) => {
            tunnel.oneshot(target.parse().map_err(io::Error::other)?).await.map_err(|error| root_cause(&error))
        }
        Route::Socks(socks) => {
            socks.oneshot(target.parse().map_err(io::Error::other)?).await.map_err(|error| error.to_string())
        }
    };
    let failed = |cause| io::Error::other(format!("through the proxy {}: {cause}", proxy.address()));
    Ok(stream.map_err(failed)?.into_inner())
}

impl Read for Incoming {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.unread.is_empty() {
            match self.replies.blocking_recv() {
                Some(bytes) => self.unread = bytes,
                None => return Ok(0),
            }
        }
        (&mut self.unread).reader().read(buffer)
    }
}

impl Write for Outgoing {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Write::write(&mut self.unsent, bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        if !self.unsent.is_empty() {
            // If the transport is gone, the next read says so.
            let _ = self.requests.send(mem::take(&mut self.unsent).into());
        }
        Ok(())
    }
}

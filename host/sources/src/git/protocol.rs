//! The upload-pack conversation, in version 2 or, with older servers, version 0. It blocks.

use std::cell::RefCell;
use std::fs::File;
use std::io::{BufRead, Write};
use std::ops::ControlFlow;
use std::rc::Rc;

use gix::ObjectId;
use gix::progress::Discard;
use gix::protocol::command::Feature;
use gix::protocol::fetch::{Arguments, Response};
use gix::protocol::transport::client::git::ConnectMode;
use gix::protocol::transport::client::git::blocking_io::Connection;
use gix::protocol::transport::{Protocol, Service};
use gix::protocol::{self, Command, Handshake, LsRefsCommand};

use super::refs::Refs;
use super::wire::{Incoming, Outgoing};
use crate::Error;
use crate::endpoint::Endpoint;
use crate::error::excerpt;
use crate::http::AGENT;

pub struct Link {
    url: String,
    connection: Connection<Incoming, Outgoing>,
}

pub enum Want {
    /// One commit or tag, without history.
    Commit(ObjectId),
    /// Everything that these reach.
    History(Vec<ObjectId>),
}

impl Link {
    pub fn new(endpoint: &Endpoint, incoming: Incoming, outgoing: Outgoing) -> Self {
        let url = &endpoint.url;
        let mode = if url.scheme() == "git" { ConnectMode::Daemon } else { ConnectMode::Process };
        let host = url.host_str().map(|host| (host, url.port()));
        let path = endpoint.path.as_str();
        let connection = Connection::new(incoming, outgoing, Protocol::V2, path, host, mode, false);
        Self { url: url.to_string(), connection }
    }

    fn greet(&mut self) -> Result<Handshake, Error> {
        let greeting =
            protocol::handshake(&mut self.connection, Service::UploadPack, |_| Ok(None), Vec::new(), &mut Discard);
        let greeting = greeting.map_err(|error| match cause(&error) {
            // All that `git daemon` says of a repository that it does not have.
            cause if cause.contains("not exported") => Error::NoRepository { url: self.url.clone(), cause },
            cause => unusable(&self.url, cause),
        })?;
        let format = greeting.capabilities.capability("object-format");
        if format.is_some_and(|format| format.supports("sha1") == Some(false)) {
            return Err(unusable(&self.url, "only SHA-1 repositories are supported".into()));
        }
        Ok(greeting)
    }
}

pub fn list(mut link: Link) -> Result<Refs, Error> {
    let greeting = link.greet()?;
    let refs = match greeting.refs {
        Some(refs) => refs,
        // An empty repository in version 0.
        None if greeting.server_protocol_version != Protocol::V2 => Vec::new(),
        None => LsRefsCommand::new(None, &greeting.capabilities, agent())
            .invoke_blocking(&mut link.connection, &mut Discard, false)
            .map_err(|error| unusable(&link.url, cause(&error)))?,
    };
    Ok(Refs::new(refs))
}

/// Writes the pack to `file`. False if the server declines to send one.
pub fn fetch(mut link: Link, want: &Want, mut file: File) -> Result<bool, Error> {
    let greeting = link.greet()?;
    let (url, version) = (&link.url, greeting.server_protocol_version);
    let mut features = Command::Fetch.default_features(version, &greeting.capabilities);
    features.retain(|(name, _)| *name != "sideband-all");
    features.push(agent());
    if version != Protocol::V2 && !features.iter().any(|(name, _)| name.starts_with("side-band")) {
        return Err(unusable(url, "it lacks git's side-band capability".into()));
    }

    let mut arguments = Arguments::new(version, features, false);
    match want {
        Want::Commit(id) => {
            // In version 0 a tagged commit has to be asked for by its tag.
            let advertised = greeting.refs.and_then(|refs| Refs::new(refs).pointing_at(&id.to_string()));
            let serves_any = ["allow-reachable-sha1-in-want", "allow-tip-sha1-in-want"];
            let serves_any = serves_any.iter().any(|name| greeting.capabilities.contains(name));
            if version != Protocol::V2 && advertised.is_none() && !serves_any {
                return Ok(false);
            }
            arguments.want(advertised.unwrap_or(*id));
            if arguments.can_use_deepen() {
                arguments.deepen(1);
            }
        }
        Want::History(tips) => {
            for tip in tips {
                arguments.want(tip);
            }
        }
    }

    let mut reader = arguments.send(&mut link.connection, true).map_err(|error| unusable(url, error.to_string()))?;
    if !Response::from_line_reader(version, &mut reader, true, false).is_ok_and(|response| response.has_pack()) {
        return Ok(false);
    }
    let complaint = Rc::new(RefCell::new(None));
    let heard = complaint.clone();
    reader.set_progress_handler(Some(Box::new(move |is_error, text| {
        if !is_error || text.is_empty() {
            return ControlFlow::Continue(());
        }
        heard.replace(Some(excerpt(&String::from_utf8_lossy(text))));
        ControlFlow::Break(())
    })));
    loop {
        let bytes = reader.fill_buf().map_err(|error| Error::Unreachable {
            url: url.clone(),
            cause: complaint
                .take()
                .unwrap_or_else(|| format!("the pack was cut short: {}", excerpt(&error.to_string()))),
        })?;
        if bytes.is_empty() {
            return Ok(true);
        }
        file.write_all(bytes).map_err(Error::cache)?;
        let count = bytes.len();
        reader.consume(count);
    }
}

pub fn unusable(url: &str, cause: String) -> Error {
    Error::Protocol { url: url.into(), cause, expected: "a git repository" }
}

pub fn cause(error: &gix::Error) -> String {
    excerpt(&error.probable_cause().to_string())
}

fn agent() -> Feature {
    ("agent", Some(AGENT.into()))
}

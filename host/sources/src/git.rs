//! Lists and fetches git repositories. There is no local clone: a fetch asks for one commit and
//! turns the pack into a tree, so no git configuration, hook or filter can have a say.

use std::fs::File;

use gix::ObjectId;

use crate::endpoint::{Endpoint, VisitedUrls};
use crate::http::Clients;
use crate::{Error, limits};

mod known_hosts;
pub mod pack;
mod protocol;
pub mod refs;
mod smart_http;
mod ssh;
mod wire;

use protocol::{Link, Want};
use refs::Refs;

pub struct Repository<'a> {
    pub clients: &'a Clients,
    pub endpoint: &'a Endpoint,
    pub visited_urls: &'a VisitedUrls,
}

impl Repository<'_> {
    pub async fn list(&self) -> Result<Refs, Error> {
        self.converse(limits::LISTING_BYTES, protocol::list).await
    }

    /// Writes to the empty `file` a pack that holds `commit`, if the repository has it.
    /// `commit` may be abbreviated.
    pub async fn fetch(&self, commit: &str, file: &File) -> Result<(), Error> {
        if let Ok(id) = ObjectId::from_hex(commit.as_bytes())
            && self.download(Want::Commit(id), file).await?
        {
            return Ok(());
        }
        // No server expands an abbreviation, and some serve only what a ref points at.
        let refs = self.list().await?;
        let want = refs.pointing_at(commit).map_or_else(|| Want::History(refs.tips()), Want::Commit);
        if matches!(&want, Want::History(tips) if tips.is_empty()) {
            return Err(no_commit(self.endpoint.url.as_str(), commit));
        }
        if self.download(want, file).await? {
            return Ok(());
        }
        Err(protocol::unusable(self.endpoint.url.as_str(), "it will not send its own refs".into()))
    }

    /// False if the server declines.
    async fn download(&self, want: Want, file: &File) -> Result<bool, Error> {
        let file = file.try_clone().map_err(Error::cache)?;
        self.converse(limits::PACK_BYTES, move |link| protocol::fetch(link, &want, file)).await
    }

    /// Runs gix's blocking client on its own thread while this task carries the bytes, so that
    /// dropping the task ends both.
    async fn converse<T: Send + 'static>(
        &self,
        limit: u64,
        talk: impl FnOnce(Link) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let (wire, incoming, outgoing) = wire::new(self.endpoint.url.to_string(), limit);
        let link = Link::new(self.endpoint, incoming, outgoing);
        let talking = tokio::task::spawn_blocking(move || talk(link));
        let carried = match self.endpoint.url.scheme() {
            "ssh" => ssh::carry(self.endpoint, wire).await,
            "git" => wire.carry_tcp(self.endpoint).await,
            _ => smart_http::carry(self, wire).await,
        };
        // A broken transport is the cause of whatever the client then made of it.
        let talked = talking.await?;
        carried.and(talked)
    }
}

fn no_commit(url: &str, commit: &str) -> Error {
    Error::NoRevision { url: url.into(), wanted: "commit".into(), revision: commit.into() }
}

//! Where the operator hears of pushes to git.

use std::path::PathBuf;

use wasmop_cluster::Task;
use wasmop_operator::endpoints::ListenAddress;
use wasmop_operator::pushes::{self, Secrets};
use wasmop_sources::Sources;

#[derive(clap::Args)]
pub struct PushFlags {
    /// Where to serve /api/webhook, at which GitHub and GitLab tell of pushes, such as :8082
    #[arg(long, value_name = "ADDRESS")]
    push_addr: Option<ListenAddress>,
    /// A file with that webhook's secret [default: the variable WASMOP_PUSH_SECRET]
    #[arg(long, value_name = "FILE", requires = "push_addr")]
    push_secret_file: Option<PathBuf>,
    /// Pass each push on to every address of this name, for standbys and other shards
    #[arg(long, value_name = "HOST:PORT", requires = "push_addr", value_parser = peer)]
    push_peer: Vec<String>,
}

fn peer(text: &str) -> Result<String, &'static str> {
    let is_sound = text.rsplit_once(':').is_some_and(|(host, port)| !host.is_empty() && port.parse::<u16>().is_ok());
    is_sound.then(|| text.into()).ok_or("write HOST:PORT")
}

impl PushFlags {
    /// It is served until the task is dropped.
    pub async fn listen(self, sources: &Sources) -> anyhow::Result<Option<Task>> {
        let Some(address) = &self.push_addr else { return Ok(None) };
        let secrets = Secrets::load(self.push_secret_file)?;
        Ok(Some(pushes::listen(address, secrets, self.push_peer, sources.clone()).await?))
    }
}

//! How registries are reached, and where what comes from them is kept.

use std::path::{Path, PathBuf};

use anyhow::Context;
use wasmop_model::reconciler::Size;
use wasmop_registry::{Cache, Registry, Settings};

#[derive(clap::Args)]
#[command(next_help_heading = "Registries and cache")]
pub struct RegistryFlags {
    /// A registry to reach without TLS. Loopback ones need no flag, unless --registry-ca is given
    #[arg(long, value_name = "HOST[:PORT]")]
    plain_http: Vec<String>,
    /// PEM certificates to trust, besides the system's
    #[arg(long, value_name = "FILE")]
    registry_ca: Vec<PathBuf>,
    /// Where artifacts, compiled plugins and sources are kept [default: wasmop in the user's cache folder]
    #[arg(long, env = "WASMOP_CACHE_DIR", value_name = "DIR")]
    cache_dir: Option<PathBuf>,
    /// The bound on artifacts and compiled plugins, and again on sources
    #[arg(long, default_value = "2Gi", value_name = "SIZE")]
    pub cache_size: Size,
}

impl RegistryFlags {
    pub fn settings(&self) -> anyhow::Result<Settings> {
        let read = |path: &PathBuf| read_roots(path).with_context(|| format!("--registry-ca {}", path.display()));
        let extra_roots_pem = self.registry_ca.iter().map(read).collect::<Result<_, _>>()?;
        Ok(Settings { plain_http: self.plain_http.clone(), extra_roots_pem, ..Settings::default() })
    }

    pub fn cache_dir(&self) -> anyhow::Result<PathBuf> {
        self.cache_dir
            .clone()
            .or_else(|| Some(dirs::cache_dir()?.join("wasmop")))
            .context("this user has no cache folder; give --cache-dir")
    }

    pub fn cache(&self) -> anyhow::Result<Cache> {
        Ok(Cache::open(&self.cache_dir()?, self.cache_size.0)?)
    }

    pub fn registry(&self) -> anyhow::Result<Registry> {
        Ok(Registry::new(self.settings()?, self.cache()?))
    }
}

fn read_roots(path: &Path) -> anyhow::Result<Vec<u8>> {
    let pem = std::fs::read(path)?;
    Settings { extra_roots_pem: vec![pem.clone()], ..Settings::default() }.check()?;
    Ok(pem)
}

//! The secrets that a push must prove. There may be several, one to a line, so that one can be replaced without a gap.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use parking_lot::Mutex;
use ring::hmac::{HMAC_SHA256, Key};

const SECRET_VARIABLE: &str = "WASMOP_PUSH_SECRET";
const MAX_SECRETS: usize = 4;
/// Wrong guesses are not limited, as that would let a stranger lock the git host out.
const SAFE_LENGTH: usize = 16;
const REREAD_AFTER: Duration = Duration::from_secs(1);

pub struct Secrets {
    file: Option<PathBuf>,
    /// With when they were read.
    keys: Mutex<(Vec<Key>, Instant)>,
}

impl Secrets {
    /// From the file, or else from the environment.
    pub fn load(file: Option<PathBuf>) -> anyhow::Result<Self> {
        let text = match &file {
            Some(path) => read(path)?,
            None => std::env::var(SECRET_VARIABLE).unwrap_or_default(),
        };
        if lines(&text).any(|secret| secret.len() < SAFE_LENGTH) {
            tracing::warn!("a push secret has fewer than {SAFE_LENGTH} characters, and could be guessed");
        }
        Ok(Self { file, keys: Mutex::new((keys(&text)?, Instant::now())) })
    }

    /// None while the file is unusable, so that emptying it revokes them.
    pub(super) fn current(&self) -> Vec<Key> {
        let mut known = self.keys.lock();
        if let Some(path) = self.file.as_ref().filter(|_| known.1.elapsed() > REREAD_AFTER) {
            let read = read(path).and_then(|text| keys(&text));
            if let Err(cause) = &read
                && !known.0.is_empty()
            {
                tracing::warn!(cause = format!("{cause:#}"), "every push is refused");
            }
            *known = (read.unwrap_or_default(), Instant::now());
        }
        known.0.clone()
    }
}

fn read(path: &Path) -> anyhow::Result<String> {
    std::fs::read_to_string(path).with_context(|| format!("--push-secret-file {}", path.display()))
}

fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.trim_start_matches('\u{feff}').lines().map(str::trim).filter(|line| !line.is_empty())
}

fn keys(text: &str) -> anyhow::Result<Vec<Key>> {
    let keys: Vec<_> = lines(text).map(|secret| Key::new(HMAC_SHA256, secret.as_bytes())).collect();
    ensure!(!keys.is_empty(), "--push-addr needs a secret; put one in --push-secret-file or {SECRET_VARIABLE}");
    ensure!(keys.len() <= MAX_SECRETS, "there are more than {MAX_SECRETS} push secrets; give one to a line");
    Ok(keys)
}

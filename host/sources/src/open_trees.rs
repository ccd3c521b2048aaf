//! The trees that are being fetched or were lately used, so that callers share them.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::time::Instant;

use crate::endpoint::VisitedUrls;
use crate::question::Question;
use crate::shared_request::{Attempt, SharedRequest};
use crate::{Error, Tree};

// Each holds a file open, whose space the disk cache cannot take back.
const KEPT_TREES: usize = 128;
const KEPT_BYTES: u64 = 256 << 20;

#[derive(Default)]
pub struct OpenTrees(Mutex<HashMap<String, Slot>>);

struct Slot {
    request: SharedRequest<Tree>,
    used: Instant,
}

impl OpenTrees {
    /// The tree under `key`, from `load` if nobody else has it or is loading it.
    pub async fn get<F>(
        &self,
        key: &str,
        question: &Question,
        load: impl Fn(VisitedUrls) -> F,
    ) -> Result<Arc<Tree>, Error>
    where
        F: Future<Output = Result<Arc<Tree>, Error>> + Send + 'static,
    {
        let asked = Instant::now();
        let allowed = &question.allowed;
        let serves = |attempt: &Attempt<Tree>| attempt.is_fresh(asked, Duration::MAX) && attempt.speaks_for(allowed);
        loop {
            let (request, is_mine) = {
                let mut slots = self.0.lock().unwrap_or_else(PoisonError::into_inner);
                match slots.get_mut(key).filter(|slot| slot.request.ended().is_none_or(|ended| serves(&ended))) {
                    Some(slot) => {
                        slot.used = asked;
                        (slot.request.clone(), false)
                    }
                    None => {
                        forget_least_used(&mut slots);
                        let visited_urls = VisitedUrls::new(allowed.clone());
                        let request = SharedRequest::start(visited_urls.clone(), load(visited_urls), drop);
                        slots.insert(key.into(), Slot { request: request.clone(), used: asked });
                        (request, true)
                    }
                }
            };
            let attempt = request.wait().await?;
            if is_mine || serves(&attempt) {
                return attempt.result_for(allowed, &question.endpoint.url);
            }
        }
    }
}

fn forget_least_used(slots: &mut HashMap<String, Slot>) {
    let ended = slots.iter().filter_map(|(key, slot)| {
        let bytes = slot.request.ended()?.result.as_ref().map_or(0, |tree| tree.index.bytes);
        Some((Reverse(slot.used), bytes, key.clone()))
    });
    let mut ended: Vec<_> = ended.collect();
    ended.sort();
    let mut kept_bytes = 0;
    for (rank, (_, bytes, key)) in ended.into_iter().enumerate() {
        kept_bytes += bytes;
        if rank >= KEPT_TREES || kept_bytes > KEPT_BYTES {
            slots.remove(&key);
        }
    }
}

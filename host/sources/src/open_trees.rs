//! The trees that are being fetched or were lately used, so that callers share them.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::time::Instant;

use crate::endpoint::Trail;
use crate::flight::{Attempt, Flight};
use crate::question::Question;
use crate::{Error, Tree};

// Each holds a file open, whose space the disk cache cannot take back.
const KEPT_TREES: usize = 128;
const KEPT_BYTES: u64 = 256 << 20;

#[derive(Default)]
pub struct OpenTrees(Mutex<HashMap<String, Slot>>);

struct Slot {
    flight: Flight<Tree>,
    used: Instant,
}

impl OpenTrees {
    /// The tree under `key`, from `load` if nobody else has it or is loading it.
    pub async fn get<F>(&self, key: &str, question: &Question, load: impl Fn(Trail) -> F) -> Result<Arc<Tree>, Error>
    where
        F: Future<Output = Result<Arc<Tree>, Error>> + Send + 'static,
    {
        let asked = Instant::now();
        let allowed = &question.allowed;
        let serves = |attempt: &Attempt<Tree>| attempt.is_fresh(asked, Duration::MAX) && attempt.speaks_for(allowed);
        loop {
            let (flight, is_mine) = {
                let mut slots = self.0.lock().unwrap_or_else(PoisonError::into_inner);
                match slots.get_mut(key).filter(|slot| slot.flight.ended().is_none_or(|ended| serves(&ended))) {
                    Some(slot) => {
                        slot.used = asked;
                        (slot.flight.clone(), false)
                    }
                    None => {
                        forget_least_used(&mut slots);
                        let trail = Trail::new(allowed.clone());
                        let flight = Flight::start(trail.clone(), load(trail), drop);
                        slots.insert(key.into(), Slot { flight: flight.clone(), used: asked });
                        (flight, true)
                    }
                }
            };
            let attempt = flight.wait().await?;
            if is_mine || serves(&attempt) {
                return attempt.result_for(allowed, &question.endpoint.url);
            }
        }
    }
}

fn forget_least_used(slots: &mut HashMap<String, Slot>) {
    let ended = slots.iter().filter_map(|(key, slot)| {
        let bytes = slot.flight.ended()?.result.as_ref().map_or(0, |tree| tree.index.bytes);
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

//! The answer of a plugin that gives it in parts, each once the one before has been written.

use std::time::Duration;

use wasmop_engine::{CallResult, Finished};
use wasmop_model::children::Wanted;
use wasmop_model::interface::Mode;
use wasmop_model::pass::Answer;

use super::simulation::Simulation;

const MOST_PARTS: usize = 1000;

/// Runs passes for as long as the plugin has more to say at once. Gives the last pass, and the objects of those before.
pub async fn follow(simulation: &mut Simulation, mut finished: Finished) -> (Finished, Vec<Wanted>) {
    let (mut earlier, mut parts) = (Vec::new(), 1);
    while let Some(CallResult { answer, desired: Some(desired) }) = &finished.result
        && is_partial(answer)
    {
        if answer.requeue != Some(Duration::ZERO) || parts == MOST_PARTS {
            if let Some(health) = &answer.health {
                let why = finished.world.secrets.lock().mask(&health.message);
                simulation.warn_once(&format!("more objects may follow: {why}"));
            }
            break;
        }
        let Some(next) = simulation.pass(false).await else { break };
        earlier = joined(earlier, desired.wanted.clone());
        finished = Finished { superseded: None, ..next.finished };
        parts += 1;
    }
    (finished, earlier)
}

fn is_partial(answer: &Answer) -> bool {
    answer.options.memo.is_some() && answer.options.prune == Some(false)
}

/// Each object as it was last written.
pub fn joined(mut earlier: Vec<Wanted>, later: Vec<Wanted>) -> Vec<Wanted> {
    for wanted in later {
        match earlier.iter_mut().find(|known| known.key == wanted.key) {
            Some(_) if matches!(wanted.mode, Mode::Keep) => {}
            Some(known) => *known = wanted,
            None => earlier.push(wanted),
        }
    }
    earlier
}

//! Makes a task wait for another Application, while its object may be moving between the two.

use super::task::{Task, Work};
use crate::api::Target;
use crate::app::App;
use crate::handover::Peers;
use crate::resource::{Key, Resource};
use crate::sparing;
use crate::trouble::Trouble;

/// `target` is what the operation syncs to.
pub fn note_waits(app: &App, target: &Target, tasks: &mut [Task]) -> Result<(), Trouble> {
    let may_move = |task: &&mut Task| {
        task.live.found().is_some_and(|live| match task.work {
            Work::Prune { .. } => sparing::holds_data(&live.object) && !live.object.is_being_deleted(),
            Work::Apply { .. } if task.key.is_namespace() => false,
            Work::Apply { .. } => !live.is_child && !live.object.annotation("wasmop.dev/child").is_empty(),
            _ => false,
        })
    };
    let moving: Vec<_> = tasks.iter_mut().filter(may_move).collect();
    if moving.is_empty() {
        return Ok(());
    }
    let peers = Peers::of(app)?;
    let lagging = if moving.iter().any(|task| task.is_removal()) { peers.lagging(target) } else { None };
    for task in moving {
        let key = &task.key;
        task.awaits = if task.is_removal() {
            let lagging = lagging.or_else(|| Some((peers.listing(key)?, None)));
            lagging.map(|(name, obstacle)| reason_to_wait(key, name, obstacle))
        } else {
            let rival = task.live.found().and_then(|live| app.tracking.rival(&live.object));
            let giver = rival.filter(|rival| peers.may_let_go(rival, key, target));
            giver.map(|name| format!("waiting for the Application {name} to let go of {key}"))
        };
    }
    Ok(())
}

fn reason_to_wait(key: &Key, name: &str, obstacle: Option<&str>) -> String {
    let waiting = format!("waiting for the Application {name} to see this revision");
    match obstacle {
        Some(obstacle) => format!("{waiting}: {}", sparing::notice(key, &format!("{name} {obstacle} and may need it"))),
        None => format!("{waiting}, which may give it {key}"),
    }
}

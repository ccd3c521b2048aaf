//! `wasmop action --wait`: asking for an action, and following its operation to the end.

mod tracker;
mod versions;

use std::collections::HashSet;

use anyhow::bail;
use tokio::time::{Instant, timeout};
use wasmop_cluster::{Address, Connection};
use wasmop_model::action::Follow;
use wasmop_model::interface::operations::OperationEffect;
use wasmop_model::reconciler::Span;

use self::tracker::{News, Tracker};
use self::versions::Versions;
use crate::action::{self, Request};
use crate::operation::{Operation, Phase, Step};
use crate::terminal::{self, harmless};

type Print = fn(&str) -> anyhow::Result<()>;

pub struct Timeouts {
    pub answer: Span,
    /// From the start of the command.
    pub end: Span,
}

/// Prints what is new of an operation.
struct Progress {
    print: Print,
    line: String,
    steps: HashSet<Step>,
}

/// An error unless the operation succeeds or, for an action that ends it, is over.
pub async fn ask_and_follow(
    connection: &Connection,
    address: Address<'_>,
    request: Request,
    timeouts: Timeouts,
    print: Print,
) -> anyhow::Result<()> {
    let (began, name) = (Instant::now(), request.name.clone());
    let id = address.resource.kind.object(address.namespace, address.name);
    // From before the request, since an operation may be over and overwritten by the time its answer is read.
    let mut versions = Versions::start(connection, address).await;
    let mut accepted = action::ask(connection, address, request, timeouts.answer).await?;
    print(&format!("{id} accepted {name}\n"))?;
    let (effect, view) = match accepted.follow.take() {
        Some(Follow { effect: Some(effect), view }) => (effect, view),
        Some(_) => return Ok(()),
        None if accepted.after.is_none() => return print(&format!("{id} is deleted\n")),
        None => bail!("the host did not say how to follow {name}, so its result is unknown; upgrade the host"),
    };

    let mut tracker = Tracker::new(view, effect, &accepted);
    let mut progress = Progress { print, line: String::new(), steps: HashSet::new() };
    let follow = async {
        loop {
            match tracker.see(versions.next().await.as_ref()) {
                News::Nothing => {}
                News::Operation(operation) => {
                    progress.show(&operation)?;
                    match operation.phase {
                        Phase::Running => {}
                        Phase::Failed if effect != OperationEffect::Ends => {
                            bail!("{name} of {id} failed: {}", harmless(&operation.message))
                        }
                        Phase::Failed | Phase::Succeeded => return Ok(()),
                    }
                }
                News::Deleted if effect == OperationEffect::Resumes && tracker.is_of_a_deletion => {
                    return print(&format!("{id} is deleted\n"));
                }
                News::Deleted => bail!("{id} was deleted before {name} was seen to end"),
                News::Replaced if effect == OperationEffect::Ends => return print("The operation is over\n"),
                News::Replaced => bail!("{name} of {id} was replaced by another operation before it was seen to end"),
            }
        }
    };
    let ending = timeout(timeouts.end.0.saturating_sub(began.elapsed()), follow).await;
    ending.unwrap_or_else(|_| match &versions.trouble {
        Some(cause) => bail!("the result of {name} is unknown after {}, as {id} cannot be read: {cause}", timeouts.end),
        None => bail!("{name} of {id} is not over after {}, and goes on; raise --timeout to wait longer", timeouts.end),
    })
}

impl Progress {
    fn show(&mut self, operation: &Operation) -> anyhow::Result<()> {
        // A step with nothing to say has only been handed to the host.
        for step in operation.steps.iter().filter(|step| step.phase != Phase::Running || !step.message.is_empty()) {
            if self.steps.insert(step.clone()) {
                (self.print)(&terminal::step(step))?;
            }
        }
        if operation.phase != Phase::Running && operation.unchanged + operation.omitted > 0 {
            let omitted =
                if operation.omitted > 0 { format!(", {} not listed", operation.omitted) } else { String::new() };
            (self.print)(&format!("  {} unchanged{omitted}\n", operation.unchanged))?;
        }
        let line = terminal::operation(&Operation { mended: false, ..operation.clone() });
        if line != self.line {
            (self.print)(&line)?;
            self.line = line;
        }
        Ok(())
    }
}

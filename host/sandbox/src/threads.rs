//! The threads that run guest code.
//!
//! tokio's blocking pool wakes its threads in turn, so a steady trickle of calls would keep every
//! thread of the last burst alive, each with its share of the heap. Here the last used is used next.

use std::io;
use std::sync::mpsc::{self, Sender};

use parking_lot::Mutex;
use tokio::sync::oneshot;

/// More are started when needed, and end after their call.
const MAX_IDLE: usize = 16;
const STACK_BYTES: usize = 8 << 20;

type Job = Box<dyn FnOnce() + Send>;

#[derive(Default)]
pub(crate) struct Threads {
    /// A thread ends when its sender is dropped.
    idle: Mutex<Vec<Sender<Job>>>,
}

impl Threads {
    /// Never waits for a thread, because the call that holds one may be waiting for a tool.
    pub(crate) async fn run<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> io::Result<T> {
        let thread = self.idle.lock().pop().map_or_else(start, Ok)?;
        let (finished, result) = oneshot::channel();
        let job = move || {
            finished.send(work()).ok();
        };
        thread.send(Box::new(job)).ok();
        let value = result.await.map_err(|_| io::Error::other("its thread ended without a result"))?;
        let mut idle = self.idle.lock();
        if idle.len() < MAX_IDLE {
            idle.push(thread);
        }
        Ok(value)
    }
}

fn start() -> io::Result<Sender<Job>> {
    let (sender, jobs) = mpsc::channel::<Job>();
    let thread = std::thread::Builder::new().name("guest".into()).stack_size(STACK_BYTES);
    thread.spawn(move || {
        for job in jobs {
            job();
        }
    })?;
    Ok(sender)
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;
    use std::sync::{Arc, Barrier};
    use std::thread::{self, ThreadId};

    use futures::future::try_join_all;

    use super::*;

    /// None of the calls ends until all are running.
    async fn at_once(threads: &Threads, calls: usize) -> HashSet<ThreadId> {
        let barrier = Arc::new(Barrier::new(calls));
        let call = |_| {
            let barrier = barrier.clone();
            threads.run(move || {
                barrier.wait();
                thread::current().id()
            })
        };
        try_join_all((0..calls).map(call)).await.unwrap().into_iter().collect()
    }

    #[tokio::test]
    async fn a_burst_leaves_only_a_few_threads() {
        let threads = Threads::default();
        let first = at_once(&threads, 3 * MAX_IDLE).await;
        let second = at_once(&threads, 3 * MAX_IDLE).await;
        assert_eq!(first.intersection(&second).count(), MAX_IDLE);
    }

    #[tokio::test]
    async fn calls_one_after_another_share_a_thread() {
        let threads = Threads::default();
        at_once(&threads, 4).await;
        assert_eq!(at_once(&threads, 1).await, at_once(&threads, 1).await);
    }

    #[tokio::test]
    async fn a_panic_fails_only_its_own_call() {
        let threads = Threads::default();
        assert!(threads.run(|| panic!("in a call")).await.is_err());
        assert_eq!(threads.run(|| 7).await.unwrap(), 7);
    }
}

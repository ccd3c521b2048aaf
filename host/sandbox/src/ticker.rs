//! Interrupts running guests regularly so that their time can be checked. It sleeps when none runs.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::Thread;
use std::time::Duration;

use wasmtime::Engine;

const TICK: Duration = Duration::from_millis(20);

pub(crate) struct Ticker {
    running: Arc<AtomicUsize>,
    thread: Thread,
}

pub(crate) struct Ticking<'a>(&'a Ticker);

impl Ticker {
    pub(crate) fn start(engine: Engine) -> std::io::Result<Self> {
        let running = Arc::new(AtomicUsize::new(0));
        let watched = Arc::downgrade(&running);
        let thread = std::thread::Builder::new().name("ticker".into()).spawn(move || {
            while let Some(running) = watched.upgrade().map(|running| running.load(Ordering::SeqCst)) {
                if running == 0 {
                    std::thread::park();
                }
                std::thread::sleep(TICK);
                engine.increment_epoch();
            }
        })?;
        Ok(Self { running, thread: thread.thread().clone() })
    }

    pub(crate) fn keep_ticking(&self) -> Ticking<'_> {
        if self.running.fetch_add(1, Ordering::SeqCst) == 0 {
            self.thread.unpark();
        }
        Ticking(self)
    }
}

impl Drop for Ticking<'_> {
    fn drop(&mut self) {
        self.0.running.fetch_sub(1, Ordering::SeqCst);
    }
}

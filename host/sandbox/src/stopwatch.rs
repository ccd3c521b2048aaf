//! The monotonic clock. A plugin's moves only by what the plugin does, so that a call can be repeated exactly.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use tokio::time::Instant;
use wasmtime::Result;
use wasmtime::component::{HasData, Resource, ResourceTable};
use wasmtime_wasi::p2::bindings::clocks::monotonic_clock;
use wasmtime_wasi::p2::{DynPollable, Pollable, subscribe};

/// What a reading takes, in nanoseconds. Runtimes expect the clock to move, and never to read zero.
const TICK: u64 = 1000;

#[derive(Clone)]
pub(crate) enum Stopwatch {
    /// For a tool, whose output is recorded, and whose garbage collector paces itself by the time.
    Real(Instant),
    /// In nanoseconds.
    Counted(Arc<AtomicU64>),
}

/// Waits in real time, and then moves a counted clock on.
struct Timer {
    stopwatch: Stopwatch,
    reading: u64,
    /// None if it is too far off.
    due: Option<Instant>,
}

impl Stopwatch {
    fn read(&self) -> u64 {
        match self {
            Self::Real(start) => start.elapsed().as_nanos().try_into().unwrap_or(u64::MAX).max(TICK),
            Self::Counted(nanos) => nanos.fetch_add(TICK, Ordering::Relaxed).saturating_add(TICK),
        }
    }
}

/// What the import needs of a guest.
pub(crate) struct Clock<'a> {
    pub stopwatch: &'a Stopwatch,
    pub table: &'a mut ResourceTable,
}

impl HasData for Stopwatch {
    type Data<'a> = Clock<'a>;
}

impl Clock<'_> {
    fn timer(&mut self, reading: u64, nanos: u64) -> Result<Resource<DynPollable>> {
        let due = Instant::now().checked_add(Duration::from_nanos(nanos));
        let timer = self.table.push(Timer { stopwatch: self.stopwatch.clone(), reading, due })?;
        subscribe(self.table, timer)
    }
}

impl monotonic_clock::Host for Clock<'_> {
    fn now(&mut self) -> Result<u64> {
        Ok(self.stopwatch.read())
    }

    fn resolution(&mut self) -> Result<u64> {
        Ok(TICK)
    }

    fn subscribe_instant(&mut self, when: u64) -> Result<Resource<DynPollable>> {
        self.timer(when, when.saturating_sub(self.stopwatch.read()))
    }

    fn subscribe_duration(&mut self, nanos: u64) -> Result<Resource<DynPollable>> {
        self.timer(self.stopwatch.read().saturating_add(nanos), nanos)
    }
}

#[wasmtime_wasi::async_trait]
impl Pollable for Timer {
    async fn ready(&mut self) {
        match self.due {
            Some(due) if due <= Instant::now() => {}
            Some(due) => tokio::time::sleep_until(due).await,
            None => std::future::pending().await,
        }
        if let Stopwatch::Counted(nanos) = &self.stopwatch {
            nanos.fetch_max(self.reading, Ordering::Relaxed);
        }
    }
}

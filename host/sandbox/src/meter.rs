//! What a call has used, and stopping it at a limit.

use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};
use wasmop_model::reconciler::{Limits, Size};
use wasmtime::{ResourceLimiter, Trap, WasmBacktrace};

pub(crate) const STACK: Size = Size(1 << 20);
/// Each memory reserves gigabytes of address space, however small it is.
pub(crate) const MAX_MEMORIES: u32 = 8;
pub(crate) const MAX_TABLES: u32 = 16;
pub(crate) const MAX_CORE_INSTANCES: u32 = 200;
const TABLE_ELEMENT_BYTES: usize = 8;

/// Why a call gave no result.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Stopped {
    #[error("{0}")]
    Exceeded(String),
    #[error("{0}")]
    Crashed(String),
    #[error("it was no longer wanted")]
    Cancelled,
}

/// What a call used.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    /// The guest's own, without its imports.
    pub cpu: Duration,
    /// Its memories and tables, which never shrink.
    pub peak_memory: usize,
}

pub(crate) struct Meter {
    pub limits: Limits,
    memory: usize,
    host_calls: u32,
    /// The thread's CPU time at the start, moved on by the time spent in imports.
    cpu_origin: Duration,
}

impl Stopped {
    pub(crate) fn at(limit: &str, what: String) -> Self {
        Self::Exceeded(format!("it {what}; raise limits.{limit} in the Reconciler"))
    }

    /// `last_words` is what the guest last wrote as an error, such as the text of a panic.
    pub(crate) fn explain(error: &wasmtime::Error, limits: &Limits, last_words: Option<&str>) -> Self {
        if let Some(stopped) = error.downcast_ref::<Self>() {
            return stopped.clone();
        }
        let cause = error.root_cause().to_string();
        if error.downcast_ref() == Some(&Trap::StackOverflow) {
            return Self::Exceeded(format!("it overflowed the stack limit of {STACK}; look for endless recursion"));
        }
        // wasmtime keeps this error's type to itself.
        if cause.contains("fuel allocated for hostcalls") {
            return Self::at("resultSize", format!("handed over more than {}", limits.result_size));
        }
        let innermost = || {
            error
                .downcast_ref::<WasmBacktrace>()?
                .frames()
                .first()?
                .func_name()
                .map(|function| format!("in {function}"))
        };
        Self::Crashed(match last_words.map(str::to_owned).or_else(innermost) {
            Some(detail) => format!("it crashed ({cause}): {detail}"),
            None => format!("it crashed ({cause})"),
        })
    }
}

pub(crate) fn thread_cpu() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

impl Meter {
    pub(crate) fn new(limits: Limits) -> Self {
        Self { limits, memory: 0, host_calls: 0, cpu_origin: thread_cpu() }
    }

    /// For a warm instance's next run, which may be on another thread.
    pub(crate) fn restart_clock(&mut self) {
        self.cpu_origin = thread_cpu();
    }

    /// Takes the time since `entered` off the guest's account.
    pub(crate) fn excuse(&mut self, entered: Duration) {
        self.cpu_origin += thread_cpu().saturating_sub(entered);
    }

    pub(crate) fn usage(&self) -> Usage {
        Usage { cpu: thread_cpu().saturating_sub(self.cpu_origin), peak_memory: self.memory }
    }

    pub(crate) fn check_time(&self) -> Result<(), Stopped> {
        if self.usage().cpu > self.limits.time.0 {
            return Err(Stopped::at("time", format!("ran for more than {}", self.limits.time)));
        }
        Ok(())
    }

    pub(crate) fn count_host_call(&mut self) -> Result<(), Stopped> {
        self.host_calls = self.host_calls.saturating_add(1);
        if self.host_calls > self.limits.host_calls {
            return Err(Stopped::at("hostCalls", format!("made more than {} host calls", self.limits.host_calls)));
        }
        Ok(())
    }

    fn grow(&mut self, bytes: usize) -> wasmtime::Result<bool> {
        let memory = self.memory.saturating_add(bytes);
        if memory > self.limits.memory.bytes() {
            return Err(Stopped::at("memory", format!("needed more than {} of memory", self.limits.memory)).into());
        }
        self.memory = memory;
        Ok(true)
    }
}

impl ResourceLimiter for Meter {
    fn memory_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        self.grow(desired.saturating_sub(current))
    }

    fn table_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        self.grow(desired.saturating_sub(current).saturating_mul(TABLE_ELEMENT_BYTES))
    }

    fn memories(&self) -> usize {
        MAX_MEMORIES as usize
    }

    fn tables(&self) -> usize {
        MAX_TABLES as usize
    }

    fn instances(&self) -> usize {
        MAX_CORE_INSTANCES as usize
    }
}

//! How wasmtime is set up.

use wasmtime::{Config, Enabled, Engine, PoolingAllocationConfig};

use crate::meter::{MAX_CORE_INSTANCES, MAX_MEMORIES, MAX_TABLES, STACK};
use crate::{MAX_RUNNING, MAX_WAITING};

/// How many guests fit the pool if each takes all that it may: the running calls, as many tools, and the waiting calls.
/// A usual guest takes an eighth of that.
const GREEDY_GUESTS: u32 = (2 * MAX_RUNNING + MAX_WAITING) as u32;
/// Each guest has one stack, whatever else it takes.
const STACKS: u32 = 1024;
const MAX_TABLE_ELEMENTS: usize = 1 << 23;
/// Of an instance's own bookkeeping, which grows with its functions.
const MAX_INSTANCE_BYTES: usize = 64 << 20;
/// So much of a slot is wiped in place, which is quicker than faulting it in again.
const KEPT_RESIDENT: usize = 512 << 10;
const WARM_SLOTS: u32 = 4;

/// The same in the host and its compiling child, or the host could not load what that makes.
fn config() -> Config {
    let mut config = Config::new();
    // Imports are polled on the guest's stack, so it has room beyond the guest's share.
    config.epoch_interruption(true).max_wasm_stack(STACK.bytes()).async_stack_size(STACK.bytes() + (3 << 20));
    // Nothing reads these tables: a backtrace follows frame pointers, and only its function names are shown.
    config.native_unwind_info(false).generate_address_map(false);
    config
}

pub(crate) fn for_compiling() -> wasmtime::Result<Engine> {
    Engine::new(&config())
}

/// Instances come from a pool, which saves mapping memory for every call.
pub(crate) fn for_running() -> wasmtime::Result<Engine> {
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(GREEDY_GUESTS * MAX_MEMORIES)
        .total_stacks(STACKS)
        .total_memories(GREEDY_GUESTS * MAX_MEMORIES)
        .total_tables(GREEDY_GUESTS * MAX_TABLES)
        .total_core_instances(GREEDY_GUESTS * MAX_CORE_INSTANCES)
        .max_memories_per_module(MAX_MEMORIES)
        .max_tables_per_module(MAX_TABLES)
        .table_elements(MAX_TABLE_ELEMENTS)
        .max_component_instance_size(MAX_INSTANCE_BYTES)
        .max_core_instance_size(MAX_INSTANCE_BYTES)
        .linear_memory_keep_resident(KEPT_RESIDENT)
        .table_keep_resident(KEPT_RESIDENT)
        .pagemap_scan(Enabled::Auto)
        .max_unused_warm_slots(WARM_SLOTS);
    // The pool reserves terabytes of address space, which not every system gives.
    Engine::new(config().allocation_strategy(pool)).or_else(|error| {
        tracing::debug!(%error, "no instance pool");
        Engine::new(&config())
    })
}

//! One instance's state, and the WASI that it gets: no files, sockets or environment.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rand_chacha::ChaCha20Rng;
use rand_chacha::rand_core::SeedableRng;
use ring::rand::{SecureRandom, SystemRandom};
use wasmop_model::reconciler::Limits;
use wasmop_sources::Tree;
use wasmtime::component::{HasSelf, Linker, ResourceTable};
use wasmtime::{Engine, Store, UpdateDeadline};
use wasmtime_wasi::p2::bindings::clocks::monotonic_clock;
use wasmtime_wasi::{HostWallClock, WasiCtx, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpView};

use crate::http::Outgoing;
use crate::meter::Meter;
use crate::outside::{Environment, Outside};
use crate::stopwatch::{Clock, Stopwatch};
use crate::{Mounts, Stopped, Transcript, bindings};

/// Streams, requests and the like, each of which costs host memory.
const MAX_RESOURCES: usize = 256;
pub(crate) const MAX_RANDOM_BYTES: u32 = 1 << 20;

pub(crate) struct Guest {
    /// None for a tool, and during `describe`.
    pub outside: Option<Arc<dyn Outside>>,
    /// None for a tool.
    pub packed: Option<Arc<Tree>>,
    /// Empty for a plugin.
    pub mounts: Mounts,
    pub meter: Meter,
    pub transcript: Transcript,
    pub now: Duration,
    pub random: ChaCha20Rng,
    pub stopwatch: Stopwatch,
    pub table: ResourceTable,
    wasi: WasiCtx,
    http: WasiHttpCtx,
    outgoing: Outgoing,
}

/// The time stands still during a call, so that the call can be repeated exactly.
struct FrozenClock(Duration);

pub(crate) fn linker(engine: &Engine) -> wasmtime::Result<Linker<Guest>> {
    let mut linker = Linker::<Guest>::new(engine);
    // Language runtimes import files, sockets and HTTP whether they use them or not.
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    wasmtime_wasi_http::p2::add_only_http_to_linker_async(&mut linker)?;
    bindings::Plugin::add_to_linker::<_, HasSelf<_>>(&mut linker, |guest| guest)?;
    bindings::files::add_to_linker::<_, HasSelf<_>>(&mut linker, |guest| guest)?;
    monotonic_clock::add_to_linker::<_, Stopwatch>(linker.allow_shadowing(true), |guest| Clock {
        stopwatch: &guest.stopwatch,
        table: &mut guest.table,
    })?;
    Ok(linker)
}

pub fn fresh_seed() -> wasmtime::Result<[u8; 32]> {
    let mut seed = [0; 32];
    SystemRandom::new().fill(&mut seed).map_err(|_| wasmtime::Error::msg("the system has no randomness"))?;
    Ok(seed)
}

impl Guest {
    /// Call it on the thread that will run the guest.
    pub(crate) fn store(
        engine: &Engine,
        limits: Limits,
        environment: Option<Environment>,
        packed: Option<Arc<Tree>>,
        transcript: Transcript,
    ) -> wasmtime::Result<Store<Self>> {
        let seed = environment.as_ref().and_then(|environment| environment.seed).map_or_else(fresh_seed, Ok)?;
        let mut random = ChaCha20Rng::from_seed(seed);
        let now = environment
            .as_ref()
            .map_or_else(SystemTime::now, |environment| environment.now)
            .duration_since(SystemTime::UNIX_EPOCH)
            .unwrap_or_default();
        let [stdout, stderr] = transcript.streams();
        let wasi = WasiCtx::builder()
            // Go's flag packages fail at start-up without a program name.
            .arg("plugin")
            .stdout(stdout)
            .stderr(stderr)
            .wall_clock(FrozenClock(now))
            .secure_random(ChaCha20Rng::from_rng(&mut random))
            .insecure_random(ChaCha20Rng::from_rng(&mut random))
            .insecure_random_seed(rand_chacha::rand_core::Rng::next_u64(&mut random).into())
            .max_random_size(MAX_RANDOM_BYTES.into())
            .allow_tcp(false)
            .allow_udp(false)
            .allow_ip_name_lookup(false)
            .build();
        let mut table = ResourceTable::new();
        table.set_max_capacity(MAX_RESOURCES);
        let outside = environment.map(|environment| environment.outside);
        let outgoing = Outgoing::new(outside.clone(), limits);
        let guest = Self {
            stopwatch: match outside {
                Some(_) => Stopwatch::Counted(Arc::default()),
                None => Stopwatch::Real(tokio::time::Instant::now()),
            },
            outside,
            packed,
            mounts: Mounts::default(),
            meter: Meter::new(limits),
            transcript,
            now,
            random,
            wasi,
            table,
            http: WasiHttpCtx::new(),
            outgoing,
        };

        let mut store = Store::new(engine, guest);
        store.limiter(|guest| &mut guest.meter);
        store.set_hostcall_fuel(limits.result_size.bytes());
        store.set_epoch_deadline(1);
        // Yielding lets the time-out of the whole call fire too.
        store
            .epoch_deadline_callback(|store| Ok(store.data().meter.check_time().map(|()| UpdateDeadline::Yield(1))?));
        Ok(store)
    }
}

/// Runs a call within `limits.wait`, and says why if it gives no result.
pub(crate) async fn supervise<T>(
    limits: Limits,
    transcript: Option<&Transcript>,
    call: impl Future<Output = wasmtime::Result<T>>,
) -> Result<T, Stopped> {
    match tokio::time::timeout(limits.wait.0, call).await {
        Ok(result) => result
            .map_err(|error| Stopped::explain(&error, &limits, transcript.and_then(Transcript::last_words).as_deref())),
        Err(_) => Err(Stopped::at("wait", format!("had not finished after {}", limits.wait))),
    }
}

impl HostWallClock for FrozenClock {
    fn resolution(&self) -> Duration {
        Duration::from_millis(1)
    }

    fn now(&self) -> Duration {
        self.0
    }
}

impl WasiView for Guest {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }
}

impl WasiHttpView for Guest {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        WasiHttpCtxView { ctx: &mut self.http, table: &mut self.table, hooks: &mut self.outgoing }
    }
}

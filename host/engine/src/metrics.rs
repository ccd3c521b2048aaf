//! What `/metrics` shows. Series are by Reconciler, apart from a bounded number in `parents`.

mod parents;

use std::collections::HashMap;
use std::sync::LazyLock;
use std::time::Duration;

use parking_lot::Mutex;
use prometheus::core::{Collector, MetricVec, MetricVecBuilder};
use prometheus::{GaugeVec, HistogramOpts, HistogramVec, IntCounterVec, Opts, Registry, TextEncoder};
pub use wasmop_cluster::metrics::on_behalf_of;
use wasmop_cluster::metrics::{REQUESTS, current_reconciler};
use wasmop_model::pass::Reason;

use parents::ParentGauges;
pub use parents::{ParentStatus, ParentStatuses};

const PREFIX: &str = "wasmop";
const RECONCILER: &str = "reconciler";
const SECONDS: [f64; 11] = [0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 30.0, 120.0];
const MEBIBYTES: [f64; 7] = [2.0, 4.0, 8.0, 16.0, 32.0, 64.0, 256.0];

static METRICS: LazyLock<Metrics> = LazyLock::new(|| Metrics::new().expect("the names above are valid and distinct"));

struct Metrics {
    registry: Registry,
    reconciles: IntCounterVec,
    errors: IntCounterVec,
    requests: IntCounterVec,
    pulls: IntCounterVec,
    webhook_requests: IntCounterVec,
    duration: HistogramVec,
    webhook_duration: HistogramVec,
    plugin_cpu: HistogramVec,
    plugin_memory: HistogramVec,
    ready: GaugeVec,
    parents: GaugeVec,
    queue_depth: GaugeVec,
    deletion: GaugeVec,
    wave_wait: GaugeVec,
    leader: GaugeVec,
    /// By Reconciler. They are read at each scrape, since ages and queues change with no event.
    stats: Mutex<HashMap<String, StatsSource>>,
}

pub type StatsSource = Box<dyn Fn() -> ParentStats + Send>;

/// How one Reconciler's parents are doing now.
#[derive(Default)]
pub struct ParentStats {
    pub queued: usize,
    pub ready: u32,
    pub unready: u32,
    pub failed: u32,
    pub longest_deletion: Duration,
    pub longest_wave_wait: Duration,
    pub statuses: ParentStatuses,
}

impl Metrics {
    fn new() -> prometheus::Result<Self> {
        let registry = Registry::new_custom(Some(PREFIX.into()), None)?;
        fn listed<T: Collector + Clone + 'static>(registry: &Registry, metric: T) -> prometheus::Result<T> {
            registry.register(Box::new(metric.clone())).map(|()| metric)
        }
        let counter = |name, help, labels| listed(&registry, IntCounterVec::new(Opts::new(name, help), labels)?);
        let gauge = |name, help, labels| listed(&registry, GaugeVec::new(Opts::new(name, help), labels)?);
        let histogram = |name, help, buckets: &[f64]| {
            listed(&registry, HistogramVec::new(HistogramOpts::new(name, help).buckets(buckets.into()), &[RECONCILER])?)
        };
        let bytes = MEBIBYTES.map(|size| size * f64::from(1 << 20));
        Ok(Self {
            reconciles: counter("reconciles_total", "Passes over a parent.", &[RECONCILER][..])?,
            errors: counter("reconcile_errors_total", "Passes that failed.", &[RECONCILER, "reason"])?,
            requests: listed(&registry, REQUESTS.clone())?,
            pulls: counter("pulls_total", "Pulls of a plugin or tool.", &[RECONCILER, "outcome"])?,
            webhook_requests: counter(
                "webhook_requests_total",
                "Requests of the API server's to a webhook.",
                &[RECONCILER, "webhook", "outcome"],
            )?,
            webhook_duration: histogram("webhook_duration_seconds", "How long a webhook took to answer.", &SECONDS)?,
            duration: histogram("reconcile_duration_seconds", "How long a pass took.", &SECONDS)?,
            plugin_cpu: histogram("plugin_cpu_seconds", "The plugin's own time in a call.", &SECONDS)?,
            plugin_memory: histogram("plugin_memory_bytes", "The plugin's peak memory in a call.", &bytes)?,
            ready: gauge("reconciler_ready", "1 if the Reconciler is served as its spec says.", &[RECONCILER][..])?,
            parents: gauge("parents", "Parents, by how their last pass went.", &[RECONCILER, "state"])?,
            queue_depth: gauge("queue_depth", "Parents waiting for a pass.", &[RECONCILER])?,
            deletion: gauge("longest_deletion_seconds", "The age of the oldest deletion it holds up.", &[RECONCILER])?,
            wave_wait: gauge("longest_wave_wait_seconds", "The longest that a wave has been waiting.", &[RECONCILER])?,
            leader: gauge("leader", "1 if this process serves its shard, and 0 on a standby.", &["lease", "shard"])?,
            stats: Mutex::default(),
            registry,
        })
    }
}

pub fn count_pass(reconciler: &str, took: Duration, failure: Option<&Reason>) {
    METRICS.reconciles.with_label_values(&[reconciler]).inc();
    METRICS.duration.with_label_values(&[reconciler]).observe(took.as_secs_f64());
    if let Some(reason) = failure {
        // A plugin may give any word, and each would be a series.
        let reason = if let Reason::Plugin(_) = reason { Reason::PLUGIN_FAILED } else { reason.name() };
        METRICS.errors.with_label_values(&[reconciler, reason]).inc();
    }
}

pub fn count_call(reconciler: &str, cpu: Duration, memory: usize) {
    METRICS.plugin_cpu.with_label_values(&[reconciler]).observe(cpu.as_secs_f64());
    METRICS.plugin_memory.with_label_values(&[reconciler]).observe(memory as f64);
}

pub fn count_webhook(reconciler: &str, webhook: &'static str, outcome: &'static str, took: Duration) {
    METRICS.webhook_requests.with_label_values(&[reconciler, webhook, outcome]).inc();
    METRICS.webhook_duration.with_label_values(&[reconciler]).observe(took.as_secs_f64());
}

pub fn count_pull(outcome: &'static str) {
    METRICS.pulls.with_label_values(&[&current_reconciler(), outcome]).inc();
}

pub fn set_reconciler(reconciler: &str, is_ready: bool, stats: StatsSource) {
    METRICS.ready.with_label_values(&[reconciler]).set(is_ready.into());
    METRICS.stats.lock().insert(reconciler.into(), stats);
}

fn set_stats(reconciler: &str, stats: &ParentStats) {
    let set = |gauge: &GaugeVec, value: f64| gauge.with_label_values(&[reconciler]).set(value);
    set(&METRICS.queue_depth, stats.queued as f64);
    set(&METRICS.deletion, stats.longest_deletion.as_secs_f64());
    set(&METRICS.wave_wait, stats.longest_wave_wait.as_secs_f64());
    for (state, count) in [("ready", stats.ready), ("unready", stats.unready), ("failed", stats.failed)] {
        METRICS.parents.with_label_values(&[reconciler, state]).set(count.into());
    }
}

pub fn set_leader(lease: &str, shard: &str, leads: bool) {
    METRICS.leader.with_label_values(&[lease, shard]).set(leads.into());
}

/// Drops the series of a Reconciler that this process no longer serves.
pub fn forget(reconciler: &str) {
    fn remove<T: MetricVecBuilder>(series: &MetricVec<T>, reconciler: &str) {
        for metric in series.collect().iter().flat_map(|family| family.get_metric()) {
            let labels: HashMap<_, _> = metric.get_label().iter().map(|pair| (pair.name(), pair.value())).collect();
            if labels.get(RECONCILER) == Some(&reconciler) {
                series.remove(&labels).ok();
            }
        }
    }
    let all = &*METRICS;
    all.stats.lock().remove(reconciler);
    for series in [&all.reconciles, &all.errors, &all.requests, &all.pulls, &all.webhook_requests] {
        remove(series, reconciler);
    }
    for series in [&all.duration, &all.webhook_duration, &all.plugin_cpu, &all.plugin_memory] {
        remove(series, reconciler);
    }
    for series in [&all.ready, &all.parents, &all.queue_depth, &all.deletion, &all.wave_wait] {
        remove(series, reconciler);
    }
}

/// In Prometheus's text format.
pub fn render() -> String {
    scrape().unwrap_or_default()
}

fn scrape() -> prometheus::Result<String> {
    let passing = Registry::new_custom(Some(PREFIX.into()), None)?;
    let parents = ParentGauges::new(&passing)?;
    for (reconciler, source) in &*METRICS.stats.lock() {
        let stats = source();
        set_stats(reconciler, &stats);
        parents.set(reconciler, &stats.statuses);
    }
    let mut families = METRICS.registry.gather();
    families.extend(passing.gather());
    TextEncoder::new().encode_to_string(&families)
}

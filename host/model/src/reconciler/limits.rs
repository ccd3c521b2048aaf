//! What one call of a plugin or tool may use.

use std::num::NonZeroU16;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Size, Span};

/// What one call may use.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct LimitsSpec {
    /// All its memories together. 64Mi for a plugin, 512Mi for a tool.
    memory: Option<Size>,
    /// Its own CPU time. 5s for a plugin, 60s for a tool.
    time: Option<Span>,
    /// The whole call, with waiting. 5m.
    wait: Option<Span>,
    /// Its result, and what it hands to one import. 16Mi.
    result_size: Option<Size>,
    /// How many objects it returns. 2000.
    objects: Option<u32>,
    /// How many reads, fetches, tool runs and requests it makes. 10000.
    host_calls: Option<u32>,
    /// How many different things it reads, each of which is a watch. 500.
    watches: Option<u32>,
    /// What it logs. 64Ki.
    log_size: Option<Size>,
    /// One HTTP request, with redirects. 30s.
    http_time: Option<Span>,
    /// The body of one HTTP request or response. 4Mi.
    http_size: Option<Size>,
    /// How many calls run at once. 8 for a plugin, 2 for a tool.
    instances: Option<NonZeroU16>,
}

/// `LimitsSpec` with the defaults filled in.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub memory: Size,
    pub time: Span,
    pub wait: Span,
    pub result_size: Size,
    pub objects: u32,
    pub host_calls: u32,
    pub watches: u32,
    pub log_size: Size,
    pub http_time: Span,
    pub http_size: Size,
    pub instances: u16,
}

impl Limits {
    pub const PLUGIN: Self = Self {
        memory: Size(64 << 20),
        time: Span(Duration::from_secs(5)),
        wait: Span(Duration::from_mins(5)),
        result_size: Size(16 << 20),
        objects: 2000,
        host_calls: 10_000,
        watches: 500,
        log_size: Size(64 << 10),
        http_time: Span(Duration::from_secs(30)),
        http_size: Size(4 << 20),
        instances: 8,
    };

    pub const TOOL: Self =
        Self { memory: Size(512 << 20), time: Span(Duration::from_mins(1)), instances: 2, ..Self::PLUGIN };
}

impl LimitsSpec {
    pub fn or(&self, defaults: Limits) -> Limits {
        Limits {
            memory: self.memory.unwrap_or(defaults.memory),
            time: self.time.unwrap_or(defaults.time),
            wait: self.wait.unwrap_or(defaults.wait),
            result_size: self.result_size.unwrap_or(defaults.result_size),
            objects: self.objects.unwrap_or(defaults.objects),
            host_calls: self.host_calls.unwrap_or(defaults.host_calls),
            watches: self.watches.unwrap_or(defaults.watches),
            log_size: self.log_size.unwrap_or(defaults.log_size),
            http_time: self.http_time.unwrap_or(defaults.http_time),
            http_size: self.http_size.unwrap_or(defaults.http_size),
            instances: self.instances.map_or(defaults.instances, Into::into),
        }
    }
}

//! The log, on standard error.

use std::io::IsTerminal;

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;
use wasmop_model::message::printable;

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Logging")]
pub struct Flags {
    /// How log lines are written
    #[arg(long, global = true, value_enum, default_value = "text", value_name = "FORMAT")]
    log_format: Format,
    /// The least severe lines that are written
    #[arg(long, global = true, value_enum, default_value = "info", value_name = "LEVEL")]
    log_level: Level,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Level {
    Error,
    Warn,
    Info,
    Debug,
}

impl Flags {
    /// Writes to a cluster in memory are logged only at the debug level.
    pub fn install(&self, is_offline: bool) {
        let level = match self.log_level {
            Level::Error => LevelFilter::ERROR,
            Level::Warn => LevelFilter::WARN,
            Level::Info => LevelFilter::INFO,
            Level::Debug => LevelFilter::DEBUG,
        };
        // Libraries stay silent at any level: they log whole requests and responses, Secrets included.
        let mut ours = Targets::new().with_targets(["wasmop", "plugin"].map(|target| (target, level)));
        if is_offline && level == LevelFilter::INFO {
            ours = ours.with_target("wasmop_engine::pass::journal", LevelFilter::WARN);
        }
        let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr);
        let lines = match self.log_format {
            Format::Text => lines.with_target(false).with_ansi(std::io::stderr().is_terminal()).boxed(),
            Format::Json => lines.json().flatten_event(true).boxed(),
        };
        tracing_subscriber::registry().with(lines.with_filter(ours)).init();
    }

    /// The error that ends the command.
    pub fn report(&self, error: &anyhow::Error) {
        match self.log_format {
            Format::Text => eprintln!("error: {}", printable(&format!("{error:#}"))),
            Format::Json => tracing::error!("{error:#}"),
        }
    }
}

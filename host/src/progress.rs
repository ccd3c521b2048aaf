//! The progress of a pull or push.

use std::sync::Arc;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use wasmop_registry::Progress;

/// A bar on standard error, drawn only on a terminal.
pub fn progress(verb: &'static str) -> Progress {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes}").ok()?;
    let bar = ProgressBar::no_length().with_style(style).with_message(verb).with_finish(ProgressFinish::AndClear);
    Some(Arc::new(move |done, total| {
        bar.set_length(total);
        bar.set_position(done);
        if done >= total {
            bar.finish_and_clear();
        }
    }))
}

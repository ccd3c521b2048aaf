//! What a call logs. It is held until the call ends, when all of its secrets are known.

use std::collections::HashSet;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use wasmop_model::reconciler::Size;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamResult};

use crate::LogRate;
use crate::bindings::log::Level;

/// What a line costs besides its text, so that empty lines count too.
const LINE_OVERHEAD: usize = 32;
const WRITE_CHUNK: usize = 64 << 10;

#[derive(Clone)]
pub struct Transcript(Arc<Mutex<Buffer>>);

struct Buffer {
    limit: Size,
    used: usize,
    lines: Vec<Line>,
    /// The last error line past the limit, which may be the text of a panic.
    late_error: Option<String>,
    /// Standard output and standard error.
    streams: [Vec<u8>; 2],
}

struct Line {
    level: Level,
    message: String,
    fields: Vec<(String, String)>,
}

#[derive(Clone)]
pub(crate) struct Stream(Transcript, usize);

impl Buffer {
    fn new(limit: Size) -> Self {
        Self { limit, used: 0, lines: Vec::new(), late_error: None, streams: Default::default() }
    }

    /// False from the first text that does not fit.
    fn spend(&mut self, bytes: usize) -> bool {
        self.used = self.used.saturating_add(bytes);
        !self.is_cut()
    }

    fn is_cut(&self) -> bool {
        self.used > self.limit.bytes()
    }
}

impl Transcript {
    pub(crate) fn new(limit: Size) -> Self {
        Self(Arc::new(Mutex::new(Buffer::new(limit))))
    }

    pub(crate) fn streams(&self) -> [Stream; 2] {
        [0, 1].map(|index| Stream(self.clone(), index))
    }

    pub(crate) fn write(&self, level: Level, message: String, fields: Vec<(String, String)>) {
        let mut buffer = self.0.lock();
        let of_fields: usize = fields.iter().map(|(key, value)| LINE_OVERHEAD + key.len() + value.len()).sum();
        if buffer.spend(LINE_OVERHEAD + message.len() + of_fields) {
            buffer.lines.push(Line { level, message, fields });
        } else if level == Level::Error && message.len() <= buffer.limit.bytes() {
            buffer.late_error = Some(message);
        }
    }

    /// The last error line, or else standard error.
    pub(crate) fn last_words(&self) -> Option<String> {
        let buffer = self.0.lock();
        let logged = buffer.lines.iter().rfind(|line| line.level == Level::Error).map(|line| line.message.clone());
        (buffer.late_error.clone().or(logged))
            .or_else(|| Some(String::from_utf8_lossy(&buffer.streams[1]).trim().to_owned()))
            .filter(|words| !words.is_empty())
    }

    pub(crate) fn discard(&self) {
        let mut buffer = self.0.lock();
        *buffer = Buffer::new(buffer.limit);
    }

    /// Drops the lines that are among `seen`, and adds the others to it.
    pub(crate) fn drop_repeats(&self, seen: &mut HashSet<String>) {
        self.0.lock().lines.retain(|line| seen.insert(format!("{} {:?}", line.message, line.fields)));
    }

    /// Sends the lines to the host's log.
    pub fn flush(
        &self,
        reconciler: Option<&str>,
        parent: Option<&str>,
        rate: Option<&LogRate>,
        mask: impl Fn(&str) -> String,
    ) {
        let mut buffer = self.0.lock();
        let (mut lines, streams) = (std::mem::take(&mut buffer.lines), std::mem::take(&mut buffer.streams));
        for stream in streams.iter().filter(|stream| !stream.is_empty()) {
            // Masked whole, since a secret may span lines.
            let text = mask(&String::from_utf8_lossy(stream));
            lines.extend(text.lines().take(buffer.limit.bytes() / LINE_OVERHEAD).map(|line| Line {
                level: Level::Info,
                message: line.into(),
                fields: Vec::new(),
            }));
        }
        for Line { level, message, fields } in lines {
            // A plugin must not be able to start a line of its own in a text log.
            let message = mask(&message).replace(char::is_control, " ");
            let fields = fields.iter().map(|(key, value)| format!("{}={:?}", mask(key), mask(value)));
            let fields = fields.reduce(|all, field| format!("{all} {field}"));
            let is_shown = level != Level::Debug || tracing::enabled!(target: "plugin", tracing::Level::DEBUG);
            if !is_shown
                || rate.is_some_and(|rate| !rate.admits(message.len() + fields.as_ref().map_or(0, String::len)))
            {
                continue;
            }
            match level {
                Level::Debug => tracing::debug!(target: "plugin", reconciler, parent, fields, "{message}"),
                Level::Info => tracing::info!(target: "plugin", reconciler, parent, fields, "{message}"),
                Level::Warn => tracing::warn!(target: "plugin", reconciler, parent, fields, "{message}"),
                Level::Error => tracing::error!(target: "plugin", reconciler, parent, fields, "{message}"),
            }
        }
        if buffer.is_cut() && rate.is_none_or(|rate| rate.admits(0)) {
            let cause = format!("it logged more than {}; raise limits.logSize in the Reconciler", buffer.limit);
            tracing::warn!(reconciler, parent, cause, "a call's log was cut");
        }
        if let Some(lines) = rate.and_then(LogRate::take_dropped) {
            tracing::warn!(reconciler, lines, "plugin log lines were dropped");
        }
    }
}

impl IsTerminal for Stream {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Stream {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }

    /// Only WASI 0.3 uses this, and it is not linked.
    fn async_stream(&self) -> Box<dyn tokio::io::AsyncWrite + Send + Sync> {
        Box::new(tokio::io::sink())
    }
}

impl OutputStream for Stream {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        let mut buffer = self.0.0.lock();
        let fits = buffer.spend(bytes.len());
        let stream = &mut buffer.streams[self.1];
        if fits {
            stream.extend_from_slice(&bytes);
        } else {
            // Half a secret would not be masked.
            stream.truncate(stream.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1));
        }
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(WRITE_CHUNK)
    }
}

#[wasmtime_wasi::async_trait]
impl Pollable for Stream {
    async fn ready(&mut self) {}
}

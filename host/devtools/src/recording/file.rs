//! The stored form of a recording.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, anyhow, bail, ensure};
use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use wasmop_engine::effects::tape::forms::Asked;
use wasmop_engine::effects::tape::{Exchange, MAX_RECORDING};
use wasmop_files::disk;
use wasmop_files::disk::Readers;
use wasmop_model::reconciler::{API_VERSION, Limits};
use wasmop_model::{json, manifests};

const KIND: &str = "Recording";
const VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recording {
    pub reconciler: String,
    pub plugin: RecordedPlugin,
    /// Where the real result differed from this one, as JSON pointers into it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inexact: Vec<String>,
    pub time: jiff::Timestamp,
    /// 32 bytes in hex.
    pub seed: String,
    /// As in a Reconciler.
    pub limits: Value,
    pub request: Asked,
    pub effects: Vec<Exchange>,
    pub result: Value,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RecordedPlugin {
    pub name: String,
    pub version: String,
    pub digest: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Stored<'a> {
    api_version: &'a str,
    kind: &'a str,
    version: u64,
    /// Of the content and not of its layout. It comes early, so that a file that was cut short still has it.
    checksum: String,
    #[serde(flatten)]
    recording: &'a Recording,
}

/// Those that can stop a replay.
pub fn recorded_limits(limits: Limits) -> Value {
    json!({
        "memory": limits.memory.to_string(),
        "time": limits.time.to_string(),
        "wait": limits.wait.to_string(),
        "resultSize": limits.result_size.to_string(),
        "hostCalls": limits.host_calls,
        "logSize": limits.log_size.to_string(),
        "httpSize": limits.http_size.to_string(),
    })
}

fn checksum(content: &Value) -> String {
    format!("sha256:{}", hex::encode(digest(&SHA256, content.to_string().as_bytes())))
}

impl Recording {
    pub fn is_one(document: &Value) -> bool {
        document["kind"] == KIND
    }

    /// `-` is standard input.
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let read = || {
            let reader = disk::open(path)?.take(MAX_RECORDING.0 + 1);
            Self::parse(&std::io::read_to_string(reader).context("cannot be read as UTF-8 text")?)
        };
        read().with_context(|| path.display().to_string())
    }

    fn parse(text: &str) -> anyhow::Result<Self> {
        ensure!(text.len() <= MAX_RECORDING.bytes(), "is over the limit of {MAX_RECORDING} for a recording");
        let damaged = |cause: String| anyhow!("the recording is damaged: {cause}; get a whole copy, or record again");
        let mut documents = manifests::documents(text).map_err(damaged)?;
        documents.retain(|document| !document.is_null());
        let mut content = match <[_; 1]>::try_from(documents) {
            Ok([content]) if Self::is_one(&content) => content,
            _ => bail!("is not a recording, which is one document of the kind {KIND}; make one with `wasmop record`"),
        };
        let [_, _, version, sum] =
            ["/apiVersion", "/kind", "/version", "/checksum"].map(|field| json::remove(&mut content, field));
        match version.and_then(|version| version.as_u64()) {
            Some(VERSION) => {}
            Some(later) if later > VERSION => {
                bail!(
                    "is a recording of version {later}, and this wasmop reads up to version {VERSION}; upgrade wasmop"
                )
            }
            _ => return Err(damaged("it has no version".into())),
        }
        ensure!(
            sum.is_none_or(|sum| sum == checksum(&content)),
            "the recording is damaged: its content does not match its checksum; get a whole copy, or if you edited it, remove the line `checksum`"
        );
        json::typed("recording", &content).map_err(damaged)
    }

    pub fn warn_if_inexact(&self) {
        if !self.inexact.is_empty() {
            tracing::warn!(at = ?self.inexact, "the recording is inexact: with its Secret values redacted, the result differs from the real one");
        }
    }

    pub fn text(&self) -> anyhow::Result<String> {
        let stored = Stored {
            api_version: API_VERSION,
            kind: KIND,
            version: VERSION,
            checksum: checksum(&json!(self)),
            recording: self,
        };
        let text = manifests::to_yaml(&stored)?;
        Self::parse(&text).context("the recording could not be read back")?;
        Ok(text)
    }

    /// Whole or not at all, and for its owner's eyes only.
    pub fn write(&self, path: &Path) -> anyhow::Result<()> {
        let written = disk::replace(path, self.text()?.as_bytes(), Readers::Owner);
        written.with_context(|| format!("{}: cannot be written", path.display()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_result(result: Value) -> Recording {
        let request = json!({"parent": {}, "config": {}, "options": {}, "children": []});
        let plugin = json!({"name": "a", "version": "1", "digest": "d"});
        let time = "2026-01-01T00:00:00Z";
        let content = json!({"reconciler": "r", "plugin": plugin, "time": time, "seed": "00", "limits": {}, "request": request, "effects": [], "result": result});
        serde_json::from_value(content).unwrap()
    }

    #[test]
    fn any_text_and_number_is_read_back_as_it_was() {
        let pieces = [
            "\n", "\r", "\t", " ", "  ", "#", ":", "-", "---", "...", "|", ">", "'", "\"", "\\", "&", "*", "!", "%",
            "<<", "=", "~", "null", "yes", "n", "0", "1", "0x", "0o", "e3", ".", "_", ".inf", "a", "é", "\0", "\u{1b}",
            "\u{85}", "\u{a0}", "\u{2028}", "\u{feff}", "{", "[", ",", "?",
        ];
        let mut random = fastrand::Rng::with_seed(1);
        let mut text = || -> String { (0..random.usize(..7)).map(|_| pieces[random.usize(..pieces.len())]).collect() };
        let texts = (0..3000)
            .map(|_| json!({text(): [text(), {"long": format!("{}{}{}", text(), "word ".repeat(30), text())}]}));
        let others = json!([i64::MIN, u64::MAX, 1.0, -0.0, 1e300, 1e-7, null, [], {}, [[]], [[1], [{}]], {"a": null}]);
        for result in texts.chain([others]) {
            let stored = with_result(result.clone()).text().unwrap_or_else(|error| panic!("{result}: {error:#}"));
            assert_eq!(Recording::parse(&stored).unwrap().result, result);
        }
    }

    #[test]
    fn a_file_cut_short_anywhere_is_refused() {
        let text = with_result(json!({"status": {"a": "bcd"}})).text().unwrap();
        assert!((0..text.trim_end().len()).all(|length| Recording::parse(&text[..length]).is_err()));
    }
}

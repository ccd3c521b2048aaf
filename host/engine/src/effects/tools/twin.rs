//! For a recording: what a tool makes of a secret that it is handed, found by running it on the stand-in too.

use std::collections::BTreeSet;

use wasmop_model::interface::{Content, Mount};
use wasmop_model::masking::{SHORTEST, Way};

use super::Output;
use crate::effects::World;

impl World {
    pub(super) async fn note_tool_made(&self, name: &str, mounts: &[Mount], arguments: &str, real: &Output) {
        let (Some(tape), Ok(real)) = (&self.tape, real) else { return };
        let known = self.secrets.lock().clone();
        let replacing = known.redactor(Way::Replace);
        let (twin_arguments, mut twin_mounts) = (replacing.text(arguments), mounts.to_vec());
        let mut has_a_secret = twin_arguments != arguments;
        for mount in &mut twin_mounts {
            if let Content::File(bytes) = &mut mount.content
                && let Ok(text) = std::str::from_utf8(bytes)
            {
                let replaced = replacing.text(text).into_bytes();
                has_a_secret |= std::mem::replace(bytes, replaced) != *bytes;
            }
        }
        if has_a_secret && let Ok(Ok(twin)) = self.run_mounted(name, twin_mounts, twin_arguments).await {
            let [real, twin] = [real, &twin].map(|output| words(&replacing.text(&String::from_utf8_lossy(output))));
            tape.note_tool_made(real.difference(&twin).cloned());
        }
    }
}

/// Those that could be a digest. An ordinary word that only one run prints would be replaced all over the recording.
fn words(text: &str) -> BTreeSet<String> {
    let text = text.replace("\\n", "\n");
    let words = text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '+');
    words
        .filter(|word| word.len() >= SHORTEST && word.contains(|letter: char| letter.is_ascii_digit()))
        .map(Into::into)
        .collect()
}

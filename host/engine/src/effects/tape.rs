//! A tape at the seam: it notes what a call asked and was told, and may answer in the world's place.

pub mod forms;
pub mod wildcard;

use std::collections::BTreeSet;

use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use wasmop_model::interface::{Error, Request};
use wasmop_model::json;
use wasmop_model::masking::Secrets;
use wasmop_model::message::shortened;
use wasmop_model::reconciler::Size;
use wasmop_sandbox::Called;

use super::World;

/// Of a recording, and so of what a tape holds.
pub const MAX_RECORDING: Size = Size(64 << 20);
const QUESTION_SHOWN: usize = 400;

pub struct Question {
    pub call: &'static str,
    pub with: Value,
}

/// One effect. It has an answer, which may be null, unless it has an error.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Exchange {
    pub call: String,
    pub with: Value,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub answer: Value,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub error: Value,
}

/// One call, as a tape saw it.
#[derive(Default)]
pub struct Take {
    /// None if the plugin was not called.
    pub request: Option<forms::Asked>,
    pub effects: Vec<Exchange>,
    pub result: Value,
    /// The first thing that could not be answered or kept.
    pub trouble: Option<String>,
    /// What tools printed for a secret, and not for its stand-in.
    pub tool_made: BTreeSet<String>,
    bytes: usize,
}

#[derive(Default)]
pub struct Tape {
    playback: Option<Playback>,
    take: Mutex<Take>,
}

struct Playback {
    effects: Vec<Exchange>,
    matching: Matching,
    /// Indices, in order.
    unplayed: Mutex<Vec<usize>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Matching {
    Strict,
    /// A new question gets the next answer to the same import: redaction changes what is derived from a Secret.
    Loose,
}

impl Tape {
    pub fn playing(effects: Vec<Exchange>, matching: Matching) -> Self {
        let unplayed = Mutex::new((0..effects.len()).collect());
        Self { playback: Some(Playback { effects, matching, unplayed }), take: Mutex::default() }
    }

    pub fn note_request(&self, request: &Request, finalize: bool) {
        self.take.lock().request = Some(forms::Asked::new(request, finalize));
    }

    /// A replay reads no real Secret, so it learns what to mask from its result.
    pub fn note_result(&self, called: &Called, secrets: &mut Secrets) {
        let result = forms::result(called);
        if self.playback.is_some() {
            secrets.learn_within(&result);
        }
        self.take.lock().result = result;
    }

    /// Such a replay is a step of recording. It knows none of the live call's secrets, so its log must not be shown.
    pub fn is_loose(&self) -> bool {
        self.playback.as_ref().is_some_and(|playback| playback.matching == Matching::Loose)
    }

    /// Whether this is a strict replay, and the recording has no answer.
    pub fn lacks(&self, question: &Question) -> bool {
        let is_same = |effect: &Exchange| effect.call == question.call && wildcard::fits(&effect.with, &question.with);
        !self.is_loose() && self.playback.as_ref().is_some_and(|playback| !playback.effects.iter().any(is_same))
    }

    pub fn note_tool_made(&self, words: impl Iterator<Item = String>) {
        self.take.lock().tool_made.extend(words);
    }

    pub fn take(&self) -> Take {
        std::mem::take(&mut self.take.lock())
    }

    fn note<T: Serialize, E: Serialize>(&self, question: Question, answer: &Result<T, E>) {
        let (answer, error) = (json!(answer.as_ref().ok()), json!(answer.as_ref().err()));
        let exchange = Exchange { call: question.call.into(), with: question.with, answer, error };
        let mut take = self.take.lock();
        take.bytes += json!(exchange).to_string().len();
        if take.bytes <= MAX_RECORDING.bytes() {
            take.effects.push(exchange);
        } else {
            take.trouble
                .get_or_insert(format!("the call's effects are over the limit of {MAX_RECORDING} for a recording"));
        }
    }
}

impl Playback {
    /// Questions may come in any order. One that is repeated gets its answers in turn, and then the last again.
    fn find(&self, question: &Question) -> Option<usize> {
        let is_of_import = |index: &usize| self.effects[*index].call == question.call;
        let is_same = |index: &usize| is_of_import(index) && wildcard::fits(&self.effects[*index].with, &question.with);
        let mut unplayed = self.unplayed.lock();
        if let Some(place) = unplayed.iter().position(is_same) {
            return Some(unplayed.remove(place));
        }
        (0..self.effects.len()).rfind(is_same).or_else(|| {
            let place = unplayed.iter().position(is_of_import).filter(|_| self.matching == Matching::Loose)?;
            Some(unplayed.remove(place))
        })
    }

    fn answer<T: DeserializeOwned, E: DeserializeOwned>(&self, question: &Question) -> Result<Result<T, E>, String> {
        let index = self.find(question).ok_or_else(|| {
            let asked = shortened(&format!("{} {}", question.call, question.with), QUESTION_SHOWN);
            format!("the plugin asked for something that was not recorded: {asked}; record again with that plugin")
        })?;
        let answer = match &self.effects[index] {
            Exchange { error: Value::Null, answer, .. } => json::typed("answer", answer).map(Ok),
            Exchange { error, .. } => json::typed("error", error).map(Err),
        };
        answer.map_err(|cause| format!("the recording is damaged: effects[{index}].{cause}"))
    }
}

impl World {
    /// None without a tape, so that the operator spends nothing on it.
    pub fn question(&self, call: &'static str, with: impl FnOnce() -> Value) -> Option<Question> {
        self.tape.as_ref().map(|_| Question { call, with: forms::without_blanks(with()) })
    }

    /// Has an effect, unless a tape answers for it.
    pub async fn taped<T, E>(
        &self,
        question: Option<Question>,
        effect: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E>
    where
        T: Serialize + DeserializeOwned,
        E: Serialize + DeserializeOwned + From<Error>,
    {
        let Some((tape, question)) = self.tape.as_ref().zip(question) else { return effect.await };
        let answer = match &tape.playback {
            None => effect.await,
            Some(playback) => playback.answer(&question).unwrap_or_else(|trouble| {
                if playback.matching == Matching::Strict {
                    tape.take.lock().trouble.get_or_insert(trouble);
                }
                Err(Error::unavailable("this was not recorded").into())
            }),
        };
        tape.note(question, &answer);
        answer
    }
}

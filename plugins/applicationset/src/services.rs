//! Asking GitHub, GitLab and generator plugins, and remembering their answers in the call's memo.
//! Every change of an Application wakes its set, and none of those may cost a request.

mod access;
mod client;
pub mod github;
pub mod gitlab;
mod limit;
mod paging;
mod records;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use wasmop_sdk::Context;

pub use access::{Logins, secret_value};
pub use client::{Client, Endpoint};
pub use records::{Branch, Forge, Pull, PullList, Repository};

use crate::hash::hash;
use crate::parameters::Parameters;
use crate::problem::Problem;
use crate::{ApplicationSet, now, refresh_request};
use limit::Limit;

/// Both are Argo CD's.
const DEFAULT_INTERVAL: u32 = 30 * 60;
const RETRY_INTERVAL: SignedDuration = SignedDuration::from_mins(3);

/// None if the repository was not found.
pub type Rows = Option<Vec<Parameters>>;

pub struct Question<'a> {
    pub endpoint: Endpoint,
    /// All else that the answer depends on.
    pub about: Value,
    /// `requeueAfterSeconds`.
    pub interval: Option<u32>,
    /// The parameters that tell rows apart, if the answer is pieced together from several requests.
    pub identity: &'a [&'a str],
}

pub struct Services<'a> {
    context: &'a Context,
    memo: Memo,
    /// The answers that this call has used, each with the time at which it is due again.
    used: BTreeMap<String, Option<Timestamp>>,
    is_confirming: bool,
}

#[derive(Default, Serialize, Deserialize)]
struct Memo {
    generation: Option<i64>,
    /// The request for a refresh that has been met, while it is still on the set.
    refresh: Option<String>,
    answers: BTreeMap<String, Answer>,
    /// By server and token.
    limits: BTreeMap<String, Limit>,
}

#[derive(Serialize, Deserialize)]
struct Answer {
    result: Result<Rows, String>,
    due: Option<Timestamp>,
    /// Whether a deletion may rest on it.
    is_confirmed: bool,
}

impl<'a> Services<'a> {
    pub fn new(set: &ApplicationSet, context: &'a Context) -> Self {
        let mut memo: Memo = context.memo().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
        let refresh = refresh_request(set).map(String::from);
        if memo.generation != set.metadata.generation || (refresh.is_some() && refresh != memo.refresh) {
            memo.answers.clear();
        }
        (memo.generation, memo.refresh) = (set.metadata.generation, refresh);
        memo.answers.retain(|_, answer| answer.due.is_none_or(|due| due > now(context)));
        Self { context, memo, used: BTreeMap::new(), is_confirming: false }
    }

    /// The remembered answer, or else what `read` gets from the server.
    pub fn ask(
        &mut self,
        question: Question,
        read: impl Fn(&Client) -> Result<Rows, Problem>,
    ) -> Result<Rows, Problem> {
        let key = hash(&json!([question.endpoint, question.about, question.interval]));
        self.used.entry(key.clone()).or_default();
        let answer = match self.memo.answers.remove(&key) {
            None => self.fetch(&question, read)?,
            Some(Answer { result: Ok(first), is_confirmed: false, due }) if self.is_confirming => {
                let second = self.fetch(&question, read)?;
                match second.result {
                    Ok(rows) => Answer { result: Ok(union(rows, first, question.identity)), due, is_confirmed: true },
                    Err(_) => second,
                }
            }
            Some(answer) => answer,
        };
        let result = answer.result.clone().map_err(|message| Problem::generation(message).transient());
        self.used.insert(key.clone(), answer.due);
        self.memo.answers.insert(key, answer);
        result
    }

    /// A list that shifts between two pages skips an item, and shows no sign of it. So from now on each
    /// such answer is read a second time. False if there is none.
    pub fn confirm(&mut self) -> bool {
        self.is_confirming = true;
        self.used.keys().filter_map(|key| self.memo.answers.get(key)).any(|answer| !answer.is_confirmed)
    }

    pub fn is_used(&self) -> bool {
        !self.used.is_empty()
    }

    /// How long until an answer is due again.
    pub fn next_poll(&self) -> Option<Duration> {
        let due = self.used.values().flatten().min()?;
        Some(due.duration_since(now(self.context)).unsigned_abs())
    }

    /// A call that failed may not have reached every generator, so nothing is forgotten.
    pub fn memo_of_failure(&self) -> Option<String> {
        let is_needed = !self.memo.answers.is_empty() || !self.memo.limits.is_empty();
        is_needed.then(|| json!(self.memo).to_string())
    }

    pub fn memo_of_success(mut self) -> Option<String> {
        self.memo.answers.retain(|key, _| self.used.contains_key(key));
        self.memo.refresh = None;
        self.memo_of_failure()
    }

    /// Fails only with what is not to be remembered: a rate limit has its own time, and a refusal by the host costs nothing.
    fn fetch(
        &mut self,
        question: &Question,
        read: impl Fn(&Client) -> Result<Rows, Problem>,
    ) -> Result<Answer, Problem> {
        let account = hash(&json!(question.endpoint));
        let client = Client::new(self.context, &question.endpoint, self.memo.limits.remove(&account));
        let result = read(&client);
        let (now, was_sent) = (now(self.context), client.has_sent());
        let limit = client.into_limit().filter(|limit| result.is_err() || limit.holds(now));
        let is_limited = limit.is_some_and(|limit| limit.holds(now));
        self.memo.limits.extend(limit.map(|limit| (account, limit)));

        let seconds = question.interval.unwrap_or(DEFAULT_INTERVAL);
        let interval = (seconds > 0).then(|| SignedDuration::from_secs(seconds.into()));
        let (result, wait) = match result {
            Ok(rows) => (Ok(rows), interval),
            Err(problem) if is_limited || !was_sent => return Err(problem),
            Err(problem) => (Err(problem.message), Some(interval.unwrap_or(RETRY_INTERVAL).min(RETRY_INTERVAL))),
        };
        let due = wait.and_then(|wait| now.checked_add(wait).ok());
        Ok(Answer { result, due, is_confirmed: question.identity.is_empty() })
    }
}

/// The newer rows, and those of the older that they lack. A repository that has gone meanwhile confirms nothing.
fn union(newer: Rows, older: Rows, identity: &[&str]) -> Rows {
    let mut rows = newer?;
    let name = |row: &Parameters| json!(identity.iter().map(|key| row.get(*key)).collect::<Vec<_>>()).to_string();
    let names: BTreeSet<_> = rows.iter().map(name).collect();
    rows.extend(older.into_iter().flatten().filter(|row| !names.contains(&name(row))));
    Some(rows)
}

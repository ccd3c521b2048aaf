//! Leader election on Leases: one for each shard, and never two held at once that share a parent.
//!
//! No clock is compared with another's. A Lease has expired when this process has seen it unchanged
//! for its whole duration, and its holder stops writing well before that.
//!
//! A replica that lacks plugins leads only where no better one would, and steps down when one asks.

use std::collections::HashMap;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_util::sync::CancellationToken;
use wasmop_cluster::fence::ELECTION;
use wasmop_cluster::{ApiError, Connection};
use wasmop_engine::metrics;
use wasmop_model::{Shard, json};

use crate::host::Host;
use crate::readiness::Readiness;

pub const DURATION: Duration = Duration::from_secs(15);
/// From the sending of a renewal. The rest of the duration is for writes that are under way.
pub const WRITING: Duration = Duration::from_secs(10);
pub const RENEW_EVERY: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_secs(1);
pub const PATIENCE: Duration = Duration::from_secs(4);
/// On the Lease: for how many Reconcilers its last holder lacks a plugin or tool.
const LACKS: &str = "wasmop.dev/lacks";
/// On the Lease: a standby that lacks less.
const SUCCESSOR: &str = "wasmop.dev/successor";
/// So that two replicas that each overrate themselves do not pass the Lease back and forth.
const YIELD_FOR: Duration = Duration::from_mins(10);

pub struct Election<'a> {
    connection: &'a Connection,
    namespace: &'a str,
    /// What the Leases of all shards are named after.
    group: &'a str,
    shard: Shard,
    identity: &'a str,
    /// The Leases of others that are in our way, by name: the version, and when it expires.
    rivals: HashMap<String, (Value, Instant)>,
    readiness: &'a Readiness,
    /// Since when nobody has been in our way.
    free_since: Option<Instant>,
    yielded_at: Option<Instant>,
}

/// The Lease as we last wrote it.
pub struct Term {
    lease: Value,
    writing_until: Instant,
}

fn holder(lease: &Value) -> &str {
    json::text(&lease["spec"]["holderIdentity"])
}

fn name(lease: &Value) -> &str {
    json::text(&lease["metadata"]["name"])
}

fn annotation<'a>(lease: &'a Value, key: &str) -> &'a str {
    json::text(&lease["metadata"]["annotations"][key])
}

pub fn micro_time() -> String {
    format!("{:.6}", jiff::Timestamp::now())
}

/// Uneven, so that two who each gave way to the other do not meet again.
pub fn poll_interval() -> Duration {
    POLL.mul_f64(0.5 + fastrand::f64() / 2.0)
}

impl<'a> Election<'a> {
    pub fn new(host: &'a Host, group: &'a str, identity: &'a str) -> Self {
        let election = Self {
            connection: &host.runtime.connection,
            namespace: host.namespace(),
            group,
            shard: host.runtime.shard,
            identity,
            rivals: HashMap::new(),
            readiness: &host.readiness,
            free_since: None,
            yielded_at: None,
        };
        election.step_down();
        election
    }

    /// Waits, for as long as it takes, until this process may write.
    pub async fn win(&mut self) -> Term {
        let (lease, mut reported) = (self.lease_name(), String::new());
        loop {
            let no_answer = |_| Err(ApiError::answered(504, "the API server does not answer"));
            let (cause, is_failure) = match timeout(WRITING, self.attempt()).await.unwrap_or_else(no_answer) {
                Ok(Ok(term)) => {
                    self.free_since = None;
                    ELECTION.open_until(term.writing_until);
                    metrics::set_leader(self.group, &self.shard.to_string(), true);
                    tracing::info!(lease, identity = self.identity, "leading");
                    return term;
                }
                Ok(Err(obstacle)) => (obstacle, false),
                Err(error) if error.code() == 409 => ("another process was quicker".into(), false),
                Err(error) if error.code() == 403 => {
                    let rule = "{apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list, create, patch]}";
                    (format!("{error}; add to a Role in {}: {rule}", self.namespace), true)
                }
                Err(error) => (error.to_string(), true),
            };
            match is_failure {
                _ if cause == reported || cause.is_empty() => {}
                true => tracing::error!(lease, cause, "the Lease cannot be had"),
                false => tracing::info!(lease, cause, "standing by"),
            }
            reported = cause;
            tokio::select! {
                () = sleep(poll_interval()) => {}
                () = self.readiness.changed(), if self.free_since.is_some() => {}
            }
        }
    }

    /// Renews the Lease, and returns when this process may no longer write. It cancels `serving` to make way for a
    /// replica that lacks less.
    pub async fn hold(&mut self, term: &mut Term, serving: &CancellationToken) {
        let cause = loop {
            let deadline = term.writing_until;
            let renewal = async {
                sleep(RENEW_EVERY).await;
                timeout(PATIENCE, self.renew(&term.lease)).await
            };
            match timeout_at(deadline, renewal).await {
                // A process that was frozen finds both the sleep and the deadline over.
                _ if Instant::now() >= deadline => break "it could not be renewed in time",
                Ok(Ok(Ok(Some(renewed)))) => {
                    ELECTION.open_until(renewed.writing_until);
                    *term = renewed;
                    let successor = annotation(&term.lease, SUCCESSOR);
                    if !successor.is_empty() && self.readiness.lacks() > Some(0) && !serving.is_cancelled() {
                        let lease = self.lease_name();
                        tracing::warn!(lease, successor, "making way for a replica that has more plugins");
                        self.yielded_at = Some(Instant::now());
                        serving.cancel();
                    }
                }
                Ok(Ok(Ok(None))) => break "it was taken or deleted",
                Ok(Ok(Err(error))) => tracing::warn!(lease = self.lease_name(), %error, "the Lease was not renewed"),
                _ => {}
            }
        };
        self.step_down();
        tracing::error!(lease = self.lease_name(), cause, "the Lease is lost");
    }

    /// Lets a standby start at once.
    pub async fn resign(&self) {
        self.step_down();
        let released = async {
            let Some(lease) = self.fetch_ours().await? else { return Ok(()) };
            self.vacate(&lease).await
        };
        if let Ok(Err(error)) = timeout(PATIENCE, released).await {
            tracing::warn!(lease = self.lease_name(), %error, "the Lease was not released, and will expire");
        }
    }

    fn step_down(&self) {
        ELECTION.close();
        metrics::set_leader(self.group, &self.shard.to_string(), false);
    }

    fn lease_name(&self) -> String {
        match self.shard.is_whole() {
            true => self.group.into(),
            false => format!("{}-{}", self.group, self.shard.to_string().replace('/', "-of-")),
        }
    }

    /// Whether another process holds it, and it covers some of our parents.
    fn is_in_the_way(&self, lease: &Value) -> bool {
        let shard = name(lease).strip_prefix(self.group).and_then(|suffix| match suffix {
            "" => Some(Shard::default()),
            _ => suffix.strip_prefix('-')?.replace("-of-", "/").parse().ok(),
        });
        !["", self.identity].contains(&holder(lease)) && shard.is_some_and(|shard| shard.overlaps(self.shard))
    }

    /// The inner error says who is in the way. It is empty while this process is still loading its plugins.
    async fn attempt(&mut self) -> Result<Result<Term, String>, ApiError> {
        let mut leases = self.connection.leases(self.namespace, "").await?;
        self.note_rivals(&leases);
        let ours = leases.iter().find(|lease| name(lease) == self.lease_name());
        let holder_lacks = ours.and_then(|ours| annotation(ours, LACKS).parse().ok()).unwrap_or(0);
        let has_yielded = self.yielded_at.is_some_and(|at| at.elapsed() < YIELD_FOR);
        let lacks = self.readiness.lacks();
        if let Some(living) =
            self.rivals.iter().filter(|(_, (_, expiry))| *expiry > Instant::now()).map(|rival| rival.0).min()
        {
            self.free_since = None;
            let is_better = !has_yielded && lacks.is_some_and(|lacks| lacks < holder_lacks);
            if let Some(ours) = ours.filter(|ours| is_better && annotation(ours, SUCCESSOR).is_empty()) {
                let request = json!({"metadata": {"annotations": {SUCCESSOR: self.identity}}});
                self.connection.write_lease(self.namespace, ours, request).await?;
            }
            return Ok(Err(match leases.iter().find(|lease| name(lease) == living) {
                Some(lease) => format!("{} holds the Lease {living}", holder(lease)),
                None => format!("the Lease {living} was deleted while it was held, and has yet to expire"),
            }));
        }
        let is_fit = lacks.is_some_and(|lacks| lacks == 0 || lacks <= holder_lacks && !has_yielded);
        if !is_fit && self.free_since.get_or_insert_with(Instant::now).elapsed() < DURATION {
            let cause = lacks.and(self.readiness.check().err());
            let explain = |cause| format!("the Lease is left to another replica for {DURATION:?}, as {cause}");
            return Ok(Err(cause.map(explain).unwrap_or_default()));
        }
        let ours = leases.extract_if(.., |lease| name(lease) == self.lease_name()).next();
        // A holder that comes back must find its Lease changed.
        for expired in leases.iter().filter(|lease| self.is_in_the_way(lease)) {
            self.vacate(expired).await?;
        }
        let spec = json!({
            "holderIdentity": self.identity,
            "leaseDurationSeconds": DURATION.as_secs(),
            "acquireTime": micro_time(),
            "leaseTransitions": ours.as_ref().map_or(0, |ours| ours["spec"]["leaseTransitions"].as_i64().unwrap_or(0) + 1),
        });
        let changes = match &ours {
            Some(_) => json!({"metadata": {"annotations": {SUCCESSOR: null}}, "spec": spec}),
            None => json!({"spec": spec}),
        };
        let term =
            self.write(&ours.unwrap_or_else(|| json!({"metadata": {"name": self.lease_name()}})), changes).await?;
        // Each writes before it reads, so of two that took overlapping Leases at once, at least one sees the other.
        if let Some(rival) =
            self.connection.leases(self.namespace, "").await?.iter().find(|lease| self.is_in_the_way(lease))
        {
            self.vacate(&term.lease).await?;
            return Ok(Err(format!("{} holds the Lease {}", holder(rival), name(rival))));
        }
        Ok(Ok(term))
    }

    /// One that was deleted stays until it expires, since its holder may not know yet.
    fn note_rivals(&mut self, leases: &[Value]) {
        let now = Instant::now();
        self.rivals.retain(|rival, (_, expiry)| *expiry > now || leases.iter().any(|lease| name(lease) == rival));
        for lease in leases {
            let version = &lease["metadata"]["resourceVersion"];
            if !self.is_in_the_way(lease) {
                self.rivals.remove(name(lease));
            } else if self.rivals.get(name(lease)).is_none_or(|(seen, _)| seen != version) {
                let duration = lease["spec"]["leaseDurationSeconds"].as_u64().map_or(DURATION, Duration::from_secs);
                self.rivals.insert(name(lease).into(), (version.clone(), now + duration.min(DURATION * 100)));
            }
        }
    }

    /// None if it is no longer ours.
    async fn renew(&self, lease: &Value) -> Result<Option<Term>, ApiError> {
        match self.write(lease, json!({})).await {
            // A renewal whose answer was lost has moved it too.
            Err(error) if matches!(error.code(), 404 | 409) => match self.fetch_ours().await? {
                Some(lease) => self.write(&lease, json!({})).await.map(Some),
                None => Ok(None),
            },
            written => written.map(Some),
        }
    }

    async fn fetch_ours(&self) -> Result<Option<Value>, ApiError> {
        let leases = self.connection.leases(self.namespace, "").await?;
        Ok(leases.into_iter().find(|lease| holder(lease) == self.identity))
    }

    async fn write(&self, lease: &Value, mut changes: Value) -> Result<Term, ApiError> {
        let writing_until = Instant::now() + WRITING;
        changes["spec"]["renewTime"] = micro_time().into();
        let lacks = self.readiness.lacks().unwrap_or(0);
        changes["metadata"]["annotations"][LACKS] = lacks.to_string().into();
        // A request that is left standing would end a later term for a standby that has gone.
        if lacks == 0 && !annotation(lease, SUCCESSOR).is_empty() {
            changes["metadata"]["annotations"][SUCCESSOR] = Value::Null;
        }
        Ok(Term { lease: self.connection.write_lease(self.namespace, lease, changes).await?, writing_until })
    }

    async fn vacate(&self, lease: &Value) -> Result<(), ApiError> {
        self.connection.write_lease(self.namespace, lease, json!({"spec": {"holderIdentity": ""}})).await?;
        Ok(())
    }
}

//! One Lease for the process, which lists all that it has reserved, so that no two hosts write for one Reconciler.
//!
//! A process first writes a reservation into its own Lease, and then reads the others' Leases. Of two that do so at
//! once, at least one sees the other. No process writes the Lease of another that lives, so they may be in any namespaces.

use std::sync::Arc;

use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;
use wasmop_cluster::fence::HOST_LEASE;
use wasmop_cluster::{ApiError, Connection};
use wasmop_model::host_lease::{HOST_LABEL, RESERVED, Reserved, written_at};

use crate::election::{DURATION, PATIENCE, RENEW_EVERY, WRITING, micro_time, poll_interval};
use crate::host::Host;
use crate::identity::Identity;
use crate::other_hosts::{OtherHosts, spent};
use crate::reservations::{Answer, Request, Reservations};

const RIGHTS: &str = "give it {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list]} in a ClusterRole, \
     and the verbs [create, patch, delete] in its own namespace";

pub struct HostLease<'a> {
    connection: &'a Connection,
    namespace: &'a str,
    identity: &'a Identity,
    reservations: Arc<Reservations>,
    reserved: Reserved,
    others: OtherHosts,
    state: State,
    /// As last written. It outlasts the Lease, for the time in it.
    written: Value,
    has_warned: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// Nothing is reserved, so there is no Lease.
    Absent,
    /// It may exist, and the process may write until then.
    Held(Instant),
    /// The host may not keep one, and serves without it.
    Forbidden,
}

enum Renewal {
    Kept,
    /// Another process has taken what this one had reserved.
    Displaced,
}

impl<'a> HostLease<'a> {
    pub fn new(
        host: &'a Host,
        identity: &'a Identity,
        election: Option<&str>,
        reservations: Arc<Reservations>,
    ) -> Self {
        let namespace = host.namespace();
        let election = election.map(|lease| format!("{namespace}/{lease}"));
        Self {
            reserved: Reserved { v: 1, shard: host.runtime.shard.to_string(), election, ..Reserved::default() },
            connection: &host.runtime.connection,
            others: OtherHosts::default(),
            state: State::Absent,
            written: Value::Null,
            has_warned: false,
            namespace,
            identity,
            reservations,
        }
    }

    /// Answers requests and renews the Lease until the supervisors have `ended`. If it is displaced, it ends the host's term.
    pub async fn keep(mut self, host: &Host, ended: &CancellationToken) {
        while !ended.is_cancelled() {
            let requests = self.reservations.requests();
            self.note_shutdown(host);
            match timeout(PATIENCE, self.settle(&requests)).await {
                Ok(Ok(Renewal::Kept)) => {}
                Ok(Ok(Renewal::Displaced)) => {
                    tracing::error!(lease = self.name(), "it expired, and another host has taken over");
                    host.lose_lease();
                    ended.cancelled().await;
                }
                Ok(Err(error)) => tracing::warn!(lease = self.name(), %error, "the host's Lease was not renewed"),
                Err(_) => tracing::warn!(lease = self.name(), error = "no answer", "the host's Lease was not renewed"),
            }
            let is_settled = requests.iter().all(|request| request.answer() == Answer::Granted);
            tokio::select! {
                () = sleep(if is_settled { RENEW_EVERY } else { poll_interval() }) => {}
                () = self.reservations.changed.notified() => {}
                () = ended.cancelled() => {}
            }
        }
        self.note_shutdown(host);
        if !matches!(timeout(PATIENCE, self.give_up()).await, Ok(Ok(()))) {
            tracing::warn!(lease = self.name(), "the host's Lease was not given up, and will expire");
        }
        HOST_LEASE.remove();
    }

    fn note_shutdown(&mut self, host: &Host) {
        if host.shutdown.is_cancelled() && self.reserved.stopped.is_empty() {
            self.reserved.stopped = self.reserved.reservations.clone();
        }
    }

    fn name(&self) -> String {
        format!("wasmop-host-{}", self.identity.id)
    }

    async fn settle(&mut self, requests: &[Request]) -> Result<Renewal, ApiError> {
        let is_granted = |request: &&Request| request.answer() == Answer::Granted;
        let writing_until = self.write(requests).await?;
        let has_lapsed = matches!(self.state, State::Held(until) if until <= Instant::now());
        if !has_lapsed {
            self.extend(writing_until);
        }
        if !has_lapsed && requests.iter().all(|request| is_granted(&request)) {
            return Ok(Renewal::Kept);
        }
        self.read_others().await?;
        let refusal = |request: &Request| self.others.refusal(&self.reserved, &request.reservation);
        if has_lapsed && requests.iter().filter(is_granted).any(|request| refusal(request).is_some()) {
            return Ok(Renewal::Displaced);
        }
        let waiting = requests.iter().filter(|request| !is_granted(request));
        let verdicts: Vec<_> = waiting.map(|request| (request, refusal(request))).collect();
        self.extend(writing_until);
        for (request, refusal) in verdicts {
            match refusal {
                Some(refusal) => request.reply(refusal),
                None if request.answer() == Answer::Pending => request.reply(Answer::Granted),
                // It is free, but was not in the Lease when the others' were read.
                None => {
                    request.reply(Answer::Pending);
                    self.reservations.changed.notify_one();
                }
            }
        }
        Ok(Renewal::Kept)
    }

    /// Puts all that is not refused into the Lease. Gives the time until which that lets the process write.
    async fn write(&mut self, requests: &[Request]) -> Result<Instant, ApiError> {
        let writing_until = Instant::now() + WRITING;
        let wanted = requests.iter().filter(|request| !matches!(request.answer(), Answer::Refused { .. }));
        self.reserved.reservations = wanted.map(|request| request.reservation.clone()).collect();
        if self.reserved.reservations.is_empty() {
            self.give_up().await?;
            return Ok(writing_until);
        }
        match self.state {
            State::Forbidden if requests.iter().all(|request| request.answer() != Answer::Pending) => {
                return Ok(writing_until);
            }
            // A write whose answer is lost may have created it.
            State::Absent => self.state = State::Held(Instant::now()),
            _ => {}
        }
        match self.connection.apply_lease(self.namespace, &self.manifest()).await {
            Ok(written) => {
                // Whoever looked while it was missing has found its reservations free.
                if written["metadata"]["uid"] != self.written["metadata"]["uid"] || self.state == State::Forbidden {
                    self.state = State::Held(Instant::now());
                }
                self.written = written;
            }
            Err(error) if matches!(error.code(), 403 | 404 | 422) => {
                self.warn(&error, "a second host would not see that this one serves its Reconcilers");
                self.state = State::Forbidden;
                HOST_LEASE.remove();
            }
            Err(error) => return Err(error),
        }
        Ok(writing_until)
    }

    fn manifest(&self) -> Value {
        json!({
            "apiVersion": "coordination.k8s.io/v1",
            "kind": "Lease",
            "metadata": {
                "name": self.name(),
                "labels": {HOST_LABEL: self.identity.id},
                "annotations": {RESERVED: json!(self.reserved).to_string()},
            },
            "spec": {
                "holderIdentity": self.identity.name,
                "leaseDurationSeconds": DURATION.as_secs(),
                "renewTime": micro_time(),
            },
        })
    }

    fn extend(&mut self, writing_until: Instant) {
        if let State::Held(until) = &mut self.state {
            *until = writing_until;
            HOST_LEASE.open_until(writing_until);
        }
    }

    /// A host that was stopped leaves its Lease empty, for its successor to delete.
    async fn give_up(&mut self) -> Result<(), ApiError> {
        if let State::Held(_) = self.state {
            self.reserved.reservations.clear();
            if self.reserved.stopped.is_empty() {
                let lease = json!({"metadata": {"name": self.name()}});
                match self.connection.delete_lease(self.namespace, &lease).await {
                    // An empty one is in nobody's way.
                    Err(error) if error.code() == 403 => {
                        self.connection.apply_lease(self.namespace, &self.manifest()).await.ok();
                    }
                    deleted => deleted?,
                }
            } else {
                self.connection.apply_lease(self.namespace, &self.manifest()).await?;
            }
            self.state = State::Absent;
            HOST_LEASE.remove();
        }
        Ok(())
    }

    async fn read_others(&mut self) -> Result<(), ApiError> {
        let mut listed = self.connection.leases("", HOST_LABEL).await;
        if let Some(error) = listed.as_ref().err().filter(|error| error.code() == 403) {
            self.warn(error, "this host would not see that one in another namespace serves its Reconcilers");
            listed = self.connection.leases(self.namespace, HOST_LABEL).await;
        }
        let mut leases = listed.or_else(|error| if error.code() == 403 { Ok(Vec::new()) } else { Err(error) })?;
        leases.retain(|lease| lease["metadata"]["labels"][HOST_LABEL] != *self.identity.id);
        let mut ended = self.others.note(leases, written_at(&self.written), |id| self.identity.knows_dead(id));
        ended.retain(|lease| lease["metadata"]["namespace"] == *self.namespace);
        for lease in &spent(ended, &self.reserved) {
            // One that stays is only clutter.
            self.connection.delete_lease(self.namespace, lease).await.ok();
        }
        Ok(())
    }

    fn warn(&mut self, cause: &ApiError, effect: &str) {
        if !std::mem::replace(&mut self.has_warned, true) {
            tracing::warn!(%cause, effect, remedy = RIGHTS, "hosts cannot be kept apart");
        }
    }
}

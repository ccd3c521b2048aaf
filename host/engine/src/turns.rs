//! Whose turn it is, so that a slow server holds up only the parents that need it.
//!
//! A pass needs a worker, and its call an instance. One that waits long for a server steps aside: it gives both back,
//! and keeps only its seat at that server. A pass that finds every seat taken is put off: it is dropped, and its
//! parent gets a ticket for the next free seat. So any number of parents can wait, and only a few cost an instance.

use std::collections::{HashMap, VecDeque};
use std::pin::pin;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore, SemaphorePermit};
use tokio::time::{Instant, sleep};
use wasmop_sandbox::{MAX_RUNNING, MAX_WAITING};

/// Passes at once, for each Reconciler, so that a slow one takes no turn from another.
pub const WORKERS: u32 = 16;
/// How long a pass waits for a server before it steps aside.
const PATIENCE: Duration = Duration::from_millis(100);

static RUNNING: Semaphore = Semaphore::const_new(MAX_RUNNING);
static WAITING: Semaphore = Semaphore::const_new(MAX_WAITING);

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Server {
    /// Of HTTP requests, sources or a tool. Only a call waits for it.
    Other(String),
    /// The whole pass may wait for it, as it reads and writes children there.
    Cluster(String),
}

/// What the passes of one Reconciler share.
pub struct Turns {
    instances: Arc<Semaphore>,
    limit: usize,
    servers: Mutex<HashMap<Server, Seats>>,
}

#[derive(Default)]
struct Seats {
    taken: usize,
    line: VecDeque<Weak<Ticket>>,
}

struct Seat {
    turns: Arc<Turns>,
    server: Server,
}

/// A parent's place in the line for a server. Dropping it gives that up.
pub struct Ticket {
    server: Server,
    /// The servers whose lines it has been through. It passes those, or two slow servers could send it to and fro.
    passed: Vec<Server>,
    seat: Mutex<Option<Seat>>,
    wake: Wake,
}

type Wake = Arc<dyn Fn() + Send + Sync>;

/// What one pass holds. The default is for a pass with no queue to go back to, which never steps aside.
#[derive(Default)]
pub struct Turn {
    queued: Option<Queued>,
    state: Mutex<State>,
    put_off: Notify,
}

/// What a pass from the queue comes with.
pub struct Queued {
    pub turns: Arc<Turns>,
    /// From the parent's last pass, if that was put off.
    pub ticket: Option<Arc<Ticket>>,
    pub is_urgent: bool,
    /// Queues the parent again.
    pub wake: Wake,
}

#[derive(Default)]
struct State {
    worker: Option<OwnedSemaphorePermit>,
    /// In place of the worker, once it has stepped aside.
    waiting: Option<SemaphorePermit<'static>>,
    call: Option<Call>,
    /// At the server that it last turned to.
    seat: Option<Seat>,
    /// The seat that its ticket won, until it turns to that server.
    reserved: Option<Seat>,
    passed: Vec<Server>,
    /// When each request that is under way began.
    requests: Vec<Instant>,
    on_cluster_since: Option<Instant>,
    /// It may have changed something outside, so it must come to its end.
    has_sent_change: bool,
    ticket: Option<Arc<Ticket>>,
}

struct Call {
    instances: Arc<Semaphore>,
    /// The Reconciler's and the host's. None while it has stepped aside.
    permits: Option<(OwnedSemaphorePermit, SemaphorePermit<'static>)>,
}

/// A request that is under way. A guest may drop it unanswered.
struct Request<'a>(&'a Turn, Instant);

impl Server {
    pub fn of(url: &url::Url) -> Self {
        let port = url.port_or_known_default().unwrap_or_default();
        Self::Other(format!("{}:{port}", url.host_str().unwrap_or_default()))
    }
}

impl Turns {
    pub fn new(instances: u16) -> Arc<Self> {
        let limit = instances.into();
        Arc::new(Self { instances: Arc::new(Semaphore::new(limit)), limit, servers: Mutex::default() })
    }

    /// As many as can be there without stepping aside, so a quick server always has a free seat.
    fn seats_at(&self, server: &Server) -> usize {
        match server {
            Server::Other(_) => self.limit,
            Server::Cluster(_) => WORKERS as usize,
        }
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let mut servers = self.turns.servers.lock();
        let Some(seats) = servers.get_mut(&self.server) else { return };
        if seats.taken <= self.turns.seats_at(&self.server) {
            while let Some(next) = seats.line.pop_front() {
                let Some(ticket) = next.upgrade() else { continue };
                *ticket.seat.lock() = Some(Self { turns: self.turns.clone(), server: self.server.clone() });
                drop(servers);
                return (ticket.wake)();
            }
        }
        seats.taken -= 1;
        if seats.taken == 0 {
            servers.remove(&self.server);
        }
    }
}

impl Turn {
    pub fn new(worker: OwnedSemaphorePermit, mut queued: Queued) -> Self {
        let mut state = State { worker: Some(worker), ..State::default() };
        state.reserved = queued.ticket.as_ref().and_then(|ticket| ticket.seat.lock().take());
        if let Some(ticket) = queued.ticket.take_if(|_| state.reserved.is_some()) {
            state.passed = [&ticket.passed[..], std::slice::from_ref(&ticket.server)].concat();
        }
        Self { queued: Some(queued), state: Mutex::new(state), put_off: Notify::new() }
    }

    /// Runs the pass to its end, or gives the ticket that it was put off with.
    pub async fn run<T>(&self, pass: impl Future<Output = T>) -> Result<T, Arc<Ticket>> {
        let mut pass = pin!(pass);
        let ended = loop {
            tokio::select! {
                biased;
                () = self.put_off.notified() => {
                    if let Some(ticket) = self.state.lock().ticket.take() {
                        break Err(ticket);
                    }
                }
                done = &mut pass => break Ok(done),
                () = sleep(PATIENCE / 2) => self.step_aside_if_slow(),
            }
        };
        *self.state.lock() = State::default();
        ended
    }

    /// Runs a call of the plugin, once there is an instance for it.
    pub async fn call<T>(&self, turns: &Turns, call: impl Future<Output = T>) -> T {
        self.state.lock().call = Some(Call { instances: turns.instances.clone(), permits: None });
        self.resume().await;
        let result = call.await;
        let mut state = self.state.lock();
        state.call = None;
        state.seat.take_if(|seat| matches!(seat.server, Server::Other(_)));
        state.on_cluster_since = state.seat.is_some().then(Instant::now);
        result
    }

    /// Waits for a request that a call makes. If the pass is put off, the request is not begun.
    pub async fn wait_for<T>(&self, server: Server, request: impl Future<Output = T>) -> T {
        self.take_seat(server).await;
        let under_way = Request(self, Instant::now());
        self.state.lock().requests.push(under_way.1);
        let answer = request.await;
        drop(under_way);
        self.resume().await;
        answer
    }

    /// The pass counts as waiting for that cluster from now until [`Turn::resume`].
    pub async fn turn_to_cluster(&self, server: &str) {
        self.take_seat(Server::Cluster(server.into())).await;
        self.state.lock().on_cluster_since.get_or_insert_with(Instant::now);
    }

    /// Comes before a guest runs on. It takes an instance again if the call has stepped aside.
    pub async fn resume(&self) {
        let instances = {
            let mut state = self.state.lock();
            state.on_cluster_since = None;
            match &state.call {
                Some(Call { instances, permits: None }) => instances.clone(),
                _ => return,
            }
        };
        let permits = instances.acquire_owned().await.ok().zip(RUNNING.acquire().await.ok());
        if let Some(call) = &mut self.state.lock().call {
            call.permits = permits;
        }
    }

    pub fn note_change_sent(&self) {
        self.state.lock().has_sent_change = true;
    }

    /// Never returns if the pass is put off.
    async fn take_seat(&self, server: Server) {
        if let Some(queued) = &self.queued
            && !self.try_seat(queued, server)
        {
            self.put_off.notify_one();
            std::future::pending().await
        }
    }

    fn try_seat(&self, queued: &Queued, server: Server) -> bool {
        let mut state = self.state.lock();
        if state.seat.as_ref().is_some_and(|seat| seat.server == server) {
            return true;
        }
        state.seat = state.reserved.take_if(|seat| seat.server == server);
        if state.seat.is_some() {
            return true;
        }
        let mut servers = queued.turns.servers.lock();
        let seats = servers.entry(server.clone()).or_default();
        if seats.taken < queued.turns.seats_at(&server) || state.has_sent_change || state.passed.contains(&server) {
            seats.taken += 1;
            state.seat = Some(Seat { turns: queued.turns.clone(), server });
            return true;
        }
        // A parent that is triggered while it is in line keeps its place.
        let ticket = queued.ticket.clone().filter(|ticket| ticket.server == server && !queued.is_urgent);
        let ticket = ticket.unwrap_or_else(|| {
            let (passed, wake) = (state.passed.clone(), queued.wake.clone());
            let ticket = Arc::new(Ticket { server, passed, seat: Mutex::default(), wake });
            if seats.line.len() == seats.line.capacity() {
                seats.line.retain(|ticket| ticket.strong_count() > 0);
            }
            match queued.is_urgent {
                true => seats.line.push_front(Arc::downgrade(&ticket)),
                false => seats.line.push_back(Arc::downgrade(&ticket)),
            }
            ticket
        });
        drop(servers);
        state.ticket = Some(ticket);
        false
    }

    fn step_aside_if_slow(&self) {
        let mut state = self.state.lock();
        if !state.requests.iter().chain(&state.on_cluster_since).any(|since| since.elapsed() >= PATIENCE) {
            return;
        }
        if state.waiting.is_none() {
            let Ok(waiting) = WAITING.try_acquire() else { return };
            state.waiting = Some(waiting);
        }
        state.worker = None;
        if let Some(call) = &mut state.call {
            call.permits = None;
        }
    }
}

impl Drop for Request<'_> {
    fn drop(&mut self) {
        let requests = &mut self.0.state.lock().requests;
        if let Some(index) = requests.iter().position(|began| *began == self.1) {
            requests.swap_remove(index);
        }
    }
}

//! Tracks what one session has spent, and decides whether the session may send another request.

mod permit;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tokio::sync::{Semaphore, watch};
use tokio::time::sleep;

use super::dialect::Request;
use super::health::ProviderHealth;
use super::mcp::RemoteServer;
use super::models::ModelWatch;
use super::shared::SharedState;
use super::skills::SkillWatch;
use super::tap::Tap;
use super::{Halt, SessionSpec, SessionUsage, lock};
use crate::model::Error;
use crate::model::cap::is_reached;
use crate::model::context::Sighting;
pub use permit::RequestPermit;

/// Requests in flight can overshoot a money cap, so a cell with a cap may send only a few at once.
const SLOTS_UNDER_A_CAP: usize = 8;
/// Each subagent may have its own stream to each MCP server.
const MAX_SERVER_LINKS: usize = 64;
/// How long a provider may send nothing. The shorter limit applies after the agent has exited.
const SILENCE: Duration = Duration::from_secs(600);
pub const SILENCE_WHEN_DRAINING: Duration = Duration::from_secs(20);
/// An agent may print a tool's result a moment after it has sent that result to the model.
const TIME_TO_REPORT: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SessionPhase {
    Open,
    /// The agent has exited. Answers in flight are still read, to get their usage.
    Draining,
    Abandoned,
}

pub struct Account {
    pub spec: SessionSpec,
    pub shared: Arc<SharedState>,
    pub token: String,
    pub tap: Mutex<Option<Tap>>,
    pub skills: Mutex<SkillWatch>,
    pub servers: Mutex<Vec<Arc<RemoteServer>>>,
    pub server_links: Arc<Semaphore>,
    /// Whether a fatal error passes between this session and the others.
    pub shares_fate: AtomicBool,
    phase: watch::Sender<SessionPhase>,
    slots: Arc<Semaphore>,
    state: Mutex<AccountState>,
    settled: Condvar,
}

struct AccountState {
    metered: SessionUsage,
    in_flight: u64,
    /// How many requests are waiting for a rate limit, and when the first began to wait.
    waiting: Option<(u32, Instant)>,
    health: ProviderHealth,
    models: ModelWatch,
}

impl Account {
    pub fn new(spec: SessionSpec, shared: Arc<SharedState>, token: String) -> Self {
        let capped = spec.max_usd.or(shared.budget.cap_usd).is_some();
        let slots = if capped { SLOTS_UNDER_A_CAP } else { Semaphore::MAX_PERMITS };
        let (phase, slots) =
            (watch::Sender::new(SessionPhase::Open), Arc::new(Semaphore::new(slots)));
        let state = Mutex::new(AccountState {
            metered: SessionUsage::default(),
            in_flight: 0,
            waiting: None,
            health: ProviderHealth::new(spec.model.clone()),
            models: ModelWatch::default(),
        });
        let (tap, settled) = (Mutex::default(), Condvar::new());
        let (servers, server_links) =
            (Mutex::default(), Arc::new(Semaphore::new(MAX_SERVER_LINKS)));
        let skills = Mutex::default();
        let shares_fate = AtomicBool::new(true);
        Self {
            spec,
            shared,
            token,
            tap,
            skills,
            servers,
            server_links,
            shares_fate,
            phase,
            slots,
            state,
            settled,
        }
    }

    pub fn enter(&self, phase: SessionPhase) {
        // The lock keeps a request from being admitted after `close` has found none in flight.
        let _state = lock(&self.state);
        self.phase.send_replace(phase);
    }

    pub fn is_open(&self) -> bool {
        *self.phase.borrow() == SessionPhase::Open
    }

    pub async fn reaches(&self, phase: SessionPhase) {
        // `self` owns the sender, so the wait cannot fail.
        self.phase.subscribe().wait_for(|now| *now >= phase).await.ok();
    }

    /// Completes when the provider has been silent for too long.
    pub async fn provider_timeout(&self) {
        let draining = async {
            self.reaches(SessionPhase::Draining).await;
            sleep(SILENCE_WHEN_DRAINING).await;
        };
        tokio::select! {
            () = sleep(SILENCE) => {}
            () = draining => {}
            () = self.reaches(SessionPhase::Abandoned) => {}
        }
    }

    pub fn settles_within(&self, limit: Duration) -> bool {
        let waited =
            self.settled.wait_timeout_while(lock(&self.state), limit, |it| it.in_flight > 0);
        waited.unwrap_or_else(PoisonError::into_inner).0.in_flight == 0
    }

    pub fn metered(&self) -> SessionUsage {
        let waited = self.waited();
        let state = lock(&self.state);
        let mut metered = state.metered.clone();
        metered.seen.extend(lock(&self.skills).sightings());
        let provider_fault = state.health.fault();
        // A request in flight holds a turn. If the provider then failed it, that turn was not used.
        if let (Some(Halt::CellTurns), Some(fault)) = (&metered.halt, &provider_fault)
            && self.spec.max_turns.is_some_and(|cap| metered.turns < cap)
        {
            metered.halt = Some(Halt::Outage(fault.why.clone()));
        }
        // Another model's work is no result, even if that work used up the cell's budget.
        if matches!(metered.halt, None | Some(Halt::CellTurns | Halt::CellMoney | Halt::Settled)) {
            metered.halt = state.models.replaced(self.spec.model.as_deref()).or(metered.halt);
        }
        SessionUsage { waited, provider_fault, models: state.models.counts.clone(), ..metered }
    }

    pub fn halt(&self) -> Option<Halt> {
        self.state().metered.halt.clone()
    }

    /// Locks the state, and first records any fatal error from another session.
    fn state(&self) -> MutexGuard<'_, AccountState> {
        let mut state = lock(&self.state);
        let shares_fate = self.shares_fate.load(Ordering::Relaxed);
        if let Some(error) = self.shared.fatal.get().filter(|_| shares_fate) {
            state.stop(Halt::Fatal(error.clone()));
        }
        state
    }

    /// Records a reason to stop. Only the first reason is kept, and that reason is returned.
    pub fn stop(&self, halt: Halt) -> Halt {
        lock(&self.state).stop(halt)
    }

    pub fn stop_sweep(&self, error: Error) -> Halt {
        self.stop(Halt::Fatal(match self.shares_fate.load(Ordering::Relaxed) {
            true => self.shared.fatal.get_or_init(|| error).clone(),
            false => error,
        }))
    }

    /// Fails if no more may be spent.
    pub fn check_money(&self) -> Result<(), Halt> {
        let mut state = self.state();
        match (self.spec.max_usd, self.shared.budget.out_of_money()) {
            (Some(cap), _) if is_reached(cap, state.metered.charged_usd) => {
                Err(state.stop(Halt::CellMoney))
            }
            (_, Some(error)) => Err(state.stop(Halt::SweepBudget(error))),
            _ => state.metered.halt.clone().map_or(Ok(()), Err),
        }
    }

    /// Checks the caps, and permits one request for `model`.
    pub async fn admit(self: &Arc<Self>, model: &str) -> Result<RequestPermit, Halt> {
        let slot = Arc::clone(&self.slots).acquire_owned().await.ok();
        self.check_money()?;
        let mut state = lock(&self.state);
        if !self.is_open() {
            return Err(Halt::Outage("the step has ended".into()));
        }
        if self.spec.max_turns.is_some_and(|cap| state.metered.turns + state.in_flight >= cap) {
            return Err(state.stop(Halt::CellTurns));
        }
        state.in_flight += 1;
        Ok(RequestPermit::new(Arc::clone(self), model, slot))
    }

    /// Records which of the arm's offers the request carries to the model.
    pub fn record_probes(&self, request: &Request) {
        let seen = lock(&self.state).metered.seen.clone();
        let unseen = self.spec.watch.iter().filter(|probe| {
            matches!(probe.label, Sighting::Offered(_)) && !seen.contains(&probe.label)
        });
        let found = Vec::from_iter(unseen.filter(|probe| request.mentions(&probe.needle)));
        lock(&self.state).metered.seen.extend(found.into_iter().map(|probe| probe.label.clone()));
    }

    /// Records the skills that the request shows. If that settles a trigger task, the request is
    /// held until the agent has been stopped. A refusal would end its transcript with an error.
    pub async fn watch_skills(&self, request: &Request) -> Result<(), Halt> {
        if !lock(&self.skills).read(request, &self.spec.watch) {
            return Ok(());
        }
        sleep(TIME_TO_REPORT).await;
        let halt = self.stop(Halt::Settled);
        self.reaches(SessionPhase::Draining).await;
        Err(halt)
    }

    pub fn record_request(&self, model: &str, bytes: u64) {
        lock(&self.state).health.asked(model, bytes);
    }

    /// The model that does the step's work, as far as the requests so far show.
    pub fn own_model(&self) -> Option<String> {
        lock(&self.state).health.own_model().map(str::to_owned)
    }

    pub fn record_silence(&self, silence: Duration) {
        let longest = &mut lock(&self.state).metered.longest_silence;
        *longest = silence.max(*longest);
    }

    pub fn waited(&self) -> Duration {
        let state = lock(&self.state);
        state.metered.waited + state.waiting.map_or(Duration::ZERO, |(_, since)| since.elapsed())
    }

    /// Stops the cell's clock until the result is dropped. Waits that overlap count once.
    pub fn wait(&self) -> RateLimitWait<'_> {
        lock(&self.state).waiting.get_or_insert((0, Instant::now())).0 += 1;
        RateLimitWait(self)
    }
}

impl AccountState {
    fn stop(&mut self, halt: Halt) -> Halt {
        self.metered.halt.get_or_insert(halt).clone()
    }
}

pub struct RateLimitWait<'a>(&'a Account);

impl Drop for RateLimitWait<'_> {
    fn drop(&mut self) {
        let mut state = lock(&self.0.state);
        match state.waiting.take() {
            Some((1, since)) => state.metered.waited += since.elapsed(),
            others => state.waiting = others.map(|(count, since)| (count - 1, since)),
        }
    }
}

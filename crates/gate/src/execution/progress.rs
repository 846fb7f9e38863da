//! Keeps track of what the gate is doing, and tells a listener each second.

use std::collections::BTreeMap;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use protocol::{GatePhase, GateProgress};

use super::memo::lock;
use crate::runner::TestCount;

pub(super) const TICK: Duration = Duration::from_secs(1);
/// The name of the gate's own work between the commands that it runs.
const BETWEEN_PHASES: &str = "studying the change";

pub(crate) type Listener = Arc<dyn Fn(GateProgress) + Send + Sync>;

/// A clone shares the phases.
#[derive(Clone, Default)]
pub(crate) struct Progress {
    pub listener: Option<Listener>,
    phases: Arc<Mutex<Phases>>,
}

/// The phases that are going on, in the order in which they began.
type Phases = BTreeMap<u64, PhaseState>;

struct PhaseState {
    name: String,
    began: Instant,
    count: TestCount,
    /// When the count last changed.
    counted: Instant,
    /// How long the same work took before.
    usual_time: Option<Duration>,
}

/// A phase is over when this is dropped.
pub(crate) struct Phase<'a> {
    phases: &'a Mutex<Phases>,
    number: u64,
}

/// The listener is told of progress until this is dropped.
pub(crate) struct Ticker {
    stop: Option<mpsc::Sender<()>>,
    thread: Option<JoinHandle<()>>,
}

impl Progress {
    pub fn begin(&self, name: impl Into<String>) -> Phase<'_> {
        let mut phases = lock(&self.phases);
        let number = phases.last_key_value().map_or(0, |(last, _)| last + 1);
        let state = PhaseState {
            name: name.into(),
            began: Instant::now(),
            count: TestCount::default(),
            counted: Instant::now(),
            usual_time: None,
        };
        phases.insert(number, state);
        Phase { phases: &self.phases, number }
    }

    /// The ticker has a thread of its own, so that no work of the gate can keep it silent.
    pub fn start_ticker(&self) -> Option<Ticker> {
        let listener = self.listener.clone()?;
        let phases = Arc::clone(&self.phases);
        let (stop, stopped) = mpsc::channel();
        let thread = thread::spawn(move || {
            let began = Instant::now();
            let mut has_reported = false;
            while stopped.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                let report = report(&lock(&phases), began);
                listener(report);
                has_reported = true;
            }
            if has_reported {
                listener(GateProgress { elapsed_seconds: began.elapsed().as_secs(), ..GateProgress::default() });
            }
        });
        Some(Ticker { stop: Some(stop), thread: Some(thread) })
    }
}

fn report(phases: &Phases, began: Instant) -> GateProgress {
    let remaining = phases.values().filter_map(PhaseState::remaining).max();
    let mut phases: Vec<GatePhase> = phases.values().map(PhaseState::shown).collect();
    if phases.is_empty() {
        phases.push(GatePhase { name: BETWEEN_PHASES.into(), tests_done: None, tests_total: None });
    }
    let remaining_seconds = remaining.map(|remaining| remaining.as_secs() + 1);
    GateProgress { node: None, phases, elapsed_seconds: began.elapsed().as_secs(), remaining_seconds }
}

impl PhaseState {
    fn shown(&self) -> GatePhase {
        let TestCount { done, total } = self.count;
        let tests_done = (done > 0 || total.is_some()).then_some(done);
        GatePhase { name: self.name.clone(), tests_done, tests_total: total.map(|total| total.max(done)) }
    }

    fn remaining(&self) -> Option<Duration> {
        let elapsed = self.began.elapsed();
        let at_this_rate = || {
            let left = self.count.total?.checked_sub(self.count.done)?;
            elapsed.checked_div(self.count.done.try_into().ok()?)?.checked_mul(left.try_into().ok()?)
        };
        // The rate so far says nothing of a test that is taking long.
        let is_steady = self.counted.elapsed() < TICK * 2;
        self.usual_time.and_then(|usual| usual.checked_sub(elapsed)).or_else(|| at_this_rate().filter(|_| is_steady))
    }
}

impl Phase<'_> {
    pub fn update(&self, count: TestCount, usual_time: Option<Duration>) {
        if let Some(state) = lock(self.phases).get_mut(&self.number) {
            if state.count != count {
                state.count = count;
                state.counted = Instant::now();
            }
            state.usual_time = usual_time;
        }
    }
}

impl Drop for Phase<'_> {
    fn drop(&mut self) {
        lock(self.phases).remove(&self.number);
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        drop(self.stop.take());
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

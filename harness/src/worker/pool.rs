//! The processes of one device, which may allow fewer of them than there are workers.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use spvfuzz_process::Stop;
use spvfuzz_worker::Process;

use crate::failure::Failure;

/// A device that is being reset refuses for a moment.
const REFUSALS: u32 = 4;
const RETRY_GAP: Duration = Duration::from_millis(250);
/// For this long after a refusal, the workers share the processes that they have.
const SCARCITY: Duration = Duration::from_secs(60);
const WAITING_GAP: Duration = Duration::from_millis(2);

#[derive(Default)]
pub(super) struct Pool(Mutex<State>);

#[derive(Default)]
struct State {
    /// By the worker that used each last.
    idle: BTreeMap<usize, Process>,
    /// With those that are busy or starting.
    count: usize,
    /// How many there were at the last refusal, and when that was.
    most: Option<(usize, Instant)>,
    workers: usize,
}

impl Pool {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Numbers a new worker.
    pub fn enrol(&self) -> usize {
        let mut state = self.state();
        state.workers += 1;
        state.workers
    }

    pub fn pid(&self, worker: usize) -> Option<u32> {
        self.state().idle.get(&worker).map(|process| process.child.id())
    }

    /// The worker's own process, or a new one, or unless it `wants_new`, another worker's.
    pub fn take(
        &self,
        worker: usize,
        wants_new: bool,
        stop: &Stop,
        mut open: impl FnMut() -> Result<Process, Failure>,
    ) -> Result<Process, Failure> {
        let mut refusals = 0;
        while !stop.is_raised() {
            let mut state = self.state();
            if let Some(own) = state.idle.remove(&worker) {
                return Ok(own);
            }
            if state
                .most
                .is_some_and(|(most, since)| state.count >= most && since.elapsed() < SCARCITY)
            {
                let spare = state.idle.pop_first();
                drop(state);
                match spare {
                    Some((_, process)) if wants_new => self.retire(process),
                    Some((_, process)) => return Ok(process),
                    None => std::thread::sleep(WAITING_GAP),
                }
                continue;
            }
            state.count += 1;
            drop(state);
            let failure = match open() {
                Ok(process) => return Ok(process),
                Err(failure) => failure,
            };
            let mut state = self.state();
            state.count -= 1;
            refusals += u32::from(state.count == 0);
            if failure == Failure::Interrupted || refusals == REFUSALS {
                return Err(failure);
            }
            tracing::info!("{failure}, with {} other workers on it", state.count);
            state.most = Some((state.count.max(1), Instant::now()));
            drop(state);
            std::thread::sleep(RETRY_GAP);
        }
        Err(Failure::Interrupted)
    }

    pub fn put_back(&self, worker: usize, process: Process) {
        self.state().idle.insert(worker, process);
    }

    pub fn retire(&self, process: Process) {
        drop(process);
        self.state().count -= 1;
    }

    pub fn retire_idle(&self, worker: usize) {
        let idle = self.state().idle.remove(&worker);
        idle.into_iter().for_each(|process| self.retire(process));
    }
}

//! Keeps one test's fault from being blamed on the tests that come after it.
//!
//! A GPU's state outlasts the process that used it. After a hang or a lost device, the GPU may be
//! resetting, its board may be rebooting, or it may fail every draw from then on. So no further test
//! runs until the device has passed a trivial dispatch and a trivial draw.

use std::io::Write;
use std::sync::{Mutex, OnceLock, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};
use std::time::{Duration, Instant};

use spvfuzz_job::{amber, expect};
use spvfuzz_process::Stop;

use crate::failure::Failure;
use crate::target::{Mode, Target, Test};

/// How long a device gets to come back, unless the variable gives another number of seconds.
const RECOVERY_TIME: Duration = Duration::from_secs(180);
const RECOVERY_VARIABLE: &str = "SPVFUZZ_RECOVERY_SECONDS";
/// The wait between two probes doubles, because each probe of a broken device is one more loss.
const FIRST_WAIT: Duration = Duration::from_millis(250);
const LONGEST_WAIT: Duration = Duration::from_secs(30);
const STOP_CHECK_INTERVAL: Duration = Duration::from_millis(20);
const PROBE_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) const DISPATCH_PROBE: &str = include_str!("probe_dispatch.amber");
const PROBES: [(&str, &str); 2] =
    [("dispatch", DISPATCH_PROBE), ("draw", include_str!("probe_draw.amber"))];

#[derive(Default)]
pub(super) struct Health {
    /// Each test holds this for reading. A test that runs alone, and a recovery, hold it for writing.
    turns: RwLock<()>,
    /// The tests that have failed since the last recovery, with the times at which they started.
    failed: Mutex<Vec<(Instant, String)>>,
    /// The error for all later tests, once a device has not recovered.
    down: OnceLock<Failure>,
}

type Turn<'a> = (Option<RwLockReadGuard<'a, ()>>, Option<RwLockWriteGuard<'a, ()>>);

impl Health {
    /// Waits until a test may run. It may do so for as long as it holds the result.
    pub fn take_turn(&self, is_alone: bool) -> Result<Turn<'_>, Failure> {
        let turn = (
            (!is_alone).then(|| self.turns.read().unwrap_or_else(PoisonError::into_inner)),
            is_alone.then(|| self.turns.write().unwrap_or_else(PoisonError::into_inner)),
        );
        self.down.get().cloned().map_or(Ok(turn), Err)
    }

    pub fn note_failure(&self, start: Instant, label: &str) {
        self.failed.lock().unwrap_or_else(PoisonError::into_inner).push((start, label.to_owned()));
    }

    /// Waits until the device works again.
    pub fn recover(&self, target: &mut dyn Target, stop: &Stop) -> Result<(), Failure> {
        let _alone = self.take_turn(true)?;
        let mut failed =
            std::mem::take(&mut *self.failed.lock().unwrap_or_else(PoisonError::into_inner));
        let seconds = std::env::var(RECOVERY_VARIABLE).ok().and_then(|text| text.parse().ok());
        let (start, allowed) = (Instant::now(), seconds.map_or(RECOVERY_TIME, Duration::from_secs));
        let (mut wait, mut reason) = (FIRST_WAIT, None);
        while !stop.is_raised() {
            target.restart();
            match probe(target, stop) {
                Ok(()) => return Ok(()),
                Err(_) if stop.is_raised() => break,
                Err(why) => {
                    if reason.replace(why.clone()).is_none() {
                        let (name, seconds) = (&target.info().name, allowed.as_secs());
                        writeln!(
                            std::io::stderr(),
                            "{name} {why}; waiting up to {seconds} s for it"
                        )
                        .ok();
                    }
                }
            }
            let Some(left) = allowed.checked_sub(start.elapsed()) else { break };
            let next = Instant::now() + wait.min(left);
            while Instant::now() < next && !stop.is_raised() {
                std::thread::sleep(STOP_CHECK_INTERVAL);
            }
            wait = (wait * 2).min(LONGEST_WAIT);
        }
        let Some(reason) = reason else { return Err(Failure::Interrupted) };
        let (name, seconds) = (&target.info().name, start.elapsed().as_secs());
        let mut message = format!("{name} did not recover within {seconds} s: it {reason}");
        // Tests that ran side by side are all named, since the first to start may be a bystander.
        failed.sort();
        if let [(_, first), later @ ..] = &failed[..] {
            message += &format!("\nOf the tests that failed on it, the first to run was {first}.");
            message.extend(later.iter().map(|(_, test)| format!(" Beside it ran {test}.")));
        }
        Err(self.down.get_or_init(|| Failure::Internal(message)).clone())
    }
}

/// Runs the trivial jobs on the device itself, without a `--via` compiler. The error says what the
/// device does wrong.
pub(super) fn probe(target: &mut dyn Target, stop: &Stop) -> Result<(), String> {
    if let Some(device) = target.inner() {
        return probe(device, stop);
    }
    for (name, script) in PROBES {
        let wrong = |why: &dyn std::fmt::Display| format!("fails a trivial {name} ({why})");
        let job = amber::parse(script, "".as_ref()).map_err(|error| wrong(&error))?;
        let test =
            Test { timeout: PROBE_TIMEOUT, stop: stop.clone(), ..Test::new(&job, Mode::Run) };
        let outputs = match target.test(&test) {
            // The device may have no graphics queue.
            Err(Failure::Unsupported(_)) => continue,
            result => result.map_err(|failure| wrong(&failure))?.into_values(),
        };
        if let Some(failed) = outputs.iter().flat_map(|own| expect::check(&job, own)).next() {
            return Err(wrong(&failed.message));
        }
    }
    Ok(())
}

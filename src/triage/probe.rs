//! Asks whether a case fails as an alarm did, allowing for a failure that comes only sometimes.

use std::time::{Duration, Instant};

use spvfuzz_engine::Interest;
use spvfuzz_harness::executor::Phase;
use spvfuzz_job::DeviceInfo;

use super::{Kind, Signature};
use crate::report::Reproduced;
use crate::rig::{Alarm, Case, Culprit, Halt, Manner, Oracle, Outcome, Rig, Symptom};

/// How many runs measure how often a failure comes. Each run of a hang costs a whole time limit.
const CALIBRATION_RUNS: u32 = 8;
const HANG_CALIBRATION_RUNS: u32 = 2;
/// The chance that a failing candidate is let go as passing.
const MISS_CHANCE: f64 = 0.005;
const MAX_ATTEMPTS: u32 = 24;
/// While a shader that hangs is cut down, a candidate gets this many times what it should need, and
/// a little more.
const ALLOWANCE: f64 = 3.0;
const SPARE_TIME: Duration = Duration::from_millis(100);
const LENGTHENING: u32 = 4;

impl Reproduced {
    /// How many runs it takes to be fairly sure that a failure of this rate is gone.
    pub fn attempts(self) -> u32 {
        if self.failures >= self.runs {
            return 1;
        }
        // A few runs give a rough rate, so take it to be lower than it looks.
        let rate = (f64::from(self.failures) / f64::from(self.runs)).clamp(0.1, 0.75) * 0.6;
        (MISS_CHANCE.log(1.0 - rate).ceil() as u32).min(MAX_ATTEMPTS)
    }
}

#[derive(Clone, Debug)]
pub struct Probe {
    kind: Kind,
    culprit: Culprit,
    /// `None` for a mismatch, which any other mismatch is taken to be like.
    signature: Option<Signature>,
    manner: Manner,
    /// Whether other jobs on the device could cause this failure, or suffer from it.
    is_contagious: bool,
    is_endless_run: bool,
    is_about_compiling: bool,
    attempts: u32,
    /// A short time limit for a search, whose result is then checked with the full one.
    search_timeout: Option<Duration>,
}

impl Probe {
    pub fn new(alarm: &Alarm, manner: Manner) -> Self {
        let is_device_lost =
            matches!(&alarm.symptom, Symptom::Crash { cause, .. } if cause.contains("DEVICE_LOST"));
        let kind = Kind::of(&alarm.symptom);
        Self {
            kind,
            culprit: alarm.culprit,
            signature: Signature::of_symptom(alarm),
            manner,
            is_contagious: kind == Kind::Hang || is_device_lost,
            is_endless_run: matches!(alarm.symptom, Symptom::Hang { phase: Phase::Run }),
            is_about_compiling: false,
            attempts: 1,
            search_timeout: None,
        }
    }

    pub fn device(&self) -> usize {
        self.manner.device
    }

    pub fn uses_via(&self, rig: &Rig<'_>) -> bool {
        rig.setup.via.is_some() && !self.manner.without_via
    }

    /// Whether the failure was seen with no shader run, so that it needs no judgement.
    pub fn is_about_compiling(&self) -> bool {
        self.is_about_compiling
    }

    pub fn once(
        &self,
        case: &Case,
        oracle: &Oracle,
        rig: &mut Rig<'_>,
    ) -> Result<Option<Alarm>, Halt> {
        self.run(case, oracle, self.manner, rig)
    }

    fn run(
        &self,
        case: &Case,
        oracle: &Oracle,
        manner: Manner,
        rig: &mut Rig<'_>,
    ) -> Result<Option<Alarm>, Halt> {
        let oracle = if self.is_about_compiling { &Oracle::CompileOnly } else { oracle };
        let Outcome::Alarm(alarm) = rig.test(case, oracle, manner)? else { return Ok(None) };
        let is_alike =
            alarm.culprit == self.culprit && Signature::of_symptom(&alarm) == self.signature;
        Ok(is_alike.then_some(alarm))
    }

    /// Tries as often as the failure's rate calls for.
    fn persistently(
        &self,
        case: &Case,
        oracle: &Oracle,
        manner: Manner,
        rig: &mut Rig<'_>,
    ) -> Result<Option<Alarm>, Halt> {
        (0..self.attempts).find_map(|_| self.run(case, oracle, manner, rig).transpose()).transpose()
    }

    /// The same in a new worker, and alone on the device if that matters.
    pub fn afresh(
        &self,
        case: &Case,
        oracle: &Oracle,
        rig: &mut Rig<'_>,
    ) -> Result<Option<Alarm>, Halt> {
        rig.restart(self.manner.device);
        self.persistently(case, oracle, self.careful(rig), rig)
    }

    fn careful(&self, rig: &Rig<'_>) -> Manner {
        let timeout = self.is_contagious.then(|| rig.setup.patient_timeout());
        Manner { alone: self.is_contagious, timeout, ..self.manner }
    }

    /// Measures in a new worker how often the case fails. `None` for a hang that was only slow.
    pub fn calibrate(
        &mut self,
        case: &Case,
        oracle: &Oracle,
        rig: &mut Rig<'_>,
    ) -> Result<Option<Reproduced>, Halt> {
        rig.restart(self.manner.device);
        let mut seen = Reproduced { failures: 0, runs: 0 };
        let is_hang = self.kind == Kind::Hang;
        while seen.runs < CALIBRATION_RUNS {
            let start = Instant::now();
            // A hang that has outlasted the long limit once need not do so again.
            let timeout = self.careful(rig).timeout.filter(|_| seen.failures == 0);
            let manner = Manner { timeout, ..self.careful(rig) };
            let has_failed = self.run(case, oracle, manner, rig)?.is_some();
            if is_hang && !has_failed && start.elapsed() > rig.setup.timeout / 4 {
                return Ok(None);
            }
            seen.failures += u32::from(has_failed);
            seen.runs += 1;
            if is_hang && seen.failures > 0 && seen.runs >= HANG_CALIBRATION_RUNS {
                break;
            }
        }
        self.attempts = seen.attempts();
        Ok(Some(seen))
    }

    /// Whether compiling alone fails alike. If so, the probe runs no shader from here on.
    pub fn fails_in_compiling(&mut self, case: &Case, rig: &mut Rig<'_>) -> Result<bool, Halt> {
        self.is_about_compiling = self.kind != Kind::Mismatch
            && self.persistently(case, &Oracle::CompileOnly, self.careful(rig), rig)?.is_some();
        Ok(self.is_about_compiling)
    }

    /// Estimates how soon a sound device would end a variant, if the alarm is that it runs for ever.
    pub fn time_sound_run(
        &mut self,
        [original, variant]: [&Case; 2],
        oracle: &Oracle,
        rig: &mut Rig<'_>,
    ) -> Result<(), Halt> {
        if !self.is_endless_run {
            return Ok(());
        }
        let mut time = |case, oracle| {
            let start = Instant::now();
            let has_passed = matches!(rig.test(case, oracle, self.manner)?, Outcome::Pass);
            Ok::<_, Halt>(has_passed.then(|| start.elapsed()))
        };
        // The first job also starts a worker.
        time(original, &Oracle::CompileOnly)?;
        let Some(compiling) = time(variant, &Oracle::CompileOnly)? else { return Ok(()) };
        // Some drivers leave most of their compiling until a triangle is drawn.
        let is_original = original.words() == variant.words();
        let running = if is_original { None } else { time(original, oracle)? };
        let growth = variant.words().len() as f64 / original.words().len() as f64;
        let needed = compiling + running.unwrap_or(compiling).mul_f64(growth.max(1.0));
        self.search_timeout = Some((needed.mul_f64(ALLOWANCE) + SPARE_TIME).min(rig.setup.timeout));
        Ok(())
    }

    pub fn search_timeout(&self, rig: &Rig<'_>) -> Duration {
        self.search_timeout.unwrap_or(rig.setup.timeout)
    }

    /// For a search that took a slow candidate for a hang. False if it had the full limit already.
    pub fn lengthen_search_timeout(&mut self, rig: &Rig<'_>) -> bool {
        let before = self.search_timeout(rig);
        self.search_timeout = Some(before.saturating_mul(LENGTHENING).min(rig.setup.timeout));
        before < rig.setup.timeout
    }

    /// Stops using `--via` if the device fails alike without it.
    pub fn leave_out_via_if_blameless(
        &mut self,
        case: &Case,
        oracle: &Oracle,
        rig: &mut Rig<'_>,
    ) -> Result<(), Halt> {
        if self.uses_via(rig) && self.culprit == Culprit::Device {
            let manner = Manner { without_via: true, ..self.careful(rig) };
            self.manner.without_via = self.persistently(case, oracle, manner, rig)?.is_some();
        }
        Ok(())
    }

    pub fn search<'s, 'r>(&'s self, budget: Duration, rig: &'s mut Rig<'r>) -> Search<'s, 'r> {
        Search { probe: self, rig, start: Instant::now(), budget, candidates: 0, halt: None }
    }
}

/// Answers a shrinker's or a reducer's questions until its time is up.
pub struct Search<'s, 'r> {
    probe: &'s Probe,
    rig: &'s mut Rig<'r>,
    start: Instant,
    budget: Duration,
    candidates: usize,
    halt: Option<Halt>,
}

/// The time is up, or the work has to halt.
pub struct Stopped;

impl Search<'_, '_> {
    pub fn device(&self) -> &DeviceInfo {
        self.rig.info(self.probe.device())
    }

    pub fn go_on(&mut self) -> Result<(), Stopped> {
        if self.rig.setup.is_interrupted() {
            self.halt.get_or_insert(Halt::Interrupted);
        }
        if self.halt.is_some() || self.start.elapsed() > self.budget {
            Err(Stopped)
        } else {
            Ok(())
        }
    }

    /// The alarm that a case raises, if it fails as the first did.
    pub fn alarm(&mut self, case: &Case, oracle: &Oracle) -> Result<Option<Alarm>, Stopped> {
        self.go_on()?;
        self.candidates += 1;
        let manner = Manner { timeout: self.probe.search_timeout, ..self.probe.manner };
        self.probe.persistently(case, oracle, manner, self.rig).map_err(|halt| {
            self.halt = Some(halt);
            Stopped
        })
    }

    pub fn ask(&mut self, case: &Case, oracle: &Oracle) -> Interest {
        self.alarm(case, oracle).map_or(Interest::Stop, |alarm| alarm.is_some().into())
    }

    /// How many candidates were run.
    pub fn finish(self) -> Result<usize, Halt> {
        self.halt.map_or(Ok(self.candidates), Err)
    }
}

//! Asks whether a case fails as an alarm did, allowing for a failure that comes only sometimes.

use std::time::{Duration, Instant};

use spvfuzz_harness::Phase;

use crate::alarm::{Alarm, Culprit, Halt, Outcome, Symptom};
use crate::case::Case;
use crate::finding::Reproduced;
use crate::oracle::Oracle;
use crate::rig::{Limit, Rig, Route};
use crate::signature::{Kind, Signature};

/// How many runs measure how often a failure comes. Each run of a hang costs a whole time limit.
const CALIBRATION_RUNS: u32 = 8;
const LEAST_CALIBRATION_RUNS: u32 = 2;
/// Once this long has gone and two runs or more have all failed, the failure is taken to be steady.
const CALIBRATION_TIME: Duration = Duration::from_secs(1);
/// While a shader that hangs is cut down, a candidate gets this many times what it should need, and
/// a little more.
const ALLOWANCE: f64 = 3.0;
const SPARE_TIME: Duration = Duration::from_millis(100);
/// A compile that hangs is first cut down with this part of the time limit.
const BRIEF_SHARE: u32 = 16;
const LENGTHENING: u32 = 4;

#[derive(Clone, Debug)]
pub struct Recheck {
    pub route: Route,
    /// Whether the failure was seen with no shader run, so that it needs no judgement.
    pub is_about_compiling: bool,
    kind: Kind,
    culprit: Culprit,
    /// `None` for a mismatch, which any other mismatch is taken to be like.
    signature: Option<Signature>,
    /// Whether other jobs on the device could cause this failure, or suffer from it.
    pub is_contagious: bool,
    /// Set if the failure is a hang.
    hangs_in: Option<Phase>,
    attempts: u32,
    /// A short time limit for a search, whose result is then checked with the full one.
    search_timeout: Option<Duration>,
}

impl Recheck {
    pub fn new(alarm: &Alarm, target: usize) -> Self {
        let kind = Kind::of(&alarm.symptom);
        Self {
            route: Route::to(target),
            is_about_compiling: false,
            kind,
            culprit: alarm.culprit,
            signature: Signature::of_symptom(alarm),
            is_contagious: kind == Kind::Hang || alarm.symptom.is_lost_device(),
            hangs_in: if let Symptom::Hang { phase, .. } = alarm.symptom {
                Some(phase)
            } else {
                None
            },
            attempts: 1,
            search_timeout: None,
        }
    }

    pub fn is_alike(&self, alarm: &Alarm) -> bool {
        !alarm.may_be_only_layout()
            && (alarm.culprit == self.culprit || self.kind == Kind::Mismatch)
            && Kind::of(&alarm.symptom) == self.kind
            && (self.kind.is_wrong_code() || Signature::of_symptom(alarm) == self.signature)
    }

    fn run(
        &self,
        case: &Case,
        oracle: &Oracle,
        limit: Limit,
        rig: &mut Rig,
    ) -> Result<Outcome, Halt> {
        let oracle = if self.is_about_compiling { &Oracle::CompileOnly } else { oracle };
        rig.test_within(case, oracle, self.route, limit)
    }

    fn once(
        &self,
        case: &Case,
        oracle: &Oracle,
        limit: Limit,
        rig: &mut Rig,
    ) -> Result<Option<Alarm>, Halt> {
        let Outcome::Alarm(alarm) = self.run(case, oracle, limit, rig)? else { return Ok(None) };
        Ok(self.is_alike(&alarm).then_some(alarm))
    }

    /// Tries as often as the failure's rate calls for.
    fn persistently(
        &self,
        case: &Case,
        oracle: &Oracle,
        limit: Limit,
        rig: &mut Rig,
    ) -> Result<Option<Alarm>, Halt> {
        (0..self.attempts).find_map(|_| self.once(case, oracle, limit, rig).transpose()).transpose()
    }

    /// For one candidate of many: a like alarm if it raises one, and otherwise any.
    pub fn any_quickly(
        &self,
        case: &Case,
        oracle: &Oracle,
        rig: &mut Rig,
    ) -> Result<Option<Alarm>, Halt> {
        let is_brief = self.hangs_in == Some(Phase::Compile);
        let (limit, mut other) =
            (Limit { time: self.search_timeout(rig), is_brief, ..rig.usual() }, None);
        for _ in 0..self.attempts {
            match self.run(case, oracle, limit, rig)? {
                Outcome::Alarm(alarm) if self.is_alike(&alarm) => return Ok(Some(alarm)),
                Outcome::Alarm(alarm) => other = Some(alarm),
                _ => {}
            }
        }
        Ok(other)
    }

    /// Whether the case runs and is right on the one target of another rig.
    pub fn passes_on(&self, case: &Case, oracle: &Oracle, rig: &mut Rig) -> Result<bool, Halt> {
        let there = Self { route: Route { target: 0, ..self.route }, ..self.clone() };
        // Its subgroups may be other ones.
        let own = match oracle {
            Oracle::Judged(_) => Oracle::judge(&case.job, rig.info(0)).ok(),
            other => Some(other.clone()),
        };
        let Some(oracle) = own else { return Ok(false) };
        for _ in 0..self.attempts {
            if !matches!(there.run(case, &oracle, rig.usual(), rig)?, Outcome::Pass) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// In a new worker, and alone on the device if that matters.
    pub fn afresh(
        &self,
        case: &Case,
        oracle: &Oracle,
        rig: &mut Rig,
    ) -> Result<Option<Alarm>, Halt> {
        rig.restart(self.route.target);
        self.persistently(case, oracle, self.careful(rig), rig)
    }

    fn careful(&self, rig: &Rig) -> Limit {
        if self.is_contagious { rig.patient() } else { rig.usual() }
    }

    /// Measures in a new worker how often the case fails. `None` for a hang that was only slow.
    pub fn calibrate(
        &mut self,
        case: &Case,
        oracle: &Oracle,
        rig: &mut Rig,
    ) -> Result<Option<Reproduced>, Halt> {
        rig.restart(self.route.target);
        let (mut seen, mut limit) = (Reproduced { failures: 0, runs: 0 }, self.careful(rig));
        let (is_hang, first_start) = (self.kind == Kind::Hang, Instant::now());
        while seen.runs < CALIBRATION_RUNS {
            let start = Instant::now();
            if self.once(case, oracle, limit, rig)?.is_some() {
                // A hang that has outlasted the long limit once need not do so again.
                (seen.failures, limit.time) = (seen.failures + 1, rig.timeout);
            } else if is_hang && start.elapsed() > rig.timeout / 4 {
                return Ok(None);
            }
            seen.runs += 1;
            let is_steady = seen.failures == seen.runs && first_start.elapsed() > CALIBRATION_TIME;
            if seen.runs >= LEAST_CALIBRATION_RUNS && (is_steady || (is_hang && seen.failures > 0))
            {
                break;
            }
        }
        self.attempts = seen.attempts();
        Ok(Some(seen))
    }

    /// Whether compiling alone fails alike. If so, no shader is run from here on.
    pub fn fails_in_compiling(&mut self, case: &Case, rig: &mut Rig) -> Result<bool, Halt> {
        self.is_about_compiling = self.kind != Kind::Mismatch
            && self.persistently(case, &Oracle::CompileOnly, self.careful(rig), rig)?.is_some();
        Ok(self.is_about_compiling)
    }

    /// Estimates how soon a sound device would end a variant, if the alarm is that it never does.
    pub fn time_sound_run(
        &mut self,
        [original, variant]: [&Case; 2],
        oracle: &Oracle,
        rig: &mut Rig,
    ) -> Result<(), Halt> {
        let Some(phase) = self.hangs_in else { return Ok(()) };
        if phase == Phase::Compile {
            // The slower a compile has to be to count, the longer each try takes.
            self.search_timeout
                .get_or_insert((rig.timeout / BRIEF_SHARE).max(SPARE_TIME).min(rig.timeout));
            return Ok(());
        }
        let mut time = |case, oracle| {
            let start = Instant::now();
            let has_passed = matches!(rig.test(case, oracle, self.route)?, Outcome::Pass);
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
        self.search_timeout = Some((needed.mul_f64(ALLOWANCE) + SPARE_TIME).min(rig.timeout));
        Ok(())
    }

    pub fn search_timeout(&self, rig: &Rig) -> Duration {
        self.search_timeout.unwrap_or(rig.timeout)
    }

    /// For a search that took a slow candidate for a hang. False if it had the full limit already.
    pub fn lengthen_search_timeout(&mut self, rig: &Rig) -> bool {
        let before = self.search_timeout(rig);
        self.search_timeout = Some(before.saturating_mul(LENGTHENING).min(rig.timeout));
        before < rig.timeout
    }

    /// Stops using `--via` if the device fails alike without it.
    pub fn leave_out_via_if_blameless(
        &mut self,
        case: &Case,
        oracle: &Oracle,
        rig: &mut Rig,
    ) -> Result<(), Halt> {
        if rig.setup(self.route.target).via.is_some() && self.culprit == Culprit::Device {
            let direct = Self { route: Route { skips_via: true, ..self.route }, ..self.clone() };
            let alarm = direct.persistently(case, oracle, self.careful(rig), rig)?;
            self.route.skips_via = alarm.is_some();
        }
        Ok(())
    }
}

//! Asks whether a case fails as an alarm did, allowing for a failure that comes only sometimes.

use std::time::{Duration, Instant};

use spvfuzz_harness::Phase;
use spvfuzz_harness::runner::{
    Alarm, Case, Culprit, Fingerprint, Halt, Kind, Limit, Oracle, Outcome, Route, Runner, Symptom,
};
use spvfuzz_job::amber;

use crate::finding::Reproduced;

/// How many runs measure how often a failure comes. Each run of a hang costs a whole time limit.
const CALIBRATION_RUNS: u32 = 8;
const LEAST_CALIBRATION_RUNS: u32 = 2;
/// A reduced shader that fails in this many new workers is taken to fail in all.
const STEADY_RUNS: u32 = 4;
/// How long the rate of a failure is measured, as long as every run fails.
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
    /// Whether the failure happens with no shader run, so that it needs no judgement.
    pub is_about_compiling: bool,
    /// Whether it hangs or loses a device that other tests share. Each run then has it to itself.
    pub is_disruptive: bool,
    kind: Kind,
    culprit: Culprit,
    fingerprint: Fingerprint,
    /// Unless this is set, a candidate has to pass on the `--baseline` build.
    fails_on_baseline: bool,
    /// Set if the failure is a hang.
    hangs_in: Option<Phase>,
    attempts: u32,
    /// A short time limit for a search, whose result is then checked with the full one.
    search_timeout: Option<Duration>,
}

pub enum Calibration {
    Measured(Reproduced),
    /// The `--baseline` build failed in the same way in one of the runs.
    Old,
    /// What looked like a hang passed when it was given more time.
    OnlySlow,
    /// What looked like a hang failed in this way when it was given more time.
    Other(Alarm),
}

impl Recheck {
    pub fn new(alarm: &Alarm, target: usize, runner: &Runner) -> Self {
        let Alarm { symptom, culprit, .. } = alarm;
        Self {
            route: Route::to(target),
            is_about_compiling: false,
            is_disruptive: *culprit == Culprit::Device && runner.is_disruptive(symptom, target),
            kind: symptom.kind(),
            culprit: *culprit,
            fingerprint: Fingerprint::of(symptom),
            fails_on_baseline: alarm.fails_on_baseline,
            hangs_in: if let Symptom::Hang { phase, .. } = symptom { Some(*phase) } else { None },
            attempts: 1,
            search_timeout: None,
        }
    }

    /// Whether a candidate's alarm counts as this failure, so that a search may go on from it.
    pub fn is_alike(&self, alarm: &Alarm) -> bool {
        // Whether an endless shader ends as a hang or as a lost device depends only on whether our
        // time limit or the GPU's watchdog comes first.
        let hangs = matches!(alarm.symptom, Symptom::Hang { phase: Phase::Run, .. });
        if alarm.fails_on_baseline && !self.fails_on_baseline {
            return false;
        } else if self.is_disruptive || alarm.symptom.loses_device() {
            return self.is_disruptive && (hangs || alarm.symptom.loses_device());
        }
        !alarm.may_be_only_layout()
            && (alarm.culprit == self.culprit || self.kind == Kind::Mismatch)
            && alarm.symptom.kind() == self.kind
            && (self.kind.is_wrong_code() || Fingerprint::of(&alarm.symptom) == self.fingerprint)
    }

    fn run(
        &self,
        case: &Case,
        oracle: &Oracle,
        limit: Limit,
        runner: &mut Runner,
    ) -> Result<Outcome, Halt> {
        let oracle = if self.is_about_compiling { &Oracle::CompileOnly } else { oracle };
        runner.test_within(
            case,
            oracle,
            self.route,
            Limit { is_alone: self.is_disruptive, ..limit },
        )
    }

    fn once(
        &self,
        case: &Case,
        oracle: &Oracle,
        limit: Limit,
        runner: &mut Runner,
    ) -> Result<Option<Alarm>, Halt> {
        let Outcome::Alarm(alarm) = self.run(case, oracle, limit, runner)? else { return Ok(None) };
        Ok(self.is_alike(&alarm).then_some(alarm))
    }

    /// Tries as often as the failure's rate calls for.
    fn persistently(
        &self,
        case: &Case,
        oracle: &Oracle,
        limit: Limit,
        runner: &mut Runner,
    ) -> Result<Option<Alarm>, Halt> {
        (0..self.attempts)
            .find_map(|_| self.once(case, oracle, limit, runner).transpose())
            .transpose()
    }

    /// Runs one candidate of a search. It gives an alarm like this one if it can, and otherwise any.
    pub fn any_quickly(
        &self,
        case: &Case,
        oracle: &Oracle,
        runner: &mut Runner,
    ) -> Result<Option<Alarm>, Halt> {
        let is_brief = self.hangs_in == Some(Phase::Compile);
        let (limit, mut other) =
            (Limit { time: self.search_timeout(runner), is_brief, ..runner.usual() }, None);
        for _ in 0..self.attempts {
            match self.run(case, oracle, limit, runner)? {
                Outcome::Alarm(alarm) if self.is_alike(&alarm) => return Ok(Some(alarm)),
                Outcome::Alarm(alarm) => other = Some(alarm),
                _ => {}
            }
        }
        Ok(other)
    }

    /// Whether the case runs and is right on the one target of another runner.
    pub fn passes_on(
        &self,
        case: &Case,
        oracle: &Oracle,
        runner: &mut Runner,
    ) -> Result<bool, Halt> {
        let there = Self { route: Route { target: 0, ..self.route }, ..self.clone() };
        // Its subgroups may be other ones.
        let own = match oracle {
            Oracle::Judged(_) => Oracle::judge(&case.job, runner.info(0)).ok(),
            other => Some(other.clone()),
        };
        own.map_or(Ok(false), |oracle| there.passes(case, &oracle, runner.usual(), runner))
    }

    /// Whether the case runs and is right, as often as the failure's rate calls for.
    pub fn passes(
        &self,
        case: &Case,
        oracle: &Oracle,
        limit: Limit,
        runner: &mut Runner,
    ) -> Result<bool, Halt> {
        for _ in 0..self.attempts {
            if !matches!(self.run(case, oracle, limit, runner)?, Outcome::Pass) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Runs the case in a new worker, with the full time limit.
    pub fn afresh(
        &self,
        case: &Case,
        oracle: &Oracle,
        runner: &mut Runner,
    ) -> Result<Option<Alarm>, Halt> {
        runner.restart(self.route.target);
        self.persistently(case, oracle, self.careful(runner), runner)
    }

    fn careful(&self, runner: &Runner) -> Limit {
        if self.hangs_in.is_some() || self.is_disruptive {
            runner.patient()
        } else {
            runner.usual()
        }
    }

    /// Runs the case again in a new worker, twice if it fails each time. Otherwise, or if there is a
    /// baseline that may fail only sometimes, this also measures how often it fails.
    pub fn calibrate(
        &mut self,
        case: &Case,
        oracle: &Oracle,
        runner: &mut Runner,
    ) -> Result<Calibration, Halt> {
        runner.restart(self.route.target);
        let time = if runner.baseline().is_some() { CALIBRATION_TIME } else { Duration::ZERO };
        self.run_again(case, oracle, Reproduced { failures: 0, runs: 0 }, time, runner)
    }

    /// Adds more runs to those of [`Self::calibrate`], since a search has to know the failure's rate.
    pub fn calibrate_further(
        &mut self,
        case: &Case,
        oracle: &Oracle,
        seen: Reproduced,
        runner: &mut Runner,
    ) -> Result<Reproduced, Halt> {
        if self.hangs_in.is_some() || self.is_disruptive || seen.runs > LEAST_CALIBRATION_RUNS {
            return Ok(seen);
        }
        Ok(match self.run_again(case, oracle, seen, CALIBRATION_TIME, runner)? {
            Calibration::Measured(more) => more,
            _ => seen,
        })
    }

    /// Once `time` has gone and every run has failed, the failure is taken to be steady.
    fn run_again(
        &mut self,
        case: &Case,
        oracle: &Oracle,
        mut seen: Reproduced,
        time: Duration,
        runner: &mut Runner,
    ) -> Result<Calibration, Halt> {
        let mut limit = self.careful(runner);
        let (is_hang, first_start) = (self.kind == Kind::Hang, Instant::now());
        while seen.runs < CALIBRATION_RUNS {
            let start = runner.time_used();
            match self.run(case, oracle, limit, runner)? {
                Outcome::Old(_) => return Ok(Calibration::Old),
                // A hang that has outlasted the long limit once need not do so again.
                Outcome::Alarm(alarm) if self.is_alike(&alarm) => {
                    (seen.failures, limit.time) = (seen.failures + 1, runner.timeout);
                }
                Outcome::Alarm(alarm)
                    if is_hang
                        && (alarm.symptom.kind() != Kind::Hang || alarm.symptom.loses_device()) =>
                {
                    return Ok(Calibration::Other(alarm));
                }
                _ if is_hang && runner.time_used() - start > runner.timeout / 4 => {
                    return Ok(Calibration::OnlySlow);
                }
                _ => {}
            }
            seen.runs += 1;
            let is_steady = seen.failures == seen.runs && first_start.elapsed() >= time;
            let is_costly = (is_hang || self.is_disruptive) && seen.failures > 0;
            if seen.runs >= LEAST_CALIBRATION_RUNS && (is_steady || is_costly) {
                break;
            }
        }
        self.attempts = seen.attempts();
        Ok(Calibration::Measured(seen))
    }

    /// Measures how often a case that has just failed does so again, with a new worker for each run.
    /// A reduced shader may fail by what a process happens to have in memory, and so only in some.
    pub fn measure(
        &self,
        case: &Case,
        oracle: &Oracle,
        runner: &mut Runner,
    ) -> Result<Option<Reproduced>, Halt> {
        if self.hangs_in.is_some() || self.is_disruptive {
            return Ok(None);
        }
        let mut seen = Reproduced { failures: 1, runs: 1 };
        while seen.runs < if seen.failures == seen.runs { STEADY_RUNS } else { CALIBRATION_RUNS } {
            runner.restart(self.route.target);
            seen.failures += u32::from(self.once(case, oracle, runner.usual(), runner)?.is_some());
            seen.runs += 1;
        }
        Ok(Some(seen))
    }

    /// Whether the case, written as a script and read back, passes in every one of several new workers.
    /// A driver that reads stray memory may fail only with the job's objects in their first order.
    pub fn passes_as_script(
        &self,
        case: &Case,
        oracle: &Oracle,
        runner: &mut Runner,
    ) -> Result<bool, Halt> {
        let script = amber::write(&case.job).ok();
        let job = script.and_then(|script| amber::parse(&script, "".as_ref()).ok());
        let Some(job) = job.filter(|_| self.hangs_in.is_none() && !self.is_disruptive) else {
            return Ok(false);
        };
        let oracle = match oracle {
            Oracle::Judged(_) => Oracle::judge(&job, runner.info(self.route.target)).ok(),
            Oracle::CompileOnly => Some(Oracle::CompileOnly),
            Oracle::Baseline(_) => None,
        };
        let Some(oracle) = oracle else { return Ok(false) };
        let shader = job.shaders.iter().position(|own| *own.words == *case.words()).unwrap_or(0);
        let case = Case { job, shader };
        for _ in 0..CALIBRATION_RUNS {
            runner.restart(self.route.target);
            if !self.passes(&case, &oracle, runner.usual(), runner)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether compiling alone fails alike. If so, no shader is run from here on.
    pub fn fails_in_compiling(&mut self, case: &Case, runner: &mut Runner) -> Result<bool, Halt> {
        self.is_about_compiling = self.kind != Kind::Mismatch
            && self
                .persistently(case, &Oracle::CompileOnly, self.careful(runner), runner)?
                .is_some();
        Ok(self.is_about_compiling)
    }

    /// Estimates how soon a sound device would end a variant, if the alarm is that it never does.
    pub fn time_sound_run(
        &mut self,
        [original, variant]: [&Case; 2],
        oracle: &Oracle,
        runner: &mut Runner,
    ) -> Result<(), Halt> {
        let Some(phase) = self.hangs_in else { return Ok(()) };
        if phase == Phase::Compile {
            // The slower a compile has to be to count, the longer each try takes.
            self.search_timeout
                .get_or_insert((runner.timeout / BRIEF_SHARE).max(SPARE_TIME).min(runner.timeout));
            return Ok(());
        }
        let mut time = |case, oracle| {
            let start = Instant::now();
            let has_passed = matches!(runner.test(case, oracle, self.route)?, Outcome::Pass);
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
        self.search_timeout = Some((needed.mul_f64(ALLOWANCE) + SPARE_TIME).min(runner.timeout));
        Ok(())
    }

    pub fn search_timeout(&self, runner: &Runner) -> Duration {
        self.search_timeout.unwrap_or(runner.timeout)
    }

    /// For a search that took a slow candidate for a hang. False if it had the full limit already.
    pub fn lengthen_search_timeout(&mut self, runner: &Runner) -> bool {
        let before = self.search_timeout(runner);
        self.search_timeout = Some(before.saturating_mul(LENGTHENING).min(runner.timeout));
        before < runner.timeout
    }

    /// Stops using `--via` if the device fails alike without it.
    pub fn leave_out_via_if_blameless(
        &mut self,
        case: &Case,
        oracle: &Oracle,
        runner: &mut Runner,
    ) -> Result<(), Halt> {
        if runner.setup(self.route.target).via.is_some() && self.culprit == Culprit::Device {
            let direct = Self { route: Route { skips_via: true, ..self.route }, ..self.clone() };
            let alarm = direct.persistently(case, oracle, self.careful(runner), runner)?;
            self.route.skips_via = alarm.is_some();
        }
        Ok(())
    }
}

//! Takes one failure through the five steps: confirm, shrink, reduce, explain and simplify.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use spvfuzz_engine::{FuzzOptions, Interest, Shader, Variant};
use spvfuzz_harness::Phase;
use spvfuzz_harness::runner::{
    Alarm, Case, Culprit, Halt, Kind, Oracle, Outcome, Route, Runner, Symptom, layout,
};
use spvfuzz_job::{DeviceInfo, amber};
use spvfuzz_reference::{Assumption, forbid_regrouping};

use crate::cause::Cause;
use crate::confirm::{self, Doubt, Excuse, Verdict};
use crate::explain::Guilt;
use crate::failing::Failing;
use crate::finding::Reproduced;
use crate::interestingness::{Demand, InterestingnessTest};
use crate::recheck::{Calibration, Recheck};
use crate::reduce::{self, Stage};
use crate::search::{Budget, Search, Searched};
use crate::{explain, locate, subject};

/// Shrinking gets at least this many of a run's time limits, so that a hang shrinks too.
const MIN_SHRINK_TIMEOUTS: u32 = 12;
/// Locating the first wrong value gets this many runs, and this part of `--reduce-time`.
const LOCATING_RUNS: usize = 24;
const LOCATING_SHARE: u32 = 4;
/// The experiments get this part of `--reduce-time`, and at least this long.
const EXPLAINING_SHARE: u32 = 2;
const LEAST_EXPLAINING_TIME: Duration = Duration::from_secs(30);
/// Simplifying gets this part of `--reduce-time`.
const SIMPLIFYING_SHARE: u32 = 2;
/// How many device losses each step leaves for the steps after it.
const LOSSES_AFTER_SHRINKING: u32 = 16;
const LOSSES_AFTER_REDUCING: u32 = 7;
const LOSSES_AFTER_EXPLAINING: u32 = 1;

/// What an investigation does next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Confirm,
    Shrink,
    Reduce,
    Explain,
    Simplify,
    Done,
}

/// A test that has raised an alarm.
pub struct FailedTest {
    /// The job as it was before any transformation, with its shader and its oracle.
    pub original: Case,
    pub shader: Shader,
    pub oracle: Oracle,
    /// If so, running the original again shows whether the device still works.
    pub has_original_passed: bool,
    pub variant: Variant,
    pub target: usize,
    pub alarm: Alarm,
}

/// It always holds a case that has been seen to fail, so it can be paused and described at any time.
#[derive(Clone)]
pub struct Investigation {
    pub next: Step,
    pub verdict: Verdict,
    pub original: Case,
    pub shader: Shader,
    pub oracle: Oracle,
    has_original_passed: bool,
    pub variant: Variant,
    pub alarm: Alarm,
    pub recheck: Recheck,
    pub reproduced: Reproduced,
    /// The causes of filed bugs, which are worked around before the variant is run.
    pub avoided: Vec<Cause>,
    /// The variant with those workarounds, and its own oracle.
    worked_around: Option<(Case, Oracle)>,
    pub reduced: Option<Stage>,
    pub cause: Option<Cause>,
    /// Other failures that it has met on the way, mostly while reducing.
    slippage: Vec<Failing>,
    /// Whether this investigation began as one of those.
    pub is_slippage: bool,
    pub first_steps: usize,
    pub shrink_runs: usize,
    pub reduce_runs: usize,
    pub explaining_time: Duration,
}

impl Investigation {
    pub fn new(test: FailedTest, runner: &Runner) -> Self {
        let FailedTest { original, shader, oracle, has_original_passed, variant, target, alarm } =
            test;
        Self {
            next: Step::Confirm,
            verdict: Verdict::Unconfirmed(Doubt::NotExamined),
            recheck: Recheck::new(&alarm, target, runner),
            reproduced: Reproduced { failures: 1, runs: 1 },
            first_steps: variant.log().steps().len(),
            original,
            shader,
            oracle,
            has_original_passed,
            variant,
            alarm,
            avoided: Vec::new(),
            worked_around: None,
            reduced: None,
            cause: None,
            slippage: Vec::new(),
            is_slippage: false,
            shrink_runs: 0,
            reduce_runs: 0,
            explaining_time: Duration::ZERO,
        }
    }

    /// A new investigation, for the alarm that `trial` raised. That is `variant` of the same
    /// original, with `avoided` worked around.
    pub fn derive(
        &self,
        (variant, avoided): (Variant, Vec<Cause>),
        trial: (Case, Oracle),
        alarm: Alarm,
        runner: &Runner,
    ) -> Self {
        let Self { original, shader, oracle, has_original_passed, is_slippage, .. } = self.clone();
        let target = self.recheck.route.target;
        let test =
            FailedTest { original, shader, oracle, has_original_passed, variant, target, alarm };
        let worked_around = (!avoided.is_empty()).then_some(trial);
        Self { avoided, worked_around, is_slippage, ..Self::new(test, runner) }
    }

    /// A new investigation for each other failure that reduction has met.
    pub fn take_slippage(&mut self, runner: &Runner) -> Vec<Self> {
        let target = self.recheck.route.target;
        let investigate = |Failing { case: original, oracle, alarm }| {
            let shader = Shader::from_words(original.words()).ok()?;
            let variant = shader.fuzz(&FuzzOptions::default().steps(0)).ok()?;
            let has_original_passed = false;
            let test = FailedTest {
                original,
                shader,
                oracle,
                has_original_passed,
                variant,
                target,
                alarm,
            };
            Some(Self { is_slippage: true, ..Self::new(test, runner) })
        };
        std::mem::take(&mut self.slippage).into_iter().filter_map(investigate).collect()
    }

    pub fn is_confirmed(&self) -> bool {
        self.verdict == Verdict::Confirmed
    }

    /// The kinds of the steps that remain in the variant.
    pub fn kinds(&self) -> BTreeSet<String> {
        self.variant.log().steps().iter().map(|step| step.kind().name().to_owned()).collect()
    }

    /// Whether it is about a variant as the engine made it, so that its kinds of step mean something.
    pub fn is_unchanged_variant(&self) -> bool {
        self.avoided.is_empty() && !self.is_slippage
    }

    /// What is run for a variant with some causes worked around, and its oracle.
    pub fn trial(
        &self,
        variant: &Variant,
        avoided: &[Cause],
        device: &DeviceInfo,
    ) -> Option<(Case, Oracle)> {
        let case = self.original.with_variant(variant);
        match avoided {
            [] => Some((case, self.oracle.clone())),
            _ => explain::work_around((&case, &self.oracle), avoided, device),
        }
    }

    /// The failing case before reduction: the original's job with the variant in it.
    pub fn shrunk(&self) -> Failing {
        let whole = || (self.original.with_variant(&self.variant), self.oracle.clone());
        let (case, oracle) = self.worked_around.clone().unwrap_or_else(whole);
        Failing { case, oracle, alarm: self.alarm.clone() }
    }

    pub fn smallest(&self) -> Failing {
        self.reduced.as_ref().map_or_else(|| self.shrunk(), |stage| stage.failing.clone())
    }

    /// Takes the next step. If the budget pauses it, `next` stays as it is. `filed` has the causes of
    /// the target's other findings.
    pub fn advance(
        &mut self,
        budget: &Budget,
        filed: &[Cause],
        runner: &mut Runner,
    ) -> Result<(), Halt> {
        self.next = match self.next {
            Step::Confirm => self.confirm(runner)?,
            Step::Shrink => self.shrink(budget, runner)?,
            Step::Reduce => self.reduce(budget, runner)?,
            Step::Explain => self.explain(budget, filed, runner)?,
            Step::Simplify => self.simplify(budget, runner)?,
            Step::Done => Step::Done,
        };
        Ok(())
    }

    fn device<'a>(&self, runner: &'a Runner) -> &'a DeviceInfo {
        runner.info(self.recheck.route.target)
    }

    fn confirm(&mut self, runner: &mut Runner) -> Result<Step, Halt> {
        // A mismatch is about one input set. Anything else may have come from any of them.
        if let Symptom::Mismatch { input, .. } = &mut self.alarm.symptom {
            let (input, device) = (std::mem::take(input), self.device(runner));
            self.original = self.original.with_only_input(input);
            self.oracle = self.oracle.with_only_input(input);
            if let Some((case, oracle)) = &mut self.worked_around {
                (*case, *oracle) = (case.with_only_input(input), oracle.with_only_input(input));
                layout::adopt(case, oracle, &mut self.alarm, device);
            } else {
                layout::adopt(&self.original, &mut self.oracle, &mut self.alarm, device);
            }
        }
        let Failing { case, ref oracle, .. } = self.shrunk();
        self.verdict = confirm::verdict(&case, oracle, &self.alarm, self.device(runner))?;
        if runner.losses_left == 0 {
            // The test has already taken the device down twice, and must not run again.
            self.reproduced = Reproduced { failures: 2, runs: 2 };
            return Ok(Step::Done);
        } else if matches!(self.verdict, Verdict::Excused(_) | Verdict::EngineFault(_)) {
            return Ok(Step::Done);
        }
        if self.verdict == Verdict::Unconfirmed(Doubt::Assumes(Assumption::LimitedRegrouping)) {
            self.slippage.extend(self.failure_without_regrouping(&case, runner)?);
        }
        // If the reference did not see the shader end, it may well have no end.
        let may_be_endless = matches!(oracle, Oracle::Baseline(_))
            && matches!(self.alarm.symptom, Symptom::Hang { phase: Phase::Run, .. });
        if !may_be_endless {
            match self.recheck.calibrate(&case, oracle, runner)? {
                Calibration::Measured(reproduced) => self.reproduced = reproduced,
                Calibration::Old => return Ok(self.end(Verdict::Excused(Excuse::Old))),
                Calibration::OnlySlow => return Ok(self.end(Verdict::Excused(Excuse::OnlySlow))),
                Calibration::Other(alarm) => {
                    self.recheck = Recheck::new(&alarm, self.recheck.route.target, runner);
                    self.alarm = alarm;
                    return self.confirm(runner);
                }
            }
            let Reproduced { failures, runs } = self.reproduced;
            if failures == 0 && self.recheck.is_disruptive {
                return Ok(self.end(Verdict::Excused(Excuse::Bystander)));
            } else if failures == 0 {
                return Ok(self.end(Verdict::Unconfirmed(Doubt::NotReproduced(runs))));
            } else if self.has_device_gone_bad(runner)? {
                return Ok(self.end(Verdict::Unconfirmed(Doubt::DeviceUnwell)));
            } else if !self.is_confirmed() && self.recheck.fails_in_compiling(&case, runner)? {
                self.verdict = Verdict::Confirmed;
            }
        }
        self.recheck.leave_out_via_if_blameless(&case, oracle, runner)?;
        Ok(Step::Shrink)
    }

    /// A failure that regrouped floats may excuse is a bug if it persists where they are forbidden.
    fn failure_without_regrouping(
        &self,
        case: &Case,
        runner: &mut Runner,
    ) -> Result<Option<Failing>, Halt> {
        let route = Route::to(self.recheck.route.target);
        let Some(job) = forbid_regrouping(&case.job) else { return Ok(None) };
        let Ok(oracle) = Oracle::judge(&job, runner.info(route.target)) else { return Ok(None) };
        let case = Case { job, shader: case.shader };
        let Outcome::Alarm(alarm) = runner.test(&case, &oracle, route)? else { return Ok(None) };
        Ok(Some(Failing { case, oracle, alarm }))
    }

    fn end(&mut self, verdict: Verdict) -> Step {
        self.verdict = verdict;
        Step::Done
    }

    /// An earlier fault may have left a GPU able to run a trivial job, but not a real one. Then the
    /// original, which passed before, now fails too.
    fn has_device_gone_bad(&self, runner: &mut Runner) -> Result<bool, Halt> {
        let mut direct = self.recheck.clone();
        direct.route.skips_via = true;
        Ok(self.has_original_passed
            && (direct.is_disruptive || runner.is_hardware(direct.route.target))
            && direct.afresh(&self.original, &self.oracle, runner)?.is_some())
    }

    fn time_sound_run(&mut self, runner: &mut Runner) -> Result<(), Halt> {
        let variant = self.shrunk().case;
        self.recheck.time_sound_run([&self.original, &variant], &self.oracle, runner)
    }

    fn shrink(&mut self, budget: &Budget, runner: &mut Runner) -> Result<Step, Halt> {
        let Failing { case, oracle, .. } = self.shrunk();
        self.reproduced =
            self.recheck.calibrate_further(&case, &oracle, self.reproduced, runner)?;
        self.time_sound_run(runner)?;
        loop {
            let least = self.recheck.search_timeout(runner).saturating_mul(MIN_SHRINK_TIMEOUTS);
            let budget = Budget { time: budget.time.max(least), ..budget.clone() };
            let mut search = Search::new(&self.recheck, &budget, LOSSES_AFTER_SHRINKING, runner);
            let shrunk = self.shader.shrink(self.variant.log(), |candidate| {
                if candidate.words() == self.variant.words() {
                    return Interest::Interesting;
                }
                let Some((case, oracle)) = self.trial(candidate, &self.avoided, search.device())
                else {
                    return false.into();
                };
                let alarm = search.alarm(&case, &oracle);
                alarm.map_or(Interest::Stop, |alarm| alarm.is_some().into())
            });
            let Searched { runs, is_paused, .. } = search.finish()?;
            self.shrink_runs += runs;
            let is_kept = self.keep_if_confirmed(shrunk?, runner)?;
            if is_paused {
                return Ok(Step::Shrink);
            } else if is_kept || !self.recheck.lengthen_search_timeout(runner) {
                return Ok(if self.is_confirmed() { Step::Reduce } else { Step::Done });
            }
        }
    }

    fn keep_if_confirmed(&mut self, shrunk: Variant, runner: &mut Runner) -> Result<bool, Halt> {
        if shrunk.words() != self.variant.words() {
            let trial = self.trial(&shrunk, &self.avoided, self.device(runner));
            let Some((case, oracle)) = trial else { return Ok(false) };
            let Some((alarm, verdict)) = self.confirm_smaller(&case, &oracle, runner)? else {
                return Ok(false);
            };
            self.alarm = alarm;
            self.worked_around = self.worked_around.as_ref().map(|_| (case, oracle));
            // Without the steps that the reference could not follow, it may now be confirmed.
            if !self.is_confirmed() {
                self.verdict = verdict;
            }
        }
        self.variant = shrunk;
        Ok(true)
    }

    /// The alarm that a smaller case raises in a new worker, if it is as well founded as the first.
    fn confirm_smaller(
        &self,
        case: &Case,
        oracle: &Oracle,
        runner: &mut Runner,
    ) -> Result<Option<(Alarm, Verdict)>, Halt> {
        let Some(alarm) = self.recheck.afresh(case, oracle, runner)? else { return Ok(None) };
        let verdict = confirm::verdict(case, oracle, &alarm, self.device(runner))?;
        let needs_no_judgement = !self.is_confirmed() || self.recheck.is_about_compiling;
        let is_as_good = verdict == Verdict::Confirmed
            || (matches!(verdict, Verdict::Unconfirmed(_)) && needs_no_judgement);
        Ok(is_as_good.then_some((alarm, verdict)))
    }

    /// What a smaller case has to be.
    fn demand(&mut self, runner: &Runner) -> Demand {
        if self.alarm.symptom.kind() == Kind::Mismatch {
            Demand::Comparable
        } else if matches!(self.oracle, Oracle::CompileOnly) || self.recheck.is_about_compiling {
            self.recheck.is_about_compiling = true;
            // A reproducer that can also be run is worth more, where the reference can vouch for one.
            let job = self.smallest().case.job.with_only_input(0);
            let is_defined =
                job.only_compiles().is_none() && Oracle::judge(&job, self.device(runner)).is_ok();
            if is_defined { Demand::Defined } else { Demand::Valid }
        } else {
            // This holds for a failure in compiling too, since a fixed driver goes on to run it.
            Demand::Defined
        }
    }

    /// Only a shader that is reduced to the end goes on to be explained. In a larger one, the
    /// experiments would name whatever happens to be left.
    fn reduce(&mut self, budget: &Budget, runner: &mut Runner) -> Result<Step, Halt> {
        self.time_sound_run(runner)?;
        let demand = self.demand(runner);
        loop {
            let start = self.smallest();
            let search = Search::new(&self.recheck, budget, LOSSES_AFTER_REDUCING, runner);
            let mut test = InterestingnessTest::new(search, demand, &start.case.job);
            let left = self.shrunk().has(&self.avoided);
            test.avoided.extend(self.avoided.iter().filter(|own| !left.contains(own)).cloned());
            let stages = reduce::reduce(&start, &mut test);
            let Searched { runs, is_paused, is_over_budget, slippage } = test.finish()?;
            self.slippage.extend(slippage);
            self.reduce_runs += runs;
            let count = stages.len();
            let kept = self.last_confirmed(stages, runner)?;
            let has_slid = kept.as_ref().map_or(0, |(index, _)| index + 1) < count;
            self.reduced = kept.map(|(_, stage)| stage).or(self.reduced.take());
            if is_paused {
                return Ok(Step::Reduce);
            } else if !(has_slid && self.recheck.lengthen_search_timeout(runner)) {
                self.measure_again(runner)?;
                let is_reduced = count > 0 && !is_over_budget && !has_slid;
                let next = if is_reduced { Step::Explain } else { Step::Done };
                if !self.locate(budget, runner)? {
                    return Ok(Step::Reduce);
                }
                self.follow_fault(runner);
                return Ok(next);
            }
        }
    }

    /// Makes the finding about another stage, if that is where reduction has left the fault. A variant's
    /// steps and a `--via` compiler only touch the shader under test, so with those it stays.
    fn follow_fault(&mut self, runner: &Runner) -> Option<()> {
        let Route { target, skips_via } = self.recheck.route;
        let has_via = !skips_via && runner.setup(target).via.is_some();
        let is_plain = self.variant.log().steps().is_empty() && self.worked_around.is_none();
        let stage = self.reduced.as_mut().filter(|_| is_plain && !has_via)?;
        let index = subject::other_than_tested(stage)?;
        let shader = Shader::from_words(&self.original.job.shaders.get(index)?.words).ok()?;
        self.variant = shader.fuzz(&FuzzOptions::default().steps(0)).ok()?;
        (self.shader, self.original.shader, stage.failing.case.shader) = (shader, index, index);
        *stage = Stage::new(stage.failing.clone());
        Some(())
    }

    /// A smaller case may fail in fewer runs.
    fn measure_again(&mut self, runner: &mut Runner) -> Result<(), Halt> {
        let Failing { case, oracle, .. } = self.smallest();
        let measured = self.recheck.measure(&case, &oracle, runner)?;
        let is_rarer = |own: &Reproduced| own.attempts() > self.reproduced.attempts();
        self.reproduced = measured.filter(is_rarer).unwrap_or(self.reproduced);
        Ok(())
    }

    /// Goes back through the stages in strides that double, and gives the stage's index too.
    fn last_confirmed(
        &self,
        mut stages: Vec<Stage>,
        runner: &mut Runner,
    ) -> Result<Option<(usize, Stage)>, Halt> {
        let mut stride = 0;
        while let Some(mut stage) = stages.pop() {
            let Failing { case, oracle, alarm } = &mut stage.failing;
            let is_writable = amber::write(&case.job)
                .is_ok_and(|script| amber::parse(&script, "".as_ref()).is_ok());
            if is_writable && let Some((again, _)) = self.confirm_smaller(case, oracle, runner)? {
                *alarm = again;
                return Ok(Some((stages.len(), stage)));
            } else if is_writable && let Some(slower) = self.slowed(case, runner)? {
                return Ok(Some((stages.len(), Stage::new(slower))));
            }
            stages.truncate(stages.len().saturating_sub(stride));
            stride = stride * 2 + 1;
        }
        Ok(None)
    }

    /// A compile that is only very slow gets reduced to where it just outlasts the short limit. With
    /// more iterations in its loops, the same code may outlast the full one.
    fn slowed(&self, case: &Case, runner: &mut Runner) -> Result<Option<Failing>, Halt> {
        let is_slow = matches!(self.alarm.symptom, Symptom::Hang { phase: Phase::Compile, .. });
        for case in reduce::with_longer_loops(case).take_while(|_| is_slow) {
            let oracle =
                Oracle::judge(&case.job, self.device(runner)).unwrap_or(Oracle::CompileOnly);
            if let Some((alarm, _)) = self.confirm_smaller(&case, &oracle, runner)? {
                return Ok(Some(Failing { case, oracle, alarm }));
            }
        }
        Ok(None)
    }

    /// Looks for the first wrong value with more runs than reduction spent. False if it was paused.
    fn locate(&mut self, budget: &Budget, runner: &mut Runner) -> Result<bool, Halt> {
        let unlocated = self.reduced.as_mut().filter(|stage| stage.first_wrong().is_none());
        let Some(Stage { failing, departures, sighting }) = unlocated else { return Ok(true) };
        let budget = Budget {
            time: (budget.time / LOCATING_SHARE).max(LEAST_EXPLAINING_TIME),
            ..budget.clone()
        };
        let search = Search::new(&self.recheck, &budget, LOSSES_AFTER_REDUCING, runner);
        let mut test = InterestingnessTest::new(search, Demand::Comparable, &failing.case.job);
        *departures = locate::departures(failing, LOCATING_RUNS, &mut test).ok();
        if departures.as_ref().is_some_and(Vec::is_empty) {
            *sighting = locate::sighting(failing, LOCATING_RUNS, &mut test).ok().flatten();
        }
        let Searched { runs, is_paused, .. } = test.finish()?;
        self.reduce_runs += runs;
        Ok(!is_paused)
    }

    fn explain(
        &mut self,
        budget: &Budget,
        filed: &[Cause],
        runner: &mut Runner,
    ) -> Result<Step, Halt> {
        let Some(stage) = &self.reduced else { return Ok(Step::Done) };
        let (failing, located) = (&stage.failing, stage.first_wrong().map(|it| it.blamed));
        let demand = match failing.alarm.symptom {
            Symptom::Mismatch { .. } | Symptom::Undefined(_) => Demand::Comparable,
            Symptom::InvalidOutput(_) | Symptom::CompileError(_) => Demand::Valid,
            _ if self.recheck.is_about_compiling
                || failing.alarm.culprit == Culprit::Via
                || self.recheck.clone().fails_in_compiling(&failing.case, runner)? =>
            {
                Demand::Valid
            }
            _ => Demand::Defined,
        };
        let time = (budget.time / EXPLAINING_SHARE).max(LEAST_EXPLAINING_TIME);
        let (budget, start) = (Budget { time, ..budget.clone() }, Instant::now());
        let mut search = Search::new(&self.recheck, &budget, LOSSES_AFTER_EXPLAINING, runner);
        let mut passes = explain::needed_passes(failing, &mut search).unwrap_or_default();
        let mut test = InterestingnessTest::new(search, demand, &failing.case.job);
        let cause = explain::trigger(failing, located, filed, &mut test);
        let Searched { is_paused, is_over_budget, .. } = test.finish()?;
        if is_paused {
            return Ok(Step::Explain);
        } else if let Some(cause) = cause.filter(|_| !is_over_budget) {
            let mut skipping_cures = false;
            if passes.is_empty() {
                let mut search =
                    Search::new(&self.recheck, &budget, LOSSES_AFTER_EXPLAINING, runner);
                match explain::guilty_passes(failing, &mut search) {
                    Some(Guilt::FailedIn(pass)) => passes.push(pass),
                    Some(Guilt::GoneWithout(curing)) => (passes, skipping_cures) = (curing, true),
                    None => {}
                }
                if search.finish()?.is_paused {
                    return Ok(Step::Explain);
                }
            }
            let switches = explain::curing_switches(failing, &self.recheck, runner)?;
            self.cause = Some(Cause { passes, skipping_cures, switches, ..cause });
        }
        self.explaining_time = start.elapsed();
        // Each run of a hang costs a time limit, and each of a lost device a reset.
        let is_costly = self.recheck.is_disruptive || self.alarm.symptom.kind() == Kind::Hang;
        Ok(if self.cause.is_some() && !is_costly { Step::Simplify } else { Step::Done })
    }

    /// Makes the reduced shader easier to read. It has to keep its trigger, and to pass without that
    /// if it did so before, or else it would show another bug than the one that was explained.
    fn simplify(&mut self, budget: &Budget, runner: &mut Runner) -> Result<Step, Halt> {
        let (start, demand) = (self.smallest(), self.demand(runner));
        let needs_trigger = !self.fails_without_trigger(&start, runner)?;
        let share = Budget { time: budget.time / SIMPLIFYING_SHARE, ..budget.clone() };
        let search = Search::new(&self.recheck, &share, LOSSES_AFTER_EXPLAINING, runner);
        let mut test = InterestingnessTest::new(search, demand, &start.case.job);
        test.kept = start.has(&self.cause).pop();
        let mut stages = reduce::simplify(&start, &mut test);
        let Searched { runs, is_paused, .. } = test.finish()?;
        self.reduce_runs += runs;
        while let Some(last) = stages.last().filter(|_| needs_trigger)
            && self.fails_without_trigger(&last.failing, runner)?
        {
            stages.pop();
        }
        if let Some((_, stage)) = self.last_confirmed(stages, runner)? {
            self.reduced = Some(stage);
        }
        if is_paused {
            return Ok(Step::Simplify);
        }
        self.measure_again(runner)?;
        Ok(if self.locate(budget, runner)? { Step::Done } else { Step::Simplify })
    }

    fn fails_without_trigger(&self, failing: &Failing, runner: &mut Runner) -> Result<bool, Halt> {
        let (whole, causes) = ((&failing.case, &failing.oracle), self.cause.as_slice());
        let Some((case, oracle)) = explain::work_around(whole, causes, self.device(runner)) else {
            return Ok(false);
        };
        let alarm = self.recheck.any_quickly(&case, &oracle, runner)?;
        Ok(alarm.is_some_and(|alarm| self.recheck.is_alike(&alarm)))
    }
}

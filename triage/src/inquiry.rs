//! One alarm on its way to a finding.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use spvfuzz_engine::{FuzzOptions, Interest, Shader, Variant};
use spvfuzz_harness::Phase;
use spvfuzz_ir::Module;
use spvfuzz_job::{DeviceInfo, amber};
use spvfuzz_reference::{Assumption, forbid_regrouping};

use crate::alarm::{Alarm, Culprit, Halt, Outcome, Symptom};
use crate::case::Case;
use crate::cause::Cause;
use crate::confirm::{self, Doubt, Excuse, Verdict};
use crate::failing::Failing;
use crate::filter::{Demand, Filter};
use crate::finding::Reproduced;
use crate::message::Wording;
use crate::oracle::Oracle;
use crate::recheck::Recheck;
use crate::reduce::{self, Stage};
use crate::rig::{Rig, Route};
use crate::search::{Budget, Search, Searched};
use crate::signature::{Kind, Signature};
use crate::{explain, layout, locate};

/// How many of the device's time limits shrinking may use up at least, so that a hang shrinks too.
const MIN_SHRINK_TIMEOUTS: u32 = 12;
/// Locating the fault gets this many runs, and this share of the time for reducing on top of it.
const LOCATING_RUNS: usize = 24;
const LOCATING_SHARE: u32 = 4;
/// The experiments get this share, and no less than that: without them one bug becomes several.
const EXPLAINING_SHARE: u32 = 2;
const LEAST_EXPLAINING_TIME: Duration = Duration::from_secs(30);

/// What an inquiry does next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Confirm,
    Shrink,
    Reduce,
    Explain,
    Done,
}

/// What is left of an alarm when something is taken out of its variant.
pub enum Behind {
    /// The rest is invalid, undefined or not run.
    Unknown,
    Nothing,
    Alarm(Box<Inquiry>),
}

/// It always holds a case that has been seen to fail, so it can be described at any time.
#[derive(Clone)]
pub struct Inquiry {
    pub next: Step,
    pub verdict: Verdict,
    pub variant: Variant,
    pub alarm: Alarm,
    /// If so, the original can show whether the device is still in order.
    pub has_original_passed: bool,
    pub cause: Option<Cause>,
    /// Known causes, which are taken out of the variant before it is run.
    pub avoided: Vec<Cause>,
    /// The variant without them, and its own oracle.
    cleared: Option<(Case, Oracle)>,
    /// Other failures that reduction has met.
    strays: Vec<Failing>,
    /// Set if it began as one of those.
    pub is_stray: bool,
    pub(crate) original: Case,
    shader: Shader,
    pub(crate) oracle: Oracle,
    pub(crate) recheck: Recheck,
    pub(crate) reproduced: Reproduced,
    pub(crate) first_steps: usize,
    pub(crate) shrink_runs: usize,
    pub(crate) reduced: Option<Stage>,
    /// Where reduction stood before `spirv-opt` helped. Released `--known` lists describe that.
    unoptimized: Option<Stage>,
    pub(crate) reduce_runs: usize,
    pub(crate) explaining_time: Duration,
}

impl Inquiry {
    pub fn new(
        (original, shader): (&Case, &Shader),
        variant: Variant,
        (target, oracle): (usize, &Oracle),
        alarm: Alarm,
    ) -> Self {
        Self {
            next: Step::Confirm,
            verdict: Verdict::Unconfirmed(Doubt::NotExamined),
            original: original.clone(),
            shader: shader.clone(),
            oracle: oracle.clone(),
            recheck: Recheck::new(&alarm, target),
            reproduced: Reproduced { failures: 1, runs: 1 },
            has_original_passed: false,
            first_steps: variant.log().steps().len(),
            shrink_runs: 0,
            reduced: None,
            unoptimized: None,
            cause: None,
            avoided: Vec::new(),
            cleared: None,
            strays: Vec::new(),
            is_stray: false,
            reduce_runs: 0,
            explaining_time: Duration::ZERO,
            variant,
            alarm,
        }
    }

    pub fn is_confirmed(&self) -> bool {
        self.verdict == Verdict::Confirmed
    }

    /// Whether it is confirmed, or may be once the steps that the reference cannot follow are gone.
    pub fn is_promising(&self) -> bool {
        self.is_confirmed()
            || (self.reproduced.failures > 0 && matches!(self.oracle, Oracle::Judged(_)))
    }

    /// The kinds of the steps that remain.
    pub fn kinds(&self) -> BTreeSet<String> {
        self.variant.log().steps().iter().map(|step| step.kind().name().to_owned()).collect()
    }

    fn with_kinds(&self, keep: impl Fn(&str) -> bool) -> Result<Variant, Halt> {
        let log = self.variant.log();
        Ok(self.shader.replay(&log.subsequence(|index| keep(log.steps()[index].kind().name())))?)
    }

    /// Whether the variant of only the steps of these kinds fails alike. It takes one run.
    pub fn persists_with_only(
        &self,
        kinds: &BTreeSet<String>,
        rig: &mut Rig,
    ) -> Result<bool, Halt> {
        let case = self.original.with_variant(&self.with_kinds(|kind| kinds.contains(kind))?);
        let alarm = self.recheck.any_quickly(&case, &self.oracle, rig)?;
        Ok(alarm.is_some_and(|alarm| self.recheck.is_alike(&alarm)))
    }

    pub fn without_kinds(&self, kinds: &BTreeSet<String>, rig: &mut Rig) -> Result<Behind, Halt> {
        if self.kinds().is_disjoint(kinds) || self.kinds().is_subset(kinds) {
            return Ok(Behind::Unknown);
        }
        self.look_behind(self.with_kinds(|kind| !kinds.contains(kind))?, self.avoided.clone(), rig)
    }

    pub fn without_causes(&self, causes: &[Cause], rig: &mut Rig) -> Result<Behind, Halt> {
        match self.look_behind(self.variant.clone(), [&self.avoided, causes].concat(), rig)? {
            Behind::Alarm(rest) if rest.is_cured_as_values(causes, rig)? => Ok(Behind::Nothing),
            behind => Ok(behind),
        }
    }

    /// A value can leave a loop inside a variable or through a call, where it cannot be rewritten.
    fn is_cured_as_values(&self, causes: &[Cause], rig: &mut Rig) -> Result<bool, Halt> {
        let (case, route) = (self.shrunk().case, Route::to(self.recheck.route.target));
        let both = |device| {
            causes.iter().any(Cause::is_escape).then_some(())?;
            let module = reduce::optimize(case.words(), reduce::INTO_VALUES)?;
            let job = case.job.with_shader(case.shader, &module.to_words(), None);
            let plain = Case { job, ..case };
            let oracle = Oracle::judge(&plain.job, device).ok()?;
            let cleared = explain::clear((&plain, &oracle), causes, device)?;
            Some([(plain, oracle), cleared])
        };
        let Some([plain, cleared]) = both(rig.info(route.target)) else { return Ok(false) };
        Ok(matches!(rig.test(&cleared.0, &cleared.1, route)?, Outcome::Pass)
            && matches!(rig.test(&plain.0, &plain.1, route)?, Outcome::Alarm(_)))
    }

    fn look_behind(
        &self,
        variant: Variant,
        avoided: Vec<Cause>,
        rig: &mut Rig,
    ) -> Result<Behind, Halt> {
        let route = Route::to(self.recheck.route.target);
        let trial = self.trial(&variant, &avoided, rig.info(route.target));
        let Some((case, oracle)) = trial else { return Ok(Behind::Unknown) };
        let alarm = match rig.test(&case, &oracle, route)? {
            Outcome::Alarm(alarm) => alarm,
            Outcome::Pass => return Ok(Behind::Nothing),
            _ => return Ok(Behind::Unknown),
        };
        let Self { has_original_passed, is_stray, .. } = *self;
        let cleared = (!avoided.is_empty()).then_some((case, oracle));
        let new =
            Self::new((&self.original, &self.shader), variant, (route.target, &self.oracle), alarm);
        Ok(Behind::Alarm(Box::new(Self { has_original_passed, is_stray, avoided, cleared, ..new })))
    }

    /// What is run for a variant, and what it is held against.
    fn trial(
        &self,
        variant: &Variant,
        avoided: &[Cause],
        device: &DeviceInfo,
    ) -> Option<(Case, Oracle)> {
        let case = self.original.with_variant(variant);
        match avoided {
            [] => Some((case, self.oracle.clone())),
            _ => explain::clear((&case, &self.oracle), avoided, device),
        }
    }

    pub fn fails_like(&self, other: &Self) -> bool {
        self.recheck.is_alike(&other.alarm)
    }

    /// Those of the causes that the shader, as it is run, has all the needs of.
    pub fn has(&self, causes: impl IntoIterator<Item = Cause>) -> Vec<Cause> {
        let words = self.cleared.as_ref().map_or(self.variant.words(), |(case, _)| case.words());
        let Ok(module) = Module::from_words(words) else { return Vec::new() };
        causes.into_iter().filter(|cause| cause.is_in(&module)).collect()
    }

    /// Whether the shader has a cause once a compiler has taken its first steps.
    pub fn comes_to_have(&self, cause: &Cause) -> bool {
        let module = reduce::optimize(self.shrunk().case.words(), reduce::INTO_VALUES);
        module.is_some_and(|module| cause.is_in(&module))
    }

    /// Whether the target's switches do for it what they do for a cause.
    pub fn switches_as(&self, cause: &Cause, rig: &Rig) -> Result<bool, Halt> {
        let switches = explain::curing_switches(&self.shrunk(), &self.recheck, rig)?;
        Ok(cause.blames_alike(&Cause { switches, ..Cause::default() }))
    }

    /// An inquiry for each other failure that reduction has met.
    pub fn take_strays(&mut self) -> Vec<Self> {
        let (strays, target) = (std::mem::take(&mut self.strays), self.recheck.route.target);
        let inquiry = |Failing { case, oracle, alarm }| {
            let shader = Shader::from_words(case.words()).ok()?;
            let variant = shader.fuzz(&FuzzOptions::default().steps(0)).ok()?;
            Some(Self {
                is_stray: true,
                ..Self::new((&case, &shader), variant, (target, &oracle), alarm)
            })
        };
        strays.into_iter().filter_map(inquiry).collect()
    }

    /// Takes the next step. If the budget pauses it, `next` stays as it is. `known` has the causes of
    /// the target's other findings.
    pub fn advance(&mut self, budget: &Budget, known: &[Cause], rig: &mut Rig) -> Result<(), Halt> {
        self.next = match self.next {
            Step::Confirm => self.confirm(rig)?,
            Step::Shrink => self.shrink(budget, rig)?,
            Step::Reduce => self.reduce(budget, rig)?,
            Step::Explain => self.explain(budget, known, rig)?,
            Step::Done => Step::Done,
        };
        Ok(())
    }

    fn weigh(
        &self,
        case: &Case,
        oracle: &Oracle,
        alarm: &Alarm,
        rig: &Rig,
    ) -> Result<Verdict, Halt> {
        confirm::verdict(case, oracle, alarm, rig.info(self.recheck.route.target))
    }

    fn confirm(&mut self, rig: &mut Rig) -> Result<Step, Halt> {
        // A mismatch is about one input set. Anything else may have come from any of them.
        if let Symptom::Mismatch { input, .. } = &mut self.alarm.symptom {
            let input = std::mem::take(input);
            self.original = self.original.with_only_input(input);
            self.oracle = self.oracle.with_only_input(input);
            let device = rig.info(self.recheck.route.target);
            if let Some((case, oracle)) = &mut self.cleared {
                (*case, *oracle) = (case.with_only_input(input), oracle.with_only_input(input));
                layout::adopt(case, oracle, &mut self.alarm, device);
            } else {
                layout::adopt(&self.original, &mut self.oracle, &mut self.alarm, device);
            }
        }
        let Failing { case, ref oracle, .. } = self.shrunk();
        self.verdict = self.weigh(&case, oracle, &self.alarm, rig)?;
        if matches!(self.verdict, Verdict::Excused(_) | Verdict::EngineFault(_)) {
            return Ok(Step::Done);
        }
        if self.verdict == Verdict::Unconfirmed(Doubt::Assumes(Assumption::LimitedRegrouping)) {
            self.strays.extend(self.failure_without_regrouping(&case, rig)?);
        }
        // A shader that the reference did not see to its end may well have none.
        let may_be_endless = matches!(oracle, Oracle::Baseline(_))
            && matches!(self.alarm.symptom, Symptom::Hang { phase: Phase::Run, .. });
        if !may_be_endless {
            let Some(reproduced) = self.recheck.calibrate(&case, oracle, rig)? else {
                self.verdict = Verdict::Excused(Excuse::OnlySlow);
                return Ok(Step::Done);
            };
            self.reproduced = reproduced;
            let is_shared =
                rig.is_hardware(self.recheck.route.target) || self.alarm.symptom.is_lost_device();
            if reproduced.failures == 0 && is_shared && self.recheck.is_contagious {
                self.verdict = Verdict::Excused(Excuse::Bystander);
            } else if reproduced.failures == 0 {
                self.verdict = Verdict::Unconfirmed(Doubt::NotReproduced(reproduced.runs));
            } else if is_shared && self.original_now_fails(rig)? {
                self.verdict = Verdict::Unconfirmed(Doubt::DeviceUnwell);
                return Ok(Step::Done);
            } else if !self.is_confirmed() && self.recheck.fails_in_compiling(&case, rig)? {
                self.verdict = Verdict::Confirmed;
            }
        }
        self.recheck.leave_out_via_if_blameless(&case, oracle, rig)?;
        Ok(if self.reproduced.failures == 0 { Step::Done } else { Step::Shrink })
    }

    /// A failure that regrouped floats may excuse is a bug if it persists where they are forbidden.
    fn failure_without_regrouping(
        &self,
        case: &Case,
        rig: &mut Rig,
    ) -> Result<Option<Failing>, Halt> {
        let route = Route::to(self.recheck.route.target);
        let Some(job) = forbid_regrouping(&case.job) else { return Ok(None) };
        let Ok(oracle) = Oracle::judge(&job, rig.info(route.target)) else { return Ok(None) };
        let case = Case { job, shader: case.shader };
        let Outcome::Alarm(alarm) = rig.test(&case, &oracle, route)? else { return Ok(None) };
        Ok(Some(Failing { case, oracle, alarm }))
    }

    /// A GPU's state outlasts the process, and an earlier fault may have left it unfit for any job.
    fn original_now_fails(&self, rig: &mut Rig) -> Result<bool, Halt> {
        let mut direct = self.recheck.clone();
        direct.route.skips_via = true;
        Ok(self.has_original_passed && direct.afresh(&self.original, &self.oracle, rig)?.is_some())
    }

    fn time_sound_run(&mut self, rig: &mut Rig) -> Result<(), Halt> {
        let variant = self.shrunk().case;
        self.recheck.time_sound_run([&self.original, &variant], &self.oracle, rig)
    }

    /// Shrinks the log. The result is kept only if it stands as the alarm did.
    fn shrink(&mut self, budget: &Budget, rig: &mut Rig) -> Result<Step, Halt> {
        self.time_sound_run(rig)?;
        loop {
            let least = self.recheck.search_timeout(rig).saturating_mul(MIN_SHRINK_TIMEOUTS);
            let budget = Budget { time: budget.time.max(least), ..budget.clone() };
            let mut search = Search::new(&self.recheck, &budget, rig);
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
            let is_kept = self.keep_if_it_stands(shrunk?, rig)?;
            if is_paused {
                return Ok(Step::Shrink);
            } else if is_kept || !self.recheck.lengthen_search_timeout(rig) {
                return Ok(if self.is_confirmed() { Step::Reduce } else { Step::Done });
            }
        }
    }

    fn keep_if_it_stands(&mut self, shrunk: Variant, rig: &mut Rig) -> Result<bool, Halt> {
        if shrunk.words() != self.variant.words() {
            let trial = self.trial(&shrunk, &self.avoided, rig.info(self.recheck.route.target));
            let Some((case, oracle)) = trial else { return Ok(false) };
            let Some((alarm, verdict)) = self.stands(&case, &oracle, rig)? else {
                return Ok(false);
            };
            (self.alarm, self.cleared) = (alarm, self.cleared.as_ref().map(|_| (case, oracle)));
            if !self.is_confirmed() {
                self.verdict = verdict;
            }
        }
        self.variant = shrunk;
        Ok(true)
    }

    /// The alarm that a smaller case raises in a new worker, if it is as well founded as the first.
    fn stands(
        &self,
        case: &Case,
        oracle: &Oracle,
        rig: &mut Rig,
    ) -> Result<Option<(Alarm, Verdict)>, Halt> {
        let Some(alarm) = self.recheck.afresh(case, oracle, rig)? else { return Ok(None) };
        let verdict = self.weigh(case, oracle, &alarm, rig)?;
        let needs_no_judgement = !self.is_confirmed() || self.recheck.is_about_compiling;
        let stands = verdict == Verdict::Confirmed
            || (matches!(verdict, Verdict::Unconfirmed(_)) && needs_no_judgement);
        Ok(stands.then_some((alarm, verdict)))
    }

    /// The original's job with the variant in it.
    pub(crate) fn shrunk(&self) -> Failing {
        let whole = || (self.original.with_variant(&self.variant), self.oracle.clone());
        let (case, oracle) = self.cleared.clone().unwrap_or_else(whole);
        Failing { case, oracle, alarm: self.alarm.clone() }
    }

    pub(crate) fn smallest(&self) -> Failing {
        self.reduced.as_ref().map_or_else(|| self.shrunk(), |stage| stage.failing.clone())
    }

    /// Reduces the shader itself, and looks for the fault in what is left.
    fn reduce(&mut self, budget: &Budget, rig: &mut Rig) -> Result<Step, Halt> {
        self.time_sound_run(rig)?;
        let demand = if Kind::of(&self.alarm.symptom) == Kind::Mismatch {
            Demand::Comparable
        } else if matches!(self.oracle, Oracle::CompileOnly) || self.recheck.is_about_compiling {
            self.recheck.is_about_compiling = true;
            // A reproducer that can be run is worth more, where the reference can vouch for one.
            let device = rig.info(self.recheck.route.target);
            let job = self.smallest().case.job.with_only_input(0);
            let is_defined = job.only_compiles().is_none() && Oracle::judge(&job, device).is_ok();
            if is_defined { Demand::Defined } else { Demand::Valid }
        } else {
            // Also for a failure in compiling, since a sound device goes on to run the reproducer.
            Demand::Defined
        };
        loop {
            let start = self.smallest();
            let search = Search::new(&self.recheck, budget, rig);
            let mut filter = Filter::new(search, demand, &start.case.job);
            let left = self.has(self.avoided.iter().cloned());
            filter.avoided.extend(self.avoided.iter().filter(|own| !left.contains(own)).cloned());
            let stages = reduce::reduce(&start, &mut filter);
            let Searched { runs, is_paused, strays } = filter.finish()?;
            self.strays.extend(strays);
            self.reduce_runs += runs;
            let helped = stages.windows(2).find(|pair| pair[1].is_optimized);
            self.unoptimized = self.unoptimized.take().or(helped.map(|pair| pair[0].clone()));
            let count = stages.len();
            let kept = self.last_that_stands(stages, rig)?;
            let has_slid = kept.as_ref().map_or(0, |(index, _)| index + 1) < count;
            self.reduced = kept.map(|(_, stage)| stage).or(self.reduced.take());
            if is_paused {
                return Ok(Step::Reduce);
            } else if !(has_slid && self.recheck.lengthen_search_timeout(rig)) {
                return self.locate(budget, rig);
            }
        }
    }

    /// Goes back through the stages in strides that double, and gives the index too.
    fn last_that_stands(
        &self,
        mut stages: Vec<Stage>,
        rig: &mut Rig,
    ) -> Result<Option<(usize, Stage)>, Halt> {
        let mut stride = 0;
        while let Some(mut stage) = stages.pop() {
            let Failing { case, oracle, alarm } = &mut stage.failing;
            let is_writable = amber::write(&case.job)
                .is_ok_and(|script| amber::parse(&script, "".as_ref()).is_ok());
            if is_writable && let Some((again, _)) = self.stands(case, oracle, rig)? {
                *alarm = again;
                return Ok(Some((stages.len(), stage)));
            } else if is_writable && let Some(slower) = self.slowed(case, rig)? {
                return Ok(Some((stages.len(), Stage::new(slower))));
            }
            stages.truncate(stages.len().saturating_sub(stride));
            stride = stride * 2 + 1;
        }
        Ok(None)
    }

    /// A compile that is only very slow is cut down to where it just outlasts the short limit.
    /// With more trips for its loops, the same code may outlast the full one.
    fn slowed(&self, case: &Case, rig: &mut Rig) -> Result<Option<Failing>, Halt> {
        let is_slow = matches!(self.alarm.symptom, Symptom::Hang { phase: Phase::Compile, .. });
        for case in reduce::with_longer_loops(case).take_while(|_| is_slow) {
            let judged = Oracle::judge(&case.job, rig.info(self.recheck.route.target));
            let oracle = judged.unwrap_or(Oracle::CompileOnly);
            if let Some((alarm, _)) = self.stands(&case, &oracle, rig)? {
                return Ok(Some(Failing { case, oracle, alarm }));
            }
        }
        Ok(None)
    }

    /// Looks harder than reduction did, unless that has found the wrong values of this very shader.
    fn locate(&mut self, budget: &Budget, rig: &mut Rig) -> Result<Step, Halt> {
        let unlocated = self.reduced.as_mut().filter(|stage| stage.first_wrong().is_none());
        let Some(Stage { failing, departures, .. }) = unlocated else { return Ok(Step::Explain) };
        let budget = Budget { time: budget.time / LOCATING_SHARE, ..budget.clone() };
        let search = Search::new(&self.recheck, &budget, rig);
        let mut filter = Filter::new(search, Demand::Comparable, &failing.case.job);
        *departures = locate::departures(failing, LOCATING_RUNS, &mut filter).ok();
        let Searched { runs, is_paused, .. } = filter.finish()?;
        self.reduce_runs += runs;
        Ok(if is_paused { Step::Reduce } else { Step::Explain })
    }

    /// Finds the cause by experiments on the reduced shader.
    fn explain(&mut self, budget: &Budget, known: &[Cause], rig: &mut Rig) -> Result<Step, Halt> {
        let Some(stage) = &self.reduced else { return Ok(Step::Done) };
        let (failing, located) = (&stage.failing, stage.first_wrong().map(|it| it.blamed));
        let demand = match failing.alarm.symptom {
            Symptom::Mismatch { .. } | Symptom::Undefined(_) => Demand::Comparable,
            Symptom::InvalidOutput(_) | Symptom::CompileError(_) => Demand::Valid,
            _ if self.recheck.is_about_compiling
                || failing.alarm.culprit == Culprit::Via
                || self.recheck.clone().fails_in_compiling(&failing.case, rig)? =>
            {
                Demand::Valid
            }
            _ => Demand::Defined,
        };
        let budget = Budget {
            time: (budget.time / EXPLAINING_SHARE).max(LEAST_EXPLAINING_TIME),
            ..budget.clone()
        };
        let start = Instant::now();
        let mut search = Search::new(&self.recheck, &budget, rig);
        let passes = explain::needed_passes(failing, &mut search).unwrap_or_default();
        let mut filter = Filter::new(search, demand, &failing.case.job);
        let needs = explain::needs(failing, located, known, !self.avoided.is_empty(), &mut filter);
        if filter.finish()?.is_paused {
            return Ok(Step::Explain);
        }
        let switches = explain::curing_switches(failing, &self.recheck, rig)?;
        self.explaining_time = start.elapsed();
        self.cause = Some(Cause { needs, passes, switches });
        Ok(Step::Done)
    }

    /// What the finding is grouped by.
    pub fn signature(&self) -> Signature {
        // The validator names whatever uses a wrong value, and reduction takes that away.
        let reduced = self.reduced.as_ref().map(|stage| &stage.failing.alarm);
        let alarm = reduced.filter(|own| Kind::of(&own.symptom) == Kind::InvalidOutput);
        let symptom =
            Signature::of_symptom(alarm.unwrap_or(&self.alarm)).unwrap_or_else(|| self.shape());
        symptom.with_cause(self.cause.clone())
    }

    pub(crate) fn shape(&self) -> Signature {
        let reduced = self.unoptimized.as_ref().or(self.reduced.as_ref());
        Signature::worded(&self.alarm, Wording::Released).unwrap_or_else(|| match reduced {
            Some(stage) => Signature::of_reduced(
                stage.failing.case.words(),
                stage.first_wrong().map(|it| it.blamed),
            ),
            None => Signature::of_steps(&self.unproven_kinds())
                .unwrap_or_else(|| Signature::of_whole(self.variant.words())),
        })
    }

    /// The kinds in a shrunk log that keep the reference from confirming it.
    fn unproven_kinds(&self) -> BTreeSet<&str> {
        let kinds = self.variant.log().steps().iter().map(|step| step.kind());
        let is_unproven = !self.is_confirmed() && self.shrink_runs > 0;
        kinds
            .filter(|kind| is_unproven && kind.family() == "subgroups")
            .map(|kind| kind.name())
            .collect()
    }
}

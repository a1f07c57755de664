//! From an alarm to a finding: confirm it, shrink it, reduce it and describe it.

mod confirm;
mod describe;
mod draft;
mod features;
mod idle_lanes;
mod locate;
mod probe;
mod reduce;
mod signature;
mod trial;

use std::collections::BTreeSet;
use std::time::Duration;

use spvfuzz_engine::{Interest, Shader, Variant};
use spvfuzz_harness::executor::Phase;
use spvfuzz_job::amber;

use crate::report::{Evidence, Finding, Reproduced};
use crate::rig::{Alarm, Case, Halt, Manner, Oracle, Outcome, Rig, Symptom};
use confirm::Standing;
use probe::Probe;
use reduce::Stage;
pub use signature::{Kind, Signature};
use trial::{Demand, Failing, Trial};

/// How many of the device's time limits shrinking may use up at least, so that a hang shrinks too.
const MIN_SHRINK_TIMEOUTS: u32 = 12;
/// Locating the fault gets this many runs, and this share of the time for reducing on top of it.
const LOCATING_RUNS: usize = 24;
const LOCATING_SHARE: u32 = 4;

/// An alarm, with all that led to it.
#[derive(Clone)]
pub struct Suspect<'a> {
    pub original: &'a Case,
    pub shader: &'a Shader,
    pub variant: &'a Variant,
    pub oracle: &'a Oracle,
    pub device: usize,
    pub alarm: Alarm,
}

pub enum Verdict {
    /// The device is within its rights, or too little is known to say otherwise.
    Excused,
    /// The variant is at fault, for this reason.
    EngineFault(String),
    Suspicious(Box<Inquiry>),
}

/// An alarm that has been through confirmation, and what it has been cut down to so far.
pub struct Inquiry {
    original: Case,
    oracle: Oracle,
    probe: Probe,
    /// Why it is not confirmed.
    doubt: Option<String>,
    reproduced: Reproduced,
    first_steps: usize,
    shrink_runs: usize,
    variant: Variant,
    alarm: Alarm,
    reduced: Option<Stage>,
    /// How many smaller shaders were run on the device.
    reduce_runs: usize,
}

impl Suspect<'_> {
    /// Whether the same failure remains with only the steps of these kinds. It takes one run.
    pub fn persists_with_only(
        &self,
        kinds: &BTreeSet<String>,
        rig: &mut Rig<'_>,
    ) -> Result<Option<Case>, Halt> {
        let log = self.variant.log();
        let kept = log.subsequence(|index| kinds.contains(log.steps()[index].kind().name()));
        let case = self.original.with_variant(&self.shader.replay(&kept)?);
        let probe = Probe::new(&self.alarm, Manner { device: self.device, ..Manner::default() });
        Ok(probe.once(&case, self.oracle, rig)?.map(|_| case))
    }

    /// The variant without the steps of these kinds, if that is another and raises any alarm.
    pub fn alarm_without(
        &self,
        kinds: &BTreeSet<String>,
        rig: &mut Rig<'_>,
    ) -> Result<Option<(Variant, Alarm)>, Halt> {
        let log = self.variant.log();
        let kept = log.subsequence(|index| !kinds.contains(log.steps()[index].kind().name()));
        if [0, log.steps().len()].contains(&kept.steps().len()) {
            return Ok(None);
        }
        let variant = self.shader.replay(&kept)?;
        let manner = Manner { device: self.device, ..Manner::default() };
        Ok(match rig.test(&self.original.with_variant(&variant), self.oracle, manner)? {
            Outcome::Alarm(alarm) => Some((variant, alarm)),
            Outcome::Pass | Outcome::Skipped(_) | Outcome::Invalid(_) => None,
        })
    }

    pub fn confirm(self, rig: &mut Rig<'_>) -> Result<Verdict, Halt> {
        let mut alarm = self.alarm;
        // A mismatch is about one input set. Anything else may have come from any of them.
        let (original, oracle) = match &mut alarm.symptom {
            Symptom::Mismatch { input, .. } => {
                let input = std::mem::take(input);
                (self.original.with_only_input(input), self.oracle.with_only_input(input))
            }
            _ => (self.original.clone(), self.oracle.clone()),
        };
        let case = original.with_variant(self.variant);
        let mut doubt = match confirm::standing(&case, &oracle, &alarm, rig.info(self.device))? {
            Standing::Excused => return Ok(Verdict::Excused),
            Standing::EngineFault(reason) => return Ok(Verdict::EngineFault(reason)),
            Standing::Unproven(doubt) => Some(doubt),
            Standing::Proven => None,
        };
        let mut probe = Probe::new(&alarm, Manner { device: self.device, ..Manner::default() });
        // A shader that the reference did not see to its end may well have none.
        let may_be_endless = matches!(oracle, Oracle::Baseline(_))
            && matches!(alarm.symptom, Symptom::Hang { phase: Phase::Run });
        let reproduced = if may_be_endless {
            Some(Reproduced { failures: 1, runs: 1 })
        } else {
            probe.calibrate(&case, &oracle, rig)?
        };
        let Some(reproduced) = reproduced else { return Ok(Verdict::Excused) };
        if reproduced.failures == 0 {
            doubt = Some(format!("it did not happen again in {} runs", reproduced.runs));
        } else if doubt.is_some() && !may_be_endless && probe.fails_in_compiling(&case, rig)? {
            doubt = None;
        }
        probe.leave_out_via_if_blameless(&case, &oracle, rig)?;
        let (first_steps, variant) = (self.variant.log().steps().len(), self.variant.clone());
        let inquiry = Inquiry {
            original,
            oracle,
            probe,
            doubt,
            reproduced,
            first_steps,
            shrink_runs: 0,
            variant,
            alarm,
            reduced: None,
            reduce_runs: 0,
        };
        Ok(Verdict::Suspicious(Box::new(inquiry)))
    }
}

impl Inquiry {
    pub fn is_confirmed(&self) -> bool {
        self.doubt.is_none()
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

    /// Shrinks the log. The result is kept only if it stands as the alarm did.
    pub fn shrink(
        &mut self,
        shader: &Shader,
        budget: Duration,
        rig: &mut Rig<'_>,
    ) -> Result<(), Halt> {
        if self.reproduced.failures == 0 {
            return Ok(());
        }
        self.time_sound_run(rig)?;
        while !self.shrink_once(shader, budget, rig)? && self.probe.lengthen_search_timeout(rig) {}
        Ok(())
    }

    fn time_sound_run(&mut self, rig: &mut Rig<'_>) -> Result<(), Halt> {
        let variant = self.original.with_variant(&self.variant);
        self.probe.time_sound_run([&self.original, &variant], &self.oracle, rig)
    }

    /// Tells whether the result stands.
    fn shrink_once(
        &mut self,
        shader: &Shader,
        budget: Duration,
        rig: &mut Rig<'_>,
    ) -> Result<bool, Halt> {
        let budget = budget.max(self.probe.search_timeout(rig).saturating_mul(MIN_SHRINK_TIMEOUTS));
        let mut search = self.probe.search(budget, rig);
        let shrunk = shader.shrink(self.variant.log(), |candidate| {
            match candidate.words() == self.variant.words() {
                true => Interest::Interesting,
                false => search.ask(&self.original.with_variant(candidate), &self.oracle),
            }
        })?;
        self.shrink_runs += search.finish()?;
        if shrunk.words() == self.variant.words() {
            self.variant = shrunk;
        } else if let Some(alarm) =
            self.stands(&self.original.with_variant(&shrunk), &self.oracle, rig)?
        {
            (self.variant, self.alarm) = (shrunk, alarm);
            if !self.is_confirmed() {
                let Failing { case, oracle, alarm } = self.shrunk();
                let standing =
                    confirm::standing(&case, &oracle, &alarm, rig.info(self.probe.device()))?;
                self.doubt.take_if(|_| standing == Standing::Proven);
            }
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// The alarm that a smaller case raises in a new worker, if it is as well founded as the first.
    fn stands(
        &self,
        case: &Case,
        oracle: &Oracle,
        rig: &mut Rig<'_>,
    ) -> Result<Option<Alarm>, Halt> {
        let Some(alarm) = self.probe.afresh(case, oracle, rig)? else { return Ok(None) };
        Ok(match confirm::standing(case, oracle, &alarm, rig.info(self.probe.device()))? {
            Standing::Proven => Some(alarm),
            Standing::Unproven(_) if !self.is_confirmed() || self.probe.is_about_compiling() => {
                Some(alarm)
            }
            _ => None,
        })
    }

    fn shrunk(&self) -> Failing {
        let case = self.original.with_variant(&self.variant);
        Failing { case, oracle: self.oracle.clone(), alarm: self.alarm.clone() }
    }

    /// Reduces the shader itself within a budget of time, and looks for the fault in what is left.
    pub fn reduce(&mut self, budget: Duration, rig: &mut Rig<'_>) -> Result<(), Halt> {
        if !self.is_confirmed() || budget.is_zero() {
            return Ok(());
        }
        let shrunk = self.shrunk();
        self.time_sound_run(rig)?;
        let demand = if Kind::of(&self.alarm.symptom) == Kind::Mismatch {
            Demand::Comparable
        } else if matches!(self.oracle, Oracle::CompileOnly) || self.probe.is_about_compiling() {
            Demand::Valid
        } else {
            // Also for a failure in compiling, since a sound device goes on to run the reproducer.
            Demand::Defined
        };
        let mut trial = Trial::new(self.probe.search(budget, rig), demand, &shrunk.case.job);
        let stages = reduce::reduce(&shrunk, &mut trial);
        // If the work is halted from here on, this is what is saved.
        self.reduced = stages.last().cloned();
        self.reduce_runs = trial.finish()?;
        self.reduced = self.last_that_stands(stages, rig)?;
        self.locate(budget / LOCATING_SHARE, rig)
    }

    /// Goes back through the stages in strides that double.
    fn last_that_stands(
        &self,
        mut stages: Vec<Stage>,
        rig: &mut Rig<'_>,
    ) -> Result<Option<Stage>, Halt> {
        let mut stride = 0;
        while let Some(mut stage) = stages.pop() {
            let Failing { case, oracle, alarm } = &mut stage.failing;
            let is_writable = amber::write(&case.job)
                .is_ok_and(|script| amber::parse(&script, "".as_ref()).is_ok());
            if is_writable && let Some(again) = self.stands(case, oracle, rig)? {
                *alarm = again;
                return Ok(Some(stage));
            }
            stages.truncate(stages.len().saturating_sub(stride));
            stride = stride * 2 + 1;
        }
        Ok(None)
    }

    /// Looks harder than reduction did, unless that has found the wrong values of this very shader.
    fn locate(&mut self, budget: Duration, rig: &mut Rig<'_>) -> Result<(), Halt> {
        let Some(Stage { failing, departures }) = &mut self.reduced else { return Ok(()) };
        if departures.as_ref().is_none_or(Vec::is_empty) {
            let search = self.probe.search(budget, rig);
            let mut trial = Trial::new(search, Demand::Comparable, &failing.case.job);
            *departures = locate::departures(failing, LOCATING_RUNS, &mut trial).ok();
            self.reduce_runs += trial.finish()?;
        }
        Ok(())
    }

    /// What the finding is grouped by.
    pub fn signature(&self) -> Signature {
        Signature::of_symptom(&self.alarm).unwrap_or_else(|| match &self.reduced {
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

    pub fn describe(self, rig: &mut Rig<'_>) -> Result<(Finding, Evidence), Halt> {
        describe::describe(self, rig)
    }
}

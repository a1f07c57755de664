//! The state machine of one alarm, which may lead to several findings or to none.

use std::collections::BTreeSet;

use spvfuzz_engine::Variant;
use spvfuzz_harness::runner::{Fingerprint, Halt, Kind, Runner};
use spvfuzz_ir::bytes_from_words;
use xxhash_rust::xxh3::xxh3_64;

use crate::cause::Cause;
use crate::confirm::Verdict;
use crate::describe::{Evidence, describe};
use crate::duplicates::{self, FiledBug, Recognition, Rest};
use crate::finding::{Finding, Origin};
use crate::investigation::{FailedTest, Investigation, Step};
use crate::reduce;
use crate::search::Budget;

/// How many findings one alarm may lead to.
const MAX_FINDINGS: usize = 16;
/// A workaround may cure another bug by accident, so one duplicate in this many is examined in full.
const AUDIT_INTERVAL: u64 = 24;
/// Each loss of a device disturbs all its other users, so a finding may cost 25. Hunting has spent
/// up to two of them.
const MAX_DEVICE_LOSSES: u32 = 23;

pub struct Options {
    pub origin: Origin,
    /// Whether a failure is filed as soon as it is confirmed.
    pub no_shrink: bool,
    /// Whether the test has taken the device down twice, and so is filed without running it again.
    pub is_too_dangerous: bool,
}

/// What triage reports as it goes. `kinds` are those of the steps that the variant still has, if it
/// was examined that far and has no workaround in it.
pub enum Report {
    Duplicate {
        finding: String,
        kinds: Option<BTreeSet<String>>,
    },
    /// An unfinished finding stands for the alarm until the next report.
    Finding {
        finding: Box<Finding>,
        evidence: Box<Evidence>,
        kinds: Option<BTreeSet<String>>,
    },
}

pub enum Ending {
    /// The reports say which findings the alarm belongs to.
    Reported,
    Excused(String),
    EngineFault(String, Box<Variant>),
}

pub struct Triage {
    options: Options,
    current: Investigation,
    /// `current` as it began. It is run again without each bug that is found, to show the next.
    start: Investigation,
    /// Failures that reduction has met, which are examined last.
    slippage: Vec<Investigation>,
    /// The bugs that the alarm has shown so far, and the kinds of step that they needed.
    shown: Vec<(Fingerprint, Option<Cause>)>,
    shown_kinds: BTreeSet<String>,
    /// Set while an alarm that has been counted as a duplicate is examined all the same.
    is_audit: bool,
    /// How many filed bugs `current` has been compared with.
    compared: usize,
    losses_left: u32,
}

/// How one investigation ended.
enum Conclusion {
    Paused,
    /// The target is not to blame.
    Dismissed(Ending),
    /// It is this bug, and there may be another behind it.
    Bug(Fingerprint, Option<Cause>),
    NothingMore,
}

impl Triage {
    pub fn new(test: FailedTest, options: Options, runner: &Runner) -> Self {
        let is_too_dangerous = options.is_too_dangerous || test.alarm.symptom.is_outage();
        let start = Investigation::new(test, runner);
        Self {
            options,
            current: start.clone(),
            start,
            slippage: Vec::new(),
            shown: Vec::new(),
            shown_kinds: BTreeSet::new(),
            is_audit: false,
            compared: 0,
            losses_left: if is_too_dangerous { 0 } else { MAX_DEVICE_LOSSES },
        }
    }

    /// The kind of the failure in hand, whether it is confirmed, and its variant's size in bytes.
    pub fn outlook(&self) -> (Kind, bool, usize) {
        let Investigation { alarm, variant, .. } = &self.current;
        (alarm.symptom.kind(), self.current.is_confirmed(), size_of_val(variant.words()))
    }

    /// Works until the alarm is settled, or else gives `None` and has to be called again. It does
    /// that after confirming a failure, so that the caller can choose when to pay for reducing it,
    /// and whenever the budget's `pause` is raised.
    pub fn run(
        &mut self,
        filed: &[FiledBug],
        budget: &Budget,
        runner: &mut Runner,
        report: &mut dyn FnMut(Report),
    ) -> Result<Option<Ending>, Halt> {
        let unlimited = std::mem::replace(&mut runner.losses_left, self.losses_left);
        let result = self.run_investigations(filed, budget, runner, report);
        self.losses_left = std::mem::replace(&mut runner.losses_left, unlimited);
        result
    }

    fn run_investigations(
        &mut self,
        filed: &[FiledBug],
        budget: &Budget,
        runner: &mut Runner,
        report: &mut dyn FnMut(Report),
    ) -> Result<Option<Ending>, Halt> {
        loop {
            let is_first = self.shown.is_empty() && self.current.is_unchanged_variant();
            let hidden = match self.investigate(filed, budget, runner, report)? {
                Conclusion::Paused => return Ok(None),
                Conclusion::Dismissed(ending) if is_first && !self.is_audit => {
                    return Ok(Some(ending));
                }
                _ if runner.losses_left == 0 => return Ok(Some(Ending::Reported)),
                Conclusion::Bug(..) if self.options.no_shrink => None,
                Conclusion::Bug(fingerprint, cause) => {
                    self.look_behind(fingerprint, cause, runner)?
                }
                Conclusion::Dismissed(_) | Conclusion::NothingMore => None,
            };
            if !self.current.is_slippage {
                self.slippage.extend(self.current.take_slippage(runner));
            }
            match hidden.or_else(|| self.slippage.pop()) {
                Some(next) if self.shown.len() < MAX_FINDINGS => {
                    (self.start, self.current, self.is_audit) = (next.clone(), next, false);
                }
                _ => return Ok(Some(Ending::Reported)),
            }
        }
    }

    fn investigate(
        &mut self,
        filed: &[FiledBug],
        budget: &Budget,
        runner: &mut Runner,
        report: &mut dyn FnMut(Report),
    ) -> Result<Conclusion, Halt> {
        // A confirmed failure may wait a long time, during which its bug is filed from another alarm.
        let is_outdated = self.current.next == Step::Shrink
            && filed.len() > self.compared
            && !self.is_audit
            && !self.current.recheck.is_disruptive;
        if self.current.next == Step::Confirm || is_outdated {
            self.compared = filed.len();
            let will_reduce = !self.options.no_shrink;
            match duplicates::recognise(&mut self.current, filed, will_reduce, runner)? {
                Recognition::New if self.current.next == Step::Confirm => {
                    self.start = self.current.clone()
                }
                Recognition::New => {}
                Recognition::Shows(bug) => return Ok(self.count(bug, None, report)),
                Recognition::ShowsOnly(bug) => {
                    self.count(bug, None, report);
                    let hash = xxh3_64(&bytes_from_words(self.current.variant.words()));
                    self.is_audit = hash.is_multiple_of(AUDIT_INTERVAL);
                    if !self.is_audit {
                        return Ok(Conclusion::NothingMore);
                    }
                }
            }
        }
        let shown = self.shown.iter().filter_map(|(_, cause)| cause.as_ref());
        let causes = Vec::from_iter(filed.iter().filter_map(FiledBug::cause).chain(shown).cloned());
        loop {
            let step = self.current.next;
            self.current.advance(budget, &causes, runner)?;
            if self.options.no_shrink {
                self.current.next = Step::Done;
            }
            let Investigation { verdict, variant, next, .. } = &self.current;
            let kinds = self.current.is_unchanged_variant().then(|| self.current.kinds());
            match verdict {
                Verdict::Excused(excuse) => {
                    return Ok(Conclusion::Dismissed(Ending::Excused(excuse.to_string())));
                }
                Verdict::EngineFault(fault) => {
                    let ending = Ending::EngineFault(fault.to_string(), Box::new(variant.clone()));
                    return Ok(Conclusion::Dismissed(ending));
                }
                Verdict::Confirmed | Verdict::Unconfirmed(_) => {}
            }
            if (step, *next) == (Step::Shrink, Step::Reduce)
                && let Some(bug) = duplicates::with_same_kinds(&self.current, filed)
            {
                return Ok(self.count(bug, kinds, report));
            }
            let is_done = *next == Step::Done;
            let is_paused = !is_done && (step == Step::Confirm || step == *next);
            if is_done || (is_paused && !self.is_audit) {
                let (finding, evidence) =
                    describe(&self.current, self.options.origin.clone(), runner)?;
                let fingerprint = finding.fingerprint.clone();
                report(Report::Finding {
                    finding: finding.into(),
                    evidence: evidence.into(),
                    kinds,
                });
                if is_done {
                    self.shown_kinds.extend(self.current.kinds());
                    return Ok(Conclusion::Bug(fingerprint, self.current.cause.clone()));
                }
            }
            if is_paused {
                return Ok(Conclusion::Paused);
            }
        }
    }

    fn count(
        &mut self,
        bug: &FiledBug,
        kinds: Option<BTreeSet<String>>,
        report: &mut dyn FnMut(Report),
    ) -> Conclusion {
        self.shown_kinds.extend(bug.finding.kinds.iter().chain(kinds.iter().flatten()).cloned());
        report(Report::Duplicate { finding: bug.finding.id.clone(), kinds });
        Conclusion::Bug(bug.finding.fingerprint.clone(), bug.cause().cloned())
    }

    /// Runs the variant without a bug that it has shown, and gives the failure that is left.
    fn look_behind(
        &mut self,
        fingerprint: Fingerprint,
        cause: Option<Cause>,
        runner: &mut Runner,
    ) -> Result<Option<Investigation>, Halt> {
        let bug = (fingerprint, cause);
        // A bug that shows twice has survived its workaround, and would do so again.
        if self.shown.contains(&bug) {
            return Ok(None);
        }
        let variant = self.start.shrunk();
        let mut causes = variant.has(&bug.1);
        if causes.is_empty() {
            // Reduction may have slid into a bug that the variant does not have, and lost the one
            // that it does have. Then it is done again, and kept away from this trigger.
            let inlined = || reduce::optimize(variant.case.words(), reduce::INTO_VALUES);
            let is_foreign = |cause: &Cause| {
                cause.has_workaround() && inlined().is_none_or(|module| !cause.is_in(&module))
            };
            causes.extend(self.current.cause.clone().filter(is_foreign));
        }
        self.shown.push(bug);
        let mut rest = duplicates::without_causes(&self.start, &causes, runner)?;
        if !matches!(rest, Rest::Fails(_)) && !causes.iter().any(Cause::has_workaround) {
            rest = duplicates::without_kinds(&self.start, &self.shown_kinds, runner)?;
        }
        Ok(if let Rest::Fails(hidden) = rest { Some(*hidden) } else { None })
    }
}

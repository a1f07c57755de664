//! Puts an alarm down to a finding, with no more work than it takes to tell which.

use std::collections::BTreeSet;

use spvfuzz_triage::{
    Budget, DeviceRecord, Finding, Halt, Inquiry, Kind, Outcome, Rig, Route, Signature, Step,
    Verdict, describe,
};

use super::alarms;
use super::context::Context;
use super::hunt::Test;
use super::journal::{AlarmId, Hit, Settlement};
use crate::files::Contents;
use crate::report;

/// How many times a variant is run again, each time without what another finding needs.
const MAX_LOOKS_BEHIND: usize = 3;

/// What an examination tells the conductor as it goes.
pub enum News {
    Hit(Hit),
    /// With its files. The conductor names it, unless it has one like it by now.
    Finding(Box<Finding>, Contents),
}

pub enum Examined {
    Settled(Settlement),
    /// It has been weighed and saved as it stands, and is still to be cut down.
    Open(Box<Cut>),
}

/// An alarm between two turns of its examination.
pub struct Cut {
    pub inquiry: Inquiry,
    test: Test,
    /// As it was raised. One bug may hide another, so it is also run without the kinds in `blamed`.
    first: Inquiry,
    blamed: BTreeSet<String>,
    looks_behind: usize,
}

pub struct Examiner<'a> {
    pub id: AlarmId,
    pub context: &'a Context,
    pub rig: &'a mut Rig,
    pub budget: Budget,
    pub tell: &'a dyn Fn(AlarmId, News),
}

impl Examiner<'_> {
    pub fn begin(&mut self, test: Test) -> Result<Examined, Halt> {
        let (fuzzed, target) = (test.fuzzed(), self.id.target);
        let bench = test.subject.bench(target).expect("the conductor has looked for it");
        let (variant, alarm) =
            match alarms::load(&self.context.alarm_folder(self.id), &fuzzed.shader) {
                Ok(saved) => saved,
                // The journal alone is enough to raise it again.
                Err(_) => {
                    let variant = fuzzed
                        .variant(self.context.plan.seed(), test.variant)
                        .map_err(anyhow::Error::msg)?;
                    let case = fuzzed.case.with_variant(&variant);
                    let Outcome::Alarm(alarm) =
                        self.rig.test(&case, &bench.oracle, Route::to(target))?
                    else {
                        let reason =
                            "it was not saved in full, and did not happen again".to_owned();
                        return Ok(Examined::Settled(Settlement::Excused(reason)));
                    };
                    (variant, alarm)
                }
            };
        let mut first =
            Inquiry::new((&fuzzed.case, &fuzzed.shader), variant, (target, &bench.oracle), alarm);
        first.has_original_passed = matches!(bench.original, Outcome::Pass);
        let cut =
            Cut { inquiry: first.clone(), test, first, blamed: BTreeSet::new(), looks_behind: 0 };
        self.go_on(Box::new(cut))
    }

    pub fn go_on(&mut self, mut cut: Box<Cut>) -> Result<Examined, Halt> {
        loop {
            let (step, inquiry) = (cut.inquiry.next, &mut cut.inquiry);
            let mut hit = if step == Step::Confirm { self.recognise(inquiry)? } else { None };
            if hit.is_none() {
                inquiry.advance(&self.budget, self.rig)?;
                if let Some(settlement) = self.dismissal(&cut)? {
                    return Ok(Examined::Settled(settlement));
                }
                if self.context.plan.no_shrink {
                    cut.inquiry.next = Step::Done;
                }
                hit = self.join(&cut.inquiry, step);
            }
            let before = cut.blamed.len();
            match (hit, cut.inquiry.next) {
                (Some(hit), _) => {
                    cut.blamed.extend(self.context.groups().kinds_behind(&hit.finding));
                    cut.blamed.extend(hit.kinds.iter().flatten().cloned());
                    (self.tell)(self.id, News::Hit(hit));
                }
                (None, Step::Done) => {
                    cut.blamed.extend(cut.inquiry.kinds());
                    self.report(&cut)?;
                }
                // The conductor decides when there is time to cut it down.
                (None, next) if step == Step::Confirm || next == step => {
                    self.report(&cut)?;
                    return Ok(Examined::Open(cut));
                }
                (None, _) => continue,
            }
            let may_hide_more = cut.blamed.len() > before
                && cut.looks_behind < MAX_LOOKS_BEHIND
                && !self.context.plan.no_shrink;
            let hidden =
                if may_hide_more { cut.first.without(&cut.blamed, self.rig)? } else { None };
            let Some(hidden) = hidden else { return Ok(Examined::Settled(Settlement::Counted)) };
            (cut.inquiry, cut.looks_behind) = (hidden, cut.looks_behind + 1);
        }
    }

    fn device(&self) -> DeviceRecord {
        self.rig.record(self.id.target)
    }

    /// A confirmed finding that the alarm is one more copy of.
    fn recognise(&mut self, inquiry: &Inquiry) -> Result<Option<Hit>, Halt> {
        let copy_of = |finding| Hit { finding, kinds: None };
        if let Some(signature) = Signature::of_symptom(&inquiry.alarm) {
            return Ok(self.context.groups().like(&signature, true, &self.device()).map(copy_of));
        }
        let shortcuts =
            self.context.groups().shortcuts(self.id.shader, &inquiry.kinds(), &self.device());
        for shortcut in shortcuts {
            if let Some(variant) = inquiry.persists_with_only(&shortcut.kinds, self.rig)?
                && shortcut.signature.is_none_or(|own| own.could_explain(variant.words()))
            {
                return Ok(Some(copy_of(shortcut.finding)));
            }
        }
        Ok(None)
    }

    /// How it ends if the target is not to blame.
    fn dismissal(&self, cut: &Cut) -> Result<Option<Settlement>, Halt> {
        Ok(match &cut.inquiry.verdict {
            Verdict::Confirmed | Verdict::Unconfirmed(_) => None,
            Verdict::Excused(_) if cut.looks_behind > 0 => Some(Settlement::Counted),
            Verdict::Excused(excuse) => Some(Settlement::Excused(excuse.to_string())),
            Verdict::EngineFault(fault) => {
                cut.test.save_engine_fault(
                    &fault.to_string(),
                    Some(&cut.inquiry.variant),
                    self.context,
                )?;
                Some(Settlement::EngineFault(fault.to_string()))
            }
        })
    }

    /// The finding that the step just taken has shown it to be a copy of.
    fn join(&self, inquiry: &Inquiry, step: Step) -> Option<Hit> {
        let (device, kinds, signature) = (self.device(), inquiry.kinds(), inquiry.signature());
        let (groups, is_done) = (self.context.groups(), inquiry.next == Step::Done);
        let is_hopeful =
            inquiry.is_confirmed() || (step == Step::Confirm && !is_done && inquiry.is_promising());
        let like = || groups.like(&signature, is_hopeful, &device);
        let seen = |kinds| groups.seen_on(self.id.shader, kinds, is_hopeful, &device);
        let finding = match (Kind::of(&inquiry.alarm.symptom), step) {
            (Kind::Mismatch, Step::Confirm) if is_hopeful && !is_done => None,
            // One that is not going to be reduced can be told only by its shader.
            (Kind::Mismatch, Step::Confirm) => seen(None),
            (Kind::Mismatch, Step::Shrink) if inquiry.next != step => seen(Some(&kinds)),
            (Kind::Mismatch, _) => None,
            _ => like(),
        };
        let finding = finding.or_else(|| is_done.then(like)?)?;
        Some(Hit { finding, kinds: Some(kinds) })
    }

    fn report(&mut self, cut: &Cut) -> Result<(), Halt> {
        let (finding, evidence) = describe(&cut.inquiry, cut.test.origin(self.context), self.rig)?;
        let contents = report::finding_files(&finding, &evidence);
        (self.tell)(self.id, News::Finding(Box::new(finding), contents));
        Ok(())
    }
}

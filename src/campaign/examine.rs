//! Puts an alarm down to a finding, with no more work than it takes to tell which.

use std::collections::BTreeSet;

use spvfuzz_triage::{
    Behind, Budget, Cause, DeviceRecord, Finding, Halt, Inquiry, Kind, Outcome, Rig, Route,
    Signature, Step, Verdict, describe,
};
use xxhash_rust::xxh3::xxh3_64;

use super::alarms;
use super::context::Context;
use super::hunt::Test;
use super::journal::{AlarmId, Hit, Settlement};
use crate::files::Contents;
use crate::report;

/// How many findings one alarm may lead to.
const MAX_FOUND: usize = 16;
/// Taking out a cause may take another bug with it, so one in this many copies is examined in full.
const AUDIT_INTERVAL: u64 = 24;

/// What an examination tells the conductor as it goes.
pub enum News {
    Hit(Hit),
    /// With its files, and the kinds of its hit. The conductor names it, unless it has one like it.
    Finding(Box<Finding>, Contents, Option<BTreeSet<String>>),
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
    /// The inquiry as it began. One bug may hide another, so it is run again without what is found.
    first: Inquiry,
    /// The kinds of step, and the causes, that its alarms have been put down to.
    blamed: BTreeSet<String>,
    found: Vec<Signature>,
    strays: Vec<Inquiry>,
    /// Set while an alarm that has been counted as a copy is examined all the same.
    is_audit: bool,
}

/// A confirmed finding that an alarm is one more copy of.
enum Recognised {
    No,
    Copy(Hit),
    /// Nothing is wrong without its cause.
    WholeCopy(Hit),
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
        let (blamed, found, strays, is_audit) = Default::default();
        let cut = Cut { inquiry: first.clone(), test, first, blamed, found, strays, is_audit };
        self.go_on(Box::new(cut))
    }

    pub fn go_on(&mut self, mut cut: Box<Cut>) -> Result<Examined, Halt> {
        loop {
            let step = cut.inquiry.next;
            let recognised =
                if step == Step::Confirm { self.recognise(&mut cut)? } else { Recognised::No };
            let found = match recognised {
                Recognised::WholeCopy(hit) => {
                    self.count(hit, &mut cut);
                    None
                }
                Recognised::Copy(hit) => self.count(hit, &mut cut),
                Recognised::No => {
                    let known = self.context.groups().causes(&self.device());
                    cut.inquiry.advance(&self.budget, &known, self.rig)?;
                    if self.context.plan.no_shrink {
                        cut.inquiry.next = Step::Done;
                    }
                    let next = cut.inquiry.next;
                    if let Some(settlement) = self.dismissal(&cut)? {
                        if cut.strays.is_empty() {
                            return Ok(Examined::Settled(settlement));
                        }
                        None
                    } else if let Some(hit) = self.join(&cut.inquiry, step) {
                        self.count(hit, &mut cut)
                    } else if next == Step::Done {
                        self.report(&cut)?;
                        cut.blamed.extend(cut.inquiry.kinds());
                        Some(cut.inquiry.signature())
                    } else if step == Step::Confirm || next == step {
                        // The conductor decides when there is time to cut it down.
                        if !cut.is_audit {
                            self.report(&cut)?;
                        }
                        return Ok(Examined::Open(cut));
                    } else {
                        continue;
                    }
                }
            };
            let Some(next) = self.next_inquiry(found, &mut cut)? else {
                return Ok(Examined::Settled(Settlement::Counted));
            };
            (cut.first, cut.inquiry, cut.is_audit) = (next.clone(), next, false);
        }
    }

    /// Gives the signature of the finding.
    fn count(&self, hit: Hit, cut: &mut Cut) -> Option<Signature> {
        let groups = self.context.groups();
        cut.blamed.extend(groups.kinds_behind(&hit.finding));
        cut.blamed.extend(hit.kinds.iter().flatten().cloned());
        let signature = groups.signature(&hit.finding);
        (self.tell)(self.id, News::Hit(hit));
        signature
    }

    /// What is still wrong once `found` is taken out, or else what reduction met on its way.
    fn next_inquiry(
        &mut self,
        found: Option<Signature>,
        cut: &mut Cut,
    ) -> Result<Option<Inquiry>, Halt> {
        if self.context.plan.no_shrink || cut.found.len() >= MAX_FOUND {
            return Ok(None);
        } else if !cut.inquiry.is_stray {
            cut.strays.extend(cut.inquiry.take_strays());
        }
        let Some(found) = found.filter(|new| cut.found.iter().all(|old| !old.is_like(new))) else {
            return Ok(cut.strays.pop());
        };
        let mut causes = cut.first.has(cut.inquiry.cause.iter().chain(&found.cause).cloned());
        if causes.is_empty() {
            // Reduction has made what the variant does not have, and so may have left its own cause.
            let is_foreign = |cause: &Cause| cause.has_remedy() && !cut.first.comes_to_have(cause);
            causes.extend(cut.inquiry.cause.clone().filter(is_foreign));
        }
        cut.found.push(found);
        let mut behind = Behind::Unknown;
        if !causes.is_empty() {
            behind = cut.first.without_causes(&causes, self.rig)?;
        }
        if !matches!(behind, Behind::Alarm(_)) && !causes.iter().any(Cause::has_remedy) {
            behind = cut.first.without_kinds(&cut.blamed, self.rig)?;
        }
        Ok(if let Behind::Alarm(hidden) = behind { Some(*hidden) } else { cut.strays.pop() })
    }

    fn device(&self) -> DeviceRecord {
        self.rig.record(self.id.target)
    }

    /// If the shader still fails without the known causes that it has, the inquiry goes on with that.
    fn recognise(&mut self, cut: &mut Cut) -> Result<Recognised, Halt> {
        let copy_of = |finding| Hit { finding, kinds: None };
        let (symptom, device) = (Signature::of_symptom(&cut.inquiry.alarm), self.device());
        if let Some(own) =
            symptom.as_ref().filter(|own| own.names_its_cause() || self.context.plan.no_shrink)
        {
            let like = self.context.groups().like(own, true, &device);
            return Ok(like.map(copy_of).map_or(Recognised::No, Recognised::Copy));
        }
        let mut suspects = self.context.groups().suspects(symptom.as_ref(), &device);
        suspects.retain(|(_, cause)| !cut.inquiry.avoided.contains(cause));
        let causes = cut.inquiry.has(suspects.iter().map(|(_, cause)| cause.clone()));
        suspects.retain(|(_, cause)| causes.contains(cause));
        let behind = match causes.is_empty() {
            true => Behind::Unknown,
            false => cut.inquiry.without_causes(&causes, self.rig)?,
        };
        match behind {
            Behind::Alarm(rest) if cut.inquiry.fails_like(&rest) => {
                (cut.first, cut.inquiry) = (*rest.clone(), *rest);
            }
            Behind::Unknown => {}
            _ => {
                let Some(guilty) = self.guilty(suspects, &cut.inquiry)? else {
                    return Ok(Recognised::No);
                };
                if let Behind::Alarm(_) = behind {
                    return Ok(Recognised::Copy(copy_of(guilty)));
                } else if !xxh3_64(self.id.to_string().as_bytes()).is_multiple_of(AUDIT_INTERVAL) {
                    return Ok(Recognised::WholeCopy(copy_of(guilty)));
                }
                (self.tell)(self.id, News::Hit(copy_of(guilty)));
                cut.is_audit = true;
                return Ok(Recognised::No);
            }
        }
        if symptom.is_none() && is_plain(&cut.inquiry) {
            let shortcuts =
                self.context.groups().shortcuts(self.id.shader, &cut.inquiry.kinds(), &device);
            for (finding, kinds) in shortcuts {
                if cut.inquiry.persists_with_only(&kinds, self.rig)? {
                    return Ok(Recognised::Copy(copy_of(finding)));
                }
            }
        }
        Ok(Recognised::No)
    }

    /// Of findings whose causes are all that is wrong with a shader, one that it shows. Half of them
    /// are taken out at a time.
    fn guilty(
        &mut self,
        mut suspects: Vec<(String, Cause)>,
        inquiry: &Inquiry,
    ) -> Result<Option<String>, Halt> {
        let mut taken = Vec::new();
        while suspects.len() > 1 {
            let rest = suspects.split_off(suspects.len() / 2);
            let more = Vec::from_iter(taken.iter().chain(suspects.iter().map(|it| &it.1)).cloned());
            match inquiry.without_causes(&more, self.rig)? {
                Behind::Alarm(own) if inquiry.fails_like(&own) => {
                    (taken, suspects) = (more, rest);
                }
                _ => {}
            }
        }
        let Some((finding, cause)) = suspects.pop() else { return Ok(None) };
        Ok(inquiry.switches_as(&cause, self.rig)?.then_some(finding))
    }

    /// How it ends if the target is not to blame.
    fn dismissal(&self, cut: &Cut) -> Result<Option<Settlement>, Halt> {
        Ok(match &cut.inquiry.verdict {
            Verdict::Confirmed | Verdict::Unconfirmed(_) => None,
            _ if !cut.found.is_empty() || !is_plain(&cut.inquiry) || cut.is_audit => {
                Some(Settlement::Counted)
            }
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
        let seen = |kinds| {
            groups.seen_on(self.id.shader, kinds, is_hopeful, &device).filter(|_| is_plain(inquiry))
        };
        let finding = match (Kind::of(&inquiry.alarm.symptom), step) {
            (Kind::Mismatch, Step::Confirm) if is_hopeful && !is_done => None,
            // One that is not going to be reduced can be told only by its shader.
            (Kind::Mismatch, Step::Confirm) => seen(None),
            (Kind::Mismatch, Step::Shrink) if inquiry.next != step => seen(Some(&kinds)),
            // Only experiments tell apart what the compiler does not.
            (Kind::Mismatch, _) => None,
            _ if signature.names_its_cause() || !is_hopeful => like(),
            _ => None,
        };
        let finding = finding.or_else(|| is_done.then(like)?)?;
        Some(Hit { finding, kinds: is_plain(inquiry).then_some(kinds) })
    }

    fn report(&mut self, cut: &Cut) -> Result<(), Halt> {
        let (finding, evidence) = describe(&cut.inquiry, cut.test.origin(self.context), self.rig)?;
        let contents = report::finding_files(&finding, &evidence);
        let kinds = is_plain(&cut.inquiry).then(|| cut.inquiry.kinds());
        (self.tell)(self.id, News::Finding(Box::new(finding), contents, kinds));
        Ok(())
    }
}

/// Whether it is about a variant as it was made, so that its kinds of step say something.
fn is_plain(inquiry: &Inquiry) -> bool {
    inquiry.avoided.is_empty() && !inquiry.is_stray
}

//! Makes one variant, runs it on each target, and saves the alarms that it raises.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use spvfuzz_engine::Variant;
use spvfuzz_triage::{Alarm, Halt, Origin, Outcome, Rig, Route, Signature};

use super::bench::Bench;
use super::context::Context;
use super::journal::{AlarmId, Raised, ShaderId, Task, Tested};
use super::subject::{Fuzzed, Subject};
use super::{alarms, usage};
use crate::files;
use crate::report::{self, KindEntry};

/// One variant of one shader. Number 0 is the original.
#[derive(Clone)]
pub struct Test {
    pub subject: Arc<Subject>,
    pub shader: ShaderId,
    pub variant: u64,
}

/// What the conductor knows that bears on a test.
pub struct Caution {
    /// It was running when an earlier run died.
    pub is_suspect: bool,
    /// It was so too often to run again.
    pub is_barred: bool,
    /// So many alarms of its file are waiting that those like them need not fill the disk.
    pub has_backlog: bool,
}

pub type KindUsage = BTreeMap<&'static str, KindEntry>;

impl Test {
    pub fn task(&self) -> Task {
        Task::Test(self.shader, self.variant)
    }

    pub fn fuzzed(&self) -> &Fuzzed {
        self.subject.fuzzed(self.shader).expect("tests are made from their subject's shaders")
    }

    pub fn origin(&self, context: &Context) -> Origin {
        context.origin(self.shader.file, self.variant)
    }

    /// Its folder, within one of the campaign's.
    pub fn folder_in(&self, parent: &str) -> String {
        format!("{parent}/{:04x}-{}", self.fuzzed().key as u16, self.variant)
    }

    pub fn run(
        &self,
        caution: &Caution,
        context: &Context,
        rig: &mut Rig,
    ) -> Result<(Tested, KindUsage), Halt> {
        let (fuzzed, mut tested) = (self.fuzzed(), Tested { not_run: true, ..Tested::default() });
        let has_passed = |bench: &Bench| {
            matches!(bench.original, Outcome::Pass) && rig.setup(bench.target).via.is_none()
        };
        // The survey has run it.
        if self.variant == 0 && !caution.is_suspect && self.subject.benches.iter().all(has_passed) {
            return Ok((Tested::default(), KindUsage::new()));
        }
        let variant = match fuzzed.variant(context.plan.seed(), self.variant) {
            Ok(variant) => variant,
            Err(reason) => {
                self.save_engine_fault(&reason, None, context)?;
                return Ok((
                    Tested { engine_fault: true, reason: Some(reason), ..tested },
                    KindUsage::new(),
                ));
            }
        };
        if caution.is_suspect {
            let folder = context.folder.join(self.folder_in("suspects"));
            files::publish_folder(&folder, &report::variant_files(&fuzzed.case, &variant))?;
        }
        if caution.is_barred {
            let reason = Some("the campaign died twice while running it".to_owned());
            return Ok((Tested { reason, ..tested }, KindUsage::new()));
        }
        tested.bytes = size_of_val(variant.words()) as u64;
        let case = fuzzed.case.with_variant(&variant);
        for bench in
            self.subject.benches.iter().filter(|bench| self.variant == 0 || bench.takes_variants)
        {
            let (target, has_via) = (bench.target, rig.setup(bench.target).via.is_some());
            let outcome = match self.variant == 0 && !(has_via && bench.takes_variants) {
                true if fuzzed.case.shader == self.subject.shaders[0].case.shader => {
                    bench.original.clone()
                }
                true => Outcome::Pass,
                false => rig.test(&case, &bench.oracle, Route::to(target))?,
            };
            match outcome {
                Outcome::Pass => tested.not_run = false,
                Outcome::Skipped(reason) => tested.reason = Some(reason),
                Outcome::Invalid(reason) => {
                    self.save_engine_fault(&reason, Some(&variant), context)?;
                    (tested.engine_fault, tested.reason) = (true, Some(reason));
                    break;
                }
                Outcome::Alarm(alarm) => {
                    let signature = Signature::of_symptom(&alarm);
                    let is_filed =
                        |own| context.groups().like(own, true, &rig.record(target)).is_some();
                    if !(caution.has_backlog && signature.as_ref().is_none_or(is_filed)) {
                        self.save_alarm(target, &variant, &alarm, context)?;
                    }
                    tested.alarms.push(Raised { target, signature, seconds: None });
                    tested.not_run = false;
                }
            }
        }
        Ok((tested, usage::of(fuzzed, &variant, self.variant, rig.info(0))))
    }

    fn save_alarm(
        &self,
        target: usize,
        variant: &Variant,
        alarm: &Alarm,
        context: &Context,
    ) -> Result<()> {
        let folder =
            context.alarm_folder(AlarmId { shader: self.shader, variant: self.variant, target });
        alarms::save(&folder, self.origin(context), variant, alarm)
    }

    pub fn save_engine_fault(
        &self,
        reason: &str,
        made: Option<&Variant>,
        context: &Context,
    ) -> Result<()> {
        let files = made.map(|variant| report::variant_files(&self.fuzzed().case, variant));
        let (mut contents, Origin { path, seed, variant }) =
            (files.unwrap_or_default(), self.origin(context));
        let text = format!("Variant {variant} of {path}, seed {seed}:\n{reason}\n");
        contents.push(("reason.txt".to_owned(), text.into()));
        files::publish_folder(&context.folder.join(self.folder_in("engine_faults")), &contents)
    }
}

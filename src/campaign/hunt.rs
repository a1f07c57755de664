//! Makes one variant, runs it on each target, and saves the alarms that it raises.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::Result;
use spvfuzz_engine::Variant;
use spvfuzz_harness::runner::{Alarm, Fingerprint, Halt, Outcome, Route, Runner, Symptom};
use spvfuzz_job::amber;
use spvfuzz_store::files;
use spvfuzz_triage::{FailedTest, Origin};

use super::baseline::Baseline;
use super::context::Context;
use super::seed::{Fuzzed, Seed};
use super::{alarms, usage};
use crate::report;
use crate::state::alarm_folder;
use crate::state::ids::{AlarmId, TestId};
use crate::state::journal::{Raised, Tested};
use crate::state::results::KindResult;

#[derive(Clone)]
pub struct Test {
    pub id: TestId,
    pub seed: Arc<Seed>,
}

/// What the scheduler knows that bears on a test.
pub struct Caution {
    /// It may have been running when an earlier run died, so it is saved before it runs.
    pub is_suspect: bool,
    /// It has taken this target down twice, so it raises its alarm without running there.
    pub taken_down: Option<usize>,
    /// So many alarms of its seed are waiting that more with these fingerprints are not saved.
    pub backlog: BTreeSet<Fingerprint>,
}

pub type KindUsage = BTreeMap<&'static str, KindResult>;

impl Test {
    fn fuzzed(&self) -> &Fuzzed {
        self.seed.fuzzed(self.id.shader).expect("tests are made from their seed's shaders")
    }

    /// Whether calibration has run it on every target, so that [`Self::run`] only reports.
    pub fn is_calibrated(&self) -> bool {
        self.id.variant == 0 && self.id.shader == self.seed.shaders[0].case.shader
    }

    /// Its folder, within one of the campaign's.
    pub fn folder_in(&self, parent: &str) -> String {
        format!("{parent}/{:04x}-{}", self.fuzzed().key as u16, self.id.variant)
    }

    pub fn run(
        &self,
        caution: &Caution,
        context: &Context,
        runner: &mut Runner,
    ) -> Result<(Tested, KindUsage), Halt> {
        let (fuzzed, is_original) = (self.fuzzed(), self.id.variant == 0);
        // Calibration has run the original, and has given its first shader to `--via`.
        let known = |own: &Baseline| match &own.through_via {
            _ if !is_original => None,
            _ if self.is_calibrated() => Some(own.first_outcome().clone()),
            Some(_) if own.takes_variants => None,
            _ => Some(Outcome::Pass),
        };
        let has_passed = |own| matches!(known(own), Some(Outcome::Pass));
        if !caution.is_suspect && self.seed.baselines.iter().all(has_passed) {
            return Ok((Tested::default(), KindUsage::new()));
        }
        let mut tested = Tested { not_run: true, ..Tested::default() };
        let variant = match fuzzed.variant(context.plan.seed(), self.id.variant) {
            Ok(variant) => variant,
            Err(reason) => {
                self.save_engine_fault(&reason, None, context)?;
                (tested.engine_fault, tested.reason) = (true, Some(reason));
                return Ok((tested, KindUsage::new()));
            }
        };
        if caution.is_suspect {
            let folder = context.folder.join(self.folder_in("suspects"));
            files::publish_folder(&folder, &report::variant_files(&fuzzed.case, &variant))?;
        }
        tested.bytes = size_of_val(variant.words()) as u64;
        let case = fuzzed.case.with_variant(&variant);
        for baseline in self.seed.baselines.iter().filter(|own| is_original || own.takes_variants) {
            let target = baseline.target;
            let outcome = match known(baseline) {
                _ if caution.taken_down == Some(target) => Outcome::Alarm(Alarm::outage()),
                Some(outcome) => outcome,
                None => runner.test(&case, &baseline.oracle, Route::to(target))?,
            };
            match outcome {
                Outcome::Pass => tested.not_run = false,
                Outcome::Old(_) => (tested.not_run, tested.is_old) = (false, true),
                Outcome::Skipped(reason) => tested.reason = Some(reason),
                Outcome::Invalid(reason) => {
                    self.save_engine_fault(&reason, Some(&variant), context)?;
                    (tested.engine_fault, tested.reason) = (true, Some(reason));
                    break;
                }
                Outcome::Alarm(alarm) => {
                    let (kind, fingerprint) =
                        (alarm.symptom.kind(), Fingerprint::of(&alarm.symptom));
                    // An alarm that is not saved is raised again by a run, which this one must not get.
                    if !caution.backlog.contains(&fingerprint) || alarm.symptom.is_outage() {
                        let folder =
                            alarm_folder(&context.folder, AlarmId { test: self.id, target });
                        alarms::save(&folder, context.origin(self.id), &variant, &alarm)?;
                        let job = match alarm.symptom {
                            Symptom::Mismatch { input, .. } => case.job.with_only_input(input),
                            _ => case.job.clone(),
                        };
                        // Running it again in a later campaign would take the device down again.
                        if let Some(script) =
                            amber::write(&job).ok().filter(|_| !alarm.symptom.is_outage())
                        {
                            alarms::save_script(&folder, &context.compilers[target], script)?;
                        }
                    }
                    tested.alarms.push(Raised { target, kind, fingerprint, seconds: None });
                    tested.not_run = false;
                }
            }
        }
        Ok((tested, usage::of(fuzzed, &variant, self.id.variant, runner.info(0))))
    }

    /// Reads a saved alarm, or else raises it again. `None` if the test then passes.
    pub fn failure(
        &self,
        id: AlarmId,
        context: &Context,
        runner: &mut Runner,
    ) -> Result<Option<FailedTest>, Halt> {
        let (fuzzed, target) = (self.fuzzed(), id.target);
        let baseline = self.seed.baseline(target).expect("the scheduler has looked for it");
        let (variant, alarm) =
            match alarms::load(&alarm_folder(&context.folder, id), &fuzzed.shader) {
                Ok(saved) => saved,
                Err(_) => {
                    let made = fuzzed.variant(context.plan.seed(), self.id.variant);
                    let variant = made.map_err(anyhow::Error::msg)?;
                    let case = fuzzed.case.with_variant(&variant);
                    match runner.test(&case, &baseline.oracle, Route::to(target))? {
                        Outcome::Alarm(alarm) => (variant, alarm),
                        _ => return Ok(None),
                    }
                }
            };
        Ok(Some(FailedTest {
            original: fuzzed.case.clone(),
            shader: fuzzed.shader.clone(),
            oracle: baseline.oracle.clone(),
            has_original_passed: matches!(baseline.original, Outcome::Pass),
            variant,
            target,
            alarm,
        }))
    }

    pub fn save_engine_fault(
        &self,
        reason: &str,
        made: Option<&Variant>,
        context: &Context,
    ) -> Result<()> {
        let files = made.map(|variant| report::variant_files(&self.fuzzed().case, variant));
        let (mut contents, Origin { path, seed, variant }) =
            (files.unwrap_or_default(), context.origin(self.id));
        let text = format!("Variant {variant} of {path}, seed {seed}:\n{reason}\n");
        contents.push(("reason.txt".to_owned(), text.into()));
        files::publish_folder(&context.folder.join(self.folder_in("engine_faults")), &contents)
    }
}

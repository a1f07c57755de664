//! Whether an edited case is valid and defined, and still fails. The cheap questions come first.

use std::hash::{Hash, Hasher};

use rustc_hash::{FxHashMap, FxHashSet};
use spvfuzz_ir::{Id, Operand};
use spvfuzz_job::rules::{Rule, broken_by};
use spvfuzz_job::{DeviceInfo, Job, amber, tools};
use spvfuzz_reference::{
    Expected, Judgement, Options, Pin, TraceRequest, assumption_behind, judge,
};
use xxhash_rust::xxh3::Xxh3;

use crate::alarm::Halt;
use crate::cause::Cause;
use crate::draft::Draft;
use crate::failing::{Failing, SPARE_STEPS, STEP_ALLOWANCE};
use crate::oracle::Oracle;
use crate::search::{Search, Searched, Stopped};
use crate::{layout, loop_cap};

/// From this many steps on, the interpreter costs more than the validator.
const CHEAP_STEPS: u64 = 200_000;
/// How many times as long a dispatch may take with all its idle lanes.
const HELPER_ALLOWANCE: u64 = 16;

/// What is asked of a candidate.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Demand {
    /// It is only compiled, so it need only be valid.
    Valid,
    Defined,
    /// Defined, with some output that can be wrong.
    Comparable,
}

pub struct Filter<'a> {
    search: Search<'a>,
    device: DeviceInfo,
    demand: Demand,
    /// What the first job needs beyond Amber's own syntax, or `None` if it cannot be written at all.
    extensions: Option<Vec<&'static str>>,
    /// Vulkan's rules for stages that the first job breaks. No candidate may add to them.
    broken_rules: Vec<Rule>,
    /// Set once [`loop_cap::idle_lanes_end`] holds of a failing job, and then it must of all.
    strict_idle_lanes: bool,
    /// Set once a failing job has given a wrong value, which says more than an undefined one.
    has_wrong_value: bool,
    tried: FxHashSet<u128>,
    /// The causes of other findings, which reduction must not slide into.
    pub avoided: Vec<Cause>,
}

impl<'a> Filter<'a> {
    pub fn new(search: Search<'a>, demand: Demand, first: &Job) -> Self {
        let (device, extensions) = (search.device().clone(), amber::extensions_needed(first).ok());
        Self {
            search,
            device,
            demand,
            extensions,
            broken_rules: broken_by(first),
            strict_idle_lanes: false,
            has_wrong_value: false,
            tried: FxHashSet::default(),
            avoided: Vec::new(),
        }
    }

    pub fn go_on(&mut self) -> Result<(), Stopped> {
        self.search.go_on()
    }

    /// `None` also for a job that was tried before. `is_risky` says that it may well be invalid.
    pub fn run(
        &mut self,
        draft: &Draft,
        max_steps: u64,
        is_risky: bool,
    ) -> Result<Option<Failing>, Stopped> {
        self.go_on()?;
        let has_slid = || self.avoided.iter().any(|cause| cause.is_in(&draft.module));
        if draft.stage().is_none() || !self.tried.insert(fingerprint(draft)) || has_slid() {
            return Ok(None);
        }
        let case = draft.to_case();
        let is_valid = || tools::validate(&case.job.shaders[draft.shader].words).is_ok();
        let validates_first = is_risky || max_steps > CHEAP_STEPS * STEP_ALLOWANCE;
        let keeps_rules =
            || broken_by(&case.job).iter().all(|rule| self.broken_rules.contains(rule));
        if !self.is_writable(&case.job) || !keeps_rules() || (validates_first && !is_valid()) {
            return Ok(None);
        }
        let oracle = self.oracle(&case.job, max_steps);
        let Some(mut oracle) = oracle.filter(|_| validates_first || is_valid()) else {
            return Ok(None);
        };
        let Some(mut alarm) = self.search.alarm(&case, &oracle)? else { return Ok(None) };
        let has_wrong_value = alarm.symptom.outputs().is_some();
        if (self.has_wrong_value && !has_wrong_value)
            || !layout::adopt(&case, &mut oracle, &mut alarm, &self.device)
        {
            return Ok(None);
        }
        if let (Some(outputs), [judgement]) = (alarm.symptom.outputs(), oracle.judgements()) {
            let options = Options { layouts: judgement.layouts.clone(), ..Options::default() };
            let (job, device) = (&case.job, &self.device);
            if assumption_behind(job, 0, device, &options, judgement, Some(outputs)).is_some() {
                return Ok(None);
            }
        }
        let failing = Failing { case, oracle, alarm };
        let idle_lanes_end = !self.judges()
            || loop_cap::idle_lanes_end(
                draft,
                &self.device,
                (failing.steps() + SPARE_STEPS) * HELPER_ALLOWANCE,
            );
        if self.strict_idle_lanes && !idle_lanes_end {
            return Ok(None);
        }
        (self.strict_idle_lanes, self.has_wrong_value) = (idle_lanes_end, has_wrong_value);
        Ok(Some(failing))
    }

    /// For an experiment. `None` if the job did not reach the target.
    pub fn fails(&mut self, draft: &Draft, max_steps: u64) -> Option<bool> {
        let before = self.search.runs;
        self.tried.clear();
        let failing = self.run(draft, max_steps, true).ok()?;
        (self.search.runs > before).then_some(failing.is_some())
    }

    pub fn judges(&self) -> bool {
        self.demand != Demand::Valid
    }

    fn is_writable(&self, job: &Job) -> bool {
        self.extensions.as_ref().is_none_or(|allowed| {
            amber::extensions_needed(job)
                .is_ok_and(|needed| needed.iter().all(|each| allowed.contains(each)))
        })
    }

    fn oracle(&mut self, job: &Job, max_steps: u64) -> Option<Oracle> {
        if self.demand == Demand::Valid {
            return Some(Oracle::CompileOnly);
        }
        let judgement = self.judge(job, &Options { max_steps, ..Options::default() })?;
        let is_pinned = |output: &Expected| output.spans().iter().any(|it| it.pin != Pin::Free);
        let is_of_use = self.demand == Demand::Defined || judgement.outputs.iter().any(is_pinned);
        is_of_use.then(|| Oracle::Judged(vec![judgement]))
    }

    fn is_under_loop_cap(&self, judgement: &Judgement) -> bool {
        loop_cap::check(judgement, &self.device).is_ok()
    }

    /// The judgement of a job's first input set, if it is defined on this device.
    pub fn judge(&self, job: &Job, options: &Options) -> Option<Judgement> {
        judge(job, 0, &self.device, options).ok().filter(|it| self.is_under_loop_cap(it))
    }

    /// The judgement again, with the values that one shader computes, in full for the culprit.
    pub fn trace(&self, failing: &Failing, shader: usize) -> Option<Judgement> {
        let layouts = failing.oracle.judgements().first()?.layouts.clone();
        let request = TraceRequest { shader, invocation: failing.culprit() };
        // Recording a value is a step too.
        let (max_steps, trace) = (failing.step_limit() * 4, Some(request));
        self.judge(&failing.case.job, &Options { max_steps, trace, layouts, ..Options::default() })
    }

    pub fn finish(self) -> Result<Searched, Halt> {
        self.search.finish()
    }
}

/// The same for jobs that differ only in the numbers of their ids.
fn fingerprint(draft: &Draft) -> u128 {
    let (Draft { job, module, .. }, mut hash) = (draft, Xxh3::new());
    let mut numbers: FxHashMap<Id, usize> = FxHashMap::default();
    for inst in module.all_insts().map(|inst| &module[inst]) {
        (inst.opcode(), inst.operands.len()).hash(&mut hash);
        let ids = inst.ty.into_iter().chain(inst.result).map(Operand::Id);
        for operand in ids.chain(inst.operands.iter().copied()) {
            let next = numbers.len();
            match operand.id() {
                Some(id) => hash.write_usize(*numbers.entry(id).or_insert(next)),
                None => hash.write_u32(operand.word()),
            }
        }
    }
    let others = job.shaders.iter().enumerate().filter(|(index, _)| *index != draft.shader);
    others.for_each(|(_, shader)| shader.words.hash(&mut hash));
    job.buffers.iter().for_each(|buffer| buffer.bytes.hash(&mut hash));
    let needs = (&job.features, &job.device_extensions, &job.instance_extensions);
    format!("{:?}", (&job.pipelines, &job.commands, needs)).hash(&mut hash);
    hash.digest128()
}

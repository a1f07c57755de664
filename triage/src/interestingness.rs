//! The reducer's interestingness test: whether a candidate is valid and defined, and still fails.
//! The cheap checks come first.

use std::hash::{Hash, Hasher};

use rustc_hash::{FxHashMap, FxHashSet};
use spvfuzz_harness::runner::editable::EditableCase;
use spvfuzz_harness::runner::{Halt, LoopCap, Oracle, layout};
use spvfuzz_ir::{Id, Operand};
use spvfuzz_job::rules::{Rule, broken_by};
use spvfuzz_job::{DeviceInfo, Job, amber, tools};
use spvfuzz_reference::{
    Expected, Judgement, Options, Pin, Refusal, TraceRequest, assumption_behind, judge,
};
use xxhash_rust::xxh3::Xxh3;

use crate::cause::Cause;
use crate::failing::{Failing, SPARE_STEPS, STEP_ALLOWANCE};
use crate::search::{Search, Searched, Stopped};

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

pub struct InterestingnessTest<'a> {
    search: Search<'a>,
    device: DeviceInfo,
    demand: Demand,
    /// What the first job needs beyond Amber's own syntax, or `None` if it cannot be written at all.
    extensions: Option<Vec<&'static str>>,
    /// Vulkan's rules for stages that the first job breaks. No candidate may add to them.
    broken_rules: Vec<Rule>,
    /// Set once [`idle_lanes_end`] holds of a failing job, and then it must of all.
    strict_idle_lanes: bool,
    /// Set once a failing job has given a wrong value, which says more than an undefined one.
    has_wrong_value: bool,
    tried: FxHashSet<u128>,
    /// The causes of other findings, which reduction must not slide into.
    pub avoided: Vec<Cause>,
    /// A trigger that the shader under test has to keep.
    pub kept: Option<Cause>,
    /// The wrong values of the last job that failed.
    wrong_values: Vec<u64>,
}

impl<'a> InterestingnessTest<'a> {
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
            kept: None,
            wrong_values: Vec::new(),
        }
    }

    pub fn go_on(&mut self) -> Result<(), Stopped> {
        self.search.go_on()
    }

    /// `None` also for a job that was tried before. `is_risky` says that it may well be invalid.
    pub fn run(
        &mut self,
        editable: &EditableCase,
        max_steps: u64,
        is_risky: bool,
    ) -> Result<Option<Failing>, Stopped> {
        self.go_on()?;
        // A compiler's own folding can bring back a trigger that was worked around. A candidate with
        // that trigger is then the same failure, which shows in its giving the very same wrong values.
        let has_slid = self.avoided.iter().any(|cause| cause.is_in(&editable.module));
        let is_telling = self.wrong_values.iter().any(|&value| value > 1);
        if editable.stage().is_none()
            || !self.tried.insert(digest(editable))
            || (has_slid && !is_telling)
        {
            return Ok(None);
        }
        let case = editable.to_case();
        if editable.is_under_test()
            && self.kept.as_ref().is_some_and(|own| !own.is_in(&editable.module))
        {
            return Ok(None);
        }
        let is_valid = || tools::validate(&case.job.shaders[editable.shader].words).is_ok();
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
        let wrong_values = Vec::from_iter(failing.mismatches().map(|(_, wrong)| wrong.actual));
        if has_slid && wrong_values != self.wrong_values {
            return Ok(None);
        }
        let do_idle_lanes_end = !self.judges()
            || idle_lanes_end(
                editable,
                &self.device,
                (failing.steps() + SPARE_STEPS) * HELPER_ALLOWANCE,
            );
        if self.strict_idle_lanes && !do_idle_lanes_end {
            return Ok(None);
        }
        (self.strict_idle_lanes, self.has_wrong_value) = (do_idle_lanes_end, has_wrong_value);
        self.avoided.retain(|cause| !has_slid || !cause.is_in(&editable.module));
        self.wrong_values = wrong_values;
        Ok(Some(failing))
    }

    /// For an experiment. `None` if the job did not reach the target.
    pub fn fails(&mut self, editable: &EditableCase, max_steps: u64) -> Option<bool> {
        let before = self.search.result.runs;
        self.tried.clear();
        let failing = self.run(editable, max_steps, true).ok()?;
        (self.search.result.runs > before).then_some(failing.is_some())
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
        LoopCap::reached(judgement, &self.device).is_none()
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

/// A driver that caps loops also runs the idle lanes that fill up a workgroup's rows. If reduction
/// leaves a loop that ends only for the real invocations, the cap gives a wrong output that is not
/// the bug in hand. This is false only if those lanes are seen to pass the cap or `max_steps`.
fn idle_lanes_end(editable: &EditableCase, device: &DeviceInfo, max_steps: u64) -> bool {
    let Some([x, y, z]) = device.loop_cap.and_then(|_| editable.workgroup_size()) else {
        return true;
    };
    let (mut filled, row) = (editable.clone(), x.next_multiple_of(device.subgroup_size.max(1)));
    if row == x || filled.set_workgroup_size([row, y, z]).is_none() {
        return true;
    }
    match judge(&filled.to_case().job, 0, device, &Options { max_steps, ..Options::default() }) {
        Ok(judgement) => LoopCap::reached(&judgement, device).is_none(),
        Err(refusal) => refusal != Refusal::OutOfSteps,
    }
}

/// A hash that is the same for jobs that differ only in the numbers of their ids.
fn digest(editable: &EditableCase) -> u128 {
    let (EditableCase { job, module, .. }, mut hash) = (editable, Xxh3::new());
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
    let others = job.shaders.iter().enumerate().filter(|(index, _)| *index != editable.shader);
    others.for_each(|(_, shader)| shader.words.hash(&mut hash));
    job.buffers.iter().for_each(|buffer| buffer.bytes.hash(&mut hash));
    let needs = (&job.features, &job.device_extensions, &job.instance_extensions);
    format!("{:?}", (&job.pipelines, &job.commands, needs)).hash(&mut hash);
    hash.digest128()
}

#[cfg(test)]
mod tests {
    use spvfuzz_harness::runner::Case;
    use spvfuzz_reference::Reference;

    use super::*;

    #[test]
    fn a_loop_that_only_real_invocations_leave_matters_only_under_a_cap() {
        let ends = |condition: &str, loop_cap| {
            let script = format!(
                "#!amber\nSHADER compute s GLSL\n#version 450\nlayout(local_size_x = 2) in;
                void main() {{ for (uint i = 0; {condition}; i++) {{}} }}\nEND
                PIPELINE compute p\nATTACH s\nEND\nRUN p 1 1 1\n"
            );
            let case = Case { job: amber::parse(&script, "".as_ref()).unwrap(), shader: 0 };
            let device = DeviceInfo { loop_cap, ..Reference::new(8).info().clone() };
            idle_lanes_end(&EditableCase::open(&case, 0).unwrap(), &device, 100_000)
        };
        assert!(ends("i != gl_LocalInvocationIndex", Some(65_535)));
        assert!(!ends("(i & 1) != gl_LocalInvocationIndex", Some(65_535)));
        assert!(ends("(i & 1) != gl_LocalInvocationIndex", None));
    }
}

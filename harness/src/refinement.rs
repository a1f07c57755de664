//! Compares a rewritten job, such as a compiler's output, with the job that it was made from.

use spvfuzz_ir::Module;
use spvfuzz_job::reflect::Interface;
use spvfuzz_job::{DeviceInfo, Job, Outputs, PipelineStage};
use spvfuzz_reference::{Change, Judgement, Options, Refusal, judge};

/// An output that takes this many times the steps of its input is taken to have an endless loop.
const ENDLESS_FACTOR: u64 = 100;

/// All that the reference may give, for each input set.
pub(crate) fn bounds(job: &Job, device: &DeviceInfo) -> Result<Vec<Judgement>, Refusal> {
    let options = Options { fixed_subgroups: true, ..Options::default() };
    (0..job.input_count()).map(|input| judge(job, input, device, &options)).collect()
}

/// How the output no longer fits the pipelines that its input did. It may use fewer resources.
pub(crate) fn interface_fault(input: &Job, output: &Job) -> Option<String> {
    let fault = |stage: &PipelineStage| {
        let [before, after] = [input, output].map(|job| {
            let module = Module::from_words(&job.shaders[stage.shader].words).ok()?;
            Some(Interface::of(&module, stage.stage, &stage.entry_point, &stage.specialization))
        });
        let (before, after) = (before?.ok()?, after?);
        if let Err(error @ spvfuzz_job::reflect::ReflectError::NoEntryPoint { .. }) = &after {
            return Some(error.to_string());
        }
        let places =
            |own: &Interface| Vec::from_iter(own.resources.iter().map(|it| (it.set, it.binding)));
        let known = places(&before);
        let (set, binding) =
            places(&after.ok()?).into_iter().find(|place| !known.contains(place))?;
        Some(format!("it uses set {set}, binding {binding}, which its input does not"))
    };
    input.pipelines.iter().flat_map(|pipeline| &pipeline.stages).find_map(fault)
}

/// How the output is sure to be undefined where the input is not. What the reference merely cannot
/// rule out, or knows less exactly after a rewrite, does not count.
pub(crate) fn meaning_fault(
    input: &Job,
    output: &Result<Vec<Judgement>, Refusal>,
    device: &DeviceInfo,
) -> Option<String> {
    match output {
        Err(why @ Refusal::Undefined(_)) => {
            bounds(input, device).ok().map(|_| format!("it has {why}"))
        }
        Err(Refusal::OutOfSteps) => {
            let steps = bounds(input, device).ok()?.iter().map(|own| own.steps).max()?;
            (steps < Options::default().max_steps / ENDLESS_FACTOR)
                .then(|| "it does not end, though its input does".to_owned())
        }
        Ok(after) if after.iter().any(|own| own.spoiled_stores > 0) => {
            let freed = |(before, after): (&Judgement, &Judgement)| {
                let change =
                    before.change_in(after).filter(|it| matches!(it, Change::Freed { .. }));
                change.filter(|_| after.spoiled_stores > before.spoiled_stores)
            };
            let change = bounds(input, device).ok()?.iter().zip(after).find_map(freed)?;
            Some(format!("it {change}"))
        }
        _ => None,
    }
}

/// Why a variant must only be compiled, although its original was judged as `original`.
///
/// Transformations keep the behaviour of every invocation, helpers included, so most variants need
/// no judgement before they run. The exception is an invocation that runs on after `OpKill`. It
/// takes an edge that the control-flow graph does not have, and so no transformation can vouch for it.
pub fn unsafe_variant(
    original: &[Judgement],
    variant: &Job,
    device: &DeviceInfo,
    is_hardware: bool,
) -> Option<Refusal> {
    original.iter().find(|own| own.reaches_kill)?;
    bounds(variant, device).err().filter(|why| !why.allows_running(is_hardware))
}

/// Who is at fault when a device behind a compiler gives a wrong output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blame {
    Compiler,
    Device,
    /// The reference cannot judge the compiler's output, so it may be either.
    Unknown,
}

/// `actual` is what the device gave for the first input set of `compiled`, and `expected` is the
/// judgement of the compiler's input, which rules that out. The device is at fault only if the job
/// that it was given rules it out too.
pub fn blame(expected: &Judgement, compiled: &Job, actual: &Outputs, device: &DeviceInfo) -> Blame {
    let options = Options { layouts: expected.layouts.clone(), ..Options::default() };
    let changes_meaning =
        |given: &Judgement| matches!(expected.change_in(given), Some(Change::Conflict { .. }));
    let Ok(given) = judge(compiled, 0, device, &options) else {
        // One legal choice of subgroups is enough to show that the compiler is wrong.
        let given = judge(compiled, 0, device, &Options { fixed_subgroups: true, ..options });
        let is_changed = given.is_ok_and(|given| changes_meaning(&given));
        return if is_changed { Blame::Compiler } else { Blame::Unknown };
    };
    let is_allowed =
        given.outputs.iter().zip(actual).all(|(own, bytes)| own.mismatches(bytes).next().is_none());
    if is_allowed || changes_meaning(&given) { Blame::Compiler } else { Blame::Device }
}

#[cfg(test)]
mod tests {
    use spvfuzz_job::amber;
    use spvfuzz_reference::Reference;

    use super::*;

    /// A job of one invocation, whose buffer holds `x`, which is 3, and `y`.
    fn compute(main: &str) -> Job {
        let script = format!(
            "#!amber\nSHADER compute s GLSL\n#version 450
            layout(binding = 0) buffer B {{ float x, y; }};\nvoid main() {{ {main} }}\nEND
            BUFFER b DATA_TYPE float DATA 3 0 END\nPIPELINE compute p\nATTACH s
            BIND BUFFER b AS storage DESCRIPTOR_SET 0 BINDING 0\nEND\nRUN p 1 1 1\n"
        );
        amber::parse(&script, "".as_ref()).unwrap()
    }

    fn fragment(main: &str) -> Job {
        let script = format!(
            "#!amber\nSHADER vertex v PASSTHROUGH\nSHADER fragment f GLSL\n#version 450
            layout(location = 0) out int o;
            void main() {{ int x = int(gl_FragCoord.x), a[1] = int[](5); {main} }}\nEND
            BUFFER b FORMAT R32_SINT\nPIPELINE graphics p\nATTACH v\nATTACH f\nFRAMEBUFFER_SIZE 2 2
            BIND BUFFER b AS color LOCATION 0\nEND\nRUN p DRAW_RECT POS 0 0 SIZE 2 2\n"
        );
        amber::parse(&script, "".as_ref()).unwrap()
    }

    #[test]
    fn a_device_is_blamed_only_for_what_the_compiled_job_rules_out() {
        let reference = Reference::new(8);
        let expected = bounds(&compute("y = x;"), reference.info()).unwrap().remove(0);
        let blamed = |compiled, y: f32| {
            let actual = vec![[3.0, y].map(f32::to_le_bytes).concat().into()];
            blame(&expected, &compute(compiled), &actual, reference.info())
        };
        let rounded = 3.0_f32.next_up();
        assert_eq!(blamed("y = x;", rounded), Blame::Device);
        assert_eq!(blamed("y = exp2(log2(x));", rounded), Blame::Compiler);
        assert_eq!(blamed("y = exp2(log2(x));", 7.0), Blame::Device);
        assert_eq!(blamed("y = x + x;", 6.0), Blame::Compiler);
    }

    #[test]
    fn a_variant_that_is_unsafe_only_after_a_kill_does_not_run() {
        let reference = Reference::new(8);
        let device = reference.info();
        let original = bounds(&fragment("if (x > 0) discard; o = a[0];"), device).unwrap();
        let is_unsafe = |main| unsafe_variant(&original, &fragment(main), device, false).is_some();
        assert!(is_unsafe("if (x > 0) discard; o = a[x];"));
        assert!(!is_unsafe("if (x > 0) discard; o = a[x & 0];"));
    }
}

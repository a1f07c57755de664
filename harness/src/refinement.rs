//! Whether a compiler's output is as well defined as its input.

use spvfuzz_ir::Module;
use spvfuzz_job::reflect::Interface;
use spvfuzz_job::{DeviceInfo, Job, PipelineStage};
use spvfuzz_reference::{Change, Judgement, Options, Refusal, judge};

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

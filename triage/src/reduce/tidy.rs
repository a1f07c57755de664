//! Drops the pipelines, bindings, attributes, buffers, samplers and specializations that nothing uses.

use spvfuzz_harness::runner::editable::EditableCase;
use spvfuzz_ir::spirv::Decoration;
use spvfuzz_ir::{Module, Section};
use spvfuzz_job::reflect::Interface;
use spvfuzz_job::{Command, Job, Pipeline, Stage};

pub fn drop_unused(editable: &mut EditableCase) -> Option<()> {
    let mut job = editable.to_case().job;
    keep_used(
        &mut job.pipelines,
        job.commands.iter_mut().filter_map(Command::pipeline_mut).collect(),
    );
    for index in 0..job.pipelines.len() {
        let interfaces = interfaces(&job, &job.pipelines[index])?;
        unbind_unused(&mut job.pipelines[index], &interfaces);
        for stage in &mut job.pipelines[index].stages {
            let module = Module::from_words(&job.shaders[stage.shader].words).ok()?;
            let constants = module.section_insts(Section::Globals).filter_map(|inst| inst.result);
            let ids = Vec::from_iter(
                constants.filter_map(|id| module.decoration_value(id, Decoration::SpecId)),
            );
            stage.specialization.retain(|(id, _)| ids.contains(id));
        }
    }
    let descriptors = job.pipelines.iter_mut().flat_map(|pipeline| &mut pipeline.bindings);
    let descriptors = descriptors.flat_map(|binding| &mut binding.descriptors);
    keep_used(&mut job.samplers, descriptors.filter_map(|it| it.sampler.as_mut()).collect());
    let copied = job.commands.iter_mut().flat_map(|command| match command {
        Command::Copy { from, to } => vec![from, to],
        _ => Vec::new(),
    });
    let bound = job.pipelines.iter_mut().flat_map(Pipeline::buffers_mut);
    keep_used(&mut job.buffers, copied.chain(bound).collect());
    editable.job = job;
    Some(())
}

/// Keeps the items that an index refers to, and brings the indices up to date.
fn keep_used<T>(items: &mut Vec<T>, references: Vec<&mut usize>) {
    let mut is_used = vec![false; items.len()];
    references.iter().for_each(|index| is_used[**index] = true);
    for index in references {
        *index = is_used[..*index].iter().filter(|&&used| used).count();
    }
    let mut is_used = is_used.into_iter();
    items.retain(|_| is_used.next() == Some(true));
}

fn interfaces(job: &Job, pipeline: &Pipeline) -> Option<Vec<Interface>> {
    let each = pipeline.stages.iter().map(|stage| {
        let module = Module::from_words(&job.shaders[stage.shader].words).ok()?;
        Interface::of(&module, stage.stage, &stage.entry_point, &stage.specialization).ok()
    });
    each.collect()
}

fn unbind_unused(pipeline: &mut Pipeline, interfaces: &[Interface]) {
    pipeline.bindings.retain(|bound| {
        let mut resources = interfaces.iter().flat_map(|interface| &interface.resources);
        resources.any(|used| (used.set, used.binding) == (bound.set, bound.binding))
    });
    let mut stages = pipeline.stages.iter().zip(interfaces);
    if let Some((_, vertex)) = stages.find(|(own, _)| own.stage == Stage::Vertex)
        && let Some(graphics) = &mut pipeline.graphics
    {
        let slots = || vertex.inputs.iter().flat_map(|input| &input.slots);
        graphics.vertex_inputs.retain(|own| slots().any(|slot| slot.location == own.location));
    }
    let is_pushed = interfaces.iter().any(|interface| interface.push_constants.is_some());
    pipeline.push_constants = pipeline.push_constants.filter(|_| is_pushed);
}

//! A dispatch that copies every sample of a draw's attachments to a buffer, since Vulkan cannot.

use spirv::{BuiltIn, Decoration, Dim, ExecutionMode, ImageOperands, Op, StorageClass};
use spvfuzz_ir::Inst;

use super::records::Records;
use crate::stages::{FLOAT, StageBuilder, UINT};
use crate::{
    Binding, Command, Descriptor, DescriptorKind, Job, Numeric, Pipeline, PipelineStage,
    ScalarType, Shader, Stage,
};

/// Every Vulkan device can draw with this many.
pub const SAMPLES: u32 = 4;

/// Adds that dispatch for the first pipeline, if its attachments are multisampled. The buffer has a
/// record for each sample, and in it four lanes of room for each attachment.
pub fn read_samples_back(job: &mut Job) {
    let Some(graphics) = job.pipelines[0].graphics.clone() else { return };
    let (samples, [width, height]) = (job.samples_in(&graphics), graphics.framebuffer);
    if samples == 1 {
        return;
    }
    let kinds = Vec::from_iter(graphics.attachments().filter_map(|buffer| {
        let format = job.buffers[buffer].format()?;
        let scalar = match format.numeric() {
            Numeric::Uint => UINT,
            Numeric::Sint => ScalarType::Int(32),
            _ => FLOAT,
        };
        Some((scalar, format.components().len() as u32))
    }));
    let mut own = StageBuilder::new(Stage::Compute);
    own.mode(ExecutionMode::LocalSize, &[1; 3]);
    let records = Records::new(&mut own, "samples", 0, kinds.clone(), width * height * samples);
    let [uint, pair, triple] = [1, 2, 3].map(|lanes| own.lanes_type(UINT, lanes));
    let id = own.built_in(StorageClass::Input, triple, BuiltIn::GlobalInvocationId);
    let id = own.value(Op::Load, triple, [id]);
    let ([x, y, sample], pixel) =
        ([0, 1, 2].map(|axis| own.pick(uint, id, [axis])), own.pick(pair, id, 0..2));
    let index = own.multiply_add(y, width, x);
    let index = own.multiply_add(index, samples, sample);
    let mut bindings = vec![records.bind("samples", job)];
    for ((binding, buffer), (scalar, lanes)) in (1..).zip(graphics.attachments()).zip(kinds) {
        let [lane, four, kept] = [1, 4, lanes].map(|count| own.lanes_type(scalar, count));
        let mut edit = own.edit();
        // Not a depth image, not arrayed, multisampled, sampled, and of no format.
        let ty = edit.declare(Inst::new(Op::TypeImage, [lane]).with_literals([
            Dim::Dim2D as u32,
            0,
            0,
            1,
            1,
            0,
        ]));
        let variable = edit.add_global_variable(StorageClass::UniformConstant, ty, None);
        edit.decorate(variable, Decoration::DescriptorSet, &[0]);
        edit.decorate(variable, Decoration::Binding, &[binding]);
        let (image, end) = (own.value(Op::Load, ty, [variable]), own.end());
        let fetch = Inst::typed(Op::ImageFetch, four, [image, pixel]);
        let fetch = fetch.with_literals([ImageOperands::SAMPLE.bits()]).with_ids([sample]);
        let texel = own.edit().insert_value(end, fetch);
        let texel = if lanes == 4 { texel } else { own.pick(kept, texel, 0..lanes) };
        records.store(&mut own, index, binding as usize - 1, texel);
        let descriptors = vec![Descriptor::of_buffer(buffer)];
        bindings.push(Binding { set: 0, binding, kind: DescriptorKind::SampledImage, descriptors });
    }
    let (name, stages) =
        ("read_samples".to_owned(), vec![PipelineStage::new(Stage::Compute, job.shaders.len())]);
    job.shaders.push(Shader { name: name.clone(), words: own.finish().into(), generated: true });
    job.commands.push(Command::Dispatch {
        pipeline: job.pipelines.len(),
        groups: [width, height, samples],
    });
    job.pipelines.push(Pipeline { name, stages, bindings, ..Pipeline::default() });
}

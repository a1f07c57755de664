//! A job: shaders, the resources that they use, and the commands that run them.
//!
//! Indices into a job's lists are checked by whatever makes the job.

mod address;
mod bytes;
mod command;
mod device;
mod fixed_function;
mod format;
mod join;
mod layout;
mod observe;
mod pipeline;
mod recording;
mod resource;
mod stage;
mod texel;
mod variant;

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use spvfuzz_ir::spirv::{Capability, Op};

pub use address::{Address, Relocations};
pub use bytes::Bytes;
pub use command::{
    Check, ClearValues, Command, Comparator, Draw, Expectation, Number, Tolerance, Topology,
};
pub use device::{DeviceInfo, Outputs};
pub use fixed_function::{
    Blend, BlendFactor, BlendOp, DepthState, FixedFunction, PolygonMode, StencilFace, StencilOp,
};
pub use format::{Channel, Component, DataType, Format, Numeric, ScalarType};
pub use layout::{Field, Layout};
pub use observe::Observation;
pub use pipeline::{
    Attachment, Binding, BufferRange, Descriptor, DescriptorKind, Graphics, Pipeline,
    PipelineStage, SubgroupControl, SubgroupSize, VertexInput, Viewport,
};
pub use recording::{
    Raster, RecordedAttribute, RecordedBinding, RecordedColor, RecordedDraw, Recording,
};
pub use resource::{
    AddressMode, BorderColor, Buffer, CompareOp, Dimension, Element, Filter, ImageShape, Sampler,
};
pub use stage::Stage;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Job {
    pub shaders: Vec<Shader>,
    pub buffers: Vec<Buffer>,
    pub samplers: Vec<Sampler>,
    pub pipelines: Vec<Pipeline>,
    pub commands: Vec<Command>,
    /// Device features asked for by their AmberScript names. What the shaders need is added to it.
    pub features: Vec<String>,
    pub device_extensions: Vec<String>,
    pub instance_extensions: Vec<String>,
    /// Input sets after the first, which is the buffers' own contents.
    pub further_inputs: Vec<InputSet>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shader {
    pub name: String,
    pub words: Arc<[u32]>,
    /// Made by the tool to feed another stage, and so not worth fuzzing.
    pub generated: bool,
}

impl Shader {
    /// The operands of each `op` before the first function. This costs far less than reading the module.
    pub fn declared(&self, op: Op) -> impl Iterator<Item = &[u32]> {
        let mut rest = self.words.get(5..).unwrap_or_default();
        let all = std::iter::from_fn(move || {
            let (inst, after) = rest.split_at_checked((rest.first()? >> 16).max(1) as usize)?;
            rest = after;
            Some((inst[0] & 0xffff, &inst[1..]))
        });
        let header = all.take_while(|&(own, _)| own != Op::Function as u32);
        header.filter(move |&(own, _)| own == op as u32).map(|(_, operands)| operands)
    }

    pub fn capabilities(&self) -> impl Iterator<Item = Capability> {
        self.declared(Op::Capability).filter_map(|words| Capability::from_u32(*words.first()?))
    }
}

/// Other first contents for some buffers, each as long as the buffer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct InputSet {
    pub buffers: Vec<(usize, Bytes)>,
}

impl Job {
    /// Why it runs nothing, if all that it does is to compile.
    pub fn only_compiles(&self) -> Option<&str> {
        let reasons = self.commands.iter().map(|command| match command {
            Command::Compile { why, .. } => Some(why.as_str()),
            _ => None,
        });
        reasons.reduce(|first, next| next.and(first)).flatten()
    }

    /// Whether it asks for a feature, by Vulkan's name. AmberScript puts its struct's before that.
    pub fn asks_for(&self, feature: &str) -> bool {
        self.features.iter().any(|own| own.rsplit('.').next() == Some(feature))
    }

    /// The stages of the pipeline of each command, in order and with repeats.
    pub fn stages_in_use(&self) -> impl DoubleEndedIterator<Item = &PipelineStage> {
        let pipelines = self.commands.iter().filter_map(Command::compiles);
        pipelines.flat_map(|index| &self.pipelines[index].stages)
    }

    /// How many samples a buffer has in each texel.
    pub fn samples_of(&self, buffer: usize) -> u32 {
        self.buffers[buffer].image.map_or(1, |shape| shape.samples())
    }

    /// How many samples a pipeline's draws have in each pixel.
    pub fn samples_in(&self, graphics: &Graphics) -> u32 {
        graphics.attachments().next().map_or(1, |buffer| self.samples_of(buffer))
    }

    pub fn input_count(&self) -> usize {
        1 + self.further_inputs.len()
    }

    /// What a buffer holds when the commands start on an input set.
    pub fn initial_bytes(&self, input: usize, buffer: usize) -> &Bytes {
        let set = input.checked_sub(1).map(|further| &self.further_inputs[further]);
        let own = set.and_then(|set| set.buffers.iter().find(|(index, _)| *index == buffer));
        own.map_or(&self.buffers[buffer].bytes, |(_, bytes)| bytes)
    }

    /// The same job with one of its input sets as the only one.
    #[must_use]
    pub fn with_only_input(&self, input: usize) -> Self {
        let mut job = Self { further_inputs: Vec::new(), ..self.clone() };
        let set = input.checked_sub(1).map(|further| &self.further_inputs[further]);
        for (index, bytes) in set.iter().flat_map(|set| &set.buffers) {
            job.buffers[*index].bytes = bytes.clone();
        }
        job
    }
}

//! Pipelines and what is bound to them. Buffers, samplers and shaders are named by index.

use serde::{Deserialize, Serialize};
use spvfuzz_ir::{EntryPoint, Module};

use super::{Address, FixedFunction, Format, Recording, Stage};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Pipeline {
    pub name: String,
    /// One compute stage, or the stages of a draw.
    pub stages: Vec<PipelineStage>,
    pub bindings: Vec<Binding>,
    pub push_constants: Option<usize>,
    #[serde(default)]
    pub addresses: Vec<Address>,
    /// `None` for a compute pipeline.
    pub graphics: Option<Graphics>,
    /// For a pipeline that is only compiled, in place of a made-up layout, state and other stages.
    #[serde(default)]
    pub recording: Option<Recording>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PipelineStage {
    pub stage: Stage,
    pub shader: usize,
    pub entry_point: String,
    /// (`SpecId`, bits) of 32-bit specialization constants.
    pub specialization: Vec<(u32, u32)>,
    pub subgroup: SubgroupControl,
}

impl Pipeline {
    /// Every index of a buffer that it holds.
    pub fn buffers_mut(&mut self) -> Vec<&mut usize> {
        let descriptors = self.bindings.iter_mut().flat_map(|binding| &mut binding.descriptors);
        let mut references: Vec<&mut usize> =
            descriptors.filter_map(|it| it.buffer.as_mut()).collect();
        references.extend(&mut self.push_constants);
        references
            .extend(self.addresses.iter_mut().flat_map(|it| [&mut it.holder, &mut it.target]));
        if let Some(graphics) = &mut self.graphics {
            references.extend(graphics.color.iter_mut().map(|attachment| &mut attachment.buffer));
            references.extend(graphics.vertex_inputs.iter_mut().map(|input| &mut input.buffer));
            references.extend(&mut graphics.index_buffer);
            references.extend(graphics.depth.iter_mut().chain(&mut graphics.stencil));
            references.extend(&mut graphics.resolves);
        }
        references
    }
}

impl PipelineStage {
    pub fn entry_in(&self, module: &Module) -> Option<EntryPoint> {
        module.entry_points().find(|entry| {
            entry.name == self.entry_point
                && entry.model.and_then(Stage::of_model) == Some(self.stage)
        })
    }

    /// A stage that starts at `main`, with nothing specialized.
    pub fn new(stage: Stage, shader: usize) -> Self {
        let (specialization, subgroup) = Default::default();
        Self { stage, shader, entry_point: "main".to_owned(), specialization, subgroup }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SubgroupControl {
    pub fully_populated: bool,
    pub varying_size: bool,
    pub required_size: Option<SubgroupSize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SubgroupSize {
    Min,
    Max,
    Exactly(u32),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Binding {
    pub set: u32,
    pub binding: u32,
    pub kind: DescriptorKind,
    /// More than one for an array of descriptors.
    pub descriptors: Vec<Descriptor>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum DescriptorKind {
    Uniform,
    Storage,
    UniformDynamic,
    StorageDynamic,
    UniformTexel,
    StorageTexel,
    StorageImage,
    SampledImage,
    CombinedImageSampler,
    Sampler,
    InputAttachment,
    /// No job can fill one.
    AccelerationStructure,
}

impl DescriptorKind {
    pub fn is_writable(self) -> bool {
        matches!(
            self,
            Self::Storage | Self::StorageDynamic | Self::StorageTexel | Self::StorageImage
        )
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Descriptor {
    /// `None` only for a plain sampler.
    pub buffer: Option<usize>,
    pub sampler: Option<usize>,
    pub range: BufferRange,
    pub base_mip_level: u32,
}

impl Descriptor {
    pub fn of_buffer(buffer: usize) -> Self {
        Self { buffer: Some(buffer), ..Self::default() }
    }
}

/// The shader sees the bytes from `offset + dynamic_offset` on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct BufferRange {
    pub offset: u64,
    pub dynamic_offset: u32,
    /// `None` for all the rest.
    pub size: Option<u64>,
}

/// No face is culled, and counter-clockwise is front-facing. Attachments keep their contents from one
/// command to the next, and all have one number of samples.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Graphics {
    pub framebuffer: [u32; 2],
    /// `None` for the whole framebuffer.
    pub viewport: Option<Viewport>,
    pub color: Vec<Attachment>,
    pub vertex_inputs: Vec<VertexInput>,
    /// Holds 16-bit or 32-bit indices, by its element type.
    pub index_buffer: Option<usize>,
    /// Depth and stencil are a buffer each, though a device has them in one image.
    #[serde(default)]
    pub depth: Option<usize>,
    #[serde(default)]
    pub stencil: Option<usize>,
    /// Where each draw or clear resolves the first multisampled colour attachments, in their order.
    #[serde(default)]
    pub resolves: Vec<usize>,
    #[serde(default)]
    pub state: FixedFunction,
}

impl Graphics {
    /// The buffers of colour, depth and stencil.
    pub fn attachments(&self) -> impl Iterator<Item = usize> {
        self.color.iter().map(|color| color.buffer).chain(self.depth).chain(self.stencil)
    }

    /// The mip level of a target that is drawn to.
    pub fn mip_level_of(&self, buffer: usize) -> u32 {
        self.color.iter().find(|color| color.buffer == buffer).map_or(0, |color| color.mip_level)
    }

    /// Every buffer that a draw or a clear writes without a descriptor.
    pub fn targets(&self) -> impl Iterator<Item = usize> {
        self.attachments().chain(self.resolves.iter().copied())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Viewport {
    pub origin: [f32; 2],
    pub size: [f32; 2],
    pub depth: [f32; 2],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attachment {
    pub location: u32,
    pub buffer: usize,
    pub mip_level: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct VertexInput {
    pub location: u32,
    pub buffer: usize,
    pub format: Format,
    pub offset: u32,
    pub stride: u32,
    pub per_instance: bool,
}

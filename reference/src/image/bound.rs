//! An image as one instruction sees it through one descriptor.

use std::ops::Range;

use rustc_hash::FxHashMap;
use spirv::Dim;
use spvfuzz_job::{Dimension, ImageShape, Sampler};

use super::codec::{Codec, Texel, UNDEFINED};
use super::instruction::{Action, Argument, Instruction};
use super::sample::{Precision, Texture};
use super::view::{Texels, View};
use super::{access, lookup};
use crate::memory::{Agent, Space};
use crate::ops::relax;
use crate::program::{Object, unsupported};
use crate::value::{Number, Scalar};
use crate::world::World;
use crate::{Assumption, Refusal};

/// The hulls of runs of texels in the buffers that the running command cannot change.
pub(crate) type Hulls = FxHashMap<(Option<Space>, usize, Range<usize>), Texel>;

/// One invocation's operands for an image instruction.
pub(crate) struct Call<'a> {
    pub sampler: Option<&'a Sampler>,
    /// The values of [`Instruction::operands`].
    pub operands: &'a [&'a [Scalar]],
    /// The coordinate in each lane of the quad. `None` unless all four are sure to be here, with
    /// the same image and sampler.
    pub quad: Option<[&'a [Scalar]; 4]>,
    /// The fragment's pixel, which is where a subpass input is read.
    pub pixel: [u32; 2],
    /// Set for a helper invocation, whose stray accesses do no harm.
    pub helper: bool,
    /// Set if the job asks for `robustImageAccess`.
    pub is_robust: bool,
    /// Set if texels may lose precision as they pass between the image and the shader.
    pub is_relaxed: bool,
}

impl Call<'_> {
    pub(super) fn relax(&self, texel: Texel, ty: Number) -> Texel {
        if self.is_relaxed { texel.map(|value| relax(value, ty)) } else { texel }
    }

    /// The numbers of an operand. None if the instruction lacks it.
    pub(super) fn values(&self, argument: Option<Argument>) -> &[Scalar] {
        argument.map_or(&[], |argument| self.operands[argument.index])
    }
}

pub(crate) struct Bound {
    object: Object,
    codec: Codec,
    shape: ImageShape,
    precision: Precision,
    /// Texels are undefined unless the shader expects the format that they have.
    has_expected_format: bool,
}

impl Bound {
    pub fn new(world: &World, object: &Object, inst: &Instruction) -> Result<Self, Refusal> {
        let buffer = object.descriptor.buffer.map(|index| &world.job.buffers[index]);
        let (buffer, format) = (buffer.and_then(|buffer| Some((buffer, buffer.format()?))))
            .ok_or_else(|| unsupported("an image that is bound to something with no format"))?;
        let codec = Codec::new(format, world.leeway);
        let row = ImageShape::flat((object.len / codec.texel_bytes) as u32, 1);
        let shape = if inst.ty.dim == Dim::DimBuffer { Some(row) } else { buffer.image };
        let holds = |shape: &ImageShape| {
            object.descriptor.base_mip_level < shape.mip_levels
                && shape.texels_before(shape.mip_levels) * codec.texel_bytes <= object.len
                && has_dim(shape, inst.ty.dim)
                && inst.ty.multisampled == (shape.samples() > 1)
        };
        let shape = shape.filter(holds).ok_or_else(|| {
            Refusal::Undefined(format!("image `{}` has another shape than its type", buffer.name))
        })?;
        let has_expected_format = codec.gives(inst.number)
            && inst.ty.format.as_ref().is_none_or(|name| name == format.name());
        let precision = Precision::of(world.device);
        Ok(Self { object: object.clone(), codec, shape, precision, has_expected_format })
    }

    /// Runs any instruction but `OpImageTexelPointer`. Its result is the first values given.
    pub fn run(&self, inst: &Instruction, call: &Call, agent: Agent) -> Result<Texel, Refusal> {
        let view = self.view(inst);
        let mut texels = Stored { agent, image: self, non_private: inst.non_private, fault: None };
        let texel = match (inst.action, call.sampler) {
            (action, _) if action.is_query() => return Ok(access::query(inst, call, &view)),
            (Action::Write, _) => {
                access::write(inst, call, &view, &mut texels)?;
                UNDEFINED
            }
            (Action::Read, _) => access::read(inst, call, &view, &mut texels)?,
            (Action::Pointer, _) | (_, None) => {
                return Err(Refusal::Undefined("an image is sampled with no sampler".to_owned()));
            }
            (_, Some(sampler)) => {
                let (precision, texels) = (self.precision, &mut texels);
                lookup::run(
                    inst,
                    call,
                    Texture { view, sampler, comparison: None, precision, texels },
                )
            }
        };
        match (texels.fault, inst.action) {
            (Some(fault), _) => Err(fault),
            (None, Action::Lod) => Ok(texel),
            (None, _) if !self.has_expected_format => Ok(UNDEFINED),
            (None, _) => Ok(call.relax(self.codec.for_shader(texel, inst.number), inst.number)),
        }
    }

    /// The offset into the object that `OpImageTexelPointer` points to.
    pub fn texel_offset(&self, inst: &Instruction, call: &Call) -> Result<usize, Refusal> {
        if !self.has_expected_format || self.codec.texel_bytes * 8 != inst.number.width() as usize {
            return Err(Refusal::Undefined("an atomic does not fit its image's format".to_owned()));
        }
        Ok(access::only_texel(inst, call, &self.view(inst))? * self.codec.texel_bytes)
    }

    fn view(&self, inst: &Instruction) -> View<'_> {
        View {
            codec: &self.codec,
            shape: self.shape,
            base_level: self.object.descriptor.base_mip_level,
            axes: inst.ty.axes(),
            cube: inst.ty.dim == Dim::DimCube,
            arrayed: inst.ty.arrayed,
        }
    }
}

fn has_dim(shape: &ImageShape, dim: Dim) -> bool {
    let (dimension, least_layers) = match dim {
        Dim::DimBuffer => return true,
        Dim::Dim1D => (Dimension::D1, 1),
        Dim::Dim2D | Dim::DimSubpassData if shape.samples() > 1 => (Dimension::Multisampled, 1),
        Dim::Dim2D | Dim::DimSubpassData => (Dimension::D2, 1),
        Dim::Dim3D => (Dimension::D3, 1),
        Dim::DimCube if shape.extent[0] == shape.extent[1] => (Dimension::D2, 6),
        _ => return false,
    };
    shape.dimension == dimension && shape.layers >= least_layers
}

/// An image's texels in its buffer, as one invocation reaches them.
pub(super) struct Stored<'x, 'a> {
    agent: Agent<'x, 'a>,
    image: &'x Bound,
    non_private: bool,
    /// The first refusal of an access. What is read after it does not matter.
    fault: Option<Refusal>,
}

impl Stored<'_, '_> {
    /// Writes a texel whose values have the type `ty`. Unless `certain`, it may go elsewhere.
    pub fn set(
        &mut self,
        index: usize,
        texel: Texel,
        ty: Number,
        certain: bool,
    ) -> Result<(), Refusal> {
        let Bound { object, codec, has_expected_format, .. } = self.image;
        let texel = if *has_expected_format { texel } else { UNDEFINED };
        self.agent.world.spend(1)?;
        for (offset, ty, value) in
            codec.encode(texel.map(|value| codec.leeway.convert(value, ty, codec.number)))
        {
            let offset = index * codec.texel_bytes + offset;
            self.agent.store(object, offset, ty, value, self.non_private, certain)?;
        }
        Ok(())
    }
}

impl Texels for Stored<'_, '_> {
    fn get(&mut self, index: usize) -> Texel {
        let Bound { object, codec, .. } = self.image;
        if self.fault.is_some() {
            return UNDEFINED;
        }
        self.fault = self.agent.world.spend(1).err();
        let mut is_unknown = false;
        let texel = codec.decode(|offset, ty| {
            let offset = index * codec.texel_bytes + offset;
            let code = self.agent.load(object, offset, ty, self.non_private);
            is_unknown |= code.as_ref().is_ok_and(|code| code.is_any());
            code.unwrap_or_else(|refusal| {
                self.fault.get_or_insert(refusal);
                Scalar::ANY
            })
        });
        if is_unknown
            && !texel.iter().any(|value| value.is_any())
            && !self.agent.world.assume(Assumption::SomeTexel)
        {
            return UNDEFINED;
        }
        texel
    }

    fn hull(&mut self, indices: Range<usize>) -> Texel {
        let Bound { object, codec, .. } = self.image;
        let key = (object.space, object.start, indices.clone());
        if let Some(&known) = self.agent.world.hulls.get(&key) {
            return known;
        }
        let texels = indices.map(|index| self.get(index));
        let hull = texels.reduce(|a, b| codec.join(a, b)).unwrap_or(UNDEFINED);
        if object.space.is_some_and(|space| !self.agent.world.races.is_writable(space)) {
            self.agent.world.hulls.insert(key, hull);
        }
        hull
    }
}

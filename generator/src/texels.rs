//! Statements on images: queries, fetches, reads, writes and atomics. `sampling` has the rest.

use spirv::{Capability, ImageOperands, Op, StorageClass};
use spvfuzz_ir::{Code, Id, Inst, Version};
use spvfuzz_job::DescriptorKind;

use crate::domain::Domain;
use crate::images::{Image, MOST_IMAGES, texel_of};
use crate::leaf::Want;
use crate::ty::{I32, Ty};
use crate::weights;
use crate::writer::{Value, Writer};

/// An image instruction's optional operands. They have to be added in the order of their bits.
#[derive(Default)]
pub struct Extras {
    mask: u32,
    ids: Vec<Id>,
}

impl Extras {
    pub fn add(&mut self, bit: ImageOperands, ids: &[Id]) {
        self.mask |= bit.bits();
        self.ids.extend(ids);
    }

    pub fn has(&self, bit: ImageOperands) -> bool {
        self.mask & bit.bits() != 0
    }
}

impl Writer<'_> {
    pub fn image_statement(&mut self) {
        let is_new = self.images.len() < MOST_IMAGES && self.rng.chance(weights::NEW_IMAGE);
        let known = self.rng.any_of(self.images.iter().cloned()).filter(|_| !is_new);
        let image = known.unwrap_or_else(|| self.declare_image());
        let may_read = !image.is_written || self.may_update();
        let has_atomics = image.format.texel_bytes() == 4
            && image.format.components().len() == 1
            && image.channel.is_int();
        match self.rng.below(10) {
            0 if self.rng.swarm.has(Capability::ImageQuery) => self.query(&image),
            1..3 if image.is_sampled() && !image.is_cube() && !image.is_depth() => {
                self.read(&image);
            }
            _ if image.is_sampled() => self.sample(&image),
            // Where a shader may run twice, an atomic may meet the result of any other access.
            _ if image.is_written && has_atomics && !may_read && image.channel == I32 => {
                self.texel_atomic(&image);
            }
            1..5 if image.is_written && may_read && has_atomics => self.texel_atomic(&image),
            1..7 if image.is_written => self.write(&image),
            _ if may_read => self.read(&image),
            _ => self.write(&image),
        }
    }

    /// A pointer to one of a variable's descriptors, and whether invocations may differ in it.
    fn descriptor_of(&mut self, variable: Id, kind: DescriptorKind, may_vary: bool) -> (Id, bool) {
        let (_, whole) = self.edit.pointee(variable).expect("it is a variable");
        let Some((count, held)) = self.edit.part_count(whole).zip(self.edit.part_type(whole, 0))
        else {
            return (variable, false);
        };
        let (index, varies) = self.descriptor_index(kind, count, may_vary);
        let ty = self.edit.pointer_type(StorageClass::UniformConstant, held);
        let pointer = self.edit.value(self.here(), Op::AccessChain, ty, [variable, index]);
        self.mark_non_uniform(&[pointer], varies);
        (pointer, varies)
    }

    /// Loads the image, with its sampler if that is wanted. `is_uniform` asks for one descriptor in
    /// all invocations.
    pub fn handle(&mut self, image: &Image, wants_sampler: bool, is_uniform: bool) -> Id {
        let (pointer, varies) = self.descriptor_of(image.variable, image.kind, !is_uniform);
        let mut handle = self.edit.value(self.here(), Op::Load, image.held, [pointer]);
        self.mark_non_uniform(&[handle], varies);
        if let (true, Some(variable)) = (wants_sampler, image.sampler_variable) {
            let ty = self.edit.declare(Inst::bare(Op::TypeSampler));
            let (pointer, sampler_varies) =
                self.descriptor_of(variable, DescriptorKind::Sampler, !is_uniform);
            let sampler = self.edit.value(self.here(), Op::Load, ty, [pointer]);
            self.mark_non_uniform(&[sampler], sampler_varies);
            let ty = self.sampled_image_type(image.ty);
            handle = self.edit.value(self.here(), Op::SampledImage, ty, [handle, sampler]);
            self.mark_non_uniform(&[handle], varies || sampler_varies);
        } else if !wants_sampler && image.kind == DescriptorKind::CombinedImageSampler {
            handle = self.edit.value(self.here(), Op::Image, image.ty, [handle]);
            self.mark_non_uniform(&[handle], varies);
        }
        handle
    }

    /// Writes the instruction and keeps its result, unless the instruction is avoided.
    pub fn image_result(
        &mut self,
        op: Op,
        ty: Ty,
        operands: &[Id],
        extras: Extras,
        is_exact: bool,
    ) {
        if self.rng.swarm.avoids(Code::Core(op)) {
            return;
        }
        let mask = (extras.mask != 0).then_some(extras.mask);
        let inst = Inst::typed(op, self.type_id(ty), operands.iter().copied());
        let inst = inst.with_literals(mask).with_ids(extras.ids);
        let (mut id, mut ty) = (self.edit.insert_value(self.here(), inst), ty);
        // GPUs load only the channels that are used, and can give them in 16 bits.
        if ty.is_vector() && self.rng.chance(weights::SOME_CHANNELS) {
            (id, ty) = self.some_lanes(id, ty);
        }
        let narrow = Ty { width: 16, ..ty };
        if is_exact && self.rng.has_type(narrow) && self.rng.chance(weights::NARROW_TEXEL) {
            (id, ty) = (self.convert(id, ty, narrow), narrow);
        }
        let is_exact = is_exact && ty.is_int();
        self.keep(Value { is_exact, ..Value::exact(id, ty, Domain::Any) });
    }

    /// Takes one or two components of a vector, so that the others are unused.
    pub fn some_lanes(&mut self, vector: Id, ty: Ty) -> (Id, Ty) {
        let lanes = [(); 2].map(|()| self.rng.below(ty.lanes));
        if lanes[0] == lanes[1] || self.rng.flip() {
            return (self.extract(ty.scalar(), vector, lanes[0]), ty.scalar());
        }
        let shuffle = Inst::typed(Op::VectorShuffle, self.type_id(ty.times(2)), [vector, vector]);
        (self.edit.insert_value(self.here(), shuffle.with_literals(lanes)), ty.times(2))
    }

    /// A vector of these scalars, or the only one.
    pub fn vector_of(&mut self, scalar: Ty, parts: &[Id]) -> Id {
        match parts {
            [only] => *only,
            _ => {
                self.emit(Op::CompositeConstruct, scalar.times(parts.len() as u32), parts.to_vec())
            }
        }
    }

    /// A signed integer from `least` to `most`.
    pub fn int_from(&mut self, least: i32, most: i32) -> Id {
        self.pattern(Want::new(I32, Domain::Ints(least.into(), most.into())), 1).id
    }

    /// An offset for each axis, from -8 to 7, and the constant that holds them.
    pub fn texel_offset(&mut self, axes: usize) -> (Vec<i32>, Id) {
        let reach = self.rng.one_of(&[2, 2, 2, 8]);
        let offsets = Vec::from_iter(
            (0..axes).map(|_| (self.rng.below(2 * reach + 1) as i32 - reach as i32).min(7)),
        );
        let bits = Vec::from_iter(offsets.iter().map(|&own| u64::from(own.cast_unsigned())));
        let ty = self.type_id(I32.times(axes as u32));
        (offsets, self.edit.constant_of(ty, &bits))
    }

    /// The coordinates of a texel of one level, before these offsets are added.
    fn texel_place(&mut self, image: &Image, level: u32, offsets: &[i32]) -> Id {
        let extent = image.shape.level_extent(level);
        let mut parts = Vec::from_iter((0..image.axes()).map(|axis| {
            let offset = offsets.get(axis).copied().unwrap_or(0);
            match axis == 0 && image.is_written {
                true => self.emit(Op::Bitcast, I32, [self.scope.row]),
                false => self.int_from(-offset, extent[axis] as i32 - 1 - offset),
            }
        }));
        let has_layers = image.is_arrayed || image.is_cube();
        parts.extend(has_layers.then(|| self.int_from(0, image.shape.layers as i32 - 1)));
        self.vector_of(I32, &parts)
    }

    fn read(&mut self, image: &Image) {
        let (level, mut extras) = (self.rng.below(image.shape.mip_levels), Extras::default());
        let mut offsets = Vec::new();
        if image.is_sampled() {
            // The texel is in every larger level too.
            extras.add(ImageOperands::LOD, &[self.int_from(0, level as i32)]);
            if self.rng.chance(weights::TEXEL_OFFSET) {
                let constant;
                (offsets, constant) = self.texel_offset(image.axes());
                extras.add(ImageOperands::CONST_OFFSET, &[constant]);
            }
        }
        let place = self.texel_place(image, level, &offsets);
        let op = if image.kind.is_writable() { Op::ImageRead } else { Op::ImageFetch };
        let operands = [self.handle(image, false, false), place];
        if image.channel.is_int()
            && self.rng.swarm.version >= Version(1, 4)
            && self.rng.chance(weights::EXTENSION_OPERAND)
        {
            let (signed, unsigned) = (ImageOperands::SIGN_EXTEND, ImageOperands::ZERO_EXTEND);
            extras.add(if image.channel == I32 { signed } else { unsigned }, &[]);
        }
        self.image_result(op, image.channel.times(4), &operands, extras, true);
    }

    fn write(&mut self, image: &Image) {
        let (_, domain) = texel_of(&image.format);
        let lanes = if self.rng.flip() { image.format.components().len() as u32 } else { 4 };
        let texel = self.pattern(Want::new(image.channel.times(lanes), domain), 2).id;
        let (place, handle) = (self.texel_place(image, 0, &[]), self.handle(image, false, false));
        if !self.rng.swarm.avoids(Code::Core(Op::ImageWrite)) {
            self.statement(Op::ImageWrite, [handle, place, texel]);
        }
    }

    fn texel_atomic(&mut self, image: &Image) {
        let (place, zero) = (self.texel_place(image, 0, &[]), self.edit.u32(0));
        let (channel, (descriptor, varies)) =
            (self.type_id(image.channel), self.descriptor_of(image.variable, image.kind, true));
        let ty = self.edit.pointer_type(StorageClass::Image, channel);
        let operands = [descriptor, place, zero];
        let pointer = self.edit.value(self.here(), Op::ImageTexelPointer, ty, operands);
        self.mark_non_uniform(&[pointer], varies);
        self.own_atomic(pointer, image.channel);
    }

    fn query(&mut self, image: &Image) {
        self.require(Capability::ImageQuery);
        let size = I32.times(image.axes() as u32 + u32::from(image.is_arrayed));
        let (op, ty, level) = match image.samplers.first() {
            None => (Op::ImageQuerySize, size, None),
            Some(_) if self.rng.chance(weights::QUERY_LEVELS) => (Op::ImageQueryLevels, I32, None),
            Some(_) => {
                let level = self.int_from(0, image.shape.mip_levels as i32 - 1);
                (Op::ImageQuerySizeLod, size, Some(level))
            }
        };
        let operands = Vec::from_iter([self.handle(image, false, false)].into_iter().chain(level));
        self.image_result(op, ty, &operands, Extras::default(), true);
    }
}

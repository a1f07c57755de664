//! Statements that sample or gather an image, and derivatives.
//!
//! Devices round coordinates and levels of detail in different ways. So each is chosen well away
//! from where the next texel, layer or level begins.

use spirv::{Capability, Dim, ImageOperands, Op};
use spvfuzz_ir::{Code, Id, Inst};

use crate::domain::{Domain, encode};
use crate::graphics::FRAMEBUFFER;
use crate::images::Image;
use crate::leaf::Want;
use crate::texels::Extras;
use crate::ty::{BOOL, F32, HALF, I32, Ty, U32};
use crate::weights;
use crate::writer::{Value, Writer};

/// A gradient of this many texels of a level gives that level, however a device estimates its length.
const GRADIENT: f64 = 0.9;

/// The sampling instructions, by whether they project, compare and have an explicit level.
const SAMPLES: [[[Op; 2]; 2]; 2] = [
    [
        [Op::ImageSampleImplicitLod, Op::ImageSampleExplicitLod],
        [Op::ImageSampleDrefImplicitLod, Op::ImageSampleDrefExplicitLod],
    ],
    [
        [Op::ImageSampleProjImplicitLod, Op::ImageSampleProjExplicitLod],
        [Op::ImageSampleProjDrefImplicitLod, Op::ImageSampleProjDrefExplicitLod],
    ],
];

/// The first three need no capability.
const DERIVATIVES: [Op; 9] = [
    Op::DPdx,
    Op::DPdy,
    Op::Fwidth,
    Op::DPdxFine,
    Op::DPdyFine,
    Op::FwidthFine,
    Op::DPdxCoarse,
    Op::DPdyCoarse,
    Op::FwidthCoarse,
];

impl Writer<'_> {
    /// Whether all four invocations of each quad are here.
    pub fn has_quads(&self) -> bool {
        self.rng.swarm.is_fragment && self.is_converged()
    }

    pub fn derivative(&mut self) {
        let ty = F32.times(self.rng.one_of(&[1, 1, 2, 3, 4]));
        let mut value = self.pattern(Want::new(ty, Domain::around_zero(8.0)), 2).id;
        // A helper stores nothing, so only a derivative can show what it takes itself for.
        if self.rng.swarm.has(Capability::DemoteToHelperInvocation)
            && !self.rng.swarm.avoids(Code::Core(Op::IsHelperInvocationEXT))
            && self.rng.chance(weights::DERIVATIVE_OF_HELPER)
        {
            self.require(Capability::DemoteToHelperInvocation);
            self.edit.require_extension("SPV_EXT_demote_to_helper_invocation");
            let is_helper = self.emit::<Id>(Op::IsHelperInvocationEXT, BOOL, []);
            let is_helper = self.vector_of(BOOL, &vec![is_helper; ty.lanes as usize]);
            let other = self.splat(ty, encode(7.0, 32));
            value = self.emit(Op::Select, ty, [is_helper, other, value]);
        }
        self.derivative_of(value, ty);
    }

    pub fn derivative_of(&mut self, value: Id, ty: Ty) {
        let has_control = self.rng.swarm.has(Capability::DerivativeControl);
        let op = self.rng.one_of(&DERIVATIVES[..if has_control { 9 } else { 3 }]);
        if self.rng.swarm.avoids(Code::Core(op)) {
            return;
        } else if !DERIVATIVES[..3].contains(&op) {
            self.require(Capability::DerivativeControl);
        }
        let id = self.emit(op, ty, [value]);
        self.output(Value { is_exact: false, ..Value::exact(id, ty, Domain::around_zero(64.0)) });
    }

    pub fn sample(&mut self, image: &Image) {
        if matches!(image.dim, Dim::Dim2D | Dim::DimCube) && self.rng.chance(weights::GATHER) {
            return self.gather(image);
        }
        let is_flat = !image.is_cube();
        let is_implicit = self.has_quads() && self.rng.chance(weights::IMPLICIT_LOD);
        let is_projected = is_flat && !image.is_arrayed && self.rng.chance(weights::PROJECTED);
        let divisor = is_projected.then(|| self.rng.one_of(&[2.0, 2.0, 0.5, -4.0]));
        // On a cube, this axis picks the face.
        let major = self.rng.below(3) as usize;
        let mut extras = Extras::default();
        let mut stride = None;
        if is_implicit {
            // These strides, in texels from pixel to pixel, lie clear of the ends of a level.
            let is_biased = self.rng.flip();
            let far = if is_flat { 7 } else { 0 };
            stride = Some(self.rng.one_of(&if is_biased { [1, 2] } else { [0, far] }));
            if is_biased {
                let whole = self.int_from(-1, 2);
                extras.add(ImageOperands::BIAS, &[self.real_of(whole, -0.25, 1.0)]);
            }
        } else if self.rng.chance(weights::GRADIENTS) {
            extras.add(ImageOperands::GRAD, &self.gradients(image, major));
        } else {
            let (level, part) = (self.int_from(-1, 3), self.rng.one_of(&[0.0, 0.0, 0.25, -0.25]));
            extras.add(ImageOperands::LOD, &[self.real_of(level, part, 1.0)]);
        }
        let has_level = extras.has(ImageOperands::LOD);
        if is_flat && self.rng.chance(weights::TEXEL_OFFSET) {
            extras.add(ImageOperands::CONST_OFFSET, &[self.texel_offset(image.axes()).1]);
        }
        if !has_level && self.rng.swarm.has(Capability::MinLod) && self.rng.chance(weights::MIN_LOD)
        {
            self.require(Capability::MinLod);
            let level = self.int_from(0, 2);
            extras.add(ImageOperands::MIN_LOD, &[self.real_of(level, 0.0, 1.0)]);
        }
        let place = self.coordinates(image, 0.5, stride, divisor, major);
        let depth = image.is_depth().then(|| self.depth(divisor));
        let handle = self.handle(image, true, is_implicit);
        let is_plain = divisor.is_none() && !image.is_arrayed;
        if is_implicit
            && is_plain
            && self.rng.swarm.has(Capability::ImageQuery)
            && self.rng.chance(weights::QUERY_LOD)
        {
            self.require(Capability::ImageQuery);
            let (ty, none) = (F32.times(2), Extras::default());
            return self.image_result(Op::ImageQueryLod, ty, &[handle, place], none, false);
        }
        let op = SAMPLES[usize::from(divisor.is_some())][usize::from(depth.is_some())]
            [usize::from(!is_implicit)];
        let ty = if depth.is_some() { F32 } else { image.channel.times(4) };
        let operands = Vec::from_iter([handle, place].into_iter().chain(depth));
        self.image_result(op, ty, &operands, extras, false);
    }

    fn gather(&mut self, image: &Image) {
        let (mut extras, extended) = (Extras::default(), Capability::ImageGatherExtended);
        let kinds = if self.rng.swarm.has(extended) { 4 } else { 2 };
        match if image.is_cube() { 0 } else { self.rng.below(kinds) } {
            0 => {}
            1 => extras.add(ImageOperands::CONST_OFFSET, &[self.texel_offset(2).1]),
            2 => {
                self.require(extended);
                let parts = [(); 2].map(|()| self.int_from(-4, 3));
                extras.add(ImageOperands::OFFSET, &[self.vector_of(I32, &parts)]);
            }
            _ => {
                self.require(extended);
                let (pair, four) = (self.type_id(I32.times(2)), self.edit.u32(4));
                let ty = self.edit.declare(Inst::new(Op::TypeArray, [pair, four]));
                let parts = [(); 4].map(|()| self.texel_offset(2).1);
                let offsets = self.edit.declare(Inst::typed(Op::ConstantComposite, ty, parts));
                extras.add(ImageOperands::CONST_OFFSETS, &[offsets]);
            }
        }
        // A gather takes the four texels around a corner.
        let major = self.rng.below(3) as usize;
        let place = self.coordinates(image, 1.0, None, None, major);
        let channel = self.rng.below(4);
        let (op, last) = match image.is_depth() {
            true => (Op::ImageDrefGather, self.depth(None)),
            false => (Op::ImageGather, self.edit.u32(channel)),
        };
        let operands = [self.handle(image, true, false), place, last];
        self.image_result(op, image.channel.times(4), &operands, extras, false);
    }

    /// `(int + addend) * factor`, at times by way of 16 bits, in which GPUs can take coordinates.
    fn real_of(&mut self, int: Id, addend: f64, factor: f64) -> Id {
        let ty =
            if self.rng.has_type(HALF) && self.rng.swarm.other_widths > 15 { HALF } else { F32 };
        let mut real = self.emit(Op::ConvertSToF, ty, [int]);
        for (op, number, identity) in [(Op::FAdd, addend, 0.0), (Op::FMul, factor, 1.0)] {
            if number != identity {
                let constant = self.splat(ty, encode(number, ty.width));
                real = self.emit(op, ty, [real, constant]);
            }
        }
        self.convert(real, ty, F32)
    }

    fn depth(&mut self, divisor: Option<f64>) -> Id {
        let eighths = self.int_from(0, 8);
        self.real_of(eighths, 0.0, divisor.unwrap_or(1.0) / 8.0)
    }

    /// One of the two has a length along one axis, and all else is zero.
    fn gradients(&mut self, image: &Image, major: usize) -> [Id; 2] {
        let (axis, side) = (self.rng.below(image.axes() as u32) as usize, self.rng.below(2));
        let (one, level) = (self.splat(I32, 1), self.int_from(0, 2));
        let texels = self.emit(Op::ShiftLeftLogical, I32, [one, level]);
        // The coordinates of a cube's face go from -1 to 1.
        let span = if image.is_cube() { 2.0 } else { 1.0 };
        let scale =
            self.rng.one_of(&[GRADIENT, -GRADIENT]) * span / f64::from(image.shape.extent[axis]);
        let (length, zero) = (self.real_of(texels, 0.0, scale), self.splat(F32, 0));
        [0, 1].map(|own| {
            let parts =
                (0..image.axes()).map(|at| if (own, at) == (side, axis) { length } else { zero });
            let mut parts = Vec::from_iter(parts);
            if image.is_cube() {
                parts.insert(major, zero);
            }
            self.vector_of(F32, &parts)
        })
    }

    /// A point that lies `part` of the way into some texel of the first level. With a `stride`, it
    /// moves by that many texels from each pixel to the next in a row, and in no other way.
    fn coordinates(
        &mut self,
        image: &Image,
        part: f64,
        stride: Option<u32>,
        divisor: Option<f64>,
        major: usize,
    ) -> Id {
        let moving = self.rng.below(image.axes() as u32) as usize;
        let mut parts = Vec::from_iter((0..image.axes()).map(|axis| {
            let size = image.shape.extent[axis];
            let texel = match stride {
                None if image.is_cube() => self.int_from(0, size as i32 - 1 - part as i32),
                None => self.int_from(-2, size as i32 + 1),
                Some(stride) => {
                    // A quad has to stay on one face of a cube.
                    let (columns, room) =
                        if image.is_cube() { (2, size - stride) } else { (FRAMEBUFFER[0], size) };
                    let pixel = self.with_word(Op::UDiv, self.scope.row, self.rng.swarm.samples);
                    let column = self.with_word(Op::UMod, pixel, columns);
                    let moved =
                        self.with_word(Op::IMul, column, if axis == moving { stride } else { 0 });
                    let start = self.rng.below(room);
                    let start = self.edit.u32(start);
                    self.emit(Op::IAdd, U32, [moved, start])
                }
            };
            match image.is_cube() {
                true => self.real_of(texel, part - f64::from(size) / 2.0, 2.0 / f64::from(size)),
                false => self.real_of(texel, part, divisor.unwrap_or(1.0) / f64::from(size)),
            }
        }));
        if image.is_cube() {
            let side = if stride.is_some() { self.uniform_below(2) } else { self.int_from(0, 1) };
            parts.insert(major, self.real_of(side, -0.5, 2.0));
        }
        if image.is_arrayed {
            let (layer, part) = (self.int_from(-1, 3), self.rng.one_of(&[0.0, 0.0, 0.25, -0.25]));
            parts.push(self.real_of(layer, part, 1.0));
        }
        parts.extend(divisor.map(|own| self.splat(F32, encode(own, 32))));
        self.vector_of(F32, &parts)
    }
}

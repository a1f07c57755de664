//! What a fragment shader's inputs hold.

use spirv::BuiltIn;

use super::coverage::Presence;
use super::triangle::{Screen, centre_of};
use super::vertex::Primitive;
use super::weights::Weights;
use crate::Refusal;
use crate::image::{FIXED_FUNCTION_ERROR, Span};
use crate::program::{Address, Port, unsupported};
use crate::value::{Number, Scalar};

/// What interpolating in 16-bit floats may lose, relative to the largest of the vertices' values.
const HALF_ERROR: f64 = 1.0 / 256.0;

/// Where an input's value comes from. Indices are those of the vertex stage's outputs.
#[derive(Clone, Copy, Debug)]
pub(super) enum Source {
    Fixed(Scalar),
    Flat(usize),
    Smooth { output: usize, perspective: bool, half: bool },
    FragCoord(u32),
    FrontFacing,
    PrimitiveId,
    SampleMask,
}

impl Source {
    pub fn of(input: &Port, outputs: &[Port]) -> Result<Self, Refusal> {
        let built_in = match input.address {
            Address::Location { .. } => return Ok(Self::linked(input, outputs)),
            Address::BuiltIn(BuiltIn::FragCoord, axis) => return Ok(Self::FragCoord(axis)),
            Address::BuiltIn(built_in, _) => built_in,
        };
        Ok(match built_in {
            BuiltIn::ClipDistance | BuiltIn::CullDistance => Self::linked(input, outputs),
            BuiltIn::FrontFacing => Self::FrontFacing,
            BuiltIn::PrimitiveId => Self::PrimitiveId,
            BuiltIn::SampleMask => Self::SampleMask,
            BuiltIn::SamplePosition => Self::Fixed(0.5.into()),
            BuiltIn::PointCoord => Self::Fixed(Scalar::POISON),
            BuiltIn::SampleId
            | BuiltIn::Layer
            | BuiltIn::ViewportIndex
            | BuiltIn::ViewIndex
            | BuiltIn::DeviceIndex => Self::Fixed(Scalar::ZERO),
            _ => Self::Fixed(left_to_machine(built_in)?),
        })
    }

    /// An input that no output of its kind feeds is poison.
    fn linked(input: &Port, outputs: &[Port]) -> Self {
        let is_float = |port: &Port| matches!(port.ty, Number::Float { .. });
        let feeds = |output: &Port| {
            output.address == input.address
                && output.ty.width() == input.ty.width()
                && is_float(output) == is_float(input)
        };
        match outputs.iter().position(feeds) {
            None => Self::Fixed(Scalar::POISON),
            Some(output) if input.flat || !is_float(input) => Self::Flat(output),
            Some(output) => {
                let half = input.relaxed || outputs[output].relaxed || input.ty.width() == 16;
                Self::Smooth { output, perspective: !input.no_perspective, half }
            }
        }
    }
}

/// What stands for a built-in that the machine fills in. Any other is refused.
pub(super) fn left_to_machine(built_in: BuiltIn) -> Result<Scalar, Refusal> {
    use BuiltIn::*;
    match built_in {
        HelperInvocation
        | SubgroupSize
        | SubgroupLocalInvocationId
        | SubgroupEqMask
        | SubgroupGeMask
        | SubgroupGtMask
        | SubgroupLeMask
        | SubgroupLtMask => Ok(Scalar::ANY),
        _ => Err(unsupported(format_args!("the {built_in:?} built-in"))),
    }
}

/// One primitive at one pixel.
pub(super) struct Fragment<'a> {
    screen: &'a Screen,
    primitive: &'a Primitive,
    pixel: [u32; 2],
    presence: Presence,
    weights: Weights,
}

impl<'a> Fragment<'a> {
    /// `covered` tells that its inputs matter only if a device covers the pixel.
    pub fn new(
        screen: &'a Screen,
        primitive: &'a Primitive,
        pixel: [u32; 2],
        presence: Presence,
        covered: bool,
    ) -> Self {
        let weights = primitive.triangle.weights(centre_of(pixel), 0.0, covered);
        Self { screen, primitive, pixel, presence, weights }
    }

    /// An input, interpolated away from the centre of the pixel.
    pub fn value_at(&self, offset: [Span; 2], source: Source, ty: Number) -> Scalar {
        let moved = |[across, down]: [Span; 2]| {
            let [x, y, _] = centre_of(self.pixel);
            let point = [x + across.middle(), y + down.middle(), 1.0];
            let spread = across.radius().max(down.radius());
            let weights = self.primitive.triangle.weights(point, spread, false);
            Self { weights, ..*self }.value(source, ty)
        };
        if !matches!(source, Source::Smooth { perspective: true, .. }) {
            return moved(offset);
        }
        // Many devices go along the quad's derivatives, and so miss how perspective bends the value.
        let at = |x, y| Span::of_float(moved([x, y].map(Span::exact)), ty.width()).middle();
        let bend = |x: f64, y: f64| (at(x, y) + at(-x, -y) - 2.0 * at(0.0, 0.0)).abs();
        let error = self
            .screen
            .leeway
            .of(bend(1.0, 1.0) + bend(1.0, -1.0) + bend(1.0, 0.0) + bend(0.0, 1.0));
        let span = Span::of_float(moved(offset), ty.width());
        self.screen.leeway.float(span.widened(error), ty.width())
    }

    pub fn value(&self, source: Source, ty: Number) -> Scalar {
        let Primitive { triangle, vertices, id } = self.primitive;
        let span = match source {
            Source::Fixed(value) => return value,
            Source::Flat(output) => return vertices[0].outputs[output],
            Source::FrontFacing => return Scalar::from_truth(triangle.front_facing),
            Source::PrimitiveId => return (*id).into(),
            Source::SampleMask if self.presence == Presence::Certain => return 1.into(),
            Source::SampleMask => return Scalar::unsigned_range(0, 1, 32),

            Source::FragCoord(axis @ 0..2) => {
                return (self.pixel[axis as usize] as f32 + 0.5).into();
            }
            Source::FragCoord(2) => self.depth(),
            Source::FragCoord(_) => self.weights.over_w([Span::exact(1.0); 3]),
            Source::Smooth { output, perspective, half } => {
                let mut values = vertices.each_ref().map(|vertex| vertex.spans[output]);
                if half {
                    let largest = values.iter().map(|value| value.magnitude()).fold(0.0, f64::max);
                    let error = largest * HALF_ERROR + Span::least_normal(16);
                    values = values.map(|value| value.widened(self.screen.leeway.of(error)));
                }
                if perspective {
                    self.weights.perspective(values)
                } else {
                    self.weights.linear(values)
                }
            }
        };
        self.screen.leeway.float(span, ty.width())
    }

    fn depth(&self) -> Span {
        let [near, far] = self.screen.viewport.depth.map(f64::from);
        let depth = self
            .weights
            .over_w(self.primitive.vertices.each_ref().map(|vertex| vertex.corner.position[2]));
        let depth = depth.scaled(far - near);
        let error = (depth.magnitude() + near.abs()) * FIXED_FUNCTION_ERROR;
        (depth + Span::exact(near)).widened(self.screen.leeway.of(error))
    }
}

//! What a fragment shader's inputs hold.

use std::rc::Rc;

use spirv::BuiltIn;

use super::coverage::Presence;
use super::samples::Sample;
use super::setup::Primitive;
use super::triangle::{Screen, point_in};
use super::values::{Values, common_input};
use super::weights::Weights;
use crate::Refusal;
use crate::image::{FIXED_FUNCTION_ERROR, Leeway, Span};
use crate::program::{Address, Port, Rate, unsupported};
use crate::value::{Number, Scalar};

/// What interpolating in 16-bit floats may lose, relative to the largest of the vertices' values.
const HALF_ERROR: f64 = 1.0 / 256.0;

const CENTRE: [f64; 2] = [0.5; 2];

/// Where an input's value comes from. Indices are those of the previous stage's outputs.
#[derive(Clone, Copy, Debug)]
pub(super) enum Source {
    Fixed(Scalar),
    Flat(usize),
    Smooth {
        output: usize,
        perspective: bool,
        half: bool,
        at_sample: bool,
    },
    /// Along x or y: where in its pixel the fragment may be.
    Position(usize, Span),
    Depth,
    InverseW,
    FrontFacing,
    PrimitiveId,
    PointCoord,
    SampleMask(Rate),
}

impl Source {
    pub fn of(
        input: &Port,
        outputs: &[Port],
        screen: &Screen,
        rate: Rate,
    ) -> Result<Self, Refusal> {
        let (built_in, axis) = match input.address {
            _ if input.element.is_some() => return Err(unsupported("inputs for each vertex")),
            Address::Location { .. } => return Ok(Self::linked(input, outputs)),
            Address::BuiltIn(built_in, axis) => (built_in, axis as usize),
        };
        let location = Span::exact(screen.sample.location()[axis % 2]);
        Ok(match built_in {
            BuiltIn::FragCoord if axis < 2 => Self::Position(
                axis,
                match rate {
                    Rate::Pixel => Span::exact(0.5),
                    Rate::Either if screen.leeway != Leeway::None => {
                        location.hull(Span::exact(0.5))
                    }
                    Rate::Either | Rate::Sample => location,
                },
            ),
            BuiltIn::FragCoord if axis == 2 => Self::Depth,
            BuiltIn::FragCoord => Self::InverseW,
            BuiltIn::ClipDistance | BuiltIn::CullDistance => Self::linked(input, outputs),
            BuiltIn::FrontFacing => Self::FrontFacing,
            BuiltIn::PrimitiveId => {
                input.source_among(outputs).map_or(Self::PrimitiveId, Self::Flat)
            }
            BuiltIn::SampleMask if axis == 0 => Self::SampleMask(rate),
            BuiltIn::SamplePosition => Self::Fixed((location.low as f32).into()),
            BuiltIn::SampleId => Self::Fixed(screen.sample.index.into()),
            BuiltIn::PointCoord => Self::PointCoord,
            BuiltIn::Layer | BuiltIn::ViewportIndex => Self::Fixed(Scalar::ZERO),
            _ => Self::Fixed(common_input(built_in)?),
        })
    }

    /// An input that no output of its kind feeds is poison.
    fn linked(input: &Port, outputs: &[Port]) -> Self {
        match input.source_among(outputs) {
            None => Self::Fixed(Scalar::POISON),
            Some(output) if input.flat || !matches!(input.ty, Number::Float { .. }) => {
                Self::Flat(output)
            }
            Some(output) => {
                let half = input.relaxed || outputs[output].relaxed || input.ty.width() == 16;
                let (perspective, at_sample) = (!input.no_perspective, input.per_sample);
                Self::Smooth { output, perspective, half, at_sample }
            }
        }
    }
}

/// One primitive at one sample of a pixel.
#[derive(Clone, Copy)]
pub(super) struct Fragment<'a> {
    screen: &'a Screen,
    primitive: &'a Primitive,
    pixel: [u32; 2],
    presence: Presence,
    at_sample: Weights,
    /// With several samples, a device may interpolate anywhere in the pixel.
    in_pixel: Weights,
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
        let triangle = &primitive.triangle;
        let at_sample = triangle.weights(point_in(pixel, screen.sample.location()), 0.0, covered);
        let in_pixel = match screen.sample.count {
            1 => at_sample,
            _ => triangle.weights(point_in(pixel, CENTRE), screen.leeway.of(0.5), false),
        };
        Self { screen, primitive, pixel, presence, at_sample, in_pixel }
    }

    /// An input, interpolated away from the centre of the pixel.
    pub fn value_at(&self, offset: [Span; 2], source: Source, ty: Number) -> Scalar {
        let moved = |[across, down]: [Span; 2]| {
            let [x, y, _] = point_in(self.pixel, CENTRE);
            let point = [x + across.middle(), y + down.middle(), 1.0];
            let spread = across.radius().max(down.radius());
            let weights = self.primitive.triangle.weights(point, spread, false);
            Self { at_sample: weights, in_pixel: weights, ..*self }.value(source, ty)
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
        let Primitive { triangle, vertices, id, is_point, .. } = self.primitive;
        let span = match source {
            Source::Fixed(value) => return value,
            Source::Flat(output) => return vertices[0].scalars[output],
            Source::FrontFacing => return Scalar::from_truth(triangle.front_facing),
            Source::PrimitiveId => return *id,
            Source::SampleMask(rate) => return self.sample_mask(rate),
            // A helper lies up to a pixel and a half beyond the point.
            Source::PointCoord if *is_point => Span::new(-2.0, 3.0),
            Source::PointCoord => return Scalar::POISON,
            Source::Position(axis, within) if within.is_exact() => {
                return (self.pixel[axis] as f32 + within.low as f32).into();
            }
            Source::Position(axis, within) => within + Span::exact(self.pixel[axis].into()),
            Source::Depth => self.depth_by(&self.in_pixel),
            Source::InverseW => self.in_pixel.over_w([Span::exact(1.0); 3]),
            Source::Smooth { output, perspective, half, at_sample } => {
                let span = |vertex: &Rc<Values>| Span::of_float(vertex.scalars[output], ty.width());
                let mut values = vertices.each_ref().map(span);
                if half {
                    let largest = values.iter().map(|value| value.magnitude()).fold(0.0, f64::max);
                    let error = largest * HALF_ERROR + Span::least_normal(16);
                    values = values.map(|value| value.widened(self.screen.leeway.of(error)));
                }
                let weights = if at_sample { &self.at_sample } else { &self.in_pixel };
                if perspective { weights.perspective(values) } else { weights.linear(values) }
            }
        };
        self.screen.leeway.float(span, ty.width())
    }

    fn sample_mask(&self, rate: Rate) -> Scalar {
        let Sample { index, count } = self.screen.sample;
        let least = if self.presence == Presence::Certain { 1 << index } else { 0 };
        let covers = |own: &Sample| self.primitive.triangle.holds_sample(self.pixel, *own);
        match (rate, self.screen.leeway) {
            (Rate::Pixel, Leeway::None) if count > 1 => {
                Scalar::exact(Sample::all(count).filter(covers).map(|own| 1 << own.index).sum())
            }
            (Rate::Sample, _) | (_, Leeway::None) if least > 0 => Scalar::exact(least),
            _ => Scalar::unsigned_range(least, (1 << count) - 1, 32),
        }
    }

    /// The depth of its sample.
    pub fn depth(&self) -> Span {
        self.depth_by(&self.at_sample)
    }

    fn depth_by(&self, weights: &Weights) -> Span {
        let [near, far] = self.screen.viewport.depth.map(f64::from);
        let depth = weights.over_w(self.primitive.depths);
        let depth = depth.scaled(far - near);
        let error = (depth.magnitude() + near.abs()) * FIXED_FUNCTION_ERROR;
        (depth + Span::exact(near)).widened(self.screen.leeway.of(error))
    }
}

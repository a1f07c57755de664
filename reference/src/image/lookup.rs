//! The image instructions that take a sampler: from their operands to a [`Texture`]'s.

use spvfuzz_job::CompareOp;

use super::bound::Call;
use super::codec::{Texel, UNDEFINED};
use super::compare::Comparison;
use super::instruction::{Action, Argument, Instruction};
use super::lod::{Lod, Vector};
use super::sample::{Point, Texture};
use super::span::{ROUNDING, Span};
use super::view::{Texels, View};
use crate::value::Scalar;

/// The corners of a filter's square, in the order in which a gather returns them.
const CORNERS: [[f64; 2]; 4] = [[0.0, 1.0], [1.0, 1.0], [1.0, 0.0], [0.0, 0.0]];

pub(super) fn run(inst: &Instruction, call: &Call, mut texture: Texture<impl Texels>) -> Texel {
    let operands = Operands { inst, call, view: texture.view };
    let arguments = &inst.arguments;
    texture.comparison = texture.sampler.compare.and_then(|op| operands.comparison(op));
    let compares = texture.sampler.compare.is_some() || arguments.reference.is_some();
    if compares && texture.comparison.is_none() && inst.action != Action::Lod
        || texture.sampler.unnormalized && !operands.allow_unnormalized()
    {
        return UNDEFINED;
    }
    let point = operands.point();
    if inst.action == Action::Gather {
        return operands.gather(point, &mut texture);
    }
    let Some(lod) = operands.lod() else { return UNDEFINED };
    if inst.action == Action::Lod {
        let [level, unclamped] = texture.query_lod(point.coordinates, lod);
        return [level, unclamped, Span::ANY, Span::ANY]
            .map(|span| operands.view.codec.leeway.float(span, 32));
    }
    texture.sample(point, lod, operands.float(arguments.least_lod, 0))
}

struct Operands<'a> {
    inst: &'a Instruction,
    call: &'a Call<'a>,
    view: View<'a>,
}

impl Operands<'_> {
    /// One number of an operand. Zero if there is none.
    fn float(&self, argument: Option<Argument>, index: usize) -> Span {
        let value = self.call.values(argument).get(index).zip(argument);
        value.map_or(Span::ZERO, |(&value, argument)| Span::of_float(value, argument.width))
    }

    fn offset(&self, argument: Option<Argument>, first: usize) -> Vector {
        [0, 1, 2].map(|axis| {
            let value = self.call.values(argument).get(first + axis).zip(argument);
            let value = value.filter(|_| axis < self.view.axes);
            value.map_or(Span::ZERO, |(&value, argument)| Span::of_int(value, argument.width))
        })
    }

    /// How many coordinates come before the layer or the divisor.
    fn dimensions(&self) -> usize {
        self.view.axes + usize::from(self.view.cube)
    }

    fn coordinates(&self, values: &[Scalar]) -> Vector {
        let width = self.inst.arguments.coordinate.map_or(32, |argument| argument.width);
        let at = |index| values.get(index).map_or(Span::ANY, |&at| Span::of_float(at, width));

        [0, 1, 2].map(|axis| match axis < self.dimensions() {
            true if self.is_projected() => at(axis) / at(self.dimensions()),
            true => at(axis),
            false => Span::ZERO,
        })
    }

    fn is_projected(&self) -> bool {
        matches!(self.inst.action, Action::Sample { projected: true, .. })
    }

    /// `None` if the instruction has no reference, or the image no depths.
    fn comparison(&self, op: CompareOp) -> Option<Comparison> {
        let arguments = &self.inst.arguments;
        let mut reference = self.float(Some(arguments.reference?), 0);
        if self.is_projected() {
            reference = reference / self.float(arguments.coordinate, self.dimensions());
            reference =
                reference.widened(self.view.codec.leeway.of(reference.magnitude() * ROUNDING));
        }
        Comparison::new(op, reference, self.view.codec)
    }

    fn point(&self) -> Point {
        let coordinate = self.inst.arguments.coordinate;
        Point {
            coordinates: self.coordinates(self.call.values(coordinate)),
            layer: self.float(coordinate.filter(|_| self.view.arrayed), self.dimensions()),
            offset: self.offset(self.inst.arguments.offset, 0),
        }
    }

    /// `None` where a derivative is undefined.
    fn lod(&self) -> Option<Lod> {
        let arguments = &self.inst.arguments;
        Some(if self.inst.needs_quad() {
            let lanes = self.call.quad?.map(|lane| self.coordinates(lane));
            Lod::Quad(lanes, self.float(arguments.bias, 0))
        } else if arguments.lod.is_some() {
            Lod::Explicit(self.float(arguments.lod, 0))
        } else {
            Lod::Gradients(arguments.gradients.map(|along| [0, 1, 2].map(|n| self.float(along, n))))
        })
    }

    fn allow_unnormalized(&self) -> bool {
        let view = &self.view;
        self.inst.action == Action::Sample { implicit: false, projected: false }
            && self.inst.arguments.offset.is_none()
            && (view.axes < 3 && !view.cube && !view.arrayed && view.levels() == 1)
    }

    fn gather(&self, point: Point, texture: &mut Texture<impl Texels>) -> Texel {
        let arguments = &self.inst.arguments;
        let component = self.call.values(arguments.component).first().map_or(Some(0), |c| c.bits());
        let Some(component @ 0..4) = component else { return UNDEFINED };
        if arguments.bias.or(arguments.lod).is_some() {
            return UNDEFINED;
        }
        [0, 1, 2, 3].map(|index| {
            let texel = match arguments.offsets {
                None => texture.gather(point, CORNERS[index]),
                offsets => {
                    let offset = self.offset(offsets, 2 * index);
                    texture.gather(Point { offset, ..point }, [0.0; 2])
                }
            };
            texel[component as usize]
        })
    }
}

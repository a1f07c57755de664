//! The image instructions that take no sampler: reads, fetches, writes and queries.

use std::ops::RangeInclusive;

use spirv::Dim;

use super::bound::{Call, Stored};
use super::codec::{Texel, UNDEFINED};
use super::instruction::{Action, Argument, Instruction};
use super::sample::SURE_OFFSETS;
use super::span::Span;
use super::view::{Level, MOST_VISITED, Texels, View};
use crate::Refusal;
use crate::value::Scalar;

/// The texels of one level that integer coordinates may name.
struct Block {
    level: Level,
    /// Along x, y and z, then the layers. Cut to the image, and so perhaps empty.
    ranges: [RangeInclusive<i64>; 4],
    /// Whether the coordinates may also be outside the image.
    strays: bool,
}

impl Block {
    fn new(inst: &Instruction, call: &Call, view: &View, level: u32) -> Self {
        let level = view.level(level);
        let mut wanted = [(0, 0); 4];
        // A sample's index is its z coordinate.
        wanted[2] = integer(call, inst.arguments.sample, 0);
        let layered = view.arrayed || view.cube;
        for number in 0..view.axes + usize::from(layered) {
            let axis = if number < view.axes { number } else { 3 };
            let (low, high) = integer(call, inst.arguments.coordinate, number);
            let offset = inst.arguments.offset.filter(|_| axis < 3);
            let (least, most) = match inst.ty.dim {
                Dim::DimSubpassData => {
                    (call.pixel[number % 2].into(), call.pixel[number % 2].into())
                }
                _ => integer(call, offset, number),
            };
            wanted[axis] = (low.saturating_add(least), high.saturating_add(most));
        }
        let [width, height, depth] = level.extent;
        let sizes = [width, height, depth, view.layers().into()];
        let strays = wanted.iter().zip(sizes).any(|(&(low, high), size)| low < 0 || high >= size);
        let ranges = [0, 1, 2, 3].map(|n| wanted[n].0.max(0)..=wanted[n].1.min(sizes[n] - 1));
        Self { level, ranges, strays }
    }

    fn count(&self) -> usize {
        self.ranges.iter().map(|range| range.size_hint().0).product()
    }

    fn indices(&self) -> impl Iterator<Item = usize> {
        (0..self.count()).map(|mut rest| {
            let [x, y, z, layer] = [0, 1, 2, 3].map(|axis| {
                let size = self.ranges[axis].size_hint().0;
                let at = self.ranges[axis].start() + (rest % size) as i64;
                rest /= size;
                at
            });
            self.level.index(layer as usize, [x, y, z])
        })
    }

    fn out_of_bounds(&self, what: &str) -> Refusal {
        let verb = if self.count() == 0 { "is" } else { "may be" };
        Refusal::undefined(self.count() == 0, format!("an image {what} {verb} out of bounds"))
    }
}

/// The bounds of one number of an operand. Zero if there is none.
fn integer(call: &Call, argument: Option<Argument>, index: usize) -> (i64, i64) {
    let value = call.values(argument).get(index).zip(argument);
    value.map_or((0, 0), |(value, argument)| value.int(argument.width).signed())
}

/// Whether the device catches an access outside the image.
fn is_caught(inst: &Instruction, call: &Call, view: &View) -> bool {
    let is_plain = !matches!(inst.ty.dim, Dim::DimBuffer | Dim::DimSubpassData);
    call.is_robust && is_plain && view.shape.samples() == 1
}

/// `None` if the instruction may name a level that the view lacks.
fn levels(inst: &Instruction, call: &Call, view: &View) -> Option<RangeInclusive<u32>> {
    let (low, high) = integer(call, inst.arguments.lod, 0);
    (low >= 0 && high < view.levels().into()).then_some(low as u32..=high as u32)
}

pub(super) fn read(
    inst: &Instruction,
    call: &Call,
    view: &View,
    texels: &mut impl Texels,
) -> Result<Texel, Refusal> {
    let Some(levels) = levels(inst, call, view) else {
        let (low, high) = integer(call, inst.arguments.lod, 0);
        let cause = "a fetch from a level that may be out of bounds".to_owned();
        return if call.helper {
            Ok(UNDEFINED)
        } else {
            Err(Refusal::undefined(low == high, cause))
        };
    };
    let mut joined = None;
    let mut take = |texel| joined = Some(joined.map_or(texel, |all| view.codec.join(all, texel)));
    for level in levels {
        let block = Block::new(inst, call, view, level);
        if block.strays && is_caught(inst, call, view) {
            // This is zero as a rule, but may be what the invocation has written there.
            return Ok([Scalar::ANY; 4]);
        } else if block.strays {
            return if call.helper { Ok(UNDEFINED) } else { Err(block.out_of_bounds("read")) };
        }
        if block.count() > MOST_VISITED {
            take(texels.hull(block.level.texels()));
        } else {
            block.indices().for_each(|index| take(texels.get(index)));
        }
    }
    let is_sure = |axis| {
        let (low, high) = integer(call, inst.arguments.offset, axis);
        SURE_OFFSETS.hull(Span::new(low as f64, high as f64)) == SURE_OFFSETS
    };
    Ok(joined.filter(|_| (0..view.axes).all(is_sure)).unwrap_or(UNDEFINED))
}

pub(super) fn write(
    inst: &Instruction,
    call: &Call,
    view: &View,
    texels: &mut Stored,
) -> Result<(), Refusal> {
    if call.helper {
        return Ok(());
    }
    if inst.arguments.lod.is_some() {
        return Err(Refusal::Unsupported("image writes with a level of detail".to_owned()));
    }
    let block = Block::new(inst, call, view, 0);
    if block.strays && !is_caught(inst, call, view) {
        return Err(block.out_of_bounds("write"));
    }

    let values = call.values(inst.arguments.texel);
    let texel = [0, 1, 2, 3].map(|index| values.get(index).copied().unwrap_or(Scalar::ANY));
    let texel = call.relax(texel, inst.number);
    let certain = block.count() == 1 && !block.strays;
    block.indices().try_for_each(|index| texels.set(index, texel, inst.number, certain))
}

/// The index of the texel that an atomic works on.
pub(super) fn only_texel(inst: &Instruction, call: &Call, view: &View) -> Result<usize, Refusal> {
    let block = Block::new(inst, call, view, 0);
    match block.indices().next() {
        // A helper's atomics do nothing, wherever they point.
        first if call.helper => Ok(first.unwrap_or(0)),
        Some(index) if block.count() == 1 && !block.strays => Ok(index),
        _ if block.strays => Err(block.out_of_bounds("atomic")),
        _ => Err(Refusal::Unsupported("an atomic on an unknown texel".to_owned())),
    }
}

pub(super) fn query(inst: &Instruction, call: &Call, view: &View) -> Texel {
    match inst.action {
        Action::Levels => return [view.levels().into(); 4],
        Action::Samples => return [view.shape.samples().into(); 4],
        _ => {}
    }
    let Some(levels) = levels(inst, call, view) else { return UNDEFINED };
    let [largest, least] = [*levels.start(), *levels.end()].map(|level| view.level(level).extent);
    [0, 1, 2, 3].map(|axis| match axis < view.axes {
        true => Scalar::signed_range(least[axis], largest[axis], inst.number.width()),
        false => view.elements().into(),
    })
}

//! Filtering within one layer of one mip level.

use spvfuzz_job::{AddressMode, BorderColor, Sampler};

use super::codec::{Texel, UNDEFINED};
use super::compare::Comparison;
use super::cube;
use super::span::{ROUNDING, Span};
use super::view::{Level, MOST_VISITED, Texels, View};
use crate::value::Scalar;

/// A linear filter that may land in more cells along one axis gives the hull of their texels.
const MOST_CELLS: f64 = 3.0;

/// SwiftShader keeps a normalized coordinate in 16 bits, and rounds it twice.
const COORDINATE_ERROR: f64 = 1.0 / (1 << 15) as f64;

pub(super) type Color = [Span; 4];

pub(super) fn hull(a: Color, b: Color) -> Color {
    [0, 1, 2, 3].map(|index| a[index].hull(b[index]))
}

pub(super) fn color_of(texel: Texel) -> Color {
    texel.map(|value| Span::of_float(value, 32))
}

/// The blends of `a` and `b` in which `b` has a share within `share`.
pub(super) fn blend(a: Color, b: Color, share: Span) -> Color {
    [0, 1, 2, 3].map(|index| {
        let at = |share: f64| a[index].scaled(1.0 - share) + b[index].scaled(share);
        if a[index] == b[index] { a[index] } else { at(share.low).hull(at(share.high)) }
    })
}

pub(super) struct Layer<'a, T> {
    pub view: View<'a>,
    pub sampler: &'a Sampler,
    pub comparison: Option<Comparison>,
    pub texels: &'a mut T,
    pub level: Level,
    pub layer: usize,
    /// The steps to which coordinates snap, in texels.
    pub grid: f64,
}

impl<T: Texels> Layer<'_, T> {
    /// Where sampling coordinates may land, in texels.
    pub fn place(&self, coordinates: [Span; 3], offset: [Span; 3]) -> [Span; 3] {
        let mut place = [Span::ZERO; 3];
        for axis in 0..self.view.axes {
            let size = self.level.extent[axis] as f64;
            let at = coordinates[axis].scaled(if self.sampler.unnormalized { 1.0 } else { size });
            let error = self.grid + at.magnitude() * ROUNDING + size * COORDINATE_ERROR;
            place[axis] = (at + offset[axis]).widened(self.view.codec.leeway.of(error));
        }
        place
    }

    pub fn nearest(&mut self, mut place: [Span; 3]) -> Texel {
        if self.view.cube {
            let last = self.level.extent[0] as f64 - 1.0;
            place = place.map(|along| along.clamp(0.0, last));
        }
        self.region(place)
    }

    /// Also widens `reached` by each texel that takes part.
    pub fn linear(&mut self, place: [Span; 3], reached: &mut Color) -> Color {
        let mut place = place;
        let axes = &mut place[..self.view.axes];
        if !axes.iter().all(|along| along.is_bounded()) {
            return [Span::ANY; 4];
        }
        axes.iter_mut().for_each(|along| *along = *along - Span::exact(0.5));
        if axes.iter().all(|along| along.high.floor() - along.low.floor() < MOST_CELLS) {
            return self.blend_along(self.view.axes, &place, [0; 3], reached);
        }
        axes.iter_mut().for_each(|along| along.high += 1.0);
        let color = color_of(self.region(place));
        *reached = hull(*reached, color);
        color
    }

    /// One corner of the square of texels that a linear filter would take.
    pub fn corner(&mut self, [u, v, _]: [Span; 3], corner: [f64; 2]) -> Texel {
        self.region([
            u + Span::exact(corner[0] - 0.5),
            v + Span::exact(corner[1] - 0.5),
            Span::ZERO,
        ])
    }

    /// Filters along the first `axes` axes, with the others fixed at `at`.
    fn blend_along(
        &mut self,
        axes: usize,
        place: &[Span; 3],
        mut at: [i64; 3],
        reached: &mut Color,
    ) -> Color {
        let Some(axis) = axes.checked_sub(1) else {
            let color = color_of(self.texel(at));
            *reached = hull(*reached, color);
            return color;
        };
        let [first, last] = [place[axis].low, place[axis].high].map(|end| end.floor() as i64);
        at[axis] = first;
        let mut before = self.blend_along(axis, place, at, reached);
        let mut color = [Span::EMPTY; 4];
        for cell in first..=last {
            at[axis] = cell + 1;
            let after = self.blend_along(axis, place, at, reached);
            let share = (place[axis] - Span::exact(cell as f64)).clamp(0.0, 1.0);
            color = hull(color, blend(before, after, share));
            before = after;
        }
        color
    }

    /// The hull of the texels that a box touches.
    fn region(&mut self, place: [Span; 3]) -> Texel {
        let ends = place.map(|along| [along.low.floor(), along.high.floor()]);
        let count: f64 = ends.iter().map(|[first, last]| last - first + 1.0).product();
        if !place.iter().all(|along| along.is_bounded()) || count > MOST_VISITED as f64 {
            let texel = self.everywhere(place);
            return self.compared(texel);
        }
        let [xs, ys, zs] = ends.map(|[first, last]| first as i64..=last as i64);
        let mut joined = None;
        for z in zs {
            for y in ys.clone() {
                for x in xs.clone() {
                    let texel = self.texel([x, y, z]);
                    joined = Some(joined.map_or(texel, |all| self.view.codec.join(all, texel)));
                }
            }
        }
        joined.unwrap_or(UNDEFINED)
    }

    fn everywhere(&mut self, place: [Span; 3]) -> Texel {
        let codec = self.view.codec;
        let own = self.level.layer_texels(self.layer);
        let mut texel = self.texels.hull(if self.view.cube { self.level.texels() } else { own });
        let leaves = |axis: usize| {
            self.sampler.address_modes[axis] == AddressMode::ClampToBorder
                && (place[axis].low < 0.0 || place[axis].high >= self.level.extent[axis] as f64)
        };
        if !self.view.cube && (0..self.view.axes).any(leaves) {
            texel = codec.join(texel, self.border());
        }
        if !place.iter().all(|along| along.is_bounded()) {
            // An infinite or NaN coordinate may also miss the image.
            texel = codec.join(texel, [Scalar::ZERO; 4]);
        }
        texel
    }

    fn texel(&mut self, at: [i64; 3]) -> Texel {
        let texel = self.stored_texel(at);
        self.compared(texel)
    }

    fn compared(&self, texel: Texel) -> Texel {
        self.comparison.map_or(texel, |comparison| comparison.apply(texel))
    }

    fn stored_texel(&mut self, mut at: [i64; 3]) -> Texel {
        if self.view.cube {
            return self.cube_texel([at[0], at[1]]);
        }
        for (axis, index) in at.iter_mut().enumerate().take(self.view.axes) {
            match wrap(*index, self.level.extent[axis], self.sampler.address_modes[axis]) {
                Some(wrapped) => *index = wrapped,
                None => return self.border(),
            }
        }
        self.texels.get(self.level.index(self.layer, at))
    }

    fn cube_texel(&mut self, at: [i64; 2]) -> Texel {
        let size = self.level.extent[0];
        let at = at.map(|index| index.clamp(-1, size));
        let inside = at.map(|index| index.clamp(0, size - 1));
        if at[0] != inside[0] && at[1] != inside[1] {
            // Beyond a corner, a device may blend the three texels that meet there in any way.
            let three = [inside, [at[0], inside[1]], [inside[0], at[1]]];
            let [a, b, c] = three.map(|at| self.cube_texel(at));
            return self.view.codec.join(self.view.codec.join(a, b), c);
        }
        let own = self.layer % 6;
        let (face, [x, y]) =
            if at == inside { (own, at) } else { cube::across_edge(own, at, size) };
        self.texels.get(self.level.index(self.layer - own + face, [x, y, 0]))
    }

    fn border(&self) -> Texel {
        let (is_float, color) = match self.sampler.border_color {
            BorderColor::FloatTransparentBlack => (true, [0; 4]),
            BorderColor::IntTransparentBlack => (false, [0; 4]),
            BorderColor::FloatOpaqueBlack => (true, [0, 0, 0, 1]),
            BorderColor::IntOpaqueBlack => (false, [0, 0, 0, 1]),
            BorderColor::FloatOpaqueWhite => (true, [1; 4]),
            BorderColor::IntOpaqueWhite => (false, [1; 4]),
        };
        let codec = self.view.codec;
        if is_float == codec.is_float() { codec.border(color) } else { UNDEFINED }
    }
}

/// `None` for the border.
fn wrap(index: i64, size: i64, mode: AddressMode) -> Option<i64> {
    let mirror = |index: i64| if index < 0 { -1 - index } else { index };
    Some(match mode {
        AddressMode::Repeat => index.rem_euclid(size),
        AddressMode::MirroredRepeat => size - 1 - mirror(index.rem_euclid(2 * size) - size),
        AddressMode::ClampToEdge => index.clamp(0, size - 1),
        AddressMode::ClampToBorder => (0..size).contains(&index).then_some(index)?,
        AddressMode::MirrorClampToEdge => mirror(index).min(size - 1),
    })
}

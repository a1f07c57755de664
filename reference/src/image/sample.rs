//! Sampling and gathering: from coordinates to all that a device may return.

use spvfuzz_job::DeviceInfo;
use spvfuzz_job::{AddressMode, Filter, Sampler};

use super::codec::{Texel, UNDEFINED};
use super::compare::Comparison;
use super::cube;
use super::filter::{Color, Layer, blend, color_of, hull};
use super::leeway::Leeway;
use super::lod::{self, Lod, Vector};
use super::span::Span;
use super::view::{Texels, View};

/// The texel offsets that every device allows.
pub(super) const SURE_OFFSETS: Span = Span { low: -8.0, high: 7.0 };

/// The steps to which a device snaps coordinates, in texels, and levels of detail.
#[derive(Clone, Copy)]
pub(super) struct Precision {
    pub texel: f64,
    pub level: f64,
}

impl Precision {
    pub fn of(device: &DeviceInfo) -> Self {
        let step = |bits: u32| 0.5f64.powi(bits.min(24) as i32);
        Self {
            texel: step(device.sub_texel_precision_bits),
            level: step(device.mipmap_precision_bits),
        }
    }
}

/// Where to sample, after projection.
#[derive(Clone, Copy)]
pub(super) struct Point {
    pub coordinates: Vector,
    pub layer: Span,
    pub offset: Vector,
}

pub(super) struct Texture<'a, T> {
    pub view: View<'a>,
    pub sampler: &'a Sampler,
    pub comparison: Option<Comparison>,
    pub precision: Precision,
    pub texels: &'a mut T,
}

/// A point within one layer.
#[derive(Clone, Copy)]
struct Target {
    layer: usize,
    coordinates: Vector,
    offset: Vector,
}

impl<T: Texels> Texture<'_, T> {
    pub fn sample(&mut self, point: Point, lod: Lod, least_lod: Span) -> Texel {
        let sampler = self.sampler;
        let blends = [sampler.mag_filter, sampler.min_filter, sampler.mipmap_filter];
        if blends.contains(&Filter::Linear) && !self.view.codec.is_float() {
            return UNDEFINED;
        }
        let grid = self.precision.level;
        self.over_targets(point, |texture, target| {
            let level = lod.unclamped(&texture.view, point.coordinates, target.layer % 6, grid);
            let level = lod::clamped(level, sampler, least_lod)
                .map(|level| texture.view.codec.leeway.round(level, grid));
            level.map_or(UNDEFINED, |level| texture.sample_at(target, level))
        })
    }

    /// One of the four texels that a linear filter would take from the first level.
    pub fn gather(&mut self, point: Point, corner: [f64; 2]) -> Texel {
        self.over_targets(point, |texture, target| {
            let (mut layer, place) = texture.layer(target, 0);
            layer.corner(place, corner)
        })
    }

    /// The level that would be read, and the level of detail before clamping.
    pub fn query_lod(&self, coordinates: Vector, lod: Lod) -> [Span; 2] {
        let grid = self.precision.level;
        let unclamped = cube::faces(coordinates)
            .take(if self.view.cube { 6 } else { 1 })
            .map(|face| lod.unclamped(&self.view, coordinates, face, grid))
            .fold(Span::EMPTY, Span::hull);
        let level = lod::clamped(unclamped, self.sampler, Span::ZERO).map(|level| {
            let level = self.view.codec.leeway.round(level, grid).clamp(0.0, self.last_level());
            if self.sampler.mipmap_filter == Filter::Linear { level } else { lod::nearest(level) }
        });
        // A device may cap levels that are far out of range.
        let capped = unclamped.hull(unclamped.clamp(-7.0, 15.0));
        [level.unwrap_or(Span::ANY), if capped.is_bounded() { capped } else { Span::ANY }]
    }

    /// Joins what `read` gives for each layer and face that a point may be on.
    fn over_targets(
        &mut self,
        point: Point,
        mut read: impl FnMut(&mut Self, Target) -> Texel,
    ) -> Texel {
        if !self.allows_offset(point.offset) {
            return UNDEFINED;
        }
        let codec = self.view.codec;
        let last = f64::from(self.view.elements() - 1);
        let elements = lod::nearest(point.layer).clamp(0.0, last);
        let mut joined = None;
        let mut take = |texel| joined = Some(joined.map_or(texel, |all| codec.join(all, texel)));
        for element in elements.low as usize..=elements.high as usize {
            let Point { coordinates, offset, .. } = point;
            if !self.view.cube {
                take(read(self, Target { layer: element, coordinates, offset }));
                continue;
            }
            for face in cube::faces(coordinates) {
                let inside = |at: Span| if at.is_bounded() { at.clamp(0.0, 1.0) } else { at };
                let coordinates = cube::project(face, coordinates).map(inside);
                take(read(self, Target { layer: element * 6 + face, coordinates, offset }));
            }
        }
        joined.unwrap_or(UNDEFINED)
    }

    /// Vulkan excuses devices that get a mirrored offset wrong when it is as large as the level.
    fn allows_offset(&self, offset: Vector) -> bool {
        (0..self.view.axes).filter(|&axis| offset[axis] != Span::ZERO).all(|axis| {
            let smallest = self.view.level(self.view.levels() - 1).extent[axis] as f64;
            let mirrored = self.sampler.address_modes[axis] == AddressMode::MirroredRepeat;
            offset[axis].hull(SURE_OFFSETS) == SURE_OFFSETS
                && !(mirrored && offset[axis].magnitude() >= smallest)
        })
    }

    fn sample_at(&mut self, target: Target, level: Span) -> Texel {
        let Sampler { mag_filter, min_filter, .. } = *self.sampler;
        if level.high <= 0.0 {
            return self.filter_levels(target, Span::ZERO, mag_filter);
        }
        let minified = self.filter_levels(target, level.clamp(0.0, self.last_level()), min_filter);
        if level.low > 0.0 || mag_filter == min_filter {
            return minified;
        }
        self.view.codec.join(minified, self.filter_levels(target, Span::ZERO, mag_filter))
    }

    fn filter_levels(&mut self, target: Target, level: Span, filter: Filter) -> Texel {
        let between = self.sampler.mipmap_filter == Filter::Linear && self.last_level() > 0.0;
        let levels = if between { level.snapped(1.0) } else { lod::nearest(level) };
        let levels = levels.low as u32..=levels.high as u32;
        if filter == Filter::Nearest && !between {
            let codec = self.view.codec;
            let texels = levels.map(|level| {
                let (mut layer, place) = self.layer(target, level);
                layer.nearest(place)
            });
            return texels.reduce(|a, b| codec.join(a, b)).unwrap_or(UNDEFINED);
        }
        let mut reached = [Span::EMPTY; 4];
        let mut color = [Span::EMPTY; 4];
        let mut finer = None;
        for number in levels.clone() {
            let own = self.filter_level(target, number, filter, &mut reached);
            let share = (level - Span::exact(f64::from(number) - 1.0)).clamp(0.0, 1.0);
            match finer.replace(own) {
                _ if !between || levels.start() == levels.end() => color = hull(color, own),
                Some(finer) => color = hull(color, blend(finer, own, share)),
                None => {}
            }
        }
        // The results of comparisons may be weighed in any way.
        if self.comparison.is_some() && self.view.codec.leeway != Leeway::None {
            color = reached;
        }
        let blends = usize::from(between) + usize::from(filter == Filter::Linear) * self.view.axes;
        self.with_filter_error(color, reached, blends)
    }

    fn filter_level(
        &mut self,
        at: Target,
        level: u32,
        filter: Filter,
        reached: &mut Color,
    ) -> Color {
        let (mut layer, place) = self.layer(at, level);
        if filter == Filter::Linear {
            return layer.linear(place, reached);
        }
        let color = color_of(layer.nearest(place));
        *reached = hull(*reached, color);
        color
    }

    /// Each blend in a row may round to the format's own precision.
    fn with_filter_error(&self, color: Color, reached: Color, blends: usize) -> Texel {
        [0, 1, 2, 3].map(|index| {
            let (spread, magnitude) = (reached[index].radius() * 2.0, reached[index].magnitude());
            let error = self.view.codec.channel(index).map_or(0.0, |channel| {
                let rounding = channel.step(magnitude) * blends as f64;
                rounding.min(spread) + channel.filter_noise(magnitude)
            });
            let leeway = self.view.codec.leeway;
            let span = if magnitude.is_finite() { color[index] } else { Span::ANY };
            leeway.float(span.widened(leeway.of(error)), 32)
        })
    }

    fn layer(&mut self, target: Target, level: u32) -> (Layer<'_, T>, Vector) {
        let layer = Layer {
            view: self.view,
            sampler: self.sampler,
            comparison: self.comparison,
            texels: &mut *self.texels,
            level: self.view.level(level),
            layer: target.layer,
            grid: self.precision.texel,
        };
        let place = layer.place(target.coordinates, target.offset);
        (layer, place)
    }

    fn last_level(&self) -> f64 {
        f64::from(self.view.levels() - 1)
    }
}

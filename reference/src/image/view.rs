//! An image as one descriptor and one image type show it.

use std::ops::Range;

use spvfuzz_job::ImageShape;

use super::codec::{Codec, Texel};

/// A region with more texels is taken to reach a whole layer or level, whose hull is kept at hand.
pub(super) const MOST_VISITED: usize = 256;

/// The texels of an image, by their index in its buffer.
pub(super) trait Texels {
    fn get(&mut self, index: usize) -> Texel;

    /// A texel that allows all that any of these does.
    fn hull(&mut self, indices: Range<usize>) -> Texel;
}

#[derive(Clone, Copy)]
pub(super) struct View<'a> {
    pub codec: &'a Codec,
    pub shape: ImageShape,
    pub base_level: u32,
    /// How many coordinates name a texel within a layer.
    pub axes: usize,
    pub cube: bool,
    pub arrayed: bool,
}

/// One mip level of a view.
#[derive(Clone, Copy)]
pub(super) struct Level {
    pub extent: [i64; 3],
    layers: usize,
    first: usize,
}

impl View<'_> {
    pub fn levels(&self) -> u32 {
        self.shape.mip_levels - self.base_level
    }

    /// Layers, or whole cubes.
    pub fn elements(&self) -> u32 {
        match (self.arrayed, self.cube) {
            (false, _) => 1,
            (true, false) => self.shape.layers,
            (true, true) => self.shape.layers / 6,
        }
    }

    pub fn layers(&self) -> u32 {
        self.elements() * if self.cube { 6 } else { 1 }
    }

    pub fn level(&self, level: u32) -> Level {
        let level = self.base_level + level;
        Level {
            extent: self.shape.level_extent(level).map(i64::from),
            layers: self.shape.layers as usize,
            first: self.shape.texels_before(level),
        }
    }
}

impl Level {
    pub fn index(&self, layer: usize, [x, y, z]: [i64; 3]) -> usize {
        let [width, height, depth] = self.extent;
        self.first + (((layer as i64 * depth + z) * height + y) * width + x) as usize
    }

    pub fn layer_texels(&self, layer: usize) -> Range<usize> {
        self.index(layer, [0; 3])..self.index(layer + 1, [0; 3])
    }

    pub fn texels(&self) -> Range<usize> {
        self.first..self.index(self.layers, [0; 3])
    }
}

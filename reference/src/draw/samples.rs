//! Multisampling.
//!
//! Vulkan lets a device share a pixel's samples among invocations as it likes. So each sample is
//! drawn apart, with inputs that allow for any invocation that may include it.

/// Vulkan's standard locations of 1, 2, 4 and 8 samples in turn, in sixteenths of a pixel.
#[rustfmt::skip]
const LOCATIONS: [[u8; 2]; 15] = [
    [8, 8],
    [12, 12], [4, 4],
    [6, 2], [14, 6], [2, 10], [10, 14],
    [9, 5], [7, 11], [13, 9], [5, 3], [3, 13], [1, 7], [11, 15], [15, 1],
];

/// One sample of each pixel.
#[derive(Clone, Copy)]
pub(super) struct Sample {
    pub index: u32,
    pub count: u32,
}

impl Sample {
    pub const MOST: u32 = 8;

    /// Where it lies, from the pixel's upper left corner.
    pub fn location(self) -> [f64; 2] {
        LOCATIONS[(self.count - 1 + self.index) as usize].map(|at| f64::from(at) / 16.0)
    }

    pub fn all(count: u32) -> impl Iterator<Item = Self> {
        (0..count).map(move |index| Self { index, count })
    }
}

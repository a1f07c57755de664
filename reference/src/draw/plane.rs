//! The texels of one attachment, for one sample of each pixel.

use spvfuzz_job::Graphics;

use crate::Refusal;
use crate::image::{Codec, ROUNDING, Span, Texel};
use crate::memory::Actor;
use crate::program::unsupported;
use crate::value::{Number, Scalar};
use crate::world::World;

pub(super) struct Plane {
    buffer: usize,
    pub codec: Codec,
    /// The index of its first texel, and the texels in each row.
    first: usize,
    width: usize,
}

impl Plane {
    pub fn new(
        world: &World,
        graphics: &Graphics,
        buffer: usize,
        sample: u32,
    ) -> Result<Self, Refusal> {
        let (image, level) = (&world.job.buffers[buffer], graphics.mip_level_of(buffer));
        let plane = image.format().zip(image.image).and_then(|(format, shape)| {
            let (codec, [width, height, _]) =
                (Codec::new(format, world.leeway), shape.level_extent(level));
            let fits = level < shape.mip_levels
                && (graphics.framebuffer[0] <= width && graphics.framebuffer[1] <= height)
                && (shape.layers > 0 && sample < shape.samples())
                && shape.texels_before(level + 1) * codec.texel_bytes <= image.bytes.len();
            fits.then(|| {
                let first = shape.texels_before(level) + (sample * width * height) as usize;
                Self { buffer, codec, first, width: width as usize }
            })
        });
        plane.ok_or_else(|| unsupported("an attachment that does not hold the framebuffer"))
    }

    fn start(&self, [x, y]: [u32; 2]) -> usize {
        (self.first + y as usize * self.width + x as usize) * self.codec.texel_bytes
    }

    pub fn load(&self, world: &World, pixel: [u32; 2]) -> Texel {
        let (start, buffer) = (self.start(pixel), &world.buffers[self.buffer]);
        self.codec.decode(|offset, ty: Number| buffer.read(start + offset, ty.width() as usize / 8))
    }

    /// Unless `certain`, the pixel may also keep what it has.
    pub fn store(
        &self,
        world: &mut World,
        pixel: [u32; 2],
        texel: Texel,
        actor: Actor,
        certain: bool,
    ) {
        let (start, buffer) = (self.start(pixel), &mut world.buffers[self.buffer]);
        for (offset, ty, mut value) in self.codec.encode(texel) {
            if !certain {
                let old = buffer.read(start + offset, ty.width() as usize / 8);
                value = self.codec.join_pieces(old, value, ty);
            }
            buffer.write(start + offset, ty, value, actor);
        }
    }

    /// A depth as the value to store. A float has too few bits to be scaled exactly to a code of 24.
    pub fn depth_value(&self, depth: Span) -> Scalar {
        let leeway = self.codec.leeway;
        match depth {
            Span::ZERO => Scalar::ZERO,
            _ if self.codec.step(1.0) == 0.0 || depth == Span::exact(1.0) => {
                leeway.float(depth, 32)
            }
            _ => leeway.float(depth.widened(leeway.of(ROUNDING)), 32),
        }
    }

    pub fn fill(&self, world: &mut World, size: [u32; 2], texel: Texel) -> Result<(), Refusal> {
        let pieces = self.codec.encode(texel);
        world.spend(u64::from(size[0]) * u64::from(size[1]))?;
        for start in pixels(size).map(|pixel| self.start(pixel)) {
            for &(offset, ty, value) in &pieces {
                world.buffers[self.buffer].write(start + offset, ty, value, 0);
            }
        }
        Ok(())
    }
}

pub(super) fn pixels([width, height]: [u32; 2]) -> impl Iterator<Item = [u32; 2]> {
    (0..height).flat_map(move |y| (0..width).map(move |x| [x, y]))
}

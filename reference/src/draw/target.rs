//! A pipeline's colour attachments.

use spvfuzz_job::{Attachment, Graphics};

use crate::Refusal;
use crate::image::{Codec, Texel, UNDEFINED};
use crate::memory::Actor;
use crate::program::{Address, Port, unsupported};
use crate::value::Scalar;
use crate::world::World;

struct Target {
    buffer: usize,
    location: u32,
    codec: Codec,
    /// The index of its mip level's first texel, and the texels in each row.
    first: usize,
    width: usize,
    /// The outputs that give its channels. Any other channel is undefined once it is drawn to.
    outputs: [Option<Port>; 4],
}

pub(super) struct Targets {
    size: [u32; 2],
    targets: Vec<Target>,
}

impl Target {
    fn new(world: &World, attachment: &Attachment, size: [u32; 2]) -> Option<Self> {
        let &Attachment { location, buffer, mip_level } = attachment;
        let image = &world.job.buffers[buffer];
        let (codec, shape) = (Codec::new(image.format()?, world.leeway), image.image?);
        let [width, height, _] = shape.level_extent(mip_level);
        let fits = mip_level < shape.mip_levels
            && (size[0] <= width && size[1] <= height && shape.layers > 0)
            && shape.texels_before(mip_level + 1) * codec.texel_bytes <= image.bytes.len();
        let (first, width) = (shape.texels_before(mip_level.min(shape.mip_levels)), width as usize);
        fits.then_some(Self { buffer, location, codec, first, width, outputs: [None; 4] })
    }

    /// Unless `certain`, the pixel may also keep what it has.
    fn store(
        &self,
        world: &mut World,
        [x, y]: [u32; 2],
        texel: Texel,
        actor: Actor,
        certain: bool,
    ) {
        let start = (self.first + y as usize * self.width + x as usize) * self.codec.texel_bytes;
        let buffer = &mut world.buffers[self.buffer];
        for (offset, ty, mut value) in self.codec.encode(texel) {
            if !certain {
                let old = buffer.read(start + offset, ty.width() as usize / 8);
                value = self.codec.join_pieces(old, value, ty);
            }
            buffer.write(start + offset, ty, value, actor);
        }
    }
}

impl Targets {
    pub fn new(world: &World, graphics: &Graphics) -> Result<Self, Refusal> {
        let size = graphics.framebuffer;
        let targets = graphics.color.iter().map(|color| Target::new(world, color, size));
        let targets = (targets.collect::<Option<_>>())
            .ok_or_else(|| unsupported("an attachment that does not hold the framebuffer"))?;
        Ok(Self { size, targets })
    }

    /// Integer attachments take the bits of the floats.
    pub fn clear(&self, world: &mut World, color: [f32; 4]) -> Result<(), Refusal> {
        let [width, height] = self.size;
        for target in &self.targets {
            let is_wide = target.codec.number.width() == 64;
            let pieces =
                target.codec.encode(if is_wide { UNDEFINED } else { color.map(Scalar::from) });
            world.spend(u64::from(width) * u64::from(height))?;
            for y in 0..height as usize {
                for x in 0..width as usize {
                    let start = (target.first + y * target.width + x) * target.codec.texel_bytes;
                    for &(offset, ty, value) in &pieces {
                        world.buffers[target.buffer].write(start + offset, ty, value, 0);
                    }
                }
            }
        }
        Ok(())
    }

    /// Matches a fragment stage's outputs to the attachments' channels.
    pub fn connect(&mut self, outputs: &[Port]) {
        for target in &mut self.targets {
            target.outputs = [0, 1, 2, 3].map(|component| {
                let address = Address::Location { location: target.location, component };
                let mut ports = outputs.iter().filter(|port| port.address == address);
                // Two outputs share an address only for blending with two sources.
                let only = ports.next().filter(|_| ports.next().is_none());
                only.filter(|port| target.codec.gives(port.ty)).copied()
            });
        }
    }

    /// Writes the outputs in a fragment's registers. With no registers, it frees the pixel.
    pub fn write(
        &self,
        world: &mut World,
        pixel: [u32; 2],
        registers: &[Scalar],
        actor: Actor,
        certain: bool,
    ) {
        for target in &self.targets {
            let Codec { leeway, number, .. } = target.codec;
            let value =
                |port: Port| Some(leeway.convert(*registers.get(port.slot)?, port.ty, number));
            let texel = target.outputs.map(|port| port.and_then(value).unwrap_or(Scalar::ANY));
            let given = target.outputs.iter().filter_map(|port| registers.get((*port)?.slot));
            world.spoiled_stores +=
                given.filter(|it| certain && it.is_surely_tainted()).count() as u64;
            target.store(world, pixel, texel, actor, certain);
        }
    }
}

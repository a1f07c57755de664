//! A pipeline's colour attachments.

use spvfuzz_job::{Blend, Graphics};

use super::blend::blend;
use super::plane::{Plane, pixels};
use crate::Refusal;
use crate::image::{Codec, FIXED_FUNCTION_ERROR, Leeway, Span, Texel, UNDEFINED};
use crate::memory::Actor;
use crate::program::{Address, Port};
use crate::value::{Number, Scalar};
use crate::world::World;

struct Target {
    plane: Plane,
    /// The outputs that give the channels of its first and second colours. Any other is undefined.
    outputs: [[Option<Port>; 4]; 2],
}

pub(super) struct Targets {
    targets: Vec<Target>,
    pub blend: Option<[Blend; 2]>,
}

impl Targets {
    /// Matches a fragment stage's outputs to the attachments' channels.
    pub fn new(
        world: &World,
        graphics: &Graphics,
        sample: u32,
        outputs: &[Port],
    ) -> Result<Self, Refusal> {
        let targets = graphics.color.iter().map(|color| {
            let plane = Plane::new(world, graphics, color.buffer, sample)?;
            let output = |is_second: bool, component| {
                let address = Address::Location { location: color.location, component };
                let mut ports = outputs.iter().copied();
                let port =
                    ports.find(|it| it.address == address && it.is_second_source == is_second);
                port.filter(|port| plane.codec.gives(port.ty))
            };
            let outputs = [false, true].map(|own| [0, 1, 2, 3].map(|at| output(own, at)));
            Ok(Target { plane, outputs })
        });
        Ok(Self { targets: targets.collect::<Result<_, Refusal>>()?, blend: graphics.state.blend })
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
        for Target { plane, outputs } in &self.targets {
            let Codec { leeway, number, .. } = plane.codec;
            let value =
                |port: Port| Some(leeway.convert(*registers.get(port.slot)?, port.ty, number));
            let color = |index: usize| {
                outputs[index].map(|port| port.and_then(value).unwrap_or(Scalar::ANY))
            };
            let given = outputs[0].iter().filter_map(|port| registers.get((*port)?.slot));
            world.spoiled_stores +=
                given.filter(|it| certain && it.is_surely_tainted()).count() as u64;
            let texel = match self.blend {
                None => color(0),
                Some(_) if number != Number::F32 => UNDEFINED,
                Some(state) => {
                    blend(state, &plane.codec, [0, 1].map(color), plane.load(world, pixel))
                }
            };
            plane.store(world, pixel, texel, actor, certain);
        }
    }
}

/// Resolves the multisampled attachments. A device may weigh the samples as it likes.
pub(super) fn resolve(world: &mut World, graphics: &Graphics) -> Result<(), Refusal> {
    for (color, &buffer) in graphics.color.iter().zip(&graphics.resolves) {
        let planes = (0..world.job.samples_of(color.buffer))
            .map(|sample| Plane::new(world, graphics, color.buffer, sample));
        let (planes, to) =
            (planes.collect::<Result<Vec<_>, _>>()?, Plane::new(world, graphics, buffer, 0)?);
        for pixel in pixels(graphics.framebuffer) {
            world.spend(planes.len() as u64)?;
            let samples = Vec::from_iter(planes.iter().map(|plane| plane.load(world, pixel)));
            to.store(world, pixel, resolved(&to.codec, &samples), 0, true);
        }
    }
    Ok(())
}

fn resolved(codec: &Codec, samples: &[Texel]) -> Texel {
    let hull = samples.iter().fold(samples[0], |all, &own| codec.join(all, own));
    [0, 1, 2, 3].map(|channel| {
        let spans = samples.iter().map(|texel| Span::of_float(texel[channel], 32));
        let span = Span::of_float(hull[channel], 32);
        match (codec.is_float(), codec.leeway) {
            (false, Leeway::None) => samples[0][channel],
            (false, _) => hull[channel],
            (true, Leeway::None) => {
                let sum = spans.fold(Span::ZERO, |sum, own| sum + own);
                codec.leeway.float(sum.scaled(1.0 / samples.len() as f64), 32)
            }
            (true, _) => {
                let size = span.magnitude();
                let error = codec.step(size) + size * FIXED_FUNCTION_ERROR + codec.least_normal();
                codec.leeway.float(span.widened(error), 32)
            }
        }
    })
}

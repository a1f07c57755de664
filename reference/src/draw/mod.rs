//! Draws and clears: from vertices to the texels of attachments.

mod clip;
mod coverage;
mod shading;
mod target;
mod triangle;
mod varyings;
mod vertex;
mod weights;

use std::rc::Rc;

use rustc_hash::FxHashSet;
use spvfuzz_job::{Command, Draw, Graphics, Job, Stage, Viewport};

pub use shading::Shading;

use crate::Refusal;
use crate::program::unsupported;
use crate::run::Stages;
use crate::world::World;
use coverage::Scan;
use shading::Shader;
use target::Targets;
use triangle::Screen;

pub fn clear(world: &mut World, pipeline: usize, color: [f32; 4]) -> Result<(), Refusal> {
    Targets::new(world, graphics(world.job, pipeline)?)?.clear(world, color)
}

pub fn draw<'a>(
    world: &mut World<'a>,
    stages: &mut Stages<'a>,
    pipeline: usize,
    draw: &Draw,
) -> Result<(), Refusal> {
    let graphics = graphics(world.job, pipeline)?;
    check_no_feedback(world.job, pipeline, graphics)?;
    let screen = screen(world, graphics);
    let machine = stages.machine(world, pipeline, Stage::Vertex)?;
    let primitives = vertex::primitives(world, machine, graphics, &screen, draw)?;
    let outputs = machine.program.outputs.clone();
    let machine = stages.machine(world, pipeline, Stage::Fragment)?;
    let targets = Targets::new(world, graphics)?;
    let mut shader = Shader::new(machine, &outputs, Rc::new(screen), targets)?;
    let wanted = wanted_quads(world, pipeline, graphics);
    let mut scan = Scan::new(&screen, &primitives);
    for y in (0..screen.size[1]).step_by(2) {
        for quad in scan.row(y, world)? {
            if wanted.as_ref().is_none_or(|wanted| wanted.contains(&quad.origin)) {
                shader.shade(world, &quad, &primitives)?;
            } else {
                shader.skip(world, &quad);
            }
        }
    }
    shader.run_helpers(world, &primitives)
}

fn graphics(job: &Job, pipeline: usize) -> Result<&Graphics, Refusal> {
    let graphics = job.pipelines[pipeline].graphics.as_ref();
    graphics.ok_or_else(|| unsupported("a draw or a clear with a compute pipeline"))
}

fn screen(world: &World, graphics: &Graphics) -> Screen {
    let size = graphics.framebuffer;
    let whole = Viewport { origin: [0.0; 2], size: size.map(|n| n as f32), depth: [0.0, 1.0] };
    let grid = 0.5f64.powi(world.device.sub_pixel_precision_bits.min(24) as i32);
    Screen { size, viewport: graphics.viewport.unwrap_or(whole), grid, leeway: world.leeway }
}

fn check_no_feedback(job: &Job, pipeline: usize, graphics: &Graphics) -> Result<(), Refusal> {
    let mut descriptors = job.pipelines[pipeline].bindings.iter().flat_map(|b| &b.descriptors);
    let shows_attachment = descriptors.any(|descriptor| {
        graphics.color.iter().any(|attachment| {
            descriptor.buffer == Some(attachment.buffer)
                && descriptor.base_mip_level <= attachment.mip_level
        })
    });
    if shows_attachment { Err(unsupported("a draw that reads its own attachment")) } else { Ok(()) }
}

/// The corners of the quads to shade, or `None` for all of them. All are needed if a fragment may
/// store, or if anything else may read the picture.
fn wanted_quads(
    world: &World,
    pipeline: usize,
    graphics: &Graphics,
) -> Option<FxHashSet<[u32; 2]>> {
    let (job, pixels) = (world.job, world.options.pixels.as_ref()?);
    let is_drawn = |buffer: usize| graphics.color.iter().any(|color| color.buffer == buffer);
    let stores = job.pipelines[pipeline].bindings.iter().any(|binding| binding.kind.is_writable());
    let bindings = job.pipelines.iter().flat_map(|pipeline| &pipeline.bindings);
    let bound = bindings.flat_map(|binding| &binding.descriptors).filter_map(|each| each.buffer);
    let copied = job.commands.iter().filter_map(|command| match *command {
        Command::Copy { from, .. } => Some(from),
        _ => None,
    });
    let is_read = bound.chain(copied).any(is_drawn);
    (!stores && !is_read).then(|| pixels.iter().map(|pixel| pixel.map(|n| n & !1)).collect())
}

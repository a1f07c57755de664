//! Draws and clears: from vertices to the texels of attachments.

mod blend;
mod clip;
mod coverage;
mod depth_stencil;
mod geometry;
mod mesh;
mod plane;
mod samples;
mod setup;
mod shading;
mod target;
mod tessellation;
mod triangle;
mod values;
mod varyings;
mod vertex;
mod weights;

use std::rc::Rc;

use rustc_hash::FxHashSet;
use spvfuzz_job::{ClearValues, Command, Draw, Graphics, Job, PolygonMode, Stage, Viewport};

pub use shading::{Place, Shading};

use crate::Refusal;
use crate::image::{Span, UNDEFINED};
use crate::program::unsupported;
use crate::run::Stages;
use crate::value::Scalar;
use crate::world::World;
use coverage::Scan;
use plane::Plane;
use samples::Sample;
use setup::Used;
use shading::Shader;
use triangle::Screen;
use values::Assembled;

/// Integer colour attachments take the bits of the floats.
pub fn clear(
    world: &mut World,
    pipeline: usize,
    color: [f32; 4],
    others: ClearValues,
) -> Result<(), Refusal> {
    let graphics = graphics(world.job, pipeline)?;
    for buffer in graphics.attachments() {
        for sample in 0..world.job.samples_of(buffer) {
            let plane = Plane::new(world, graphics, buffer, sample)?;
            let texel = match Some(buffer) {
                own if own == graphics.depth => {
                    [plane.depth_value(Span::exact(others.depth.into())); 4]
                }
                own if own == graphics.stencil => [u32::from(others.stencil).into(); 4],
                _ if plane.codec.number.width() == 64 => UNDEFINED,
                _ => color.map(Scalar::from),
            };
            plane.fill(world, graphics.framebuffer, texel)?;
        }
    }
    target::resolve(world, graphics)
}

pub fn draw<'a>(
    world: &mut World<'a>,
    stages: &mut Stages<'a>,
    pipeline: usize,
    draw: &Draw,
) -> Result<(), Refusal> {
    let graphics = graphics(world.job, pipeline)?;
    let samples = world.job.samples_in(graphics);
    check_no_feedback(world.job, pipeline, graphics)?;
    if graphics.state.polygon_mode != PolygonMode::Fill || graphics.state.depth.bias != [0.0; 3] {
        return Err(unsupported("a depth bias, or polygons that are not filled"));
    } else if samples > Sample::MOST || !samples.is_power_of_two() {
        return Err(unsupported(format_args!("{samples} samples in a pixel")));
    }
    let (assembled, last) = assemble(world, stages, pipeline, draw)?;
    let used = Used::of(&stages.machine(world, pipeline, last)?.program, &assembled)?;
    let Some(outputs) = assembled.first().map(|first| &first.vertices[0].ports) else {
        return target::resolve(world, graphics);
    };
    let machine = stages.machine(world, pipeline, Stage::Fragment)?;
    let wanted = wanted_quads(world, pipeline, graphics);
    let mut helpers = Vec::new();
    for sample in Sample::all(samples) {
        let screen = Rc::new(screen(world, graphics, sample));
        let primitives = setup::primitives(&screen, used, &assembled)?;
        let mut shader =
            Shader::new(world, &machine.program, graphics, outputs, Rc::clone(&screen))?;
        let mut scan = Scan::new(&screen, &primitives);
        for y in (0..screen.size[1]).step_by(2) {
            for quad in scan.row(y, world)? {
                if wanted.as_ref().is_none_or(|wanted| wanted.contains(&quad.origin)) {
                    shader.shade(world, machine, quad, &primitives)?;
                } else {
                    shader.skip(world, &quad);
                }
            }
        }
        helpers.push((shader, primitives));
    }
    for (shader, primitives) in helpers {
        shader.run_helpers(world, machine, &primitives)?;
    }
    target::resolve(world, graphics)
}

/// Runs the stages before the rasterizer. Gives their primitives, and the last of them.
fn assemble<'a>(
    world: &mut World<'a>,
    stages: &mut Stages<'a>,
    pipeline: usize,
    draw: &Draw,
) -> Result<(Vec<Assembled>, Stage), Refusal> {
    if let Draw::Mesh { groups } = *draw {
        return Ok((mesh::primitives(world, stages, pipeline, groups)?, Stage::Mesh));
    }
    let (job, mut last) = (world.job, Stage::Vertex);
    let has = |stage| job.pipelines[pipeline].stages.iter().any(|own| own.stage == stage);
    let machine = stages.machine(world, pipeline, last)?;
    let mut primitives = vertex::primitives(world, machine, graphics(job, pipeline)?, draw)?;
    if has(Stage::TessellationEvaluation) {
        primitives = tessellation::points(world, stages, pipeline, &primitives)?;
        last = Stage::TessellationEvaluation;
    }
    if has(Stage::Geometry) {
        let machine = stages.machine(world, pipeline, Stage::Geometry)?;
        primitives = geometry::emitted(world, machine, &primitives, last == Stage::Vertex)?;
        last = Stage::Geometry;
    }
    Ok((primitives, last))
}

fn graphics(job: &Job, pipeline: usize) -> Result<&Graphics, Refusal> {
    let graphics = job.pipelines[pipeline].graphics.as_ref();
    graphics.ok_or_else(|| unsupported("a draw or a clear with a compute pipeline"))
}

fn screen(world: &World, graphics: &Graphics, sample: Sample) -> Screen {
    let size = graphics.framebuffer;
    let whole = Viewport { origin: [0.0; 2], size: size.map(|n| n as f32), depth: [0.0, 1.0] };
    let grid = 0.5f64.powi(world.device.sub_pixel_precision_bits.min(24) as i32);
    let (viewport, clamps_depth) =
        (graphics.viewport.unwrap_or(whole), graphics.state.depth.clamps);
    Screen { size, viewport, grid, leeway: world.leeway, sample, clamps_depth }
}

fn check_no_feedback(job: &Job, pipeline: usize, graphics: &Graphics) -> Result<(), Refusal> {
    let mut descriptors = job.pipelines[pipeline].bindings.iter().flat_map(|b| &b.descriptors);
    let shows_attachment = descriptors.any(|descriptor| {
        graphics.targets().any(|buffer| {
            descriptor.buffer == Some(buffer)
                && descriptor.base_mip_level <= graphics.mip_level_of(buffer)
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
    let is_drawn = |buffer: usize| graphics.targets().any(|own| own == buffer);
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

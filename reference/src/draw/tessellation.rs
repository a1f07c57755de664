//! Runs the two tessellation stages, and the tessellator between them.
//!
//! Vulkan says which points the tessellator makes, but not how it joins them into triangles. So only
//! `PointMode` is judged.

use std::rc::Rc;

use smallvec::smallvec;
use spirv::{BuiltIn, ExecutionMode as Mode};
use spvfuzz_job::Stage;

use super::values::{Assembled, Values, inputs_from};
use crate::image::Span;
use crate::machine::Start;
use crate::program::{Address, Port, invalid, unsupported};
use crate::run::Stages;
use crate::value::Scalar;
use crate::world::World;
use crate::{InvocationId, Refusal};

/// Every device can cut an edge into this many segments.
const SURE_LEVEL: f64 = 63.0;
/// No device has larger patches.
const MAX_PATCH_SIZE: u32 = 64;
/// Tessellators work in 16-bit fixed point, and add up the error of one segment along an edge.
const COORDINATE_ERROR: f64 = 1.0 / 1024.0;

pub(super) fn points<'a>(
    world: &mut World<'a>,
    stages: &mut Stages<'a>,
    pipeline: usize,
    patches: &[Assembled],
) -> Result<Vec<Assembled>, Refusal> {
    let mut modes = Vec::new();
    for stage in [Stage::TessellationControl, Stage::TessellationEvaluation] {
        modes.extend(stages.machine(world, pipeline, stage)?.program.execution_modes());
    }
    let has = |wanted| modes.iter().any(|&(mode, _)| mode == wanted);
    let size = modes.iter().find(|own| own.0 == Mode::OutputVertices).map(|own| own.1);
    let size = size.filter(|size| (1..=MAX_PATCH_SIZE).contains(size));
    let size = size.ok_or_else(|| invalid("a patch has no size"))?;
    if !has(Mode::PointMode) {
        return Err(unsupported("tessellation into triangles or lines"));
    }
    let mut points = Vec::new();
    for patch in patches {
        let id =
            |stage, index| InvocationId::Primitive { stage, id: patch.id.sample() as u32, index };
        let machine = stages.machine(world, pipeline, Stage::TessellationControl)?;
        let inputs = (0..size).map(|index| {
            inputs_from(&patch.vertices, &machine.program.inputs, |port| match port.address {
                Address::BuiltIn(BuiltIn::InvocationId, _) => Some(index.into()),
                _ => patch_input(port, patch.id, patch.vertices.len()),
            })
        });
        let inputs: Vec<_> = inputs.collect::<Result<_, _>>()?;
        let batch = (0..size).zip(&inputs);
        let batch = batch.map(|(n, own)| Start::live(id(Stage::TessellationControl, n), own));
        machine.run_workgroup(world, size as usize, &[], batch)?;
        let outputs = |element| {
            let ports = machine.program.outputs.iter().filter(|port| port.element == element);
            Values::read(ports.copied(), &world.workgroup)
        };
        let vertices = Vec::from_iter((0..size).map(|index| Rc::new(outputs(Some(index)))));
        let shared = outputs(None);

        let machine = stages.machine(world, pipeline, Stage::TessellationEvaluation)?;
        for (index, point) in (0..).zip(Tessellator::new(&shared, has).points()?) {
            let inputs = inputs_from(&vertices, &machine.program.inputs, |port| {
                if let Address::BuiltIn(BuiltIn::TessCoord, axis @ 0..3) = port.address {
                    let at = point[axis as usize];
                    // Vulkan's rules of symmetry make the ends and the middle of an edge exact.
                    let is_exact = point.iter().all(|own| (own * 2.0).fract() == 0.0);
                    let error = if is_exact { 0.0 } else { COORDINATE_ERROR };
                    let span = Span::around(at, world.leeway.of(error)).clamp(0.0, 1.0);
                    return Some(if at == 0.0 {
                        Scalar::ZERO
                    } else {
                        world.leeway.float(span, 32)
                    });
                }
                let fed = port.source_among(&shared.ports).map(|index| shared.scalars[index]);
                patch_input(port, patch.id, vertices.len()).or(fed)
            })?;
            world.spend(inputs.len() as u64)?;
            machine.run(world, [Start::live(id(Stage::TessellationEvaluation, index), &inputs)])?;
            let outputs =
                Values::read(machine.program.outputs.iter().copied(), machine.registers());
            let vertices = smallvec![Rc::new(outputs)];
            points.push(Assembled { vertices, id: patch.id, is_ordered: false });
        }
    }
    Ok(points)
}

fn patch_input(port: &Port, id: Scalar, size: usize) -> Option<Scalar> {
    match port.address {
        Address::BuiltIn(BuiltIn::PrimitiveId, _) => Some(id),
        Address::BuiltIn(BuiltIn::PatchVertices, _) => Some((size as u32).into()),
        _ => None,
    }
}

type Point = [f64; 3];

struct Tessellator {
    outer: Vec<Span>,
    inner: Vec<Span>,
    domain: Mode,
    spacing: Mode,
}

impl Tessellator {
    fn new(patch: &Values, has: impl Fn(Mode) -> bool) -> Self {
        let one_of = |modes: [Mode; 2], rest| modes.into_iter().find(|&it| has(it)).unwrap_or(rest);
        let levels = |name, count| {
            let mut levels = patch.spans(name);
            levels.resize(count, Span::ANY);
            levels
        };
        Self {
            outer: levels(BuiltIn::TessLevelOuter, 4),
            inner: levels(BuiltIn::TessLevelInner, 2),
            domain: one_of([Mode::Quads, Mode::Isolines], Mode::Triangles),
            spacing: one_of(
                [Mode::SpacingFractionalEven, Mode::SpacingFractionalOdd],
                Mode::SpacingEqual,
            ),
        }
    }

    /// How many segments a level gives, if they are of equal length on every device.
    fn segments(level: Span, spacing: Mode) -> Result<u32, Refusal> {
        let least = if spacing == Mode::SpacingFractionalEven { 2.0 } else { 1.0 };
        let Span { low, high } = level.clamp(least, f64::INFINITY);
        let is_even = match spacing {
            Mode::SpacingEqual => low.ceil() == high.ceil(),
            _ => low == high && (low - least) % 2.0 == 0.0,
        };
        match is_even && high <= SURE_LEVEL {
            true => Ok(high.ceil() as u32),
            false => Err(unsupported("a tessellation level that leaves the points to the device")),
        }
    }

    fn points(&self) -> Result<Vec<Point>, Refusal> {
        let (edges, axes) = match self.domain {
            Mode::Isolines => (2, 0),
            Mode::Quads => (4, 2),
            _ => (3, 1),
        };
        let outer = &self.outer[..edges];
        if outer.iter().any(|level| level.high <= 0.0) {
            return Ok(Vec::new());
        } else if outer.iter().any(|level| level.low <= 0.0) {
            return Err(unsupported("a patch that may or may not be discarded"));
        }
        let share = |step: u32, steps: u32| f64::from(step) / f64::from(steps);
        if self.domain == Mode::Isolines {
            let lines = Self::segments(outer[0], Mode::SpacingEqual)?;
            let steps = Self::segments(outer[1], self.spacing)?;
            let line = |v| (0..=steps).map(move |u| [share(u, steps), share(v, lines), 0.0]);
            return Ok((0..lines).flat_map(line).collect());
        }
        let count = |levels: &[Span]| -> Result<Vec<u32>, Refusal> {
            levels.iter().map(|&level| Self::segments(level, self.spacing)).collect()
        };
        let (outer, inner) = (count(outer)?, count(&self.inner[..axes])?);
        let is_plain = outer.iter().chain(&inner).all(|&steps| steps == 1);
        // An inner level of 1 then counts as a little more, which only equal spacing defines. The
        // specification and the drivers disagree on which inner level goes with which axis.
        let steps = if is_plain { 1 } else { inner[0].max(2) };
        if !is_plain && inner.contains(&1) && self.spacing != Mode::SpacingEqual
            || inner.iter().any(|&own| own.max(2) != steps.max(2))
        {
            return Err(unsupported(
                "inner tessellation levels that leave the points to the device",
            ));
        }
        let mut points = Vec::new();
        if self.domain == Mode::Quads {
            let corners = [[0.0, 1.0, 0.0], [0.0; 3], [1.0, 0.0, 0.0], [1.0, 1.0, 0.0]];
            add_ring(&corners, &outer, &mut points);
            let row = |v| (1..steps).map(move |u| [share(u, steps), share(v, steps), 0.0]);
            points.extend((1..steps).flat_map(row));
            return Ok(points);
        }
        for ring in 0..=steps / 2 {
            let far = share(2 * ring, 3 * steps);
            let near = 1.0 - 2.0 * far;
            let corners = [[far, near, far], [far, far, near], [near, far, far]];
            match (ring, steps - 2 * ring) {
                (0, _) => add_ring(&corners, &outer, &mut points),
                (_, 0) => points.push(corners[0]),
                (_, left) => add_ring(&corners, &[left; 3], &mut points),
            }
        }
        Ok(points)
    }
}

/// Cuts the edge from each corner to the next into its number of segments.
fn add_ring(corners: &[Point], segments: &[u32], points: &mut Vec<Point>) {
    for (index, (from, &steps)) in corners.iter().zip(segments).enumerate() {
        let to = corners[(index + 1) % corners.len()];
        points.extend((0..steps).map(|step| {
            [0, 1, 2].map(|n| from[n] + (to[n] - from[n]) * f64::from(step) / f64::from(steps))
        }));
    }
}

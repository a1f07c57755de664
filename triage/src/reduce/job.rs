//! Passes that cut down the commands, the invocations and the buffers.

use spvfuzz_harness::runner::editable::EditableCase;
use spvfuzz_ir::spirv::StorageClass;
use spvfuzz_ir::{InstRef, Op};
use spvfuzz_job::reflect::is_varying;
use spvfuzz_job::{
    Address, Command, CompareOp, Draw, Graphics, ImageShape, Job, Pipeline, PipelineStage, Shader,
    Stage,
};
use spvfuzz_reference::InvocationId;

use super::candidate::{Candidate, Change, Context};
use super::values::plain_values;
use super::{hidden, tidy};

/// How many commands are tried one by one.
const MAX_SINGLE_COMMANDS: usize = 32;

fn on_job(apply: impl Fn(&mut Job) -> Option<()> + 'static) -> Change {
    Change::new(move |candidate| apply(&mut candidate.editable.job))
}

/// Keeps the last command alone, with what the others left in the buffers; or else drops some.
pub fn commands(Context { editable, traced, .. }: &Context<'_>) -> Vec<Change> {
    let (count, inputs) = (editable.job.commands.len(), traced.last_inputs.clone());
    let only_last = |inputs: Vec<(usize, Vec<u8>)>| {
        on_job(move |job| {
            job.commands.drain(..job.commands.len().checked_sub(1).filter(|&n| n > 0)?);
            for (buffer, bytes) in &inputs {
                job.buffers[*buffer].bytes = bytes.clone().into();
            }
            Some(())
        })
    };
    let width = count.div_ceil(MAX_SINGLE_COMMANDS).max(1);
    let drops = (0..count).step_by(width).rev().map(|start| {
        on_job(move |job| {
            let left = Some(job.commands.len()).filter(|&left| left > 1 && start < left)?;
            job.commands.drain(start..left.min(start + width));
            Some(())
        })
    });
    [only_last(Vec::new()), only_last(inputs)].into_iter().chain(drops).collect()
}

/// Runs fewer invocations: one, the culprit alone, or half as many along some axis.
pub fn invocations(Context { editable, traced, .. }: &Context<'_>) -> Vec<Change> {
    let mut changes = vec![Change::new(|it| resize(&mut it.editable, |_, _| 1))];
    if let Some(culprit) = traced.culprit {
        changes.push(Change::new(impersonate_culprit));
        changes.push(on_job(move |job| draw_only(job, culprit.command, culprit.id)));
    }
    changes.extend([2, 4, 8].map(|most| {
        Change::new(move |it| {
            resize(&mut it.editable, |axis, n| if axis == 0 { n.min(most) } else { 1 })
        })
    }));
    let grid = editable.grid().unwrap_or([u16::MAX.into(); 3]);
    for axis in (0..AXES).rev() {
        let along = move |size: fn(u32) -> u32| {
            Change::new(move |it| {
                resize(&mut it.editable, |at, n| if at == axis { size(n) } else { n })
            })
        };
        changes.push(along(|_| 1));
        changes.extend((0..grid[axis % 3].max(1).ilog2()).map(|_| along(|n| n.div_ceil(2))));
    }
    changes
}

/// The three of a workgroup, or the two of a framebuffer, and then the three of a dispatch.
const AXES: usize = 6;

/// Gives each axis the size that `size` makes of its index and its present size.
fn resize(editable: &mut EditableCase, size: impl Fn(usize, u32) -> u32) -> Option<()> {
    if let Some(old) = editable.workgroup_size() {
        let new = [0, 1, 2].map(|axis| size(axis, old[axis]));
        if new != old {
            editable.set_workgroup_size(new)?;
        }
    }
    for index in 0..editable.job.pipelines.len() {
        let old = editable.framebuffer(index);
        set_framebuffer(&mut editable.job, index, [0, 1].map(|axis| size(axis, old[axis])));
    }
    for command in &mut editable.job.commands {
        match command {
            Command::Dispatch { groups, .. }
            | Command::Draw { draw: Draw::Mesh { groups }, .. } => {
                *groups = [0, 1, 2].map(|axis| size(3 + axis, groups[axis]));
            }
            Command::Draw { draw: Draw::Arrays { instances, .. }, .. } => {
                *instances = size(3, *instances);
            }
            _ => {}
        }
        // With less than one primitive no later stage would run, so any code in it would pass as defined.
        if let Command::Draw { pipeline, draw: Draw::Arrays { count, topology, .. } } = command {
            let graphics = editable.job.pipelines[*pipeline].graphics.as_ref();
            let least = topology.vertices().or(graphics.map(|own| own.state.patch_size));
            *count = size(4, *count).max(least.unwrap_or(1).min(*count));
        }
    }
    Some(())
}

/// Crops a pipeline's attachments and rectangles. One that falls outside covers what is left.
fn set_framebuffer(job: &mut Job, pipeline: usize, new: [u32; 2]) {
    let Some(graphics) = job.pipelines[pipeline].graphics.as_mut() else { return };
    if std::mem::replace(&mut graphics.framebuffer, new) == new {
        return;
    }
    graphics.viewport = None;
    graphics.color.iter_mut().for_each(|attachment| attachment.mip_level = 0);
    for target in graphics.targets() {
        let buffer = &mut job.buffers[target];
        let samples = buffer.image.map_or(1, |shape| shape.samples());
        let shape = ImageShape::flat(new[0], new[1]).with_samples(samples);
        let texel = buffer.format().map_or(0, |format| format.texel_bytes());
        buffer.bytes.resize(texel * shape.texels_before(1), 0);
        buffer.image = Some(shape);
    }
    for command in job.commands.iter_mut().filter(|it| it.compiles() == Some(pipeline)) {
        if let Command::Draw { draw, .. } = command
            && let Draw::Rect { origin, size } | Draw::Grid { origin, size, .. } = *draw
        {
            let end = new.map(|length| length as f32);
            let origin = [0, 1].map(|i| if origin[i] < end[i] { origin[i] } else { 0.0 });
            *draw = Draw::Rect { origin, size: [0, 1].map(|i| size[i].min(end[i] - origin[i])) };
        }
    }
}

fn draw_only(job: &mut Job, command: usize, culprit: InvocationId) -> Option<()> {
    match (job.commands.get_mut(command)?, culprit) {
        (
            Command::Draw { draw: draw @ (Draw::Rect { .. } | Draw::Grid { .. }), .. },
            InvocationId::Fragment { x, y },
        ) => *draw = Draw::Rect { origin: [x as f32, y as f32], size: [1.0; 2] },
        _ => return None,
    }
    Some(())
}

/// Runs one invocation, which reads from a buffer what the culprit read from its inputs.
fn impersonate_culprit(candidate: &mut Candidate) -> Option<()> {
    candidate.editable.grid().filter(|grid| *grid != [1; 3])?;
    let module = &candidate.editable.module;
    let reads_input = |&inst: &InstRef| {
        let pointer = module[inst].id(0).filter(|_| module[inst].op == Op::Load);
        matches!(pointer.and_then(|it| module.pointee(it)), Some((StorageClass::Input, _)))
    };
    for load in Vec::from_iter(plain_values(module).map(|(inst, _)| inst).filter(reads_input)) {
        hidden::hide(candidate, load);
    }
    resize(&mut candidate.editable, |_, _| 1)
}

/// Puts Amber's own vertex shader and a rectangle before a fragment shader that has no varyings.
pub fn plain_rectangle(Context { editable, .. }: &Context<'_>) -> Vec<Change> {
    let module = &editable.module;
    let mut variables = module.entry_points().flat_map(|entry| entry.interface);
    if !editable.is_under_test()
        || editable.stage().is_none_or(|own| own.stage != Stage::Fragment)
        || variables.any(|id| is_varying(module, id, StorageClass::Input))
    {
        return Vec::new();
    }
    let shader = editable.shader;
    vec![on_job(move |job| {
        let (vertex, words) = (job.shaders.len(), spvfuzz_job::passthrough().into());
        job.shaders.push(Shader { name: "passthrough".to_owned(), words, generated: true });
        for command in &mut job.commands {
            let Command::Draw { pipeline, draw } = command else { continue };
            let Pipeline { stages, graphics, .. } = &mut job.pipelines[*pipeline];
            let Some(graphics) = graphics.as_mut() else { continue };
            if stages.iter().any(|own| own.shader == shader) {
                stages.retain(|own| own.shader == shader);
                stages.insert(0, PipelineStage::new(Stage::Vertex, vertex));
                graphics.vertex_inputs.clear();
                if !matches!(draw, Draw::Rect { .. }) {
                    let size = graphics.framebuffer.map(|side| side as f32);
                    *draw = Draw::Rect { origin: [0.0; 2], size };
                }
            }
        }
        Some(())
    })]
}

/// Drops what nothing uses, and what the job asks of the device by name.
pub fn resources(Context { editable, .. }: &Context<'_>) -> Vec<Change> {
    let addresses = editable.job.addresses().map(|Address { offset, .. }| {
        on_job(move |job| {
            let all = job.pipelines.iter_mut().map(|pipeline| &mut pipeline.addresses);
            all.for_each(|own| own.retain(|address| address.offset != offset));
            Some(())
        })
    });
    let rest = [
        Change::new(Candidate::repack),
        Change::new(|candidate| tidy::drop_unused(&mut candidate.editable)),
        on_job(|job| {
            job.features.clear();
            job.device_extensions.clear();
            job.instance_extensions.clear();
            Some(())
        }),
    ];
    addresses.take(MAX_SINGLE_COMMANDS).chain(fixed_function()).chain(rest).collect()
}

/// Turns off each part of the pipelines' state, and takes away the attachments that it is for.
fn fixed_function() -> impl Iterator<Item = Change> {
    let parts: [fn(&mut Graphics); 6] = [
        |own| (own.stencil, own.state.has_stencil_test) = (None, false),
        |own| (own.depth, own.state.depth) = Default::default(),
        |own| own.state.depth.compare = CompareOp::Always,
        |own| own.state.blend = None,
        |own| own.resolves.clear(),
        |own| _ = own.color.pop(),
    ];
    parts.into_iter().map(|simplify| {
        on_job(move |job| {
            job.pipelines.iter_mut().filter_map(|own| own.graphics.as_mut()).for_each(simplify);
            Some(())
        })
    })
}

/// Cuts each buffer to the least of its halvings that will do, and then fills it with zeros.
pub fn contents(context: &Context<'_>) -> Vec<Change> {
    /// Few values of a buffer matter, so it is zeroed in this many parts.
    const PARTS: usize = 16;
    let mut changes = Vec::new();
    for (index, buffer) in context.editable.job.buffers.iter().enumerate() {
        let stride = buffer.element.layout().stride.max(1);
        let halvings = if buffer.image.is_some() || !context.is_judged {
            0
        } else {
            (buffer.bytes.len() / stride).max(1).ilog2()
        };
        changes.extend((0..halvings).map(|_| {
            on_job(move |job| {
                let bytes = &mut job.buffers[index].bytes;
                let half = (bytes.len() / stride).div_ceil(2);
                bytes.truncate(half * stride);
                Some(())
            })
        }));
        changes.extend((0..PARTS).map(|part| {
            on_job(move |job| {
                let bytes = &mut job.buffers[index].bytes;
                let size = bytes.len().div_ceil(PARTS).next_multiple_of(8).max(8);
                bytes.chunks_mut(size).nth(part).into_iter().for_each(|own| own.fill(0));
                Some(())
            })
        }));
    }
    changes
}

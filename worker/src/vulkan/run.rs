//! Records and submits a job's commands, once for each input set.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use ash::vk;
use gpu_allocator::MemoryLocation;
use spvfuzz_job::Bytes;

use super::Mode;
use super::arena::Arena;
use super::descriptors::Descriptors;
use super::gpu::Gpu;
use super::pipeline::Pipeline;
use super::plan::{Assembly, Form, PipelinePlan, Plan};
use super::render_pass::Framebuffer;
use super::storage::{Staging, Storage};
use super::{Work, clock};
use crate::failure::Failure;
use spvfuzz_job::Outputs;
use spvfuzz_job::{Command, Draw, Graphics, Topology};

/// Adds to `own_time` the CPU time of our copies to and from the driver's memory.
pub(super) fn run(
    gpu: &mut Gpu,
    plan: &Plan,
    mode: Mode,
    on_compiled: impl FnOnce(),
    own_time: &mut Duration,
) -> Result<Vec<Outputs>, Failure> {
    let mut arena = Arena::new(gpu)?;
    let mut compiled = Vec::new();
    for (index, own) in plan.pipelines.iter().enumerate() {
        compiled.extend(
            own.as_ref()
                .map(|own| Pipeline::new(&mut arena, own))
                .transpose()?
                .map(|it| (index, it)),
        );
    }
    if arena.gpu.work == Work::Compile {
        return Ok(Vec::new());
    }
    let storage = Storage::new(&mut arena, plan)?;
    let mut pipelines = BTreeMap::new();
    for (index, Pipeline { plan: own, layout, render_pass, compiled }) in compiled {
        if !own.is_made_up {
            let mut descriptors = Descriptors::new(&mut arena, plan.job, own, &layout, &storage)?;
            let framebuffer = (own.graphics.as_ref().zip(render_pass.as_ref()))
                .map(|pass| Framebuffer::new(&mut arena, pass, &storage, &mut descriptors))
                .transpose()?;
            pipelines.insert(index, Ready { plan: own, descriptors, framebuffer, compiled });
        }
    }
    let size = |buffer: usize| plan.job.buffers[buffer].bytes.len();
    let upload =
        Staging::new(&mut arena, (0..plan.job.buffers.len()).map(size), MemoryLocation::CpuToGpu)?;
    let observed = plan.observations.iter().map(|observation| size(observation.buffer));
    let download = Staging::new(&mut arena, observed, MemoryLocation::GpuToCpu)?;
    let (generated, changed) = Default::default();
    let mut runner = Runner {
        arena,
        plan,
        mode,
        storage,
        pipelines: &pipelines,
        upload,
        download,
        generated,
        changed,
        own_time,
    };
    if mode == Mode::Compile {
        return runner.input_set(0).map(|_| Vec::new());
    }
    on_compiled();
    (0..plan.job.input_count()).map(|input| runner.input_set(input)).collect()
}

/// A pipeline, with all that it takes to run it.
struct Ready<'a> {
    plan: &'a PipelinePlan,
    descriptors: Descriptors,
    framebuffer: Option<Framebuffer>,
    compiled: Vec<vk::Pipeline>,
}

struct Runner<'a> {
    arena: Arena<'a>,
    plan: &'a Plan<'a>,
    mode: Mode,
    storage: Storage,
    pipelines: &'a BTreeMap<usize, Ready<'a>>,
    upload: Staging,
    /// One part for each observation.
    download: Staging,
    /// The vertices of rectangles and grids and how many they are, by command.
    generated: BTreeMap<usize, (vk::Buffer, u32)>,
    /// The buffers that commands have changed since the input set began.
    changed: BTreeSet<usize>,
    own_time: &'a mut Duration,
}

impl<'a> Runner<'a> {
    fn input_set(&mut self, input: usize) -> Result<Outputs, Failure> {
        let Plan { job, observations, .. } = self.plan;
        clock::charge(self.own_time, || {
            for buffer in 0..job.buffers.len() {
                let bytes = self.upload.bytes(&mut self.arena, buffer);
                bytes.copy_from_slice(job.initial_bytes(input, buffer));
                job.relocations(input, buffer, &self.storage.addresses).apply(bytes);
            }
        });
        self.changed.clear();
        self.arena.gpu.begin()?;
        self.storage.reset(self.arena.gpu, &self.upload);
        let mut pending = observations.iter().enumerate().peekable();
        for (index, command) in job.commands.iter().enumerate() {
            self.command(input, index, command)?;
            self.changed.extend(job.written_by(command));
            while let Some((part, due)) =
                pending.next_if(|(_, next)| next.commands_run == index + 1)
            {
                self.storage.download(self.arena.gpu, due.buffer, &self.download, part);
            }
        }
        self.arena.gpu.submit()?;
        let read = |part: usize| {
            let mut bytes = self.download.bytes(&mut self.arena, part).to_vec();
            job.relocations(input, observations[part].buffer, &self.storage.addresses)
                .undo(&mut bytes);
            Bytes::from(bytes)
        };
        Ok(clock::charge(self.own_time, || (0..observations.len()).map(read).collect()))
    }

    fn command(&mut self, input: usize, index: usize, command: &Command) -> Result<(), Failure> {
        match *command {
            Command::Dispatch { pipeline, groups } => {
                let pipeline = self.prepare(input, pipeline, vk::PipelineBindPoint::COMPUTE, 0)?;
                let [x, y, z] = if self.mode == Mode::Compile { [0; 3] } else { groups };
                let gpu = &self.arena.gpu;
                // SAFETY: the pipeline and its descriptors are bound, and the counts were checked.
                unsafe { gpu.device.cmd_dispatch(gpu.commands, x, y, z) };
                self.finish(pipeline, |_| true);
            }
            Command::Draw { pipeline, ref draw } => self.draw(input, index, pipeline, draw)?,
            Command::Clear { pipeline, color, others } => {
                let pipeline = &self.pipelines[&pipeline];
                let is_cleared = |form| form == Form::Attachment;
                for &holder in pipeline.plan.accesses.keys().filter(|holder| is_cleared(holder.1)) {
                    self.storage.refresh(self.arena.gpu, holder);
                }
                pipeline
                    .framebuffer
                    .iter()
                    .for_each(|pass| pass.clear(self.arena.gpu, color, others));
                self.finish(pipeline, is_cleared);
            }
            Command::Copy { from, to } => self.storage.copy(self.arena.gpu, from, to),
            Command::Compile { .. } | Command::Expect(_) => {}
        }
        Ok(())
    }

    fn draw(
        &mut self,
        input: usize,
        command: usize,
        index: usize,
        draw: &Draw,
    ) -> Result<(), Failure> {
        let graphics = self.plan.job.pipelines[index].graphics.as_ref();
        let (graphics, plan) = graphics
            .zip(self.pipelines[&index].plan.graphics.as_ref())
            .expect("only graphics pipelines draw");
        let assembly = plan.assemblies.iter().position(|&own| own == Assembly::of(draw));
        let assembly = assembly.expect("the plan has seen every draw");
        let (buffers, call) = match *draw {
            Draw::Mesh { groups } => {
                let [x, y, z] = if self.mode == Mode::Compile { [0; 3] } else { groups };
                // SAFETY: it is inside the pass with its pipeline bound, and the counts were checked.
                let call =
                    |gpu: &Gpu| unsafe { gpu.mesh.cmd_draw_mesh_tasks(gpu.commands, x, y, z) };
                return self.in_pass(input, index, assembly, call);
            }
            Draw::Arrays { indexed, first, count, first_instance, instances, .. } => {
                let inputs = plan.attributes.iter().map(|(input, _)| input);
                let buffers = inputs.map(|input| self.storage.buffers[input.buffer]).collect();
                let indices =
                    graphics.index_buffer.filter(|_| indexed).map(|buffer| self.indices(buffer));
                (buffers, DrawCall { indices, first, count, first_instance, instances })
            }
            Draw::Rect { .. } | Draw::Grid { .. } => {
                let (buffer, count) = self.generated_vertices(command, graphics, draw)?;
                (
                    vec![buffer],
                    DrawCall { indices: None, first: 0, count, first_instance: 0, instances: 1 },
                )
            }
        };
        // Drivers skip a draw of no vertices before they compile for it. One vertex makes no line
        // or triangle, but it may make a point or a patch, which would run the shaders.
        let size =
            draw.topology().and_then(Topology::vertices).unwrap_or(graphics.state.patch_size);
        let call = match self.mode {
            Mode::Run | Mode::Bound => call,
            Mode::Compile => DrawCall {
                count: call.count.min(1).min(size - 1),
                instances: call.instances.min(1),
                ..call
            },
        };
        self.in_pass(input, index, assembly, |gpu| call.record(gpu, &buffers))
    }

    /// Records a draw with one of a pipeline's assemblies.
    fn in_pass(
        &mut self,
        input: usize,
        index: usize,
        assembly: usize,
        call: impl Fn(&Gpu),
    ) -> Result<(), Failure> {
        let pipeline = self.prepare(input, index, vk::PipelineBindPoint::GRAPHICS, assembly)?;
        let gpu = &*self.arena.gpu;
        pipeline.framebuffer.iter().for_each(|pass| pass.record(gpu, || call(gpu)));
        self.finish(pipeline, |_| true);
        Ok(())
    }

    fn indices(&self, buffer: usize) -> (vk::Buffer, vk::IndexType) {
        let ty = match self.plan.job.buffers[buffer].element.layout().stride {
            2 => vk::IndexType::UINT16,
            _ => vk::IndexType::UINT32,
        };
        (self.storage.buffers[buffer], ty)
    }

    fn generated_vertices(
        &mut self,
        command: usize,
        graphics: &Graphics,
        draw: &Draw,
    ) -> Result<(vk::Buffer, u32), Failure> {
        if let Some(&made) = self.generated.get(&command) {
            return Ok(made);
        }
        let vertices =
            draw.generated_vertices(graphics.framebuffer).map(|made| made.1).unwrap_or_default();
        let bytes: Vec<u8> =
            vertices.iter().flatten().flat_map(|axis| axis.to_ne_bytes()).collect();
        let buffer = self.arena.buffer(
            bytes.len(),
            vk::BufferUsageFlags::VERTEX_BUFFER,
            MemoryLocation::CpuToGpu,
        )?;
        self.arena.mapped(buffer)[..bytes.len()].copy_from_slice(&bytes);
        Ok(*self.generated.entry(command).or_insert((buffer.raw, vertices.len() as u32)))
    }

    /// Brings what a pipeline reads up to date, and binds it.
    fn prepare(
        &mut self,
        input: usize,
        index: usize,
        point: vk::PipelineBindPoint,
        compiled: usize,
    ) -> Result<&'a Ready<'a>, Failure> {
        let pipeline = &self.pipelines[&index];
        let mut constants = Vec::new();
        if let Some((buffer, size)) = pipeline.plan.push_constants {
            constants = self.current_bytes(input, buffer)?;
            constants.resize(size as usize, 0);
        }
        let gpu = &*self.arena.gpu;
        pipeline.plan.accesses.keys().for_each(|&holder| self.storage.refresh(gpu, holder));
        // SAFETY: the command buffer is recording, and the pipeline is of this bind point.
        unsafe { gpu.device.cmd_bind_pipeline(gpu.commands, point, pipeline.compiled[compiled]) };
        pipeline.descriptors.bind(gpu, point, &constants);
        Ok(pipeline)
    }

    /// What a buffer holds by now. If a command has changed it, that has to run first.
    fn current_bytes(&mut self, input: usize, buffer: usize) -> Result<Vec<u8>, Failure> {
        let initial = self.plan.job.initial_bytes(input, buffer);
        if !self.changed.contains(&buffer) {
            let mut bytes = initial.to_vec();
            self.plan.job.relocations(input, buffer, &self.storage.addresses).apply(&mut bytes);
            return Ok(bytes);
        }
        let staging =
            Staging::new(&mut self.arena, [initial.len()].into_iter(), MemoryLocation::GpuToCpu)?;
        self.storage.download(self.arena.gpu, buffer, &staging, 0);
        self.arena.gpu.submit()?;
        self.arena.gpu.begin()?;
        Ok(staging.bytes(&mut self.arena, 0).to_vec())
    }

    /// Notes what a command has written, of the forms that it reaches.
    fn finish(&mut self, pipeline: &Ready, reaches: impl Fn(Form) -> bool) {
        for (&holder, &writes) in &pipeline.plan.accesses {
            if writes && reaches(holder.1) {
                self.storage.note_write(holder);
            }
        }
        self.arena.gpu.barrier();
    }
}

struct DrawCall {
    indices: Option<(vk::Buffer, vk::IndexType)>,
    first: u32,
    count: u32,
    first_instance: u32,
    instances: u32,
}

impl DrawCall {
    fn record(&self, gpu: &Gpu, vertex_buffers: &[vk::Buffer]) {
        let Self { indices, first, count, first_instance, instances } = *self;
        let (device, commands) = (&gpu.device, gpu.commands);
        // SAFETY: it is inside the pass with its pipeline bound, and the ranges were checked.
        unsafe {
            if !vertex_buffers.is_empty() {
                device.cmd_bind_vertex_buffers(
                    commands,
                    0,
                    vertex_buffers,
                    &vec![0; vertex_buffers.len()],
                );
            }
            if let Some((buffer, ty)) = indices {
                device.cmd_bind_index_buffer(commands, buffer, 0, ty);
                // As in Amber, `first` is added to each index.
                device.cmd_draw_indexed(
                    commands,
                    count,
                    instances,
                    0,
                    first.cast_signed(),
                    first_instance,
                );
            } else {
                device.cmd_draw(commands, count, instances, first, first_instance);
            }
        }
    }
}

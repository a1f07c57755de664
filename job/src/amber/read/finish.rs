//! What can be settled only once the whole script is read, and the making of the job.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use spvfuzz_ir::Module;

use super::buffer::BufferDraft;
use super::command::Step;
use super::pipeline::PipelineDraft;
use super::shader::{self, Code, ShaderDraft};
use super::{Reader, limits};
use crate::amber::keywords::Keyword;
use crate::amber::{DEFAULT_ATTACHMENT, Error, ErrorKind};
use crate::stages;
use crate::{
    Address, Attachment, Binding, Buffer, BufferRange, ClearValues, Command, Dimension, Draw,
    Element, Format, Graphics, Job, Pipeline, PipelineStage, Shader, Stage,
};

/// A script that has passed every check that needs no tool.
pub struct Script<'a> {
    /// Without shaders, and with stages that still count shaders as declared.
    job: Job,
    buffers: Vec<BufferDraft>,
    shaders: Vec<ShaderDraft>,
    pipelines: Vec<PipelineDraft>,
    virtual_files: BTreeMap<String, (&'a str, u32)>,
    command_lines: Vec<u32>,
}

impl<'a> Reader<'a> {
    pub(super) fn finish(mut self) -> Result<Script<'a>, Error> {
        let mut pipelines = std::mem::take(&mut self.pipelines.items);
        for draft in pipelines.iter_mut().filter(|draft| !draft.is_made_up) {
            self.complete(draft).map_err(|error| error.at(draft.line))?;
        }
        self.match_mip_levels()?;
        let mut job = Job { samplers: self.samplers.items, ..self.job };
        job.pipelines = pipelines.iter().map(PipelineDraft::to_pipeline).collect();
        let mut command_lines = Vec::new();
        let mut clears = vec![([0.0; 4], ClearValues::default()); pipelines.len()];
        for (line, step) in self.steps {
            match step {
                Step::ClearColor(pipeline, color) => clears[pipeline].0 = color,
                Step::ClearDepth(pipeline, depth) => clears[pipeline].1.depth = depth,
                Step::ClearStencil(pipeline, stencil) => clears[pipeline].1.stencil = stencil,
                Step::Command(mut command) => {
                    if let Command::Clear { pipeline, color, others } = &mut command {
                        (*color, *others) = clears[*pipeline];
                    }
                    job.commands.push(command);
                    command_lines.push(line);
                }
            }
        }
        let (buffers, shaders, virtual_files) =
            (self.buffers.items, self.shaders.items, self.virtual_files);
        let mut script = Script { job, buffers, shaders, pipelines, virtual_files, command_lines };
        script.check()?;
        Ok(script)
    }

    /// Only an image has mip levels, so both ends of a `COPY` of one must be images.
    fn match_mip_levels(&mut self) -> Result<(), Error> {
        for index in 0..self.steps.len() {
            let (line, Step::Command(Command::Copy { from, to })) = self.steps[index] else {
                continue;
            };
            let drafts = [from, to].map(|buffer| &self.buffers.items[buffer]);
            if drafts.iter().any(|draft| draft.is_image && draft.shape.mip_levels > 1) {
                self.use_as_image(from)
                    .and(self.use_as_image(to))
                    .map_err(|error| error.at(line))?;
            }
        }
        Ok(())
    }

    /// Supplies the default colour attachment, and a fragment stage where there is none.
    fn complete(&mut self, draft: &mut PipelineDraft) -> Result<(), Error> {
        let has = |stage| draft.stages.iter().any(|(each, _)| each.stage == stage);
        let needed = if draft.is_compute { Stage::Compute } else { Stage::Vertex };
        if !has(needed) && !has(Stage::Mesh) {
            return Err(Error::bad(format!("the pipeline needs a {} shader", needed.word())));
        }
        if !draft.is_compute && !has(Stage::Fragment) {
            let (name, stage) = (format!("{}_fragment", draft.name), Stage::Fragment);
            draft.stages.push((PipelineStage::new(stage, self.shaders.items.len()), Vec::new()));
            let code = Code::Generated(stages::empty_fragment());
            self.shaders.items.push(ShaderDraft {
                name,
                line: draft.line,
                stage: Some(stage),
                code,
            });
        }
        draft.stages.sort_by_key(|(each, _)| each.stage.rank());
        draft.graphics.color.sort_by_key(|color| color.location);
        let is_unsized = self
            .buffers
            .find(DEFAULT_ATTACHMENT)
            .is_ok_and(|index| self.buffers.items[index].elements == 0);
        let is_multisampled =
            draft.graphics.attachments().any(|it| self.buffers.items[it].shape.samples() > 1);
        if draft.graphics.color.is_empty() && !is_multisampled && (!draft.is_compute || is_unsized)
        {
            let buffer = self.default_attachment(draft.line)?;
            draft.graphics.color.push(Attachment { location: 0, buffer, mip_level: 0 });
            self.size_attachments(&draft.graphics)?;
        }
        Ok(())
    }

    fn default_attachment(&mut self, line: u32) -> Result<usize, Error> {
        if !self.buffers.has(DEFAULT_ATTACHMENT) {
            let mut draft = BufferDraft::new(DEFAULT_ATTACHMENT, line);
            draft.element =
                Element::Texel(Format::from_name("B8G8R8A8_UNORM").expect("a valid name"));
            self.buffers.declare(DEFAULT_ATTACHMENT, draft)?;
        }
        let buffer = self.buffers.find(DEFAULT_ATTACHMENT)?;
        self.use_as_image(buffer).map(|()| buffer)
    }
}

impl PipelineDraft {
    fn to_pipeline(&self) -> Pipeline {
        Pipeline {
            name: self.name.clone(),
            stages: self.stages.iter().map(|(stage, _)| stage.clone()).collect(),
            bindings: self.bindings.iter().map(|(_, binding)| binding.clone()).collect(),
            push_constants: self.push_constants,
            addresses: self.addresses.clone(),
            recording: self.recording.clone(),
            graphics: (!self.is_compute && !self.is_made_up).then(|| self.graphics.clone()),
        }
    }
}

impl Script<'_> {
    fn check(&mut self) -> Result<(), Error> {
        let lengths =
            self.buffers.iter().map(|draft| draft.length().map_err(|error| error.at(draft.line)));
        let lengths = lengths.collect::<Result<Vec<_>, _>>()?;
        for draft in &self.pipelines {
            self.check_pipeline(draft).map_err(|error| error.at(draft.line))?;
        }
        for (command, &line) in self.job.commands.iter().zip(&self.command_lines) {
            self.check_command(command).map_err(|error| error.at(line))?;
        }
        // Counting the read-backs takes the number of buffers, but not their bytes.
        let hollow = |draft: &BufferDraft| Buffer {
            name: String::new(),
            element: draft.element.clone(),
            bytes: Default::default(),
            image: None,
        };
        self.job.buffers = self.buffers.iter().map(hollow).collect();
        let read_back = self.job.observations().into_iter().map(|observation| observation.buffer);
        let mut total = 0;
        for buffer in (0..lengths.len()).chain(read_back) {
            let line = self.buffers[buffer].line;
            total = limits::TOTAL_BYTES
                .check(total + lengths[buffer])
                .map_err(|error| error.at(line))?;
        }
        Ok(())
    }

    /// The size in bytes of a buffer that is used.
    fn used_length(&self, buffer: usize) -> Result<usize, Error> {
        let draft = &self.buffers[buffer];
        if draft.elements == 0 {
            return Err(Error::bad(format!("the buffer {} has no size", draft.name)));
        }
        draft.length()
    }

    fn check_pipeline(&self, draft: &PipelineDraft) -> Result<(), Error> {
        for (line, binding) in &draft.bindings {
            self.check_binding(binding).map_err(|error| error.at(*line))?;
        }
        for &Address { holder, offset, target } in &draft.addresses {
            self.used_length(target)?;
            if offset + 8 > self.used_length(holder)? {
                let name = &self.buffers[holder].name;
                return Err(Error::bad(format!("{name} has no room for an address at {offset}")));
            }
        }
        let Graphics { framebuffer, vertex_inputs, index_buffer, .. } = &draft.graphics;
        let vertex_buffers = vertex_inputs.iter().map(|input| input.buffer);
        for buffer in vertex_buffers.chain(*index_buffer).chain(draft.push_constants) {
            self.used_length(buffer)?;
        }
        for buffer in draft.graphics.targets().filter(|_| !draft.is_compute) {
            let BufferDraft { name, shape, .. } = &self.buffers[buffer];
            let level = draft.graphics.mip_level_of(buffer);
            if matches!(shape.dimension, Dimension::D1 | Dimension::D3) || shape.layers != 1 {
                return Err(Error::unsupported(format!("an attachment that is not flat ({name})")));
            }
            if level >= shape.mip_levels || shape.level_extent(level)[..2] != *framebuffer {
                return Err(Error::bad(format!("{name} is given another size elsewhere")));
            }
        }
        Ok(())
    }

    fn check_binding(&self, binding: &Binding) -> Result<(), Error> {
        for descriptor in &binding.descriptors {
            let Some(buffer) = descriptor.buffer else { continue };
            let (length, draft) = (self.used_length(buffer)?, &self.buffers[buffer]);
            let BufferRange { offset, dynamic_offset, size } = descriptor.range;
            let end =
                u128::from(offset) + u128::from(dynamic_offset) + u128::from(size.unwrap_or(1));
            if size == Some(0)
                || end > length as u128
                || descriptor.base_mip_level >= draft.shape.mip_levels
            {
                return Err(Error::bad(format!(
                    "what is bound is not within the {length} bytes of {}",
                    draft.name
                )));
            }
        }
        Ok(())
    }

    fn check_command(&self, command: &Command) -> Result<(), Error> {
        let is_multisampled = |buffer: usize| self.buffers[buffer].shape.samples() > 1;
        match *command {
            Command::Copy { from, to } if is_multisampled(from) || is_multisampled(to) => {
                Err(Error::unsupported("copying a multisampled image"))
            }
            Command::Expect(ref expectation) if expectation.buffers().any(is_multisampled) => {
                Err(Error::unsupported("reading a multisampled image back"))
            }
            Command::Copy { from, to } if self.used_length(from)? != self.used_length(to)? => {
                Err(Error::bad("COPY needs two buffers of one size"))
            }
            Command::Expect(ref expectation) => {
                expectation.buffers().try_for_each(|buffer| self.used_length(buffer).map(drop))
            }
            _ => Ok(()),
        }
    }

    pub fn into_job(mut self, folder: &Path) -> Result<Job, Error> {
        self.build_shaders(folder)?;
        let buffers = self.buffers.into_iter().map(BufferDraft::into_buffer);
        let job = Job { buffers: buffers.collect::<Result<_, _>>()?, ..self.job };
        // The rounds of a repeat share their lines.
        let mut checked_lines = BTreeSet::new();
        for (command, &line) in job.commands.iter().zip(&self.command_lines) {
            if let Command::Draw { pipeline, draw } = command
                && checked_lines.insert(line)
                && let Some(graphics) = &job.pipelines[*pipeline].graphics
            {
                check_vertices(&job, graphics, *draw).map_err(|error| error.at(line))?;
            }
        }
        Ok(job)
    }

    /// Builds each attached shader, once for each list of passes that it is given.
    fn build_shaders(&mut self, folder: &Path) -> Result<(), Error> {
        let unpacked =
            (!self.virtual_files.is_empty()).then(|| shader::unpack(&self.virtual_files));
        let unpacked = unpacked.transpose().map_err(|cause| Error {
            kind: ErrorKind::Tool,
            ..Error::bad(format!("cannot unpack the virtual files: {cause}"))
        })?;
        let folders: Vec<&Path> = unpacked.iter().map(|it| it.path()).chain([folder]).collect();
        let mut built = Vec::new();
        for (draft, pipeline) in self.pipelines.iter().zip(&mut self.job.pipelines) {
            for ((_, passes), stage) in draft.stages.iter().zip(&mut pipeline.stages) {
                let key = (stage.shader, passes);
                stage.shader = built.iter().position(|other| *other == key).unwrap_or(built.len());
                if stage.shader == built.len() {
                    built.push(key);
                    self.job.shaders.push(self.shaders[key.0].build(passes, &folders)?);
                }
                check_entry_point(&self.job.shaders[stage.shader], stage)
                    .map_err(|error| error.at(draft.line))?;
            }
        }
        Ok(())
    }
}

fn check_entry_point(shader: &Shader, stage: &PipelineStage) -> Result<(), Error> {
    let module = Module::from_words(&shader.words)
        .map_err(|cause| Error::bad(format!("shader {}: {cause}", shader.name)))?;
    if stage.entry_in(&module).is_some() {
        return Ok(());
    }
    let (shader, kind, name) = (&shader.name, stage.stage.word(), &stage.entry_point);
    Err(Error::bad(format!("shader {shader} has no {kind} entry point named {name}")))
}

/// Checks that a draw stays within its buffers, going by the indices that it starts with.
fn check_vertices(job: &Job, graphics: &Graphics, draw: Draw) -> Result<(), Error> {
    let Draw::Arrays { indexed, first, count: count @ 1.., first_instance, instances, .. } = draw
    else {
        return Ok(());
    };
    let past_end =
        |buffer: &Buffer| Error::bad(format!("the draw reads past the end of {}", buffer.name));
    let mut last_vertex = u64::from(first + (count - 1));
    if let Some(indices) =
        graphics.index_buffer.filter(|_| indexed).map(|index| &job.buffers[index])
    {
        let layout = indices.element.layout();
        let mut fields = layout.fields_from(first as usize * layout.stride).take(count as usize);
        let highest =
            fields.try_fold(0, |highest, field| Some(field.read(&indices.bytes)?.max(highest)));
        last_vertex = highest.ok_or_else(|| past_end(indices))?;
    }
    for input in &graphics.vertex_inputs {
        let last = if input.per_instance {
            u64::from(first_instance + (instances - 1))
        } else {
            last_vertex
        };
        let end = u128::from(last) * u128::from(input.stride)
            + u128::from(input.offset)
            + input.format.texel_bytes() as u128;
        if end > job.buffers[input.buffer].bytes.len() as u128 {
            return Err(past_end(&job.buffers[input.buffer]));
        }
    }
    Ok(())
}

//! Shaders and pipelines.

use spvfuzz_ir::{Version, bytes_from_words};

use super::values::float;
use super::{WriteError, Writer, fixed_function, inexpressible};
use crate::amber::keywords::Keyword;
use crate::{
    Binding, BufferRange, Command, Descriptor, DescriptorKind, Draw, Graphics, PipelineStage,
    Shader, Stage, SubgroupControl, SubgroupSize, VertexInput, Viewport,
};
use crate::{stages, tools};

pub fn shader(shader: &Shader, stage: Stage, name: &str) -> Result<String, WriteError> {
    let head = format!("SHADER {} {name}", stage.word());
    if *shader.words == *stages::passthrough() {
        return Ok(format!("{head} PASSTHROUGH"));
    }
    let version = Version::from_word(shader.words.get(1).copied().unwrap_or(0));
    match assembly(&shader.words) {
        Ok(text) => Ok(format!("{head} SPIRV-ASM TARGET_ENV spv{version}\n{text}END")),
        // The disassembler is older than the module.
        Err(error) if error.kind == tools::ErrorKind::Invalid => {
            let bytes = bytes_from_words(&shader.words);
            let line = |bytes: &[u8]| {
                Vec::from_iter(bytes.iter().map(|byte| format!("{byte:02x}"))).join(" ")
            };
            // Amber hangs on anything after the last byte, even a line end.
            Ok(format!(
                "{head} SPIRV-HEX\n{}END",
                Vec::from_iter(bytes.chunks(32).map(line)).join("\n")
            ))
        }
        Err(error) => Err(error.into()),
    }
}

/// Amber ends a shader at the letters END wherever they stand, so a backslash goes between them.
fn assembly(words: &[u32]) -> Result<String, tools::Error> {
    let text = tools::disassemble(words)?;
    if !text.contains("END") {
        return Ok(text);
    }
    Ok(tools::disassemble_with_raw_ids(words)?.replace("END", "E\\ND"))
}

impl Writer<'_> {
    pub(super) fn pipeline(&mut self, index: usize) -> Result<(), WriteError> {
        let pipeline = &self.job.pipelines[index];
        let compiles_it = |command: &Command| matches!(*command, Command::Compile { pipeline, .. } if pipeline == index);
        if let Some(recording) = &pipeline.recording {
            self.extend(true, "recorded pipelines");
            self.lines.push(format!("\nPIPELINE recorded {}", self.names.pipelines[index]));
            pipeline.stages.iter().try_for_each(|stage| self.stage(stage))?;
            let text = serde_json::to_string(recording).expect("it is plain data");
            self.lines.push(format!("  RECORDING\n    {text}\n  END\nEND"));
            return Ok(());
        } else if self.job.commands.iter().any(compiles_it) {
            return Ok(());
        }
        let kind = if pipeline.graphics.is_some() { "graphics" } else { "compute" };
        self.lines.push(format!("\nPIPELINE {kind} {}", self.names.pipelines[index]));
        pipeline.stages.iter().try_for_each(|stage| self.stage(stage))?;
        if let Some(graphics) = &pipeline.graphics {
            self.targets(graphics);
            self.vertex_data(index, graphics);
        }
        if let Some(buffer) = pipeline.push_constants {
            self.lines
                .push(format!("  BIND BUFFER {} AS push_constant", self.names.buffers[buffer]));
        }
        pipeline.bindings.iter().try_for_each(|binding| self.binding(binding))?;
        self.extend(!pipeline.addresses.is_empty(), "addresses of buffers");
        for address in &pipeline.addresses {
            let [target, holder] =
                [address.target, address.holder].map(|it| &self.names.buffers[it]);
            let offset = address.offset;
            self.lines
                .push(format!("  BIND BUFFER {target} AS address IN {holder} OFFSET {offset}"));
        }
        self.lines.push("END".to_owned());
        Ok(())
    }

    /// What follows `ATTACH` or `COMPILE`.
    pub(super) fn attachment(&self, stage: &PipelineStage) -> Result<String, WriteError> {
        let (name, entry) = (&self.names.shaders[&(stage.shader, stage.stage)], &stage.entry_point);
        let mut line = name.clone();
        let is_word = entry.starts_with(|c: char| c.is_alphabetic() || c == '_')
            && !entry.contains(|c: char| c.is_whitespace() || "(),\0".contains(c));
        if !is_word {
            return inexpressible(format!("the entry point name {entry:?}"));
        } else if entry != "main" {
            line += &format!(" ENTRY_POINT {entry}");
        }
        line.extend(
            stage
                .specialization
                .iter()
                .map(|(id, bits)| format!(" SPECIALIZE {id} AS uint32 {bits}")),
        );
        Ok(line)
    }

    fn stage(&mut self, stage: &PipelineStage) -> Result<(), WriteError> {
        self.lines.push(format!("  ATTACH {}", self.attachment(stage)?));
        let name = &self.names.shaders[&(stage.shader, stage.stage)];
        if stage.subgroup != SubgroupControl::default() {
            let SubgroupControl { fully_populated, varying_size, required_size } = stage.subgroup;
            self.lines.push(format!("  SUBGROUP {name}"));
            self.lines.extend(fully_populated.then(|| "    FULLY_POPULATED on".to_owned()));
            self.lines.extend(varying_size.then(|| "    VARYING_SIZE on".to_owned()));
            self.lines.extend(required_size.map(|size| match size {
                SubgroupSize::Min => "    REQUIRED_SIZE MIN".to_owned(),
                SubgroupSize::Max => "    REQUIRED_SIZE MAX".to_owned(),
                SubgroupSize::Exactly(size) => format!("    REQUIRED_SIZE {size}"),
            }));
            self.lines.push("  END".to_owned());
        }
        Ok(())
    }

    fn targets(&mut self, graphics: &Graphics) {
        let [width, height] = graphics.framebuffer;
        self.lines.push(format!("  FRAMEBUFFER_SIZE {width} {height}"));
        if let Some(Viewport { origin, size, depth }) = graphics.viewport {
            let [[x, y], [width, height], [near, far]] =
                [origin, size, depth].map(|pair| pair.map(|n| float(n.into())));
            self.lines.push(format!(
                "  VIEWPORT {x} {y} SIZE {width} {height} MIN_DEPTH {near} MAX_DEPTH {far}"
            ));
        }
        let mut color = graphics.color.clone();
        color.sort_by_key(|attachment| attachment.location);
        for (index, attachment) in color.iter().enumerate() {
            self.extend(attachment.location as usize != index, "gaps between colour locations");
            let (name, level) =
                (&self.names.buffers[attachment.buffer], base_mip_level(attachment.mip_level));
            self.lines.push(format!(
                "  BIND BUFFER {name} AS color LOCATION {}{level}",
                attachment.location
            ));
        }
        self.extend(graphics.depth.and(graphics.stencil).is_some(), "separate stencil buffers");
        let tested = graphics.depth.iter().chain(&graphics.stencil);
        let resolves = graphics.resolves.iter().map(|buffer| (buffer, "resolve"));
        for (&buffer, role) in tested.zip(["depth_stencil", "stencil"]).chain(resolves) {
            self.lines.push(format!("  BIND BUFFER {} AS {role}", self.names.buffers[buffer]));
        }
        self.lines.extend(fixed_function::lines(&graphics.state));
    }

    /// Left out unless a draw uses it, since Amber refuses to draw rectangles with it.
    fn vertex_data(&mut self, index: usize, graphics: &Graphics) {
        let draws_arrays = |command: &Command| matches!(*command, Command::Draw { pipeline, draw: Draw::Arrays { .. } } if pipeline == index);
        if !self.job.commands.iter().any(draws_arrays) {
            return;
        }
        self.extend(graphics.vertex_inputs.is_empty(), "DRAW_ARRAY without VERTEX_DATA");
        for VertexInput { location, buffer, format, offset, stride, per_instance } in
            &graphics.vertex_inputs
        {
            let (name, format) = (&self.names.buffers[*buffer], format.name());
            let rate = if *per_instance { " RATE instance" } else { "" };
            self.lines.push(format!("  VERTEX_DATA {name} LOCATION {location} FORMAT {format} OFFSET {offset} STRIDE {stride}{rate}"));
        }
        self.lines.extend(
            graphics
                .index_buffer
                .map(|buffer| format!("  INDEX_DATA {}", self.names.buffers[buffer])),
        );
    }

    fn binding(
        &mut self,
        Binding { set, binding, kind, descriptors }: &Binding,
    ) -> Result<(), WriteError> {
        let shared = |each: &Descriptor| (each.buffer.and(each.sampler), each.base_mip_level);
        let (sampler, level) = descriptors.first().map(shared).unwrap_or_default();
        if descriptors.is_empty() || descriptors.iter().any(|each| shared(each) != (sampler, level))
        {
            return inexpressible("an array of images with different samplers or mip levels");
        }
        self.extend(*kind == DescriptorKind::InputAttachment, "input attachments");
        let Self { names, .. } = self;
        let name = |each: &Descriptor| {
            each.buffer.map(|it| &names.buffers[it]).or(each.sampler.map(|it| &names.samplers[it]))
        };
        let list = Vec::from_iter(descriptors.iter().filter_map(name).cloned()).join(" ");
        let array = if descriptors.len() > 1 { "_ARRAY" } else { "" };
        let mut line = match kind {
            DescriptorKind::Sampler => format!("  BIND SAMPLER{array} {list}"),
            _ => format!("  BIND BUFFER{array} {list} AS {}", kind.word()),
        };
        line.extend(sampler.map(|sampler| format!(" SAMPLER {}", names.samplers[sampler])));
        line += &format!(" DESCRIPTOR_SET {set} BINDING {binding}{}", base_mip_level(level));
        self.lines.push(line + &ranges(*kind, descriptors));
        Ok(())
    }
}

fn base_mip_level(level: u32) -> String {
    if level == 0 { String::new() } else { format!(" BASE_MIP_LEVEL {level}") }
}

fn ranges(kind: DescriptorKind, descriptors: &[Descriptor]) -> String {
    let list = |word: &str, unless: Option<i128>, value: fn(BufferRange) -> i128| {
        let values: Vec<_> = descriptors.iter().map(|each| value(each.range)).collect();
        let is_needed = values.iter().any(|&value| Some(value) != unless);
        is_needed.then(|| {
            values.iter().fold(format!(" {word}"), |line, value| format!("{line} {value}"))
        })
    };
    let is_dynamic =
        matches!(kind, DescriptorKind::UniformDynamic | DescriptorKind::StorageDynamic);
    let parts = [
        list("OFFSET", (!is_dynamic).then_some(0), |range| range.dynamic_offset.into()),
        list("DESCRIPTOR_OFFSET", Some(0), |range| range.offset.into()),
        list("DESCRIPTOR_RANGE", Some(-1), |range| range.size.map_or(-1, i128::from)),
    ];
    parts.into_iter().flatten().collect()
}

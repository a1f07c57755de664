//! Writes the jobs that fit: one pipeline on plain buffers, which dispatches or draws rectangles.

use spvfuzz_ir::{Module, Version};

use super::numbers::name_of;
use crate::{
    BufferRange, Check, Command, Comparator, DescriptorKind, Draw, Element, Expectation, Job,
    Number, Pipeline, ScalarType, Stage, SubgroupControl, amber, tools,
};

const WORDS_PER_LINE: usize = 8;

/// `None` if the job does not fit. Expectations on a colour attachment are left out.
pub fn write(job: &Job) -> Option<String> {
    let [pipeline] = &job.pipelines[..] else { return None };
    pipeline.addresses.is_empty().then_some(())?;
    let mut lines = vec!["[require]".to_owned()];
    let versions = job.shaders.iter().filter_map(|own| Module::from_words(&own.words).ok());
    lines.extend(match versions.map(|module| module.version()).max()? {
        Version(_, 0) => None,
        Version(_, minor) => {
            Some(format!("vulkan 1.{}.0", [1, 1, 1, 1, 2, 2, 3].get(usize::from(minor))?))
        }
    });
    let asked = amber::requirements(job).into_iter().filter(|line| line.starts_with("DEVICE_"));
    let asked = asked.filter(|line| !line.contains("SubgroupSupported"));
    lines.extend(asked.filter_map(|line| Some(line.rsplit([' ', '.']).next()?.to_owned())));
    if let Some(graphics) = &pipeline.graphics {
        let [color] = &graphics.color[..] else { return None };
        let (buffer, [width, height]) = (&job.buffers[color.buffer], graphics.framebuffer);
        let is_plain = graphics.targets().count() == 1 && graphics.state == Default::default();
        (is_plain && color.location == 0 && graphics.viewport.is_none()).then_some(())?;
        (job.samples_in(graphics) == 1).then_some(())?;
        lines.extend([
            format!("framebuffer {}", buffer.format()?.name()),
            format!("fbsize {width} {height}"),
        ]);
    }
    for stage in &pipeline.stages {
        let name = match stage.stage {
            Stage::Vertex => "vertex",
            Stage::Fragment => "fragment",
            Stage::Compute => "compute",
            _ => return None,
        };
        let is_plain =
            stage.specialization.is_empty() && stage.subgroup == SubgroupControl::default();
        let text = tools::disassemble(&job.shaders[stage.shader].words).ok();
        let text = text.filter(|_| is_plain && stage.entry_point == "main")?;
        lines.push(format!("\n[{name} shader spirv]\n{}", text.trim_end()));
    }
    lines.push("\n[test]".to_owned());
    lines.extend(buffers(job, pipeline)?);
    for command in &job.commands {
        lines.extend(match command {
            Command::Dispatch { groups: [x, y, z], .. } => Some(format!("compute {x} {y} {z}")),
            Command::Draw {
                draw: Draw::Rect { origin: [x, y], size: [width, height] }, ..
            } => Some(format!("draw rect ortho {x} {y} {width} {height}")),
            Command::Clear { .. } => None,
            Command::Expect(own) if job.buffers[own.buffer].image.is_some() => None,
            Command::Expect(own) => Some(probe(job, pipeline, own)?),
            _ => return None,
        });
    }
    Some(lines.join("\n") + "\n")
}

fn buffers(job: &Job, pipeline: &Pipeline) -> Option<Vec<String>> {
    let mut lines = Vec::new();
    let mut fill = |start: &str, buffer: usize| {
        let (words, rest) = job.buffers[buffer].bytes.as_chunks::<4>();
        for (index, row) in words.chunks(WORDS_PER_LINE).enumerate() {
            let values =
                Vec::from_iter(row.iter().map(|&word| u32::from_le_bytes(word).to_string()));
            lines.push(format!("{start} uint {} {}", index * WORDS_PER_LINE * 4, values.join(" ")));
        }
        rest.is_empty().then_some(())
    };
    pipeline.push_constants.into_iter().try_for_each(|buffer| fill("push", buffer))?;
    let mut bound = Vec::new();
    for binding in &pipeline.bindings {
        let [descriptor] = binding.descriptors[..] else { return None };
        let buffer = descriptor
            .buffer
            .filter(|own| descriptor.range == BufferRange::default() && !bound.contains(own))?;
        let kind = match binding.kind {
            DescriptorKind::Uniform => "ubo",
            DescriptorKind::Storage => "ssbo",
            _ => return None,
        };
        fill(&format!("{kind} {}:{} subdata", binding.set, binding.binding), buffer)?;
        bound.push(buffer);
    }
    lines.insert(0, "ubo layout std430".to_owned());
    Some(lines)
}

fn probe(job: &Job, pipeline: &Pipeline, expectation: &Expectation) -> Option<String> {
    let Check::Values { offset, comparator, values, .. } = &expectation.check else { return None };
    let Element::Data(ty) = job.buffers[expectation.buffer].element else { return None };
    let holds = |own: &&crate::Binding| own.descriptors[0].buffer == Some(expectation.buffer);
    let binding = pipeline.bindings.iter().find(holds).filter(|_| ty.rows == 1 && !ty.std140)?;
    let relation = match comparator {
        Comparator::Eq => "==",
        Comparator::Ne => "!=",
        // VkRunner reads `<=` as `<` and a stray sign.
        Comparator::Lt | Comparator::Le => "<",
        Comparator::Gt => ">",
        Comparator::Ge => ">=",
    };
    let end = match ty.scalar {
        ScalarType::Int(width) => 1 << (width - 1),
        _ => 1 << (ty.scalar.bytes() * 8),
    };
    let values = values.iter().map(|value| match (value, comparator) {
        (Number::Int(whole), Comparator::Le) => {
            (whole + 1 < end).then(|| format!(" {}", whole + 1))
        }
        (Number::Float(_), Comparator::Le) => None,
        (Number::Int(whole), _) => Some(format!(" {whole}")),
        (Number::Float(real), _) => Some(format!(" {real:?}")),
    });
    let (name, values) = (name_of(ty.scalar)?, values.collect::<Option<String>>()?);
    Some(format!(
        "probe ssbo {name} {}:{} {offset} {relation}{values}",
        binding.set, binding.binding
    ))
}

#[cfg(test)]
mod tests {
    #[test]
    fn versions_and_upper_bounds_are_in_forms_that_vkrunner_reads() {
        let script = "#!amber\nSHADER compute s GLSL TARGET_ENV spv1.3\n#version 450
            layout(binding = 0) buffer B { uint n; }; void main() { n = 7; }\nEND
            BUFFER b DATA_TYPE uint32 DATA 0 END
            PIPELINE compute p\nATTACH s\nBIND BUFFER b AS storage DESCRIPTOR_SET 0 BINDING 0\nEND
            RUN p 1 1 1\nEXPECT b IDX 0 LE 7";
        let job = crate::amber::parse_with(script, &|_| Ok(Vec::new())).unwrap();
        let written = super::write(&job).unwrap();
        assert!(written.contains("\nvulkan 1.1.0\n"), "{written}");
        assert!(written.ends_with("probe ssbo uint 0:0 0 < 8\n"), "{written}");
    }
}

//! Putting another module in a shader's place.

use super::{Binding, Buffer, DataType, Descriptor, DescriptorKind, Element, Job, ScalarType};

impl Job {
    /// The job with other words for one shader, and perhaps one more uniform buffer, as (set,
    /// binding, words), in each pipeline that uses it. Its observations stay the same.
    #[must_use]
    pub fn with_shader(
        &self,
        shader: usize,
        words: &[u32],
        uniform: Option<(u32, u32, &[u32])>,
    ) -> Self {
        let mut job = self.clone();
        job.shaders[shader].words = words.into();
        let Some((set, binding, contents)) = uniform else { return job };
        let descriptors = vec![Descriptor::of_buffer(job.buffers.len())];
        let mut name = "opaque_values".to_owned();
        while job.buffers.iter().any(|buffer| buffer.name == name) {
            name.push('_');
        }
        let element = Element::Data(DataType::scalar(ScalarType::Uint(32)));
        job.buffers.push(Buffer {
            name,
            element,
            bytes: spvfuzz_ir::bytes_from_words(contents).into(),
            image: None,
        });
        for pipeline in &mut job.pipelines {
            if pipeline.stages.iter().any(|stage| stage.shader == shader) {
                let descriptors = descriptors.clone();
                pipeline.bindings.push(Binding {
                    set,
                    binding,
                    kind: DescriptorKind::Uniform,
                    descriptors,
                });
            }
        }
        job
    }

    /// A binding number that no pipeline binds and no shader declares, in any set.
    pub fn free_binding(&self) -> u32 {
        use spvfuzz_ir::{Op, spirv::Decoration};
        let bound = self.pipelines.iter().flat_map(|pipeline| &pipeline.bindings);
        let mut taken: Vec<u32> = bound.map(|binding| binding.binding).collect();
        let decorations = self.shaders.iter().flat_map(|shader| shader.declared(Op::Decorate));
        let bindings = decorations.filter(|own| own.get(1) == Some(&(Decoration::Binding as u32)));
        taken.extend(bindings.filter_map(|own| own.get(2)));
        (0..).find(|number| !taken.contains(number)).unwrap_or(0)
    }
}

//! A job, and which of its shaders is under test.

use spvfuzz_engine::Variant;
use spvfuzz_job::Job;

#[derive(Clone, Debug)]
pub struct Case {
    pub job: Job,
    pub shader: usize,
}

impl Case {
    pub fn words(&self) -> &[u32] {
        &self.job.shaders[self.shader].words
    }

    pub fn with_only_input(&self, input: usize) -> Self {
        Self { job: self.job.with_only_input(input), shader: self.shader }
    }

    pub fn with_variant(&self, variant: &Variant) -> Self {
        let buffer =
            variant.opaque_buffer().map(|buffer| (buffer.set, buffer.binding, &buffer.words[..]));
        let job = self.job.with_shader(self.shader, variant.words(), buffer);
        Self { job, shader: self.shader }
    }
}

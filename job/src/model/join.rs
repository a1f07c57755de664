//! Two jobs as one.

use super::{Command, InputSet, Job};

impl Job {
    /// This job and then another, which share nothing. Neither may have `EXPECT` lines or copies.
    #[must_use]
    pub fn followed_by(mut self, mut other: Self) -> Self {
        let (shaders, buffers) = (self.shaders.len(), self.buffers.len());
        for pipeline in &mut other.pipelines {
            pipeline.stages.iter_mut().for_each(|stage| stage.shader += shaders);
            let descriptors = pipeline.bindings.iter_mut().flat_map(|own| &mut own.descriptors);
            descriptors
                .filter_map(|own| own.sampler.as_mut())
                .for_each(|it| *it += self.samplers.len());
            pipeline.buffers_mut().into_iter().for_each(|buffer| *buffer += buffers);
        }
        let first = self.pipelines.len();
        other.commands.iter_mut().filter_map(Command::pipeline_mut).for_each(|own| *own += first);
        let sets = self.further_inputs.len().max(other.further_inputs.len());
        self.further_inputs.resize(sets, InputSet::default());
        for (own, more) in self.further_inputs.iter_mut().zip(other.further_inputs) {
            own.buffers.extend(more.buffers.into_iter().map(|(at, bytes)| (at + buffers, bytes)));
        }
        self.shaders.extend(other.shaders);
        self.buffers.extend(other.buffers);
        self.samplers.extend(other.samplers);
        self.pipelines.extend(other.pipelines);
        self.commands.extend(other.commands);
        self
    }
}

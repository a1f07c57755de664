//! A shader to try steps on. Each step that applies is held against `spirv-val` and the reference.

use std::collections::BTreeSet;

use serde_json::json;
use spvfuzz_ir::{Id, InstRef, Module, Op, Version};
use spvfuzz_job::tools;
use spvfuzz_job::{Job, Stage};
use spvfuzz_reference::{Judgement, Options, Reference, Refusal, judge};

use crate::name::Name;
use crate::view::View;
use crate::{FuzzOptions, Log, Shader, Variant};

/// GLSL for [`Case::compute`] follows this. `data` starts as 3, 10, 17 and so on, and `result` as zeros.
const PREAMBLE: &str = "#version 450
layout(local_size_x = 4) in;
layout(std430, binding = 0) readonly buffer Data { int data[64]; };
layout(std430, binding = 1) buffer Result { int result[64]; };
#define me int(gl_GlobalInvocationID.x)
";

#[derive(Clone)]
pub(crate) struct Case {
    pub view: View,
    pub shader: Shader,
    pub log: Log,
    /// `None` for a shader that is only validated.
    job: Option<Job>,
    /// If there are any, it runs at each of these, on one legal choice of subgroups.
    subgroup_sizes: &'static [u32],
}

impl Case {
    /// A compute shader of four invocations: see [`PREAMBLE`].
    pub fn compute(glsl: &str) -> Self {
        Self::runnable(&compile(glsl))
    }

    /// The same after `spirv-opt` with these flags, such as `--ssa-rewrite` to get phis.
    pub fn optimized(glsl: &str, flags: &[&str]) -> Self {
        Self::runnable(&tools::optimize(&compile(glsl), flags).unwrap())
    }

    /// A compute shader that uses no more than the buffers of [`PREAMBLE`].
    pub fn runnable(words: &[u32]) -> Self {
        Self { job: Some(job_for(words)), ..Self::unrun(words) }
    }

    /// Whole GLSL source for any stage. Steps on it are validated and not run.
    pub fn glsl(source: &str, stage: Stage, version: Version) -> Self {
        Self::unrun(&tools::compile_glsl(source, stage, Some(version)).unwrap())
    }

    /// SPIR-V assembly. Steps on it are validated and not run.
    pub fn assembly(text: &str) -> Self {
        Self::unrun(&tools::assemble(text, None).unwrap())
    }

    fn unrun(words: &[u32]) -> Self {
        tools::validate(words).unwrap();
        let shader = Shader::from_words(words).unwrap();
        let start = shader.fuzz(&options().steps(0)).unwrap();
        let (view, log) = shader.apply(start.log()).unwrap();
        Self { view, shader, log, job: None, subgroup_sizes: &[] }
    }

    pub fn at_subgroup_sizes(self, subgroup_sizes: &'static [u32]) -> Self {
        Self { subgroup_sizes, ..self }
    }

    /// The instructions in function bodies that have this opcode, in layout order.
    pub fn all(&self, op: Op) -> Vec<InstRef> {
        let bodies = self.view.functions().iter().flat_map(|&id| self.view.function_insts(id));
        bodies.filter(|&inst| self.view[inst].op == op).collect()
    }

    pub fn count(&self, op: Op) -> usize {
        self.all(op).len()
    }

    /// The name of the one at `index` among them.
    pub fn nth(&self, op: Op, index: usize) -> Name {
        self.view.name(self.all(op)[index]).unwrap()
    }

    /// The id that the source calls `debug_name`. A function goes without its signature.
    pub fn id(&self, debug_name: &str) -> Id {
        let matches = |name: String| name.split('(').next() == Some(debug_name);
        let mut ids = (1..self.view.bound()).map(Id);
        ids.find(|&id| self.view.debug_name(id).is_some_and(matches)).unwrap()
    }

    pub fn named(&self, debug_name: &str) -> Name {
        self.view.name_of(self.id(debug_name)).unwrap()
    }

    /// Applies a step, given as in a log, and checks the module. Steps are numbered from 1.
    #[track_caller]
    pub fn apply(&mut self, kind: &str, fields: serde_json::Value) {
        assert!(self.try_apply(kind, &fields), "{kind} refused {fields}");
        self.verify(&Variant::new(self.view.clone(), self.log.clone()));
    }

    /// The same for several steps, with one check at the end.
    #[track_caller]
    pub fn apply_all(&mut self, kind: &str, steps: impl IntoIterator<Item = serde_json::Value>) {
        for fields in steps {
            assert!(self.try_apply(kind, &fields), "{kind} refused {fields}");
        }
        self.verify(&Variant::new(self.view.clone(), self.log.clone()));
    }

    #[track_caller]
    pub fn refuse(&self, kind: &str, fields: serde_json::Value) {
        assert!(!self.clone().try_apply(kind, &fields), "{kind} accepted {fields}");
    }

    fn try_apply(&mut self, kind: &str, fields: &serde_json::Value) -> bool {
        let mut fields = fields.clone();
        (fields["step"], fields["kind"]) = (json!(self.log.steps.len() + 1), json!(kind));
        let text = json!({ "format": 1, "original": "", "steps": [fields] }).to_string();
        let step = Log::from_json(text).unwrap().steps.remove(0);
        let applied = step.transformation.try_apply(step.number, &mut self.view).is_some();
        self.log.steps.push(step);
        applied
    }

    /// Fuzzes with these kinds alone on a few seeds, checks each variant, and asserts that the first
    /// kind was applied.
    #[track_caller]
    pub fn fuzz(&self, kinds: &[&str]) {
        self.fuzz_steps(kinds, 40);
    }

    /// The same with fewer steps, for kinds that make a module grow quickly.
    #[track_caller]
    pub fn fuzz_briefly(&self, kinds: &[&str]) {
        self.fuzz_steps(kinds, 10);
    }

    #[track_caller]
    fn fuzz_steps(&self, kinds: &[&str], steps: usize) {
        let options = options().only(kinds).unwrap().donors(vec![self.shader.clone()]).steps(steps);
        let variants: Vec<Variant> =
            (0..3).map(|seed| self.shader.fuzz(&options.clone().seed(seed)).unwrap()).collect();
        variants.iter().for_each(|variant| self.verify(variant));
        let mut steps = variants.iter().flat_map(|variant| variant.log().steps());
        assert!(steps.any(|step| step.kind().name() == kinds[0]), "{} was never applied", kinds[0]);
    }

    /// The blocks that run, with the steps so far.
    pub fn blocks_that_run(&self) -> BTreeSet<Id> {
        let words = self.view.clone().into_module().to_words();
        let job = self.job.as_ref().unwrap().with_shader(0, &words, None);
        run(&job, None).unwrap().blocks_reached.remove(0)
    }

    /// Asserts that a variant is valid and, if the shader can run, gives the original's results.
    #[track_caller]
    pub fn verify(&self, variant: &Variant) {
        let show = || {
            format!(
                "{}\n{}",
                variant.log().to_json(),
                tools::disassemble(variant.words()).unwrap_or_default()
            )
        };
        Module::from_words(variant.words()).unwrap_or_else(|error| panic!("{error}\n{}", show()));
        tools::validate(variant.words()).unwrap_or_else(|error| panic!("{error}\n{}", show()));
        let Some(job) = &self.job else { return };
        let buffer =
            variant.opaque_buffer().map(|buffer| (buffer.set, buffer.binding, &buffer.words[..]));
        let sizes = self.subgroup_sizes.iter().copied().map(Some);
        for size in sizes.chain(self.subgroup_sizes.is_empty().then_some(None)) {
            let expected = run(job, size).expect("the test's own shader is defined");
            let actual = run(&job.with_shader(0, variant.words(), buffer), size)
                .unwrap_or_else(|error| panic!("{error}\n{}", show()));
            let pins_output = expected.outputs.iter().any(|output| output.coverage().compared > 0);
            assert!(pins_output, "the test's own shader pins no output");
            assert_eq!(expected.change_in(&actual), None, "{}", show());
        }
    }
}

fn options() -> FuzzOptions {
    FuzzOptions::default()
        .opaque_buffer(0, 7)
        .max_version(1, 6)
        .capabilities(Reference::new(4).info().capabilities.clone())
}

fn compile(glsl: &str) -> Vec<u32> {
    tools::compile_glsl(&format!("{PREAMBLE}{glsl}"), Stage::Compute, None).unwrap()
}

fn run(job: &Job, subgroup_size: Option<u32>) -> Result<Judgement, Refusal> {
    let options = Options { fixed_subgroups: subgroup_size.is_some(), ..Options::default() };
    judge(job, 0, Reference::new(subgroup_size.unwrap_or(4)).info(), &options)
}

fn job_for(words: &[u32]) -> Job {
    let script = "#!amber
        SHADER compute shader GLSL
        #version 450
        void main() {}
END
        BUFFER data DATA_TYPE int32 SIZE 64 SERIES_FROM 3 INC_BY 7
        BUFFER result DATA_TYPE int32 SIZE 64 FILL 0
        PIPELINE compute pipeline
          ATTACH shader
          BIND BUFFER data AS storage DESCRIPTOR_SET 0 BINDING 0
          BIND BUFFER result AS storage DESCRIPTOR_SET 0 BINDING 1
        END
        RUN pipeline 1 1 1";
    static JOB: std::sync::OnceLock<Job> = std::sync::OnceLock::new();
    JOB.get_or_init(|| spvfuzz_job::amber::parse(script, "case.amber".as_ref()).unwrap())
        .with_shader(0, words, None)
}

//! Makes small jobs and checks what the judge says of them.
//!
//! Every shader has an input buffer `n` that holds 0, 1, 2 and so on, and an output buffer `o` that
//! starts as 99s. An outline gives the words of `o`: a number, `low..high` or `?`.

use std::path::Path;
use std::sync::{LazyLock, Mutex, PoisonError};

use spvfuzz_job::Job;
use spvfuzz_job::amber;
use spvfuzz_reference::{Allowed, Expected, Judgement, Options, Pin, Reference, Refusal, judge};
use spvfuzz_worker::testing;
use spvfuzz_worker::{Device, Failure};

pub struct Shape {
    pub local: u32,
    pub groups: u32,
    pub outputs: usize,
}

/// Invocations in a workgroup, workgroups, and words of output.
pub fn shape(local: u32, groups: u32, outputs: usize) -> Shape {
    Shape { local, groups, outputs }
}

pub fn script(text: &str) -> Job {
    amber::parse(&format!("#!amber\n{text}"), Path::new("test.amber")).expect("a good script")
}

impl Shape {
    /// `main` is the body of the entry point, in which `id` is the global invocation.
    pub fn glsl(&self, globals: &str, main: &str) -> Job {
        let extensions =
            ["arithmetic", "ballot", "vote", "shuffle", "shuffle_relative", "quad", "clustered"]
                .map(|name| format!("#extension GL_KHR_shader_subgroup_{name} : enable\n"))
                .concat();
        self.job(&format!(
            "GLSL TARGET_ENV spv1.3
#version 450
{extensions}#extension GL_EXT_shader_explicit_arithmetic_types : enable
#extension GL_KHR_memory_scope_semantics : enable
layout(local_size_x = {}) in;
layout(binding = 0) readonly buffer In {{ int n[]; }};
layout(binding = 1) coherent buffer Out {{ int o[]; }};
{globals}
void main() {{ int id = int(gl_GlobalInvocationID.x); {main} }}",
            self.local
        ))
    }

    /// `main` is the rest of the entry point's first block, and any further blocks. `%c0` to `%c9`
    /// are constants, `%n0` to `%n3` are inputs, and `%o0` to `%o3` point at outputs.
    pub fn assembly(&self, head: &str, decorations: &str, globals: &str, main: &str) -> Job {
        let constants: String = (0..10).map(|n| format!("%c{n} = OpConstant %int {n}\n")).collect();
        let word = |n| {
            format!(
                "%i{n} = OpAccessChain %word %in %c0 %c{n}\n%n{n} = OpLoad %int %i{n}
                 %o{n} = OpAccessChain %word %out %c0 %c{n}\n"
            )
        };
        let words: String = (0..4).map(word).collect();
        let variables = globals.lines().filter(|line| line.contains("= OpVariable"));
        let variables =
            Vec::from_iter(variables.filter_map(|line| line.split_whitespace().next())).join(" ");
        self.job(&format!(
            "SPIRV-ASM TARGET_ENV spv1.4
             OpCapability Shader\n{head}\nOpMemoryModel Logical GLSL450
             OpEntryPoint GLCompute %main \"main\" %in %out {variables}
             OpExecutionMode %main LocalSize {} 1 1
             OpDecorate %in DescriptorSet 0\nOpDecorate %in Binding 0
             OpDecorate %out DescriptorSet 0\nOpDecorate %out Binding 1
             OpDecorate %block Block\nOpMemberDecorate %block 0 Offset 0
             OpDecorate %ints ArrayStride 4\n{decorations}
             %void = OpTypeVoid\n%signature = OpTypeFunction %void\n%bool = OpTypeBool
             %int = OpTypeInt 32 1\n%ints = OpTypeRuntimeArray %int\n%block = OpTypeStruct %ints
             %buffer = OpTypePointer StorageBuffer %block\n%word = OpTypePointer StorageBuffer %int
             %in = OpVariable %buffer StorageBuffer\n%out = OpVariable %buffer StorageBuffer
             {constants}{globals}
             %main = OpFunction %void None %signature\n%entry = OpLabel
             {words}{main}\nOpFunctionEnd",
            self.local
        ))
    }

    fn job(&self, shader: &str) -> Job {
        let Self { groups, outputs, .. } = self;
        script(&format!(
            "SHADER compute test {shader}\nEND
             BUFFER inputs DATA_TYPE int32 SIZE 256 SERIES_FROM 0 INC_BY 1
             BUFFER outputs DATA_TYPE int32 SIZE {outputs} FILL 99
             PIPELINE compute pipeline
               ATTACH test
               BIND BUFFER inputs AS storage DESCRIPTOR_SET 0 BINDING 0
               BIND BUFFER outputs AS storage DESCRIPTOR_SET 0 BINDING 1
             END
             RUN pipeline {groups} 1 1\n"
        ))
    }
}

pub fn judge_with(job: &Job, subgroup_size: u32, options: &Options) -> Result<Judgement, Refusal> {
    judge(job, 0, Reference::new(subgroup_size).info(), options)
}

pub fn judged(job: &Job) -> Judgement {
    judge_with(job, 8, &Options::default()).expect("a judgement")
}

pub fn last_output(mut judgement: Judgement) -> Expected {
    judgement.outputs.pop().expect("an output")
}

pub fn outline(expected: &Expected) -> String {
    let sample = expected.sample();
    let word = |pin, at: usize| match pin {
        Pin::Exact => i32::from_le_bytes([0, 1, 2, 3].map(|byte| sample[at + byte])).to_string(),
        Pin::Ranged(Allowed::Unsigned { low, high }) => format!("{low}..{high}"),
        Pin::Ranged(Allowed::Signed { low, high }) => format!("{low}..{high}"),
        Pin::Ranged(_) | Pin::Packed => "~".to_owned(),
        Pin::Free => "?".to_owned(),
    };
    let words = expected.spans().into_iter().flat_map(|span| {
        let starts = (span.offset..span.offset + span.len).filter(|at| at % 4 == 0);
        starts.map(move |at| word(span.pin, at))
    });
    words.collect::<Vec<_>>().join(" ")
}

pub fn with_drivers(mut work: impl FnMut(&mut Device)) {
    type Drivers = [Mutex<Device>; 2];
    static DRIVERS: LazyLock<Drivers> =
        LazyLock::new(|| [Mutex::new(testing::lavapipe()), Mutex::new(testing::swiftshader())]);
    for driver in &*DRIVERS {
        work(&mut driver.lock().unwrap_or_else(PoisonError::into_inner));
    }
}

/// Says whether the driver can run the job. If so, it must give what the judge allows for it.
#[track_caller]
pub fn agrees_if_it_runs(driver: &mut Device, job: &Job) -> bool {
    let outputs = match driver.run(job) {
        Err(Failure::Unsupported(_)) => return false,
        outputs => outputs.expect("the driver runs the job"),
    };
    let judgement = judge(job, 0, driver.info(), &Options::default()).expect("a judgement");
    for (expected, actual) in judgement.outputs.iter().zip(&outputs[0]) {
        let wrong: Vec<_> = expected.mismatches(actual).map(|each| each.to_string()).collect();
        assert!(wrong.is_empty(), "{}: {wrong:#?}", driver.info().name);
    }
    true
}

#[track_caller]
pub fn assert_drivers_agree(job: &Job) {
    let mut has_run = false;
    with_drivers(|driver| has_run |= agrees_if_it_runs(driver, job));
    assert!(has_run, "no driver can run the job");
}

/// Checks the outline, and that a wrong value planted in any word that is not free is caught.
#[track_caller]
pub fn assert_outline(job: &Job, wanted: &str) {
    let expected = last_output(judged(job));
    assert_eq!(outline(&expected), wanted);
    for (index, word) in wanted.split(' ').enumerate() {
        let mut planted = expected.sample();
        planted[index * 4 + 3] ^= 0x40;
        let places = expected.mismatches(&planted).map(|bad| bad.offset..bad.offset + bad.width);
        let caught: Vec<_> = places.map(|place| place.contains(&(index * 4 + 3))).collect();
        assert_eq!(caught, Vec::from_iter((word != "?").then_some(true)));
    }
}

#[track_caller]
pub fn assert_gives(job: &Job, wanted: &str) {
    assert_outline(job, wanted);
    assert_drivers_agree(job);
}

#[track_caller]
pub fn assert_undefined(job: &Job, words: &[&str]) {
    match judge_with(job, 8, &Options::default()) {
        Err(Refusal::Undefined(cause) | Refusal::MaybeUndefined(cause)) => {
            assert!(words.iter().all(|word| cause.contains(word)), "{cause}");
        }
        other => panic!("not undefined: {:?}", other.map(|found| outline(&last_output(found)))),
    }
}

#[track_caller]
pub fn assert_may_not_end(job: &Job) {
    let refusal = judge_with(job, 8, &Options::default()).err();
    assert!(matches!(refusal, Some(Refusal::MayNotEnd(_))), "{refusal:?}");
}

#[track_caller]
pub fn assert_unsupported(job: &Job, word: &str) {
    match judge_with(job, 8, &Options::default()) {
        Err(Refusal::Unsupported(what)) => assert!(what.contains(word), "{what}"),
        other => panic!("not refused: {:?}", other.map(|found| outline(&last_output(found)))),
    }
}

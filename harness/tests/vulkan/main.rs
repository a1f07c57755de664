//! The Vulkan executor, its workers and reflection, on lavapipe and SwiftShader.

mod buffers;
mod graphics;
mod images;
mod reflection;
mod refusals;
mod workers;

use std::path::Path;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use spvfuzz_harness::Target;
use spvfuzz_harness::testing;
use spvfuzz_job::Job;
use spvfuzz_job::Outputs;
use spvfuzz_job::{amber, expect};

type Shared = LazyLock<Mutex<Box<dyn Target>>>;

/// Under the validation layer, so that each of its messages fails a test.
static LAVAPIPE: Shared = LazyLock::new(|| Mutex::new(Box::new(testing::validated_lavapipe())));
static SWIFTSHADER: Shared = LazyLock::new(|| Mutex::new(Box::new(testing::swiftshader())));

fn lock(device: &'static Shared) -> MutexGuard<'static, Box<dyn Target>> {
    device.lock().unwrap_or_else(PoisonError::into_inner)
}

fn parse(script: &str) -> Job {
    let job = amber::parse(&format!("#!amber\n{script}\n"), Path::new("test.amber"));
    job.unwrap_or_else(|error| panic!("{error}"))
}

/// A script that declares `resources` and runs one invocation of `shader`. The buffer `out` holds
/// sixteen numbers of the type `out_type`, at binding 0, and the shader calls them `o`.
fn compute(out_type: &str, shader: &str, resources: &str, bindings: &str, expected: &str) -> Job {
    let data_type = if out_type == "float" { "float" } else { "int32" };
    let tolerance = if out_type == "float" { "TOLERANCE 0.005" } else { "" };
    parse(&format!(
        "SHADER compute shader GLSL\n#version 450\n{shader}\nEND\n\
         BUFFER out DATA_TYPE {data_type} SIZE 16 FILL 0\n{resources}\n\
         PIPELINE compute pipeline\nATTACH shader\n\
         BIND BUFFER out AS storage DESCRIPTOR_SET 0 BINDING 0\n{bindings}\nEND\n\
         RUN pipeline 1 1 1\nEXPECT out IDX 0 {tolerance} EQ {expected}",
        shader = shader.replacen(
            "void main",
            &format!("layout(binding = 0) buffer Out {{ {out_type} o[]; }};\nvoid main"),
            1
        ),
    ))
}

/// Checks a job's expectations on one device, and gives the outputs of every input set.
fn passes_on(target: &mut dyn Target, job: &Job) -> Vec<Outputs> {
    let name = target.info().name.clone();
    let outputs = target.run(job).unwrap_or_else(|failure| panic!("{name}: {failure}"));
    assert_eq!(expect::check(job, &outputs[0]), [], "on {name}");
    outputs
}

fn passes(job: &Job) -> [Vec<Outputs>; 2] {
    [&LAVAPIPE, &SWIFTSHADER].map(|device| passes_on(&mut **lock(device), job))
}

fn bytes(values: &[i32]) -> spvfuzz_job::Bytes {
    values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<u8>>().into()
}

fn buffer_named(job: &Job, name: &str) -> usize {
    job.buffers.iter().position(|buffer| buffer.name == name).expect("the script declares it")
}

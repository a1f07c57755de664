//! Builds jobs, runs them on both drivers, and measures how tight a verdict is.

use std::path::Path;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use spvfuzz_job::DeviceInfo;
use spvfuzz_job::Outputs;
use spvfuzz_job::amber;
use spvfuzz_job::{Buffer, Element, Format, Job, Numeric};
use spvfuzz_reference::{Expected, Judgement, Options, Reference, Refusal, judge};
use spvfuzz_worker::Device;
use spvfuzz_worker::testing;

pub const FLOATS: &str = "R32G32B32A32_SFLOAT";

type Driver = Mutex<Device>;

static DRIVERS: LazyLock<[Driver; 2]> =
    LazyLock::new(|| [Mutex::new(testing::lavapipe()), Mutex::new(testing::swiftshader())]);

pub fn parse(script: &str) -> Job {
    let job = amber::parse(&format!("#!amber\n{script}\n"), Path::new("test.amber"));
    job.unwrap_or_else(|error| panic!("{error}"))
}

/// A draw into a buffer called `out`, and a vertex stage that passes on its input at location 0.
pub struct Scene<'a> {
    pub vertex: &'a str,
    pub fragment: &'a str,
    pub format: &'a str,
    pub size: [u32; 2],
    pub resources: &'a str,
    pub bindings: &'a str,
    pub commands: &'a str,
}

impl Default for Scene<'_> {
    fn default() -> Self {
        Self {
            vertex: "layout(location = 0) in vec4 position; void main() { gl_Position = position; }",
            fragment: "",
            format: FLOATS,
            size: [16, 16],
            resources: "",
            bindings: "",
            commands: "RUN p DRAW_RECT POS 0 0 SIZE 16 16",
        }
    }
}

impl Scene<'_> {
    pub fn job(&self) -> Job {
        let Self { vertex, fragment, format, size: [width, height], .. } = self;
        let Self { resources, bindings, commands, .. } = self;
        parse(&format!(
            "SHADER vertex v GLSL\n#version 450\n{vertex}\nEND
             SHADER fragment f GLSL\n#version 450\n{fragment}\nEND
             BUFFER out FORMAT {format}\n{resources}
             PIPELINE graphics p\nATTACH v\nATTACH f\nFRAMEBUFFER_SIZE {width} {height}
             BIND BUFFER out AS color LOCATION 0\n{bindings}\nEND\n{commands}"
        ))
    }
}

pub fn random(seed: u64) -> Xoshiro256PlusPlus {
    Xoshiro256PlusPlus::seed_from_u64(seed)
}

pub fn buffer<'a>(job: &'a mut Job, name: &str) -> &'a mut Buffer {
    job.buffers.iter_mut().find(|buffer| buffer.name == name).expect("the script declares it")
}

/// Gives a buffer a format and random texels. Floats of 32 bits are from 0 to 1.
pub fn fill(buffer: &mut Buffer, format: &str, texels: usize, rng: &mut Xoshiro256PlusPlus) {
    let format = Format::from_name(format).expect("the test names a format");
    let size = texels * format.texel_bytes();
    let bytes: Vec<u8> = match (format.numeric(), format.components()[0].bits) {
        (Numeric::Sfloat, 32) => {
            (0..size / 4).flat_map(|_| rng.random::<f32>().to_le_bytes()).collect()
        }
        _ => (0..size).map(|_| rng.random()).collect(),
    };
    (buffer.bytes, buffer.element) = (bytes.into(), Element::Texel(format));
}

/// lavapipe and SwiftShader, each for as long as the caller holds it.
pub fn drivers() -> impl Iterator<Item = MutexGuard<'static, Device>> {
    DRIVERS.iter().map(|driver| driver.lock().unwrap_or_else(PoisonError::into_inner))
}

pub fn judged(job: &Job, options: &Options) -> Result<Judgement, Refusal> {
    judge(job, 0, Reference::new(8).info(), options)
}

/// The verdict on a buffer's last contents.
pub fn verdict(job: &Job, name: &str) -> Expected {
    let judgement = judged(job, &Options::default()).unwrap_or_else(|refusal| panic!("{refusal}"));
    judgement.outputs[observation(job, name)].clone()
}

pub fn observation(job: &Job, name: &str) -> usize {
    let is_named = |seen: &spvfuzz_job::Observation| job.buffers[seen.buffer].name == name;
    job.observations().iter().rposition(is_named).expect("the job writes it")
}

/// Asserts that both drivers, and the reference as a device, give what the verdict allows, and
/// that at least `share` of the channels of `out` would be caught if they were off by `error`.
/// That is an amount for 32-bit floats, and a number of codes for other channels.
#[track_caller]
pub fn hold(job: &Job, error: f32, share: f64) {
    hold_as("the job", job, error, share);
}

#[track_caller]
pub fn hold_as(what: &str, job: &Job, error: f32, share: f64) {
    let index = observation(job, "out");
    let format = job.buffers[job.observations()[index].buffer].format().expect("it has a format");
    let assert_caught = |info: &DeviceInfo, (verdicts, outputs): (Vec<Expected>, Outputs)| {
        let caught = share_caught(&verdicts[index], &outputs[index], format, error);
        assert!(
            caught >= share,
            "{what} on {}: only {caught:.3} of the errors are caught",
            info.name
        );
    };
    for mut driver in drivers() {
        let results = agree(&mut driver, what, job);
        assert_caught(driver.info(), results);
    }
    let reference = Reference::new(8);
    let outputs = reference.run(job).unwrap_or_else(|why| panic!("{what}: {why}")).remove(0);
    assert_caught(reference.info(), allowed(reference.info(), what, job, outputs));
}

/// Asserts that the verdict allows what a device gives, and returns both.
#[track_caller]
pub fn agree(device: &mut Device, what: &str, job: &Job) -> (Vec<Expected>, Outputs) {
    let outputs = device.run(job);
    let outputs = outputs.unwrap_or_else(|why| panic!("{what} on {}: {why}", device.info().name));
    allowed(device.info(), what, job, outputs[0].clone())
}

#[track_caller]
fn allowed(info: &DeviceInfo, what: &str, job: &Job, outputs: Outputs) -> (Vec<Expected>, Outputs) {
    let what = format!("{what} on {}", info.name);
    let judgement = judge(job, 0, info, &Options::default());
    let verdicts = judgement.unwrap_or_else(|refusal| panic!("{what}: {refusal}")).outputs;
    for (expected, actual) in verdicts.iter().zip(&outputs) {
        let wrong: Vec<String> = expected.mismatches(actual).map(|each| each.to_string()).collect();
        let some = &wrong[..wrong.len().min(4)];
        assert!(wrong.is_empty(), "{what}: {} wrong: {some:#?}", wrong.len());
    }
    (verdicts, outputs)
}

pub fn share_caught(expected: &Expected, actual: &[u8], format: &Format, error: f32) -> f64 {
    let size = format.texel_bytes();
    let mut caught = 0;
    for component in format.components() {
        let (shift, mask) = (component.bit_offset, (1u128 << component.bits) - 1);
        let is_float = format.numeric() == Numeric::Sfloat && component.bits == 32;
        let plant = |texel: &[u8]| {
            let word = texel.iter().rev().fold(0, |word, &byte| word << 8 | u128::from(byte));
            let code = word >> shift & mask;
            let wrong = match is_float {
                true => (f32::from_bits(code as u32) + error).to_bits().into(),
                false => (code + error as u128) & mask,
            };
            (word & !(mask << shift) | wrong << shift).to_le_bytes().into_iter().take(size)
        };
        let planted: Vec<u8> = actual.chunks(size).flat_map(plant).collect();
        caught += expected.mismatches(&planted).count();
    }
    caught as f64 / (actual.len() / size * format.components().len()) as f64
}

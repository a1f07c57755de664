//! Many expressions in one shader, on many rows of inputs, on a device and on the reference.

use std::collections::BTreeMap;

use rand::{RngExt, SeedableRng};
use spvfuzz_ir::Module;
use spvfuzz_job as job;
use spvfuzz_job::tools;
use spvfuzz_job::{
    Binding, Buffer, Command, DataType, Descriptor, DescriptorKind, Element, Job, Pipeline,
    PipelineStage, ScalarType, Stage,
};
use spvfuzz_reference::value::{Number, Scalar};
use spvfuzz_worker::Device;
use spvfuzz_worker::testing;

use super::deviations;
use super::evaluate::evaluate;
use super::expression::Expression;
use super::shader::{Controls, GROUP_SIZE, Shader, capabilities, stored};
use super::values::{KINDS, Random, value};

/// Compile time grows faster than the size of a shader.
const EXPRESSIONS_A_SHADER: usize = 40;

/// `NUMERICS_SEED` picks other inputs and other expressions.
pub fn random(stream: u64) -> Random {
    let seed = std::env::var("NUMERICS_SEED").map_or(0, |seed| seed.parse().expect("a number"));
    Random::seed_from_u64(stream << 32 | seed)
}

/// An input of a row. It is the same in every batch.
pub fn input(row: usize, number: Number, index: usize) -> u64 {
    let kind = random(row as u64).random_range(0..KINDS);
    let signed = matches!(number, Number::Int { signed: true, .. });
    let stream = row << 16 | index << 8 | number.width() as usize | usize::from(signed) << 7;
    value(&mut random(stream as u64), number, kind)
}

/// One scalar of one expression's result on one row.
pub struct Outcome<'a> {
    pub expression: &'a Expression,
    pub row: usize,
    pub number: Number,
    pub allowed: Scalar,
    table: usize,
    index: usize,
}

pub struct Batch<'a> {
    job: Job,
    pub outcomes: Vec<Outcome<'a>>,
}

impl<'a> Batch<'a> {
    pub fn new(expressions: &'a [Expression], rows: usize, controls: Controls) -> Self {
        let (shader, words) = Shader::new(expressions, rows, controls);
        tools::validate(&words).expect("it is valid");
        let mut tables: Vec<Vec<Scalar>> = Vec::new();
        for table in &shader.tables {
            let cells = table.slots.iter().flat_map(|&slot| (0..rows).map(move |row| (slot, row)));
            let first =
                |(slot, row)| if table.is_output { 0 } else { input(row, table.number, slot) };
            tables.push(cells.map(first).map(Scalar::exact).collect());
        }
        let buffers = shader.tables.iter().zip(&tables).map(|(table, values)| {
            let size = stored(table.number).width() as usize / 8;
            values.iter().flat_map(|v| v.sample().to_le_bytes().into_iter().take(size)).collect()
        });
        let job = compute_job(&words, buffers.collect(), rows / GROUP_SIZE);
        evaluate(&Module::from_words(&words).expect("it reads"), rows, &mut tables);
        let mut outcomes = Vec::new();
        for (table, own) in shader.tables.iter().enumerate().filter(|(_, own)| own.is_output) {
            outcomes.extend(tables[table].iter().enumerate().map(|(index, &allowed)| {
                let (expression, row) = (&expressions[own.slots[index / rows]], index % rows);
                let unknown = own.number == Number::Bool && !allowed.is_exact();
                let allowed = if unknown { Scalar::ANY } else { allowed };
                Outcome { expression, row, number: stored(own.number), allowed, table, index }
            }));
        }
        Self { job, outcomes }
    }

    /// Each outcome that the device gets wrong, with the bits that it gave.
    fn disagreements(&self, device: &mut Device) -> Vec<(&Outcome<'a>, u64)> {
        let outputs = device.run(&self.job).expect("the device runs it").remove(0);
        let actual = |outcome: &Outcome| {
            let size = outcome.number.width() as usize / 8;
            let bytes = &outputs[outcome.table][outcome.index * size..][..size];
            bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
        };
        let results = self.outcomes.iter().map(|outcome| (outcome, actual(outcome)));
        results.filter(|(outcome, bits)| !outcome.allowed.allows(*bits, outcome.number)).collect()
    }
}

/// One dispatch, with each buffer at the binding of its index.
pub fn compute_job(words: &[u32], buffers: Vec<Vec<u8>>, groups: usize) -> Job {
    let count = buffers.len();
    let buffer = |(index, bytes): (usize, Vec<u8>)| Buffer {
        name: format!("table{index}"),
        element: Element::Data(DataType::scalar(ScalarType::Uint(8))),
        bytes: bytes.into(),
        image: None,
    };
    let binding = |index: usize| Binding {
        set: 0,
        binding: index as u32,
        kind: DescriptorKind::Storage,
        descriptors: vec![Descriptor::of_buffer(index)],
    };
    Job {
        shaders: vec![job::Shader { name: "batch".into(), words: words.into(), generated: false }],
        buffers: buffers.into_iter().enumerate().map(buffer).collect(),
        pipelines: vec![Pipeline {
            stages: vec![PipelineStage::new(Stage::Compute, 0)],
            bindings: (0..count).map(binding).collect(),
            ..Pipeline::default()
        }],
        commands: vec![Command::Dispatch { pipeline: 0, groups: [groups as u32, 1, 1] }],
        ..Job::default()
    }
}

pub fn devices() -> Vec<Device> {
    vec![testing::lavapipe(), testing::swiftshader()]
}

/// Devices, and what they have got wrong so far.
pub struct Trial {
    devices: Vec<Device>,
    /// Examples, by driver and instruction.
    failures: BTreeMap<String, Vec<String>>,
}

impl Trial {
    pub fn new() -> Self {
        Self { devices: devices(), failures: BTreeMap::new() }
    }

    /// Runs the expressions on each device that can, and gives what the reference allows.
    pub fn run<'a>(
        &mut self,
        expressions: &'a [Expression],
        rows: usize,
        controls: Controls,
    ) -> Vec<Outcome<'a>> {
        let groups = expressions.chunk_by(|a, b| capabilities(a) == capabilities(b));
        let mut outcomes = Vec::new();
        for group in groups.flat_map(|group| group.chunks(EXPRESSIONS_A_SHADER)) {
            let batch = Batch::new(group, rows, controls);
            let needs = || capabilities(&group[0]).into_iter().chain(controls.mode);
            for device in &mut self.devices {
                if needs().all(|need| device.info().capabilities.contains(&(need as u32))) {
                    for (outcome, bits) in batch.disagreements(device) {
                        note(&mut self.failures, &device.info().driver, outcome, bits, controls);
                    }
                }
            }
            outcomes.extend(batch.outcomes);
        }
        outcomes
    }

    pub fn finish(self) {
        let report = self.failures.iter().map(|(title, examples)| {
            format!(
                "{title}, {} times:\n  {}",
                examples.len(),
                examples[..examples.len().min(4)].join("\n  ")
            )
        });
        assert!(self.failures.is_empty(), "\n{}", report.collect::<Vec<_>>().join("\n"));
    }
}

fn note(
    failures: &mut BTreeMap<String, Vec<String>>,
    driver: &str,
    outcome: &Outcome,
    bits: u64,
    controls: Controls,
) {
    let Outcome { expression, row, number, allowed, .. } = *outcome;
    let filled = expression.with_constants(&mut |number, index| Some(input(row, number, index)));
    if deviations::is_known(driver, &filled, filled == *expression, bits) {
        return;
    }
    let (actual, allowed) = (Scalar::exact(bits).display(number), allowed.display(number));
    let title = format!("{driver}: {expression} as {number:?} under {controls:?}");
    failures.entry(title).or_default().push(format!("{filled} gave {actual}, not {allowed}"));
}

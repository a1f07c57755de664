//! Programs are valid and defined, and between them hold every instruction.
//!
//! `PROGRAMS=20000` checks that many, and `SPVFUZZ_SPIRV_VAL` names another validator.

use std::collections::BTreeSet;

use rayon::prelude::*;
use rspirv::grammar::{GLSL_STD_450_INSTRUCTION_TABLE, INSTRUCTION_TABLE};
use spirv::Op;
use spvfuzz_generator::{Features, generate};
use spvfuzz_ir::{Code, Module};
use spvfuzz_job::reflect::MatrixProduct;
use spvfuzz_job::{Job, ScalarType, amber, rules, tools};
use spvfuzz_reference::{Assumption, Options, Reference, judge};

fn features() -> Features {
    let capabilities = Reference::new(8).info().capabilities.clone();
    Features {
        capabilities,
        spirv_minor: 6,
        subgroup_sizes: (8, 8),
        can_fix_subgroups: true,
        runs_images: true,
        matrix_products: matrix_products(),
        avoided: Vec::new(),
        wants_small: false,
    }
}

fn matrix_products() -> Vec<MatrixProduct> {
    use ScalarType::{Float, Int, Uint};
    let types = [
        [Float(16), Float(16), Float(16), Float(16)],
        [Float(16), Float(16), Float(32), Float(32)],
        [Int(8), Uint(8), Int(32), Int(32)],
        [Uint(8), Uint(8), Uint(32), Uint(32)],
    ];
    types.map(|types| MatrixProduct { sizes: [16, 8, 16], types, saturates: false }).into()
}

fn module(job: &Job) -> Module {
    Module::from_words(&job.shaders[0].words).expect("it reads what it wrote")
}

fn has_matrices(job: &Job) -> bool {
    module(job).capabilities().any(|own| own == spirv::Capability::CooperativeMatrixKHR)
}

/// The bytes that the reference compares, those that it still does without any assumption, and those
/// that are written.
fn check(seed: u64) -> Result<[usize; 3], String> {
    let lanes = if seed % 8 < 2 { 32 } else { 8 };
    let features =
        Features { wants_small: seed % 2 == 1, subgroup_sizes: (lanes, lanes), ..features() };
    let (job, mut bytes) = (generate(seed, &features), [0; 3]);
    match job.shaders.iter().try_for_each(|shader| tools::validate(&shader.words)) {
        // Campaigns generate no cooperative matrices with such a validator.
        Err(error) if error.kind == tools::ErrorKind::TooOld && has_matrices(&job) => {}
        outcome => outcome.map_err(|error| error.to_string())?,
    }
    if let [rule, ..] = &rules::broken_links(&job, &job.pipelines[0])[..] {
        return Err(rule.text.to_owned());
    }
    for input in 0..job.input_count() {
        let judged = |doubted: &[Assumption]| {
            let options =
                Options { doubted: doubted.iter().copied().collect(), ..Options::default() };
            judge(&job, input, Reference::new(lanes).info(), &options)
        };
        for output in judged(&[]).map_err(|refusal| refusal.to_string())?.outputs {
            bytes[0] += output.coverage().compared;
            bytes[2] += output.coverage().written;
        }
        let doubting = judged(Assumption::ALL).into_iter().flat_map(|judgement| judgement.outputs);
        bytes[1] += doubting.map(|output| output.coverage().compared).sum::<usize>();
    }
    Ok(bytes)
}

#[test]
fn programs_are_valid_and_defined_and_mostly_compared() {
    let count = std::env::var("PROGRAMS").map_or(200, |count| count.parse().unwrap());
    let named = |seed| check(seed).map_err(|fault| format!("seed {seed}: {fault}"));
    let results: Vec<_> = (0..count).into_par_iter().map(named).collect();
    let faults = Vec::from_iter(results.iter().filter_map(|result| result.clone().err()));
    assert!(faults.is_empty(), "{} faults:\n{}", faults.len(), faults.join("\n"));
    let [compared, confirmable, written] =
        [0, 1, 2].map(|at| results.iter().flatten().map(|own| own[at]).sum::<usize>());
    let [percent, without] = [compared, confirmable].map(|it| it as f64 * 100.0 / written as f64);
    println!("{percent:.1}% of {written} bytes are compared, and {without:.1}% with no assumption");
    assert!(percent >= 95.0 && without >= 90.0, "{compared} and {confirmable} of {written}");
}

#[test]
fn a_seed_gives_one_program_which_can_be_saved() {
    // Reading a script validates it, so this leaves out matrices where a campaign would.
    let (mut features, matrices) = (features(), spirv::Capability::CooperativeMatrixKHR);
    if !tools::validator_knows(matrices) {
        features.capabilities.remove(&(matrices as u32));
    }
    for seed in 0..40 {
        let job = generate(seed, &features);
        assert_eq!(job, generate(seed, &features));
        let read = amber::parse(&amber::write(&job).unwrap(), "program.amber".as_ref()).unwrap();
        let outputs = |job: &Job| Reference::new(8).run(&job.with_only_input(0)).unwrap();
        assert!(outputs(&read) == outputs(&job), "seed {seed}");
    }
}

#[test]
fn programs_keep_to_the_features_of_their_targets() {
    let avoided = [Op::SpecConstant, Op::UMulExtended, Op::Switch];
    let plain = Features {
        avoided: avoided.iter().map(|&op| Code::Core(op)).collect(),
        capabilities: BTreeSet::new(),
        spirv_minor: 3,
        ..features()
    };
    for module in (0..200).map(|seed| module(&generate(seed, &plain))) {
        assert_eq!(module.version().1, 3);
        assert!(module.all_insts().all(|inst| !avoided.contains(&module[inst].op)));
        assert_eq!(module.all_insts().filter(|&inst| module[inst].op == Op::Capability).count(), 1);
    }
}

/// Instructions that a shader with the reference's capabilities may hold, and why no program does.
const LEFT_OUT: [(&str, &str); 5] = [
    (
        "it computes nothing",
        "Nop Source* Name MemberName String Line NoLine ModuleProcessed Decorat* GroupDecorate \
         GroupMemberDecorate MemberDecorate* ExecutionModeId Unreachable TypeForwardPointer ExtInstWith*",
    ),
    ("programs only draw to multisampled images", "ImageQuerySamples"),
    (
        "its result cannot be compared, or follows from the layout",
        "Undef CooperativeMatrixLengthKHR Ptr* InBoundsPtr* ConvertPtrToU ConvertUToPtr",
    ),
    (
        "the engine puts it into variants",
        "CopyLogical CopyMemory InBoundsAccessChain MemoryBarrier",
    ),
    ("the specification has withdrawn it", "IMix"),
];

fn is_listed(name: &str) -> bool {
    let mut patterns = LEFT_OUT.iter().flat_map(|(_, names)| names.split_whitespace());
    patterns.any(|own| own.strip_suffix('*').map_or(own == name, |start| name.starts_with(start)))
}

#[test]
fn every_instruction_is_generated_or_left_out_for_a_reason() {
    let (mut core, mut glsl) = (BTreeSet::new(), BTreeSet::new());
    for shader in (0..1_500).flat_map(|seed| generate(seed, &features()).shaders) {
        let module = Module::from_words(&shader.words).unwrap();
        for inst in module.all_insts().map(|inst| &module[inst]) {
            core.insert(inst.op as u32);
            glsl.extend(inst.literal(1).filter(|_| inst.op == Op::ExtInst));
        }
    }
    let offered = features().capabilities;
    let needs_more = |any_of: &[spirv::Capability]| {
        !any_of.is_empty() && any_of.iter().all(|&own| !offered.contains(&(own as u32)))
    };
    let core = INSTRUCTION_TABLE.iter().filter(|it| !core.contains(&(it.opcode as u32)));
    let glsl =
        GLSL_STD_450_INSTRUCTION_TABLE.iter().filter(|it| !glsl.contains(&u32::from(it.opcode)));
    let missing = core
        .map(|it| (it.opname, it.capabilities))
        .chain(glsl.map(|it| (it.opname, it.capabilities)));
    let unexplained = missing.filter(|(name, needs)| !needs_more(needs) && !is_listed(name));
    assert_eq!(Vec::from_iter(unexplained.map(|(name, _)| name)), [""; 0]);
}

//! Triage against a fake target: the reference interpreter behind a compiler with planted faults.

use std::sync::Arc;
use std::time::Duration;

use spvfuzz_engine::{FuzzOptions, Shader};
use spvfuzz_harness::runner::{Case, Oracle, Outcome, Route, Runner};
use spvfuzz_harness::{Failure, Maker, Output, Phase, Setup, Target, Test};
use spvfuzz_ir::spirv::LoopControl;
use spvfuzz_ir::{Editor, Id, InstRef, Module, Op, Use};
use spvfuzz_job::{DeviceInfo, amber};
use spvfuzz_process::Stop;
use spvfuzz_reference::Reference;

use crate::cause::attributes;
use crate::duplicates::FiledBug;
use crate::finding::{Finding, Origin};
use crate::investigation::FailedTest;
use crate::recheck::Recheck;
use crate::reduce;
use crate::search::Budget;
use crate::triage::{Ending, Options, Report, Triage};

type Fault = fn(&mut Editor<'_>, InstRef) -> Result<(), Failure>;

/// In a body, this has its variables turned into values.
const NO_VARIABLES: &str = "/* no variables */";

struct Fake {
    reference: Reference,
    fault: Fault,
}

impl Target for Fake {
    fn info(&self) -> &DeviceInfo {
        self.reference.info()
    }

    fn test(&mut self, test: &Test<'_>) -> Result<Output, Failure> {
        let mut module = Module::from_words(&test.job.shaders[0].words).unwrap();
        for inst in Vec::from_iter(module.all_insts()) {
            (self.fault)(&mut Editor::new(&mut module), inst)?;
        }
        let job = test.job.with_shader(0, &module.to_words(), None);
        self.reference
            .run(&job)
            .map(Output::Values)
            .map_err(|why| Failure::Unsupported(why.to_string()))
    }
}

#[derive(Default)]
struct Triaged {
    findings: Vec<Finding>,
    duplicates: Vec<String>,
    excuse: Option<String>,
}

impl Triaged {
    fn causes(&self) -> Vec<&str> {
        let mut causes =
            Vec::from_iter(self.findings.iter().map(|own| &*own.cause.as_ref().unwrap().text));
        causes.sort_unstable();
        causes
    }
}

/// GLSL cannot write a null, so each vector of zeros is made one.
fn with_nulls(words: &[u32]) -> Vec<u32> {
    let mut module = Module::from_words(words).unwrap();
    for inst in Vec::from_iter(module.all_insts()) {
        let own = &module[inst];
        if own.op == Op::ConstantComposite && own.ids().all(|id| module.constant_u32(id) == Some(0))
        {
            Editor::new(&mut module).modify(inst, |inst| {
                inst.op = Op::ConstantNull;
                inst.operands.clear();
            });
        }
    }
    module.to_words()
}

/// The alarm comes from the first fault, and triage sees the second.
fn triage(body: &str, [first, later]: [Fault; 2], filed: &[Finding], time: Duration) -> Triaged {
    let script = format!(
        "#!amber\nSHADER compute shader GLSL\n#version 450
        #extension GL_EXT_control_flow_attributes : require
        layout(binding = 0) buffer Data {{ uint a, b, c, out0, out1; }};
        void main() {{ {body} }}\nEND
        BUFFER data DATA_TYPE uint32 DATA 4000000000 500000002 3 0 0 END
        PIPELINE compute pipeline\nATTACH shader
        BIND BUFFER data AS storage DESCRIPTOR_SET 0 BINDING 0\nEND\nRUN pipeline 1 1 1\n"
    );
    let open = |fault| {
        let maker: Maker = Arc::new(move || Box::new(Fake { reference: Reference::new(8), fault }));
        let setup = Setup { device: "reference".to_owned(), ..Setup::default() };
        Runner::new([(setup, maker)].into(), Duration::from_secs(60))
    };
    let job = amber::parse(&script, "".as_ref()).unwrap();
    let mut words = with_nulls(&job.shaders[0].words);
    if body.contains(NO_VARIABLES) {
        words = reduce::optimize(&words, "--ssa-rewrite").unwrap().to_words();
    }
    let original = Case { job: job.with_shader(0, &words, None), shader: 0 };
    let (shader, mut runner) = (Shader::from_words(original.words()).unwrap(), open(later));
    let oracle = Oracle::judge(&original.job, runner.info(0)).unwrap();
    let Ok(Outcome::Alarm(alarm)) = open(first).test(&original, &oracle, Route::to(0)) else {
        panic!("the fault does not show");
    };
    let variant = shader.fuzz(&FuzzOptions::default().steps(0)).unwrap();
    let test = FailedTest {
        original,
        shader,
        oracle,
        has_original_passed: false,
        variant,
        target: 0,
        alarm,
    };
    let options = Options { origin: Origin::default(), no_shrink: false, is_too_dangerous: false };
    let filed = Vec::from_iter(
        filed.iter().map(|own| FiledBug { finding: own.clone().into(), kinds: Vec::new() }),
    );

    let (mut triage, mut triaged) = (Triage::new(test, options, &runner), Triaged::default());
    let budget = Budget { time, pause: Stop::default() };
    loop {
        let mut note = |report| match report {
            Report::Finding { finding, .. } => {
                triaged.findings.extend(Some(*finding).filter(|own| !own.unfinished))
            }
            Report::Duplicate { finding, .. } => triaged.duplicates.push(finding),
        };
        match triage.run(&filed, &budget, &mut runner, &mut note).unwrap() {
            None => {}
            Some(Ending::Excused(excuse)) => return Triaged { excuse: Some(excuse), ..triaged },
            Some(_) => return triaged,
        }
    }
}

fn steady(body: &str, fault: Fault, filed: &[Finding]) -> Triaged {
    triage(body, [fault; 2], filed, Duration::from_secs(600))
}

fn replace(edit: &mut Editor<'_>, inst: InstRef, from: Op, to: Op) -> Result<(), Failure> {
    if edit[inst].op == from {
        edit.modify(inst, |inst| inst.op = to);
    }
    Ok(())
}

const WRONG_DIFFERENCE: Fault = |edit, inst| replace(edit, inst, Op::ISub, Op::IAdd);
const SOUND: Fault = |_, _| Ok(());

#[test]
fn a_miscompile_is_keyed_by_the_instruction_at_fault_and_not_by_its_neighbours() {
    for body in [
        "out0 = a - b;",
        "out0 = bitfieldReverse((a * c >> 3) - b) ^ c;",
        "if (a - b > 1u << 31) out0 = c * c;",
    ] {
        assert_eq!(steady(body, WRONG_DIFFERENCE, &[]).causes(), ["needs ISub"], "{body}");
    }
    let wrong_carry: Fault = |edit, inst| replace(edit, inst, Op::IAddCarry, Op::ISubBorrow);
    let body = "uint carry; out0 = uaddCarry(a, b, carry) * 3; out1 = carry;";
    assert_eq!(steady(body, wrong_carry, &[]).causes(), ["needs IAddCarry"]);
}

#[test]
fn a_miscompile_is_left_with_one_scalar_type_and_its_inputs_are_named() {
    let body = "ivec3 v = ivec3(a, b, c).zxy - ivec3(c, b, 7); out1 = v.x ^ v.y ^ v.z;";
    // The compiler is right unless both operands come from a buffer.
    fn is_read(module: &Module, id: Id) -> bool {
        let is_in_code = |own: &InstRef| module.block_of(*own).is_some();
        let def = module.def_ref(id).filter(is_in_code);
        module.is_global_variable(id)
            || def.is_some_and(|def| module[def].ids().any(|own| is_read(module, own)))
    }
    let fault: Fault = |edit, inst| {
        let is_wrong = edit[inst].op == Op::ISub && edit[inst].ids().all(|id| is_read(edit, id));
        if is_wrong { WRONG_DIFFERENCE(edit, inst) } else { Ok(()) }
    };
    let [finding] = &steady(body, fault, &[]).findings[..] else { panic!("not one finding") };
    assert!(finding.instructions.reduced <= 28, "{:?}", finding.instructions);
    let ([input], Some(location)) = (&finding.inputs[..], &finding.location) else {
        panic!("{:?}, {:?}", finding.inputs, finding.location);
    };
    let value = input.split_once(" = ").unwrap().1;
    assert!(location.instruction.contains("OpISub"), "{location}");
    assert!(location.operands.iter().any(|own| own.ends_with(value)), "{input}; {location}");
}

#[test]
fn the_glsl_of_a_wrongly_folded_constant_still_fails() {
    let fault: Fault = |edit, inst| replace(edit, inst, Op::IMul, Op::IAdd);
    let [finding] = &steady("out0 = a * b;", fault, &[]).findings[..] else { panic!("not one") };
    assert!(finding.inputs.is_empty(), "the operands are not constants: {:?}", finding.inputs);
    let has_spirv_cross = finding.tools.contains_key("spirv-cross");
    assert_eq!(finding.glsl_fails, has_spirv_cross.then_some(true));
}

#[test]
fn a_value_that_is_right_until_its_loop_ends_is_located() {
    // Each use after a loop of a product from inside it gets zero.
    let fault: Fault = |edit, inst| {
        let is_in_loop = |inst| {
            edit.block_of(inst).is_some_and(|it| edit.cfg_of(it).loops_around(it).count() > 0)
        };
        let is_lost =
            |id| edit.op_of(id) == Some(Op::IMul) && is_in_loop(edit.def_ref(id).unwrap());
        let operand = edit[inst].operands.iter().position(|own| own.id().is_some_and(is_lost));
        if let Some(operand) =
            operand.filter(|_| edit.block_of(inst).is_some() && !is_in_loop(inst))
        {
            let zero = edit.u32(0);
            edit.set_operand(Use { inst, operand }, zero);
        }
        Ok(())
    };
    let body = &format!("uint i = 0, x; do x = ++i * c; while (i < c); out0 = x; {NO_VARIABLES}");
    let [finding] = &steady(body, fault, &[]).findings[..] else { panic!("not one finding") };
    let location = finding.location.as_ref().unwrap().to_string();
    assert!(location.contains("OpIMul") && location.contains("after its loop"), "{location}");
}

#[test]
fn wrong_bounds_are_keyed_by_their_producer_whatever_uses_them() {
    // The compiler takes a signed shift to clear the top bit, and folds its users by that.
    let wrong_bound: Fault = |edit, inst| {
        let is_shift = |id| edit.op_of(id) == Some(Op::ShiftRightArithmetic);
        let is_user = !matches!(edit[inst].op, Op::Store | Op::Select | Op::Bitcast | Op::Phi);
        let operand = edit[inst].operands.iter().position(|own| own.id().is_some_and(is_shift));
        if let Some(operand) = operand.filter(|_| is_user && edit.block_of(inst).is_some()) {
            let shift = edit[inst].id(operand).unwrap();
            let ty = edit.type_of(shift).unwrap();
            let mask = edit.constant_of(ty, &[0x7fff_ffff]);
            let cleared = edit.value(inst, Op::BitwiseAnd, ty, [shift, mask]);
            edit.set_operand(Use { inst, operand }, cleared);
        }
        Ok(())
    };
    let first = steady("out0 = (int(a) >> 3) < 5 ? 1 : 2;", wrong_bound, &[]);
    let second = steady("out0 = max(int(a) >> 9, -7);", wrong_bound, &[]);
    for triaged in [&first, &second] {
        assert_eq!(triaged.causes(), ["needs ShiftRightArithmetic(wrong bounds)"]);
    }
    let third = steady("out0 = (int(a) >> 2) / 3;", wrong_bound, &first.findings);
    assert_eq!((third.duplicates.len(), third.findings.len()), (1, 0));
}

#[test]
fn a_null_that_is_read_wrongly_is_keyed_by_itself() {
    let wrong_null: Fault = |edit, inst| {
        let null = edit[inst].ids().position(|id| edit.op_of(id) == Some(Op::ConstantNull));
        if let Some(operand) = null.filter(|_| edit.block_of(inst).is_some()) {
            let ty = edit.type_of(edit[inst].id(operand).unwrap()).unwrap();
            let ones = edit.constant_of(ty, &[1]);
            edit.set_operand(Use { inst, operand }, ones);
        }
        Ok(())
    };
    for body in ["out0 = (uvec2(a, b) * uvec2(0)).x;", "out0 = (uvec2(a, b) ^ uvec2(0)).y;"] {
        assert_eq!(steady(body, wrong_null, &[]).causes(), ["needs ConstantNull"], "{body}");
    }
}

#[test]
fn a_filed_bug_is_counted_and_hides_no_other() {
    let mut filed = steady("out0 = a - b;", WRONG_DIFFERENCE, &[]).findings;
    filed[0].id = "difference".to_owned();
    let duplicate = steady("out0 = (b - c) / 7;", WRONG_DIFFERENCE, &filed);
    assert_eq!(
        (duplicate.duplicates, duplicate.findings.len()),
        (vec!["difference".to_owned()], 0)
    );

    let both: Fault =
        |edit, inst| WRONG_DIFFERENCE(edit, inst).and(replace(edit, inst, Op::UDiv, Op::UMod));
    let body = "out0 = a - b; out1 = a / b;";
    assert_eq!(steady(body, both, &filed).causes(), ["needs UDiv"]);
    assert_eq!(steady(body, both, &[]).causes(), ["needs ISub", "needs UDiv"]);
}

fn is_in_unrolled_loop(module: &Module, inst: InstRef) -> bool {
    let Some(label) = module.block_of(inst) else { return false };
    let mut merges =
        module.cfg_of(label).loops_around(label).filter_map(|own| module.merge_inst(own.header));
    merges.any(|merge| module[merge].literal(2) == Some(LoopControl::UNROLL.bits()))
}

#[test]
fn two_bugs_that_need_the_same_hint_differ_in_their_outlines() {
    let once_too_often: Fault = |edit, inst| match is_in_unrolled_loop(edit, inst) {
        true => replace(edit, inst, Op::ULessThan, Op::ULessThanEqual),
        false => Ok(()),
    };
    let stores_lost: Fault = |edit, inst| {
        let is_output = |id| edit.op_of(id) == Some(Op::AccessChain);
        if edit[inst].op == Op::Store
            && edit[inst].id(0).is_some_and(is_output)
            && is_in_unrolled_loop(edit, inst)
        {
            let zero = edit.u32(0);
            edit.set_operand(Use { inst, operand: 1 }, zero);
        }
        Ok(())
    };
    let body = "[[unroll]] for (uint i = 0; i < c; i++) out0 += i + b;";
    let first = steady(body, stores_lost, &[]).findings;
    let second = steady(body, once_too_often, &first);
    assert!(second.duplicates.is_empty());
    let [one, other] = [&first[0], &second.findings[0]].map(|own| own.cause.clone().unwrap().cause);
    assert!(!one.is_specific() && !one.outline.is_empty(), "{one:?}");
    assert_ne!((one.trigger, one.outline), (other.trigger, other.outline));
}

#[test]
fn a_shader_that_was_not_reduced_to_the_end_gets_no_cause() {
    let findings =
        triage("out0 = (a - b) * c;", [WRONG_DIFFERENCE; 2], &[], Duration::ZERO).findings;
    assert!(findings[0].confirmed && findings[0].cause.is_none());
}

#[test]
fn waiting_for_a_busy_machine_uses_none_of_the_budget() {
    let slow: Fault = |edit, inst| {
        if edit[inst].op == Op::MemoryModel {
            std::thread::sleep(Duration::from_millis(400));
        }
        WRONG_DIFFERENCE(edit, inst)
    };
    let start = std::time::Instant::now();
    let triaged = triage("out0 = (a - b) * c;", [slow; 2], &[], Duration::from_secs(2));
    assert_eq!(triaged.causes(), ["needs ISub"]);
    assert!(start.elapsed() > Duration::from_millis(400) * triaged.findings[0].reduce_runs as u32);
}

#[test]
fn a_reduced_shader_that_fails_less_often_than_its_variant_says_so() {
    let unsteady: Fault = |edit, inst| {
        static RUNS: std::sync::atomic::AtomicU32 = std::sync::atomic::AtomicU32::new(0);
        let is_reduced = edit.all_insts().all(|own| edit[own].op != Op::BitReverse);
        let is_spared = || RUNS.fetch_add(1, std::sync::atomic::Ordering::SeqCst) % 4 == 3;
        if edit[inst].op == Op::ISub && is_reduced && is_spared() {
            return Ok(());
        }
        WRONG_DIFFERENCE(edit, inst)
    };
    let findings = steady("out0 = bitfieldReverse(a - b);", unsteady, &[]).findings;
    assert!(findings[0].reproduced.failures < findings[0].reproduced.runs, "{findings:?}");
}

#[test]
fn a_failure_that_does_not_come_again_is_not_confirmed() {
    let flaky = triage("out0 = a - b;", [WRONG_DIFFERENCE, SOUND], &[], Duration::from_secs(600));
    assert!(flaky.findings[0].doubt.as_ref().unwrap().contains("did not happen again"));

    let loses_device: Fault = |_, _| {
        static HAS_STRUCK: std::sync::atomic::AtomicBool =
            std::sync::atomic::AtomicBool::new(false);
        let (phase, cause) = (Phase::Run, "VK_ERROR_DEVICE_LOST".to_owned());
        let lost = Failure::Crash { phase, cause, log: String::new(), frames: Vec::new() };
        if HAS_STRUCK.swap(true, std::sync::atomic::Ordering::SeqCst) { Ok(()) } else { Err(lost) }
    };
    let bystander = triage("out0 = a - b;", [loses_device, SOUND], &[], Duration::from_secs(600));
    assert!(bystander.findings.is_empty() && bystander.excuse.unwrap().contains("passes alone"));
}

#[test]
fn a_failure_that_needs_more_than_its_script_holds_passes_as_a_script() {
    /// It crashes on a job with at least this many input sets. A script has one.
    struct Picky(Reference, usize);
    impl Target for Picky {
        fn info(&self) -> &DeviceInfo {
            self.0.info()
        }

        fn test(&mut self, test: &Test<'_>) -> Result<Output, Failure> {
            let (phase, cause) = (Phase::Compile, "SIGSEGV".to_owned());
            let crash = Failure::Crash { phase, cause, log: String::new(), frames: Vec::new() };
            if test.job.input_count() >= self.1 { Err(crash) } else { Ok(Output::Compiled) }
        }
    }
    let script = "#!amber\nSHADER compute shader GLSL\n#version 450\nvoid main() {}\nEND
        PIPELINE compute pipeline\nATTACH shader\nEND\nRUN pipeline 1 1 1\n";
    let mut case = Case { job: amber::parse(script, "".as_ref()).unwrap(), shader: 0 };
    case.job.further_inputs.push(Default::default());
    let passes = [1, 2].map(|sets| {
        let maker: Maker = Arc::new(move || Box::new(Picky(Reference::new(8), sets)));
        let setup = Setup { device: "reference".to_owned(), ..Setup::default() };
        let mut runner = Runner::new([(setup, maker)].into(), Duration::from_secs(60));
        let oracle = Oracle::CompileOnly;
        let Ok(Outcome::Alarm(alarm)) = runner.test(&case, &oracle, Route::to(0)) else {
            panic!("the fault does not show");
        };
        Recheck::new(&alarm, 0, &runner).passes_as_script(&case, &oracle, &mut runner).ok()
    });
    assert_eq!(passes, [Some(false), Some(true)]);
}

#[test]
fn an_image_instruction_is_described_by_its_image_and_its_optional_operands() {
    let source = "#version 450
        layout(binding = 0) uniform sampler2DArray layers;
        layout(binding = 1) uniform samplerCube cube;
        layout(binding = 2) uniform sampler2D plain;
        layout(binding = 3) buffer Data { vec4 sum; };
        void main() {
            sum = textureLodOffset(layers, sum.xyz, 0.0, ivec2(1)) + textureLod(plain, sum.xy, 0.0)
                + textureGrad(cube, sum.xyz, vec3(0), vec3(0));
        }";
    let words = spvfuzz_job::tools::compile_glsl(source, spvfuzz_job::Stage::Compute, None);
    let module = Module::from_words(&words.unwrap()).unwrap();
    let samples = module.all_insts().filter(|&it| module[it].op == Op::ImageSampleExplicitLod);
    let described = samples.map(|it| Vec::from_iter(attributes::of_types(&module, it)).join(", "));
    assert_eq!(Vec::from_iter(described), ["arrayed, offset", "", "cube, gradients"]);
}

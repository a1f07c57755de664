//! What device features and extensions add to the rules.

use spvfuzz_ir::{At, Editor, Inst, Module, Op};
use spvfuzz_job::{Address, Job};
use spvfuzz_reference::Assumption;

use super::support::*;

fn with_feature(mut job: Job, feature: &str) -> Job {
    job.features.push(feature.to_owned());
    job
}

/// Not every driver has every feature.
#[track_caller]
fn assert_gives_where_it_runs(job: &Job, wanted: &str) {
    assert_outline(job, wanted);
    with_drivers(|driver| _ = agrees_if_it_runs(driver, job));
}

#[test]
fn maintenance8_defines_remainders_of_negative_numbers() {
    let job = shape(1, 1, 4).assembly(
        "",
        "",
        "",
        "%a = OpSNegate %int %c7\n%b = OpSNegate %int %n3
         %r0 = OpSMod %int %a %n3\n%r1 = OpSMod %int %c7 %b\n%r2 = OpSRem %int %a %n3
         %r3 = OpSRem %int %c7 %b
         OpStore %o0 %r0\nOpStore %o1 %r1\nOpStore %o2 %r2\nOpStore %o3 %r3\nOpReturn",
    );
    assert_outline(&job, "? ? ? ?");
    assert_gives_where_it_runs(
        &with_feature(job, "Maintenance8Features.maintenance8"),
        "2 -2 -1 1",
    );
}

#[test]
fn robust_access_is_as_tight_as_its_kind() {
    let reads =
        |index| shape(1, 1, 3).glsl("", &format!("o[0] = n[255]; o[1] = n[{index}]; o[2] = n[9];"));
    assert_undefined(&reads(900), &["out of bounds"]);
    assert_gives(&with_feature(reads(900), "robustBufferAccess"), "255 ? 9");
    assert_gives(&with_feature(reads(256), "robustBufferAccess"), "? ? 9");
    assert_gives_where_it_runs(&with_feature(reads(256), "robustBufferAccess2"), "255 0 9");
    let writes = shape(1, 1, 2).glsl("", "o[0] = o[n[5]]; o[n[5]] = 1; o[1] = o[n[5]];");
    assert_undefined(&with_feature(writes.clone(), "robustBufferAccess"), &["into the buffer"]);
    assert_gives_where_it_runs(&with_feature(writes, "robustBufferAccess2"), "0 ?");
}

#[test]
fn any_feature_of_the_device_can_be_asked_for() {
    let job = |feature| with_feature(shape(1, 1, 1).glsl("", "o[0] = 1;"), feature);
    assert_drivers_agree(&job("TimelineSemaphoreFeatures.timelineSemaphore"));
    with_drivers(|driver| {
        assert!(!agrees_if_it_runs(driver, &job("clusterAccelerationStructure")))
    });
}

#[test]
fn data_behind_a_flag_is_no_race() {
    let job = |sender: u32, order: [&str; 2], guard: &str| {
        let [release, acquire] =
            order.map(|it| format!("gl_ScopeDevice, gl_StorageSemanticsBuffer, gl_Semantics{it}"));
        let send = format!("o[0] = 42; atomicStore(o[1], 100, {release});");
        let take =
            format!("int flag = atomicLoad(o[1], {acquire}); o[2] = 42; if ({guard}) o[2] = o[0];");
        let relaxed = "gl_StorageSemanticsBuffer, gl_SemanticsRelaxed";
        let main = format!("if (id == {sender}) {{ {send} }} else {{ {take} }}");
        shape(1, 2, 3).glsl("", &main.replace(relaxed, "0, 0"))
    };
    let sound = job(0, ["Release", "Acquire"], "flag != 99");
    assert_gives(&sound, "42 100 42");
    assert!(judged(&sound).assumptions.contains(&Assumption::Handover));
    assert_gives(&job(1, ["Release", "Acquire"], "flag != 99"), "? 100 ?");
    assert_undefined(&job(0, ["Relaxed", "Acquire"], "flag != 99"), &["race"]);
    assert_undefined(&job(0, ["Release", "Relaxed"], "flag != 99"), &["race"]);
    assert_undefined(&job(0, ["Release", "Acquire"], "flag >= 99"), &["race"]);
    assert_undefined(&job(1, ["Release", "Acquire"], "flag == 99"), &["race"]);
}

#[test]
fn float_atomics_allow_for_every_order() {
    let job = shape(4, 2, 3).glsl(
        "#extension GL_EXT_shader_atomic_float : require
         shared float sum;",
        "if (id % 4 == 0) sum = 0.0; barrier();
         float seen = atomicAdd(sum, id % 4 == 1 ? 16777216.0 : 1.0); barrier();
         if (id == 0) { o[0] = int(sum) - 16777216; o[1] = int(seen > -99.0); o[2] = int(seen > 9.0); }",
    );
    let expected = last_output(judged(&job));
    let allows = |first: i32| {
        expected.mismatches(&[first, 1, 0].map(i32::to_le_bytes).concat()).count() == 0
    };
    assert_eq!([-99, 0, 2, 4, 99].map(allows), [false, true, true, true, false]);
    assert!(outline(&expected).ends_with(" 1 0..1"), "{}", outline(&expected));
    with_drivers(|driver| _ = agrees_if_it_runs(driver, &job));
}

#[test]
fn blocks_of_workgroup_memory_overlap() {
    let job = shape(1, 2, 4).assembly(
        "OpCapability WorkgroupMemoryExplicitLayoutKHR
         OpExtension \"SPV_KHR_workgroup_memory_explicit_layout\"",
        "OpDecorate %A Block\nOpMemberDecorate %A 0 Offset 0\nOpMemberDecorate %A 1 Offset 8
         OpDecorate %B Block\nOpMemberDecorate %B 0 Offset 8
         OpDecorate %a Aliased\nOpDecorate %b Aliased",
        "%A = OpTypeStruct %int %int\n%B = OpTypeStruct %int\n%w = OpTypePointer Workgroup %int
         %pA = OpTypePointer Workgroup %A\n%pB = OpTypePointer Workgroup %B
         %a = OpVariable %pA Workgroup\n%b = OpVariable %pB Workgroup",
        "%a0 = OpAccessChain %w %a %c0\n%a1 = OpAccessChain %w %a %c1\n%b0 = OpAccessChain %w %b %c0
         OpStore %a1 %n3\n%same = OpLoad %int %b0\n%unwritten = OpLoad %int %a0
         %x = OpAtomicIAdd %int %o0 %c1 %c0 %same\n%y = OpAtomicIAdd %int %o1 %c1 %c0 %unwritten\nOpReturn",
    );
    assert_gives_where_it_runs(&job, "105 ? 99 99");
}

#[test]
fn addresses_lead_to_their_buffers_and_may_not_leak() {
    let job = |main| {
        let mut job = shape(2, 1, 4).glsl(
            "#extension GL_EXT_buffer_reference2 : require
             #extension GL_EXT_buffer_reference_uvec2 : require
             layout(buffer_reference, buffer_reference_align = 8) buffer Pair { int x, y; };",
            &format!("uvec2 bits = uvec2(o[0], o[1]); Pair pair = Pair(bits); {main}"),
        );
        job.buffers[0].bytes[..8].copy_from_slice(&[0; 8]);
        job.buffers[1].bytes[..8].copy_from_slice(&16u64.to_le_bytes());
        job.buffers.push(spvfuzz_job::Buffer { name: "far".to_owned(), ..job.buffers[0].clone() });
        job.buffers.swap(1, 2);
        job.pipelines[0].bindings[1].descriptors[0].buffer = Some(2);
        job.pipelines[0].addresses.push(Address { holder: 2, offset: 0, target: 1 });
        job
    };
    assert_gives(&job("o[2 + id] = pair[id].y; pair[id].x = 7;"), "16 0 5 7");
    assert_undefined(&job("pair.x = id;"), &["race"]);
    assert_undefined(&job("o[2 + id] = pair[200].x;"), &["out of bounds"]);
    assert_undefined(&job("o[2 + id] = Pair(bits + uvec2(4, 0)).x;"), &["aligned"]);
    assert_unsupported(&job("o[2 + id] = int(bits.x >> 9 & 1u);"), "where a buffer lies");
}

#[test]
fn a_fused_multiply_add_rounds_once() {
    // With a = 1 + 2^-12 and c = -(1 + 2^-11), a * a + c is 2^-24, but 0 if the product is rounded.
    let allows_zero = |expression: &str, is_fused: bool| {
        let job = shape(1, 1, 1).glsl(
            "",
            &format!(
                "float a = intBitsToFloat(n[0] + 0x3f800800), c = intBitsToFloat(n[0] + 0xbf801000);
                 o[0] = floatBitsToInt({expression});"
            ),
        );
        // Older tools do not know `OpFmaKHR`, so it is put in place of `Fma` here.
        let mut module = Module::from_words(&job.shaders[0].words).expect("a module");
        let fma = module.all_insts().find(|&inst| module.glsl_op(&module[inst]).is_some());
        Editor::new(&mut module).modify(fma.expect("an Fma"), |inst| {
            if is_fused {
                inst.op = Op::FmaKHR;
                inst.operands.drain(..2);
            }
        });
        let job = job.with_shader(0, &module.to_words(), None);
        last_output(judged(&job)).mismatches(&[0; 4]).next().is_none()
    };
    assert!(!allows_zero("fma(a, a, c)", true));
    assert!(allows_zero("fma(a, a, c)", false));
    // A compiler may regroup it with the sum around it, and then the product is rounded.
    assert!(allows_zero("fma(a, a, c + 1.0) - 1.0", true));
}

/// Stores a cooperative matrix of sevens, which may first be multiplied by seven.
fn matrix_job(stride: u32, is_scaled: bool) -> Job {
    let job = shape(8, 1, 16).assembly(
        "",
        "",
        "%matrix = OpTypeVector %int 4\n%shape = OpConstantComposite %matrix %c3 %c2 %c8 %c2",
        &format!("%m = OpCompositeConstruct %matrix %c7 %c7 %c0 %c{stride}\nOpReturn"),
    );
    // Older tools do not know cooperative matrices, so a vector stands in until here. The
    // constant holds the matrix's scope, rows, columns and use.
    let mut module = Module::from_words(&job.shaders[0].words).expect("a module");
    let find = |op| module.all_insts().filter(|&it| module[it].op == op).collect::<Vec<_>>();
    let [ty, shape, value] =
        [Op::TypeVector, Op::ConstantComposite, Op::CompositeConstruct].map(|op| find(op)[0]);
    let (pointer, end) = (module[find(Op::AccessChain)[1]].result, find(Op::Return)[0]);
    let operands = pointer.into_iter().chain(module[value].result);
    let store =
        Inst::new(Op::CooperativeMatrixStoreKHR, operands.chain(module[value].ids().skip(2)));
    let parameters = module[shape].operands.clone();
    let mut editor = Editor::new(&mut module);
    editor.modify(ty, |inst| {
        inst.op = Op::TypeCooperativeMatrixKHR;
        inst.operands.truncate(1);
        inst.operands.extend(parameters);
    });
    editor.modify(value, |inst| inst.operands.truncate(1));
    let store = editor.insert(At::Before(end), store);
    if is_scaled {
        let (matrix, filled) = (editor[value].ty.expect("a type"), editor[value].result);
        let operands = Vec::from_iter(filled.into_iter().chain(editor[value].ids()));
        let scaled = editor.value(At::Before(store), Op::MatrixTimesScalar, matrix, operands);
        editor.modify(store, |inst| inst.operands[1] = scaled.into());
    }
    job.with_shader(0, &module.to_words(), None)
}

#[test]
fn a_cooperative_matrix_of_integers_is_scaled_as_integers() {
    assert_outline(&matrix_job(8, true), &["49"; 16].join(" "));
}

#[test]
fn the_rows_of_a_stored_cooperative_matrix_may_not_overlap() {
    let job = |stride| matrix_job(stride, false);
    assert_outline(&job(8), &["7"; 16].join(" "));
    assert_undefined(&job(4), &["overlap"]);
    assert_undefined(&job(0), &["overlap"]);
}

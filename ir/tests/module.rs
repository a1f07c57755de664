//! Reading and writing without loss, and the analyses that everything else trusts.
#![expect(clippy::unwrap_used, reason = "a helper that fails should fail its test")]

use std::process::Command;

use spvfuzz_ir::{ConstructKind, Editor, Id, Module, Op, Operand, Type, words_from_bytes};

fn assemble(text: &str, environment: &str) -> Vec<u32> {
    let folder = tempfile::tempdir().unwrap();
    let (source, binary) = (folder.path().join("a.spvasm"), folder.path().join("a.spv"));
    std::fs::write(&source, text).unwrap();
    let mut command = Command::new("spirv-as");
    command
        .args(["--preserve-numeric-ids", "--target-env", environment])
        .arg(source)
        .arg("-o")
        .arg(&binary);
    assert!(command.status().expect("spirv-as is installed").success());
    words_from_bytes(&std::fs::read(binary).unwrap()).unwrap()
}

/// All that a loader is apt to refuse, move or misread.
const AWKWARD: &str = r#"
    OpCapability Shader  OpCapability Int64  OpCapability Float16
    OpExtension "SPV_KHR_non_semantic_info"
    %1 = OpExtInstImport "NonSemantic.Whatever"
    OpMemoryModel Logical GLSL450
    OpEntryPoint GLCompute %2 "main"
    OpExecutionModeId %2 LocalSizeId %10 %10 %10
    %3 = OpString "a.comp"
    OpDecorate %4 RelaxedPrecision  %4 = OpDecorationGroup  OpGroupDecorate %4 %31
    %5 = OpTypeVoid  %6 = OpTypeFunction %5  %7 = OpTypeInt 32 0  %8 = OpTypeInt 64 0  %9 = OpTypeFloat 16
    OpLine %3 1 1
    %10 = OpConstant %7 1  %11 = OpConstant %8 0x100000002  %12 = OpConstant %9 0x1.8p+16
    %13 = OpTypeVector %7 2  %14 = OpSpecConstantComposite %13 %10 %10
    %15 = OpSpecConstantOp %13 VectorShuffle %14 %14 3 2
    %16 = OpExtInst %5 %1 7 %10
    OpLine %3 2 1
    %2 = OpFunction %5 None %6
    %20 = OpLabel
    OpLine %3 3 1
    %31 = OpIAdd %7 %10 %10
    OpNoLine
    OpSelectionMerge %22 None
    OpSwitch %11 %22 0x1500000016 %21
    %21 = OpLabel  OpBranch %22
    %22 = OpLabel  OpReturn
    OpFunctionEnd
    %17 = OpExtInst %5 %1 7 %2
    OpLine %3 4 1"#;

#[test]
fn a_module_comes_out_as_it_went_in_at_every_version() {
    for minor in 2..=6 {
        let words = assemble(AWKWARD, &format!("spv1.{minor}"));
        assert_eq!(Module::from_words(&words).unwrap().to_words(), words);
        let big_endian: Vec<u8> = words.iter().flat_map(|word| word.to_be_bytes()).collect();
        assert_eq!(Module::from_bytes(&big_endian).unwrap().to_words(), words);
    }
    for entry in
        std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../shaders/built")).unwrap()
    {
        let path = entry.unwrap().path();
        if path.extension().unwrap() == "spv" {
            let bytes = std::fs::read(path).unwrap();
            assert_eq!(Module::from_bytes(&bytes).unwrap().to_bytes(), bytes);
        }
    }
}

#[test]
fn literals_are_told_from_ids() {
    let module = Module::from_words(&assemble(AWKWARD, "spv1.6")).unwrap();
    assert_eq!(module.successors(Id(20)).collect::<Vec<_>>(), [Id(22), Id(21)]);
    assert_eq!(module.def(Id(15)).unwrap().ids().collect::<Vec<_>>(), [Id(14), Id(14)]);
    assert_eq!(module.constant_bits(Id(11)), Some(0x1_0000_0002));
    assert!(module.has_decoration(Id(31), spvfuzz_ir::spirv::Decoration::RelaxedPrecision));
    assert_eq!(
        module.source_line(module.def_ref(Id(31)).unwrap()).unwrap().to_string(),
        "a.comp:3"
    );
}

#[test]
fn an_unknown_instruction_is_kept_and_makes_its_function_opaque() {
    let mut words = assemble(AWKWARD, "spv1.6");
    let add = words.iter().position(|&word| word == 5 << 16 | Op::IAdd as u32).unwrap();
    words[add] = 5 << 16 | 0xfff0;
    let module = Module::from_words(&words).unwrap();
    assert_eq!(module.to_words(), words);
    assert!(module.function(Id(2)).is_opaque());
    assert!(module[module.block(Id(20)).insts()[0]].operands.contains(&Operand::Opaque(10)));
}

#[test]
fn a_damaged_module_is_refused_with_its_offset() {
    let words = assemble(AWKWARD, "spv1.6");
    let function_end =
        words.iter().position(|&word| word == 1 << 16 | Op::FunctionEnd as u32).unwrap();
    for length in 20..=function_end {
        let error = Module::from_words(&words[..length]).err();
        assert!(error.is_none_or(|error| error.word <= length));
    }
    assert!(Module::from_words(&words[..function_end]).unwrap_err().cause.contains("cut off"));
    let mut huge = words.clone();
    huge[3] = u32::MAX;
    assert_eq!(Module::from_words(&huge).unwrap_err().word, 3);
}

/// A loop whose body has a selection that breaks, and whose continue construct has one too.
const LOOP: &str = r#"
    OpCapability Shader
    OpMemoryModel Logical GLSL450
    OpEntryPoint GLCompute %1 "main"
    %2 = OpTypeVoid  %3 = OpTypeFunction %2  %4 = OpTypeBool  %5 = OpConstantTrue %4
    %1 = OpFunction %2 None %3
    %10 = OpLabel  OpBranch %11
    %11 = OpLabel  %30 = OpPhi %4 %5 %10 %31 %17  OpLoopMerge %18 %15 None  OpBranch %12
    %12 = OpLabel  OpSelectionMerge %14 None  OpBranchConditional %5 %13 %14
    %13 = OpLabel  OpBranch %18
    %14 = OpLabel  %31 = OpLogicalNot %4 %30  OpBranch %15
    %15 = OpLabel  OpSelectionMerge %17 None  OpBranchConditional %5 %16 %17
    %16 = OpLabel  OpBranch %17
    %17 = OpLabel  OpBranchConditional %5 %11 %18
    %18 = OpLabel  OpReturn
    OpFunctionEnd"#;

#[test]
fn constructs_and_dominators_follow_the_specification() {
    use ConstructKind::{Continue, Loop, Selection};
    let module = Module::from_words(&assemble(LOOP, "spv1.0")).unwrap();
    let cfg = module.cfg(Id(1));
    let around = |label| {
        cfg.constructs_around(Id(label)).map(|construct| construct.kind).collect::<Vec<_>>()
    };
    assert_eq!(
        [10, 11, 13, 14].map(around),
        [vec![], vec![Loop], vec![Selection, Loop], vec![Loop]]
    );
    assert_eq!(
        [16, 17, 18].map(around),
        [vec![Selection, Continue, Loop], vec![Continue, Loop], vec![]]
    );
    assert_eq!(
        (cfg.immediate_dominator(Id(18)), cfg.immediate_structural_dominator(Id(18))),
        (Some(Id(12)), Some(Id(11)))
    );
    assert!(module.is_available(Id(31), module.terminator(Id(17))));
    assert!(!module.is_available(Id(31), module.terminator(Id(18))));
}

#[test]
fn an_edit_keeps_phis_and_analyses_right() {
    let mut module = Module::from_words(&assemble(LOOP, "spv1.0")).unwrap();
    assert!(module.cfg(Id(1)).is_in_continue(Id(17)));
    let back_edge = module.terminator(Id(17));
    let new = Editor::new(&mut module).split_block(back_edge);
    assert_eq!(module.predecessors(Id(11)), [Id(10), new]);
    assert_eq!(module.def(Id(30)).unwrap().incoming().last(), Some((Id(31), new)));
    assert!(module.cfg(Id(1)).is_in_continue(new));
}

#[test]
fn types_are_made_once_and_spelled_by_value() {
    let mut module = Module::from_words(&assemble(LOOP, "spv1.0")).unwrap();
    let ty: Type = "struct<array3<vec2<f32>>,bool>".parse().unwrap();
    assert!(module.can_declare(&ty) && !module.can_declare(&"vec2<u64>".parse().unwrap()));
    let id = Editor::new(&mut module).type_id(&ty);
    assert_eq!(Editor::new(&mut module).type_id(&ty), id);
    assert_eq!((module.describe_type(id), module.part_type(id, 1)), (Some(ty), Some(Id(4))));
    assert!("vec2<f32".parse::<Type>().is_err());
}

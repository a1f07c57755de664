use spvfuzz_ir::Version;

use super::*;
use crate::Stage;

fn assembly(debug: &str, body: &str) -> String {
    format!(
        "OpCapability Shader\nOpMemoryModel Logical GLSL450\nOpEntryPoint GLCompute %main \"main\"
         OpExecutionMode %main LocalSize 1 1 1\n{debug}
         %void = OpTypeVoid\n%fn = OpTypeFunction %void
         %main = OpFunction %void None %fn\n%entry = OpLabel\n{body}\nOpReturn\nOpFunctionEnd"
    )
}

#[test]
fn glsl_gets_the_lowest_version_that_builds() {
    let version = |text| Version::from_word(compile_glsl(text, Stage::Compute, None).unwrap()[1]);
    assert_eq!(version("#version 450\nvoid main() {}"), Version(1, 0));
    let subgroups = "#version 450\n#extension GL_KHR_shader_subgroup_basic : require
                     void main() { subgroupBarrier(); }";
    assert_eq!(version(subgroups), Version(1, 3));
}

#[test]
fn errors_in_text_carry_their_line() {
    let glsl = "#version 450\n\nvoid main() { oops; }";
    let error = compile_glsl(glsl, Stage::Fragment, Some(Version(1, 0))).unwrap_err();
    assert_eq!((error.kind, error.line), (ErrorKind::Invalid, Some(3)), "{error}");
    assert!(error.message.contains("oops"), "{error}");
    let error = assemble(&assembly("OpOops", ""), Some(Version(1, 0))).unwrap_err();
    assert_eq!((error.kind, error.line), (ErrorKind::Invalid, Some(5)), "{error}");
}

#[test]
fn an_invalid_module_is_refused() {
    let words = assemble(&assembly("", "%x = OpIAdd %void %fn %fn"), Some(Version(1, 3))).unwrap();
    assert_eq!(validate(&words).unwrap_err().kind, ErrorKind::Invalid);
    assert_eq!(validate(&words[..9]).unwrap_err().kind, ErrorKind::Invalid);
}

#[test]
fn an_unknown_source_language_does_no_harm() {
    let words = assemble(&assembly("OpSource !999 1", ""), Some(Version(1, 0))).unwrap();
    assert_eq!(validate(&words), Ok(()));
    assert!(disassemble(&words).unwrap().contains("OpSource Unknown 1"));
    assert!(!optimize(&words, &["--strip-debug"]).unwrap().contains(&999));
}

#[test]
fn a_real_capability_is_never_called_invalid() {
    let with_capability = |number: u32| {
        let head = format!(
            "OpCapability !{number}\nOpCapability Shader\nOpExtension \"SPV_KHR_float_controls2\""
        );
        let text = assembly("", "").replace("OpCapability Shader", &head);
        validate(&assemble(&text, Some(Version(1, 3))).unwrap()).map_err(|error| error.kind)
    };
    let real = with_capability(spirv::Capability::FloatControls2 as u32);
    assert!(matches!(real, Ok(()) | Err(ErrorKind::TooOld)), "{real:?}");
    assert_eq!(with_capability(999_999), Err(ErrorKind::Invalid));
}

#[test]
fn every_tool_gives_its_version() {
    assert_eq!(versions().len(), 6, "{:?}", versions());
}

#[test]
fn a_branch_to_a_continue_target_from_outside_its_loop_counts_only_if_it_can_be_reached() {
    let with_exit = |exit: &str| {
        let body = format!(
            "OpBranch %header
             %header = OpLabel OpLoopMerge %merge %continue None OpBranch %continue
             %continue = OpLabel OpBranch %header
             %stray = OpLabel OpBranch %continue
             %merge = OpLabel {exit} %end = OpLabel"
        );
        validate(&assemble(&assembly("", &body), Some(Version(1, 0))).unwrap())
    };
    assert_eq!(with_exit("OpBranch %end"), Ok(()));
    assert_eq!(with_exit("OpBranch %stray").unwrap_err().kind, ErrorKind::Invalid);
}

#[test]
fn a_header_that_includes_itself_is_refused_unless_it_is_guarded() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("sub")).unwrap();
    std::fs::write(folder.path().join("sub/b.h"), "#include \"../a.h\"\n").unwrap();
    let build = |header: &str| {
        std::fs::write(folder.path().join("a.h"), header).unwrap();
        let text = "#version 450\n#extension GL_GOOGLE_include_directive : require
            #include \"a.h\"\nvoid main() {}";
        let language = Language::Glsl(Stage::Compute);
        let source = Source { text, language, folders: &[folder.path()] };
        source.build(Some(Version(1, 0))).map(drop).map_err(|error| error.message)
    };
    let refusal = |header: &str| build(header).unwrap_err();
    assert_eq!(refusal("#include \"a.h\"\n"), "the header a.h includes itself");
    assert_eq!(refusal("# include \"sub/b.h\"\n"), "the header a.h includes itself through b.h");
    assert!(refusal("#ifndef A\n#include \"sub/b.h\"\n#endif\n").contains("includes itself"));
    assert_eq!(build("#ifndef A\n#define A\n#include \"sub/b.h\"\n#endif\n"), Ok(()));
    assert_eq!(build("/*\n#include \"a.h\"\n*/ // #include \"a.h\"\n"), Ok(()));
}

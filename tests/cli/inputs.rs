//! Each kind of input is tested in full, or the report says what was left out.

use crate::support::*;

#[test]
fn vkrunner_scripts_give_the_results_that_vkrunner_gives() {
    let folder = in_repository("tests/cases/vkrunner");
    let ran = Scratch::new().run(&format!("exec '{}' --device llvmpipe", folder.display()));
    let ran = ran.exits(1).says("6 files: 5 passed, 1 failed, 0 not run");
    let failed = ran.out.lines().find(|line| line.starts_with("FAIL")).unwrap();
    assert!(failed.ends_with("nan_order.shader_test"), "{failed}");
}

/// Only `second` has an `OpISub`, and only `second` uses the push constants.
const TWO_ENTRY_POINTS: &str = "OpCapability Shader
    OpMemoryModel Logical GLSL450
    OpEntryPoint GLCompute %first \"first\"
    OpEntryPoint GLCompute %second \"second\"
    OpExecutionMode %first LocalSize 1 1 1
    OpExecutionMode %second LocalSize 1 1 1
    OpMemberName %Push 0 \"amount\"
    OpDecorate %Data BufferBlock
    OpMemberDecorate %Data 0 Offset 0
    OpDecorate %data DescriptorSet 0
    OpDecorate %data Binding 0
    OpDecorate %Push Block
    OpMemberDecorate %Push 0 Offset 0
    %void = OpTypeVoid
    %type = OpTypeFunction %void
    %uint = OpTypeInt 32 0
    %zero = OpConstant %uint 0
    %nine = OpConstant %uint 9
    %Data = OpTypeStruct %uint
    %Push = OpTypeStruct %uint
    %to_Data = OpTypePointer Uniform %Data
    %to_Push = OpTypePointer PushConstant %Push
    %to_result = OpTypePointer Uniform %uint
    %to_amount = OpTypePointer PushConstant %uint
    %data = OpVariable %to_Data Uniform
    %push = OpVariable %to_Push PushConstant
    %first = OpFunction %void None %type
    %a = OpLabel
    %b = OpAccessChain %to_result %data %zero
    OpStore %b %nine
    OpReturn
    OpFunctionEnd
    %second = OpFunction %void None %type
    %c = OpLabel
    %d = OpAccessChain %to_amount %push %zero
    %amount = OpLoad %uint %d
    %less = OpISub %uint %nine %amount
    %e = OpAccessChain %to_result %data %zero
    OpStore %e %less
    OpReturn
    OpFunctionEnd";

#[test]
fn every_entry_point_of_a_module_is_tested() {
    for (fault, code) in [("", 0), ("s/OpISub/OpIAdd/", 1)] {
        let scratch = Scratch::new();
        scratch.write("two.spvasm", TWO_ENTRY_POINTS);
        scratch.write("two.spvasm.set", "amount=2");
        let via = scratch.compiler(fault);
        let options = "--device reference --variants 0 --no-shrink --out out";
        let ran = scratch.run(&format!("two.spvasm {via} {options}")).exits(code);
        assert!(!ran.err.contains("further entry point"), "{}", ran.err);
        let shaders = &scratch.json("out/summary.json")["shaders"];
        for (index, path) in ["two.spvasm", "two.spvasm#second.comp"].into_iter().enumerate() {
            assert_eq!([&shaders[index]["path"], &shaders[index]["status"]], [path, "tested"]);
            assert_eq!(shaders[index]["covered"], 1.0);
        }
    }
}

#[test]
fn an_entry_point_that_a_script_does_not_run_is_counted() {
    let scratch = Scratch::new();
    let test = "[test]\nssbo 0 4\ncompute entrypoint first\ncompute 1 1 1";
    scratch.write("a.shader_test", format!("[compute shader spirv]\n{TWO_ENTRY_POINTS}\n{test}"));
    let ran = scratch.run("a.shader_test --device reference --variants 0 --out out");
    ran.exits(0).says("1 further entry point not tested");
}

#[test]
fn a_vendors_name_for_an_extension_is_held_against_the_device() {
    let case = in_repository("tests/cases/inputs/aliased_extension.frag");
    let ran = Scratch::new().run(&format!("exec '{}' --device llvmpipe", case.display()));
    let is_lacking = ran.err.contains("which the device lacks");
    assert!(ran.out.starts_with("COMPILED") || is_lacking, "{}{}", ran.out, ran.err);
    // The extension is checked first, since a device may have the feature under its other name.
    assert!(!is_lacking || ran.err.contains("VK_NV_fragment_shader_barycentric"), "{}", ran.err);
}

#[test]
fn a_reduced_geometry_shader_keeps_its_modes() {
    let scratch = Scratch::new();
    let glsl = "#version 450
        layout(points) in; layout(line_strip, max_vertices = 2) out;
        void main() { EmitVertex(); }";
    scratch.write("a.geom", glsl);
    scratch
        .write("compiler.sh", "spirv-dis \"$1\" | grep -q OpEmitVertex && kill -s ABRT $$; true");
    scratch.run("a.geom --compiler 'sh compiler.sh {in}' --variants 0 --out out").exits(1);
    let repro = scratch.text(&format!("{}/repro.amber", scratch.only_finding().0));
    assert!(repro.contains(" Invocations 1") && repro.contains(" OutputVertices 2"), "{repro}");

    scratch.write("bad.amber", repro.replace(" Invocations 1", " Invocations 0"));
    scratch.run("exec bad.amber --device llvmpipe").exits(2).says("Invocations");
}

//! Layouts, pointers, descriptors and bounds.

use super::support::*;

#[test]
fn explicit_layouts_descriptor_arrays_and_commands() {
    let job = script(
        "SHADER compute test GLSL
#version 450
layout(local_size_x = 1) in;
struct Part { float x; vec3 v; };
layout(binding = 0, std140) uniform U { layout(row_major) mat2x3 m; Part parts[2]; } u;
layout(binding = 1) buffer B { int first; int rest[]; } b[2];
layout(push_constant) uniform P { int pad; int one; } p;
void main() {
  mat2x3 m = u.m;
  Part part = u.parts[p.one];
  b[p.one].first += b[0].rest.length();
  b[1].rest[0] = int(m[1][2]); b[1].rest[1] = int(u.m[p.one].y); b[1].rest[2] = int(part.v.z);
}
END
BUFFER floats DATA_TYPE float SIZE 28 SERIES_FROM 0 INC_BY 1
BUFFER push DATA_TYPE int32 DATA 0 1 END
BUFFER other DATA_TYPE int32 SIZE 6 FILL 0
BUFFER outputs DATA_TYPE int32 SIZE 5 FILL 99
PIPELINE compute pipeline
  ATTACH test
  BIND BUFFER floats AS uniform DESCRIPTOR_SET 0 BINDING 0
  BIND BUFFER_ARRAY other outputs AS storage DESCRIPTOR_SET 0 BINDING 1
  BIND BUFFER push AS push_constant
END
RUN pipeline 1 1 1
RUN pipeline 1 1 1
",
    );
    assert_gives(&job, "109 9 5 26 99");
}

#[test]
fn neighbouring_bytes_belong_to_different_invocations() {
    let job = shape(4, 1, 4).glsl(
        "layout(binding = 1) buffer Narrow { uint8_t bytes[8]; uint64_t wide; };",
        "bytes[id] = uint8_t(id + 1); if (id == 0) wide = 0x500000006ul;",
    );
    assert_gives(&job, "67305985 99 6 5");
}

#[test]
fn variable_pointers() {
    let job = shape(1, 1, 4).assembly(
        "OpCapability VariablePointers",
        "OpDecorate %word ArrayStride 4",
        "",
        "%is = OpIEqual %bool %n1 %c1
         %chosen = OpSelect %word %is %o1 %o0
         %further = OpPtrAccessChain %word %chosen %n2
         OpStore %further %c7
         OpCopyMemory %chosen %i3
         %distance = OpPtrDiff %int %further %o0
         OpStore %o0 %distance
         %same = OpPtrEqual %bool %further %o3
         %answer = OpSelect %int %same %c1 %c0
         OpStore %o2 %answer\nOpReturn",
    );
    assert_outline(&job, "3 3 1 7");
}

#[test]
fn unwritten_memory_frees_only_what_it_reaches() {
    let job = shape(1, 2, 8).glsl(
        "shared int common_[2];",
        "int a[2]; a[0] = 4;
         if (id == 0) common_[1] = 6;
         o[id * 4] = a[n[0]]; o[id * 4 + 1] = a[n[1]];
         o[id * 4 + 2] = common_[1]; o[id * 4 + 3] = 5 << 32 * n[1 - id];",
    );
    assert_outline(&job, "4 ? 6 ? 4 ? ? 5");
}

#[test]
fn an_access_out_of_bounds_is_undefined() {
    let job = |main| shape(4, 1, 3).glsl("shared int s[3];", main);
    assert_undefined(&job("o[id] = 1;"), &["bounds", "outputs", "OpStore", "(3, 0, 0)"]);
    assert_undefined(&job("int a[3] = {1, 2, 3}; s[0] = a[id + 3];"), &["bounds", "OpAccessChain"]);
    assert_undefined(&job("s[id - 1] = 1;"), &["index -1", "bounds"]);
    assert_undefined(&job("int x = (ivec2(1) + n[0])[id];"), &["index 2", "bounds"]);
}

#[test]
fn two_variables_may_share_memory_only_if_they_say_so() {
    let job = shape(1, 1, 2)
        .glsl("layout(binding = 1) buffer Twin { int twin[]; };", "twin[0] = 1; o[1] = o[0];");
    assert_undefined(&job, &["Aliased"]);
}

#[test]
fn relaxed_precision_holds_only_sixteen_bits() {
    let job = shape(1, 1, 2)
        .glsl("", "mediump int small = n[7], large = n[7] << 20; o[0] = small; o[1] = large;");
    assert_gives(&job, "7 ?");
}

//! What `reflect` reads from compiled shaders.

use spvfuzz_ir::Module;
use spvfuzz_ir::spirv::{Dim, ImageFormat};
use spvfuzz_job::reflect::{Interface, Slot, Varying};
use spvfuzz_job::tools;
use spvfuzz_job::{DescriptorKind as Kind, ScalarType, Stage};

fn reflect(stage: Stage, source: &str, specialization: &[(u32, u32)]) -> Interface {
    let words = tools::compile_glsl(&format!("#version 450\n{source}"), stage, None);
    let module = Module::from_words(&words.expect("it compiles")).expect("it is SPIR-V");
    Interface::of(&module, stage, "main", specialization).expect("it has an entry point")
}

#[test]
fn sizes_follow_layouts_and_specialization() {
    let interface = reflect(
        Stage::Compute,
        "layout(local_size_x = 2, local_size_y_id = 7) in;
         layout(constant_id = 1) const int n = 1;
         layout(binding = 0) uniform A { float f; layout(row_major) mat2x3 m[2]; } a[n * 2 + 1];
         layout(set = 1, binding = 0) buffer B { vec3 v; vec2 rest[]; };
         layout(binding = 1) buffer Unused { int unused; };
         layout(push_constant) uniform P { layout(offset = 16) mat3 p; };
         shared vec3 scratch[n];
         void main() { scratch[0] = p[0]; rest[0] = vec2(a[0].f); }",
        &[(1, 2), (7, 3)],
    );
    let found = interface.resources.iter();
    let found = found.map(|own| (own.set, own.kind, own.count, own.least_size, own.runtime_stride));
    let expected =
        [(0, Kind::Uniform, Some(5), 104, None), (1, Kind::Storage, Some(1), 16, Some(8))];
    assert_eq!(found.collect::<Vec<_>>(), expected);
    assert_eq!(interface.push_constants.map(|block| block.size), Some(60));
    assert_eq!((interface.workgroup_size, interface.workgroup_bytes), (Some([2, 3, 1]), 24));
}

#[test]
fn image_uses_are_traced_through_calls_and_varyings_are_unfolded() {
    let interface = reflect(
        Stage::Fragment,
        "layout(binding = 0) uniform texture2DArray maps[2];
         layout(binding = 1) uniform samplerShadow compare;
         layout(binding = 2, r32ui) uniform uimage3D counts;
         layout(location = 4) in Block { mat2 m; flat dvec3 d; flat int i; };
         layout(location = 1, component = 2) in vec2 idle;
         layout(location = 2) out uint colors[2];
         float lit(texture2DArray map) {
           return texture(sampler2DArrayShadow(map, compare), gl_FragCoord);
         }
         void main() { colors[0] = imageAtomicAdd(counts, ivec3(i), uint(lit(maps[1]))); }",
        &[],
    );
    let [maps, compare, counts] = &interface.resources[..] else { panic!("{interface:?}") };
    assert_eq!(
        [maps.kind, compare.kind, counts.kind],
        [Kind::SampledImage, Kind::Sampler, Kind::StorageImage]
    );
    let [maps, counts] = [maps, counts].map(|resource| resource.image.as_ref().unwrap());
    assert!(maps.arrayed && maps.usage.compared && !maps.usage.atomic);
    assert_eq!(maps.usage.samplers, [compare.variable].into());
    assert_eq!((counts.dim, counts.format), (Dim::Dim3D, ImageFormat::R32ui));
    assert!(counts.usage.atomic && !counts.usage.sampled);

    let slots = |varyings: &[Varying]| -> Vec<_> {
        let slots = varyings.iter().flat_map(|varying| &varying.slots);
        slots
            .map(|&Slot { location, component, lanes, flat, .. }| {
                (location, component, lanes, flat)
            })
            .collect()
    };
    let inputs =
        [(1, 2, 2, false), (4, 0, 2, false), (5, 0, 2, false), (6, 0, 3, true), (8, 0, 1, true)];
    assert_eq!(slots(&interface.inputs), inputs);
    assert_eq!(interface.inputs.iter().map(|input| input.used).collect::<Vec<_>>(), [false, true]);
    assert_eq!(slots(&interface.outputs), [(2, 0, 1, false), (3, 0, 1, false)]);
    assert_eq!(interface.outputs[0].slots[0].scalar, ScalarType::Uint(32));
}

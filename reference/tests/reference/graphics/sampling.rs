//! Sampling, gathering and querying images of every shape.

use spvfuzz_job::{
    AddressMode, BorderColor, CompareOp, Dimension, Filter, ImageShape, Job, Sampler,
};

use super::support::{FLOATS, Scene, buffer, fill, hold, hold_as, random, verdict};

const FLAT: ImageShape = ImageShape::flat(8, 5);
const MIPS: ImageShape = ImageShape { mip_levels: 4, ..ImageShape::flat(8, 8) };
const LAYERS: ImageShape = ImageShape { layers: 3, ..FLAT };
const LINE: ImageShape = ImageShape { dimension: Dimension::D1, ..ImageShape::flat(7, 1) };
const VOLUME: ImageShape = ImageShape { dimension: Dimension::D3, extent: [4, 3, 5], ..FLAT };
const CUBE: ImageShape = ImageShape { layers: 6, ..ImageShape::flat(4, 4) };

/// Writes `result`, which may use the image `t` and the points `p` (scattered from -1 to 2) and
/// `q` (from 0 to 1 across the framebuffer).
fn sampled(ty: &str, shape: ImageShape, format: &str, sampler: &Sampler, result: &str) -> Job {
    let fragment = format!(
        "layout(binding = 0) uniform {ty} t;
         layout(location = 0) out vec4 color;
         void main() {{
           uint n = uint(gl_FragCoord.x) + 16 * uint(gl_FragCoord.y) + 1;
           vec4 p = vec4(n * uvec4(2654435761u, 2246822519u, 3266489917u, 668265263u) >> 22) * (3.0 / 1024.0) - 1.0;
           vec2 q = gl_FragCoord.xy * 0.0625;
           color = vec4({result});
         }}"
    );
    let resources = "IMAGE t FORMAT R8_UNORM DIM_2D WIDTH 1 HEIGHT 1 FILL 0\nSAMPLER s";
    let bindings = "BIND BUFFER t AS combined_image_sampler SAMPLER s DESCRIPTOR_SET 0 BINDING 0";
    let mut job = Scene { fragment: &fragment, resources, bindings, ..Scene::default() }.job();
    job.samplers[0] = sampler.clone();
    let image = buffer(&mut job, "t");
    image.image = Some(shape);
    fill(image, format, shape.texels_before(shape.mip_levels), &mut random(2));
    job
}

fn filtered(filter: Filter, mipmap_filter: Filter) -> Sampler {
    Sampler {
        mag_filter: filter,
        min_filter: filter,
        mipmap_filter,
        max_lod: 8.0,
        ..Sampler::default()
    }
}

fn nearest() -> Sampler {
    filtered(Filter::Nearest, Filter::Nearest)
}

fn linear() -> Sampler {
    filtered(Filter::Linear, Filter::Linear)
}

#[test]
fn every_address_mode_and_border() {
    let modes = [
        AddressMode::Repeat,
        AddressMode::MirroredRepeat,
        AddressMode::ClampToEdge,
        AddressMode::ClampToBorder,
        AddressMode::MirrorClampToEdge,
    ];
    let mut job = sampled("sampler2D", FLAT, FLOATS, &nearest(), "texture(t, p.xy)");
    for (index, mode) in modes.into_iter().enumerate() {
        let address_modes = [mode, modes[(index + 1) % modes.len()], mode];
        let border_color =
            [BorderColor::FloatOpaqueWhite, BorderColor::FloatOpaqueBlack][index % 2];
        for (sampler, error, share) in [(nearest(), 2e-7, 0.8), (linear(), 0.2, 0.97)] {
            job.samplers[0] = Sampler { address_modes, border_color, ..sampler };
            hold_as(&format!("{:?}", job.samplers[0]), &job, error, share);
        }
    }
}

#[test]
fn a_border_sets_only_the_channels_of_the_format() {
    let address_modes = [AddressMode::ClampToBorder; 3];
    let sampler = Sampler { address_modes, border_color: BorderColor::IntOpaqueWhite, ..nearest() };
    hold(&sampled("usampler2D", FLAT, "R8G8_UINT", &sampler, "texture(t, p.xy)"), 0.5, 0.95);
}

#[test]
fn every_shape_with_both_filters() {
    let cubes = ImageShape { layers: 12, ..CUBE };
    let cases = [
        ("sampler1D", LINE, "textureLod(t, p.x, 0)"),
        ("sampler1DArray", ImageShape { layers: 2, ..LINE }, "texture(t, p.xy)"),
        ("sampler2DArray", LAYERS, "texture(t, p.xyz * 2)"),
        ("sampler3D", VOLUME, "texture(t, p.xyz)"),
        ("samplerCube", CUBE, "texture(t, p.xyz - 0.5)"),
        ("samplerCubeArray", cubes, "textureLod(t, p - vec4(0.5, 0.5, 0.5, 0), 0)"),
    ];
    for (ty, shape, result) in cases {
        let mut job = sampled(ty, shape, FLOATS, &nearest(), result);
        hold_as(ty, &job, 2e-7, 0.7);
        job.samplers[0] = linear();
        hold_as(ty, &job, 0.25, 0.95);
    }
}

#[test]
fn narrow_formats_filter_at_their_own_precision() {
    let formats = [
        "R8G8B8A8_UNORM",
        "R8G8B8A8_SNORM",
        "R8G8B8A8_SRGB",
        "R5G6B5_UNORM_PACK16",
        "R16G16_UNORM",
    ];
    for format in formats {
        let result = "textureLod(t, p.xy, p.z + 1)";
        hold_as(format, &sampled("sampler2D", MIPS, format, &linear(), result), 0.35, 0.9);
    }
}

#[test]
fn explicit_levels() {
    let mut job = sampled("sampler2D", MIPS, FLOATS, &nearest(), "textureLod(t, p.xy, p.z * 2)");
    hold(&job, 2e-7, 0.75);
    job.samplers[0] = Sampler { min_lod: 0.75, max_lod: 2.25, ..linear() };
    hold(&job, 0.2, 0.97);
    job.samplers[0] = Sampler { mag_filter: Filter::Linear, ..nearest() };
    job.pipelines[0].bindings[0].descriptors[0].base_mip_level = 1;
    hold(&job, 0.2, 0.9);
}

#[test]
fn levels_from_derivatives() {
    let results = [
        "texture(t, q * 0.7)",
        "texture(t, q * vec2(5.1, 1.3))",
        "texture(t, q * q * 6.3 + q.yx)",
        "texture(t, q * 2.1, p.x)",
        "textureGrad(t, p.xy, p.zw * 0.2, p.wx * 0.1)",
        "textureProj(t, vec3(q * 5, 1 + q.x))",
    ];
    for result in results {
        let mut job = sampled("sampler2D", MIPS, FLOATS, &nearest(), result);
        hold_as(result, &job, 0.3, 0.55);
        job.samplers[0] = linear();
        hold_as(result, &job, 0.3, 0.7);
    }
    let cube = ImageShape { layers: 6, ..MIPS };
    let result = "texture(t, vec3(q * 7 - 3.4, 2.1))";
    hold(&sampled("samplerCube", cube, FLOATS, &linear(), result), 0.3, 0.6);
}

#[test]
fn offsets_gathers_and_fetches() {
    let results = [
        "textureOffset(t, p.xy, ivec2(-3, 7))",
        "textureGather(t, p.xy, 2)",
        "textureGatherOffset(t, p.xy, ivec2(1, -2))",
        "texelFetchOffset(t, ivec2(q * 2), int(n % 2), ivec2(2, 1))",
    ];
    for result in results {
        hold_as(result, &sampled("sampler2D", MIPS, FLOATS, &nearest(), result), 2e-7, 0.7);
    }
    hold(
        &sampled("samplerCube", CUBE, FLOATS, &linear(), "textureGather(t, p.xyz - 0.5)"),
        2e-7,
        0.7,
    );
}

#[test]
fn depth_comparison() {
    use CompareOp::*;
    let result =
        "texture(t, p.xyz), textureProj(t, vec4(p.xyz, 1.3)), textureGather(t, p.yx, p.w).xz";
    let address_modes = [AddressMode::ClampToBorder, AddressMode::Repeat, AddressMode::Repeat];
    for format in ["R32_SFLOAT", "R16_UNORM"] {
        let mut job = sampled("sampler2DShadow", FLAT, format, &nearest(), result);
        for op in [Less, GreaterOrEqual, NotEqual] {
            job.samplers[0] = Sampler { compare: Some(op), address_modes, ..nearest() };
            hold_as(format, &job, 0.1, 0.75);
        }
        job.samplers[0] = Sampler { compare: Some(Greater), ..linear() };
        hold_as(format, &job, 0.1, 0.7);
    }
}

#[test]
fn wide_images() {
    for format in ["R8G8B8A8_UNORM", FLOATS] {
        let mut job = sampled(
            "sampler2D",
            ImageShape::flat(3001, 2),
            format,
            &nearest(),
            "texture(t, p.xy * 0.37)",
        );
        hold_as(format, &job, 1e-4, 0.6);
        job.samplers[0] = linear();
        hold_as(format, &job, 0.3, 0.9);
    }
}

#[test]
fn unnormalized_coordinates() {
    let address_modes = [AddressMode::ClampToEdge; 3];
    let sampler = Sampler { unnormalized: true, max_lod: 0.0, address_modes, ..nearest() };
    hold(&sampled("sampler2D", FLAT, FLOATS, &sampler, "textureLod(t, p.xy * 5, 0)"), 2e-7, 0.8);
}

#[test]
fn queries() {
    let shape = ImageShape { layers: 3, mip_levels: 3, ..FLAT };
    let result = "textureSize(t, 1), textureQueryLevels(t)";
    hold(&sampled("sampler2DArray", shape, FLOATS, &nearest(), result), 1e-6, 1.0);
    let result = "textureQueryLod(t, q * vec2(5, 0)), 0, 0";
    hold(&sampled("sampler2D", MIPS, FLOATS, &linear(), result), 0.8, 1.0);
}

#[test]
fn an_unknown_coordinate_gives_the_hull_of_the_texels_and_poison_gives_anything() {
    let at =
        |u| sampled("sampler2D", FLAT, FLOATS, &nearest(), &format!("texture(t, vec2({u}, 0.5))"));
    hold(&at("bitfieldReverse(floatBitsToInt(p.x / 3.0))"), 1.01, 1.0);
    assert_eq!(verdict(&at("n << (n + 32)"), "out").coverage().compared, 0);
}

#[test]
fn an_implicit_level_in_divergent_flow_is_undefined() {
    let job =
        sampled("sampler2D", MIPS, FLOATS, &nearest(), "n % 2 == 0 ? texture(t, q) : vec4(1)");
    let coverage = verdict(&job, "out").coverage();
    assert_eq!(coverage.compared * 2, coverage.written);
}

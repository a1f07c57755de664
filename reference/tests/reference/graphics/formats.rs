//! Texel formats, as images that are read and as attachments that are written.

use spvfuzz_job::Job;

use super::support::{FLOATS, Scene, buffer, fill, hold, hold_as, random};

/// Fetches each texel of `from`, and writes `result` to an attachment of the format `to`.
fn copy(prefix: &str, from: &str, to: &str, result: &str) -> Job {
    let fragment = format!(
        "layout(binding = 0) uniform {prefix}sampler2D from;
         layout(location = 0) out {prefix}vec4 color;
         void main() {{ {prefix}vec4 texel = texelFetch(from, ivec2(gl_FragCoord), 0); color = {result}; }}"
    );
    let resources = "IMAGE from FORMAT R8_UNORM DIM_2D WIDTH 16 HEIGHT 16 FILL 0\nSAMPLER s";
    let bindings =
        "BIND BUFFER from AS combined_image_sampler SAMPLER s DESCRIPTOR_SET 0 BINDING 0";
    let mut job =
        Scene { fragment: &fragment, format: to, resources, bindings, ..Scene::default() }.job();
    fill(buffer(&mut job, "from"), from, 256, &mut random(1));
    job
}

#[test]
fn fixed_point_and_float_texels_decode_closely() {
    let formats = [
        ("R8G8B8A8_UNORM", 3e-5, 1.0),
        ("B8G8R8A8_UNORM", 3e-5, 1.0),
        ("R8G8_SNORM", 3e-5, 1.0),
        ("R16G16_UNORM", 1e-6, 1.0),
        ("R16G16B16A16_SNORM", 2e-6, 1.0),
        ("A2B10G10R10_UNORM_PACK32", 3e-5, 1.0),
        ("R5G6B5_UNORM_PACK16", 3e-5, 1.0),
        ("A1R5G5B5_UNORM_PACK16", 3e-5, 1.0),
        ("B4G4R4A4_UNORM_PACK16", 3e-5, 1.0),
        ("R8G8B8A8_SRGB", 0.01, 1.0),
        ("R16G16B16A16_SFLOAT", 0.01, 0.9),
        ("B10G11R11_UFLOAT_PACK32", 0.01, 0.9),
        ("R32_SFLOAT", 2e-7, 1.0),
    ];
    for (format, error, share) in formats {
        hold_as(format, &copy("", format, FLOATS, "texel"), error, share);
    }
}

#[test]
fn floats_encode_to_one_of_two_codes() {
    let formats = [
        ("R8G8B8A8_UNORM", 2.0, 1.0),
        ("R16G16_UNORM", 2.0, 1.0),
        ("A2B10G10R10_UNORM_PACK32", 2.0, 1.0),
        ("R5G6B5_UNORM_PACK16", 2.0, 1.0),
        ("B8G8R8A8_SRGB", 3.0, 1.0),
        ("R16G16B16A16_SFLOAT", 2.0, 0.99),
        ("B10G11R11_UFLOAT_PACK32", 2.0, 0.99),
    ];
    for (format, error, share) in formats {
        hold_as(format, &copy("", FLOATS, format, "texel * 1.5 - 0.25"), error, share);
    }
}

#[test]
fn a_texel_that_is_written_back_keeps_its_code() {
    for format in ["R8G8B8A8_UNORM", "R16G16_UNORM", "A2B10G10R10_UNORM_PACK32", FLOATS] {
        let error = if format == FLOATS { 2e-7 } else { 1.0 };
        hold_as(format, &copy("", format, format, "texel"), error, 1.0);
    }
}

#[test]
fn integers_are_exact() {
    hold(&copy("u", "A2B10G10R10_UINT_PACK32", "R16G16B16A16_UINT", "texel"), 1.0, 1.0);
    hold(&copy("i", "R8G8_SINT", "R32G32B32A32_SINT", "texel"), 1.0, 1.0);
    hold(&copy("i", "R16_SINT", "R8_SINT", "texel >> 8"), 1.0, 1.0);
}

#[test]
fn an_integer_too_large_for_its_channel_frees_that_channel() {
    hold(&copy("u", "R16G16_UINT", "R8G8_UINT", "texel & uvec4(0xff, 0x1ff, 0, 0)"), 1.0, 0.7);
}

#[test]
fn a_clear_rounds_like_a_shaders_output() {
    let fragment = "layout(location = 0) out vec4 color; void main() { color = vec4(1); }";
    let commands = "CLEAR_COLOR p 255 77 0 130\nCLEAR p";
    for (format, error) in [("B8G8R8A8_UNORM", 1.0), ("R5G6B5_UNORM_PACK16", 2.0), (FLOATS, 2e-7)] {
        hold_as(
            format,
            &Scene { fragment, format, commands, ..Scene::default() }.job(),
            error,
            1.0,
        );
    }
}

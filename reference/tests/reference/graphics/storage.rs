//! Storage images, texel buffers and input attachments.

use spvfuzz_job::{DescriptorKind, Dimension, ImageShape, Job};
use spvfuzz_reference::{Options, Refusal};

use super::support::{FLOATS, Scene, buffer, fill, hold, hold_as, judged, parse, random};

/// Runs `body` at each `ivec3 at` of a cube of four, with the image `out`.
fn compute(declaration: &str, format: &str, shape: ImageShape, body: &str) -> Job {
    let mut job = parse(&format!(
        "SHADER compute c GLSL\n#version 450
         layout(local_size_x = 4, local_size_y = 4) in;
         layout(binding = 0, {declaration} image;
         void main() {{ ivec3 at = ivec3(gl_GlobalInvocationID); {body} }}\nEND
         IMAGE out FORMAT {format} DIM_2D WIDTH 4 HEIGHT 4 FILL 0
         PIPELINE compute p\nATTACH c
         BIND BUFFER out AS storage_image DESCRIPTOR_SET 0 BINDING 0\nEND\nRUN p 1 1 4"
    ));
    let image = buffer(&mut job, "out");
    image.image = Some(shape);
    fill(image, format, shape.texels_before(1), &mut random(3));
    if declaration.contains("Buffer") {
        image.image = None;
        job.pipelines[0].bindings[0].kind = DescriptorKind::StorageTexel;
    }
    job
}

const SQUARE: ImageShape = ImageShape::flat(4, 4);
const VOLUME: ImageShape = ImageShape { dimension: Dimension::D3, extent: [4; 3], ..SQUARE };
const ROW: ImageShape = ImageShape::flat(64, 1);

fn undefined(job: &Job) -> String {
    match judged(job, &Options::default()) {
        Err(Refusal::Undefined(cause) | Refusal::MaybeUndefined(cause)) => cause,
        other => panic!("not undefined: {:?}", other.err()),
    }
}

#[test]
fn texels_are_read_and_written_in_place() {
    let body = "imageStore(image, at, imageLoad(image, at).wxyz);";
    let cases = [
        ("rgba8) uniform image3D", "R8G8B8A8_UNORM", VOLUME),
        ("rgba8_snorm) uniform image2DArray", "R8G8B8A8_SNORM", ImageShape { layers: 4, ..SQUARE }),
        ("rgba16ui) uniform uimageCube", "R16G16B16A16_UINT", ImageShape { layers: 6, ..SQUARE }),
    ];
    for (declaration, format, shape) in cases {
        hold_as(format, &compute(declaration, format, shape, body), 1.0, 1.0);
    }
    let body = "int n = at.x + 4 * at.y + 16 * at.z; imageStore(image, n, imageLoad(image, n) + imageSize(image));";
    hold(&compute("r32i) uniform iimageBuffer", "R32_SINT", ROW, body), 1.0, 1.0);
}

#[test]
fn atomics_add_up() {
    let body = "imageAtomicAdd(image, at.xy / 2, uint(at.x + at.z));";
    hold(&compute("r32ui) uniform uimage2D", "R32_UINT", SQUARE, body), 1.0, 1.0);
}

#[test]
fn accesses_out_of_bounds_are_undefined() {
    let write = "imageStore(image, at * 2 - 1, vec4(at, 1));";
    assert!(
        undefined(&compute("rgba32f) uniform image3D", FLOATS, VOLUME, write)).contains("bounds")
    );
    let read = "imageStore(image, at, imageLoad(image, at + ivec3(0, 0, 4)));";
    assert!(
        undefined(&compute("rgba32f) uniform image3D", FLOATS, VOLUME, read)).contains("bounds")
    );
    let atomic = "imageAtomicAdd(image, at.xy - 1, 1u);";
    assert!(
        undefined(&compute("r32ui) uniform uimage2D", "R32_UINT", SQUARE, atomic))
            .contains("bounds")
    );
    let write = "imageStore(image, 64, vec4(1));";
    assert!(
        undefined(&compute("rgba32f) uniform imageBuffer", FLOATS, ROW, write)).contains("bounds")
    );
}

#[test]
fn two_writes_to_one_texel_race() {
    let body = "imageStore(image, at.xy, vec4(at.z));";
    assert!(undefined(&compute("rgba32f) uniform image2D", FLOATS, SQUARE, body)).contains("race"));
}

#[test]
fn an_input_attachment_is_read_at_the_fragment() {
    let fragment = "layout(binding = 0, input_attachment_index = 0) uniform subpassInput from;
        layout(location = 0) out vec4 color; void main() { color = subpassLoad(from); }";
    let resources = "IMAGE from FORMAT R8_UNORM DIM_2D WIDTH 16 HEIGHT 16 FILL 0";
    let bindings = "BIND BUFFER from AS sampled_image DESCRIPTOR_SET 0 BINDING 0";
    let mut job = Scene { fragment, resources, bindings, ..Scene::default() }.job();
    job.pipelines[0].bindings[0].kind = DescriptorKind::InputAttachment;
    fill(buffer(&mut job, "from"), FLOATS, 256, &mut random(4));
    hold(&job, 2e-7, 1.0);
}

//! Images of every shape, and samplers.

use spvfuzz_job::{Filter, InputSet};

use crate::{LAVAPIPE, buffer_named, compute, lock, parse, passes};

#[test]
fn texels_are_ordered_by_level_layer_and_position() {
    let mut job = compute(
        "float",
        "layout(binding = 1) uniform sampler1D line;
         layout(binding = 2) uniform sampler1DArray lines;
         layout(binding = 3) uniform sampler2DArray sheets;
         layout(binding = 4) uniform sampler3D volume;
         layout(binding = 5) uniform samplerCube cube;
         layout(binding = 6) uniform samplerCubeArray cubes;
         layout(binding = 7) uniform sampler2D from_level_one;
         void main() {
           o[0] = texelFetch(line, 1, 0).x;
           o[1] = texelFetch(lines, ivec2(1, 2), 0).x;
           o[2] = texelFetch(sheets, ivec3(1, 0, 3), 0).x;
           o[3] = texelFetch(sheets, ivec3(0, 0, 3), 1).x;
           o[4] = texelFetch(volume, ivec3(0, 1, 1), 0).x;
           o[5] = textureLod(cube, vec3(0, -1, 0), 1).x;
           o[6] = textureLod(cubes, vec4(0, 0, 1, 1), 1).x;
           o[7] = texelFetch(from_level_one, ivec2(0), 0).x;
         }",
        "SAMPLER s
         IMAGE lines FORMAT R32_SFLOAT DIM_1D WIDTH 4 LAYERS 3 FILL 0
         IMAGE sheets FORMAT R32_SFLOAT MIP_LEVELS 2 DIM_2D WIDTH 2 HEIGHT 2 LAYERS 12 FILL 0
         IMAGE volume FORMAT R32_SFLOAT DIM_3D WIDTH 3 HEIGHT 2 DEPTH 2 FILL 0",
        &["lines", "lines", "sheets", "volume", "sheets", "sheets", "sheets"]
            .iter()
            .zip(1..)
            .map(|(name, binding)| {
                let level = u32::from(binding == 7);
                format!(
                    "BIND BUFFER {name} AS combined_image_sampler SAMPLER s DESCRIPTOR_SET 0 \
                     BINDING {binding} BASE_MIP_LEVEL {level}\n"
                )
            })
            .collect::<String>(),
        "1 9 13 51 9 51 58 48",
    );
    for image in job.buffers.iter_mut().filter(|buffer| buffer.image.is_some()) {
        for (index, texel) in image.bytes.chunks_mut(4).enumerate() {
            texel.copy_from_slice(&(index as f32).to_le_bytes());
        }
    }
    passes(&job);
}

#[test]
fn samplers_filter_wrap_and_compare() {
    let mut job = compute(
        "float",
        "layout(binding = 1) uniform texture2D image;
         layout(binding = 2) uniform sampler all[5];
         layout(binding = 3) uniform sampler pixels;
         layout(binding = 4) uniform sampler2DShadow shadow;
         #define AT(s, u, lod) textureLod(sampler2D(image, s), vec2(u, 0.5), lod).x
         void main() {
           o[0] = AT(all[0], 0.5, 0); o[1] = AT(all[1], 1.25, 0); o[2] = AT(all[2], -1.25, 0);
           o[3] = AT(all[3], 2.0, 0); o[4] = AT(all[4], -0.25, 0); o[5] = AT(pixels, 1.5, 0);
           o[6] = textureLod(shadow, vec3(0.25, 0.5, 0.5), 0);
           o[7] = textureLod(shadow, vec3(0.75, 0.5, 0.5), 0);
         }",
        "IMAGE image FORMAT R32_SFLOAT DIM_2D WIDTH 2 HEIGHT 1 DATA 0.25 0.75 END
         SAMPLER smooth MAG_FILTER linear MIN_FILTER linear
         SAMPLER mirror ADDRESS_MODE_U mirrored_repeat
         SAMPLER edge ADDRESS_MODE_U clamp_to_edge
         SAMPLER border ADDRESS_MODE_U clamp_to_border BORDER_COLOR float_opaque_white
         SAMPLER once ADDRESS_MODE_U mirrored_clamp_to_edge
         SAMPLER pixels UNNORMALIZED_COORDS \
           ADDRESS_MODE_U clamp_to_edge ADDRESS_MODE_V clamp_to_edge
         SAMPLER less COMPARE on COMPARE_OP less",
        "BIND BUFFER image AS sampled_image DESCRIPTOR_SET 0 BINDING 1
         BIND SAMPLER_ARRAY smooth mirror edge border once DESCRIPTOR_SET 0 BINDING 2
         BIND SAMPLER pixels DESCRIPTOR_SET 0 BINDING 3
         BIND BUFFER image AS combined_image_sampler SAMPLER less DESCRIPTOR_SET 0 BINDING 4",
        "0.5 0.75 0.25 1 0.25 0.75 0 1",
    );
    job.samplers[0].mipmap_filter = Filter::Linear;
    passes(&job);
}

#[test]
fn formats_that_few_devices_sample_read_as_they_should() {
    let mut job = compute(
        "float",
        "layout(binding = 1) uniform sampler2D bgr;
         layout(binding = 2) uniform sampler1D srgb;
         layout(binding = 3) uniform usamplerBuffer rgb;
         void main() {
           vec4 a = texelFetch(bgr, ivec2(1, 0), 0), b = texelFetch(srgb, 1, 0);
           uvec4 c = texelFetch(rgb, 1);
           for (int i = 0; i < 4; i++) { o[i] = a[i]; o[4 + i] = b[i]; o[8 + i] = c[i]; }
         }",
        "IMAGE bgr FORMAT B8G8R8_SNORM DIM_2D WIDTH 2 HEIGHT 1 FILL 0
         IMAGE srgb FORMAT R8G8_SRGB DIM_1D WIDTH 2 DATA 1 2 188 255 END
         IMAGE rgb FORMAT R16G16B16_UINT DIM_1D WIDTH 2 FILL 0
         SAMPLER s",
        "BIND BUFFER bgr AS combined_image_sampler SAMPLER s DESCRIPTOR_SET 0 BINDING 1
         BIND BUFFER srgb AS combined_image_sampler SAMPLER s DESCRIPTOR_SET 0 BINDING 2
         BIND BUFFER rgb AS uniform_texel_buffer DESCRIPTOR_SET 0 BINDING 3",
        "-1 0 1 1 0.503 1 0 1 5 6 263 1",
    );
    let (bgr, rgb) = (buffer_named(&job, "bgr"), buffer_named(&job, "rgb"));
    job.buffers[rgb].bytes[6..12].copy_from_slice(&[5, 0, 6, 0, 7, 1]);
    job.buffers[bgr].bytes[3..6].copy_from_slice(&[127, 0, 128]);
    let mut other = job.buffers[bgr].bytes.clone();
    other[5] = 127;
    job.further_inputs.push(InputSet { buffers: vec![(bgr, other)] });
    for outputs in passes(&job) {
        assert_eq!(outputs[1][0][..4], 1.0_f32.to_le_bytes());
    }
}

#[test]
fn one_buffer_passes_between_image_and_buffer_bindings() {
    passes(&parse(
        "SHADER compute as_image GLSL
         #version 450
         layout(binding = 0, r32i) uniform iimage2D image;
         void main() { imageAtomicAdd(image, ivec2(gl_WorkGroupID), 1); }
         END
         SHADER compute as_buffer GLSL
         #version 450
         layout(binding = 0) buffer Data { int data[]; };
         void main() { data[gl_WorkGroupID.x] *= 10; }
         END
         IMAGE data FORMAT R32_SINT MIP_LEVELS 2 DIM_2D WIDTH 2 HEIGHT 2 FILL 1
         PIPELINE compute top
           ATTACH as_image
           BIND BUFFER data AS storage_image DESCRIPTOR_SET 0 BINDING 0
         END
         PIPELINE compute small
           ATTACH as_image
           BIND BUFFER data AS storage_image DESCRIPTOR_SET 0 BINDING 0 BASE_MIP_LEVEL 1
         END
         PIPELINE compute linear
           ATTACH as_buffer
           BIND BUFFER data AS storage DESCRIPTOR_SET 0 BINDING 0
         END
         RUN top 1 2 1
         RUN linear 3 1 1
         RUN top 2 1 1
         RUN small 1 1 1
         EXPECT data IDX 0 EQ 21 11 20 1",
    ));
}

#[test]
fn a_read_with_no_format_asks_no_more_of_the_device_in_its_script() {
    let job = compute(
        "int",
        "#extension GL_EXT_shader_image_load_formatted : require
        layout(binding = 1) uniform readonly iimage2D image;
        void main() { o[0] = imageLoad(image, ivec2(0)).x; }",
        "IMAGE image FORMAT R32_SINT DIM_2D WIDTH 1 HEIGHT 1 FILL 7",
        "BIND BUFFER image AS storage_image DESCRIPTOR_SET 0 BINDING 1",
        "7",
    );
    let script = spvfuzz_job::amber::write(&job).unwrap();
    assert!(script.contains("shaderStorageImageReadWithoutFormat"), "{script}");
    let again = spvfuzz_job::amber::parse(&script, "".as_ref()).unwrap();
    let [first, second] = [job, again].map(|own| format!("{:?}", lock(&LAVAPIPE).run(&own)));
    assert_eq!(first, second);
}

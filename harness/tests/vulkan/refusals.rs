//! Jobs that a driver must never see.

use spvfuzz_harness::Failure;
use spvfuzz_ir::spirv::{Capability, Op};
use spvfuzz_job::{Command, DescriptorKind, Dimension, Draw, Element, Filter, Format};
use spvfuzz_job::{InputSet, Job, SubgroupSize};

use crate::{LAVAPIPE, SWIFTSHADER, buffer_named, bytes, compute, lock, parse, passes};

type Damage<'a> = (&'a str, &'a dyn Fn(&mut Job));

/// Each damage has to be refused as `kind`, in words that hold its text.
fn refuses(sound: &Job, kind: fn(String) -> Failure, damages: &[Damage]) {
    for (text, damage) in damages {
        let mut job = sound.clone();
        damage(&mut job);
        for device in [&LAVAPIPE, &SWIFTSHADER] {
            let failure = lock(device).run(&job).expect_err(text);
            assert_eq!(failure, kind(failure.to_string()));
            assert!(failure.to_string().contains(text), "`{text}` is not in: {failure}");
        }
    }
}

fn set_format(job: &mut Job, buffer: usize, name: &str) {
    job.buffers[buffer].element = Element::Texel(Format::from_name(name).expect("a format"));
}

fn insert_words(job: &mut Job, inst: &[u32]) {
    let (header, rest) = job.shaders[0].words.split_at(5);
    job.shaders[0].words = [header, inst, rest].concat().into();
}

#[test]
fn faulty_compute_jobs_are_refused_with_the_cause() {
    let job = compute(
        "int",
        "layout(local_size_x_id = 0) in;
         layout(constant_id = 1) const int length = 1;
         layout(binding = 1) uniform U { int u; } us[2];
         layout(binding = 2) uniform isampler2D image;
         layout(push_constant) uniform P { int p; };
         shared int scratch[length * 2];
         void main() { scratch[0] = p; o[0] = us[1].u + texture(image, vec2(0)).x + scratch[0]; }",
        "BUFFER u DATA_TYPE int32 DATA 1 END
         IMAGE image FORMAT R32_SINT DIM_2D WIDTH 2 HEIGHT 1 FILL 5
         SAMPLER s",
        "BIND BUFFER_ARRAY u u AS uniform DESCRIPTOR_SET 0 BINDING 1
         BIND BUFFER image AS combined_image_sampler SAMPLER s DESCRIPTOR_SET 0 BINDING 2
         BIND BUFFER u AS push_constant",
        "7",
    );
    let (u, image) = (buffer_named(&job, "u"), buffer_named(&job, "image"));
    #[rustfmt::skip]
    refuses(&job, Failure::InvalidJob, &[
        ("binding 0: nothing is bound", &|job| drop(job.pipelines[0].bindings.remove(0))),
        ("bound as Uniform", &|job| job.pipelines[0].bindings[0].kind = DescriptorKind::Uniform),
        ("declares 2", &|job| job.pipelines[0].bindings[1].descriptors.truncate(1)),
        ("bound twice", &|job| job.pipelines[0].bindings.extend_from_within(..1)),
        ("no multiple", &|job| job.pipelines[0].bindings[0].descriptors[0].range.offset = 2),
        ("has 64 bytes", &|job| job.pipelines[0].bindings[0].descriptors[0].range.size = Some(68)),
        ("no push constants", &|job| job.pipelines[0].push_constants = None),
        ("called `other`", &|job| job.pipelines[0].stages[0].entry_point = "other".to_owned()),
        ("is empty", &|job| job.pipelines[0].stages[0].specialization.push((0, 0))),
        ("mip level 1", &|job| job.pipelines[0].bindings[2].descriptors[0].base_mip_level = 1),
        ("R32_SFLOAT", &|job| set_format(job, image, "R32_SFLOAT")),
        ("too few", &|job| job.buffers[image].bytes.truncate(4)),
        ("Dim2D", &|job| job.buffers[image].image.as_mut().unwrap().dimension = Dimension::D1),
        ("no image can", &|job| job.buffers[image].image.as_mut().unwrap().mip_levels = 3),
        ("unnormalized", &|job| job.samplers[0].unnormalized = true),
        ("least LOD", &|job| job.samplers[0].min_lod = 5.0),
        ("another size", &|job| job.commands.push(Command::Copy { from: u, to: image })),
        ("changes the size",
            &|job| job.further_inputs.push(InputSet { buffers: vec![(u, bytes(&[1, 2]))] })),
    ]);
    let capability = |number| [2 << 16 | Op::Capability as u32, number];
    #[rustfmt::skip]
    refuses(&job, Failure::Unsupported, &[
        ("sparseBinding", &|job| job.features.push("sparseBinding".to_owned())),
        ("VK_EXT_unheard_of", &|job| job.device_extensions.push("VK_EXT_unheard_of".to_owned())),
        ("Kernel", &|job| insert_words(job, &capability(Capability::Kernel as u32))),
        ("capability 99999", &|job| insert_words(job, &capability(99_999))),
        ("invocations", &|job| job.pipelines[0].stages[0].specialization.push((0, 1 << 20))),
        ("8388608 bytes", &|job| job.pipelines[0].stages[0].specialization.push((1, 1 << 20))),
        ("descriptor sets", &|job| {
            job.pipelines[0].bindings.extend_from_within(..1);
            job.pipelines[0].bindings[3].set = u32::MAX;
        }),
        ("push constants", &|job| job.buffers[u].bytes.resize(8192, 0)),
        ("workgroups", &|job| job.commands[0] = Command::Dispatch { pipeline: 0, groups: [!0; 3] }),
        ("subgroups of 3", &|job| {
            job.pipelines[0].stages[0].subgroup.required_size = Some(SubgroupSize::Exactly(3));
        }),
        ("FILTER_LINEAR", &|job| job.samplers[0].mag_filter = Filter::Linear),
        ("cannot make the image", &|job| {
            job.buffers[image].bytes.resize(4 << 20, 0);
            job.buffers[image].image.as_mut().unwrap().extent[0] = 1 << 20;
        }),
    ]);
    passes(&job);
}

#[test]
fn faulty_draws_are_refused_with_the_cause() {
    let job = parse(
        "SHADER vertex vertex GLSL
         #version 450
         layout(location = 1) in vec2 corner;
         layout(location = 0) out float shade;
         void main() { gl_Position = vec4(corner, 0, 1); shade = 1.0; }
         END
         SHADER vertex plain PASSTHROUGH
         SHADER fragment fragment GLSL
         #version 450
         layout(location = 0) in float shade;
         layout(location = 0) out vec4 color;
         void main() { color = vec4(shade); }
         END
         BUFFER corners DATA_TYPE vec2<float> DATA -1 -1  3 -1  -1 3 END
         BUFFER indices DATA_TYPE uint32 DATA 0 1 2 END
         BUFFER color FORMAT R8G8B8A8_UNORM
         PIPELINE graphics pipeline
           ATTACH vertex
           ATTACH fragment
           FRAMEBUFFER_SIZE 2 2
           VERTEX_DATA corners LOCATION 1
           INDEX_DATA indices
           BIND BUFFER color AS color LOCATION 0
         END
         PIPELINE graphics spare
           ATTACH plain
           ATTACH fragment
         END
         RUN pipeline DRAW_ARRAY AS TRIANGLE_LIST INDEXED
         EXPECT color IDX 0 0 SIZE 2 2 EQ_RGBA 255 255 255 255",
    );
    fn graphics(job: &mut Job) -> &mut spvfuzz_job::Graphics {
        job.pipelines[0].graphics.as_mut().unwrap()
    }
    let (indices, color) = (buffer_named(&job, "indices"), buffer_named(&job, "color"));
    let rectangle = Draw::Rect { origin: [0.0; 2], size: [2.0; 2] };
    #[rustfmt::skip]
    refuses(&job, Failure::InvalidJob, &[
        ("vertex input 1: no data", &|job| graphics(job).vertex_inputs.clear()),
        ("multiples of 4", &|job| graphics(job).vertex_inputs[0].stride = 6),
        ("past the end of `corners`", &|job| job.buffers[indices].bytes = bytes(&[0, 1, 3])),
        ("fewer than the 3", &|job| job.buffers[indices].bytes.truncate(8)),
        ("no index data", &|job| graphics(job).index_buffer = None),
        ("smaller than", &|job| graphics(job).framebuffer = [2, 3]),
        ("is a repeat", &|job| graphics(job).color.extend_from_within(..)),
        ("no vertex output", &|job| job.pipelines[0].stages = job.pipelines[1].stages.clone()),
        ("cannot feed", &|job| job.commands[0] = Command::Draw { pipeline: 0, draw: rectangle }),
        ("dispatched", &|job| job.commands[0] = Command::Dispatch { pipeline: 0, groups: [1; 3] }),
    ]);
    #[rustfmt::skip]
    refuses(&job, Failure::Unsupported, &[
        ("COLOR_ATTACHMENT", &|job| set_format(job, color, "R8G8B8A8_USCALED")),
        ("colour attachments", &|job| graphics(job).color[0].location = 100),
    ]);
    passes(&job);
}

#[test]
fn a_missing_capability_names_its_feature() {
    let job = compute("int", "void main() { o[0] = int(double(o[1]) + 1.5lf); }", "", "", "1");
    let mut swiftshader = lock(&SWIFTSHADER);
    assert!(!swiftshader.info().capabilities.contains(&(Capability::Float64 as u32)));
    let why = "pipeline `pipeline`: shader `shader`: \
        the capability Float64 needs shaderFloat64, which the device lacks";
    assert_eq!(swiftshader.run(&job), Err(Failure::Unsupported(why.to_owned())));
}

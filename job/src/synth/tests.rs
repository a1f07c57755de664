use std::path::Path;

use super::*;
use crate::{DescriptorKind, Dimension};
use crate::{amber, tools};

fn template(stage: Stage, glsl: &str) -> Result<Template, Error> {
    let words = tools::compile_glsl(&format!("#version 460\n{glsl}"), stage, None).unwrap();
    Template::new(words, "test", Scale::ALL[1])
}

fn floats(buffer: &Buffer) -> Vec<f32> {
    buffer.bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect()
}

#[test]
fn blocks_are_sized_and_filled_by_their_layout() {
    let glsl = "layout(local_size_x = 40) in;
        layout(push_constant) uniform Push { layout(row_major) mat3 m; } push;
        layout(binding = 2) buffer Data { uint n; vec2 v[]; } data[3];
        void main() { data[1].v[data[2].n] = push.m[0].xy; }";
    let template = template(Stage::Compute, glsl).unwrap();
    let job = template.job(5, 0);
    let pipeline = &job.pipelines[0];
    assert_eq!((pipeline.bindings[0].binding, pipeline.bindings[0].descriptors.len()), (2, 3));
    let data = &job.buffers[0];
    assert_eq!(data.bytes.len(), 8 + 40 * 8 * 8);
    assert!((1..4).contains(&data.bytes[0]) && data.bytes[1..8] == [0; 7]);
    assert!(floats(data)[2..].iter().all(|&value| value > 0.0 && value < 1.0));
    let matrix = floats(&job.buffers[pipeline.push_constants.unwrap()]);
    assert_eq!(
        Vec::from_iter(matrix.iter().map(|n| n.round())),
        [1., 0., 0., 0., 0., 1., 0., 0., 0., 0., 1.]
    );
    assert_eq!(job, template.job(5, 0));
    assert!(job != template.job(6, 0) && job != template.job(5, 1));
}

#[test]
fn a_fragment_shader_gets_a_matching_vertex_stage_and_images() {
    let glsl = "#extension GL_EXT_shader_explicit_arithmetic_types : require
        struct Pair { vec3 a; float b[2]; };
        layout(location = 0) flat in ivec2 whole;
        layout(location = 0, component = 2) flat in int beside;
        layout(location = 1) in mat4 many[3];
        layout(location = 13) flat in dvec3 wide;
        layout(location = 15) in f16vec2 narrow;
        in Block { layout(location = 22) flat uint u; layout(location = 16) Pair pairs[2]; };
        layout(binding = 0) uniform samplerCubeArray cubes;
        layout(binding = 1) uniform texture3D volume;
        layout(binding = 2) uniform sampler filtering;
        layout(binding = 3, rg8_snorm) uniform image2D stored;
        layout(binding = 4) uniform isamplerBuffer texels;
        layout(binding = 5, input_attachment_index = 0) uniform subpassInput before;
        layout(location = 0) out vec3 color;
        layout(location = 2) out ivec2 numbers;
        void main() {
            color = (texture(cubes, many[2][1]) + texture(sampler3D(volume, filtering), pairs[1].a)
                + imageLoad(stored, whole) + subpassLoad(before)).xyz + vec3(wide) + vec2(narrow).x;
            numbers = texelFetch(texels, beside + int(u)).xy;
        }";
    let job = template(Stage::Fragment, glsl).unwrap().job(1, 0);
    tools::validate(&job.shaders[1].words).unwrap();
    let slots = |shader: usize, stage| {
        let interface = Interface::of(
            &Module::from_words(&job.shaders[shader].words).unwrap(),
            stage,
            "main",
            &[],
        )
        .unwrap();
        let varyings = if stage == Stage::Vertex { interface.outputs } else { interface.inputs };
        Vec::from_iter(
            varyings.iter().flat_map(|it| &it.slots).map(|slot| (slot.words(), slot.scalar)),
        )
    };
    assert_eq!(slots(1, Stage::Vertex), slots(0, Stage::Fragment));

    let (pipeline, graphics) = (&job.pipelines[0], job.pipelines[0].graphics.as_ref().unwrap());
    assert!(graphics.vertex_inputs.len() <= 16);
    let format = |buffer: usize| job.buffers[buffer].format().unwrap().name();
    let formats = Vec::from_iter(graphics.color.iter().map(|color| format(color.buffer)));
    assert_eq!(formats, ["R32G32B32A32_SFLOAT", "R32_SFLOAT", "R32G32_SINT"]);
    let bound = |binding: usize| pipeline.bindings[binding].descriptors[0].buffer.unwrap();
    assert_eq!(job.buffers[bound(0)].image.unwrap().layers, 24);
    assert_eq!(job.buffers[bound(1)].image.unwrap().dimension, Dimension::D3);
    assert_eq!(
        (format(bound(3)), pipeline.bindings[4].kind),
        ("R8G8_SNORM", DescriptorKind::UniformTexel)
    );

    assert_eq!(amber::extensions_needed(&job).unwrap(), ["input attachments", "layers or cubes"]);
    let reread = amber::parse(&amber::write(&job).unwrap(), Path::new("")).unwrap();
    assert_eq!(reread.pipelines[0].bindings, pipeline.bindings);
    assert!(
        reread
            .buffers
            .iter()
            .zip(&job.buffers)
            .all(|(a, b)| (&a.bytes, a.image) == (&b.bytes, b.image))
    );
}

#[test]
fn what_cannot_be_supplied_is_refused_by_name() {
    let cases = [
        (
            "layout(binding = 0, r32f) uniform image2DMS ms; void main() { imageStore(ms, ivec2(0), 0, vec4(1)); }",
            "multisampled",
        ),
        ("layout(binding = 0) buffer B { vec4 v[100000000]; }; void main() { v[0].x = 1; }", "MiB"),
    ];
    for (glsl, named) in cases {
        let error = template(Stage::Compute, glsl).err().unwrap();
        assert!(error.kind == ErrorKind::Unsupported && error.message.contains(named), "{error}");
    }
}

#[test]
fn every_made_up_stage_is_valid() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shaders/stages");
    for path in crate::corpus::discover(&[folder]).entries {
        let path = path.unwrap();
        let Ok(crate::corpus::Loaded::Module(words)) = crate::corpus::load(&path) else {
            panic!("{} is no module", path.display())
        };
        let module = Module::from_words(&words).unwrap();
        for (stage, words) in other_stages(&module, &entry_points(&module)[0]).unwrap() {
            assert_eq!(tools::validate(&words), Ok(()), "{stage:?} for {}", path.display());
            let made_up = Module::from_words(&words).unwrap();
            let broken = crate::rules::broken_rules(&made_up, &PipelineStage::new(stage, 0));
            assert!(broken.iter().all(|rule| !rule.is_certain), "{broken:?}");
        }
    }
}

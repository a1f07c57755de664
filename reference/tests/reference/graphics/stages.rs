//! Tessellation, geometry, task and mesh shaders.

use spvfuzz_ir::Version;
use spvfuzz_job::synth::{Scale, Template};
use spvfuzz_job::{Job, Stage, tools};
use spvfuzz_reference::{Assumption, Options, Refusal};

use super::support::*;

const MESH: &str = "#extension GL_EXT_mesh_shader : require\n";

fn bare(stage: Stage, glsl: &str) -> Job {
    let version = stage.has_workgroups().then_some(Version(1, 4));
    let words =
        tools::compile_glsl(&format!("#version 460\n{glsl}"), stage, version).expect("it compiles");
    let job = Template::new(words, "test", Scale::ALL[1]).expect("it can run").job(1, 0);
    job.shaders.iter().for_each(|shader| tools::validate(&shader.words).expect("it is valid"));
    job
}

/// The records that were written, each as the first word of each of its `members`.
fn records(job: &Job, members: usize) -> Vec<Vec<u32>> {
    let bytes = verdict(job, "outputs").sample();
    let firsts = |record: &[u8]| {
        Vec::from_iter(
            record
                .chunks(16)
                .map(|own| u32::from_le_bytes(*own.first_chunk().expect("it is a word"))),
        )
    };
    bytes.chunks(16 * members).map(firsts).filter(|record| record[0] != 0).collect()
}

/// Only lavapipe has these stages.
fn agree_with_lavapipe(what: &str, job: &Job) {
    agree(&mut drivers().next().expect("lavapipe is first"), what, job);
}

fn refusal(job: &Job) -> String {
    judged(job, &Options::default()).err().as_ref().map(Refusal::to_string).unwrap_or_default()
}

#[test]
fn the_tessellator_makes_the_points_of_each_domain_and_spacing() {
    let cases = [("quads", 9, 16), ("triangles", 7, 12), ("isolines", 6, 12)];
    for (domain, even, odd) in cases {
        for (spacing, count) in
            [("equal", even), ("fractional_even", even), ("fractional_odd", odd)]
        {
            let glsl = format!(
                "layout({domain}, {spacing}_spacing) in; layout(location = 0) patch in float scale;
                 void main() {{ gl_Position = vec4(gl_TessCoord, scale) + gl_in[2].gl_Position; }}"
            );
            let job = bare(Stage::TessellationEvaluation, &glsl);
            agree_with_lavapipe(&format!("{domain}, {spacing}"), &job);
            assert_eq!(records(&job, 2).len(), count, "{domain}, {spacing}");
        }
    }
}

#[test]
fn a_barrier_orders_the_outputs_of_a_patch() {
    let control = |between: &str, level: &str| {
        let glsl = format!(
            "layout(vertices = 3) out; layout(location = 0) out int own[]; layout(location = 1) out int next[];
             void main() {{
                 own[gl_InvocationID] = 10 + gl_InvocationID;
                 {between}
                 next[gl_InvocationID] = own[(gl_InvocationID + 1) % 3];
                 gl_TessLevelInner[0] = {level};
             }}"
        );
        bare(Stage::TessellationControl, &glsl)
    };
    let job = control("barrier();", "2");
    agree_with_lavapipe("a patch", &job);
    let pairs = Vec::from_iter(records(&job, 5).iter().map(|own| [own[1], own[2]]));
    assert_eq!(pairs[..3], [[10, 11], [11, 12], [12, 10]]);
    assert!(refusal(&control("", "2")).contains("race"));
    assert!(refusal(&control("barrier();", "gl_InvocationID")).contains("race"));
}

#[test]
fn a_geometry_shader_shows_each_vertex_that_it_emits() {
    let geometry = |count: u32| {
        let glsl = format!(
            "layout(lines, invocations = 2) in; layout(triangle_strip, max_vertices = 3) out;
             layout(location = 0) out int number;
             void main() {{ for (int n = 0; n < {count}; n++) {{ number = 10 * gl_InvocationID + n; EmitVertex(); }} }}"
        );
        bare(Stage::Geometry, &glsl)
    };
    agree_with_lavapipe("a strip", &geometry(2));
    assert_eq!(records(&geometry(2), 2), [[1, 0], [1, 1], [1, 10], [1, 11]]);
    assert!(refusal(&geometry(4)).contains("more than its OutputVertices"));
}

#[test]
fn the_first_corner_of_a_triangle_is_only_assumed() {
    let glsl = "layout(triangles) in; layout(points, max_vertices = 1) out;
        void main() { gl_Position = gl_in[1].gl_Position; EmitVertex(); }";
    let job = bare(Stage::Geometry, glsl);
    let doubting = Options { doubted: [Assumption::FirstCorner].into(), ..Options::default() };
    let [usual, doubted] = [Options::default(), doubting].map(|own| judged(&job, &own).unwrap());
    let index = observation(&job, "outputs");
    // The position of the first corner, where the second's belongs.
    let mut turned = usual.outputs[index].sample();
    let inputs = job.buffers.iter().find(|buffer| buffer.name == "inputs").unwrap();
    turned[16..32].copy_from_slice(&inputs.bytes[..16]);
    let wrong = [usual, doubted].map(|own| own.outputs[index].mismatches(&turned).count());
    assert!(wrong[0] > 0 && wrong[1] == 0, "{wrong:?}");
}

#[test]
fn the_first_corner_does_not_matter_if_all_corners_are_treated_alike() {
    let wrong = |shown: &str, pixels: [i32; 4]| {
        let job = parse(&format!(
            "#!amber
            SHADER vertex first GLSL\n#version 450
            layout(location = 0) out int number; void main() {{ number = gl_VertexIndex; }}\nEND
            SHADER geometry second GLSL\n#version 450
            layout(triangles, invocations = 3) in; layout(points, max_vertices = 1) out;
            layout(location = 0) in int number[]; layout(location = 0) out int shown;
            void main() {{
                gl_Position = vec4(number[gl_InvocationID] * 0.5 - 0.75, 0, 0, 1);
                gl_PointSize = 1; shown = {shown}; EmitVertex();
            }}\nEND
            SHADER fragment third GLSL\n#version 450
            layout(location = 0) flat in int shown; layout(location = 0) out int color;
            void main() {{ color = shown; }}\nEND
            IMAGE color FORMAT R32_SINT DIM_2D WIDTH 4 HEIGHT 1 FILL 0
            PIPELINE graphics pipeline\nATTACH first\nATTACH second\nATTACH third
            FRAMEBUFFER_SIZE 4 1\nBIND BUFFER color AS color LOCATION 0\nEND
            RUN pipeline DRAW_ARRAY AS TRIANGLE_LIST START_IDX 0 COUNT 3\n"
        ));
        let doubting = Options { doubted: [Assumption::FirstCorner].into(), ..Options::default() };
        let judgement = judged(&job, &doubting).unwrap();
        let color = &judgement.outputs[observation(&job, "color")];
        color.mismatches(&pixels.map(i32::to_le_bytes).concat()).count()
    };
    let next = "number[(gl_InvocationID + 1) % 3]";
    assert_eq!([[1, 2, 0, 0], [2, 0, 1, 0]].map(|pixels| wrong(next, pixels)), [0, 3]);
    assert_eq!([0, 1, 2].map(|first| wrong("number[0]", [first, first, first, 0])), [0; 3]);
}

#[test]
fn a_mesh_shows_its_vertices_primitives_and_counts() {
    let glsl = format!(
        "{MESH}layout(local_size_x = 3) in; layout(triangles, max_vertices = 3, max_primitives = 1) out;
         layout(location = 0) out uint number[];
         void main() {{
             SetMeshOutputsEXT(3, 1);
             number[gl_LocalInvocationIndex] = 5 + gl_LocalInvocationIndex;
             if (gl_LocalInvocationIndex == 0) gl_PrimitiveTriangleIndicesEXT[0] = uvec3(2, 1, 0);
         }}"
    );
    let records = records(&bare(Stage::Mesh, &glsl), 4);
    assert_eq!(records[0], [1, 5, 2, 3]);
    assert_eq!(Vec::from_iter(records.iter().map(|own| own[1])), [5, 6, 7]);
}

#[test]
fn a_task_shader_shows_its_payload_and_has_to_launch_as_one() {
    let task = |launch: &str| {
        let glsl = format!(
            "{MESH}layout(local_size_x = 2) in; taskPayloadSharedEXT uint numbers[2];
             void main() {{ numbers[gl_LocalInvocationIndex] = 7 + gl_LocalInvocationIndex; {launch} }}"
        );
        bare(Stage::Task, &glsl)
    };
    assert_eq!(records(&task("EmitMeshTasksEXT(5, 1, 1);"), 3), [[5, 7, 8]]);
    assert!(
        refusal(&task("EmitMeshTasksEXT(gl_LocalInvocationIndex, 1, 1);")).contains("may differ")
    );
    let alone = "if (gl_LocalInvocationIndex == 0) EmitMeshTasksEXT(1, 1, 1);";
    assert!(refusal(&task(alone)).contains("not every invocation"));
}

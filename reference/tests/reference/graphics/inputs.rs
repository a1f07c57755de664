//! What the vertex and fragment stages take in.

use rand::RngExt;
use spvfuzz_job::{Command, Draw, Format, Job, Topology};
use spvfuzz_reference::{Options, Pin, Refusal};

use super::coverage::random_positions;
use super::support::{Scene, buffer, hold, hold_as, judged, random, verdict};

/// Draws random triangles. `interface` is declared with `INOUT` in both stages.
fn shaded(interface: &str, vertex: &str, result: &str, wild: bool) -> Job {
    let [outputs, inputs] = ["out", "in"].map(|direction| interface.replace("INOUT", direction));
    Scene {
        vertex: &format!(
            "layout(location = 0) in vec4 p; {outputs} void main() {{ gl_Position = p; {vertex} }}"
        ),
        fragment: &format!(
            "{inputs} layout(location = 0) out vec4 color; void main() {{ color = vec4({result}); }}"
        ),
        size: [40, 40],
        resources: &format!("BUFFER ps DATA_TYPE vec4<float> DATA {} END", random_positions(5, 9, wild)),
        bindings: "VERTEX_DATA ps LOCATION 0\nVIEWPORT 0.0 0.0 SIZE 40.0 40.0 MIN_DEPTH 0.25 MAX_DEPTH 0.75",
        commands: "RUN p DRAW_ARRAY AS TRIANGLE_LIST START_IDX 0 COUNT 9",
        ..Scene::default()
    }
    .job()
}

#[test]
fn each_kind_of_interpolation() {
    let interface =
        "layout(location = 0) INOUT vec2 a; layout(location = 1) noperspective INOUT float b;
        layout(location = 2) flat INOUT float c;";
    let vertex = "a = p.yx; b = p.z; c = p.x;";
    hold(&shaded(interface, vertex, "a, b, c", false), 0.05, 0.93);
    hold(&shaded(interface, vertex, "a, gl_FragCoord.zw", false), 0.05, 0.93);
    hold(&shaded(interface, vertex, "a, gl_FragCoord.zw", true), 0.05, 0.9);
}

#[test]
fn slivers_specks_and_meshes() {
    let interface = "layout(location = 0) INOUT vec2 a;";
    let mut job = shaded(interface, "a = p.xy;", "a, dFdx(a.x), gl_FrontFacing", false);
    for seed in 0..4 {
        let mut rng = random(seed);
        let mut at = [0.0f32; 2];
        // Each vertex is a step from the last, of a length from far below a pixel to the screen.
        let mut vertex = || {
            let (reach, w) = (0.5f32.powi(rng.random_range(0..10)), rng.random_range(0.5..2.0f32));
            at = at.map(|along| (along + rng.random_range(-reach..reach)).clamp(-1.1, 1.1));
            let [x, y] =
                at.map(|along| if seed % 2 == 0 { along } else { (along * 40.0).round() / 40.0 });
            [x * w, y * w, 0.5 * w, w]
        };
        let bytes: Vec<u8> = (0..90).flat_map(|_| vertex()).flat_map(f32::to_le_bytes).collect();
        buffer(&mut job, "ps").bytes = bytes.into();
        let Command::Draw { draw: Draw::Arrays { topology, count, .. }, .. } = &mut job.commands[0]
        else {
            panic!("the job starts with a draw")
        };
        (*topology, *count) = (Topology::TriangleStrip, 90);
        hold_as(&format!("seed {seed}"), &job, 0.3, 0.8);
    }
}

#[test]
fn blocks_arrays_matrices_and_components() {
    let interface = "layout(location = 0) INOUT B { vec2 a[2]; mat2 m; flat ivec2 i; } b;
        layout(location = 5, component = 1) INOUT float c; layout(location = 5, component = 2) INOUT vec2 d;";
    let vertex = "b.a[0] = p.xy; b.a[1] = p.zw; b.m = mat2(p.wzyx); b.i = ivec2(3, gl_VertexIndex); c = p.z; d = p.yx;";
    hold(&shaded(interface, vertex, "b.a[1].y, b.m[1].x, b.i.y, c + d.y", false), 0.08, 0.93);
}

#[test]
fn derivatives_reach_outside_the_triangle() {
    let job =
        shaded("layout(location = 0) INOUT vec2 a;", "a = p.xy;", "dFdx(a), dFdyFine(a)", false);
    hold(&job, 0.08, 0.9);
}

#[test]
fn interpolation_functions() {
    let interface =
        "layout(location = 0) INOUT vec2 a; layout(location = 1) noperspective INOUT vec2 b;";
    let result = "interpolateAtCentroid(a.x), interpolateAtSample(a, 0).y, \
        interpolateAtOffset(b, vec2(0.4375, -0.3))";
    hold(&shaded(interface, "a = p.xy; b = p.zw;", result, false), 0.05, 0.9);
}

/// No driver is asked: lavapipe 22 and SwiftShader take the w of the pixel's centre.
#[test]
fn an_offset_is_corrected_for_perspective() {
    let job = Scene {
        vertex: "layout(location = 0) out float a;
            void main() { gl_Position = vec4[](vec4(-1, -1, 0, 1), vec4(6, -2, 0, 2), vec4(-1, 3, 0, 1))[gl_VertexIndex];
                          a = gl_Position.x; }",
        fragment: "layout(location = 0) in float a; layout(location = 0) out float color;
            void main() { color = interpolateAtOffset(a, vec2(0.4375, 0)); }",
        format: "R32_SFLOAT",
        size: [8, 8],
        commands: "RUN p DRAW_ARRAY AS TRIANGLE_LIST START_IDX 0 COUNT 3",
        ..Scene::default()
    };
    let Pin::Ranged(allowed) = verdict(&job.job(), "out").spans()[0].pin else {
        panic!("no range")
    };
    // The point is 15/256 of the way to the second vertex, where 1/w is a half.
    let expected: f32 = (15.0 / 256.0 * 4.0 - 1.0) / (1.0 - 15.0 / 512.0);
    let allows = |value: f32| allowed.contains(value.to_bits().into(), 32);
    assert!(allows(expected) && !allows(expected + 0.1), "{allowed}");
}

fn instanced(draw: &str) -> Job {
    Scene {
        vertex: "layout(location = 0) in vec2 corner; layout(location = 1) in vec4 own;
            layout(location = 0) flat out vec4 value;
            void main() { gl_Position = vec4(corner + vec2(gl_InstanceIndex * 0.5 - 1.5, 0), 0, 1);
                          value = own + vec4(0, 0, gl_VertexIndex, gl_InstanceIndex); }",
        fragment: "layout(location = 0) flat in vec4 value; layout(location = 0) out vec4 color;
            void main() { color = value; }",
        resources: "BUFFER corners DATA_TYPE vec2<float> DATA 9 9  0 -1  0 1  0.5 -1  0.5 1 END
            BUFFER own DATA_TYPE uint8 SIZE 40 SERIES_FROM 3 INC_BY 6
            BUFFER indices DATA_TYPE uint16 DATA 0 1 2 3 2 1 0 0 END",
        bindings: "VERTEX_DATA corners LOCATION 0\nINDEX_DATA indices
            VERTEX_DATA own LOCATION 1 RATE instance FORMAT R8G8_UNORM OFFSET 4 STRIDE 8",
        commands: &format!("RUN p DRAW_ARRAY AS {draw}"),
        ..Scene::default()
    }
    .job()
}

#[test]
fn vertex_formats_indices_and_instances() {
    let mut job =
        instanced("TRIANGLE_LIST INDEXED START_IDX 1 COUNT 6 START_INSTANCE 1 INSTANCE_COUNT 4");
    for name in ["R8G8_UNORM", "R16_SNORM", "A2B10G10R10_UNORM_PACK32", "R16G16_SFLOAT"] {
        let graphics = job.pipelines[0].graphics.as_mut().unwrap();
        graphics.vertex_inputs[1].format = Format::from_name(name).unwrap();
        hold_as(name, &job, 0.05, 0.95);
    }
}

#[test]
fn a_vertex_past_its_buffer_is_undefined() {
    let job = instanced("TRIANGLE_LIST INDEXED START_IDX 2 COUNT 6");
    let refusal = judged(&job, &Options::default());
    assert!(matches!(refusal, Err(Refusal::Undefined(cause)) if cause.contains("bounds")));
}

//! Which pixels a draw covers, in what order, and what becomes of them.

use std::collections::BTreeSet;

use rand::RngExt;
use spvfuzz_job::Job;
use spvfuzz_reference::{Options, Refusal};

use super::support::{Scene, hold, hold_as, judged, observation, random, verdict};

const WHITE: &str = "layout(location = 0) out vec4 color; void main() { color = vec4(1); }";

/// Draws vertices with a flat colour that tells the triangles apart.
fn numbered(topology: &str, positions: &str, count: usize, bindings: &str) -> Job {
    Scene {
        vertex: "layout(location = 0) in vec4 position; layout(location = 0) flat out int first;
            void main() { gl_Position = position; first = gl_VertexIndex; }",
        fragment: "layout(location = 0) flat in int first; layout(location = 0) out vec4 color;
            void main() { color = vec4(first, gl_FrontFacing, gl_FragCoord.xy); }",
        size: [31, 29],
        resources: &format!("BUFFER positions DATA_TYPE vec4<float> DATA {positions} END"),
        bindings: &format!("VERTEX_DATA positions LOCATION 0\n{bindings}"),
        commands: &format!("RUN p DRAW_ARRAY AS {topology} START_IDX 0 COUNT {count}"),
        ..Scene::default()
    }
    .job()
}

/// Clip coordinates. With `wild`, many are outside the view volume and some behind the eye.
pub fn random_positions(seed: u64, count: usize, wild: bool) -> String {
    let mut rng = random(seed);
    let mut vertex = || {
        let mut between = |low: f32, high: f32| rng.random_range(low..high);
        let (w, reach) = if wild { (between(-0.5, 2.5), 1.6) } else { (between(0.5, 2.0), 1.0) };
        let z = if wild { w * 0.7 - between(0.0, 0.6) } else { w * between(0.0, 1.0) };
        let [x, y] = [(); 2].map(|()| between(-reach, reach) * w.abs());
        format!("{x:.6} {y:.6} {z:.6} {w:.6}\n")
    };
    (0..count).map(|_| vertex()).collect()
}

#[test]
fn random_triangles_in_every_topology() {
    for (seed, topology) in (0..).zip(["TRIANGLE_LIST", "TRIANGLE_STRIP", "TRIANGLE_FAN"]) {
        for wild in [false, true] {
            let job = numbered(topology, &random_positions(seed, 12, wild), 12, "");
            hold_as(topology, &job, 0.25, 0.8);
        }
    }
}

#[test]
fn a_viewport_moves_flips_and_clips() {
    for viewport in ["3.0 2.0 SIZE 20.0 11.0", "2.25 25.5 SIZE 21.5 -20.0"] {
        let positions = random_positions(7, 9, true);
        let job = numbered("TRIANGLE_LIST", &positions, 9, &format!("VIEWPORT {viewport}"));
        hold_as(viewport, &job, 0.25, 0.8);
    }
}

#[test]
fn shared_edges_and_corners_lose_no_pixel() {
    // Both the cells' sides and their corners fall on the centres of pixels.
    let draws = ["DRAW_RECT POS 0 0 SIZE 15 15", "DRAW_GRID POS 0 0 SIZE 15 15 CELLS 6 6"];
    for draw in draws {
        let commands = &format!("RUN p {draw}");
        let scene = Scene { fragment: WHITE, size: [15, 15], commands, ..Scene::default() };
        hold_as(draw, &scene.job(), -0.5, 1.0);
    }
}

#[test]
fn a_pixel_on_an_outer_edge_may_be_either() {
    let job = Scene {
        fragment: WHITE,
        commands: "RUN p DRAW_RECT POS 0 0 SIZE 2.5 1",
        ..Scene::default()
    }
    .job();
    let expected = verdict(&job, "out");
    let allows = |covered: usize| {
        let values = (0..16 * 16 * 4).map(|index| f32::from(index / 4 < covered));
        expected.mismatches(&values.flat_map(f32::to_le_bytes).collect::<Vec<_>>()).count() == 0
    };
    assert_eq!([1, 2, 3, 4].map(allows), [false, true, true, false]);
}

fn counting(commands: &str) -> Job {
    Scene {
        fragment: "layout(location = 0) out vec4 color;
            layout(binding = 0) buffer B { uint total; uint visits[256]; };
            void main() {
              uint at = uint(gl_FragCoord.x) + 16 * uint(gl_FragCoord.y);
              color = dFdx(vec4(visits[at] += at));
              atomicAdd(total, 1);
            }",
        resources: "BUFFER counts DATA_TYPE uint32 SIZE 257 FILL 0",
        bindings: "BIND BUFFER counts AS storage DESCRIPTOR_SET 0 BINDING 0",
        commands,
        ..Scene::default()
    }
    .job()
}

#[test]
fn a_fragment_on_a_shared_edge_stores_once() {
    let job = counting("RUN p DRAW_RECT POS 0 0 SIZE 16 16");
    hold(&job, 1.0, 0.0);
    let expected = verdict(&job, "counts");
    let counts: Vec<u8> = [256].into_iter().chain(0..256u32).flat_map(u32::to_le_bytes).collect();
    assert_eq!(expected.sample(), counts);
    assert_eq!(
        expected.mismatches(&counts.iter().map(|byte| byte ^ 1).collect::<Vec<_>>()).count(),
        257
    );
}

#[test]
fn a_fragment_that_may_not_exist_may_not_store() {
    let job = counting("RUN p DRAW_RECT POS 0.5 0.5 SIZE 7 7");
    hold(&job, 1.0, 0.0);
    assert!(verdict(&job, "counts").mismatches(&[0; 257 * 4]).count() >= 36);
}

#[test]
fn discarded_fragments_keep_the_old_pixel() {
    let fragment = "layout(location = 0) out vec4 color;
        void main() { color = vec4(1); if (int(gl_FragCoord.x) % 3 == 0) discard;
                      gl_SampleMask[0] = int(gl_FragCoord.y); }";
    let commands = "CLEAR_COLOR p 0 51 102 153\nCLEAR p\nRUN p DRAW_RECT POS 0 0 SIZE 16 16";
    hold(&Scene { fragment, commands, ..Scene::default() }.job(), 1e-6, 1.0);
}

#[test]
fn outputs_go_by_location_and_unwritten_ones_are_free() {
    let job = Scene {
        fragment: "layout(location = 1) out uvec2 second; layout(location = 0) out vec2 first;
            layout(location = 0, component = 3) out float last;
            void main() { first = gl_FragCoord.yx; last = 2; second = uvec2(gl_FragCoord); }",
        resources: "BUFFER more FORMAT R16G16_UINT",
        bindings: "BIND BUFFER more AS color LOCATION 1",
        ..Scene::default()
    }
    .job();
    hold(&job, 1e-5, 0.75);
    let [first, second] = ["out", "more"].map(|name| verdict(&job, name).coverage());
    assert_eq!((first.compared * 4, second.compared), (first.written * 3, 1024));
}

#[test]
fn clip_and_cull_distances() {
    let job = Scene {
        vertex: "layout(location = 0) in vec4 position; out float gl_ClipDistance[1], gl_CullDistance[1];
            void main() { gl_Position = position; gl_ClipDistance[0] = position.x + 0.3 * position.y;
                          gl_CullDistance[0] = position.y + 0.1; }",
        fragment: WHITE,
        commands: "RUN p DRAW_GRID POS 0 0 SIZE 16 16 CELLS 1 4",
        ..Scene::default()
    };
    hold(&job.job(), 0.25, 0.95);
}

#[test]
fn a_clip_distance_counts_by_its_use_and_not_by_its_capability() {
    let vertex = "layout(location = 0) in vec4 position; out float gl_ClipDistance[1];
        void main() { gl_Position = position; gl_ClipDistance[0] = -1.0; }";
    let mut job = Scene { vertex, fragment: WHITE, ..Scene::default() }.job();
    let (mut words, declared) = (job.shaders[0].words.to_vec(), [0x0002_0011, 32]);
    let at = words.windows(2).position(|pair| pair == declared).unwrap();
    words.drain(at..at + 2);
    job.shaders[0].words = words.into();
    assert_eq!(verdict(&job, "out").mismatches(&[0; 4096]).count(), 0);
}

#[test]
fn a_draw_can_be_cut_down_to_some_quads() {
    let job = Scene { fragment: WHITE, ..Scene::default() }.job();
    let options =
        Options { pixels: Some(BTreeSet::from([[3, 2], [15, 15]])), ..Options::default() };
    let [part, whole] =
        [options, Options::default()].map(|options| judged(&job, &options).unwrap());
    let wrong = part.outputs[observation(&job, "out")].mismatches(&[0; 4096]);
    let pixels: BTreeSet<_> =
        wrong.map(|each| [each.offset / 16 % 16, each.offset / 256]).collect();
    assert!(pixels.contains(&[3, 2]) && pixels.contains(&[15, 15]) && pixels.len() <= 8);
    assert!(part.steps * 4 < whole.steps);
}

#[test]
fn an_undefined_position_is_refused() {
    let vertex = "void main() { gl_Position.xy = vec2(gl_VertexIndex); }";
    let refusal =
        judged(&Scene { vertex, fragment: WHITE, ..Scene::default() }.job(), &Options::default());
    assert!(matches!(refusal, Err(Refusal::Unsupported(cause)) if cause.contains("position")));
}

#[test]
fn a_loop_that_only_helpers_never_leave_is_refused() {
    let fragment = "layout(location = 0) out vec4 color;
        void main() { int x = int(gl_FragCoord.x); while (x != 0) x ^= 2; color = vec4(1); }";
    let commands = "RUN p DRAW_RECT POS 0 0 SIZE 1 1";
    let job = Scene { fragment, size: [1, 1], commands, ..Scene::default() }.job();
    let options = Options { max_steps: 10_000, ..Options::default() };
    let refusal = judged(&job, &options).unwrap_err();
    assert!(
        matches!(refusal, Refusal::MayNotEnd(_)) && !refusal.allows_running(false),
        "{refusal}"
    );
}

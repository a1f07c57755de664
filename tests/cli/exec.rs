//! `devices`, `exec` and `job`.

use crate::support::*;

#[test]
fn devices_lists_what_can_be_named() {
    let listed = Scratch::new().run("devices").exits(0).out;
    assert!(
        listed.starts_with("0 ") && listed.contains("llvmpipe") && listed.contains("\nreference "),
        "{listed}"
    );
}

#[test]
fn exec_checks_the_expect_lines() {
    let scratch = Scratch::new();
    scratch.write("right.amber", script(SOUND) + "EXPECT data IDX 16 EQ 9 9 15 21\n");
    scratch.write("wrong.amber", script(SOUND) + "EXPECT data IDX 16 EQ 9 9 15 22\n");
    for device in ["llvmpipe", "swiftshader", "reference"] {
        scratch.run(&format!("exec right.amber --device {device}")).exits(0);
        scratch
            .run(&format!("exec right.amber wrong.amber --device {device}"))
            .exits(1)
            .says("wrong.amber:14");
    }
    scratch.write(
        "free.amber",
        script("int nothing; data[me] = nothing;") + "EXPECT data IDX 0 EQ 5\n",
    );
    scratch.run("exec free.amber --device reference").exits(2).says("undefined");
    scratch.run("exec missing.amber --device reference").exits(2).says("missing.amber");
}

#[test]
fn the_made_up_job_of_a_bare_shader_can_be_saved_and_run() {
    let scratch = Scratch::new();
    let source = "#version 450
        layout(binding = 0) uniform sampler2D picture;
        layout(location = 0) in vec2 uv;
        layout(location = 0) out vec4 color;
        void main() { color = texture(picture, uv); }";
    scratch.write("bare.frag", source);
    scratch.run("job bare.frag -o bare.amber").exits(0);
    assert!(scratch.text("bare.amber").contains("combined_image_sampler"));
    scratch.run("exec bare.amber --device llvmpipe --images images").exits(0);
    let saved = std::fs::read_dir(scratch.path("images")).unwrap().next().unwrap().unwrap().path();
    let pixels = image::open(saved).unwrap().into_rgba8();
    assert!(pixels.pixels().any(|pixel| pixel != pixels.get_pixel(0, 0)));
}

//! The forms in which people ship shaders: bare kernels, Fossilize archives and VkRunner scripts.

use serde_json::json;

use crate::support::*;

/// Only a few sizes let it do its work.
const KERNEL: &str = "#version 450
    layout(local_size_x_id = 0) in;
    layout(constant_id = 0) const uint WIDTH = 16;
    layout(constant_id = 1) const uint STEP = 1;
    layout(push_constant) uniform P { uint skipped; uint count; float scale; uint stride; };
    layout(binding = 0) readonly buffer A { float a[]; };
    layout(binding = 1) writeonly buffer D { float d[]; };
    shared float tile[WIDTH];
    void main() {
        uint i = gl_GlobalInvocationID.x;
        tile[gl_LocalInvocationIndex] = a[i * stride];
        barrier();
        if (skipped != 0 || i >= count) return;
        d[i * stride] = tile[(i + STEP) % WIDTH] * scale;
    }";

#[test]
fn a_kernel_gets_sizes_that_make_it_work() {
    let scratch = Scratch::new();
    scratch.write("a.comp", KERNEL);
    scratch.run("a.comp --device llvmpipe --seed 1 --variants 1 --strict --out out").exits(0);
    let shader = &scratch.json("out/summary.json")["shaders"][0];
    assert_eq!([&shader["status"], &shader["covered"]], [&json!("tested"), &json!(1.0)]);
}

#[test]
fn a_job_has_named_members_short_fills_and_the_values_that_were_set() {
    let scratch = Scratch::new();
    scratch.write("a.comp", KERNEL);
    scratch.write("a.comp.set", "\u{feff}# the usual\r\nscale = 1.5\r\nSTEP=7\r\n");
    let script = scratch.run("job a.comp --set STEP=3 --set p.count=29").exits(0).out;
    for line in
        ["SPECIALIZE 1 AS uint32 3", "float scale", "1.5 # scale", "29 # count", "SERIES_FROM"]
    {
        assert!(script.contains(line), "no `{line}` in:\n{script}");
    }
    assert_eq!(script.matches(" DATA\n").count(), 1, "{script}");
    scratch.write("a.amber", script);
    scratch.run("exec a.amber --device llvmpipe").exits(0);
    scratch.run("job a.comp --set cuont=1").exits(2).says("cuont");
    scratch.run("job a.comp --set count=-1").exits(2).says("`-1` is no value for count");
}

#[test]
fn a_kernel_with_addresses_gets_buffers_for_them() {
    let source = "#version 450
        #extension GL_EXT_buffer_reference : require
        #extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
        layout(local_size_x = 4) in;
        layout(buffer_reference) buffer Ints { int values[]; };
        layout(buffer_reference, buffer_reference_align = 4) buffer One { int value; };
        layout(push_constant) uniform P { Ints from; uint64_t to; };
        void main() {
            uint i = gl_GlobalInvocationID.x;
            One(to + i * 4).value = from.values[i] | 48;
        }";
    let scratch = Scratch::new();
    scratch.write("a.comp", source);
    scratch.run("a.comp --device llvmpipe --seed 1 --variants 3 --strict --out sound").exits(0);
    let via = scratch.compiler("s/OpBitwiseOr/OpBitwiseAnd/");
    scratch
        .run(&format!("a.comp --device llvmpipe {via} --variants 0 --reduce-time 5s --out out"))
        .exits(1);
    let (folder, finding) = scratch.only_finding();
    assert_eq!(finding["confirmed"], true);
    scratch.run(&format!("check {folder}")).exits(1);
    scratch.run(&format!("exec {folder}/repro.amber --device llvmpipe")).exits(0);
}

fn entry(tag: u64, hash: u64, payload: &[u8]) -> Vec<u8> {
    let words = [payload.len() as u32, 1, 0, payload.len() as u32].map(u32::to_le_bytes);
    [format!("{tag:024x}{hash:016x}").as_bytes(), &words.concat(), payload].concat()
}

/// One module, and a compute pipeline for each of two values of `STEP`.
fn archive(scratch: &Scratch) -> Vec<u8> {
    scratch.write("a.comp", KERNEL);
    let words = spvfuzz_job::corpus::load(&scratch.path("a.comp")).unwrap();
    let spvfuzz_job::corpus::Loaded::Module(words) = words else { panic!("it is a module") };
    let bytes = |word: &u32| {
        [0, 7, 14, 21, 28].map(|at| (word >> at) as u8 & 0x7f | u8::from(at < 28) << 7)
    };
    let code = Vec::from_iter(words.iter().flat_map(bytes));
    let module = json!({"shaderModules": {"a": {"varintOffset": 0, "varintSize": code.len()}}});
    let mut file = b"\x81FOSSILIZEDB\0\0\0\x06".to_vec();
    file.extend(entry(4, 10, &[module.to_string().as_bytes(), &[0], &code].concat()));
    for (hash, data) in [(1, "EAAAAAEAAAA="), (2, "EAAAAAUAAAA=")] {
        let entries = [0, 1].map(|id| json!({"offset": id * 4, "size": 4, "constantID": id}));
        let constants = json!({"data": data, "mapEntries": entries});
        let stage =
            json!({"stage": 32, "module": "a", "name": "main", "specializationInfo": constants});
        let pipeline = json!({"computePipelines": {"b": {"stage": stage}}});
        file.extend(entry(7, hash, pipeline.to_string().as_bytes()));
    }
    file
}

#[test]
fn each_pipeline_of_an_archive_is_tested_with_its_own_constants() {
    let scratch = Scratch::new();
    scratch.write("a.foz", archive(&scratch));
    scratch.run("a.foz --device llvmpipe --seed 1 --variants 1 --strict --out sound").exits(0);
    let shaders = &scratch.json("sound/summary.json")["shaders"];
    assert_eq!(shaders[1]["path"], "a.foz#0000000000000002");
    assert_eq!([&shaders[0]["status"], &shaders[1]["status"]], ["tested"; 2]);
    let via = scratch.compiler("s/OpFMul/OpFAdd/");
    scratch
        .run(&format!("a.foz --device reference {via} --variants 0 --jobs 1 --no-shrink --out out"))
        .exits(1);
    let script = scratch.text(&format!("{}/variant.amber", scratch.only_finding().0));
    assert!(script.contains("SPECIALIZE 0 AS uint32 16 SPECIALIZE 1 AS uint32"), "{script}");
}

#[test]
fn a_damaged_archive_gives_what_is_whole() {
    let scratch = Scratch::new();
    let whole = archive(&scratch);
    scratch.write("cut.foz", &whole[..whole.len() - 9]);
    scratch.run("cut.foz --device reference --variants 1 --out out").exits(0).says("cut off");
    assert_eq!(scratch.json("out/summary.json")["shaders"].as_array().unwrap().len(), 1);
    let mut huge = whole;
    huge[68..72].fill(0xff);
    scratch.write("huge.foz", huge);
    scratch.run("huge.foz --device reference --out huge").exits(2).says("huge.foz").says("64 MiB");
    scratch.write("text.foz", "hello");
    scratch.run("text.foz --device reference --out text").exits(2).says("not a Fossilize archive");
}

const SCRIPT: &str = "[compute shader]
#version 450
layout(local_size_x = 2) in;
layout(push_constant) uniform P { int added; };
layout(binding = 3) buffer B { int data[]; };
void main() { data[gl_LocalInvocationIndex] |= added; }

[test]
ssbo 3 subdata int 0 1 2
push int 0 48
compute 1 1 1
probe ssbo int 3 0 == 49 50
";

#[test]
fn a_vkrunner_script_runs_and_a_finding_is_written_as_one() {
    let scratch = Scratch::new();
    scratch.write("a.vk_shader_test", SCRIPT.replace('\n', "\r\n"));
    scratch.run("exec a.vk_shader_test --device llvmpipe").exits(0);
    scratch.write("wrong.shader_test", SCRIPT.replace("49 50", "49 51"));
    scratch.run("exec wrong.shader_test --device llvmpipe").exits(1);
    scratch.write("bad.shader_test", SCRIPT.replace("compute 1 1 1", "compute one"));
    scratch
        .run("exec bad.shader_test --device llvmpipe")
        .exits(2)
        .says("bad.shader_test")
        .says("11");
    let via = scratch.compiler("s/OpBitwiseOr/OpBitwiseAnd/");
    scratch
        .run(&format!(
            "a.vk_shader_test --device llvmpipe {via} --variants 0 --reduce-time 5s --out out"
        ))
        .exits(1);
    let repro = format!("{}/repro.vk_shader_test", scratch.only_finding().0);
    scratch.run(&format!("exec {repro} --device llvmpipe")).exits(0);
    scratch.run(&format!("exec {repro} --device llvmpipe {via}")).exits(1);
}

/// A vertex library and a fragment library, and the pipeline that links them.
fn linked_archive(scratch: &Scratch, format: u32) -> Vec<u8> {
    let vertex = "layout(location = 0) in vec4 p; layout(location = 0) out vec4 v;
        layout(binding = 3) uniform U { vec4 u; }; void main() { gl_Position = v = p * u; }";
    let fragment =
        "layout(location = 0) in vec4 v; layout(location = 0) out vec4 c; void main() { c = v; }";
    let mut file = b"\x81FOSSILIZEDB\0\0\0\x06".to_vec();
    let mut add = |tag, hash, kind: &str, record: serde_json::Value| {
        file.extend(entry(tag, hash, json!({kind: {"a": record}}).to_string().as_bytes()));
    };
    for (hash, name, glsl) in [(1, "a.vert", vertex), (2, "a.frag", fragment)] {
        scratch.write(name, format!("#version 450\n{glsl}"));
        let words = spvfuzz_job::corpus::load(&scratch.path(name)).unwrap();
        let spvfuzz_job::corpus::Loaded::Module(words) = words else { panic!("it is a module") };
        let code = base64::Engine::encode(
            &base64::prelude::BASE64_STANDARD,
            spvfuzz_ir::bytes_from_words(&words),
        );
        add(4, hash, "shaderModules", json!({"code": code}));
    }
    let binding = json!({"descriptorType": 8, "descriptorCount": 1, "stageFlags": 1, "binding": 3});
    add(2, 3, "setLayouts", json!({"bindings": [binding]}));
    add(3, 4, "pipelineLayouts", json!({"setLayouts": ["3"]}));
    add(6, 1, "graphicsPipelines", json!({"pNext": [{"libraries": ["5", "6"]}]}));
    let attribute = json!({"location": 0, "binding": 0, "offset": 4, "format": 37});
    add(
        6,
        5,
        "graphicsPipelines",
        json!({
            "flags": 0x800, "layout": "4", "stages": [{"stage": 1, "module": "1", "name": "main"}],
            "vertexInputState": {"attributes": [attribute], "bindings": [{"binding": 0, "stride": 12}]},
            "inputAssemblyState": {"topology": 4}, "rasterizationState": {"cullMode": 2},
        }),
    );
    let blend = json!({"blendEnable": 1, "srcColorBlendFactor": 6, "colorWriteMask": 7});
    add(
        6,
        6,
        "graphicsPipelines",
        json!({
            "flags": 0x800, "stages": [{"stage": 16, "module": "2", "name": "main"}],
            "multisampleState": {"rasterizationSamples": 4}, "colorBlendState": {"attachments": [blend]},
            "pNext": [{"colorAttachmentFormats": [format], "depthAttachmentFormat": 126}],
        }),
    );
    file
}

#[test]
fn a_pipeline_is_compiled_with_its_libraries_layout_and_state() {
    let scratch = Scratch::new();
    scratch.write("a.foz", linked_archive(&scratch, 44));
    let mut campaign =
        scratch.command("a.foz --device llvmpipe --seed 1 --variants 1 --strict --out sound");
    finish(spawn(campaign.env("SPVFUZZ_VALIDATE", "1"))).exits(0);
    let linked = &scratch.json("sound/summary.json")["shaders"][0];
    assert_eq!((&linked["status"], &linked["note"]), (&"tested".into(), &().into()));

    let archive = spvfuzz_job::fossil::Archive::open(&scratch.path("a.foz")).unwrap();
    let recorded = archive.pipeline(archive.index.pipelines[0].1).unwrap();
    let (stages, recording) = (recorded.stages, recorded.recording.unwrap());
    let draw = recording.draw.as_ref().unwrap();
    assert_eq!(recording.layout[0].kind, spvfuzz_job::DescriptorKind::UniformDynamic);
    assert_eq!((stages.len(), draw.attributes[0].stride, draw.raster.samples), (2, 12, 4));
    assert_eq!((draw.color[0].unwrap().write_mask, draw.depth_stencil_format), (7, Some(126)));

    // A finding carries the recording, and runs again with it.
    scratch.write(
        "crash.sh",
        "grep -q OpFMul <<E && kill -SEGV $$\n$(spirv-dis \"$1\")\nE\ncp \"$1\" \"$2\"",
    );
    let via = "--via 'sh crash.sh {in} {out}'";
    scratch.run(&format!("a.foz --device llvmpipe --compile-only {via} --variants 0 --jobs 1 --no-shrink --out out")).exits(1);
    let findings = scratch.json("out/summary.json")["findings"].as_array().unwrap().clone();
    let mut scripts =
        findings.iter().map(|own| format!("out/{}/variant.amber", own["dir"].as_str().unwrap()));
    let script = scripts.find(|own| scratch.text(own).contains("RECORDING")).unwrap();
    assert!(scratch.text(&script).contains("\"culls_back\":true"));
    let ran = scratch.run(&format!("exec {script} --device llvmpipe")).exits(0);
    assert!(ran.out.starts_with("COMPILED"), "{}", ran.out);
}

#[test]
fn stages_run_by_themselves_where_the_recorded_state_is_refused() {
    let scratch = Scratch::new();
    // No device draws to a compressed format.
    scratch.write("a.foz", linked_archive(&scratch, 131));
    scratch.run("a.foz --device llvmpipe --seed 1 --variants 0 --out out").exits(0);
    let linked = &scratch.json("out/summary.json")["shaders"][0];
    assert_eq!(linked["status"], "tested");
    assert!(linked["note"].as_str().unwrap().contains("not compiled as recorded"), "{linked}");
}

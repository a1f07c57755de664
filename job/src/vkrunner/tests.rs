use std::path::Path;

use crate::input_error::Error;
use crate::{Job, amber, expect};

/// The shader does nothing, so each buffer ends as the script filled it.
fn script(commands: &str) -> Result<Job, Error> {
    let text = format!("[compute shader]\n#version 450\nvoid main() {{}}\n[test]\n{commands}");
    super::parse(&text, Path::new("test.shader_test"))
}

fn passes(job: &Job) -> bool {
    let outputs = job.observations().into_iter().map(|seen| job.buffers[seen.buffer].bytes.clone());
    expect::check(job, &outputs.collect()).is_empty()
}

#[test]
fn probes_compare_as_vkrunner_does() {
    let cases = [
        ("float 0 nan", "float 0 0 == nan", false),
        ("float 0 nan", "float 0 0 != nan", true),
        ("float 0 nan", "float 0 0 > 1", false),
        ("float 0 nan", "float 0 0 ~= 1", true),
        ("float 0 1e-40", "float 0 0 != 0", true),
        ("float 0 -0x1.8p1 0x40400000", "vec2 0 0 == -3 3", true),
        ("double 0 0x1p-1074", "uint64_t 0 0 == 1", true),
        ("float 0 0x7f800001", "uint 0 0 == 2139095041", true),
        ("float16_t 0 0.1", "float16_t 0 0 == 0.1", true),
        ("float16_t 0 0x0001", "float16_t 0 0 == 0", false),
        ("uint8_t 0 0 1 1", "uint16_t 0 1 == 257", true),
        ("uint 0 1 2 3", "uint 0 12 == 0", false),
        // The tolerance is half of the expected value, and not half of the one that is found.
        ("float 0 1", "float 0 0 ~= 2", true),
        ("float 0 2", "float 0 0 ~= 1", false),
        ("int 0 1", "int 0 0 ~= 2", false),
    ];
    for (data, probe, expected) in cases {
        let commands =
            format!("ssbo 0 subdata {data}\ncompute 1 1 1\ntolerance 50 %\nprobe ssbo {probe}");
        assert_eq!(passes(&script(&commands).unwrap()), expected, "{data}: {probe}");
    }
}

#[test]
fn what_vkrunner_refuses_is_refused() {
    for commands in [
        "tolerance 1% 1 1 1",
        "tolerance -1",
        "ssbo 0 subdata uint8_t 0 256",
        "probe ssbo int 5 0 == 0",
    ] {
        assert!(script(&format!("compute 1 1 1\n{commands}")).is_err(), "{commands}");
    }
}

#[test]
fn a_script_with_probes_can_be_written_as_amber() {
    let commands = "ssbo 0 subdata uint 0 1 2 3\ncompute 1 1 1
        probe ssbo uint64_t 0 4 == 0\nprobe ssbo uint 0 8 == 4";
    let written = amber::write(&script(commands).unwrap()).unwrap();
    assert!(written.contains("cannot express the probe of line 7"), "{written}");
    assert!(!passes(&amber::parse(&written, Path::new("test.amber")).unwrap()));
}

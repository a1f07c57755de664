//! The compute programs of the built-in corpus.

use std::fs;
use std::path::Path;

use spvfuzz_job::amber;
use spvfuzz_reference::Expected;
use spvfuzz_worker::testing;

use super::support::*;

/// Only SwiftShader is asked, since lavapipe 22 gets some of these wrong.
#[test]
fn each_is_defined_pinned_and_agrees_with_a_driver() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shaders/built");
    let (mut driver, mut runs) = (testing::swiftshader(), 0);
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if !path.to_string_lossy().ends_with(".opt.amber") {
            continue;
        }
        let job = amber::parse(&fs::read_to_string(&path).unwrap(), &path).unwrap();
        if job.pipelines.iter().any(|pipeline| pipeline.graphics.is_some()) {
            continue;
        }
        println!("{}", path.display());
        let coverage: Vec<_> = judged(&job).outputs.iter().map(Expected::coverage).collect();
        let written: usize = coverage.iter().map(|each| each.written).sum();
        let compared: usize = coverage.iter().map(|each| each.compared).sum();
        assert!(written > 0 && compared * 100 >= written * 95, "{compared} of {written} bytes");
        runs += usize::from(agrees_if_it_runs(&mut driver, &job));
    }
    assert!(runs >= 15);
}

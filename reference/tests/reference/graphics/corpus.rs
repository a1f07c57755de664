//! The graphics programs of the built-in corpus.

use std::fs;
use std::path::Path;

use spvfuzz_job::amber;

use super::support::{agree, drivers, share_caught};

/// Only SwiftShader is asked, since the corpus is made to find bugs in lavapipe.
#[test]
fn each_is_defined_tight_and_agrees_with_a_driver() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shaders/built");
    let mut runs = 0;
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        let name = path.to_string_lossy();
        if !name.ends_with(".opt.amber") {
            continue;
        }
        let text = fs::read_to_string(&path).unwrap();
        if !text.contains("PIPELINE graphics") {
            continue;
        }
        let job = amber::parse(&text, &path).unwrap().with_only_input(0);
        let (verdicts, outputs) = agree(&mut drivers().last().unwrap(), &name, &job);
        for (index, seen) in job.observations().into_iter().enumerate() {
            let Some(format) = job.buffers[seen.buffer].format() else { continue };
            let caught = share_caught(&verdicts[index], &outputs[index], format, 8.0);
            assert!(caught >= 0.95, "{name}: only {caught:.3} of the planted errors are caught");
        }
        runs += 1;
    }
    assert!(runs >= 10);
}

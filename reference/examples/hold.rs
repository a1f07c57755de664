//! Holds what lavapipe and SwiftShader give for AmberScript files against the verdict.
//!
//! Prints a line for each file and driver, and fails if any result is ruled out.

use std::path::Path;
use std::process::ExitCode;

use spvfuzz_job::Job;
use spvfuzz_job::amber;
use spvfuzz_reference::{Options, judge};
use spvfuzz_worker::Device;
use spvfuzz_worker::testing;

/// What to print, as an error if the verdict rules a result out. Adds to the bytes held in all.
fn hold(device: &mut Device, job: &Job, held: &mut usize) -> Result<String, String> {
    let job = job.with_only_input(0);
    let judgement = match judge(&job, 0, device.info(), &Options::default()) {
        Ok(judgement) => judgement,
        Err(refusal) => return Ok(format!("not judged: {refusal}")),
    };
    let outputs = match device.run(&job) {
        Ok(outputs) => outputs.concat(),
        Err(failure) => return Ok(format!("not run: {failure}")),
    };
    let (mut written, mut compared) = (0, 0);
    for ((expected, actual), seen) in judgement.outputs.iter().zip(&outputs).zip(job.observations())
    {
        let mut wrong = expected.mismatches(actual);
        if let Some(first) = wrong.next() {
            let name = &job.buffers[seen.buffer].name;
            return Err(format!("RULED OUT: `{name}` {first}, and {} more", wrong.count()));
        }
        let coverage = expected.coverage();
        (written, compared) = (written + coverage.written, compared + coverage.compared);
    }
    *held += compared;
    Ok(format!("allowed: {compared} of {written} bytes compared"))
}

fn main() -> ExitCode {
    let mut devices: [(&str, Device); 2] =
        [("lavapipe", testing::lavapipe()), ("SwiftShader", testing::swiftshader())];
    let (mut code, mut held) = (ExitCode::SUCCESS, [0; 2]);
    for file in std::env::args().skip(1) {
        let text = std::fs::read_to_string(&file).map_err(|error| error.to_string());
        let job =
            text.and_then(|text| amber::parse(&text, Path::new(&file)).map_err(|e| e.to_string()));
        for ((name, device), held) in devices.iter_mut().zip(&mut held) {
            let outcome =
                job.as_ref().map_err(String::clone).and_then(|job| hold(device, job, held));
            let (Ok(line) | Err(line)) = &outcome;
            println!("{file}\t{name}\t{line}");
            if outcome.is_err() {
                code = ExitCode::FAILURE;
            }
        }
    }
    if held.contains(&0) {
        eprintln!("nothing was compared on one of the drivers");
        code = ExitCode::FAILURE;
    }
    code
}

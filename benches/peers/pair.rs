//! spirv-fuzz and Amber, with one process of each for a variant.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use spvfuzz_ir::words_from_bytes;
use spvfuzz_job::amber;

use crate::Generated;
use crate::shaders::{Sample, modules_in};
use crate::support::{BUILT_IN, timed};

const FUZZ_SECONDS: u32 = 60;
/// The same as a campaign's `--timeout`.
const RUN_SECONDS: u32 = 10;

/// Also gives a script for each variant. Writing those is not counted.
pub fn generate(
    spirv_fuzz: &Path,
    samples: &[Sample],
    variants: u64,
    work: &Path,
) -> Result<(Generated, Vec<PathBuf>)> {
    let donors = work.join("donors.txt");
    let lines =
        modules_in(BUILT_IN.as_ref())?.into_iter().map(|path| format!("{}\n", path.display()));
    std::fs::write(&donors, lines.collect::<String>())?;
    let (mut generated, mut scripts) = (Generated::default(), Vec::new());
    for (sample, number) in samples.iter().flat_map(|each| (0..variants).map(move |n| (each, n))) {
        let seed = generated.variants + generated.failures + 1;
        let output = sample.module.with_extension(format!("{number}.spv"));
        let mut command = limited(spirv_fuzz, FUZZ_SECONDS);
        command.arg(&sample.module).arg("-o").arg(&output).arg(format!("--seed={seed}"));
        command.arg(format!("--donors={}", donors.display()));
        let (status, seconds) = timed(|| Ok(command.status()?))?;
        generated.seconds += seconds;
        if !status.success() {
            generated.failures += 1;
            generated.failed_seconds += seconds;
            continue;
        }
        generated.add(sample, &output)?;
        let words = words_from_bytes(&std::fs::read(&output)?)?;
        let script = output.with_extension("amber");
        std::fs::write(
            &script,
            amber::write(&sample.job.with_shader(sample.shader, &words, None))?,
        )?;
        scripts.push(script);
    }
    ensure!(!scripts.is_empty(), "{} made no variant", spirv_fuzz.display());
    Ok((generated, scripts))
}

/// How many of the scripts Amber ran to their end, and the CPU seconds of all. No output is compared.
pub fn run(amber: &Path, icd: &str, scripts: &[PathBuf]) -> Result<(usize, f64)> {
    timed(|| {
        let mut passed = 0;
        for script in scripts {
            let mut command = limited(amber, RUN_SECONDS);
            command.envs([("VK_ICD_FILENAMES", icd), ("MESA_SHADER_CACHE_DISABLE", "true")]);
            passed +=
                usize::from(command.args(["-d", "-v", "1.3"]).arg(script).status()?.success());
        }
        ensure!(passed > 0, "{} ran no variant on {icd}", amber.display());
        Ok(passed)
    })
}

fn limited(program: &Path, seconds: u32) -> Command {
    let mut command = Command::new("timeout");
    command.args(["--foreground", "--signal=KILL", &seconds.to_string()]).arg(program);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    command
}

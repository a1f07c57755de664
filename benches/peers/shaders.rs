//! The shaders that both sides fuzz.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use spvfuzz_ir::Module;
use spvfuzz_job::Job;
use spvfuzz_job::corpus::{self, Loaded};

const INSTRUCTIONS: RangeInclusive<usize> = 125..=609;

pub struct Sample {
    pub script: PathBuf,
    /// The shader to fuzz, as a file of its own.
    pub module: PathBuf,
    pub bytes: u64,
    pub job: Job,
    pub shader: usize,
}

/// Up to `count` scripts, spread evenly over those with one shader of middling size that needs no
/// optional capability.
pub fn choose(folder: &Path, count: usize, work: &Path) -> Result<Vec<Sample>> {
    let mut samples = Vec::new();
    for script in corpus::discover(&[folder]).entries.into_iter().flatten() {
        let Ok(Loaded::Script(job)) = corpus::load(&script) else { continue };
        let own: Vec<usize> =
            (0..job.shaders.len()).filter(|&i| !job.shaders[i].generated).collect();
        let [shader] = own[..] else { continue };
        let parsed = Module::from_words(&job.shaders[shader].words)?;
        if INSTRUCTIONS.contains(&parsed.all_insts().count()) && parsed.capabilities().count() == 1
        {
            let (module, bytes) = (work.join(format!("{}.spv", samples.len())), parsed.to_bytes());
            std::fs::write(&module, &bytes)?;
            samples.push(Sample { script, module, bytes: bytes.len() as u64, job, shader });
        }
    }
    ensure!(!samples.is_empty(), "{} has no script that suits", folder.display());
    let total = samples.len();
    let is_kept = |index: usize| index * count / total != (index + 1) * count / total;
    Ok(samples
        .into_iter()
        .enumerate()
        .filter(|(index, _)| is_kept(*index))
        .map(|it| it.1)
        .collect())
}

/// The SPIR-V files in a folder, in order of name.
pub fn modules_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut paths: Vec<PathBuf> =
        std::fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<_>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "spv"));
    paths.sort();
    Ok(paths)
}

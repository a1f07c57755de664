//! spirv-fuzz and Amber, with one process of each for a variant.
//!
//! They have no judge, so they get ours for nothing: only their own CPU time and the compiler's count.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use spvfuzz_harness::{CommandLine, Setup};
use spvfuzz_ir::{Module, bytes_from_words, words_from_bytes};
use spvfuzz_job::corpus::{self, Loaded};
use spvfuzz_job::{Job, amber};
use tempfile::TempDir;

use crate::Fault;
use crate::support::{BINARY, BUILT_IN, timed};

/// Nearly all runs of spirv-fuzz that take longer never end.
const FUZZ_SECONDS: u32 = 5;
/// The same as a campaign's `--timeout`.
const RUN_SECONDS: u32 = 10;

pub struct Pair {
    spirv_fuzz: PathBuf,
    amber: PathBuf,
    work: TempDir,
    /// The built-in jobs with one shader that needs no optional capability, and that shader.
    samples: Vec<(Job, usize)>,
    /// By seed of spirv-fuzz: what it made if it did not fail, and its CPU seconds.
    made: BTreeMap<u64, (Option<Vec<u32>>, f64)>,
}

impl Pair {
    pub fn new(spirv_fuzz: &Path, amber: &Path) -> Result<Self> {
        for program in [spirv_fuzz, amber] {
            ensure!(program.is_file(), "{}: no such program", program.display());
        }
        let (work, mut samples) = (tempfile::tempdir()?, Vec::new());
        for script in corpus::discover(&[BUILT_IN]).entries.into_iter().flatten() {
            let Ok(Loaded::Script(job)) = corpus::load(&script) else { continue };
            let own = Vec::from_iter((0..job.shaders.len()).filter(|&i| !job.shaders[i].generated));
            if let [shader] = own[..]
                && Module::from_words(&job.shaders[shader].words)?.capabilities().count() == 1
            {
                samples.push((job, shader));
            }
        }
        let files =
            std::fs::read_dir(BUILT_IN)?.flatten().map(|it| it.path().display().to_string());
        let mut donors = Vec::from_iter(files.filter(|path| path.ends_with(".spv")));
        donors.sort();
        std::fs::write(work.path().join("donors"), donors.join("\n"))?;
        let (spirv_fuzz, amber) = (spirv_fuzz.to_owned(), amber.to_owned());
        Ok(Self { spirv_fuzz, amber, work, samples, made: BTreeMap::new() })
    }

    fn path(&self, name: &str) -> PathBuf {
        self.work.path().join(name)
    }

    fn sample(&self, seed: u64) -> &(Job, usize) {
        let hash = xxhash_rust::xxh3::xxh3_64(&seed.to_le_bytes());
        &self.samples[hash as usize % self.samples.len()]
    }

    fn variant(&mut self, seed: u64) -> Result<(Option<Vec<u32>>, f64)> {
        if !self.made.contains_key(&seed) {
            let ((job, shader), [input, output]) =
                (self.sample(seed), ["in.spv", "out.spv"].map(|name| self.path(name)));
            std::fs::write(&input, bytes_from_words(&job.shaders[*shader].words))?;
            let mut command = limited(FUZZ_SECONDS);
            command.arg(&self.spirv_fuzz).arg(input).arg("-o").arg(&output);
            command.arg(format!("--seed={seed}"));
            command.arg(format!("--donors={}", self.path("donors").display()));
            let (status, seconds) = timed(|| Ok(command.status()?))?;
            let words = status.success().then(|| read_words(&output)).transpose()?;
            self.made.insert(seed, (words, seconds));
        }
        Ok(self.made[&seed].clone())
    }

    fn script(&self, seed: u64, words: &[u32]) -> Result<PathBuf> {
        let ((job, shader), path) = (self.sample(seed), self.path("test.amber"));
        std::fs::write(&path, amber::write(&job.with_shader(*shader, words, None))?)?;
        Ok(path)
    }

    /// One test's CPU seconds, and its variant if there is one that may have come out wrong.
    fn test(&mut self, seed: u64, setup: &Setup) -> Result<(f64, Option<Vec<u32>>)> {
        let (Some(variant), making) = self.variant(seed)? else {
            return Ok((self.made[&seed].1, None));
        };
        let (is_suspect, seconds) = timed(|| {
            let mut compiled = variant.clone();
            if let Some(via) = &setup.via {
                let [input, output] = ["in.spv", "out.spv"].map(|name| self.path(name));
                std::fs::write(&input, bytes_from_words(&variant))?;
                let fill = |word: String| match word.as_str() {
                    "{in}" => input.clone(),
                    "{out}" => output.clone(),
                    _ => word.into(),
                };
                if !limited(RUN_SECONDS).args(words_of(via).map(fill)).status()?.success() {
                    return Ok(true);
                }
                compiled = read_words(&output)?;
                // As in a campaign, what the compiler left alone is not run.
                if compiled == variant {
                    return Ok(false);
                }
            }
            let mut command = limited(RUN_SECONDS);
            if let Some(launcher) = &setup.launcher {
                command.args(words_of(launcher)).current_dir(&launcher.directory);
            }
            command.envs(&setup.env).envs(setup.icd().map(|icd| ("VK_ICD_FILENAMES", icd)));
            command.env("MESA_SHADER_CACHE_DISABLE", "true").arg(&self.amber);
            command.args(["-d", "-v", "1.3"]).arg(self.script(seed, &compiled)?).status()?;
            Ok(true)
        })?;
        Ok((making + seconds, is_suspect.then_some(variant)))
    }

    /// Infinite if it passes the limit.
    pub fn seconds_to_finding(&mut self, fault: &Fault, seed: u64, limit: f64) -> Result<f64> {
        let (setup, mut total) = (fault.setup()?, 0.0);
        for seed in seed << 20.. {
            let (seconds, suspect) = self.test(seed, &setup)?;
            total += seconds;
            if total > limit {
                break;
            }
            let Some(variant) = suspect else { continue };
            let (mut judge, out) = (Command::new(BINARY), tempfile::tempdir()?);
            judge.arg(self.script(seed, &variant)?).args(fault.arguments());
            judge.args(["--variants", "0", "--no-shrink", "--out"]).arg(out.path());
            if judge.output()?.status.code() == Some(1) {
                return Ok(total);
            }
        }
        Ok(f64::INFINITY)
    }

    pub fn tests_a_cpu_hour(&mut self, fault: &Fault, seconds: f64) -> Result<f64> {
        let (setup, mut seed, mut tests, mut total) = (fault.setup()?, 1 << 20, 0.0, 0.0);
        while total < seconds {
            total += self.test(seed, &setup)?.0;
            (tests, seed) = (tests + f64::from(self.made[&seed].0.is_some()), seed + 1);
        }
        Ok(tests * 3600.0 / total)
    }
}

fn read_words(path: &Path) -> Result<Vec<u32>> {
    Ok(words_from_bytes(&std::fs::read(path)?)?)
}

fn words_of(line: &CommandLine) -> impl Iterator<Item = String> {
    shlex::split(&line.command).into_iter().flatten()
}

fn limited(seconds: u32) -> Command {
    let mut command = Command::new("timeout");
    command.args(["--foreground", "--signal=KILL", &seconds.to_string()]);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    command
}

//! `fuzz`, `replay` and `shrink`, which need no device.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;
use spvfuzz_engine::{Error, FuzzOptions, Interest, Log, Shader, Variant};
use spvfuzz_job::tools;
use spvfuzz_store::files;

use super::args::{FuzzArgs, LogArgs, ReplayArgs, ShrinkArgs};
use super::exit::{self, Exit};
use crate::campaign;
use crate::state::plan::random_seed;
use crate::text::say;

pub fn fuzz(args: &FuzzArgs) -> Result<Exit> {
    let shader = read_valid_shader(&args.input)?;
    let mut options = campaign::fuzz_options(&args.kinds.only, &args.kinds.skip)?;
    if let Some(list) = &args.donors {
        options = options.donors(read_donors(list)?);
    }
    if let Some(steps) = args.steps {
        options = options.steps(steps);
    }
    let facts = args.input.with_extension("facts");
    if facts.exists() {
        options = options
            .facts(&files::read_text(&facts)?)
            .with_context(|| facts.display().to_string())?;
    }
    let numbered = |number: u64| args.output.join(format!("variant-{number:04}.spv"));
    let spare = |path: PathBuf| {
        let is_input = [log_beside(&path), path].iter().any(|own| is_same_file(own, &args.input));
        ensure!(!is_input, "a variant would overwrite {}: give another -o", args.input.display());
        Ok(())
    };
    args.variants.map_or_else(
        || spare(args.output.clone()),
        |count| (0..count).map(numbered).try_for_each(spare),
    )?;
    let seed = args.seed.unwrap_or_else(random_seed);
    let make = |options: &FuzzOptions, seed: u64, path: &Path| {
        let variant = shader
            .fuzz(&options.clone().seed(seed))
            .with_context(|| facts.display().to_string())?;
        write_variant(&variant, path, None).map(|()| variant.log().steps().len())
    };
    match args.variants {
        None => say(&format!(
            "{}: {} steps, seed {seed}",
            args.output.display(),
            make(&options, seed, &args.output)?
        )),
        Some(count) => {
            files::create_folder(&args.output)?;
            (0..count)
                .into_par_iter()
                .try_for_each(|n| make(&options, seed.wrapping_add(n), &numbered(n)).map(drop))?;
            say(&format!("{}: {count} variants, from seed {seed}", args.output.display()));
        }
    }
    Ok(Exit::Clean)
}

pub fn replay(args: &ReplayArgs) -> Result<Exit> {
    let (shader, log) = read_inputs(&args.files)?;
    let (length, range) = (log.steps().len() as u64, args.replay_range);
    let end =
        if range > 0 { range.unsigned_abs() } else { length.saturating_sub(range.unsigned_abs()) };
    let log = log.subsequence(|index| (index as u64) < end);
    let variant = shader.replay(&log).with_context(|| args.files.log.display().to_string())?;
    write_variant(&variant, &args.files.output, Some(&args.files.log))?;
    let (applied, asked) = (variant.log().steps().len(), log.steps().len());
    say(&format!("{}: {applied} of {asked} steps applied", args.files.output.display()));
    Ok(Exit::Clean)
}

pub fn shrink(args: &ShrinkArgs) -> Result<Exit> {
    let LogArgs { log: log_path, output, .. } = &args.files;
    let (shader, log) = read_inputs(&args.files)?;
    ensure!(
        !is_same_file(&log_beside(output), log_path),
        "the shrunk log would overwrite {}: give another -o",
        log_path.display()
    );
    let interrupt = exit::interrupt()?;
    let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
    let candidate_path = folder.path().join("candidate.spv");
    let (mut runs, mut failure) = (0, None);
    let test = |candidate: &Variant| {
        runs += 1;
        let passed = write_variant(candidate, &candidate_path, None)
            .and_then(|()| run_test(args, &candidate_path));
        match passed.map_err(|error| failure = Some(error)) {
            Ok(passed) if !interrupt.is_raised() => passed.into(),
            _ => Interest::Stop,
        }
    };
    let shrunk = match shader.shrink(&log, test) {
        Err(Error::NotInteresting) => {
            bail!("the test does not find the whole of {} interesting", log_path.display())
        }
        shrunk => shrunk.with_context(|| log_path.display().to_string())?,
    };
    if runs > 1 || failure.is_none() {
        write_variant(&shrunk, output, None)?;
        say(&format!(
            "{}: {} of {} steps left, after {runs} tests",
            output.display(),
            shrunk.log().steps().len(),
            log.steps().len()
        ));
    }
    ensure!(!interrupt.is_raised(), "interrupted before the log was minimal");
    failure.map_or(Ok(Exit::Clean), Err)
}

fn run_test(args: &ShrinkArgs, candidate: &Path) -> Result<bool> {
    let (program, arguments) = args.test.split_first().context("no test was given")?;
    let status = Command::new(program).args(arguments).arg(candidate).stdin(Stdio::null()).status();
    Ok(status.with_context(|| format!("cannot run {}", program.display()))?.success())
}

/// The engine needs no validator, so a module that none here can judge is taken on trust.
fn read_valid_shader(path: &Path) -> Result<Shader> {
    let name = || path.display().to_string();
    let words = spvfuzz_ir::words_from_bytes(&files::read(path)?).with_context(name)?;
    let shader = Shader::from_words(&words).with_context(name)?;
    match tools::validate(&words) {
        Err(error) if error.kind == tools::ErrorKind::Invalid => {
            bail!("{}: {error}", path.display())
        }
        Err(error) => say(&format!("warning: {} was not validated: {error}", path.display())),
        Ok(()) => {}
    }
    Ok(shader)
}

/// A path in the list is relative to the current folder, as for spirv-fuzz, or else to the list.
fn read_donors(list: &Path) -> Result<Vec<Shader>> {
    let text = files::read_text(list)?;
    let lines: Vec<&str> = text
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .collect();
    let locate = |line: &str| {
        let beside = list.with_file_name("").join(line);
        if !Path::new(line).exists() && beside.exists() { beside } else { line.into() }
    };
    let donors = lines.into_par_iter().map(|line| read_valid_shader(&locate(line)));
    donors.collect::<Result<_>>().with_context(|| format!("a donor in {}", list.display()))
}

fn read_inputs(args: &LogArgs) -> Result<(Shader, Log)> {
    let shader = read_valid_shader(&args.input)?;
    Ok((
        shader,
        Log::from_json(files::read(&args.log)?).with_context(|| args.log.display().to_string())?,
    ))
}

fn log_beside(module: &Path) -> PathBuf {
    module.with_extension("transformations.json")
}

fn is_same_file(first: &Path, second: &Path) -> bool {
    let identity = |path: &Path| path.metadata().ok().map(|own| (own.dev(), own.ino()));
    identity(first).is_some_and(|own| Some(own) == identity(second))
}

/// Writes a variant, and its log unless that would overwrite `spared`.
fn write_variant(variant: &Variant, path: &Path, spared: Option<&Path>) -> Result<()> {
    files::write(path, variant.to_bytes())?;
    let log_path = log_beside(path);
    if path.is_file() && !spared.is_some_and(|spared| is_same_file(&log_path, spared)) {
        files::write(&log_path, variant.log().to_json())?;
    }
    Ok(())
}

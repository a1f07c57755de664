//! `exec`, `job` and `generate`: files as they are written.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use spvfuzz_harness::runner::{Alarm, Culprit, Halt, Outcome, Runner};
use spvfuzz_harness::{Flags, Setup};
use spvfuzz_job::corpus::FILE_TYPES;
use spvfuzz_job::{Job, Outputs, Stage, amber, expect, picture};
use spvfuzz_process::Stop;
use spvfuzz_store::files;

use super::args::{ExecArgs, GenerateArgs, JobArgs};
use super::exit::{self, Exit, print};
use super::targets;
use crate::campaign::features;
use crate::source::{Corpus, Source};
use crate::state::plan::random_seed;
use crate::text::{counted, printable, say};

/// What running one file came to. All but a pass come with what to say.
enum Run {
    Passed,
    /// Nothing was run, so nothing was checked.
    Compiled,
    Failed(Vec<String>),
    Refused(String),
}

pub fn exec(args: &ExecArgs) -> Result<Exit> {
    let sources = Corpus::discover(&args.files)?.sources;
    ensure!(!sources.is_empty(), "nothing to run: there is no {FILE_TYPES}");
    let setup = Setup::new(args.device.as_deref().unwrap_or("0"), &args.target.flags())?;
    let stop = exit::interrupt_to(Exit::Unable)?;
    let mut runner = targets::open(&setup, args.timeout, &stop)?;
    let (mut passed, mut failed, mut refused, mut compiled) = (0, 0, 0, 0);
    for source in &sources {
        let label = source.label();
        let run = match source.load(runner.info(0), 0) {
            Ok(job) => {
                runner.label.clone_from(&label);
                run(&job.with_only_input(0), source, args.images.as_deref(), &mut runner)
                    .map_err(Halt::into_error)?
            }
            Err(error) => Run::Refused(error.to_string()),
        };
        let (count, word) = match &run {
            Run::Passed => (&mut passed, "PASS"),
            Run::Compiled => (&mut compiled, "COMPILED"),
            Run::Failed(_) => (&mut failed, "FAIL"),
            Run::Refused(_) => (&mut refused, "NOT RUN"),
        };
        *count += 1;
        print(&format!("{word} {}\n", printable(&label)))?;
        match run {
            Run::Passed | Run::Compiled => {}
            Run::Failed(messages) => messages.iter().for_each(|message| say(message)),
            Run::Refused(reason) => say(&reason),
        }
    }
    if sources.len() > 1 {
        let compiled =
            if compiled > 0 { format!(" {compiled} only compiled,") } else { String::new() };
        say(&format!(
            "{} files: {passed} passed,{compiled} {failed} failed, {refused} not run",
            sources.len()
        ));
    }
    Ok(if failed > 0 {
        Exit::Found
    } else if refused > 0 {
        Exit::Unable
    } else {
        Exit::Clean
    })
}

fn run(
    job: &Job,
    source: &Source,
    images: Option<&Path>,
    runner: &mut Runner,
) -> Result<Run, Halt> {
    let label = source.label();
    let outputs = match runner.execute(job, 0) {
        Ok(_) if runner.only_compiles(job, 0).is_some() => return Ok(Run::Compiled),
        Ok(output) => output.into_values().swap_remove(0),
        Err(failure) => {
            return Ok(match Outcome::of(failure)? {
                Outcome::Skipped(reason) | Outcome::Invalid(reason) => {
                    Run::Refused(format!("{label}: {reason}"))
                }
                Outcome::Alarm(Alarm { symptom, culprit, .. }) => {
                    let culprit = if culprit == Culprit::Via { "--via: " } else { "" };
                    let frames = symptom.frames().iter().map(ToString::to_string);
                    let words = symptom.log().lines().map(str::to_owned).chain(frames);
                    let words = words.map(|line| format!("  {line}"));
                    Run::Failed(
                        [format!("{label}: {culprit}{symptom}")].into_iter().chain(words).collect(),
                    )
                }
                Outcome::Pass | Outcome::Old(_) => Run::Passed,
            });
        }
    };
    if let Some(folder) = images {
        save_images(job, &outputs, folder, &source.path())?;
    }
    let failed = expect::check(job, &outputs);
    let messages = failed.iter().map(|each| format!("{label}:{}: {}", each.line, each.message));
    Ok(if failed.is_empty() { Run::Passed } else { Run::Failed(messages.collect()) })
}

fn save_images(job: &Job, outputs: &Outputs, folder: &Path, file: &Path) -> Result<()> {
    files::create_folder(folder)?;
    let stem = file.file_stem().unwrap_or_default().display();
    for (seen, bytes) in job.observations().into_iter().zip(outputs) {
        let buffer = &job.buffers[seen.buffer];
        if let Some(png) = picture::png(buffer, bytes) {
            files::write(
                &folder.join(format!("{stem}.{}.png", buffer.name.replace('/', "_"))),
                png,
            )?;
        }
    }
    Ok(())
}

pub fn write_job(args: &JobArgs) -> Result<Exit> {
    let setup = Setup::new(&args.device, &Flags::default())?;
    let runner = targets::open(&setup, Duration::ZERO, &Stop::default())?;
    let (job, unmet) =
        Source::File(args.file.clone()).load_with(&args.set, (runner.info(0), true), args.seed)?;
    ensure!(unmet.is_empty(), "{}: it has no {} to set", args.file.display(), unmet.join(" or "));
    let job = crate::inputs::with_short_data(job, runner.info(0));
    let script = amber::write(&job).with_context(|| args.file.display().to_string())?;
    args.output
        .as_ref()
        .map_or_else(|| print(&script), |path| files::write(path, &script).map(|()| Exit::Clean))
}

pub fn write_programs(args: &GenerateArgs) -> Result<Exit> {
    let setup = Setup::new(&args.device, &Flags::default())?;
    let runner = targets::open(&setup, Duration::ZERO, &Stop::default())?;
    let features = features::of_all([(runner.info(0), &setup)], Stage::Compute);
    let seed = args.seed.unwrap_or_else(random_seed);
    files::create_folder(&args.output)?;
    for number in 1..=args.programs {
        let job = Source::Program(number, features.clone()).load(runner.info(0), seed)?;
        files::write(&args.output.join(format!("program-{number}.amber")), amber::write(&job)?)?;
    }
    let programs = counted(args.programs as usize, "program");
    say(&format!("wrote {programs} to {}, seed {seed}", args.output.display()));
    Ok(Exit::Clean)
}

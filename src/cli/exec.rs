//! `exec` and `job`: files as they are written.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use spvfuzz_job::Job;
use spvfuzz_job::Outputs;
use spvfuzz_job::{amber, expect, picture};

use super::args::{ExecArgs, JobArgs};
use super::{Exit, print};
use crate::campaign::say;
use crate::files;
use crate::report::printable;
use crate::rig::{Case, Halt, Manner, Oracle, Outcome, Rig, Setup};
use crate::source::Source;

/// What running one file came to. All but a pass come with what to say.
enum Run {
    Passed,
    Failed(Vec<String>),
    Refused(String),
}

pub fn exec(args: &ExecArgs) -> Result<Exit> {
    let sources = Source::discover(&args.files);
    ensure!(
        !sources.is_empty(),
        "nothing to run: no .amber, .spv, .spvasm, .comp or .frag file was found"
    );
    let setup = Setup::new(
        args.device.as_slice(),
        args.via.as_deref(),
        args.timeout,
        super::interrupt_flag()?,
    )?;
    let mut rig = Rig::start(&setup)?;
    let (mut passed, mut failed, mut refused) = (0, 0, 0);
    for source in &sources {
        let label = source.label();
        let run = match source.load(rig.info(0), 0) {
            Ok(job) => {
                run(job, source, args.images.as_deref(), &mut rig).map_err(Halt::into_error)?
            }
            Err(error) => Run::Refused(error.to_string()),
        };
        let (count, word) = match &run {
            Run::Passed => (&mut passed, "PASS"),
            Run::Failed(_) => (&mut failed, "FAIL"),
            Run::Refused(_) => (&mut refused, "NOT RUN"),
        };
        *count += 1;
        print(&format!("{word} {}\n", printable(&label)))?;
        match run {
            Run::Passed => {}
            Run::Failed(messages) => messages.iter().for_each(|message| say(message)),
            Run::Refused(reason) => say(&reason),
        }
    }
    if sources.len() > 1 {
        say(&format!(
            "{} files: {passed} passed, {failed} failed, {refused} not run",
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
    mut job: Job,
    source: &Source,
    images: Option<&Path>,
    rig: &mut Rig<'_>,
) -> Result<Run, Halt> {
    let label = source.label();
    if let Some(via) = &rig.setup.via {
        for shader in job.shaders.iter_mut().filter(|shader| !shader.generated) {
            match via.compile(&shader.words, rig.setup.timeout, &rig.setup.interrupt)? {
                Ok(words) => shader.words = words.into(),
                Err(symptom) => return Ok(Run::Failed(vec![format!("{label}: --via: {symptom}")])),
            }
        }
    }
    let case = Case { job: job.with_only_input(0), shader: 0 };
    let manner = Manner { without_via: true, ..Manner::default() };
    let outputs = match rig.run(&case, &Oracle::Baseline(Vec::new()), manner)? {
        Ok(mut outputs) => outputs.swap_remove(0),
        Err(Outcome::Skipped(reason) | Outcome::Invalid(reason)) => {
            return Ok(Run::Refused(format!("{label}: {reason}")));
        }
        Err(Outcome::Alarm(alarm)) => {
            return Ok(Run::Failed(vec![format!("{label}: {}", alarm.symptom)]));
        }
        Err(Outcome::Pass) => return Ok(Run::Passed),
    };
    if let Some(folder) = images {
        save_images(&case.job, &outputs, folder, &source.path())?;
    }
    let failed = expect::check(&case.job, &outputs);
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
    let setup = Setup::new(
        std::slice::from_ref(&args.device),
        None,
        Duration::from_secs(60),
        Arc::default(),
    )?;
    let job = Source::File(args.file.clone()).load(Rig::start(&setup)?.info(0), args.seed)?;
    let script = amber::write(&job).with_context(|| args.file.display().to_string())?;
    args.output
        .as_ref()
        .map_or_else(|| print(&script), |path| files::write(path, &script).map(|()| Exit::Clean))
}

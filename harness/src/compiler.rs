//! A compiler that is a command. As a target of its own, it is what `--compiler` names.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;
use std::time::Duration;

use spvfuzz_ir::bytes_from_words;
use spvfuzz_job::DeviceInfo;
use spvfuzz_process::{Ended, Limits};
use spvfuzz_worker::protocol::Environment;
use tempfile::TempDir;

use crate::command_line::CommandLine;
use crate::failure::{Failure, Phase};
use crate::target::{Output, Target, Test};

/// The exit status of a Rust program that panicked.
const PANIC_STATUS: i32 = 101;
/// How compilers say that they lack a feature. A target file can add to these.
const HONEST_REFUSALS: [&str; 6] = [
    "unsupported",
    "not supported",
    "not yet supported",
    "does not support",
    "unimplemented",
    "not implemented",
];
const INPUT: &str = "in.spv";
pub(crate) const OUTPUT: &str = "out.spv";
/// A finding keeps no larger file than this, and no more files than that.
const MOST_KEPT_BYTES: u64 = 8 << 20;
const MOST_KEPT_FILES: usize = 32;

#[derive(Clone)]
pub(crate) struct Compiler {
    pub option: &'static str,
    pub line: CommandLine,
    pub env: Environment,
    pub unsupported: Vec<String>,
    /// The least that it gets, since a short limit may be meant for a shader's endless loop.
    pub timeout: Duration,
}

impl Compiler {
    /// Runs it on one shader, and gives the folder that it wrote in.
    pub fn compile(&self, shader: usize, test: &Test<'_>) -> Result<TempDir, Failure> {
        let folder = tempfile::tempdir().map_err(self.cannot("make a temporary folder"))?;
        self.compile_in(folder.path(), shader, test).map(|()| folder)
    }

    fn compile_in(&self, folder: &Path, shader: usize, test: &Test<'_>) -> Result<(), Failure> {
        let (input, output) = (folder.join(INPUT), folder.join(OUTPUT));
        let bytes = bytes_from_words(&test.job.shaders[shader].words);
        fs::write(&input, bytes).map_err(self.cannot("write the input"))?;
        let mut stages = test.job.pipelines.iter().flat_map(|pipeline| &pipeline.stages);
        let stage = stages.find(|own| own.shader == shader).map_or("", |own| own.stage.extension());
        let mut command =
            test.via.filter(|_| self.option == "--via").unwrap_or(&self.line).command(&[
                ("{in}", input.as_ref()),
                ("{out}", output.as_ref()),
                ("{dir}", folder.as_ref()),
                ("{stage}", stage.as_ref()),
            ]);
        command.env("TMPDIR", folder).envs(&self.env);
        let cannot_run = self.cannot(&format!("run {}", command.get_program().display()));
        let time = if test.is_brief { test.timeout } else { test.timeout.max(self.timeout) };
        let limits = Limits { time, resident_bytes: None, stop: test.stop.clone() };
        let ended =
            spvfuzz_process::run(command, &limits, |line| tracing::info!("compiler: {line}"));
        let Ended { status, log, .. } = ended
            .map_err(cannot_run)?
            .map_err(|breach| Failure::of_breach(breach, Phase::Compile))?;
        let log = log.trim().replace(&format!("{}/", folder.display()), "");
        self.failure(status, log).map_or(Ok(()), Err)
    }

    pub fn files_left(&self, test: &Test<'_>) -> Vec<(String, Vec<u8>)> {
        let (Ok(folder), Some(shader)) = (tempfile::tempdir(), test.shaders().next()) else {
            return Vec::new();
        };
        self.compile_in(folder.path(), shader, test).ok();
        let (mut files, mut folders) = (Vec::new(), vec![folder.path().to_owned()]);
        while let Some(next) = folders.pop() {
            for entry in fs::read_dir(next).into_iter().flatten().flatten() {
                let (path, name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
                match entry.metadata() {
                    Ok(own) if own.is_dir() => folders.push(path),
                    Ok(own) if own.is_file() && own.len() <= MOST_KEPT_BYTES && name != INPUT => {
                        files.extend(fs::read(path).map(|bytes| (name, bytes)));
                    }
                    _ => {}
                }
            }
        }
        files.sort();
        files.truncate(MOST_KEPT_FILES);
        files
    }

    fn cannot(&self, what: &str) -> impl Fn(std::io::Error) -> Failure + use<> {
        let what = format!("cannot {what} for {}", self.option);
        move |error| Failure::Internal(format!("{what}: {error}"))
    }

    fn failure(&self, status: ExitStatus, log: String) -> Option<Failure> {
        if status.success() {
            return None;
        }
        // A shell script reports its child's signal as 128 plus the number.
        let signal = status
            .signal()
            .or(status.code().filter(|code| (129..160).contains(code)).map(|code| code - 128));
        let name = |signal| {
            signal_hook::low_level::signal_name(signal)
                .map_or(format!("signal {signal}"), str::to_owned)
        };
        let cause =
            signal.map(name).or((status.code() == Some(PANIC_STATUS)).then(|| "panic".to_owned()));
        // A crash is a crash whatever it says, unless the target file knows better.
        let usual = HONEST_REFUSALS.iter().copied().filter(|_| cause.is_none());
        let signs = Vec::from_iter(usual.chain(self.unsupported.iter().map(String::as_str)));
        if let Some(line) = line_with(&log, &signs) {
            return Some(Failure::Unsupported(format!("{} lacks a feature: {line}", self.option)));
        }
        let said = line_with(&log, &["error"]).or(log.lines().last());
        let said = said.map_or(status.to_string(), str::to_owned);
        Some(match cause {
            Some(cause) => Failure::Crash { phase: Phase::Compile, cause, log, frames: Vec::new() },
            None if said == log => Failure::CompileError(said),
            None => Failure::CompileError(said).with_log(&log),
        })
    }
}

fn line_with<'a>(log: &'a str, signs: &[&str]) -> Option<&'a str> {
    log.lines()
        .find(|line| signs.iter().any(|sign| line.to_lowercase().contains(&sign.to_lowercase())))
}

/// An offline compiler, in place of a device.
pub(crate) struct Offline {
    pub compiler: Compiler,
    pub info: DeviceInfo,
}

impl Target for Offline {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn test(&mut self, test: &Test<'_>) -> Result<Output, Failure> {
        test.shaders().try_for_each(|shader| self.compiler.compile(shader, test).map(drop))?;
        Ok(Output::Compiled)
    }

    fn runs(&self) -> bool {
        false
    }

    fn files_left(&self, test: &Test<'_>) -> Vec<(String, Vec<u8>)> {
        self.compiler.files_left(test)
    }
}

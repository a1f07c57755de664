//! A compiler that is a command. As a target of its own, it is what `--compiler` names.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::time::Duration;

use spvfuzz_ir::bytes_from_words;
use spvfuzz_job::DeviceInfo;
use spvfuzz_process::{Ended, Limits};
use spvfuzz_worker::protocol::Environment;
use tempfile::TempDir;

use crate::command_failure::{check_exit, says_it_cannot_start};
use crate::command_line::CommandLine;
use crate::failure::{Failure, Phase};
use crate::target::{Output, Target, Test};

/// The resident bytes past which a compiler has run out of memory, as for a driver's worker.
const MEMORY_LIMIT: u64 = 2 << 30;
/// If a command leaves less room than this on the disk, it may have failed for that reason.
const SPARE_DISK_BYTES: usize = 16 << 10;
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
        command.envs(test.experiment.map(|experiment| experiment.variable.clone()));
        let cannot_run = self.cannot(&format!("run {}", command.get_program().display()));
        let time = if test.is_brief { test.timeout } else { test.timeout.max(self.timeout) };
        let limits = Limits { time, resident_bytes: Some(MEMORY_LIMIT), stop: test.stop.clone() };
        let ended =
            spvfuzz_process::run(command, &limits, |line| tracing::info!("compiler: {line}"));
        let Ended { status, log, .. } = ended
            .map_err(cannot_run)?
            .map_err(|breach| Failure::of_breach(breach, Phase::Compile))?;
        test.experiment.inspect(|experiment| experiment.note(&log));
        let log = log.trim().replace(&format!("{}/", folder.display()), "");
        // A command that meets a full disk may say nothing, and leave its output cut short.
        tempfile::tempfile()
            .and_then(|mut probe| probe.write_all(&[0; SPARE_DISK_BYTES]))
            .map_err(self.cannot(&format!("write in {}", std::env::temp_dir().display())))?;
        check_exit(self.option, &self.unsupported, status, &log)?;
        // A script without `set -e` succeeds even if it could not start its compiler.
        if !output.exists() && says_it_cannot_start(&log) {
            return Err(Failure::Internal(format!("{} cannot start", self.option)).with_log(&log));
        }
        Ok(())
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

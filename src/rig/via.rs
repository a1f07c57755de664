//! A SPIR-V to SPIR-V compiler under test.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use spvfuzz_harness::executor::Phase;
use spvfuzz_ir::{Module, bytes_from_words, words_from_bytes};
use spvfuzz_job::tools;

use super::{Halt, Symptom};
use crate::sys;

const MAX_LOG_BYTES: u64 = 8 << 10;
/// The exit status of a Rust program that panicked.
const PANIC_STATUS: i32 = 101;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Via {
    /// As given. It is split into arguments like a shell's words, but no shell runs it.
    pub command: String,
    /// Where it runs, as it may name files by relative paths.
    pub directory: String,
}

impl Via {
    pub fn new(command: &str) -> Result<Self> {
        ensure!(shlex::split(command).is_some(), "--via has a quote that is not closed");
        ensure!(
            command.contains("{in}") && command.contains("{out}"),
            "--via needs both {{in}} and {{out}}"
        );
        let directory = std::env::current_dir().context("cannot tell the current folder")?;
        Ok(Self { command: command.to_owned(), directory: directory.display().to_string() })
    }

    /// The valid module that the compiler makes of `words`, or how it failed to.
    pub fn compile(
        &self,
        words: &[u32],
        timeout: Duration,
        interrupt: &AtomicBool,
    ) -> Result<Result<Vec<u32>, Symptom>, Halt> {
        let folder = tempfile::tempdir().context("cannot make a temporary folder for --via")?;
        let (input, output) = (folder.path().join("in.spv"), folder.path().join("out.spv"));
        crate::files::write(&input, bytes_from_words(words))?;
        let mut log = tempfile::tempfile_in(&folder)?;
        let mut command = self.command(&input, &output)?;
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log.try_clone()?);
        let Some(status) = run(&mut command, timeout, interrupt)? else {
            return Ok(Err(Symptom::Hang { phase: Phase::Compile }));
        };
        let log = tail(&mut log)?.replace(&format!("{}/", folder.path().display()), "");
        match failure(status, log) {
            Some(symptom) => Ok(Err(symptom)),
            None => read_output(&output),
        }
    }

    fn command(&self, input: &Path, output: &Path) -> Result<Command> {
        let fill = |word: &String| {
            let mut filled = OsString::new();
            for (index, piece) in word.split("{in}").enumerate() {
                filled.extend((index > 0).then_some(input.as_os_str()));
                for (index, text) in piece.split("{out}").enumerate() {
                    filled.extend((index > 0).then_some(output.as_os_str()));
                    filled.push(text);
                }
            }
            filled
        };
        let words = shlex::split(&self.command).unwrap_or_default();
        let (program, arguments) = words.split_first().context("--via is empty")?;
        let directory =
            Some(Path::new(&self.directory)).filter(|path| path.is_dir()).unwrap_or(Path::new("."));
        let program = if program.contains('/') { directory.join(program) } else { program.into() };
        let mut command = Command::new(program);
        command.args(arguments.iter().map(fill)).current_dir(directory);
        Ok(command)
    }
}

/// `None` if the time ran out.
fn run(
    command: &mut Command,
    timeout: Duration,
    interrupt: &AtomicBool,
) -> Result<Option<ExitStatus>, Halt> {
    let mut child = sys::spawn_tethered(command)
        .with_context(|| format!("cannot run {} for --via", command.get_program().display()))?;
    let start = Instant::now();
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(Some(status));
        }
        let is_interrupted = interrupt.load(Ordering::Relaxed);
        if is_interrupted || start.elapsed() > timeout {
            sys::kill_group(&mut child);
            return if is_interrupted { Err(Halt::Interrupted) } else { Ok(None) };
        }
        std::thread::sleep(
            (start.elapsed() / 8).clamp(Duration::from_micros(500), Duration::from_millis(20)),
        );
    }
}

fn tail(log: &mut File) -> std::io::Result<String> {
    log.seek(SeekFrom::Start(log.metadata()?.len().saturating_sub(MAX_LOG_BYTES)))?;
    let mut bytes = Vec::new();
    log.take(MAX_LOG_BYTES).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).trim().to_owned())
}

fn failure(status: ExitStatus, log: String) -> Option<Symptom> {
    // A shell script reports its child's signal as 128 plus the number.
    let signal = status
        .signal()
        .or(status.code().filter(|code| (129..160).contains(code)).map(|code| code - 128));
    let cause = match (signal, status.code()) {
        (Some(signal), _) => signal_hook::low_level::signal_name(signal)
            .map_or(format!("signal {signal}"), str::to_owned),
        (_, Some(PANIC_STATUS)) => "panic".to_owned(),
        _ if status.success() => return None,
        _ => {
            let said = log
                .lines()
                .find(|line| line.to_lowercase().contains("error"))
                .or(log.lines().last());
            return Some(Symptom::CompileError(
                said.map_or_else(|| status.to_string(), str::to_owned),
            ));
        }
    };
    Some(Symptom::Crash { phase: Phase::Compile, cause, log, frames: Vec::new() })
}

fn read_output(path: &Path) -> Result<Result<Vec<u32>, Symptom>, Halt> {
    let invalid = |cause: String| Ok(Err(Symptom::InvalidOutput(cause)));
    if !fs::exists(path)? {
        return invalid("it wrote no file".to_owned());
    }
    let bytes = match spvfuzz_job::files::read(path) {
        Ok(bytes) => bytes,
        Err(error) => return invalid(error.to_string()),
    };
    let words = match words_from_bytes(&bytes)
        .and_then(|words| Module::from_words(&words).map(|_| words))
    {
        Ok(words) => words,
        Err(error) => return invalid(error.to_string()),
    };
    match tools::validate(&words) {
        Ok(()) => Ok(Ok(words)),
        Err(error) if error.kind == tools::ErrorKind::Invalid => invalid(error.message),
        Err(error) => Err(error.into()),
    }
}

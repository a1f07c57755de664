//! Finds a tool, runs it under a time limit and reads its complaint.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use spvfuzz_ir::words_from_bytes;
use spvfuzz_process::{Ended, Limits};

use super::{Error, ErrorKind};

const TIME_LIMIT: Duration = Duration::from_secs(120);
const MAX_MESSAGE_CHARS: usize = 600;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Program {
    Validator,
    Assembler,
    Disassembler,
    Optimizer,
    Glslang,
    Cross,
}

impl Program {
    pub const ALL: [Self; 6] = [
        Self::Validator,
        Self::Assembler,
        Self::Disassembler,
        Self::Optimizer,
        Self::Glslang,
        Self::Cross,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Validator => "spirv-val",
            Self::Assembler => "spirv-as",
            Self::Disassembler => "spirv-dis",
            Self::Optimizer => "spirv-opt",
            Self::Glslang => "glslangValidator",
            Self::Cross => "spirv-cross",
        }
    }

    pub fn find(self) -> Result<PathBuf, Error> {
        if self == Self::Validator
            && let Some(chosen) = env::var_os("SPVFUZZ_SPIRV_VAL").filter(|path| !path.is_empty())
        {
            return Ok(chosen.into());
        }
        let mut folders: Vec<_> = env::var_os("PATH").iter().flat_map(env::split_paths).collect();
        folders.extend(env::var_os("VULKAN_SDK").map(|sdk| Path::new(&sdk).join("bin")));
        let (newer_name, package) = match self {
            Self::Glslang => (Some("glslang"), "glslang-tools"),
            Self::Cross => (None, "spirv-cross"),
            _ => (None, "spirv-tools"),
        };
        let names = std::iter::once(self.name()).chain(newer_name);
        let files = names.map(|name| format!("{name}{}", env::consts::EXE_SUFFIX));
        let in_folders = |file: String| folders.iter().map(move |folder| folder.join(&file));
        files.flat_map(in_folders).find(|path| path.is_file()).ok_or_else(|| {
            let advice = format!("install it (`apt install {package}`) or the Vulkan SDK");
            let message = format!("{} is not on PATH or in VULKAN_SDK: {advice}", self.name());
            Error::new(ErrorKind::Missing, message)
        })
    }

    pub fn version(self) -> Option<String> {
        let log =
            self.run([if self == Self::Cross { "--revision" } else { "--version" }], None).ok()?;
        Some(log.lines().next()?.trim().to_owned())
    }

    /// Runs the tool on a file that holds `input`.
    pub fn check(self, input: &[u8], flags: &[&str]) -> Result<(), Error> {
        let (_folder, path) = self.input_file(input)?;
        self.run(flags.iter().map(OsStr::new).chain([path.as_os_str()]), Some(&path)).map(drop)
    }

    /// Runs the tool on a file that holds `input`, and gives the file that it wrote.
    pub fn convert(
        self,
        input: &[u8],
        flags: impl IntoIterator<Item: AsRef<OsStr>>,
    ) -> Result<Vec<u8>, Error> {
        let (folder, path) = self.input_file(input)?;
        let output = folder.path().join("output");
        let flags = flags.into_iter().map(|flag| flag.as_ref().to_owned());
        let before_output = if self == Self::Cross { "--output" } else { "-o" };
        self.run(
            flags.chain([path.clone().into(), before_output.into(), output.clone().into()]),
            Some(&path),
        )?;
        fs::read(output).map_err(|cause| self.failed(format!("wrote no output: {cause}")))
    }

    pub fn convert_to_words(
        self,
        input: &[u8],
        flags: impl IntoIterator<Item: AsRef<OsStr>>,
    ) -> Result<Vec<u32>, Error> {
        words_from_bytes(&self.convert(input, flags)?)
            .map_err(|cause| self.failed(format!("wrote a bad module: {cause}")))
    }

    fn input_file(self, input: &[u8]) -> Result<(tempfile::TempDir, PathBuf), Error> {
        let write = || {
            let folder = tempfile::tempdir()?;
            let path = folder.path().join("input");
            fs::write(&path, input)?;
            io::Result::Ok((folder, path))
        };
        write().map_err(|cause| self.failed(format!("needs a temporary file: {cause}")))
    }

    fn failed(self, what: String) -> Error {
        Error::new(ErrorKind::Failed, format!("{} {what}", self.name()))
    }

    /// Gives what the tool printed.
    fn run(
        self,
        args: impl IntoIterator<Item: AsRef<OsStr>>,
        input: Option<&Path>,
    ) -> Result<String, Error> {
        let path = self.find()?;
        let mut command = Command::new(&path);
        command.args(args);
        match spvfuzz_process::run(command, &Limits::of_time(TIME_LIMIT), |_| {}) {
            Ok(Ok(Ended { status, log, .. })) => match status.code() {
                Some(0) => Ok(log),
                Some(_) => Err(self.complaint(&log, input)),
                None => Err(self.failed(format!("was killed by a signal: {}", shorten(&log)))),
            },
            Ok(Err(_)) => {
                Err(self.failed(format!("did not finish in {} seconds", TIME_LIMIT.as_secs())))
            }
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
                Err(Error::new(ErrorKind::Missing, format!("{}: {cause}", path.display())))
            }
            Err(cause) => Err(self.failed(format!("could not be run: {cause}"))),
        }
    }

    /// The first error in a tool's log.
    fn complaint(self, log: &str, input: Option<&Path>) -> Error {
        let is_error = |line: &str| line.starts_with("error: ") || line.starts_with("ERROR: ");
        let mut lines = log.lines().skip_while(|line| !is_error(line));
        let Some((_, first)) = lines.next().and_then(|line| line.split_once(": ")) else {
            return self.failed(format!("failed: {}", shorten(log)));
        };
        let own_file = input.map(|path| format!("{}:", path.display())).unwrap_or_default();
        let (line, message) = match self {
            Self::Glslang => first.strip_prefix(&own_file).map_or((None, first), split_number),
            Self::Assembler => {
                let (line, rest) = split_number(first);
                (line, split_number(rest).1)
            }
            // These count instructions, not lines.
            _ => (None, split_number(first.trim_start_matches("line ")).1),
        };
        let details = lines.take_while(|line| !is_error(line)).filter(|_| self != Self::Glslang);
        let whole: Vec<_> = std::iter::once(message).chain(details).collect();
        let message = format!("{}: {}", self.name(), shorten(&whole.join(" ")));
        Error { kind: ErrorKind::Invalid, line, message }
    }
}

/// Takes a leading `12: ` off a message.
fn split_number(text: &str) -> (Option<u32>, &str) {
    let split = text.split_once(": ").and_then(|(number, rest)| Some((number.parse().ok()?, rest)));
    split.map_or((None, text), |(number, rest)| (Some(number), rest))
}

fn shorten(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ").chars().take(MAX_MESSAGE_CHARS).collect()
}

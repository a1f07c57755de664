//! The command that starts a worker.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use spvfuzz_worker::protocol::{Environment, VERSION};
use spvfuzz_worker::{Failure, Process};

use crate::command_line::CommandLine;

/// Thousands of variants would fill a disk cache, and a hit in it would hide a flaky compiler.
const NO_DISK_CACHE: [(&str, &str); 4] = [
    ("MESA_SHADER_CACHE_DISABLE", "true"),
    ("MESA_GLSL_CACHE_DISABLE", "true"),
    ("__GL_SHADER_DISK_CACHE", "0"),
    ("AMD_VK_USE_PIPELINE_CACHE", "false"),
];

/// Starts a process which calls [`super::serve`], or with `--relay VERSION`, [`super::relay`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Launcher {
    pub program: PathBuf,
    /// Set if `program` is a dynamic loader: its options, and then the real program.
    pub loader_args: Vec<OsString>,
    pub args: Vec<OsString>,
    pub env: Environment,
    /// What `--launcher` puts before the program.
    pub wrapper: Option<CommandLine>,
    /// The program to run behind the wrapper, if it is not at this one's path.
    pub far_program: Option<String>,
    /// A folder with copies of the worker's libraries, by which its stack frames are named.
    pub symbols: Option<PathBuf>,
}

impl Launcher {
    /// The running program, with these arguments.
    pub fn current_exe(args: &[&str]) -> io::Result<Self> {
        // This link holds even if the program is rebuilt or removed during a campaign.
        let link = PathBuf::from(format!("/proc/{}/exe", std::process::id()));
        let program = if link.exists() { link } else { std::env::current_exe()? };
        // A loader that was run as a command hides its own words from the program.
        let line = std::fs::read("/proc/self/cmdline").unwrap_or_default();
        let words = Vec::from_iter(line.split(|&byte| byte == 0).map(OsStr::from_bytes));
        let hidden = words.len().saturating_sub(1 + std::env::args_os().len());
        let loader_args = words[1..=hidden].iter().map(OsString::from).collect();
        let args = args.iter().map(OsString::from).collect();
        Ok(Self { program, loader_args, args, ..Self::default() })
    }

    pub(super) fn sets(&self, variable: &str) -> bool {
        self.env.contains_key(variable) || std::env::var_os(variable).is_some()
    }

    /// All that a worker gets beyond what it inherits.
    fn variables(&self, icd: Option<&Path>) -> Environment {
        let mut env = Environment::from(NO_DISK_CACHE.map(|(key, on)| (key.into(), on.into())));
        env.extend(self.env.clone());
        for key in ["VK_DRIVER_FILES", "VK_ICD_FILENAMES"] {
            env.extend(icd.map(|icd| (key.to_owned(), icd.display().to_string())));
        }
        env
    }

    /// Starts a worker, with the driver of this manifest if one is given.
    pub(super) fn start(&self, icd: Option<&Path>) -> Result<Process, Failure> {
        Process::spawn(self.command(icd), self.wrapper.as_ref().map(|_| self.variables(icd)))
    }

    fn command(&self, icd: Option<&Path>) -> Command {
        let named = self.program.read_link().unwrap_or_else(|_| self.program.clone());
        // A launcher needs a path, so after a rebuild it gets the new program.
        let rebuilt = named.as_os_str().as_bytes().strip_suffix(b" (deleted)");
        let named = rebuilt.map_or(named.as_path(), |path| Path::new(OsStr::from_bytes(path)));
        let mut command;
        if let Some(wrapper) = &self.wrapper {
            command = wrapper.command(&[]);
            let own = self.loader_args.last().map_or(named.as_os_str(), OsString::as_os_str);
            command.arg(self.far_program.as_ref().map_or(own, OsStr::new));
            command.args(&self.args).args(["--relay", VERSION]);
        } else {
            command = Command::new(&self.program);
            // Process lists should show the program, and not the link that it was started through.
            command.arg0(named).args(&self.loader_args).args(&self.args);
        }
        command.envs(self.variables(icd));
        if icd.is_some() {
            command.env_remove("VK_ADD_DRIVER_FILES");
        }
        command
    }
}

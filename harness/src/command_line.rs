//! A command that the user gave as one string.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CommandLine {
    /// As given. It is split into arguments like a shell's words, but no shell runs it.
    pub command: String,
    /// Where it runs, as it may name files by relative paths.
    pub directory: String,
}

impl CommandLine {
    /// The value of `option`, which has to hold each of the placeholders in `needs`.
    pub(crate) fn new(
        option: &str,
        command: &str,
        needs: &[&str],
        directory: &Path,
    ) -> Result<Self> {
        let words = shlex::split(command);
        let words = words.with_context(|| format!("{option} has a quote that is not closed"))?;
        let both = if needs.len() > 1 { "both " } else { "" };
        let has_all = needs.iter().all(|placeholder| command.contains(placeholder));
        ensure!(has_all, "{option} needs {both}{}", needs.join(" and "));
        ensure!(!words.is_empty(), "{option} is empty");
        let directory = directory.canonicalize();
        let directory = directory.with_context(|| format!("cannot tell where to run {option}"))?;
        Ok(Self { command: command.to_owned(), directory: directory.display().to_string() })
    }

    /// The name of its program, or `spirv-opt` if it runs that behind another.
    pub fn program(&self) -> String {
        let words = shlex::split(&self.command).unwrap_or_default();
        let mut names = words.iter().filter_map(|word| word.rsplit('/').next());
        let optimizer = names.clone().find(|name| name.starts_with("spirv-opt"));
        optimizer.or(names.next()).unwrap_or_default().to_owned()
    }

    /// With each placeholder replaced by its value.
    pub(crate) fn command(&self, values: &[(&str, &OsStr)]) -> Command {
        let words = shlex::split(&self.command).unwrap_or_default();
        let program = words.first().map_or("", String::as_str);
        let directory =
            Some(Path::new(&self.directory)).filter(|path| path.is_dir()).unwrap_or(Path::new("."));
        let program = if program.contains('/') { directory.join(program) } else { program.into() };
        let mut command = Command::new(program);
        command.args(words.iter().skip(1).map(|word| fill(word, values))).current_dir(directory);
        command
    }
}

fn fill(word: &str, values: &[(&str, &OsStr)]) -> OsString {
    let Some(((placeholder, value), others)) = values.split_first() else { return word.into() };
    Vec::from_iter(word.split(placeholder).map(|piece| fill(piece, others))).join(*value)
}

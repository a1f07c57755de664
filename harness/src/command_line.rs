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

    /// Names the compiler that the command runs, so that its bugs are kept apart from those of others.
    ///
    /// The program may be only an interpreter or a wrapper, as in `sh tint.sh` or `round-trip naga`,
    /// so the name has every word that is not an option, a variable or a placeholder. Folders are
    /// left out, because they differ between builds and between machines.
    pub fn compiler_name(&self) -> String {
        let is_separator = |letter: char| letter.is_whitespace() || "'\";#".contains(letter);
        let words = self.command.split(is_separator);
        let words = words.filter(|word| !word.starts_with('-') && !word.contains(['{', '=']));
        let mut names = Vec::from_iter(words.filter_map(|word| word.rsplit('/').next()));
        names.retain(|name| !name.is_empty());
        // We know that the rest of such a command is only the optimiser's settings.
        let optimizer = names.iter().find(|name| name.starts_with("spirv-opt"));
        optimizer.map_or_else(|| names.join(" "), |&name| name.to_owned())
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_compiler_is_named_by_more_than_its_wrapper_and_by_no_folder() {
        for (command, name) in [
            ("./round-trip tint {in} {out} {stage}", "round-trip tint"),
            ("python3 -u /home/a/naga.py {in} -o {out}", "python3 naga.py"),
            ("sh -c 'glslc {in} >{out}'", "sh glslc"),
            ("env A=1 /opt/bin/spirv-opt --target-env vulkan1.1 -O {in} -o {out}", "spirv-opt"),
        ] {
            let line = CommandLine { command: command.to_owned(), directory: String::new() };
            assert_eq!(line.compiler_name(), name);
        }
    }
}

//! A `spirv-opt` command as a list of passes, which can be cut down.

use std::time::Duration;

use spvfuzz_process::Limits;

use crate::command_line::CommandLine;

const HELP_TIME: Duration = Duration::from_secs(5);
/// Flags that stand for lists of passes. `--help` has those lists.
const RECIPES: [&str; 3] = ["-O", "-Os", "--legalize-hlsl"];
/// How the flags start that are no passes.
const SETTINGS: [&str; 11] = [
    "--target-env",
    "--skip-",
    "--preserve-",
    "--relax-struct-store",
    "--relax-logical-pointer",
    "--max-id-bound",
    "--validate-after-all",
    "--print-all",
    "--time-report",
    "--before-hlsl-legalization",
    "--allow-",
];

pub struct Passes {
    /// As flags.
    pub all: Vec<String>,
    /// The command with no pass, and the words in it before which they go.
    bare: Vec<String>,
    place: usize,
    line: CommandLine,
}

impl Passes {
    /// `None` if the command does not run `spirv-opt`.
    pub fn of(line: &CommandLine) -> Option<Self> {
        let mut bare = shlex::split(&line.command)?;
        let is_program =
            |word: &String| word.rsplit('/').next().is_some_and(|own| own.starts_with("spirv-opt"));
        let place = bare.iter().position(is_program)? + 1;
        let is_pass = |word: &String| {
            RECIPES.contains(&word.as_str())
                || (word.starts_with("--")
                    && !word.ends_with("-layout")
                    && !SETTINGS.iter().any(|start| word.starts_with(start)))
        };
        let flags = Vec::from_iter(bare.extract_if(place.., |word| is_pass(word)));
        let mut passes = Self { all: Vec::new(), bare, place, line: line.clone() };
        let help = passes.help().unwrap_or_default();
        passes.all = flags.into_iter().flat_map(|flag| expand(flag, &help)).collect();
        Some(passes)
    }

    pub fn command(&self, passes: &[String]) -> CommandLine {
        self.line_of([&self.bare[..self.place], passes, &self.bare[self.place..]].concat())
    }

    fn line_of(&self, words: Vec<String>) -> CommandLine {
        let command = shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default();
        CommandLine { command, ..self.line.clone() }
    }

    fn help(&self) -> Option<String> {
        let mut command = self.line_of(self.bare[..self.place].to_vec()).command(&[]);
        command.arg("--help");
        Some(spvfuzz_process::run(command, &Limits::of_time(HELP_TIME), |_| {}).ok()?.ok()?.log)
    }
}

fn expand(flag: String, help: &str) -> Vec<String> {
    let entry = help.lines().skip_while(|line| line.trim() != flag).skip(1);
    let names =
        entry.take_while(|line| !line.starts_with("  -")).filter(|line| line.starts_with('\t'));
    let passes = Vec::from_iter(names.map(|name| format!("--{}", name.trim())));
    if passes.is_empty() { vec![flag] } else { passes }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_recipe_is_spelled_out_and_settings_stay() {
        let given = "spirv-opt --target-env=vulkan1.1 -O --strip-debug {in} -o {out}";
        let passes =
            Passes::of(&CommandLine::new("--via", given, &[], ".".as_ref()).unwrap()).unwrap();
        assert!(
            passes.all.len() > 20 && passes.all.contains(&"--ccp".to_owned()),
            "{:?}",
            passes.all
        );
        let words = shlex::split(&passes.command(&passes.all[passes.all.len() - 1..]).command);
        assert_eq!(
            words.unwrap().join(" "),
            "spirv-opt --strip-debug --target-env=vulkan1.1 {in} -o {out}"
        );
    }
}

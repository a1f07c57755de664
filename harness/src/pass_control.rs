//! How to make a compiler list the passes that it runs, and how to make it skip one.

use std::cmp::Reverse;

use anyhow::{Context, Result, ensure};
use regex_lite::{Regex, RegexBuilder};
use serde::{Deserialize, Serialize};

use crate::settings::parse_variable;

const PLACEHOLDER: &str = "{pass}";

/// The `[passes]` table of a target file. A key that is left out has its value for Mesa.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default = "PassControl::nir", deny_unknown_fields)]
pub struct PassControl {
    /// `KEY=VALUE`, with which the compiler prints the passes that it runs.
    pub list: String,
    /// Matches each pass in that output. Its first group that took part is the pass's name.
    pub pattern: String,
    /// `KEY=VALUE` with `{pass}` in the value, with which the compiler skips that pass.
    pub skip: String,
}

impl PassControl {
    /// For a build of Mesa with assertions. Any other build prints nothing, and so has no passes.
    pub(crate) fn nir() -> Self {
        // Mesa prints the name of each pass, and then the shader if the pass changed it. Skipping one
        // that changed nothing cures nothing, unless it is the last and did not end.
        let changed = r"^(\w+)(?: \(finished\))?\nshader: ";
        let last = r"^(\w+)$(?:\n(?:\w*[^\w\n].*)?)*\z";
        Self {
            list: "NIR_DEBUG=print".to_owned(),
            pattern: format!("{changed}|{last}"),
            skip: format!("NIR_SKIP={PLACEHOLDER}"),
        }
    }

    pub(crate) fn check(&self) -> Result<()> {
        self.listing()?;
        let (_, skipped) = self.skipping(PLACEHOLDER)?;
        ensure!(skipped.contains(PLACEHOLDER), "`skip` needs {PLACEHOLDER} in its value");
        ensure!(self.regex()?.captures_len() > 1, "`pattern` needs a group for the pass's name");
        Ok(())
    }

    fn regex(&self) -> Result<Regex> {
        let regex = RegexBuilder::new(&self.pattern).multi_line(true).build();
        regex.context("`pattern` is not a regular expression")
    }

    pub fn listing(&self) -> Result<(String, String)> {
        parse_variable(&self.list).context("`list`")
    }

    pub fn skipping(&self, pass: &str) -> Result<(String, String)> {
        let (key, value) = parse_variable(&self.skip).context("`skip`")?;
        Ok((key, value.replace(PLACEHOLDER, pass)))
    }

    /// The passes that a log lists, the most frequent first, and otherwise in the order of their first
    /// runs. Passes that only tidy up run often, and a faulty one runs after those that it relies on.
    pub fn passes_in(&self, log: &str) -> Result<Vec<String>> {
        let mut passes: Vec<(&str, usize)> = Vec::new();
        for found in self.regex()?.captures_iter(log) {
            let name = found.iter().skip(1).flatten().next().map_or("", |name| name.as_str());
            match passes.iter_mut().find(|(own, _)| *own == name) {
                Some((_, runs)) => *runs += 1,
                None if name.is_empty() || name.contains(char::is_control) => {}
                None => passes.push((name, 1)),
            }
        }
        passes.sort_by_key(|&(_, runs)| Reverse(runs));
        Ok(passes.into_iter().map(|(name, _)| name.to_owned()).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nir_passes_count_if_they_changed_the_shader_or_came_last() {
        let dump = "shader: MESA_SHADER_COMPUTE\nimpl main {\n    block b0:\n}\n\n";
        let log = format!(
            "nir_opt_if\n{dump}nir_opt_cse\nnir_opt_dce\n{dump}nir_opt_dce\n{dump}\
            lower_abi\nnir_opt_sink\nlower_abi (finished)\n{dump}nir_opt_undef\nnir_opt_gcm\n\
            NIR validation failed after nir_opt_gcm\n1 errors:\n\n"
        );
        let passes = PassControl::nir().passes_in(&log).unwrap();
        assert_eq!(passes, ["nir_opt_dce", "nir_opt_if", "lower_abi", "nir_opt_gcm"]);
    }
}

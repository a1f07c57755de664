//! `report.md`: a finding, ready to paste into a bug tracker.

use spvfuzz_triage::{Evidence, Finding, Kind};

use crate::text::{excerpt, printable};

const MAX_STEPS: usize = 30;
const MAX_CODE_LINES: usize = 250;

pub fn report(finding: &Finding, evidence: &Evidence, diff: &str, reduced: &str) -> String {
    let (mut text, log) = (format!("# {}\n\n", escape(&finding.title())), evidence.variant.log());
    let failing = finding.others(false);
    if !failing.is_empty() && !finding.is_vias() {
        let doubt = match finding.others(true).is_empty() {
            true => {
                "No target at hand gets it right, so doubt this tool, or the rule, before the driver."
            }
            false => "They may share the code, or read the rule otherwise than this tool does.",
        };
        text += &format!(
            "**Other targets fail this too:** {}. {doubt}\n\n",
            escape(&failing.join("; "))
        );
    }
    if let Some(glsl) = &evidence.glsl {
        let standing = match finding.glsl_fails {
            Some(true) => "This GLSL, compiled again, still fails.",
            Some(false) => "This GLSL, compiled again, does not fail: use the SPIR-V below.",
            None => "This GLSL could not be compiled again and run: use the SPIR-V below.",
        };
        text += &format!("{}\n{standing}\n\n", block("glsl", glsl));
    }
    let tools: Vec<String> =
        finding.tools.iter().map(|(name, version)| format!("{name}: {version}")).collect();
    let versions = ("Tools", format!("spvfuzz-diff {}; {}", finding.version, tools.join("; ")));
    for (label, value) in finding.facts().into_iter().chain([versions]) {
        text += &format!("- **{label}:** {}\n", escape(&value));
    }
    if !finding.wrong.is_empty() {
        let values: String = finding.wrong.iter().map(|wrong| format!("{wrong}\n")).collect();
        text += &format!(
            "\n## Wrong output\n\nWrong values of the reduced shader: {}.\n\n{}",
            finding.wrong_count,
            block("", &values)
        );
    }
    if let Some(location) = &finding.location {
        text += &format!(
            "\nThe first instruction whose value departs from the reference:\n\n{}",
            block("", &location.to_string())
        );
    }
    if !(finding.log.is_empty() && finding.frames.is_empty()) {
        text += &format!(
            "\n## {}\n\n{}",
            if finding.kind == Kind::Crash { "Crash" } else { "The compiler's last words" },
            block("", format!("{}\n{}", finding.log, finding.frames.join("\n")).trim())
        );
    }
    text += &format!("\n## To reproduce\n\nIn this folder:\n\n{}", block("sh", &commands(finding)));
    text += &format!("\n## The reduced shader\n\n{}", block("", reduced));
    text += "\n## How it was made\n\n";
    if evidence.is_cleared() {
        text += "The triggers of other findings were taken out of the shader below, which gave `cleared.amber`. \
            This failure may show only there.\n\n";
    }
    if finding.met_in_reducing {
        return text + "Reducing another failure made `original.spv`, which fails as it is.\n";
    } else if log.steps().is_empty() {
        return text + "The original shader fails as it is.\n";
    }
    text += "These steps, none of which changes what the shader means, turn `original.spv` into `variant.spv`:\n\n";
    for (step, number) in log.steps().iter().take(MAX_STEPS).zip(1..) {
        text += &format!("{number}. `{}`: {}\n", step.kind().name(), step.kind().summary());
    }
    if log.steps().len() > MAX_STEPS {
        text += "\nThe rest are in `transformations.json`.\n";
    }
    text + "\n" + &block("diff", diff)
}

fn commands(finding: &Finding) -> String {
    let quote = |word: &str| shlex::try_quote(word).map(String::from).unwrap_or_default();
    let check = format!("spvfuzz-diff check . --device {}", quote(&finding.device.name));
    let env = finding.device.env.iter().map(|(key, value)| format!("{key}={} ", quote(value)));
    let env: String = env.collect();
    let device = &finding.device;
    if let Some(own) = device.launcher.as_ref().or(device.compiler.as_ref()) {
        let remark = format!("# runs {:?} in {:?}", own.command, own.directory);
        return format!("spvfuzz-diff check .    {remark}, unless --device names another");
    }
    match &finding.via {
        // `check` runs the stored command in the folder that its paths are relative to.
        Some(via) => format!("{check}    # runs {:?} in {:?}", via.command, via.directory),
        None => format!("{check}\n{env}amber repro.amber    # or: spvfuzz-diff exec repro.amber"),
    }
}

/// One line, in which nothing is markup.
fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for letter in printable(text).replace('\n', " ").chars() {
        match letter {
            '<' => escaped += "&lt;",
            '&' => escaped += "&amp;",
            '\\' | '`' | '*' | '[' | ']' | '~' | '$' => escaped.extend(['\\', letter]),
            _ => escaped.push(letter),
        }
    }
    escaped
}

/// A code block whose fence is longer than any run of backticks within.
fn block(language: &str, code: &str) -> String {
    let longest = code.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{}{fence}\n", excerpt(code, MAX_CODE_LINES))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn foreign_text_cannot_become_markup() {
        assert_eq!(escape("<b>[a](b)\n`c`"), r"&lt;b>\[a\](b) \`c\`");
        assert_eq!(block("", "a\n```\n\u{1b}[0m"), "````\na\n```\n\u{fffd}[0m\n````\n");
    }
}

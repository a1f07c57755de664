//! `report.md`: a finding, ready to paste into a bug tracker.

use std::collections::BTreeSet;

use spvfuzz_harness::runner::{Case, DeviceRecord, Kind};
use spvfuzz_harness::{LISTING_FILE, LISTING_HEADING};
use spvfuzz_job::tools;
use spvfuzz_triage::{Evidence, Finding};

use crate::text::{excerpt, printable};

const MAX_STEPS: usize = 30;
const MAX_LOG_LINES: usize = 60;
const MAX_CODE_LINES: usize = 250;
const MAX_JOB_LINES: usize = 40;

/// The files of the finding that the report quotes.
pub struct Texts<'a> {
    pub diff: &'a str,
    pub reduced: &'a str,
    pub script: &'a str,
}

/// The report goes to other people, so paths in it are given from the user's working directory.
pub fn report(finding: &Finding, evidence: &Evidence, texts: &Texts<'_>) -> String {
    let text = whole_report(finding, evidence, texts);
    let directory = std::env::current_dir().unwrap_or_default().display().to_string();
    if directory.len() > 1 {
        text.replace(&directory, ".").replace(&escape(&directory), ".")
    } else {
        text
    }
}

/// What the compiler printed, and its stack. Of a long log, this is the failed check or else the end.
pub fn last_words(finding: &Finding) -> String {
    let lines = Vec::from_iter(finding.log.lines());
    let mut shown = lines[lines.len().saturating_sub(MAX_LOG_LINES)..].join("\n");
    if lines.len() > MAX_LOG_LINES {
        let part = finding.failed_check.as_ref().unwrap_or(&shown);
        shown = format!("{part}\n(log.txt has all {} lines.)", lines.len());
    }
    excerpt(format!("{shown}\n{}", finding.frames.join("\n")).trim(), MAX_CODE_LINES)
}

fn whole_report(finding: &Finding, evidence: &Evidence, texts: &Texts<'_>) -> String {
    let Texts { diff, reduced, script } = texts;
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
    let glsl = evidence.glsl.as_ref().map(|glsl| block("glsl", glsl.trim_end()));
    if let Some(glsl) = glsl.as_ref().filter(|_| finding.glsl_fails == Some(true)) {
        text += &format!("{glsl}\n{}\n\n", glsl_standing(finding));
    }
    let tools: Vec<String> =
        finding.tools.iter().map(|(name, version)| format!("{name}: {version}")).collect();
    let versions = ("Tools", format!("spvfuzz-diff {}; {}", finding.version, tools.join("; ")));
    for (label, value) in finding.facts().into_iter().chain([versions]) {
        text += &format!("- **{label}:** {}\n", escape(&value));
    }
    text += "\n## Inputs\n\n";
    if !finding.inputs.is_empty() {
        text += &format!("{}\n", block("", &finding.inputs.join("\n")));
    }
    text += &format!("The job, from `repro.amber`:\n\n{}", block("", &job_lines(script)));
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
            "\nThe first instruction that is seen to depart from the reference:\n\n{}",
            block("", &location.to_string())
        );
    }
    if !(finding.log.is_empty() && finding.frames.is_empty()) {
        text += &format!(
            "\n## {}\n\n{}",
            if finding.kind == Kind::Crash { "Crash" } else { "What the compiler printed" },
            block("", &last_words(finding))
        );
    }
    text += &format!("\n## To reproduce\n\n{}", how_to_reproduce(finding));
    text += &format!("\n## The reduced shader\n\n{}", block("", reduced));
    if let Some(glsl) = glsl.filter(|_| finding.glsl_fails != Some(true)) {
        text += &format!("\n{}\n\n{glsl}", glsl_standing(finding));
    }
    let Case { job, shader: subject } = &evidence.reduced.case;
    for index in BTreeSet::from_iter(job.stages_in_use().map(|own| own.shader)) {
        let shader = &job.shaders[index];
        if let (true, Ok(code)) =
            (index != *subject && !shader.generated, tools::disassemble(&shader.words))
        {
            text +=
                &format!("\nIt runs with the shader `{}`:\n\n{}", shader.name, block("", &code));
        }
    }
    if let Some((_, listing)) = evidence.intermediates.iter().find(|own| own.0 == LISTING_FILE) {
        text +=
            &format!("\n## What the compiler made\n\n`{LISTING_FILE}` has all of this in full.\n");
        let listing = format!("\n{}", String::from_utf8_lossy(listing));
        for part in listing.split(&format!("\n{LISTING_HEADING}")).skip(1) {
            let (name, code) = part.split_once('\n').unwrap_or((part, ""));
            text += &format!("\n### {}\n\n{}", escape(name), block("", code.trim_end()));
        }
    }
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

pub fn glsl_standing(finding: &Finding) -> &'static str {
    match finding.glsl_fails {
        Some(true) => "This GLSL, compiled again, still fails.",
        Some(false) => "This GLSL is only for reading: compiled again, it does not fail.",
        None => "This GLSL is only for reading: it could not be compiled again and run.",
    }
}

/// A script's resources, pipelines and commands.
fn job_lines(script: &str) -> String {
    let mut is_in_shader = false;
    let lines = script.lines().filter(|line| {
        let was_in_shader = is_in_shader;
        let starts_shader = line.starts_with("SHADER ") && !line.ends_with("PASSTHROUGH");
        is_in_shader = starts_shader || (is_in_shader && *line != "END");
        let is_other = ["#", "SHADER ", "EXPECT ", "DEVICE_"].iter().any(|it| line.starts_with(it));
        !(was_in_shader || is_other || line.is_empty())
    });
    excerpt(&Vec::from_iter(lines).join("\n"), MAX_JOB_LINES)
}

/// `check` with no `--device` opens the very driver and commands that failed. A device's name would
/// find the system's driver, which may be another build.
fn how_to_reproduce(finding: &Finding) -> String {
    let DeviceRecord { icd, launcher, worker, compiler, env, .. } = &finding.device;
    let lines = [("--launcher", launcher), ("--compiler", compiler), ("--via", &finding.via)];
    let lines = lines
        .iter()
        .filter_map(|(option, line)| Some(format!("{option} {}", line.as_ref()?.command)));
    let lines = lines.chain(worker.iter().map(|path| format!("--worker {path}")));
    let settings = Vec::from_iter(lines.chain(icd.iter().map(|icd| format!("the driver {icd}"))));
    let mut commands = "spvfuzz-diff check .".to_owned();
    if settings.is_empty() {
        let quote = |word: &str| shlex::try_quote(word).map(String::from).unwrap_or_default();
        let env =
            String::from_iter(env.iter().map(|(key, value)| format!("{key}={} ", quote(value))));
        commands += &format!("\n{env}amber repro.amber");
    }
    if finding.spirv_opt.is_some() {
        commands +=
            "\nspvfuzz-diff exec repro.amber --device reference --via 'spirv-opt -O {in} -o {out}'";
    }
    let mut text = format!("In this folder:\n\n{}", block("sh", &commands));
    if !settings.is_empty() || !env.is_empty() {
        let used = settings
            .iter()
            .map(String::as_str)
            .chain((!env.is_empty()).then_some("the variables above"));
        text += &format!(
            "\n`check` uses what `finding.json` records: {}. On another machine, either read that and \
            add `--trust`, or give your own with `--device`, `--via` and `--env`.\n",
            escape(&Vec::from_iter(used).join("; "))
        );
    }
    text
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

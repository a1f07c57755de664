//! The identity of a bug, and its text form: a finding's signature, or a line of `--known`.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Error, Result, bail};
use spvfuzz_harness::runner::{Fingerprint, Kind};
use spvfuzz_triage::{Cause, Condition, Finding};

pub(crate) const ID_DIGITS: usize = 10;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    kind: Kind,
    identity: Identity,
    /// Only a line of `--known` may have none. It then holds for every compiler.
    pub compiler: Option<String>,
}

/// The best evidence that there is. No part of it depends on the build or on any folder.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Identity {
    /// A check of the compiler's own that failed.
    Check { pass: Option<String>, condition: String },
    /// The top of the stack.
    Functions(Vec<String>),
    /// What the experiments found.
    Trigger {
        message: Option<String>,
        conditions: BTreeSet<Condition>,
        outline: BTreeSet<Condition>,
        pass: Option<String>,
        switches: BTreeSet<String>,
    },
    /// The error for a refused shader that was not reduced.
    Message(String),
    /// Any other failure that was not reduced can only be told by its original shader.
    Shader { message: Option<String>, hash: String },
}

/// Gives a new finding its signature and its id.
pub fn identify(finding: &mut Finding) {
    let key = Key::of(finding);
    (finding.signature, finding.shape) = (key.to_string(), key.to_string());
    finding.id = key.id(finding.confirmed);
}

impl Key {
    pub fn of(finding: &Finding) -> Self {
        let (kind, cause) = (finding.kind, finding.cause.as_ref().map(|record| &record.cause));
        let by_experiment = |message: Option<&String>| {
            let message = message.map(|text| quotable(text));
            let hash = finding.original_hash.clone();
            Identity::of(kind, message.clone(), cause).unwrap_or(Identity::Shader { message, hash })
        };
        let identity = match &finding.fingerprint {
            Fingerprint::Check { pass, condition } => {
                Identity::Check { pass: pass.clone(), condition: quotable(condition) }
            }
            Fingerprint::Functions(names) => {
                Identity::Functions(names.iter().map(|name| quotable(name)).collect())
            }
            Fingerprint::Addresses { signal: message, .. }
            | Fingerprint::Message(message)
            | Fingerprint::Bare(message) => by_experiment(Some(message)),
            Fingerprint::WrongOutput => by_experiment(None),
        };
        Self { kind, identity, compiler: Some(finding.target.compiler.clone()) }
    }

    /// A finding that is still to be reduced may turn out to be any bug, so its key is not decided,
    /// unless the compiler itself has said where it failed.
    pub fn decided(finding: &Finding) -> Option<Self> {
        let key = Self::of(finding);
        let is_final = matches!(key.identity, Identity::Check { .. } | Identity::Functions(_));
        (is_final || !finding.unfinished).then_some(key)
    }

    /// The name of its finding's folder.
    pub fn id(&self, is_confirmed: bool) -> String {
        let doubt = if is_confirmed { "" } else { "unconfirmed " };
        let hash = xxhash_rust::xxh3::xxh3_64(format!("{doubt}{self}").as_bytes());
        format!("{}-{}", self.kind, &format!("{hash:016x}")[..ID_DIGITS])
    }
}

impl Identity {
    /// `None` if this is too little to know a bug by.
    fn of(kind: Kind, message: Option<String>, cause: Option<&Cause>) -> Option<Self> {
        let is_error =
            |text: &&String| matches!(Fingerprint::of_error(text), Fingerprint::Message(_));
        let error = message.as_ref().filter(is_error).filter(|_| kind == Kind::CompileError);
        let Some(cause) = cause else { return error.cloned().map(Self::Message) };
        // Reduction sometimes leaves a loop or a second invocation that the bug does not need.
        let is_specific = cause.is_specific();
        let counts = |own: &&Condition| !is_specific || own.is_specific() || own.is_hinted();
        let needs_outline = !is_specific && error.is_none();
        (!needs_outline || !cause.outline.is_empty()).then(|| Self::Trigger {
            conditions: cause.trigger.iter().filter(counts).cloned().collect(),
            outline: cause.outline.iter().filter(|_| needs_outline).cloned().collect(),
            pass: cause.passes.last().cloned(),
            switches: cause.switches.iter().cloned().collect(),
            // The validator complains of whatever uses the wrong code, which differs between shaders.
            message: message.filter(|_| !(is_specific && kind.is_wrong_code())),
        })
    }
}

fn quotable(text: &str) -> String {
    text.replace('"', "'").replace(char::is_control, " ")
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quoted = |text: &String| format!("\"{text}\"");
        let labelled = |label, text: String| (!text.is_empty()).then(|| format!("{label} {text}"));
        let pass = |pass: &Option<String>| labelled("pass", pass.clone()?);
        let parts = match &self.identity {
            Identity::Check { pass: own, condition } => {
                vec![labelled("check", quoted(condition)), pass(own)]
            }
            Identity::Functions(names) => {
                vec![labelled("in", Vec::from_iter(names.iter().map(quoted)).join(" < "))]
            }
            Identity::Trigger { message, conditions, outline, pass: own, switches } => vec![
                message.as_ref().map(quoted),
                labelled("needs", Condition::join(conditions))
                    .or(labelled("needs", NOTHING.into())),
                labelled("with", Condition::join(outline)),
                pass(own),
                labelled("gone with", Vec::from_iter(switches.iter().cloned()).join(" + ")),
            ],
            Identity::Message(message) => vec![Some(quoted(message))],
            Identity::Shader { message, hash } => {
                vec![message.as_ref().map(quoted), labelled("shader", hash.clone())]
            }
        };
        let compiler = self.compiler.clone().and_then(|name| labelled("on", name));
        let parts = Vec::from_iter(parts.into_iter().flatten().chain(compiler));
        write!(f, "{}: {}", self.kind, parts.join("; "))
    }
}

const NOTHING: &str = "nothing special";

/// Splits at each `separator` that is not within double quotes.
fn split_unquoted(text: &str, separator: char) -> impl Iterator<Item = &str> {
    let mut is_quoted = false;
    text.split(move |letter| {
        is_quoted ^= letter == '"';
        letter == separator && !is_quoted
    })
}

/// A note starts at the first `#` that follows a space and is not within quotes.
pub(crate) fn split_note(line: &str) -> (&str, Option<String>) {
    let mut end = 0;
    for part in split_unquoted(line, '#') {
        end += part.len() + 1;
        if part.ends_with(char::is_whitespace) && end <= line.len() {
            return (line[..end - 1].trim_end(), Some(line[end..].trim().to_owned()));
        }
    }
    (line, None)
}

pub(crate) fn parse_kind(text: &str) -> Option<Kind> {
    serde_json::from_value(text.trim().into()).ok()
}

impl FromStr for Key {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (kind, rest) = text.split_once(':').unwrap_or_default();
        let kind =
            parse_kind(kind).context("it is not a signature, a finding's id or its folder")?;
        let mut parts = Vec::from_iter(split_unquoted(rest, ';').map(str::trim));
        let mut take = |label: &str| {
            let index = parts.iter().position(|part| part.starts_with(label))?;
            Some(parts.remove(index)[label.len()..].trim().to_owned())
        };
        let unquoted = |text: &str| text.trim().trim_matches('"').to_owned();
        let list = |text: Option<String>| {
            let words = text.iter().flat_map(|text| text.split(" + ")).map(str::trim);
            Vec::from_iter(words.filter(|&word| word != NOTHING).map(str::to_owned))
        };
        let (compiler, message) = (take("on "), take("\"").map(|text| unquoted(&text)));
        let identity = if let Some(condition) = take("check ") {
            Some(Identity::Check { pass: take("pass "), condition: unquoted(&condition) })
        } else if let Some(names) = take("in ") {
            Some(Identity::Functions(split_unquoted(&names, '<').map(unquoted).collect()))
        } else if let Some(hash) = take("shader ") {
            Some(Identity::Shader { message, hash })
        } else {
            let cause = take("needs ").map(|trigger| Cause {
                trigger: list(Some(trigger)).into_iter().map(Condition::from).collect(),
                outline: list(take("with ")).into_iter().map(Condition::from).collect(),
                passes: list(take("pass ")),
                switches: list(take("gone with ")),
                ..Cause::default()
            });
            Identity::of(kind, message, cause.as_ref())
        };
        match (identity, parts.first()) {
            (_, Some(part)) => bail!("`{part}` is no part of a signature"),
            (None, _) => bail!("it says too little to tell its bug from others"),
            (Some(identity), None) => Ok(Self { kind, identity, compiler }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(text: &str) -> Key {
        text.parse().unwrap()
    }

    #[test]
    fn every_form_of_key_reads_back_as_it_is_written() {
        for text in [
            r#"crash: check "a; b # c"; pass nir_opt_algebraic; on llvmpipe"#,
            r#"crash: in "fold<int>" < "run" < "main"; on sh a.sh"#,
            r#"crash: "SIGSEGV"; needs value after loop; gone with A=1 + B=2; on llvmpipe"#,
            "mismatch: needs SMax(constant, mixed signs); pass ccp; on spirv-opt",
            "mismatch: needs loop(Unroll); with Phi + loop + one lane",
            r#"compile_error: "no room"; needs nothing special; on tint"#,
            r#"compile_error: "no room"; on tint"#,
            r#"hang: "compiling"; shader 0123456789abcdef; on llvmpipe"#,
        ] {
            assert_eq!(key(text).to_string(), text);
        }
    }

    #[test]
    fn a_line_that_could_hide_other_bugs_is_refused() {
        for text in [
            "mismatch: needs loop(Unroll); on SwiftShader Device",
            "mismatch: needs CompositeExtract",
            r#"crash: "SIGSEGV"; on llvmpipe"#,
            r#"hang: "compiling""#,
            r#"compile_error: "vkCreateComputePipelines gave VK_ERROR_UNKNOWN""#,
        ] {
            let error = text.parse::<Key>().unwrap_err().to_string();
            assert!(error.contains("too little"), "{text}: {error}");
        }
    }

    #[test]
    fn what_reduction_leaves_by_chance_is_not_in_a_key() {
        let plain = key("mismatch: needs ISub; pass ccp");
        assert_eq!(plain, key("mismatch: needs ISub + loop + several lanes; pass inline + ccp"));
        assert_ne!(plain, key("mismatch: needs ISub + loop(Unroll); pass ccp"));
        assert_ne!(plain, key("mismatch: needs ISub(int16); pass ccp"));
        assert_ne!(plain, key("mismatch: needs ISub; pass if-conversion"));
    }
}

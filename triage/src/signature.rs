//! What findings are grouped by.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use spvfuzz_harness::{BEFORE_NAME, Phase};
use spvfuzz_ir::{Id, Module};

use crate::alarm::{Alarm, Culprit, Symptom, first_line};
use crate::features::Features;

const MAX_FRAMES: usize = 3;
/// Parts a Vulkan error from what the driver said of it.
const BEFORE_WORDS: &str = "; ";
const MAX_MESSAGE_CHARS: usize = 160;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Mismatch,
    Crash,
    Hang,
    CompileError,
    InvalidOutput,
}

impl Kind {
    const ALL: [Self; 5] =
        [Self::Mismatch, Self::Crash, Self::Hang, Self::CompileError, Self::InvalidOutput];

    pub fn of(symptom: &Symptom) -> Self {
        match symptom {
            Symptom::Mismatch { .. } | Symptom::Undefined(_) => Self::Mismatch,
            Symptom::Crash { .. } => Self::Crash,
            Symptom::Hang { .. } => Self::Hang,
            Symptom::CompileError(_) => Self::CompileError,
            Symptom::InvalidOutput(_) => Self::InvalidOutput,
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Mismatch => "mismatch",
            Self::Crash => "crash",
            Self::Hang => "hang",
            Self::CompileError => "compile_error",
            Self::InvalidOutput => "invalid_output",
        })
    }
}

/// One line of text, `kind: detail`, with nothing in it that depends on the run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Signature {
    pub kind: Kind,
    detail: String,
}

impl Signature {
    /// `None` for a mismatch, whose symptom tells nothing of its cause.
    pub fn of_symptom(alarm: &Alarm) -> Option<Self> {
        let detail = match &alarm.symptom {
            Symptom::Mismatch { .. } | Symptom::Undefined(_) => return None,
            Symptom::Crash { cause, log, frames, .. } => match assertion(log) {
                Some(assertion) => format!("{cause}, {}", normalize(assertion)),
                None => {
                    let places = frames.iter().filter_map(|frame| frame.split(BEFORE_NAME).next());
                    Vec::from_iter([cause.as_str()].into_iter().chain(places.take(MAX_FRAMES)))
                        .join(", ")
                }
            },
            Symptom::Hang { phase: Phase::Compile, .. } => "compiling".to_owned(),
            Symptom::Hang { phase: Phase::Run, .. } => "running".to_owned(),
            Symptom::CompileError(text) => match first_line(text) {
                // A driver's first line is only a Vulkan error code.
                (code, log) if code.starts_with("vkCreate") && !log.is_empty() => {
                    // A panic's message is on the line after its place.
                    let panic = log.lines().skip_while(|line| !line.contains("panicked at")).nth(1);
                    let said = panic.or(assertion(log)).or(log.lines().next()).unwrap_or(log);
                    format!("{}{BEFORE_WORDS}{}", normalize(code), normalize(said))
                }
                (message, _) => normalize(message),
            },
            Symptom::InvalidOutput(message) => normalize(message),
        };
        let detail = if alarm.culprit == Culprit::Via { format!("via, {detail}") } else { detail };
        Some(Self { kind: Kind::of(&alarm.symptom), detail })
    }

    /// That of a mismatch, from what is left of the shader and from its first wrong value.
    pub fn of_reduced(words: &[u32], located: Option<Id>) -> Self {
        let features = features(words, |module| Features::of_reduced(module, located));
        Self { kind: Kind::Mismatch, detail: features.to_string() }
    }

    /// That of a mismatch which is not reduced, from all that its shader has.
    pub fn of_whole(words: &[u32]) -> Self {
        Self { kind: Kind::Mismatch, detail: features(words, Features::of_whole).to_string() }
    }

    /// The same from the kinds of step that it needs, if there are any.
    pub fn of_steps(kinds: &BTreeSet<&str>) -> Option<Self> {
        let detail = Vec::from_iter(kinds.iter().copied()).join(" ");
        (!kinds.is_empty()).then_some(Self { kind: Kind::Mismatch, detail })
    }

    /// Whether two failures are taken to have one cause.
    pub fn is_like(&self, other: &Self) -> bool {
        match (self.kind, other.kind) {
            (Kind::Mismatch, Kind::Mismatch) => {
                Features::parse(&self.detail).is_like(&Features::parse(&other.detail))
            }
            _ => self == other,
        }
    }

    /// Whether this accepted signature takes in another. A bare Vulkan error does so whatever the
    /// driver said of it, since released lists have no more than that.
    pub fn covers(&self, other: &Self) -> bool {
        let code = other.detail.split_once(BEFORE_WORDS).map(|(code, _)| code);
        self.is_like(other)
            || ([self.kind, other.kind] == [Kind::CompileError; 2] && code == Some(&self.detail))
    }

    /// Whether a shader has all that this mismatch needs.
    pub fn could_explain(&self, words: &[u32]) -> bool {
        Features::parse(&self.detail).are_within(&features(words, Features::of_whole))
    }
}

fn features(words: &[u32], of: impl FnOnce(&Module) -> Features) -> Features {
    Module::from_words(words).map(|module| of(&module)).unwrap_or_default()
}

/// The last line of a crashed program's output that says why.
fn assertion(log: &str) -> Option<&str> {
    const MARKS: [&str; 8] =
        ["assert", "unreachable", "abort:", "fatal", "panicked", "llvm error", "what():", "error:"];
    /// More lines than this with one mark are a dump of the shader.
    const MOST_LINES: usize = 16;
    let has = |line: &str, mark: &str| line.to_lowercase().contains(mark);
    let is_reason = |mark: &&str| log.lines().filter(|line| has(line, mark)).count() <= MOST_LINES;
    let marks = Vec::from_iter(MARKS.into_iter().filter(is_reason));
    log.lines().rfind(|line| marks.iter().any(|mark| has(line, mark)))
}

/// Drops what differs between two hits of one bug: numbers, ids, folders, and a quoted instruction.
fn normalize(message: &str) -> String {
    let mut words: Vec<String> = Vec::new();
    let all: Vec<&str> = message.split_whitespace().collect();
    let is_instruction = |at: usize| all[at].starts_with('%') && all.get(at + 1) == Some(&"=");
    for word in (0..all.len()).take_while(|&at| at == 0 || !is_instruction(at)).map(|at| all[at]) {
        let word = word.rsplit('/').next().unwrap_or(word);
        let is_value = word.contains('%') || word.contains("0x");
        let mut plain = String::new();
        for letter in
            (if is_value { "#" } else { word }).chars().filter(|letter| !letter.is_control())
        {
            let is_in_name = plain.ends_with(|last: char| last.is_alphanumeric() || last == '_');
            match letter.is_ascii_digit() && !is_in_name {
                true if plain.ends_with('#') => {}
                true => plain.push('#'),
                false => plain.push(letter),
            }
        }
        words.push(plain);
    }
    words.dedup();
    words.join(" ").chars().take(MAX_MESSAGE_CHARS).collect::<String>().trim().to_owned()
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.kind, self.detail)
    }
}

impl FromStr for Signature {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parsed = text.split_once(':').and_then(|(kind, detail)| {
            let kind = Kind::ALL.into_iter().find(|each| each.to_string() == kind)?;
            Some(Self { kind, detail: detail.trim().to_owned() })
        });
        parsed.ok_or_else(|| format!("`{text}` is not a finding's signature"))
    }
}

impl From<Signature> for String {
    fn from(signature: Signature) -> Self {
        signature.to_string()
    }
}

impl TryFrom<String> for Signature {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn crash(log: &str) -> Option<Signature> {
        let symptom = Symptom::Crash {
            phase: Phase::Compile,
            cause: "SIGABRT".into(),
            log: log.into(),
            frames: Vec::new(),
        };
        Signature::of_symptom(&Alarm::new(symptom, Culprit::Device))
    }

    #[test]
    fn a_crash_is_known_by_its_assertion_whatever_the_numbers_and_folders() {
        let first =
            crash("loading\n/a/b/nir_opt.c:120: fold_i32: Assertion `ssa 17 at 0x55aa' failed.");
        assert_eq!(
            first,
            crash("/build/nir_opt.c:131: fold_i32: Assertion `ssa 4096 at 0x7f01' failed.")
        );
        assert_ne!(
            first,
            crash("/a/b/nir_opt.c:120: fold_i64: Assertion `ssa 17 at 0x55aa' failed.")
        );
        assert_eq!(first.as_ref().unwrap().to_string().parse().ok(), first);
    }

    #[test]
    fn a_dump_is_no_reason_and_a_panic_is_known_by_its_message() {
        assert_eq!(crash(&"MESA: error: block b1\n".repeat(40)), crash(""));
        let refusal = |message| {
            let text =
                format!("vkCreate gave an error\nthread 'a' panicked at a.rs:1:2:\n{message}");
            Signature::of_symptom(&Alarm::new(Symptom::CompileError(text), Culprit::Device))
        };
        assert_ne!(refusal("no such width"), refusal("no such register"));
    }

    #[test]
    fn a_validator_message_loses_its_ids_and_its_instruction() {
        let message =
            "ID '12[%x]' does not dominate its use in block '9[%9]' %14 = OpIAdd %int %x %y";
        assert_eq!(normalize(message), "ID # does not dominate its use in block #");
    }
}

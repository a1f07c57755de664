//! What a symptom says about its bug, without the parts that differ from shader to shader.

use serde::{Deserialize, Serialize};
use spvfuzz_worker::Frame;

use super::outcome::Symptom;
use crate::diagnostic::{FailedCheck, failed_check, reason_for_abort, stable_message};
use crate::failure::Phase;
use crate::message::regex;

/// Deeper frames differ between the callers of one faulty function.
const FRAMES: usize = 3;

/// The variants are in order from the most telling to the least.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fingerprint {
    /// One of the compiler's own checks failed, such as an assertion.
    Check {
        pass: Option<String>,
        condition: String,
    },
    /// A crash in these functions, the innermost first.
    Functions(Vec<String>),
    /// A crash at places that hold for one build only, as in a library without symbols.
    Addresses {
        signal: String,
        addresses: Vec<String>,
    },
    /// An error message. Several bugs may share one.
    Message(String),
    /// No more than a signal, an error code, or the phase of a hang.
    Bare(String),
    WrongOutput,
}

impl Fingerprint {
    pub fn of(symptom: &Symptom) -> Self {
        let printed = if let Symptom::CompileError(text) = symptom { text } else { symptom.log() };
        let has_aborted = matches!(symptom, Symptom::Crash { cause, .. } if cause == "SIGABRT");
        let reason = || reason_for_abort(printed).filter(|_| has_aborted);
        if let Some(check) = failed_check(printed).or_else(reason) {
            return Self::of_check(check);
        }
        match symptom {
            Symptom::Mismatch { .. } | Symptom::Undefined(_) => Self::WrongOutput,
            Symptom::Crash { cause, frames, .. } => Self::of_stack(cause, frames),
            Symptom::Hang { phase: Phase::Compile, .. } => Self::Bare("compiling".to_owned()),
            Symptom::Hang { phase: Phase::Run, .. } => Self::Bare("running".to_owned()),
            Symptom::CompileError(text) => Self::of_error(text.lines().next().unwrap_or_default()),
            Symptom::InvalidOutput(message) => Self::Message(stable_message(message)),
        }
    }

    /// Checks such as `assert(false)` and `unwrap()` read the same wherever they are. Only their line
    /// tells them apart, and that changes between builds as an address does.
    fn of_check(FailedCheck { pass, condition, place, .. }: FailedCheck) -> Self {
        let generic = regex!(
            r"^(?:false|0|UNREACHABLE|explicit panic|not (?:yet )?implemented|internal error: entered unreachable code)$|unwrap\(\)|^index out of bounds|^attempt to "
        );
        if !generic.is_match(&condition) {
            return Self::Check { pass, condition };
        }
        let signal = Vec::from_iter(pass.into_iter().chain([condition])).join(": ");
        place.map_or(Self::Bare(signal.clone()), |place| Self::Addresses {
            signal,
            addresses: vec![place],
        })
    }

    /// A driver's refusal is only the name of a Vulkan call with an error code, and a command that
    /// prints no error leaves only its exit status.
    pub fn of_error(line: &str) -> Self {
        let is_bare = ["vkCreate", "exit status"].iter().any(|start| line.starts_with(start));
        if is_bare { Self::Bare(stable_message(line)) } else { Self::Message(stable_message(line)) }
    }

    fn of_stack(signal: &str, frames: &[Frame]) -> Self {
        let top = &frames[..frames.len().min(FRAMES)];
        // Code that a driver has generated lies in no library, so its address says nothing.
        if top.first().is_none_or(|first| first.offset.is_none() && first.function.is_none()) {
            return Self::Bare(signal.to_owned());
        }
        let functions = top.iter().map(|frame| frame.function.clone()).collect::<Option<_>>();
        functions.map(Self::Functions).unwrap_or_else(|| Self::Addresses {
            signal: signal.to_owned(),
            addresses: top.iter().map(Frame::to_string).collect(),
        })
    }

    /// Whether it points to one place in the compiler, so that no experiment is needed to tell
    /// duplicates within a campaign.
    pub fn names_a_place(&self) -> bool {
        matches!(self, Self::Check { .. } | Self::Functions(_) | Self::Addresses { .. })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn crash(log: &str, frames: &[&str]) -> Fingerprint {
        let frames = frames.iter().map(|&text| Frame::from(text.to_owned())).collect();
        let (phase, cause, log) = (Phase::Compile, "SIGSEGV".to_owned(), log.to_owned());
        Fingerprint::of(&Symptom::Crash { phase, cause, log, frames })
    }

    #[test]
    fn a_harmless_line_does_not_join_two_crashes() {
        let warning = "warning: unknown option -g ignored";
        assert_ne!(crash(warning, &["a.so+0x1 in fold"]), crash(warning, &["a.so+0x2 in unroll"]));
        assert_eq!(crash(warning, &[]), Fingerprint::Bare("SIGSEGV".to_owned()));
    }

    #[test]
    fn an_abort_is_known_by_its_reason_whatever_the_numbers() {
        let abort = |log: &str| {
            let (phase, cause, log) = (Phase::Compile, "SIGABRT".to_owned(), log.to_owned());
            Fingerprint::of(&Symptom::Crash { phase, cause, log, frames: Vec::new() })
        };
        let first = abort("Unhandled source ssa_305 of fmin");
        assert!(first.names_a_place() && first == abort("Unhandled source ssa_7 of fmin"));
        assert_ne!(first, abort("Unhandled source ssa_305 of imul"));
        assert!(!abort("warning: unknown option -g ignored").names_a_place());
    }

    #[test]
    fn checks_that_read_the_same_everywhere_are_told_by_their_lines() {
        let at = |line| {
            let log = format!(
                "thread 'a' panicked at a.rs:{line}:1:\ncalled `Option::unwrap()` on a `None` value"
            );
            crash(&log, &[])
        };
        assert_ne!(at(10), at(20));
    }

    #[test]
    fn named_frames_outlast_a_rebuild() {
        let before = crash("", &["a.so+0x10 in fold at fold.c:3", "a.so+0x80 in run"]);
        assert_eq!(before, crash("", &["a.so+0x20 in fold at fold.c:9", "a.so+0x98 in run"]));
        let in_libc = |caller| crash("", &["libc.so.6+0x10 in memcpy", caller]);
        assert_ne!(in_libc("a.so+0x10"), in_libc("a.so+0x20"));
    }
}

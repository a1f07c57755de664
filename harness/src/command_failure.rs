//! Decides from a command's exit status and output whether it failed, and whose fault that is.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use signal_hook::consts::SIGXFSZ;
use spvfuzz_worker::{Failure, Phase};

use crate::diagnostic::{check_successful_log, failed_check, has_internal_error};
use crate::diagnostic::{known_check, printed_frames};
use crate::message::{error_in, regex};

/// The exit status of a Rust program that panicked.
const PANIC_STATUS: i32 = 101;
/// The exit statuses with which a shell says that it cannot execute or cannot find a program.
const CANNOT_START_STATUSES: [i32; 2] = [126, 127];
const NO_SPACE: [&str; 2] = ["No space left on device", "Disk quota exceeded"];

/// `option` names the command in messages. `unsupported` has the target file's own words for a
/// missing feature.
pub(crate) fn check_exit(
    option: &str,
    unsupported: &[String],
    status: ExitStatus,
    log: &str,
) -> Result<(), Failure> {
    if status.success() {
        return check_successful_log(log);
    }
    // A shell script reports its child's signal as 128 plus the number.
    let from_shell = status.code().filter(|code| (129..160).contains(code)).map(|code| code - 128);
    let signal = status.signal().or(from_shell);
    if signal == Some(SIGXFSZ) || NO_SPACE.iter().any(|words| log.contains(words)) {
        return Err(Failure::Internal(format!("{option} has no room for its files")).with_log(log));
    }
    let crash = match signal {
        Some(signal) => Some(signal_name(signal)),
        None if status.code() == Some(PANIC_STATUS) => Some("panic".to_owned()),
        // A sanitizer ends its program with an ordinary status.
        None => has_internal_error(log).then(|| status.to_string()),
    };
    let cannot_start = status.code().is_some_and(|code| CANNOT_START_STATUSES.contains(&code));
    if cannot_start || (crash.is_none() && says_it_cannot_start(log)) {
        return Err(Failure::Internal(format!("{option} cannot start ({status})")).with_log(log));
    }

    let check = if crash.is_some() { failed_check(log) } else { known_check(log) };
    let printed = check.as_ref().map(|check| check.as_printed.replace('\n', " "));
    let error = printed.or_else(|| error_in(log)).unwrap_or_else(|| status.to_string());
    // A crash is a bug whatever it says, unless the target file lists its words.
    let is_listed = |words: &String| error.to_lowercase().contains(&words.to_lowercase());
    if unsupported.iter().any(is_listed) || (crash.is_none() && says_unsupported(&error)) {
        return Err(Failure::Unsupported(format!("{option} lacks a feature: {error}")));
    }
    Err(match crash {
        Some(cause) => {
            let (log, frames) = (log.to_owned(), printed_frames(log));
            Failure::Crash { phase: Phase::Compile, cause, log, frames }
        }
        None if error == log => Failure::CompileError(error),
        None => Failure::CompileError(check.map_or(error, |check| check.condition)).with_log(log),
    })
}

/// Whether the error is a shell's, the dynamic loader's or Python's, about a program that is missing.
/// A script may hide the status that would have said so.
pub(crate) fn says_it_cannot_start(log: &str) -> bool {
    let missing = regex!(concat!(
        r"error while loading shared libraries|symbol lookup error|version `[^']+' not found",
        r"|^\S+: (?:line )?\d+: (?:exec: )?\S+: (?:(?:command )?not found|Permission denied|No such file)",
        r"|^\w*sh: \d+: (?:cannot|Can't) open |: can't open file '|^(?:ModuleNotFound|Import)Error: ",
    ));
    let is_compilers = |error: &str| error.to_lowercase().starts_with("error:");
    error_in(log).is_some_and(|error| !is_compilers(&error) && missing.is_match(&error))
}

/// The words have to stand alone, and not be part of a path, a function's name or a quoted name.
fn says_unsupported(error: &str) -> bool {
    let words = regex!(concat!(
        r"(?:^|[\s(\[:])(?i:unsupported|unimplemented|not (?:yet )?(?:supported|implemented)|does not support)",
        r"(?:[^_/.]|\.?$|\.\s)",
    ));
    words.is_match(error)
}

fn signal_name(signal: i32) -> String {
    signal_hook::low_level::signal_name(signal).map_or(format!("signal {signal}"), str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kind(code: i32, log: &str) -> &'static str {
        let listed = ["unhandled instruction".to_owned()];
        match check_exit("--via", &listed, ExitStatus::from_raw(code << 8), log) {
            Ok(()) => "pass",
            Err(Failure::Unsupported(_)) => "unsupported",
            Err(Failure::CompileError(_)) => "error",
            Err(Failure::Crash { .. }) => "crash",
            Err(Failure::Internal(_)) => "internal",
            Err(other) => panic!("{other}"),
        }
    }

    #[test]
    fn only_the_error_itself_can_say_that_a_feature_is_unsupported() {
        let cases = [
            (1, "warning: slow\nerror: 64-bit floats are not supported.", "unsupported"),
            (1, "unsupported by the round trip: samplers", "unsupported"),
            (1, "Error: cannot read\n\nCaused by:\n    UnsupportedCapability(Int8)", "unsupported"),
            (1, "LLVM ERROR: unsupported calling convention", "unsupported"),
            (
                132,
                "a.cc:1 internal compiler error: TINT_UNIMPLEMENTED unhandled instruction",
                "unsupported",
            ),
            (1, "warning: unsupported option -g\nerror: bad phi", "error"),
            (1, "bad phi\nwarning: unsupported option -g", "error"),
            (1, "warning: unsupported option -g", "error"),
            (1, "error: bad phi\nerror: unsupported type", "error"),
            (
                1,
                "error: /tmp/unsupported/a.spv: 'unsupported' is bad in lower_unsupported_op",
                "error",
            ),
            (1, "cc: a.c:1: f: Assertion `!\"unsupported type\" && unsupported' failed.", "crash"),
            (
                1,
                "==1==ERROR: AddressSanitizer: SEGV on unknown address\n    #0 0x1 in unsupported a.c:1",
                "crash",
            ),
            (134, "error: unsupported type", "crash"),
            (139, "warning: unhandled instruction", "crash"),
        ];
        for (code, log, expected) in cases {
            assert_eq!(kind(code, log), expected, "{log}");
        }
    }

    #[test]
    fn a_failed_check_fails_a_compile_that_succeeds() {
        assert_eq!(kind(0, "ACO ERROR:\n    In file a.cpp:1\n    Unsupported opcode"), "error");
        assert_eq!(kind(0, "warning: unsupported option\n0 errors"), "pass");
    }

    #[test]
    fn a_full_disk_or_a_missing_program_is_not_the_compilers_bug() {
        let cases = [
            (1, "error: cannot write out.spv: No space left on device"),
            (134, "LLVM ERROR: IO failure on output stream: Disk quota exceeded"),
            (126, ""),
            (127, "cc.sh: 2: cc: not found"),
            (
                1,
                "cc: error while loading shared libraries: libz.so.1: cannot open shared object file",
            ),
            (1, "cc: /lib/libc.so.6: version `GLIBC_2.38' not found (required by cc)"),
            (1, "cc.sh: line 2: cc: command not found"),
            (2, "sh: 0: cannot open cc.sh: No such file"),
        ];
        for (code, log) in cases {
            assert_eq!(kind(code, log), "internal", "{log}");
        }
        assert_eq!(kind(1, "error: 12: label: not found"), "error");
    }
}

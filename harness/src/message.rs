//! Finds the error among what a compiler printed, and removes the parts of it that vary.

use std::sync::LazyLock;

use regex_lite::{Captures, Regex};

const MAX_MESSAGE_CHARS: usize = 240;
/// Only this much of a line is examined, so that one endless line costs little.
const MAX_LINE_BYTES: usize = 4096;

/// A regular expression that is compiled once.
macro_rules! regex {
    ($pattern:expr) => {{
        static REGEX: std::sync::LazyLock<regex_lite::Regex> = std::sync::LazyLock::new(|| {
            regex_lite::Regex::new($pattern).expect("the pattern is valid")
        });
        &*REGEX
    }};
}
pub(crate) use regex;

pub(crate) fn lines(log: &str) -> Vec<&str> {
    log.lines().map(|line| line[..line.floor_char_boundary(MAX_LINE_BYTES)].trim_end()).collect()
}

#[derive(PartialEq)]
enum Label {
    Error,
    Harmless,
}

/// The first label on a line, such as `error:`, `error[E12]` or `[WARN module]`.
fn label(line: &str) -> Option<Label> {
    // Most lines of a dump have no label, and this is much quicker than the pattern.
    let lower = line.to_ascii_lowercase();
    let words = ["error", "fatal", "exception", "warn", "note", "info", "remark"];
    words.iter().find(|word| lower.contains(*word))?;
    let pattern = regex!(
        r"(?:^|[\s\[:(])(?:(error|fatal|exception)|warning|warn|note|info|remark)(?: ?[:\[\]]| [a-z]*\d+:| +[\w:]+\])"
    );
    Some(if pattern.captures(&lower)?.get(1).is_some() { Label::Error } else { Label::Harmless })
}

pub(crate) fn is_warning(line: &str) -> bool {
    label(line) == Some(Label::Harmless)
}

/// The lines that may say why a program failed. That leaves out warnings, indented details, and
/// closing lines that only say that it did fail.
pub(crate) fn may_be_reason(line: &str) -> bool {
    let closing = regex!(
        r"(?i)^(?:compil\w+ (?:failed|terminated|stopped)|\d+ (?:errors?|warnings?)\b|aborted|segmentation fault|illegal instruction|bus error|trace/breakpoint|floating point exception)"
    );
    line.starts_with(|first: char| !first.is_whitespace())
        && !is_warning(line)
        && !line.contains(" ignored")
        && !line.contains("gnoring ")
        && !closing.is_match(line)
}

/// The error of a command that failed, on one line. It is the first line that is labelled as an
/// error, since later errors often follow from that one. With no label it is the last line.
pub(crate) fn error_in(log: &str) -> Option<String> {
    let lines = lines(log);
    let names_error = |line: &&str| {
        line.contains("rror") && may_be_reason(line) && regex!(r"\b[Ee]rror\b").is_match(line)
    };
    let mut labelled = (0..lines.len()).filter(|&at| label(lines[at]) == Some(Label::Error));
    let first = labelled.next();
    // A heading such as `error: validation failed` leaves the reason to the next error.
    let is_heading = |line| regex!(r"(?i)error: (?:\S+ ){0,2}failed(?: \w+)?\.?$").is_match(line);
    if let Some(heading) = first.map(|at| lines[at]).filter(|line| is_heading(line))
        && let Some(next) = labelled.next()
    {
        return Some(format!("{} {}", heading.trim(), lines[next].trim()));
    }
    let at = first
        .or_else(|| lines.iter().position(names_error))
        .or_else(|| lines.iter().rposition(|line| may_be_reason(line)))?;
    let mut error = lines[at].trim().to_owned();
    // The reason may be on the next line, or in the list of causes that Rust programs print.
    let mut is_in_causes = false;
    for line in lines[at + 1..].iter().filter(|line| !line.is_empty()) {
        is_in_causes = *line == "Caused by:" || (is_in_causes && line.starts_with([' ', '\t']));
        if !(is_in_causes || error.ends_with(':')) || is_warning(line) {
            break;
        }
        error = format!("{error} {}", line.trim());
    }
    Some(error)
}

/// What varies in a message, and what it is replaced with, in the order of replacing.
const VARYING: [(&str, &str); 12] = [
    // An excerpt of the source, as Rust tools draw it, up to the notes that follow it.
    (r"┌─.*│[^=│]*", ""),
    // A quoted instruction of NIR or LLVM keeps its operation. One of SPIR-V is only an example.
    (r"\s(?:%\S+ = Op[A-Z].*|Op[A-Z]\w* %\S+(?: [%\dA-Z]\S*)*)$", ""),
    (
        r": (?:[\w:,]+ )*?(?:%\d+|ssa_\d+|0x[0-9a-f]+:|t\d+:)[^=]* = (?:intrinsic )?@?([\w:.]+).*",
        ": $1",
    ),
    // An id as spirv-val quotes it.
    (r"'?\d+\[%[^\]]*\]'?|%[\w.]+", "#"),
    (r"'[^']*' : (undeclared identifier|redefinition)", "# : $1"),
    // Paths, and the names of sources and shaders, with their line and column.
    (r#"(^|[\s'"`(=])(?:\.{0,2}/|[\w.+-]+/[\w.+-]+/)[^\s'"`():,]+(?::\d+)*"#, "$1#"),
    (
        r"[\w./+-]+\.(?:spv\w*|glsl|hlsl|wgsl|comp|vert|frag|geom|tes[ce]|mesh|task|metal|c|cc|cpp|h|hpp|rs|py|sh|tmp|txt|ll|bc)\b(?::\d+)*",
        "#",
    ),
    (r"\b0x[0-9a-fA-F]+\b", "#"),
    // Names that compilers make up for values and blocks.
    (r"(?:\$B|\b(?:ssa_|block_|BB|_[a-z]?|[xv]_|[rstv]))\d+(?:_\d+)*\b", "#"),
    (r"\s+", " "),
    (r"^(?:[#:\s]|line \d+)+", ""),
    (r"\s*note: run with `RUST_BACKTRACE.*", ""),
];

/// The first line of an error message, without what varies between shaders, runs and folders: ids,
/// numbers, addresses, paths and quoted instructions. Names of operations and types stay, because
/// they tell one bug from another.
pub fn stable_message(text: &str) -> String {
    static PATTERNS: LazyLock<[Regex; VARYING.len()]> = LazyLock::new(|| {
        VARYING.map(|(pattern, _)| Regex::new(pattern).expect("the pattern is valid"))
    });
    let first = lines(text).into_iter().find(|line| !line.is_empty() && !is_warning(line));
    let mut message = first.unwrap_or_default().replace(char::is_control, " ");
    for (pattern, (_, replacement)) in PATTERNS.iter().zip(VARYING) {
        message = pattern.replace_all(&message, replacement).into_owned();
    }
    let numbers = regex!(
        r"VUID-[\w-]+|\b\d+-(?:bit|component)|\w_(?:8|16|32|64)\b|(_|-?\b)(\d+(?:\.\d+)?(?:e[+-]?\d+)?[a-z]?)\b"
    );
    let message = numbers.replace_all(&message, |found: &Captures<'_>| match found.get(1) {
        Some(before) => format!("{}#", before.as_str().trim_end_matches('-')),
        None => found[0].to_owned(),
    });
    // A list is as long as the shader made it.
    let message = regex!(r"#(?:[\s,:]+#)+").replace_all(&message, "#");
    message.chars().take(MAX_MESSAGE_CHARS).collect::<String>().trim().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_loses_what_varies() {
        let cases = [
            (
                "ID '12[%x]' does not dominate its use in block '9[%9]' %14 = OpIAdd %int %x %y",
                "ID # does not dominate its use in block #",
            ),
            (
                "OpStore Pointer <id> '7[%a]' is not a logical pointer. OpStore %a %int_1 Aligned 4",
                "OpStore Pointer <id> # is not a logical pointer.",
            ),
            (
                "[VUID-StandaloneSpirv-None-04633] member 3 at offset -20 is not 32-bit",
                "[VUID-StandaloneSpirv-None-04633] member # at offset # is not 32-bit",
            ),
            (
                "ERROR: translated.comp:17: 'usubBorrow' : no matching overloaded function found ",
                "ERROR: #: 'usubBorrow' : no matching overloaded function found",
            ),
            (
                "ERROR: /tmp/a/b.frag:8: 'sum' : undeclared identifier",
                "ERROR: # : undeclared identifier",
            ),
            ("out.wgsl:3:9 error: 'x_12' shadows 'tmp_305'", "error: '#' shadows 'tmp_#'"),
            (
                "warning: unknown option\nno slot for 'a_x8q.spv' in /tmp/ab12",
                "no slot for '#' in #",
            ),
            (
                "Unknown NIR ALU instr: vec1 64 ssa_305 = b2i64 ssa_304",
                "Unknown NIR ALU instr: b2i64",
            ),
            ("Cannot select: 0x55d0: v4i32 = srem 0x55d1, t7", "Cannot select: srem"),
            ("pack_64 of vec4<u32> at 0x7ffe and/or f16", "pack_64 of vec4<u32> at # and/or f16"),
            (
                "error: Function [0] is invalid ┌─ a.wgsl:4:1 │ 4 │ let a = b; │ ^^^ = Expression [12] is bad",
                "error: Function [#] is invalid = Expression [#] is bad",
            ),
        ];
        for (message, stable) in cases {
            assert_eq!(stable_message(message), stable);
        }
    }

    #[test]
    fn the_error_is_neither_a_warning_nor_a_later_error() {
        let cases = [
            (
                "warning: an error: is near\na.c:1: error: first\nerror: second",
                Some("a.c:1: error: first"),
            ),
            (
                "Error: no luck\n\nCaused by:\n    no slot\nbye",
                Some("Error: no luck Caused by: no slot"),
            ),
            ("reading\nno slot\nCompilation failed.\n[12:00 WARN  cc::front] odd", Some("no slot")),
            (
                "error: SPIR-V failed validation.\n; Bound: 9\n1:1 error: too new",
                Some("error: SPIR-V failed validation. 1:1 error: too new"),
            ),
            ("SPIR-V WARNING:\n    Unsupported capability\nunknown option -g ignored", None),
        ];
        for (log, error) in cases {
            assert_eq!(error_in(log).as_deref(), error);
        }
    }
}

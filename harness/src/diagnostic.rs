//! Finds the check that failed inside a compiler, in the log of a test.
//!
//! Two failures are one bug only if the same check failed, so the description of a check must not
//! depend on the shader, the build or the folder. It must not be too general either. Compilers often
//! print the real error and then end in one assertion that all their errors share, so the first
//! check in a log is the one that counts. A line that is not known to report a failed check is never
//! taken for one: it may be a warning that every run prints, and would make all crashes look alike.

use regex_lite::Captures;
use spvfuzz_worker::{Failure, Frame};

pub use crate::message::stable_message;
use crate::message::{is_warning, lines, may_be_reason, regex};

const MAX_FRAMES: usize = 16;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FailedCheck {
    /// The pass that the log names. If it names none, this is the function that has the check, or
    /// else its source file without folder or extension.
    pub pass: Option<String>,
    /// The condition as it is in the compiler's source, or the message without what varies.
    pub condition: String,
    /// `file:line`, for people. It changes between builds.
    pub place: Option<String>,
    /// The lines of the log that report it.
    pub as_printed: String,
}

/// Reads a report of one format, if one starts at the first of these lines.
type Reader = fn(&[&str]) -> Option<FailedCheck>;

/// Reports that always mean a bug in the compiler, each with text that its first line contains.
const INTERNAL_ERRORS: [(&str, Reader); 12] = [
    ("NIR validation failed", nir_validation),
    ("ACO ERROR", aco_error),
    ("Unhandled ALU op", back_end_error),
    ("failed assert: ", back_end_error),
    ("panicked at", rust_panic),
    ("internal compiler error", internal_compiler_error),
    ("ssertion", assertion),
    ("ABORT: ", swiftshader_abort),
    ("Sanitizer: ", sanitizer),
    (": runtime error: ", undefined_behaviour),
    ("terminate called after throwing", uncaught_exception),
    ("UNREACHABLE executed", unreachable),
];
/// Reports that a compiler also uses to refuse what it does not support.
const REJECTIONS: [(&str, Reader); 2] =
    [("SPIR-V parsing FAILED", spirv_parsing), ("LLVM ERROR: ", llvm_error)];

/// The first check that the log reports as failed. With none of a known format, a last line that is
/// labelled as fatal counts as one.
pub fn failed_check(log: &str) -> Option<FailedCheck> {
    known_check(log).or_else(|| {
        let line = lines(log).into_iter().rfind(|line| may_be_reason(line))?;
        let fatal =
            regex!(r"(?i)(?:^|[:\]] )(?:fatal(?: error)?|internal error|check failed): (.+)");
        Some(check(None, stable_message(&fatal.captures(line)?[1]), &[line]))
    })
}

/// A program that aborts has chosen to stop, so its last line is the reason if it reads like one.
pub(crate) fn reason_for_abort(log: &str) -> Option<FailedCheck> {
    let line = lines(log).into_iter().rfind(|line| may_be_reason(line))?;
    let complaint = regex!(
        r"(?i)\b(?:un(?:handled|implemented|supported|expected|known|reachable)|invalid|error|failed|cannot)\b"
    );
    complaint.is_match(line).then(|| check(None, stable_message(line), &[line]))
}

/// A compile that succeeded has still failed if it reported a failed check. A release build of ACO
/// does that, and goes on to produce wrong code.
pub fn check_successful_log(log: &str) -> Result<(), Failure> {
    let failure = || Failure::CompileError("it reported a failed check and went on".to_owned());
    known_check(log).map_or(Ok(()), |_| Err(failure().with_log(log)))
}

pub(crate) fn known_check(log: &str) -> Option<FailedCheck> {
    first_report(log, &[&INTERNAL_ERRORS[..], &REJECTIONS].concat())
}

pub(crate) fn has_internal_error(log: &str) -> bool {
    first_report(log, &INTERNAL_ERRORS).is_some()
}

fn first_report(log: &str, readers: &[(&str, Reader)]) -> Option<FailedCheck> {
    let lines = lines(log);
    lines.iter().enumerate().find_map(|(at, line)| {
        let mut marked = readers.iter().filter(|(mark, _)| line.contains(mark));
        marked.find_map(|(mark, read)| match *mark {
            // Some sanitizers label their reports as warnings.
            "Sanitizer: " => read(&lines[at..]),
            _ if is_warning(&line[..line.find(mark)?]) => None,
            // LLVM prints the message on the line before.
            "UNREACHABLE executed" => read(&[line, at.checked_sub(1).map_or("", |it| lines[it])]),
            _ => read(&lines[at..]),
        })
    })
}

/// The first stack that a sanitizer printed, without the frames of the sanitizer itself.
pub(crate) fn printed_frames(log: &str) -> Vec<Frame> {
    frames_in(&lines(log))
}

fn frames_in(lines: &[&str]) -> Vec<Frame> {
    let is_frame = |line: &&&str| line.trim_start().starts_with('#');
    let stack = lines.iter().skip_while(|line| !line.trim_start().starts_with("#0 "));
    let pattern = regex!(
        r"^\s*#\d+ (?:0x\w+ +)?(?:in )?(.*?)(?: ([^\s(]+?:\d+)(?::\d+)?| [^\s(]+\.\w+| <null>)?(?: ?\((?:[^()]*/)?([^()/]+)\+0x(\w+)\))?(?: \(BuildId.*)?$"
    );
    let frames =
        stack.take_while(is_frame).filter_map(|line| pattern.captures(line)).map(|found| Frame {
            library: group(&found, 3).unwrap_or("compiler").to_owned(),
            offset: group(&found, 4).and_then(|digits| u64::from_str_radix(digits, 16).ok()),
            function: function_name(&found[1]),
            place: group(&found, 2).map(str::to_owned),
        });
    let runtime = regex!(r"interceptor_|__(?:[atm]|ub)san|sanitizer|lib(?:[atm]|ub)san|libc\.so");
    frames.skip_while(|frame| runtime.is_match(&frame.to_string())).take(MAX_FRAMES).collect()
}

fn group<'a>(found: &Captures<'a>, index: usize) -> Option<&'a str> {
    found.get(index).map(|it| it.as_str()).filter(|text| !text.is_empty())
}

/// Mesa's compilers for Adreno and Apple GPUs print these at the end of a line of their IR.
fn back_end_error(lines: &[&str]) -> Option<FailedCheck> {
    let found = regex!(r"Unhandled ALU op:? \w+|failed assert: .+").find(lines[0])?;
    Some(check(None, found.as_str(), &lines[..1]))
}

/// A check that is known by the source file that has it.
fn check(place: Option<&str>, condition: impl Into<String>, printed: &[&str]) -> FailedCheck {
    let pass = place.and_then(|place| {
        let mut parts = place.rsplit('/').filter_map(|part| part.split(['.', ':']).next());
        parts.find(|name| *name != "mod").map(str::to_owned)
    });
    let as_printed = printed.join("\n").trim().to_owned();
    FailedCheck { pass, condition: condition.into(), place: place.map(str::to_owned), as_printed }
}

impl FailedCheck {
    fn in_pass(self, pass: Option<String>) -> Self {
        Self { pass: pass.or(self.pass), ..self }
    }
}

fn first_place(text: &str) -> Option<&str> {
    regex!(r"[\w./+-]+\.[a-z]+:\d+").find(text).map(|found| found.as_str())
}

fn after<'a>(line: &'a str, mark: &str) -> &'a str {
    line.split_once(mark).map_or("", |(_, rest)| rest.trim_start_matches([':', ' ']))
}

/// The name in a C++ signature, without the return type, template arguments or parameters.
fn function_name(signature: &str) -> Option<String> {
    let signature = signature.replace("(anonymous namespace)::", "").replace("{anonymous}::", "");
    let mut depth = 0_u32;
    let outside_templates = signature.chars().filter(|&letter| {
        depth += u32::from(letter == '<');
        let is_outside = depth == 0;
        depth = depth.saturating_sub(u32::from(letter == '>'));
        is_outside
    });
    let head = String::from_iter(outside_templates.take_while(|&letter| letter != '('));
    Some(head.split_whitespace().last()?.trim_start_matches(['*', '&']).to_owned())
}

/// `NIR validation failed after PASS`, and then a dump that has `error: CONDITION (FILE:LINE)` in it.
fn nir_validation(lines: &[&str]) -> Option<FailedCheck> {
    let named = regex!(r"failed (?:after|before|in) ([\w:]+)").captures(lines[0]);
    let error = regex!(r"error: (.*) \((\S+:\d+)\)$");
    let mut errors = lines[1..].iter().filter(|line| line.contains("error: "));
    let found = match errors.find_map(|line| error.captures(line)) {
        Some(found) => check(group(&found, 2), &found[1], &[lines[0], &found[0]]),
        None => check(None, "NIR validation failed", &lines[..1]),
    };
    Some(found.in_pass(named.map(|named| named[1].to_owned())))
}

/// Mesa's form: the heading, perhaps `In file FILE:LINE`, and the reason. Gives the place and the
/// lines from the reason on.
fn mesa_report<'a>(lines: &[&'a str], heading: &str) -> (Option<&'a str>, Vec<&'a str>) {
    let rest = lines[1..].iter().take(5).map(|line| line.trim());
    let mut parts = Vec::from_iter([after(lines[0], heading)].into_iter().chain(rest));
    parts.retain(|part| !part.is_empty());
    let located = regex!(r"^(?:In file )?(\S+:\d+):? *(.*)");
    let Some(found) = parts.first().and_then(|first| located.captures(first)) else {
        return (None, parts);
    };
    parts.splice(..1, group(&found, 2));
    (group(&found, 1), parts)
}

fn aco_error(lines: &[&str]) -> Option<FailedCheck> {
    let (place, parts) = mesa_report(lines, "ACO ERROR");
    // The register allocator's validator prints the instruction first, if there is one.
    let mut reasons = parts.iter().skip(1).filter(|part| part.starts_with(char::is_uppercase));
    let first = parts.first().copied().unwrap_or_default();
    let reason =
        if first.starts_with("RA error") { reasons.next().unwrap_or(&first) } else { first };
    let (text, instruction) = reason.split_once(": ").unwrap_or((reason, ""));
    let mut condition = stable_message(text);
    // One line of instruction selection refuses many operations, and each is a bug of its own.
    if regex!("^(?:Un(?:implemented|known|supported|handled)|Invalid NIR)").is_match(text) {
        let operation =
            regex!(r"(?:^|= )(?:intrinsic |@)?([a-z]\w*)").captures_iter(instruction).last();
        condition.extend(operation.map(|found| format!(": {}", &found[1])));
    }
    Some(check(place, condition, &[lines[0], if lines[0].contains(reason) { "" } else { reason }]))
}

fn spirv_parsing(lines: &[&str]) -> Option<FailedCheck> {
    let (place, parts) = mesa_report(lines, "SPIR-V parsing FAILED");
    let reason = parts.first().copied().unwrap_or_default();
    // Many reasons are conditions from Mesa's source, whose numbers are part of the check.
    let is_source = regex!(r" (?:[=!<>]=|[<>]) |->").is_match(reason) && !reason.contains('%');
    let condition = if is_source { reason.to_owned() } else { stable_message(reason) };
    // Only a build with assertions prints the file, so the pass cannot be named after it.
    Some(check(place, condition, &[lines[0], reason]).in_pass(Some("spirv_to_nir".to_owned())))
}

/// `panicked at FILE:LINE:COLUMN:` and the message, or `panicked at 'MESSAGE', FILE:LINE:COLUMN`.
fn rust_panic(lines: &[&str]) -> Option<FailedCheck> {
    let found = regex!(r"panicked at (?:'(.*)', )?(\S+?:\d+):\d+:? *(.*)").captures(lines[0])?;
    let same_line = group(&found, 1).or(group(&found, 3));
    let next = lines.get(1).copied().filter(|_| same_line.is_none()).unwrap_or_default();
    let message = same_line.unwrap_or(next);
    let message = message.split(" note: run with").next()?.split(" stack backtrace:").next()?;
    let condition = match message.strip_prefix("assertion failed: ") {
        // Source text has no three plain words in a row. A message may, and may have values in it.
        Some(source) if !regex!(r"\b\w+ \w+ \w+ ").is_match(&source.replace(" as ", " ")) => {
            source.to_owned()
        }
        Some(prose) => stable_message(prose),
        None => stable_message(message.split(" left: ").next()?),
    };
    Some(check(group(&found, 2), condition, &[lines[0], next]))
}

/// Tint's `FILE:LINE internal compiler error: MESSAGE`. Its validator's message has several lines.
fn internal_compiler_error(lines: &[&str]) -> Option<FailedCheck> {
    let (place, message) = (first_place(lines[0]), after(lines[0], "internal compiler error"));
    if let Some(found) = regex!(r"^TINT_ASSERT\((.*)\)").captures(message) {
        return Some(check(place, &found[1], &lines[..1]));
    } else if !message.is_empty() {
        return Some(check(place, stable_message(message), &lines[..1]));
    }
    let details = || lines[1..].iter().take(8).copied();
    let validation = regex!(r"validation failed (?:before|after) ([\w.]+)");
    let named = details().find_map(|line| validation.captures(line));
    let error = details().find(|line| line.contains("error: "));
    let error = error.or_else(|| details().find(|line| line.starts_with(char::is_alphabetic)));
    let error = error.unwrap_or_default();
    let condition = stable_message(error.split_once("error: ").map_or(error, |(_, rest)| rest));
    Some(check(place, condition, &[lines[0], error]).in_pass(named.map(|it| it[1].to_owned())))
}

/// As the C libraries of GNU, Android, musl and BSD print it, and the C++ libraries.
fn assertion(lines: &[&str]) -> Option<FailedCheck> {
    let forms = [
        regex!(
            r#"(?:(?<place>\S+:\d+): (?:(?<function>.*): )?)?[Aa]ssertion [`'"](?<condition>.*)['"] failed"#
        ),
        regex!(
            r"Assertion failed: (?<condition>.*) \((?<file>\S+): (?<function>\S+): (?<line>\d+)\)$"
        ),
        regex!(
            r"Assertion failed: \((?<condition>.*)\), function (?<function>\S+), file (?<file>\S+), line (?<line>\d+)"
        ),
        regex!(r"(?<place>\S+:\d+): assertion (?<condition>.+) failed"),
        regex!(r"[Aa]ssertion failed: (?<message>.+)"),
    ];
    let found = forms.iter().find_map(|form| form.captures(lines[0]))?;
    let part = |name| found.name(name).map(|it| it.as_str());
    let joined = part("file").zip(part("line")).map(|(file, line)| format!("{file}:{line}"));
    let place = part("place").or(joined.as_deref()).or_else(|| first_place(lines[0]));
    // A condition is source text. A message of no known form may have values in it.
    let condition = part("condition").map(str::to_owned).or(part("message").map(stable_message))?;
    Some(check(place, condition, &lines[..1]).in_pass(part("function").and_then(function_name)))
}

/// `FILE:LINE ABORT: MESSAGE`.
fn swiftshader_abort(lines: &[&str]) -> Option<FailedCheck> {
    let message = after(lines[0], "ABORT: ");
    let source = regex!(r"^ASSERT\((.*)\)").captures(message).map(|found| found[1].to_owned());
    Some(check(
        first_place(lines[0]),
        source.unwrap_or_else(|| stable_message(message)),
        &lines[..1],
    ))
}

fn sanitizer(lines: &[&str]) -> Option<FailedCheck> {
    let heading = regex!(r"(?:ERROR|WARNING): (\w+Sanitizer: .+?)(?: on | \(|:|$)");
    let condition = stable_message(&heading.captures(lines[0])?[1]);
    let top = frames_in(lines).into_iter().next().unwrap_or_default();
    Some(check(top.place.as_deref(), condition, &lines[..1]).in_pass(top.function))
}

/// UBSan's `FILE:LINE:COLUMN: runtime error: MESSAGE`.
fn undefined_behaviour(lines: &[&str]) -> Option<FailedCheck> {
    let found = regex!(r"(\S+?:\d+):\d+: runtime error: (.+)").captures(lines[0])?;
    Some(check(group(&found, 1), stable_message(&found[2]), &lines[..1]))
}

fn uncaught_exception(lines: &[&str]) -> Option<FailedCheck> {
    let what = lines.get(1).copied().filter(|line| line.contains("what():")).unwrap_or_default();
    let message = format!("{} {}", after(lines[0], "instance of"), after(what, "what()"));
    Some(check(None, stable_message(&message), &[lines[0], what]))
}

/// `lines` are `UNREACHABLE executed at FILE:LINE!` and the line before it.
fn unreachable(lines: &[&str]) -> Option<FailedCheck> {
    let message = Some(lines[1]).filter(|line| may_be_reason(line)).unwrap_or_default();
    let condition = stable_message(&format!("UNREACHABLE {message}"));
    Some(check(first_place(lines[0]), condition, &[message, lines[0]]))
}

fn llvm_error(lines: &[&str]) -> Option<FailedCheck> {
    Some(check(None, stable_message(after(lines[0], "LLVM ERROR")), &lines[..1]))
}

#[cfg(test)]
mod tests {
    use super::*;

    const WARNING: &str = "warning: unknown option -g ignored\n";
    const IS_VALID: &str =
        "cc: ../aco_interface.cpp:66: void validate(aco::Program*): Assertion `is_valid' failed.";
    const ASAN: &str = "==7==ERROR: AddressSanitizer: heap-use-after-free on address 0x6020 at pc 0x55\n\
        READ of size 4 at 0x6020 thread T0\n    \
        #0 0x7f01 in __interceptor_memcpy ../libsanitizer/interceptors.inc:827\n    \
        #1 0x55a1 in opt::Fold<int, 3>(Inst*, bool) const /src/fold.cpp:41:7\n    \
        #2 0x55a2 in main (/bin/cc+0x12a2) (BuildId: 0a)\n    \
        #3 0x55a3  (/bin/cc+0x1000)\n\nfreed by thread T0 here:\n    #0 0x7f02 in free a.c:1";

    /// A log, and then `pass | condition | place`.
    const CASES: [(&str, &str); 27] = [
        ("Unhandled ALU op pack_64_4x16", " | Unhandled ALU op pack_64_4x16 | "),
        ("MESA: error: con 1 %10 = u2u1 %9 Unhandled ALU op: u2u1", " | Unhandled ALU op: u2u1 | "),
        ("MESA: error: %14 = iadd %13, %5 failed assert: entry", " | failed assert: entry | "),
        (IS_VALID, "validate | is_valid | ../aco_interface.cpp:66"),
        (
            "cc: /b/ra.cpp:9: std::pair<int, int> aco::{anonymous}::get_reg(T&) [with T = int]: Assertion `size == 2' failed.",
            "aco::get_reg | size == 2 | /b/ra.cpp:9",
        ),
        ("Assertion failed: n < 4 (src/a.c: emit: 12)", "emit | n < 4 | src/a.c:12"),
        ("Assertion failed: (n < 4), function emit, file a.c, line 12.", "emit | n < 4 | a.c:12"),
        ("assertion failed: no slot for %12", " | no slot for # | "),
        (
            "NIR validation failed after nir_opt_if in ../radv_shader.c:12\n1 errors:\n\
             vec1 32 ssa_305 = mov ssa_3\nerror: src->ssa->bit_size == 32 (../nir_validate.c:207)\n\
             error: later (../nir_validate.c:9)",
            "nir_opt_if | src->ssa->bit_size == 32 | ../nir_validate.c:207",
        ),
        (
            "ACO ERROR:\n    In file ../aco_validate.cpp:88\n    Wrong size: v2: %12:v[3] = v_mov_b32 %7",
            "aco_validate | Wrong size | ../aco_validate.cpp:88",
        ),
        (
            "ACO ERROR:\n    In file ../aco_isel.cpp:5\n    Unknown NIR ALU instr: vec1 64 div ssa_305 = b2i64 ssa_304",
            "aco_isel | Unknown NIR ALU instr: b2i64 | ../aco_isel.cpp:5",
        ),
        (
            "ACO ERROR: aco_isel.cpp:5: Unimplemented intrinsic instr: @store_x (%3, %4) (base=0)",
            "aco_isel | Unimplemented intrinsic instr: store_x | aco_isel.cpp:5",
        ),
        (
            "ACO ERROR:\n    In file aco_validate.cpp:9\n    RA error found at instruction in BB3:\n\
             v1: %9:v[0] = v_mov_b32 %2:s[4]\nOperand 0 is not assigned a register in BB2:",
            "aco_validate | Operand # is not assigned a register in #: | aco_validate.cpp:9",
        ),
        (
            "SPIR-V parsing FAILED:\n    In file ../vtn_alu.c:7\n    count == 4\n    86 bytes into the SPIR-V binary",
            "spirv_to_nir | count == 4 | ../vtn_alu.c:7",
        ),
        (
            "MESA: error: SPIR-V parsing FAILED:\n    Type mismatch for SPIR-V value %231\n    64 bytes into",
            "spirv_to_nir | Type mismatch for SPIR-V value # | ",
        ),
        (
            "thread '<unnamed>' (173) panicked at ../nak/from_nir.rs:485:13:\nassertion failed: n == bits.div_ceil(32)",
            "from_nir | n == bits.div_ceil(32) | ../nak/from_nir.rs:485",
        ),
        (
            "thread 'main' panicked at src/spv/mod.rs:4:1: the len is 3 but the index is 7 note: run with `RUST_BACKTRACE=1`",
            "spv | the len is # but the index is # | src/spv/mod.rs:4",
        ),
        ("thread 'main' panicked at 'no slot', src/ra.rs:4:1", "ra | no slot | src/ra.rs:4"),
        (
            "./src/parser.cc:3346 internal compiler error: TINT_ASSERT(a == b->C()) \n\nIllegal instruction",
            "parser | a == b->C() | ./src/parser.cc:3346",
        ),
        (
            "./validate.cc:78 internal compiler error: \n=====\n== IR validation failed before core.Dce:\n=====\n\
             :7:13 error: exit_loop: loop target jumps over $B4",
            "core.Dce | exit_loop: loop target jumps over # | ./validate.cc:78",
        ),
        (
            "bad type\nUNREACHABLE executed at /l/Legalize.cpp:31!",
            "Legalize | UNREACHABLE bad type | /l/Legalize.cpp:31",
        ),
        (
            "UNREACHABLE executed at /l/Legalize.cpp:31!",
            "Legalize | UNREACHABLE | /l/Legalize.cpp:31",
        ),
        ("LLVM ERROR: Cannot select: t12: v4i32 = srem t3, t4", " | Cannot select: srem | "),
        (ASAN, "opt::Fold | AddressSanitizer: heap-use-after-free | /src/fold.cpp:41"),
        (
            "/s/fold.c:3:9: runtime error: shift exponent 40 is too large",
            "fold | shift exponent # is too large | /s/fold.c:3",
        ),
        (
            "terminate called after throwing an instance of 'Oops'\n  what():  id 7",
            " | 'Oops' id # | ",
        ),
        (
            "../SpirvShader.cpp:12 ABORT: ASSERT(count == 1)",
            "SpirvShader | count == 1 | ../SpirvShader.cpp:12",
        ),
    ];

    #[test]
    fn the_first_failed_check_is_found_among_warnings_and_later_failures() {
        for (report, expected) in CASES {
            let found = failed_check(&format!("{WARNING}{report}\n{IS_VALID}\n")).expect(report);
            let (pass, place) = (found.pass.unwrap_or_default(), found.place.unwrap_or_default());
            assert_eq!(format!("{pass} | {} | {place}", found.condition), expected);
            assert!(found.as_printed.lines().all(|line| report.contains(line)), "{report}");
            assert!(check_successful_log(report).is_err());
        }
    }

    #[test]
    fn harmless_lines_are_no_check() {
        let logs = [
            WARNING,
            "reading /tmp/assertion/fatal.spv\ninvalid cache entry\nSegmentation fault",
            "MESA: error: cannot open the settings",
            "warning: Assertion `x' failed in an earlier run",
            "SPIR-V WARNING:\n    In file a.c:1\n    Unsupported SPIR-V capability",
            "fatal: not a git repository\ncompiling",
        ];
        for log in logs {
            assert_eq!((failed_check(log), check_successful_log(log)), (None, Ok(())), "{log}");
        }
    }

    #[test]
    fn a_fatal_last_line_explains_only_a_failure() {
        let log = "cc: fatal error: no slot for r12\nAborted";
        assert_eq!(failed_check(log).unwrap().condition, "no slot for #");
        assert_eq!(check_successful_log(log), Ok(()));
    }

    #[test]
    fn a_sanitizers_stack_gives_frames() {
        let frames = Vec::from_iter(printed_frames(ASAN).iter().map(Frame::to_string));
        assert_eq!(
            frames,
            ["compiler in opt::Fold at /src/fold.cpp:41", "cc+0x12a2 in main", "cc+0x1000"]
        );
    }
}

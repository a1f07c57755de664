//! Shows text that came from shaders, files and drivers.

use std::io::Write;

/// Without the control characters that a terminal would obey, and what XML has no place for.
pub fn printable(text: &str) -> String {
    let is_barred = |letter: char| {
        (letter.is_control() && !matches!(letter, '\n' | '\t'))
            || matches!(letter, '\u{fffe}' | '\u{ffff}')
    };
    text.replace(is_barred, "\u{fffd}")
}

/// The first lines of a text, and how many more there are.
pub fn excerpt(text: &str, lines: usize) -> String {
    let mut kept: String = text.lines().take(lines).map(|line| format!("{line:.400}\n")).collect();
    if let more @ 1.. = text.lines().count().saturating_sub(lines) {
        kept += &format!("... and {more} more lines\n");
    }
    printable(&kept)
}

/// A count with its noun, such as `1 file` or `2 files`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Writes a line to standard error, which may have been closed.
pub fn say(line: &str) {
    writeln!(std::io::stderr(), "{}", printable(line)).ok();
}

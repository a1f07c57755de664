//! What a campaign leaves behind: the formats, and the files that people read.

mod finding;
mod folder;
mod summary;

pub use finding::{
    Agreement, DeviceRecord, FORMAT, Finding, Origin, Reproduced, Sizes, WrongValue,
};
pub use folder::{Evidence, variant_files};
pub use summary::{CpuSeconds, ShaderEntry, Status, Summary, SuspectEntry};

/// Text from shaders, files and drivers, without the control characters that a terminal would obey.
pub fn printable(text: &str) -> String {
    text.chars()
        .map(|letter| {
            if letter.is_control() && !matches!(letter, '\n' | '\t') { '\u{fffd}' } else { letter }
        })
        .collect()
}

pub fn page(_: &Summary, _: &[Finding], _: &std::path::Path) -> anyhow::Result<String> {
    Ok(String::new())
}
pub fn junit(_: &Summary, _: &[Finding]) -> anyhow::Result<String> {
    Ok(String::new())
}

//! Reads the stack that a dying worker printed.

use std::path::Path;

use crate::frame::Frame;
use crate::symbols::{self, Address};

pub(crate) const STACK_MARKER: &str = "\n--- stack of the worker ---\n";
const MAX_FRAMES: usize = 16;
/// The libraries that deliver a signal and implement `abort`, by how their names start.
const SYSTEM_LIBRARIES: [&str; 4] = ["libc.", "libc-", "libpthread", "linux-vdso"];

/// A line of the printed stack.
#[derive(Clone, Copy)]
struct Line<'a> {
    path: &'a str,
    /// The exported function that the offset counts from. If empty, it counts from the library.
    symbol: &'a str,
    offset: Option<u64>,
}

impl<'a> Line<'a> {
    /// Reads `/path/library(symbol+0x12)[0x7f00]`. Code that a driver has generated belongs to no
    /// library, and its address is different every time.
    fn parse(line: &'a str) -> Option<Self> {
        let (frame, _address) = line.strip_suffix(']')?.rsplit_once('[')?;
        let parts = frame.trim_end().strip_suffix(')').and_then(|own| own.rsplit_once('('));
        let (path, place) = parts.unwrap_or(("generated code", ""));
        let (symbol, offset) = place.split_once('+').unwrap_or((place, ""));
        let offset = u64::from_str_radix(offset.trim_start_matches("0x"), 16).ok();
        Some(Self { path, symbol, offset })
    }

    fn library(self) -> &'a str {
        self.path.rsplit('/').next().unwrap_or(self.path)
    }
}

/// Splits a worker's output into what the driver printed and the frames of the stack.
pub(crate) fn split_log(log: &str) -> (String, Vec<Frame>) {
    let (text, stack) = log.rsplit_once(STACK_MARKER).unwrap_or((log, ""));
    let lines = Vec::from_iter(stack.lines().filter_map(Line::parse));
    // Our signal handler comes first, then the system's return from signals and its `abort`.
    let worker = lines.first().map(|line| line.path);
    let handler = lines.iter().take_while(|line| Some(line.path) == worker).count();
    let is_system =
        |line: &&Line| SYSTEM_LIBRARIES.iter().any(|name| line.library().starts_with(name));
    let system = lines[handler..].iter().take_while(is_system).count();
    let lines = &lines[handler + system..];
    // The worker's own calls into the driver say nothing about the bug.
    let callers = lines.iter().skip(1).take_while(|line| Some(line.path) != worker).count();
    let lines = &lines[..lines.len().min(1 + callers)];

    let addresses = lines.iter().enumerate().map(|(depth, line)| Address {
        symbol: line.symbol.to_owned(),
        offset: line.offset,
        // Only the frame that the signal interrupted points at its own instruction.
        is_return: depth > 0 || system > 1,
    });
    let located = Vec::from_iter(lines.iter().zip(addresses));
    let runs = located.chunk_by(|(a, _), (b, _)| a.path == b.path);
    let frames = runs.flat_map(|run| {
        let addresses = Vec::from_iter(run.iter().map(|(_, address)| address.clone()));
        symbols::frames_at(Path::new(run[0].0.path), &addresses)
    });
    (text.trim().to_owned(), frames.take(MAX_FRAMES).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_lose_the_worker_the_c_library_and_their_addresses() {
        let stack = "/bin/tool(+0x10)[0x55aa]\n/bin/tool(+0x20)[0x55ab]\n\
            /lib/libc.so.6(+0x3c050)[0x7f01]\n/lib/libc.so.6(abort+0xd3)[0x7f02]\n\
            /my (old) lib/libdriver.so(+0x1234) [0x7f03]\n[0x7f04]\n\
            /gone/libLLVM.so(_ZN4llvm3runEv+0x1c)[0x7f05]\n/bin/tool(+0x30)[0x55ac]\n";
        let (text, frames) = split_log(&format!("assertion failed\n{STACK_MARKER}{stack}"));
        assert_eq!(text, "assertion failed");
        let expected = ["libdriver.so+0x1234", "generated code", "libLLVM.so in llvm::run"];
        assert_eq!(Vec::from_iter(frames.iter().map(Frame::to_string)), expected);
    }
}

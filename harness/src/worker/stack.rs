//! Reads the stack that a dying worker wrote, and names its functions where symbols exist.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;

use object::read::elf::ElfFile;
use object::{Endianness, Object, ObjectSymbol, ReadCache};

use crate::failure::BEFORE_NAME;

pub(super) const STACK_MARKER: &str = "\n--- stack of the worker ---\n";
pub(super) const MAX_FRAMES: usize = 16;

#[cfg(target_pointer_width = "64")]
type Header = object::elf::FileHeader64<Endianness>;
#[cfg(not(target_pointer_width = "64"))]
type Header = object::elf::FileHeader32<Endianness>;

#[derive(Clone, Copy)]
struct Frame<'a> {
    path: &'a str,
    /// `symbol+0x12`, or `+0x12` from the start of the module.
    place: &'a str,
}

impl<'a> Frame<'a> {
    /// Reads `/path/module(place)[0x7f00]`. Code that a driver has generated belongs to no module,
    /// and its address is different every time.
    fn parse(line: &'a str) -> Option<Self> {
        let (frame, _address) = line.strip_suffix(']')?.rsplit_once('[')?;
        let parts = frame.trim_end().strip_suffix(')').and_then(|own| own.rsplit_once('('));
        let (path, place) = parts.unwrap_or(("generated code", ""));
        Some(Self { path, place })
    }

    fn module(self) -> &'a str {
        self.path.rsplit('/').next().unwrap_or(self.path)
    }

    fn offset(self) -> Option<u64> {
        u64::from_str_radix(self.place.strip_prefix("+0x")?, 16).ok()
    }
}

/// Parts what a worker printed from the frames that its handler added.
pub(super) fn split_log(log: &str) -> (String, Vec<String>) {
    let (text, stack) = log.rsplit_once(STACK_MARKER).unwrap_or((log, ""));
    let frames: Vec<Frame> = stack.lines().filter_map(Frame::parse).collect();
    // The handler comes first, then the C library's return from signals and its `abort`.
    let is_libc = |frame: &Frame| {
        ["libc.", "libc-", "libpthread"].iter().any(|name| frame.module().starts_with(name))
    };
    let handler = frames.first().map(|frame| frame.path);
    let frames = frames.into_iter().skip_while(|frame| Some(frame.path) == handler);
    let frames: Vec<Frame> = frames.skip_while(is_libc).take(MAX_FRAMES).collect();
    let mut names = BTreeMap::new();
    let describe = |frame: &Frame<'_>| {
        let (module, symbol) = (frame.module(), frame.place.split('+').next().unwrap_or(""));
        let (place, name) = if symbol.is_empty() {
            let offsets =
                frames.iter().filter(|it| it.path == frame.path).filter_map(|it| it.offset());
            let known = names.entry(frame.path.to_owned());
            let known = known
                .or_insert_with(|| functions_at(frame.path.as_ref(), &Vec::from_iter(offsets)));
            (
                format!("{module}{}", frame.place),
                frame.offset().and_then(|it| known.get(&it).cloned()),
            )
        } else {
            (format!("{module}!{symbol}"), Some(demangle(symbol)).filter(|name| name != symbol))
        };
        name.map_or(place.clone(), |name| format!("{place}{BEFORE_NAME}{name}"))
    };
    (text.trim().to_owned(), frames.iter().map(describe).collect())
}

/// From a module's own symbols, or from its file of debug symbols in the same tree.
fn functions_at(path: &Path, offsets: &[u64]) -> BTreeMap<u64, String> {
    let Ok(file) = File::open(path).map(ReadCache::new) else { return BTreeMap::new() };
    let Ok(elf) = ElfFile::<Header, _>::parse(&file) else { return BTreeMap::new() };
    if let (None, Ok(Some([first, rest @ ..]))) = (elf.symbol_table(), elf.build_id()) {
        let rest = String::from_iter(rest.iter().map(|byte| format!("{byte:02x}")));
        let name = format!("usr/lib/debug/.build-id/{first:02x}/{rest}.debug");
        let debug = path.ancestors().map(|root| root.join(&name)).find(|own| own.is_file());
        let debug = debug.filter(|debug| debug != path);
        return debug.map_or_else(BTreeMap::new, |debug| functions_at(&debug, offsets));
    }
    let mut names = BTreeMap::new();
    for symbol in elf.symbols().filter(|symbol| symbol.kind() == object::SymbolKind::Text) {
        // A call that does not return may be its function's last instruction.
        let code = symbol.address() + 1..=symbol.address() + symbol.size();
        for &offset in offsets.iter().filter(|offset| code.contains(offset)) {
            names.extend(symbol.name().ok().map(|name| (offset, demangle(name))));
        }
    }
    names
}

fn demangle(symbol: &str) -> String {
    let as_cpp = || {
        let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
        let is_mangled = symbol.starts_with("_Z");
        cpp_demangle::Symbol::new(symbol).ok().filter(|_| is_mangled)?.demangle(&options).ok()
    };
    let as_rust = rustc_demangle::try_demangle(symbol).ok().map(|name| format!("{name:#}"));
    as_rust.or_else(as_cpp).unwrap_or_else(|| symbol.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_lose_the_handler_the_c_library_and_their_addresses() {
        let stack = "/bin/tool(+0x10)[0x55aa]\n/bin/tool(+0x20)[0x55ab]\n\
            /lib/libc.so.6(+0x3c050)[0x7f01]\n/lib/libc.so.6(abort+0xd3)[0x7f02]\n\
            /my (old) lib/libdriver.so(+0x1234) [0x7f03]\n[0x7f04]\n\
            /lib/libLLVM.so(_ZN4llvm3runEv+0x1c)[0x7f05]\n/bin/tool(+0x30)[0x55ac]\n";
        let (text, frames) = split_log(&format!("assertion failed\n{STACK_MARKER}{stack}"));
        assert_eq!(text, "assertion failed");
        let expected = [
            "libdriver.so+0x1234",
            "generated code",
            "libLLVM.so!_ZN4llvm3runEv in llvm::run",
            "tool+0x30",
        ];
        assert_eq!(frames, expected);
    }
}

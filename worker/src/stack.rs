//! Reads the stack that a dying worker printed.
//!
//! This runs on the machine that has the driver, so it notes which build each library is. The host
//! can then find its own copy, and read the debug information that a board has no room or time for.

use std::fs::File;

use object::{Object, ObjectSymbol, ReadCache, SymbolKind};
use serde::{Deserialize, Serialize};

pub(crate) const STACK_MARKER: &str = "\n--- stack of the worker ---\n";
/// The libraries that deliver a signal and implement `abort`, by how their names start.
const SYSTEM_LIBRARIES: [&str; 4] = ["libc.", "libc-", "libpthread", "linux-vdso"];

pub type Library<'a> = object::File<'a, &'a ReadCache<File>>;

/// One frame of a stack, before it is named.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct CodeAddress {
    /// The library's path on the worker's machine.
    pub path: String,
    /// What [`build_of`] gives for that file.
    pub build: Option<String>,
    /// The exported function that the offset counts from. If empty, it counts from the library.
    pub symbol: String,
    pub offset: Option<u64>,
    /// A return address is just past its call, which may be the last instruction of its function.
    pub is_return: bool,
    /// What the library's own symbol table calls the function, for a host that has no copy of it.
    pub function: Option<String>,
}

impl CodeAddress {
    /// Reads `/path/library(symbol+0x12)[0x7f00]`. Code that a driver has generated belongs to no
    /// library, and its address is different every time.
    fn parse(line: &str) -> Option<Self> {
        let (frame, _address) = line.strip_suffix(']')?.rsplit_once('[')?;
        let parts = frame.trim_end().strip_suffix(')').and_then(|own| own.rsplit_once('('));
        let (path, place) = parts.unwrap_or(("generated code", ""));
        let (symbol, offset) = place.split_once('+').unwrap_or((place, ""));
        let offset = u64::from_str_radix(offset.trim_start_matches("0x"), 16).ok();
        Some(Self { path: path.to_owned(), symbol: symbol.to_owned(), offset, ..Self::default() })
    }

    /// The library's file name, without its folder.
    pub fn library(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or(&self.path)
    }
}

/// Tells one build of a library from another: by its build id, or if it has none, by its size.
pub fn build_of(file: &ReadCache<File>) -> Option<String> {
    Some(match Library::parse(file).ok()?.build_id().ok()? {
        Some(id) => String::from_iter(id.iter().map(|byte| format!("{byte:02x}"))),
        None => format!("size {}", object::ReadRef::len(file).ok()?),
    })
}

/// The function that an instruction is inside. The nearest exported symbol of a stripped library
/// would be a wrong name, and would make different crashes look alike.
pub fn function_at<'a>(library: &Library<'a>, instruction: u64) -> Option<&'a str> {
    let mut symbols = library.symbols().chain(library.dynamic_symbols());
    let found = symbols.find(|it| {
        it.kind() == SymbolKind::Text
            && it.is_definition()
            && instruction.checked_sub(it.address()).is_some_and(|within| within < it.size())
    });
    found?.name().ok()
}

/// Fills in what only this machine knows about some addresses in one library.
fn look_up(addresses: &mut [CodeAddress]) -> Option<()> {
    let file = ReadCache::new(File::open(&addresses.first()?.path).ok()?);
    let (library, build) = (Library::parse(&file).ok()?, build_of(&file));
    for address in addresses {
        let offset = address.offset.filter(|_| address.symbol.is_empty());
        let instruction = offset.map(|offset| offset.saturating_sub(address.is_return.into()));
        address.function = instruction.and_then(|at| function_at(&library, at)).map(str::to_owned);
        address.build.clone_from(&build);
    }
    Some(())
}

/// Splits a worker's output into what the driver printed and the stack, innermost frame first.
pub(crate) fn split_log(log: &str) -> (String, Vec<CodeAddress>) {
    let (text, stack) = log.rsplit_once(STACK_MARKER).unwrap_or((log, ""));
    let all = Vec::from_iter(stack.lines().filter_map(CodeAddress::parse));
    // Our signal handler comes first, then the system's return from signals and its `abort`.
    let is_own = |address: &&CodeAddress| address.path == all[0].path;
    let handler = all.iter().take_while(is_own).count();
    let is_system =
        |own: &&CodeAddress| SYSTEM_LIBRARIES.iter().any(|name| own.library().starts_with(name));
    let system = all[handler..].iter().take_while(is_system).count();
    let rest = &all[handler + system..];
    // The worker's own calls into the driver say nothing about the bug.
    let callers = rest.iter().skip(1).take_while(|address| !is_own(address)).count();
    let mut addresses = rest[..rest.len().min(1 + callers)].to_vec();
    for (depth, address) in addresses.iter_mut().enumerate() {
        // Only the frame that the signal interrupted points at its own instruction.
        address.is_return = depth > 0 || system > 1;
    }
    for same_library in addresses.chunk_by_mut(|a, b| a.path == b.path) {
        look_up(same_library);
    }
    (text.trim().to_owned(), addresses)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stack_loses_the_worker_and_the_c_library() {
        let stack = "/bin/tool(+0x10)[0x55aa]\n/bin/tool(+0x20)[0x55ab]\n\
            /lib/libc.so.6(+0x3c050)[0x7f01]\n/lib/libc.so.6(abort+0xd3)[0x7f02]\n\
            /my (old) lib/libdriver.so(+0x1234) [0x7f03]\n[0x7f04]\n\
            /gone/libLLVM.so(_ZN4llvm3runEv+0x1c)[0x7f05]\n/bin/tool(+0x30)[0x55ac]\n";
        let (text, addresses) = split_log(&format!("assertion failed\n{STACK_MARKER}{stack}"));
        assert_eq!(text, "assertion failed");
        let found = addresses.iter().map(|own| (own.library(), &*own.symbol, own.offset));
        let expected = [
            ("libdriver.so", "", Some(0x1234)),
            ("generated code", "", None),
            ("libLLVM.so", "_ZN4llvm3runEv", Some(0x1c)),
        ];
        assert_eq!(Vec::from_iter(found), expected);
    }
}

//! Finds the function, file and line of an address in a library.
//!
//! This runs in the process that supervises the worker, since that is on the machine that has the
//! library. A name is given only if the address is inside that function. The nearest exported symbol
//! of a stripped library would be a wrong name, and would make different crashes look alike.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::SystemTime;

use addr2line::Context;
use addr2line::gimli::{DwarfSections, EndianSlice, NativeEndian, SectionId};
use object::read::elf::ElfFile;
use object::{Endianness, Object, ObjectSection, ObjectSymbol, ReadCache, SymbolKind};

use crate::frame::Frame;

#[cfg(target_pointer_width = "64")]
type Header = object::elf::FileHeader64<Endianness>;
#[cfg(not(target_pointer_width = "64"))]
type Header = object::elf::FileHeader32<Endianness>;
type Elf<'a> = ElfFile<'a, Header, &'a ReadCache<File>>;
type DebugInfo<'a> = Context<EndianSlice<'a, NativeEndian>>;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Address {
    /// The exported function that the offset counts from. If empty, it counts from the library.
    pub symbol: String,
    pub offset: Option<u64>,
    /// A return address is just past its call, which may be the last instruction of its function.
    pub is_return: bool,
}

/// The frames at each address, innermost first. An inlined call gets a frame of its own, so that
/// the names depend little on how the library was optimised.
pub(crate) fn frames_at(path: &Path, addresses: &[Address]) -> Vec<Frame> {
    // Reducing a crash meets the same addresses hundreds of times, and debug information is large.
    type Cache = BTreeMap<(PathBuf, Option<SystemTime>), BTreeMap<Address, Vec<Frame>>>;
    static CACHE: Mutex<Cache> = Mutex::new(Cache::new());
    let modified = path.metadata().and_then(|file| file.modified()).ok();
    let mut cache = CACHE.lock().unwrap_or_else(PoisonError::into_inner);
    let known = cache.entry((path.to_owned(), modified)).or_default();
    if !addresses.iter().all(|address| known.contains_key(address)) {
        known.extend(addresses.iter().cloned().zip(look_up(path, addresses)));
    }
    addresses.iter().flat_map(|address| known[address].clone()).collect()
}

fn look_up(path: &Path, addresses: &[Address]) -> Vec<Vec<Frame>> {
    fn parse(file: &Option<ReadCache<File>>) -> Option<Elf<'_>> {
        Elf::parse(file.as_ref()?).ok()
    }
    let open = |path: &Path| File::open(path).ok().map(ReadCache::new);
    let own_file = open(path);
    let own = parse(&own_file);
    let debug_file = own.as_ref().and_then(|own| open(&debug_path(path, own)?));
    let files = Vec::from_iter(parse(&debug_file).into_iter().chain(own));

    let sections = files.first().and_then(|elf| DwarfSections::load(|id| section(elf, id)).ok());
    let dwarf = sections.as_ref().map(|all| all.borrow(|it| EndianSlice::new(it, NativeEndian)));
    let debug_info = dwarf.and_then(|dwarf| Context::from_dwarf(dwarf).ok());
    let library = path.file_name().unwrap_or_default().to_string_lossy();
    let describe = |address| describe(&library, &files, debug_info.as_ref(), address);
    addresses.iter().map(describe).collect()
}

/// The library's separate file of debug information, in the same tree of folders or else the system's.
fn debug_path(path: &Path, elf: &Elf<'_>) -> Option<PathBuf> {
    let (first, rest) = elf.build_id().ok()??.split_first()?;
    let rest = String::from_iter(rest.iter().map(|byte| format!("{byte:02x}")));
    let name = format!("usr/lib/debug/.build-id/{first:02x}/{rest}.debug");
    path.ancestors().map(|root| root.join(&name)).find(|debug| debug.is_file())
}

fn section<'a>(elf: &Elf<'a>, id: SectionId) -> object::Result<Cow<'a, [u8]>> {
    // These are large, and only say where variables are.
    let is_needed = !matches!(id, SectionId::DebugLoc | SectionId::DebugLocLists);
    let section = elf.section_by_name(id.name()).filter(|_| is_needed);
    section.map_or(Ok(Cow::default()), |section| section.uncompressed_data())
}

fn describe(
    library: &str,
    files: &[Elf<'_>],
    debug_info: Option<&DebugInfo<'_>>,
    address: &Address,
) -> Vec<Frame> {
    let functions = || {
        let all = files.iter().flat_map(|elf| elf.symbols().chain(elf.dynamic_symbols()));
        all.filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.is_definition())
    };
    let exported = Some(address.symbol.as_str()).filter(|symbol| !symbol.is_empty());
    let start = exported.map_or(Some(0), |name| {
        functions().find(|it| it.is_global() && it.name() == Ok(name)).map(|it| it.address())
    });
    let offset = start.zip(address.offset).map(|(start, offset)| start + offset);
    let instruction = offset.map(|offset| offset.saturating_sub(address.is_return.into()));
    let symbol = exported.or_else(|| {
        let at = instruction?;
        functions().find(|it| (it.address()..it.address() + it.size()).contains(&at))?.name().ok()
    });

    let unnamed = Frame { library: library.to_owned(), offset, ..Frame::default() };
    let mut frames = Vec::new();
    let found = debug_info.zip(instruction).map(|(info, at)| info.find_frames(at).skip_all_loads());
    if let Some(Ok(mut inlined)) = found {
        while let Ok(Some(frame)) = inlined.next() {
            let function = frame.function.and_then(|it| Some(demangle(&it.raw_name().ok()?)));
            let place = frame.location.and_then(|it| Some(format!("{}:{}", it.file?, it.line?)));
            frames.push(Frame { function, place, ..unnamed.clone() });
        }
    }
    // The symbol table names the outermost function the same with and without debug information.
    let outermost = frames.pop().unwrap_or(unnamed);
    frames.push(Frame { function: symbol.map(demangle).or(outermost.function), ..outermost });
    frames
}

fn demangle(symbol: &str) -> String {
    if let Ok(name) = rustc_demangle::try_demangle(symbol) {
        return format!("{name:#}");
    }
    // Optimisers add suffixes such as `.isra.0` and `.cold`, which differ between builds.
    let symbol = symbol.split('.').next().unwrap_or(symbol);
    let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
    let mangled = cpp_demangle::Symbol::new(symbol).ok().filter(|_| symbol.starts_with("_Z"));
    mangled.and_then(|name| name.demangle(&options).ok()).unwrap_or_else(|| symbol.to_owned())
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    const SOURCE: &str = "int exported(int x) { return x + 1; }\n\
        static int hidden(int x) { return x * 3; }\n\
        int (*pointer)(int) = hidden;\n";

    #[test]
    fn a_name_is_given_only_if_the_address_is_in_that_function() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("a.c"), SOURCE).unwrap();
        let build = |name: &str, flag: &str| {
            let mut cc = Command::new("cc");
            cc.args(["-shared", "-fPIC", "a.c", flag, "-o", name]).current_dir(&folder);
            assert!(cc.status().unwrap().success());
            folder.path().join(name)
        };
        let (debug, stripped) = (build("debug.so", "-g"), build("stripped.so", "-s"));
        let file = ReadCache::new(File::open(&debug).unwrap());
        let elf = Elf::parse(&file).unwrap();
        let start = |name| elf.symbol_by_name(name).unwrap().address();
        let frame = |path: &Path, symbol: &str, offset| {
            let address =
                Address { symbol: symbol.to_owned(), offset: Some(offset), is_return: false };
            frames_at(path, &[address]).remove(0)
        };

        let hidden = frame(&debug, "", start("hidden") + 4);
        assert_eq!(hidden.function.as_deref(), Some("hidden"));
        assert!(hidden.place.unwrap().ends_with("a.c:2"));
        let exported = frame(&debug, "exported", 4);
        assert_eq!(exported.offset, Some(start("exported") + 4));
        assert!(exported.place.unwrap().ends_with("a.c:1"));

        assert_eq!(frame(&stripped, "", start("hidden") + 4).function, None);
        let exported = frame(&stripped, "", start("exported") + 4);
        assert_eq!((exported.function.as_deref(), exported.place), (Some("exported"), None));
    }

    #[test]
    fn names_lose_what_the_optimiser_added() {
        assert_eq!(demangle("nir_lower.part.0.isra.3"), "nir_lower");
        assert_eq!(demangle("_ZN3aco8validateEi.cold"), "aco::validate");
    }
}

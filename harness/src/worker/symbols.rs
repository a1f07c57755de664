//! Finds the function, file and line of an address in a library.
//!
//! The worker may be on another machine, so a file here is used only if it is the same build as the
//! library there. Any other would give wrong names.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use addr2line::Context;
use addr2line::gimli::{DwarfSections, EndianSlice, NativeEndian, SectionId};
use object::{Object, ObjectSection, ObjectSymbol, ReadCache};
use spvfuzz_worker::Frame;
use spvfuzz_worker::stack::{CodeAddress, Library, build_of, function_at};

const MAX_FRAMES: usize = 16;

type DebugInfo<'a> = Context<EndianSlice<'a, NativeEndian>>;

/// The frames of a stack, innermost first. An inlined call gets a frame of its own, so that the
/// names depend little on how the library was optimised. `folder` has copies of the libraries.
pub(super) fn frames(stack: &[CodeAddress], folder: Option<&Path>) -> Vec<Frame> {
    // Reducing a crash meets the same addresses hundreds of times, and debug information is large.
    type Cache = BTreeMap<Option<PathBuf>, BTreeMap<CodeAddress, Vec<Frame>>>;
    static CACHE: Mutex<Cache> = Mutex::new(Cache::new());
    let mut cache = CACHE.lock().unwrap_or_else(PoisonError::into_inner);
    let known = cache.entry(folder.map(Path::to_owned)).or_default();
    for addresses in stack.chunk_by(|a, b| a.path == b.path) {
        if !addresses.iter().all(|address| known.contains_key(address)) {
            known.extend(addresses.iter().cloned().zip(look_up(addresses, folder)));
        }
    }
    stack.iter().flat_map(|address| known[address].clone()).take(MAX_FRAMES).collect()
}

/// The addresses are all in one library.
fn look_up(addresses: &[CodeAddress], folder: Option<&Path>) -> Vec<Vec<Frame>> {
    let copies = copies(&addresses[0], folder);
    let files = Vec::from_iter(copies.iter().filter_map(|file| Library::parse(file).ok()));
    let with_debug_info = files.iter().find(|file| file.has_debug_symbols());
    let sections = with_debug_info.and_then(|elf| DwarfSections::load(|id| section(elf, id)).ok());
    let dwarf = sections.as_ref().map(|all| all.borrow(|it| EndianSlice::new(it, NativeEndian)));
    let debug_info = dwarf.and_then(|dwarf| Context::from_dwarf(dwarf).ok());
    addresses.iter().map(|address| describe(&files, debug_info.as_ref(), address)).collect()
}

/// The files here that are the address's library or its separate debug information.
fn copies(address: &CodeAddress, folder: Option<&Path>) -> Vec<ReadCache<File>> {
    let Some((first, rest)) = address.build.as_ref().and_then(|id| id.split_at_checked(2)) else {
        return Vec::new();
    };
    let (path, debug) =
        (Path::new(&address.path), format!("usr/lib/debug/.build-id/{first}/{rest}.debug"));
    let in_folder = [&debug, address.library(), address.path.trim_start_matches('/')];
    let in_folder = folder.into_iter().flat_map(|folder| in_folder.map(|name| folder.join(name)));
    let here = path.ancestors().map(|root| root.join(&debug)).chain([path.to_owned()]);
    let files = in_folder.chain(here).filter(|path| path.is_file()).flat_map(File::open);
    files.map(ReadCache::new).filter(|file| build_of(file) == address.build).collect()
}

fn section<'a>(elf: &Library<'a>, id: SectionId) -> object::Result<Cow<'a, [u8]>> {
    // These are large, and only say where variables are.
    let is_needed = !matches!(id, SectionId::DebugLoc | SectionId::DebugLocLists);
    let section = elf.section_by_name(id.name()).filter(|_| is_needed);
    section.map_or(Ok(Cow::default()), |section| section.uncompressed_data())
}

fn describe(
    files: &[Library<'_>],
    debug_info: Option<&DebugInfo<'_>>,
    address: &CodeAddress,
) -> Vec<Frame> {
    let exported = Some(address.symbol.as_str()).filter(|symbol| !symbol.is_empty());
    let start = exported.map_or(Some(0), |name| {
        let mut all = files.iter().flat_map(|elf| elf.dynamic_symbols().chain(elf.symbols()));
        let found = all.find(|it| it.is_definition() && it.is_global() && it.name() == Ok(name));
        found.map(|it| it.address())
    });
    let offset = start.zip(address.offset).and_then(|(start, offset)| start.checked_add(offset));
    let instruction = offset.map(|offset| offset.saturating_sub(address.is_return.into()));
    let in_copy = || files.iter().find_map(|file| function_at(file, instruction?));
    let symbol = exported.or(address.function.as_deref()).or_else(in_copy);

    let unnamed = Frame { library: address.library().to_owned(), offset, ..Frame::default() };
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
    fn a_name_is_given_only_for_an_address_in_that_function_of_that_build() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("a.c"), SOURCE).unwrap();
        let script = "mkdir debug other && cc -shared -fPIC -Wl,--build-id -g a.c -o debug/a.so &&
            cc -shared -fPIC -Wl,--build-id -g -Dx=y a.c -o other/a.so && strip debug/a.so -o a.so";
        let built = Command::new("sh").args(["-c", script]).current_dir(&folder).status();
        assert!(built.unwrap().success());
        let [debug, other, stripped] = ["debug", "other", "a.so"].map(|it| folder.path().join(it));
        let file = ReadCache::new(File::open(debug.join("a.so")).unwrap());
        let elf = Library::parse(&file).unwrap();
        let start = |name| elf.symbol_by_name(name).unwrap().address();
        let frame = |copies: &Path, symbol: &str, offset| {
            let (path, symbol) = (stripped.display().to_string(), symbol.to_owned());
            let (build, offset) = (build_of(&file), Some(offset));
            let address = CodeAddress { path, build, symbol, offset, ..CodeAddress::default() };
            frames(&[address], Some(copies)).remove(0)
        };

        let hidden = frame(&debug, "", start("hidden") + 4);
        assert_eq!(hidden.function.as_deref(), Some("hidden"));
        assert!(hidden.place.unwrap().ends_with("a.c:2"));
        let exported = frame(&debug, "exported", 4);
        assert_eq!(exported.offset, Some(start("exported") + 4));
        assert!(exported.place.unwrap().ends_with("a.c:1"));

        assert_eq!(frame(&other, "", start("hidden") + 4).function, None);
        let exported = frame(&other, "", start("exported") + 4);
        assert_eq!((exported.function.as_deref(), exported.place), (Some("exported"), None));
    }

    #[test]
    fn names_lose_what_the_optimiser_added() {
        assert_eq!(demangle("nir_lower.part.0.isra.3"), "nir_lower");
        assert_eq!(demangle("_ZN3aco8validateEi.cold"), "aco::validate");
    }
}

//! Lists the files to test.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::{Cause, Error, FileType};

/// A file to [`load`](super::load), or a path that cannot be used.
pub type Entry = Result<PathBuf, Error>;

/// Shaders, and scripts of shaders, in forms that are not read.
const OTHER_SHADERS: &str = "glsl vs fs cs vsh fsh hlsl wgsl slang metal msl spirv spvtxt";

#[derive(Default)]
pub struct Found {
    pub entries: Vec<Entry>,
    /// The other files of the folders that look like shaders.
    pub passed_over: Vec<PathBuf>,
}

/// The files that `paths` name or hold, sorted. Each comes once, however many links lead to it.
/// Within a folder, files of other types are passed over, as are hidden files and folders.
pub fn discover(paths: &[impl AsRef<Path>]) -> Found {
    let mut roots: Vec<_> = paths.iter().map(|path| path.as_ref().to_owned()).collect();
    roots.sort();
    roots.dedup();
    let mut walk = Walk::default();
    for root in roots {
        let is_folder = fs::metadata(&root).map(|metadata| metadata.is_dir()).map_err(Cause::bad);
        match is_folder
            .and_then(|is_folder| if is_folder { Ok(()) } else { FileType::of(&root).map(drop) })
        {
            Ok(()) => walk.visit(root),
            Err(cause) => walk.entries.push(Err(Error::new(&root, cause))),
        }
    }
    // Links come last, so that a file goes by its own name where it has one.
    while let Some(link) = walk.links.pop_first() {
        walk.visit(link);
    }
    walk.entries.sort_by_cached_key(|entry| entry.clone().unwrap_or_else(|error| error.path));
    walk.passed_over.sort();
    Found { entries: walk.entries, passed_over: walk.passed_over }
}

fn looks_like_a_shader(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    let is_module = || {
        let mut start = [0; 4];
        fs::File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
            && [u32::from_le_bytes(start), u32::from_be_bytes(start)].contains(&spirv::MAGIC_NUMBER)
    };
    path.is_file()
        && (OTHER_SHADERS.split(' ').any(|known| extension.eq_ignore_ascii_case(known))
            || is_module())
}

#[derive(Default)]
struct Walk {
    entries: Vec<Entry>,
    passed_over: Vec<PathBuf>,
    seen: BTreeSet<PathBuf>,
    links: BTreeSet<PathBuf>,
}

impl Walk {
    fn visit(&mut self, start: PathBuf) {
        let mut pending = vec![start];
        while let Some(path) = pending.pop() {
            let is_folder = path.is_dir();
            if !is_folder && FileType::of(&path).is_err() {
                self.passed_over.extend(Some(path).filter(|path| looks_like_a_shader(path)));
                continue;
            }
            if let Err(cause) = self.enter(&path, is_folder, &mut pending) {
                self.entries.push(Err(Error::new(&path, Cause::bad(cause))));
            }
        }
    }

    fn enter(
        &mut self,
        path: &Path,
        is_folder: bool,
        pending: &mut Vec<PathBuf>,
    ) -> io::Result<()> {
        if !self.seen.insert(path.canonicalize()?) {
            return Ok(());
        }
        if !is_folder {
            self.entries.push(Ok(path.to_owned()));
            return Ok(());
        }
        for child in fs::read_dir(path)? {
            let child = child?;
            if child.file_name().as_encoded_bytes().starts_with(b".") {
                continue;
            }
            if child.file_type()?.is_symlink() {
                self.links.insert(child.path());
            } else {
                pending.push(child.path());
            }
        }
        Ok(())
    }
}

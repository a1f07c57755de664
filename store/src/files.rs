//! Reading and writing files, with errors that name them.

use std::fs;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub const FINDING_FILE: &str = "finding.json";
/// The version of `summary.json`.
pub const SUMMARY_FORMAT: u32 = 1;

pub fn read(path: &Path) -> Result<Vec<u8>> {
    spvfuzz_job::files::read(path).with_context(|| path.display().to_string())
}

/// Its lines end in `\n`, however they did in the file. It may have any size, as a summary may.
pub fn read_text(path: &Path) -> Result<String> {
    let name = || path.display().to_string();
    // Opening a named pipe would block.
    ensure!(fs::metadata(path).with_context(name)?.is_file(), "{}: not a regular file", name());
    let bytes = fs::read(path).with_context(name)?;
    Ok(spvfuzz_job::files::decode_text(&bytes).replace("\r\n", "\n").replace('\r', "\n"))
}

/// Writes a file that the user named, which may be a device or a link.
pub fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    fs::write(path, contents).with_context(|| format!("cannot write {}", path.display()))
}

/// Fails as `write` would, and changes nothing.
pub fn check_writable(path: &Path) -> Result<()> {
    let opened = match fs::metadata(path) {
        Ok(metadata) if metadata.is_file() || metadata.is_dir() => {
            fs::File::options().append(true).open(path).map(drop)
        }
        // Opening a pipe would block, and closing it would end its reader.
        Ok(_) => Ok(()),
        Err(_) if path.is_symlink() => fs::File::create(path).map(drop),
        Err(_) => fs::File::create(path).and_then(|_| fs::remove_file(path)),
    };
    opened.with_context(|| format!("cannot write {}", path.display()))
}

pub fn create_folder(path: &Path) -> Result<()> {
    fs::create_dir_all(path).with_context(|| format!("cannot create {}", path.display()))
}

fn write_to_disk(path: &Path, contents: &[u8]) -> std::io::Result<()> {
    let mut file = fs::File::create(path)?;
    file.write_all(contents)?;
    file.sync_all()
}

/// Leaves the old contents or the new, whatever happens on the way.
pub fn replace(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    let draft = path.with_added_extension("part");
    let written = write_to_disk(&draft, contents.as_ref()).and_then(|()| fs::rename(&draft, path));
    if written.is_err() {
        fs::remove_file(&draft).ok();
    }
    written.with_context(|| format!("cannot write {}", path.display()))
}

/// The names and contents of a folder's files.
pub type Contents = Vec<(String, Vec<u8>)>;

/// The files in a folder and in the folders below it. Links are left out, as they may lead anywhere.
pub fn read_folder(folder: &Path) -> Result<Contents> {
    let mut contents = Contents::new();
    for entry in fs::read_dir(folder).with_context(|| folder.display().to_string())? {
        let entry = entry?;
        let (path, name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
        if entry.file_type()?.is_dir() {
            let within = read_folder(&path)?.into_iter();
            contents.extend(within.map(|(own, bytes)| (format!("{name}/{own}"), bytes)));
        } else if entry.file_type()?.is_file() {
            contents.push((name, fs::read(&path).with_context(|| path.display().to_string())?));
        }
    }
    Ok(contents)
}

/// Makes a folder appear whole or not at all. One that exists is replaced.
pub fn publish_folder(path: &Path, contents: &Contents) -> Result<()> {
    let draft = path.with_added_extension("part");
    fs::remove_dir_all(&draft).ok();
    let written = fs::create_dir_all(&draft)
        .and_then(|()| {
            contents.iter().try_for_each(|(name, bytes)| {
                let file = draft.join(name);
                file.parent().map_or(Ok(()), fs::create_dir_all)?;
                write_to_disk(&file, bytes)
            })
        })
        .and_then(|()| {
            fs::remove_dir_all(path).ok();
            fs::rename(&draft, path)
        });
    if written.is_err() {
        fs::remove_dir_all(&draft).ok();
    }
    written.with_context(|| format!("cannot write {}", path.display()))
}

pub fn json(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).expect("our formats are plain data") + "\n"
}

/// Reads one of our JSON files, whose `format` may be at most `newest`.
pub fn read_json<T: DeserializeOwned>(path: &Path, newest: u32) -> Result<T> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u32,
    }
    let text = read_text(path)?;
    let parse = || {
        let Versioned { format } = serde_json::from_str(&text)?;
        ensure!(format <= newest, "it has format {format}; this release reads up to {newest}");
        Ok(serde_json::from_str(&text)?)
    };
    parse().with_context(|| path.display().to_string())
}

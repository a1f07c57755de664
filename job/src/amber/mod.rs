//! AmberScript in and out. `docs/inputs.md` says what is accepted, and lists our extensions.

pub(crate) mod keywords;
mod read;
mod structs;
#[cfg(test)]
mod tests;
mod write;

use std::io;
use std::path::Path;

use crate::Job;
use crate::files;
pub use crate::input_error::{Error, ErrorKind};
pub use write::{WriteError, extensions_needed, requirements, write};

/// The buffer that Amber attaches to every pipeline with no colour attachment.
const DEFAULT_ATTACHMENT: &str = "framebuffer";

/// Reads a script and builds its shaders. Files that it names are looked for beside `path`.
pub fn parse(text: &str, path: &Path) -> Result<Job, Error> {
    let folder = path.parent().unwrap_or(Path::new(""));
    read::read(text, &|name| files::read(&folder.join(name)))?.into_job(folder)
}

/// The same for a script whose files come from `read`, by the names that it gives them.
pub fn parse_with(text: &str, read: &dyn Fn(&str) -> io::Result<Vec<u8>>) -> Result<Job, Error> {
    read::read(text, read)?.into_job(Path::new(""))
}

/// Makes every check of [`parse`] that needs no tool and no other file.
pub fn check_syntax(text: &str) -> Result<(), Error> {
    read::read(text, &|_| Err(io::ErrorKind::NotFound.into())).map(drop)
}

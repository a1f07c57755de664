//! Reads a user's file without trusting its size or its kind.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

/// The largest script, shader or data file.
pub const MAX_FILE_BYTES: usize = 64 << 20;

pub fn read(path: &Path) -> io::Result<Vec<u8>> {
    // Opening a named pipe would block, so this comes first.
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() {
        return Err(io::Error::other("not a regular file"));
    }
    if metadata.len() > MAX_FILE_BYTES as u64 {
        let limit = MAX_FILE_BYTES >> 20;
        return Err(io::Error::other(format!("the file is over the limit of {limit} MiB")));
    }
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_FILE_BYTES as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Text as editors save it: UTF-8 or UTF-16 with a byte-order mark, or UTF-8 without one.
/// Other encodings keep their ASCII, which is all that matters outside comments.
pub fn decode_text(bytes: &[u8]) -> String {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&rest.as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>())
    };
    match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => String::from_utf8_lossy(rest).into_owned(),
    }
}

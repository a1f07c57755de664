//! Any bytes are read as a Fossilize archive, or refused.

#![no_main]

use std::io::{BufReader, Cursor};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut file = BufReader::new(Cursor::new(bytes));
    if let Ok(index) = spvfuzz_job::fossil::Index::of(&mut file) {
        index.pipelines.iter().for_each(|&(_, offset)| _ = index.pipeline(&mut file, offset));
    }
});

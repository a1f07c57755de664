//! Tests of whole submissions, which need no driver.

mod listing;
mod programs;

use crate::memory::Overlay;
use crate::packets;
use crate::recording::Recording;

/// The files of `testdata/` whose names end in `.recording` hold submissions of RADV, for programs
/// whose outputs the reference accepted.
#[test]
fn recorded_submissions_give_their_recorded_outputs() {
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/testdata")).unwrap();
    let mut paths = Vec::from_iter(folder.map(|entry| entry.unwrap().path()));
    paths.retain(|path| path.extension().is_some_and(|own| own == "recording"));
    assert!(!paths.is_empty());
    for path in paths {
        let recording = Recording::parse(&std::fs::read_to_string(&path).unwrap());
        let mut memory = Overlay::of(recording.before);
        assert_eq!(packets::run(&mut memory, &recording.buffers).err(), None, "{}", path.display());
        assert!(
            !recording.after.is_empty() && memory.changes() == recording.after,
            "{}",
            path.display()
        );
    }
}

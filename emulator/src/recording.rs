//! Saves submissions, so that tests can run a real driver's work on a machine that lacks the driver.
//!
//! A recording is text. Each line is `run ADDRESS WORDS` for a command buffer, `before ADDRESS BYTES`
//! for a page that the submission uses, or `after ADDRESS BYTES` for one that it changes.

use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::memory::{Memory, Overlay, Pages};
use crate::packets::{self, CommandBuffer};
use crate::{Result, not_run};

/// Names the folder that gets a numbered file for each submission.
const VARIABLE: &str = "SPVFUZZ_EMULATOR_RECORD";

#[derive(Default)]
pub struct Recording {
    pub buffers: Vec<CommandBuffer>,
    pub before: Pages,
    pub after: Pages,
}

pub fn save_if_asked(memory: &mut dyn Memory, buffers: &[CommandBuffer]) -> Result<()> {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    let Some(folder) = std::env::var_os(VARIABLE) else { return Ok(()) };
    let mut copy = Overlay::on(memory);
    packets::run(&mut copy, buffers)?;
    let (buffers, after) = (buffers.to_vec(), copy.changes());
    let name =
        format!("{}-{:04}.recording", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
    let path = Path::new(&folder).join(name);
    let recording = Recording { buffers, before: copy.original, after };
    if let Err(error) = std::fs::write(&path, recording.to_text()) {
        not_run!("cannot write {}: {error}", path.display());
    }
    Ok(())
}

impl Recording {
    fn to_text(&self) -> String {
        let mut text = String::new();
        for CommandBuffer { address, words } in &self.buffers {
            text += &format!("run {address:x} {words:x}\n");
        }
        for (label, pages) in [("before", &self.before), ("after", &self.after)] {
            for (address, page) in pages {
                text += &format!("{label} {address:x} ");
                text.extend(page.iter().map(|byte| format!("{byte:02x}")));
                text.push('\n');
            }
        }
        text
    }

    #[cfg(test)]
    pub fn parse(text: &str) -> Self {
        let number = |digits: &str| u64::from_str_radix(digits, 16).unwrap();
        let mut recording = Self::default();
        for line in text.lines() {
            let [label, address, rest] = line.split(' ').collect::<Vec<_>>().try_into().unwrap();
            let address = number(address);
            let page = || std::array::from_fn(|at| number(&rest[2 * at..][..2]) as u8);
            match label {
                "before" => recording.before.extend([(address, page())]),
                "after" => recording.after.extend([(address, page())]),
                _ => recording.buffers.push(CommandBuffer { address, words: number(rest) as u32 }),
            }
        }
        recording
    }
}

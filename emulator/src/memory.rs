//! The GPU's address space, as the rest of the emulator sees it.

use std::collections::btree_map::{BTreeMap, Entry};
use std::ops::Range;

use crate::{Result, not_run};

/// The driver sign-extends addresses, and the hardware ignores the bits above these.
pub const ADDRESS_MASK: u64 = (1 << 48) - 1;

pub trait Memory {
    fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result<()>;

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<()>;

    fn word(&mut self, address: u64) -> Result<u32> {
        let mut bytes = [0; 4];
        self.read(address, &mut bytes)?;
        Ok(u32::from_le_bytes(bytes))
    }
}

pub const PAGE_BYTES: usize = 64;
pub type Page = [u8; PAGE_BYTES];
pub type Pages = BTreeMap<u64, Page>;

/// Memory that keeps its writes to itself, and remembers what it first found in each page.
#[derive(Default)]
pub struct Overlay<'a> {
    base: Option<&'a mut dyn Memory>,
    pub original: Pages,
    current: Pages,
}

impl<'a> Overlay<'a> {
    pub fn on(base: &'a mut dyn Memory) -> Self {
        Self { base: Some(base), ..Self::default() }
    }

    /// Only these pages are mapped.
    #[cfg(test)]
    pub fn of(pages: Pages) -> Self {
        Self { base: None, original: pages.clone(), current: pages }
    }

    /// The pages that now differ from the original.
    pub fn changes(&self) -> Pages {
        let changed = self.current.iter().filter(|(start, page)| self.original[start] != **page);
        changed.map(|(start, page)| (*start, *page)).collect()
    }

    /// Calls `visit` with each piece of the pages that an access covers, and its place in the access.
    fn visit(
        &mut self,
        address: u64,
        length: usize,
        mut visit: impl FnMut(&mut [u8], Range<usize>),
    ) -> Result<()> {
        let mut done = 0;
        while done < length {
            let at = (address & ADDRESS_MASK) + done as u64;
            let offset = at as usize % PAGE_BYTES;
            let page = match (self.current.entry(at - offset as u64), &mut self.base) {
                (Entry::Occupied(entry), _) => entry.into_mut(),
                (Entry::Vacant(entry), Some(base)) => {
                    let mut page = [0; PAGE_BYTES];
                    base.read(*entry.key(), &mut page)?;
                    self.original.insert(*entry.key(), page);
                    entry.insert(page)
                }
                (Entry::Vacant(_), None) => not_run!("an access to unmapped memory"),
            };
            let count = (length - done).min(PAGE_BYTES - offset);
            visit(&mut page[offset..offset + count], done..done + count);
            done += count;
        }
        Ok(())
    }
}

impl Memory for Overlay<'_> {
    fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result<()> {
        self.visit(address, bytes.len(), |piece, place| bytes[place].copy_from_slice(piece))
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<()> {
        self.visit(address, bytes.len(), |piece, place| piece.copy_from_slice(&bytes[place]))
    }
}

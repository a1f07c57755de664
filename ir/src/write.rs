//! Writes a module. One that was not edited comes out word for word as it was read.

use crate::{Id, Inst, InstRef, Module};

/// A little-endian SPIR-V file.
pub fn bytes_from_words(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

fn encode(inst: &Inst, words: &mut Vec<u32>) {
    let start = words.len();
    words.push(0);
    words.extend(inst.ty.into_iter().chain(inst.result).map(|id| id.0));
    words.extend(inst.words_from(0));
    words[start] = ((words.len() - start) as u32) << 16 | u32::from(inst.opcode());
}

impl Module {
    /// Every instruction in layout order, but for `OpLine` and `OpNoLine`.
    pub fn all_insts(&self) -> impl Iterator<Item = InstRef> + '_ {
        let globals = self.sections.iter().flatten().copied();
        globals.chain(self.function_order.iter().flat_map(|&id| self.function_insts(id)))
    }

    /// Every instruction of a function, its frame and labels included.
    pub fn function_insts(&self, id: Id) -> impl Iterator<Item = InstRef> + '_ {
        let function = self.function(id);
        let params = function.params.iter().filter_map(|&param| self.def_ref(param));
        let blocks = function.blocks.iter().flat_map(|&label| {
            self.def_ref(label).into_iter().chain(self.block(label).insts.iter().copied())
        });
        self.def_ref(id)
            .into_iter()
            .chain(params)
            .chain(blocks)
            .chain(function.tail.iter().copied())
    }

    pub fn to_words(&self) -> Vec<u32> {
        let mut words = Vec::with_capacity(self.slots.len() * 5);
        words.extend(self.header);
        let mut after_merge = false;
        for handle in self.all_insts() {
            let slot = &self.slots[handle.index()];
            // Nothing may stand between a merge instruction and its branch.
            if !after_merge {
                slot.lines.iter().for_each(|line| encode(line, &mut words));
            }
            encode(&slot.inst, &mut words);
            after_merge = slot.inst.is_merge();
        }
        self.trailing_lines.iter().for_each(|line| encode(line, &mut words));
        words
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        bytes_from_words(&self.to_words())
    }
}

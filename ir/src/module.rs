//! How a module is stored, and the look-ups that need no analysis.

use std::fmt;
use std::ops::Index;
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;
use spirv::Op;

use crate::analysis::Uniformity;
use crate::id_table::IdTable;
use crate::{CallGraph, Cfg, Id, Inst, InstRef, Operand};

/// A SPIR-V version as (major, minor).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Version(pub u8, pub u8);

impl Version {
    /// Reads the second word of a module's header.
    pub fn from_word(word: u32) -> Self {
        Self((word >> 16) as u8, (word >> 8) as u8)
    }

    pub fn word(self) -> u32 {
        u32::from(self.0) << 16 | u32::from(self.1) << 8
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

/// The parts of a module that come before its functions, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Section {
    Capabilities,
    Extensions,
    Imports,
    MemoryModel,
    EntryPoints,
    ExecutionModes,
    Sources,
    Names,
    Processes,
    Annotations,
    /// Types, constants, global variables and module-level extended instructions.
    Globals,
}

const SECTION_COUNT: usize = Section::Globals as usize + 1;

/// Where an instruction stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Section(Section),
    /// Part of a function's frame: its `OpFunction`, a parameter, a label or its end.
    Function(Id),
    Block {
        label: Id,
        index: u32,
    },
    Removed,
}

#[derive(Clone, Debug)]
pub(crate) struct Slot {
    pub inst: Inst,
    pub place: Place,
    /// The `OpLine` and `OpNoLine` just before it. Kept here so that no edit has to step over them.
    pub lines: Vec<Inst>,
}

#[derive(Clone, Debug, Default)]
pub struct Function {
    pub(crate) params: Vec<Id>,
    pub(crate) blocks: Vec<Id>,
    /// `OpFunctionEnd`, then any non-semantic instructions before the next function.
    pub(crate) tail: Vec<InstRef>,
    pub(crate) opaque: bool,
    pub(crate) size: usize,
    pub(crate) cfg: OnceLock<Arc<Cfg>>,
}

impl Function {
    pub fn params(&self) -> &[Id] {
        &self.params
    }

    /// The labels of its blocks in layout order, the entry block first. Empty for an import.
    pub fn blocks(&self) -> &[Id] {
        &self.blocks
    }

    /// How many instructions its blocks hold.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Whether it holds an instruction whose ids cannot be told. Such a function is not edited.
    pub fn is_opaque(&self) -> bool {
        self.opaque
    }
}

#[derive(Clone, Debug)]
pub struct Block {
    pub(crate) function: Id,
    pub(crate) insts: Vec<InstRef>,
}

impl Block {
    pub fn function(&self) -> Id {
        self.function
    }

    /// Everything after the label, up to and with the terminator.
    pub fn insts(&self) -> &[InstRef] {
        &self.insts
    }
}

/// A SPIR-V module. Index it with an [`InstRef`] to get an instruction.
#[derive(Clone, Debug)]
pub struct Module {
    pub(crate) header: [u32; 5],
    pub(crate) slots: Vec<Slot>,
    pub(crate) sections: [Vec<InstRef>; SECTION_COUNT],
    pub(crate) function_order: Vec<Id>,
    pub(crate) functions: FxHashMap<Id, Function>,
    pub(crate) blocks: IdTable<Block>,
    /// One more than the defining instruction's index; zero for none.
    pub(crate) defs: Vec<u32>,
    pub(crate) uses: IdTable<Vec<InstRef>>,
    /// The uses that are names or decorations. A buffer may have thousands of other uses.
    pub(crate) annotated_by: IdTable<Vec<InstRef>>,
    /// Only ever added to, so an entry may since have been removed or have changed its opcode.
    pub(crate) by_op: FxHashMap<Op, Vec<InstRef>>,
    /// The first undecorated declaration of each type and constant, keyed without its result id.
    pub(crate) declared: FxHashMap<Inst, Id>,
    pub(crate) calls: OnceLock<Arc<CallGraph>>,
    pub(crate) uniformity: OnceLock<Arc<Uniformity>>,
    pub(crate) has_convergent_code: OnceLock<bool>,
    pub(crate) trailing_lines: Vec<Inst>,
}

impl Index<InstRef> for Module {
    type Output = Inst;

    fn index(&self, inst: InstRef) -> &Inst {
        &self.slots[inst.index()].inst
    }
}

impl Module {
    /// One with no instruction, for an editor to fill.
    pub fn empty(version: Version) -> Self {
        Self::with_header([spirv::MAGIC_NUMBER, version.word(), 0, 1, 0])
    }

    pub(crate) fn with_header(header: [u32; 5]) -> Self {
        Self {
            header,
            slots: Vec::new(),
            sections: Default::default(),
            function_order: Vec::new(),
            functions: FxHashMap::default(),
            blocks: IdTable::default(),
            defs: Vec::new(),
            uses: IdTable::default(),
            annotated_by: IdTable::default(),
            by_op: FxHashMap::default(),
            declared: FxHashMap::default(),
            calls: OnceLock::new(),
            uniformity: OnceLock::new(),
            has_convergent_code: OnceLock::new(),
            trailing_lines: Vec::new(),
        }
    }

    pub fn version(&self) -> Version {
        Version::from_word(self.header[1])
    }

    /// One more than the largest id that may be in use.
    pub fn bound(&self) -> u32 {
        self.header[3]
    }

    /// One more than the largest [`InstRef`] handed out.
    pub fn inst_bound(&self) -> u32 {
        self.slots.len() as u32
    }

    pub fn section(&self, section: Section) -> &[InstRef] {
        &self.sections[section as usize]
    }

    pub fn section_insts(&self, section: Section) -> impl Iterator<Item = &Inst> {
        self.section(section).iter().map(|&inst| &self[inst])
    }

    /// The ids of the functions in layout order.
    pub fn functions(&self) -> &[Id] {
        &self.function_order
    }

    pub fn is_function(&self, id: Id) -> bool {
        self.functions.contains_key(&id)
    }

    pub fn is_block(&self, id: Id) -> bool {
        self.blocks.contains_key(&id)
    }

    /// Panics unless `id` is a function. Reading checks that calls and entry points name one.
    pub fn function(&self, id: Id) -> &Function {
        &self.functions[&id]
    }

    /// Panics unless `label` is a block. Reading checks that branches, merges and phis name one.
    pub fn block(&self, label: Id) -> &Block {
        &self.blocks[&label]
    }

    /// The instructions of every block of a function, without the labels.
    pub fn body(&self, function: Id) -> impl Iterator<Item = InstRef> + '_ {
        let blocks = self.function(function).blocks.iter();
        blocks.flat_map(|&label| self.block(label).insts.iter().copied())
    }

    pub fn def_ref(&self, id: Id) -> Option<InstRef> {
        self.defs.get(id.index())?.checked_sub(1).map(InstRef)
    }

    pub fn def(&self, id: Id) -> Option<&Inst> {
        Some(&self[self.def_ref(id)?])
    }

    pub fn op_of(&self, id: Id) -> Option<Op> {
        Some(self.def(id)?.op)
    }

    /// The result type of the instruction that defines `id`.
    pub fn type_of(&self, id: Id) -> Option<Id> {
        self.def(id)?.ty
    }

    /// The instructions that mention `id`, once for each mention: names, decorations and uses as a
    /// result type included. The order is arbitrary, but the same for the same edits.
    pub fn uses(&self, id: Id) -> &[InstRef] {
        self.uses.get(&id).map_or(&[], Vec::as_slice)
    }

    /// Every instruction that has had this opcode, for sampling. Check the one that you draw.
    pub fn candidates_with_op(&self, op: Op) -> &[InstRef] {
        self.by_op.get(&op).map_or(&[], Vec::as_slice)
    }

    pub fn place(&self, inst: InstRef) -> Place {
        self.slots.get(inst.index()).map_or(Place::Removed, |slot| slot.place)
    }

    /// The label of the block that holds `inst`, and its index there.
    pub fn position(&self, inst: InstRef) -> Option<(Id, usize)> {
        match self.place(inst) {
            Place::Block { label, index } => Some((label, index as usize)),
            _ => None,
        }
    }

    pub fn block_of(&self, inst: InstRef) -> Option<Id> {
        Some(self.position(inst)?.0)
    }

    pub fn function_of(&self, inst: InstRef) -> Option<Id> {
        match self.place(inst) {
            Place::Function(function) => Some(function),
            Place::Block { label, .. } => Some(self.block(label).function),
            Place::Section(_) | Place::Removed => None,
        }
    }

    /// Stores an instruction and indexes its result and uses. The caller lists it in its place.
    pub(crate) fn store(&mut self, inst: Inst, place: Place, lines: Vec<Inst>) -> InstRef {
        let handle = InstRef(self.inst_bound());
        self.by_op.entry(inst.op).or_default().push(handle);
        self.slots.push(Slot { inst, place, lines });
        self.link(handle);
        handle
    }

    pub(crate) fn link(&mut self, handle: InstRef) {
        let inst = &self.slots[handle.index()].inst;
        if let Some(result) = inst.result {
            self.defs.resize(self.defs.len().max(result.index() + 1), 0);
            self.defs[result.index()] = handle.0 + 1;
        }
        for id in mentions(inst) {
            self.uses.entry(id).or_default().push(handle);
            if is_annotation(inst.op) {
                self.annotated_by.entry(id).or_default().push(handle);
            }
        }
    }
}

pub(crate) fn is_annotation(op: Op) -> bool {
    use Op::*;
    matches!(op, Name | Decorate | DecorateId | DecorateString | GroupDecorate)
        || matches!(op, MemberDecorate | MemberDecorateString | GroupMemberDecorate)
}

/// Every id that an instruction may refer to. An opaque word counts, to be safe.
pub(crate) fn mentions(inst: &Inst) -> impl Iterator<Item = Id> + '_ {
    inst.ty.into_iter().chain(inst.operands.iter().filter_map(|operand| match *operand {
        Operand::Id(id) => Some(id),
        Operand::Opaque(word) => Some(Id(word)),
        Operand::Literal(_) => None,
    }))
}

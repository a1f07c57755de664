//! Reads a binary module. Layout and references are checked here, so that later code can index
//! freely; types and dominance are left to `spirv-val`.

use spirv::Op;

use crate::grammar::{self, Context};
use crate::module::mentions;
use crate::{Block, Function, Id, Inst, InstRef, Module, Place, Section, TypeKind, Version};

/// The universal limit of the SPIR-V specification.
pub const MAX_ID_BOUND: u32 = 4_194_303;
pub const MAX_MODULE_BYTES: usize = 64 << 20;

const HEADER_WORDS: usize = 5;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("word {word}: {cause}")]
pub struct ReadError {
    /// The offset, in words, of the header field or the instruction at fault.
    pub word: usize,
    pub cause: String,
}

fn fail<T>(word: usize, cause: impl Into<String>) -> Result<T, ReadError> {
    Err(ReadError { word, cause: cause.into() })
}

fn check_size(bytes: usize) -> Result<(), ReadError> {
    if bytes > MAX_MODULE_BYTES {
        return fail(0, format!("the module is over the limit of {} MiB", MAX_MODULE_BYTES >> 20));
    }
    Ok(())
}

/// The words of a SPIR-V file of either byte order.
pub fn words_from_bytes(bytes: &[u8]) -> Result<Vec<u32>, ReadError> {
    check_size(bytes.len())?;
    let (words, rest) = bytes.as_chunks::<4>();
    let decode = match words.first() {
        Some(&magic) if u32::from_le_bytes(magic) == spirv::MAGIC_NUMBER => u32::from_le_bytes,
        Some(&magic) if u32::from_be_bytes(magic) == spirv::MAGIC_NUMBER => u32::from_be_bytes,
        _ if bytes.is_empty() => return fail(0, "the file is empty"),
        _ => return fail(0, "not a SPIR-V binary: it does not start with the magic number"),
    };
    if !rest.is_empty() {
        return fail(words.len(), "the file is cut off in the middle of a word");
    }
    let mut words: Vec<u32> = words.iter().map(|&word| decode(word)).collect();
    words.truncate(without_padding(&words).len());
    Ok(words)
}

/// Dumps and archives pad a module with zero words, which validators and drivers refuse.
fn without_padding(words: &[u32]) -> &[u32] {
    let mut end = HEADER_WORDS;
    while let Some(length @ 1..) = words.get(end).map(|first| first >> 16) {
        end += length as usize;
    }
    match words.split_at_checked(end) {
        Some((module, rest)) if rest.iter().all(|&word| word == 0) => module,
        _ => words,
    }
}

impl Module {
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, ReadError> {
        Self::from_words(&words_from_bytes(bytes)?)
    }

    pub fn from_words(words: &[u32]) -> Result<Self, ReadError> {
        check_size(words.len() * 4)?;
        let words = without_padding(words);
        let mut reader = Reader {
            module: Self::with_header(read_header(words)?),
            offsets: Vec::new(),
            lines: Vec::new(),
            state: State::Section(Section::Capabilities),
        };
        let mut offset = HEADER_WORDS;
        while let Some(&first) = words.get(offset) {
            let length = (first >> 16) as usize;
            if length == 0 {
                return fail(offset, "an instruction has a word count of zero");
            }
            let Some(operands) = words.get(offset + 1..offset + length) else {
                return fail(offset, "the module is cut off in the middle of an instruction");
            };
            grammar::decode(first as u16, operands, &reader.module)
                .and_then(|inst| reader.add(inst, offset))
                .or_else(|cause| fail(offset, cause))?;
            offset += length;
        }
        reader.finish(offset)
    }
}

fn read_header(words: &[u32]) -> Result<[u32; HEADER_WORDS], ReadError> {
    let Some(&header) = words.first_chunk::<HEADER_WORDS>() else {
        return fail(words.len(), "the module is cut off in its header");
    };
    let [magic, version, _, bound, _] = header;
    let version = Version::from_word(version);
    if magic != spirv::MAGIC_NUMBER {
        fail(0, "not a SPIR-V binary: it does not start with the magic number")
    } else if !(Version(1, 0)..=Version(1, 6)).contains(&version) {
        fail(1, format!("SPIR-V {version} is not supported, only 1.0 to 1.6"))
    } else if bound > MAX_ID_BOUND {
        fail(3, format!("the id bound {bound} is over the limit of {MAX_ID_BOUND}"))
    } else {
        Ok(header)
    }
}

impl Context for Module {
    fn literal_words(&self, value: Id) -> usize {
        match self.type_of(value).map(|ty| self.type_kind(ty)) {
            Some(TypeKind::Int { width: 64, .. }) => 2,
            _ => 1,
        }
    }

    fn set_takes_only_ids(&self, set: Id) -> bool {
        let name = self.def(set).map(|import| import.string(0)).unwrap_or_default();
        ["GLSL.std.450", "NonSemantic.", "SPV_AMD_"].iter().any(|known| name.starts_with(known))
    }
}

#[derive(Clone, Copy)]
enum State {
    Section(Section),
    Parameters(Id),
    InBlock { function: Id, label: Id },
    AfterFunction(Id),
}

struct Reader {
    module: Module,
    /// The word offset of each stored instruction.
    offsets: Vec<usize>,
    lines: Vec<Inst>,
    state: State,
}

fn section_of(op: Op) -> Section {
    match op {
        Op::Capability | Op::Nop => Section::Capabilities,
        Op::Extension => Section::Extensions,
        Op::ExtInstImport => Section::Imports,
        Op::MemoryModel | Op::SamplerImageAddressingModeNV => Section::MemoryModel,
        Op::EntryPoint => Section::EntryPoints,
        Op::ExecutionMode | Op::ExecutionModeId => Section::ExecutionModes,
        Op::String | Op::Source | Op::SourceExtension | Op::SourceContinued => Section::Sources,
        Op::Name | Op::MemberName => Section::Names,
        Op::ModuleProcessed => Section::Processes,
        _ if op.is_annotation() => Section::Annotations,
        _ => Section::Globals,
    }
}

impl Reader {
    fn add(&mut self, inst: Inst, offset: usize) -> Result<(), String> {
        if matches!(inst.op, Op::Line | Op::NoLine) || self.is_note_between_blocks(&inst) {
            self.lines.push(inst);
            return Ok(());
        }
        self.check_ids(&inst)?;
        self.offsets.push(offset);
        let (op, result) = (inst.op, inst.result.unwrap_or(Id(0)));
        match (self.state, op) {
            (State::Section(_) | State::AfterFunction(_), Op::Function) => {
                self.store(inst, Place::Function(result));
                self.module.function_order.push(result);
                self.module.functions.insert(result, Function::default());
                self.state = State::Parameters(result);
            }
            (State::Parameters(function), Op::FunctionParameter) => {
                self.store(inst, Place::Function(function));
                self.function(function).params.push(result);
            }
            (State::Parameters(function) | State::InBlock { function, .. }, Op::Label) => {
                self.close_block()?;
                self.store(inst, Place::Function(function));
                self.function(function).blocks.push(result);
                self.module.blocks.insert(result, Block { function, insts: Vec::new() });
                self.state = State::InBlock { function, label: result };
            }
            (State::Parameters(function) | State::InBlock { function, .. }, Op::FunctionEnd)
            | (State::AfterFunction(function), Op::ExtInst | Op::ExtInstWithForwardRefsKHR) => {
                self.close_block()?;
                let handle = self.store(inst, Place::Function(function));
                self.function(function).tail.push(handle);
                self.state = State::AfterFunction(function);
            }
            (_, Op::Function | Op::FunctionParameter | Op::Label | Op::FunctionEnd)
            | (State::Parameters(_) | State::AfterFunction(_), _) => {
                return Err(format!("`{inst}` is out of place"));
            }
            (State::Section(current), _) => {
                let section = current.max(section_of(op));
                let handle = self.store(inst, Place::Section(section));
                self.module.sections[section as usize].push(handle);
                self.state = State::Section(section);
            }
            (State::InBlock { function, label }, _) => self.add_to_block(inst, function, label)?,
        }
        Ok(())
    }

    /// DXC ends a debug scope after a block's terminator. That is kept as a line would be.
    fn is_note_between_blocks(&self, inst: &Inst) -> bool {
        let State::InBlock { label, .. } = self.state else { return false };
        let last = self.module.block(label).insts().last();
        last.is_some_and(|&last| self.module[last].is_terminator())
            && self.module.is_non_semantic(inst)
    }

    fn add_to_block(&mut self, inst: Inst, function: Id, label: Id) -> Result<(), String> {
        let insts = self.module.block(label).insts();
        if insts.last().is_some_and(|&last| self.module[last].is_terminator()) {
            return Err(format!("`{inst}` comes after the terminator of block {label}"));
        }
        let index = insts.len() as u32;
        self.function(function).opaque |= inst.is_opaque();
        self.function(function).size += 1;
        let handle = self.store(inst, Place::Block { label, index });
        self.module.blocks.entry(label).and_modify(|block| block.insts.push(handle));
        Ok(())
    }

    fn check_ids(&self, inst: &Inst) -> Result<(), String> {
        let bound = self.module.bound();
        let mut ids = inst.ids().chain(inst.ty).chain(inst.result);
        if let Some(id) = ids.find(|id| !(1..bound).contains(&id.0)) {
            return Err(format!("`{inst}` has the id {id}, outside the module's bound of {bound}"));
        }
        match inst.result {
            Some(id) if self.module.def(id).is_some() => Err(format!("{id} is defined twice")),
            _ => Ok(()),
        }
    }

    fn store(&mut self, inst: Inst, place: Place) -> InstRef {
        self.module.store(inst, place, std::mem::take(&mut self.lines))
    }

    fn function(&mut self, id: Id) -> &mut Function {
        self.module.functions.entry(id).or_default()
    }

    fn close_block(&self) -> Result<(), String> {
        let State::InBlock { label, .. } = self.state else { return Ok(()) };
        let last = self.module.block(label).insts().last().map(|&last| &self.module[last]);
        match last {
            Some(last) if last.is_terminator() || last.unknown_opcode.is_some() => Ok(()),
            _ => Err(format!("block {label} has no terminator")),
        }
    }

    fn finish(mut self, end: usize) -> Result<Module, ReadError> {
        if let State::Parameters(function) | State::InBlock { function, .. } = self.state {
            return fail(end, format!("the module is cut off inside function {function}"));
        }
        // An unknown instruction may define any id.
        let all_known = self.module.slots.iter().all(|slot| slot.inst.unknown_opcode.is_none());
        for (index, &offset) in self.offsets.iter().enumerate() {
            check_references(&self.module, InstRef(index as u32), all_known)
                .or_else(|cause| fail(offset, cause))?;
        }
        self.module.trailing_lines = self.lines;
        self.module.index_declarations();
        Ok(self.module)
    }
}

fn check_references(module: &Module, handle: InstRef, all_known: bool) -> Result<(), String> {
    let inst = &module[handle];
    if all_known
        && !inst.is_opaque()
        && let Some(id) = mentions(inst).find(|&id| module.def(id).is_none())
    {
        return Err(format!("`{inst}` uses {id}, which is never defined"));
    }
    let function = match inst.op {
        Op::FunctionCall => inst.id(0),
        Op::EntryPoint => inst.id(1),
        _ => None,
    };
    if let Some(id) = function.filter(|&id| !module.is_function(id)) {
        return Err(format!("`{inst}` names {id}, which is not a function"));
    }
    let is_foreign = |&label: &Id| {
        !module.is_block(label) || Some(module.block(label).function) != module.function_of(handle)
    };
    let foreign = match inst.op {
        Op::SelectionMerge | Op::LoopMerge => inst.ids().find(is_foreign),
        Op::Phi => inst.incoming().map(|(_, label)| label).find(is_foreign),
        _ => inst.targets().find(is_foreign),
    };
    match foreign {
        Some(id) => Err(format!("`{inst}` names {id}, which is not a block of its function")),
        None => Ok(()),
    }
}

//! Ids, operands and instructions.

use std::fmt;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use spirv::Op;

/// A SPIR-V result id. The ids of an input module never change, whatever is edited.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Id(pub u32);

impl Id {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "%{}", self.0)
    }
}

/// A handle to an instruction of one module. It stays good when the instruction moves.
/// Those of a module just read count up in file order, leaving out `OpLine` and `OpNoLine`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct InstRef(pub u32);

impl InstRef {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// An instruction of the core or of GLSL.std.450, written by its name alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected the name of an instruction, such as \"IAdd\" or \"FMax\"")]
pub enum Code {
    Core(Op),
    Glsl(spirv::GlslStd450Op),
}

/// One word of an instruction. Strings and wide numbers take several `Literal`s.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    Id(Id),
    Literal(u32),
    /// A word that the grammar does not explain. It may or may not be an id.
    Opaque(u32),
}

impl Operand {
    pub fn word(self) -> u32 {
        match self {
            Self::Id(Id(word)) | Self::Literal(word) | Self::Opaque(word) => word,
        }
    }

    pub fn id(self) -> Option<Id> {
        match self {
            Self::Id(id) => Some(id),
            Self::Literal(_) | Self::Opaque(_) => None,
        }
    }
}

impl From<Id> for Operand {
    fn from(id: Id) -> Self {
        Self::Id(id)
    }
}

/// The words of a literal string, with its terminator.
pub fn string_operands(text: &str) -> impl Iterator<Item = Operand> + '_ {
    (0..=text.len() / 4).map(move |word| {
        let byte = |i: usize| text.as_bytes().get(word * 4 + i).copied().unwrap_or(0);
        Operand::Literal(u32::from_le_bytes([byte(0), byte(1), byte(2), byte(3)]))
    })
}

/// An instruction. `operands` starts after the result type and the result id.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Inst {
    /// `Op::Nop` if the opcode is newer than the grammar: see [`Inst::is_opaque`].
    pub op: Op,
    pub ty: Option<Id>,
    pub result: Option<Id>,
    pub operands: SmallVec<[Operand; 4]>,
    pub(crate) unknown_opcode: Option<u16>,
}

impl Inst {
    /// An instruction with no result type. The editor gives it a result id if it takes one.
    pub fn new<T: Into<Operand>>(op: Op, operands: impl IntoIterator<Item = T>) -> Self {
        let operands = operands.into_iter().map(Into::into).collect();
        Self { op, ty: None, result: None, operands, unknown_opcode: None }
    }

    /// An instruction that gives a value of type `ty`.
    pub fn typed<T: Into<Operand>>(op: Op, ty: Id, operands: impl IntoIterator<Item = T>) -> Self {
        Self { ty: Some(ty), ..Self::new(op, operands) }
    }

    /// An instruction with no operands and no type, such as `OpReturn`.
    pub fn bare(op: Op) -> Self {
        Self::new::<Operand>(op, [])
    }

    /// Appends literal words.
    #[must_use]
    pub fn with_literals(mut self, words: impl IntoIterator<Item = u32>) -> Self {
        self.operands.extend(words.into_iter().map(Operand::Literal));
        self
    }

    /// Appends ids.
    #[must_use]
    pub fn with_ids(mut self, ids: impl IntoIterator<Item = Id>) -> Self {
        self.operands.extend(ids.into_iter().map(Operand::Id));
        self
    }

    pub fn opcode(&self) -> u16 {
        self.unknown_opcode.unwrap_or(self.op as u16)
    }

    /// Whether the opcode or some operand is unknown, so that its uses of ids cannot be told.
    pub fn is_opaque(&self) -> bool {
        self.unknown_opcode.is_some()
            || self.operands.iter().any(|operand| matches!(operand, Operand::Opaque(_)))
    }

    /// The operand at `index`, if it is an id.
    pub fn id(&self, index: usize) -> Option<Id> {
        self.operands.get(index)?.id()
    }

    /// The operand at `index`, if it is not an id.
    pub fn literal(&self, index: usize) -> Option<u32> {
        match self.operands.get(index)? {
            Operand::Literal(word) | Operand::Opaque(word) => Some(*word),
            Operand::Id(_) => None,
        }
    }

    /// Every id operand, in order. The result type is not one.
    pub fn ids(&self) -> impl DoubleEndedIterator<Item = Id> + '_ {
        self.operands.iter().filter_map(|operand| operand.id())
    }

    /// The raw words of the operands from `index` on.
    pub fn words_from(&self, index: usize) -> impl Iterator<Item = u32> + '_ {
        self.operands.iter().skip(index).map(|operand| operand.word())
    }

    /// The literal string that starts at operand `index`.
    pub fn string(&self, index: usize) -> String {
        let bytes = self.words_from(index).flat_map(u32::to_le_bytes).take_while(|&byte| byte != 0);
        String::from_utf8_lossy(&bytes.collect::<Vec<u8>>()).into_owned()
    }

    /// Rewrites every id operand.
    pub fn map_ids(&mut self, mut map: impl FnMut(Id) -> Id) {
        for operand in &mut self.operands {
            if let Operand::Id(id) = operand {
                *id = map(*id);
            }
        }
    }

    pub fn is_terminator(&self) -> bool {
        rspirv::grammar::reflect::is_block_terminator(self.op)
    }

    pub fn is_return(&self) -> bool {
        matches!(self.op, Op::Return | Op::ReturnValue)
    }

    /// Whether it ends a block by neither branching nor returning, as `OpKill` and `OpUnreachable` do.
    pub fn is_exit(&self) -> bool {
        rspirv::grammar::reflect::is_abort(self.op)
    }

    pub fn is_merge(&self) -> bool {
        matches!(self.op, Op::SelectionMerge | Op::LoopMerge)
    }

    /// The labels that a branch may go to, with repeats. None for any other instruction.
    pub fn targets(&self) -> impl DoubleEndedIterator<Item = Id> + '_ {
        let first = match self.op {
            Op::Branch => 0,
            Op::BranchConditional | Op::Switch => 1,
            _ => self.operands.len(),
        };
        self.operands.iter().skip(first).filter_map(|operand| operand.id())
    }

    /// The (value, predecessor) pairs of an `OpPhi`.
    pub fn incoming(&self) -> impl Iterator<Item = (Id, Id)> + '_ {
        self.operands.chunks_exact(2).filter_map(|pair| Some((pair[0].id()?, pair[1].id()?)))
    }
}

/// Close to assembly, with numbers for enumerants.
impl fmt::Display for Inst {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(result) = self.result {
            write!(f, "{result} = ")?;
        }
        match self.unknown_opcode {
            Some(opcode) => write!(f, "opcode {opcode}")?,
            None => write!(f, "Op{:?}", self.op)?,
        }
        if let Some(ty) = self.ty {
            write!(f, " {ty}")?;
        }
        self.operands.iter().try_for_each(|operand| match operand {
            Operand::Id(id) => write!(f, " {id}"),
            Operand::Literal(word) | Operand::Opaque(word) => write!(f, " {word}"),
        })
    }
}

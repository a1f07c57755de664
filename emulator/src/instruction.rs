//! A decoded instruction.
//!
//! The many encodings come down to a few kinds. Packed, dual-issue and swap instructions are two
//! [`Alu`] parts that read all their sources before either writes. DPP and the other ways to move
//! data between lanes are a [`Shuffle`] of one source.

use std::ops::Range;

use crate::forms::{Feature, Form};
use crate::operations::{Operation, Type, U32};

// Registers have the numbers that a source field gives them.
pub const VCC: u32 = 106;
pub const NULL: u32 = 124;
pub const M0: u32 = 125;
pub const EXEC: u32 = 126;
pub const FIRST_VGPR: u32 = 256;

/// A range of registers, counted in 16-bit halves.
pub type Span = Range<u32>;

pub struct Instruction {
    pub kind: Kind,
    /// In words.
    pub length: u32,
    /// The first is the instruction's own. A dual-issue instruction has one for each part.
    pub forms: Vec<Form>,
}

pub enum Kind {
    Nothing,
    Scalar(Vec<Alu>),
    Vector {
        parts: Vec<Alu>,
        shuffle: Option<Shuffle>,
    },
    /// With no `lane`, it reads the first active one.
    ReadLane {
        result: Operand,
        source: Operand,
        lane: Option<Operand>,
    },
    WriteLane {
        result: Operand,
        source: Operand,
        lane: Operand,
    },
    Matrix(Matrix),
    Memory(Vec<Access>),
    Branch {
        condition: Condition,
        words: i64,
    },
    GetPc(Operand),
    SetPc(Operand),
    /// Replaces the bits of the float mode that are in `mask`.
    SetMode {
        mask: u8,
        value: u8,
    },
    Wait {
        vmcnt: Option<u32>,
        lgkmcnt: Option<u32>,
    },
    Barrier,
    End,
}

#[derive(Clone, Copy)]
pub enum Condition {
    Always,
    Scc(bool),
    /// Whether the lane mask in this register has any bit set.
    Any(u32, bool),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Register(u32),
    /// This vector register in the lane that the instruction's [`Shuffle`] chooses.
    Shuffled(u32),
    Constant(u64),
    Scc,
    /// The lane's own index.
    Lane,
    /// The rounding mode of 32-bit floats.
    Rounding,
}

#[derive(Clone, Copy)]
pub struct Operand {
    pub place: Place,
    pub ty: Type,
    /// A 16-bit operand is in the high half of its place.
    pub high: bool,
    pub abs: bool,
    pub neg: bool,
}

/// One operation of a table, with its operands.
pub struct Alu {
    pub operation: &'static Operation,
    pub sources: Vec<Operand>,
    pub result: Option<Operand>,
    /// Where a carry or the outcome of a comparison goes: SCC or a lane mask.
    pub flag: Option<Operand>,
    pub clamp: bool,
    /// The output modifier, as a factor.
    pub scale: Option<f64>,
}

pub struct Shuffle {
    pub register: u32,
    pub pattern: Pattern,
    /// Unless this is set, an inactive lane is an invalid source.
    pub reads_inactive: bool,
    /// A lane with an invalid source gets zero if this is set, and is otherwise left alone.
    pub zeroes_invalid: bool,
    /// The lanes that DPP's row and bank masks let write.
    pub enabled: u64,
}

pub enum Pattern {
    /// The source of each lane, if it has one.
    Fixed(Box<[Option<u8>; 64]>),
    /// Four bits for each lane of a row choose a lane, in the same row or in the next.
    Rows { selectors: [Operand; 2], crosses: bool },
    /// A byte address in a register, plus an offset, chooses a lane in the same half of the wave.
    Indexed { address: Operand, offset: u32 },
}

/// A 16x16x16 matrix multiply-add. Each operand names its first register and its element type.
pub struct Matrix {
    pub factors: [Operand; 2],
    pub addend: Operand,
    pub result: Operand,
    pub clamp: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Space {
    Global,
    /// Through the descriptor that starts at this scalar register.
    Buffer(u32),
    Scratch,
    Lds,
}

/// One access to memory in each active lane, or one in all for a scalar load.
#[derive(Clone)]
pub struct Access {
    pub space: Space,
    /// The address is the sum of these and `offset`.
    pub terms: Vec<Operand>,
    pub offset: i64,
    /// The address also grows by four bytes with each lane.
    pub adds_lane: bool,
    pub bytes: u32,
    pub action: Action,
}

/// An operand here names the first register, and has the type of the part of each that is used.
#[derive(Clone)]
pub enum Action {
    Load {
        result: Operand,
        is_signed: bool,
    },
    Store(Operand),
    /// The operation's first source is the value in memory, and `data` has the others.
    Atomic {
        operation: &'static Operation,
        data: Vec<Operand>,
        result: Option<Operand>,
    },
}

impl Operand {
    pub fn new(place: Place, ty: Type) -> Self {
        Self { place, ty, high: false, abs: false, neg: false }
    }

    pub fn register(register: u32, ty: Type) -> Self {
        Self::new(Place::Register(register), ty)
    }

    pub fn half(self, high: bool) -> Self {
        Self { high, ..self }
    }

    /// The operand that is `index` registers further on. A constant is the same everywhere.
    pub fn nth(self, index: u32) -> Self {
        match self.place {
            Place::Register(first) => Self { place: Place::Register(first + index), ..self },
            _ => self,
        }
    }

    pub fn is_scalar(&self) -> bool {
        matches!(self.place, Place::Register(..FIRST_VGPR))
    }

    /// The registers that it covers, if it goes on for at least `bytes`.
    pub fn span(&self, bytes: u32) -> Span {
        let (Place::Register(register) | Place::Shuffled(register)) = self.place else {
            return 0..0;
        };
        let start = 2 * register + u32::from(self.high);
        start..start + if register == NULL { 0 } else { self.ty.bits.div_ceil(16).max(bytes / 2) }
    }
}

impl Access {
    pub fn result(&self) -> Option<&Operand> {
        match &self.action {
            Action::Load { result, .. } => Some(result),
            Action::Store(_) => None,
            Action::Atomic { result, .. } => result.as_ref(),
        }
    }
}

impl Instruction {
    /// Visits the registers that it reads, and those that it writes at once. A load's result comes later.
    pub fn visit_registers(&self, lanes: u32, mut visit: impl FnMut(Span)) {
        let mut operands = |operands: &[Operand], bytes| {
            operands.iter().for_each(|operand| visit(operand.span(bytes)));
        };
        let mut alu = |parts: &[Alu]| {
            for part in parts {
                for list in [&part.sources, part.result.as_slice(), part.flag.as_slice()] {
                    operands(list, 0);
                }
            }
        };
        match &self.kind {
            Kind::Scalar(parts) => alu(parts),
            Kind::Vector { parts, shuffle } => match shuffle.as_ref().map(|own| &own.pattern) {
                Some(Pattern::Rows { selectors, .. }) => {
                    alu(parts);
                    operands(selectors, 0);
                }
                Some(Pattern::Indexed { address, .. }) => {
                    operands(&[*address, parts[0].sources[0]], 0)
                }
                _ if self.uses_lds_queue() => operands(&parts[0].sources, 0),
                _ => alu(parts),
            },
            Kind::ReadLane { result, source, lane } => {
                operands(&[*result, *source, lane.unwrap_or(*source)], 0);
            }
            Kind::WriteLane { result, source, lane } => operands(&[*result, *source, *lane], 0),
            Kind::Matrix(Matrix { factors, addend, result, .. }) => {
                operands(factors, 2 * factors[0].ty.bits);
                operands(&[addend.half(false), result.half(false)], 1024 / lanes);
            }
            Kind::Memory(accesses) => {
                for access in accesses {
                    operands(&access.terms, 0);
                    match &access.action {
                        Action::Load { .. } => {}
                        Action::Store(data) => operands(&[*data], access.bytes),
                        Action::Atomic { data, .. } => operands(data, 0),
                    }
                    if let Space::Buffer(descriptor) = access.space {
                        operands(&[Operand::register(descriptor, U32)], 16);
                    }
                }
            }
            Kind::GetPc(operand) | Kind::SetPc(operand) => operands(&[*operand], 0),
            _ => {}
        }
    }

    /// Whether it is a move between lanes that the LDS unit does, whose result has to be waited for.
    pub fn uses_lds_queue(&self) -> bool {
        matches!(self.kind, Kind::Vector { shuffle: Some(_), .. })
            && self.forms[0].name.starts_with("ds_")
    }

    /// Makes whatever part of it has this form do nothing. Of a clamp, which often has no effect,
    /// only the clamp is left out.
    pub fn leave_out(&mut self, form: &Form) {
        let mut matches = self.forms.iter().map(|own| own.includes(form));
        match &mut self.kind {
            Kind::Vector { parts, .. } if form.has(Feature::Clamp) => {
                parts.iter_mut().for_each(|part| part.clamp &= !self.forms[0].includes(form));
            }
            Kind::Vector { parts, .. } if self.forms[0].name.starts_with("v_dual_") => {
                parts.retain(|_| matches.next() == Some(false));
            }
            kind if matches.any(|is_match| is_match) => *kind = Kind::Nothing,
            _ => {}
        }
    }
}

//! The decoded form of a block. Every value is a run of scalars in an invocation's registers.

use std::ops::Range;
use std::rc::Rc;

use spirv::GroupOperation;
use spvfuzz_ir::{Id, InstRef, Op};

use super::Cooperation;
use super::physical::Targets;
use super::pointer::Chain;
use crate::machine::ImageInstruction;
use crate::memory::{Classes, Semantics};
use crate::ops::{IntOp, Operation};
use crate::value::Number;

/// The index of a register.
pub type Slot = usize;

/// A run of registers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Slots {
    pub start: Slot,
    pub len: usize,
}

impl Slots {
    pub fn range(self) -> Range<Slot> {
        self.start..self.start + self.len
    }

    pub fn part(self, offset: usize, len: usize) -> Self {
        Self { start: self.start + offset, len }
    }
}

/// Blocks are numbered so that a construct comes before its merge block, and a loop's body before
/// its continue target.
pub type BlockIndex = usize;

/// Where a function's returns go: after all its blocks.
pub const RETURN: BlockIndex = BlockIndex::MAX;

pub struct Block {
    pub segments: Vec<Segment>,
    pub exit: Exit,
    pub exit_origin: InstRef,
    /// Its merge block, if it is a header.
    pub merge: Option<BlockIndex>,
    /// How many steps one invocation spends here.
    pub cost: u64,
    /// For a continue target, the loops that one more iteration walks through, its own included.
    pub loop_work: u64,
}

/// Steps that each invocation takes alone, and then one that they take together.
pub struct Segment {
    pub steps: Vec<Step>,
    pub joint: Option<(Joint, InstRef)>,
}

pub struct Step {
    pub action: Action,
    pub origin: InstRef,
}

pub enum Action {
    Register(RegisterOp),
    Effect(Effect),
}

/// What an invocation does alone, beyond its registers.
pub enum Effect {
    Shared(SharedOp),
    /// A memory barrier, or that part of a control barrier.
    Fence(Semantics),
    Demote,
    /// Hands these registers to the rest of the pipeline, as `OpEmitVertex` does.
    Emit(Vec<Slot>),
    IsHelper(Slot),
    Trace(Id, Slots),
    /// These floats are about to be read as bits.
    Expose(Slots, Number),
}

/// What touches nothing but the invocation's own registers, which hold its private memory too.
pub enum RegisterOp {
    Copy {
        to: Slot,
        from: Slot,
    },
    CopyMany {
        to: Slot,
        from: Slots,
    },
    Poison(Slots),
    /// The fast path for a scalar or vector of exact integers.
    Int {
        op: IntOp,
        width: u32,
        to: Slots,
        a: Slot,
        b: Slot,
        otherwise: Box<Pure>,
    },
    Pure(Box<Pure>),
    Select {
        to: Slots,
        condition: Slot,
        a: Slot,
        b: Slot,
    },
    Relax(Slot, Number),
    Chain(Box<Chain>),
    PickDescriptor {
        to: Slot,
        array: Slot,
        index: Slot,
        width: u32,
    },
    /// From an address to a pointer, and back.
    Resolve {
        to: Slot,
        from: Slot,
        targets: Targets,
    },
    AddressOf {
        to: Slot,
        from: Slot,
        targets: Targets,
    },
    /// Compares two pointers, or gives their distance in elements of `stride`.
    Distance {
        to: Slot,
        a: Slot,
        b: Slot,
        op: Op,
        stride: u32,
        width: u32,
    },
    Load {
        to: Slots,
        pointer: Slot,
    },
    Store {
        from: Slots,
        pointer: Slot,
    },
    /// Loads an image or a sampler: see [`super::Handle`].
    LoadHandle {
        to: Slot,
        pointer: Slot,
    },
    Combine {
        to: Slot,
        image: Slot,
        sampler: Slot,
    },
}

pub struct Pure {
    pub operation: Operation,
    pub operands: Vec<Slots>,
    pub to: Slots,
}

/// What touches a buffer, an image or workgroup memory.
pub enum SharedOp {
    Load(Transfer),
    Store(Transfer),
    Atomic(Box<Atomic>),
    ArrayLength { to: Slot, pointer: Slot, offset: u32, stride: u32 },
}

pub struct Transfer {
    pub value: Slot,
    pub pointer: Slot,
    /// Each scalar's offset from the pointer, and its type.
    pub leaves: Rc<[(u32, Number)]>,
    pub non_private: bool,
    /// What the shader promises of an address.
    pub alignment: u32,
}

pub struct Atomic {
    pub op: AtomicOp,
    pub ty: Number,
    pub pointer: Slot,
    pub operand: Slot,
    /// `None` if nothing uses the old value.
    pub to: Option<Slot>,
    pub semantics: Semantics,
}

#[derive(Clone, Copy, PartialEq)]
pub enum AtomicOp {
    Load,
    Exchange,
    CompareExchange {
        comparator: Slot,
    },
    /// One whose order does not matter to the final value.
    Update(IntOp),
    Float(FloatOp),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FloatOp {
    Add,
    Min,
    Max,
}

pub enum Joint {
    /// Calls the function that starts at this block.
    Call(BlockIndex),
    Barrier {
        whole_workgroup: bool,
        classes: Classes,
    },
    /// An index into descriptors or push constants, which all must agree on.
    Uniform {
        index: Slot,
        is_descriptor: bool,
    },
    Subgroup(SubgroupOp),
    Derivative(Derivative),
    Cooperate(Box<Cooperation>),
    Image(Box<ImageInstruction>),
}

pub struct SubgroupOp {
    pub op: Op,
    pub to: Slots,
    pub value: Slots,
    pub ty: Number,
    pub relaxed: bool,
    /// A lane's index, a distance or a direction.
    pub argument: Option<Slot>,
    pub operation: GroupOperation,
    pub cluster: Option<usize>,
}

pub struct Derivative {
    pub to: Slots,
    pub value: Slots,
    pub width: u32,
    pub relaxed: bool,
    /// Along x and along y. With both, it is the sum of their magnitudes.
    pub axes: [bool; 2],
    pub fine: bool,
}

pub enum Exit {
    Jump(BlockIndex),
    /// `targets` is indexed by the condition.
    Branch {
        condition: Slot,
        targets: [BlockIndex; 2],
        test: Option<Box<Test>>,
    },
    /// `cases` is sorted.
    Switch {
        selector: Slot,
        width: u32,
        cases: Vec<(u64, BlockIndex)>,
        default: BlockIndex,
    },
    /// `OpKill` in the block with this label. It either terminates the invocation or demotes it.
    Kill(Id),
    Terminate,
    Unreachable,
}

/// The integer comparison behind a branch. Each side of the branch knows more of its operands.
pub struct Test {
    pub op: IntOp,
    pub width: u32,
    /// For each operand: its register, and that of the variable that it was just loaded from.
    pub operands: [[Slot; 2]; 2],
}

//! The state of one wave, and reading and writing its operands.

use std::sync::LazyLock;

use crate::float::Mode;
use crate::instruction::{EXEC, FIRST_VGPR, NULL, Operand, Place};
use crate::operations::Class;
use crate::waits::Outstanding;
use crate::{field, ones};

const SGPRS: usize = 128;
const MAX_VGPR_WORDS: u32 = 256 * 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Running,
    AtBarrier,
    Ended,
}

pub struct Wave {
    pub lanes: u32,
    pub state: State,
    /// The address of the next instruction.
    pub pc: u64,
    pub scc: bool,
    pub mode: Mode,
    /// Whether `clamp` turns a NaN into zero.
    pub clamps_nan: bool,
    /// The private memory of each lane, one after another.
    pub scratch: Vec<u8>,
    pub outstanding: Outstanding,
    /// What each lane gets from another, in the instruction that is running.
    pub shuffled: [u32; 64],
    /// The lane of the invocation that is traced, if it is in this wave.
    pub traced_lane: Option<u32>,
    sgprs: [u32; SGPRS],
    /// As many as the shader asked for, so that using more is a panic and the job is not run.
    vgprs: Vec<u32>,
}

/// An arbitrary word. It is the same in every run, so that a failure happens again.
pub fn garbage(index: u32) -> u32 {
    let mixed = (index + 1).wrapping_mul(0x9e37_79b1);
    (mixed ^ mixed >> 15).wrapping_mul(0x85eb_ca6b).rotate_left(13)
}

pub fn garbage_bytes(count: usize) -> Vec<u8> {
    let mut bytes = vec![0; count];
    (0..).zip(bytes.as_chunks_mut().0).for_each(|(at, word)| *word = garbage(at).to_le_bytes());
    bytes
}

/// The indices of the set bits.
pub fn lanes_of(mut mask: u64) -> impl Iterator<Item = u32> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros());
        mask &= mask.wrapping_sub(1);
        lane
    })
}

impl Wave {
    pub fn new(lanes: u32, vgprs: u32, scratch_bytes: u32) -> Self {
        static GARBAGE: LazyLock<Vec<u32>> =
            LazyLock::new(|| (0..MAX_VGPR_WORDS).map(garbage).collect());
        Self {
            lanes,
            state: State::Running,
            pc: 0,
            scc: true,
            mode: Mode::IEEE,
            clamps_nan: true,
            scratch: garbage_bytes(scratch_bytes as usize),
            outstanding: Outstanding::default(),
            shuffled: [0; 64],
            traced_lane: None,
            sgprs: std::array::from_fn(|index| garbage(MAX_VGPR_WORDS + index as u32)),
            vgprs: GARBAGE[..(vgprs * lanes).min(MAX_VGPR_WORDS) as usize].to_vec(),
        }
    }

    /// The lane mask that starts at a scalar register.
    pub fn mask(&self, register: u32) -> u64 {
        self.get_wide(register, 0) & ones(self.lanes)
    }

    pub fn exec(&self) -> u64 {
        self.mask(EXEC)
    }

    /// A scalar register is the same in every lane.
    pub fn get(&self, register: u32, lane: u32) -> u32 {
        match register {
            NULL => 0,
            FIRST_VGPR.. => self.vgprs[((register - FIRST_VGPR) * self.lanes + lane) as usize],
            _ => self.sgprs[register as usize],
        }
    }

    /// Every register, with its value in one lane.
    pub fn registers(&self, lane: u32) -> impl Iterator<Item = (u32, u32)> {
        let vgprs = FIRST_VGPR..FIRST_VGPR + self.vgprs.len() as u32 / self.lanes;
        (0..SGPRS as u32).chain(vgprs).map(move |register| (register, self.get(register, lane)))
    }

    pub fn set(&mut self, register: u32, lane: u32, value: u32) {
        match register {
            FIRST_VGPR.. => {
                self.vgprs[((register - FIRST_VGPR) * self.lanes + lane) as usize] = value;
            }
            _ => self.sgprs[register as usize] = value,
        }
    }

    pub fn get_wide(&self, register: u32, lane: u32) -> u64 {
        let high = if register == NULL { 0 } else { self.get(register + 1, lane) };
        u64::from(high) << 32 | u64::from(self.get(register, lane))
    }

    pub fn set_wide(&mut self, register: u32, lane: u32, value: u64) {
        if register != NULL {
            self.set(register, lane, value as u32);
            self.set(register + 1, lane, (value >> 32) as u32);
        }
    }

    /// The bits of an operand in one lane, after its sign modifiers.
    pub fn read(&self, operand: &Operand, lane: u32) -> u64 {
        let bits = operand.ty.bits;
        let whole = match operand.place {
            Place::Register(register) if bits == 64 => self.get_wide(register, lane),
            Place::Register(register) => self.get(register, lane).into(),
            Place::Shuffled(_) => self.shuffled[lane as usize].into(),
            Place::Constant(value) => value,
            Place::Scc => self.scc.into(),
            Place::Lane => lane.into(),
            Place::Rounding => field(self.mode.0, 0, 2).into(),
        };
        if operand.ty.class == Class::Mask {
            return whole >> lane & 1;
        }
        let (value, sign) = (whole >> (16 * u32::from(operand.high)) & ones(bits), 1 << (bits - 1));
        (if operand.abs { value & !sign } else { value }) ^ if operand.neg { sign } else { 0 }
    }

    /// A 16-bit result leaves the other half of its register as it was.
    pub fn write(&mut self, operand: &Operand, lane: u32, value: u64) {
        match (operand.place, operand.ty.bits) {
            (Place::Register(register), 64) => self.set_wide(register, lane, value),
            (Place::Register(register), 16) => {
                let shift = 16 * u32::from(operand.high);
                let kept = self.get(register, lane) & !(0xffff << shift);
                self.set(register, lane, kept | field(value, 0, 16) << shift);
            }
            (Place::Register(register), _) => self.set(register, lane, value as u32),
            (Place::Scc, _) => self.scc = value != 0,
            _ => unreachable!("the decoder puts results only in registers and SCC"),
        }
    }
}

//! Runs the steps that touch only registers, for invocations and for specialization constants.

use smallvec::SmallVec;
use spvfuzz_ir::Op;

use super::code::{Pure, RegisterOp, Slot, Slots};
use super::pointer::{Handle, Pointer};
use crate::Refusal;
use crate::ops::relax;
use crate::value::{Number, Scalar, mask};

/// What a register may hold if it holds either. Pointers and handles have no type.
pub fn join(a: Scalar, b: Scalar, ty: Option<Number>) -> Scalar {
    match ty {
        _ if a == b => a,
        Some(ty) => a.join_as(b, ty),
        None => a.either(b),
    }
}

impl RegisterOp {
    /// `types` has the type of each register. Work that an unknown index causes goes on `steps`.
    #[inline(always)]
    pub fn run(
        &self,
        registers: &mut [Scalar],
        types: &[Option<Number>],
        steps: &mut u64,
    ) -> Result<(), Refusal> {
        match *self {
            Self::Copy { to, from } => registers[to] = registers[from],
            Self::CopyMany { to, from } => registers.copy_within(from.range(), to),
            Self::Poison(slots) => registers[slots.range()].fill(Scalar::SURE_POISON),
            Self::Int { op, width, to, a, b, ref otherwise } => {
                for part in 0..to.len {
                    let operands = registers[a + part].bits().zip(registers[b + part].bits());
                    let Some(bits) = operands.and_then(|(a, b)| op.exact(a, b, width)) else {
                        return otherwise.run(registers);
                    };
                    registers[to.start + part] = Scalar::exact(bits);
                }
            }
            Self::Pure(ref pure) => return pure.run(registers),
            Self::Select { to, condition, a, b } => match registers[condition].truth() {
                Some(truth) => {
                    let from = if truth { a } else { b };
                    registers.copy_within(from..from + to.len, to.start);
                }
                None => {
                    for (part, slot) in to.range().enumerate() {
                        registers[slot] =
                            join(registers[a + part], registers[b + part], types[slot])
                                .tainted_by(registers[condition]);
                    }
                }
            },
            Self::Relax(slot, ty) => registers[slot] = relax(registers[slot], ty),
            Self::Chain(ref chain) => return chain.run(registers),
            Self::PickDescriptor { to, array, index, width } => {
                Pointer::read(registers, array).pick(registers[index], width).write(registers, to);
            }
            Self::Resolve { to, from, ref targets } => {
                targets.pointer(registers[from]).write(registers, to);
            }
            Self::AddressOf { to, from, ref targets } => {
                registers[to] = targets.address(Pointer::read(registers, from));
            }
            Self::Distance { to, a, b, op, stride, width } => {
                let (a, b) = (Pointer::read(registers, a), Pointer::read(registers, b));
                registers[to] = distance(a, b, op, stride, width);
            }
            Self::Load { to, pointer } => {
                load(local_pointer(registers, pointer, to.len, steps)?, to, registers, types);
            }
            Self::Store { from, pointer } => {
                store(local_pointer(registers, pointer, from.len, steps)?, from, registers, types);
            }
            Self::LoadHandle { to, pointer } => {
                let pointer = Pointer::read(registers, pointer);
                if pointer.object < Pointer::FIRST_OBJECT {
                    return Err(pointer.fault());
                }
                registers[to] = Handle { image: pointer.object, sampler: pointer.object }.value();
            }
            Self::Combine { to, image, sampler } => {
                let both = Handle::read(registers[image]).zip(Handle::read(registers[sampler]));
                let combine = |(a, b): (Handle, Handle)| Handle { sampler: b.sampler, ..a }.value();
                registers[to] = both.map_or(Scalar::ANY, combine);
            }
        }
        Ok(())
    }
}

impl Pure {
    fn run(&self, registers: &mut [Scalar]) -> Result<(), Refusal> {
        let (before, rest) = registers.split_at_mut(self.to.start);
        let (result, after) = rest.split_at_mut(self.to.len);
        let operand = |slots: &Slots| match slots.start.checked_sub(self.to.range().end) {
            Some(start) => &after[start..start + slots.len],
            None => &before[slots.range()],
        };
        let operands: SmallVec<[&[Scalar]; 4]> = self.operands.iter().map(operand).collect();
        match self.operation.apply(&operands, result) {
            Some(cause) => {
                let is_sure = operands.iter().copied().flatten().all(|value| value.is_exact());
                Err(Refusal::undefined(is_sure, cause.to_string()))
            }
            None => Ok(()),
        }
    }
}

fn distance(a: Pointer, b: Pointer, op: Op, stride: u32, width: u32) -> Scalar {
    match op {
        _ if !a.is_known() || !b.is_known() => Scalar::ANY,
        // Two descriptors may or may not show the same memory.
        _ if a.object != b.object && a.object.min(b.object) >= Pointer::FIRST_OBJECT => Scalar::ANY,
        Op::PtrDiff => {
            let elements = (i64::from(a.low) - i64::from(b.low)).checked_div(stride.into());
            elements.map_or(Scalar::ANY, |elements| Scalar::exact(elements as u64 & mask(width)))
        }
        _ => Scalar::from(((a.object, a.low) == (b.object, b.low)) == (op == Op::PtrEqual)),
    }
}

#[inline]
fn local_pointer(
    registers: &[Scalar],
    slot: Slot,
    len: usize,
    steps: &mut u64,
) -> Result<Pointer, Refusal> {
    let pointer = Pointer::read(registers, slot);
    let fits = pointer.object == Pointer::LOCAL && pointer.high as usize + len <= registers.len();
    if !fits {
        return Err(pointer.fault());
    }
    if pointer.low != pointer.high {
        *steps += (pointer.offsets().len() * len) as u64;
    }
    Ok(pointer)
}

#[inline]
fn load(pointer: Pointer, to: Slots, registers: &mut [Scalar], types: &[Option<Number>]) {
    for (part, slot) in to.range().enumerate() {
        let mut value = registers[pointer.low as usize + part];
        if pointer.low != pointer.high {
            let others = pointer.offsets().map(|offset| registers[offset + part]);
            value = others.fold(value, |a, b| join(a, b, types[slot]));
        }
        registers[slot] = value;
    }
}

#[inline]
fn store(pointer: Pointer, from: Slots, registers: &mut [Scalar], types: &[Option<Number>]) {
    for (part, slot) in from.range().enumerate() {
        let value = registers[slot];
        if pointer.low == pointer.high {
            registers[pointer.low as usize + part] = value;
            continue;
        }
        for place in pointer.offsets().map(|offset| offset + part) {
            registers[place] = join(registers[place], value, types[place]);
        }
    }
}

//! The arithmetic on buffer addresses whose result does not depend on where the buffers lie.

use spvfuzz_job::Address;

use super::IntOp::{self, *};
use crate::value::AddressPart::{self, *};
use crate::value::{Scalar, aligned, mask, sign_extend};

/// Addresses up to this far into a buffer are taken not to wrap around.
pub(crate) const REACH: u64 = 1 << 31;

/// `None` unless an operand is an address and the result is the same wherever its buffer lies.
pub(super) fn binary(op: IntOp, a: Scalar, b: Scalar, width: u32) -> Option<Scalar> {
    let in_order = |a: Scalar, b: Scalar| {
        let (buffer, part) = a.as_address()?;
        match (b.bits(), b.as_address()) {
            (Some(0), _) if matches!(op, Add | Sub | Or) => Some(a),
            (Some(number), _) => with_number(op, buffer, part, number, width),
            (_, Some((same, other))) if same == buffer => {
                with_address(op, buffer, [part, other], width)
            }
            (_, Some((_, Whole(0)))) if part == Whole(0) && matches!(op, Eq | Ne) => {
                Some(Scalar::from(op == Ne))
            }
            _ => None,
        }
    };
    let commutes = matches!(op, Add | And | Or | Eq | Ne);
    in_order(a, b).or_else(|| commutes.then(|| in_order(b, a))?)
}

fn with_number(
    op: IntOp,
    buffer: usize,
    part: AddressPart,
    number: u64,
    width: u32,
) -> Option<Scalar> {
    let (offset, moved): (u64, fn(u64) -> AddressPart) = match (part, width) {
        (Whole(offset), 64) => (offset, Whole),
        (Low(offset), 32) => (offset, Low),
        (High(offset), 64) if (op, number) == (Shl, 32) => {
            return Some(Scalar::address(buffer, HighInPlace(offset)));
        }
        _ => return None,
    };
    // The bits below the alignment are those of the offset.
    let (known, signed) = (Address::ALIGNMENT - 1, sign_extend(number, width) as u64);
    let part = match op {
        Add => moved(offset.wrapping_add(signed)),
        Sub => moved(offset.wrapping_sub(signed)),
        And if number <= known => return Some(Scalar::exact(offset & number)),
        UMod if number.is_power_of_two() && number <= Address::ALIGNMENT => {
            return Some(Scalar::exact(offset % number));
        }
        And if number | known == mask(width) => moved(offset & signed),
        Or if number <= known => moved(offset | number),
        And if number == mask(32) => Low(offset),
        LShr if (number, width) == (32, 64) => High(offset),
        Eq | Ne if (number, width) == (0, 64) && offset < REACH => return Some((op == Ne).into()),
        _ => return None,
    };
    Some(Scalar::address(buffer, part))
}

/// For two numbers that are made from the address of one buffer.
fn with_address(op: IntOp, buffer: usize, parts: [AddressPart; 2], width: u32) -> Option<Scalar> {
    let of_offsets =
        |a: u64, b: u64| op.exact(a & mask(width), b & mask(width), width).map(Scalar::exact);
    match (op, parts, width) {
        (Sub | Eq | Ne, [Whole(a), Whole(b)], 64) | (Sub | Eq | Ne, [Low(a), Low(b)], 32) => {
            of_offsets(a, b)
        }
        (ULt | ULe | UGt | UGe, [Whole(a), Whole(b)], 64) if a.max(b) < REACH => of_offsets(a, b),
        (Sub | Eq | Ne, [High(a), High(b)], _) if a == b => of_offsets(a, b),
        (Add, [High(offset), Carry { from, to }], 32) if offset == aligned(from.into()) => {
            Some(Scalar::address(buffer, High(to.into())))
        }
        (Add | Or, [HighInPlace(high), Low(low)], 64) if high == aligned(low) => {
            Some(Scalar::address(buffer, Whole(low)))
        }
        _ => None,
    }
}

/// `OpIAddCarry` on the low half of an address, which is how shaders without 64-bit integers move one.
pub(super) fn add_with_carry(a: Scalar, b: Scalar) -> Option<[Scalar; 2]> {
    let (address, number) = if a.is_address() { (a, b) } else { (b, a) };
    let (buffer, Low(from)) = address.as_address()? else { return None };
    let to = from.checked_add(number.bits()?)?;
    let carry = match aligned(from) == aligned(to) {
        true => Scalar::ZERO,
        false => {
            Scalar::address(buffer, Carry { from: from.try_into().ok()?, to: to.try_into().ok()? })
        }
    };
    Some([Scalar::address(buffer, Low(to)), carry])
}

/// A change of width that keeps an address, or one half of it.
pub(super) fn convert(value: Scalar, from: u32, to: u32, signed: bool) -> Option<Scalar> {
    match value.as_address()? {
        _ if from == to || from < to && !signed => Some(value),
        (buffer, Whole(offset)) if to == 32 => Some(Scalar::address(buffer, Low(offset))),
        (_, Low(_) | High(_)) if to == 32 => Some(value),
        _ => None,
    }
}

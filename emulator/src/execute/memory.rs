//! Loads, stores and atomics, lane by lane and word by word.

use super::Shared;
use super::alu::{argument, float_bits};
use crate::float::Mode;
use crate::instruction::{Access, Action, Operand, Space};
use crate::operations::{MAX_SOURCES, Value};
use crate::waits::Queue;
use crate::wave::{Wave, garbage, lanes_of};
use crate::{Result, bit, field, not_run, sign_extend};

/// An instruction has two accesses at most, which share their space and their kind of action.
pub fn run(accesses: &[Access], wave: &mut Wave, shared: &mut Shared) -> Result<()> {
    let first = &accesses[0];
    let is_scalar = first.result().is_some_and(Operand::is_scalar);
    let window = Window::new(first.space, wave, is_scalar)?;
    let lanes = if is_scalar { 1 } else { wave.exec() };
    for lane in lanes_of(lanes) {
        // A result may overwrite the address, so both addresses are found first.
        let addresses = [first, &accesses[accesses.len() - 1]].map(|own| address(own, lane, wave));
        for (access, address) in accesses.iter().zip(addresses) {
            // Scalar loads ignore the low bits of an address.
            let address = if is_scalar { address & !3 } else { address };
            Lane { window: &window, lane, wave, shared }.run(access, address)?;
        }
    }
    let bytes = first.bytes * accesses.len() as u32;
    let span = first.result().map(|result| result.span(bytes));
    match (first.space, span) {
        (Space::Lds, span) => wave.outstanding.issue(Queue::Lds, span.unwrap_or(0..0), lanes),
        (_, Some(span)) if is_scalar => wave.outstanding.issue(Queue::Scalar, span, u64::MAX),
        (_, Some(span)) => wave.outstanding.issue(Queue::Vector, span, lanes),
        (_, None) => {}
    }
    Ok(())
}

fn address(access: &Access, lane: u32, wave: &Wave) -> u64 {
    let mut sum = access.offset + if access.adds_lane { 4 * i64::from(lane) } else { 0 };
    for term in &access.terms {
        sum = sum.wrapping_add(argument(wave.read(term, lane), term.ty, wave.mode) as i64);
        // A buffer's vector offset comes first, and wraps together with the constant offset.
        if matches!(access.space, Space::Buffer(_)) && !term.is_scalar() {
            sum &= 0xffff_ffff;
        }
    }
    sum.cast_unsigned()
}

/// What the addresses of an instruction are relative to.
enum Window {
    Global,
    Buffer { base: u64, size: u64 },
    Scratch,
    Lds,
}

impl Window {
    fn new(space: Space, wave: &Wave, is_scalar: bool) -> Result<Self> {
        Ok(match space {
            Space::Global => Self::Global,
            Space::Scratch => Self::Scratch,
            Space::Lds => Self::Lds,
            Space::Buffer(first) => {
                let base = wave.get_wide(first, 0);
                let (size, flags) = (wave.get(first + 2, 0), wave.get(first + 3, 0));
                // A raw buffer has no stride or swizzle, adds no lane index, and is checked in bytes.
                let is_raw = base >> 48 == 0 && !bit(flags, 23) && field(flags, 28, 2) == 3;
                if !is_raw && size != 0 && (is_scalar || wave.exec() != 0) {
                    not_run!("a buffer descriptor that is not for raw bytes");
                }
                Self::Buffer { base, size: size.into() }
            }
        })
    }
}

struct Lane<'a, 'b> {
    window: &'a Window,
    lane: u32,
    wave: &'a mut Wave,
    shared: &'a mut Shared<'b>,
}

impl Lane<'_, '_> {
    fn run(&mut self, access: &Access, address: u64) -> Result<()> {
        // Each word is checked against the bounds by itself.
        let size = access.bytes.min(4);
        let words = (0..access.bytes / size).map(|i| (i, address.wrapping_add(4 * u64::from(i))));
        match &access.action {
            Action::Load { result, is_signed } => {
                for (index, address) in words {
                    let value = self.transfer(address, size, None)?;
                    let value =
                        if *is_signed { sign_extend(value, 8 * size) as u64 } else { value };
                    self.wave.write(&result.nth(index), self.lane, value);
                }
            }
            Action::Store(data) => {
                for (index, address) in words {
                    self.transfer(
                        address,
                        size,
                        Some(self.wave.read(&data.nth(index), self.lane)),
                    )?;
                }
            }
            Action::Atomic { operation, data, result } => {
                let (old, ty) = (self.transfer(address, access.bytes, None)?, operation.result);
                let mut arguments = [argument(old, ty, Mode::IEEE); MAX_SOURCES];
                for (slot, operand) in arguments[1..].iter_mut().zip(data) {
                    *slot = argument(self.wave.read(operand, self.lane), ty, Mode::IEEE);
                }
                let new = match (operation.evaluate)(&arguments) {
                    Value::Integer(value) | Value::Flagged(value, _) => value as u64,
                    Value::Real(value) => float_bits(value, ty.bits, Mode::IEEE),
                };
                self.transfer(address, access.bytes, Some(new))?;
                result.iter().for_each(|result| self.wave.write(result, self.lane, old));
            }
        }
        Ok(())
    }

    /// Stores `new` if there is one, and otherwise loads. Out of bounds, a buffer or LDS reads as
    /// zero and drops stores.
    fn transfer(&mut self, address: u64, size: u32, new: Option<u64>) -> Result<u64> {
        let mut value = new.unwrap_or(0).to_le_bytes();
        let bytes = &mut value[..size as usize];
        let local = address as u32 as usize..address as u32 as usize + bytes.len();
        let mut in_memory = |address| match new {
            Some(_) => self.shared.memory.write(address, bytes),
            None => self.shared.memory.read(address, bytes),
        };
        let on_chip = match *self.window {
            Window::Global => in_memory(address).map(|()| None)?,
            Window::Buffer { base, size: limit } => {
                if local.end as u64 <= limit {
                    if address >> 32 != 0 {
                        not_run!("a buffer offset that is in bounds only if it wraps around");
                    }
                    in_memory(base + address)?;
                } else if address < limit {
                    // No result has shown whether the hardware checks such a word's start or its end.
                    not_run!("an access that is only partly within its buffer");
                }
                None
            }
            Window::Lds => self.shared.lds.get_mut(local),
            Window::Scratch => {
                let each = self.wave.scratch.len() / self.wave.lanes as usize;
                match self.wave.scratch[self.lane as usize * each..][..each].get_mut(local) {
                    // Another wave's memory is there. A compiler may load it and not use the value.
                    None if new.is_none() => {
                        return Ok(field(garbage(self.lane), 0, 8 * size).into());
                    }
                    None => not_run!("a store outside the wave's scratch memory"),
                    found => found,
                }
            }
        };
        match (on_chip, new) {
            (Some(place), Some(_)) => place.copy_from_slice(bytes),
            (Some(place), None) => bytes.copy_from_slice(place),
            (None, _) => {}
        }
        Ok(u64::from_le_bytes(value))
    }
}

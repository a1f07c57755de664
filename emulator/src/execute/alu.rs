//! Runs the rows of the ALU tables: converts their sources, and rounds or wraps their values.

use crate::float::{Format, Mode, Real, mul};
use crate::instruction::{Alu, Pattern, Shuffle};
use crate::operations::vector::{max, min};
use crate::operations::{Class, MAX_SOURCES, Rule, Type, Value};
use crate::wave::{Wave, lanes_of};
use crate::{Result, bit, field, not_run, ones, sign_extend};

/// Runs one or two parts in each of the lanes. The flags of the other lanes become zero.
pub fn run(parts: &[Alu], lanes: u64, wave: &mut Wave) -> Result<()> {
    for part in parts {
        if part.scale.is_some() && wave.mode.writes_denormals(part.operation.result.bits) {
            not_run!("an output modifier while denormals are kept");
        }
    }
    let (mut flags, mut arguments) = ([0; 2], [0; MAX_SOURCES]);
    for lane in lanes_of(lanes) {
        let mut results = [0; 2];
        for (index, part) in parts.iter().enumerate() {
            for (slot, source) in arguments.iter_mut().zip(&part.sources) {
                *slot = argument(wave.read(source, lane), source.ty, wave.mode);
            }
            let (bits, flag) = finish(part, (part.operation.evaluate)(&arguments), wave);
            results[index] = bits;
            flags[index] |= u64::from(flag) << lane;
        }
        for (part, bits) in parts.iter().zip(results) {
            part.result.iter().for_each(|result| wave.write(result, lane, bits));
        }
    }
    for (part, flags) in parts.iter().zip(flags) {
        part.flag.iter().for_each(|flag| wave.write(flag, 0, flags));
    }
    Ok(())
}

/// The bits of a source, as a row's expression takes them.
pub fn argument(bits: u64, ty: Type, mode: Mode) -> i128 {
    match ty.class {
        Class::Signed => sign_extend(bits, ty.bits).into(),
        Class::Float => {
            let format = Format(ty.bits);
            let bits = if mode.reads_denormals(ty.bits) { bits } else { format.flush(bits) };
            format.decode(bits).to_bits().into()
        }
        _ => bits.into(),
    }
}

pub fn float_bits(value: Real, width: u32, mode: Mode) -> u64 {
    let bits = Format(width).encode(value, mode.rounding(width));
    if mode.writes_denormals(width) { bits } else { Format(width).flush(bits) }
}

/// The nearest value that an integer type can hold.
pub fn saturate(value: i128, ty: Type) -> i128 {
    let least = if ty.class == Class::Signed { -1 << (ty.bits - 1) } else { 0 };
    value.clamp(least, least + i128::from(ones(ty.bits)))
}

/// The bits of the result, and the flag.
fn finish(part: &Alu, value: Value, wave: &Wave) -> (u64, bool) {
    let ty = part.operation.result;
    match value {
        Value::Flagged(value, flag) => (value as u64, flag),
        Value::Integer(value) => {
            let bits = if part.clamp { saturate(value, ty) } else { value } as u64 & ones(ty.bits);
            let is_carry = part.operation.rule == Rule::Carry;
            (bits, if is_carry { saturate(value, ty) != value } else { bits != 0 })
        }
        Value::Real(value) => {
            let (format, round) = (Format(ty.bits), |value| float_bits(value, ty.bits, wave.mode));
            let mut bits = round(value);
            if let Some(factor) = part.scale {
                // An output modifier also turns -0 into +0.
                bits = round(mul(format.decode(bits), factor));
                bits = if bits == format.sign() { 0 } else { bits };
            }
            if part.clamp && (wave.clamps_nan || !value.nearest.is_nan()) {
                bits = round(min(max(format.decode(bits), 0.0), 1.0).into());
            }
            (bits, false)
        }
    }
}

/// Gathers each lane's source into the wave's `shuffled`, and gives the lanes that are to write.
pub fn shuffle(shuffle: &Shuffle, wave: &mut Wave) -> u64 {
    let exec = wave.exec();
    let mut writers = exec & shuffle.enabled;
    for lane in lanes_of(writers) {
        let source = match &shuffle.pattern {
            Pattern::Fixed(sources) => sources[lane as usize].map(u32::from),
            Pattern::Rows { selectors, crosses } => {
                let selector = wave.read(&selectors[lane as usize / 8 % 2], 0);
                Some((lane & !15) ^ (16 * u32::from(*crosses)) | field(selector, 4 * (lane % 8), 4))
            }
            Pattern::Indexed { address, offset } => {
                Some(lane & 32 | field(wave.read(address, lane) + u64::from(*offset), 2, 5))
            }
        };
        let source = source.filter(|&source| shuffle.reads_inactive || bit(exec, source));
        wave.shuffled[lane as usize] =
            source.map_or(0, |source| wave.get(shuffle.register, source));
        if source.is_none() && !shuffle.zeroes_invalid {
            writers &= !(1 << lane);
        }
    }
    writers
}

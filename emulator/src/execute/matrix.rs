//! The 16x16x16 matrix multiply-add, which all lanes of a wave do together.
//!
//! Lane `i` holds row `i` of the first factor and column `i` of the second, and each further group
//! of 16 lanes repeats them. The addend and the result have one element in each register of a lane:
//! the lane's index in its group is the column, and the groups take turns in holding the rows.

use super::alu::{argument, float_bits, saturate};
use crate::float::Mode;
use crate::instruction::{Matrix, Operand, Place};
use crate::operations::Class;
use crate::wave::Wave;
use crate::{Result, field, not_run, ones};

pub fn run(product: &Matrix, wave: &mut Wave) -> Result<()> {
    let is_float = product.result.ty.class == Class::Float;
    if wave.exec() != ones(wave.lanes) || (is_float && product.clamp) {
        not_run!("a matrix product with inactive lanes, or a clamped float one");
    }
    let [rows, columns] = product.factors.map(|factor| {
        let vectors = Vec::from_iter((0..wave.lanes).map(|lane| elements(&factor, lane, wave)));
        vectors.chunks(16).all(|group| group == &vectors[..16]).then_some(vectors)
    });
    let (Some(rows), Some(columns)) = (rows, columns) else {
        not_run!("a matrix product whose factors differ between groups of lanes")
    };
    let groups = wave.lanes / 16;
    for (index, lane) in (0..16 / groups).flat_map(|i| (0..16 * groups).map(move |lane| (i, lane)))
    {
        let pairs = rows[(index * groups + lane / 16) as usize].iter().zip(&columns[lane as usize]);
        let (addend, ty) = (product.addend.nth(index), product.result.ty);
        let addend = argument(wave.read(&addend, lane), addend.ty, Mode::IEEE);
        let bits = if is_float {
            let float = |argument: i128| f64::from_bits(argument as u64);
            let sum = pairs.fold(float(addend), |sum, (&a, &b)| sum + float(a) * float(b));
            float_bits(sum.into(), ty.bits, Mode::IEEE)
        } else {
            let sum = pairs.fold(addend, |sum, (a, b)| sum + a * b);
            (if product.clamp { saturate(sum, ty) } else { sum }) as u64
        };
        wave.write(&product.result.nth(index), lane, bits);
    }
    Ok(())
}

/// The 16 elements that are packed into a lane's registers.
fn elements(factor: &Operand, lane: u32, wave: &Wave) -> [i128; 16] {
    let Place::Register(first) = factor.place else { unreachable!("factors are in registers") };
    std::array::from_fn(|index| {
        let at = index as u32 * factor.ty.bits;
        let bits = field(wave.get(first + at / 32, lane), at % 32, factor.ty.bits);
        argument(bits.into(), factor.ty, Mode::IEEE)
    })
}

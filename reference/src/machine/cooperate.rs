//! Runs what a subgroup does with cooperative matrices.

use rustc_hash::FxHashSet;
use spvfuzz_ir::InstRef;
use spvfuzz_job::ScalarType;
use spvfuzz_job::reflect::MatrixProduct;

use super::{LaneIndex, Machine};
use crate::memory::{Agent, Space};
use crate::ops::{Float, Int, IntOp};
use crate::program::{Cooperation, Object, Tile, Work, unsupported};
use crate::value::Scalar;
use crate::world::World;
use crate::{Assumption, Refusal};

impl<'a> Machine<'a> {
    pub(super) fn cooperate(
        &mut self,
        world: &mut World<'a>,
        Cooperation { uniform, to, work }: &Cooperation,
        origin: InstRef,
        lanes: &[LaneIndex],
    ) -> Result<(), Refusal> {
        if !self.subgroups.is_known {
            return Err(unsupported("cooperative matrices in subgroups that are not known"));
        }
        self.subgroups.rely_on_layout(self.program.stage.shader, world);
        let (sure, size) = (self.sure_lanes(lanes), self.subgroups.size);
        let is_forked = sure.iter().flatten().count() < lanes.len();
        for (index, subgroup) in sure.chunks(size).enumerate() {
            let present = Vec::from_iter(subgroup.iter().flatten().copied());
            let agrees = |&lane: &LaneIndex| {
                let [own, first] = [lane, present[0]].map(|it| &self.lanes[it].registers);
                uniform.iter().all(|&slot| own[slot] == first[slot])
            };
            if present.is_empty() && !is_forked {
                continue;
            } else if present.len() < size
                || !(self.subgroups.is_fixed || self.is_converged(index))
                || !present.iter().all(agrees)
            {
                let cause = "a subgroup may not be whole and of one mind at a cooperative matrix";
                return Err(Refusal::MaybeUndefined(cause.to_owned()));
            }
            let (mut agent, registers) = self.agent(world, present[0], origin);
            let values = match work {
                &Work::Fill(from) => vec![registers[from]; to.len],
                Work::Load(tile) => {
                    let (object, offsets) = tile.offsets(&mut agent, registers)?;
                    let load = |at| agent.load(object, at, tile.ty, tile.non_private);
                    offsets.into_iter().map(load).collect::<Result<_, _>>()?
                }
                Work::Store(tile, value) => {
                    let (object, offsets) = tile.offsets(&mut agent, registers)?;
                    let mut stored = FxHashSet::default();
                    // Different invocations may hold the elements that would share a place.
                    if !offsets.iter().all(|&at| stored.insert(at)) {
                        let cause = "a cooperative matrix is stored with a stride that makes its \
                                     rows or columns overlap";
                        return Err(Refusal::Undefined(cause.to_owned()));
                    }
                    for (at, &value) in offsets.into_iter().zip(&registers[value.range()]) {
                        agent.store(object, at, tile.ty, value, tile.non_private, true)?;
                    }
                    Vec::new()
                }
                Work::Multiply(product, operands) => {
                    agent.world.spend(to.len as u64 * u64::from(product.sizes[2]))?;
                    let is_float = matches!(product.types[0], ScalarType::Float(_));
                    if is_float && !agent.world.assume(Assumption::MatrixPrecision) {
                        vec![Scalar::ANY; to.len]
                    } else {
                        multiply(product, operands.map(|slots| &registers[slots.range()]))
                    }
                }
            };
            for lane in present {
                self.lanes[lane].registers[to.range()].copy_from_slice(&values);
            }
        }
        Ok(())
    }
}

impl Tile {
    /// Of each element, row by row.
    fn offsets<'x>(
        &self,
        agent: &mut Agent<'x, '_>,
        registers: &[Scalar],
    ) -> Result<(&'x Object, Vec<usize>), Refusal> {
        let (object, pointer) = agent.follow(registers, self.pointer)?;
        let stride = registers[self.stride].bits().filter(|&it| pointer.is_known() && it < 1 << 31);
        let stride = stride.ok_or_else(|| unsupported("a matrix at a place that is not known"))?;
        let (start, stride) = (pointer.low as usize, stride as usize * self.sizes[0]);
        let ([rows, columns], bytes) = (self.shape, self.ty.width() as usize / 8);
        let line = if self.is_row_major { columns } else { rows };
        let unit = if object.space == Some(Space::Workgroup) { bytes } else { 1 };
        let alignment = (line * bytes).min(16);
        if !((start * unit).is_multiple_of(alignment) && (stride * unit).is_multiple_of(alignment))
        {
            return Err(Refusal::Undefined(format!(
                "a matrix is not aligned to {alignment} bytes"
            )));
        }
        let offset = |index: usize| {
            let (row, column) = (index / columns, index % columns);
            let (major, minor) = if self.is_row_major { (row, column) } else { (column, row) };
            start + major * stride + minor * self.sizes[1]
        };
        Ok((object, (0..rows * columns).map(offset).collect()))
    }
}

fn multiply(product: &MatrixProduct, operands: [&[Scalar]; 3]) -> Vec<Scalar> {
    let ([m, n, k], result) = (product.sizes.map(|size| size as usize), product.types[3]);
    let (int, float) = (Int::new(result.bytes() as u32 * 8), Float::new(result.bytes() as u32 * 8));
    let [a, b, c] = [0, 1, 2].map(|at| {
        let convert = |&value: &Scalar| {
            let converted = match product.types[at] {
                ScalarType::Float(bits) => float.convert(value, Float::new(bits.into())),
                ScalarType::Int(bits) => int.convert(value, bits.into(), true),
                ScalarType::Uint(bits) => int.convert(value, bits.into(), false),
            };
            converted.tainted_by(value)
        };
        Vec::from_iter(operands[at].iter().map(convert))
    });
    let entry = |index: usize| {
        let pairs = (0..k).map(|at| (a[index / n * k + at], b[at * n + index % n]));
        let sum = match result {
            ScalarType::Float(_) => {
                float.sum(pairs.clone().map(|(a, b)| float.mul(a, b)).chain([c[index]]))
            }
            _ => pairs.clone().fold(c[index], |sum, (a, b)| {
                int.binary(IntOp::Add, sum, int.binary(IntOp::Mul, a, b))
            }),
        };
        pairs.fold(sum.tainted_by(c[index]), |sum, (a, b)| sum.tainted_by(a).tainted_by(b))
    };
    (0..m * n).map(entry).collect()
}

//! Selects on a comparison of two values, between those values and their relatives.
//!
//! Compilers turn these into minima, absolute values, signs and saturating arithmetic. Each such rule
//! needs one value in several places, which patterns of independent operands seldom have.

use spirv::Op::{self, *};
use spvfuzz_ir::Code;

use crate::domain::Domain;
use crate::leaf::Want;
use crate::ty::BOOL;
use crate::weights;
use crate::writer::{Value, Writer};

const OF_INTEGERS: &[Op] = &[
    IEqual,
    INotEqual,
    ULessThan,
    ULessThanEqual,
    UGreaterThan,
    UGreaterThanEqual,
    SLessThan,
    SLessThanEqual,
    SGreaterThan,
    SGreaterThanEqual,
];
const OF_FLOATS: &[Op] = &[
    FOrdEqual,
    FUnordNotEqual,
    FOrdLessThan,
    FOrdLessThanEqual,
    FOrdGreaterThan,
    FOrdGreaterThanEqual,
    FUnordLessThan,
    FUnordGreaterThanEqual,
];

impl Writer<'_> {
    pub fn selects(&mut self) {
        let results = self.in_new_pattern(Self::write_selects);
        self.keep_together(results);
    }

    fn write_selects(&mut self) -> Vec<Value> {
        let lanes = self.rng.one_of(&[1, 1, 1, 2]);
        let (ty, comparisons, [negate, subtract, add]) = match self.rng.below(3) {
            0 => (self.rng.float_type(lanes), OF_FLOATS, [FNegate, FSub, FAdd]),
            _ => (self.rng.int_type(lanes), OF_INTEGERS, [SNegate, ISub, IAdd]),
        };
        let want = Want { user: Some(Code::Core(comparisons[2])), ..Want::usual(ty) };
        let [x, y] = [true, self.rng.flip()].map(|must_vary| {
            let value = self.leaf(want, must_vary);
            self.pattern.values.push(value);
            value.id
        });
        let arm = |it: &mut Self| match it.rng.below(8) {
            0 | 1 => it.constant(Want { user: Some(Code::Core(Select)), ..want }).id,
            2 if !it.rng.swarm.avoids(Code::Core(negate)) => it.emit(negate, ty, [x]),
            3 if !it.rng.swarm.avoids(Code::Core(subtract)) => it.emit(subtract, ty, [x, y]),
            4 if !it.rng.swarm.avoids(Code::Core(add)) => it.emit(add, ty, [x, y]),
            _ => it.rng.one_of(&[x, x, y]),
        };
        let mut results = Vec::new();
        for _ in 0..self.rng.within(3..=8) {
            let op = self.rng.one_of(comparisons);
            if self.rng.swarm.avoids(Code::Core(op)) {
                continue;
            }
            let condition = self.emit(op, BOOL.times(lanes), [x, y]);
            let [first, second] = match self.rng.chance(weights::SELECT_OF_COMPARED) {
                true => self.rng.one_of(&[[x, y], [y, x]]),
                false => [arm(self), arm(self)],
            };
            let id = self.emit(Select, ty, [condition, first, second]);
            results.push(Value { is_exact: ty.is_int(), ..Value::exact(id, ty, Domain::Any) });
        }
        results
    }
}

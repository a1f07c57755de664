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

const JOINS: &[Op] = &[LogicalAnd, LogicalAnd, LogicalOr, LogicalOr, LogicalNotEqual];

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
            value
        });
        let (mut results, mut conditions) = (Vec::<Value>::new(), Vec::new());
        for _ in 0..self.rng.within(3..=8) {
            // Earlier results make nested selects. A float that is computed may not be known.
            let known = Vec::from_iter(results.iter().filter(|own| own.ty == ty && own.is_exact));
            let earlier = self.rng.any_of(known.into_iter()).map_or(x.id, |own| own.id);
            let relative = |it: &mut Self| match it.rng.below(11) {
                0..3 => it.constant(Want { user: Some(Code::Core(Select)), ..want }).id,
                3 if !it.rng.swarm.avoids(Code::Core(negate)) => it.emit(negate, ty, [x.id]),
                4 if !it.rng.swarm.avoids(Code::Core(subtract)) => {
                    it.emit(subtract, ty, [x.id, y.id])
                }
                5 if !it.rng.swarm.avoids(Code::Core(add)) => it.emit(add, ty, [x.id, y.id]),
                6 | 7 => {
                    let user = it.user_of(x).filter(|own| own.ty == ty && own.is_exact);
                    user.map_or(y.id, |own| it.force_into(own, want.domain).id)
                }
                8 => earlier,
                _ => it.rng.one_of(&[x.id, x.id, y.id]),
            };
            let op = self.rng.one_of(comparisons);
            if self.rng.swarm.avoids(Code::Core(op)) {
                continue;
            }
            let [left, right] = match self.rng.below(6) {
                0 | 1 => [x.id, self.constant(want).id],
                2 => [relative(self), relative(self)],
                _ => [x.id, y.id],
            };
            let truth = BOOL.times(lanes);
            let mut condition = self.emit(op, truth, [left, right]);
            let (join, other) =
                (self.rng.one_of(JOINS), self.rng.any_of(conditions.iter()).copied());
            conditions.push(condition);
            if let Some(other) = other.filter(|_| self.rng.chance(weights::JOINED_CONDITIONS))
                && !self.rng.swarm.avoids(Code::Core(join))
            {
                condition = self.emit(join, truth, [other, condition]);
            }
            let [first, second] = match self.rng.chance(weights::SELECT_OF_COMPARED) {
                true => self.rng.one_of(&[[left, right], [right, left]]),
                false => [relative(self), relative(self)],
            };
            let id = self.emit(Select, ty, [condition, first, second]);
            results.push(Value { is_exact: ty.is_int(), ..Value::exact(id, ty, Domain::Any) });
        }
        results
    }
}

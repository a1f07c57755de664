//! Forces a computed value into the domain of the instruction that uses it.

use spirv::{GlslStd450Op as Glsl, Op};
use spvfuzz_ir::{Code, Id};

use crate::domain::{Domain, encode};
use crate::ty::{HALF, Kind, Ty};
use crate::writer::{Source, Value, Writer};

impl Writer<'_> {
    /// The value itself if it lies in `domain`, and otherwise one made from it that does.
    pub fn force_into(&mut self, value: Value, domain: Domain) -> Value {
        if domain.holds(value.domain) {
            return value;
        }
        let Value { id, ty, .. } = value;
        // A compiler may drop a clamp and regroup what is around it, and a half would then overflow.
        let may_overflow = ty.kind == Kind::Float
            && domain.magnitude(ty) <= Domain::most(HALF)
            && value.domain.magnitude(ty) > Domain::most(HALF) * 1.5;
        let value = Value { is_exact: value.is_exact && !may_overflow, ..value };
        if ty.is_matrix() {
            let (column, count) = ty.parts();
            let columns = Vec::from_iter((0..count).map(|index| {
                let id = self.extract(column, id, index);
                self.force_into(Value { id, ty: column, ..value }, domain).id
            }));
            let id = self.emit(Op::CompositeConstruct, ty, columns);
            return Value { id, domain, source: Source::Computed, ..value };
        }
        let with = |it: &mut Self, code, id: Id, constants: &[u64]| {
            let operands = Vec::from_iter(
                [id].into_iter().chain(constants.iter().map(|&bits| it.splat(ty, bits))),
            );
            match code {
                Code::Core(op) => it.emit(op, ty, operands),
                Code::Glsl(op) => it.emit_glsl(op, ty, &operands),
            }
        };
        let mut domain = domain;
        let id = match (domain, value.domain) {
            (Domain::Masked { free, fixed }, _) => {
                let kept = with(self, Code::Core(Op::BitwiseAnd), id, &[free]);
                with(self, Code::Core(Op::BitwiseOr), kept, &[fixed])
            }
            (Domain::Ints(low, high), _) => {
                let (code, constants) = self.int_guard(ty, low, high);
                with(self, code, id, &Vec::from_iter(constants.into_iter().map(|it| it as u64)))
            }
            (Domain::Reals(low, high), Domain::Reals(_, to)) if to <= high => {
                domain = Domain::Reals(low, to.max(low));
                with(self, Code::Glsl(Glsl::FMax), id, &[encode(low, ty.width)])
            }
            (Domain::Reals(low, high), _) => with(
                self,
                Code::Glsl(Glsl::FClamp),
                id,
                &[low, high].map(|end| encode(end, ty.width)),
            ),
            (Domain::Any, _) => id,
        };
        Value { id, domain, source: Source::Computed, ..value }
    }

    /// The ways in which people keep a number in range, which compilers' range analyses follow.
    fn int_guard(&mut self, ty: Ty, low: i128, high: i128) -> (Code, Vec<i128>) {
        let bits = i128::from((high + 1).max(1).ilog2());
        match (low, self.rng.below(4)) {
            (..0, _) => (Code::Glsl(Glsl::SClamp), vec![low, high]),
            (0, 0) => (Code::Glsl(Glsl::UMin), vec![high]),
            (0, 1) if ty.is_unsigned() && high < ty.unsigned_max() => {
                (Code::Core(Op::UMod), vec![high + 1])
            }
            (0, 2) if bits > 0 => {
                (Code::Core(Op::ShiftRightLogical), vec![i128::from(ty.width) - bits])
            }
            (0, _) => (Code::Core(Op::BitwiseAnd), vec![(1 << bits) - 1]),
            _ if high == ty.unsigned_max() => (Code::Glsl(Glsl::UMax), vec![low]),
            _ => (Code::Glsl(Glsl::UClamp), vec![low, high]),
        }
    }
}

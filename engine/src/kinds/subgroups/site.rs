//! Where subgroup operations may go, and emitting them.

use spirv::{BuiltIn, Capability, ExecutionModel, GroupOperation, Scope};
use spvfuzz_ir::Version;

use crate::kinds::detour::Detour;
use crate::kinds::prelude::*;

/// A use before which subgroup operations may go.
#[derive(Clone, Debug)]
pub(super) struct Site {
    pub detour: Detour,
    pub is_fragment: bool,
    capabilities: Vec<Capability>,
}

/// Other widths need a feature of their own in subgroup operations.
pub(super) fn is_exchangeable(view: &View, ty: Id) -> bool {
    matches!(
        view.lane_kind(ty),
        TypeKind::Bool | TypeKind::Int { width: 32, .. } | TypeKind::Float { width: 32 }
    )
}

/// A use whose type passes `test`, if the module can have subgroup operations at all.
///
/// It never follows an `OpKill`. That may demote an invocation without the `HelperInvocation`
/// built-in showing it, and [`Site::finish`] would then hand it an undefined result. This is no
/// precondition, since a later step of a log may make the `OpKill` terminate.
pub(super) fn pick_use(
    pick: &mut Picker<'_>,
    test: impl Fn(Id) -> bool,
) -> Option<(UseName, Detour)> {
    let view = pick.view;
    stage(view)?;
    Detour::pick(pick, |ty| is_exchangeable(view, ty) && test(ty))
        .filter(|(_, detour)| !view.may_follow_kill(detour.at))
}

/// The first of a few proposals that applies, for a kind that few uses suit.
pub(super) fn first_that_applies<T: Transformation>(
    pick: &mut Picker<'_>,
    mut propose: impl FnMut(&mut Picker<'_>) -> Option<T>,
) -> Option<T> {
    let view = pick.view;
    (0..6).find_map(|_| propose(pick).filter(|step| step.check(view).is_some()))
}

/// The stage of all entry points, if it is one that devices offer subgroups in.
fn stage(view: &View) -> Option<ExecutionModel> {
    let mut stages = view.entry_points().map(|entry| entry.model);
    let first = stages.next()??;
    let fits = view.version() >= Version(1, 3)
        && matches!(first, ExecutionModel::GLCompute | ExecutionModel::Fragment)
        && stages.all(|other| other == Some(first));
    fits.then_some(first)
}

impl Site {
    pub fn find(view: &View, usage: &UseName, capabilities: &[Capability]) -> Option<Self> {
        let (detour, is_fragment) =
            (Detour::find(view, usage)?, stage(view)? == ExecutionModel::Fragment);
        // After a demotion, the built-in may no longer tell which invocations are helpers.
        let demotes = view.has_capability(Capability::DemoteToHelperInvocation);
        let fits = is_exchangeable(view, detour.ty)
            && capabilities.iter().all(|&needed| view.may_declare(needed))
            && view.can_read_built_in(BuiltIn::SubgroupLocalInvocationId)
            && view.can_read_built_in(BuiltIn::HelperInvocation)
            && !demotes;
        fits.then(|| Self { detour, is_fragment, capabilities: capabilities.to_vec() })
    }

    /// Whether all invocations of a workgroup or a draw get here together, now and after later steps.
    pub fn is_uniform(&self, view: &View) -> bool {
        let at = self.detour.at;
        !view.may_be_called_anywhere(at)
            && view.block_of(at).is_some_and(|b| view.is_uniform_block(b))
    }

    /// Whether every operation here takes in the whole subgroup. Helpers may drop out at any time.
    pub fn is_whole(&self, view: &View) -> bool {
        !self.is_fragment && self.is_uniform(view)
    }

    pub fn emitter<'a, 'm>(&self, edit: &'a mut Edit<'m>) -> Group<'a, 'm> {
        for &needed in [Capability::GroupNonUniform].iter().chain(&self.capabilities) {
            edit.require_capability(needed);
        }
        Group { edit, at: self.detour.at.into(), is_fragment: self.is_fragment }
    }

    /// [`Detour::finish`]. A helper invocation may be left out of a subgroup operation and get an
    /// undefined result, so it keeps the old value, which a derivative may need.
    pub fn finish(&self, edit: &mut Edit<'_>, equal: Id) {
        let Detour { at, value, ty, .. } = self.detour;
        let mut equal = edit.cast(at, equal, ty);
        if self.is_fragment {
            let mut is_helper = edit.read_built_in(at, BuiltIn::HelperInvocation, true);
            if let (_, lanes @ 2..) = edit.lanes(ty) {
                let truths = edit.type_id(&Type::Bool.times(lanes));
                is_helper =
                    edit.value(at, Op::CompositeConstruct, truths, (0..lanes).map(|_| is_helper));
            }
            equal = edit.value(at, Op::Select, ty, [is_helper, value, equal]);
        }
        self.detour.finish(edit, equal);
    }
}

pub(super) struct Group<'a, 'm> {
    pub edit: &'a mut Edit<'m>,
    pub at: At,
    is_fragment: bool,
}

impl Group<'_, '_> {
    pub fn op(&mut self, op: Op, ty: Id, operands: &[Id]) -> Id {
        self.emit(op, ty, None, operands)
    }

    /// A reduction or a scan of the first operand. Its result is unsigned, as some combiners need.
    pub fn combine_lanes(
        &mut self,
        combiner: Combiner,
        operation: GroupOperation,
        operands: &[Id],
    ) -> Id {
        let lanes = self.edit.type_of(operands[0]).map_or(1, |ty| self.edit.lanes(ty).1);
        let ty = self.edit.type_id(&Type::U32.times(lanes));
        let operands = [&[self.edit.cast(self.at, operands[0], ty)], &operands[1..]].concat();
        self.emit(combiner.group_op(), ty, Some(operation), &operands)
    }

    pub fn ballot(&mut self, vote: Id) -> Id {
        let ty = self.edit.type_id(&Type::U32.times(4));
        self.op(Op::GroupNonUniformBallot, ty, &[vote])
    }

    /// The invocation's index in its subgroup, as a `u32`.
    pub fn own_lane(&mut self) -> Id {
        let lane =
            self.edit.read_built_in(self.at, BuiltIn::SubgroupLocalInvocationId, self.is_fragment);
        let word = self.edit.type_id(&Type::U32);
        self.edit.cast(self.at, lane, word)
    }

    pub fn emit(
        &mut self,
        op: Op,
        ty: Id,
        operation: Option<GroupOperation>,
        operands: &[Id],
    ) -> Id {
        let scope = self.edit.u32(Scope::Subgroup as u32);
        let inst = Inst::typed(op, ty, [scope]).with_literals(operation.map(|each| each as u32));
        self.edit.insert_value(self.at, inst.with_ids(operands.iter().copied()))
    }
}

/// How a reduction or a scan combines integers.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Combiner {
    Add,
    Mul,
    Xor,
    And,
    Or,
    UnsignedMin,
    UnsignedMax,
    SignedMin,
    SignedMax,
}

impl Combiner {
    pub const ALL: [Self; 9] = {
        use Combiner::*;
        [Add, Mul, Xor, And, Or, UnsignedMin, UnsignedMax, SignedMin, SignedMax]
    };

    /// Whether combining a number with itself gives that number.
    pub fn is_idempotent(self) -> bool {
        !matches!(self, Self::Add | Self::Mul | Self::Xor)
    }

    fn group_op(self) -> Op {
        match self {
            Self::Add => Op::GroupNonUniformIAdd,
            Self::Mul => Op::GroupNonUniformIMul,
            Self::Xor => Op::GroupNonUniformBitwiseXor,
            Self::And => Op::GroupNonUniformBitwiseAnd,
            Self::Or => Op::GroupNonUniformBitwiseOr,
            Self::UnsignedMin => Op::GroupNonUniformUMin,
            Self::UnsignedMax => Op::GroupNonUniformUMax,
            Self::SignedMin => Op::GroupNonUniformSMin,
            Self::SignedMax => Op::GroupNonUniformSMax,
        }
    }

    /// The same on two numbers of one invocation.
    pub fn combine(self, edit: &mut Edit<'_>, at: At, ty: Id, operands: [Id; 2]) -> Id {
        use spirv::GlslStd450Op as Glsl;
        let inst = match self {
            Self::Add => Inst::typed(Op::IAdd, ty, operands),
            Self::Mul => Inst::typed(Op::IMul, ty, operands),
            Self::Xor => Inst::typed(Op::BitwiseXor, ty, operands),
            Self::And => Inst::typed(Op::BitwiseAnd, ty, operands),
            Self::Or => Inst::typed(Op::BitwiseOr, ty, operands),
            Self::UnsignedMin => edit.glsl(Glsl::UMin, ty, operands),
            Self::UnsignedMax => edit.glsl(Glsl::UMax, ty, operands),
            Self::SignedMin => edit.glsl(Glsl::SMin, ty, operands),
            Self::SignedMax => edit.glsl(Glsl::SMax, ty, operands),
        };
        edit.insert_value(at, inst)
    }
}

#[cfg(test)]
pub(super) mod tests {
    use spvfuzz_job::Stage;
    use spvfuzz_job::tools;

    use super::*;
    use crate::testing::Case;

    /// Its last subgroup is not full. The first store and the branch are in uniform flow, and the
    /// second store is not.
    pub fn compute() -> Case {
        let source = "#version 450
            layout(local_size_x = 42) in;
            layout(std430, binding = 0) readonly buffer Data { int data[64]; };
            layout(std430, binding = 1) buffer Result { int result[64]; };
            #define me gl_LocalInvocationIndex
            void main() {
                result[me] = (data[me] - 90) * 0x1234567;
                if ((data[me] & 3) != 1) result[me] += data[5] * 3;
            }";
        let words = tools::compile_glsl(source, Stage::Compute, Some(Version(1, 3))).unwrap();
        Case::runnable(&words).at_subgroup_sizes(&[4, 8, 32, 64])
    }

    pub fn fragment() -> Case {
        let source = "#version 450
            layout(location = 0) out vec2 color;
            void main() { color = dFdx(gl_FragCoord.xy * 2.0); if (color.x > 1.0) color.y = 3.0; }";
        Case::glsl(source, Stage::Fragment, Version(1, 3))
    }
}

//! Which values are sure to be defined. A valid shader may hold poison that it never
//! looks at, so a step may give a value a new role in live code only if it is one of these.

use spvfuzz_ir::spirv::{BuiltIn, Decoration, GlslStd450Op as Glsl, StorageClass};
use spvfuzz_ir::{Effect, Id, Inst, InstRef, Op, TypeKind};

use crate::facts::Fact;
use crate::picker::Picker;
use crate::view::{Source, Value, View};

/// How many values and variables one question may look at.
const BUDGET: usize = 256;

impl View {
    /// Whether a value has definite bits wherever it is computed, which no later step changes. It
    /// errs towards "no", and says so of all float arithmetic, where a NaN or an infinity is poison.
    pub fn is_defined(&self, value: Id) -> bool {
        Search { view: self, seen: Vec::new() }.value(value)
    }

    /// Whether code at `at` may put a value to a new use.
    pub fn is_defined_or_dead(&self, value: Id, at: InstRef) -> bool {
        self.is_dead_inst(at) || self.is_defined(value)
    }

    /// [`View::find_source`], for a value that code at `at` may put to a new use.
    pub fn find_defined_source(&self, value: &Value, ty: Id, at: InstRef) -> Option<Source> {
        self.find_source(value, ty, at).filter(|source| match *source {
            Source::Id(id) => self.is_defined_or_dead(id, at),
            Source::Constant(_) => true,
        })
    }

    /// The same as [`View::is_defined`], for what a load just before `at` would give.
    pub fn holds_defined(&self, pointer: Id, at: InstRef) -> bool {
        Search { view: self, seen: Vec::new() }.memory(pointer, at)
    }

    /// Whether a [`Fact::SafeToCall`] function may run this instruction. Later steps can call such
    /// code from anywhere, so it may neither keep values in globals nor count on uniform flow.
    pub fn may_be_called_anywhere(&self, inst: InstRef) -> bool {
        let reaches = |&safe: &Id, own| self.call_graph().reachable_from(safe).contains(&own);
        let safe = self.facts.all(Fact::SafeToCall);
        self.function_of(inst).is_some_and(|own| safe.iter().any(|safe| reaches(safe, own)))
    }
}

impl Picker<'_> {
    /// What [`View::find_defined_source`] accepts: an available value, or else a constant.
    pub fn defined_value(&mut self, at: InstRef, ty: Id) -> Option<Value> {
        let view = self.view;
        let fits = |id| view.type_of(id) == Some(ty) && view.is_defined_or_dead(id, at);
        let found = self.chance(85).then(|| self.value_at(at, fits)).flatten();
        found.and_then(|id| view.spell(id)).or_else(|| self.constant(ty).map(Value::Constant))
    }
}

/// What has been seen is assumed to be defined, which settles cycles through loops.
struct Search<'a> {
    view: &'a View,
    seen: Vec<Id>,
}

impl Search<'_> {
    fn visit(&mut self, id: Id, look: impl FnOnce(&mut Self) -> bool) -> bool {
        if self.seen.contains(&id) {
            return true;
        }
        self.seen.push(id);
        self.seen.len() <= BUDGET
            && !self.view.facts.holds(Fact::Speculated, id)
            && !self.view.has_decoration(id, Decoration::RelaxedPrecision)
            && look(self)
    }

    fn value(&mut self, id: Id) -> bool {
        let view = self.view;
        let Some(def) = view.def_ref(id) else { return false };
        let inst = &view[def];
        view.is_fixed_constant(id)
            || self.visit(id, |this| match inst.op {
                // Donated code may compute poison from floats.
                _ if view.is_irrelevant(id) => false,
                Op::SpecConstant | Op::SpecConstantTrue | Op::SpecConstantFalse => true,
                Op::Load => inst.id(0).is_some_and(|pointer| this.memory(pointer, def)),
                Op::Phi => inst.incoming().all(|(value, _)| this.value(value)),
                Op::FunctionParameter => this.parameter(id, def).unwrap_or(false),
                Op::ExtInst => is_total(view, inst) && inst.ids().skip(1).all(|id| this.value(id)),
                _ => is_total(view, inst) && inst.ids().all(|id| this.value(id)),
            })
    }

    fn parameter(&mut self, id: Id, def: InstRef) -> Option<bool> {
        let view = self.view;
        let function = view.function_of(def).filter(|&f| view.has_private_signature(f))?;
        let index = view.function(function).params().iter().position(|&each| each == id)?;
        let mut arguments = view.calls_to(function).map(|call| view[call].id(index + 1));
        Some(arguments.all(|argument| argument.is_some_and(|id| self.value(id))))
    }

    fn memory(&mut self, pointer: Id, at: InstRef) -> bool {
        use BuiltIn::*;
        let view = self.view;
        let (root, indices) = view.pointer_path(pointer);
        !view.points_to_irrelevant(root)
            && view.op_of(root) == Some(Op::Variable)
            && indices.into_iter().all(|index| self.value(index))
            && match view.pointee(root).map(|(class, _)| class) {
                Some(StorageClass::Function | StorageClass::Private) => {
                    is_set_before(view, root, at) && self.stores_through(root)
                }
                Some(
                    StorageClass::Uniform
                    | StorageClass::StorageBuffer
                    | StorageClass::PushConstant,
                ) => !view.is_writable(pointer),
                Some(StorageClass::Input) => matches!(
                    view.built_in(root),
                    Some(GlobalInvocationId | LocalInvocationId | LocalInvocationIndex)
                        | Some(WorkgroupId | NumWorkgroups | VertexIndex | InstanceIndex)
                ),
                _ => false,
            }
    }

    /// Whether all that is ever written through a pointer is defined.
    fn stores_through(&mut self, pointer: Id) -> bool {
        let view = self.view;
        let is_harmless = |this: &mut Self, user: InstRef| match view[user].op {
            _ if view.block_of(user).is_none() || view.is_dead_inst(user) => true,
            Op::Load => true,
            Op::CopyMemory => view[user].id(0) != Some(pointer),
            Op::Store => view[user].id(1).is_some_and(|id| id != pointer && this.value(id)),
            Op::AccessChain | Op::InBoundsAccessChain => {
                view[user].ids().skip(1).all(|index| this.value(index))
                    && view[user].result.is_some_and(|part| this.stores_through(part))
            }
            _ => view.effect(&view[user]) == Effect::Debug,
        };
        self.visit(pointer, |this| view.uses(pointer).iter().all(|&user| is_harmless(this, user)))
    }
}

/// Whether a variable has been given a whole value by the time that `at` runs.
fn is_set_before(view: &View, variable: Id, at: InstRef) -> bool {
    let comes_first = |store: InstRef| match (view.position(store), view.position(at)) {
        (Some((home, own)), Some((label, index))) if home == label => own < index,
        (Some((home, _)), Some((label, _))) => view.cfg_of(label).dominates(home, label),
        _ => false,
    };
    let initializer = view.def(variable).and_then(|inst| inst.id(1));
    match initializer {
        Some(value) => view.is_fixed_constant(value),
        None => view.uses(variable).iter().any(|&u| view[u].op == Op::Store && comes_first(u)),
    }
}

/// Whether an instruction gives exact, defined bits for all defined operands.
fn is_total(view: &View, inst: &Inst) -> bool {
    use Op::*;
    let is_short_shift = || {
        let amounts = inst.id(1).and_then(|id| view.describe_constant(id));
        let Some(TypeKind::Int { width, .. }) = inst.ty.map(|ty| view.lane_kind(ty)) else {
            return false;
        };
        amounts.is_some_and(|amounts| amounts.bits.iter().all(|&n| n < width.into()))
    };
    let compares_integers =
        (LogicalEqual as u32..=SLessThanEqual as u32).contains(&(inst.op as u32));
    view.can_speculate(inst)
        && match inst.op {
            IAdd | ISub | IMul | SNegate | UDiv | SDiv | UMod | UConvert | SConvert => true,
            BitwiseAnd | BitwiseOr | BitwiseXor | Not | BitCount | BitReverse | Any | All => true,
            CopyObject | CompositeConstruct | CompositeExtract | CompositeInsert | Bitcast => true,
            VectorShuffle => inst.words_from(2).all(|lane| lane != u32::MAX),
            ShiftLeftLogical | ShiftRightLogical | ShiftRightArithmetic => is_short_shift(),
            ExtInst => {
                matches!(
                    view.glsl_op(inst),
                    Some(Glsl::UMin | Glsl::UMax | Glsl::SMin | Glsl::SMax)
                )
            }
            _ => compares_integers,
        }
}

#[cfg(test)]
mod tests {
    use spvfuzz_ir::Op;

    use crate::testing::Case;

    #[test]
    fn follows_values_through_variables_and_loops() {
        let case = Case::compute(
            "void main() {
                int sum = 0, maybe;
                for (int i = 0; i < 3; i++) sum += data[i];
                if (me > 9) maybe = 1;
                int copy = maybe, shifted = 1 << sum, rounded = int(float(sum) / 3.0);
                result[me] = sum;
            }",
        );
        let end = case.all(Op::Return)[0];
        let defined = ["sum", "maybe", "copy", "shifted", "rounded"]
            .map(|name| case.view.holds_defined(case.id(name), end));
        assert_eq!(defined, [true, false, false, false, false]);
    }
}

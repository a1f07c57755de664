//! Passes that remove instructions, and put something simpler in the place of their results.

use spvfuzz_harness::runner::editable::built_in_input;
use spvfuzz_ir::spirv::BuiltIn;
use spvfuzz_ir::{Editor, Effect, Id, Inst, InstRef, Module, Op, TypeKind, Use};

use super::candidate::{Candidate, Change, Context};
use super::dead_code;

/// How many replacements from among its sources are tried for a value.
const MAX_SOURCES: usize = 3;

/// The instructions of all blocks, the last first: removing a late one takes the most along.
pub fn backwards(module: &Module) -> impl Iterator<Item = InstRef> + use<> {
    Vec::from_iter(module.functions().iter().flat_map(|&id| module.body(id))).into_iter().rev()
}

/// Those that give a plain value.
pub fn plain_values(module: &Module) -> impl Iterator<Item = (InstRef, Id)> {
    backwards(module).filter_map(|inst| {
        module[inst].ty.filter(|&ty| module.is_plain(ty))?;
        Some((inst, module[inst].result?))
    })
}

/// Removes an instruction. Its uses get the value that it was seen to have.
pub fn remove(inst: InstRef) -> Change {
    Change::at(inst, move |Candidate { editable, traced, .. }| {
        let mut edit = editable.edit();
        if let Some(result) = edit[inst].result.filter(|&id| !edit.operand_uses(id).is_empty()) {
            edit.type_of(result).filter(|&ty| edit.is_plain(ty))?;
            let constant = traced.constant(&mut edit, result)?;
            edit.replace_uses(result, constant);
        }
        edit.remove(inst);
        Some(())
    })
}

/// Removes stores, calls, barriers and all else that has an effect.
pub fn statements(context: &Context<'_>) -> Vec<Change> {
    let module = &context.editable.module;
    let has_effect = |&inst: &InstRef| match module.effect(&module[inst]) {
        Effect::Memory(access) => access.writes.is_some(),
        Effect::Debug | Effect::Unknown => !module[inst].is_opaque(),
        Effect::Pure | Effect::Convergent | Effect::Layout => false,
    };
    backwards(module).filter(has_effect).map(remove).collect()
}

/// Removes a store and keeps what computes its value. A compiler that fails before it removes dead
/// code needs no output.
pub fn stores_alone(context: &Context<'_>) -> Vec<Change> {
    let module = &context.editable.module;
    let change = |store: InstRef| {
        let value =
            module.def_ref(module[store].id(1).filter(|_| module[store].op == Op::Store)?)?;
        Some(Change::at(store, move |candidate| {
            candidate.spared.insert(value);
            candidate.editable.edit().remove(store);
            Some(())
        }))
    };
    backwards(module).filter_map(change).collect()
}

/// Reads `LocalInvocationIndex` in place of the x of an invocation's id, which is a vector.
pub fn invocation_ids(context: &Context<'_>) -> Vec<Change> {
    let module = &context.editable.module;
    let is_id = |&inst: &InstRef| {
        let pointer = module[inst].id(0).and_then(|vector| module.def(vector)?.id(0));
        let built_in = pointer.and_then(|own| module.built_in(own));
        module[inst].op == Op::CompositeExtract
            && matches!(built_in, Some(BuiltIn::GlobalInvocationId | BuiltIn::LocalInvocationId))
    };
    let change = |inst| {
        Change::edit(inst, move |edit| {
            let ty = edit[inst].ty?;
            let described = edit.describe_type(ty)?;
            let variable = built_in_input(edit, BuiltIn::LocalInvocationIndex, &described);
            edit.replace(inst, Inst::typed(Op::Load, ty, [variable]));
            Some(())
        })
    };
    backwards(module).filter(is_id).map(change).collect()
}

/// Folds the values that never varied. That keeps the meaning, so many can go at once.
pub fn steady_values(Context { editable, traced, .. }: &Context<'_>) -> Vec<Change> {
    let mut steady: Vec<InstRef> = plain_values(&editable.module)
        .filter(|&(_, id)| traced.is_steady(id))
        .map(|it| it.0)
        .collect();
    // What comes before the fault is right, and folding it loses nothing.
    steady.reverse();
    steady.into_iter().map(remove).collect()
}

/// Folds the other values to the first that they had.
pub fn constants(Context { editable, traced, .. }: &Context<'_>) -> Vec<Change> {
    let varying = plain_values(&editable.module).filter(|&(_, id)| !traced.is_steady(id));
    varying.map(|(inst, _)| remove(inst)).collect()
}

/// Puts `new` in the place of an instruction's result, if it is available at every use.
fn substitute(edit: &mut Editor<'_>, inst: InstRef, new: Id) -> Option<()> {
    let old = edit[inst].result.filter(|&old| old != new)?;
    let mut uses = edit.operand_uses(old).into_iter().filter(|usage| usage.inst != inst);
    let fits = edit.type_of(new) == edit[inst].ty
        && uses.all(|usage| edit.site_of(usage).is_some_and(|site| edit.is_available(new, site)));
    fits.then_some(())?;
    edit.replace_uses(old, new);
    edit.remove(inst);
    Some(())
}

/// Replaces a load by what was stored before it, and any instruction by an earlier twin.
pub fn forwarding(context: &Context<'_>) -> Vec<Change> {
    let module = &context.editable.module;
    let mut insts: Vec<InstRef> = backwards(module).collect();
    insts.retain(|&inst| module[inst].result.is_some() && module[inst].op != Op::Variable);
    let forward =
        |inst| Change::edit(inst, move |it| substitute(it, inst, earlier_value(it, inst)?));
    insts.into_iter().rev().map(forward).collect()
}

/// The instructions that dominate one, the nearest first.
pub fn dominating(module: &Module, inst: InstRef) -> Option<impl Iterator<Item = &Inst>> {
    let (label, index) = module.position(inst)?;
    let cfg = module.cfg_of(label);
    let above =
        std::iter::successors(cfg.immediate_dominator(label), |&it| cfg.immediate_dominator(it));
    let earlier = module.block(label).insts()[..index].iter().rev();
    let earlier = earlier.chain(above.flat_map(|block| module.block(block).insts().iter().rev()));
    Some(earlier.map(|&other| &module[other]))
}

/// From the nearest instruction that dominates this one and gives or stores the same.
fn earlier_value(module: &Module, handle: InstRef) -> Option<Id> {
    let inst = &module[handle];
    dominating(module, handle)?.find_map(|other| {
        if (inst.op, other.op) == (Op::Load, Op::Store) {
            let paths = [inst, other].map(|it| it.id(0).map(|id| module.pointer_path(id)));
            return other.id(1).filter(|_| paths[0] == paths[1]);
        }
        let is_twin = (other.op, other.ty, &other.operands) == (inst.op, inst.ty, &inst.operands);
        other.result.filter(|_| is_twin)
    })
}

/// Replaces a value by one of the same type that it was computed from.
pub fn operands(context: &Context<'_>) -> Vec<Change> {
    let module = &context.editable.module;
    let has_value = |&inst: &InstRef| {
        module[inst].op != Op::Variable
            && module[inst].ty.is_some_and(|ty| module.type_kind(ty) != TypeKind::Void)
    };
    let replace = |(inst, nth)| {
        Change::edit(inst, move |edit| substitute(edit, inst, *sources(edit, inst).get(nth)?))
    };
    let sites = (0..MAX_SOURCES)
        .flat_map(|nth| backwards(module).filter(has_value).map(move |inst| (inst, nth)));
    sites.map(replace).collect()
}

/// The operands of an instruction's type, then their operands of that type, with constants last.
fn sources(module: &Module, inst: InstRef) -> Vec<Id> {
    let is_local = |id: Id| module.def_ref(id).is_some_and(|def| module.block_of(def).is_some());
    let direct = module[inst].ids();
    let indirect = module[inst].ids().filter(|&id| is_local(id));
    let indirect = indirect.flat_map(|id| module.def(id).into_iter().flat_map(|def| def.ids()));
    let mut sources = Vec::new();
    for id in direct.chain(indirect.filter(|&id| is_local(id))) {
        if module.type_of(id) == module[inst].ty && !sources.contains(&id) {
            sources.push(id);
        }
    }
    sources.sort_by_key(|&id| module.is_fixed_constant(id));
    sources
}

/// Replaces a value from memory or from a call by an earlier one of its type, a loop's counter first.
/// A bug may need only that it changes from trip to trip, or between invocations.
pub fn neighbours(context: &Context<'_>) -> Vec<Change> {
    let module = &context.editable.module;
    let is_fetched = |&inst: &InstRef| {
        module[inst].op == Op::ExtInst
            || !matches!(module.effect(&module[inst]), Effect::Pure | Effect::Layout)
    };
    by_earlier_values(&Vec::from_iter(plain_values(module).map(|it| it.0).filter(is_fetched)))
}

/// The same for every value. With pointers, that lets an input's place take the output too.
pub fn any_neighbours(context: &Context<'_>) -> Vec<Change> {
    let module = &context.editable.module;
    by_earlier_values(&Vec::from_iter(backwards(module).filter(|&it| module[it].ty.is_some())))
}

fn by_earlier_values(insts: &[InstRef]) -> Vec<Change> {
    let replace = |inst, nth| {
        Change::edit(inst, move |edit| {
            substitute(edit, inst, *earlier_values(edit, inst)?.get(nth)?)
        })
    };
    (0..MAX_SOURCES).flat_map(|nth| insts.iter().map(move |&inst| replace(inst, nth))).collect()
}

fn earlier_values(module: &Module, inst: InstRef) -> Option<Vec<Id>> {
    let mut earlier =
        Vec::from_iter(dominating(module, inst)?.filter(|it| it.ty == module[inst].ty));
    earlier.sort_by_key(|it| it.op != Op::Phi);
    Some(earlier.into_iter().filter_map(|it| it.result).collect())
}

/// Replaces a boolean phi by a test of the nearest integer, which frees the branches that fed it.
pub fn conditions(context: &Context<'_>) -> Vec<Change> {
    let module = &context.editable.module;
    let is_flag = |&(inst, id): &(InstRef, Id)| {
        module[inst].op == Op::Phi && module.value_kind(id) == TypeKind::Bool
    };
    let test = |(phi, flag), op| {
        Change::edit(phi, move |edit| {
            let is_int = |&id: &Id| matches!(edit.value_kind(id), TypeKind::Int { .. });
            let number = dominating(edit, phi)?.filter_map(|it| it.result).find(is_int)?;
            let (at, ty) = (edit.place_after(flag)?, edit[phi].ty?);
            let zero = edit.constant_of(edit.type_of(number)?, &[]);
            let test = edit.value(at, op, ty, [number, zero]);
            substitute(edit, phi, test)
        })
    };
    let flags = plain_values(module).filter(is_flag);
    flags.flat_map(|flag| [Op::INotEqual, Op::IEqual].map(|op| test(flag, op))).collect()
}

/// Makes constant indices into arrays 0, so that the buffers can be cut short.
pub fn indices(context: &Context<'_>) -> Vec<Change> {
    let module = &context.editable.module;
    let mut changes = Vec::new();
    for inst in backwards(module).filter(|&inst| module[inst].op == Op::AccessChain) {
        let mut outer = module[inst].id(0).and_then(|base| Some(module.pointee(base)?.1));
        for (operand, index) in module[inst].ids().enumerate().skip(1) {
            let number = module.constant_u32(index);
            if number > Some(0) && outer.is_some_and(|ty| module.type_kind(ty) != TypeKind::Struct)
            {
                changes.push(Change::edit(inst, move |edit| {
                    let zero = edit.u32(0);
                    edit.set_operand(Use { inst, operand }, zero);
                    Some(())
                }));
            }
            outer = outer.and_then(|ty| module.part_type(ty, number.unwrap_or(0)));
        }
    }
    changes
}

/// Releases the code that is dead already, users before what they use.
pub fn dead_code(context: &Context<'_>) -> Vec<Change> {
    let release = |inst| Change::at(inst, move |it| it.spared.remove(&inst).then_some(()));
    dead_code::dead(&context.editable.module, &Default::default())
        .into_iter()
        .map(release)
        .collect()
}

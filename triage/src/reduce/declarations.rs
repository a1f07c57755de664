//! Passes that remove hints, decorations, capabilities and debug information.

use std::collections::BTreeSet;

use spvfuzz_ir::spirv::{BuiltIn, Capability, Decoration, ExecutionMode, MemoryAccess};
use spvfuzz_ir::{Editor, Id, Inst, InstRef, Module, Op, Operand, Section, TypeKind, Use};

use super::candidate::{Change, Context, hint_operand};
use super::capabilities;
use super::values::remove;

/// `DebugLine` in NonSemantic.Shader.DebugInfo.100.
const DEBUG_LINE: u32 = 103;

/// Non-semantic instructions mention nearly every id, and would keep it. Only their lines stay.
pub fn debug_info(context: &Context<'_>) -> Vec<Change> {
    let module = &context.editable.module;
    let mut imports = module.section_insts(Section::Imports);
    if !imports.any(|import| import.string(0).starts_with("NonSemantic.")) {
        return Vec::new();
    }
    // Some compilers put such instructions between blocks, where they are kept as lines are.
    let strip = |drops_lines| Change::new(move |it| strip(&mut it.editable.edit(), drops_lines));
    vec![strip(false), strip(true)]
}

fn strip(edit: &mut Editor<'_>, drops_lines: bool) -> Option<()> {
    let notes: Vec<InstRef> =
        edit.all_insts().filter(|&i| edit.is_non_semantic(&edit[i])).collect();
    notes.first()?;
    if drops_lines {
        edit.remove_lines();
    }
    let lines: Vec<Option<Inst>> = notes.iter().map(|&note| as_line(edit, &edit[note])).collect();
    let files: Vec<Id> = lines.iter().flatten().filter_map(|line| line.id(0)).collect();
    let mut texts: Vec<Id> = notes.iter().flat_map(|&note| edit[note].ids()).collect();
    texts.retain(|id| edit.op_of(*id) == Some(Op::String) && !files.contains(id));
    for (note, line) in notes.into_iter().zip(lines).rev() {
        match line {
            Some(line) => edit.replace(note, line),
            None => edit.remove(note),
        }
    }
    for text in texts {
        if let Some(def) = edit.def_ref(text).filter(|_| edit.uses(text).is_empty()) {
            edit.remove(def);
        }
    }
    Some(())
}

fn as_line(module: &Module, note: &Inst) -> Option<Inst> {
    let set = module.ext_set(note).filter(|_| note.literal(1) == Some(DEBUG_LINE))?;
    let file = module.def(note.id(2)?)?.id(2).filter(|_| set.ends_with("DebugInfo.100"))?;
    Some(Inst::new(Op::Line, [file]).with_literals([module.constant_u32(note.id(3)?)?, 0]))
}

pub fn hints(context: &Context<'_>) -> Vec<Change> {
    let module = &context.editable.module;
    let optional = MemoryAccess::VOLATILE | MemoryAccess::NONTEMPORAL | MemoryAccess::ALIGNED;
    let clear = |handle: InstRef| {
        let (inst, index) = (&module[handle], hint_operand(&module[handle])?);
        let is_access = !inst.is_merge() && inst.op != Op::Function;
        // The other bits of an access are the memory model's.
        inst.literal(index).filter(|mask| !is_access || mask & !optional.bits() == 0)?;
        Some(Change::edit(handle, move |edit| clear_mask(edit, handle)))
    };
    module.all_insts().filter_map(clear).collect()
}

fn clear_mask(edit: &mut Editor<'_>, handle: InstRef) -> Option<()> {
    let index = hint_operand(&edit[handle])?;
    edit.modify(handle, |inst| {
        inst.operands[index] = Operand::Literal(0);
        if inst.op != Op::Function {
            inst.operands.truncate(index + usize::from(inst.is_merge()));
        }
    });
    Some(())
}

/// With the decorations of its result that it can do without.
pub fn drop_hints(edit: &mut Editor<'_>, handle: InstRef) {
    clear_mask(edit, handle);
    if let Some(id) = edit[handle].result {
        remove_annotations(edit, id, |it| it.op == Op::Decorate && is_optional_decoration(it, 1));
    }
}

pub fn declarations(context: &Context<'_>) -> Vec<Change> {
    let module = &context.editable.module;
    let entry_name = context.editable.stage().map(|stage| stage.entry_point.as_str());
    let spare_entries = module.entry_points().filter(|it| Some(it.name.as_str()) != entry_name);
    let entries = spare_entries.map(|entry| {
        Change::edit(entry.inst, move |edit| {
            let modes = edit.section(Section::ExecutionModes).to_vec().into_iter();
            let own = Vec::from_iter(modes.filter(|&it| edit[it].id(0) == Some(entry.function)));
            own.into_iter().chain([entry.inst]).for_each(|inst| edit.remove(inst));
            Some(())
        })
    });
    let insts = Vec::from_iter(module.all_insts().filter(|&it| module.function_of(it).is_none()));
    let simplified = insts.iter().rev().filter_map(|&inst| simplify(module, inst));
    let optional = insts.iter().filter(|&&inst| is_optional(module, &module[inst]));
    let removed = optional.map(|&inst| remove(inst));
    entries.chain(simplified).chain(removed).collect()
}

/// Drops the names that say nothing: empty ones, and those of entry points and built-ins.
pub fn names(context: &Context<'_>) -> Vec<Change> {
    let module = &context.editable.module;
    let is_idle = |&&inst: &&InstRef| {
        let named = module[inst].id(0).filter(|_| module[inst].op == Op::Name);
        named.is_some_and(|id| {
            module[inst].string(1).is_empty()
                || module.is_entry_point(id)
                || module.built_in(id).is_some()
        })
    };
    module.section(Section::Names).iter().filter(is_idle).map(|&inst| remove(inst)).collect()
}

/// Whether the validator or the reference would notice if it were wrongly left out.
fn is_optional(module: &Module, inst: &Inst) -> bool {
    match inst.op {
        Op::Extension | Op::Source | Op::SourceContinued | Op::SourceExtension => true,
        Op::ModuleProcessed => true,
        Op::Capability => inst
            .literal(0)
            .and_then(Capability::from_u32)
            .is_some_and(|it| it != Capability::Shader && !capabilities::may_be_needed(module, it)),
        Op::ExecutionMode => !matches!(
            inst.literal(1).and_then(ExecutionMode::from_u32),
            None | Some(ExecutionMode::LocalSize | ExecutionMode::OriginUpperLeft)
        ),
        Op::Decorate | Op::DecorateString => is_optional_decoration(inst, 1),
        Op::MemberDecorate | Op::MemberDecorateString => is_optional_decoration(inst, 2),
        _ => false,
    }
}

/// Those that make an access safe, such as `Coherent`, `Aliased` and `NonUniform`, always stay.
fn is_optional_decoration(inst: &Inst, index: usize) -> bool {
    use Decoration::*;
    match inst.literal(index).and_then(Decoration::from_u32) {
        Some(BuiltIn) => inst.literal(index + 1) == Some(self::BuiltIn::WorkgroupSize as u32),
        decoration => matches!(
            decoration,
            Some(
                RelaxedPrecision
                    | NoContraction
                    | NoSignedWrap
                    | NoUnsignedWrap
                    | Restrict
                    | NonWritable
                    | NonReadable
                    | Invariant
                    | UserSemantic
                    | UserTypeGOOGLE
            )
        ),
    }
}

/// Makes a constant plain or null, and takes unused members out of a struct.
pub fn simplify(module: &Module, handle: InstRef) -> Option<Change> {
    let (inst, id) = (&module[handle], module[handle].result?);
    let is_aggregate = matches!(module.value_kind(id), TypeKind::Array { .. } | TypeKind::Struct);
    let op = match inst.op {
        Op::TypeStruct => {
            return Some(Change::edit(handle, move |it| drop_members(it, id)));
        }
        Op::ConstantNull if !is_aggregate => return spell_out_zero(module, handle),
        Op::SpecConstant => Op::Constant,
        Op::SpecConstantTrue => Op::ConstantTrue,
        Op::SpecConstantFalse => Op::ConstantFalse,
        // An array of no elements is invalid, which the validator sees only of a plain constant.
        _ if module.uses(id).iter().any(|&user| module[user].op == Op::SpecConstantOp) => {
            return None;
        }
        Op::SpecConstantOp | Op::SpecConstantComposite | Op::Undef => Op::ConstantNull,
        Op::ConstantComposite if is_aggregate => Op::ConstantNull,
        _ => return None,
    };
    Some(Change::edit(handle, move |edit| {
        remove_annotations(edit, id, |it| it.op == Op::Decorate);
        edit.modify(handle, |inst| {
            inst.op = op;
            inst.operands.retain(|_| op == Op::Constant);
        });
        Some(())
    }))
}

/// Writes a null as zeros. That is no smaller, so it serves only experiments and workarounds.
fn spell_out_zero(module: &Module, null: InstRef) -> Option<Change> {
    let (op, words) = match module.type_kind(module[null].ty?) {
        TypeKind::Bool => (Op::ConstantFalse, 0),
        TypeKind::Int { width, .. } | TypeKind::Float { width } => {
            (Op::Constant, width.div_ceil(32))
        }
        _ => {
            // Its zeros would be declared too late for other constants, so only code gets them.
            return Some(Change::edit(null, move |edit| {
                let (zeros, id) = (edit.constant_of(edit[null].ty?, &[0]), edit[null].result?);
                let mut uses = edit.operand_uses(id);
                uses.retain(|usage| edit.block_of(usage.inst).is_some());
                uses.into_iter().for_each(|usage| edit.set_operand(usage, zeros));
                Some(())
            }));
        }
    };
    Some(Change::edit(null, move |edit| {
        edit.modify(null, |inst| {
            inst.op = op;
            inst.operands.extend((0..words).map(|_| spvfuzz_ir::Operand::Literal(0)));
        });
        Some(())
    }))
}

fn remove_annotations(edit: &mut Editor<'_>, id: Id, is_meant: impl Fn(&Inst) -> bool) {
    let mut users = edit.uses(id).to_vec();
    users.retain(|&user| is_meant(&edit[user]));
    users.into_iter().for_each(|user| edit.remove(user));
}

/// Whether a type or any of its parts passes `test`.
pub fn is_made_of(module: &Module, ty: Id, test: &impl Fn(Id) -> bool) -> bool {
    let mut parts = module
        .members(ty)
        .chain(module.part_type(ty, 0).filter(|_| module.type_kind(ty) != TypeKind::Struct));
    test(ty) || parts.any(|part| is_made_of(module, part, test))
}

/// The indices in access chains that pick a member of `ty`. `None` if it is ever used as a whole.
fn member_choices(module: &Module, ty: Id) -> Option<Vec<(Use, u32)>> {
    let holds = |outer| is_made_of(module, outer, &|part| part == ty);
    let mut choices = Vec::new();
    for handle in module.all_insts() {
        let inst = &module[handle];
        let mut pointees = inst.ids().filter_map(|id| Some(module.pointee(id)?.1));
        if matches!(inst.op, Op::AccessChain | Op::InBoundsAccessChain) {
            let mut outer = pointees.next()?;
            for operand in 1..inst.operands.len() {
                let index = module.constant_u32(inst.id(operand)?);
                choices.extend(
                    index
                        .filter(|_| outer == ty)
                        .map(|index| (Use { inst: handle, operand }, index)),
                );
                outer = module.part_type(outer, index.unwrap_or(0))?;
            }
        } else if inst.ty.is_some_and(holds)
            || (module.block_of(handle).is_some() && pointees.any(holds))
        {
            return None;
        }
    }
    Some(choices)
}

/// Drops the members that no access chain names. The others keep their offsets.
fn drop_members(edit: &mut Editor<'_>, ty: Id) -> Option<()> {
    let named = BTreeSet::from_iter(member_choices(edit, ty)?.into_iter().map(|own| own.1));
    if named.is_empty() || Some(named.len() as u32) == edit.part_count(ty) {
        return None;
    }
    rearrange_members(edit, ty, &Vec::from_iter(named))
}

/// Leaves a struct with these of its members, in this order.
pub fn rearrange_members(edit: &mut Editor<'_>, ty: Id, kept: &[u32]) -> Option<()> {
    let (handle, choices) = (edit.def_ref(ty)?, member_choices(edit, ty)?);
    let new_index = |old: u32| kept.iter().position(|&own| own == old).map(|new| new as u32);
    for (usage, old) in choices {
        let index_type = edit.type_of(edit[usage.inst].id(usage.operand)?)?;
        let index = edit.constant_of(index_type, &[new_index(old)?.into()]);
        edit.set_operand(usage, index);
    }
    let mut notes = edit.uses(ty).to_vec();
    notes.retain(|&it| {
        matches!(edit[it].op, Op::MemberName | Op::MemberDecorate | Op::MemberDecorateString)
    });
    for note in notes {
        match new_index(edit[note].literal(1)?) {
            Some(new) => edit.modify(note, |inst| inst.operands[1] = Operand::Literal(new)),
            None => edit.remove(note),
        }
    }
    edit.modify(handle, |inst| {
        inst.operands = kept.iter().map(|&old| inst.operands[old as usize]).collect();
    });
    Some(())
}

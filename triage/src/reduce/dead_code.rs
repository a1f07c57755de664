//! Finds and removes the code and the declarations that no effect of the shader depends on.

use rustc_hash::{FxHashMap, FxHashSet};
use spvfuzz_ir::spirv::StorageClass;
use spvfuzz_ir::{Editor, Effect, Id, Inst, InstRef, Module, Op, Operand, Place, Section};

pub fn remove_dead(edit: &mut Editor<'_>, spared: &FxHashSet<InstRef>) {
    for inst in dead(edit, spared) {
        match edit.place(inst) {
            Place::Function(function) if edit[inst].op == Op::Function => {
                edit.remove_function(function);
            }
            Place::Function(_) | Place::Removed => {}
            Place::Block { .. } | Place::Section(_) => edit.remove(inst),
        }
    }
}

/// From the last to the first. Names and decorations are left out, as they go with their targets.
pub fn dead(module: &Module, spared: &FxHashSet<InstRef>) -> Vec<InstRef> {
    let live = live(module, spared);
    let is_annotation =
        |inst| matches!(module.place(inst), Place::Section(Section::Names | Section::Annotations));
    let mut dead: Vec<InstRef> =
        module.all_insts().filter(|&inst| !live[inst.index()] && !is_annotation(inst)).collect();
    dead.reverse();
    dead
}

fn live(module: &Module, spared: &FxHashSet<InstRef>) -> Vec<bool> {
    let mut stores: FxHashMap<Id, Vec<InstRef>> = FxHashMap::default();
    let mut pending = Vec::new();
    for inst in module.all_insts() {
        if let Some(variable) = scratch_written_by(module, &module[inst]) {
            stores.entry(variable).or_default().push(inst);
        }
        let is_top_level = module.function_of(inst).is_none() || module[inst].op == Op::Function;
        if is_top_level && (spared.contains(&inst) || is_module_root(module, inst)) {
            pending.push(inst);
        }
    }
    let mut live = vec![false; module.inst_bound() as usize];
    while let Some(handle) = pending.pop() {
        if std::mem::replace(&mut live[handle.index()], true) {
            continue;
        }
        let inst = &module[handle];
        // An entry point's interface does not keep a variable.
        let operands = inst.operands.iter().take(if inst.op == Op::EntryPoint { 2 } else { !0 });
        let ids = operands.filter(|it| !matches!(it, Operand::Literal(_))).map(|it| Id(it.word()));
        pending.extend(ids.chain(inst.ty).filter_map(|id| module.def_ref(id)));
        let Some(result) = inst.result else { continue };
        pending.extend(stores.remove(&result).into_iter().flatten());
        if inst.op == Op::Function {
            let is_root = |inst: &InstRef| spared.contains(inst) || is_function_root(module, *inst);
            pending.extend(module.function_insts(result).filter(is_root));
        }
    }
    live
}

/// The variable that a store writes, if only the shader itself can read that.
fn scratch_written_by(module: &Module, inst: &Inst) -> Option<Id> {
    use StorageClass::{Function, Private, Workgroup};
    let root = module.pointer_root(inst.id(0).filter(|_| inst.op == Op::Store)?);
    let is_scratch = matches!(module.pointee(root)?.0, Function | Private | Workgroup);
    (is_scratch && module.op_of(root)? == Op::Variable).then_some(root)
}

fn is_module_root(module: &Module, handle: InstRef) -> bool {
    let inst = &module[handle];
    match module.place(handle) {
        Place::Section(Section::Globals) => inst.result.is_none_or(|id| {
            inst.is_opaque() || (inst.op != Op::Variable && module.built_in(id).is_some())
        }),
        Place::Section(Section::Annotations) => inst.op == Op::DecorateId || inst.is_opaque(),
        Place::Section(Section::Imports | Section::Names) => false,
        Place::Section(_) => true,
        _ => false,
    }
}

fn is_function_root(module: &Module, handle: InstRef) -> bool {
    let inst = &module[handle];
    module.block_of(handle).is_none()
        || match module.effect(inst) {
            Effect::Pure | Effect::Convergent => false,
            Effect::Memory(access) => {
                access.writes.is_some() && scratch_written_by(module, inst).is_none()
            }
            Effect::Layout => !matches!(inst.op, Op::Phi | Op::Variable),
            Effect::Debug | Effect::Unknown => true,
        }
}

//! Passes that take out the copies and the variables that unoptimized code is full of.

use spvfuzz_ir::spirv::StorageClass;
use spvfuzz_ir::{Editor, Id, Inst, InstRef, Module, Op};

use super::candidate::{Change, Context};
use super::values::{backwards, dominating};

pub fn variables(context: &Context<'_>) -> Vec<Change> {
    let module = &context.editable.module;
    let of = |op| backwards(module).filter(move |&inst| module[inst].op == op);
    let unions = of(Op::Store).map(|store| Change::edit(store, move |edit| unite(edit, store)));
    let parts = of(Op::Load).map(|load| Change::edit(load, move |edit| extract(edit, load)));
    unions.chain(parts).collect()
}

fn is_local(module: &Module, id: Id) -> bool {
    module.op_of(id) == Some(Op::Variable)
        && matches!(module.pointee(id), Some((StorageClass::Function, _)))
}

/// Where one variable is copied to another, uses the first for both.
fn unite(edit: &mut Editor<'_>, store: InstRef) -> Option<()> {
    let load = edit.def(edit[store].id(1)?).filter(|load| load.op == Op::Load)?;
    let (from, to) = (load.id(0)?, edit[store].id(0)?);
    let fits = is_local(edit, from) && is_local(edit, to) && edit.type_of(from) == edit.type_of(to);
    fits.then_some(())?;
    edit.remove(store);
    edit.replace_uses(to, from);
    Some(())
}

/// Takes a part from the value that was stored to the whole variable, in place of loading it.
fn extract(edit: &mut Editor<'_>, load: InstRef) -> Option<()> {
    let (variable, path) = edit.pointer_path(edit[load].id(0)?);
    let indices: Option<Vec<u32>> = path.iter().map(|&index| edit.constant_u32(index)).collect();
    let indices = indices.filter(|indices| !indices.is_empty())?;
    let is_whole_store = |inst: &&Inst| inst.op == Op::Store && inst.id(0) == Some(variable);
    let whole = dominating(edit, load)?.find(is_whole_store)?.id(1)?;
    let part = Inst::typed(Op::CompositeExtract, edit[load].ty?, [whole]).with_literals(indices);
    edit.replace(load, part);
    Some(())
}

//! Passes that inline calls and drop parameters.

use spvfuzz_ir::{Editor, Id, IdMap, Inst, InstRef, Op};

use super::candidate::{Candidate, Change, Context};
use super::values::backwards;

/// A function of up to this many instructions is inlined even if it has several calls.
const SMALL_FUNCTION: usize = 6;

pub fn inlining(context: &Context<'_>) -> Vec<Change> {
    let module = &context.editable.module;
    let inline_calls = |callee: Id| {
        Some(Change::at(
            module.def_ref(callee)?,
            move |Candidate { editable, reshaped, .. }| {
                let mut edit = editable.edit();
                let calls: Vec<InstRef> = edit.calls_to(callee).collect();
                let fits = (calls.len() == 1 || edit.function(callee).size() <= SMALL_FUNCTION)
                    && !edit.function(callee).is_opaque()
                    && calls.iter().all(|&call| edit.can_split_before(call));
                calls.first().filter(|_| fits)?;
                for call in calls {
                    reshaped.extend(inline(&mut edit, call, callee));
                }
                Some(())
            },
        ))
    };
    module.functions().iter().copied().filter_map(inline_calls).collect()
}

/// Returns the caller. The callee's last return leads on from the call, and any other now returns
/// from the caller: the meaning need not be kept, and the control flow stays structured.
fn inline(edit: &mut Editor<'_>, call: InstRef, callee: Id) -> Option<Id> {
    let (before, caller) = (edit.block_of(call)?, edit.function_of(call)?);
    let blocks = edit.function(callee).blocks().to_vec();
    let is_return = |&label: &Id| edit[edit.terminator(label)].is_return();
    let returns: Vec<Id> = blocks.iter().copied().filter(is_return).collect();
    let (&last, early) = returns.split_last()?;
    let mut map = IdMap::default();
    for (&param, argument) in edit.function(callee).params().iter().zip(edit[call].ids().skip(1)) {
        map.insert(param, argument);
    }
    let after = edit.split_block(call);
    edit.copy_blocks(&blocks, before, &mut map);
    let entry = map.get(blocks[0]);
    edit.retarget(before, after, entry);
    for inst in edit.block(entry).insts().to_vec() {
        if edit[inst].op == Op::Variable {
            edit.move_inst(inst, edit.variables_start(caller));
        }
    }
    for &label in early {
        let leave = return_from(edit, caller)?;
        edit.replace(edit.terminator(map.get(label)), leave);
    }
    let end = edit.terminator(map.get(last));
    if let Some((result, value)) = edit[call].result.zip(edit[end].id(0)) {
        edit.replace_uses(result, value);
    }
    edit.replace(end, Inst::new(Op::Branch, [after]));
    edit.remove(call);
    copy_names(edit, &map);
    Some(caller)
}

fn return_from(edit: &mut Editor<'_>, function: Id) -> Option<Inst> {
    let ty = edit.type_of(function)?;
    Some(match edit.op_of(ty)? {
        Op::TypeVoid => Inst::bare(Op::Return),
        _ => Inst::new(Op::ReturnValue, [edit.placeholder(ty)]),
    })
}

fn copy_names(edit: &mut Editor<'_>, map: &IdMap) {
    for (original, copy) in map.iter() {
        let name = edit.uses(original).iter().map(|&user| &edit[user]).find(|it| it.op == Op::Name);
        if let Some(mut name) = name.filter(|_| edit.op_of(copy) == edit.op_of(original)).cloned() {
            name.operands[0] = copy.into();
            edit.add_to_section(spvfuzz_ir::Section::Names, name);
        }
    }
}

/// Drops each parameter that is unused or plain, and makes each exit a plain return.
pub fn parameters(context: &Context<'_>) -> Vec<Change> {
    let module = &context.editable.module;
    let functions = module.functions().iter().filter(|&&id| module.has_private_signature(id));
    let params = functions.flat_map(|&id| module.function(id).params());
    let drops = params.filter_map(|&param| {
        Some(Change::at(module.def_ref(param)?, move |it| drop_parameter(it, param)))
    });
    let exits = backwards(module).filter(|&inst| module[inst].is_exit()).map(|exit| {
        Change::edit(exit, move |edit| {
            let leave = return_from(edit, edit.function_of(exit)?)?;
            edit.replace(exit, leave);
            Some(())
        })
    });
    drops.chain(exits).collect()
}

fn drop_parameter(Candidate { editable, traced, .. }: &mut Candidate, param: Id) -> Option<()> {
    let mut edit = editable.edit();
    let function = edit.function_of(edit.def_ref(param)?)?;
    let mut params = edit.function(function).params().to_vec();
    let index = params.iter().position(|&each| each == param)?;
    if !edit.operand_uses(param).is_empty() {
        edit.type_of(param).filter(|&ty| edit.is_plain(ty))?;
        let argument = edit[edit.calls_to(function).next()?].id(index + 1)?;
        let constant = match edit.is_fixed_constant(argument) {
            true => argument,
            false => traced.constant(&mut edit, argument)?,
        };
        edit.replace_uses(param, constant);
    }
    for call in Vec::from_iter(edit.calls_to(function)) {
        edit.modify(call, |inst| inst.operands.drain(index + 1..index + 2).for_each(drop));
    }
    params.remove(index);
    edit.set_parameters(function, params);
    Some(())
}

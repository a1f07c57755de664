//! Numbers the blocks of functions, and counts their loops.

use std::rc::Rc;

use rustc_hash::FxHashSet;
use spvfuzz_ir::{Id, Inst, Module, Op};

use super::{Block, BlockIndex, Builder, MAX_DEPTH, Program, Slots, invalid, operand, unsupported};
use crate::Refusal;

#[derive(Clone, Copy)]
pub struct Function {
    pub start: BlockIndex,
    /// How many loops it has once all its calls are inlined.
    pub loops: u64,
    /// How deep its calls go.
    height: usize,
    /// Where it leaves its result, once something has asked.
    result: Option<Slots>,
}

pub struct Node {
    label: Id,
    loop_work: u64,
    decoded: Option<Rc<Block>>,
}

fn merge_of(module: &Module, label: Id) -> Option<&Inst> {
    let last_two = module.block(label).insts().iter().rev().take(2);
    last_two.map(|&inst| &module[inst]).find(|inst| inst.is_merge())
}

/// Reverse postorder, with merge blocks and continue targets visited first so that they come last.
fn structured_order(module: &Module, entry: Id) -> Vec<Id> {
    let successors = |label: Id| {
        let terminator = module.block(label).insts().last().map(|&inst| &module[inst]);
        let declared = merge_of(module, label).into_iter().flat_map(Inst::ids);
        declared.chain(terminator.into_iter().flat_map(|inst| inst.targets().rev()))
    };
    let mut seen = FxHashSet::from_iter([entry]);
    let mut stack = vec![(entry, successors(entry))];
    let mut order = Vec::new();
    while let Some((label, rest)) = stack.last_mut() {
        if let Some(next) = rest.find(|&next| module.is_block(next) && seen.insert(next)) {
            stack.push((next, successors(next)));
        } else {
            order.push(*label);
            stack.pop();
        }
    }
    order.reverse();
    order
}

impl Program<'_> {
    pub fn entry_function(&mut self) -> Result<Function, Refusal> {
        self.function(self.entry)
    }

    pub(super) fn function(&mut self, id: Id) -> Result<Function, Refusal> {
        if let Some(&function) = self.functions.get(&id) {
            return Ok(function);
        }
        let function = self.nested(|program| program.add_function(id))?;
        if function.height > MAX_DEPTH {
            return Err(unsupported(format_args!("calls nested more than {MAX_DEPTH} deep")));
        }
        self.functions.insert(id, function);
        Ok(function)
    }

    /// The registers in which a function returns its value.
    pub(super) fn result_of(&mut self, id: Id) -> Result<Slots, Refusal> {
        let function = self.function(id)?;
        if let Some(result) = function.result {
            return Ok(result);
        }
        let ty = self.type_of(id)?;
        let result = self.allocate(&ty)?;
        self.functions.insert(id, Function { result: Some(result), ..function });
        Ok(result)
    }

    /// The registers in which a phi's predecessors leave its next value.
    pub(super) fn phi_input(&mut self, phi: &Inst) -> Result<Slots, Refusal> {
        let id = phi.result.ok_or_else(|| invalid("a phi has no result"))?;
        if let Some(&slots) = self.phi_inputs.get(&id) {
            return Ok(slots);
        }
        let ty = self.type_of(id)?;
        let slots = self.allocate(&ty)?;
        self.phi_inputs.insert(id, slots);
        Ok(slots)
    }

    fn add_function(&mut self, id: Id) -> Result<Function, Refusal> {
        let module = self.module;
        let entry = module.function(id).blocks().first();
        let order = structured_order(module, *entry.ok_or_else(|| unsupported("linkage"))?);
        let (mut loops_before, mut loops, mut height) = (Vec::new(), 0_u64, 0);
        for &label in &order {
            loops_before.push(loops);
            for inst in module.block(label).insts().iter().map(|&inst| &module[inst]) {
                if inst.op == Op::FunctionCall {
                    let callee = self.function(operand(inst, 0)?)?;
                    loops = loops.saturating_add(callee.loops);
                    height = height.max(callee.height + 1);
                }
                loops = loops.saturating_add((inst.op == Op::LoopMerge).into());
            }
        }
        let start = self.nodes.len();
        self.block_indices.extend(order.iter().copied().zip(start..));
        self.nodes.extend(order.iter().map(|&label| Node { label, loop_work: 0, decoded: None }));
        for (&label, &before) in order.iter().zip(&loops_before) {
            if let Some(merge) = merge_of(module, label).filter(|inst| inst.op == Op::LoopMerge) {
                let end = self.block_index(operand(merge, 0)?)? - start;
                let continue_target = self.block_index(operand(merge, 1)?)?;
                self.nodes[continue_target].loop_work = loops_before[end].saturating_sub(before);
            }
        }
        Ok(Function { start, loops, height, result: None })
    }

    pub(super) fn block_index(&self, label: Id) -> Result<BlockIndex, Refusal> {
        let index = self.block_indices.get(&label).copied();
        index.ok_or_else(|| invalid(format_args!("{label} is not a block")))
    }

    #[inline]
    pub fn decoded(&self, index: BlockIndex) -> Option<Rc<Block>> {
        self.nodes[index].decoded.clone()
    }

    /// Decodes a block, which may add registers and workgroup memory.
    pub fn decode(&mut self, index: BlockIndex) -> Result<Rc<Block>, Refusal> {
        let Node { label, loop_work, .. } = self.nodes[index];
        let block = Rc::new(Block { loop_work, ..Builder::block(self, label)? });
        self.nodes[index].decoded = Some(Rc::clone(&block));
        Ok(block)
    }

    pub fn blocks_reached(&self) -> impl Iterator<Item = Id> + '_ {
        self.nodes.iter().filter(|node| node.decoded.is_some()).map(|node| node.label)
    }
}

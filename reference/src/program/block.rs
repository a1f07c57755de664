//! Decodes one block.

use rustc_hash::FxHashMap;
use spvfuzz_ir::{Id, Inst, InstRef, Op};

use super::types::{Layout, Type};
use super::{
    Action, Block, Effect, Exit, Joint, Program, RETURN, RegisterOp, Segment, Slot, Slots, Step,
    Test, invalid, operand, unsupported,
};
use crate::Refusal;
use crate::ops::Operation;
use crate::value::Number;
use crate::value::mask;

/// A long copy costs one more step for each this many scalars.
const SCALARS_PER_STEP: usize = 16;

pub struct Builder<'p, 'a> {
    pub program: &'p mut Program<'a>,
    origin: InstRef,
    segments: Vec<Segment>,
    steps: Vec<Step>,
    scalars_moved: usize,
    /// Scalars loaded from a variable that still holds them, with the variable's register.
    pub(super) mirrors: FxHashMap<Id, Slot>,
}

impl<'p, 'a> Builder<'p, 'a> {
    pub(super) fn new(program: &'p mut Program<'a>, origin: InstRef) -> Self {
        let (segments, steps, mirrors) = Default::default();
        Self { program, origin, segments, steps, scalars_moved: 0, mirrors }
    }

    pub(super) fn block(program: &'p mut Program<'a>, label: Id) -> Result<Block, Refusal> {
        let module = program.module;
        let (function, insts) = (module.block(label).function(), module.block(label).insts());
        let (&last, body) = insts.split_last().ok_or_else(|| invalid("a block is empty"))?;
        let mut builder = Self::new(program, last);
        if module.function(function).blocks().first() == Some(&label) {
            for &parameter in module.function(function).params() {
                builder.finish_result(parameter, true)?;
            }
        }
        for &inst in body {
            builder.origin = inst;
            builder.instruction(&module[inst]).map_err(|refusal| builder.locate(refusal))?;
        }
        builder.origin = last;
        let exit = builder.exit(label, &module[last]).map_err(|refusal| builder.locate(refusal))?;
        let merge = body.last().map(|&inst| &module[inst]).filter(|inst| inst.is_merge());
        let merge = merge.map(|inst| builder.program.block_index(operand(inst, 0)?)).transpose()?;
        let Self { mut segments, steps, scalars_moved, .. } = builder;
        segments.extend((!steps.is_empty()).then_some(Segment { steps, joint: None }));
        let runs = |&&inst: &&InstRef| !module[inst].is_merge();
        let cost = insts.iter().filter(runs).count() + scalars_moved / SCALARS_PER_STEP;
        Ok(Block { segments, exit, exit_origin: last, merge, cost: cost as u64, loop_work: 0 })
    }

    fn locate(&self, refusal: Refusal) -> Refusal {
        refusal.with(format_args!(", at {}", self.program.describe(self.origin)))
    }

    /// The steps so far, if they all touch only registers.
    pub(super) fn into_register_ops(self) -> Option<Vec<RegisterOp>> {
        let register_op = |step: Step| match step.action {
            Action::Register(op) => Some(op),
            _ => None,
        };
        self.segments.is_empty().then(|| self.steps.into_iter().map(register_op).collect())?
    }

    pub(super) fn act(&mut self, effect: Effect) {
        self.steps.push(Step { action: Action::Effect(effect), origin: self.origin });
    }

    pub(super) fn emit(&mut self, op: RegisterOp) {
        self.steps.push(Step { action: Action::Register(op), origin: self.origin });
    }

    pub fn join(&mut self, joint: Joint) {
        let steps = std::mem::take(&mut self.steps);
        self.segments.push(Segment { steps, joint: Some((joint, self.origin)) });
        self.mirrors.clear();
    }

    pub(super) fn charge(&mut self, slots: Slots) {
        self.scalars_moved += slots.len.saturating_sub(4);
    }

    pub(super) fn copy(&mut self, to: Slots, from: Slots) -> Result<(), Refusal> {
        if to.len != from.len {
            return Err(invalid("a value has the wrong type"));
        }
        self.charge(to);
        match to.len {
            0 => {}
            1 => self.emit(RegisterOp::Copy { to: to.start, from: from.start }),
            _ => self.emit(RegisterOp::CopyMany { to: to.start, from }),
        }
        Ok(())
    }

    /// The registers of an operand.
    pub fn value(&mut self, inst: &Inst, index: usize) -> Result<Slots, Refusal> {
        self.program.value(operand(inst, index)?)
    }

    pub(super) fn scalar(&mut self, inst: &Inst, index: usize) -> Result<Slot, Refusal> {
        self.program.scalar(operand(inst, index)?)
    }

    /// Lets the scalars of a value lose precision: all of them, or only the relaxed members.
    pub(super) fn relax(&mut self, slots: Slots, ty: &Type, all: bool) -> Result<(), Refusal> {
        if all || ty.has_relaxed {
            for (slot, leaf) in slots.range().zip(ty.leaves(Layout::Packed)?) {
                if let Some(number) = leaf.ty.filter(|_| all || leaf.relaxed) {
                    self.emit(RegisterOp::Relax(slot, number));
                }
            }
        }
        Ok(())
    }

    fn instruction(&mut self, inst: &Inst) -> Result<(), Refusal> {
        if inst.is_opaque() {
            return Err(unsupported("this instruction"));
        }
        if inst.op == Op::ExtInst && self.program.module.is_non_semantic(inst) {
            return Ok(());
        }
        let Some(result) = inst.result else {
            return self.statement(inst);
        };
        let to = self.program.value(result)?;
        let is_arithmetic = self.value_instruction(inst, to)?;
        self.finish_result(result, !is_arithmetic)
    }

    fn finish_result(&mut self, id: Id, may_relax: bool) -> Result<(), Refusal> {
        let slots = self.program.value(id)?;
        if may_relax && self.program.is_relaxed(id) {
            let ty = self.program.type_of(id)?;
            self.relax(slots, &ty, true)?;
            self.mirrors.remove(&id);
        }
        let types = &self.program.register_types[slots.range()];
        if self.program.traced && slots.len > 0 && types.iter().all(Option::is_some) {
            self.act(Effect::Trace(id, slots));
        }
        Ok(())
    }

    fn statement(&mut self, inst: &Inst) -> Result<(), Refusal> {
        match inst.op {
            Op::Nop | Op::SelectionMerge | Op::LoopMerge => {}
            Op::DemoteToHelperInvocation => self.act(Effect::Demote),
            Op::EmitVertex => {
                let outputs = Vec::from_iter(self.program.outputs.iter().map(|port| port.slot));
                self.act(Effect::Emit(outputs.clone()));
                outputs
                    .into_iter()
                    .for_each(|start| self.emit(RegisterOp::Poison(Slots { start, len: 1 })));
                self.mirrors.clear();
            }
            Op::EndPrimitive | Op::SetMeshOutputsEXT => self.emit_counts(inst)?,
            Op::Store => {
                let from = self.value(inst, 1)?;
                self.store(operand(inst, 0)?, from, super::memory::Access::of(inst, 2))?;
            }
            Op::CopyMemory => self.copy_memory(inst)?,
            Op::CooperativeMatrixStoreKHR => _ = self.cooperative(inst, Slots::default())?,
            Op::AtomicStore => self.atomic(inst, None)?,
            Op::ControlBarrier | Op::MemoryBarrier => self.barrier(inst)?,
            _ => self.image(inst, Slots::default())?,
        }
        Ok(())
    }

    /// The fourth operand of `OpEmitMeshTasksEXT` is its payload.
    fn emit_counts(&mut self, inst: &Inst) -> Result<(), Refusal> {
        let counts =
            inst.ids().take(3).map(|id| self.program.scalar(id)).collect::<Result<_, _>>()?;
        self.act(Effect::Emit(counts));
        Ok(())
    }

    /// Decodes an instruction that has a result. Says whether it was arithmetic.
    pub(super) fn value_instruction(&mut self, inst: &Inst, to: Slots) -> Result<bool, Refusal> {
        match inst.op {
            Op::Undef => {}
            Op::Phi => {
                let from = self.program.phi_input(inst)?;
                self.copy(to, from)?;
            }
            Op::FunctionCall => self.call(inst, to)?,
            Op::IsHelperInvocationEXT if to.len == 1 => self.act(Effect::IsHelper(to.start)),
            _ if self.cooperative(inst, to)? => {}
            _ if self.composite(inst, to)? || self.memory(inst, to)? || self.group(inst, to)? => {}
            _ => match Operation::resolve(self.program.module, inst, &self.program.modes) {
                Some(operation) => {
                    if inst.op == Op::Bitcast
                        && let Ok(ty @ Number::Float { .. }) =
                            self.program.number_of(operand(inst, 0)?)
                    {
                        let floats = self.value(inst, 0)?;
                        self.act(Effect::Expose(floats, ty));
                    }
                    return self.arithmetic(inst, operation, to).map(|()| true);
                }
                None if inst.op == Op::Select => self.select(inst, to)?,
                None => self.image(inst, to)?,
            },
        }
        Ok(false)
    }

    fn call(&mut self, inst: &Inst, to: Slots) -> Result<(), Refusal> {
        let callee = operand(inst, 0)?;
        for (index, &parameter) in self.program.module.function(callee).params().iter().enumerate()
        {
            let (to, from) = (self.program.value(parameter)?, self.value(inst, index + 1)?);
            self.copy(to, from)?;
        }
        let start = self.program.function(callee)?.start;
        self.join(Joint::Call(start));
        let result = self.program.result_of(callee)?;
        self.copy(to, result)?;
        let ty = self.program.type_of(callee)?;
        self.relax(to, &ty, self.program.is_relaxed(callee))
    }

    /// Leaves values for the phis of every successor, since that is harmless for those not taken.
    fn feed_phis(&mut self, label: Id, terminator: &Inst) -> Result<(), Refusal> {
        let module = self.program.module;
        let mut targets: Vec<Id> = terminator.targets().collect();
        targets.sort_unstable();
        targets.dedup();
        for target in targets {
            let insts = module.block(target).insts().iter().map(|&inst| &module[inst]);
            let head = insts.take_while(|inst| matches!(inst.op, Op::Phi | Op::ExtInst));
            for phi in head.filter(|inst| inst.op == Op::Phi) {
                let incoming = phi.incoming().find(|&(_, from)| from == label);
                let (value, _) = incoming.ok_or_else(|| invalid("a phi lacks a predecessor"))?;
                let (to, from) = (self.program.phi_input(phi)?, self.program.value(value)?);
                self.copy(to, from)?;
            }
        }
        Ok(())
    }

    fn exit(&mut self, label: Id, inst: &Inst) -> Result<Exit, Refusal> {
        self.feed_phis(label, inst)?;
        let target = |program: &Program, index| program.block_index(operand(inst, index)?);
        Ok(match inst.op {
            Op::Branch => Exit::Jump(target(self.program, 0)?),
            Op::BranchConditional => Exit::Branch {
                condition: self.scalar(inst, 0)?,
                targets: [target(self.program, 2)?, target(self.program, 1)?],
                test: self.test(operand(inst, 0)?).map(Box::new),
            },
            Op::Switch => {
                let width = self.program.number_of(operand(inst, 0)?)?.width();
                let words = width.div_ceil(32) as usize;
                let mut cases = Vec::new();
                for at in (2..inst.operands.len()).step_by(words + 1) {
                    let word = |index| u64::from(inst.literal(index).unwrap_or(0));
                    let value = (word(at) | word(at + 1) << 32) & mask(width);
                    cases.push((value, target(self.program, at + words)?));
                }
                cases.sort_unstable();
                let (selector, default) = (self.scalar(inst, 0)?, target(self.program, 1)?);
                Exit::Switch { selector, width, cases, default }
            }
            Op::Return => Exit::Jump(RETURN),
            Op::ReturnValue => {
                let to = self.program.result_of(self.program.module.block(label).function())?;
                let from = self.value(inst, 0)?;
                self.copy(to, from)?;
                Exit::Jump(RETURN)
            }
            Op::Kill => Exit::Kill(label),
            Op::TerminateInvocation => Exit::Terminate,
            Op::EmitMeshTasksEXT => self.emit_counts(inst).map(|()| Exit::Terminate)?,
            Op::Unreachable => Exit::Unreachable,
            _ => return Err(unsupported("this instruction")),
        })
    }

    /// The comparison that gives `condition`, if it was made in this block.
    fn test(&mut self, condition: Id) -> Option<Test> {
        let module = self.program.module;
        let definition = module.def_ref(condition)?;
        if module.block_of(definition) != module.block_of(self.origin) {
            return None;
        }
        let operation = Operation::resolve(module, &module[definition], &self.program.modes)?;
        let (op, _) = operation.as_int_binary()?;
        let &[a, b] = operation.operands() else { return None };
        let width = self.program.number_of(a).ok()?.width();
        let mut registers = |id: Id| {
            let slot = self.program.scalar(id).ok()?;
            Some([slot, self.mirrors.get(&id).copied().unwrap_or(slot)])
        };
        Some(Test { op, width, operands: [registers(a)?, registers(b)?] })
    }
}

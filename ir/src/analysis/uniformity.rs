//! Which values and which blocks are the same for a whole invocation group: a workgroup, or for
//! the graphics stages a draw. It errs towards "divergent".
//!
//! Flow comes together again only where SPIR-V promises it: at the merge block of a construct that
//! all invocations entered together and none left another way. A return is no such place.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use spirv::{BuiltIn, Decoration, ExecutionModel, Op, StorageClass};

use crate::{ConstructKind, Effect, Id, Inst, InstRef, Module};

#[derive(Debug)]
pub(crate) struct Uniformity {
    /// By id. For a pointer it also covers what is pointed to, and for a function its result.
    divergent: Vec<bool>,
    /// Divergent blocks from which a convergent instruction can be reached before flow is uniform.
    fragile: FxHashSet<Id>,
}

impl Module {
    /// Whether a value is the same in all invocations of a group. Outside the stages that have
    /// workgroups, a subgroup may span several groups.
    pub fn is_uniform_value(&self, value: Id) -> bool {
        self.uniformity().divergent.get(value.index()) == Some(&false)
    }

    /// Whether all invocations of a group run a block together, each time that any of them does.
    pub fn is_uniform_block(&self, label: Id) -> bool {
        self.is_uniform_value(label)
    }

    /// Whether invocations may part ways in a block, inside a new construct that they all leave by
    /// its merge block, with no effect on any convergent instruction after it.
    pub fn may_diverge_in(&self, label: Id) -> bool {
        !self.has_convergent_code() || !self.uniformity().fragile.contains(&label)
    }

    /// Whether any instruction of the module is convergent. Few edits outdate this, unlike the rest.
    pub fn has_convergent_code(&self) -> bool {
        *self.has_convergent_code.get_or_init(|| {
            let mut insts = self.functions().iter().flat_map(|&function| self.body(function));
            insts.any(|inst| self.is_convergent_itself(&self[inst]))
        })
    }

    fn uniformity(&self) -> &Uniformity {
        self.uniformity.get_or_init(|| Arc::new(Uniformity::new(self)))
    }
}

impl Uniformity {
    fn new(module: &Module) -> Self {
        let divergent = vec![false; module.bound() as usize];
        let mut spread =
            Spread { module, divergent, entered: FxHashSet::default(), pending: Vec::new() };
        let mut convergent = Vec::new();
        for &function in module.functions() {
            if !starts_together(module, function) {
                spread.enter_function(function);
            }
            for inst in module.body(function) {
                let effect = module.effect(&module[inst]);
                spread.seed(&module[inst], effect);
                if effect.is_convergent(module[inst].op) {
                    convergent.extend(module.block_of(inst));
                }
            }
        }
        for &undef in module.candidates_with_op(Op::Undef) {
            let result = module[undef].result.filter(|&id| module.op_of(id) == Some(Op::Undef));
            for &user in result.map_or(&[][..], |id| module.uses(id)) {
                if module.block_of(user).is_some() && module.effect(&module[user]) != Effect::Debug
                {
                    spread.mark_result(&module[user]);
                }
            }
        }
        while let Some(id) = spread.pending.pop() {
            if module.is_block(id) { spread.follow_block(id) } else { spread.follow_value(id) }
        }
        debug_assert_eq!(module.has_convergent_code(), !convergent.is_empty());
        let divergent = spread.divergent;
        Self { fragile: fragile_blocks(module, &divergent, convergent), divergent }
    }
}

/// Ray tracing may regroup invocations at any shader call.
fn starts_together(module: &Module, function: Id) -> bool {
    use ExecutionModel::*;
    let has_groups = |stage| {
        matches!(
            stage,
            Some(Vertex | TessellationControl | TessellationEvaluation | Geometry | Fragment)
                | Some(GLCompute | TaskEXT | MeshEXT)
        )
    };
    !module.function(function).is_opaque()
        && !module.call_graph().entries_reaching(function).is_empty()
        && module.stages_of(function).all(has_groups)
}

/// Walks back from the blocks with convergent instructions, as far as flow is divergent.
fn fragile_blocks(module: &Module, divergent: &[bool], mut pending: Vec<Id>) -> FxHashSet<Id> {
    let mut fragile = FxHashSet::default();
    while let Some(label) = pending.pop() {
        if !divergent[label.index()] || !fragile.insert(label) {
            continue;
        }
        pending.extend(module.predecessors(label));
        let function = module.block(label).function();
        if module.function(function).blocks()[0] == label {
            pending.extend(module.calls_to(function).filter_map(|call| module.block_of(call)));
        }
        for &inst in module.block(label).insts() {
            if let Some(callee) = callee_of(&module[inst]) {
                pending.extend(module.function(callee).blocks());
            }
        }
    }
    fragile
}

fn callee_of(inst: &Inst) -> Option<Id> {
    inst.id(0).filter(|_| inst.op == Op::FunctionCall)
}

/// Spreads divergence from its sources.
struct Spread<'a> {
    module: &'a Module,
    divergent: Vec<bool>,
    /// A loop header is divergent, but not entered so, if invocations part only inside the loop.
    entered: FxHashSet<Id>,
    pending: Vec<Id>,
}

impl Spread<'_> {
    fn mark(&mut self, id: Id) {
        if self.divergent.get_mut(id.index()).is_some_and(|seen| !std::mem::replace(seen, true)) {
            self.pending.push(id);
        }
    }

    fn mark_result(&mut self, inst: &Inst) {
        inst.result.into_iter().for_each(|id| self.mark(id));
    }

    /// Only an invocation's own variables are tracked: other memory is read-only or divergent.
    fn mark_memory(&mut self, pointer: Id) {
        if is_own_memory(self.module, pointer) {
            self.mark(self.module.pointer_root(pointer));
        }
    }

    fn seed(&mut self, inst: &Inst, effect: Effect) {
        let module = self.module;
        let is_source = match (inst.op, effect) {
            (_, Effect::Debug) => return,
            (Op::Load, Effect::Memory(access)) => {
                access.writes.is_some() || !inst.id(0).is_some_and(|id| reads_alike(module, id))
            }
            (Op::Undef, _) => true,
            (Op::FunctionCall, _) | (_, Effect::Pure | Effect::Layout) => false,
            _ => true,
        };
        if is_source {
            self.mark_result(inst);
        }
        let followed = match inst.op {
            Op::FunctionCall => inst.operands.len(),
            Op::Load | Op::Store | Op::AccessChain | Op::InBoundsAccessChain | Op::CopyObject => 1,
            _ => 0,
        };
        match inst.is_opaque() {
            true => inst.words_from(0).for_each(|word| self.mark_memory(Id(word))),
            false => inst.ids().skip(followed).for_each(|id| self.mark_memory(id)),
        }
    }

    fn follow_value(&mut self, value: Id) {
        let module = self.module;
        for &user in module.uses(value) {
            let (inst, Some(label)) = (&module[user], module.block_of(user)) else { continue };
            match (inst.op, callee_of(inst)) {
                (Op::Store, _) => inst.ids().take(1).for_each(|id| self.mark_memory(id)),
                (Op::BranchConditional | Op::Switch, _) => self.leave(label),
                (Op::ReturnValue, _) => self.mark(module.block(label).function()),
                (_, Some(callee)) if callee != value => {
                    let bound = inst.ids().skip(1).zip(module.function(callee).params());
                    bound.filter(|(argument, _)| *argument == value).for_each(|b| self.mark(*b.1));
                }
                _ => self.mark_result(inst),
            }
        }
        self.follow_parameter(value);
    }

    /// What is written through a parameter is written to the callers' variables.
    fn follow_parameter(&mut self, value: Id) -> Option<()> {
        let module = self.module;
        let function = module.function_of(module.def_ref(value)?)?;
        let index = module.function(function).params().iter().position(|&id| id == value)?;
        for call in module.calls_to(function) {
            self.mark_memory(module[call].id(index + 1)?);
        }
        Some(())
    }

    fn follow_block(&mut self, label: Id) {
        let module = self.module;
        for inst in module.block(label).insts().iter().map(|&inst| &module[inst]) {
            self.mark_result(inst);
            if inst.op == Op::Store {
                inst.ids().take(1).for_each(|id| self.mark_memory(id));
            }
            callee_of(inst).into_iter().for_each(|callee| self.enter_function(callee));
        }
        for phi in module.successors(label).flat_map(|next| module.phis(next)) {
            self.mark_result(&module[phi]);
        }
        self.leave(label);
    }

    fn enter_function(&mut self, function: Id) {
        self.module.function(function).blocks().first().into_iter().for_each(|&b| self.enter(b));
    }

    /// Invocations come to a block apart, and so to the end of any construct that starts there.
    fn enter(&mut self, label: Id) {
        let module = self.module;
        let mut next = Some(label);
        while let Some(label) = next.filter(|&label| self.entered.insert(label)) {
            self.mark(label);
            next = module.merge_inst(label).and_then(|merge| module[merge].id(0));
        }
    }

    /// Invocations leave a block apart, or by different edges.
    fn leave(&mut self, label: Id) {
        let module = self.module;
        let (end, function) = (&module[module.terminator(label)], module.block(label).function());
        module.successors(label).for_each(|target| self.follow_edge(label, target));
        if end.is_return() {
            self.mark(function);
            self.abandon_constructs(label);
            // Those that reach a return outside every construct are as much together as they came.
            if module.cfg_of(label).constructs_around(label).next().is_some() {
                self.lose_invocations(function);
            }
        } else if end.is_exit() && end.op != Op::Unreachable {
            self.abandon_constructs(label);
            self.lose_invocations(function);
        }
    }

    fn follow_edge(&mut self, from: Id, target: Id) {
        let cfg = self.module.cfg_of(from);
        if cfg.structurally_dominates(target, from) {
            return self.mark(target);
        }
        for around in cfg.constructs_around(from) {
            if around.merge == target {
                return;
            }
            let stays = cfg.structurally_dominates(around.header, target);
            if stays || around.kind == ConstructKind::Loop {
                break;
            }
            self.enter(around.merge);
        }
        self.enter(target);
    }

    fn abandon_constructs(&mut self, label: Id) {
        for around in self.module.cfg_of(label).constructs_around(label) {
            self.enter(around.merge);
        }
    }

    /// Some invocations end or return apart, so no call that leads there returns whole.
    fn lose_invocations(&mut self, function: Id) {
        let module = self.module;
        let mut calls: Vec<InstRef> = module.calls_to(function).collect();
        let mut seen = FxHashSet::default();
        while let Some(label) = calls.pop().and_then(|call| module.block_of(call)) {
            self.enter(label);
            self.abandon_constructs(label);
            let caller = module.block(label).function();
            if seen.insert(caller) {
                calls.extend(module.calls_to(caller));
            }
        }
    }
}

fn is_own_memory(module: &Module, pointer: Id) -> bool {
    matches!(module.pointee(pointer), Some((StorageClass::Function | StorageClass::Private, _)))
}

/// Whether loads through a pointer agree, as long as the pointer is not found to be divergent.
fn reads_alike(module: &Module, pointer: Id) -> bool {
    use StorageClass::*;
    let root = module.pointer_root(pointer);
    let Some((class, ty)) = module.pointee(root) else { return false };
    let is_read_only = || {
        let has = |member| module.member_has_decoration(ty, member, Decoration::NonWritable);
        let members = module.members(ty).count() as u32;
        module.has_decoration(root, Decoration::NonWritable)
            || (members > 0 && (0..members).all(has))
    };
    match class {
        Function | Private | PushConstant | UniformConstant => true,
        Uniform => module.has_decoration(ty, Decoration::Block) || is_read_only(),
        StorageBuffer => is_read_only(),
        Input => matches!(
            module.built_in(root),
            Some(BuiltIn::WorkgroupId | BuiltIn::NumWorkgroups | BuiltIn::NumSubgroups)
        ),
        _ => false,
    }
}

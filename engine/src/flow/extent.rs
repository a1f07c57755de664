//! What some code does, as far as it decides whether the code may be wrapped or copied.

use rustc_hash::FxHashSet;
use spvfuzz_ir::{Id, InstRef, Module, Op, TypeKind, Use};

use super::repair::block_of_use;

/// The most instructions, those of callees included, that one step copies.
const MAX_COPIED: usize = 500;

/// The blocks that `first` structurally dominates and that come before `stop`, in layout order but
/// with `first` first. For a header and its merge block, that is the construct.
pub(crate) fn blocks_between(module: &Module, first: Id, stop: Id) -> Vec<Id> {
    let cfg = module.cfg_of(first);
    let (mut found, mut seen) = (vec![first], FxHashSet::from_iter([first, stop]));
    let mut done = 0;
    while let Some(&block) = found.get(done) {
        let named = module.merge_inst(block).into_iter().flat_map(|merge| module[merge].ids());
        let next = module.successors(block).chain(named);
        found.extend(next.filter(|&b| cfg.structurally_dominates(first, b) && seen.insert(b)));
        done += 1;
    }
    found[1..].sort_unstable_by_key(|&label| cfg.layout_index(label));
    found
}

/// Code with one way in and one ordinary way out.
#[derive(Default)]
pub(crate) struct Extent {
    pub insts: Vec<InstRef>,
    /// Where else it branches to.
    pub exits: Vec<Id>,
}

impl Extent {
    /// Whole blocks, whose ordinary way out is to `end`. `None` if any but the first can be entered
    /// from elsewhere.
    pub fn of(module: &Module, blocks: &[Id], end: Option<Id>) -> Option<Self> {
        let inside: FxHashSet<Id> = blocks.iter().copied().collect();
        let mut sources = blocks.iter().skip(1).flat_map(|&label| module.predecessors(label));
        let targets = blocks.iter().flat_map(|&label| module.successors(label));
        sources.all(|source| inside.contains(&source)).then(|| Self {
            insts: blocks.iter().flat_map(|&label| module.block(label).insts()).copied().collect(),
            exits: targets.filter(|&to| !inside.contains(&to) && Some(to) != end).collect(),
        })
    }

    /// Whether phis could carry all the values that are used outside it.
    pub fn has_plain_outputs(&self, module: &Module) -> bool {
        let inside: FxHashSet<InstRef> = self.insts.iter().copied().collect();
        let is_inside = |usage: Use| match module[usage.inst].op {
            Op::Phi => {
                block_of_use(module, usage).is_some_and(|b| inside.contains(&module.terminator(b)))
            }
            _ => inside.contains(&usage.inst),
        };
        self.unmergeable_values(module).all(|id| module.operand_uses(id).into_iter().all(is_inside))
    }

    /// Its pointers, images and other values that no phi may carry.
    pub fn unmergeable_values<'a>(&'a self, module: &'a Module) -> impl Iterator<Item = Id> + 'a {
        let is_mergeable = |ty| module.is_plain(ty) || module.type_kind(ty) == TypeKind::Void;
        let insts = self.insts.iter().map(|&inst| &module[inst]);
        insts.filter(move |inst| !inst.ty.is_none_or(is_mergeable)).filter_map(|inst| inst.result)
    }

    pub fn can_copy(&self, module: &Module) -> bool {
        let calls = self.insts.iter().map(|&inst| &module[inst]);
        let callees =
            calls.filter(|inst| inst.op == Op::FunctionCall).filter_map(|call| call.id(0));
        let called = callees.flat_map(|callee| module.call_graph().reachable_from(callee));
        self.insts.len() + called.map(|id| module.function(id).size()).sum::<usize>() <= MAX_COPIED
            && self.has_plain_outputs(module)
    }

    pub fn is_convergent(&self, module: &Module) -> bool {
        self.insts.iter().any(|&inst| module.is_convergent(&module[inst]))
    }

    /// Whether invocations may run it apart. If they can leave it early, they need not meet again.
    pub fn may_diverge(&self, module: &Module) -> bool {
        let leaves_function = |&inst: &InstRef| module[inst].is_return() || module[inst].is_exit();
        let start = self.insts.first().and_then(|&inst| module.block_of(inst));
        !module.has_convergent_code()
            || (self.exits.is_empty()
                && !self.insts.iter().any(leaves_function)
                && !self.is_convergent(module)
                && start.is_some_and(|label| module.may_diverge_in(label)))
    }

    /// Whether its exits would still be valid from inside a new `if`.
    pub fn fits_in_selection(&self, module: &Module) -> bool {
        let ends_switch = |header| module[module.terminator(header)].op == Op::Switch;
        self.exits.iter().all(|&exit| {
            is_loop_exit(module, exit) || module.header_of_merge(exit).is_some_and(ends_switch)
        })
    }

    /// The same for a new switch.
    pub fn fits_in_switch(&self, module: &Module) -> bool {
        self.exits.iter().all(|&exit| is_loop_exit(module, exit))
    }
}

fn is_loop_exit(module: &Module, label: Id) -> bool {
    match module.header_of_merge(label) {
        Some(header) => module.is_loop_header(header),
        None => module.header_of_continue(label).is_some(),
    }
}

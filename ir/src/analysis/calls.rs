//! The call graph.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{ExecutionModel, Op};

use crate::{Id, Inst, InstRef, Module};

#[derive(Debug, Default)]
struct Node {
    /// Once for each call.
    callees: Vec<Id>,
    /// The functions of the entry points that reach it.
    entries: Vec<Id>,
    copies: u64,
}

#[derive(Debug)]
pub struct CallGraph {
    nodes: FxHashMap<Id, Node>,
    callers_first: Vec<Id>,
}

impl CallGraph {
    fn new(module: &Module) -> Self {
        let mut nodes: FxHashMap<Id, Node> =
            module.functions().iter().map(|&id| (id, Node::default())).collect();
        let mut calls_left: FxHashMap<Id, usize> = FxHashMap::default();
        for &callee in module.functions() {
            for caller in module.calls_to(callee).filter_map(|call| module.function_of(call)) {
                nodes.entry(caller).or_default().callees.push(callee);
                *calls_left.entry(callee).or_default() += 1;
            }
        }
        for entry in module.entry_points() {
            let node = nodes.entry(entry.function).or_default();
            (node.entries, node.copies) = (vec![entry.function], 1);
        }
        let mut callers_first = module.functions().to_vec();
        callers_first.retain(|id| !calls_left.contains_key(id));
        let mut done = 0;
        while let Some(&caller) = callers_first.get(done) {
            let node = nodes.remove(&caller).unwrap_or_default();
            for &callee in &node.callees {
                let below = nodes.entry(callee).or_default();
                below.copies = below.copies.saturating_add(node.copies);
                below.entries.extend(&node.entries);
                below.entries.sort_unstable();
                below.entries.dedup();
                let left = calls_left.entry(callee).or_insert(1);
                *left -= 1;
                if *left == 0 {
                    callers_first.push(callee);
                }
            }
            nodes.insert(caller, node);
            done += 1;
        }
        Self { nodes, callers_first }
    }

    /// Every function, each before those that it calls.
    pub fn callers_first(&self) -> &[Id] {
        &self.callers_first
    }

    /// The functions of the entry points from which calls lead to this one.
    pub fn entries_reaching(&self, function: Id) -> &[Id] {
        self.nodes.get(&function).map_or(&[], |node| &node.entries)
    }

    /// How many copies of a function there would be with every call inlined.
    pub fn inlined_copies(&self, function: Id) -> u64 {
        self.nodes.get(&function).map_or(0, |node| node.copies)
    }

    /// A function and all that it calls, directly or not.
    pub fn reachable_from(&self, function: Id) -> Vec<Id> {
        let mut found = vec![function];
        let mut seen: FxHashSet<Id> = found.iter().copied().collect();
        let mut done = 0;
        while let Some(node) = found.get(done).and_then(|id| self.nodes.get(id)) {
            found.extend(node.callees.iter().filter(|&&callee| seen.insert(callee)));
            done += 1;
        }
        found
    }
}

impl Module {
    pub fn call_graph(&self) -> &CallGraph {
        self.calls.get_or_init(|| Arc::new(CallGraph::new(self)))
    }

    pub fn calls_to(&self, function: Id) -> impl Iterator<Item = InstRef> + '_ {
        let users = self.uses(function).iter().copied();
        users.filter(move |&user| {
            self[user].op == Op::FunctionCall && self[user].id(0) == Some(function)
        })
    }

    /// Whether any instruction of a function, or of one that it calls, passes `test`.
    pub fn function_reaches(&self, function: Id, mut test: impl FnMut(&Inst) -> bool) -> bool {
        let functions = self.call_graph().reachable_from(function);
        functions.into_iter().flat_map(|id| self.body(id)).any(|inst| test(&self[inst]))
    }

    /// The stages of the entry points that reach a function.
    pub fn stages_of(&self, function: Id) -> impl Iterator<Item = Option<ExecutionModel>> + '_ {
        let entries = self.call_graph().entries_reaching(function);
        self.entry_points()
            .filter(|entry| entries.contains(&entry.function))
            .map(|entry| entry.model)
    }

    /// How many instructions the entry points would have with every call inlined.
    pub fn inlined_size(&self) -> u64 {
        let size = |&id| {
            self.call_graph().inlined_copies(id).saturating_mul(self.function(id).size() as u64)
        };
        self.functions().iter().map(size).fold(0, u64::saturating_add)
    }

    /// Whether a function's parameters may be changed: every use of it is a call that can be edited.
    pub fn has_private_signature(&self, function: Id) -> bool {
        let is_editable = |id| !self.function(id).is_opaque();
        self.is_function(function)
            && is_editable(function)
            && !self.function(function).blocks().is_empty()
            && !self.has_decoration(function, spirv::Decoration::LinkageAttributes)
            && self.uses(function).iter().all(|&user| match self[user].op {
                Op::FunctionCall => self.function_of(user).is_some_and(is_editable),
                Op::ExtInst => self.is_non_semantic(&self[user]),
                op => op == Op::Name || op.is_annotation(),
            })
    }
}

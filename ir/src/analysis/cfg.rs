//! A function's control flow graph: dominators and structured constructs.

use std::sync::Arc;

use spirv::Op;

use super::dominators::Dominators;
use crate::id_table::IdTable;
use crate::{Id, Inst, Module};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConstructKind {
    Selection,
    Switch,
    Loop,
    /// The part of a loop from its continue target to its back edge. It nests inside the `Loop`.
    Continue,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Construct {
    pub kind: ConstructKind,
    /// For `Continue`, the header and the merge block are the loop's.
    pub header: Id,
    pub merge: Id,
    /// Set for `Loop` and `Continue`.
    pub continue_target: Option<Id>,
    parent: Option<u32>,
}

/// Asking about a block of another function gives "no" or nothing.
///
/// Values obey plain dominance. Constructs obey structural dominance, for which a header also has
/// edges to its merge block and its continue target.
#[derive(Debug)]
pub struct Cfg {
    labels: Vec<Id>,
    nodes: IdTable<u32>,
    plain: Dominators,
    structural: Dominators,
    constructs: Vec<Construct>,
    innermost: Vec<Option<u32>>,
}

impl Module {
    pub fn cfg(&self, function: Id) -> &Cfg {
        self.function(function).cfg.get_or_init(|| Arc::new(Cfg::new(self, function)))
    }

    /// The graph of the function that holds a block.
    pub fn cfg_of(&self, label: Id) -> &Cfg {
        self.cfg(self.block(label).function())
    }
}

impl Cfg {
    fn new(module: &Module, function: Id) -> Self {
        let labels = module.function(function).blocks().to_vec();
        let nodes: IdTable<u32> = labels.iter().copied().zip(0..).collect();
        // Each node's branch targets and then its structural edges, with where the two end.
        let mut edges = Vec::with_capacity(labels.len() * 2);
        let mut ends = Vec::with_capacity(labels.len());
        let mut merges = Vec::with_capacity(labels.len());
        for &label in &labels {
            let mut last = module.block(label).insts().iter().rev().map(|&inst| &module[inst]);
            let (start, terminator) = (edges.len(), last.next());
            let targets = terminator.into_iter().flat_map(Inst::targets);
            edges.extend(targets.filter_map(|to| nodes.get(&to)));
            let (plain_end, merge) = (edges.len(), last.next().filter(|inst| inst.is_merge()));
            let named = merge.into_iter().flat_map(|inst| inst.ids().rev());
            edges.extend(named.filter_map(|to| nodes.get(&to)));
            merges.push(merge.zip(terminator));
            ends.push([start, plain_end, edges.len()]);
        }
        let tree = |end: usize| {
            Dominators::new(labels.len(), |node| {
                &edges[ends[node as usize][0]..ends[node as usize][end]]
            })
        };
        let (plain, structural) = (tree(1), tree(2));
        let innermost = vec![None; labels.len()];
        let mut cfg = Self { labels, nodes, plain, structural, constructs: Vec::new(), innermost };
        cfg.find_constructs(&merges);
        cfg
    }

    /// `merges` has each header's merge instruction and terminator.
    fn find_constructs(&mut self, merges: &[Option<(&Inst, &Inst)>]) {
        for rank in 0..self.structural.order.len() {
            let node = self.structural.order[rank];
            let label = self.labels[node as usize];
            let mut current =
                self.structural.parent(node).and_then(|up| self.innermost[up as usize]);
            // A merge block's immediate structural dominator is its header, as is a continue target's.
            while let Some(left) = self.construct(current).filter(|around| around.merge == label) {
                current = left.parent;
            }
            current = self.enter_continue(current, label);
            if let Some((merge, terminator)) = merges[node as usize] {
                let kind = match (merge.op, terminator.op) {
                    (Op::LoopMerge, _) => ConstructKind::Loop,
                    (_, Op::Switch) => ConstructKind::Switch,
                    _ => ConstructKind::Selection,
                };
                let (continue_target, merge) = (merge.id(1), merge.id(0).unwrap_or(label));
                current = self.open(Construct {
                    kind,
                    header: label,
                    merge,
                    continue_target,
                    parent: current,
                });
                current = self.enter_continue(current, label);
            }
            self.innermost[node as usize] = current;
        }
    }

    fn enter_continue(&mut self, current: Option<u32>, label: Id) -> Option<u32> {
        match self.construct(current) {
            Some(&around) if around.continue_target == Some(label) => {
                self.open(Construct { kind: ConstructKind::Continue, parent: current, ..around })
            }
            _ => current,
        }
    }

    fn open(&mut self, construct: Construct) -> Option<u32> {
        self.constructs.push(construct);
        Some(self.constructs.len() as u32 - 1)
    }

    fn construct(&self, index: Option<u32>) -> Option<&Construct> {
        Some(&self.constructs[index? as usize])
    }

    fn node(&self, label: Id) -> Option<u32> {
        self.nodes.get(&label).copied()
    }

    /// A block's index in its function's layout.
    pub fn layout_index(&self, label: Id) -> Option<usize> {
        Some(self.node(label)? as usize)
    }

    pub fn is_reachable(&self, label: Id) -> bool {
        self.node(label).is_some_and(|node| self.plain.is_reachable(node))
    }

    pub fn is_structurally_reachable(&self, label: Id) -> bool {
        self.node(label).is_some_and(|node| self.structural.is_reachable(node))
    }

    /// A reachable block dominates itself. Nothing dominates an unreachable one.
    pub fn dominates(&self, above: Id, below: Id) -> bool {
        self.node(above).zip(self.node(below)).is_some_and(|(a, b)| self.plain.dominates(a, b))
    }

    pub fn structurally_dominates(&self, above: Id, below: Id) -> bool {
        self.node(above).zip(self.node(below)).is_some_and(|(a, b)| self.structural.dominates(a, b))
    }

    pub fn immediate_dominator(&self, label: Id) -> Option<Id> {
        Some(self.labels[self.plain.parent(self.node(label)?)? as usize])
    }

    pub fn immediate_structural_dominator(&self, label: Id) -> Option<Id> {
        Some(self.labels[self.structural.parent(self.node(label)?)? as usize])
    }

    /// The structurally reachable blocks, each construct's before its merge block, and a loop's
    /// body before its continue construct. It is a valid layout.
    pub fn structured_order(&self) -> impl DoubleEndedIterator<Item = Id> + '_ {
        self.structural.order.iter().map(|&node| self.labels[node as usize])
    }

    /// The constructs that hold a block, from the innermost out. A header is inside the construct
    /// that it heads; a merge block is outside.
    pub fn constructs_around(&self, label: Id) -> impl Iterator<Item = &Construct> {
        let innermost = self.node(label).and_then(|node| self.innermost[node as usize]);
        std::iter::successors(self.construct(innermost), |inner| self.construct(inner.parent))
    }

    /// The loops that hold a block, from the innermost out.
    pub fn loops_around(&self, label: Id) -> impl Iterator<Item = &Construct> {
        self.constructs_around(label).filter(|around| around.kind == ConstructKind::Loop)
    }

    /// Whether a block is in the continue construct of any loop, where nothing may leave the function.
    pub fn is_in_continue(&self, label: Id) -> bool {
        self.constructs_around(label).any(|around| around.kind == ConstructKind::Continue)
    }
}

//! Reads a function's structured control flow as nested statements.

use super::code::{Arg, Word};
use super::import::MAX_OFFER;
use super::import_body::Body;
use crate::kinds::prelude::*;

const MAX_NESTING: usize = 20;

/// The blocks that have a meaning in the part being read.
#[derive(Clone, Copy, Default)]
struct Around {
    /// Where the part ends.
    stop: Option<Id>,
    loop_merge: Option<Id>,
    continue_target: Option<Id>,
    switch_merge: Option<Id>,
    /// Set at the top level of a continue construct.
    back_edge_to: Option<Id>,
}

impl Around {
    fn jump_to(self, label: Id) -> Option<Word> {
        let jumps = [
            (self.loop_merge, Word::Break),
            (self.continue_target, Word::Continue),
            (self.switch_merge, Word::Leave),
        ];
        jumps.into_iter().find(|each| each.0 == Some(label)).map(|each| each.1)
    }

    fn until(self, stop: Option<Id>) -> Self {
        Self { stop, back_edge_to: None, ..self }
    }
}

/// What follows a block.
enum Next {
    Block(Id),
    Nothing,
    /// The loop has been closed by a condition.
    BackEdge,
}

impl Body<'_, '_> {
    pub fn walk_function(&mut self, entry: Id) -> Option<()> {
        self.walk(Next::Block(entry), Around::default()).map(drop)
    }

    fn walk(&mut self, mut next: Next, around: Around) -> Option<Next> {
        for _ in 0..MAX_OFFER {
            let Next::Block(label) = next else { return Some(next) };
            (self.lines.len() <= MAX_OFFER && self.nesting() <= MAX_NESTING).then_some(())?;
            next = if around.stop == Some(label) {
                Next::Nothing
            } else if let Some(word) = around.jump_to(label) {
                self.say(word, []);
                Next::Nothing
            } else if self.importer.donor.is_loop_header(label) {
                self.whole_loop(label)?
            } else {
                self.block_and_branch(label, around)?
            };
        }
        None
    }

    fn whole_loop(&mut self, header: Id) -> Option<Next> {
        let donor = self.importer.donor;
        let merge = &donor[donor.merge_inst(header)?];
        let (exit, target) = (merge.id(0)?, merge.id(1)?);
        let tail = Around { stop: Some(header), back_edge_to: Some(header), ..Around::default() };
        self.say(Word::Loop, []);
        if target != header {
            let body = Around {
                stop: Some(target),
                loop_merge: Some(exit),
                continue_target: Some(target),
                ..Around::default()
            };
            let next = self.block_and_branch(header, body)?;
            self.walk(next, body)?;
        }
        self.say(Word::Continuing, []);
        let next = if target == header {
            self.block_and_branch(header, tail)?
        } else {
            Next::Block(target)
        };
        if !matches!(self.walk(next, tail)?, Next::BackEdge) {
            self.say(Word::End, []);
        }
        Some(Next::Block(exit))
    }

    fn block_and_branch(&mut self, label: Id, around: Around) -> Option<Next> {
        let donor = self.importer.donor;
        self.block(label);
        let end = &donor[donor.terminator(label)];
        let merge = donor.merge_inst(label).filter(|_| !donor.is_loop_header(label));
        let merge = merge.and_then(|inst| donor[inst].id(0));
        match end.op {
            Op::Branch => return Some(Next::Block(end.id(0)?)),
            Op::BranchConditional => return self.choice(end, merge, around),
            Op::Switch => return self.switch(end, merge?, around),
            Op::Unreachable => {}
            Op::Return | Op::ReturnValue => {
                let value = end.id(0).and_then(|id| self.value(id));
                self.say(Word::Return, value);
            }
            _ => self.say(Word::Kill, []),
        }
        Some(Next::Nothing)
    }

    fn choice(&mut self, branch: &Inst, merge: Option<Id>, around: Around) -> Option<Next> {
        let (condition, then, otherwise) =
            (self.value(branch.id(0)?)?, branch.id(1)?, branch.id(2)?);
        if let Some(header) =
            around.back_edge_to.filter(|header| [then, otherwise].contains(header))
        {
            self.say(if then == header { Word::While } else { Word::Until }, [condition]);
            return Some(Next::BackEdge);
        }
        // With no merge block, one side leaves the construct and the other goes on.
        let leaves = |label| around.jump_to(label).is_some() && around.stop != Some(label);
        let rest =
            merge.or(leaves(then).then_some(otherwise)).or(leaves(otherwise).then_some(then));
        let arms = around.until(rest.or(around.stop));
        self.say(Word::If, [condition]);
        self.walk(Next::Block(then), arms)?;
        if arms.stop != Some(otherwise) {
            self.say(Word::Else, []);
            self.walk(Next::Block(otherwise), arms)?;
        }
        self.say(Word::End, []);
        Some(rest.map_or(Next::Nothing, Next::Block))
    }

    /// A case that falls through gets its own copy of the next.
    fn switch(&mut self, branch: &Inst, merge: Id, around: Around) -> Option<Next> {
        let (selector, default) = (self.value(branch.id(0)?)?, branch.id(1)?);
        let pairs = branch.operands[2..].chunks_exact(2).take(MAX_OFFER);
        let cases: Vec<(u32, Id)> =
            pairs.map(|pair| Some((pair[0].word(), pair[1].id()?))).collect::<Option<_>>()?;
        let arms = Around { switch_merge: Some(merge), ..around.until(Some(merge)) };
        self.say(Word::Switch, [selector]);
        for (index, &(_, target)) in cases.iter().enumerate() {
            if target != default && cases[..index].iter().all(|earlier| earlier.1 != target) {
                let labels = cases.iter().filter(|each| each.1 == target);
                self.say(Word::Case, labels.map(|each| Arg::Literal(each.0)));
                self.walk(Next::Block(target), arms)?;
            }
        }
        self.say(Word::Default, []);
        self.walk(Next::Block(default), arms)?;
        self.say(Word::End, []);
        Some(Next::Block(merge))
    }
}

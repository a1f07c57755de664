//! Breaks and continues that are never taken.

use serde::{Deserialize, Serialize};
use spvfuzz_ir::{ConstructKind, Id, InstRef, Module};

use super::Extent;
use super::repair::block_of_use;
use crate::edit::Edit;
use crate::facts::Fact;
use crate::picker::Picker;
use crate::view::View;

/// The innermost construct of this sort.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Leaves {
    Loop,
    /// The loop's body, for its continue target.
    Iteration,
    Switch,
    Selection,
}

pub(crate) struct DeadJump {
    at: InstRef,
    header: Id,
    target: Id,
    /// Whether it is made from a dead block, inside a selection of its own.
    own_block: bool,
}

impl DeadJump {
    pub fn find(view: &View, at: InstRef, leaves: Leaves, own_block: bool) -> Option<Self> {
        let (header, target) = destination(view, view.block_of(at)?, leaves)?;
        let jump = Self { at, header, target, own_block };
        let fits = view.can_split_before(at)
            && !(own_block && leaves == Leaves::Selection)
            && view.cfg_of(header).is_reachable(target)
            && view.phis(target).all(|phi| view[phi].ty.is_some_and(|ty| view.is_plain(ty)));
        (fits && jump.skips_only_plain_values(view)?).then_some(jump)
    }

    /// A place from which such a jump can be made.
    pub fn place(pick: &mut Picker<'_>, leaves: Leaves) -> Option<InstRef> {
        let view = pick.view;
        pick.inst_where(|at| Self::find(view, at, leaves, false).is_some())
    }

    /// Values that the jump skips reach their uses past its target through new phis.
    fn skips_only_plain_values(&self, view: &View) -> Option<bool> {
        let (label, index) = view.position(self.at)?;
        let cfg = view.cfg_of(label);
        let mut skipped = Extent::default();
        for block in skipped_blocks(view, label, self.target) {
            skipped.insts.extend(view.block(block).insts());
        }
        if cfg.dominates(label, self.target) {
            skipped.insts.extend(&view.block(label).insts()[index..]);
        }
        let is_before_target = |block| {
            let own = cfg.constructs_around(block).find(|around| around.header == self.header);
            own.is_some_and(|own| own.kind != ConstructKind::Continue || own.merge == self.target)
        };
        let mut uses = skipped.unmergeable_values(view).flat_map(|id| view.operand_uses(id));
        Some(uses.all(|usage| block_of_use(view, usage).is_some_and(is_before_target)))
    }

    /// `condition` makes a condition with the value `value`, just before the instruction it gets.
    pub fn add(
        self,
        edit: &mut Edit<'_>,
        value: bool,
        condition: impl FnOnce(&mut Edit<'_>, InstRef) -> Id,
    ) {
        let (before, after) = edit.open_gap(self.at);
        let skipped = skipped_blocks(edit, before, self.target);
        let condition = condition(edit, edit.terminator(before));
        let targets = |never| if value { [after, never] } else { [never, after] };
        let mut source = before;
        if self.own_block {
            source = edit.add_block_after(before);
            edit.branch(source, self.target);
            edit.facts.add(Fact::DeadBlock, source);
            edit.make_selection(before, condition, targets(source), after);
        } else {
            edit.branch_if(before, condition, targets(self.target));
        }
        edit.add_unused_inputs(self.target, source);
        edit.repair_alone(self.header, &skipped);
    }
}

/// The header of the construct that is left, and the block that the jump goes to.
fn destination(module: &Module, label: Id, leaves: Leaves) -> Option<(Id, Id)> {
    use ConstructKind::{Continue, Loop, Selection, Switch};
    // New code in a selection's header comes before the selection.
    let mut around = module
        .cfg_of(label)
        .constructs_around(label)
        .filter(|each| each.header != label || matches!(each.kind, Loop | Continue));
    let (wanted, passed): (_, &[_]) = match leaves {
        Leaves::Loop | Leaves::Iteration => (Loop, &[Selection, Switch]),
        Leaves::Switch => (Switch, &[Selection]),
        Leaves::Selection => (Selection, &[]),
    };
    let left = around.find(|each| !passed.contains(&each.kind)).filter(|c| c.kind == wanted)?;
    Some((
        left.header,
        if leaves == Leaves::Iteration { left.continue_target? } else { left.merge },
    ))
}

/// The blocks that dominate `target`, and would not with an edge to it from `source`.
fn skipped_blocks(module: &Module, source: Id, target: Id) -> Vec<Id> {
    let cfg = module.cfg_of(source);
    let above =
        std::iter::successors(cfg.immediate_dominator(target), |&b| cfg.immediate_dominator(b));
    above.take_while(|&block| !cfg.dominates(block, source)).collect()
}

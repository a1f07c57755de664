//! A case with some changes made to it, and how big it is.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::LazyLock;

use rustc_hash::FxHashSet;
use spvfuzz_harness::runner::editable::EditableCase;
use spvfuzz_ir::{Editor, Id, Inst, InstRef, Op, Place, Section};
use spvfuzz_job::{CompareOp, FixedFunction, Graphics};

use super::traced::Traced;
use super::{dead_code, repair_ssa, uniform};
use crate::locate::Departure;

/// An instruction of a function is worth this many declarations.
const BODY_WEIGHT: u64 = 3;

static PASSTHROUGH: LazyLock<Vec<u32>> = LazyLock::new(spvfuzz_job::passthrough);

/// What a pass lists its changes from.
pub struct Context<'a> {
    pub editable: &'a EditableCase,
    pub traced: &'a Rc<Traced>,
    pub departures: &'a [Departure],
    /// Whether the reference runs each candidate, and so would see an access out of bounds.
    pub is_judged: bool,
}

type Apply = dyn Fn(&mut Candidate) -> Option<()>;

/// One way to make a case smaller. It gives `None`, before it edits anything, if it does not fit.
pub struct Change {
    site: Option<InstRef>,
    apply: Box<Apply>,
}

impl Change {
    pub fn new(apply: impl Fn(&mut Candidate) -> Option<()> + 'static) -> Self {
        Self { site: None, apply: Box::new(apply) }
    }

    /// A change that is dropped once the instruction `site` is gone.
    pub fn at(site: InstRef, apply: impl Fn(&mut Candidate) -> Option<()> + 'static) -> Self {
        Self { site: Some(site), apply: Box::new(apply) }
    }

    /// The same for one that only edits instructions.
    pub fn edit(site: InstRef, apply: impl Fn(&mut Editor<'_>) -> Option<()> + 'static) -> Self {
        Self::at(site, move |candidate| apply(&mut candidate.editable.edit()))
    }

    pub fn applies_to(&self, candidate: &Candidate) -> bool {
        self.site.is_none_or(|site| candidate.editable.module.place(site) != Place::Removed)
    }
}

#[derive(Clone)]
pub struct Candidate {
    pub editable: EditableCase,
    pub traced: Rc<Traced>,
    /// Code that was dead before the pass. The bug may lie in it, so it stays until released.
    pub spared: FxHashSet<InstRef>,
    /// Functions whose edges have changed, and whose SSA form has to be repaired.
    pub reshaped: BTreeSet<Id>,
    /// Instructions that are to read their values from a buffer.
    pub to_hide: Vec<InstRef>,
}

/// Compared field by field. Every kept candidate has a lower one, so reduction ends.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cost {
    invocations: u64,
    instructions: u64,
    detail: usize,
    job: usize,
    names: usize,
}

impl Candidate {
    pub fn new(editable: EditableCase, traced: Rc<Traced>) -> Self {
        let spared = dead_code::dead(&editable.module, &FxHashSet::default()).into_iter().collect();
        Self { editable, traced, spared, reshaped: BTreeSet::new(), to_hide: Vec::new() }
    }

    /// With these changes, and without what only the changed code needed. `None` if none fits.
    pub fn with(&self, changes: &[Change]) -> Option<Self> {
        let mut next = self.clone();
        let mut is_changed = false;
        for change in changes {
            is_changed |= change.applies_to(&next) && (change.apply)(&mut next).is_some();
        }
        is_changed.then_some(())?;
        for function in std::mem::take(&mut next.reshaped) {
            repair_ssa::function(&mut next.editable.edit(), function, &next.traced);
        }
        if !next.to_hide.is_empty() {
            next.repack()?;
        }
        let mut edit = next.editable.edit();
        dead_code::remove_dead(&mut edit, &next.spared);
        edit.complete_interfaces();
        Some(next)
    }

    pub fn repack(&mut self) -> Option<()> {
        uniform::repack(&mut self.editable, &self.traced, std::mem::take(&mut self.to_hide))
    }

    pub fn cost(&self) -> Cost {
        let EditableCase { job, module, .. } = &self.editable;
        let (mut instructions, mut detail) = (0, 0);
        for handle in module.all_insts() {
            let inst = &module[handle];
            instructions += match module.place(handle) {
                Place::Section(Section::Names) => continue,
                Place::Section(_) => 1,
                _ => BODY_WEIGHT,
            };
            let is_special = hint_operand(inst).is_some()
                || matches!(inst.op, Op::SpecConstantComposite | Op::Kill | Op::Unreachable);
            detail += inst.operands.len() + usize::from(is_special);
        }
        let bytes = job.buffers.iter().map(|buffer| {
            buffer.bytes.len() + buffer.bytes.iter().filter(|&&byte| byte != 0).count()
        });
        let bindings = job.pipelines.iter().map(|pipeline| {
            let specialized = pipeline.stages.iter().map(|stage| stage.specialization.len());
            let state = pipeline.graphics.as_ref().map_or(0, parts_of);
            1 + pipeline.bindings.len()
                + pipeline.addresses.len()
                + specialized.sum::<usize>()
                + state
        });
        let lists = [&job.features, &job.device_extensions, &job.instance_extensions];
        let parts = bindings.chain(lists.map(Vec::len)).chain([job.commands.len()]);
        let others = job.stages_in_use().filter(|own| own.shader != self.editable.shader);
        // A script has one line for Amber's own vertex shader.
        let others = others.map(|own| &job.shaders[own.shader].words);
        let other_words = others.filter(|own| ***own != **PASSTHROUGH).map(|own| own.len());
        Cost {
            invocations: self.editable.invocations(),
            instructions,
            detail,
            job: bytes.chain(parts).chain(other_words).sum::<usize>() + job.samplers.len(),
            names: module.section(Section::Names).len(),
        }
    }
}

/// How many attachments and attributes a draw has, and how much of its state is on.
fn parts_of(graphics: &Graphics) -> usize {
    let FixedFunction { depth, blend, .. } = graphics.state;
    let switches =
        [blend.is_some(), depth.tests, depth.tests && depth.compare != CompareOp::Always];
    graphics.targets().count()
        + graphics.vertex_inputs.len()
        + switches.into_iter().filter(|&is_on| is_on).count()
}

/// The index of an instruction's mask of hints, if it has one that is not empty.
pub fn hint_operand(inst: &Inst) -> Option<usize> {
    let index = match inst.op {
        Op::Function => 0,
        Op::SelectionMerge | Op::Load => 1,
        Op::LoopMerge | Op::Store | Op::CopyMemory => 2,
        _ => return None,
    };
    inst.literal(index).filter(|&mask| mask != 0).map(|_| index)
}

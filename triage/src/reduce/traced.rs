//! What the interpreter saw when it ran the case.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};
use spvfuzz_harness::runner::editable::EditableCase;
use spvfuzz_ir::{Editor, Id, Module, TypeKind};
use spvfuzz_reference::{Allowed, Invocation, Options};

use crate::failing::Failing;
use crate::interestingness::InterestingnessTest;

/// Empty for a case that is only compiled.
#[derive(Default)]
pub struct Traced {
    /// The first value of each id: in the culprit if that computed it, else in any invocation.
    values: FxHashMap<Id, Vec<Allowed>>,
    steady: FxHashSet<Id>,
    reached: Option<BTreeSet<Id>>,
    pub culprit: Option<Invocation>,
    /// What the buffers hold just before the last command, by their indices.
    pub last_inputs: Vec<(usize, Vec<u8>)>,
}

impl Traced {
    pub fn of(failing: &Failing, editable: &EditableCase, test: &InterestingnessTest<'_>) -> Self {
        let Some(mut judgement) = test.trace(failing, editable.shader) else {
            return Self::default();
        };
        let trace = judgement.trace;
        let steady = trace.ids.iter().filter(|seen| seen.constant).map(|seen| seen.id).collect();
        let anywhere = trace.ids.into_iter().map(|seen| (seen.id, seen.first));
        Self {
            values: anywhere.chain(trace.sequence.into_iter().rev()).collect(),
            steady,
            reached: Some(judgement.blocks_reached.swap_remove(editable.shader)),
            culprit: failing.culprit(),
            last_inputs: last_inputs(failing, test).unwrap_or_default(),
        }
    }

    /// Whether it had one value, whenever and wherever it was computed.
    pub fn is_steady(&self, id: Id) -> bool {
        self.steady.contains(&id)
    }

    pub fn may_have_run(&self, label: Id) -> bool {
        self.reached.as_ref().is_none_or(|reached| reached.contains(&label))
    }

    /// The bits of each scalar of a value. None if it was never computed.
    pub fn bits(&self, module: &Module, id: Id) -> Vec<u64> {
        let width = match module.type_of(id).map(|ty| module.lane_kind(ty)) {
            Some(TypeKind::Int { width, .. } | TypeKind::Float { width }) => width.clamp(8, 64),
            _ => 32,
        };
        self.values.get(&id).into_iter().flatten().map(|value| value.sample(width as u8)).collect()
    }

    /// A constant to stand for a value: what it was seen to be, or else zero.
    pub fn constant(&self, edit: &mut Editor<'_>, id: Id) -> Option<Id> {
        let (ty, bits) = (edit.type_of(id)?, self.bits(edit, id));
        Some(if edit.is_plain(ty) { edit.constant_of(ty, &bits) } else { edit.placeholder(ty) })
    }
}

fn last_inputs(failing: &Failing, test: &InterestingnessTest<'_>) -> Option<Vec<(usize, Vec<u8>)>> {
    let earlier = failing.case.job.commands.split_last().filter(|(_, rest)| !rest.is_empty())?.1;
    let mut job = failing.case.job.clone();
    job.commands = earlier.to_vec();
    let outputs = test
        .judge(&job, &Options { max_steps: failing.step_limit(), ..Options::default() })?
        .outputs;
    let pairs = job.observations().into_iter().zip(outputs);
    Some(pairs.map(|(seen, expected)| (seen.buffer, expected.sample())).collect())
}

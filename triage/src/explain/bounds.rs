//! Tests whether a compiler has wrong bounds for an integer.
//!
//! Such a bug is in the analysis of the instruction that makes the value, but it shows in whichever
//! instruction uses it. Keying it by the user would file it once for each kind of user. So the value is
//! given users of our own, whose results turn on whether it can be what it really is.

use spvfuzz_harness::runner::editable::EditableCase;
use spvfuzz_ir::spirv::GlslStd450Op as Glsl;
use spvfuzz_ir::{Id, InstRef, Module, Op, TypeKind};

use crate::cause::attributes;
use crate::reduce;

/// Reduction leaves only a few instructions before the wrong one.
const MAX_PRODUCERS: usize = 6;

/// For each kind of bound, two users that a compiler gets wrong if the value lies beyond it: a clamp
/// to the number beside the value, and a comparison with the value.
pub const PROBES: [(Glsl, i64, Op); 4] = [
    (Glsl::UMin, -1, Op::ULessThan),
    (Glsl::UMax, 1, Op::UGreaterThan),
    (Glsl::SMin, -1, Op::SLessThan),
    (Glsl::SMax, 1, Op::SGreaterThan),
];

/// The integer arithmetic that feeds an instruction, the earliest first.
pub fn producers(module: &Module, user: InstRef) -> Vec<InstRef> {
    let (mut found, mut next) = (vec![user], 0);
    while let Some(&inst) = found.get(next).filter(|_| found.len() <= MAX_PRODUCERS) {
        for def in module[inst].ids().filter_map(|id| module.def_ref(id)) {
            if attributes::is_arithmetic(module, def) && !found.contains(&def) {
                found.push(def);
            }
        }
        next += 1;
    }
    found.into_iter().skip(1).rev().filter(|&inst| attributes::has_bounds(module, inst)).collect()
}

/// The two cases of a probe, in which the user of `id` is the only output. `bits` are what `id` is
/// known to be. With `is_control` they take its place, which shows whether the users are sound.
pub fn probe(
    base: &EditableCase,
    (id, bits): (Id, &[u64]),
    (clamp, step, comparison): (Glsl, i64, Op),
    is_control: bool,
) -> [Option<EditableCase>; 2] {
    [true, false].map(|is_clamp| {
        let mut editable = base.clone();
        let mut edit = editable.edit();
        let (ty, at) = (edit.type_of(id)?, edit.place_after(id)?);
        let TypeKind::Int { width, .. } = edit.lane_kind(ty) else { return None };
        let beside = bits.iter().map(|it| it.wrapping_add_signed(step) & u64::MAX >> (64 - width));
        let [exact, beside] = [bits, &Vec::from_iter(beside)].map(|own| edit.constant_of(ty, own));
        let value = if is_control { exact } else { id };
        let user = if is_clamp {
            let inst = edit.glsl(clamp, ty, [value, beside]);
            edit.insert_value(at, inst)
        } else {
            let (boolean, lanes) = (edit.type_id(&spvfuzz_ir::Type::Bool), edit.lanes(ty).1);
            let truth = if lanes > 1 { edit.vector_type(boolean, lanes) } else { boolean };
            let is_beyond = edit.value(at, comparison, truth, [value, exact]);
            edit.value(at, Op::Select, ty, [is_beyond, beside, exact])
        };
        let user = edit.def_ref(user)?;
        drop(edit);
        reduce::only_for(editable, user)
    })
}

//! Takes known causes out of a shader, so that what else is wrong can show.

use spvfuzz_ir::{Module, Use};
use spvfuzz_job::{DeviceInfo, tools};

use super::rewrite::{spill, swap, veil};
use crate::case::Case;
use crate::cause::{Cause, marks, siblings};
use crate::draft::Draft;
use crate::oracle::Oracle;
use crate::reduce;

/// Whether the shader means what it did.
fn take_out(draft: &mut Draft, cause: &Cause, others: &[Cause]) -> Option<bool> {
    let (sites, module) = (cause.sites(&draft.module), &draft.module);
    let Some(need) = cause.needs.first().filter(|_| !sites.is_empty()) else { return Some(true) };
    if need.marks.iter().any(|mark| marks::is_hint(mark)) {
        sites.into_iter().for_each(|site| reduce::drop_hints(&mut draft.edit(), site));
        return Some(true);
    }
    if marks::ESCAPES.contains(&need.name.as_str()) {
        return spill(draft, &sites).map(|()| true);
    }
    let is_local = sites.iter().all(|&site| module.block_of(site).is_some());
    if is_local && need.marks.iter().any(|mark| marks::is_about_operand(mark)) {
        let uses = sites.iter().flat_map(|&inst| {
            marks::operands(module, inst).into_iter().map(move |(operand, _)| Use { inst, operand })
        });
        let uses = Vec::from_iter(uses);
        return veil(draft, &uses).map(|()| true);
    }
    if !need.is_gentle() {
        *draft = reduce::without(draft.clone(), &sites)?;
        return Some(false);
    }
    for site in sites {
        // A stand-in must not be the trigger of another cause.
        let is_trigger = |module: &Module| {
            let name = marks::name(module, site);
            let mut firsts = others.iter().filter_map(|other| other.needs.first());
            firsts.any(|need| need.name == name && need.marks.is_subset(&marks::of(module, site)))
        };
        let (codes, mut edit) = (siblings::stand_ins(&draft.module, site), draft.edit());
        codes.into_iter().find(|&code| swap(&mut edit, site, code).is_some() && !is_trigger(&edit));
    }
    Some(false)
}

/// The case without what these causes need, and its oracle. `None` if that is invalid or undefined.
pub fn clear(
    (case, oracle): (&Case, &Oracle),
    causes: &[Cause],
    device: &DeviceInfo,
) -> Option<(Case, Oracle)> {
    let mut draft = Draft::open(case, case.shader)?;
    let mut keeps_meaning = true;
    for cause in causes {
        keeps_meaning &= take_out(&mut draft, cause, causes)?;
    }
    let cleared = draft.to_case();
    (cleared.words() == case.words() || tools::validate(cleared.words()).is_ok()).then_some(())?;
    let oracle = match oracle {
        Oracle::Judged(_) if !keeps_meaning => Oracle::judge(&cleared.job, device).ok()?,
        Oracle::Baseline(_) if !keeps_meaning => return None,
        same => same.clone(),
    };
    Some((cleared, oracle))
}

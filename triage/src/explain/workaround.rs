//! Takes the triggers of filed bugs out of a shader, so that whatever else is wrong can show.

use spvfuzz_harness::runner::editable::EditableCase;
use spvfuzz_harness::runner::{Case, Oracle};
use spvfuzz_ir::{Module, Use};
use spvfuzz_job::{DeviceInfo, tools};

use super::rewrite::{make_opaque, spill, swap};
use crate::cause::{Cause, attributes, siblings};
use crate::reduce;

/// The case without these triggers, and its oracle. `None` if the result is invalid or undefined.
pub fn work_around(
    (case, oracle): (&Case, &Oracle),
    causes: &[Cause],
    device: &DeviceInfo,
) -> Option<(Case, Oracle)> {
    let mut editable = EditableCase::open(case, case.shader)?;
    let mut keeps_meaning = true;
    for cause in causes {
        keeps_meaning &= take_out(&mut editable, cause, causes)?;
    }
    let changed = editable.to_case();
    (changed.words() == case.words() || tools::validate(changed.words()).is_ok()).then_some(())?;
    let oracle = match oracle {
        Oracle::Judged(_) if !keeps_meaning => Oracle::judge(&changed.job, device).ok()?,
        Oracle::Baseline(_) if !keeps_meaning => return None,
        same => same.clone(),
    };
    Some((changed, oracle))
}

/// Makes the smallest change that breaks the trigger's first condition, and says whether the shader
/// still means the same.
fn take_out(editable: &mut EditableCase, cause: &Cause, others: &[Cause]) -> Option<bool> {
    let (sites, module) = (cause.sites(&editable.module), &editable.module);
    let Some(first) = cause.trigger.first().filter(|_| !sites.is_empty()) else {
        return Some(true);
    };
    let is_local = sites.iter().all(|&site| module.block_of(site).is_some());
    if first.is_hinted() {
        sites.into_iter().for_each(|site| reduce::drop_hints(&mut editable.edit(), site));
    } else if first.is_escape() {
        spill(editable, &sites)?;
    } else if first.has(|own| own == attributes::BOUNDS) {
        let uses = Vec::from_iter(sites.iter().flat_map(|&site| attributes::users(module, site)));
        make_opaque(editable, &uses)?;
    } else if is_local && first.has(attributes::is_about_operand) {
        let uses = |&inst| {
            attributes::operands(module, inst)
                .into_iter()
                .map(move |own| Use { inst, operand: own.0 })
        };
        let uses = Vec::from_iter(sites.iter().flat_map(uses));
        make_opaque(editable, &uses)?;
    } else if siblings::stand_ins(module, sites[0]).is_empty() {
        *editable = reduce::without(editable.clone(), &sites)?;
        return Some(false);
    } else {
        for site in sites {
            // The sibling must not be the trigger of another bug.
            let is_trigger = |module: &Module| {
                let mut firsts = others.iter().filter_map(|other| other.trigger.first());
                firsts.any(|condition| !condition.is_escape() && condition.holds_for(module, site))
            };
            let (codes, mut edit) = (siblings::stand_ins(&editable.module, site), editable.edit());
            codes.into_iter().find(|&it| swap(&mut edit, site, it).is_some() && !is_trigger(&edit));
        }
        return Some(false);
    }
    Some(true)
}

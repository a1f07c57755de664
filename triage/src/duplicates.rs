//! Runs a failing variant without some of its parts, to see which bugs are in it.
//!
//! This only saves time within a campaign. It may count an alarm towards a filed bug, but only a
//! finding's key can make that bug a known one.

use std::collections::BTreeSet;
use std::sync::Arc;

use spvfuzz_engine::Variant;
use spvfuzz_harness::runner::{
    Case, Fingerprint, Halt, Kind, Limit, Oracle, Outcome, Route, Runner,
};

use crate::cause::{Cause, Condition};
use crate::finding::Finding;
use crate::investigation::Investigation;
use crate::{explain, reduce};

/// Trying the kinds of step behind a filed bug costs one run of the device for each set.
const MAX_KIND_SETS: usize = 4;

/// A finding that the campaign has already filed for the alarm's target.
#[derive(Clone)]
pub struct FiledBug {
    pub finding: Arc<Finding>,
    /// For each variant of the alarm's own shader that showed it, the kinds of step that it needed.
    pub kinds: Vec<BTreeSet<String>>,
}

impl FiledBug {
    pub(crate) fn cause(&self) -> Option<&Cause> {
        self.finding.cause.as_ref().map(|record| &record.cause)
    }

    fn has_symptom(&self, investigation: &Investigation) -> bool {
        let symptom = &investigation.alarm.symptom;
        self.finding.kind == symptom.kind() && self.finding.fingerprint == Fingerprint::of(symptom)
    }

    /// Whether it has no trigger that would tell its duplicates, and so only its kinds of step can.
    fn is_told_by_kinds(&self, investigation: &Investigation) -> bool {
        investigation.is_unchanged_variant()
            && self.finding.confirmed
            && self.has_symptom(investigation)
            && !self.cause().is_some_and(Cause::is_specific)
    }
}

/// What is left of a failure when something is taken out of its variant.
pub enum Rest {
    /// The rest is invalid or undefined, or was not run.
    Unknown,
    Passes,
    Fails(Box<Investigation>),
}

pub enum Recognition<'a> {
    New,
    /// The variant shows this bug, and maybe others behind it.
    Shows(&'a FiledBug),
    /// The variant shows this bug, and passes once the filed bugs are worked around.
    ShowsOnly(&'a FiledBug),
}

/// Tells a duplicate before any work has gone into it. If the variant fails in the same way with the
/// filed bugs worked around, the investigation is changed to go on from there.
pub fn recognise<'a>(
    investigation: &mut Investigation,
    filed: &'a [FiledBug],
    will_reduce: bool,
    runner: &mut Runner,
) -> Result<Recognition<'a>, Halt> {
    let kind = investigation.alarm.symptom.kind();
    let is_evident = |bug: &&FiledBug| {
        // With no reduction, the key is the symptom and the original shader.
        let has_same_key = match (kind, &investigation.oracle) {
            (Kind::Mismatch, oracle) => matches!(oracle, Oracle::Baseline(_)),
            _ => !will_reduce && bug.finding.confirmed,
        };
        bug.has_symptom(investigation)
            && ((bug.finding.confirmed && bug.finding.fingerprint.names_a_place())
                || (has_same_key && !bug.kinds.is_empty()))
    };
    if let Some(bug) = filed.iter().find(is_evident) {
        return Ok(Recognition::Shows(bug));
    }

    let suspects = filed.iter().filter_map(|bug| Some((bug, bug.cause()?.clone())));
    let mut suspects = Vec::from_iter(suspects.filter(|(bug, cause)| {
        (bug.has_symptom(investigation) || (bug.finding.kind == kind && kind.is_wrong_code()))
            && cause.is_specific()
            && !investigation.avoided.contains(cause)
    }));
    let present = investigation.shrunk().has(suspects.iter().map(|(_, cause)| cause));
    suspects.retain(|(_, cause)| present.contains(cause));
    match without_causes(investigation, &present, runner)? {
        Rest::Unknown => {}
        Rest::Fails(rest) if investigation.recheck.is_alike(&rest.alarm) => *investigation = *rest,
        rest => {
            return Ok(match (bisect(investigation, suspects, runner)?, rest) {
                (Some(bug), Rest::Passes) => Recognition::ShowsOnly(bug),
                (Some(bug), _) => Recognition::Shows(bug),
                (None, _) => Recognition::New,
            });
        }
    }

    let (told, own) =
        (|bug: &&FiledBug| bug.is_told_by_kinds(investigation), investigation.kinds());
    let sets = filed.iter().filter(told).flat_map(|bug| bug.kinds.iter().map(move |it| (bug, it)));
    let mut sets = Vec::from_iter(sets.filter(|(_, kinds)| will_reduce && kinds.is_subset(&own)));
    sets.sort_by_key(|(_, kinds)| kinds.len());
    for (bug, kinds) in sets.into_iter().take(MAX_KIND_SETS) {
        let variant = with_kinds(investigation, |kind| kinds.contains(kind))?;
        let Investigation { original, oracle, recheck, .. } = &*investigation;
        let alarm = recheck.any_quickly(&original.with_variant(&variant), oracle, runner)?;
        if alarm.is_some_and(|alarm| recheck.is_alike(&alarm)) {
            return Ok(Recognition::Shows(bug));
        }
    }
    Ok(Recognition::New)
}

/// The filed bug for which this shader has already been shrunk to the same kinds of step.
pub fn with_same_kinds<'a>(shrunk: &Investigation, filed: &'a [FiledBug]) -> Option<&'a FiledBug> {
    let kinds = shrunk.kinds();
    filed.iter().find(|bug| bug.kinds.contains(&kinds) && bug.is_told_by_kinds(shrunk))
}

/// Bisects the suspects to find one that this shader triggers. It passes without all of them.
fn bisect<'a>(
    investigation: &Investigation,
    mut suspects: Vec<(&'a FiledBug, Cause)>,
    runner: &mut Runner,
) -> Result<Option<&'a FiledBug>, Halt> {
    let mut cleared = Vec::new();
    while suspects.len() > 1 {
        let others = suspects.split_off(suspects.len() / 2);
        let half = Vec::from_iter(cleared.iter().chain(suspects.iter().map(|it| &it.1)).cloned());
        if let Rest::Fails(rest) = without_causes(investigation, &half, runner)?
            && investigation.recheck.is_alike(&rest.alarm)
        {
            (cleared, suspects) = (half, others);
        }
    }
    let Some((bug, cause)) = suspects.pop() else { return Ok(None) };
    // A larger shader may have other bugs that a switch does not cure, so one in common is enough.
    let own = explain::curing_switches(&investigation.shrunk(), &investigation.recheck, runner)?;
    let switches_agree = own == cause.switches || own.iter().any(|it| cause.switches.contains(it));
    Ok(switches_agree.then_some(bug))
}

fn with_kinds(investigation: &Investigation, keep: impl Fn(&str) -> bool) -> Result<Variant, Halt> {
    let log = investigation.variant.log();
    let kept = log.subsequence(|index| keep(log.steps()[index].kind().name()));
    Ok(investigation.shader.replay(&kept)?)
}

pub fn without_kinds(
    investigation: &Investigation,
    kinds: &BTreeSet<String>,
    runner: &mut Runner,
) -> Result<Rest, Halt> {
    let own = investigation.kinds();
    if own.is_disjoint(kinds) || own.is_subset(kinds) {
        return Ok(Rest::Unknown);
    }
    let variant = with_kinds(investigation, |kind| !kinds.contains(kind))?;
    run(investigation, variant, investigation.avoided.clone(), runner)
}

pub fn without_causes(
    investigation: &Investigation,
    causes: &[Cause],
    runner: &mut Runner,
) -> Result<Rest, Halt> {
    if causes.is_empty() {
        return Ok(Rest::Unknown);
    }
    let avoided = [&investigation.avoided, causes].concat();
    match run(investigation, investigation.variant.clone(), avoided, runner)? {
        Rest::Fails(rest) if is_cured_in_ssa_form(&rest, causes, runner)? => Ok(Rest::Passes),
        rest => Ok(rest),
    }
}

/// A value may leave a loop inside a variable or through a call, where the workaround misses it. It
/// shows once calls are inlined and variables have become values.
fn is_cured_in_ssa_form(
    investigation: &Investigation,
    causes: &[Cause],
    runner: &mut Runner,
) -> Result<bool, Halt> {
    let (case, recheck) = (investigation.shrunk().case, &investigation.recheck);
    let both = |device| {
        causes.iter().flat_map(|cause| &cause.trigger).any(Condition::is_escape).then_some(())?;
        let module = reduce::optimize(case.words(), reduce::INTO_VALUES)?;
        let plain =
            Case { job: case.job.with_shader(case.shader, &module.to_words(), None), ..case };
        let oracle = Oracle::judge(&plain.job, device).ok()?;
        let cured = explain::work_around((&plain, &oracle), causes, device)?;
        Some([(plain, oracle), cured])
    };
    let Some([plain, cured]) = both(runner.info(recheck.route.target)) else { return Ok(false) };
    Ok(matches!(test(investigation, &cured, runner)?, Outcome::Pass)
        && matches!(test(investigation, &plain, runner)?, Outcome::Alarm(_)))
}

fn run(
    investigation: &Investigation,
    variant: Variant,
    avoided: Vec<Cause>,
    runner: &mut Runner,
) -> Result<Rest, Halt> {
    let device = runner.info(investigation.recheck.route.target);
    let Some(trial) = investigation.trial(&variant, &avoided, device) else {
        return Ok(Rest::Unknown);
    };
    Ok(match test(investigation, &trial, runner)? {
        Outcome::Alarm(alarm) => {
            Rest::Fails(Box::new(investigation.derive((variant, avoided), trial, alarm, runner)))
        }
        Outcome::Pass | Outcome::Old(_) => Rest::Passes,
        _ => Rest::Unknown,
    })
}

fn test(
    Investigation { recheck, .. }: &Investigation,
    (case, oracle): &(Case, Oracle),
    runner: &mut Runner,
) -> Result<Outcome, Halt> {
    let limit = Limit { is_alone: recheck.is_disruptive, ..runner.usual() };
    runner.test_within(case, oracle, Route::to(recheck.route.target), limit)
}

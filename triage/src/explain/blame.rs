//! Which part of a compiler a failure is in.

use spvfuzz_harness::runner::{Halt, Kind, Runner};
use spvfuzz_harness::{Passes, failed_check, parse_variable};

use crate::failing::Failing;
use crate::recheck::Recheck;
use crate::search::{Search, Stopped};

/// The fewest of `spirv-opt`'s passes with which the case still fails. Empty for any other compiler.
pub fn needed_passes(failing: &Failing, search: &mut Search<'_>) -> Result<Vec<String>, Stopped> {
    let Some(passes) = search.via().and_then(Passes::of) else { return Ok(Vec::new()) };
    let mut fails = |list: &[String]| search.alarm_via(passes.command(list), failing);
    let mut list = passes.all.clone();
    if !fails(&list)? {
        return Ok(Vec::new());
    }
    // The first pass after which it fails is the guilty one, whatever the later ones do.
    let (mut low, mut high) = (0, list.len());
    while low < high {
        let middle = (low + high) / 2;
        if fails(&list[..middle])? { high = middle } else { low = middle + 1 }
    }
    list.truncate(high);
    let mut stride = list.len();
    while stride > 0 {
        let mut start = 0;
        while start + 1 < list.len() {
            let end = (start + stride).min(list.len() - 1);
            let fewer = [&list[..start], &list[end..]].concat();
            if fails(&fewer)? { list = fewer } else { start = end }
        }
        stride /= 2;
    }
    Ok(list.iter().map(|flag| flag.trim_start_matches("--").to_owned()).collect())
}

/// For a compiler that can be told to list its passes and to skip one: the pass in which it failed,
/// or else those that cure the failure when they are skipped, with the likeliest culprit last.
pub fn guilty_passes(failing: &Failing, search: &mut Search<'_>) -> Option<Guilt> {
    let control = search.pass_control()?;
    let (passes_anyway, log) = search.passes_with(control.listing().ok()?, failing).ok()?;
    // Then any variable at all would seem to cure it.
    if passes_anyway {
        return None;
    }
    let (ran, symptom) = (control.passes_in(&log).ok()?, &failing.alarm.symptom);
    let checked = failed_check(symptom.log()).and_then(|check| check.pass);
    // A hang is often a loop over several passes, and its stack may be in any of them.
    let frames = symptom.frames().iter().filter(|_| symptom.kind() != Kind::Hang);
    let mut places = checked.into_iter().chain(frames.filter_map(|frame| frame.function.clone()));
    if let Some(pass) = places.find(|place| ran.contains(place)) {
        return Some(Guilt::FailedIn(pass));
    }
    let mut curing = Vec::new();
    for pass in ran {
        let (is_cured, _) = search.passes_with(control.skipping(&pass).ok()?, failing).ok()?;
        curing.extend(is_cured.then_some(pass));
    }
    (!curing.is_empty()).then_some(Guilt::GoneWithout(curing))
}

pub enum Guilt {
    FailedIn(String),
    GoneWithout(Vec<String>),
}

/// The target's switches with which the case passes.
pub fn curing_switches(
    failing: &Failing,
    recheck: &Recheck,
    runner: &mut Runner,
) -> Result<Vec<String>, Halt> {
    let mut curing = Vec::new();
    for switch in runner.setup(recheck.route.target).switches.clone() {
        let mut setup = runner.setup(recheck.route.target).clone();
        setup.env.extend([parse_variable(&switch)?]);
        if runner.stop.is_raised() {
            return Err(Halt::Interrupted);
        }
        // A switch may keep the device from opening, and then says nothing.
        let Ok(mut switched) = runner.for_setup(setup) else { continue };
        if recheck.passes_on(&failing.case, &failing.oracle, &mut switched)? {
            curing.push(switch);
        }
        (runner.losses_left, runner.outage) = (switched.losses_left, switched.outage);
    }
    Ok(curing)
}

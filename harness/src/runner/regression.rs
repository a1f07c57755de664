//! Compares a failure with what the same test does on the `--baseline` build.

use std::collections::BTreeMap;
use std::mem::discriminant;

use spvfuzz_job::Outputs;

use super::{Alarm, Case, Fingerprint, Halt, Limit, Oracle, Outcome, Route, Runner, Symptom};

/// The wrong values of a run, each under its input set, its observation and its offset.
type WrongValues = BTreeMap<(usize, usize, usize), u64>;

/// A judged run, with the outputs of all the input sets that came out wrong.
pub(super) type Judged = (Outcome, Vec<(usize, Outputs)>);

impl Runner {
    /// Runs a case that has raised `alarm` on the baseline, and says whether the failure is old.
    pub(super) fn compare_with_baseline(
        &mut self,
        (case, oracle): (&Case, &Oracle),
        (mut alarm, wrong): (Alarm, Vec<(usize, Outputs)>),
        route: Route,
        limit: Limit,
    ) -> Result<Outcome, Halt> {
        let (theirs, their_wrong) = self.run_baseline(case, oracle, route, limit)?;
        let Outcome::Alarm(theirs) = theirs else {
            alarm.fails_on_baseline = !matches!(theirs, Outcome::Pass);
            return Ok(Outcome::Alarm(alarm));
        };
        alarm.fails_on_baseline = true;
        if wrong.is_empty() || their_wrong.is_empty() {
            let is_old = is_same_failure(&alarm.symptom, &theirs.symptom);
            return Ok(if is_old { Outcome::Old(alarm) } else { Outcome::Alarm(alarm) });
        }
        let (mut own, old) = (wrong_values(oracle, &wrong), wrong_values(oracle, &their_wrong));
        own.retain(|place, value| old.get(place) != Some(value));
        if !own.is_empty() {
            // An old bug may give garbage, which differs from process to process.
            self.restart_baseline();
            let again = wrong_values(oracle, &self.run_baseline(case, oracle, route, limit)?.1);
            own.retain(|place, _| again.get(place) == old.get(place));
        }
        let Some(&(first, ..)) = own.keys().next() else { return Ok(Outcome::Old(alarm)) };
        if !matches!(alarm.symptom, Symptom::Mismatch { input, .. } if input == first) {
            let outputs = wrong.into_iter().find(|own| own.0 == first).unwrap_or_default().1;
            alarm.symptom = Symptom::Mismatch { input: first, outputs };
        }
        Ok(Outcome::Alarm(alarm))
    }

    /// Whether the case passes this many times in a new process of the baseline, or there is none.
    pub fn passes_on_baseline(
        &mut self,
        case: &Case,
        oracle: &Oracle,
        route: Route,
        runs: u32,
    ) -> Result<bool, Halt> {
        self.restart_baseline();
        for _ in 0..self.baseline().map_or(0, |_| runs) {
            if !matches!(self.run_baseline(case, oracle, route, self.usual())?.0, Outcome::Pass) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub(super) fn restart_baseline(&mut self) {
        if let Some(baseline) = self.baseline() {
            self.targets[baseline].restart();
        }
    }

    fn run_baseline(
        &mut self,
        case: &Case,
        oracle: &Oracle,
        route: Route,
        limit: Limit,
    ) -> Result<Judged, Halt> {
        let there = Route { target: self.baseline().unwrap_or(route.target), ..route };
        let (own, theirs) = (self.info(route.target), self.info(there.target));
        let has_same_subgroups = (own.subgroup_size, own.subgroup_size_range)
            == (theirs.subgroup_size, theirs.subgroup_size_range);
        if has_same_subgroups || oracle.judgements().is_empty() {
            return self.judge(case, oracle, there, limit);
        }
        match Oracle::judge(&case.job, theirs) {
            Ok(oracle) => self.judge(case, &oracle, there, limit),
            Err(refusal) => Ok((Outcome::Skipped(refusal.to_string()), Vec::new())),
        }
    }
}

fn wrong_values(oracle: &Oracle, wrong: &[(usize, Outputs)]) -> WrongValues {
    let mut values = WrongValues::new();
    for (input, outputs) in wrong {
        let expected = oracle.judgements().get(*input).map_or(&[][..], |own| &own.outputs);
        for (index, (expected, actual)) in expected.iter().zip(outputs).enumerate() {
            let each = expected.mismatches(actual);
            values.extend(each.map(|wrong| ((*input, index, wrong.offset), wrong.actual)));
        }
    }
    values
}

/// Addresses cannot be compared between builds, and one build may have symbols that the other lacks.
/// So two failures of one kind differ only if both builds name a check, a stack or a message.
fn is_same_failure(one: &Symptom, other: &Symptom) -> bool {
    let [first, second] = [one, other].map(Fingerprint::of);
    let can_be_compared = discriminant(&first) == discriminant(&second)
        && !matches!(first, Fingerprint::Addresses { .. } | Fingerprint::Bare(_));
    (one.kind() == other.kind() && (first == second || !can_be_compared))
        || (one.loses_device() && other.loses_device())
}

//! Compares a failure with what the same test does on the `--baseline` build.

use std::collections::BTreeMap;
use std::mem::discriminant;

use spvfuzz_job::Outputs;

use super::fingerprint::Fingerprint;
use super::oracle::Oracle;
use super::outcome::{Alarm, Halt, Outcome, Symptom};

/// The wrong values of a run, each under its input set, its observation and its offset.
type WrongValues = BTreeMap<(usize, usize, usize), u64>;

/// A judged run, with the outputs of all the input sets that came out wrong.
pub(super) type Judged = (Outcome, Vec<(usize, Outputs)>);

/// Says whether the failure behind `alarm` is old. `run` runs the same test on the baseline, in a new
/// process if it is told to.
pub(super) fn compare(
    oracle: &Oracle,
    mut alarm: Alarm,
    wrong: Vec<(usize, Outputs)>,
    mut run: impl FnMut(bool) -> Result<Judged, Halt>,
) -> Result<Outcome, Halt> {
    let (theirs, their_wrong) = run(false)?;
    alarm.fails_on_baseline = !matches!(theirs, Outcome::Pass);
    let Outcome::Alarm(theirs) = theirs else { return Ok(Outcome::Alarm(alarm)) };
    if wrong.is_empty() || their_wrong.is_empty() {
        let is_old = is_same_failure(&alarm.symptom, &theirs.symptom);
        return Ok(if is_old { Outcome::Old(alarm) } else { Outcome::Alarm(alarm) });
    }
    let (mut own, old) = (wrong_values(oracle, &wrong), wrong_values(oracle, &their_wrong));
    own.retain(|place, value| old.get(place) != Some(value));
    if !own.is_empty() {
        // An old bug may give garbage, which differs from process to process.
        let again = wrong_values(oracle, &run(true)?.1);
        own.retain(|place, _| again.get(place) == old.get(place));
    }
    let Some(&(first, ..)) = own.keys().next() else { return Ok(Outcome::Old(alarm)) };
    if !matches!(alarm.symptom, Symptom::Mismatch { input, .. } if input == first) {
        let outputs = wrong.into_iter().find(|own| own.0 == first).unwrap_or_default().1;
        alarm.symptom = Symptom::Mismatch { input: first, outputs };
    }
    Ok(Outcome::Alarm(alarm))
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

//! Some drivers cut long loops short by design. All that allows for it is here.

use spvfuzz_job::DeviceInfo;
use spvfuzz_reference::{Judgement, Options, Refusal, judge};

use crate::draft::Draft;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("this driver cuts loops short after {0} iterations, which it may pass")]
pub struct Reached(u64);

/// A judgement holds on a device only if its loops stay under the device's cap.
pub fn check(judgement: &Judgement, device: &DeviceInfo) -> Result<(), Reached> {
    device
        .loop_cap
        .filter(|&cap| judgement.loop_work >= cap)
        .map_or(Ok(()), |cap| Err(Reached(cap)))
}

/// Such a driver also runs the lanes that fill up a workgroup's rows. If reduction leaves a loop to
/// end only for the real ones, the cap gives a wrong output that is not the bug in hand. This is
/// false only if those lanes are seen to pass the cap or `max_steps`.
pub(crate) fn idle_lanes_end(draft: &Draft, device: &DeviceInfo, max_steps: u64) -> bool {
    let Some([x, y, z]) = device.loop_cap.and_then(|_| draft.workgroup_size()) else { return true };
    let (mut filled, row) = (draft.clone(), x.next_multiple_of(device.subgroup_size.max(1)));
    if row == x || filled.set_workgroup_size([row, y, z]).is_none() {
        return true;
    }
    match judge(&filled.to_case().job, 0, device, &Options { max_steps, ..Options::default() }) {
        Ok(judgement) => check(&judgement, device).is_ok(),
        Err(refusal) => refusal != Refusal::OutOfSteps,
    }
}

#[cfg(test)]
mod tests {
    use spvfuzz_job::amber;
    use spvfuzz_reference::Reference;

    use super::*;
    use crate::case::Case;

    #[test]
    fn a_loop_that_only_real_invocations_leave_matters_only_under_a_cap() {
        let ends = |condition: &str, loop_cap| {
            let script = format!(
                "#!amber\nSHADER compute s GLSL\n#version 450\nlayout(local_size_x = 2) in;
                void main() {{ for (uint i = 0; {condition}; i++) {{}} }}\nEND
                PIPELINE compute p\nATTACH s\nEND\nRUN p 1 1 1\n"
            );
            let case = Case { job: amber::parse(&script, "".as_ref()).unwrap(), shader: 0 };
            let device = DeviceInfo { loop_cap, ..Reference::new(8).info().clone() };
            idle_lanes_end(&Draft::open(&case, 0).unwrap(), &device, 100_000)
        };
        assert!(ends("i != gl_LocalInvocationIndex", Some(65_535)));
        assert!(!ends("(i & 1) != gl_LocalInvocationIndex", Some(65_535)));
        assert!(ends("(i & 1) != gl_LocalInvocationIndex", None));
    }
}

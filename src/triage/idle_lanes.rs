//! A driver with a loop cap also runs the lanes that fill up a workgroup's rows. If reduction leaves
//! a loop to end only for the real ones, the cap gives a wrong output that is not the bug in hand.

use spvfuzz_job::DeviceInfo;
use spvfuzz_reference::{Options, Refusal, judge};

use super::draft::Draft;

/// False only if those lanes are seen to pass the cap or `max_steps`.
pub fn end(draft: &Draft, device: &DeviceInfo, max_steps: u64) -> bool {
    let Some((cap, [x, y, z])) =
        device.loop_cap.and_then(|cap| Some((cap, draft.workgroup_size()?)))
    else {
        return true;
    };
    let (mut filled, row) = (draft.clone(), x.next_multiple_of(device.subgroup_size.max(1)));
    if row == x || filled.set_workgroup_size([row, y, z]).is_none() {
        return true;
    }
    match judge(&filled.to_case().job, 0, device, &Options { max_steps, ..Options::default() }) {
        Ok(judgement) => judgement.loop_work < cap,
        Err(refusal) => refusal != Refusal::OutOfSteps,
    }
}

#[cfg(test)]
mod tests {
    use spvfuzz_job::amber;
    use spvfuzz_reference::Reference;

    use super::*;
    use crate::rig::Case;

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
            end(&Draft::open(&case, 0).unwrap(), &device, 100_000)
        };
        assert!(ends("i != gl_LocalInvocationIndex", Some(65_535)));
        assert!(!ends("(i & 1) != gl_LocalInvocationIndex", Some(65_535)));
        assert!(ends("(i & 1) != gl_LocalInvocationIndex", None));
    }
}

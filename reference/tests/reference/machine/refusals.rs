//! Which refused jobs a device may still run.

use spvfuzz_reference::Refusal;

#[test]
fn only_a_job_that_is_unsupported_runs_and_only_on_a_software_driver() {
    let runs = |why: Refusal| [false, true].map(|is_hardware| why.allows_running(is_hardware));
    assert_eq!(runs(Refusal::Unsupported(String::new())), [true, false]);
    for unsafe_kind in [Refusal::Undefined, Refusal::MaybeUndefined, Refusal::MayNotEnd] {
        assert_eq!(runs(unsafe_kind(String::new())), [false, false]);
    }
    assert_eq!(runs(Refusal::OutOfSteps), [false, false]);
}

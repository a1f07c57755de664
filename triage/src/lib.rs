//! Turns an alarm into findings. [`Triage`] is the one entry point.
//!
//! An alarm is a test that failed once. Before it is worth a driver engineer's time, it goes through
//! five steps, which `investigation.rs` runs in order:
//!
//! 1. *Confirm* that the shader is valid and defined, and that the failure happens again.
//! 2. *Shrink* the log of transformations that made the variant.
//! 3. *Reduce* the shader itself, and locate its first wrong value.
//! 4. *Explain* the failure: find its trigger by changing one thing at a time.
//! 5. *Simplify* the types, constants and buffers of the reduced shader, keeping that trigger.
//!
//! Most alarms are duplicates, and reducing each would leave no time to hunt. So an alarm is first
//! run with the triggers of the filed bugs worked around (`duplicates.rs`). One bug can also hide
//! another in the same shader, so after each finding the shader is run again without that finding's
//! trigger (`triage.rs`).
//!
//! This crate only gathers evidence. The store decides from that whether two findings are one bug.
//!
//! Internal to `spvfuzz-diff`: this API may change in any release.

mod blocks;
mod cause;
mod confirm;
mod describe;
mod duplicates;
mod explain;
mod failing;
mod finding;
mod inputs;
mod interestingness;
mod investigation;
mod locate;
mod recheck;
mod reduce;
mod retype;
mod search;
mod source;
mod subject;
#[cfg(test)]
mod tests;
mod triage;

pub use cause::{Cause, Condition};
pub use confirm::Excuse;
pub use describe::{Evidence, Witness};
pub use duplicates::FiledBug;
pub use finding::{CauseRecord, FINDING_FORMAT, Finding, Origin};
pub use investigation::FailedTest;
pub use search::Budget;
pub use triage::{Ending, Options, Report, Triage};

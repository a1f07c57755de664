//! From an alarm to a finding, as plain data: confirm it, shrink it, reduce it and describe it.
//!
//! Internal to `spvfuzz-diff`: this API may change in any release.

mod alarm;
mod case;
mod confirm;
mod describe;
mod draft;
mod features;
mod filter;
mod finding;
mod inquiry;
mod layout;
mod locate;
pub mod loop_cap;
mod oracle;
mod recheck;
mod reduce;
mod rig;
mod search;
mod signature;

pub use alarm::{Alarm, Culprit, Halt, Outcome, Symptom};
pub use case::Case;
pub use confirm::{Excuse, Verdict};
pub use describe::{Evidence, Witness, describe};
pub use finding::{DeviceRecord, FORMAT, Finding, Origin};
pub use inquiry::{Inquiry, Step};
pub use oracle::{Oracle, differences};
pub use rig::{Limit, Rig, Route};
pub use search::Budget;
pub use signature::{Kind, Signature};

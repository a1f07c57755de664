//! From an alarm to a finding, as plain data: confirm it, shrink it, reduce it and describe it.
//!
//! Internal to `spvfuzz-diff`: this API may change in any release.

mod alarm;
mod case;
mod cause;
mod confirm;
mod describe;
mod draft;
mod explain;
mod failing;
mod features;
mod filter;
mod finding;
mod inquiry;
mod layout;
mod locate;
pub mod loop_cap;
mod message;
mod oracle;
mod recheck;
mod reduce;
mod rig;
mod search;
mod signature;

pub use alarm::{Alarm, Culprit, Halt, Outcome, Symptom};
pub use case::Case;
pub use cause::Cause;
pub use confirm::{Excuse, Verdict};
pub use describe::{Evidence, Witness, describe};
pub use finding::{CauseRecord, DeviceRecord, FORMAT, Finding, Origin};
pub use inquiry::{Behind, Inquiry, Step};
pub use oracle::{Oracle, differences};
pub use rig::{Limit, Rig, Route};
pub use search::Budget;
pub use signature::{Kind, Signature};

//! Keeps findings by the bug that they show.
//!
//! Each finding has a [`Key`], which is made from the evidence that triage gathered. Two findings are
//! one bug if their keys are equal, and in no other case. A campaign, `merge`, `--known` and `--store`
//! all go by that, so they agree with each other, and the order in which findings arrive does not matter.
//!
//! A key that is too fine gives a duplicate, and one that is too coarse hides a bug. Hiding is worse,
//! so where the evidence is thin, the key is made finer.
//!
//! [`Findings`] holds the bugs of one campaign, and a [`Store`] those of all campaigns so far.
//! [`released`] is the only code that knows the formats of earlier releases.
//!
//! Internal to `spvfuzz-diff`: this API may change in any release.

pub mod files;
mod findings;
mod key;
mod known;
pub mod released;
mod store;

pub use findings::{Bug, Findings, read_finding, write_finding};
pub use key::{Key, identify};
pub use known::{Entry, Known};
pub use store::{Record, STORE_FORMAT, Sighting, Status, Store, StoredBug, Undecided};

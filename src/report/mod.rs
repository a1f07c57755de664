//! The reports that are drawn from a campaign's state and its findings.

mod closing;
mod folder;
mod junit;
mod markdown;
mod page;
mod pictures;
mod publish;
mod repro;
mod summary;

pub use closing::shortfalls;
pub use folder::{finding_files, variant_files};
pub use publish::publish;
pub use summary::{FindingEntry, Listed, Standing, Summary};

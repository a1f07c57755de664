//! What a campaign leaves behind: the formats, and the files that people read.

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
pub use folder::{finding_files, publish_finding, read_finding, variant_files};
pub use publish::publish;
pub use summary::{KindEntry, PlanEntry, ShaderEntry, Status, Summary, SuspectEntry};

//! The command as its users run it, on real drivers.
#![expect(clippy::unwrap_used, reason = "a helper that fails should fail its test")]

mod baseline;
mod campaign;
mod cases;
mod causes;
mod clock;
mod compilers;
mod diagnostics;
mod engine;
mod exec;
mod formats;
mod hardware;
mod honesty;
mod identities;
mod inputs;
mod judging;
mod labelled;
mod launcher;
mod layout;
mod own_build;
mod programs;
mod recovery;
mod reports;
mod safety;
mod shipped;
mod stages;
mod store;
mod support;
mod targets;
mod trust;

//! The command as its users run it, on real drivers.

mod campaign;
mod engine;
mod exec;
mod formats;
mod recovery;
mod reports;
mod support;

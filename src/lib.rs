//! The tool.

pub mod inputs;

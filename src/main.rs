//! The `spvfuzz-diff` command.

mod builtin;
mod campaign;
mod cli;
mod files;
mod inputs;
mod report;
mod rig;
mod source;
mod sys;
mod triage;

fn main() -> std::process::ExitCode {
    cli::main()
}

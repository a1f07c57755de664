//! The `spvfuzz-diff` command.

mod builtin;
mod campaign;
mod cli;
mod inputs;
mod report;
mod reproducer;
mod source;
mod state;
mod stored;
mod text;
mod trust;

fn main() -> std::process::ExitCode {
    cli::main()
}

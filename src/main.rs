//! The `spvfuzz-diff` command.

mod builtin;
mod campaign;
mod cli;
mod files;
mod inputs;
mod report;
mod reproducer;
mod source;
mod text;

fn main() -> std::process::ExitCode {
    cli::main()
}

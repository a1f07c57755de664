//! The worker alone, for a board or a container that has no room for all of `spvfuzz-diff`.
//! `--worker` names it, and it takes the same arguments as the main command does as a worker.

use std::process::ExitCode;

fn main() -> ExitCode {
    let args = Vec::from_iter(std::env::args_os().skip(1));
    let args = Vec::from_iter(args.iter().map(|arg| arg.to_str().unwrap_or_default()));
    match args[..] {
        ["worker"] => spvfuzz_worker::serve(),
        #[expect(unsafe_code, reason = "a relay forks")]
        // SAFETY: no thread has been started.
        ["worker", "--relay", version] => unsafe { spvfuzz_worker::relay(version) },
        _ => {
            eprintln!(
                "This is the worker of spvfuzz-diff {}. Do not run it by hand: \
                 give its path to spvfuzz-diff as --worker.",
                spvfuzz_worker::protocol::VERSION
            );
            ExitCode::from(2)
        }
    }
}

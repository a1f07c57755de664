//! Runs the compute work of RADV, Mesa's driver for AMD GPUs, on the CPU.
//!
//! Without a GPU a driver can only compile, which finds crashes but never wrong code. Mesa's
//! `drm-shim` stands in for the kernel and drops every submission. This library is preloaded in
//! front of it and executes the submissions as an RDNA3 GPU would, so the driver is unchanged and
//! the machine code that runs is exactly what a user's GPU would get.
//!
//! The work flows through the modules in this order:
//!
//! - `preload` wraps `ioctl`, to learn the GPU's address space and to see each submission.
//! - `packets` reads the command buffers, and `dispatch` starts the waves of each workgroup.
//! - `decode` turns machine words into an `instruction`, by the tables in `operations`.
//! - `execute` applies an instruction to a `wave`, with the rounding of `float`.
//!
//! A mistake here must never be reported as a bug in the compiler, so there are three safeguards:
//!
//! - Whatever is not modelled stops the submission with [`Stop::NotRun`], and so does a panic.
//! - `forms` lists the instruction forms that have given right results, and `survey` makes that
//!   list. A shader that uses any other form still runs, but the form is reported.
//! - The crate knows nothing of SPIR-V and shares no code with the reference interpreter, so one
//!   mistake cannot be in both.
//!
//! Registers, LDS and scratch start with garbage, and `waits` reports a register that is used before
//! its load has been waited for. Hardware shows both kinds of bug only now and then.
//!
//! `trace` follows one invocation for a report.
//!
//! The library talks to the host only through lines on standard error, which `report` writes.

mod decode;
mod dispatch;
mod execute;
mod float;
mod forms;
mod instruction;
mod memory;
mod operations;
mod packets;
#[cfg(target_os = "linux")]
mod preload;
mod recording;
mod report;
mod survey;
#[cfg(test)]
mod tests;
mod trace;
mod waits;
mod wave;

/// Why a submission was not run to its end.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Stop {
    /// The emulator cannot tell what the hardware would do.
    NotRun(String),
    /// The machine code is wrong, whatever it was compiled from.
    Fault(String),
}

type Result<T> = std::result::Result<T, Stop>;

/// Returns [`Stop::NotRun`] with a formatted reason.
macro_rules! not_run {
    ($($reason:tt)*) => { return Err($crate::Stop::NotRun(format!($($reason)*))) };
}
use not_run;

/// The `count` bits of `word` that start at bit `first`.
fn field(word: impl Into<u64>, first: u32, count: u32) -> u32 {
    (word.into() >> first & ((1 << count) - 1)) as u32
}

fn bit(word: impl Into<u64>, index: u32) -> bool {
    field(word, index, 1) == 1
}

/// A value with its low `count` bits set, for a count from 1 to 64.
fn ones(count: u32) -> u64 {
    u64::MAX >> (64 - count)
}

fn sign_extend(value: impl Into<u64>, bits: u32) -> i64 {
    (value.into() << (64 - bits)).cast_signed() >> (64 - bits)
}

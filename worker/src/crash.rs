//! How a worker dies: with no core dump, and with its stack on standard error for the parent.
#![allow(unsafe_code, reason = "signal handlers")]

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::atomic::{AtomicI32, Ordering};

use rustix::process::Signal;

use crate::linux;
use crate::stack::STACK_MARKER;

/// Ends a worker that hangs, with its stack.
pub(crate) const STACK_REQUEST: Signal = Signal::XCPU;

const FAULTS: [(c_int, &str); 7] = [
    (libc::SIGSEGV, "SIGSEGV"),
    (libc::SIGABRT, "SIGABRT"),
    (libc::SIGBUS, "SIGBUS"),
    (libc::SIGILL, "SIGILL"),
    (libc::SIGFPE, "SIGFPE"),
    (libc::SIGTRAP, "SIGTRAP"),
    (libc::SIGXCPU, "SIGXCPU"),
];
const OTHER_SIGNALS: [(c_int, &str); 3] =
    [(libc::SIGKILL, "SIGKILL"), (libc::SIGHUP, "SIGHUP"), (libc::SIGSYS, "SIGSYS")];

type Handler = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);

const SIGNAL_STACK_BYTES: usize = 256 << 10;
/// Only the kernel uses it. On the heap, LeakSanitizer would report it along with the driver's leaks.
static mut SIGNAL_STACK: [u8; SIGNAL_STACK_BYTES] = [0; _];

/// The first fault, which is the one that the process has to die of.
static FAULT: AtomicI32 = AtomicI32::new(0);

thread_local! {
    static IS_UNWINDING: Cell<bool> = const { Cell::new(false) };
}

/// Sets up the calling thread and its process to be a worker.
pub(crate) fn prepare() {
    // A stack of its own lets the handler run after a compiler's endless recursion.
    let ss_sp = (&raw mut SIGNAL_STACK).cast();
    let stack = libc::stack_t { ss_sp, ss_flags: 0, ss_size: SIGNAL_STACK_BYTES };
    linux::load_unwinder();
    linux::flush_each_line();
    linux::name_thread(c"spvfuzz-worker");
    // SAFETY: the structs are valid, and the stack lives for good.
    unsafe {
        libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
        // Stopping is the parent's business, and a worker that obeyed would seem to have crashed.
        libc::signal(libc::SIGINT, libc::SIG_IGN);
        libc::signal(libc::SIGTERM, libc::SIG_IGN);
        libc::sigaltstack(&stack, std::ptr::null_mut());
    }
    FAULTS.into_iter().for_each(|(signal, _)| handle(signal, on_fault));
}

fn handle(signal: c_int, handler: Handler) {
    // SAFETY: a zeroed `sigaction` is valid, and the handlers only end the process.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = handler as libc::sighandler_t;
        action.sa_flags = libc::SA_ONSTACK | libc::SA_NODEFER | libc::SA_SIGINFO;
        libc::sigaction(signal, &action, std::ptr::null_mut());
    }
}

extern "C" fn on_fault(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    if FAULT.compare_exchange(0, signal, Ordering::SeqCst, Ordering::SeqCst).is_err() {
        if IS_UNWINDING.get() {
            // The stack is damaged, but the frames up to the damage tell where the fault was.
            linux::print_frames();
        } else {
            // SAFETY: the call is safe in a handler. Another thread is writing its stack.
            unsafe { libc::sleep(1) };
        }
        die();
    }
    // Unwinding can deadlock in a damaged process.
    handle(libc::SIGALRM, on_alarm);
    // SAFETY: these calls are safe in a handler, and the marker is as long as it is said to be.
    unsafe {
        libc::alarm(2);
        libc::write(libc::STDERR_FILENO, STACK_MARKER.as_ptr().cast(), STACK_MARKER.len());
    }
    IS_UNWINDING.set(true);
    // SAFETY: the kernel gave both.
    unsafe { linux::return_from_wild_call(signal, info, context) };
    linux::unwind();
    IS_UNWINDING.set(false);
    linux::print_frames();
    die();
}

extern "C" fn on_alarm(_: c_int, _: *mut libc::siginfo_t, _: *mut c_void) {
    die();
}

fn die() {
    let fault = FAULT.load(Ordering::SeqCst);
    linux::forbid_core_dump();
    // SAFETY: these calls are safe in a handler.
    unsafe {
        libc::signal(fault, libc::SIG_DFL);
        libc::raise(fault);
        libc::_exit(128 + fault);
    }
}

/// The name of the signal that ended a worker, or else its exit status.
pub(crate) fn cause(status: ExitStatus) -> String {
    let Some(signal) = status.signal() else { return status.to_string() };
    let known = FAULTS.iter().chain(&OTHER_SIGNALS).find(|(own, _)| *own == signal);
    known.map_or_else(|| format!("signal {signal}"), |(_, name)| (*name).to_owned())
}

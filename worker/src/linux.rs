//! The calls that only Linux or its GNU C library has. Elsewhere these functions do nothing, so a
//! worker still runs there, but its crashes have no stack. All but the first three are safe to call
//! in a signal handler.
#![allow(unsafe_code, reason = "calls to the C library")]

use std::ffi::{CStr, c_int, c_void};
use std::sync::atomic::{AtomicPtr, Ordering};

/// The addresses that the unwinder has found so far.
static FRAMES: [AtomicPtr<c_void>; 32] = [const { AtomicPtr::new(std::ptr::null_mut()) }; _];

/// Sets the name that process lists show for the calling thread.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
pub fn name_thread(name: &CStr) {
    // SAFETY: the name is a valid C string.
    #[cfg(target_os = "linux")]
    unsafe {
        libc::prctl(libc::PR_SET_NAME, name.as_ptr());
    }
}

/// The C library holds back what is printed to a pipe, so a driver's output would be lost in a
/// crash, or arrive with a later job.
pub fn flush_each_line() {
    #[cfg(target_os = "linux")]
    unsafe extern "C" {
        static stdout: *mut libc::FILE;
    }
    // SAFETY: the stream is open, and nothing has been written to it.
    #[cfg(target_os = "linux")]
    unsafe {
        libc::setvbuf(stdout, std::ptr::null_mut(), libc::_IOLBF, 0);
    }
}

/// The first trace loads the unwinder's library, which a signal handler could not do safely.
pub fn load_unwinder() {
    unwind();
    FRAMES.iter().for_each(|frame| frame.store(std::ptr::null_mut(), Ordering::SeqCst));
}

/// The limit on the size of core dumps does not apply to those that are piped to a program.
pub fn forbid_core_dump() {
    // SAFETY: the call only sets a flag of this process.
    #[cfg(target_os = "linux")]
    unsafe {
        libc::prctl(libc::PR_SET_DUMPABLE, 0);
    }
}

/// A call through a null or wild pointer leaves the unwinder no frame to start from. This makes
/// the fault seem to be its caller's.
///
/// # Safety
/// The arguments are those that the kernel gave to a signal handler.
#[allow(unused_variables, reason = "other systems and processors do nothing here")]
pub unsafe fn return_from_wild_call(
    signal: c_int,
    info: *mut libc::siginfo_t,
    context: *mut c_void,
) {
    // SAFETY: the caller's promise. If the stack cannot be read, the handler runs again.
    #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
    unsafe {
        let registers = &mut (*context.cast::<libc::ucontext_t>()).uc_mcontext.gregs;
        let [counter, stack] = [libc::REG_RIP, libc::REG_RSP].map(|index| index as usize);
        if signal == libc::SIGSEGV && (*info).si_addr() as i64 == registers[counter] {
            // The byte before the return address is in the call instruction.
            registers[counter] = (registers[stack] as *const i64).read() - 1;
            registers[stack] += 8;
        }
    }
    // SAFETY: the caller's promise.
    #[cfg(all(target_os = "linux", target_arch = "aarch64"))]
    unsafe {
        const LINK_REGISTER: usize = 30;
        let registers = &mut (*context.cast::<libc::ucontext_t>()).uc_mcontext;
        if matches!(signal, libc::SIGSEGV | libc::SIGBUS)
            && (*info).si_addr() as u64 == registers.pc
        {
            registers.pc = registers.regs[LINK_REGISTER].wrapping_sub(4);
        }
    }
}

/// Records the return addresses on the calling thread's stack.
pub fn unwind() {
    // SAFETY: the array is as long as it is said to be, and only the first call allocates.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::backtrace(FRAMES.as_ptr().cast_mut().cast(), FRAMES.len() as c_int);
    }
}

/// Writes the recorded addresses to standard error, each with its library.
pub fn print_frames() {
    // SAFETY: that many frames are filled in, and the call does not allocate.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        let found = FRAMES.iter().take_while(|frame| !frame.load(Ordering::SeqCst).is_null());
        libc::backtrace_symbols_fd(
            FRAMES.as_ptr().cast(),
            found.count() as c_int,
            libc::STDERR_FILENO,
        );
    }
}

//! A Vulkan driver for the tests: lavapipe, with the fault of a GPU that `FAULT` names.
//!
//! The tests build it with `rustc` alone, so it declares the little of Vulkan that it needs.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::fs::File;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering::SeqCst};
use std::time::Duration;

type Any = *mut c_void;
type Lookup = unsafe extern "C" fn(Any, *const c_char) -> Any;

const OUT_OF_HOST_MEMORY: c_int = -1;
const OUT_OF_DEVICE_MEMORY: c_int = -2;
const DEVICE_LOST: c_int = -4;
const TOO_MANY_OBJECTS: c_int = -10;
/// A module with this constant sets the fault off.
const TRIGGER: u32 = 0x5eed_0bad;

unsafe extern "C" {
    fn dlopen(path: *const c_char, flags: c_int) -> Any;
    fn dlsym(library: Any, name: *const c_char) -> Any;
}

static FAULT: LazyLock<String> = LazyLock::new(|| std::env::var("FAULT").unwrap_or_default());
static IS_TRIGGERED: AtomicBool = AtomicBool::new(false);

fn strikes(fault: &str) -> bool {
    *FAULT == fault && IS_TRIGGERED.load(SeqCst)
}

#[inline(never)]
fn allocate_registers() {
    while strikes("endless_compile") {}
    if strikes("wild_call") {
        let wild: fn() = unsafe { std::mem::transmute(std::hint::black_box(8_usize)) };
        wild();
    }
    if strikes("reported_error") {
        eprintln!("ACO ERROR:\n    In file aco_validate.cpp:7\n    Wrong size: %3 = v_mov_b32 %2");
    }
    if strikes("assertion") {
        eprintln!("out of registers");
        std::process::abort();
    }
}

unsafe fn lavapipe(name: &CStr) -> Any {
    unsafe { dlsym(dlopen(c"libvulkan_lvp.so".as_ptr(), 2), name.as_ptr()) }
}

/// Defines `wrapped`, which gives each of these functions in place of lavapipe's, here called `$real`.
macro_rules! wrap {
    ($($name:ident($($arg:ident: $ty:ty),*) -> $result:ty, |$real:ident| $body:expr;)*) => {
        unsafe fn wrapped(name: *const c_char, found: Any) -> Any {
            $(if !found.is_null() && unsafe { CStr::from_ptr(name) }.to_bytes() == stringify!($name).as_bytes() {
                static REAL: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
                unsafe extern "C" fn own($($arg: $ty),*) -> $result {
                    unsafe {
                        let function: unsafe extern "C" fn($($ty),*) -> $result = std::mem::transmute(REAL.load(SeqCst));
                        let $real = || function($($arg),*);
                        $body
                    }
                }
                REAL.store(found, SeqCst);
                return own as Any;
            })*
            found
        }
    };
}

wrap! {
    vkGetDeviceProcAddr(device: Any, name: *const c_char) -> Any, |real| wrapped(name, real());
    vkCreateDevice(physical: Any, info: Any, allocator: Any, out: Any) -> c_int, |real| {
        let lock = File::create("device.lock").expect("the folder can be written");
        if *FAULT == "one_device" && lock.try_lock().is_err() {
            return TOO_MANY_OBJECTS;
        }
        std::mem::forget(lock);
        real()
    };
    // The info's fourth and fifth words are the code's size and address.
    vkCreateShaderModule(device: Any, info: *const [usize; 5], allocator: Any, out: Any) -> c_int, |real| {
        let [.., bytes, code] = *info;
        let words = std::slice::from_raw_parts(code as *const u32, bytes / 4);
        IS_TRIGGERED.store(words.contains(&TRIGGER), SeqCst);
        // These two strike at the second such job: one for good, and the other only then.
        if strikes("wedged") || strikes("bystander") {
            let earlier = std::fs::read("jobs").unwrap_or_default();
            std::fs::write("jobs", [&earlier[..], b"|"].concat()).expect("the folder can be written");
            IS_TRIGGERED.store(earlier.len() == 1 || (earlier.len() > 1 && *FAULT == "wedged"), SeqCst);
        }
        real()
    };
    vkCreateComputePipelines(device: Any, cache: Any, count: u32, infos: Any, allocator: Any, out: Any) -> c_int, |real| {
        print!("compiling, with no end of line \0\u{1}");
        std::io::Write::flush(&mut std::io::stdout()).ok();
        allocate_registers();
        if strikes("no_host_memory") {
            OUT_OF_HOST_MEMORY
        } else if strikes("no_device_memory") {
            OUT_OF_DEVICE_MEMORY
        } else {
            real()
        }
    };
    vkCmdDispatch(commands: Any, x: u32, y: u32, z: u32) -> (), |real| {
        IS_TRIGGERED.fetch_and(x * y * z > 0, SeqCst);
        if *FAULT != "idle" {
            real()
        }
    };
    vkWaitForFences(device: Any, count: u32, fences: Any, all: u32, timeout: u64) -> c_int, |real| {
        let result = real();
        if strikes("watchdog") {
            std::thread::sleep(Duration::from_millis(500));
        }
        if ["watchdog", "lost", "wedged", "bystander"].into_iter().any(strikes) { DEVICE_LOST } else { result }
    };
}

#[unsafe(no_mangle)]
unsafe extern "C" fn vk_icdNegotiateLoaderICDInterfaceVersion(version: *mut u32) -> c_int {
    unsafe {
        let real: unsafe extern "C" fn(*mut u32) -> c_int =
            std::mem::transmute(lavapipe(c"vk_icdNegotiateLoaderICDInterfaceVersion"));
        *version = (*version).min(5);
        real(version)
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn vk_icdGetInstanceProcAddr(instance: Any, name: *const c_char) -> Any {
    unsafe {
        let real: Lookup = std::mem::transmute(lavapipe(c"vk_icdGetInstanceProcAddr"));
        wrapped(name, real(instance, name))
    }
}

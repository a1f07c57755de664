//! A Vulkan driver for the tests: lavapipe, with the fault of a GPU that `FAULT` names.
//!
//! It keeps the state that a GPU shares between processes in files of the working directory. With
//! `HARDWARE` set, it says that it is a discrete GPU. The tests build it with `rustc` alone, so it declares the little of Vulkan that it needs.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::fs::File;
use std::io::Write;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering::SeqCst};
use std::time::Duration;

type Any = *mut c_void;
type Lookup = unsafe extern "C" fn(Any, *const c_char) -> Any;

const OUT_OF_HOST_MEMORY: c_int = -1;
const OUT_OF_DEVICE_MEMORY: c_int = -2;
const INITIALIZATION_FAILED: c_int = -3;
const DEVICE_LOST: c_int = -4;
const TOO_MANY_OBJECTS: c_int = -10;
const DISCRETE_GPU: u32 = 2;
/// A module with this constant sets the fault off.
const TRIGGER: u32 = 0x5eed_0bad;

unsafe extern "C" {
    fn dlopen(path: *const c_char, flags: c_int) -> Any;
    fn dlsym(library: Any, name: *const c_char) -> Any;
    fn atexit(handler: extern "C" fn()) -> c_int;
    fn printf(format: *const c_char, ...) -> c_int;
    fn kill(pid: u32, signal: c_int) -> c_int;
}

static FAULT: LazyLock<String> = LazyLock::new(|| std::env::var("FAULT").unwrap_or_default());
static IS_TRIGGERED: AtomicBool = AtomicBool::new(false);

static HAS_DRAWN: AtomicBool = AtomicBool::new(false);

/// Adds one to the count in a file, and gives the new count.
fn tally(name: &str) -> u64 {
    let mut file =
        File::options().create(true).append(true).open(name).expect("the folder can be written");
    file.write_all(b"|").and_then(|()| file.metadata()).expect("the disk has room").len()
}

fn exists(name: &str) -> bool {
    std::path::Path::new(name).exists()
}

/// What becomes of a job that lavapipe has run.
fn is_lost() -> bool {
    let number = |name| std::env::var(name).ok().and_then(|text| text.parse().ok());
    // A job takes a while, so that two which run at once are seen to.
    let running = File::create("running.lock").expect("the folder can be written");
    let is_alone = running.try_lock().is_ok();
    if !is_alone {
        tally("overlaps");
    }
    std::thread::sleep(Duration::from_millis(number("JOB_MS").unwrap_or(0)));
    if strikes("watchdog") {
        std::thread::sleep(Duration::from_millis(number("WATCHDOG_MS").unwrap_or(500)));
    } else if strikes("breaks_draws") {
        tally("broken");
    } else if strikes("reset") {
        std::fs::write("resetting", "").expect("the folder can be written");
    } else if strikes("board") {
        tally("rebooting");
        // The relay is the parent. The launcher then finds the board down.
        unsafe { kill(std::os::unix::process::parent_id(), 9) };
        std::process::exit(1);
    }
    let faults = ["watchdog", "lost", "wedged", "bystander", "breaks_draws", "reset"];
    faults.into_iter().any(strikes) || (HAS_DRAWN.swap(false, SeqCst) && exists("broken"))
}

unsafe fn set_device_type(properties: *mut u32) {
    if std::env::var_os("HARDWARE").is_some() {
        unsafe { properties.add(4).write(DISCRETE_GPU) };
    }
}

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
    if strikes("pass") {
        run_passes();
    }
    if strikes("assertion") {
        eprintln!("out of registers");
        std::process::abort();
    }
}

/// Lists and skips passes as a build of Mesa with assertions does, through the C library's buffer.
fn run_passes() {
    let has =
        |name, word| std::env::var(name).is_ok_and(|list| list.split(',').any(|it| it == word));
    let (mut is_prepared, mut is_broken, is_listed) = (false, false, has("NIR_DEBUG", "print"));
    for pass in [c"nir_tidy", c"nir_prepare", c"nir_tidy", c"nir_faulty", c"nir_finish"] {
        if has("NIR_SKIP", pass.to_str().unwrap_or_default()) {
            continue;
        }
        let print =
            |text: &CStr| is_listed.then(|| unsafe { printf(c"%s\n".as_ptr(), text.as_ptr()) });
        print(pass);
        is_prepared |= pass == c"nir_prepare";
        is_broken |= pass == c"nir_faulty" && is_prepared;
        if is_broken && has("NIR_DEBUG", "validate") {
            eprintln!(
                "NIR validation failed after nir_faulty in a.c\nerror: def != NULL (nir_validate.c:9)"
            );
            std::process::abort();
        }
        print(c"shader: MESA_SHADER_COMPUTE");
    }
    if is_broken {
        std::process::abort();
    }
}

extern "C" fn count_exit() {
    tally("exits");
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
    vkEnumeratePhysicalDevices(instance: Any, count: *mut u32, out: Any) -> c_int, |real| {
        if *FAULT == "no_gpu" { INITIALIZATION_FAILED } else { real() }
    };
    vkGetPhysicalDeviceProperties(physical: Any, out: *mut u32) -> (), |real| {
        real();
        set_device_type(out)
    };
    // The properties follow the structure's type and its link.
    vkGetPhysicalDeviceProperties2(physical: Any, out: *mut u32) -> (), |real| {
        real();
        set_device_type(out.add(4))
    };
    vkCmdDraw(commands: Any, count: u32, instances: u32, first: u32, first_instance: u32) -> (), |real| {
        HAS_DRAWN.store(true, SeqCst);
        real()
    };
    vkCreateDevice(physical: Any, info: Any, allocator: Any, out: Any) -> c_int, |real| {
        // A reset outlasts this many tries to make a device.
        if exists("resetting") && tally("resetting") <= 6 {
            return INITIALIZATION_FAILED;
        }
        let lock = File::create("device.lock").expect("the folder can be written");
        if *FAULT == "one_device" && lock.try_lock().is_err() {
            return TOO_MANY_OBJECTS;
        }
        std::mem::forget(lock);
        if *FAULT == "exit_handler" {
            tally("devices");
            atexit(count_exit);
        }
        real()
    };
    // The info's fourth and fifth words are the code's size and address.
    vkCreateShaderModule(device: Any, info: *const [usize; 5], allocator: Any, out: Any) -> c_int, |real| {
        let [.., bytes, code] = *info;
        let words = std::slice::from_raw_parts(code as *const u32, bytes / 4);
        IS_TRIGGERED.store(words.contains(&TRIGGER), SeqCst);
        if strikes("any_stage") {
            eprintln!("bad module");
            std::process::abort();
        }
        // These two strike at the second such job: one for good, and the other only then.
        if strikes("wedged") || strikes("bystander") {
            let number = tally("jobs");
            IS_TRIGGERED.store(number == 2 || (number > 2 && *FAULT == "wedged"), SeqCst);
        }
        real()
    };
    vkCreateComputePipelines(device: Any, cache: Any, count: u32, infos: Any, allocator: Any, out: Any) -> c_int, |real| {
        if *FAULT != "pass" {
            print!("compiling, with no end of line \0\u{1}");
        }
        std::io::stdout().flush().ok();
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
        if !is_lost() {
            return result;
        }
        tally("losses");
        DEVICE_LOST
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

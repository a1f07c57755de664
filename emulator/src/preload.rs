//! Wraps `ioctl`, to follow the GPU's address space and to run each submission.
//!
//! Every call goes on to `drm-shim`, which owns the buffers. A submission is run before its call
//! returns, so it is finished by the time that the shim reports its fence as signalled. The layouts
//! below are those of the kernel's `amdgpu_drm.h`.
#![allow(unsafe_code, reason = "it stands between the driver and the C library")]

use std::collections::BTreeMap;
use std::ffi::{c_int, c_ulong, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{LazyLock, Mutex, Once, PoisonError};

use crate::memory::{ADDRESS_MASK, Memory};
use crate::packets::{self, CommandBuffer};
use crate::{Result, Stop, not_run, recording, report, survey};

// The low half of a request: the letter of DRM, and the number of the call.
const GEM_CLOSE: u16 = 0x6409;
const GEM_CREATE: u16 = 0x6440;
const GEM_MMAP: u16 = 0x6441;
const SUBMIT: u16 = 0x6444;
const GEM_VA: u16 = 0x6448;
/// The high half of the request for `GEM_MMAP`, which reads and writes eight bytes.
const READ_WRITE_8: c_ulong = 0xc008_0000;

/// Both the GPU and the host map at least whole pages of this size.
const GPU_PAGE_BYTES: usize = 4096;

const VA_MAP: u32 = 1;
const VA_REPLACE: u32 = 4;
const CHUNK_IB: u32 = 1;
const IP_COMPUTE: u32 = 1;

#[repr(C)]
struct VaRequest {
    handle: u32,
    _padding: u32,
    operation: u32,
    _flags: u32,
    address: u64,
    offset: u64,
    size: u64,
}

#[repr(C)]
struct Submission {
    _context_and_list: [u32; 2],
    chunk_count: u32,
    _flags: u32,
    chunks: u64,
}

#[repr(C)]
struct Chunk {
    id: u32,
    _length: u32,
    data: u64,
}

#[repr(C)]
struct IbChunk {
    _padding_and_flags: [u32; 2],
    address: u64,
    bytes: u32,
    engine: u32,
}

type Ioctl = unsafe extern "C" fn(c_int, c_ulong, ...) -> c_int;

static NEXT_IOCTL: LazyLock<Ioctl> = LazyLock::new(|| {
    // SAFETY: the C library has `ioctl`, so there is always a next one, and this is its type.
    unsafe { std::mem::transmute(libc::dlsym(libc::RTLD_NEXT, c"ioctl".as_ptr())) }
});

static SPACE: Mutex<AddressSpace> =
    Mutex::new(AddressSpace { sizes: BTreeMap::new(), mappings: BTreeMap::new() });

/// # Safety
/// As for the C library's `ioctl`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ioctl(file: c_int, request: c_ulong, argument: *mut c_void) -> c_int {
    let space = || SPACE.lock().unwrap_or_else(PoisonError::into_inner);
    // SAFETY: the caller passes the struct that belongs to the request.
    unsafe {
        let forward = || NEXT_IOCTL(file, request, argument);
        match request as u16 {
            GEM_CREATE => {
                start();
                // The handle overwrites the size.
                let size = *argument.cast::<u64>();
                let status = forward();
                if status == 0 {
                    space().sizes.insert((file, *argument.cast::<u32>()), size);
                }
                return status;
            }
            GEM_CLOSE => drop(space().sizes.remove(&(file, *argument.cast::<u32>()))),
            GEM_VA => space().change(file, &*argument.cast()),
            SUBMIT => submit(&mut space(), &*argument.cast()),
            _ => {}
        }
        forward()
    }
}

fn start() {
    static START: Once = Once::new();
    START.call_once(|| {
        // The host takes a panic's usual message for a failed check in the driver. This library has
        // its own copy of `std`, so the hook changes nothing for the rest of the process.
        std::panic::set_hook(Box::new(|panic| {
            let place = panic.location().map(ToString::to_string).unwrap_or_default();
            let message = panic.payload_as_str().unwrap_or_default();
            report::stopped(&Stop::NotRun(format!("a bug of its own at {place}: {message}")));
        }));
        report::active();
    });
}

/// # Safety
/// The submission's pointers are valid.
unsafe fn submit(space: &mut AddressSpace, submission: &Submission) {
    let mut buffers = Vec::new();
    for index in 0..submission.chunk_count as usize {
        // SAFETY: the caller's promise. A chunk's id says what its data is.
        let ib = unsafe {
            let chunk = &*(*(submission.chunks as *const u64).add(index) as *const Chunk);
            if chunk.id != CHUNK_IB {
                continue;
            }
            &*(chunk.data as *const IbChunk)
        };
        if ib.engine > IP_COMPUTE {
            return report::stopped(&Stop::NotRun("a submission to a copy or video queue".into()));
        }
        buffers.push(CommandBuffer { address: ib.address, words: ib.bytes / 4 });
    }
    // The panic hook reports a panic.
    let _ = catch_unwind(AssertUnwindSafe(|| {
        match recording::save_if_asked(space, &buffers).and_then(|()| packets::run(space, &buffers))
        {
            // A survey has to run the forms that it is to verify.
            Ok(_) if survey::is_asked_for() => {}
            Ok(unverified) => unverified.iter().for_each(|form| report::unverified(form)),
            Err(stop) => report::stopped(&stop),
        }
    }));
}

struct AddressSpace {
    /// The size of each buffer, by its file and handle.
    sizes: BTreeMap<(c_int, u32), u64>,
    /// By their first address.
    mappings: BTreeMap<u64, Mapping>,
}

/// A range of GPU addresses that shows part of a buffer.
struct Mapping {
    file: c_int,
    handle: u32,
    offset: usize,
    size: usize,
    /// Where the buffer is in this process, once the GPU has used it.
    host_address: Option<usize>,
}

impl AddressSpace {
    fn change(&mut self, file: c_int, request: &VaRequest) {
        let start = request.address & ADDRESS_MASK;
        self.mappings.extract_if(start..start.saturating_add(request.size), |_, _| true).count();
        if let (VA_MAP | VA_REPLACE, Some(size)) =
            (request.operation, self.sizes.get(&(file, request.handle)))
        {
            // The range may be longer than the buffer, and the shim has no memory for the rest.
            let size = size.saturating_sub(request.offset).min(request.size) as usize;
            let (handle, offset) = (request.handle, request.offset as usize);
            self.mappings.insert(start, Mapping { file, handle, offset, size, host_address: None });
        }
    }

    fn bytes(&mut self, address: u64, length: usize) -> Result<&mut [u8]> {
        let address = address & ADDRESS_MASK;
        let below = self.mappings.range_mut(..=address).next_back();
        let found = below.map(|(start, mapping)| ((address - start) as usize, mapping));
        let end = |mapping: &Mapping| mapping.size.next_multiple_of(GPU_PAGE_BYTES);
        let Some((offset, mapping)) = found.filter(|(at, own)| at + length <= end(own)) else {
            not_run!("an access to unmapped memory")
        };
        let start = mapping.host_address()? + mapping.offset + offset;
        // SAFETY: the range is inside the mapping, and the driver leaves it alone during a submission.
        Ok(unsafe { std::slice::from_raw_parts_mut(start as *mut u8, length) })
    }
}

impl Memory for AddressSpace {
    fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result<()> {
        self.bytes(address, bytes.len()).map(|found| bytes.copy_from_slice(found))
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<()> {
        self.bytes(address, bytes.len()).map(|found| found.copy_from_slice(bytes))
    }
}

impl Mapping {
    fn host_address(&mut self) -> Result<usize> {
        if let Some(address) = self.host_address {
            return Ok(address);
        }
        // The call replaces the handle by the offset at which the file shows the buffer.
        let mut slot = u64::from(self.handle);
        let (length, access) = (self.offset + self.size, libc::PROT_READ | libc::PROT_WRITE);
        // SAFETY: the request takes eight bytes, and the mapping is a new one.
        let address = unsafe {
            if NEXT_IOCTL(self.file, READ_WRITE_8 | c_ulong::from(GEM_MMAP), &raw mut slot) != 0 {
                not_run!("a buffer that drm-shim does not know");
            }
            let anywhere = std::ptr::null_mut();
            libc::mmap(anywhere, length, access, libc::MAP_SHARED, self.file, slot as libc::off_t)
        };
        if address == libc::MAP_FAILED {
            not_run!("a buffer that cannot be mapped: {}", std::io::Error::last_os_error());
        }
        Ok(*self.host_address.insert(address as usize))
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        if let Some(address) = self.host_address {
            // SAFETY: this is the range that was mapped, and no slice of it outlives an access.
            unsafe { libc::munmap(address as *mut c_void, self.offset + self.size) };
        }
    }
}

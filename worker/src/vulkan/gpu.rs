//! A logical device, with the queue, command buffer and memory that all its jobs share.

use std::ffi::CString;

use ash::vk;
use gpu_allocator::AllocationSizes;
use gpu_allocator::vulkan::{Allocator, AllocatorCreateDesc};

use super::feature_table::ADDRESSES;
use super::features::Requests;
use super::listing::Lister;
use super::probe::COMPILE_ONLY_ADVICE;
use super::support::Support;
use super::{Work, failed, internal};
use crate::failure::{Failure, Phase};

/// Most jobs are small, and a software driver's memory counts against the worker's limit.
const BLOCK_BYTES: u64 = 16 << 20;

pub(super) struct Gpu {
    // Declared before `device`, whose memory it frees.
    pub allocator: Allocator,
    pub device: OwnedDevice,
    pub commands: vk::CommandBuffer,
    /// Set while submitted work may be unfinished. Nothing can be destroyed or reused then.
    pub is_broken: bool,
    pub work: Work,
    pub ray_tracing: ash::khr::ray_tracing_pipeline::Device,
    pub mesh: ash::ext::mesh_shader::Device,
    pub lister: Lister,
    queue: vk::Queue,
}

pub(super) struct OwnedDevice {
    raw: ash::Device,
    pool: vk::CommandPool,
    fence: vk::Fence,
}

impl Gpu {
    pub fn new(support: &Support, requests: &Requests, work: Work) -> Result<Self, Failure> {
        let mut device = OwnedDevice::new(support, requests)?;
        let unfit = |failure: Failure| internal(format!("{failure}. {COMPILE_ONLY_ADVICE}"));
        let (queue, commands) = match work {
            Work::Compile => Default::default(),
            Work::Run { .. } => device.prepare_to_run(support.queue_family).map_err(unfit)?,
        };
        let ray_tracing = ash::khr::ray_tracing_pipeline::Device::new(&support.instance, &device);
        let mesh = ash::ext::mesh_shader::Device::new(&support.instance, &device);
        let allocator = Allocator::new(&AllocatorCreateDesc {
            instance: support.instance.clone(),
            device: device.raw.clone(),
            physical_device: support.physical,
            debug_settings: Default::default(),
            buffer_device_address: requests.contains(ADDRESSES) && support.has(ADDRESSES),
            allocation_sizes: AllocationSizes::new(BLOCK_BYTES, BLOCK_BYTES),
        });
        let allocator = allocator.map_err(|error| internal(error.to_string()))?;
        let lister = Lister::new(support, &device);
        Ok(Self {
            allocator,
            device,
            commands,
            is_broken: false,
            work,
            ray_tracing,
            mesh,
            lister,
            queue,
        })
    }

    /// Starts the command buffer afresh.
    pub fn begin(&self) -> Result<(), Failure> {
        let once = vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT;
        let info = vk::CommandBufferBeginInfo::default().flags(once);
        // SAFETY: every submission has been waited for.
        unsafe {
            let reset = self.device.reset_command_pool(self.device.pool, Default::default());
            reset.map_err(failed("vkResetCommandPool"))?;
            self.device.begin_command_buffer(self.commands, &info)
        }
        .map_err(failed("vkBeginCommandBuffer"))
    }

    /// Orders everything recorded so far before all that follows, and before the host's reads.
    pub fn barrier(&self) {
        use vk::{AccessFlags as Access, PipelineStageFlags as Stages};
        let barrier = vk::MemoryBarrier::default()
            .src_access_mask(Access::MEMORY_WRITE)
            .dst_access_mask(Access::MEMORY_READ | Access::MEMORY_WRITE | Access::HOST_READ);
        let (from, to) = (Stages::ALL_COMMANDS, Stages::ALL_COMMANDS | Stages::HOST);
        let flags = vk::DependencyFlags::empty();
        // SAFETY: the command buffer is recording, outside any render pass.
        unsafe {
            self.device.cmd_pipeline_barrier(self.commands, from, to, flags, &[barrier], &[], &[])
        }
    }

    /// Runs what has been recorded, and waits for it.
    pub fn submit(&mut self) -> Result<(), Failure> {
        let (commands, fences) = ([self.commands], [self.device.fence]);
        let submits = [vk::SubmitInfo::default().command_buffers(&commands)];
        let timeout = match self.work {
            Work::Run { timeout: Some(timeout) } => timeout.as_nanos().try_into().ok(),
            _ => None,
        };
        let device = &self.device;
        // SAFETY: what the commands use lives until the fence signals, or else for good.
        unsafe {
            device.end_command_buffer(self.commands).map_err(failed("vkEndCommandBuffer"))?;
            device.reset_fences(&fences).map_err(failed("vkResetFences"))?;
            self.is_broken = true;
            device
                .queue_submit(self.queue, &submits, fences[0])
                .map_err(failed("vkQueueSubmit"))?;
            match device.wait_for_fences(&fences, true, timeout.unwrap_or(u64::MAX)) {
                Err(vk::Result::TIMEOUT) => {
                    return Err(Failure::Hang { phase: Phase::Run, frames: Vec::new() });
                }
                other => other.map_err(failed("vkWaitForFences"))?,
            }
        }
        self.is_broken = false;
        Ok(())
    }
}

impl OwnedDevice {
    fn new(support: &Support, requests: &Requests) -> Result<Self, Failure> {
        let family = support.queue_family;
        let queue = vk::DeviceQueueCreateInfo::default().queue_family_index(family);
        let queues = [queue.queue_priorities(&[1.0])];
        let names = support.features.extensions.iter().filter_map(|&name| CString::new(name).ok());
        let names: Vec<CString> = names.collect();
        let extensions: Vec<_> = names.iter().map(|name| name.as_ptr()).collect();
        let mut features = support.features.chain(requests);
        let mut info = vk::DeviceCreateInfo::default()
            .queue_create_infos(&queues)
            .enabled_extension_names(&extensions);
        info.p_next = features.head().cast();
        // SAFETY: only what the device offers is asked for, and all of it outlives the call.
        let raw = unsafe { support.instance.create_device(support.physical, &info, None) };
        let raw = raw.map_err(failed("vkCreateDevice"))?;
        Ok(Self { raw, pool: vk::CommandPool::null(), fence: vk::Fence::null() })
    }

    fn prepare_to_run(&mut self, family: u32) -> Result<(vk::Queue, vk::CommandBuffer), Failure> {
        let pool = vk::CommandPoolCreateInfo::default().queue_family_index(family);
        // SAFETY: the device was made with one queue of this family, and the pool is its own.
        unsafe {
            self.pool =
                self.create_command_pool(&pool, None).map_err(failed("vkCreateCommandPool"))?;
            self.fence =
                self.create_fence(&Default::default(), None).map_err(failed("vkCreateFence"))?;
            let info = vk::CommandBufferAllocateInfo::default().command_pool(self.pool);
            let commands = self.allocate_command_buffers(&info.command_buffer_count(1));
            Ok((
                self.get_device_queue(family, 0),
                commands.map_err(failed("vkAllocateCommandBuffers"))?[0],
            ))
        }
    }
}

impl std::ops::Deref for OwnedDevice {
    type Target = ash::Device;

    fn deref(&self) -> &ash::Device {
        &self.raw
    }
}

impl Drop for OwnedDevice {
    fn drop(&mut self) {
        // SAFETY: a broken device is never dropped, so this one is idle and its objects are gone.
        unsafe {
            self.raw.destroy_fence(self.fence, None);
            self.raw.destroy_command_pool(self.pool, None);
            self.raw.destroy_device(None);
        }
    }
}

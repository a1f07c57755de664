//! Owns the Vulkan objects of one job, and destroys them together.

use ash::prelude::VkResult;
use ash::vk::{self, Handle};
use gpu_allocator::vulkan::{Allocation, AllocationCreateDesc, AllocationScheme};
use gpu_allocator::{AllocationError, MemoryLocation};

use super::gpu::Gpu;
use super::{failed, internal};
use crate::failure::{Failure, Phase};

type Callbacks<'a> = Option<&'a vk::AllocationCallbacks<'a>>;
type Create<I, T> = unsafe fn(&ash::Device, &I, Callbacks<'_>) -> VkResult<T>;
type Destroy = unsafe fn(&ash::Device, u64);

pub(super) trait Object: Handle + Copy {
    const CREATOR: &'static str;

    /// # Safety
    /// `raw` is an object of this type and this device, and nothing uses it any more.
    unsafe fn destroy(device: &ash::Device, raw: u64);
}

macro_rules! objects {
    ($($name:ident => $destroy:ident,)*) => {$(
        impl Object for vk::$name {
            const CREATOR: &'static str = concat!("vkCreate", stringify!($name));

            unsafe fn destroy(device: &ash::Device, raw: u64) {
                // SAFETY: the caller's promise.
                unsafe { device.$destroy(Self::from_raw(raw), None) }
            }
        }
    )*};
}

objects! {
    Buffer => destroy_buffer,
    BufferView => destroy_buffer_view,
    DescriptorPool => destroy_descriptor_pool,
    DescriptorSetLayout => destroy_descriptor_set_layout,
    Framebuffer => destroy_framebuffer,
    Image => destroy_image,
    ImageView => destroy_image_view,
    Pipeline => destroy_pipeline,
    PipelineLayout => destroy_pipeline_layout,
    RenderPass => destroy_render_pass,
    Sampler => destroy_sampler,
    ShaderModule => destroy_shader_module,
}

pub(super) struct Arena<'a> {
    pub gpu: &'a mut Gpu,
    objects: Vec<(u64, Destroy)>,
    allocations: Vec<Allocation>,
}

#[derive(Clone, Copy)]
pub(super) struct Buffer {
    pub raw: vk::Buffer,
    allocation: usize,
}

impl<'a> Arena<'a> {
    pub fn new(gpu: &'a mut Gpu) -> Result<Self, Failure> {
        if gpu.is_broken {
            return Err(internal("the device has not recovered from an earlier job"));
        }
        Ok(Self { gpu, objects: Vec::new(), allocations: Vec::new() })
    }

    /// Makes an object from an `info` that follows the plan and names only this arena's objects.
    pub fn create<I, T: Object>(&mut self, create: Create<I, T>, info: &I) -> Result<T, Failure> {
        // SAFETY: the plan's checks are the call's rules of valid usage.
        let object = unsafe { create(&self.gpu.device, info, None) };
        Ok(self.adopt(object.map_err(failed(T::CREATOR))?))
    }

    pub fn adopt<T: Object>(&mut self, object: T) -> T {
        self.objects.push((object.as_raw(), T::destroy));
        object
    }

    pub fn buffer(
        &mut self,
        size: usize,
        usage: vk::BufferUsageFlags,
        location: MemoryLocation,
    ) -> Result<Buffer, Failure> {
        let usage = usage | vk::BufferUsageFlags::TRANSFER_SRC | vk::BufferUsageFlags::TRANSFER_DST;
        let info = vk::BufferCreateInfo::default().size(size.max(1) as u64).usage(usage);
        let raw = self.create(ash::Device::create_buffer, &info)?;
        // SAFETY: the buffer is new, and the memory is made to its requirements.
        unsafe {
            let mut requirements = self.gpu.device.get_buffer_memory_requirements(raw);
            if usage.contains(vk::BufferUsageFlags::SHADER_DEVICE_ADDRESS) {
                requirements.alignment =
                    requirements.alignment.max(spvfuzz_job::Address::ALIGNMENT);
            }
            let (memory, offset) = self.allocate(requirements, location, true)?;
            self.gpu.device.bind_buffer_memory(raw, memory, offset)
        }
        .map_err(failed("vkBindBufferMemory"))?;
        Ok(Buffer { raw, allocation: self.allocations.len() - 1 })
    }

    pub fn image(&mut self, info: &vk::ImageCreateInfo<'_>) -> Result<vk::Image, Failure> {
        let image = self.create(ash::Device::create_image, info)?;
        // SAFETY: the image is new, and the memory is made to its requirements.
        unsafe {
            let requirements = self.gpu.device.get_image_memory_requirements(image);
            let (memory, offset) = self.allocate(requirements, MemoryLocation::GpuOnly, false)?;
            self.gpu.device.bind_image_memory(image, memory, offset)
        }
        .map_err(failed("vkBindImageMemory"))?;
        Ok(image)
    }

    /// The bytes of a buffer that the host can see. The allocator only picks coherent memory for
    /// those, so nothing has to be flushed.
    pub fn mapped(&mut self, buffer: Buffer) -> &mut [u8] {
        self.allocations[buffer.allocation].mapped_slice_mut().expect("the buffer is the host's")
    }

    fn allocate(
        &mut self,
        requirements: vk::MemoryRequirements,
        location: MemoryLocation,
        linear: bool,
    ) -> Result<(vk::DeviceMemory, u64), Failure> {
        let allocation_scheme = AllocationScheme::GpuAllocatorManaged;
        let wanted =
            AllocationCreateDesc { name: "", requirements, location, linear, allocation_scheme };
        let allocation = self.gpu.allocator.allocate(&wanted).map_err(|error| match error {
            AllocationError::OutOfMemory => Failure::OutOfMemory { phase: Phase::Run },
            _ => internal(error.to_string()),
        })?;
        // SAFETY: the memory is only bound, at the allocation's own offset.
        let place = (unsafe { allocation.memory() }, allocation.offset());
        self.allocations.push(allocation);
        Ok(place)
    }
}

impl Drop for Arena<'_> {
    fn drop(&mut self) {
        if self.gpu.is_broken {
            return;
        }
        for (raw, destroy) in self.objects.drain(..).rev() {
            // SAFETY: the device is idle, and each object goes before those that it was made from.
            unsafe { destroy(&self.gpu.device, raw) };
        }
        for allocation in self.allocations.drain(..) {
            self.gpu.allocator.free(allocation).expect("the allocation came from this allocator");
        }
    }
}

//! The loader, the instance and the validation layer.

use std::ffi::{CStr, c_void};
use std::io::Write;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use ash::{ext, vk};
use serde::{Deserialize, Serialize};

use super::{failed, internal};
use crate::failure::Failure;

const DEBUG_UTILS: &str = "VK_EXT_debug_utils";
const VALIDATION_LAYER: &CStr = c"VK_LAYER_KHRONOS_validation";

/// Enough to show the fault, where each of thousands of commands would repeat it.
const MAX_MESSAGES: usize = 4;

/// What a layer says when it is older than the driver. That is no fault of ours.
const LAYER_IS_OLD: [&str; 2] = ["unknown VkStructureType", "is not supported by this layer"];

type Messages = Mutex<Vec<String>>;

/// What a device says of itself before it is opened.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Description {
    pub name: String,
    /// The driver's name and version.
    pub driver: String,
    /// Vulkan's (major, minor, patch).
    pub api_version: (u32, u32, u32),
    /// Whether it runs on the CPU.
    pub is_software: bool,
}

pub(crate) struct Instance {
    pub(super) raw: ash::Instance,
    /// The newest minor version of Vulkan that may be used through it.
    pub(super) minor_version: u32,
    pub(super) extensions: Vec<String>,
    messenger: Option<vk::DebugUtilsMessengerEXT>,
    messages: Arc<Messages>,
    is_leaked: bool,
    pub(super) entry: ash::Entry,
}

pub(crate) fn validation_is_requested() -> bool {
    std::env::var_os("SPVFUZZ_VALIDATE").is_some_and(|value| !value.is_empty() && value != "0")
}

impl Instance {
    /// Goes through the system's loader.
    pub fn new(validation: bool) -> Result<Self, Failure> {
        // SAFETY: the loader's initialisers are trusted, as in any Vulkan program.
        let entry = unsafe { ash::Entry::load() }.map_err(|error| {
            let advice = "Its package is libvulkan1, vulkan-loader or vulkan-icd-loader";
            internal(format!("there is no Vulkan loader ({error}). {advice}."))
        })?;
        Self::with_entry(entry, validation)
    }

    /// Talks to a driver that exports Vulkan's entry points itself, with no loader and no layers.
    pub fn of_library(library: &Path) -> Result<Self, Failure> {
        // SAFETY: the library is a driver, and trusted as the loader would trust it.
        let entry = unsafe { ash::Entry::load_from(library) };
        Self::with_entry(entry.map_err(|error| internal(error.to_string()))?, false)
    }

    fn with_entry(entry: ash::Entry, validation: bool) -> Result<Self, Failure> {
        // SAFETY: neither call has a precondition.
        let (version, extensions) = unsafe {
            let extensions = entry.enumerate_instance_extension_properties(None);
            (entry.try_enumerate_instance_version(), extensions.unwrap_or_default())
        };
        let minor_version = version.ok().flatten().map_or(0, vk::api_version_minor).min(3);
        let extensions = extension_names(&extensions);
        let raw = create(&entry, minor_version, &extensions, validation)?;
        let (messenger, messages, is_leaked) = (None, Arc::default(), false);
        let mut instance =
            Self { raw, minor_version, extensions, messenger, messages, is_leaked, entry };
        if validation || instance.extensions.iter().any(|name| name == DEBUG_UTILS) {
            instance.listen(validation)?;
        }
        Ok(instance)
    }

    /// Drivers say here why they refuse a shader.
    fn listen(&mut self, validation: bool) -> Result<(), Failure> {
        use vk::DebugUtilsMessageSeverityFlagsEXT as Severity;
        use vk::DebugUtilsMessageTypeFlagsEXT as Type;
        let info = vk::DebugUtilsMessengerCreateInfoEXT::default()
            .message_severity(Severity::WARNING | Severity::ERROR)
            .message_type(if validation {
                Type::VALIDATION
            } else {
                Type::GENERAL | Type::VALIDATION
            })
            .pfn_user_callback(Some(on_message))
            .user_data(if validation {
                Arc::as_ptr(&self.messages).cast_mut().cast()
            } else {
                std::ptr::null_mut()
            });
        let utils = ext::debug_utils::Instance::new(&self.entry, &self.raw);
        // SAFETY: the extension is on, and `messages` outlives the messenger.
        let messenger = unsafe { utils.create_debug_utils_messenger(&info, None) };
        self.messenger = Some(messenger.map_err(failed("vkCreateDebugUtilsMessengerEXT"))?);
        Ok(())
    }

    /// Fails with what the validation layer has said since the last call, if anything.
    pub(super) fn take_messages(&self) -> Result<(), Failure> {
        let mut messages = self.messages.lock().unwrap_or_else(PoisonError::into_inner);
        match std::mem::take(&mut *messages).join("\n") {
            text if text.is_empty() => Ok(()),
            text => Err(internal(format!("the validation layer objects: {text}"))),
        }
    }

    pub(super) fn physical_devices(&self) -> Result<Vec<vk::PhysicalDevice>, Failure> {
        // SAFETY: the instance is live.
        match unsafe { self.raw.enumerate_physical_devices() } {
            // The loader says this when drivers are installed but none finds its hardware.
            Err(vk::Result::ERROR_INITIALIZATION_FAILED) => Ok(Vec::new()),
            other => other.map_err(failed("vkEnumeratePhysicalDevices")),
        }
    }

    /// The devices, in the order of their indices.
    pub fn devices(&self) -> Result<Vec<Description>, Failure> {
        Ok(self.physical_devices()?.into_iter().map(|physical| self.describe(physical)).collect())
    }

    pub(super) fn describe(&self, physical: vk::PhysicalDevice) -> Description {
        // SAFETY: the device is one of this instance's.
        let properties = unsafe { self.raw.get_physical_device_properties(physical) };
        let mut driver = vk::PhysicalDeviceDriverProperties::default();
        if properties.api_version >= vk::API_VERSION_1_2 && self.minor_version >= 2 {
            let mut chain = vk::PhysicalDeviceProperties2::default().push_next(&mut driver);
            // SAFETY: Vulkan 1.2 has this struct.
            unsafe { self.raw.get_physical_device_properties2(physical, &mut chain) };
        }
        let release = Some(text(driver.driver_info_as_c_str())).filter(|info| !info.is_empty());
        let release = release.unwrap_or_else(|| {
            let (major, minor, patch) = split_version(properties.driver_version);
            format!("{major}.{minor}.{patch}")
        });
        Description {
            name: text(properties.device_name_as_c_str()),
            driver: format!("{} {release}", text(driver.driver_name_as_c_str())).trim().to_owned(),
            api_version: split_version(properties.api_version),
            is_software: properties.device_type == vk::PhysicalDeviceType::CPU,
        }
    }

    /// Keeps the instance and the driver's code alive for good.
    pub(super) fn leak(&mut self) {
        self.is_leaked = true;
        std::mem::forget((self.entry.clone(), Arc::clone(&self.messages)));
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        if self.is_leaked {
            return;
        }
        // SAFETY: its devices have been destroyed, and nothing uses it after this.
        unsafe {
            if let Some(messenger) = self.messenger {
                ext::debug_utils::Instance::new(&self.entry, &self.raw)
                    .destroy_debug_utils_messenger(messenger, None);
            }
            self.raw.destroy_instance(None);
        }
    }
}

fn create(
    entry: &ash::Entry,
    minor_version: u32,
    available: &[String],
    validation: bool,
) -> Result<ash::Instance, Failure> {
    let application = vk::ApplicationInfo::default()
        .application_name(c"spvfuzz-diff")
        .api_version(vk::make_api_version(0, 1, minor_version, 0));
    let mut info = vk::InstanceCreateInfo::default().application_info(&application);
    let mut extensions = Vec::new();
    if available.iter().any(|name| name == "VK_KHR_portability_enumeration") {
        extensions.push(ash::khr::portability_enumeration::NAME.as_ptr());
        info = info.flags(vk::InstanceCreateFlags::ENUMERATE_PORTABILITY_KHR);
    }
    let layers = [VALIDATION_LAYER.as_ptr()];
    let mut checks = vk::ValidationFeaturesEXT::default()
        .enabled_validation_features(&[vk::ValidationFeatureEnableEXT::SYNCHRONIZATION_VALIDATION])
        .disabled_validation_features(&[vk::ValidationFeatureDisableEXT::SHADER_VALIDATION_CACHE]);
    if validation || available.iter().any(|name| name == DEBUG_UTILS) {
        extensions.push(ext::debug_utils::NAME.as_ptr());
    }
    if validation {
        extensions.push(ext::validation_features::NAME.as_ptr());
        info = info.enabled_layer_names(&layers).push_next(&mut checks);
    }
    // SAFETY: everything that `info` points to outlives the call.
    let instance =
        unsafe { entry.create_instance(&info.enabled_extension_names(&extensions), None) };
    instance.map_err(|error| match error {
        vk::Result::ERROR_LAYER_NOT_PRESENT => internal(
            "the Khronos validation layer is not installed (Debian: vulkan-validationlayers)",
        ),
        vk::Result::ERROR_INCOMPATIBLE_DRIVER => internal("no Vulkan driver could be loaded"),
        _ => failed("vkCreateInstance")(error),
    })
}

unsafe extern "system" fn on_message(
    _: vk::DebugUtilsMessageSeverityFlagsEXT,
    _: vk::DebugUtilsMessageTypeFlagsEXT,
    data: *const vk::DebugUtilsMessengerCallbackDataEXT<'_>,
    messages: *mut c_void,
) -> vk::Bool32 {
    // SAFETY: the layer passes valid data, and the pointer that `listen` gave it.
    let (message, messages) =
        unsafe { ((*data).message_as_c_str(), messages.cast::<Messages>().as_ref()) };
    let message = message.unwrap_or_default().to_string_lossy();
    let Some(messages) = messages else {
        writeln!(std::io::stderr(), "{message}").ok();
        return vk::FALSE;
    };
    let mut messages = messages.lock().unwrap_or_else(PoisonError::into_inner);
    if messages.len() < MAX_MESSAGES && !LAYER_IS_OLD.iter().any(|sign| message.contains(sign)) {
        messages.push(message.into_owned());
    }
    vk::FALSE
}

pub(super) fn extension_names(extensions: &[vk::ExtensionProperties]) -> Vec<String> {
    extensions.iter().map(|extension| text(extension.extension_name_as_c_str())).collect()
}

fn text<E>(string: Result<&CStr, E>) -> String {
    string.unwrap_or_default().to_string_lossy().trim().to_owned()
}

fn split_version(version: u32) -> (u32, u32, u32) {
    (version >> 22, vk::api_version_minor(version), vk::api_version_patch(version))
}

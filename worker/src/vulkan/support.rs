//! What a physical device can do.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use ash::vk::{self, FormatFeatureFlags2 as FormatFeatures};

use super::failed;
use super::features::{self, Features};
use super::instance::Description;
use super::instance::{Instance, extension_names};
use super::spirv_table::CAPABILITIES;
use crate::failure::Failure;
use spvfuzz_job::DeviceInfo;
use spvfuzz_job::reflect::MatrixProduct;
use spvfuzz_job::{Format, ScalarType};

/// AmberScript's names for the bits of `VkSubgroupFeatureFlags` and `VkShaderStageFlags`.
const SUBGROUP_OPERATIONS: &str =
    "basic vote arithmetic ballot shuffle shuffleRelative clustered quad partitioned";
pub(super) const SUBGROUP_STAGES: &str = "vertex tessellationControl tessellationEvaluation \
    geometry fragment compute task mesh rayGeneration anyHit closestHit miss intersection callable";

pub(super) struct Support {
    pub instance: ash::Instance,
    pub physical: vk::PhysicalDevice,
    pub queue_family: u32,
    /// Whether that family has graphics as well as compute.
    pub can_draw: bool,
    pub features: Features,
    pub limits: vk::PhysicalDeviceLimits,
    pub mesh_limits: vk::PhysicalDeviceMeshShaderPropertiesEXT<'static>,
    pub subgroups: Subgroups,
    /// How far the widths of floats may differ in their denormal modes, and in their rounding modes.
    pub float_independence: [vk::ShaderFloatControlsIndependence; 2],
    pub matrix_products: Vec<MatrixProduct>,
    /// Of the device and of the instance, whether turned on or not.
    pub available_extensions: Vec<String>,
    /// Versions and properties, by name.
    properties: BTreeSet<String>,
}

pub(super) struct Subgroups {
    pub size: u32,
    pub size_range: (u32, u32),
    pub stages: vk::ShaderStageFlags,
    pub required_size_stages: vk::ShaderStageFlags,
    pub most_in_workgroup: u32,
}

/// The features of a format, by where it is used.
pub(super) struct FormatSupport {
    pub image: FormatFeatures,
    pub buffer: FormatFeatures,
}

impl Support {
    pub fn query(
        instance: &Instance,
        physical: vk::PhysicalDevice,
        is_for_made_up: bool,
    ) -> Result<Self, Failure> {
        let Description { name, api_version: (_, minor, _), .. } = instance.describe(physical);
        let minor_version = minor.min(instance.minor_version);
        if minor_version == 0 {
            return Err(Failure::Unsupported(format!("{name} does not offer Vulkan 1.1")));
        }
        let raw = &instance.raw;
        // SAFETY: the device is one of this instance's.
        let extensions = unsafe { raw.enumerate_device_extension_properties(physical) };
        let extensions = extensions.map_err(failed("vkEnumerateDeviceExtensionProperties"))?;
        let extensions = extension_names(&extensions);
        let features = Features::query(raw, physical, minor_version, &extensions, is_for_made_up);
        let (limits, subgroups, float_independence, properties) =
            properties(raw, physical, minor_version, &features);
        let (queue_family, can_draw) = queue_family(raw, physical)
            .ok_or_else(|| Failure::Unsupported(format!("{name} has no compute queue")))?;
        let mut mesh_limits = vk::PhysicalDeviceMeshShaderPropertiesEXT::default();
        if features.extensions.contains("VK_EXT_mesh_shader") {
            let mut chain = vk::PhysicalDeviceProperties2::default().push_next(&mut mesh_limits);
            // SAFETY: the device knows what is chained.
            unsafe { raw.get_physical_device_properties2(physical, &mut chain) };
        }
        let has_matrices = features.names.contains("cooperativeMatrix");
        Ok(Self {
            matrix_products: if has_matrices {
                matrix_products(instance, physical)?
            } else {
                Vec::new()
            },
            mesh_limits,
            instance: raw.clone(),
            queue_family,
            can_draw,
            physical,
            features,
            limits,
            subgroups,
            float_independence,
            available_extensions: [extensions, instance.extensions.clone()].concat(),
            properties,
        })
    }

    /// Whether a feature, an extension, a version or a property is on, by its Vulkan name.
    pub fn has(&self, name: &str) -> bool {
        self.features.names.contains(name)
            || self.features.extensions.contains(name)
            || self.properties.contains(name)
    }

    /// Whether it has one of the other features.
    pub fn offers(&self, name: &str) -> bool {
        let knows = |source: &str| {
            self.properties.contains(source)
                || self.available_extensions.iter().any(|it| it == source)
        };
        features::offers((&self.instance, self.physical), name, knows)
    }

    /// The same for any of several names, parted by spaces.
    pub fn has_any(&self, names: &str) -> bool {
        names.split_whitespace().any(|name| self.has(name))
    }

    pub fn info(&self, description: &Description) -> DeviceInfo {
        let capabilities = CAPABILITIES.iter().filter(|(_, names)| self.has_any(names));
        let can_fix_subgroups = self.has("subgroupSizeControl")
            && self.has("computeFullSubgroups")
            && self.subgroups.required_size_stages.contains(vk::ShaderStageFlags::COMPUTE);
        DeviceInfo {
            name: description.name.clone(),
            driver: description.driver.clone(),
            api_version: description.api_version,
            subgroup_size: self.subgroups.size,
            subgroup_size_range: self.subgroups.size_range,
            capabilities: capabilities.map(|&(capability, _)| capability as u32).collect(),
            subgroup_stages: self.subgroups.stages.as_raw(),
            sub_pixel_precision_bits: self.limits.sub_pixel_precision_bits,
            sub_texel_precision_bits: self.limits.sub_texel_precision_bits,
            mipmap_precision_bits: self.limits.mipmap_precision_bits,
            loop_cap: None,
            matrix_products: self.matrix_products.clone(),
            most_fixed_subgroups: can_fix_subgroups.then_some(self.subgroups.most_in_workgroup),
        }
    }

    pub fn format(&self, format: vk::Format) -> FormatSupport {
        let mut wide = vk::FormatProperties3::default();
        let mut chain = vk::FormatProperties2::default();
        if self.has_any("VK_VERSION_1_3 VK_KHR_format_feature_flags2") {
            chain = chain.push_next(&mut wide);
        }
        // SAFETY: the format is a core one, and the device knows what is chained.
        unsafe {
            self.instance.get_physical_device_format_properties2(self.physical, format, &mut chain);
        }
        let narrow = chain.format_properties;
        let widen = |flags: vk::FormatFeatureFlags| {
            let mut flags = FormatFeatures::from_raw(flags.as_raw().into());
            if self.has("shaderStorageImageReadWithoutFormat") {
                flags |= FormatFeatures::STORAGE_READ_WITHOUT_FORMAT;
            }
            if self.has("shaderStorageImageWriteWithoutFormat") {
                flags |= FormatFeatures::STORAGE_WRITE_WITHOUT_FORMAT;
            }
            flags
        };
        if wide.optimal_tiling_features.is_empty() && wide.buffer_features.is_empty() {
            let image = widen(narrow.optimal_tiling_features);
            return FormatSupport { image, buffer: widen(narrow.buffer_features) };
        }
        FormatSupport { image: wide.optimal_tiling_features, buffer: wide.buffer_features }
    }

    /// Whether the device can make such an image.
    pub fn allows_image(&self, info: &vk::ImageCreateInfo<'_>) -> bool {
        // SAFETY: the query takes any combination of valid values.
        let most = unsafe {
            self.instance.get_physical_device_image_format_properties(
                self.physical,
                info.format,
                info.image_type,
                info.tiling,
                info.usage,
                info.flags,
            )
        };
        most.is_ok_and(|most| {
            info.extent.width <= most.max_extent.width
                && info.extent.height <= most.max_extent.height
                && info.extent.depth <= most.max_extent.depth
                && info.mip_levels <= most.max_mip_levels
                && info.array_layers <= most.max_array_layers
                && most.sample_counts.contains(info.samples)
        })
    }
}

pub(super) fn vk_format(format: &Format) -> Result<vk::Format, Failure> {
    static BY_NAME: LazyLock<BTreeMap<String, vk::Format>> = LazyLock::new(|| {
        let uncompressed = 1..=vk::Format::S8_UINT.as_raw();
        uncompressed.map(vk::Format::from_raw).map(|own| (format!("{own:?}"), own)).collect()
    });
    let unknown = || Failure::Unsupported(format!("Vulkan has no format {}", format.name()));
    BY_NAME.get(format.name()).copied().ok_or_else(unknown)
}

fn matrix_products(
    instance: &Instance,
    physical: vk::PhysicalDevice,
) -> Result<Vec<MatrixProduct>, Failure> {
    let extension = ash::khr::cooperative_matrix::Instance::new(&instance.entry, &instance.raw);
    // SAFETY: the device has the extension.
    let all = unsafe { extension.get_physical_device_cooperative_matrix_properties(physical) };
    let scalar = |ty: vk::ComponentTypeKHR| match ty.as_raw() {
        raw @ 0..3 => Some(ScalarType::Float(16 << raw)),
        raw @ 3..7 => Some(ScalarType::Int(8 << (raw - 3))),
        raw @ 7..11 => Some(ScalarType::Uint(8 << (raw - 7))),
        _ => None,
    };
    let all = all.map_err(failed("vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR"))?;
    let each = all.iter().filter(|own| own.scope == vk::ScopeKHR::SUBGROUP).filter_map(|own| {
        let [a, b, c, result] = [own.a_type, own.b_type, own.c_type, own.result_type].map(scalar);
        Some(MatrixProduct {
            sizes: [own.m_size, own.n_size, own.k_size],
            types: [a?, b?, c?, result?],
            saturates: own.saturating_accumulation == vk::TRUE,
        })
    });
    Ok(each.collect())
}

fn queue_family(instance: &ash::Instance, physical: vk::PhysicalDevice) -> Option<(u32, bool)> {
    // SAFETY: the device is one of this instance's.
    let families = unsafe { instance.get_physical_device_queue_family_properties(physical) };
    let flags = (0..).zip(families).map(|(index, family)| (index, family.queue_flags));
    let compute = flags.filter(|(_, flags)| flags.contains(vk::QueueFlags::COMPUTE));
    compute
        .map(|(index, flags)| (index, flags.contains(vk::QueueFlags::GRAPHICS)))
        .min_by_key(|&(_, can_draw)| !can_draw)
}

fn properties(
    instance: &ash::Instance,
    physical: vk::PhysicalDevice,
    minor_version: u32,
    features: &Features,
) -> (vk::PhysicalDeviceLimits, Subgroups, [vk::ShaderFloatControlsIndependence; 2], BTreeSet<String>)
{
    let mut subgroup = vk::PhysicalDeviceSubgroupProperties::default();
    let mut control = vk::PhysicalDeviceSubgroupSizeControlProperties::default();
    let mut floats = vk::PhysicalDeviceFloatControlsProperties::default();
    let mut chain = vk::PhysicalDeviceProperties2::default().push_next(&mut subgroup);
    if features.names.contains("subgroupSizeControl") {
        chain = chain.push_next(&mut control);
    }
    if minor_version >= 2 || features.extensions.contains("VK_KHR_shader_float_controls") {
        chain = chain.push_next(&mut floats);
    }
    // SAFETY: the device knows what is chained.
    unsafe { instance.get_physical_device_properties2(physical, &mut chain) };
    let limits = chain.properties.limits;

    let mut names: BTreeSet<_> = float_controls(&floats).collect();
    names.extend((0..=minor_version).map(|minor| format!("VK_VERSION_1_{minor}")));
    let (operations, stages) = (subgroup.supported_operations, subgroup.supported_stages);
    names.extend(bits("SubgroupSupportedOperations", SUBGROUP_OPERATIONS, operations.as_raw()));
    names.extend(bits("SubgroupSupportedStages", SUBGROUP_STAGES, stages.as_raw()));
    if subgroup.quad_operations_in_all_stages == vk::TRUE {
        names.insert("quadOperationsInAllStages".to_owned());
    }
    let size = subgroup.subgroup_size;
    let subgroups = Subgroups {
        size,
        size_range: match control.min_subgroup_size {
            0 => (size, size),
            least => (least, control.max_subgroup_size),
        },
        stages,
        required_size_stages: control.required_subgroup_size_stages,
        most_in_workgroup: control.max_compute_workgroup_subgroups,
    };
    let independence = [floats.denorm_behavior_independence, floats.rounding_mode_independence];
    (limits, subgroups, independence, names)
}

fn bits(group: &str, names: &str, flags: u32) -> impl Iterator<Item = String> {
    let set = names.split(' ').enumerate().filter(move |(bit, _)| flags >> bit & 1 == 1);
    set.map(move |(_, name)| format!("{group}.{name}"))
}

fn float_controls(own: &vk::PhysicalDeviceFloatControlsProperties) -> impl Iterator<Item = String> {
    #[rustfmt::skip]
    let modes = [
        ("SignedZeroInfNanPreserve", [own.shader_signed_zero_inf_nan_preserve_float16,
            own.shader_signed_zero_inf_nan_preserve_float32,
            own.shader_signed_zero_inf_nan_preserve_float64]),
        ("DenormPreserve", [own.shader_denorm_preserve_float16,
            own.shader_denorm_preserve_float32, own.shader_denorm_preserve_float64]),
        ("DenormFlushToZero", [own.shader_denorm_flush_to_zero_float16,
            own.shader_denorm_flush_to_zero_float32, own.shader_denorm_flush_to_zero_float64]),
        ("RoundingModeRTE", [own.shader_rounding_mode_rte_float16,
            own.shader_rounding_mode_rte_float32, own.shader_rounding_mode_rte_float64]),
        ("RoundingModeRTZ", [own.shader_rounding_mode_rtz_float16,
            own.shader_rounding_mode_rtz_float32, own.shader_rounding_mode_rtz_float64]),
    ];
    modes.into_iter().flat_map(|(mode, widths)| {
        let supported = [16, 32, 64].into_iter().zip(widths).filter(|&(_, has)| has == vk::TRUE);
        supported.map(move |(width, _)| format!("shader{mode}Float{width}"))
    })
}

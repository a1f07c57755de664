//! Prints the IR and the machine code that a driver gives through
//! `VK_KHR_pipeline_executable_properties`.
//!
//! Asking for them may change what the driver compiles. So only a worker that is started for the
//! purpose does so, with [`LISTING_VARIABLE`] set, and the host takes them from its log.

use ash::khr::pipeline_executable_properties as extension;
use ash::prelude::VkResult;
use ash::vk;

use super::feature_table::Source;
use super::support::Support;

pub const LISTING_VARIABLE: &str = "SPVFUZZ_LISTING";
/// Starts the line before each part of a listing. The rest of that line names the part.
pub const LISTING_HEADING: &str = "==== ";

const FEATURE: &str = "pipelineExecutableInfo";

/// The feature struct to add to those of `feature_table.rs`, if a listing is wanted.
pub(super) fn feature_struct() -> Option<&'static (Source, i32, &'static str)> {
    let row = &(Source::Extension("VK_KHR_pipeline_executable_properties"), 1_000_269_000, FEATURE);
    std::env::var_os(LISTING_VARIABLE).map(|_| row)
}

/// It does nothing unless a listing is wanted and the driver can give one.
pub(super) struct Lister(Option<extension::Device>);

impl Lister {
    pub fn new(support: &Support, device: &ash::Device) -> Self {
        let is_on = support.features.names.contains(FEATURE);
        Self(is_on.then(|| extension::Device::new(&support.instance, device)))
    }

    /// What a pipeline has to be created with.
    pub fn flags(&self) -> vk::PipelineCreateFlags {
        let capture = vk::PipelineCreateFlags::CAPTURE_INTERNAL_REPRESENTATIONS_KHR;
        if self.0.is_some() { capture } else { vk::PipelineCreateFlags::empty() }
    }

    /// `pipeline` is one of this device, made with [`Lister::flags`].
    pub fn print(&self, pipeline: vk::Pipeline) {
        // A report can do without the listing, so an error only cuts it short.
        let _ = self.0.as_ref().map(|device| print(device, pipeline));
    }
}

fn print(device: &extension::Device, pipeline: vk::Pipeline) -> VkResult<()> {
    let info = vk::PipelineInfoKHR::default().pipeline(pipeline);
    // SAFETY: the feature is on, and the pipeline is this device's.
    let executables = unsafe { device.get_pipeline_executable_properties(&info) }?;
    for (index, executable) in (0..).zip(executables) {
        let info =
            vk::PipelineExecutableInfoKHR::default().pipeline(pipeline).executable_index(index);
        // SAFETY: the driver gave the index, and the pipeline has the flag. This gets only the sizes.
        let mut parts = unsafe { device.get_pipeline_executable_internal_representations(&info) }?;
        let mut texts = Vec::from_iter(parts.iter().map(|part| vec![0u8; part.data_size]));
        for (part, text) in parts.iter_mut().zip(&mut texts) {
            part.p_data = text.as_mut_ptr().cast();
        }
        let get = device.fp().get_pipeline_executable_internal_representations_khr;
        let mut count = parts.len() as u32;
        // SAFETY: there are `count` parts, and each points to as many bytes as it says.
        unsafe { get(device.device(), &info, &mut count, parts.as_mut_ptr()) }.result()?;
        for (part, text) in parts.iter().zip(&texts).filter(|(part, _)| part.is_text == vk::TRUE) {
            let [stage, name] = [executable.name_as_c_str(), part.name_as_c_str()]
                .map(|name| name.unwrap_or_default().to_string_lossy());
            let text = String::from_utf8_lossy(text);
            let text = text.trim_end_matches(['\0', '\n']);
            // In one write, so that the host never reads half of a heading.
            let whole = format!("{LISTING_HEADING}{stage}: {name}\n{text}\n");
            eprintln!("{whole}");
        }
    }
    Ok(())
}

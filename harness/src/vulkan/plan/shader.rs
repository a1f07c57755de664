//! What a whole module needs of the device.

use spirv::Capability;
use spvfuzz_ir::{Module, Section, Version};

use super::{Checked, Support, require, unsupported};
use crate::vulkan::spirv_table::{CAPABILITIES, EXTENSIONS};

pub(super) fn check_module(module: &Module, support: &Support) -> Checked {
    let version = module.version();
    let needs = match version {
        Version(1, 0..=3) => "VK_VERSION_1_1",
        Version(1, 4) => "VK_VERSION_1_2 VK_KHR_spirv_1_4",
        Version(1, 5) => "VK_VERSION_1_2",
        Version(1, 6) => "VK_VERSION_1_3",
        _ => return Err(unsupported!("SPIR-V {version} is not supported")),
    };
    require(support, needs, format_args!("SPIR-V {version}"))?;
    for word in module.section_insts(Section::Capabilities).filter_map(|inst| inst.literal(0)) {
        let name = Capability::from_u32(word).map_or(word.to_string(), |own| format!("{own:?}"));
        let row = CAPABILITIES.iter().find(|&&(capability, _)| capability as u32 == word);
        check_row(support, row.map(|row| row.1), &format!("the capability {name}"))?;
    }
    module.extensions().try_for_each(|name| {
        let row = EXTENSIONS.iter().find(|&&(extension, _)| extension == name);
        check_row(support, row.map(|row| row.1), &format!("the extension {name}"))
    })
}

fn check_row(support: &Support, needs: Option<&str>, what: &str) -> Checked {
    require(support, needs.ok_or_else(|| unsupported!("{what} is not supported"))?, what)
}

//! What a whole module needs of the device.

use spirv::Capability;
use spvfuzz_ir::{Module, Section, Version};

use super::{Checked, Support, invalid, require, unsupported};
use crate::vulkan::spirv_table::{
    CAPABILITIES, EXTENSIONS, MADE_UP_CAPABILITIES, MADE_UP_EXTENSIONS,
};

pub(super) fn read(words: &[u32], is_made_up: bool, support: &Support) -> Checked<Module> {
    let module = Module::from_words(words).map_err(|error| invalid!("{error}"))?;
    let version = module.version();
    let needs = match version {
        Version(1, 0..=3) => "VK_VERSION_1_1",
        Version(1, 4) => "VK_VERSION_1_2 VK_KHR_spirv_1_4",
        Version(1, 5) => "VK_VERSION_1_2",
        Version(1, 6) => "VK_VERSION_1_3",
        _ => return Err(unsupported!("SPIR-V {version} is not supported")),
    };
    require(support, needs, format_args!("SPIR-V {version}"))?;
    module.extensions().try_for_each(|name| {
        let mut rows = EXTENSIONS.iter().chain(MADE_UP_EXTENSIONS.iter().filter(|_| is_made_up));
        let row = rows.find(|&&(extension, _)| extension == name);
        check_row(support, row.map(|row| row.1), &format!("the extension {name}"))
    })?;
    for word in module.section_insts(Section::Capabilities).filter_map(|inst| inst.literal(0)) {
        let name = Capability::from_u32(word).map_or(word.to_string(), |own| format!("{own:?}"));
        let mut rows =
            CAPABILITIES.iter().chain(MADE_UP_CAPABILITIES.iter().filter(|_| is_made_up));
        let row = rows.find(|&&(capability, _)| capability as u32 == word);
        check_row(support, row.map(|row| row.1), &format!("the capability {name}"))?;
    }
    Ok(module)
}

fn check_row(support: &Support, needs: Option<&str>, what: &str) -> Checked {
    require(support, needs.ok_or_else(|| unsupported!("{what} is not supported"))?, what)
}

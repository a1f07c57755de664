//! Where to find the two drivers that need no GPU.

use std::path::{Path, PathBuf};

pub const INSTALL_ADVICE: &str = "lavapipe runs Vulkan on any CPU. To get it on Debian or \
    Ubuntu, run `apt install mesa-vulkan-drivers libvulkan1`; on Fedora, install \
    mesa-vulkan-drivers and vulkan-loader; on Arch, vulkan-swrast and vulkan-icd-loader.";

/// Where browsers keep SwiftShader, which they do not register with the loader.
const BROWSER_FOLDERS: [&str; 7] = [
    "/usr/lib/chromium",
    "/usr/lib64/chromium",
    "/usr/lib/chromium-browser",
    "/usr/lib64/chromium-browser",
    "/snap/chromium/current/usr/lib/chromium-browser",
    "/opt/google/chrome",
    "/opt/microsoft/msedge",
];

/// The manifest of a browser's SwiftShader, if one is installed.
pub fn swiftshader_icd() -> Option<PathBuf> {
    let mut paths =
        BROWSER_FOLDERS.iter().map(|folder| Path::new(folder).join("vk_swiftshader_icd.json"));
    paths.find(|path| path.is_file())
}

//! VkRunner's scripts, which piglit uses for Vulkan.

mod commands;
mod numbers;
mod read;
#[cfg(test)]
mod tests;
mod write;

pub use read::parse;
pub use write::write;

//! Any commands are accepted as VkRunner's, or refused.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    // No shader comes before them, since that would start a compiler.
    if !text.contains("shader") {
        let _ = spvfuzz_job::vkrunner::parse(text, "fuzz.shader_test".as_ref());
    }
});

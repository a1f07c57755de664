//! Any text is accepted as AmberScript, or refused with a line.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Err(error) = spvfuzz_job::amber::check_syntax(&format!("#!amber\n{text}")) {
        assert!(error.line.is_some(), "{error}");
    }
});

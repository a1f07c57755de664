//! Any bytes are refused, or read as a module that can be written and read again.

#![no_main]

use spvfuzz_ir::Module;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(module) = Module::from_bytes(bytes) {
        let again = Module::from_words(&module.to_words());
        assert!(again.is_ok(), "{:?}", again.err());
    }
});

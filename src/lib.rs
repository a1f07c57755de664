//! Makes equivalent variants of SPIR-V shaders, replays them from their logs, and shrinks them.
//!
//! This is the engine of the `spvfuzz-diff` command, for use in other test rigs. It needs no Vulkan
//! driver and no other program.
//!
//! ```
//! use spvfuzz_diff::{FuzzOptions, Log, Shader};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let shader = Shader::from_bytes(&std::fs::read("shaders/built/bitonic_sort.spv")?)?;
//! let variant = shader.fuzz(&FuzzOptions::default().seed(7).steps(200))?;
//!
//! // A log gives the same variant again.
//! let log = Log::from_json(variant.log().to_json())?;
//! assert_eq!(shader.replay(&log)?.words(), variant.words());
//!
//! // A real test would run the candidate on the compiler under test.
//! let original_size = shader.replay(&log.subsequence(|_| false))?.words().len();
//! let small = shader.shrink(&log, |candidate| candidate.words().len() > original_size)?;
//! assert_eq!(small.log().steps().len(), 1);
//! # Ok(())
//! # }
//! ```

pub use spvfuzz_engine::{Error, FuzzOptions, Interest, Kind, Log, Shader, Step, Variant, kinds};
